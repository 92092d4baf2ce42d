//! Durations and maintenance, and the part of the calm that checks G16.
//!
//! Requests with durations keep coming, and their offers are answered late. Tasks end in time, but for a few.
//! Each start that `explain_request` gives must be kept, unless a task has overrun since, or a rival could pass.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use apportion::{Offer, Request, RequestId, Unavailability};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use crate::bags::bag;
use crate::machine::Job;
use crate::rounds;
use crate::wishes::SHAPES;
use crate::world::{Plant, Random, World};

const STEPS: usize = 40;

pub(crate) fn some_duration(random: &mut Random) -> Duration {
    Duration::from_secs(*[1, 3, 10, 30, 100, 1000].choose(random).unwrap())
}

/// Maintenance that begins at `from` or soon after.
pub(crate) fn some_window(from: Duration, random: &mut Random) -> Unavailability {
    let start = from + Duration::from_secs(*[0, 5, 50, 500].choose(random).unwrap());
    let duration = random.random_bool(0.8).then(|| some_duration(random));
    Unavailability::new(start.as_nanos() as i64, duration)
}

/// A request's expected start, and how many of its copies waited when it was given.
type Promises = BTreeMap<RequestId, (Instant, u32)>;

pub(crate) fn keep_time(shared: &Mutex<World>) {
    let world = || shared.lock().unwrap();
    if world().limits.declaring == 0.0 {
        return;
    }
    world().plan_some_maintenance();
    let mut promises = Promises::new();
    for _ in 0..STEPS {
        world().make_timed_requests();
        let deadline = run_due_rounds(shared);
        let mut world = world();
        world.check_promises(&mut promises);
        world.note_promises(&mut promises);
        // Otherwise the offers wait for a later step.
        if world.random.random_bool(0.6) {
            world.deliver_all();
        }
        world.pass_to_next_event(deadline, &mut promises);
    }
    let mut world = world();
    world.deliver_all();
    world.withdraw_all();
    world.cancel_maintenance();
    world.end_the_tasks();
}

/// Returns when the next is due.
fn run_due_rounds(shared: &Mutex<World>) -> Option<Instant> {
    for _ in 0..20 {
        let round = rounds::run(shared);
        let mut world = shared.lock().unwrap();
        world.read_events();
        if round.halted.is_none()
            && round
                .next_deadline
                .is_none_or(|deadline| deadline > world.now)
        {
            return round.next_deadline;
        }
    }
    panic!("G16: rounds do not stop");
}

impl Job {
    fn declared_end(&self) -> Option<Instant> {
        Some(self.started + self.rank.duration?)
    }

    /// Most run for just as long as they declared.
    fn true_end(&self) -> Option<Instant> {
        let halves = match self.number % 16 {
            0 => 5,
            1..=5 => 1,
            _ => 2,
        };
        Some(self.started + self.rank.duration? * halves / 2)
    }
}

impl World {
    pub(crate) fn runs_into_maintenance(
        &self,
        agent: usize,
        request: &Request,
        start: Instant,
    ) -> bool {
        let snapshot = self.allocator.agent(self.books.agents[&agent].id).unwrap();
        let (Some(planned), Some(duration)) = (snapshot.unavailability(), request.duration())
        else {
            return false;
        };
        let down = self.origin + Duration::from_nanos(planned.start_nanos() as u64);
        start + duration > down
            && planned
                .duration()
                .is_none_or(|length| start < down + length)
    }

    /// It must hold however late the offer may be launched.
    pub(crate) fn check_clear_of_maintenance(&mut self, agent: usize, offer: &Offer) {
        let Some(request) = offer
            .request()
            .map(|id| &self.books.requests[&id].wish.request)
        else {
            return;
        };
        let planned = offer
            .unavailability()
            .map(|planned| self.origin + Duration::from_nanos(planned.start_nanos() as u64));
        let is_before = planned.is_some_and(|down| self.now < down) && request.duration().is_some();
        let latest = offer.launch_by().unwrap_or(self.now);
        assert!(
            !is_before || offer.launch_by().is_some(),
            "G16: {offer:?} could be launched into maintenance"
        );
        for start in [self.now, latest] {
            assert!(
                !self.runs_into_maintenance(agent, request, start),
                "G16: {offer:?} runs into maintenance"
            );
        }
        self.note("offer before maintenance", is_before.into());
        self.note(
            "backfill",
            (planned.is_none() && offer.launch_by().is_some()).into(),
        );
    }

    fn plan_some_maintenance(&mut self) {
        let agent = self
            .books
            .agents
            .keys()
            .copied()
            .choose(&mut self.random)
            .unwrap();
        if self.random.random_bool(0.4) {
            let window = some_window(self.now - self.origin, &mut self.random);
            self.allocator
                .set_unavailability(self.books.agents[&agent].id, Some(window))
                .unwrap();
            self.books.reset(agent);
        }
    }

    fn cancel_maintenance(&mut self) {
        for agent in Vec::from_iter(self.books.agents.keys().copied()) {
            let id = self.books.agents[&agent].id;
            if self.allocator.agent(id).unwrap().unavailability().is_some() {
                self.allocator.set_unavailability(id, None).unwrap();
                self.books.reset(agent);
            }
        }
    }

    /// Most are of one framework, since a start is promised only to a request without rivals.
    fn make_timed_requests(&mut self) {
        for _ in 0..self.random.random_range(0..3) {
            let frameworks = self
                .books
                .frameworks
                .iter()
                .take(if self.random.random_bool(0.9) { 1 } else { 4 });
            let Some((&framework, book)) = frameworks.choose(&mut self.random) else {
                return;
            };
            let random = &mut self.random;
            let request = Request::new(book.role.clone(), bag(SHAPES.choose(random).unwrap()))
                .with_count(random.random_range(1..4))
                .with_gang(random.random_bool(0.6))
                .with_duration(some_duration(random));
            let wish = self.some_wish(request);
            let id = self.request(framework, wish);
            // One that can never start would be the oldest for good.
            let findings = self
                .allocator
                .explain_request(id, None, self.now)
                .unwrap()
                .findings;
            let is_lasting = |kind| {
                [
                    "too_large",
                    "reserved",
                    "framework_capability",
                    "agent_capability",
                    "taint",
                ]
                .contains(&kind)
            };
            if findings
                .iter()
                .all(|finding| is_lasting(finding.reason.kind()))
            {
                self.withdraw(id);
            }
        }
    }

    fn check_promises(&mut self, promises: &mut Promises) {
        let books = &self.books;
        let kept = promises
            .extract_if(.., |&id, &mut (_, waiting)| books.waiting(id) < waiting)
            .count();
        promises.retain(|&id, _| !books.is_orphan(id) && !self.may_yield_by_recent_use(id));
        self.note("start kept", kept);
        for (&id, &(start, _)) in promises.iter() {
            assert!(
                self.now < start,
                "G16: its start has passed for {}",
                self.describe(id)
            );
        }
    }

    /// With a half-life, an earmark yields even to a younger request, if that one's role has had less.
    fn may_yield_by_recent_use(&self, id: RequestId) -> bool {
        let role = self.books.requests[&id].role();
        let mut all = self.books.requests.values();
        self.limits.share_half_life.is_some()
            && all.any(|other| other.is_live() && other.role() != role)
    }

    fn note_promises(&mut self, promises: &mut Promises) {
        let books = &self.books;
        let live = books.requests.iter().filter(|(_, book)| book.is_live());
        let rivals = Vec::from_iter(live.map(|(&id, _)| id));
        // An earmark yields to older requests, and may to those of other frameworks.
        let Some((&id, younger)) = rivals.split_first() else {
            return;
        };
        let book = &books.requests[&id];
        let has_offers = books.offers.values().any(|offer| offer.request == Some(id));
        if has_offers
            || younger
                .iter()
                .any(|other| books.requests[other].framework != book.framework)
        {
            return;
        }
        let explanation = self.allocator.explain_request(id, None, self.now).unwrap();
        if let Some(start) = explanation.expected_start {
            let promise = promises.entry(id).or_insert((start, books.waiting(id)));
            promise.0 = promise.0.min(start);
        }
    }

    fn pass_to_next_event(&mut self, deadline: Option<Instant>, promises: &mut Promises) {
        let jobs = self.books.agents.iter().flat_map(|(&agent, book)| {
            book.holds
                .values()
                .map(move |(job, _)| (agent, job.clone()))
        });
        let jobs = Vec::from_iter(jobs);
        let ends = jobs.iter().filter_map(|(_, job)| job.true_end());
        let starts = promises.values().map(|&(start, _)| start);
        let soon = self.now + some_duration(&mut self.random);
        self.now = ends
            .chain(starts)
            .chain(deadline)
            .fold(soon, Instant::min)
            .max(self.now);
        for (agent, job) in jobs {
            if job.true_end().is_some_and(|end| end <= self.now) {
                self.machines[agent].finish(job.number);
                self.release_now(agent, job.number);
            } else if job.declared_end().is_some_and(|end| end <= self.now)
                && !self.has(Plant::HideOverrun)
            {
                self.note("overrun", 1);
                promises.clear();
            }
        }
    }

    /// The news of a task's end does not wait behind the offers on the network.
    fn release_now(&mut self, agent: usize, job: u64) {
        let holds = &mut self.books.agents.get_mut(&agent).unwrap().holds;
        for (hold, _) in holds.extract_if(.., |_, (each, _)| each.number == job) {
            self.allocator.release(hold).unwrap();
        }
    }
}
