//! Evictions: whether each was allowed, and passing it on to the agent.
//!
//! Earmarks and the order of a round's turns cannot be seen from outside. So a right is checked against
//! the least that the request's role can have used, and the most that the victim's can.

use std::collections::BTreeMap;
use std::time::Instant;

use apportion::{Eviction, Quota, Resources, Role};

use crate::machine::Job;
use crate::network::{Message, Order};
use crate::wishes::Wish;
use crate::world::{Plant, World};

/// A task that a round has marked, until its event says for which request.
#[derive(Debug)]
pub(crate) struct Victim {
    agent: usize,
    job: Job,
    /// What it was charged for.
    charge: Resources,
    /// The same for all of its gang's minimum, or for itself if it is in none.
    charge_of_gang: Resources,
    at: Instant,
    /// Whether it had run for `min_run_time`.
    is_old: bool,
    /// Whether an earlier round has evicted others of its gang.
    is_late: bool,
    /// Whether it is an elastic task whose gang is evicted, which takes no right of its own.
    follows_gang: bool,
    quotas: BTreeMap<Role, Quota>,
    /// What the roles with a guarantee had of firm tasks, and of tasks, offers, reservations and waiting copies.
    least_used: BTreeMap<Role, Resources>,
    most_used: BTreeMap<Role, Resources>,
}

/// Whether a guarantee covers some work in any of its resources, or in all that it names.
fn covered(guarantee: &Quota, work: &Resources, used: &Resources) -> (bool, bool) {
    let work = work.filter(|entry| entry.is_plain());
    let named = guarantee
        .guarantees()
        .iter()
        .filter(|(name, _)| work.scalar(name).millis() > 0);
    let each = Vec::from_iter(named.map(|(name, amount)| used.scalar(name) <= amount));
    (
        each.contains(&true),
        !each.is_empty() && !each.contains(&false),
    )
}

impl Victim {
    /// The guarantees on the path to `role` that `other` does not share.
    fn guarantees(&self, role: &Role, other: &Role) -> impl Iterator<Item = (&Role, &Quota)> {
        self.quotas
            .iter()
            .filter(|(each, _)| role.is_within(each) && !other.is_within(each))
    }

    fn is_surely_guaranteed(&self, against: &Role) -> bool {
        let mut guarantees = self.guarantees(&self.job.role, against);
        // A gang stands or falls as a whole, and another of its tasks may use what the guarantee no longer covers.
        guarantees.any(|(role, quota)| {
            [&self.charge, &self.charge_of_gang]
                .iter()
                .all(|work| covered(quota, work, &self.most_used[role]).1)
        })
    }

    fn may_have_standing(&self, wish: &Wish) -> bool {
        let mut guarantees = self.guarantees(wish.request.role(), &self.job.role);
        guarantees.any(|(role, quota)| {
            wish.shapes()
                .any(|shape| covered(quota, shape, &(&self.least_used[role] + shape)).0)
        })
    }
}

impl World {
    /// For each role with quota, the least and the most that a round can have counted it as using.
    pub(crate) fn bounds_on_use(&self) -> [BTreeMap<Role, Resources>; 2] {
        let books = &self.books;
        let mut least = BTreeMap::new();
        let mut most = BTreeMap::new();
        for role in books.quotas.keys() {
            let least: &mut Resources = least.entry(role.clone()).or_default();
            let most: &mut Resources = most.entry(role.clone()).or_default();
            for agent in books.agents.values() {
                *most += &agent.total.filter(|entry| {
                    entry
                        .reservation_role()
                        .is_some_and(|owner| owner.is_within(role))
                });
                for (job, charge) in agent
                    .holds
                    .values()
                    .filter(|(job, _)| job.role.is_within(role))
                {
                    *most += charge;
                    if !job.rank.preemptible {
                        *least += &charge.filter(|entry| entry.is_plain());
                    }
                }
            }
            for offer in books
                .offers
                .values()
                .filter(|offer| offer.role.is_within(role))
            {
                *most += &offer.resources;
            }
            for (id, book) in books.due().filter(|(_, book)| book.role().is_within(role)) {
                let wish = &book.wish;
                let of_part = wish.copies_of_part() * u32::from(book.needs_minimum());
                let of_own = books.waiting(id).saturating_sub(of_part);
                for (shape, copies) in wish.shapes().zip([of_own, of_part]) {
                    (0..copies).for_each(|_| *most += shape);
                }
            }
        }
        [least, most]
    }

    /// The receiver may lag, so the books learn of an eviction from the snapshot. `is_exact` says that
    /// nothing but the round's own offers has changed since it began.
    pub(crate) fn book_evictions(&mut self, is_exact: bool) {
        let [least_used, most_used] = self.bounds_on_use();
        let overlooks = self.has(Plant::OverlookElasticVictim);
        let books = &mut self.books;
        let mut gangs = Vec::new();
        for (&agent, book) in &books.agents {
            let snapshot = self.allocator.agent(book.id).unwrap();
            for (hold, usage) in snapshot.holds().iter().zip(snapshot.to_spec().usage()) {
                let is_seen = hold.is_being_evicted() && !(overlooks && hold.is_elastic());
                if !(is_seen && books.evicted.insert(hold.id())) {
                    continue;
                }
                let (job, charge) = book.holds[&hold.id()].clone();
                assert!(job.rank.preemptible, "G14: {job:?} is not preemptible");
                if let Some(gang) = job.rank.whole_gang() {
                    gangs.push(gang.clone());
                    books.doomed_gangs.insert(gang.clone(), job.framework);
                }
                let all = books.agents.values().flat_map(|book| book.holds.values());
                let gang = job.rank.whole_gang();
                let others = all.filter(|(other, _)| {
                    gang.is_some() && other.rank.whole_gang() == gang && other.number != job.number
                });
                let victim = Victim {
                    charge_of_gang: others.map(|(_, charge)| charge).chain([&charge]).sum(),
                    agent,
                    is_late: job
                        .rank
                        .gang
                        .as_ref()
                        .is_some_and(|gang| books.evicted_gangs.contains(gang)),
                    follows_gang: false,
                    job,
                    charge,
                    at: self.now,
                    is_old: usage
                        .started()
                        .is_none_or(|started| started + self.limits.min_run_time <= self.now),
                    quotas: books.quotas.clone(),
                    least_used: least_used.clone(),
                    most_used: most_used.clone(),
                };
                books.owed_evictions.insert(hold.id(), (victim, is_exact));
            }
        }
        books.evicted_gangs.extend(gangs.iter().cloned());
        for (victim, _) in books.owed_evictions.values_mut() {
            let rank = &victim.job.rank;
            let is_of_these = rank.gang.as_ref().is_some_and(|gang| gangs.contains(gang));
            victim.follows_gang |= rank.is_elastic && is_of_these && victim.at == self.now;
        }
        for (hold, (job, _)) in books.agents.values().flat_map(|book| &book.holds) {
            let must_go = job
                .rank
                .whole_gang()
                .is_some_and(|gang| gangs.contains(gang));
            assert!(
                !must_go || books.evicted.contains(hold),
                "G13: {job:?} outlives its gang"
            );
        }
    }

    /// Returns whether the event was owed.
    pub(crate) fn take_eviction(&mut self, eviction: &Eviction) -> bool {
        let Some((victim, is_exact)) = self.books.owed_evictions.remove(&eviction.hold) else {
            return false;
        };
        if is_exact && !victim.is_late && !victim.follows_gang {
            self.check_right(&victim, eviction);
        }
        let Victim {
            agent,
            job,
            is_late,
            follows_gang,
            ..
        } = victim;
        let kill = Order::Kill(job.number);
        self.network
            .send(Message::ToAgent(agent, eviction.version.epoch(), kill));
        self.note("eviction", 1);
        self.note("victim that never ends", job.ignores_kills().into());
        self.note("late task of an evicted gang", is_late.into());
        let is_single = job.rank.is_elastic && !follows_gang && !is_late;
        self.note("elastic task evicted singly", is_single.into());
        self.note("elastic task evicted with its gang", follows_gang.into());
        if self.is_calm {
            // A late task makes room for nobody.
            self.books
                .evicted_in_calm
                .push(((!is_late).then_some(eviction.request), job));
        }
        true
    }

    fn check_right(&mut self, victim: &Victim, eviction: &Eviction) {
        let book = &self.books.requests[&eviction.request];
        let request = &book.wish.request;
        let job = &victim.job;
        let is_own_role = *request.role() == job.role;
        let is_protected = victim.is_surely_guaranteed(request.role());
        let rights = [
            (
                "eviction by priority",
                is_own_role && job.rank.priority < request.priority(),
            ),
            (
                "eviction by guarantee",
                !is_own_role && !is_protected && victim.may_have_standing(&book.wish),
            ),
            (
                "eviction by fair share",
                !is_own_role && !is_protected && victim.is_old,
            ),
            (
                "eviction of a borrower",
                job.rank.whole_gang().is_none()
                    && book.since + self.limits.save_up_after <= victim.at,
            ),
        ];
        let right = rights.into_iter().find(|(_, may_hold)| *may_hold);
        let (right, _) =
            right.unwrap_or_else(|| panic!("G14: {victim:?} is evicted for {request:?}"));
        self.note(right, 1);
    }
}
