//! The operations that turn resources into others: reservations and volumes.

use crate::master::wire::convert::{read_resource, read_resources};
use crate::master::wire::mesos::required;
use crate::master::wire::scheduler::{self as wire, OperationType};
use apportion::{Operation, Resource, Resources, Scalar};

/// The allocator's operation, and what it produces if it succeeds.
pub(super) fn conversion(given: &wire::Operation) -> Result<(Operation, Resources), String> {
    let each = |bag: &Resources, change: fn(&Resource) -> Resource| -> Resources {
        bag.iter().map(|entry| change(&entry)).collect()
    };
    let amount = |entry: &Resource| entry.scalar().unwrap_or_default();
    Ok(match given.r#type() {
        OperationType::RESERVE => {
            let call = required(given.reserve.as_ref(), "reserve")?;
            if !call.source.is_empty() {
                return Err("only an operator may give a reservation a source".into());
            }
            let reserved = read_resources(&call.resources)?;
            (Operation::reserve(reserved.clone()), reserved)
        }
        OperationType::UNRESERVE => {
            let call = required(given.unreserve.as_ref(), "unreserve")?;
            let reserved = read_resources(&call.resources)?;
            let freed = each(&reserved, Resource::without_top_reservation);
            (Operation::unreserve(reserved), freed)
        }
        OperationType::CREATE => {
            let volumes = read_resources(&required(given.create.as_ref(), "create")?.volumes)?;
            (Operation::create(volumes.clone()), volumes)
        }
        OperationType::DESTROY => {
            let volumes = read_resources(&required(given.destroy.as_ref(), "destroy")?.volumes)?;
            let disk = each(&volumes, Resource::bare);
            (Operation::destroy(volumes), disk)
        }
        OperationType::GROW_VOLUME => {
            let call = required(given.grow_volume.as_ref(), "grow_volume")?;
            let (volume, addition) = (read_resource(&call.volume)?, read_resource(&call.addition)?);
            let grown = volume.with_amount(amount(&volume) + amount(&addition));
            (Operation::grow_volume(volume, addition), grown.into())
        }
        OperationType::SHRINK_VOLUME => {
            let call = required(given.shrink_volume.as_ref(), "shrink_volume")?;
            let volume = read_resource(&call.volume)?;
            let subtract = Scalar::from_f64(call.subtract.value).map_err(|it| it.to_string())?;
            let cut = subtract.clamp(Scalar::default(), amount(&volume));
            let parts = [
                volume.with_amount(amount(&volume) - cut),
                volume.bare().with_amount(cut),
            ];
            (
                Operation::shrink_volume(volume, subtract),
                parts.into_iter().collect(),
            )
        }
        OperationType::CREATE_DISK | OperationType::DESTROY_DISK => {
            return Err("simulated agents have no resource providers".into());
        }
        _ => return Err("the operation has no known type, or lacks its payload".into()),
    })
}
