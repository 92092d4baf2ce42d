use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::ranking::BATCH;
use super::{Demand, LeastStranded, Supply};
use crate::agent::AgentIndex;
use crate::agent::gpus::is_part;
use crate::framework::constraints::excluding_request;
use crate::{AgentInfo, Constraint, Subject};

fn demand(cpus: i64, gpus: i64) -> Demand {
    Demand {
        cpus: cpus * 1000,
        mem: 0,
        gpus,
        constraints: None,
    }
}

fn only_on(model: u32, demand: Demand) -> Demand {
    let test = Constraint::equals(Subject::Attribute("model".into()), &format!("m{model}"));
    Demand {
        constraints: Some([vec![test]].into()),
        ..demand
    }
}

fn supply(cpus: i64, devices: &[u16]) -> Supply {
    let info = Arc::new(AgentInfo::new("host"));
    Supply {
        cpus: cpus * 1000,
        mem: 0,
        devices: devices.into(),
        shares: true,
        info,
        tie: 0,
    }
}

fn of_model(model: u32, supply: Supply) -> Supply {
    let attributes = format!("model:m{model}").parse().unwrap();
    Supply {
        info: Arc::new(AgentInfo::new("host").with_attributes(attributes)),
        ..supply
    }
}

fn cluster(agents: impl IntoIterator<Item = Supply>, mix: &[Demand]) -> LeastStranded {
    let mut placement = LeastStranded::default();
    for (agent, supply) in (0..).zip(agents) {
        placement.set(AgentIndex(agent), Some(supply));
    }
    mix.iter().for_each(|demand| placement.observe(demand));
    placement
}

fn ranked(placement: &mut LeastStranded, demand: &Demand) -> Vec<(u32, Option<u8>)> {
    placement
        .ranked(demand)
        .map(|(agent, device)| (agent.0, device))
        .collect()
}

#[test]
fn a_part_leaves_a_remainder_that_the_mix_can_use() {
    // The tightest fit leaves 200 and 700, and the other 500 and 400.
    for (typical, device) in [(700, 1), (400, 0)] {
        let mut placement = cluster([supply(8, &[700, 500])], &[demand(0, typical)]);
        assert_eq!(ranked(&mut placement, &demand(0, 300)), [(0, Some(device))]);
    }
}

#[test]
fn cpus_are_taken_where_no_gpu_will_need_them() {
    // One more typical copy would fit either agent afterwards, but only the second could be filled.
    let agents = [supply(32, &[1000; 4]), supply(48, &[1000; 4])];
    let mut placement = cluster(agents, &[demand(8, 1000)]);
    assert_eq!(
        ranked(&mut placement, &demand(16, 0)),
        [(1, None), (0, None)]
    );
}

#[test]
fn a_model_that_others_insist_on_is_used_last() {
    for wanted in [0, 1] {
        let agents = [0, 1].map(|model| of_model(model, supply(8, &[1000])));
        let mut placement = cluster(agents, &[only_on(wanted, demand(1, 1000))]);
        assert_eq!(
            ranked(&mut placement, &demand(1, 1000)),
            [(1 - wanted, None), (wanted, None)]
        );
    }
}

#[test]
fn old_requests_are_forgotten() {
    let mut placement = cluster([supply(8, &[500, 700])], &vec![demand(0, 700); 50_000]);
    assert_eq!(ranked(&mut placement, &demand(0, 300)), [(0, Some(0))]);
    (0..10_000).for_each(|_| placement.observe(&demand(0, 400)));
    assert_eq!(ranked(&mut placement, &demand(0, 300)), [(0, Some(1))]);
}

#[test]
fn ties_go_by_the_agent_order_across_classes() {
    let agents = [(3, 0), (0, 1), (2, 1), (1, 0)].map(|(tie, mem)| Supply {
        tie,
        mem,
        ..supply(8, &[1000])
    });
    let order = ranked(&mut cluster(agents, &[demand(1, 1000)]), &demand(1, 1000));
    assert_eq!(order, [1, 3, 2, 0].map(|agent| (agent, None)));
}

#[test]
fn a_common_constraint_stops_being_tested_agent_by_agent() {
    let agents = (0..10_000).map(|agent| of_model(agent / 9_999, supply(8, &[1000])));
    let rare = only_on(1, demand(1, 1000));
    // Every bit is taken at first, by constraints that are used once.
    let mut mix: Vec<_> = (2..200)
        .map(|model| only_on(model, demand(1, 1000)))
        .collect();
    mix.extend(vec![rare.clone(); 3]);
    let mut placement = cluster(agents, &mix);
    let excluded = [(); 20].map(|()| {
        assert_eq!(ranked(&mut placement, &rare), [(9_999, None)]);
        placement.excluded
    });
    assert_eq!((excluded[0], excluded[19]), (9_999, 0));
}

#[test]
fn extreme_amounts_do_not_overflow() {
    let most = Demand {
        cpus: i64::MAX,
        mem: i64::MAX,
        gpus: i64::MAX,
        constraints: None,
    };
    let agent = Supply {
        cpus: i64::MAX,
        mem: i64::MAX,
        ..supply(0, &[1000; 64])
    };
    let mut placement = cluster([agent], &[most.clone(), demand(0, 1), demand(0, 0)]);
    assert_eq!(ranked(&mut placement, &most), []);
    assert_eq!(ranked(&mut placement, &demand(0, 1)), [(0, Some(0))]);
}

fn fits(supply: &Supply, demand: &Demand) -> bool {
    let devices = || supply.devices.iter().map(|&free| i64::from(free));
    let has_gpus = if is_part(demand.gpus) {
        supply.shares && devices().any(|free| free >= demand.gpus)
    } else {
        devices().filter(|&free| free == 1000).sum::<i64>() >= demand.gpus
    };
    let is_allowed =
        (demand.constraints.iter()).all(|groups| excluding_request(groups, &supply.info).is_none());
    has_gpus && is_allowed && supply.cpus >= demand.cpus && supply.mem >= demand.mem
}

#[test]
fn exactly_the_agents_that_fit_are_ranked_and_always_alike() {
    const SEED: u64 = 7;
    let mut rng = ChaCha8Rng::seed_from_u64(SEED);
    let mut twins = [LeastStranded::default(), LeastStranded::default()];
    let mut agents: Vec<Option<Supply>> = vec![None; 3 * BATCH];
    let mut longest = 0;
    for _ in 0..300 {
        for _ in 0..10 {
            let devices = [(); 3].map(|()| *[0, 200, 500, 1000].choose(&mut rng).unwrap());
            let plain = supply(rng.random_range(0..16), &devices[rng.random_range(0..=3)..]);
            let mut new = of_model(rng.random_range(0..100), plain);
            (new.mem, new.shares, new.tie) =
                (rng.random_range(0..16), rng.random_bool(0.8), rng.random());
            let agent = rng.random_range(0..agents.len());
            if let Some(old) = agents[agent].as_ref().filter(|_| rng.random()) {
                new.info = Arc::clone(&old.info);
            }
            agents[agent] = rng.random_bool(0.9).then_some(new);
            for twin in &mut twins {
                twin.set(AgentIndex(agent as u32), agents[agent].clone());
            }
        }
        let gpus = *[0, 200, 300, 1000, 2000].choose(&mut rng).unwrap();
        let mut wanted = Demand {
            mem: rng.random_range(0..8),
            ..demand(rng.random_range(0..8), gpus)
        };
        if rng.random_bool(0.8) {
            wanted = only_on(rng.random_range(0..100), wanted);
        }
        let [mut found, again] = twins.each_mut().map(|twin| {
            twin.observe(&wanted);
            ranked(twin, &wanted)
        });
        assert_eq!(found, again, "seed {SEED}");
        found.sort_unstable();
        let fitting = (0..)
            .zip(&agents)
            .filter(|(_, supply)| supply.iter().any(|supply| fits(supply, &wanted)));
        assert!(
            found
                .iter()
                .map(|found| found.0)
                .eq(fitting.map(|fitting| fitting.0)),
            "seed {SEED}"
        );
        for &(agent, device) in &found {
            let devices = &agents[agent as usize].as_ref().unwrap().devices;
            let has_room = device.map(|device| i64::from(devices[usize::from(device)]) >= gpus);
            assert_eq!(has_room, is_part(gpus).then_some(true), "seed {SEED}");
        }
        longest = longest.max(found.len());
    }
    assert!(longest > BATCH, "seed {SEED} never needed a second batch");
}
