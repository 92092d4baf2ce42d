//! The scheduler API's events, each as one record: its length, a newline and compact JSON.

use std::net::IpAddr;

use axum::body::Bytes;

use super::context::{Context, MESOS_VERSION};
use super::description::Description;
use super::framework::Framework;
use super::json::{Object, document};
use super::request::shortened;
use crate::{
    AgentInfo, AgentSnapshot, InverseOfferId, Offer, OfferId, ReservationForm, Unavailability,
};

pub(super) const HEARTBEAT: Bytes = Bytes::from_static(b"20\n{\"type\":\"HEARTBEAT\"}");
/// Simulated agents listen nowhere, but clients insist on an address.
pub(super) const AGENT_IP: &str = "127.0.0.1";
pub(super) const AGENT_PORT: u16 = 5051;

pub(super) fn record(kind: &str, key: &'static str, fill: impl FnOnce(&mut Object<'_>)) -> Bytes {
    let json = document(|event| {
        event.field("type", kind);
        event.object(key, fill);
    });
    let length = format!("{}\n", json.len());
    [length.as_bytes(), &json].concat().into()
}

pub(super) fn subscribed(context: &Context, framework: &str) -> Bytes {
    let (ip, port) = (context.address.ip(), context.address.port());
    let packed_ip = match ip {
        IpAddr::V4(ip) => u32::from_le_bytes(ip.octets()),
        IpAddr::V6(_) => 0,
    };
    record("SUBSCRIBED", "subscribed", |event| {
        event.id("framework_id", framework);
        let heartbeat = context.settings.heartbeat.as_secs_f64();
        event.field("heartbeat_interval_seconds", heartbeat);
        event.object("master_info", |master| {
            master.text("id", context.id);
            master.field("ip", packed_ip);
            master.field("port", port);
            master.text("pid", format_args!("master@{}", context.address));
            master.text("hostname", ip);
            master.field("version", MESOS_VERSION);
            master.object("address", |address| {
                address.text("hostname", ip);
                address.text("ip", ip);
                address.field("port", port);
            });
        });
    })
}

pub(super) fn error(message: &str) -> Bytes {
    record("ERROR", "error", |event| {
        event.field("message", shortened(message));
    })
}

pub(super) fn offers(framework: &Framework, offers: &[Offer]) -> Bytes {
    let description = framework.description();
    record("OFFERS", "offers", |event| {
        event.array("offers", offers, |out, offer| {
            write_offer(out, offer, &description, description.reservation_form());
            let executors = framework.executors_on(offer.agent_name());
            out.repeated("executor_ids", executors, |out, id| out.field("value", id));
        });
    })
}

pub(super) fn write_offer(
    out: &mut Object<'_>,
    offer: &Offer,
    framework: &Description,
    form: ReservationForm,
) {
    let agent = offer.agent_info();
    out.id("id", offer.id());
    out.id("framework_id", framework.spec.name());
    out.id("agent_id", offer.agent_name());
    write_url(out, agent);
    write_description(out, agent);
    let mut shown = (offer.resources()).filter(|entry| entry.name() != "ephemeral_ports");
    if framework.is_multi_role() {
        shown = shown.allocated_to(offer.role());
        out.object("allocation_info", |info| info.field("role", offer.role()));
    }
    out.resources("resources", &shown, form);
    write_unavailability(out, offer.unavailability());
}

/// The fields that an offer and an agent's info have in common.
pub(super) fn write_description(out: &mut Object<'_>, agent: &AgentInfo) {
    out.field("hostname", agent.hostname());
    let attributes = Some(agent.attributes()).filter(|all| !all.is_empty());
    out.optional("attributes", attributes);
    if let Some(domain) = agent.domain() {
        out.object("domain", |out| {
            out.object("fault_domain", |out| {
                out.object("region", |region| region.field("name", domain.region()));
                out.object("zone", |zone| zone.field("name", domain.zone()));
            });
        });
    }
}

fn write_url(out: &mut Object<'_>, agent: &AgentInfo) {
    out.object("url", |url| {
        url.field("scheme", "http");
        url.object("address", |address| {
            address.field("hostname", agent.hostname());
            address.field("ip", AGENT_IP);
            address.field("port", AGENT_PORT);
        });
        url.field("path", "/slave(1)");
    });
}

pub(super) fn write_unavailability(out: &mut Object<'_>, planned: Option<Unavailability>) {
    let Some(planned) = planned else { return };
    out.object("unavailability", |out| {
        out.object("start", |at| at.field("nanoseconds", planned.start_nanos()));
        if let Some(duration) = planned.duration() {
            out.object("duration", |of| {
                of.field("nanoseconds", duration.as_nanos())
            });
        }
    });
}

pub(super) fn rescind(offer: OfferId) -> Bytes {
    record("RESCIND", "rescind", |event| event.id("offer_id", offer))
}

pub(super) fn inverse_offer(id: InverseOfferId, framework: &str, agent: &AgentSnapshot) -> Bytes {
    record("INVERSE_OFFERS", "inverse_offers", |event| {
        event.array("inverse_offers", [id], |out, id| {
            write_inverse_offer(out, id, framework, agent);
        });
    })
}

pub(super) fn write_inverse_offer(
    out: &mut Object<'_>,
    id: InverseOfferId,
    framework: &str,
    agent: &AgentSnapshot,
) {
    out.id("id", id);
    out.id("framework_id", framework);
    out.id("agent_id", agent.name());
    write_url(out, agent.info());
    write_unavailability(out, agent.unavailability());
}

pub(super) fn rescind_inverse(offer: InverseOfferId) -> Bytes {
    record("RESCIND_INVERSE_OFFER", "rescind_inverse_offer", |event| {
        event.id("inverse_offer_id", offer);
    })
}

pub(super) fn agent_lost(agent: &str) -> Bytes {
    record("FAILURE", "failure", |event| event.id("agent_id", agent))
}

pub(super) fn executor_exited(agent: &str, executor: &str) -> Bytes {
    record("FAILURE", "failure", |event| {
        event.id("agent_id", agent);
        event.id("executor_id", executor);
        event.field("status", 0);
    })
}
