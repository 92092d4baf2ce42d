//! Which seeds a test tries.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// `.ci/run` tries many more, in an optimised build.
const USUAL_SEEDS: u64 = 6;

/// This many reach every rare case.
const MANY_SEEDS: u64 = 60;

fn variable(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().expect("a whole number"))
}

/// Runs `check` on each seed, and names the one that fails. A test whose seeds each `cost` several
/// times the usual tries that many times fewer.
pub(crate) fn for_each(cost: u64, mut check: impl FnMut(u64)) {
    let count = variable("APPORTION_SEEDS").unwrap_or(USUAL_SEEDS);
    let seeds = variable("APPORTION_SEED").map_or(0..count.div_ceil(cost), |seed| seed..seed + 1);
    for seed in seeds {
        let outcome = catch_unwind(AssertUnwindSafe(|| check(seed)));
        assert!(outcome.is_ok(), "repeat this with APPORTION_SEED={seed}");
    }
}

/// Whether enough seeds are tried to expect every rare case among them.
pub(crate) fn are_many() -> bool {
    variable("APPORTION_SEED").is_none()
        && variable("APPORTION_SEEDS").is_some_and(|count| count >= MANY_SEEDS)
}

/// Whether one seed is being repeated.
pub(crate) fn is_one() -> bool {
    variable("APPORTION_SEED").is_some()
}
