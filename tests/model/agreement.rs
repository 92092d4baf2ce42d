//! Random calls must have the same outcomes in the model and in every real allocator.

use std::collections::BTreeSet;

use apportion::{AgentOrder, Config};

use crate::calls::{Call, FrameworkCall, Outcome};
use crate::generate::{Generator, Shape};
use crate::real::Real;
use crate::rules::Model;
use crate::seeds;

pub(crate) const BUSY: Shape = Shape {
    agents: 4,
    frameworks: 4,
    rounds: 25,
    changes: 6,
    quotas: 1,
    answered: 70,
    refusals: &[0.0, 0.0, 0.5, 2.0, 5.0, 1000.0],
    realistic: false,
    asking: None,
};

/// Nearly everything is declined for long, so most agents are parked in most rounds.
const QUIET: Shape = Shape {
    rounds: 60,
    changes: 1,
    answered: 95,
    refusals: &[4.0, 9.0, 1000.0, 1000.0, 1000.0],
    ..BUSY
};

pub(crate) const QUOTA: Shape = Shape {
    rounds: 30,
    changes: 2,
    quotas: 8,
    refusals: &[0.0, 3.0, 1000.0, 1000.0],
    ..BUSY
};

/// More agents than one word of a bitmap has, and more frameworks than are retried one by one.
const LARGE: Shape = Shape {
    agents: 70,
    frameworks: 40,
    rounds: 10,
    quotas: 2,
    ..BUSY
};

/// Several words of parked agents.
const WIDE: Shape = Shape {
    agents: 140,
    frameworks: 3,
    rounds: 20,
    changes: 2,
    ..QUIET
};

/// Many rounds with few changes between, so that what the round remembers grows old.
const REALISTIC: Shape = Shape {
    agents: 6,
    frameworks: 14,
    rounds: 45,
    changes: 1,
    quotas: 16,
    answered: 90,
    refusals: &[0.0, 6.0, 1000.0, 1000.0, 1000.0, 1000.0],
    realistic: true,
    asking: None,
};

/// More classes than one word of a bitmap has.
const CROWDED: Shape = Shape {
    frameworks: 50,
    rounds: 20,
    quotas: 30,
    ..REALISTIC
};

/// When one seed is repeated, this prints the calls that lead to its failure.
pub(crate) fn step(model: &mut Model, reals: &mut [Real], call: &Call) -> Outcome {
    if seeds::is_one() {
        println!("{call:?}");
    }
    let outcomes: Vec<Outcome> = reals.iter_mut().map(|real| real.apply(call)).collect();
    if seeds::is_one() && outcomes[0] != Outcome::default() {
        println!("    {:?}", outcomes[0]);
    }
    let expected = model.apply(call, &outcomes[0]);
    for (index, outcome) in outcomes.iter().enumerate() {
        assert_eq!(*outcome, expected, "allocator {index} (left), at {call:?}");
    }
    expected
}

pub(crate) fn assert_same_resources(model: &Model, real: &Real) {
    for (name, agent) in &model.agents {
        let expected = (agent.total.clone(), agent.free());
        assert_eq!(real.resources(name), expected, "total and free of {name}");
    }
}

/// The most that any round of a test has faced.
#[derive(Debug, Default)]
struct Reached {
    classes: usize,
    filters_on_one_agent: usize,
    revived_members: usize,
}

impl Reached {
    fn note_round(&mut self, model: &Model, revived_members: usize) {
        let descriptions = model.frameworks.values().map(|it| &it.description);
        let constraints = descriptions.flat_map(|it| it.constraints.values());
        let classes = BTreeSet::from_iter(constraints.map(|it| format!("{it:?}")));
        let filters = model.agents.values().map(|agent| agent.filters.len());
        self.classes = self.classes.max(classes.len());
        self.filters_on_one_agent = filters.fold(self.filters_on_one_agent, usize::max);
        self.revived_members = self.revived_members.max(revived_members);
    }
}

fn agree(shape: Shape, cost: u64) -> Reached {
    let (mut offers, mut reached) = (0, Reached::default());
    seeds::for_each(cost, |seed| {
        let mut generator = Generator::new(seed, shape);
        let mut model = Model::new(generator.dice.settings(), false);
        let config = Config::default().agent_order(AgentOrder::ByName);
        let mut reals = [
            config.clone().threads(1),
            config.threads(3).agents_per_job(1),
        ]
        .map(|config| Real::new(&model.settings, config));
        let mut revived = 0;
        generator.play(&mut model, |model, call| {
            match call {
                Call::Round => reached.note_round(model, std::mem::take(&mut revived)),
                Call::Framework(name, FrameworkCall::Revive(roles)) if roles.is_empty() => {
                    revived += model.frameworks[name].description.roles.len();
                }
                _ => {}
            }
            offers += step(model, &mut reals, call).offers.len();
        });
        assert_same_resources(&model, &reals[1]);
    });
    assert!(offers > 100 || !seeds::are_many(), "only {offers} offers");
    reached
}

#[test]
fn with_every_feature_at_once() {
    agree(BUSY, 1);
}

#[test]
fn when_little_changes_between_rounds() {
    agree(QUIET, 2);
}

#[test]
fn under_nested_quota() {
    agree(QUOTA, 2);
}

#[test]
fn with_many_agents_and_frameworks() {
    agree(LARGE, 30);
}

#[test]
fn with_many_parked_agents() {
    agree(WIDE, 30);
}

#[test]
fn on_realistic_clusters() {
    let reached = agree(REALISTIC, 10);
    assert!(
        reached.filters_on_one_agent >= 8 || !seeds::are_many(),
        "{reached:?}"
    );
}

#[test]
fn on_realistic_clusters_with_many_classes() {
    let reached = agree(CROWDED, 15);
    assert!(
        reached.classes > 64 && reached.revived_members > 32 || !seeds::are_many(),
        "{reached:?}"
    );
}

/// One allocator is made to revisit every agent, one parks, and one also shares its rounds out.
fn agree_when_shuffled(shape: Shape, cost: u64) {
    let mut visits = [0, 0];
    seeds::for_each(cost, |seed| {
        let mut generator = Generator::new(seed, shape);
        let mut model = Model::new(generator.dice.settings(), true);
        let config = Config::default().seed(seed).threads(1);
        let shared_out = config.clone().threads(4).agents_per_job(2);
        let mut reals =
            [config.clone(), config, shared_out].map(|it| Real::new(&model.settings, it));
        generator.play(&mut model, |model, call| {
            if matches!(call, Call::Round) {
                reals[0].apply(&Call::SetWhitelist(Some(Vec::new())));
                reals[0].apply(&Call::SetWhitelist(model.whitelist.clone()));
            }
            step(model, &mut reals, call);
            if matches!(call, Call::Round) {
                visits = [0, 1].map(|index| visits[index] + reals[index].visited);
            }
        });
    });
    assert!(visits[1] < visits[0] || !seeds::are_many(), "none parked");
}

#[test]
fn neither_parking_nor_threads_change_a_shuffled_round() {
    agree_when_shuffled(QUIET, 3);
    agree_when_shuffled(QUOTA, 3);
    agree_when_shuffled(WIDE, 30);
    agree_when_shuffled(REALISTIC, 15);
}
