//! The auditor's books for requests, whose copies go to many agents.
//!
//! They count each request's copies that are out and spent. With those they check that no copy is
//! offered twice or lost, and that a gang is offered and launched whole.

use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::evictions::Evictions;
use super::shapes::{self, Shapes};
use super::starts::Starts;
use super::violations::{Verdict, require};
use apportion::{
    AgentId, Allocator, Eviction, FrameworkId, HoldId, Offer, OfferId, Part, Request, RequestId,
};

/// Something that an event or the result of a call says about a request.
#[derive(Debug)]
pub(crate) enum RequestFact {
    Made(RequestId, FrameworkId, Request),
    Offered(RequestId, Offer),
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
        Some(Self::Offered(offer.request()?, offer.clone()))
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
    /// Its value of `same`, while copies are out or spent.
    domain: Option<String>,
}

impl Entry {
    fn copies_of_parts(&self) -> u32 {
        self.request.parts().iter().map(Part::count).sum()
    }

    fn all_copies(&self) -> u32 {
        self.request.count() + self.copies_of_parts()
    }

    fn minimum(&self) -> u32 {
        self.request.min_count() + self.copies_of_parts()
    }

    /// Whether it is a gang that has launched its minimum.
    fn is_growing(&self) -> bool {
        self.request.is_gang() && self.spent >= self.minimum()
    }

    /// The copies that can be offered now.
    fn waiting(&self) -> u32 {
        let due = if self.is_growing() {
            self.all_copies()
        } else {
            self.minimum()
        };
        due.saturating_sub(self.out + self.spent)
    }
}

#[derive(Default)]
pub(super) struct Requests {
    entries: HashMap<RequestId, Entry>,
    /// Each live offer's request and copies.
    offers: HashMap<OfferId, (RequestId, u32)>,
    gangs_of_this_round: HashSet<RequestId>,
    pub(super) evictions: Evictions,
    shapes: Shapes,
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
                    domain: None,
                };
                self.evictions.note_made(id);
                self.starts.note_made(framework, &entry.request);
                let is_new = self.entries.insert(id, entry).is_none();
                return require(is_new, || format!("two requests have the id {id}"));
            }
            RequestFact::Offered(id, offer) => return self.offered(&offer, id),
            RequestFact::Evicted(hold, _, id) => return self.evicted(hold, id),
            RequestFact::RoundEnded => return self.round_ended(),
            RequestFact::Spent(offer, holds) => return self.spent(offer, &holds),
            // An offer that ends twice shows in its agent's account.
            RequestFact::Returned(offer) => {
                self.evictions.note_answered(offer, &[]);
                self.shapes.note_answered(offer, &[]);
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

    fn offered(&mut self, offer: &Offer, id: RequestId) -> Verdict {
        let name = offer.id();
        let entry = self.entries.get_mut(&id);
        let entry = entry.ok_or_else(|| {
            format!("offer {name} is for request {id}, which has ended or was never made")
        })?;
        let copies = offer.parts().count() as u32;
        let waiting = entry.waiting();
        let is_minimum = entry.request.is_gang() && !entry.is_growing();
        if entry.out + entry.spent == 0 {
            entry.domain = None;
        }
        entry.out += copies;
        self.evictions
            .note_offered(name, id, &entry.request, is_minimum);
        self.offers.insert(name, (id, copies));
        self.gangs_of_this_round.extend(is_minimum.then_some(id));
        require(copies <= waiting, || {
            format!("offer {name} has {copies} copies of request {id}, of which {waiting} wait")
        })?;
        shapes::check_copies(offer, &entry.request)?;
        shapes::check_same(offer, &entry.request, &mut entry.domain)?;
        self.shapes.note_offered(offer, id, &entry.request)
    }

    fn spent(&mut self, offer: OfferId, holds: &[HoldId]) -> Verdict {
        let (id, copies) = self
            .offers
            .remove(&offer)
            .ok_or_else(|| format!("offer {offer} was spent after its end"))?;
        self.evictions.note_answered(offer, holds);
        self.shapes.note_answered(offer, holds);
        if let Some(entry) = self.entries.get_mut(&id) {
            (entry.out, entry.spent) = (entry.out - copies, entry.spent + copies);
            if entry.spent == entry.all_copies() {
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

    #[inline]
    pub(super) fn note_released(&mut self, hold: HoldId) {
        self.evictions.note_released(hold);
        self.shapes.note_released(hold);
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
                (
                    entry.all_copies().saturating_sub(entry.out + entry.spent),
                    entry.spent,
                ),
                (snapshot.waiting(), snapshot.spent()),
            );
            require(ours == theirs, || {
                format!(
                    "request {id} has {theirs:?} copies waiting and spent, and should have {ours:?}"
                )
            })?;
            require(
                !entry.request.is_gang() || entry.spent == 0 || entry.is_growing(),
                || format!("only part of the gang {id} was launched"),
            )?;
            found += usize::from(!entry.is_growing());
        }
        // A gang that has ended takes its request with it.
        let lost = self
            .entries
            .values()
            .filter(|entry| !entry.is_growing())
            .count()
            - found;
        require(lost == 0, || format!("{lost} requests have vanished"))
    }
}
