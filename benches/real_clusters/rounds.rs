//! Whole rounds, each taken in turns with the one that it is compared to, so that a machine whose
//! speed drifts slows both alike.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{hint, thread};

use apportion::Refusal;

use crate::scene::Difference::{self, *};
use crate::scene::{Digest, Layout, Scene};
use crate::{Settings, median};

const HOUR: Duration = Duration::from_secs(3600);

/// `None` is `decliners`, whose agents and frameworks are plain.
const CASES: &[(&str, Option<&[Difference]>)] = &[
    ("plain", Some(&[])),
    ("reserved", Some(&[Reserved])),
    ("nested-reserved", Some(&[NestedReserved])),
    ("constrained", Some(&[Constrained])),
    ("unmatched", Some(&[Unmatched])),
    ("few-take-gpus", Some(&[FewTakeGpus])),
    ("unwanted-revocable", Some(&[UnwantedRevocable])),
    ("crumbs", Some(&[Crumbs])),
    ("minimums", Some(&[Minimums])),
    ("cpu-limits", Some(&[CpuLimits])),
    ("half-capped", Some(&[HalfCapped])),
    ("unmet", Some(&[Unmet])),
    ("decliners", None),
    ("mix-racks", Some(&[Reserved, Constrained, CpuLimits])),
    ("mix-gpus", Some(&[FewTakeGpus, UnwantedRevocable, Unmet])),
    ("mix-full", Some(&[Crumbs, Unmatched, HalfCapped])),
    (
        "mix-nested",
        Some(&[
            Reserved,
            NestedReserved,
            Constrained,
            Unmatched,
            UnwantedRevocable,
            HalfCapped,
        ]),
    ),
];

/// A scene, warmed up, with the rounds that have been timed on it.
struct Series {
    scene: Scene,
    layout: Layout,
    refusal: Refusal,
    /// How many rounds can be timed, if they come to an end.
    rounds: Option<usize>,
    times: Vec<Duration>,
    offers: usize,
    digest: Digest,
}

impl Series {
    fn new(layout: Layout, threads: usize) -> Self {
        Self::after(1, Refusal::NONE, layout, threads)
    }

    fn after(untimed: usize, refusal: Refusal, layout: Layout, threads: usize) -> Self {
        let mut scene = Scene::new(layout, threads);
        (0..untimed).for_each(|_| drop(scene.turn(refusal)));
        Self {
            scene,
            layout,
            refusal,
            rounds: None,
            times: Vec::new(),
            offers: 0,
            digest: Digest::default(),
        }
    }

    /// Each round filters one more framework on every agent. The last tenth of them is timed.
    fn of_decliners(agents: usize, threads: usize) -> Self {
        let mut layout = Layout::new(agents.div_ceil(10), &[]);
        layout.frameworks = agents.div_ceil(50);
        let timed = layout.frameworks.div_ceil(10);
        let refusal = Refusal::lasting(HOUR);
        Self {
            rounds: Some(timed),
            ..Self::after(layout.frameworks - timed, refusal, layout, threads)
        }
    }

    fn of_case(case: Option<&'static [Difference]>, agents: usize, threads: usize) -> Self {
        match case {
            Some(differences) => Self::new(Layout::new(agents, differences), threads),
            None => Self::of_decliners(agents, threads),
        }
    }

    fn turn(&mut self) {
        if self.rounds != Some(self.times.len()) {
            let (batch, took) = self.scene.turn(self.refusal);
            self.times.push(took);
            self.offers += batch.len();
            self.digest.add(&batch);
        }
    }

    fn take_turns_with(&mut self, other: &mut Self, turns: usize) {
        for _ in 0..self.rounds.unwrap_or(turns) {
            other.turn();
            self.turn();
        }
    }

    fn round(&self) -> Duration {
        median(self.times.iter().copied())
    }

    fn offers_per_agent(&self) -> f64 {
        self.offers as f64 / (self.times.len() * self.layout.agents) as f64
    }
}

/// Each case beside a plain cluster of its size. A case that makes two offers for each agent is
/// allowed two plain rounds.
pub(crate) fn against_plain(settings: &Settings) {
    for (name, case) in settings.selected("round", CASES) {
        let mut series = Series::of_case(*case, settings.agents, settings.threads);
        let mut layout = series.layout;
        layout.differences = &[];
        let mut plain = Series::new(layout, settings.threads);
        series.take_turns_with(&mut plain, settings.turns);
        let (round, offers) = (series.round(), series.offers_per_agent());
        let ratio = round.div_duration_f64(plain.round()) / offers.max(1.0);
        println!(
            "{name} {ratio:8.2} plain rounds   {round:>9.2?}, {offers:.2} offers an agent, digest {:016x}",
            series.digest.sum
        );
    }
}

/// Each case beside the same with a tenth of the agents and frameworks.
pub(crate) fn ten_times_the_size(settings: &Settings) {
    for (name, case) in settings.selected("tenfold", CASES) {
        let [mut small, mut large] = [settings.agents / 10, settings.agents]
            .map(|agents| Series::of_case(*case, agents, settings.threads));
        large.take_turns_with(&mut small, settings.turns);
        let (small, large) = (small.round(), large.round());
        let ratio = large.div_duration_f64(small);
        println!("{name} {ratio:8.2} times the time {large:>9.2?} against {small:.2?}");
    }
}

/// Every role holds offers up to its limit, and one offer is declined before each round.
pub(crate) fn after_one_decline(settings: &Settings) {
    const CASES: &[(&str, &[Difference])] = &[
        ("plain", &[AllCapped]),
        ("absent-role", &[AllCapped, AbsentReservation]),
        ("revocable", &[AllCapped, UnwantedRevocable]),
        ("net", &[AllCapped, Net]),
    ];
    for (name, differences) in settings.selected("one-decline", CASES) {
        let mut plain = Series::new(Layout::new(settings.agents, &[]), settings.threads);
        let mut scene = Scene::new(Layout::new(settings.agents, differences), settings.threads);
        let (held, mut digest) = (scene.round().0, Digest::default());
        scene.round();
        let times = held.offers().take(settings.turns).map(|offer| {
            plain.turn();
            scene.decline(offer, Refusal::NONE);
            let (batch, took) = scene.round();
            digest.add(&batch);
            took
        });
        let round = median(times);
        let ratio = round.div_duration_f64(plain.round());
        println!(
            "{name} {ratio:8.3} plain rounds   {round:>9.2?}, digest {:016x}",
            digest.sum
        );
    }
}

/// Two threads against one, while a spinning thread competes for each core. It compares total
/// times, since a median would hide the rounds that wait for a helper that is not scheduled.
pub(crate) fn on_busy_cores(settings: &Settings) {
    for (name, ()) in settings.selected("busy-cores", &[("two-threads", ())]) {
        let (layout, is_done) = (Layout::new(settings.agents / 5, &[]), AtomicBool::default());
        let run = |_| {
            let (mut one, mut two) = (Series::new(layout, 1), Series::new(layout, 2));
            two.take_turns_with(&mut one, settings.turns * 20);
            let [one, two] = [one, two].map(|series| series.times.iter().sum::<Duration>());
            format!("{:.2}", one.div_duration_f64(two))
        };
        let gains = thread::scope(|scope| {
            for _ in 0..thread::available_parallelism().map_or(2, usize::from) {
                scope.spawn(|| {
                    while !is_done.load(Relaxed) {
                        hint::spin_loop();
                    }
                });
            }
            let runs = scope.spawn(move || (0..settings.turns).map(run).collect::<Vec<_>>());
            let gains = runs.join();
            is_done.store(true, Relaxed);
            gains.unwrap()
        });
        println!("{name} {} times one thread's speed", gains.join(", "));
    }
}
