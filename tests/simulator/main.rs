//! A seeded simulation of a master, its agents, frameworks and operators on a faulty network.
//!
//! `SIMULATOR_FIRST_SEED` and `SIMULATOR_SEEDS` choose the runs:
//!
//! ```text
//! SIMULATOR_SEEDS=100000 cargo test --profile sweep --no-default-features --test simulator every_seed
//! ```

mod agents;
mod answers;
#[expect(dead_code, reason = "each test binary uses a part of it")]
#[path = "../support/bags.rs"]
mod bags;
mod books;
mod calm;
mod evictions;
mod failover;
mod fitting;
mod gangs;
mod launches;
mod machine;
mod network;
mod operators;
mod requests;
mod rounds;
mod serving;
mod taints;
mod ties;
mod timing;
mod wishes;
mod workload;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use world::{Outcome, Plant, Settings};

fn from_environment(name: &str, default: u64) -> u64 {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is not a whole number: {text:?}"))
    };
    std::env::var(name).map_or(default, parse)
}

/// A broken guarantee is a panic whose message starts with its name.
fn try_run(seed: u64, settings: Settings) -> Result<Outcome, String> {
    catch_unwind(|| world::run(seed, settings)).map_err(|panic| match panic.downcast::<String>() {
        Ok(message) => *message,
        Err(panic) => panic
            .downcast_ref::<&str>()
            .unwrap_or(&"no message")
            .to_string(),
    })
}

fn run(seed: u64, settings: Settings) -> Outcome {
    try_run(seed, settings).unwrap_or_else(|broken| panic!("seed {seed}: {broken}"))
}

#[test]
fn every_seed_keeps_the_guarantees_and_settles() {
    let first = from_environment("SIMULATOR_FIRST_SEED", 0);
    let seeds = from_environment("SIMULATOR_SEEDS", 20);
    let mut seen = BTreeMap::<_, u64>::new();
    let mut failures = Vec::new();
    for seed in (first..=u64::MAX).take(seeds as usize) {
        match try_run(seed, Settings::default()) {
            Ok(outcome) => {
                for (what, count) in outcome.seen {
                    *seen.entry(what).or_default() += count;
                }
            }
            Err(broken) => failures.push(format!("seed {seed}: {broken}")),
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
    println!("{seeds} seeds from {first}: {seen:#?}");
}

#[test]
#[ignore = "a long sweep of seeds, which .ci/run makes"]
fn the_faults_reach_the_rare_paths() {
    let mut unseen = vec![
        "abandoned claim",
        "apart across a failover",
        "apart from its group",
        "back-pressure",
        "backfill",
        "call inside a round",
        "copy of a part",
        "displaced offer",
        "dropped operation",
        "elastic copy",
        "elastic copy apart",
        "elastic copy in its rack",
        "elastic task evicted singly",
        "elastic task evicted with its gang",
        "eviction",
        "eviction by fair share",
        "eviction by guarantee",
        "eviction by priority",
        "eviction of a borrower",
        "failover",
        "failover from snapshots",
        "gang broken",
        "gang committed",
        "gang launched",
        "gang refused",
        "grant in a subrole",
        "grant under a limit",
        "launch too late",
        "new taint under a task",
        "offer before maintenance",
        "offer never shown",
        "offer taken",
        "overrun",
        "part of a GPU",
        "pooled offers",
        "recent use restored",
        "recharged task",
        "refused report",
        "repeated release",
        "request ended with its gang",
        "room kept",
        "saving up",
        "stale claim",
        "stale offer",
        "start kept",
        "taint tolerated",
        "taint tolerated by a request",
        "timeout",
        "victim that never ends",
    ];
    for seed in 0..1000 {
        let seen = run(seed, Settings::default()).seen;
        unseen.retain(|what| !seen.contains_key(what));
        if unseen.is_empty() {
            return;
        }
    }
    panic!("no seed reached {unseen:?}");
}

/// In the first, a gang is spared whose young elastic task is a victim too. In the second, an agent
/// registers again just after its task was marked.
#[test]
fn rare_evictions_of_gangs_keep_the_guarantees() {
    for seed in [10_223, 20_589] {
        assert!(run(seed, Settings::default()).seen.contains_key("eviction"));
    }
}

#[test]
fn a_seed_replays_exactly() {
    let [first, again, other] = [7, 7, 8].map(|seed| run(seed, Settings::default()));
    assert_eq!(first, again);
    assert_ne!(first.digest, other.digest);
}

#[test]
fn the_number_of_threads_changes_no_offer() {
    for seed in 0..5 {
        let on = |threads| {
            run(
                seed,
                Settings {
                    threads,
                    interrupts_rounds: false,
                    plant: None,
                },
            )
        };
        assert_eq!(on(1), on(4), "seed {seed}");
    }
}

#[test]
#[ignore = "a long sweep of seeds, which .ci/run makes"]
fn each_planted_fault_is_caught() {
    let plants = [
        (Plant::ForgetUsage, "G1"),
        (Plant::LeakClaim, "G2"),
        (Plant::SwallowRescind, "G4"),
        (Plant::TrustStaleReport, "G5"),
        (Plant::SkipRevive, "G6"),
        (Plant::SkipDeactivation, "G7"),
        (Plant::LoseQuota, "G8"),
        (Plant::SkipWithdrawal, "G11"),
        (Plant::ForgetRank, "G14"),
        (Plant::ForgetDevices, "device"),
        (Plant::HideOverrun, "G16"),
        (Plant::ShrinkPart, "parts:"),
        (Plant::ShrinkMinimum, "G13: only some"),
        (Plant::ForgetMinimum, "before the minimum has launched"),
        (Plant::OverlookElasticVictim, "left of an evicted gang"),
        (Plant::ForgetSame, "same:"),
        (Plant::ForgetApart, "apart:"),
        (Plant::ForgetGroup, "G14: the rank"),
        (Plant::ForgetTaints, "taints:"),
        (Plant::ForgetRecentUse, "recent use:"),
    ];
    for (plant, guarantee) in plants {
        let settings = Settings {
            plant: Some(plant),
            ..Settings::default()
        };
        let mut broken = (0..300).filter_map(|seed| try_run(seed, settings).err());
        assert!(
            broken.any(|message| message.contains(guarantee)),
            "{plant:?} went unnoticed"
        );
    }
}
