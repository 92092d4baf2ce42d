//! Checking a round's evictions (G14).

use std::collections::BTreeSet;
use std::time::Duration;

use apportion::Resources;

use super::{Agent, Amounts, Books, Model, lineage};
use crate::calls::{Call, FrameworkCall, Label, Outcome, Step, Task};

/// A request waits at least this long for its victims.
const PATIENCE: Duration = Duration::from_secs(60);

impl Model {
    /// Room that was promised can be lost to anything but other requests, answers and tasks that end.
    pub(super) fn excuse_promises(&mut self, call: &Call) {
        let is_harmless = match call {
            Call::Framework(_, call) => matches!(call, FrameworkCall::Suppress(_)),
            Call::Accept(_, steps, _) => steps.iter().all(|it| matches!(it, Step::Launch(..))),
            Call::Agent(..) | Call::SetQuota(..) | Call::SetWhitelist(_) => false,
            _ => true,
        };
        for (&label, request) in &mut self.requests {
            let mut offers = self.agents.values().flat_map(|agent| &agent.offers);
            let has_offers = offers.any(|offer| offer.request == Some(label));
            request
                .promise
                .take_if(|(_, since)| !is_harmless || has_offers || *since + PATIENCE <= self.now);
        }
    }

    fn without(&self, is_gone: impl Fn(&Task) -> bool) -> Self {
        let mut model = self.clone();
        model
            .agents
            .values_mut()
            .for_each(|agent| agent.tasks.retain(|task| !is_gone(task)));
        model
    }

    /// Call it on the state that the round's offers leave.
    pub(super) fn follow_evictions(&mut self, before: &Self, real: &Outcome) {
        self.check_promises(before);
        if real.evicted.is_empty() && real.offers.is_empty() && real.dealt.is_empty() {
            self.check_none_could_evict();
        }
        for name in real.evicted.keys() {
            assert!(
                self.evicted.insert(name.clone()),
                "G14: {name} was asked twice"
            );
        }
        for label in BTreeSet::from_iter(real.evicted.values().copied()) {
            let victims = Vec::from_iter(
                self.tasks()
                    .filter(|task| real.evicted.get(&task.name) == Some(&label))
                    .cloned(),
            );
            victims
                .iter()
                .for_each(|victim| self.check_victim(before, label, victim, &victims));
            let freed = self.without(|task| self.evicted.contains(&task.name));
            assert!(
                freed.fitting_together(label) >= self.waiting(label),
                "G14: request {label} will not fit"
            );
            if before.may_have_earmarks().is_empty() && real.evicted.len() == victims.len() {
                self.check_need(label, &victims);
            }
            // It may also count on tasks that were being evicted already.
            let awaited = self.evicted.clone();
            let request = self.requests.get_mut(&label).unwrap();
            (request.has_evicted, request.promise) = (true, Some((awaited, self.now)));
        }
        let due = self.due();
        self.requests
            .iter_mut()
            .for_each(|(label, it)| it.has_evicted &= due.contains(label));
        self.outcome.evicted.clone_from(&real.evicted);
    }

    fn check_promises(&mut self, before: &Self) {
        for label in before.due() {
            let has_room = |(victims, _): &mut (BTreeSet<String>, _)| {
                before.tasks().all(|task| !victims.contains(&task.name))
            };
            if self
                .requests
                .get_mut(&label)
                .unwrap()
                .promise
                .take_if(has_room)
                .is_some()
            {
                assert_eq!(
                    self.waiting(label),
                    0,
                    "G14: the victims of request {label} are gone"
                );
                self.checked.insert("room kept");
            }
        }
    }

    fn check_victim(&mut self, before: &Self, label: Label, victim: &Task, all: &[Task]) {
        let ask = &self.requests[&label].ask;
        assert!(victim.rank.preemptible, "G14: {victim:?}");
        let is_of_its_gang = |task: &&Task| {
            task.rank.gang.is_some()
                && (&task.framework, &task.rank.gang) == (&victim.framework, &victim.rank.gang)
        };
        assert!(
            self.tasks()
                .filter(is_of_its_gang)
                .all(|task| self.evicted.contains(&task.name)),
            "G14: part of a gang"
        );
        if victim.role == ask.role {
            assert!(
                victim.rank.priority < ask.rank.priority,
                "G14: {victim:?} for {ask:?}"
            );
            self.checked.insert("lower priority");
            return;
        }
        // Offers that the round has taken back count for nobody.
        let mut least = before.clone();
        least.rescind(|offer| self.outcome.rescinded.contains(&offer.label));
        let (books, wanted) = (
            Books::of(&least),
            Amounts::of_plain(&ask.shape).times(self.waiting(label)),
        );
        let is_within = lineage(&ask.role).any(|role| {
            let left = self.guarantees(&role).less(&books.used(&role));
            left.overlaps(&wanted) && left.0.iter().all(|(name, &left)| wanted.get(name) <= left)
        });
        assert!(is_within, "G14: {ask:?} exceeds its guarantee");
        let is_gone = |task: &Task| {
            before.evicted.contains(&task.name) || all.iter().any(|it| it.name == task.name)
        };
        let books = Books::of(&self.without(is_gone));
        for role in lineage(&victim.role).filter(|role| !ask.role.is_within(role)) {
            let short = self.guarantees(&role).less(&books.used(&role));
            assert!(
                !short.overlaps(&Amounts::of_plain(&victim.resources)),
                "G14: {role} falls below its guarantee"
            );
        }
        self.checked.insert("lent");
    }

    /// Where no earmark is in its way, a request evicts only if it must, and from the lowest priority up.
    fn check_need(&self, label: Label, victims: &[Task]) {
        let ask = &self.requests[&label].ask;
        let has_taken = !self.outcome.rescinded.is_empty();
        assert!(
            has_taken || self.fitting_together(label) < ask.at_once(),
            "G14: request {label} had room"
        );
        let highest = victims.iter().map(|it| it.rank.priority).max().unwrap();
        if self.waiting(label) == 1 && self.is_plain_for_evictions(victims) && !has_taken {
            let freed = self
                .without(|task| self.is_easy_victim(label, task) && task.rank.priority < highest);
            assert_eq!(
                freed.fitting_together(label),
                0,
                "G14: a lower priority would do for request {label}"
            );
        }
    }

    /// A task that the request may evict whatever quota says, and by itself.
    fn is_easy_victim(&self, label: Label, task: &Task) -> bool {
        let (ask, rank) = (&self.requests[&label].ask, &task.rank);
        rank.preemptible
            && rank.gang.is_none()
            && task.role == ask.role
            && rank.priority < ask.rank.priority
    }

    /// No task but these is being evicted, and no agent has shrunk below its tasks.
    fn is_plain_for_evictions(&self, victims: &[Task]) -> bool {
        let holds_its_tasks = |agent: &Agent| {
            let used: Resources = agent.tasks.iter().map(|task| &task.resources).sum();
            agent.total.contains(&used.unshared())
        };
        self.tasks()
            .filter(|task| self.evicted.contains(&task.name))
            .count()
            == victims.len()
            && self.agents.values().all(holds_its_tasks)
    }

    fn check_none_could_evict(&self) {
        let has_open_offers = self
            .agents
            .values()
            .flat_map(|agent| &agent.offers)
            .any(|it| it.request.is_none());
        if has_open_offers
            || !self.quotas.is_empty()
            || !self.may_have_earmarks().is_empty()
            || !self.is_plain_for_evictions(&[])
        {
            return;
        }
        for label in self.due() {
            let freed = self.without(|task| self.is_easy_victim(label, task));
            assert!(
                freed.fitting_together(label) < self.requests[&label].ask.count,
                "request {label} could evict"
            );
        }
    }
}
