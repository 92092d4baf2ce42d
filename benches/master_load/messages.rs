//! The few calls and events that the load needs, in either encoding.

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::protobuf::{self as pb, Field};

pub(crate) const RESOURCES: [&str; 3] = ["cpus", "mem", "disk"];
/// What each task takes of those.
pub(crate) const TASK: [f64; 2] = [1.0, 128.0];

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Json,
    Protobuf,
}

pub(crate) enum Event<'a> {
    Subscribed(&'a str),
    Offers(Vec<Offer<'a>>),
    Update(Update<'a>),
    Heartbeat,
}

pub(crate) struct Offer<'a> {
    pub(crate) id: &'a str,
    pub(crate) agent: &'a str,
    /// Of each of [`RESOURCES`].
    pub(crate) amounts: [f64; 3],
}

/// TASK_RUNNING or TASK_FINISHED. Any other state fails the run.
pub(crate) struct Update<'a> {
    task: &'a str,
    agent: &'a str,
    /// As it was spelt, so in base64 if it came in JSON.
    uuid: &'a [u8],
    pub(crate) is_finished: bool,
}

/// Offers are answered without a filter.
pub(crate) enum Call<'a> {
    Launch {
        offer: &'a Offer<'a>,
        task: &'a str,
    },
    Decline(&'a [&'a str]),
    Acknowledge(&'a Update<'a>),
    /// So many requests, each for one task.
    Request(usize),
    Suppress,
}

impl Encoding {
    pub(crate) fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/x-protobuf",
        }
    }

    pub(crate) fn subscribe(self, role: &str, is_suppressed: bool) -> Vec<u8> {
        let suppressed = Vec::from_iter(is_suppressed.then_some(role));
        match self {
            Self::Json => {
                let info = serde_json::json!({"user": "load", "name": "load", "role": role});
                let payload =
                    serde_json::json!({"framework_info": info, "suppressed_roles": suppressed});
                format!(r#"{{"type":"SUBSCRIBE","subscribe":{payload}}}"#).into()
            }
            Self::Protobuf => {
                let info = [
                    pb::bytes(1, "load"),
                    pb::bytes(2, "load"),
                    pb::bytes(6, role),
                ];
                let mut payload = vec![pb::nested(1, &info)];
                payload.extend(suppressed.iter().map(|role| pb::bytes(2, role)));
                [pb::number(2, 1), pb::nested(3, &payload)].concat()
            }
        }
    }

    pub(crate) fn write(self, framework: &str, call: &Call<'_>) -> Vec<u8> {
        match self {
            Self::Json => write_json(framework, call).into(),
            Self::Protobuf => write_protobuf(framework, call),
        }
    }

    pub(crate) fn read(self, record: &[u8]) -> Result<Event<'_>> {
        let event = match self {
            Self::Json => read_json(serde_json::from_str(str::from_utf8(record)?)?),
            Self::Protobuf => read_protobuf(Field(record)),
        };
        match event {
            Some(event) => Ok(event),
            None => bail!("unexpected: {}", record.escape_ascii()),
        }
    }
}

fn write_json(framework: &str, call: &Call<'_>) -> String {
    const NO_FILTER: &str = r#""filters":{"refuse_seconds":0}"#;
    const SHAPE: &str = concat!(
        r#""resources":[{"name":"cpus","type":"SCALAR","scalar":{"value":1}},"#,
        r#"{"name":"mem","type":"SCALAR","scalar":{"value":128}}]"#,
    );
    let (kind, fields) = match call {
        Call::Launch {
            offer: Offer { id, agent, .. },
            task,
        } => {
            let ids = format!(r#""task_id":{{"value":"{task}"}},"agent_id":{{"value":"{agent}"}}"#);
            let task = format!(r#"{{{ids},"name":"load","command":{{"value":"true"}},{SHAPE}}}"#);
            let launch = format!(r#"{{"type":"LAUNCH","launch":{{"task_infos":[{task}]}}}}"#);
            (
                "ACCEPT",
                format!(r#""offer_ids":[{{"value":"{id}"}}],"operations":[{launch}],{NO_FILTER}"#),
            )
        }
        Call::Decline(ids) => {
            let ids = ids.join(r#""},{"value":""#);
            (
                "DECLINE",
                format!(r#""offer_ids":[{{"value":"{ids}"}}],{NO_FILTER}"#),
            )
        }
        Call::Acknowledge(Update {
            task, agent, uuid, ..
        }) => {
            let ids = format!(r#""agent_id":{{"value":"{agent}"}},"task_id":{{"value":"{task}"}}"#);
            (
                "ACKNOWLEDGE",
                format!(r#"{ids},"uuid":"{}""#, String::from_utf8_lossy(uuid)),
            )
        }
        Call::Request(count) => {
            let entries = vec![SHAPE; *count].join("},{");
            ("REQUEST", format!(r#""requests":[{{{entries}}}]"#))
        }
        Call::Suppress => ("SUPPRESS", String::new()),
    };
    let key = kind.to_lowercase();
    format!(r#"{{"framework_id":{{"value":"{framework}"}},"type":"{kind}","{key}":{{{fields}}}}}"#)
}

fn write_protobuf(framework: &str, call: &Call<'_>) -> Vec<u8> {
    let shape = |tag| {
        [
            pb::scalar(tag, "cpus", TASK[0]),
            pb::scalar(tag, "mem", TASK[1]),
        ]
        .concat()
    };
    let no_filter = |tag| pb::bytes(tag, pb::double(1, 0.0));
    let (kind, payload) = match call {
        Call::Launch { offer, task } => {
            let command = pb::bytes(7, pb::bytes(3, "true"));
            let task = [
                pb::bytes(1, "load"),
                pb::id(2, task),
                pb::id(3, offer.agent),
                shape(4),
                command,
            ];
            let launch = [pb::number(1, 1), pb::bytes(2, pb::nested(1, &task))];
            (
                3,
                pb::nested(
                    4,
                    &[pb::id(1, offer.id), pb::nested(2, &launch), no_filter(3)],
                ),
            )
        }
        Call::Decline(ids) => {
            let ids = ids.iter().map(|id| pb::id(1, id));
            (4, pb::nested(5, &Vec::from_iter(ids.chain([no_filter(2)]))))
        }
        Call::Acknowledge(it) => (
            8,
            pb::nested(
                8,
                &[
                    pb::id(1, it.agent),
                    pb::id(2, it.task),
                    pb::bytes(3, it.uuid),
                ],
            ),
        ),
        Call::Request(count) => (11, pb::bytes(11, pb::bytes(1, shape(2)).repeat(*count))),
        Call::Suppress => (12, Vec::new()),
    };
    [pb::id(1, framework), pb::number(2, kind), payload].concat()
}

fn amounts<'a>(scalars: impl Iterator<Item = (&'a str, f64)>) -> [f64; 3] {
    let mut sums = [0.0; 3];
    for (name, amount) in scalars {
        if let Some(place) = RESOURCES.iter().position(|known| *known == name) {
            sums[place] += amount;
        }
    }
    sums
}

fn read_protobuf(event: Field<'_>) -> Option<Event<'_>> {
    Some(match event.at(&[1]).number() {
        1 => Event::Subscribed(event.at(&[2, 1, 1]).text()),
        2 => {
            let offers = event.at(&[3]).all(1).map(|offer| Offer {
                id: offer.at(&[1, 1]).text(),
                agent: offer.at(&[3, 1]).text(),
                amounts: amounts(
                    (offer.all(5))
                        .filter_map(|it| Some((it.at(&[1]).text(), it.get(&[3, 1])?.double()))),
                ),
            });
            Event::Offers(offers.collect())
        }
        4 => {
            let status = event.at(&[5, 1]);
            let state = Some(status.at(&[2]).number()).filter(|state| matches!(state, 1 | 2))?;
            Event::Update(Update {
                task: status.at(&[1, 1]).text(),
                agent: status.at(&[5, 1]).text(),
                uuid: status.get(&[11])?.0,
                is_finished: state == 2,
            })
        }
        8 => Event::Heartbeat,
        _ => return None,
    })
}

macro_rules! borrowing_structs {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Deserialize)]
        #[serde(bound(deserialize = "'de: 'a"))]
        struct $name<'a> { $($field: $type),* }
    )*};
}

borrowing_structs! {
    JsonEvent {
        r#type: &'a str, subscribed: Option<JsonSubscribed<'a>>, offers: Option<JsonOffers<'a>>,
        update: Option<JsonUpdate<'a>>
    }
    JsonSubscribed { framework_id: Wrapped<&'a str> }
    JsonOffers { offers: Vec<JsonOffer<'a>> }
    JsonOffer { id: Wrapped<&'a str>, agent_id: Wrapped<&'a str>, resources: Vec<JsonResource<'a>> }
    JsonResource { name: &'a str, scalar: Option<Wrapped<f64>> }
    JsonUpdate { status: JsonStatus<'a> }
    JsonStatus { task_id: Wrapped<&'a str>, agent_id: Wrapped<&'a str>, state: &'a str, uuid: Option<&'a str> }
}

#[derive(Deserialize)]
struct Wrapped<T> {
    value: T,
}

fn read_json(event: JsonEvent<'_>) -> Option<Event<'_>> {
    Some(match event.r#type {
        "SUBSCRIBED" => Event::Subscribed(event.subscribed?.framework_id.value),
        "OFFERS" => {
            let offers = event.offers?.offers.into_iter().map(|offer| Offer {
                id: offer.id.value,
                agent: offer.agent_id.value,
                amounts: amounts(
                    offer
                        .resources
                        .into_iter()
                        .filter_map(|it| Some((it.name, it.scalar?.value))),
                ),
            });
            Event::Offers(offers.collect())
        }
        "UPDATE" => {
            let status = event.update?.status;
            let state =
                Some(status.state).filter(|it| matches!(*it, "TASK_RUNNING" | "TASK_FINISHED"))?;
            Event::Update(Update {
                task: status.task_id.value,
                agent: status.agent_id.value,
                uuid: status.uuid?.as_bytes(),
                is_finished: state == "TASK_FINISHED",
            })
        }
        "HEARTBEAT" => Event::Heartbeat,
        _ => return None,
    })
}
