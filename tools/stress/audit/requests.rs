//! The auditor's books for requests, whose copies go to many agents.
//!
//! They count each request's copies that are out and spent. With those they check that no copy is
//! offered twice or lost, and that a gang is offered and launched whole.

use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::evictions::Evictions;
use super::starts::Starts;
use super::violations::{Verdict, require};
use apportion::{
    AgentId, Allocator, Eviction, FrameworkId, HoldId, Offer, OfferId, Request, RequestId,
    Resources,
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
}

impl Entry {
    fn waiting(&self) -> u32 {
        self.request.count().saturating_sub(self.out + self.spent)
    }
}

#[derive(Default)]
pub(super) struct Requests {
    entries: HashMap<RequestId, Entry>,
    /// Each live offer's request and copies.
    offers: HashMap<OfferId, (RequestId, u32)>,
    gangs_of_this_round: HashSet<RequestId>,
    pub(super) evictions: Evictions,
    pub(super) starts: Starts,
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
                };
                self.evictions.note_made(id);
                self.starts.note_made(framework, &entry.request);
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
                self.evictions.note_answered(offer, &[]);
                if let Some((id, copies)) = self.offers.remove(&offer) {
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
        self.evictions.note_offered(offer, id, request);
        self.offers.insert(offer, (id, copies));
        self.gangs_of_this_round
            .extend(request.is_gang().then_some(id));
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
        let (id, copies) = self
            .offers
            .remove(&offer)
            .ok_or_else(|| format!("offer {offer} was spent after its end"))?;
        self.evictions.note_answered(offer, holds);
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
        let entry = self.entries.get(&id);
        let entry = entry
            .ok_or_else(|| format!("task {hold} was evicted for request {id}, which has ended"))?;
        self.evictions.note_evicted(hold, id, &entry.request)
    }

    fn round_ended(&mut self) -> Verdict {
        let waits = |id: &RequestId| {
            self.entries
                .get(id)
                .is_some_and(|entry| entry.waiting() > 0)
        };
        if let Some(id) = self.gangs_of_this_round.drain().find(waits) {
            return Err(format!("only part of the gang {id} was offered"));
        }
        let waiting = self.entries.values().filter(|entry| entry.waiting() > 0);
        self.evictions
            .end_round(waits, waiting.map(|entry| &entry.request))
    }

    /// Notes the expected start of the oldest waiting request, if all that wait are of one framework. No
    /// other can then take its earmark over.
    pub(super) fn ask_for_start(&mut self, allocator: &Allocator, now: Instant) {
        let Some((&id, oldest)) = self.entries.iter().min_by_key(|(id, _)| **id) else {
            return;
        };
        let is_rival = |entry: &Entry| {
            entry.framework != oldest.framework
                || entry.request.priority() > oldest.request.priority()
                || entry.request.is_preemptible()
        };
        if oldest.request.duration().is_none() || self.entries.values().any(is_rival) {
            return;
        }
        if let Some(start) = allocator
            .explain_request(id, None, now)
            .ok()
            .and_then(|why| why.expected_start)
        {
            self.starts
                .note_promise(id, oldest.framework, &oldest.request, start);
        }
    }

    pub(super) fn check_starts(&mut self, now: Instant) -> Verdict {
        let waits = |id: &RequestId| {
            self.entries
                .get(id)
                .is_some_and(|entry| entry.waiting() > 0)
        };
        self.starts.check(now, waits)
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
