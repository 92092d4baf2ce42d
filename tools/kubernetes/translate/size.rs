//! What a node has and what a pod takes, as resources.

use std::collections::BTreeMap;

use apportion::{Ranges, Resource, Resources, Scalar};
use k8s_openapi::api::core::v1::{Container, PodSpec, PodStatus, ResourceRequirements};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

use crate::files::PODS;
use crate::files::decimal::{Factor, Rounding};
use crate::files::kubernetes::{GPU_KEYS, parse_quantity};

pub(crate) const PORTS: &str = "ports";

/// Each protocol has port numbers of its own: 53 over UDP is the allocator's port 100053.
const PROTOCOLS: [(&str, u64); 3] = [("TCP", 0), ("UDP", 100_000), ("SCTP", 200_000)];

/// Amounts are cut to this many thousandths, so that no sum on a node passes the allocator's limit.
/// A node's are cut to less, so that a pod whose amount was cut fits nowhere.
const MOST: i64 = 1_000_000_000_000_000;

type Quantities = BTreeMap<String, Quantity>;

/// Thousandths of the allocator's units, by Kubernetes' names.
#[derive(Debug, Clone, Default)]
struct Amounts<'a>(BTreeMap<&'a str, i64>);

impl<'a> Amounts<'a> {
    /// The API server stores only quantities that parse, so what fails here is too large or negative.
    fn read(quantities: Option<&'a Quantities>, rounding: Rounding) -> Self {
        let amounts = quantities.into_iter().flatten().map(|(name, quantity)| {
            let is_bytes = matches!(&**name, "memory" | "ephemeral-storage") || is_huge_pages(name);
            let unit = if is_bytes {
                Factor::PER_MEBIBYTE
            } else {
                Factor::ONE
            };
            let amount = parse_quantity(&quantity.0)
                .and_then(|number| number.times(unit).to_scalar(rounding));
            (&**name, amount.map_or(MOST, Scalar::millis).min(MOST))
        });
        Self(amounts.collect())
    }

    fn requested(resources: Option<&'a ResourceRequirements>) -> Self {
        Self::read(
            resources.and_then(|each| each.requests.as_ref()),
            Rounding::Up,
        )
    }

    fn combine(&mut self, other: &Self, combine: impl Fn(i64, i64) -> i64) {
        for (name, &amount) in &other.0 {
            let own = self.0.entry(name).or_default();
            *own = combine(*own, amount).min(MOST);
        }
    }

    fn add(&mut self, other: &Self) {
        self.combine(other, |own, other| own + other);
    }

    fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    /// A GPU counts under its vendor's name, which decides what fits, and as `gpus`, for placement and quota.
    fn into_resources(self, ports: Ranges) -> Resources {
        let mut scalars = Vec::new();
        for (name, amount) in self.0 {
            match name {
                "cpu" => scalars.push(("cpus", amount)),
                "memory" => scalars.push(("mem", amount)),
                "ephemeral-storage" => scalars.push(("disk", amount)),
                _ if GPU_KEYS.contains(&name) => scalars.extend([(name, amount), ("gpus", amount)]),
                _ if name == PODS || name.contains('/') || is_huge_pages(name) => {
                    scalars.push((name, amount))
                }
                // No pod can ask for it.
                _ => {}
            }
        }
        let scalars = scalars
            .into_iter()
            .map(|(name, amount)| Resource::new(name, Scalar::from_millis(amount)));
        scalars
            .chain([Resource::new(PORTS, ports)])
            .flatten()
            .collect()
    }
}

fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

/// Rounded down, as pods are rounded up, so that what fits here fits by the kubelet's exact sums.
pub(super) fn of_node(allocatable: Option<&Quantities>) -> Resources {
    let mut amounts = Amounts::read(allocatable, Rounding::Down);
    for amount in amounts.0.values_mut() {
        *amount = (MOST / 2).min(*amount);
    }
    let ports = PROTOCOLS
        .iter()
        .map(|(_, base)| base + 1..=base + u64::from(u16::MAX));
    amounts.into_resources(ports.collect())
}

/// The most that the pod needs at any one time, and its overhead.
pub(super) fn of_pod(spec: &PodSpec, status: &PodStatus) -> Resources {
    let (mut peak, mut running) = (Amounts::default(), Amounts::default());
    // Init containers run one after another, each beside the sidecars that came before it.
    for container in spec.init_containers.iter().flatten() {
        let mut own = of_container(container, status);
        if is_sidecar(container) {
            running.add(&own);
        } else {
            own.add(&running);
            peak.raise_to(&own);
        }
    }
    for container in &spec.containers {
        running.add(&of_container(container, status));
    }
    peak.raise_to(&running);

    // What the pod asks for as a whole stands in place of its containers' figure.
    peak.0.extend(Amounts::requested(spec.resources.as_ref()).0);
    peak.add(&Amounts::read(spec.overhead.as_ref(), Rounding::Up));
    // A newer kubelet also says what the whole pod has been given, with its overhead.
    peak.raise_to(&Amounts::requested(status.resources.as_ref()));
    peak.raise_to(&Amounts::read(
        status.allocated_resources.as_ref(),
        Rounding::Up,
    ));
    peak.0.insert(PODS, Scalar::from_units(1).millis());
    peak.into_resources(host_ports(spec))
}

fn is_sidecar(init_container: &Container) -> bool {
    init_container.restart_policy.as_deref() == Some("Always")
}

/// While a container is being resized, it takes the larger of what it has and what it asks for.
fn of_container<'a>(container: &'a Container, status: &'a PodStatus) -> Amounts<'a> {
    let mut amounts = Amounts::requested(container.resources.as_ref());
    let mut statuses = status
        .container_statuses
        .iter()
        .chain(&status.init_container_statuses)
        .flatten();
    if let Some(own) = statuses.find(|each| each.name == container.name && each.resources.is_some())
    {
        if is_resize_refused(status) {
            amounts = Amounts::default();
        }
        amounts.raise_to(&Amounts::requested(own.resources.as_ref()));
        amounts.raise_to(&Amounts::read(
            own.allocated_resources.as_ref(),
            Rounding::Up,
        ));
    }
    amounts
}

fn is_resize_refused(status: &PodStatus) -> bool {
    let mut conditions = status.conditions.iter().flatten();
    conditions.any(|each| {
        each.type_ == "PodResizePending" && each.reason.as_deref() == Some("Infeasible")
    })
}

/// A port counts as taken on all of a node's addresses, even if the pod names one.
fn host_ports(spec: &PodSpec) -> Ranges {
    let sidecars = spec
        .init_containers
        .iter()
        .flatten()
        .filter(|each| is_sidecar(each));
    let ports = sidecars
        .chain(&spec.containers)
        .flat_map(|each| each.ports.iter().flatten());
    let numbers = ports.filter_map(|port| {
        let number = u64::try_from(port.host_port?)
            .ok()
            .filter(|&number| number > 0)?;
        let protocol = port.protocol.as_deref().unwrap_or("TCP");
        let (_, base) = PROTOCOLS.iter().find(|(name, _)| *name == protocol)?;
        Some(base + number)
    });
    numbers.map(|number| number..=number).collect()
}
