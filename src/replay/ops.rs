//! The ops, and their fields.
//!
//! Roles, bags and the like stay unchecked until their line runs, so that a line can expect the
//! library to refuse them.

use std::time::Duration;

use serde::de::{DeserializeOwned, Error, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::algebra::{Operands, Text};
use super::answer::RecordedBag;
use super::descriptions::{AgentUpdate, FrameworkDescription, NewAgent, Settings};
use super::error::Fault;
use super::explain::Question;
use super::rounds::Expectation;
use crate::{Refusal, Resources, Role};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Op {
    Config(Settings),
    AddAgent(NewAgent),
    UpdateAgent(AgentUpdate),
    DeactivateAgent {
        id: String,
    },
    ActivateAgent {
        id: String,
    },
    RemoveAgent {
        id: String,
    },
    AddFramework(FrameworkDescription),
    UpdateFramework(FrameworkDescription),
    DeactivateFramework {
        id: String,
    },
    ActivateFramework {
        id: String,
    },
    RemoveFramework {
        id: String,
    },
    Suppress(FrameworkRoles),
    Revive(FrameworkRoles),
    SetWeight {
        role: String,
        weight: f64,
    },
    SetQuota(NewQuota),
    Allocate(Expectation),
    Decline {
        offer: String,
        refuse_seconds: Option<f64>,
    },
    Accept(Acceptance),
    Finish {
        task: String,
    },
    Advance {
        seconds: f64,
    },
    SetUnavailability(Window),
    AnswerInverse(InverseReply),
    Explain(Question),
    Parse(Text),
    Add(Operands<RecordedBag>),
    Subtract(Operands<RecordedBag>),
    Contains(Operands<bool>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FrameworkRoles {
    pub(super) framework: String,
    #[serde(default)]
    pub(super) roles: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewQuota {
    pub(super) role: String,
    #[serde(default)]
    pub(super) guarantees: String,
    #[serde(default)]
    pub(super) limits: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Acceptance {
    pub(super) offer: String,
    #[serde(default)]
    pub(super) operations: Vec<OperationFields>,
    pub(super) refuse_seconds: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperationFields {
    #[serde(rename = "type", deserialize_with = "any_case")]
    pub(super) kind: OperationKind,
    pub(super) resources: Bag,
    pub(super) task: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OperationKind {
    Launch,
    Reserve,
    Unreserve,
    Create,
    Destroy,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Window {
    pub(super) agent: String,
    pub(super) start: Option<f64>,
    pub(super) duration: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct InverseReply {
    pub(super) inverse_offer: String,
    #[serde(deserialize_with = "any_case")]
    pub(super) answer: Reply,
    pub(super) refuse_seconds: Option<f64>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Accept,
    Decline,
}

/// A bag, or why the library refuses it.
#[derive(Debug)]
pub(super) struct Bag(Result<Resources, String>);

impl Bag {
    pub(super) fn get(&self) -> Result<Resources, Fault> {
        self.0.clone().map_err(Fault::refused)
    }
}

impl<'de> Deserialize<'de> for Bag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        if !json.is_string() && !json.is_array() {
            return Err(Error::custom("expected a bag, as a string or an array"));
        }
        match Resources::deserialize_strict(&json) {
            // Only an unknown key tells the two readers apart, and that is a fault of the line.
            Err(error) if Resources::deserialize(&json).is_ok() => Err(Error::custom(error)),
            bag => Ok(Self(bag.map_err(|error| error.to_string()))),
        }
    }
}

/// For `deserialize_with`: one of an enum's words, in any letter case.
pub(super) fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let word = String::deserialize(deserializer)?.to_ascii_lowercase();
    T::deserialize(word.into_deserializer())
}

pub(super) fn roles(names: &[String]) -> Result<Vec<Role>, Fault> {
    names.iter().map(|name| Ok(name.parse()?)).collect()
}

pub(super) fn refusal(seconds: Option<f64>) -> Result<Refusal, Fault> {
    Ok(seconds.map_or(Ok(Refusal::DEFAULT), Refusal::from_secs_f64)?)
}

pub(super) fn duration(field: &str, seconds: f64) -> Result<Duration, Fault> {
    Duration::try_from_secs_f64(seconds).map_err(|_| {
        Fault::refused(format_args!(
            "`{field}` is {seconds:?}, which is negative or too long a time"
        ))
    })
}
