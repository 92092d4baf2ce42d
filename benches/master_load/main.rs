//! Load on the real master through HTTP on loopback, with `/state` polled meanwhile.
//!
//! `cargo bench --bench master_load` measures. With `-- --test` it makes a small, quick run.
//! Either fails if a resource is lost. Each framework is a thread with one call in flight, so the
//! load is as much as the machine can take, and the latencies are those of a saturated machine.

mod framework;
mod http;
mod process;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use hdrhistogram::Histogram;

use framework::Framework;
use http::{Connection, PATIENCE};
use process::Process;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RESOURCES: [&str; 3] = ["cpus", "mem", "disk"];
const ROLES: usize = 20;
const POLL_EVERY: Duration = Duration::from_secs(1);

struct Size {
    agents: usize,
    frameworks: usize,
    warm_up: Duration,
    /// One `/state` is asked for in each second of the measurement.
    seconds: u32,
}

const FULL: Size = Size {
    agents: 50_000,
    frameworks: 200,
    warm_up: Duration::from_secs(3),
    seconds: 15,
};
const QUICK: Size = Size {
    agents: 200,
    frameworks: 8,
    warm_up: Duration::ZERO,
    seconds: 1,
};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    WarmingUp,
    Measuring,
    Draining,
    Done,
}

#[derive(Default)]
struct Count(AtomicUsize);

impl Count {
    fn add(&self, more: usize) {
        self.0.fetch_add(more, SeqCst);
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

#[derive(Default)]
struct Progress {
    phase: AtomicUsize,
    /// Those that have been answered.
    offers: Count,
    launched: Count,
    /// Updates that said so. One that is resent counts again.
    finished: Count,
}

impl Progress {
    fn phase(&self) -> Phase {
        [
            Phase::WarmingUp,
            Phase::Measuring,
            Phase::Draining,
            Phase::Done,
        ][self.phase.load(SeqCst)]
    }

    fn begin(&self, phase: Phase) {
        self.phase.store(phase as usize, SeqCst);
    }
}

fn main() -> Result<()> {
    // `cargo test --benches` passes neither flag.
    let has = |flag| std::env::args().any(|argument| argument == flag);
    let size = if has("--bench") && !has("--test") {
        FULL
    } else {
        QUICK
    };
    let agents = size.agents.to_string();
    let (master, address) = Process::spawn(&["--agents", &agents, "--task-duration", "1s"])?;
    let before = metrics(address)?;
    let totals = RESOURCES.map(|name| before[&format!("master/{name}_total")]);
    let subscribe = |number| Framework::subscribe(address, &format!("role-{}", number % ROLES));
    let mut frameworks: Vec<_> = (0..size.frameworks).map(subscribe).collect::<Result<_>>()?;
    println!("{} agents, {} frameworks", size.agents, size.frameworks);

    let progress = &Progress::default();
    thread::scope(|scope| {
        let each = frameworks.iter_mut();
        let threads: Vec<_> = each
            .map(|framework| scope.spawn(|| framework.run(progress)))
            .collect();
        let outcome =
            measure(address, &size, progress).and_then(|()| audit(address, progress, totals));
        progress.begin(Phase::Done);
        drop(master);
        for thread in threads {
            thread
                .join()
                .map_err(|_| anyhow!("a framework panicked"))??;
        }
        outcome
    })?;
    let mut latency = Histogram::new(3)?;
    frameworks
        .iter()
        .try_for_each(|each| latency.add(&each.latency))?;
    print_latency("calls", &latency);
    println!(
        "no resource was lost in {} launches",
        progress.launched.get()
    );
    Ok(())
}

fn measure(address: SocketAddr, size: &Size, progress: &Progress) -> Result<()> {
    thread::sleep(size.warm_up);
    let (mut poller, mut latency) = (Connection::open(address)?, Histogram::new(3)?);
    let (offers, launches) = (progress.offers.get(), progress.launched.get());
    let (began, mut bytes) = (Instant::now(), 0);
    progress.begin(Phase::Measuring);
    while began.elapsed() < POLL_EVERY * size.seconds {
        let asked = Instant::now();
        let reply = poller.request(("GET", "/state"), &[], "")?;
        ensure!(reply.status == 200, "/state: {}", reply.body);
        latency.record(asked.elapsed().as_micros() as u64)?;
        bytes = reply.body.len();
        thread::sleep(POLL_EVERY.saturating_sub(asked.elapsed()));
    }
    let rate = |now: &Count, then| (now.get() - then) as f64 / began.elapsed().as_secs_f64();
    println!("offers    {:>8.0} a second", rate(&progress.offers, offers));
    println!(
        "launches  {:>8.0} a second",
        rate(&progress.launched, launches)
    );
    print_latency(&format!("/state of {:.1} MB", bytes as f64 / 1e6), &latency);
    Ok(())
}

fn print_latency(what: &str, micros: &Histogram<u64>) {
    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|at| micros.value_at_quantile(at) as f64 / 1e3);
    let count = micros.len();
    println!("{what}: {count} requests, p50 {p50:.2} ms, p99 {p99:.2} ms, max {max:.2} ms");
}

fn metrics(address: SocketAddr) -> Result<HashMap<String, f64>> {
    let reply = Connection::open(address)?.request(("GET", "/metrics/snapshot"), &[], "")?;
    serde_json::from_str(&reply.body).context("/metrics/snapshot")
}

/// Nobody tears down, since that would free whatever had leaked.
fn audit(address: SocketAddr, progress: &Progress, totals: [f64; 3]) -> Result<()> {
    progress.begin(Phase::Draining);
    let began = Instant::now();
    loop {
        thread::sleep(Duration::from_millis(200));
        let (figures, launched) = (metrics(address)?, progress.launched.get());
        let held = RESOURCES
            .map(|name| figures[&format!("allocator/mesos/resources/{name}/offered_or_allocated")]);
        let finished = figures["master/tasks_finished"] as usize;
        if held == [0.0; 3] && finished == launched && progress.finished.get() >= launched {
            ensure!(launched > 0, "nothing was launched");
            break;
        }
        ensure!(
            began.elapsed() < PATIENCE,
            "{held:?} is still held, and {finished} of {launched} tasks finished"
        );
    }
    let offered = Framework::subscribe(address, "auditor")?.collect(totals)?;
    ensure!(
        offered == totals,
        "the cluster had {totals:?}, but now offers {offered:?}"
    );
    Ok(())
}
