//! Calls that should cost what they concern, and not what the cluster holds. Each is timed at a
//! tenth of the size and at the size, so a call that walks everything grows about tenfold.

use std::time::{Duration, Instant};

use apportion::{
    AgentSpec, FrameworkSpec, Operation, Quota, Refusal, Resources, Task, Unavailability, Usage,
};

use crate::scene::{AGENT, Layout, Scene, parse, role};
use crate::{Settings, median};

const DAY: Duration = Duration::from_secs(86_400);

/// Takes the size, and gives the time of one call.
type Measure = fn(usize, &Settings) -> Duration;

const CALLS: &[(&str, Measure)] = &[
    ("explain-many-roles", explain_many_roles),
    ("explain-one-agent", explain_one_agent),
    ("set-quotas-at-once", |size, settings| {
        set_quotas_at_once(size, 0, settings)
    }),
    ("set-quotas-with-tasks", |size, settings| {
        set_quotas_at_once(size, 40, settings)
    }),
    ("set-quotas-one-by-one", set_quotas_one_by_one),
    ("remove-framework", remove_framework),
    ("suppress-in-maintenance", suppress_in_maintenance),
    ("suppress-among-minimums", suppress_among_minimums),
    ("add-agent-many-roles", add_agent_many_roles),
    ("change-among-names", change_among_names),
    ("accept-with-filters", accept_with_filters),
];

pub(crate) fn at_two_sizes(settings: &Settings) {
    for (name, measure) in settings.selected("call", CALLS) {
        let [small, large] =
            [settings.agents / 10, settings.agents].map(|size| measure(size, settings));
        let ratio = large.div_duration_f64(small);
        println!("{name} {ratio:8.2} times the time {large:>9.2?} against {small:.2?}");
    }
}

fn time<Out>(call: impl FnOnce() -> Out) -> Duration {
    let began = Instant::now();
    let _out = call();
    began.elapsed()
}

/// Every agent is offered, so that the next round has nothing to do.
fn all_offered(mut scene: Scene) -> Scene {
    scene.round();
    scene.round();
    scene
}

fn framework_with_roles(roles: usize) -> FrameworkSpec {
    FrameworkSpec::new("wide", (0..roles).map(role))
}

/// It asks about every agent, so it may grow with them, but not with the roles as well.
fn explain_many_roles(size: usize, settings: &Settings) -> Duration {
    let layout = Layout::new(size, &[]);
    let scene = Scene::new(layout, settings.threads);
    let (allocator, spec) = (&scene.allocator, framework_with_roles(layout.frameworks));
    let wide = allocator.add_framework(spec).unwrap();
    median((0..settings.turns).map(|_| time(|| allocator.explain(wide, None, scene.now).unwrap())))
}

fn explain_one_agent(size: usize, settings: &Settings) -> Duration {
    let mut scene = Scene::new(Layout::new(size, &[]), settings.threads);
    scene.turn(Refusal::NONE);
    let (allocator, framework) = (&scene.allocator, scene.frameworks[0]);
    let agent = allocator.find_agent("agent-0");
    let explain = || allocator.explain(framework, agent, scene.now).unwrap();
    median((0..settings.turns).map(|_| time(explain)))
}

/// A guarantee that is met, and a limit that is far away, so that no offer has to end.
fn harmless_quota() -> Quota {
    Quota::default()
        .with_guarantees(parse("cpus:1"))
        .with_limits(parse("cpus:100000"))
}

/// The time for each role of one call that sets up to a hundred.
fn set_quotas_at_once(size: usize, tasks: usize, settings: &Settings) -> Duration {
    let (layout, needs) = (Layout::new(size, &[]), parse::<Resources>("cpus:0.1;mem:8"));
    let task = |number: usize| {
        let owner = number % layout.frameworks;
        Usage::task(&format!("framework-{owner}"), role(owner), needs.clone())
    };
    let scene = all_offered(Scene::with_agents(layout, settings.threads, |index| {
        let numbers = index * tasks..(index + 1) * tasks;
        layout.agent(index).with_usage(numbers.map(task))
    }));
    let roles = layout.frameworks.min(100);
    let quotas = (0..roles).map(|index| (role(index), harmless_quota()));
    time(|| scene.allocator.set_quotas(quotas).unwrap()) / roles as u32
}

/// The mean time of a call, when three are made for every ten of the size.
fn set_quotas_one_by_one(size: usize, settings: &Settings) -> Duration {
    let calls = size * 3 / 10;
    let scene = Scene::new(Layout::new(size / 10, &[]), settings.threads);
    let set = |index| {
        let quota = [(role(index), harmless_quota())];
        scene.allocator.set_quotas(quota).unwrap();
    };
    time(|| (0..calls).for_each(set)) / calls as u32
}

/// Each framework holds ten offers, at any size.
fn remove_framework(size: usize, settings: &Settings) -> Duration {
    let scene = all_offered(Scene::new(Layout::new(size, &[]), settings.threads));
    let remove = |&framework| time(|| scene.allocator.remove_framework(framework).unwrap());
    median(scene.frameworks.iter().take(settings.turns).map(remove))
}

/// The round after the call.
fn suppress_in_maintenance(size: usize, settings: &Settings) -> Duration {
    let (layout, soon) = (Layout::new(size, &[]), Unavailability::new(1, None));
    let agent = |index| layout.agent(index).with_unavailability(soon);
    let mut scene = all_offered(Scene::with_agents(layout, settings.threads, agent));
    scene.round();
    let framework = scene.frameworks[0];
    median((0..settings.turns).map(|turn| {
        let changed = match turn % 2 {
            0 => scene.allocator.suppress(framework, &[]),
            _ => scene.allocator.revive(framework, &[]),
        };
        changed.unwrap();
        scene.round().1
    }))
}

/// The round after the call. The size is the number of roles, each with a minimum of its own
/// that is neither above nor below another's.
fn suppress_among_minimums(size: usize, settings: &Settings) -> Duration {
    let mut scene = Scene::new(Layout::new(10, &[]), settings.threads);
    let spec = (0..size).fold(framework_with_roles(size), |spec, index| {
        let cpus = (index + 1) as f64 / 1000.0;
        let minimum = parse(&format!("cpus:{cpus};mem:{}", size - index));
        spec.with_min_allocatable(role(index), [minimum])
    });
    let wide = scene.allocator.add_framework(spec).unwrap();
    scene = all_offered(scene);
    median((0..settings.turns).map(|turn| {
        scene.allocator.suppress(wide, &[role(turn)]).unwrap();
        scene.round().1
    }))
}

/// The size is the number of roles of the framework whose tasks the agent brings.
fn add_agent_many_roles(size: usize, settings: &Settings) -> Duration {
    let allocator = &Scene::empty(settings.threads).allocator;
    allocator.add_framework(framework_with_roles(size)).unwrap();
    median((0..settings.turns * 20).map(|index| {
        let task = Usage::task("wide", role(size - 1 - index % size), parse("cpus:1"));
        let spec = AgentSpec::new(&format!("agent-{index}"), parse(AGENT)).with_usage([task]);
        time(|| allocator.add_agent(&spec).unwrap())
    }))
}

/// The round after one decline, where each agent has a resource name of its own.
fn change_among_names(size: usize, settings: &Settings) -> Duration {
    let mut scene = Scene::with_agents(Layout::new(size, &[]), settings.threads, |index| {
        let total = parse(&format!("{AGENT};licence-{index}:1"));
        AgentSpec::new(&format!("agent-{index}"), total)
    });
    let held = scene.round().0;
    scene.round();
    median(held.offers().take(settings.turns).map(|offer| {
        scene.decline(offer, Refusal::NONE);
        scene.round().1
    }))
}

/// The mean time of a round, an accept that filters the rest for a day, and a release, made four
/// times the size on one agent.
fn accept_with_filters(size: usize, settings: &Settings) -> Duration {
    let mut scene = Scene::new(Layout::new(1, &[]), settings.threads);
    let (launch, accepts) = ([Operation::launch(Task::new(parse("cpus:1")))], 4 * size);
    let accept = |_| {
        scene.now += Duration::from_millis(1);
        let offer = scene.round().0.offers().next().unwrap().id();
        let (allocator, framework) = (&scene.allocator, scene.frameworks[0]);
        let refusal = Refusal::lasting(DAY);
        let accepted = allocator.accept(framework, &[offer], &launch, refusal, scene.now);
        let hold = accepted.unwrap().holds().next().unwrap();
        allocator.release(hold).unwrap();
    };
    time(|| (0..accepts).for_each(accept)) / accepts as u32
}

fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? * 1024.0)
}

/// The growth of resident memory while every framework filters every agent.
pub(crate) fn bytes_a_filter(settings: &Settings) {
    for (name, ()) in settings.selected("memory", &[("filter", ())]) {
        let mut layout = Layout::new(settings.agents / 2, &[]);
        layout.frameworks = settings.agents / 50;
        let mut scene = Scene::new(layout, settings.threads);
        // The memory that any round needs is not the filters'.
        (0..10).for_each(|_| drop(scene.turn(Refusal::NONE)));
        let before = resident_bytes();
        let declines = (0..layout.frameworks).map(|_| scene.turn(Refusal::lasting(DAY)).0.len());
        let filters: usize = declines.sum();
        match before.zip(resident_bytes()) {
            Some((before, after)) => {
                let bytes = (after - before) / filters as f64;
                println!("{name} {bytes:8.1} bytes, of {filters} filters");
            }
            None => println!("{name} skipped: resident memory is known on Linux only"),
        }
    }
}
