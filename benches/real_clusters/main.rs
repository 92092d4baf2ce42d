//! What rounds, calls and requests cost on clusters that have reservations, GPUs, constraints and quota.
//!
//! ```sh
//! cargo bench --no-default-features --bench real_clusters -- [NAME...] [--agents N] [--threads N] [--turns N]
//! ```
//!
//! It runs the measurements whose names contain one of the `NAME`s, or else all. Each prints a
//! ratio of times taken in the same run, which holds up better than a time on a shared machine.

mod calls;
mod requests;
mod rounds;
mod scene;
mod site;
mod ticks;

use std::time::Duration;

#[cfg(not(feature = "system-malloc"))]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Settings {
    names: Vec<String>,
    agents: usize,
    threads: usize,
    /// How many times each thing is timed.
    turns: usize,
}

impl Settings {
    fn from_arguments() -> Self {
        // `cargo bench` passes `--bench`. Without it, or with `--test`, the run only has to show
        // that everything works.
        let has = |flag: &str| std::env::args().any(|argument| argument == flag);
        let is_timed = has("--bench") && !has("--test");
        let mut settings = Self {
            names: Vec::new(),
            agents: if is_timed { 10_000 } else { 200 },
            threads: 1,
            turns: if is_timed { 5 } else { 1 },
        };
        let mut arguments = std::env::args().skip(1);
        while let Some(argument) = arguments.next() {
            let mut at_least = |least: usize| {
                let number = arguments.next().and_then(|text| text.parse().ok());
                let number = number.filter(|&number| number >= least);
                number.unwrap_or_else(|| panic!("{argument} needs a number of at least {least}"))
            };
            match &*argument {
                "--agents" => settings.agents = at_least(100),
                "--threads" => settings.threads = at_least(1),
                "--turns" => settings.turns = at_least(1),
                flag if flag.starts_with('-') => {}
                _ => settings.names.push(argument),
            }
        }
        settings
    }

    /// The cases that are asked for, each with its full name padded to a column.
    fn selected<'a, Case>(
        &'a self,
        group: &'a str,
        cases: &'a [(&str, Case)],
    ) -> impl Iterator<Item = (String, &'a Case)> {
        let is_wanted =
            |name: &str| self.names.is_empty() || self.names.iter().any(|part| name.contains(part));
        cases
            .iter()
            .map(move |(name, case)| (format!("{:36}", format!("{group}/{name}")), case))
            .filter(move |(name, _)| is_wanted(name))
    }
}

fn median(times: impl Iterator<Item = Duration>) -> Duration {
    let mut times: Vec<Duration> = times.collect();
    times.sort();
    times[times.len() / 2]
}

fn main() {
    let settings = Settings::from_arguments();
    // First, since memory that the others have freed would hide the growth.
    calls::bytes_a_filter(&settings);
    rounds::against_plain(&settings);
    rounds::after_one_decline(&settings);
    rounds::ten_times_the_size(&settings);
    calls::at_two_sizes(&settings);
    requests::all(&settings);
    ticks::against_plain(&settings);
    ticks::ten_times_the_size(&settings);
    ticks::idle_driver(&settings);
    rounds::on_busy_cores(&settings);
}
