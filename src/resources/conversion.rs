//! What each operation consumes and produces, with the checks that need only the resources.

mod launch;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub(crate) use launch::check_launch;

use super::builder::check_bag_limits;
use super::error::check_limit;
use super::limits::MAX_RANGES;
use super::{
    Disk, DiskSource, DiskSourceKind, Reservation, Resource, ResourceError, Resources, Scalar,
    VolumeMode, check_id,
};

/// An operation's effect on a pool, which must contain `consumed`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Conversion {
    pub(crate) consumed: Resources,
    pub(crate) produced: Resources,
}

fn require(holds: bool, item: impl std::fmt::Display, cause: &str) -> Result<(), ResourceError> {
    if holds {
        Ok(())
    } else {
        Err(ResourceError::unsuitable(item, cause))
    }
}

impl Conversion {
    /// `reserved` is the result, with the new level on top.
    pub(crate) fn reserve(reserved: &Resources) -> Result<Self, ResourceError> {
        check_dynamically_reserved(reserved)?;
        let consumed = reserved.map(Resource::without_top_reservation);
        Ok(Self {
            consumed,
            produced: reserved.clone(),
        })
    }

    /// Moves resources from one stack of reservations to another.
    pub(crate) fn rereserve(source: &Resources, target: &Resources) -> Result<Self, ResourceError> {
        check_dynamically_reserved(target)?;
        check_one_provider(source)?;
        let same = without_uniform_stack(source)? == without_uniform_stack(target)?;
        require(
            same,
            target,
            "apart from reservations, it must equal the source",
        )?;
        Ok(Self {
            consumed: source.clone(),
            produced: target.clone(),
        })
    }

    pub(crate) fn unreserve(reserved: &Resources) -> Result<Self, ResourceError> {
        let Self { consumed, produced } = Self::reserve(reserved)?;
        for resource in reserved.others() {
            require(
                !resource.is_volume(),
                resource,
                "a volume must be destroyed before it is unreserved",
            )?;
        }
        Ok(Self {
            consumed: produced,
            produced: consumed,
        })
    }

    pub(crate) fn create(volumes: &Resources) -> Result<Self, ResourceError> {
        check_one_provider(volumes)?;
        for entry in volumes.entries() {
            check_writable_volume(&entry.resource)?;
            require(
                entry.copies == 1,
                &entry.resource,
                "the volume is listed twice",
            )?;
        }
        check_distinct_volumes(volumes)?;
        let consumed = volumes.others().map(Resource::bare).collect();
        Ok(Self {
            consumed,
            produced: volumes.clone(),
        })
    }

    pub(crate) fn destroy(volumes: &Resources) -> Result<Self, ResourceError> {
        let Self { consumed, produced } = Self::create(volumes)?;
        Ok(Self {
            consumed: produced,
            produced: consumed,
        })
    }

    pub(crate) fn grow(volume: &Resource, addition: &Resource) -> Result<Self, ResourceError> {
        let size = resizable_size(volume)?;
        let added = addition.scalar().unwrap_or_default();
        require(
            added > Scalar::ZERO,
            addition,
            "the addition must be an amount above 0",
        )?;
        let merges = addition.is_divisible() && addition.cmp_slot(&volume.bare()).is_eq();
        require(
            merges,
            addition,
            "the addition must be divisible space of the volume's disk and reservation",
        )?;
        require(
            size.millis().checked_add(added.millis()).is_some(),
            addition,
            "the volume would be too large",
        )?;
        Ok(Self {
            consumed: [volume.clone(), addition.clone()].into_iter().collect(),
            produced: volume.with_amount(size + added).into(),
        })
    }

    pub(crate) fn shrink(volume: &Resource, amount: Scalar) -> Result<Self, ResourceError> {
        let size = resizable_size(volume)?;
        let in_range = Scalar::ZERO < amount && amount < size;
        require(
            in_range,
            volume,
            "it can only shrink by more than 0 and less than its size",
        )?;
        require(
            source_kind(volume) != Some(DiskSourceKind::Mount),
            volume,
            "a MOUNT disk cannot shrink",
        )?;
        let parts = [
            volume.with_amount(size - amount),
            volume.bare().with_amount(amount),
        ];
        Ok(Self {
            consumed: volume.clone().into(),
            produced: parts.into_iter().collect(),
        })
    }
}

/// The checks on the resources of every operation but growing and shrinking.
#[inline]
fn check_operand(resources: &Resources) -> Result<(), ResourceError> {
    check_whole_gpus(resources)?;
    check_operand_entries(resources)
}

#[inline]
pub(crate) fn check_whole_gpus(resources: &Resources) -> Result<(), ResourceError> {
    let whole_gpus = resources.scalar("gpus").millis() % 1000 == 0;
    require(
        whole_gpus,
        resources,
        "`gpus` must add up to a whole number",
    )
}

#[inline]
pub(crate) fn check_operand_entries(resources: &Resources) -> Result<(), ResourceError> {
    if resources.is_inline() {
        return check_limit(
            "ranges in a bag",
            resources.inline_ports().iter().len(),
            MAX_RANGES,
        );
    }
    check_other_operand(resources)
}

fn check_other_operand(resources: &Resources) -> Result<(), ResourceError> {
    let entries: Vec<_> = resources.entries().map(|entry| entry.resource).collect();
    check_bag_limits(&entries)?;
    for resource in &entries {
        let allowed = !(resource.is_revocable() && has_dynamic_top(resource));
        require(
            allowed,
            resource,
            "revocable resources cannot be reserved dynamically",
        )?;
        if let Some(disk) = resource.disk() {
            check_disk(resource, disk)?;
        }
    }
    Ok(())
}

fn check_disk(resource: &Resource, disk: &Disk) -> Result<(), ResourceError> {
    let Some(persistence) = disk.persistence() else {
        require(
            disk.volume().is_none(),
            resource,
            "`volume` needs `persistence`",
        )?;
        return require(
            disk.source().is_some(),
            resource,
            "its disk details are empty",
        );
    };
    require(
        resource.reservation_role().is_some(),
        resource,
        "a persistent volume must be reserved",
    )?;
    require(
        !resource.is_revocable(),
        resource,
        "a persistent volume cannot be revocable",
    )?;
    let mounted = disk
        .volume()
        .is_some_and(|volume| volume.host_path().is_none());
    require(
        mounted,
        resource,
        "a persistent volume needs a `volume` without a host path",
    )?;
    check_id(persistence.id()).map_err(|error| error.within(resource))
}

fn check_one_provider(resources: &Resources) -> Result<(), ResourceError> {
    check_operand(resources)?;
    let Some(first) = resources.iter().next() else {
        return Err(ResourceError::unsuitable(
            resources,
            "the operation names no resources",
        ));
    };
    resources.entries().try_for_each(|entry| {
        let same = entry.resource.provider() == first.provider();
        require(
            same,
            &entry.resource,
            "one operation cannot span resource providers",
        )
    })
}

fn has_dynamic_top(resource: &Resource) -> bool {
    resource
        .reservations()
        .last()
        .is_some_and(Reservation::is_dynamic)
}

fn check_dynamically_reserved(resources: &Resources) -> Result<(), ResourceError> {
    check_one_provider(resources)?;
    resources.entries().try_for_each(|entry| {
        require(
            has_dynamic_top(&entry.resource),
            &entry.resource,
            "its top reservation must be dynamic",
        )
    })
}

fn without_uniform_stack(resources: &Resources) -> Result<Resources, ResourceError> {
    let mut entries = resources.entries().map(|entry| entry.resource);
    let uniform = entries
        .next()
        .is_none_or(|first| entries.all(|next| next.reservations() == first.reservations()));
    require(
        uniform,
        resources,
        "all entries must have the same reservations",
    )?;
    Ok(resources.map(|resource| resource.edited(|metadata| metadata.reservations.clear())))
}

fn check_writable_volume(resource: &Resource) -> Result<(), ResourceError> {
    require(
        resource.is_volume(),
        resource,
        "it is not a persistent volume",
    )?;
    let mode = resource
        .disk()
        .and_then(Disk::volume)
        .map(|volume| volume.mode());
    require(
        mode != Some(VolumeMode::ReadOnly),
        resource,
        "the volume is read-only",
    )
}

fn check_distinct_volumes(resources: &Resources) -> Result<(), ResourceError> {
    let mut seen = BTreeSet::new();
    for resource in resources.others() {
        if let Some(persistence) = resource.persistence() {
            let is_new = seen.insert((resource.reservation_role(), persistence.id()));
            require(
                is_new,
                resource,
                "its persistence id is used twice within one role",
            )?;
        }
    }
    Ok(())
}

fn resizable_size(volume: &Resource) -> Result<Scalar, ResourceError> {
    check_writable_volume(volume)?;
    require(
        !volume.is_shared(),
        volume,
        "a shared volume cannot be resized",
    )?;
    require(
        volume.provider().is_none(),
        volume,
        "a resource provider's volume cannot be resized",
    )?;
    let size = volume.scalar().filter(|size| *size > Scalar::ZERO);
    size.ok_or_else(|| ResourceError::unsuitable(volume, "the volume has no size"))
}

fn source_kind(resource: &Resource) -> Option<DiskSourceKind> {
    resource.disk()?.source().map(DiskSource::kind)
}

fn provided_source(disk: &Resource) -> Result<&DiskSource, ResourceError> {
    check_operand(&disk.clone().into())?;
    require(!disk.value().is_empty(), disk, "the disk has no size")?;
    require(
        disk.provider().is_some(),
        disk,
        "it does not come from a resource provider",
    )?;
    let source = disk.disk().and_then(Disk::source);
    source.ok_or_else(|| ResourceError::unsuitable(disk, "it is not a disk with a source"))
}

pub(crate) fn check_create_disk(
    source: &Resource,
    target: DiskSourceKind,
    profile: Option<&str>,
) -> Result<(), ResourceError> {
    let raw = provided_source(source)?;
    require(
        raw.kind() == DiskSourceKind::Raw,
        source,
        "a disk can only be created from a RAW one",
    )?;
    let usable = matches!(target, DiskSourceKind::Mount | DiskSourceKind::Block);
    require(usable, source, "it can only become a MOUNT or BLOCK disk")?;
    let one_profile = raw.profile().is_some() != profile.is_some();
    require(
        one_profile,
        source,
        "exactly one of the source and the target must have a profile",
    )
}

pub(crate) fn check_destroy_disk(source: &Resource) -> Result<(), ResourceError> {
    let disk = provided_source(source)?;
    require(
        disk.kind() != DiskSourceKind::Path,
        source,
        "a PATH disk cannot be destroyed",
    )?;
    require(disk.id().is_some(), source, "the disk has no id")?;
    require(
        !source.is_volume(),
        source,
        "the volume on it must be destroyed first",
    )
}
