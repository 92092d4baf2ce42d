//! The part of the calm that is about requests.
//!
//! At first tasks run on, and those that are evicted are asked for again. Evictions must stop all
//! the same (G14), and no guarantee may be left waiting beside work that borrows. Then each task ends
//! as soon as it starts, and every request that can fit must be served (G15).
//! Rounds run only after a change, or when the last one asked for another.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use apportion::{Quota, Request, RequestId, Resources, Role};
use itertools::Itertools;

use crate::bags::{bag, role};
use crate::books::AgentBook;
use crate::machine::Job;
use crate::requests::RequestBook;
use crate::rounds;
use crate::wishes::Wish;
use crate::world::{ROLES, World};

const MOST_ROUNDS: usize = 400;
const LONGEST_WAIT: Duration = Duration::from_secs(20 * 3600);

pub(crate) fn serve_requests(shared: &Mutex<World>) {
    let world = || shared.lock().unwrap();
    world().want_only_requests();
    for _ in 0..4 {
        (0..2).for_each(|_| world().make_some_request());
        run_until_quiet(shared, |_| {});
    }
    world().check_no_victim_blocks();
    world().check_guarantees_have_come_back();
    world().end_the_tasks();
    run_until_quiet(shared, World::end_the_tasks);
    world().check_no_request_fits();
    ROLES
        .into_iter()
        .for_each(|name| world().set_quota(role(name), Quota::default()));
    run_until_quiet(shared, World::end_the_tasks);
    let mut world = world();
    world.check_no_request_fits();
    world.withdraw_all();
}

fn run_until_quiet(shared: &Mutex<World>, after_round: fn(&mut World)) {
    let mut promised = Vec::new();
    let began = shared.lock().unwrap().now;
    let mut quiet_since = began;
    for _ in 0..MOST_ROUNDS {
        let waiting_before = shared.lock().unwrap().unrivalled();
        let round = rounds::run(shared);
        let mut world = shared.lock().unwrap();
        for (id, waiting) in promised.extract_if(.., |_| round.halted.is_none()) {
            assert!(
                world.books.waiting(id) < waiting || world.books.is_orphan(id),
                "G14: the victims are gone of {}",
                world.describe(id)
            );
            world.note("room kept", 1);
        }
        let is_saving = world.books.evicted.is_empty()
            && !world.allocator.metrics(world.now).earmarked.is_empty();
        world.note("saving up", is_saving.into());
        world.read_events();
        world.deliver_all();
        // Recent use makes roles take turns for as long as time passes and victims ask again.
        if world.limits.share_half_life.is_none() || world.now == began {
            world.ask_again_for_victims();
        }
        promised.extend(world.take_promised(&waiting_before));
        after_round(&mut world);
        if round.offers + round.evictions == 0 && round.halted.is_none() {
            // An earmark behind a task that never ends is given up and made again for ever.
            match round
                .next_deadline
                .filter(|&deadline| deadline < quiet_since + LONGEST_WAIT)
            {
                Some(deadline) => world.sleep_until(deadline, quiet_since),
                None => return,
            }
        } else {
            quiet_since = world.now;
        }
    }
    panic!("G14: rounds do not stop: {:?}", rounds::run(shared));
}

impl World {
    fn want_only_requests(&mut self) {
        self.is_calm = true;
        for book in self.books.frameworks.values_mut() {
            self.allocator.activate_framework(book.id).unwrap();
            self.allocator.suppress(book.id, &[]).unwrap();
            (book.active, book.suppressed) = (true, true);
        }
        // The answers to some offers were lost.
        self.on_every_agent(|world, agent| world.set_active(agent, false));
        // Inverse offers would time out and come again for ever.
        for book in self.books.agents.values() {
            self.allocator.set_unavailability(book.id, None).unwrap();
        }
        self.on_every_agent(|world, agent| world.set_active(agent, true));
        self.now += Duration::from_secs(5);
        self.read_events();
    }

    /// Recent use asks for a round as often as every second, so with it the steps double.
    fn sleep_until(&mut self, deadline: Instant, quiet_since: Instant) {
        if self.limits.share_half_life.is_some() && deadline > self.now {
            self.now += self.now - quiet_since;
        }
        self.now = self.now.max(deadline);
    }

    /// The requests whose room nobody could take over, each with its waiting copies.
    fn unrivalled(&self) -> BTreeMap<RequestId, u32> {
        let books = &self.books;
        let is_safe =
            |book: &RequestBook| !books.due().any(|(_, other)| books.may_outrank(other, book));
        let safe = books.due().filter(|(_, book)| is_safe(book));
        safe.map(|(id, _)| (id, books.waiting(id))).collect()
    }

    fn ask_again_for_victims(&mut self) {
        for (_, job) in self.books.evicted_in_calm.clone() {
            let shape: Resources = ["cpus", "mem", "gpus"]
                .into_iter()
                .map(|name| bag(&format!("{name}:{}", job.resources.scalar(name))))
                .fold(Resources::new(), |sum, part| &sum + &part);
            let request = Request::new(job.role.clone(), shape)
                .with_priority(job.rank.priority)
                .with_preemptible(true);
            if self
                .books
                .frameworks
                .get(&job.framework)
                .is_some_and(|book| book.role == job.role)
            {
                self.request(job.framework, Wish::plain(request));
            }
        }
    }

    /// Returns the requests that have just evicted, each with the copies that waited before, if every victim has
    /// ended and nobody could take the room over.
    fn take_promised(
        &mut self,
        waiting_before: &BTreeMap<RequestId, u32>,
    ) -> Vec<(RequestId, u32)> {
        let victims = std::mem::take(&mut self.books.evicted_in_calm);
        let mut holds = self
            .books
            .agents
            .values()
            .flat_map(|book| book.holds.keys());
        let are_gone = holds.all(|hold| !self.books.evicted.contains(hold));
        let has_evicted = |id: &RequestId| victims.iter().any(|(each, _)| *each == Some(*id));
        let promised = self
            .unrivalled()
            .into_keys()
            .filter(|id| are_gone && has_evicted(id));
        promised
            .filter_map(|id| Some((id, *waiting_before.get(&id)?)))
            .collect()
    }

    /// Requests must have given up on victims that never end. One that waits alone must have tried the others.
    fn check_no_victim_blocks(&self) {
        let books = &self.books;
        for (id, _) in books.due() {
            let findings = self
                .allocator
                .explain_request(id, None, self.now)
                .unwrap()
                .findings;
            let waits = findings.iter().any(|it| it.reason.kind() == "evicting");
            assert!(!waits, "G14: nothing will wake {}", self.describe(id));
        }
        let Some((id, book)) = books
            .due()
            .exactly_one()
            .ok()
            .filter(|(_, book)| books.quotas.is_empty() && !book.wish.request.is_preemptible())
        else {
            return;
        };
        let request = &book.wish.request;
        let may_evict = |job: &Job| {
            job.role == *request.role()
                && job.rank.preemptible
                && job.rank.whole_gang().is_none()
                && job.rank.priority < request.priority()
        };
        let room = |agent| self.room_without(agent, may_evict);
        assert!(!self.fits(id, room), "G14: {book:?} could evict others");
    }

    /// A firm request that is within its role's guarantee cannot still wait, if it would fit in place of
    /// the preemptible tasks of roles that have none. Only another such request may be in its way.
    fn check_guarantees_have_come_back(&self) {
        let books = &self.books;
        let has_guarantee = |role: &Role| {
            books
                .quotas
                .iter()
                .any(|(each, quota)| role.is_within(each) && !quota.guarantees().is_empty())
        };
        let guaranteed = books.due().filter(|(_, book)| has_guarantee(book.role()));
        let Ok((id, book)) = guaranteed.exactly_one() else {
            return;
        };
        let request = &book.wish.request;
        let [_, most_used] = self.bounds_on_use();
        let mut quotas = books
            .quotas
            .iter()
            .filter(|(role, _)| book.role().is_within(role));
        let is_within = quotas.all(|(role, quota)| {
            let mut amounts = quota.guarantees().iter().chain(quota.limits().iter());
            let is_alone = role == book.role()
                && books
                    .quotas
                    .keys()
                    .all(|other| other == role || !other.is_within(role));
            let is_covered = book
                .wish
                .shapes()
                .flat_map(Resources::iter)
                .all(|it| quota.guarantees().get(it.name()).is_some());
            is_alone
                && is_covered
                && amounts.all(|(name, amount)| most_used[role].scalar(name) <= amount)
        });
        if request.is_preemptible() || !is_within {
            return;
        }
        let is_borrowing = |job: &Job| {
            job.rank.preemptible && job.rank.whole_gang().is_none() && !has_guarantee(&job.role)
        };

        assert!(
            !self.fits(id, |agent| self.room_without(agent, is_borrowing)),
            "G14: the guarantee has not come back for {}",
            self.describe(id)
        );
    }

    /// What would be free on an agent without some of its tasks, apart from those that ignore their eviction.
    fn room_without(&self, agent: usize, is_victim: impl Fn(&Job) -> bool) -> Resources {
        let books = &self.books;
        let AgentBook { total, holds, .. } = &books.agents[&agent];
        let used: Resources = holds.values().map(|(_, charge)| charge).sum();
        let victims = holds
            .iter()
            .filter(|(hold, (job, _))| is_victim(job) && !books.evicted.contains(hold));
        let victims = victims.filter(|_| total.contains(&used.unshared()));
        victims.fold(books.free(agent), |room, (_, (_, charge))| &room + charge)
    }
}
