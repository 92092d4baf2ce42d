//! What requests cost: one on a huge cluster, many that cannot be served, and a gang that evicts.

use std::time::{Duration, Instant};

use apportion::{
    AgentInfo, Batch, Constraint, Event, Part, Quota, Refusal, Request, Resources, Subject, Usage,
};

use crate::scene::{Layout, Scene, parse, role};
use crate::{Settings, median};

/// Gives what to print.
type Measure = fn(&Settings) -> String;

const CASES: &[(&str, Measure)] = &[
    ("one-on-hundredfold", one_request),
    ("many-that-wait", |settings| many_that_wait(1, settings)),
    ("many-that-save-up", |settings| {
        many_that_wait(180, settings)
    }),
    ("behind-vain-searches", behind_vain_searches),
    ("declined-nine-times", declined_nine_times),
    ("hopeless-beside-open-offers", hopeless_beside_open_offers),
    ("one-pattern", one_pattern),
    ("gang-with-evictions", |settings| {
        gang_with_evictions(|gang| gang, settings)
    }),
    ("near-gang-with-evictions", |settings| {
        gang_with_evictions(near_with_a_launcher, settings)
    }),
];

pub(crate) fn all(settings: &Settings) {
    for (name, measure) in settings.selected("request", CASES) {
        println!("{name} {}", measure(settings));
    }
}

/// Leaves the frameworks with only what they request.
fn suppressed(mut scene: Scene) -> Scene {
    for &framework in &scene.frameworks {
        scene.allocator.suppress(framework, &[]).unwrap();
    }
    scene.round();
    scene
}

/// Every cpu of every agent is in use, by four tasks of as many roles. A rack has 40 agents, and a block 1,000.
fn full(layout: Layout, is_preemptible: bool, threads: usize) -> Scene {
    let needs: Resources = parse("cpus:6;mem:1024");
    let task = |number: usize| {
        let owner = 1 + number % (layout.frameworks - 1);
        Usage::task(&format!("framework-{owner}"), role(owner), needs.clone())
            .with_preemptible(is_preemptible)
    };
    suppressed(Scene::with_agents(layout, threads, |index| {
        let place = format!("rack:r{};block:b{}", index / 40, index / 1000);
        layout
            .agent(index)
            .with_info(AgentInfo::new(&format!("node-{index}")).with_attributes(parse(&place)))
            .with_usage((index * 4..index * 4 + 4).map(task))
    }))
}

/// Takes `timed` in turns with a plain round of the same size.
fn in_plain_rounds(settings: &Settings, mut timed: impl FnMut() -> Duration) -> String {
    let mut plain = Scene::new(Layout::new(settings.agents, &[]), settings.threads);
    plain.turn(Refusal::NONE);
    let turns = (0..settings.turns).map(|_| (plain.turn(Refusal::NONE).1, timed()));
    let (plain, own): (Vec<_>, Vec<_>) = turns.unzip();
    let (plain, own) = (median(plain.into_iter()), median(own.into_iter()));
    format!(
        "{:8.4} plain rounds   {own:>9.2?}",
        own.div_duration_f64(plain)
    )
}

fn launch(scene: &Scene, batch: &Batch) {
    for offer in batch.offers() {
        scene
            .allocator
            .launch(offer.framework(), offer.id(), offer.tasks(), scene.now)
            .unwrap();
    }
}

/// The call and its round, with the same frameworks on a hundred times the agents. The tasks stay.
fn one_request(settings: &Settings) -> String {
    let mut scenes = [1, 100].map(|times| {
        let mut layout = Layout::new(settings.agents, &[]);
        layout.agents *= times;
        (suppressed(Scene::new(layout, settings.threads)), Vec::new())
    });
    let shapes: [Resources; 3] = ["cpus:1;mem:128", "cpus:4;mem:256", "cpus:2;mem:1024"].map(parse);
    for turn in 0..settings.turns * 40 {
        for (scene, times) in &mut scenes {
            let index = turn % scene.frameworks.len();
            let request = Request::new(role(index), shapes[turn % shapes.len()].clone());
            let began = Instant::now();
            scene
                .allocator
                .request(scene.frameworks[index], request, scene.now)
                .unwrap();
            let batch = scene.round().0;
            times.push(began.elapsed());
            assert_eq!(batch.offers().count(), 1);
            launch(scene, &batch);
        }
    }
    let [small, large] = scenes.map(|(_, times)| median(times.into_iter()));
    format!(
        "{:8.2} times the time {large:>9.2?} against {small:.2?}",
        large.div_duration_f64(small)
    )
}

/// A round in which nothing has changed, with ten requests for each agent of a full cluster. They
/// have waited this many seconds, and save up after 60.
fn many_that_wait(seconds: u64, settings: &Settings) -> String {
    let mut scene = full(Layout::new(settings.agents, &[]), false, settings.threads);
    for number in 0..settings.agents * 10 {
        let index = number % scene.frameworks.len();
        let shape = parse(&format!(
            "cpus:{};mem:{}",
            1 + number % 23,
            64 * (1 + number % 47)
        ));
        scene
            .allocator
            .request(
                scene.frameworks[index],
                Request::new(role(index), shape),
                scene.now,
            )
            .unwrap();
    }
    for _ in 0..3 {
        scene.round();
        scene.now += Duration::from_secs(seconds) / 3;
    }
    in_plain_rounds(settings, || {
        scene.now += Duration::from_millis(1);
        let (batch, took) = scene.round();
        assert!(batch.is_empty());
        took
    })
}

fn ask(scene: &Scene, index: usize, request: impl FnOnce(Request) -> Request, shape: &str) {
    let request = request(Request::new(role(index), parse(shape)));
    scene
        .allocator
        .request(scene.frameworks[index], request, scene.now)
        .unwrap();
}

/// A hundred requests each outrank one task on every fourth of their role's agents, and need more than that frees.
fn behind_vain_searches(settings: &Settings) -> String {
    let mut layout = Layout::new(settings.agents, &[]);
    layout.frameworks = 17;
    let mut scene = full(layout, true, settings.threads);
    for number in 0..100 {
        ask(
            &scene,
            1,
            |vain| vain.with_priority(2),
            &format!("cpus:12;mem:{}", 1 + number),
        );
    }
    ask(&scene, 1, |small| small.with_priority(1), "cpus:6");
    let began = Instant::now();
    let rounds = (1..).find(|_| !scene.round().0.is_empty()).unwrap();
    format!(
        "{rounds:8} rounds until it evicts, in {:.2?}",
        began.elapsed()
    )
}

/// A request for a tenth of the agents, whose offers are all declined for an hour.
fn declined_nine_times(settings: &Settings) -> String {
    let mut scene = suppressed(Scene::new(
        Layout::new(settings.agents, &[]),
        settings.threads,
    ));
    let count = settings.agents as u32 / 10;
    ask(&scene, 0, |wide| wide.with_count(count), "cpus:24");
    let hour = Refusal::lasting(Duration::from_secs(3600));
    let [_, second, .., ninth] = [(); 9].map(|()| scene.turn(hour).1);
    format!(
        "{:8.2} times the second round {ninth:>9.2?}",
        ninth.div_duration_f64(second)
    )
}

fn hopeless_beside_open_offers(settings: &Settings) -> String {
    let mut scene = Scene::new(Layout::new(settings.agents, &[]), settings.threads);
    ask(&scene, 0, |hopeless| hopeless, "cpus:1000");
    scene.turn(Refusal::NONE);
    in_plain_rounds(settings, || scene.turn(Refusal::NONE).1)
}

/// Building a request that has the same pattern as many others, and making it.
fn one_pattern(settings: &Settings) -> String {
    let scene = suppressed(Scene::new(
        Layout::new(settings.agents, &[]),
        settings.threads,
    ));
    let times = (0..settings.agents).map(|_| {
        let began = Instant::now();
        let test = Constraint::matches(Subject::Hostname, r"node-[0-9]+\.dc1\..*").unwrap();
        ask(
            &scene,
            0,
            |choosy| choosy.with_constraints([vec![test]]),
            "cpus:1",
        );
        began.elapsed()
    });
    format!("{:>9.2?} a request", median(times))
}

fn near_with_a_launcher(gang: Request) -> Request {
    gang.with_parts([Part::new(parse("cpus:2;mem:512"))])
        .with_near(["rack", "block"])
}

/// The round that evicts for a gang of whole agents within its guarantee, of 256 copies at the usual
/// size. Each turn has a fresh cluster.
fn gang_with_evictions(shape: fn(Request) -> Request, settings: &Settings) -> String {
    let copies = (settings.agents * 256).div_ceil(10_000);
    in_plain_rounds(settings, || {
        let mut scene = full(Layout::new(settings.agents, &[]), true, settings.threads);
        let guarantees = parse(&format!(
            "cpus:{};mem:{}",
            24 * (copies + 1),
            4096 * (copies + 1)
        ));
        scene
            .allocator
            .set_quotas([(role(0), Quota::default().with_guarantees(guarantees))])
            .unwrap();
        scene.round();
        let gang = Request::new(role(0), parse("cpus:24;mem:4096"))
            .with_count(copies as u32)
            .with_gang(true);
        let gang = shape(gang);
        let victims = 4 * copies + gang.parts().len();
        scene
            .allocator
            .request(scene.frameworks[0], gang, scene.now)
            .unwrap();
        let (batch, took) = scene.round();
        let evictions = (&batch)
            .into_iter()
            .filter(|event| matches!(event, Event::Eviction(_)));
        assert_eq!(evictions.count(), victims);
        took
    })
}
