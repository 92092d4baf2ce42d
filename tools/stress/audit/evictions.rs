//! The auditor's books for evictions: each is allowed, takes a gang whole, and leads to an offer.

use foldhash::{HashMap, HashSet};

use super::violations::{Verdict, require};
use apportion::{HoldId, OfferId, Request, RequestId, Role};

/// An offer or a task that may be evicted.
#[derive(Clone)]
struct Preemptible {
    role: Role,
    priority: i32,
    gang: Option<RequestId>,
    /// The latest request when it was offered. It may have borrowed the earmark of any up to that.
    newest: Option<RequestId>,
    evicted_for: Option<RequestId>,
}

/// A request that has evicted, and has not been offered anything since.
struct Evictor {
    request: Request,
    /// Its victims that still run.
    victims: usize,
    /// Whether a request that could have taken its room over has had an offer.
    is_overtaken: bool,
}

#[derive(Default)]
pub(super) struct Evictions {
    offers: HashMap<OfferId, Preemptible>,
    tasks: HashMap<HoldId, Preemptible>,
    evictors: HashMap<RequestId, Evictor>,
    /// How many tasks of each gang run and are not evicted.
    running: HashMap<RequestId, usize>,
    gangs_of_this_round: HashSet<RequestId>,
    newest: Option<RequestId>,
    /// Without any, no role has a higher standing than another.
    pub(super) has_guarantees: bool,
    /// Whether calls ran beside the rounds. Then a task may have ended, or its agent changed, at any time.
    pub(super) is_disturbed: bool,
}

fn may_outrank(rival: &Request, request: &Request, has_guarantees: bool) -> bool {
    match rival.role() == request.role() {
        true => rival.priority() > request.priority(),
        false => has_guarantees,
    }
}

impl Evictions {
    pub(super) fn note_made(&mut self, id: RequestId) {
        self.newest = self.newest.max(Some(id));
    }

    /// `is_minimum` says whether the offer is part of what a gang starts with.
    pub(super) fn note_offered(
        &mut self,
        offer: OfferId,
        id: RequestId,
        request: &Request,
        is_minimum: bool,
    ) {
        self.evictors.remove(&id);
        for evictor in self.evictors.values_mut() {
            evictor.is_overtaken |= may_outrank(request, &evictor.request, self.has_guarantees);
        }
        if request.is_preemptible() {
            let preemptible = Preemptible {
                role: request.role().clone(),
                priority: request.priority(),
                gang: is_minimum.then_some(id),
                newest: self.newest,
                evicted_for: None,
            };
            self.offers.insert(offer, preemptible);
        }
    }

    pub(super) fn note_answered(&mut self, offer: OfferId, holds: &[HoldId]) {
        let Some(preemptible) = self.offers.remove(&offer) else {
            return;
        };
        if let Some(gang) = preemptible.gang.filter(|_| !holds.is_empty()) {
            *self.running.entry(gang).or_default() += holds.len();
        }
        self.tasks
            .extend(holds.iter().map(|&hold| (hold, preemptible.clone())));
    }

    pub(super) fn note_evicted(
        &mut self,
        hold: HoldId,
        id: RequestId,
        request: &Request,
    ) -> Verdict {
        let victim = self.tasks.get_mut(&hold);
        let victim =
            victim.ok_or_else(|| format!("task {hold} was evicted, and is not preemptible"))?;
        require(victim.evicted_for.replace(id).is_none(), || {
            format!("task {hold} was evicted twice")
        })?;
        let is_outranked = victim.role != *request.role() || victim.priority < request.priority();
        let may_have_borrowed = victim.gang.is_none() && Some(id) <= victim.newest;
        if let Some(gang) = victim.gang {
            self.gangs_of_this_round.insert(gang);
            self.count_stopped(gang);
        }
        let evictor = self.evictors.entry(id).or_insert_with(|| Evictor {
            request: request.clone(),
            victims: 0,
            is_overtaken: false,
        });
        evictor.victims += 1;
        require(is_outranked || may_have_borrowed, || {
            format!(
                "task {hold} was evicted for request {id} of its own role, whose priority is no higher"
            )
        })
    }

    /// A task has ended.
    #[inline]
    pub(super) fn note_released(&mut self, hold: HoldId) {
        if self.tasks.is_empty() {
            return;
        }
        let Some(task) = self.tasks.remove(&hold) else {
            return;
        };
        match (task.evicted_for, task.gang) {
            (Some(id), _) => {
                let count_out =
                    |evictor: &mut Evictor| evictor.victims = evictor.victims.saturating_sub(1);
                self.evictors.entry(id).and_modify(count_out);
            }
            (None, Some(gang)) => self.count_stopped(gang),
            (None, None) => {}
        }
    }

    fn count_stopped(&mut self, gang: RequestId) {
        let running = self.running.entry(gang).or_insert(1);
        *running -= 1;
        if *running == 0 {
            self.running.remove(&gang);
        }
    }

    /// `waits` tells the requests that have copies waiting, and `waiting` lists them.
    pub(super) fn end_round<'r>(
        &mut self,
        waits: impl Fn(&RequestId) -> bool,
        waiting: impl Iterator<Item = &'r Request> + Clone,
    ) -> Verdict {
        let runs_on = self
            .gangs_of_this_round
            .drain()
            .find(|gang| self.running.contains_key(gang));
        if self.is_disturbed {
            self.evictors.clear();
            return Ok(());
        }
        if let Some(gang) = runs_on {
            return Err(format!("only part of the gang {gang} was evicted"));
        }
        for (id, evictor) in self.evictors.extract_if(|_, evictor| evictor.victims == 0) {
            let has_rival = || {
                waiting
                    .clone()
                    .any(|rival| may_outrank(rival, &evictor.request, self.has_guarantees))
            };
            require(!waits(&id) || evictor.is_overtaken || has_rival(), || {
                format!("request {id} got no offer once its victims had ended")
            })?;
        }
        Ok(())
    }
}
