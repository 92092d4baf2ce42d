//! The part of the calm that is about requests.
//!
//! At first tasks run on, and those that are evicted are asked for again. Evictions must stop all
//! the same. Then each task ends as soon as it starts, and every request that can fit must be served.
//! Rounds run only after a change, or when the last one asked for another.

use std::sync::Mutex;
use std::time::Duration;

use apportion::{Quota, Request, RequestId, Resources};
use itertools::Itertools;

use crate::bags::{bag, role};
use crate::machine::Job;
use crate::requests::Wish;
use crate::rounds;
use crate::world::{ROLES, World};

const MOST_ROUNDS: usize = 400;

pub(crate) fn serve_requests(shared: &Mutex<World>) {
    let world = || shared.lock().unwrap();
    world().want_only_requests();
    for _ in 0..4 {
        (0..2).for_each(|_| world().make_some_request());
        run_until_quiet(shared, |_| {});
    }
    world().check_no_victim_blocks();
    world().end_the_tasks();
    run_until_quiet(shared, World::end_the_tasks);
    world().check_no_request_fits();
    ROLES
        .into_iter()
        .for_each(|name| world().set_quota(role(name), Quota::default()));
    run_until_quiet(shared, World::end_the_tasks);
    let mut world = world();
    world.check_no_request_fits();
    Vec::from_iter(world.books.requests.keys().copied())
        .into_iter()
        .for_each(|id| world.withdraw(id));
}

fn run_until_quiet(shared: &Mutex<World>, after_round: fn(&mut World)) {
    let mut promised = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let round = rounds::run(shared);
        let mut world = shared.lock().unwrap();
        for id in promised.drain(..) {
            assert_eq!(
                world.books.waiting(id),
                0,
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
        promised = world.ask_again_for_victims();
        after_round(&mut world);
        if round.offers + round.evictions == 0 && round.halted.is_none() {
            match round.next_deadline {
                Some(deadline) => world.now = world.now.max(deadline),
                None => return,
            }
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

    /// Returns the requests that have just evicted, if every victim has ended.
    fn ask_again_for_victims(&mut self) -> Vec<RequestId> {
        let victims = std::mem::take(&mut self.books.evicted_in_calm);
        for (_, job) in &victims {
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
                self.request(
                    job.framework,
                    Wish {
                        request,
                        ports: 0,
                        is_apart: false,
                    },
                );
            }
        }
        let mut holds = self
            .books
            .agents
            .values()
            .flat_map(|book| book.holds.keys());
        let are_gone = holds.all(|hold| !self.books.evicted.contains(hold));
        victims
            .into_iter()
            .map(|(id, _)| id)
            .filter(|_| are_gone)
            .dedup()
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
        let Some((_, book)) = books
            .due()
            .exactly_one()
            .ok()
            .filter(|_| books.quotas.is_empty())
        else {
            return;
        };
        let request = &book.wish.request;
        let may_evict = |job: &Job| {
            job.role == *request.role()
                && job.rank.preemptible
                && job.rank.gang.is_none()
                && job.rank.priority < request.priority()
        };
        let room = |agent: usize| {
            let (total, holds) = (&books.agents[&agent].total, &books.agents[&agent].holds);
            let used: Resources = holds.values().map(|(_, charge)| charge).sum();
            let victims = holds
                .iter()
                .filter(|(hold, (job, _))| may_evict(job) && !books.evicted.contains(hold));
            let victims = victims.filter(|_| total.contains(&used.unshared()));
            victims.fold(books.free(agent), |room, (_, (_, charge))| &room + charge)
        };
        assert!(
            self.fitting(book, room) < request.count(),
            "G14: {book:?} could evict others"
        );
    }
}
