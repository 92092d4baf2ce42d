//! Calls and their outcomes as plain data, which the model and the real allocator both take.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use apportion::{
    AgentInfo, FrameworkCapability, Placement, Quantities, Quota, Resource, Resources, Role,
    Subject, Unavailability,
};

/// Offers count up from 1, within a round by agent, framework and role, and those for requests
/// after the open ones, by request and agent. Inverse offers and requests count up from 1 too.
pub(crate) type Label = u64;

#[derive(Debug, Clone, Default)]
pub(crate) struct Settings {
    pub(crate) interval: Duration,
    pub(crate) offer_timeout: Option<Duration>,
    pub(crate) minimum: Vec<Quantities>,
    pub(crate) filter_gpus: bool,
    pub(crate) excluded: Vec<String>,
    pub(crate) region: Option<String>,
    pub(crate) placement: Placement,
    /// `None` is longer than any run.
    pub(crate) save_up_after: Option<Duration>,
    pub(crate) share_half_life: Option<Duration>,
}

/// What decides whether a task may be evicted.
#[derive(Debug, Clone, Default)]
pub(crate) struct Rank {
    pub(crate) priority: i32,
    pub(crate) preemptible: bool,
    pub(crate) gang: Option<String>,
    /// It is beyond its gang's minimum.
    pub(crate) is_elastic: bool,
    pub(crate) group: Option<String>,
}

impl Rank {
    /// Whether it is of a gang's minimum, which starts and is evicted whole.
    pub(crate) fn is_all_or_none(&self) -> bool {
        self.gang.is_some() && !self.is_elastic
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Task {
    pub(crate) name: String,
    pub(crate) framework: String,
    pub(crate) role: Role,
    pub(crate) resources: Resources,
    pub(crate) rank: Rank,
    /// Its devices, once the allocator has picked them.
    pub(crate) gpus: Vec<u32>,
}

/// A request.
#[derive(Debug, Clone)]
pub(crate) struct Ask {
    pub(crate) framework: String,
    pub(crate) role: Role,
    pub(crate) shape: Resources,
    pub(crate) ports: u32,
    pub(crate) count: usize,
    pub(crate) rank: Rank,
    pub(crate) same: Option<&'static str>,
    pub(crate) apart: Option<&'static str>,
    pub(crate) constraints: Vec<Vec<Test>>,
    pub(crate) tolerations: Vec<&'static str>,
    pub(crate) min_count: Option<usize>,
    pub(crate) further: Option<Part>,
}

/// A gang's second shape. Neither it nor the first is revocable, and it has no GPUs.
#[derive(Debug, Clone)]
pub(crate) struct Part {
    pub(crate) shape: Resources,
    pub(crate) ports: u32,
    pub(crate) count: usize,
    pub(crate) constraints: Vec<Vec<Test>>,
}

/// One copy of a request, as it is offered.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Piece {
    pub(crate) part: usize,
    pub(crate) resources: Resources,
    pub(crate) gpus: Vec<u32>,
}

#[derive(Debug, Clone)]
pub(crate) struct Machine {
    pub(crate) total: Resources,
    pub(crate) info: AgentInfo,
    pub(crate) tasks: Vec<Task>,
    pub(crate) shares_gpus: bool,
}

#[derive(Debug, Clone)]
pub(crate) enum Comparison {
    Exists,
    Equals(String),
    Matches(String),
    OneOf(Vec<&'static str>),
    GreaterThan(i64),
}

#[derive(Debug, Clone)]
pub(crate) struct Test {
    pub(crate) subject: Subject,
    pub(crate) comparison: Comparison,
    pub(crate) negated: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Description {
    pub(crate) roles: Vec<Role>,
    pub(crate) capabilities: Vec<FrameworkCapability>,
    pub(crate) suppressed: BTreeSet<Role>,
    pub(crate) minimums: BTreeMap<Role, Vec<Quantities>>,
    pub(crate) constraints: BTreeMap<Role, Vec<Vec<Test>>>,
    pub(crate) tolerations: Vec<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Reserve,
    Unreserve,
    Create,
    Destroy,
}

impl Change {
    /// What it consumes, and what it produces.
    pub(crate) fn sides(self, named: &Resources) -> (Resources, Resources) {
        let each = |edit: fn(&Resource) -> Resource| named.iter().map(|it| edit(&it)).collect();
        match self {
            Self::Reserve => (each(Resource::without_top_reservation), named.clone()),
            Self::Unreserve => (named.clone(), each(Resource::without_top_reservation)),
            Self::Create => (each(Resource::bare), named.clone()),
            Self::Destroy => (named.clone(), each(Resource::bare)),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Step {
    Launch(String, Resources),
    Change(Change, Resources),
}

/// A call on the agent that [`Call::Agent`] names.
#[derive(Debug, Clone)]
pub(crate) enum AgentCall {
    Add(Machine),
    Reregister(Machine),
    Remove,
    AddUsage(Vec<Task>),
    Report(Resources),
    Estimate(Resources),
    Describe(AgentInfo),
    SetActive(bool),
    SetUnavailability(Option<Unavailability>),
    Operate(Change, Resources),
}

/// A call on the framework that [`Call::Framework`] names.
#[derive(Debug, Clone)]
pub(crate) enum FrameworkCall {
    Add(Description, bool),
    Update(Description),
    Resubscribe(Description),
    Deactivate,
    Activate,
    Remove,
    Suppress(Vec<Role>),
    Revive(Vec<Role>),
}

/// The durations of answers are refusal times.
#[derive(Debug, Clone)]
pub(crate) enum Call {
    Agent(String, AgentCall),
    Framework(String, FrameworkCall),
    Accept(Vec<Label>, Vec<Step>, Duration),
    /// Launches the copies of offers, all or none, and gives each offer's tasks these names.
    AcceptAll(Vec<(Label, Vec<String>)>),
    Decline(Label, Duration),
    Request(Ask),
    Withdraw(Label),
    Rescind(Label),
    AnswerInverse(Label, Duration),
    Finish(String),
    SetWeight(Role, f64),
    SetQuota(Role, Quota),
    SetWhitelist(Option<Vec<String>>),
    SetPaused(bool),
    Advance(Duration),
    Round,
}

/// Agent, framework and role.
pub(crate) type OfferKey = (String, String, Role);

/// All that a call lets its caller and the receiver of events see.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Outcome {
    pub(crate) refused: bool,
    pub(crate) offers: BTreeMap<OfferKey, Resources>,
    /// By agent and framework.
    pub(crate) inverse_offers: BTreeMap<(String, String), Unavailability>,
    pub(crate) rescinded: BTreeSet<Label>,
    pub(crate) inverse_rescinded: BTreeSet<Label>,
    /// The offers for requests, by request and agent.
    pub(crate) dealt: BTreeMap<(Label, String), Vec<Piece>>,
    /// Each task, and the request that it is evicted for.
    pub(crate) evicted: BTreeMap<String, Label>,
    /// The devices of new open offers, and of new tasks.
    pub(crate) offered_gpus: BTreeMap<OfferKey, Vec<u32>>,
    pub(crate) task_gpus: BTreeMap<String, Vec<u32>>,
    /// How many copies of each live request wait, and how many are spent.
    pub(crate) copies: BTreeMap<Label, (usize, usize)>,
}
