//! The auditor's books for one agent.

use std::time::Duration;

use smallvec::SmallVec;

use super::devices::{Devices, Holder};
use super::fact::Fact;
use super::violations::{Verdict, require};
use apportion::{AgentSnapshot, HoldId, OfferId, Resources};

#[derive(Default)]
pub(super) struct Account {
    total: Resources,
    offers: SmallVec<[(OfferId, Resources); 1]>,
    holds: Vec<(HoldId, Resources)>,
    devices: Devices,
    freed_at: Option<Duration>,
}

impl Account {
    pub(super) fn record(&mut self, fact: Fact, reoffers: &mut Vec<Duration>) -> Verdict {
        match fact {
            Fact::Answered(offer) | Fact::Rescinded(offer) => {
                let at = self.offers.iter().position(|(id, _)| *id == offer);
                let at =
                    at.ok_or_else(|| format!("offer {offer} ended twice, or was never made"))?;
                self.offers.swap_remove(at);
                self.devices.give_back(Holder::Offer(offer));
            }
            Fact::Abandoned(offer) => {
                self.offers.retain(|(id, _)| *id != offer);
                self.devices.give_back(Holder::Offer(offer));
            }
            Fact::OnGpus(holder, gpus, devices) => {
                return self
                    .devices
                    .take(holder, gpus, &devices, self.total.scalar("gpus"));
            }
            Fact::Released(hold) => {
                let at = self.holds.iter().position(|(id, _)| *id == hold);
                let at = at.ok_or_else(|| format!("hold {hold} ended twice, or never began"))?;
                self.holds.swap_remove(at);
                self.devices.give_back(Holder::Hold(hold));
            }
            Fact::Registered(total) => return self.start_afresh(total),
            Fact::Removed => return self.start_afresh(Resources::new()),
            Fact::Resized(total) => return self.resize(total),
            Fact::Converted(total) => self.total = total,
            Fact::Held(hold, resources) => {
                let verdict = self.check_fit(&resources);
                self.holds.push((hold, resources));
                return verdict;
            }
            Fact::Offered(offer, resources, at) => {
                reoffers.extend(self.freed_at.take().map(|freed| at.saturating_sub(freed)));
                let verdict = self.check_fit(&resources);
                self.offers.push((offer, resources));
                return verdict;
            }
            Fact::Freed(at) => self.freed_at = self.freed_at.or(Some(at)),
            Fact::Refused(offer) => {
                let has_ended = self.offers.iter().all(|(id, _)| *id != offer);
                return require(has_ended, || format!("the live offer {offer} was refused"));
            }
            Fact::Missed(hold) => {
                let has_ended = self.holds.iter().all(|(id, _)| *id != hold);
                return require(has_ended, || {
                    format!("the live hold {hold} could not be released")
                });
            }
        }
        Ok(())
    }

    /// Ends the holds that `has_ended` picks.
    pub(super) fn end_holds(&mut self, mut has_ended: impl FnMut(&HoldId) -> bool) {
        for (hold, _) in self.holds.extract_if(.., |(hold, _)| has_ended(hold)) {
            self.devices.give_back(Holder::Hold(hold));
        }
    }

    fn free(&self) -> Resources {
        let mut free = self.total.clone();
        self.offers.iter().for_each(|(_, bag)| free -= bag);
        self.holds.iter().for_each(|(_, bag)| free -= bag);
        free
    }

    fn check_fit(&self, taken: &Resources) -> Verdict {
        let free = self.free();
        // Only a shared volume may be held twice.
        let fits = free.contains(taken) || free.contains(&taken.unshared());
        require(fits, || {
            format!("overcommit: {taken} was given out, with [{free}] free")
        })
    }

    fn start_afresh(&mut self, total: Resources) -> Verdict {
        let left = self.offers.len() + self.holds.len();
        *self = Self {
            total,
            ..Self::default()
        };
        require(left == 0, || {
            format!("leak: {left} offers and holds outlived their epoch")
        })
    }

    fn resize(&mut self, total: Resources) -> Verdict {
        let old = std::mem::replace(&mut self.total, total);
        let all_are_stale = old.non_revocable() != self.total.non_revocable();
        let is_stale = |bag: &Resources| all_are_stale || old != self.total && bag.has_revocable();
        match self.offers.iter().find(|(_, bag)| is_stale(bag)) {
            Some((offer, _)) => Err(format!(
                "the stale offer {offer} outlived a change of the total"
            )),
            None => Ok(()),
        }
    }

    pub(super) fn compare(&self, snapshot: &AgentSnapshot) -> Verdict {
        let (ours, theirs) = (&self.total, snapshot.total());
        require(ours == theirs, || {
            format!("its total is {theirs}, and should be {ours}")
        })?;
        let offers = snapshot.offers().iter().chain(snapshot.claims());
        same(
            "offer",
            &self.offers,
            offers.map(|offer| (offer.id(), offer.resources())),
        )?;
        same(
            "hold",
            &self.holds,
            snapshot
                .holds()
                .iter()
                .map(|hold| (hold.id(), hold.resources())),
        )?;
        let (ours, theirs) = (self.free().unshared(), snapshot.free().unshared());
        require(ours == theirs, || {
            format!("[{theirs}] is free, and should be [{ours}]")
        })?;
        self.devices.compare(&snapshot.free_gpus())
    }
}

fn same<'a, Id: Copy + Ord + std::fmt::Display>(
    what: &str,
    ours: &'a [(Id, Resources)],
    theirs: impl Iterator<Item = (Id, &'a Resources)>,
) -> Verdict {
    let mut unmatched: std::collections::BTreeMap<_, _> =
        ours.iter().map(|(id, bag)| (*id, bag)).collect();
    for (id, bag) in theirs {
        let is_booked = unmatched.remove(&id) == Some(bag);
        require(is_booked, || {
            format!("leak: {what} {id} holds {bag}, which nobody answers for")
        })?;
    }
    match unmatched.keys().next() {
        Some(id) => Err(format!("{what} {id} ended without a word")),
        None => Ok(()),
    }
}
