//! Resources that the text syntax cannot spell.

use apportion::{
    Disk, DiskSource, DiskSourceKind, Persistence, Reservation, ReservationKind, Resource,
    Resources, Role, Scalar, Volume, VolumeMode,
};

pub(crate) fn role(name: &str) -> Role {
    name.parse().unwrap()
}

pub(crate) fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

/// `bag`, and `more`.
pub(crate) fn with(text: &str, more: &[&Resources]) -> Resources {
    &bag(text) + &more.iter().copied().sum()
}

/// The only entry of a bag.
pub(crate) fn entry(resources: &Resources) -> Resource {
    let [entry] = Vec::from_iter(resources.iter()).try_into().unwrap();
    entry
}

pub(crate) fn revocable(text: &str) -> Resources {
    bag(text).as_revocable()
}

pub(crate) fn dynamic(for_role: &str) -> Reservation {
    Reservation::new(ReservationKind::Dynamic, role(for_role))
}

/// Reserved dynamically, on top of any reservation in the text.
pub(crate) fn reserved(text: &str, for_role: &str) -> Resources {
    bag(text).reserve(dynamic(for_role)).unwrap()
}

/// A persistent volume on `space`.
pub(crate) fn volume_on(space: &Resources, persistence: Persistence) -> Resources {
    let space = entry(space);
    let disk = space.disk().cloned().unwrap_or_default();
    let disk = disk
        .with_persistence(persistence)
        .with_volume(Volume::new("data", VolumeMode::ReadWrite));
    space.to_builder().disk(disk).build().unwrap().into()
}

/// A persistent volume on `disk(a)`.
pub(crate) fn volume(id: &str, size: u32) -> Resources {
    volume_on(&bag(&format!("disk(a):{size}")), Persistence::new(id))
}

pub(crate) fn shared_volume(id: &str, size: u32) -> Resources {
    entry(&volume(id, size))
        .to_builder()
        .shared(true)
        .build()
        .unwrap()
        .into()
}

/// A resource provider's disk with an id.
pub(crate) fn provided(kind: DiskSourceKind, size: u32) -> Resources {
    let disk = Disk::default().with_source(DiskSource::new(kind).with_id("lun-1"));
    let builder = Resource::builder("disk", Scalar::from_units(size));
    builder.disk(disk).provider("san").build().unwrap().into()
}
