//! Two simulated hours of 1,000 agents with 8 GPUs each, shared by 50 teams that request small
//! tasks, whole machines and gangs. It shows what a hung framework costs, and what lending,
//! eviction and saving up gain.
//!
//! ```sh
//! cargo run --release --no-default-features --example gpu_cluster -- [SEED]
//! ```
//!
//! Each figure that has a bound is checked against it. The exit status is 1 if one is missed.

mod demand;
mod master;

use std::process::ExitCode;
use std::time::Duration;

use apportion::Config;

use demand::{Demand, END, RUN_TIMES, Size, TEAMS};
use master::{GRACE, Outcome, Preemptible, Record, Result, Setup, play};

/// Half of the teams have a guarantee. Together that is 80% of the GPUs.
const GUARANTEED_TEAMS: usize = 25;
const GUARANTEE: u32 = 256;
/// The allocator's default.
const SAVE_UP_AFTER: u32 = 60;

/// Prints a figure that has a bound, and says whether it is met.
fn check(is_met: bool, figure: &str) -> bool {
    println!("  {figure}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}

fn longest_wait(outcome: &Outcome, is_meant: impl Fn(&Record) -> bool) -> u32 {
    let meant = outcome.records.iter().filter(|record| is_meant(record));
    meant.map(Record::wait).max().unwrap_or(0)
}

fn hung_framework(seed: u64) -> Result<bool> {
    println!("The teams ask for 95% of the GPUs");
    let run = |has_hung_framework| {
        let setup = Setup {
            has_hung_framework,
            ..Setup::default()
        };
        play(setup, Demand::new(seed).mixed(0.95, 0..TEAMS))
    };
    let (alone, beside) = (run(false)?, run(true)?);
    for (name, outcome) in [("alone", &alone), ("beside a hung framework", &beside)] {
        let [small, machine, gang] = [Size::Small, Size::Machine, Size::Gang]
            .map(|size| longest_wait(outcome, |record| record.job.size == size));
        println!(
            "  {name}, GPU use {:.1}%; longest wait {small} s for a small task, {machine} s for a machine, {gang} s for a gang",
            outcome.used
        );
    }
    let gangs = alone
        .records
        .iter()
        .filter(|record| record.job.size == Size::Gang);
    let racks: Vec<usize> = gangs
        .map(|gang| gang.racks.len())
        .filter(|&racks| racks > 0)
        .collect();
    let in_one = racks.iter().filter(|&&racks| racks == 1).count();
    println!("  alone, {in_one} of {} gangs ran in one rack", racks.len());
    let figure = format!(
        "the hung framework costs {:.1} points; at most 2",
        alone.used - beside.used
    );
    Ok(check(beside.used >= alone.used - 2.0, &figure))
}

/// The teams with a guarantee ask for 35% of the GPUs, and the others for `best_effort`.
fn with_guarantees(seed: u64, best_effort: f64, preemptible: Preemptible) -> Result<Outcome> {
    let demand = Demand::new(seed)
        .mixed(0.35, 0..GUARANTEED_TEAMS)
        .mixed(best_effort, GUARANTEED_TEAMS..TEAMS);
    let setup = Setup {
        guarantees: vec![GUARANTEE; GUARANTEED_TEAMS],
        preemptible,
        ..Setup::default()
    };
    play(setup, demand)
}

fn check_evictions(outcome: &Outcome) -> bool {
    let Outcome {
        evictions,
        overtaken_evictions,
        vain_evictions,
        lost,
        ..
    } = outcome;
    println!(
        "  {evictions} evictions lost {lost:.1} points of that; for {overtaken_evictions} the request found other room first"
    );
    check(
        *vain_evictions == 0,
        &format!("{vain_evictions} evictions led to no launch; none"),
    )
}

fn lending(seed: u64) -> Result<bool> {
    println!("80% of the GPUs are guaranteed to teams that ask for 35%; the others ask for 60%");
    println!(
        "  with nothing preemptible, GPU use {:.1}%",
        with_guarantees(seed, 0.6, Preemptible::None)?.used
    );
    let mut all_met = true;
    for (which, preemptible) in [
        ("only the others' jobs", Preemptible::BestEffort),
        ("every job beyond a guarantee", Preemptible::BeyondGuarantee),
    ] {
        let lent = with_guarantees(seed, 0.6, preemptible)?;
        let figure = format!(
            "with {which} preemptible, use {:.1}%; at least 92%",
            lent.used
        );
        all_met &= check(lent.used >= 92.0, &figure);
        all_met &= check_evictions(&lent);
    }
    Ok(all_met)
}

fn eviction(seed: u64) -> Result<bool> {
    println!("The same, but the others ask for 90%, and keep the cluster full");
    let full = with_guarantees(seed, 0.9, Preemptible::BeyondGuarantee)?;
    println!("  GPU use {:.1}%", full.used);
    let (are_useful, wait) = (
        check_evictions(&full),
        longest_wait(&full, |record| record.is_guaranteed),
    );
    // A task that is only offered cannot be evicted until it is launched, a second later.
    let figure = format!(
        "longest wait within a guarantee {wait} s; a victim's {GRACE} s and a team's answer"
    );
    Ok(check(wait <= GRACE + 1, &figure) && are_useful)
}

fn saving_up(seed: u64) -> Result<bool> {
    println!("Small tasks ask for 120% of the GPUs, and one team for a whole machine now and then");
    let run = |seconds: u32| -> Result<u32> {
        let config = Config::default().save_up_after(Duration::from_secs(seconds.into()));
        let demand = Demand::new(seed)
            .of_size(Size::Small, 1.2, 1..TEAMS)
            .of_size(Size::Machine, 0.002, 0..1);
        let outcome = play(
            Setup {
                config,
                ..Setup::default()
            },
            demand,
        )?;
        Ok(longest_wait(&outcome, |record| {
            record.job.size == Size::Machine
        }))
    };
    println!(
        "  if nothing saves up, longest wait for a machine {} s, in a run of {END} s",
        run(END)?
    );
    let (wait, bound) = (run(SAVE_UP_AFTER)?, SAVE_UP_AFTER + RUN_TIMES.end());
    let figure = format!(
        "saving up after {SAVE_UP_AFTER} s, longest wait {wait} s; with the longest small task, {bound} s"
    );
    Ok(check(wait <= bound, &figure))
}

fn main() -> Result<ExitCode> {
    let seed = std::env::args().nth(1).map_or(Ok(0), |text| text.parse());
    let seed = seed.map_err(|error| format!("the seed must be a whole number: {error}"))?;
    println!("Seed {seed}");
    let mut all_met = true;
    for experiment in [hung_framework, lending, eviction, saving_up] {
        println!();
        all_met &= experiment(seed)?;
    }
    Ok(ExitCode::from(u8::from(!all_met)))
}
