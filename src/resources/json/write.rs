//! From values to JSON messages.

use super::{ReservationForm, wire};
use crate::resources::{
    Attribute, AttributeValue, Disk, DiskSource, Labels, Ranges, Reservation, Resource, Scalar,
    Value, VolumeMode,
};

fn owned(text: Option<&str>) -> Option<String> {
    text.map(str::to_owned)
}

/// Mesos leaves an empty list out.
fn list<T>(items: impl Iterator<Item = T>) -> Option<Vec<T>> {
    Some(items.collect::<Vec<_>>()).filter(|items| !items.is_empty())
}

/// The nearest float, which prints with the digits of the amount.
pub(super) fn nearest_f64(amount: Scalar) -> f64 {
    amount.millis() as f64 / 1000.0
}

pub(super) fn resource(resource: &Resource, form: ReservationForm) -> wire::Resource {
    let kind = match resource.value() {
        Value::Scalar(_) => "SCALAR",
        Value::Ranges(_) => "RANGES",
        Value::Set(_) => "SET",
    };
    let has_legacy = form != ReservationForm::Stack && !resource.is_refined();
    let has_stack = form != ReservationForm::Legacy || resource.is_refined();
    let top = resource.reservations().last();
    wire::Resource {
        name: Some(resource.name().to_owned()),
        r#type: Some(kind.to_owned()),
        scalar: resource.scalar().map(scalar),
        ranges: resource.value().as_ranges().map(ranges),
        set: resource.value().as_set().map(|set| wire::Set {
            item: list(set.iter().map(str::to_owned)),
        }),
        role: has_legacy.then(|| top.map_or("*", |top| top.role().as_str()).to_owned()),
        reservation: top
            .filter(|top| has_legacy && top.is_dynamic())
            .map(legacy_reservation),
        reservations: list(
            resource
                .reservations()
                .iter()
                .filter(|_| has_stack)
                .map(reservation),
        ),
        disk: resource.disk().map(disk),
        revocable: resource.is_revocable().then_some(wire::Flag {}),
        shared: resource.is_shared().then_some(wire::Flag {}),
        provider_id: resource.provider().map(text),
        allocation_info: resource.allocation_role().map(|role| wire::Allocation {
            role: Some(role.to_string()),
        }),
    }
}

pub(super) fn attribute(attribute: &Attribute) -> wire::Attribute {
    let mut message = wire::Attribute {
        name: Some(attribute.name().to_owned()),
        ..Default::default()
    };
    let kind = match attribute.value() {
        AttributeValue::Scalar(value) => {
            message.scalar = Some(scalar(*value));
            "SCALAR"
        }
        AttributeValue::Ranges(value) => {
            message.ranges = Some(ranges(value));
            "RANGES"
        }
        AttributeValue::Text(value) => {
            message.text = Some(text(value));
            "TEXT"
        }
    };
    message.r#type = Some(kind.to_owned());
    message
}

fn scalar(amount: Scalar) -> wire::Scalar {
    wire::Scalar {
        value: Some(wire::Number(nearest_f64(amount))),
    }
}

fn ranges(ranges: &Ranges) -> wire::Ranges {
    let range = |&(begin, end)| wire::Range {
        begin: Some(wire::Number(begin)),
        end: Some(wire::Number(end)),
    };
    wire::Ranges {
        range: list(ranges.spans().iter().map(range)),
    }
}

fn text(value: &str) -> wire::Text {
    wire::Text {
        value: Some(value.to_owned()),
    }
}

fn labels(labels: &Labels) -> wire::Labels {
    let pairs = labels.iter().map(|(key, value)| wire::Label {
        key: Some(key.to_owned()),
        value: owned(value),
    });
    wire::Labels {
        labels: list(pairs),
    }
}

fn legacy_reservation(level: &Reservation) -> wire::Reservation {
    wire::Reservation {
        principal: owned(level.principal()),
        labels: level.labels().map(labels),
        ..Default::default()
    }
}

fn reservation(level: &Reservation) -> wire::Reservation {
    wire::Reservation {
        r#type: Some(level.kind().to_string()),
        role: Some(level.role().to_string()),
        ..legacy_reservation(level)
    }
}

fn disk(disk: &Disk) -> wire::Disk {
    let mode = |mode| match mode {
        VolumeMode::ReadWrite => "RW",
        VolumeMode::ReadOnly => "RO",
    };
    wire::Disk {
        persistence: disk.persistence().map(|persistence| wire::Persistence {
            id: Some(persistence.id().to_owned()),
            principal: owned(persistence.principal()),
        }),
        volume: disk.volume().map(|volume| wire::Volume {
            container_path: Some(volume.container_path().to_owned()),
            mode: Some(mode(volume.mode()).to_owned()),
            host_path: owned(volume.host_path()),
        }),
        source: disk.source().map(source),
    }
}

fn source(source: &DiskSource) -> wire::Source {
    let directory = |root| wire::Directory { root: owned(root) };
    wire::Source {
        r#type: Some(source.kind().to_string()),
        path: source.path().map(directory),
        mount: source.mount().map(directory),
        vendor: owned(source.vendor()),
        id: owned(source.id()),
        metadata: source.metadata().map(labels),
        profile: owned(source.profile()),
    }
}
