//! Entries and bags as Mesos prints them in logs.

use std::fmt::{self, Debug, Display, Formatter};

use super::{
    Disk, DiskSource, DiskSourceKind, Labels, Reservation, ReservationKind, Resource, Resources,
};

pub(super) fn write_joined<T>(
    f: &mut Formatter<'_>,
    separator: &str,
    items: impl IntoIterator<Item = T>,
    write_item: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            f.write_str(separator)?;
        }
        write_item(f, item)?;
    }
    Ok(())
}

fn write_optional(f: &mut Formatter<'_>, prefix: &str, part: Option<impl Display>) -> fmt::Result {
    part.map_or(Ok(()), |part| write!(f, "{prefix}{part}"))
}

impl Display for Labels {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("{")?;
        write_joined(f, ", ", self.iter(), |f, (key, value)| {
            f.write_str(key)?;
            write_optional(f, ": ", value)
        })?;
        f.write_str("}")
    }
}

impl Display for ReservationKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Static => "STATIC",
            Self::Dynamic => "DYNAMIC",
        })
    }
}

impl Display for Reservation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "({},{}", self.kind(), self.role())?;
        write_optional(f, ",", self.principal())?;
        write_optional(f, ",", self.labels())?;
        f.write_str(")")
    }
}

impl Display for DiskSourceKind {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Path => "PATH",
            Self::Mount => "MOUNT",
            Self::Block => "BLOCK",
            Self::Raw => "RAW",
        })
    }
}

impl Display for DiskSource {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind())?;
        if self.id().is_some() || self.profile().is_some() {
            let [vendor, id, profile] =
                [self.vendor(), self.id(), self.profile()].map(Option::unwrap_or_default);
            return write!(f, "({vendor},{id},{profile})");
        }
        let directory = if self.kind() == DiskSourceKind::Mount {
            self.mount()
        } else {
            self.path()
        };
        write_optional(f, ":", directory.flatten())
    }
}

impl Display for Disk {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_optional(f, "", self.source())?;
        let separator = if self.source().is_some() { "," } else { "" };
        write_optional(
            f,
            separator,
            self.persistence().map(|persistence| persistence.id()),
        )?;
        write_optional(f, ":", self.volume().map(|volume| volume.container_path()))
    }
}

impl Display for Resource {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        if let Some(role) = self.allocation_role() {
            write!(f, "(allocated: {role})")?;
        }
        if !self.reservations().is_empty() {
            f.write_str("(reservations: [")?;
            write_joined(f, ",", self.reservations(), |f, level| write!(f, "{level}"))?;
            f.write_str("])")?;
        }
        if let Some(disk) = self.disk() {
            write!(f, "[{disk}]")?;
        }
        let revocable = if self.is_revocable() { "{REV}" } else { "" };
        let shared = if self.is_shared() { "<SHARED>" } else { "" };
        write!(f, "{revocable}{shared}:{}", self.value())
    }
}

impl Display for Resources {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("{}");
        }
        write_joined(f, "; ", self.entries(), |f, entry| {
            if entry.resource.is_shared() {
                return write!(f, "{}<{}>", entry.resource, entry.copies);
            }
            write_joined(f, "; ", 0..entry.copies, |f, _| {
                write!(f, "{}", entry.resource)
            })
        })
    }
}

impl Debug for Resource {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Debug for Resources {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
