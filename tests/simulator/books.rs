//! What the allocator should hold, worked out from the calls made on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use apportion::{
    AgentId, AgentSnapshot, Epoch, FrameworkId, HoldId, InverseOfferId, OfferId, Quota,
    Registration, RequestId, Resources, Role, Scalar,
};

use crate::evictions::Victim;
use crate::machine::{Job, Rank, load_devices};
use crate::requests::RequestBook;
use crate::workload::Change;

pub(crate) struct AgentBook {
    pub(crate) id: AgentId,
    pub(crate) epoch: Epoch,
    pub(crate) attempt: u64,
    pub(crate) active: bool,
    pub(crate) total: Resources,
    /// Each task, and what it is charged for.
    pub(crate) holds: BTreeMap<HoldId, (Job, Resources)>,
    /// Unconfirmed operations, and whether each is still in effect.
    pub(crate) pending: BTreeMap<u64, (Change, bool)>,
    pub(crate) last_operation: u64,
    pub(crate) last_report: u64,
}

impl AgentBook {
    /// The tasks are in the order of the registration's usage.
    pub(crate) fn new(
        registered: &Registration,
        attempt: u64,
        total: Resources,
        tasks: impl Iterator<Item = (Job, Resources)>,
    ) -> Self {
        Self {
            id: registered.agent(),
            epoch: registered.version().epoch(),
            attempt,
            active: true,
            total,
            holds: registered.holds().iter().copied().zip(tasks).collect(),
            pending: BTreeMap::new(),
            last_operation: 0,
            last_report: 0,
        }
    }
}

/// An outstanding offer or a claim.
#[derive(Debug, Clone)]
pub(crate) struct OfferBook {
    pub(crate) agent: usize,
    pub(crate) framework: usize,
    pub(crate) role: Role,
    pub(crate) resources: Resources,
    pub(crate) made: Instant,
    pub(crate) shown: bool,
    pub(crate) claimed: bool,
    pub(crate) request: Option<RequestId>,
    pub(crate) copies: u32,
    pub(crate) launch_by: Option<Instant>,
}

pub(crate) struct FrameworkBook {
    pub(crate) id: FrameworkId,
    pub(crate) role: Role,
    pub(crate) active: bool,
    pub(crate) suppressed: bool,
}

/// One leadership term's books.
#[derive(Default)]
pub(crate) struct Books {
    pub(crate) agents: BTreeMap<usize, AgentBook>,
    pub(crate) frameworks: BTreeMap<usize, FrameworkBook>,
    pub(crate) offers: BTreeMap<OfferId, OfferBook>,
    /// Ended ones too.
    pub(crate) requests: BTreeMap<RequestId, RequestBook>,
    pub(crate) evicted: BTreeSet<HoldId>,
    /// Whether a request has ever taken an offer.
    pub(crate) has_taken: bool,
    /// Each with whether the books held what its round saw.
    pub(crate) owed_evictions: BTreeMap<HoldId, (Victim, bool)>,
    pub(crate) evicted_gangs: BTreeSet<String>,
    /// Those that a round of this term has evicted, each with its framework. Their late tasks must go too.
    pub(crate) doomed_gangs: BTreeMap<String, usize>,
    /// Since the last round, each with the request that it made room for.
    pub(crate) evicted_in_calm: Vec<(Option<RequestId>, Job)>,
    pub(crate) issued: BTreeSet<OfferId>,
    pub(crate) stale: BTreeSet<OfferId>,
    pub(crate) inverse_offers: BTreeSet<InverseOfferId>,
    pub(crate) owed_rescinds: BTreeSet<OfferId>,
    pub(crate) owed_drops: BTreeSet<(Epoch, u64)>,
    /// Agents on which no grant of the running round may become an offer.
    pub(crate) reset_in_round: BTreeSet<usize>,
    /// By agent and framework, a time after which no filter is left.
    pub(crate) refusing: BTreeMap<(usize, usize), Instant>,
    pub(crate) quotas: BTreeMap<Role, Quota>,
    pub(crate) weights: BTreeMap<Role, u32>,
}

pub(crate) fn plain_cpus(bag: &Resources) -> Scalar {
    bag.filter(|entry| entry.is_plain()).scalar("cpus")
}

/// The thousandths that tasks, offers and claims have of each device.
pub(crate) fn device_loads(state: &AgentSnapshot) -> BTreeMap<u32, i64> {
    let mut all = Vec::from_iter(
        state
            .holds()
            .iter()
            .map(|hold| (hold.resources().clone(), hold.gpus())),
    );
    for offer in state.offers().iter().chain(state.claims()) {
        all.extend(
            offer
                .request()
                .is_none()
                .then(|| (offer.resources().clone(), offer.gpus())),
        );
        all.extend(
            offer
                .tasks()
                .map(|task| (task.resources().clone(), task.gpus())),
        );
    }
    for (bag, devices) in all.iter().filter(|_| state.shares_gpus()) {
        let needed = bag.scalar("gpus").millis().unsigned_abs().div_ceil(1000);
        assert_eq!(devices.len() as u64, needed, "G1: the devices of {bag}");
    }
    load_devices(all.iter().map(|(bag, devices)| (bag, &devices[..])))
}

impl Books {
    pub(crate) fn has_guarantees(&self) -> bool {
        self.quotas
            .values()
            .any(|quota| !quota.guarantees().is_empty())
    }

    /// Whether a role or an ancestor has quota.
    pub(crate) fn is_limited(&self, role: &Role) -> bool {
        self.quotas.keys().any(|limited| role.is_within(limited))
    }

    pub(crate) fn is_refusing(&self, agent: usize, framework: usize, now: Instant) -> bool {
        self.refusing
            .get(&(agent, framework))
            .is_some_and(|until| *until > now)
    }

    pub(crate) fn offers_on(&self, agent: usize) -> impl Iterator<Item = (&OfferId, &OfferBook)> {
        self.offers
            .iter()
            .filter(move |(_, offer)| offer.agent == agent)
    }

    /// The total, less the tasks and the offers that `counts` picks.
    pub(crate) fn left(&self, agent: usize, counts: impl Fn(&OfferBook) -> bool) -> Resources {
        let book = &self.agents[&agent];
        let mut left = book.total.clone();
        for (_, charge) in book.holds.values() {
            left -= &charge.unshared();
        }
        for (id, offer) in self.offers_on(agent).filter(|(_, offer)| counts(offer)) {
            let unshared = offer.resources.unshared();
            let fits = left.contains(&unshared)
                && offer
                    .resources
                    .shared()
                    .iter()
                    .all(|each| left.contains(&each.into()));
            assert!(
                fits,
                "G1: offer {id} has {}, but only {left} is left",
                offer.resources
            );
            left -= &unshared;
        }
        left
    }

    pub(crate) fn free(&self, agent: usize) -> Resources {
        self.left(agent, |_| true)
    }

    /// The cpus that count against a role's limit.
    pub(crate) fn consumed_cpus(&self, role: &Role) -> Scalar {
        let agents = self.agents.values();
        let reserved = agents.clone().map(|agent| {
            agent
                .total
                .filter(|each| each.reservation_role().is_some_and(|it| it.is_within(role)))
                .scalar("cpus")
        });
        let tasks = agents
            .flat_map(|agent| agent.holds.values())
            .filter(|(job, _)| job.role.is_within(role));
        let offers = self
            .offers
            .values()
            .filter(|offer| offer.role.is_within(role));
        let held = tasks
            .map(|(_, charge)| charge)
            .chain(offers.map(|offer| &offer.resources));
        reserved.chain(held.map(plain_cpus)).sum()
    }

    /// Ends offers and claims that nobody answered, and returns their ids.
    pub(crate) fn end(&mut self, doomed: impl Fn(&OfferId, &OfferBook) -> bool) -> Vec<OfferId> {
        let ended = self.offers.extract_if(.., |id, offer| doomed(id, offer));
        let note = |(id, offer): (OfferId, OfferBook)| {
            self.owed_rescinds
                .extend((offer.shown && !offer.claimed).then_some(id));
            id
        };
        ended.map(note).collect()
    }

    /// As [`Self::end`], on one agent, where the offers must from now on be refused as stale.
    pub(crate) fn spoil(
        &mut self,
        agent: usize,
        doomed: impl Fn(&OfferId, &OfferBook) -> bool,
    ) -> usize {
        let ended = self.end(|id, offer| offer.agent == agent && doomed(id, offer));
        self.stale.extend(&ended);
        ended.len()
    }

    pub(crate) fn reset(&mut self, agent: usize) {
        self.spoil(agent, |_, _| true);
        self.reset_in_round.insert(agent);
    }

    pub(crate) fn note_refusal(&mut self, agent: usize, framework: usize, until: Instant) {
        let latest = self.refusing.entry((agent, framework)).or_insert(until);
        *latest = until.max(*latest);
    }

    /// Since the books ignore refused calls, this also shows that those change nothing (G10).
    pub(crate) fn compare(&self, agent: usize, state: &AgentSnapshot) {
        let book = &self.agents[&agent];
        assert_eq!(state.total(), &book.total, "G5: the total of agent {agent}");
        let listed = state
            .unacknowledged()
            .iter()
            .map(|sent| (sent.number(), !sent.is_dropped()));
        let pending = book
            .pending
            .iter()
            .map(|(number, (_, in_effect))| (*number, *in_effect));
        assert!(
            listed.eq(pending),
            "G5: agent {agent} lists {:?}",
            state.unacknowledged()
        );

        let held = state
            .holds()
            .iter()
            .map(|hold| (hold.id(), hold.resources()));
        let charged = book.holds.iter().map(|(id, (_, charge))| (*id, charge));
        assert!(
            held.eq(charged),
            "G1, G2: agent {agent} holds {:?}, not {:?}",
            state.holds(),
            book.holds
        );

        for (hold, (job, _)) in state.holds().iter().zip(book.holds.values()) {
            let rank = Rank {
                duration: hold.duration(),
                priority: hold.priority(),
                preemptible: hold.is_preemptible(),
                gang: hold.gang().map(String::from),
                is_elastic: hold.is_elastic(),
                group: hold.group().map(String::from),
            };
            assert_eq!(rank, job.rank, "G14: the rank of {job:?}");
            assert_eq!(hold.gpus(), job.gpus, "G1: the devices of {job:?}");
            assert_eq!(
                hold.is_being_evicted(),
                self.evicted.contains(&hold.id()),
                "G14: {job:?}"
            );
        }
        device_loads(state);

        let offers = state.offers().iter().map(|each| (each.id(), false));
        let mut found =
            Vec::from_iter(offers.chain(state.claims().iter().map(|each| (each.id(), true))));
        found.sort_unstable();
        let expected = Vec::from_iter(
            self.offers_on(agent)
                .map(|(id, offer)| (*id, offer.claimed)),
        );
        assert_eq!(
            found, expected,
            "G2, G3, G7: the offers and claims of agent {agent}"
        );
        assert_eq!(
            state.free(),
            &self.free(agent),
            "G1: what is free on agent {agent}"
        );
    }
}
