//! Every call but the round.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use apportion::{Resources, Role};

use super::{Agent, Amounts, Filter, Framework, InverseOffer, Model, Offer};
use crate::calls::{
    AgentCall, Call, Change, Description, FrameworkCall, Label, Machine, Outcome, Rank, Step, Task,
};

const OPERATOR_REFUSAL: Duration = Duration::from_secs(5);

impl Agent {
    fn new(machine: &Machine) -> Self {
        Self {
            total: machine.total.clone(),
            info: machine.info.clone(),
            active: true,
            tasks: machine.tasks.clone(),
            offers: Vec::new(),
            filters: Vec::new(),
            declines: Vec::new(),
            shares_gpus: machine.shares_gpus,
            unavailability: None,
            inverse_offers: Vec::new(),
            inverse_filters: BTreeMap::new(),
        }
    }

    pub(super) fn rescind(&mut self, outcome: &mut Outcome, doomed: impl Fn(&Offer) -> bool) {
        let ended = self.offers.extract_if(.., |offer| doomed(offer));
        outcome.rescinded.extend(ended.map(|offer| offer.label));
    }

    pub(super) fn rescind_inverse(
        &mut self,
        outcome: &mut Outcome,
        doomed: impl Fn(&InverseOffer) -> bool,
    ) {
        let ended = self.inverse_offers.extract_if(.., |offer| doomed(offer));
        (outcome.inverse_rescinded).extend(ended.map(|offer| offer.label));
    }

    fn withdraw(&mut self, outcome: &mut Outcome) {
        self.rescind(outcome, |_| true);
        self.rescind_inverse(outcome, |_| true);
    }

    fn set_total(&mut self, outcome: &mut Outcome, total: Resources) {
        if total.non_revocable() != self.total.non_revocable() {
            self.rescind(outcome, |_| true);
        } else if total != self.total {
            self.rescind(outcome, |offer| offer.resources.has_revocable());
        }
        self.total = total;
    }

    fn describe(&mut self, outcome: &mut Outcome, info: &apportion::AgentInfo) {
        if info.attributes() != self.info.attributes() {
            self.filters.clear();
            self.inverse_filters.clear();
        }
        if *info != self.info {
            self.rescind(outcome, |_| true);
        }
        self.info = info.clone();
    }

    fn refuse(&mut self, offer: Offer, until: Option<Duration>) {
        if let Some(until) =
            until.filter(|_| !offer.resources.is_empty() && offer.request.is_none())
        {
            self.filters.push(Filter {
                framework: offer.framework,
                role: offer.role,
                refused: offer.resources,
                until,
            });
        }
    }

    /// Runs a framework's steps, which must all be valid, and leaves in the offer what it refuses.
    fn spend(&mut self, outcome: &mut Outcome, offer: &mut Offer, steps: &[Step]) {
        let (mut pool, mut shared_in_use) = (offer.resources.clone(), Resources::new());
        for step in steps {
            match step {
                Step::Launch(name, resources) => {
                    let taken = resources - &shared_in_use;
                    pool -= &taken;
                    shared_in_use += &taken.shared();
                    self.tasks.push(Task {
                        name: name.clone(),
                        framework: offer.framework.clone(),
                        role: offer.role.clone(),
                        resources: resources.clone(),
                        rank: Rank::default(),
                        gpus: Vec::new(),
                    });
                }
                Step::Change(change, named) => {
                    let (consumed, produced) = change.sides(named);
                    pool = &(&pool - &consumed) + &produced;
                    self.total = &(&self.total - &consumed) + &produced;
                    self.rescind(outcome, |it| it.resources.overlaps(&consumed.shared()));
                }
            }
        }
        let fresh = &pool - &offer.resources;
        offer.resources = &pool - &fresh;
    }

    /// The rules leave open which offers go, so `picked` says, and must be a fair choice.
    fn operate(
        &mut self,
        outcome: &mut Outcome,
        (change, named): (Change, &Resources),
        picked: &BTreeSet<Label>,
        until: Option<Duration>,
    ) {
        let (consumed, produced) = change.sides(named);
        let destroyed = consumed.shared();
        if !self.unused().contains(&consumed) || self.runs(&destroyed) {
            return outcome.refused = true;
        }
        let needed = &(&consumed - &self.free()) + &destroyed;
        let is_doomed = |offer: &Offer| {
            picked.contains(&offer.label) && offer.resources.overlaps(&needed)
                || offer.resources.overlaps(&destroyed)
        };
        for offer in self.offers.clone().into_iter().filter(is_doomed) {
            self.refuse(offer, until);
        }
        self.rescind(outcome, is_doomed);
        assert!(self.free().contains(&consumed), "too few offers went");
        self.total = &(&self.total - &consumed) + &produced;
    }
}

impl Model {
    /// `real` settles only what the rules leave open: which offers make room for quota or an operator,
    /// where copies go, which devices tasks get, and which are evicted.
    pub(crate) fn apply(&mut self, call: &Call, real: &Outcome) -> Outcome {
        self.excuse_promises(call);
        match call {
            Call::Agent(name, call) => self.change_agent(name, call, real),
            Call::Framework(name, call) => self.change_framework(name, call),
            Call::Accept(labels, steps, refusal) => self.accept(labels, steps, *refusal),
            Call::AcceptAll(offers) => self.accept_all(offers),
            Call::Decline(label, refusal) => self.accept(&[*label], &[], *refusal),
            Call::Request(ask) => self.request(ask),
            Call::Withdraw(label) => self.outcome.refused = self.requests.remove(label).is_none(),
            Call::Rescind(label) => self.rescind(|offer| offer.label == *label),
            Call::AnswerInverse(label, refusal) => self.answer_inverse(*label, *refusal),
            Call::Finish(name) => (self.agents.values_mut())
                .for_each(|agent| agent.tasks.retain(|task| task.name != *name)),
            Call::SetWeight(role, weight) => {
                let before = self.weights.insert(role.clone(), *weight).unwrap_or(1.0);
                let moves_shares = before != *weight && self.counters.has_members(role);
                self.rescind(|_| moves_shares);
            }
            Call::SetQuota(role, quota) if self.quotas.get(role) == Some(quota) => {}
            Call::SetQuota(role, quota) => match self.try_quota(role, quota) {
                true => self.rescind(|offer| real.rescinded.contains(&offer.label)),
                false => self.outcome.refused = true,
            },
            Call::SetWhitelist(hostnames) => self.whitelist.clone_from(hostnames),
            Call::SetPaused(paused) => self.paused = *paused,
            Call::Advance(time) => self.advance(*time),
            Call::Round => self.run_round(real),
        }
        self.update_memberships();
        self.update_requests();
        self.follow_devices(real);
        std::mem::take(&mut self.outcome)
    }

    pub(super) fn rescind(&mut self, doomed: impl Fn(&Offer) -> bool) {
        for agent in self.agents.values_mut() {
            agent.rescind(&mut self.outcome, &doomed);
        }
    }

    fn advance(&mut self, time: Duration) {
        self.now += time;
        for agent in self.agents.values_mut() {
            agent.filters.retain(|filter| filter.until > self.now);
            agent.declines.retain(|(_, until)| *until > self.now);
            agent.inverse_filters.retain(|_, until| *until > self.now);
        }
    }

    fn filter_end(&self, refusal: Duration) -> Option<Duration> {
        (!refusal.is_zero()).then(|| self.now + refusal.max(self.settings.interval))
    }

    fn accept(&mut self, labels: &[Label], steps: &[Step], refusal: Duration) {
        let until = self.filter_end(refusal);
        for agent in self.agents.values_mut() {
            let named = agent.offers.extract_if(.., |it| labels.contains(&it.label));
            let pooled = named.reduce(|mut pool, offer| {
                pool.resources += &offer.resources;
                pool
            });
            if let Some(mut pool) = pooled {
                for step in steps {
                    if let Step::Launch(_, bag) = step {
                        self.recent_use
                            .launch(&pool.role, Amounts::of(bag), self.now);
                    }
                }
                agent.spend(&mut self.outcome, &mut pool, steps);
                agent.declines.extend(pool.request.zip(until));
                return agent.refuse(pool, until);
            }
        }
        self.outcome.refused = true;
    }

    fn answer_inverse(&mut self, label: Label, refusal: Duration) {
        for agent in self.agents.values_mut() {
            for offer in agent.inverse_offers.extract_if(.., |it| it.label == label) {
                if !refusal.is_zero() {
                    (agent.inverse_filters).insert(offer.framework, self.now + refusal);
                }
            }
        }
    }

    /// Existing usage counts once for each agent, framework and role.
    fn book(&mut self, is_new: impl Fn(&str, &Task) -> bool) {
        self.update_memberships();
        let mut events = BTreeSet::new();
        for (name, agent) in &self.agents {
            let known =
                (agent.tasks.iter()).filter(|it| self.frameworks.contains_key(&it.framework));
            let new = known.filter(|task| is_new(name, task));
            events.extend(new.map(|task| (name, &task.role, &task.framework)));
        }
        for (_, role, framework) in events {
            self.counters.count(role, framework);
        }
    }

    fn change_agent(&mut self, name: &str, call: &AgentCall, real: &Outcome) {
        let until = self.filter_end(OPERATOR_REFUSAL);
        if let AgentCall::Add(machine) = call {
            self.agents.insert(name.to_owned(), Agent::new(machine));
        }
        let (agent, outcome) = (self.agents.get_mut(name).unwrap(), &mut self.outcome);
        match call {
            AgentCall::Add(_) => self.book(|agent, _| agent == name),
            AgentCall::Reregister(machine) => {
                agent.withdraw(outcome);
                agent.inverse_filters.clear();
                agent.describe(outcome, &machine.info);
                (agent.total, agent.tasks) = (machine.total.clone(), machine.tasks.clone());
                (agent.active, agent.shares_gpus) = (true, machine.shares_gpus);
                self.book(|agent, _| agent == name);
            }
            AgentCall::Remove => self.agents.remove(name).unwrap().withdraw(outcome),
            AgentCall::AddUsage(tasks) => {
                agent.rescind(outcome, |_| true);
                agent.tasks.extend_from_slice(tasks);
                self.book(|_, task| tasks.iter().any(|new| new.name == task.name));
            }
            AgentCall::Report(total) => agent.set_total(outcome, total.clone()),
            AgentCall::Estimate(estimate) => {
                let total = &agent.total.non_revocable() + &estimate.as_revocable();
                agent.set_total(outcome, total);
            }
            AgentCall::Describe(info) => agent.describe(outcome, info),
            AgentCall::SetActive(active) => {
                if agent.active && !active {
                    agent.withdraw(outcome);
                }
                agent.active = *active;
            }
            AgentCall::SetUnavailability(window) if *window == agent.unavailability => {}
            AgentCall::SetUnavailability(window) => {
                agent.withdraw(outcome);
                agent.inverse_filters.clear();
                agent.unavailability = *window;
            }
            AgentCall::Operate(change, named) => {
                agent.operate(outcome, (*change, named), &real.rescinded, until);
            }
        }
    }

    fn change_framework(&mut self, name: &str, call: &FrameworkCall) {
        match call {
            FrameworkCall::Add(description, active) => {
                let (description, active) = (description.clone(), *active);
                (self.frameworks).insert(
                    name.to_owned(),
                    Framework {
                        description,
                        active,
                    },
                );
                self.book(|_, task| task.framework == name);
            }
            FrameworkCall::Update(description) => self.redescribe(name, description),
            FrameworkCall::Resubscribe(description) => {
                self.withdraw(name);
                self.redescribe(name, description);
                self.framework(name).active = true;
            }
            FrameworkCall::Activate => self.framework(name).active = true,
            FrameworkCall::Deactivate => self.deactivate(name),
            FrameworkCall::Remove => {
                self.deactivate(name);
                self.frameworks.remove(name);
                for agent in self.agents.values_mut() {
                    agent.tasks.retain(|task| task.framework != name);
                }
            }
            FrameworkCall::Suppress(roles) => {
                let description = &mut self.framework(name).description;
                description.suppressed.extend(or_all(roles, description));
            }
            FrameworkCall::Revive(roles) => {
                let description = &mut self.framework(name).description;
                let roles = or_all(roles, description);
                description.suppressed.retain(|role| !roles.contains(role));
                self.clear_filters(name, |role| roles.contains(role));
            }
        }
    }

    fn framework(&mut self, name: &str) -> &mut Framework {
        self.frameworks.get_mut(name).unwrap()
    }

    /// Whatever clears offer filters of a framework also clears all its inverse-offer filters.
    fn clear_filters(&mut self, name: &str, is_cleared: impl Fn(&Role) -> bool) {
        for agent in self.agents.values_mut() {
            (agent.filters).retain(|filter| filter.framework != name || !is_cleared(&filter.role));
            agent.inverse_filters.remove(name);
            agent.declines.retain(|(request, _)| {
                let ask = self.requests.get(request).map(|it| &it.ask);
                ask.is_some_and(|ask| ask.framework != name || !is_cleared(&ask.role))
            });
        }
    }

    fn withdraw(&mut self, name: &str) {
        for agent in self.agents.values_mut() {
            agent.rescind(&mut self.outcome, |offer| offer.framework == name);
            agent.rescind_inverse(&mut self.outcome, |offer| offer.framework == name);
        }
    }

    fn deactivate(&mut self, name: &str) {
        self.withdraw(name);
        self.clear_filters(name, |_| true);
        self.framework(name).active = false;
    }

    fn redescribe(&mut self, name: &str, new: &Description) {
        let old = std::mem::replace(&mut self.framework(name).description, new.clone());
        self.rescind(|offer| offer.framework == name && !new.roles.contains(&offer.role));
        self.clear_filters(name, |role| {
            !new.roles.contains(role)
                || old.suppressed.contains(role) && !new.suppressed.contains(role)
        });
    }
}

fn or_all(roles: &[Role], description: &Description) -> Vec<Role> {
    match roles {
        [] => description.roles.clone(),
        roles => roles.to_vec(),
    }
}
