//! The same calls, made on a real allocator.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use apportion::{
    AgentId, AgentSpec, Allocator, Config, Constraint, Domain, Event, Events, Finding, FrameworkId,
    FrameworkSpec, HoldId, InverseAnswer, InverseOfferId, OfferId, Operation, Part, Refusal,
    Registration, Report, Request, RequestId, Resources, Task, Usage,
};

use crate::calls::{
    self, AgentCall, Ask, Call, Change, Comparison, Description, FrameworkCall, Label, Machine,
    Outcome, Piece, Settings, Step, Test,
};

pub(crate) struct Real {
    allocator: Allocator,
    events: Events,
    now: Instant,
    /// In order of label.
    offers: Vec<(FrameworkId, OfferId)>,
    inverse_offers: Vec<(FrameworkId, InverseOfferId)>,
    requests: Vec<RequestId>,
    /// One for each copy in the offers for requests.
    copies: HashMap<OfferId, Vec<Task>>,
    tasks: HashMap<String, HoldId>,
    /// The tasks that the present call has begun.
    new_tasks: Vec<String>,
    /// Agents that the last round looked at.
    pub(crate) visited: usize,
}

impl Real {
    pub(crate) fn new(settings: &Settings, config: Config) -> Self {
        let mut config = config
            .allocation_interval(settings.interval)
            .min_allocatable(settings.minimum.clone())
            .filter_gpu_resources(settings.filter_gpus)
            .excluded_from_fair_sharing(&settings.excluded)
            .placement(settings.placement)
            .save_up_after(
                settings
                    .save_up_after
                    .unwrap_or(Duration::from_hours(24 * 365)),
            )
            .max_unacknowledged(None);
        if let Some(region) = &settings.region {
            config = config.domain(Domain::new(region, "z1"));
        }
        if let Some(half_life) = settings.share_half_life {
            config = config.share_half_life(half_life);
        }
        if let Some(timeout) = settings.offer_timeout {
            config = config.offer_timeout(timeout);
        }
        let (allocator, events) = Allocator::new(config).unwrap();
        Self {
            allocator,
            events,
            now: Instant::now(),
            offers: Vec::new(),
            inverse_offers: Vec::new(),
            requests: Vec::new(),
            copies: HashMap::new(),
            tasks: HashMap::new(),
            new_tasks: Vec::new(),
            visited: 0,
        }
    }

    pub(crate) fn apply(&mut self, call: &Call) -> Outcome {
        let mut refused = false;
        match call {
            Call::Agent(name, AgentCall::Operate(change, named)) => {
                let (agent, operation) = (self.agent(name), operation(*change, named));
                refused = self.allocator.operate(agent, &operation, self.now).is_err();
            }
            Call::Agent(name, call) => self.change_agent(name, call).unwrap(),
            Call::Framework(name, call) => self.change_framework(name, call).unwrap(),
            Call::Accept(labels, steps, time) => {
                self.accept(labels, steps, Refusal::lasting(*time))
            }
            Call::Decline(label, time) => {
                let ((framework, offer), refusal) = (self.offer(*label), Refusal::lasting(*time));
                refused = (self.allocator.decline(framework, offer, refusal, self.now)).is_err();
            }
            Call::AcceptAll(offers) => refused = !self.accept_all(offers),
            Call::Request(ask) => {
                let framework = self.allocator.find_framework(&ask.framework).unwrap();
                (self.requests).push(
                    self.allocator
                        .request(framework, request(ask), self.now)
                        .unwrap(),
                );
            }
            Call::Withdraw(label) => {
                refused = !self.allocator.withdraw(self.requests[*label as usize - 1])
            }
            Call::Rescind(label) => _ = self.allocator.rescind(self.offer(*label).1).unwrap(),
            Call::AnswerInverse(label, time) => {
                let (framework, offer) = self.inverse_offers[*label as usize - 1];
                let (answer, refusal) = (InverseAnswer::Accept, Refusal::lasting(*time));
                (self.allocator)
                    .answer_inverse_offer(framework, offer, answer, refusal, self.now)
                    .unwrap();
            }
            Call::Finish(task) => _ = self.allocator.release(self.tasks[task]).unwrap(),
            Call::SetWeight(role, weight) => {
                (self.allocator.set_weights([(role.clone(), *weight)])).unwrap();
            }
            Call::SetQuota(role, quota) => {
                refused = (self.allocator.force_quotas([(role.clone(), quota.clone())])).is_err();
            }
            Call::SetWhitelist(hostnames) => {
                let names = hostnames.as_ref().map(|all| all.iter().map(String::as_str));
                (self.allocator).set_whitelist(names.map(Vec::from_iter).as_deref());
            }
            Call::SetPaused(true) => self.allocator.pause(),
            Call::SetPaused(false) => self.allocator.resume(),
            Call::Advance(time) => self.now += *time,
            Call::Round => self.visited = self.allocator.run_round(self.now).visited,
        }
        let copies = self.allocator.requests().map(|it| {
            (
                self.request_label(it.id()),
                (it.waiting() as usize, it.spent() as usize),
            )
        });
        Outcome {
            refused,
            copies: copies.collect(),
            task_gpus: self.take_task_gpus(),
            ..self.read_events()
        }
    }

    fn request_label(&self, id: RequestId) -> Label {
        self.requests.iter().position(|each| *each == id).unwrap() as Label + 1
    }

    fn take_task_gpus(&mut self) -> BTreeMap<String, Vec<u32>> {
        let (mut devices, names) = (BTreeMap::new(), std::mem::take(&mut self.new_tasks));
        let agents = self.allocator.agents().take_while(|_| !names.is_empty());
        for agent in agents.filter(|agent| agent.shares_gpus()) {
            for hold in agent.holds().iter().filter(|hold| !hold.gpus().is_empty()) {
                let name = names.iter().find(|name| self.tasks[*name] == hold.id());
                devices.extend(name.map(|name| (name.clone(), hold.gpus())));
            }
        }
        devices
    }

    fn note_task(&mut self, name: &str, hold: HoldId) {
        self.tasks.insert(name.to_owned(), hold);
        self.new_tasks.push(name.to_owned());
    }

    /// Returns whether it was taken.
    fn accept_all(&mut self, offers: &[(Label, Vec<String>)]) -> bool {
        let launches = offers.iter().map(|(label, _)| {
            let id = self.offer(*label).1;
            (
                id,
                Vec::from_iter(self.copies[&id].iter().cloned().map(Operation::launch)),
            )
        });
        let (framework, launches) = (self.offer(offers[0].0).0, Vec::from_iter(launches));
        let Ok(accepted) = self
            .allocator
            .accept_all(framework, &launches, Refusal::NONE, self.now)
        else {
            return false;
        };
        let names = offers.iter().flat_map(|(_, names)| names);
        for (name, hold) in names.zip(accepted.iter().flat_map(|each| each.holds())) {
            self.note_task(name, hold);
        }
        true
    }

    pub(crate) fn explain(&self, framework: &str, agent: Option<&str>) -> Vec<Finding> {
        let framework = self.allocator.find_framework(framework).unwrap();
        let agent = agent.map(|name| self.agent(name));
        let explanation = self.allocator.explain(framework, agent, self.now);
        explanation.unwrap().findings
    }

    /// The total of an agent, and what is free there.
    pub(crate) fn resources(&self, agent: &str) -> (Resources, Resources) {
        let agent = self.allocator.agent(self.agent(agent)).unwrap();
        (agent.total().clone(), agent.free().clone())
    }

    fn agent(&self, name: &str) -> AgentId {
        self.allocator.find_agent(name).unwrap()
    }

    fn offer(&self, label: Label) -> (FrameworkId, OfferId) {
        self.offers[label as usize - 1]
    }

    fn read_events(&mut self) -> Outcome {
        fn label<Id: PartialEq>(all: &[(FrameworkId, Id)], id: &Id) -> Label {
            all.iter().rposition(|(_, each)| each == id).unwrap() as Label + 1
        }
        let name = |id| self.allocator.framework(id).unwrap().name().to_owned();
        let (mut outcome, mut offers, mut inverse) =
            (Outcome::default(), BTreeMap::new(), BTreeMap::new());
        let mut dealt = BTreeMap::new();
        for event in self.events.try_recv().unwrap() {
            let is_news = match event {
                Event::Offer(it) if let Some(request) = it.request() => {
                    let key = (self.request_label(request), it.agent_name().to_owned());
                    let pieces =
                        Vec::from_iter(it.tasks().zip(it.parts()).map(|(task, part)| Piece {
                            part,
                            resources: task.resources().clone(),
                            gpus: task.gpus(),
                        }));
                    assert_eq!(*it.resources(), pieces.iter().map(|it| &it.resources).sum());
                    self.copies.insert(it.id(), it.tasks().collect());
                    dealt.insert(key.clone(), (it.framework(), it.id()));
                    outcome.dealt.insert(key, pieces).is_none()
                }
                Event::Eviction(it) => {
                    let (task, _) = self
                        .tasks
                        .iter()
                        .find(|(_, hold)| **hold == it.hold)
                        .unwrap();
                    outcome
                        .evicted
                        .insert(task.clone(), self.request_label(it.request))
                        .is_none()
                }
                Event::Offer(it) => {
                    let agent = it.agent_name().to_owned();
                    let key = (agent, name(it.framework()), it.role().clone());
                    offers.insert(key.clone(), (it.framework(), it.id()));
                    if !it.gpus().is_empty() {
                        outcome.offered_gpus.insert(key.clone(), it.gpus());
                    }
                    outcome.offers.insert(key, it.resources().clone()).is_none()
                }
                Event::InverseOffer(it) => {
                    let agent = self.allocator.agent(it.agent).unwrap().name().to_owned();
                    let key = (agent, name(it.framework));
                    inverse.insert(key.clone(), (it.framework, it.id));
                    (outcome.inverse_offers.insert(key, it.unavailability)).is_none()
                }
                Event::Rescind(it) => outcome.rescinded.insert(label(&self.offers, &it.offer)),
                Event::InverseRescind(it) => {
                    (outcome.inverse_rescinded).insert(label(&self.inverse_offers, &it.offer))
                }
                other => panic!("unexpected {other:?}"),
            };
            assert!(is_news, "an event came twice");
        }
        self.offers
            .extend(offers.into_values().chain(dealt.into_values()));
        self.inverse_offers.extend(inverse.into_values());
        outcome
    }

    fn accept(&mut self, labels: &[Label], steps: &[Step], refusal: Refusal) {
        let offers: Vec<_> = labels.iter().map(|&label| self.offer(label).1).collect();
        let operations = steps.iter().map(|step| match step {
            Step::Launch(_, resources) => Operation::launch(Task::new(resources.clone())),
            Step::Change(change, named) => operation(*change, named),
        });
        let (framework, operations) = (self.offer(labels[0]).0, Vec::from_iter(operations));
        let accepted = (self.allocator).accept(framework, &offers, &operations, refusal, self.now);
        for (step, result) in steps.iter().zip(accepted.unwrap().results()) {
            let applied = result.as_ref().unwrap();
            if let Step::Launch(name, _) = step {
                self.note_task(name, applied.holds()[0]);
            }
        }
    }

    fn note_tasks(&mut self, tasks: &[calls::Task], registration: &Registration) {
        for (task, hold) in tasks.iter().zip(registration.holds()) {
            self.note_task(&task.name, *hold);
        }
    }

    fn change_agent(&mut self, name: &str, call: &AgentCall) -> Result<(), apportion::AgentError> {
        let allocator = self.allocator.clone();
        if let AgentCall::Add(machine) = call {
            self.note_tasks(
                &machine.tasks,
                &allocator.add_agent(&agent_spec(name, machine))?,
            );
        }
        let id = self.agent(name);
        match call {
            AgentCall::Add(_) | AgentCall::Operate(..) => {}
            AgentCall::Reregister(machine) => {
                let spec = agent_spec(name, machine);
                self.note_tasks(&machine.tasks, &allocator.reregister_agent(id, &spec)?);
            }
            AgentCall::Remove => _ = allocator.remove_agent(id)?,
            AgentCall::AddUsage(tasks) => {
                self.note_tasks(
                    tasks,
                    &allocator.add_usage(id, tasks.iter().map(usage), self.now)?,
                );
            }
            AgentCall::Report(total) => {
                let agent = allocator.agent(id).unwrap();
                let (epoch, counter) = (agent.version().epoch(), agent.last_report() + 1);
                let report = Report::new(epoch, counter, total.clone());
                allocator.report(id, &report.with_processed(agent.last_operation()))?;
            }
            AgentCall::Estimate(estimate) => _ = allocator.estimate_revocable(id, estimate)?,
            AgentCall::Describe(info) => _ = allocator.describe_agent(id, info.clone())?,
            AgentCall::SetActive(true) => _ = allocator.activate_agent(id)?,
            AgentCall::SetActive(false) => _ = allocator.deactivate_agent(id)?,
            AgentCall::SetUnavailability(window) => {
                _ = allocator.set_unavailability(id, *window)?
            }
        }
        Ok(())
    }

    fn change_framework(
        &self,
        name: &str,
        call: &FrameworkCall,
    ) -> Result<(), apportion::FrameworkError> {
        let (allocator, spec) = (&self.allocator, |it| framework_spec(name, it));
        let id = || allocator.find_framework(name).unwrap();
        match call {
            FrameworkCall::Add(it, active) => {
                (allocator.add_framework(spec(it).with_active(*active))).map(drop)
            }
            FrameworkCall::Update(it) => allocator.update_framework(id(), spec(it)),
            FrameworkCall::Resubscribe(it) => allocator.resubscribe_framework(id(), spec(it)),
            FrameworkCall::Deactivate => allocator.deactivate_framework(id()),
            FrameworkCall::Activate => allocator.activate_framework(id()),
            FrameworkCall::Remove => allocator.remove_framework(id()).map(drop),
            FrameworkCall::Suppress(roles) => allocator.suppress(id(), roles),
            FrameworkCall::Revive(roles) => allocator.revive(id(), roles),
        }
    }
}

pub(crate) fn operation(change: Change, named: &Resources) -> Operation {
    let build = match change {
        Change::Reserve => Operation::reserve,
        Change::Unreserve => Operation::unreserve,
        Change::Create => Operation::create,
        Change::Destroy => Operation::destroy,
    };
    build(named.clone())
}

fn usage(task: &calls::Task) -> Usage {
    let usage = Usage::task(&task.framework, task.role.clone(), task.resources.clone())
        .with_priority(task.rank.priority)
        .with_preemptible(task.rank.preemptible);
    task.rank
        .gang
        .iter()
        .fold(usage, |usage, gang| usage.in_gang(gang))
}

fn agent_spec(name: &str, machine: &Machine) -> AgentSpec {
    AgentSpec::new(name, machine.total.clone())
        .with_info(machine.info.clone())
        .with_shared_gpus(machine.shares_gpus)
        .with_usage(machine.tasks.iter().map(usage))
}

fn request(ask: &Ask) -> Request {
    let further = ask.further.iter().map(|part| {
        Part::new(part.shape.clone())
            .with_count(part.count as u32)
            .with_ports(part.ports)
            .with_constraints(groups(&part.constraints))
    });
    let request = Request::new(ask.role.clone(), ask.shape.clone())
        .with_count(ask.count as u32)
        .with_ports(ask.ports)
        .with_priority(ask.rank.priority)
        .with_preemptible(ask.rank.preemptible)
        .with_gang(ask.rank.gang.is_some())
        .with_constraints(groups(&ask.constraints))
        .with_tolerations(&ask.tolerations)
        .with_parts(further);
    let min_count = ask.min_count.iter().map(|&count| count as u32);
    let request = min_count.fold(request, Request::with_min_count);
    let request = ask
        .rank
        .group
        .as_deref()
        .into_iter()
        .fold(request, Request::in_group);
    let request = ask.same.into_iter().fold(request, Request::with_same);
    ask.apart.into_iter().fold(request, Request::with_apart)
}

fn framework_spec(name: &str, description: &Description) -> FrameworkSpec {
    let mut spec = FrameworkSpec::new(name, description.roles.clone())
        .with_capabilities(description.capabilities.clone())
        .with_suppressed(description.suppressed.clone())
        .with_tolerations(&description.tolerations);
    for (role, alternatives) in &description.minimums {
        spec = spec.with_min_allocatable(role.clone(), alternatives.clone());
    }
    for (role, tests) in &description.constraints {
        spec = spec.with_constraints(role.clone(), groups(tests));
    }
    spec
}

fn groups(tests: &[Vec<Test>]) -> impl Iterator<Item = Vec<Constraint>> {
    tests.iter().map(|it| it.iter().map(constraint).collect())
}

fn constraint(test: &Test) -> Constraint {
    let subject = test.subject.clone();
    let constraint = match &test.comparison {
        Comparison::Exists => Constraint::exists(subject),
        Comparison::Equals(text) => Constraint::equals(subject, text),
        Comparison::OneOf(texts) => Constraint::one_of(subject, texts),
        Comparison::GreaterThan(bound) => Constraint::greater_than(subject, *bound),
        Comparison::Matches(pattern) => Constraint::matches(subject, pattern).unwrap(),
    };
    match test.negated {
        true => constraint.negated(),
        false => constraint,
    }
}
