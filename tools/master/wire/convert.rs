//! Between the library's values and the messages that carry them.
//!
//! The library already knows the rules of resources and how Mesos spells them in JSON. So
//! resources cross by way of a JSON value, and neither is written a second time here. Only plain
//! amounts, which fill most offers, take a direct way out.

use std::collections::HashSet;
use std::time::{SystemTime, UNIX_EPOCH};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::encoding::{as_json, from_json};
use super::json::Entry;
use super::mesos::{self, Amounts, CapabilityType, FrameworkInfo, Id, Time, ValueType};
use super::operator;
use apportion::{
    AgentInfo, AgentSnapshot, AttributeValue, InverseOfferId, Offer, Quantities, Ranges,
    ReservationForm, Resource, Resources, Role, Scalar, Unavailability, Value,
};

/// The release of Mesos whose API this follows. Clients parse it, so it has only digits and dots.
pub(crate) const MESOS_VERSION: &str = "1.11.0";
/// Simulated agents listen nowhere, but clients insist on an address.
const AGENT_IP: &str = "127.0.0.1";
pub(crate) const AGENT_PORT: i32 = 5051;

fn read<T: DeserializeOwned>(value: serde_json::Value) -> Result<T, String> {
    serde_json::from_value(value).map_err(|error| error.to_string())
}

pub(crate) fn read_resource(given: &mesos::Resource) -> Result<Resource, String> {
    read(json!(as_json(given)))
}

pub(crate) fn read_resources(given: &[mesos::Resource]) -> Result<Resources, String> {
    read(given.iter().map(|each| json!(as_json(each))).collect())
}

pub(crate) fn read_role(name: &str) -> Result<Role, String> {
    Role::new(name).map_err(|error| error.to_string())
}

/// Refuses a name that is given twice, since either the sum or the last could be meant.
pub(crate) fn read_amounts(given: &Amounts) -> Result<Quantities, String> {
    let mut names = HashSet::new();
    if let Some(again) = given.iter().find(|entry| !names.insert(&entry.key)) {
        return Err(format!("{:?} is given twice", again.key));
    }
    let amounts = given.iter().map(|entry| (&entry.key, entry.value.value));
    read(amounts.collect())
}

pub(crate) fn amounts(amounts: &Quantities) -> Amounts {
    let entry = |(name, amount): (&str, Scalar)| Entry {
        key: name.into(),
        value: scalar(amount),
    };
    amounts.iter().map(entry).collect()
}

/// The nearest float, which prints with the digits of the amount.
fn scalar(amount: Scalar) -> mesos::Scalar {
    let value = amount.millis() as f64 / 1000.0;
    mesos::Scalar { value }
}

fn ranges(ranges: &Ranges) -> mesos::Ranges {
    let spans = ranges.iter().map(|span| span.into_inner());
    let range = spans.map(|(begin, end)| mesos::Range { begin, end });
    mesos::Ranges {
        range: range.collect(),
    }
}

/// The entries of a bag, each marked as allocated to `role` if there is one.
pub(crate) fn resources(
    bag: &Resources,
    role: Option<&Role>,
    form: ReservationForm,
) -> Vec<mesos::Resource> {
    let message = |entry: Resource| {
        let mut message = plain_resource(&entry, form).unwrap_or_else(|| {
            from_json(json!(entry.in_form(form))).expect("the library writes Mesos' JSON")
        });
        message.allocation_info = role.map(allocation_info).or(message.allocation_info);
        message
    };
    bag.iter().map(message).collect()
}

fn plain_resource(entry: &Resource, form: ReservationForm) -> Option<mesos::Resource> {
    let is_plain = entry.reservations().is_empty()
        && entry.disk().is_none()
        && entry.provider().is_none()
        && !entry.is_revocable();
    let (kind, scalar, ranges) = match entry.value() {
        Value::Scalar(amount) if is_plain => (ValueType::SCALAR, Some(scalar(*amount)), None),
        Value::Ranges(spans) if is_plain => (ValueType::RANGES, None, Some(ranges(spans))),
        _ => return None,
    };
    Some(mesos::Resource {
        name: entry.name().into(),
        r#type: kind.into(),
        scalar,
        ranges,
        role: (form != ReservationForm::Stack).then(|| "*".into()),
        allocation_info: entry.allocation_role().map(allocation_info),
        ..Default::default()
    })
}

pub(crate) fn allocation_info(role: &Role) -> mesos::AllocationInfo {
    let role = Some(role.as_str().into());
    mesos::AllocationInfo { role }
}

/// How a framework expects reservations to be spelt.
pub(crate) fn reservation_form(framework: &FrameworkInfo) -> ReservationForm {
    if framework.has(CapabilityType::RESERVATION_REFINEMENT) {
        ReservationForm::Stack
    } else {
        ReservationForm::Legacy
    }
}

fn attributes(agent: &AgentInfo) -> Vec<mesos::Attribute> {
    let messages = agent.attributes().iter().map(|attribute| {
        let mut message = mesos::Attribute {
            name: attribute.name().into(),
            ..Default::default()
        };
        let kind = match attribute.value() {
            AttributeValue::Scalar(amount) => {
                message.scalar = Some(scalar(*amount));
                ValueType::SCALAR
            }
            AttributeValue::Ranges(spans) => {
                message.ranges = Some(ranges(spans));
                ValueType::RANGES
            }
            text => {
                message.text = Some(Id::new(text));
                ValueType::TEXT
            }
        };
        message.set_type(kind);
        message
    });
    messages.collect()
}

pub(crate) fn domain(agent: &AgentInfo) -> Option<mesos::Domain> {
    let domain = agent.domain()?;
    let [region, zone] =
        [domain.region(), domain.zone()].map(|name| mesos::Name { name: name.into() });
    let fault_domain = Some(mesos::FaultDomain { region, zone });
    Some(mesos::Domain { fault_domain })
}

fn url(agent: &AgentInfo) -> mesos::Url {
    mesos::Url {
        scheme: "http".into(),
        address: mesos::Address {
            hostname: Some(agent.hostname().into()),
            ip: Some(AGENT_IP.into()),
            port: AGENT_PORT,
        },
        path: Some("/slave(1)".into()),
    }
}

/// Escapes all but the characters that a URL leaves unreserved.
pub(crate) fn escaped(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b'~');
    utf8_percent_encode(text, RESERVED)
}

/// Tools tell agents apart by their pids. All share one address, so the name is part of it.
pub(crate) fn agent_pid(name: &str) -> String {
    format!("slave({})@{AGENT_IP}:{AGENT_PORT}", escaped(name))
}

pub(crate) fn unix_seconds(time: SystemTime) -> f64 {
    let since = time.duration_since(UNIX_EPOCH);
    since.unwrap_or_default().as_secs_f64()
}

pub(crate) fn time(time: SystemTime) -> Time {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    nanoseconds(since.as_nanos())
}

fn nanoseconds(count: u128) -> Time {
    let nanoseconds = count.try_into().unwrap_or(i64::MAX);
    Time { nanoseconds }
}

pub(crate) fn unavailability(planned: Unavailability) -> mesos::Unavailability {
    mesos::Unavailability {
        start: Time {
            nanoseconds: planned.start_nanos(),
        },
        duration: planned.duration().map(|of| nanoseconds(of.as_nanos())),
    }
}

/// An offer as its framework sees it, but for the executors, which the allocator does not list.
pub(crate) fn offer(offer: &Offer, to: &FrameworkInfo, form: ReservationForm) -> mesos::Offer {
    let agent = offer.agent_info();
    let role = to.has(CapabilityType::MULTI_ROLE).then(|| offer.role());
    let mut resources = resources(offer.resources(), role, form);
    resources.retain(|entry| entry.name != "ephemeral_ports");
    mesos::Offer {
        id: Id::new(offer.id()),
        framework_id: to.id.clone().unwrap_or_default(),
        agent_id: Id::new(offer.agent_name()),
        hostname: agent.hostname().into(),
        url: Some(url(agent)),
        resources,
        executor_ids: Vec::new(),
        attributes: attributes(agent),
        unavailability: offer.unavailability().map(unavailability),
        allocation_info: role.map(allocation_info),
        domain: domain(agent),
    }
}

/// Gives `None` if the agent's maintenance has been called off.
pub(crate) fn inverse_offer(
    id: InverseOfferId,
    framework: &str,
    agent: &AgentSnapshot,
) -> Option<mesos::InverseOffer> {
    Some(mesos::InverseOffer {
        id: Id::new(id),
        framework_id: Id::new(framework),
        agent_id: Some(Id::new(agent.name())),
        url: Some(url(agent.info())),
        unavailability: unavailability(agent.unavailability()?),
    })
}

/// An agent as the operator API shows it.
pub(crate) fn agent(agent: &AgentSnapshot) -> operator::Agent {
    let (mut used, mut offered) = (Resources::new(), Resources::new());
    for hold in agent.holds() {
        used += &hold.resources().allocated_to(hold.role());
    }
    for offer in agent.offers().iter().chain(agent.claims()) {
        offered += &offer.resources().allocated_to(offer.role());
    }
    let shown = |bag: &Resources| resources(bag, None, ReservationForm::Both);
    operator::Agent {
        agent_info: mesos::AgentInfo {
            id: Some(Id::new(agent.name())),
            hostname: agent.info().hostname().into(),
            port: Some(AGENT_PORT),
            resources: shown(&agent.total().non_revocable()),
            attributes: attributes(agent.info()),
            domain: domain(agent.info()),
        },
        active: agent.is_active(),
        deactivated: Some(!agent.is_active()),
        version: MESOS_VERSION.into(),
        pid: Some(agent_pid(agent.name())),
        total_resources: shown(agent.total()),
        allocated_resources: shown(&used),
        offered_resources: shown(&offered),
    }
}
