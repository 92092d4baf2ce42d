//! Checking a round's evictions (G14), among all the other calls. `brute_force` checks the rights
//! between roles, and the choice of victims.

use std::collections::BTreeSet;
use std::time::Duration;

use apportion::Resources;

use super::{Agent, Model};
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

    /// The tasks keep their values of `apart`, since nobody evicts for those.
    fn without(&self, is_gone: impl Fn(&Task) -> bool) -> Self {
        let mut model = self.clone();
        let tasks = model.agents.values_mut().flat_map(|agent| &mut agent.tasks);
        for task in tasks.filter(|task| is_gone(task)) {
            (task.resources, task.gpus) = Default::default();
        }
        model
    }

    pub(super) fn has_victims(&self) -> bool {
        self.tasks().any(|task| self.evicted.contains(&task.name))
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
        let mut chosen = real.evicted.clone();
        // An elastic task that is launched while its gang is being evicted follows it.
        let is_doomed = |task: &&Task| {
            task.rank
                .gang
                .iter()
                .any(|it| before.evicted_gangs.contains(it))
        };
        for task in self.tasks().filter(is_doomed) {
            assert!(
                self.evicted.contains(&task.name),
                "G14: {task:?} outlasts its gang"
            );
            chosen.remove(&task.name);
        }
        for label in BTreeSet::from_iter(chosen.values().copied()) {
            let victims = Vec::from_iter(
                self.tasks()
                    .filter(|task| chosen.get(&task.name) == Some(&label))
                    .cloned(),
            );
            victims
                .iter()
                .for_each(|victim| self.check_victim(label, victim));
            let freed = self.without(|task| self.evicted.contains(&task.name));
            // A later turn can take over the room, or undo what the victims were counted on with.
            let is_alone = before.due().len() == 1;
            assert!(
                !is_alone || freed.has_room(label),
                "G14: request {label} will not fit"
            );
            if is_alone && before.may_have_earmarks().is_empty() && self.quotas.is_empty() {
                self.check_need(label, &victims);
            }
            // It may also count on tasks that were being evicted already.
            let awaited = self.evicted.clone();
            let request = self.requests.get_mut(&label).unwrap();
            request.promise = Some((awaited, self.now)).filter(|_| !before.may_be_outranked(label));
        }
        self.outcome.evicted.clone_from(&real.evicted);
    }

    /// Whether another request could take over the room that this one evicts for.
    fn may_be_outranked(&self, label: Label) -> bool {
        let ask = &self.requests[&label].ask;
        self.due()
            .iter()
            .any(|other| self.may_outrank(&self.requests[other].ask, ask))
    }

    fn check_promises(&mut self, before: &Self) {
        for label in before.due() {
            if before.may_be_outranked(label) {
                self.requests.get_mut(&label).unwrap().promise = None;
            }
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
                assert!(
                    self.waiting(label) < before.waiting(label),
                    "G14: the victims of request {label} are gone"
                );
                self.checked.insert("room kept");
            }
        }
    }

    fn check_victim(&mut self, label: Label, victim: &Task) {
        let ask = &self.requests[&label].ask;
        assert!(victim.rank.preemptible, "G14: {victim:?}");
        let is_of_its_gang = |task: &&Task| {
            victim.rank.is_all_or_none()
                && (&task.framework, &task.rank.gang) == (&victim.framework, &victim.rank.gang)
        };
        assert!(
            self.tasks()
                .filter(is_of_its_gang)
                .all(|task| self.evicted.contains(&task.name)),
            "G14: part of a gang"
        );
        if victim.rank.is_all_or_none() {
            self.evicted_gangs.extend(victim.rank.gang.clone());
        }
        let may_have_borrowed =
            !victim.rank.is_all_or_none() && self.settings.save_up_after.is_some();
        if victim.role != ask.role {
            self.checked.insert("lent");
        } else if !may_have_borrowed {
            assert!(
                victim.rank.priority < ask.rank.priority,
                "G14: {victim:?} for {ask:?}"
            );
            self.checked.insert("lower priority");
        }
    }

    /// Where no earmark is in its way, a request evicts only if it must, and from the lowest priority up.
    fn check_need(&self, label: Label, victims: &[Task]) {
        let ask = &self.requests[&label].ask;
        let has_taken = !self.outcome.rescinded.is_empty();
        assert!(
            has_taken || !self.has_room(label),
            "G14: request {label} had room"
        );
        let is_own_role = victims.iter().all(|it| it.role == ask.role);
        let highest = victims.iter().map(|it| it.rank.priority).max().unwrap();
        if is_own_role
            && self.waiting(label) == 1
            && self.is_plain_for_evictions(victims)
            && !has_taken
        {
            let freed = self
                .without(|task| self.is_easy_victim(label, task) && task.rank.priority < highest);
            assert!(
                !freed.has_room(label),
                "G14: a lower priority would do for request {label}"
            );
        }
    }

    /// A task that the request may evict whatever quota says, and by itself.
    fn is_easy_victim(&self, label: Label, task: &Task) -> bool {
        let (ask, rank) = (&self.requests[&label].ask, &task.rank);
        rank.preemptible
            && !rank.is_all_or_none()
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
            assert!(!freed.has_room(label), "request {label} could evict");
        }
    }
}
