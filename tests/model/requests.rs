//! Random calls with requests among them. The rules leave the allocator some choices here, so the
//! model follows its rounds and checks that each was allowed.

use std::collections::BTreeSet;

use apportion::{AgentOrder, Config, Placement};

use crate::agreement::{BUSY, assert_same_resources, step};
use crate::asking::Asking;
use crate::generate::{Generator, Shape};
use crate::real::Real;
use crate::rules::Model;
use crate::seeds;

const ONLY_REQUESTS: Asking = Asking {
    suppressing: 100,
    preemptible: 0,
};

/// `expected` names the checks that some seed must have had reason to make.
fn follow(asking: Asking, save_up_after: &[f64], expected: &[&str]) {
    let mut checked = BTreeSet::new();
    seeds::for_each(1, |seed| {
        let shape = Shape {
            rounds: 40,
            changes: [1, 1, 4][seed as usize % 3],
            quotas: [0, 0, 2, 6][seed as usize % 4],
            asking: Some(asking),
            ..BUSY
        };
        let mut generator = Generator::new(seed, shape);
        let mut settings = generator.dice.settings();
        settings.placement =
            generator
                .dice
                .one_of(&[Placement::Pack, Placement::Spread, Placement::LeastStranded]);
        settings.save_up_after =
            (!save_up_after.is_empty()).then(|| generator.dice.seconds(save_up_after));
        let config = Config::default().agent_order(AgentOrder::ByName);
        let mut reals = [
            config.clone().threads(1),
            config.threads(2).agents_per_job(1),
        ]
        .map(|it| Real::new(&settings, it));
        let mut model = Model::new(settings, true);
        generator.play(&mut model, |model, call| _ = step(model, &mut reals, call));
        assert_same_resources(&model, &reals[1]);
        checked.append(&mut model.checked);
    });
    let missed = Vec::from_iter(expected.iter().filter(|it| !checked.contains(*it)));
    assert!(
        missed.is_empty() || !seeds::are_many(),
        "no seed reached {missed:?}"
    );
}

#[test]
fn copies_are_dealt_in_fair_order() {
    follow(
        ONLY_REQUESTS,
        &[],
        &[
            "order",
            "hierarchical order",
            "guarantee first",
            "gang",
            "parts",
            "elastic",
            "group",
            "part of a GPU",
            "reservation",
        ],
    );
}

#[test]
fn beside_open_offers() {
    follow(
        Asking {
            suppressing: 15,
            ..ONLY_REQUESTS
        },
        &[],
        &["taken offer"],
    );
}

#[test]
fn with_preemption() {
    follow(
        Asking {
            preemptible: 70,
            ..ONLY_REQUESTS
        },
        &[],
        &["lower priority", "lent", "room kept"],
    );
}

#[test]
fn with_saving_up_preemption_and_open_offers() {
    follow(
        Asking {
            suppressing: 40,
            preemptible: 50,
        },
        &[0.0, 4.0, 15.0],
        &["room kept"],
    );
}
