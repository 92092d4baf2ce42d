//! Random calls must have the same outcomes in the model and in every real allocator.

use apportion::{AgentOrder, Config};

use crate::calls::{Call, Outcome};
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

/// When one seed is repeated, this prints the calls that lead to its failure.
pub(crate) fn step(model: &mut Model, reals: &mut [Real], call: &Call) -> Outcome {
    if !seeds::are_many() {
        println!("{call:?}");
    }
    let outcomes: Vec<Outcome> = reals.iter_mut().map(|real| real.apply(call)).collect();
    let expected = model.apply(call, &outcomes[0]);
    for (index, outcome) in outcomes.iter().enumerate() {
        assert_eq!(*outcome, expected, "allocator {index} (left), at {call:?}");
    }
    if !seeds::are_many() && expected != Outcome::default() {
        println!("    {expected:?}");
    }
    expected
}

fn assert_same_resources(model: &Model, real: &Real) {
    for (name, agent) in &model.agents {
        let expected = (agent.total.clone(), agent.free());
        assert_eq!(real.resources(name), expected, "total and free of {name}");
    }
}

fn agree(shape: Shape, cost: u64) {
    let mut offers = 0;
    seeds::for_each(cost, |seed| {
        let mut generator = Generator::new(seed, shape);
        let mut model = Model::new(generator.dice.settings(), false);
        let config = Config::default().agent_order(AgentOrder::ByName);
        let mut reals = [
            config.clone().threads(1),
            config.threads(3).agents_per_job(1),
        ]
        .map(|config| Real::new(&model.settings, config));
        generator.play(&mut model, |model, call| {
            offers += step(model, &mut reals, call).offers.len();
        });
        assert_same_resources(&model, &reals[1]);
    });
    assert!(offers > 100 || !seeds::are_many(), "only {offers} offers");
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
}
