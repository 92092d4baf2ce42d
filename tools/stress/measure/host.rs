//! The machine that a run is timed on.

use std::hint::black_box;
use std::time::Instant;
use std::{fs, thread};

/// The global allocator that `main.rs` chooses.
pub(crate) const MALLOC: &str = if cfg!(feature = "system-malloc") {
    "system"
} else {
    "mimalloc"
};

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// The value of `key` in one of Linux's `key: value` files.
fn listed(file: &str, key: &str) -> Option<String> {
    let text = fs::read_to_string(file).ok()?;
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = pairs.find(|(name, _)| name.trim() == key)?;
    Some(value.trim().to_owned())
}

pub(crate) fn cpu() -> String {
    listed("/proc/cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.to_owned())
}

fn memory_bytes(key: &str) -> Option<u64> {
    let kibibytes = listed("/proc/self/status", key)?;
    Some(kibibytes.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024)
}

pub(crate) fn rss_bytes() -> Option<u64> {
    memory_bytes("VmRSS")
}

pub(crate) fn peak_rss_bytes() -> Option<u64> {
    memory_bytes("VmHWM")
}

/// How much more arithmetic `threads` threads do than one, right now. A shared machine often has
/// less to give than its count of cores says.
pub(crate) fn plain_loop_gain(threads: usize) -> f64 {
    let spin = || {
        let (began, mut steps, mut state) = (Instant::now(), 0_u64, 1_u64);
        while began.elapsed().as_millis() < 50 {
            for _ in 0..10_000 {
                state = black_box(
                    state
                        .wrapping_mul(6_364_136_223_846_793_005)
                        .wrapping_add(1),
                );
            }
            steps += 1;
        }
        steps
    };
    let rate = |threads| {
        let began = Instant::now();
        let steps: u64 = thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, spin).ok();
            let others: Vec<_> = (1..threads).filter_map(start).collect();
            spin() + others.into_iter().flat_map(|each| each.join()).sum::<u64>()
        });
        steps as f64 / began.elapsed().as_secs_f64()
    };
    rate(threads) / rate(1)
}
