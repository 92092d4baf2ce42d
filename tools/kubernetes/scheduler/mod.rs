//! The decisions of one term, without I/O: changes of the cluster go in, and calls to the API server come out.
//!
//! A change only marks the pods that it concerns as outdated. The next step works out from scratch what
//! each of those should have in the allocator, a hold or a request, and mends the difference. So the order
//! in which the watches deliver does not matter, and a new leader needs nothing but their lists.

mod bindings;
mod bookings;
mod calls;
mod changes;
mod clock;
mod conditions;
mod evictions;
mod gangs;
mod namespaces;
mod nodes;
mod requests;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::slice;
use std::sync::Arc;
use std::time::Instant;

use apportion::{Allocator, Event, Events, HoldId, RequestId};

use self::bindings::Failure;
use self::bookings::Booking;
use self::changes::Changes;
use self::conditions::Conditions;
use self::gangs::{Gang, GangId};
use self::namespaces::Tenant;
use self::nodes::Agent;
use self::requests::Asked;
use super::translate::{AntiAffinity, Pod, Taint};

pub(crate) use calls::{Action, Answer, Call};
pub(crate) use changes::{Change, Key, Update};
pub(crate) use clock::Clock;

/// Taking in a large cluster is spread over many steps, so that the Lease can be renewed between them.
const MOST_UPDATES: usize = 1000;

/// A pod that is made again under its name has another.
type Uid = Arc<str>;

pub(crate) struct Scheduler {
    allocator: Allocator,
    events: Events,
    clock: Clock,

    pods: HashMap<Uid, Tracked>,
    gangs: HashMap<GangId, Gang>,
    nodes: HashMap<Key, Agent>,
    namespaces: HashMap<Key, Tenant>,
    /// Those of all nodes.
    taints: BTreeSet<Taint>,
    /// For each term, the bound pods that have it, with their nodes.
    anti_affinity: BTreeMap<AntiAffinity, HashMap<Uid, String>>,

    holds: HashMap<HoldId, Uid>,
    requests: HashMap<RequestId, Asked>,

    changes: Changes,
    outdated: BTreeSet<Work>,
    /// When work becomes outdated by itself.
    timers: BTreeSet<(Instant, Work)>,

    /// Pods that were `Stage::Placed` when they joined it.
    to_bind: VecDeque<Uid>,
    /// Each with the time from which its eviction is to be sent, or `None` once it has been.
    to_evict: BTreeMap<Uid, Option<Instant>>,
    conditions: Conditions,
    /// The API server has asked for a pause until then.
    quiet_until: Instant,
}

/// What is asked for as one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    Pod(Uid),
    Gang(GangId),
}

/// A pod, and how far it has come.
struct Tracked {
    uid: Uid,
    pod: Pod,
    stage: Stage,
    booking: Option<Booking>,
    /// It is in a gang, and not known to be part of the minimum.
    is_elastic: bool,
    /// Of its latest binding.
    failure: Option<Failure>,
    /// Its eviction was refused, so it counts as firm until then.
    protected_until: Option<Instant>,
}

#[derive(Debug, Clone, PartialEq)]
enum Stage {
    /// It has no request, for this reason.
    Held(String),
    Requested(RequestId),
    /// It has room on this node, and the API server has yet to hear of that.
    Placed(String),
    /// Its binding is on the way, and cannot be stopped. If it has been called off, it is not sent again.
    Binding {
        node: String,
        is_called_off: bool,
    },
    Bound(String),
}

impl Stage {
    /// It holds until the next step, which asks for the pod or says why not.
    const UNDECIDED: Self = Self::Held(String::new());

    fn node(&self) -> Option<&str> {
        match self {
            Self::Held(_) | Self::Requested(_) => None,
            Self::Placed(node) | Self::Binding { node, .. } | Self::Bound(node) => Some(node),
        }
    }

    fn is_bound(&self) -> bool {
        matches!(self, Self::Bound(_))
    }
}

impl Tracked {
    fn work(&self) -> Work {
        GangId::of(&self.pod).map_or_else(|| Work::Pod(self.uid.clone()), Work::Gang)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Step {
    /// Each must be [answered](Scheduler::answer).
    pub(crate) calls: Vec<Call>,
    /// When to take the next step, unless a change or an answer comes first.
    pub(crate) next: Option<Instant>,
}

impl Scheduler {
    pub(crate) fn new(allocator: Allocator, events: Events, clock: Clock) -> Self {
        Self {
            allocator,
            events,
            clock,
            pods: HashMap::new(),
            gangs: HashMap::new(),
            nodes: HashMap::new(),
            namespaces: HashMap::new(),
            taints: BTreeSet::new(),
            anti_affinity: BTreeMap::new(),
            holds: HashMap::new(),
            requests: HashMap::new(),
            changes: Changes::default(),
            outdated: BTreeSet::new(),
            timers: BTreeSet::new(),
            to_bind: VecDeque::new(),
            to_evict: BTreeMap::new(),
            conditions: Conditions::new(clock.instant),
            quiet_until: clock.instant,
        }
    }

    /// Brings the allocator up to date, runs a round, and returns at most `room` calls.
    pub(crate) fn step(&mut self, room: usize, now: Instant) -> Step {
        if !self.changes.is_complete() {
            return Step::default();
        }
        let unfinished = Step {
            calls: Vec::new(),
            next: Some(now),
        };
        if !self.catch_up(now) {
            return unfinished;
        }
        let next_round = self.run_round(now);
        // What the round placed or evicted can change what others ask for, and so call for another round.
        let again = (!self.outdated.is_empty()).then_some(now);
        if !self.catch_up(now) {
            return unfinished;
        }

        let calls = self.take_calls(room, now);
        let next_call = self.next_call(now).filter(|_| calls.len() < room);
        let next_timer = self.timers.first().map(|(due, _)| *due);
        let next = [again, next_round, next_call, next_timer]
            .into_iter()
            .flatten()
            .min();
        Step { calls, next }
    }

    /// Returns whether the allocator is now up to date.
    fn catch_up(&mut self, now: Instant) -> bool {
        while self.timers.first().is_some_and(|(due, _)| *due <= now) {
            self.outdated
                .extend(self.timers.pop_first().map(|(_, work)| work));
        }
        self.mark_concerned_pods();
        for _ in 0..MOST_UPDATES {
            match self.outdated.pop_first() {
                Some(Work::Pod(uid)) => self.update_pod(&uid, now),
                Some(Work::Gang(id)) => self.update_gang(&id, now),
                None => break,
            }
        }
        self.outdated.is_empty()
    }

    fn update_pod(&mut self, uid: &Uid, now: Instant) {
        // It may have gone, or joined a gang, since it was marked.
        if self
            .pods
            .get(uid)
            .is_none_or(|tracked| tracked.pod.gang.is_some())
        {
            return;
        }
        self.call_off_if_kept_away(uid);
        self.book(uid, now);
        if self.pods[uid].stage.node().is_none() {
            match self.obstacle(uid, now) {
                Some(why) => self.hold_back(uid, why, now),
                None => self.ask(slice::from_ref(uid), |request| request, now),
            }
        }
    }

    /// Every offer is answered at once, so none is ever rescinded.
    fn run_round(&mut self, now: Instant) -> Option<Instant> {
        let round = self.allocator.run_round(now);
        let batch = self.events.try_recv().unwrap_or_default();
        self.launch(batch.offers(), now);
        for event in batch.iter() {
            if let Event::Eviction(eviction) = event {
                self.make_room(eviction.hold, now);
            }
        }
        round.next_deadline
    }

    fn tracked(&mut self, uid: &Uid) -> &mut Tracked {
        self.pods.get_mut(uid).expect("callers have found the pod")
    }

    fn mark_outdated(&mut self, uid: &Uid) {
        self.outdated.extend(self.pods.get(uid).map(Tracked::work));
    }
}
