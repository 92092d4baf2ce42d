//! Amounts, roles, reservations, volumes and bags of them, with Mesos' text and JSON syntax.
//!
//! Everything here is a plain value: no clock, no shared state, no global table of names.

mod amounts;
mod attributes;
mod bag;
mod builder;
mod conversion;
mod disk;
mod display;
mod entries;
mod error;
#[cfg(feature = "serde")]
mod json;
pub(crate) mod limits;
mod name;
mod quantities;
mod ranges;
mod reservation;
mod resource;
mod role;
mod scalar;
mod text;
mod value;

pub(crate) use amounts::{Amounts, Sign, saturate};
pub use attributes::{Attribute, AttributeValue, Attributes};
pub use bag::Resources;
pub use builder::ResourceBuilder;
pub(crate) use conversion::{
    Conversion, check_create_disk, check_destroy_disk, check_launch, check_operand_entries,
    check_whole_gpus,
};
pub use disk::{Disk, DiskSource, DiskSourceKind, Persistence, Volume, VolumeMode};
pub use error::ResourceError;
#[cfg(feature = "serde")]
pub use json::ReservationForm;
pub(crate) use name::{INLINE_NAMES, inline_slot};
pub use quantities::Quantities;
pub use ranges::Ranges;
pub use reservation::{Labels, Reservation, ReservationKind};
pub use resource::Resource;
pub use role::Role;
pub(crate) use role::check_id;
pub use scalar::Scalar;
pub use value::{Items, Value};
