//! Random calls that make sense in the model's present state.

use std::time::Duration;

use apportion::{
    AgentCapability, AgentInfo, Disk, FrameworkCapability, Persistence, Quota, Reservation,
    ReservationKind, Resource, Resources, Role, Unavailability, Volume, VolumeMode,
};

use crate::asking::Asking;
use crate::calls::{
    AgentCall, Call, Change, Description, FrameworkCall, Machine, Rank, Step, Task,
};
use crate::clusters::Cluster;
use crate::dice::Dice;
use crate::rules::{Agent, Model, Offer};

/// The size and the temper of a run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    pub(crate) agents: usize,
    pub(crate) frameworks: usize,
    pub(crate) rounds: usize,
    /// The most calls between two rounds, apart from answers.
    pub(crate) changes: usize,
    /// Quota requests before the first round.
    pub(crate) quotas: usize,
    /// The percentage of offers that are answered before the next round.
    pub(crate) answered: u32,
    pub(crate) refusals: &'static [f64],
    /// Whether it draws a [`Cluster`], in place of odd machines and frameworks.
    pub(crate) realistic: bool,
    pub(crate) asking: Option<Asking>,
}

type Maker = fn(&mut Generator, &Model) -> Option<Call>;

/// Each kind of call, and its weight.
const MAKERS: [(Maker, usize); 16] = [
    (Generator::add_agent, 3),
    (Generator::change_agent, 6),
    (Generator::plan_maintenance, 2),
    (Generator::operate, 5),
    (Generator::add_framework, 4),
    (Generator::change_framework, 6),
    (Generator::suppress_or_revive, 8),
    (Generator::finish, 10),
    (Generator::answer_inverse, 4),
    (Generator::end_offer, 2),
    (Generator::set_weight, 2),
    (Generator::set_quota, 3),
    (Generator::set_whitelist, 1),
    (Generator::set_paused, 1),
    (Generator::advance, 6),
    (Generator::advance, 4),
];

pub(crate) struct Generator {
    pub(crate) dice: Dice,
    pub(crate) shape: Shape,
    cluster: Option<Cluster>,
    /// Each run leaves some kinds of call out, so that the others build up rarer states.
    makers: Vec<Maker>,
    names_given: usize,
}

impl Generator {
    pub(crate) fn new(seed: u64, shape: Shape) -> Self {
        let mut dice = Dice::new(seed);
        let kinds = dice.some_of(75, MAKERS).into_iter();
        let makers = kinds.flat_map(|(maker, weight)| vec![maker; weight]);
        Self {
            makers: makers.collect(),
            cluster: shape
                .realistic
                .then(|| Cluster::new(&mut dice, shape.frameworks)),
            dice,
            shape,
            names_given: 0,
        }
    }

    /// Plays a whole run. `apply` must apply each call to the model.
    pub(crate) fn play(&mut self, model: &mut Model, mut apply: impl FnMut(&mut Model, &Call)) {
        let mut setup: Vec<Maker> = vec![Self::add_agent; self.shape.agents];
        setup.extend(vec![Self::add_framework as Maker; self.shape.frameworks]);
        setup.extend(vec![Self::set_quota as Maker; self.shape.quotas]);
        let mut makers = setup;
        for _ in 0..self.shape.rounds {
            while !makers.is_empty() {
                let maker = makers.swap_remove(self.dice.below(makers.len()));
                maker(self, model).inspect(|call| apply(model, call));
            }
            for call in self.before_round(model) {
                apply(model, &call);
            }
            apply(model, &Call::Round);
            let outstanding = model.agents.values().flat_map(|agent| &agent.offers);
            for _ in self
                .dice
                .some_of(self.shape.answered, outstanding.map(drop))
            {
                makers.push(Self::answer);
            }
            for _ in 0..self.dice.below(self.shape.changes + 1) {
                makers.extend(self.dice.any(self.makers.clone()));
            }
            if self.shape.asking.is_some() {
                let more: [Maker; 7] = [
                    Self::ask,
                    Self::ask,
                    Self::withdraw,
                    Self::finish,
                    Self::finish,
                    Self::end_victim,
                    Self::advance,
                ];
                makers.extend(self.dice.some_of(45, more));
            }
        }
    }

    /// Calls that most frameworks make at once.
    fn before_round(&mut self, model: &Model) -> Vec<Call> {
        let (percent, call) = match self.shape.asking {
            Some(asking) => (asking.suppressing, FrameworkCall::Suppress(Vec::new())),
            None if self.shape.realistic && self.dice.chance(5) => {
                (90, FrameworkCall::Revive(Vec::new()))
            }
            None => return Vec::new(),
        };
        let names = self
            .dice
            .some_of(percent, model.frameworks.keys())
            .into_iter();
        names
            .map(|name| Call::Framework(name.clone(), call.clone()))
            .collect()
    }

    fn role(&mut self) -> Role {
        match &self.cluster {
            Some(cluster) => cluster.role(&mut self.dice),
            None => self.dice.role(),
        }
    }

    fn total(&mut self) -> Resources {
        match &self.cluster {
            Some(cluster) => cluster.total(&mut self.dice),
            None if self.shape.asking.is_some() => self.total_with_gpus(),
            None => self.dice.total(),
        }
    }

    fn info(&mut self) -> AgentInfo {
        match self.cluster {
            Some(_) => Cluster::info(&mut self.dice),
            None => self.dice.info(),
        }
    }

    fn description(&mut self) -> Description {
        match &self.cluster {
            Some(cluster) => cluster.description(&mut self.dice),
            None => self.dice.description(),
        }
    }

    pub(crate) fn new_name(&mut self, prefix: &str) -> String {
        self.names_given += 1;
        format!("{prefix}{}", self.names_given)
    }

    /// Names come from a small stock, so that they return after a removal.
    fn vacant_name(
        &mut self,
        prefix: &str,
        usual: usize,
        is_taken: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let names = (0..usual + 3).map(|number| format!("{prefix}{number}"));
        self.dice.any(names.filter(|name| !is_taken(name)))
    }

    pub(crate) fn refusal(&mut self) -> Duration {
        self.dice.seconds(self.shape.refusals)
    }

    fn machine(&mut self, total: Resources) -> Machine {
        let (mut left, mut tasks) = (total.clone(), Vec::new());
        while self.dice.chance(30) {
            let role = self.role();
            let is_usable =
                |it: &Resource| it.reservation_role().is_none_or(|it| role.is_within(it));
            let resources = self.dice.part(&left.filter(is_usable));
            left -= &resources.unshared();
            tasks.push(Task {
                name: self.new_name("t"),
                framework: format!("f{}", self.dice.below(self.shape.frameworks + 3)),
                role,
                resources,
                rank: self
                    .shape
                    .asking
                    .map_or_else(Rank::default, |asking| self.rank(asking)),
                gpus: Vec::new(),
            });
        }
        tasks.retain(|task| !task.resources.is_empty());
        let info = self.info();
        let shares_gpus = self.shape.asking.is_some() && self.dice.chance(60);
        Machine {
            total,
            info,
            tasks,
            shares_gpus,
        }
    }

    fn add_agent(&mut self, model: &Model) -> Option<Call> {
        let name = self.vacant_name("a", self.shape.agents, |it| model.agents.contains_key(it))?;
        let total = self.total();
        Some(Call::Agent(name, AgentCall::Add(self.machine(total))))
    }

    fn change_agent(&mut self, model: &Model) -> Option<Call> {
        let (name, agent) = self.dice.any(&model.agents)?;
        let total = match self.dice.below(3) {
            0 => agent.total.clone(),
            1 => &agent.total - &self.dice.part(&agent.total),
            _ => self.total(),
        };
        let call = match self.dice.below(12) {
            9.. => {
                // It can take more cpus than there are.
                let unused = agent
                    .unused()
                    .filter(|it| !it.is_volume() && it.name() != "gpus");
                AgentCall::AddUsage(self.machine(&unused + &"cpus:1".parse().unwrap()).tasks)
            }
            0 => AgentCall::Remove,
            1 => AgentCall::Reregister(self.machine(total)),
            2 | 3 => AgentCall::Report(total),
            4 | 5 => AgentCall::Estimate(self.dice.estimate()),
            6 => AgentCall::Describe(self.info()),
            _ => AgentCall::SetActive(!agent.active),
        };
        Some(Call::Agent(name.clone(), call))
    }

    fn plan_maintenance(&mut self, model: &Model) -> Option<Call> {
        let name = self.dice.any(model.agents.keys())?.clone();
        let window = Unavailability::new(self.dice.below(9) as i64, None);
        let window = self.dice.chance(80).then_some(window);
        Some(Call::Agent(name, AgentCall::SetUnavailability(window)))
    }

    /// A valid change to one entry of `pool`. A framework reserves only for the role of its offer.
    fn change(
        &mut self,
        agent: &Agent,
        pool: &Resources,
        (role, may_share): (&Role, bool),
    ) -> Option<(Change, Resources)> {
        let entries = pool.iter().filter(|entry| !entry.is_revocable());
        let entry = self.dice.any(entries.filter(|it| it.name() != "gpus"))?;
        let (slice, top) = (self.dice.slice(&entry), entry.reservations().last());
        let (change, named) = match top {
            _ if entry.is_volume() => (Change::Destroy, entry.clone()),
            Some(_) if entry.name() == "disk" && self.dice.chance(80) => {
                let disk = (slice.disk().cloned().unwrap_or_else(Disk::default))
                    .with_persistence(Persistence::new(&self.new_name("v")))
                    .with_volume(Volume::new("data", VolumeMode::ReadWrite));
                let volume = slice.to_builder().disk(disk);
                let is_shared = may_share && self.dice.chance(70);
                (Change::Create, volume.shared(is_shared).build().ok()?)
            }
            Some(top) if top.kind() == ReservationKind::Dynamic && self.dice.chance(50) => {
                (Change::Unreserve, slice)
            }
            _ => {
                let reservation = Reservation::new(ReservationKind::Dynamic, role.clone());
                let reserved = slice.to_builder().reservation(reservation);
                (Change::Reserve, reserved.build().ok()?)
            }
        };
        let is_nested = named.reservation_role().is_some_and(Role::is_nested);
        let is_supported = (!is_nested || agent.info.has(AgentCapability::HierarchicalRole))
            && (!named.is_refined() || agent.info.has(AgentCapability::ReservationRefinement));
        let named = Resources::from(named);
        (is_supported && !named.is_empty()).then_some((change, named))
    }

    /// It draws on the whole total, so it is refused where tasks are in the way.
    fn operate(&mut self, model: &Model) -> Option<Call> {
        let ((name, agent), role) = (self.dice.any(&model.agents)?, self.role());
        let (change, named) = self.change(agent, &agent.total, (&role, true))?;
        Some(Call::Agent(name.clone(), AgentCall::Operate(change, named)))
    }

    fn add_framework(&mut self, model: &Model) -> Option<Call> {
        let is_taken = |name: &str| model.frameworks.contains_key(name);
        let name = self.vacant_name("f", self.shape.frameworks, is_taken)?;
        let call = FrameworkCall::Add(self.description(), self.dice.chance(90));
        Some(Call::Framework(name, call))
    }

    fn change_framework(&mut self, model: &Model) -> Option<Call> {
        let (name, framework) = self.dice.any(&model.frameworks)?;
        let call = match self.dice.below(8) {
            0 => FrameworkCall::Remove,
            1 => FrameworkCall::Resubscribe(self.description()),
            2 | 3 => FrameworkCall::Update(self.description()),
            4 => {
                let mut description = framework.description.clone();
                description.suppressed.pop_first();
                FrameworkCall::Update(description)
            }
            5 if framework.active => FrameworkCall::Deactivate,
            _ => FrameworkCall::Activate,
        };
        Some(Call::Framework(name.clone(), call))
    }

    fn suppress_or_revive(&mut self, model: &Model) -> Option<Call> {
        let (name, framework) = self.dice.any(&model.frameworks)?;
        let roles = self.dice.some_of(40, framework.description.roles.clone());
        let call = match self.dice.chance(30) {
            true => FrameworkCall::Suppress(roles),
            false => FrameworkCall::Revive(roles),
        };
        Some(Call::Framework(name.clone(), call))
    }

    fn any_offer<'a>(&mut self, model: &'a Model) -> Option<(&'a Agent, &'a Offer)> {
        let agents = model.agents.values().filter(|it| !it.offers.is_empty());
        let agent = self.dice.any(agents)?;
        Some((agent, self.dice.any(&agent.offers)?))
    }

    fn answer(&mut self, model: &Model) -> Option<Call> {
        let (agent, first) = self.any_offer(model)?;
        if let Some(request) = first.request {
            return Some(self.answer_requested(model, first, request));
        }
        if self
            .dice
            .chance(self.cluster.as_ref().map_or(60, Cluster::declines))
        {
            return Some(Call::Decline(first.label, self.refusal()));
        }
        let alike = |it: &&Offer| {
            (&it.framework, &it.role, it.request) == (&first.framework, &first.role, None)
        };
        let offers: Vec<&Offer> = agent.offers.iter().filter(alike).collect();
        let mut pool: Resources = offers.iter().map(|offer| &offer.resources).sum();
        let capabilities = &model.frameworks[&first.framework].description.capabilities;
        let may_share = capabilities.contains(&FrameworkCapability::SharedResources);
        let mut steps = Vec::new();
        while self.dice.chance(30) {
            if let Some((change, named)) = self.change(agent, &pool, (&first.role, may_share)) {
                let (consumed, produced) = change.sides(&named);
                let (rest, destroyed) = (&pool - &consumed, consumed.shared());
                if !agent.runs(&destroyed) && !rest.overlaps(&destroyed) {
                    pool = &rest + &produced;
                    steps.push(Step::Change(change, named));
                }
            }
        }
        for _ in 0..self.dice.one_of(&[0, 1, 1, 1, 2]) {
            let task = self.dice.part(&pool);
            pool -= &task.unshared();
            steps.extend((!task.is_empty()).then(|| Step::Launch(self.new_name("t"), task)));
        }
        let labels = offers.iter().map(|offer| offer.label).collect();
        Some(Call::Accept(labels, steps, self.refusal()))
    }

    /// Rescinds an offer, or declines an earlier one, which may well have ended.
    fn end_offer(&mut self, model: &Model) -> Option<Call> {
        let label = self.any_offer(model)?.1.label;
        Some(match self.dice.chance(50) {
            true => Call::Rescind(label),
            false => Call::Decline(1 + self.dice.below(label as usize) as u64, self.refusal()),
        })
    }

    fn answer_inverse(&mut self, model: &Model) -> Option<Call> {
        let offers = model.agents.values().flat_map(|it| &it.inverse_offers);
        let label = self.dice.any(offers)?.label;
        Some(Call::AnswerInverse(label, self.refusal()))
    }

    fn finish(&mut self, model: &Model) -> Option<Call> {
        let tasks = model.agents.values().flat_map(|agent| &agent.tasks);
        Some(Call::Finish(self.dice.any(tasks)?.name.clone()))
    }

    fn set_weight(&mut self, _: &Model) -> Option<Call> {
        let role = self.role();
        let role = role
            .parent()
            .filter(|_| self.dice.chance(40))
            .unwrap_or(role);
        Some(Call::SetWeight(
            role,
            self.dice.one_of(&[0.5, 1.0, 2.0, 3.0]),
        ))
    }

    fn set_quota(&mut self, model: &Model) -> Option<Call> {
        let mut role = self.role();
        while let Some(parent) = role.parent()
            && !model.quotas.contains_key(&parent)
            && self.dice.chance(if self.shape.realistic { 15 } else { 70 })
        {
            role = parent;
        }
        let quota = match &self.cluster {
            _ if self.dice.chance(12) => Quota::default(),
            Some(cluster) => cluster.quota(&mut self.dice, &role),
            None => self.dice.quota(&role, self.shape.agents),
        };
        Some(Call::SetQuota(role, quota))
    }

    fn set_whitelist(&mut self, model: &Model) -> Option<Call> {
        let hostnames = self.dice.some_of(60, (0..4).map(|it| format!("h{it}")));
        let hostnames = model.whitelist.is_none().then_some(hostnames);
        Some(Call::SetWhitelist(hostnames))
    }

    fn set_paused(&mut self, model: &Model) -> Option<Call> {
        Some(Call::SetPaused(!model.paused && self.dice.chance(25)))
    }

    fn advance(&mut self, _: &Model) -> Option<Call> {
        Some(Call::Advance(
            self.dice.seconds(&[0.25, 1.0, 1.0, 2.0, 5.0]),
        ))
    }
}
