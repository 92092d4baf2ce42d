//! The one way in for an entry, and so the one place where validity is checked.

use super::error::{check_limit, check_strings};
use super::limits::{MAX_ENTRIES, MAX_RANGES, MAX_SET_ITEMS};
use super::name::{Name, check_name};
use super::reservation::stack_fault;
use super::resource::Metadata;
use super::{
    Disk, DiskSource, DiskSourceKind, Reservation, Resource, ResourceError, Role, Scalar, Value,
};

/// Gathers the metadata of a [`Resource`], and checks it all at the end.
///
/// ```
/// use apportion::{Disk, Persistence, Reservation, ReservationKind, Resource, Scalar, Volume, VolumeMode};
///
/// let disk = Disk::default()
///     .with_persistence(Persistence::new("pg-1"))
///     .with_volume(Volume::new("data", VolumeMode::ReadWrite));
/// let volume = Resource::builder("disk", Scalar::from_units(512))
///     .reservation(Reservation::new(ReservationKind::Dynamic, "db".parse()?))
///     .disk(disk)
///     .build()?;
/// assert_eq!(volume.to_string(), "disk(reservations: [(DYNAMIC,db)])[pg-1:data]:512");
/// # Ok::<(), apportion::ResourceError>(())
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct ResourceBuilder {
    name: Name,
    value: Value,
    metadata: Metadata,
}

impl ResourceBuilder {
    pub(super) fn new(name: Name, value: Value, metadata: Metadata) -> Self {
        Self {
            name,
            value,
            metadata,
        }
    }

    /// Puts one more level on top of the reservation stack.
    pub fn reservation(mut self, reservation: Reservation) -> Self {
        self.metadata.reservations.push(reservation);
        self
    }

    /// Sets the disk details.
    pub fn disk(mut self, disk: Disk) -> Self {
        self.metadata.disk = Some(disk);
        self
    }

    /// Sets whether the agent may take it back at any time.
    pub fn revocable(mut self, revocable: bool) -> Self {
        self.metadata.revocable = revocable;
        self
    }

    /// Sets whether several tasks can use the volume at once.
    pub fn shared(mut self, shared: bool) -> Self {
        self.metadata.shared = shared;
        self
    }

    /// Names the resource provider that it comes from.
    pub fn provider(mut self, id: &str) -> Self {
        self.metadata.provider = Some(id.into());
        self
    }

    /// Marks it as held under `role`.
    pub fn allocation_role(mut self, role: Role) -> Self {
        self.metadata.allocation_role = Some(role);
        self
    }

    /// Finishes the entry.
    ///
    /// # Errors
    /// Names the rule that the entry breaks, or the [limit](crate::limits) that it is past.
    pub fn build(self) -> Result<Resource, ResourceError> {
        let Self {
            name,
            value,
            metadata,
        } = self;
        let resource = Resource {
            name,
            value,
            metadata: metadata.pack(),
        };
        check_entry_limits(&resource)?;
        check_name(resource.name()).map_err(|error| error.within(&resource))?;
        match fault(&resource) {
            Some(cause) => Err(ResourceError::invalid(&resource, cause)),
            None => Ok(resource),
        }
    }
}

fn fault(resource: &Resource) -> Option<&'static str> {
    let is_device_with_directory = |source: &DiskSource| {
        matches!(source.kind(), DiskSourceKind::Block | DiskSourceKind::Raw)
            && (source.path().is_some() || source.mount().is_some())
    };
    if resource
        .scalar()
        .is_some_and(|amount| amount < Scalar::ZERO)
    {
        Some("an amount cannot be negative")
    } else if resource.disk().is_some() && resource.name() != "disk" {
        Some("only a resource named `disk` can have disk details")
    } else if resource
        .disk()
        .and_then(Disk::source)
        .is_some_and(is_device_with_directory)
    {
        Some("a BLOCK or RAW disk cannot have a path or a mount")
    } else if resource.is_shared() && !resource.is_volume() {
        Some("only a persistent volume can be shared")
    } else {
        stack_fault(resource.reservations())
    }
}

fn check_entry_limits(resource: &Resource) -> Result<(), ResourceError> {
    check_bag_limits([resource])?;
    if let Some(items) = resource.value.as_set() {
        check_strings("bytes in a set item", items.iter().map(Some))?;
    }
    check_strings("bytes in a provider id", [resource.provider()])?;
    resource
        .reservations()
        .iter()
        .try_for_each(Reservation::check_limits)?;
    resource.disk().map_or(Ok(()), Disk::check_limits)
}

pub(super) fn check_bag_limits<'a>(
    resources: impl IntoIterator<Item = &'a Resource>,
) -> Result<(), ResourceError> {
    let (mut entries, mut ranges, mut items) = (0, 0, 0);
    for resource in resources {
        entries += 1;
        ranges += resource
            .value
            .as_ranges()
            .map_or(0, |ranges| ranges.iter().len());
        items += resource
            .value
            .as_set()
            .map_or(0, |items| items.iter().len());
    }
    check_limit("entries in a bag", entries, MAX_ENTRIES)?;
    check_limit("ranges in a bag", ranges, MAX_RANGES)?;
    check_limit("set items in a bag", items, MAX_SET_ITEMS)
}
