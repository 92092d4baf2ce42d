//! What befalls agents, and the master's side of their messages.

use apportion::{AgentSpec, Hold, HoldId, Registration, Report, Resources, Usage};
use itertools::Itertools;
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::books::AgentBook;
use crate::machine::{Job, Status};
use crate::network::{Message, News, Order};
use crate::timing::some_window;
use crate::world::{Plant, World};

impl World {
    pub(crate) fn send_news(&mut self, agent: usize, news: Option<News>) {
        if let Some(news) = news {
            self.network.send(Message::FromAgent(agent, news));
        }
    }

    pub(crate) fn is_in_touch(&self, agent: usize) -> bool {
        let book = self.books.agents.get(&agent);
        book.is_some_and(|book| Some(book.epoch) == self.machines[agent].epoch)
    }

    /// It reports, or registers if it notices that the master does not know it.
    pub(crate) fn hear_from(&mut self, agent: usize) {
        let news = if self.is_in_touch(agent) {
            self.machines[agent].report()
        } else {
            Some(self.machines[agent].register(self.term))
        };
        self.send_news(agent, news);
    }

    pub(crate) fn hear_from_some_agent(&mut self) {
        let agent = self.some_agent();
        if self.is_in_touch(agent) || self.random.random_bool(0.4) {
            self.hear_from(agent);
        }
    }

    pub(crate) fn resend_to(&mut self, agent: usize) {
        let Some(book) = self.books.agents.get(&agent) else {
            return;
        };
        let state = self.allocator.agent(book.id).unwrap();
        let operations = state.unacknowledged().iter().map(|sent| {
            let change = &book.pending[&sent.number()].0;
            assert_eq!(
                (sent.consumed(), sent.produced()),
                (&change.consumed, &change.produced),
                "G5"
            );
            Order::Operate(sent.number(), change.clone())
        });
        let is_known = |hold, job: &Job| {
            self.machines[agent]
                .running
                .get(&job.number)
                .is_some_and(|(id, _)| *id == hold)
        };
        let unknown = book
            .holds
            .iter()
            .filter(|(hold, (job, _))| !is_known(**hold, job));
        let launches = unknown.map(|(hold, (job, _))| Order::Launch(*hold, job.clone()));
        let victims = state.holds().iter().filter(|hold| hold.is_being_evicted());
        let kills = victims.map(|hold| Order::Kill(book.holds[&hold.id()].0.number));
        for order in operations.chain(launches).chain(kills) {
            self.network
                .send(Message::ToAgent(agent, book.epoch, order));
        }
    }

    pub(crate) fn resend_to_some_agent(&mut self) {
        let agent = self.some_agent();
        self.resend_to(agent);
    }

    pub(crate) fn finish_some_task(&mut self) {
        let agent = self.some_agent();
        let job = self.machines[agent]
            .running
            .keys()
            .copied()
            .choose(&mut self.random);
        let news = job.and_then(|job| self.machines[agent].finish(job));
        self.send_news(agent, news);
    }

    pub(crate) fn resize_some_agent(&mut self) {
        let agent = self.some_agent();
        if self.random.random_bool(0.2) {
            self.machines[agent].set_gpus(self.random.random_range(0..3));
        } else {
            self.machines[agent].set_cpus(self.random.random_range(0..8), self.random.random());
        }
        let news = self.machines[agent].report();
        self.send_news(agent, news);
    }

    pub(crate) fn set_active(&mut self, agent: usize, active: bool) {
        let book = self.books.agents.get_mut(&agent).unwrap();
        book.active = active;
        if active {
            self.allocator.activate_agent(book.id).unwrap();
        } else {
            self.allocator.deactivate_agent(book.id).unwrap();
            self.books.reset(agent);
        }
    }

    pub(crate) fn disturb_some_agent(&mut self) {
        let agent = self.some_agent();
        let Some(book) = self.books.agents.get(&agent) else {
            return;
        };
        let changed = match self.random.random_range(0..3) {
            _ if !book.active => return self.set_active(agent, true),
            0 => return self.set_active(agent, false),
            1 => return self.describe_anew(agent),
            _ => {
                let window = self
                    .random
                    .random_bool(0.7)
                    .then(|| some_window(self.now - self.origin, &mut self.random));
                let before = self.allocator.agent(book.id).unwrap().unavailability();
                let changed = self.allocator.set_unavailability(book.id, window);
                if window == before {
                    return;
                }
                changed
            }
        };
        changed.unwrap();
        self.books.reset(agent);
    }

    /// The audit that follows shows that a new taint ends no task.
    fn describe_anew(&mut self, agent: usize) {
        let machine = &mut self.machines[agent];
        let was_clean = machine.taints.is_empty();
        machine.draw_taints(self.limits.tainting, &mut self.random);
        let is_newly_tainted = was_clean && !machine.taints.is_empty();
        let hostname = self.random.random::<u64>().to_string();
        let info = self.info_of(agent, &hostname);
        let book = &self.books.agents[&agent];
        self.allocator.describe_agent(book.id, info).unwrap();
        let has_tasks = !book.holds.is_empty();
        self.note(
            "new taint under a task",
            (is_newly_tainted && has_tasks).into(),
        );
        self.books.reset(agent);
    }

    pub(crate) fn restart_or_remove_some_agent(&mut self) {
        let agent = self.some_agent();
        if self.random.random() {
            self.machines[agent].finish_all();
            self.machines[agent].epoch = None;
            self.hear_from(agent);
        } else if let Some(book) = self.books.agents.get(&agent) {
            let removed = self.allocator.remove_agent(book.id).unwrap();
            self.close_epoch(agent, &removed);
        }
    }

    fn close_epoch(&mut self, agent: usize, closing: &Registration) {
        self.books.reset(agent);
        let Some(book) = self.books.agents.remove(&agent) else {
            return;
        };
        let ended = closing.ended().iter().map(Hold::id).sorted();
        assert!(ended.eq(book.holds.into_keys()), "G2: {closing:?}");
        let in_effect = book.pending.iter().filter(|(_, (_, in_effect))| *in_effect);
        self.books
            .owed_drops
            .extend(in_effect.map(|(number, _)| (book.epoch, *number)));
    }

    pub(crate) fn take_news(&mut self, agent: usize, news: News) {
        match news {
            News::Register { .. } if self.round.is_some() => self.send_news(agent, Some(news)),
            News::Register {
                term,
                attempt,
                total,
                jobs,
            } => {
                if term == self.term
                    && self
                        .books
                        .agents
                        .get(&agent)
                        .is_none_or(|book| book.attempt < attempt)
                {
                    self.register(agent, attempt, total, jobs);
                }
            }
            News::Report(status) => self.take_report(agent, &status),
            News::Ended(hold) => self.release(agent, hold),
        }
    }

    fn register(&mut self, agent: usize, attempt: u64, total: Resources, jobs: Vec<Job>) {
        let names_devices = !self.has(Plant::ForgetUsage) && !self.has(Plant::ForgetDevices);
        let usage = jobs.iter().map(|job| {
            let resources = job.resources.filter(|_| !self.has(Plant::ForgetUsage));
            let usage = Usage::task(&format!("f{}", job.framework), job.role.clone(), resources)
                .with_priority(job.rank.priority)
                .with_preemptible(job.rank.preemptible && !self.has(Plant::ForgetRank))
                .with_elastic(job.rank.is_elastic)
                .on_gpus(job.gpus.iter().copied().filter(|_| names_devices));
            let usage = job
                .rank
                .duration
                .into_iter()
                .fold(usage, |usage, duration| {
                    usage.with_started(job.started).with_duration(duration)
                });
            let group = job.rank.group.as_deref();
            let group = group.filter(|_| !self.has(Plant::ForgetGroup));
            let usage = group.into_iter().fold(usage, Usage::in_group);
            job.rank
                .gang
                .iter()
                .fold(usage, |usage, gang| usage.in_gang(gang))
        });
        let name = format!("m{agent}");
        let spec = AgentSpec::new(&name, total.clone())
            .with_info(self.info_of(agent, &name))
            .with_shared_gpus(self.machines[agent].shares_gpus)
            .with_usage(usage);
        let registered = match self.books.agents.get(&agent) {
            Some(book) => self.allocator.reregister_agent(book.id, &spec),
            None => self.allocator.add_agent(&spec),
        };
        let registered = registered.unwrap();
        self.close_epoch(agent, &registered);
        let charged = jobs.into_iter().map(|job| (job.clone(), job.resources));
        let book = AgentBook::new(&registered, attempt, total, charged);
        self.network.send(Message::ToAgent(
            agent,
            book.epoch,
            Order::Welcome { attempt },
        ));
        self.books.agents.insert(agent, book);
    }

    fn release(&mut self, agent: usize, hold: HoldId) {
        let held = self
            .books
            .agents
            .get_mut(&agent)
            .and_then(|book| book.holds.remove(&hold));
        assert_eq!(
            self.allocator.release(hold).is_some(),
            held.is_some(),
            "G2: releasing {hold}"
        );
        self.note("repeated release", held.is_none().into());
    }

    fn take_report(&mut self, agent: usize, status: &Status) {
        let Some(book) = self.books.agents.get(&agent) else {
            return;
        };
        let is_current = status.epoch == book.epoch && status.counter > book.last_report;
        let processed = if is_current && self.has(Plant::TrustStaleReport) {
            book.last_operation
        } else {
            status.processed
        };
        let report = Report::new(status.epoch, status.counter, status.total.clone());
        let report = report
            .with_processed(processed)
            .with_failed(status.failed.iter().copied());
        let before = self.allocator.agent(book.id).unwrap().version();
        let taken = self.allocator.report(book.id, &report);
        assert_eq!(taken.is_ok(), is_current, "G5: {report:?}: {taken:?}");
        if is_current {
            self.book_report(agent, status);
        } else {
            assert_eq!(
                self.allocator.agent(book.id).unwrap().version(),
                before,
                "G10"
            );
            self.note("refused report", 1);
        }
    }

    fn book_report(&mut self, agent: usize, status: &Status) {
        let book = self.books.agents.get_mut(&agent).unwrap();
        let (mut total, mut dropped, mut redone) = (status.total.clone(), 0, false);
        for (&number, (change, in_effect)) in &mut book.pending {
            let stands = if number <= status.processed {
                !status.failed.contains(&number)
            } else {
                *in_effect
                    && change
                        .applied_to(&total)
                        .map(|changed| total = changed)
                        .is_some()
            };
            redone |= stands && !*in_effect;
            if std::mem::replace(in_effect, stands) && !stands {
                self.books.owed_drops.insert((book.epoch, number));
                dropped += 1;
            }
        }
        book.pending.retain(|number, _| *number > status.processed);
        book.last_report = status.counter;
        let before = std::mem::replace(&mut book.total, total.clone());
        self.note("dropped operation", dropped);
        let recharged = (dropped > 0 || redone) && self.follow_recharges(agent);
        if recharged || before.non_revocable() != total.non_revocable() {
            self.books.reset(agent);
        } else if before != total {
            self.books
                .spoil(agent, |_, offer| offer.resources.has_revocable());
        }
    }

    /// The allocator chooses which tasks move, but none may get cheaper.
    fn follow_recharges(&mut self, agent: usize) -> bool {
        let book = self.books.agents.get_mut(&agent).unwrap();
        let mut moved = 0;
        for hold in self.allocator.agent(book.id).unwrap().holds() {
            let (job, charge) = book
                .holds
                .get_mut(&hold.id())
                .expect("G2: a hold from nowhere");
            let now = hold.resources();
            let covers = now.quantities().covers(&job.resources.quantities())
                && now.ranges("ports") == job.resources.ranges("ports");
            assert!(covers, "G1: {job:?} is charged for only {now}");
            moved += usize::from(std::mem::replace(charge, now.clone()) != *now);
        }
        self.note("recharged task", moved);
        moved > 0
    }
}
