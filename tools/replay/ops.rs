//! The ops, and their fields.

use serde::Deserialize;

use super::algebra::{Operands, Text};
use super::answer::RecordedBag;
use super::descriptions::{AgentUpdate, FrameworkDescription, NewAgent, Settings};
use super::explain::Question;
use super::requests::NewRequest;
use super::rounds::Expectation;
use super::values::{Bag, any_case};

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
    SetWhitelist {
        hostnames: Option<Vec<String>>,
    },
    Operate(OperatorOperation),
    Request(NewRequest),
    Withdraw {
        request: String,
    },
    Allocate(Expectation),
    Decline {
        offer: String,
        refuse_seconds: Option<f64>,
    },
    Accept(Acceptance),
    AcceptAll(JointAcceptance),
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
    pub(super) force: Option<bool>,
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
pub(super) struct JointAcceptance {
    pub(super) offers: Vec<Launches>,
    pub(super) refuse_seconds: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Launches {
    pub(super) offer: String,
    #[serde(default)]
    pub(super) operations: Vec<OperationFields>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperationFields {
    #[serde(rename = "type", deserialize_with = "any_case")]
    pub(super) kind: OperationKind,
    pub(super) resources: Bag,
    pub(super) task: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperatorOperation {
    pub(super) agent: String,
    #[serde(rename = "type", deserialize_with = "any_case")]
    pub(super) kind: OperationKind,
    pub(super) resources: Bag,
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
