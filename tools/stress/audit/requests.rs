//! The auditor's books for requests, whose copies go to many agents.
//!
//! They count each request's copies that are out and spent, and know which tasks may be evicted.
//! With those they check that no copy is offered twice or lost, that a gang is offered and launched
//! whole, and that an eviction is allowed and leads to an offer.

use foldhash::{HashMap, HashSet};

use super::violations::{Verdict, require};
use apportion::{
    AgentId, Allocator, Eviction, FrameworkId, HoldId, Offer, OfferId, Request, RequestId,
    Resources, Role,
};

/// Something that an event or the result of a call says about a request.
#[derive(Debug)]
pub(crate) enum RequestFact {
    Made(RequestId, FrameworkId, Request),
    /// With what the offer holds, and how many copies it says that is.
    Offered(OfferId, RequestId, Resources, u32),
    /// A task on this agent is to end, for this request.
    Evicted(HoldId, AgentId, RequestId),
    /// The offers and evictions of a round have all been told.
    RoundEnded,
    /// An offer was accepted, with these tasks.
    Spent(OfferId, Vec<HoldId>),
    /// An offer ended in any other way.
    Returned(OfferId),
    Withdrawn(RequestId),
    /// A framework was removed, which ends its requests.
    Left(FrameworkId),
}

impl RequestFact {
    /// `None` for an open offer.
    pub(crate) fn offered(offer: &Offer) -> Option<Self> {
        let (request, copies) = (offer.request()?, offer.tasks().count() as u32);
        Some(Self::Offered(
            offer.id(),
            request,
            offer.resources().clone(),
            copies,
        ))
    }

    pub(crate) fn evicted(eviction: &Eviction) -> Self {
        Self::Evicted(eviction.hold, eviction.agent, eviction.request)
    }
}

struct Entry {
    framework: FrameworkId,
    request: Request,
    out: u32,
    spent: u32,
    /// Tasks that were evicted for it and still run.
    victims: usize,
}

impl Entry {
    fn waiting(&self) -> u32 {
        self.request.count().saturating_sub(self.out + self.spent)
    }
}

/// A running task that may be evicted.
struct Preemptible {
    role: Role,
    priority: i32,
    evicted_for: Option<RequestId>,
}

#[derive(Default)]
pub(super) struct Requests {
    entries: HashMap<RequestId, Entry>,
    /// Each live offer's request and copies, with its role and priority if it is preemptible.
    offers: HashMap<OfferId, (RequestId, u32, Option<Preemptible>)>,
    preemptible: HashMap<HoldId, Preemptible>,
    gangs_of_this_round: HashSet<RequestId>,
    /// The requests whose last victim has ended since the last round.
    owed_an_offer: HashSet<RequestId>,
    /// Whether agents may have changed beside the rounds, which can take away what victims freed.
    pub(super) is_disturbed: bool,
}

impl Requests {
    pub(super) fn record(&mut self, fact: RequestFact) -> Verdict {
        match fact {
            RequestFact::Made(id, framework, request) => {
                let entry = Entry {
                    framework,
                    request,
                    out: 0,
                    spent: 0,
                    victims: 0,
                };
                let is_new = self.entries.insert(id, entry).is_none();
                return require(is_new, || format!("two requests have the id {id}"));
            }
            RequestFact::Offered(offer, id, resources, copies) => {
                return self.offered(offer, id, &resources, copies);
            }
            RequestFact::Evicted(hold, _, id) => return self.evicted(hold, id),
            RequestFact::RoundEnded => return self.round_ended(),
            RequestFact::Spent(offer, holds) => return self.spent(offer, &holds),
            // An offer that ends twice shows in its agent's account.
            RequestFact::Returned(offer) => {
                if let Some((id, copies, _)) = self.offers.remove(&offer) {
                    self.entries
                        .entry(id)
                        .and_modify(|entry| entry.out -= copies);
                }
            }
            RequestFact::Withdrawn(id) => _ = self.entries.remove(&id),
            RequestFact::Left(framework) => {
                self.entries.retain(|_, entry| entry.framework != framework)
            }
        }
        Ok(())
    }

    fn offered(
        &mut self,
        offer: OfferId,
        id: RequestId,
        resources: &Resources,
        copies: u32,
    ) -> Verdict {
        let entry = self.entries.get_mut(&id);
        let entry = entry.ok_or_else(|| {
            format!("offer {offer} is for request {id}, which has ended or was never made")
        })?;
        let (request, waiting) = (&entry.request, entry.waiting());
        entry.out += copies;
        let marks = request.is_preemptible().then(|| Preemptible {
            role: request.role().clone(),
            priority: request.priority(),
            evicted_for: None,
        });
        self.offers.insert(offer, (id, copies, marks));
        self.gangs_of_this_round
            .extend(request.is_gang().then_some(id));
        self.owed_an_offer.remove(&id);
        require(copies <= waiting, || {
            format!("offer {offer} has {copies} copies of request {id}, of which {waiting} wait")
        })?;
        let mut exact = Resources::new();
        (0..copies).for_each(|_| exact += request.shape());
        // Reserved resources count as the plain ones that they stand in for.
        let is_exact = exact == *resources || exact.quantities() == resources.quantities();
        require(copies > 0 && is_exact, || {
            format!(
                "offer {offer} holds {resources}, which is not {copies} copies of {}",
                request.shape()
            )
        })
    }

    fn spent(&mut self, offer: OfferId, holds: &[HoldId]) -> Verdict {
        let (id, copies, marks) = self
            .offers
            .remove(&offer)
            .ok_or_else(|| format!("offer {offer} was spent after its end"))?;
        if let Some(marks) = marks {
            let task = |&hold| {
                (
                    hold,
                    Preemptible {
                        role: marks.role.clone(),
                        ..marks
                    },
                )
            };
            self.preemptible.extend(holds.iter().map(task));
        }
        if let Some(entry) = self.entries.get_mut(&id) {
            (entry.out, entry.spent) = (entry.out - copies, entry.spent + copies);
            if entry.spent == entry.request.count() {
                self.entries.remove(&id);
            }
        }
        let tasks = holds.len();
        require(tasks == copies as usize, || {
            format!("offer {offer} launched {tasks} of its {copies} copies")
        })
    }

    fn evicted(&mut self, hold: HoldId, id: RequestId) -> Verdict {
        let victim = self
            .preemptible
            .get_mut(&hold)
            .ok_or_else(|| format!("task {hold} was evicted, and is not preemptible"))?;
        require(victim.evicted_for.replace(id).is_none(), || {
            format!("task {hold} was evicted twice")
        })?;
        let entry = self
            .entries
            .get_mut(&id)
            .ok_or_else(|| format!("task {hold} was evicted for request {id}, which has ended"))?;
        entry.victims += 1;
        let is_outranked =
            victim.role != *entry.request.role() || victim.priority < entry.request.priority();
        require(is_outranked, || {
            format!(
                "task {hold} was evicted for request {id} of its own role, whose priority is no higher"
            )
        })
    }

    /// A task has ended.
    #[inline]
    pub(super) fn released(&mut self, hold: HoldId) {
        if !self.preemptible.is_empty()
            && let Some(id) = self
                .preemptible
                .remove(&hold)
                .and_then(|task| task.evicted_for)
            && let Some(entry) = self.entries.get_mut(&id)
        {
            entry.victims -= 1;
            self.owed_an_offer
                .extend((entry.victims == 0).then_some(id));
        }
    }

    fn round_ended(&mut self) -> Verdict {
        let waits = |id: &RequestId| {
            self.entries
                .get(id)
                .is_some_and(|entry| entry.waiting() > 0)
        };
        let partial = self.gangs_of_this_round.drain().find(waits);
        let unserved = self
            .owed_an_offer
            .drain()
            .find(waits)
            .filter(|_| !self.is_disturbed);
        match (partial, unserved) {
            (Some(id), _) => Err(format!("only part of the gang {id} was offered")),
            (_, Some(id)) => Err(format!(
                "request {id} got no offer once its victims had ended"
            )),
            _ => Ok(()),
        }
    }

    /// The requests that have copies waiting, in no order.
    pub(super) fn waiting(&self) -> impl Iterator<Item = (RequestId, &Request)> {
        let waiting = self.entries.iter().filter(|(_, entry)| entry.waiting() > 0);
        waiting.map(|(&id, entry)| (id, &entry.request))
    }

    /// Compares the books with the allocator's requests. No call may be under way.
    pub(super) fn compare(&self, allocator: &Allocator) -> Verdict {
        let mut found = 0;
        for snapshot in allocator.requests() {
            let id = snapshot.id();
            let entry = self
                .entries
                .get(&id)
                .ok_or_else(|| format!("request {id} should have ended"))?;
            let (ours, theirs) = (
                (entry.waiting(), entry.spent),
                (snapshot.waiting(), snapshot.spent()),
            );
            require(ours == theirs, || {
                format!(
                    "request {id} has {theirs:?} copies waiting and spent, and should have {ours:?}"
                )
            })?;
            require(!entry.request.is_gang() || entry.spent == 0, || {
                format!("only part of the gang {id} was launched")
            })?;
            found += 1;
        }
        let lost = self.entries.len() - found;
        require(lost == 0, || format!("{lost} requests have vanished"))
    }
}
