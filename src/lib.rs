//! A lock-free, parallel resource allocator.

#[cfg(feature = "cli")]
pub mod cluster;
mod resources;

#[cfg(feature = "serde")]
pub use resources::ReservationForm;
pub use resources::{
    Attribute, AttributeValue, Attributes, Disk, DiskSource, DiskSourceKind, Items, Labels,
    Persistence, Quantities, Ranges, Reservation, ReservationKind, Resource, ResourceBuilder,
    ResourceError, Resources, Role, Scalar, Value, Volume, VolumeMode, limits,
};
