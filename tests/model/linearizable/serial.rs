//! One agent, taking one call at a time.

use std::collections::{BTreeMap, BTreeSet};

use apportion::{HoldId, OfferId, Resources};

use crate::calls::Change;

#[derive(Debug, Clone)]
pub(super) enum Request {
    /// A round's offers on this agent.
    Offer(Vec<(OfferId, Resources)>),
    /// With the task to launch.
    Accept(OfferId, Resources),
    Claim(OfferId),
    Commit(OfferId, Resources),
    Decline(OfferId),
    Rescind(OfferId),
    Release(HoldId),
    Report {
        counter: u64,
        processed: u64,
        total: Resources,
    },
    Estimate(Resources),
    Operate(Change, Resources),
}

/// What a successful call returned.
#[derive(Debug, Clone, Default)]
pub(super) struct Effect {
    pub(super) seq: u64,
    /// Absent if the launch failed.
    pub(super) task: Option<HoldId>,
    pub(super) operation: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Refused {
    Stale,
    Ended,
    Outdated,
    Missing,
}

#[derive(Debug, Clone, Default)]
pub(super) struct SerialAgent {
    pub(super) total: Resources,
    offers: BTreeMap<OfferId, Resources>,
    claims: BTreeMap<OfferId, Resources>,
    tasks: BTreeMap<HoldId, Resources>,
    /// Every offer so far, and whether it holds revocable resources.
    made: BTreeMap<OfferId, bool>,
    stale: BTreeSet<OfferId>,
    last_report: u64,
    operations: u64,
}

fn require(holds: bool, fault: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| fault.to_owned())
}

impl SerialAgent {
    pub(super) fn new(total: Resources) -> Self {
        Self {
            total,
            ..Self::default()
        }
    }

    /// What an operator can have.
    fn unclaimed(&self) -> Resources {
        let held = self.tasks.values().chain(self.claims.values());
        held.fold(self.total.clone(), |left, bag| &left - bag)
    }

    pub(super) fn free(&self) -> Resources {
        (self.offers.values()).fold(self.unclaimed(), |left, bag| &left - bag)
    }

    pub(super) fn refusal(&self, request: &Request) -> Option<Refused> {
        let gone = |id| match self.stale.contains(id) {
            true => Refused::Stale,
            false => Refused::Ended,
        };
        match request {
            Request::Offer(_) | Request::Estimate(_) => None,
            Request::Accept(id, _)
            | Request::Claim(id)
            | Request::Decline(id)
            | Request::Rescind(id) => (!self.offers.contains_key(id)).then(|| gone(id)),
            Request::Commit(id, _) => (!self.claims.contains_key(id)).then(|| gone(id)),
            Request::Release(hold) => (!self.tasks.contains_key(hold)).then_some(Refused::Ended),
            Request::Report {
                counter, processed, ..
            } => (*counter <= self.last_report || *processed < self.operations)
                .then_some(Refused::Outdated),
            Request::Operate(change, named) => {
                (!self.unclaimed().contains(&change.sides(named).0)).then_some(Refused::Missing)
            }
        }
    }

    /// Takes a call that it does not refuse, with the rescinds that name the call's version.
    pub(super) fn apply(
        &mut self,
        request: &Request,
        effect: &Effect,
        rescinds: &BTreeSet<OfferId>,
    ) -> Result<(), String> {
        let mut ended = BTreeSet::new();
        match request {
            Request::Offer(offers) => {
                for (id, bag) in offers {
                    require(self.free().contains(bag), "an offer of what is not free")?;
                    self.offers.insert(*id, bag.clone());
                    self.made.insert(*id, bag.has_revocable());
                }
            }
            Request::Accept(id, task) | Request::Commit(id, task) => {
                let pool = self.offers.remove(id).or(self.claims.remove(id)).unwrap();
                require(
                    pool.contains(task) == effect.task.is_some(),
                    "a wrong launch",
                )?;
                let earlier = (effect.task).and_then(|hold| self.tasks.insert(hold, task.clone()));
                require(earlier.is_none(), "a hold id used twice")?;
            }
            Request::Claim(id) => self.claims.extend(self.offers.remove_entry(id)),
            Request::Decline(id) => _ = self.offers.remove(id),
            Request::Rescind(id) => ended.extend(self.offers.remove(id).map(|_| *id)),
            Request::Release(hold) => _ = self.tasks.remove(hold),
            Request::Report { counter, total, .. } => {
                self.last_report = *counter;
                ended = self.set_total(total.clone());
            }
            Request::Estimate(estimate) => {
                ended = self.set_total(&self.total.non_revocable() + estimate);
            }
            Request::Operate(change, named) => {
                ended = self.operate(change.sides(named), rescinds)?;
                require(effect.operation == Some(self.operations), "a wrong number")?;
            }
        }
        require(ended == *rescinds, "other rescinds than the model's")
    }

    /// Returns the offers that it ends.
    fn set_total(&mut self, total: Resources) -> BTreeSet<OfferId> {
        let (is_changed, only_estimate) = (
            total != self.total,
            total.non_revocable() == self.total.non_revocable(),
        );
        self.total = total;
        let spoilt: BTreeSet<OfferId> = (self.made.iter())
            .filter(|&(_, &is_revocable)| is_changed && (is_revocable || !only_estimate))
            .map(|(id, _)| *id)
            .collect();
        self.claims.retain(|id, _| !spoilt.contains(id));
        self.stale.extend(&spoilt);
        let ended = self.offers.extract_if(.., |id, _| spoilt.contains(id));
        ended.map(|(id, _)| id).collect()
    }

    /// Any of the offers that hold what it consumes may go, as long as enough do.
    fn operate(
        &mut self,
        (consumed, produced): (Resources, Resources),
        picked: &BTreeSet<OfferId>,
    ) -> Result<BTreeSet<OfferId>, String> {
        let is_taken =
            |id: &OfferId, bag: &mut Resources| picked.contains(id) && bag.overlaps(&consumed);
        let ended: BTreeSet<_> = (self.offers.extract_if(.., is_taken).map(|(id, _)| id)).collect();
        require(self.free().contains(&consumed), "too few rescinds")?;
        self.stale.extend(&ended);
        self.total = &(&self.total - &consumed) + &produced;
        self.operations += 1;
        Ok(ended)
    }
}
