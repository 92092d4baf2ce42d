//! Rounds that place ten tasks on a contended cluster, each taken in turns with the one that it is compared to.

use std::thread;
use std::time::{Duration, Instant};

use crate::Settings;
use crate::site::Difference::{self, *};
use crate::site::{Site, TASKS_PER_TICK};

const CASES: &[(&str, &[Difference])] = &[
    ("plain", &[]),
    ("backlog", &[Full, Backlog]),
    ("unlike", &[Full, Backlog, Unlike]),
    ("at-limit", &[Full, Backlog, AtLimit]),
    ("overdue", &[Full, Backlog, Overdue]),
    ("hostnames", &[Hostnames]),
    ("hostnames-backlog", &[Full, Backlog, Hostnames]),
    ("rack-gangs", &[RackGangs]),
    ("hopeless-gangs", &[HopelessGangs]),
    ("evicting", &[Full, Evicting]),
    ("reclaiming", &[Full, Backlog, Reclaiming]),
    ("stranded-racks", &[Racks]),
];

/// Each case is also run with each of these.
const VARIANTS: &[(&str, &[Difference])] = &[
    ("tick", &[]),
    ("tick-guarantees", &[Guarantees]),
    ("tick-deep-roles", &[DeepRoles]),
    ("tick-churn", &[Churn]),
    ("tick-hoarder", &[Hoarder]),
];

/// The time of each site's rounds for each ten tasks placed. It is a mean, so that rare slow rounds count.
fn in_turns(mut sites: [Site; 2], settings: &Settings) -> [Duration; 2] {
    const TICKS_PER_TURN: usize = 20;
    let mut sums = [(Duration::ZERO, 0); 2];
    // The first turn is not timed, since it builds the indexes.
    for turn in 0..=settings.turns {
        for (site, (time, placed)) in sites.iter_mut().zip(&mut sums) {
            for (took, tasks) in (0..TICKS_PER_TURN)
                .map(|_| site.tick())
                .filter(|_| turn > 0)
            {
                *time += took;
                *placed += tasks;
            }
        }
    }
    sums.map(|(time, placed)| time.mul_f64(TASKS_PER_TICK as f64 / placed.max(1) as f64))
}

fn site(agents: usize, differences: Vec<Difference>, settings: &Settings) -> Site {
    Site::new(agents, settings.agents / 10, differences)
}

pub(crate) fn against_plain(settings: &Settings) {
    for (group, variant) in VARIANTS {
        for (name, case) in settings.selected(group, CASES) {
            let sites = [vec![], [*case, *variant].concat()]
                .map(|each| site(settings.agents, each, settings));
            let [plain, own] = in_turns(sites, settings);
            let ratio = own.div_duration_f64(plain);
            println!("{name} {ratio:8.1} plain ticks    {own:>9.2?} against {plain:.2?}");
        }
    }
}

/// With ten times the agents and the backlog, and the same frameworks.
pub(crate) fn ten_times_the_size(settings: &Settings) {
    for (name, case) in settings.selected("tick-at-ten-times", CASES) {
        let sites = [1, 10].map(|times| site(settings.agents * times, case.to_vec(), settings));
        let [small, large] = in_turns(sites, settings);
        let ratio = large.div_duration_f64(small);
        println!("{name} {ratio:8.2} times the time {large:>9.2?} against {small:.2?}");
    }
}

/// The part of its time that a driver would spend in rounds while no call comes, once it has caught up.
pub(crate) fn idle_driver(settings: &Settings) {
    const CASES: &[(&str, &[Difference])] = &[
        ("overdue", &[Full, Backlog, Overdue]),
        ("overdue-at-limit", &[Full, Backlog, AtLimit, Overdue]),
        ("rack-gangs", &[RackGangs, Overdue]),
        ("hopeless-gangs", &[HopelessGangs, Overdue]),
    ];
    let period = Duration::from_millis(400) * settings.turns as u32;
    for (name, case) in settings.selected("idle-driver", CASES) {
        let scene = site(settings.agents, case.to_vec(), settings).scene;
        let began = Instant::now();
        let mut busy = [Duration::ZERO; 2];
        while began.elapsed() < 2 * period {
            let at = began.elapsed();
            let round = scene.allocator.run_round(scene.now + at);
            busy[usize::from(at > period)] += began.elapsed() - at;
            let due = round
                .next_deadline
                .map_or(Duration::MAX, |due| due - scene.now);
            thread::sleep(due.min(2 * period).saturating_sub(began.elapsed()));
        }
        let [first, then] = busy.map(|busy| 100.0 * busy.div_duration_f64(period));
        println!("{name} {then:8.1}% busy, after {first:.1}% in the first {period:?}");
    }
}
