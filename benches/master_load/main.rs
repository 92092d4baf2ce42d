//! Load on the real master through HTTP on loopback, with `/state` polled meanwhile.
//!
//! `cargo bench --bench master_load` measures each of [`CASES`], and with `-- --test` makes a
//! small, quick run of each. Either fails if a resource is lost. Each framework has one call in
//! flight, so the load is as much as the machine can take, and the latencies are those of a
//! saturated machine. All frameworks share one thread.

mod framework;
#[allow(dead_code, reason = "the master's tests use the rest")]
mod http;
mod messages;
#[allow(dead_code, reason = "the master's tests use the rest")]
mod process;
mod progress;
mod protobuf;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use hdrhistogram::Histogram;
use tokio::task::{JoinSet, spawn_blocking};

use framework::Framework;
use http::{Connection, PATIENCE};
use messages::{Encoding, RESOURCES};
use process::Process;
use progress::{Count, Phase, Progress};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each with its encoding, and whether its frameworks use REQUEST.
const CASES: [(&str, Encoding, bool); 4] = [
    ("offers/json", Encoding::Json, false),
    ("offers/protobuf", Encoding::Protobuf, false),
    ("requests/json", Encoding::Json, true),
    ("requests/protobuf", Encoding::Protobuf, true),
];
const ROLES: usize = 20;
const POLL_EVERY: Duration = Duration::from_secs(1);

#[derive(Parser)]
struct Args {
    /// Run only the cases whose names contain this
    #[arg(default_value = "")]
    filter: String,
    /// The `apportion` to load, in place of the one that was just built
    #[arg(long, default_value = env!("CARGO_BIN_EXE_apportion"))]
    binary: String,
    /// Make a small, quick run
    #[arg(long)]
    test: bool,
    /// `cargo bench` passes it. Without it the run is a small one
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy)]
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

fn main() -> Result<()> {
    let args = Args::parse();
    let size = if args.bench && !args.test {
        FULL
    } else {
        QUICK
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for (name, encoding, uses_requests) in CASES {
        if name.contains(&args.filter) {
            println!(
                "\n{name}: {} agents, {} frameworks",
                size.agents, size.frameworks
            );
            runtime.block_on(run(&args.binary, size, encoding, uses_requests))?;
        }
    }
    Ok(())
}

async fn run(binary: &str, size: Size, encoding: Encoding, uses_requests: bool) -> Result<()> {
    let flags = [
        "--agents",
        &size.agents.to_string(),
        "--task-duration",
        "1s",
    ];
    let (master, address) = Process::start(Process::command(binary, &flags))?;
    let before = metrics(address)?;
    let totals = RESOURCES.map(|name| before[&format!("master/{name}_total")]);

    let mut subscribed = Vec::new();
    for number in 0..size.frameworks {
        let role = format!("role-{}", number % ROLES);
        subscribed.push(Framework::subscribe(address, &role, encoding, uses_requests).await?);
    }
    let (progress, mut frameworks) = (Arc::new(Progress::new()?), JoinSet::new());
    for framework in subscribed {
        let progress = Arc::clone(&progress);
        frameworks.spawn(async move { framework.run(&progress).await });
    }
    let (shared, pid) = (Arc::clone(&progress), master.0.id());
    let measuring = spawn_blocking(move || {
        measure(address, pid, size, &shared).and_then(|()| drain(address, &shared))
    });
    tokio::select! {
        outcome = measuring => outcome??,
        Some(failed) = frameworks.join_next() => bail!("a framework ended: {:?}", failed?),
    }

    // Nobody tears down, since that would free whatever had leaked.
    let (mut auditor, mut offered) = (
        Framework::subscribe(address, "auditor", encoding, false).await?,
        [0.0; 3],
    );
    let collected = tokio::time::timeout(PATIENCE, auditor.collect(&mut offered, totals)).await;
    collected.unwrap_or(Ok(()))?;
    ensure!(
        offered == totals,
        "the cluster had {totals:?}, but now offers {offered:?}"
    );
    println!(
        "no resource was lost in {} launches",
        progress.launched.get()
    );
    Ok(())
}

fn measure(address: SocketAddr, master: u32, size: Size, progress: &Progress) -> Result<()> {
    thread::sleep(size.warm_up);
    let (mut poller, mut latency) = (Connection::open(address)?, Histogram::new(3)?);
    let (offers, launches) = (progress.offers.get(), progress.launched.get());
    let processes = [("master", master), ("generator", std::process::id())];
    let used = processes.map(|(_, pid)| cpu_seconds(pid));
    let (began, mut bytes) = (Instant::now(), 0);
    progress.begin(Phase::Measuring);
    while began.elapsed() < POLL_EVERY * size.seconds {
        let asked = Instant::now();
        bytes = poller.get_and_discard("/state")?;
        latency.record(asked.elapsed().as_micros() as u64)?;
        thread::sleep(POLL_EVERY.saturating_sub(asked.elapsed()));
    }
    progress.begin(Phase::Draining);

    let seconds = began.elapsed().as_secs_f64();
    let rate = |now: &Count, then| (now.get() - then) as f64 / seconds;
    let launch_rate = rate(&progress.launched, launches);
    println!("offers    {:>8.0} a second", rate(&progress.offers, offers));
    println!("launches  {launch_rate:>8.0} a second");
    print_latency(&format!("/state of {:.1} MB", bytes as f64 / 1e6), &latency);
    print_latency("calls", &progress.latency.lock());
    for ((name, pid), then) in processes.into_iter().zip(used) {
        if let Some((then, now)) = then.zip(cpu_seconds(pid)) {
            let cores = (now - then) / seconds;
            let share = 100.0 * cores / thread::available_parallelism()?.get() as f64;
            let micros = 1e6 * cores / launch_rate;
            println!("{name}: {share:.0}% of the machine, {micros:.0} µs of CPU for each launch");
        }
    }
    Ok(())
}

/// The user and system time of a process, where Linux tells it.
fn cpu_seconds(pid: u32) -> Option<f64> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
    ticks
        .map(|ticks| Some(ticks.parse::<f64>().ok()? / TICKS_PER_SECOND))
        .sum()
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

/// Waits until every task has finished, and nothing is held.
fn drain(address: SocketAddr, progress: &Progress) -> Result<()> {
    let began = Instant::now();
    loop {
        thread::sleep(Duration::from_millis(200));
        let (figures, launched) = (metrics(address)?, progress.launched.get());
        let held = RESOURCES
            .map(|name| figures[&format!("allocator/mesos/resources/{name}/offered_or_allocated")]);
        let finished = figures["master/tasks_finished"] as usize;
        if held == [0.0; 3] && finished == launched && progress.finished.get() >= launched {
            ensure!(launched > 0, "nothing was launched");
            return Ok(());
        }
        ensure!(
            began.elapsed() < PATIENCE,
            "{held:?} is still held, and {finished} of {launched} tasks finished"
        );
    }
}
