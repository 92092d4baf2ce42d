//! The scheduler for Kubernetes. The tests under `real` need a control plane, as CONTRIBUTING.md says.

#[expect(dead_code, unused_imports, reason = "the commands use the rest")]
#[path = "../../tools/files/mod.rs"]
mod files;
#[expect(dead_code, unused_imports, reason = "the command uses the rest")]
#[path = "../../tools/kubernetes/mod.rs"]
mod kubernetes;
#[path = "../../tools/prometheus.rs"]
mod prometheus;

#[path = "../../benches/kubernetes/objects.rs"]
mod objects;
mod pods;
mod pure;
mod real;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// `APPORTION_SEEDS` says how many there are.
fn seeded(by_default: u64) -> impl Iterator<Item = ChaCha8Rng> {
    let count = std::env::var("APPORTION_SEEDS").map_or(by_default, |count| count.parse().unwrap());
    (0..count)
        .inspect(|seed| println!("seed {seed}"))
        .map(ChaCha8Rng::seed_from_u64)
}
