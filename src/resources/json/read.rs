//! From JSON messages to checked values.

use super::wire;
use crate::resources::ranges::repeated_number;
use crate::resources::text::ordered_range;
use crate::resources::{
    Attribute, AttributeValue, Disk, DiskSource, DiskSourceKind, Items, Labels, Persistence,
    Ranges, Reservation, ReservationKind, Resource, ResourceError, Role, Scalar, Value, Volume,
    VolumeMode,
};

type Result<T> = std::result::Result<T, ResourceError>;

fn required<'a, T>(field: &'a Option<T>, path: &str) -> Result<&'a T> {
    field
        .as_ref()
        .ok_or_else(|| ResourceError::syntax(path, "this field is required"))
}

fn unknown<T>(found: &str, expected: &str) -> Result<T> {
    Err(ResourceError::syntax(
        found,
        format_args!("expected {expected}"),
    ))
}

/// Applies a `with_*` method if the field is present.
fn with<T, F>(value: T, field: Option<F>, set: impl FnOnce(T, F) -> T) -> T {
    match field {
        Some(field) => set(value, field),
        None => value,
    }
}

impl wire::Resource {
    /// A stack wins over the legacy fields; with neither, the entry gets `default_role`.
    pub(super) fn read(&self, default_role: &Role) -> Result<Resource> {
        let name = required(&self.name, "name")?;
        self.read_named(name, default_role)
            .map_err(|error| error.within(name))
    }

    /// As [`Self::read`], but first refuses legacy fields that contradict the stack, as a master does.
    pub(super) fn read_checked(&self) -> Result<Resource> {
        let resource = self.read(&Role::default())?;
        match self.legacy_fault(resource.reservations())? {
            Some(cause) => Err(ResourceError::invalid(resource, cause)),
            None => Ok(resource),
        }
    }

    fn read_named(&self, name: &str, default_role: &Role) -> Result<Resource> {
        let mut builder = Resource::builder(name, self.value()?)
            .revocable(self.revocable.is_some())
            .shared(self.shared.is_some());
        for level in self.stack(default_role)? {
            builder = builder.reservation(level);
        }
        if let Some(disk) = &self.disk {
            builder = builder.disk(disk.read()?);
        }
        if let Some(provider) = &self.provider_id {
            builder = builder.provider(required(&provider.value, "provider_id.value")?);
        }
        if let Some(role) = self
            .allocation_info
            .as_ref()
            .and_then(|info| info.role.as_ref())
        {
            builder = builder.allocation_role(Role::new(role)?);
        }
        builder.build()
    }

    fn value(&self) -> Result<Value> {
        let kind = required(&self.r#type, "type")?.as_str();
        match (kind, &self.scalar, &self.ranges, &self.set) {
            ("SCALAR", Some(scalar), None, None) => {
                Scalar::resource_amount(scalar.read()?).map(Value::Scalar)
            }
            ("RANGES", None, Some(ranges), None) => ranges.read().map(Value::Ranges),
            ("SET", None, None, Some(set)) => {
                Items::distinct(set.item.iter().flatten().map(String::as_str)).map(Value::Set)
            }
            ("SCALAR" | "RANGES" | "SET", ..) => Err(mismatched_value(kind)),
            _ => unknown(kind, "the type SCALAR, RANGES or SET"),
        }
    }

    fn levels(&self) -> &[wire::Reservation] {
        self.reservations.as_deref().unwrap_or_default()
    }

    fn stack(&self, default_role: &Role) -> Result<Vec<Reservation>> {
        if !self.levels().is_empty() {
            return self.levels().iter().map(wire::Reservation::read).collect();
        }
        let role = self
            .role
            .as_deref()
            .map_or_else(|| Ok(default_role.clone()), Role::new)?;
        Ok(match &self.reservation {
            Some(legacy) => vec![legacy.read_as(ReservationKind::Dynamic, role)?],
            None if role.is_default() => Vec::new(),
            None => vec![Reservation::new(ReservationKind::Static, role)],
        })
    }

    fn legacy_fault(&self, stack: &[Reservation]) -> Result<Option<&'static str>> {
        let legacy = self.reservation.as_ref();
        if legacy.is_some_and(|legacy| legacy.r#type.is_some() || legacy.role.is_some()) {
            return Ok(Some("`reservation` cannot have a type or a role"));
        }
        if self.levels().is_empty() || (self.role.is_none() && legacy.is_none()) {
            return Ok(None);
        }
        let [level] = stack else {
            return Ok(Some(
                "a refined reservation cannot also have `role` or `reservation`",
            ));
        };
        let same_details = match legacy {
            Some(legacy) => {
                legacy.read_as(ReservationKind::Dynamic, level.role().clone())? == *level
            }
            None => !level.is_dynamic(),
        };
        let agree = same_details && self.role.as_deref() == Some(level.role().as_str());
        Ok((!agree).then_some("`role` and `reservation` disagree with `reservations`"))
    }
}

fn mismatched_value(kind: &str) -> ResourceError {
    let field = kind.to_ascii_lowercase();
    ResourceError::invalid(
        kind,
        format_args!("this type needs the field `{field}` and no other value"),
    )
}

impl wire::Attribute {
    pub(super) fn read(&self) -> Result<Attribute> {
        let name = required(&self.name, "name")?;
        Attribute::new(name, self.value().map_err(|error| error.within(name))?)
    }

    fn value(&self) -> Result<AttributeValue> {
        let kind = required(&self.r#type, "type")?.as_str();
        match (kind, &self.scalar, &self.ranges, &self.text) {
            ("SCALAR", Some(scalar), None, None) => Ok(Scalar::from_f64(scalar.read()?)?.into()),
            ("RANGES", None, Some(ranges), None) => Ok(ranges.read()?.into()),
            ("TEXT", None, None, Some(text)) => {
                Ok(required(&text.value, "text.value")?.as_str().into())
            }
            ("SCALAR" | "RANGES" | "TEXT", ..) => Err(mismatched_value(kind)),
            _ => unknown(kind, "the type SCALAR, RANGES or TEXT"),
        }
    }
}

impl wire::Scalar {
    fn read(&self) -> Result<f64> {
        Ok(required(&self.value, "scalar.value")?.0)
    }
}

impl wire::Ranges {
    fn read(&self) -> Result<Ranges> {
        let spans = self.range.iter().flatten().map(|range| {
            let (begin, end) = (
                required(&range.begin, "range.begin")?,
                required(&range.end, "range.end")?,
            );
            Ok(ordered_range(begin.0, end.0)?.into_inner())
        });
        let mut spans = spans.collect::<Result<Vec<_>>>()?;
        if let Some(number) = repeated_number(&mut spans) {
            return Err(ResourceError::invalid(
                number,
                "this number is in two ranges",
            ));
        }
        Ok(spans
            .into_iter()
            .map(|(first, last)| first..=last)
            .collect())
    }
}

impl wire::Reservation {
    fn read(&self) -> Result<Reservation> {
        let kind = match required(&self.r#type, "reservations.type")?.as_str() {
            "STATIC" => ReservationKind::Static,
            "DYNAMIC" => ReservationKind::Dynamic,
            other => return unknown(other, "the reservation type STATIC or DYNAMIC"),
        };
        self.read_as(kind, Role::new(required(&self.role, "reservations.role")?)?)
    }

    fn read_as(&self, kind: ReservationKind, role: Role) -> Result<Reservation> {
        let level = with(
            Reservation::new(kind, role),
            self.principal.as_deref(),
            Reservation::with_principal,
        );
        Ok(with(
            level,
            read_labels(&self.labels)?,
            Reservation::with_labels,
        ))
    }
}

fn read_labels(labels: &Option<wire::Labels>) -> Result<Option<Labels>> {
    let Some(labels) = labels else {
        return Ok(None);
    };
    let pairs = labels.labels.iter().flatten();
    let pairs = pairs.map(|label| {
        Ok((
            required(&label.key, "labels.key")?.as_str(),
            label.value.as_deref(),
        ))
    });
    pairs.collect::<Result<_>>().map(Some)
}

impl wire::Disk {
    fn read(&self) -> Result<Disk> {
        let mut disk = Disk::default();
        if let Some(persistence) = &self.persistence {
            let id = Persistence::new(required(&persistence.id, "persistence.id")?);
            disk = disk.with_persistence(with(
                id,
                persistence.principal.as_deref(),
                Persistence::with_principal,
            ));
        }
        if let Some(volume) = &self.volume {
            disk = disk.with_volume(volume.read()?);
        }
        if let Some(source) = &self.source {
            disk = disk.with_source(source.read()?);
        }
        Ok(disk)
    }
}

impl wire::Volume {
    fn read(&self) -> Result<Volume> {
        let mode = match required(&self.mode, "volume.mode")?.as_str() {
            "RW" => VolumeMode::ReadWrite,
            "RO" => VolumeMode::ReadOnly,
            other => return unknown(other, "the mode RW or RO"),
        };
        let volume = Volume::new(
            required(&self.container_path, "volume.container_path")?,
            mode,
        );
        Ok(with(
            volume,
            self.host_path.as_deref(),
            Volume::with_host_path,
        ))
    }
}

impl wire::Source {
    fn read(&self) -> Result<DiskSource> {
        let source = DiskSource::new(match required(&self.r#type, "source.type")?.as_str() {
            "PATH" => DiskSourceKind::Path,
            "MOUNT" => DiskSourceKind::Mount,
            "BLOCK" => DiskSourceKind::Block,
            "RAW" => DiskSourceKind::Raw,
            other => return unknown(other, "the disk source PATH, MOUNT, BLOCK or RAW"),
        });
        let source = with(
            source,
            self.path.as_ref().map(|path| path.root.as_deref()),
            DiskSource::with_path,
        );
        let source = with(
            source,
            self.mount.as_ref().map(|mount| mount.root.as_deref()),
            DiskSource::with_mount,
        );
        let source = with(source, self.vendor.as_deref(), DiskSource::with_vendor);
        let source = with(source, self.id.as_deref(), DiskSource::with_id);
        let source = with(source, self.profile.as_deref(), DiskSource::with_profile);
        Ok(with(
            source,
            read_labels(&self.metadata)?,
            DiskSource::with_metadata,
        ))
    }
}
