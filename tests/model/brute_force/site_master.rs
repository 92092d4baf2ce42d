//! A real allocator that holds a [`Site`], and has been asked for its gang.

use std::collections::BTreeMap;
use std::time::Instant;

use apportion::{
    AgentInfo, AgentSpec, Allocator, Config, Constraint, Event, Events, FrameworkSpec, HoldId,
    Offer, Operation, Refusal, Request, RequestId, Resources, Role, Subject, Usage,
};
use itertools::Itertools;

use super::site::{Agent, Gang, PRIORITY, Part, Placement, Site, Size};

fn role() -> Role {
    "a".parse().unwrap()
}

fn scalars([cpus, gpus, _]: Size) -> Resources {
    format!("cpus:{cpus};gpus:{gpus}").parse().unwrap()
}

/// Its ports follow the first `taken` ones.
fn bag(size: Size, taken: u32) -> Resources {
    let ports = (1..=size[2])
        .map(|port| format!("{0}-{0}", taken + port))
        .join(",");
    &scalars(size) + &format!("ports:[{ports}]").parse().unwrap()
}

fn agent_spec(at: usize, agent: &Agent) -> AgentSpec {
    let mut taken = 0;
    let mut usage = Vec::new();
    for task in &agent.tasks {
        let running = Usage::task("f", role(), bag(task.size, taken));
        usage.push(
            running
                .with_priority(task.priority)
                .with_preemptible(task.is_preemptible),
        );
        taken += task.size[2];
    }
    let attributes = agent
        .attributes
        .iter()
        .filter(|(name, _)| *name != "hostname");
    let attributes = attributes
        .map(|(name, value)| format!("{name}:{value}"))
        .join(";");
    let info = AgentInfo::new(&format!("h{at}"))
        .with_attributes(attributes.parse().unwrap())
        .with_taints(&agent.taints);
    AgentSpec::new(&at.to_string(), bag(agent.total, 0))
        .with_info(info)
        .with_usage(usage)
}

fn request(gang: &Gang) -> Request {
    let constraints = |part: &Part| {
        let (name, value) = part.constraint.as_ref()?;
        Some(vec![Constraint::equals(
            Subject::Attribute((*name).into()),
            value,
        )])
    };
    let further = |part: &Part| {
        apportion::Part::new(scalars(part.each))
            .with_count(part.count as u32)
            .with_ports(part.each[2])
            .with_constraints(constraints(part))
    };
    let first = &gang.parts[0];
    let request = Request::new(role(), scalars(first.each))
        .with_count(first.count as u32)
        .with_ports(first.each[2])
        .with_constraints(constraints(first))
        .with_gang(true)
        .with_priority(PRIORITY)
        .with_parts(gang.parts[1..].iter().map(further))
        .with_near(gang.near)
        .with_tolerations(&gang.tolerations);
    let request = gang.same.into_iter().fold(request, Request::with_same);
    gang.apart.into_iter().fold(request, Request::with_apart)
}

pub(super) struct Master {
    /// Without the tasks that have been evicted.
    pub(super) site: Site,
    allocator: Allocator,
    events: Events,
    request: RequestId,
    now: Instant,
    /// Each task's agent, and its place among that agent's tasks at first.
    holds: BTreeMap<HoldId, (usize, usize)>,
}

impl Master {
    pub(super) fn new(site: &Site) -> Self {
        let config = Config::default().threads(1).filter_gpu_resources(false);
        let (allocator, events) = Allocator::new(config).unwrap();
        let spec = FrameworkSpec::new("f", [role()]).with_suppressed([role()]);
        allocator.add_framework(spec).unwrap();
        let mut holds = BTreeMap::new();
        for (at, agent) in site.agents.iter().enumerate() {
            let added = allocator.add_agent(&agent_spec(at, agent)).unwrap();
            let places = (0..).map(|place| (at, place));
            holds.extend(added.holds().iter().copied().zip(places));
        }
        let now = Instant::now();
        let framework = allocator.find_framework("f").unwrap();
        Self {
            site: site.clone(),
            request: allocator
                .request(framework, request(&site.gang), now)
                .unwrap(),
            allocator,
            events,
            now,
            holds,
        }
    }

    /// The kind of reason that `explain_request` gives for the whole cluster.
    pub(super) fn cause(&self) -> Option<&'static str> {
        let explanation = self.allocator.explain_request(self.request, None, self.now);
        explanation.unwrap().cause.map(|reason| reason.kind())
    }

    /// Ends the round's victims, and launches its offers. Returns where the gang went, and how many were evicted.
    pub(super) fn round(&mut self) -> (Option<Placement>, usize) {
        self.allocator.run_round(self.now);
        let batch = self.events.try_recv().unwrap();
        let offers = batch.offers().collect_vec();
        let placement = (!offers.is_empty()).then(|| self.launch(&offers));
        let victims = (&batch).into_iter().filter_map(|event| match event {
            Event::Eviction(eviction) => Some(eviction.hold),
            _ => None,
        });
        let victims = victims.sorted_by_key(|hold| self.holds[hold]).collect_vec();
        for hold in victims.iter().rev() {
            let (at, place) = self.holds[hold];
            let task = self.site.agents[at].tasks.remove(place);
            assert!(task.may_be_evicted(), "G14: {task:?} is evicted");
            self.allocator.release(*hold).unwrap();
        }
        (placement, victims.len())
    }

    fn launch(&self, offers: &[&Offer]) -> Placement {
        let parts = &self.site.gang.parts;
        let mut placement = vec![Vec::new(); parts.len()];
        for offer in offers {
            for (task, part) in offer.tasks().zip_eq(offer.parts()) {
                let (each, bag) = (parts[part].each, task.resources());
                let ports = bag.iter().filter_map(|entry| match entry.value() {
                    apportion::Value::Ranges(ranges) => Some(ranges.iter().flatten().count()),
                    _ => None,
                });
                assert_eq!(
                    ports.sum::<usize>(),
                    each[2] as usize,
                    "part {part} is {bag}"
                );
                assert_eq!(
                    bag.filter(|it| it.name() != "ports"),
                    scalars(each),
                    "part {part}"
                );
                placement[part].push(offer.agent_name().parse().unwrap());
            }
        }
        let counts = parts.iter().map(|part| part.count);
        assert!(
            placement.iter().map(Vec::len).eq(counts),
            "G13: {placement:?}"
        );
        assert!(self.site.allows(&placement), "G1, G13: {placement:?}");
        let launches = offers
            .iter()
            .map(|it| (it.id(), it.tasks().map(Operation::launch).collect()));
        let framework = offers[0].framework();
        self.allocator
            .accept_all(framework, &launches.collect_vec(), Refusal::NONE, self.now)
            .unwrap();
        placement
    }
}
