//! Who gets what when there is not enough, in simulated time and with default settings.
//!
//! ```sh
//! cargo run --release --no-default-features --example full_cluster -- [SEED]
//! ```
//!
//! Each figure is checked against its bound. The exit status is 1 if one is missed.

mod master;

use std::process::ExitCode;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use master::{GPUS_PER_AGENT, GRACE, Job, Master, Result};

const AGENTS: u32 = 64;
const GPUS: u32 = AGENTS * GPUS_PER_AGENT;
const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// Prints a figure that has a bound, and says whether it is met.
fn check(is_met: bool, figure: &str) -> bool {
    println!("{figure}: {}", if is_met { "met" } else { "MISSED" });
    is_met
}

/// The percentage of the GPUs that each of two teams has held so far.
fn shares(master: &Master) -> [f64; 2] {
    let all = f64::from(GPUS) * master.second as f64;
    [0, 1].map(|team| 100.0 * master.teams[team].gpu_seconds as f64 / all)
}

/// Keeps enough of a team's requests waiting to fill the cluster.
fn keep_asking(master: &mut Master, team: usize, mut next_job: impl FnMut() -> Job) -> Result<()> {
    while master.teams[team].waiting < GPUS as usize {
        master.request(next_job())?;
    }
    Ok(())
}

fn offers_beside_requests(random: &mut ChaCha8Rng, gpus: u32) -> Result<bool> {
    let mut master = Master::new(AGENTS)?;
    master.add_team(true)?;
    let requester = master.add_team(false)?;
    let mut next_job = |team| Job {
        team,
        gpus,
        run_time: random.random_range(600..=2 * HOUR),
        is_preemptible: false,
    };
    while master.second < DAY {
        keep_asking(&mut master, requester, || next_job(requester))?;
        master.step(DAY, &mut next_job)?;
    }
    let [on_offers, on_requests] = shares(&master);
    let figure = format!(
        "Equal teams with tasks of {gpus} GPUs have {on_offers:.1}% on open offers and {on_requests:.1}% on requests; within 15 points, and 90% in use"
    );
    Ok(check(
        (on_offers - on_requests).abs() <= 15.0 && on_offers + on_requests >= 90.0,
        &figure,
    ))
}

fn late_team(gpus: u32) -> Result<bool> {
    let mut master = Master::new(AGENTS)?;
    let early = master.add_team(false)?;
    let late = master.add_team(false)?;
    let job = |team| Job {
        team,
        gpus,
        run_time: 2 * DAY,
        is_preemptible: true,
    };
    for (teams, until) in [(&[early][..], HOUR), (&[early, late], DAY)] {
        while master.second < until {
            for &team in teams {
                keep_asking(&mut master, team, || job(team))?;
            }
            master.step(until, job)?;
        }
    }
    let [early, late] = shares(&master);
    let figure = format!(
        "Two-day preemptible tasks of {gpus} GPUs have {early:.1}%, and those of a team that comes an hour later {late:.1}%; within 15 points"
    );
    Ok(check((early - late).abs() <= 15.0, &figure))
}

/// Four teams are each guaranteed a quarter. One trains on half the cluster, and also runs services.
fn service_beside_training(random: &mut ChaCha8Rng) -> Result<bool> {
    const TRAINING: [u32; 4] = [GPUS / 2, GPUS / 11, GPUS / 11, GPUS / 11];
    let mut master = Master::new(AGENTS)?;
    for team in 0..TRAINING.len() {
        master.add_team(false)?;
        master.guarantee(team, GPUS / 4)?;
    }
    let mut next_service = HOUR;
    while master.second < 7 * DAY {
        for (team, most) in TRAINING.into_iter().enumerate() {
            if master.teams[team].waiting == 0 && master.teams[team].gpus < most {
                let gpus = random.random_range(1..=4);
                let run_time = random.random_range(HOUR..=12 * HOUR);
                master.request(Job {
                    team,
                    gpus,
                    run_time,
                    is_preemptible: true,
                })?;
            }
        }
        if master.second >= next_service {
            let gpus = 1 << random.random_range(0..=3);
            master.request(Job {
                team: 0,
                gpus,
                run_time: HOUR,
                is_preemptible: false,
            })?;
            next_service += random.random_range(300..=1500);
        }
        master.step(next_service, |_| unreachable!("nobody takes open offers"))?;
    }
    let gpu_seconds: u64 = master.teams.iter().map(|team| team.gpu_seconds).sum();
    let used = 100.0 * gpu_seconds as f64 / (f64::from(GPUS) * master.second as f64);
    let services = master.teams[0]
        .waits
        .iter()
        .filter(|(job, _)| !job.is_preemptible);
    let longest = services
        .map(|&(_, wait)| wait)
        .max()
        .ok_or("no service started")?;
    let figure = format!(
        "At {used:.0}% use, a borrowing team's guaranteed services wait at most {longest} s; a victim's {GRACE} s"
    );
    Ok(check(
        longest <= GRACE && master.teams[0].waiting <= 1,
        &figure,
    ))
}

/// One agent is nearly free, apart from a task that never ends. The other is full of tasks of an hour.
fn whole_agent_beside_an_endless_task(random: &mut ChaCha8Rng) -> Result<bool> {
    let mut master = Master::new(2)?;
    let small = master.add_team(false)?;
    let large = master.add_team(false)?;
    let job = |team, gpus, run_time| Job {
        team,
        gpus,
        run_time,
        is_preemptible: false,
    };
    let no_open_offers = |_| unreachable!("nobody takes open offers");
    master.request(job(small, 1, 365 * DAY))?;
    for _ in 1..GPUS_PER_AGENT {
        master.request(job(small, 1, 30))?;
    }
    master.step(1, no_open_offers)?;
    for _ in 0..GPUS_PER_AGENT {
        master.request(job(small, 1, random.random_range(HOUR / 2..=HOUR)))?;
    }
    master.step(2, no_open_offers)?;
    master.request(job(large, GPUS_PER_AGENT, HOUR))?;
    // It saves up on the nearer agent, before more small tasks come.
    while master.second < 120 {
        master.step(120, no_open_offers)?;
    }
    while master.teams[large].waiting > 0 && master.second < 30 * DAY {
        keep_asking(&mut master, small, || {
            job(small, 1, random.random_range(HOUR / 2..=HOUR))
        })?;
        master.step(30 * DAY, no_open_offers)?;
    }
    let hours = master.second as f64 / HOUR as f64;
    let figure = format!(
        "Beside a task that never ends, a whole agent is found within {hours:.1} hours; 12"
    );
    Ok(check(hours <= 12.0, &figure))
}

fn main() -> Result<ExitCode> {
    let seed = std::env::args().nth(1).map_or(Ok(0), |text| text.parse());
    let seed = seed.map_err(|error| format!("the seed must be a whole number: {error}"))?;
    println!("Seed {seed}");
    let random = &mut ChaCha8Rng::seed_from_u64(seed);
    let results = [
        offers_beside_requests(random, 1)?,
        offers_beside_requests(random, 8)?,
        late_team(1)?,
        late_team(8)?,
        service_beside_training(random)?,
        whole_agent_beside_an_endless_task(random)?,
    ];
    Ok(ExitCode::from(u8::from(results.contains(&false))))
}
