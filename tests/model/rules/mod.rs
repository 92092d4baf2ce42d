//! The allocator's rules, as plainly as they can be put. Every round works everything out from the
//! agents' lists of offers and tasks, and visits every agent. Only the algebra of bags is shared with
//! the real allocator.

mod amounts;
mod changes;
mod copies;
mod dealing;
mod evictions;
mod fairness;
mod hierarchy;
mod quota;
mod recent_use;
mod requests;
mod round;
mod ties;
mod wants;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use apportion::{AgentInfo, Quota, Resources, Role, Unavailability};

use crate::calls::{Description, Label, Outcome, Piece, Rank, Settings, Task};
pub(crate) use amounts::Amounts;
pub(crate) use fairness::Books;
use fairness::Counters;
use recent_use::RecentUse;
use requests::Request;
pub(crate) use wants::Seat;

#[derive(Debug, Clone)]
pub(crate) struct Offer {
    pub(crate) label: Label,
    pub(crate) framework: String,
    pub(crate) role: Role,
    pub(crate) resources: Resources,
    pub(crate) since: Duration,
    pub(crate) request: Option<Label>,
    pub(crate) rank: Rank,
    /// Its copies. An open offer has one piece, if it has devices.
    pub(crate) pieces: Vec<Piece>,
}

#[derive(Debug, Clone)]
pub(crate) struct InverseOffer {
    pub(crate) label: Label,
    framework: String,
    since: Duration,
}

#[derive(Debug, Clone)]
pub(crate) struct Filter {
    pub(crate) framework: String,
    pub(crate) role: Role,
    refused: Resources,
    pub(crate) until: Duration,
}

#[derive(Debug, Clone)]
pub(crate) struct Agent {
    pub(crate) total: Resources,
    pub(crate) info: AgentInfo,
    pub(crate) active: bool,
    pub(crate) tasks: Vec<Task>,
    pub(crate) offers: Vec<Offer>,
    pub(crate) filters: Vec<Filter>,
    /// The requests that have declined it, and until when.
    declines: Vec<(Label, Duration)>,
    shares_gpus: bool,
    unavailability: Option<Unavailability>,
    pub(crate) inverse_offers: Vec<InverseOffer>,
    /// When each framework's ends.
    inverse_filters: BTreeMap<String, Duration>,
}

impl Agent {
    /// Framework, role and bag of each offer and task.
    fn held(&self) -> impl Iterator<Item = (&String, &Role, &Resources)> {
        let tasks = self.tasks.iter();
        let offers = self.offers.iter();
        (tasks.map(|it| (&it.framework, &it.role, &it.resources)))
            .chain(offers.map(|it| (&it.framework, &it.role, &it.resources)))
    }

    fn less<'a>(&self, bags: impl Iterator<Item = &'a Resources>) -> Resources {
        bags.fold(self.total.clone(), |left, bag| &left - &bag.unshared())
    }

    pub(crate) fn free(&self) -> Resources {
        self.less(self.held().map(|(.., bag)| bag))
    }

    /// What would be free without the offers.
    pub(crate) fn unused(&self) -> Resources {
        self.less(self.tasks.iter().map(|task| &task.resources))
    }

    pub(crate) fn runs(&self, volume: &Resources) -> bool {
        (self.tasks.iter()).any(|task| task.resources.overlaps(volume))
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Framework {
    pub(crate) description: Description,
    pub(crate) active: bool,
}

impl Framework {
    pub(crate) fn is_listed(&self, role: &Role) -> bool {
        let Description {
            roles, suppressed, ..
        } = &self.description;
        self.active && roles.contains(role) && !suppressed.contains(role)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Model {
    pub(crate) settings: Settings,
    pub(crate) now: Duration,
    pub(crate) paused: bool,
    pub(crate) agents: BTreeMap<String, Agent>,
    pub(crate) frameworks: BTreeMap<String, Framework>,
    pub(crate) quotas: BTreeMap<Role, Quota>,
    pub(crate) whitelist: Option<Vec<String>>,
    /// Those that have not ended.
    pub(crate) requests: BTreeMap<Label, Request>,
    /// The tasks that have been asked to end.
    pub(crate) evicted: BTreeSet<String>,
    /// The gangs whose minimum is among them.
    evicted_gangs: BTreeSet<String>,
    /// Names the rarer checks that have had something to check.
    pub(crate) checked: BTreeSet<&'static str>,
    requests_made: Label,
    /// How many copies of each request must be accepted together. It outlasts the request, as offers do.
    gang_sizes: BTreeMap<Label, usize>,
    /// Following an open offer loses count of ties, since it may stand for several grants.
    has_followed_open_offers: bool,
    /// Take each round's offers from the real allocator, whose order of visits is not by name.
    follows_rounds: bool,
    weights: BTreeMap<Role, f64>,
    counters: Counters,
    recent_use: RecentUse,
    offers_made: Label,
    inverse_offers_made: Label,
    /// Of the call in progress.
    outcome: Outcome,
}

impl Model {
    pub(crate) fn new(settings: Settings, follows_rounds: bool) -> Self {
        Self {
            settings,
            follows_rounds,
            ..Self::default()
        }
    }
}

/// The role, and then its ancestors.
fn lineage(role: &Role) -> impl Iterator<Item = Role> {
    std::iter::successors(Some(role.clone()), Role::parent)
}

/// With `None`, whether it is a top role.
fn is_child(role: &Role, parent: Option<&Role>) -> bool {
    role.as_str().rsplit_once('/').map(|(above, _)| above) == parent.map(Role::as_str)
}
