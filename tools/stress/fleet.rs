//! The agents, frameworks and roles of a run.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::error::{Result, StressError};
use super::options::HOTSPOT_AGENTS;
use super::options::{Options, Workload};
use crate::files::{AgentKinds, Cluster, Labels};
use apportion::limits::MAX_SHARED_GPUS;
use apportion::{
    AgentCapability, AgentInfo, AgentSpec, Constraint, FrameworkCapability, FrameworkSpec,
    Resources, Role, Subject, Usage,
};

const AGENT: &str = "cpus:24;mem:4096;disk:4096;ports:[31000-32000]";
/// The agents of `place`, in turn.
const SIZES: [&str; 4] = [
    "cpus:16;mem:65536",
    "cpus:32;mem:131072",
    "cpus:64;mem:262144",
    "cpus:96;mem:786432",
];
const RACKS: usize = 100;
const AGENT_CAPABILITIES: [AgentCapability; 3] = [
    AgentCapability::MultiRole,
    AgentCapability::HierarchicalRole,
    AgentCapability::ReservationRefinement,
];

/// Parses text that the harness itself wrote.
pub(crate) fn known<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().expect("the workloads' own text is valid")
}

/// An agent that is about to register, and what the auditor needs to know of it.
pub(crate) struct NewAgent {
    pub(crate) spec: AgentSpec,
    pub(crate) total: Resources,
    pub(crate) usage: Vec<Resources>,
}

impl NewAgent {
    pub(crate) fn run_task(&mut self, framework: &str, role: Role, task: &Resources) {
        let usage = Usage::task(framework, role, task.clone());
        self.spec = self.spec.clone().with_usage([usage]);
        self.usage.push(task.clone());
    }
}

/// Makes each agent on demand, so that a million descriptions are never in memory together.
#[derive(Clone)]
pub(crate) struct Fleet<'a> {
    pub(crate) agents: usize,
    pub(crate) frameworks: usize,
    pub(crate) cluster: Option<Cow<'a, Cluster>>,
    pub(crate) uses_requests: bool,
    workload: Workload,
    roles: Option<usize>,
    uniform: Resources,
}

impl<'a> Fleet<'a> {
    pub(crate) fn new(options: &'a Options, agents: Option<usize>) -> Result<Self> {
        let cluster = options
            .cluster
            .as_ref()
            .map(|file| match (&options.tasks, options.fill) {
                (Some(list), Some(_)) => Cow::Owned(file.open_to(list).with_gpus()),
                (Some(list), None) => Cow::Owned(file.open_to(list)),
                (None, _) => Cow::Borrowed(file),
            });
        let (workload, file) = (options.workload, cluster.as_deref());
        if options.fill.is_some() && file.is_none_or(|file| file.agents().is_empty()) {
            return Err(StressError::new("--fill needs a --cluster that has GPUs"));
        }
        if options.tasks.is_some() && file.is_some_and(|file| file.agents().is_empty()) {
            return Err(StressError::new(
                "the cluster has no agent that is active, and whose taints a task tolerates in its column `tolerations`",
            ));
        }
        let agents = match workload {
            Workload::Hotspot => HOTSPOT_AGENTS,
            Workload::Decliners if file.is_none() => agents.unwrap_or(1000),
            _ => agents
                .or(file.map(|file| file.agents().len()))
                .unwrap_or(10_000),
        };
        if agents == 0 {
            return Err(StressError::new("the cluster file has no agents"));
        }
        let listed = file.map_or(0, |file| file.frameworks().len());
        let frameworks = match (workload, options.frameworks) {
            (Workload::Add | Workload::Trace, _) => 0,
            (_, Some(frameworks)) => frameworks.max(listed),
            _ if listed > 0 => listed,
            (Workload::Filters | Workload::Decliners, _) => 200,
            _ => 1000,
        };
        let fleet = Self {
            agents: file.map_or(0, |file| file.agents().len()),
            frameworks,
            cluster,
            uses_requests: options.uses_requests(),
            workload,
            roles: options
                .roles
                .filter(|_| !matches!(workload, Workload::Hierarchy | Workload::Mixed)),
            uniform: known(AGENT),
        };
        fleet.resized(agents)
    }

    pub(crate) fn resized(mut self, agents: usize) -> Result<Self> {
        if let Some(cluster) = self.cluster.as_mut().filter(|_| agents != self.agents) {
            *cluster = Cow::Owned(cluster.repeated_to(agents).map_err(StressError::new)?);
        }
        Ok(Self { agents, ..self })
    }

    pub(crate) fn agent_name(&self, index: usize) -> String {
        match &self.cluster {
            Some(cluster) => cluster.agents()[index].id().to_owned(),
            None => format!("agent-{index}"),
        }
    }

    /// The agent as it is at the start, with what runs on it.
    pub(crate) fn agent(&self, index: usize) -> NewAgent {
        let Some(agent) = self.cluster.as_ref().map(|file| &file.agents()[index]) else {
            return self.idle_agent(index, &self.agent_name(index));
        };
        let spec = match self.workload {
            Workload::Trace => agent.spec().with_info(agent.tainted_info()),
            _ => agent.spec(),
        };
        NewAgent {
            spec: spec.with_shared_gpus(self.shares_gpus(agent.total())),
            total: agent.total().clone(),
            usage: agent
                .usage()
                .iter()
                .map(|each| each.resources().clone())
                .collect(),
        }
    }

    pub(crate) fn idle_agent(&self, index: usize, name: &str) -> NewAgent {
        let (total, info, active) = match self.cluster.as_ref().map(|file| &file.agents()[index]) {
            Some(agent) => {
                let info =
                    AgentInfo::new(agent.hostname()).with_attributes(agent.attributes().clone());
                (agent.total().clone(), info, agent.is_active())
            }
            None => (
                self.generated_total(index),
                self.generated_info(index, name),
                true,
            ),
        };
        NewAgent {
            spec: AgentSpec::new(name, total.clone())
                .with_info(info)
                .with_active(active)
                .with_shared_gpus(self.shares_gpus(&total)),
            total,
            usage: Vec::new(),
        }
    }

    /// With requests an agent shares its GPUs, unless they cannot be told apart as devices.
    fn shares_gpus(&self, total: &Resources) -> bool {
        self.uses_requests && {
            let thousandths = total.non_revocable().scalar("gpus").millis();
            thousandths % 1000 == 0 && (1..=MAX_SHARED_GPUS as i64).contains(&(thousandths / 1000))
        }
    }

    /// The agents, by what they have free at the start.
    pub(crate) fn kinds(&self) -> AgentKinds {
        let mut kinds = AgentKinds::default();
        for index in 0..self.agents {
            let Some(agent) = self.cluster.as_ref().map(|file| &file.agents()[index]) else {
                kinds.add(&self.generated_total(index), Labels::default());
                continue;
            };
            let used: Resources = agent.usage().iter().map(|each| each.resources()).sum();
            kinds.add(&(agent.total() - &used), Labels::of(&agent.tainted_info()));
        }
        kinds
    }

    /// The sum of the agents' totals.
    pub(crate) fn total(&self) -> BTreeMap<String, f64> {
        let mut sums: BTreeMap<String, i128> = BTreeMap::new();
        for index in 0..self.agents {
            let total = match &self.cluster {
                Some(file) => file.agents()[index].total().quantities(),
                None => self.generated_total(index).quantities(),
            };
            for (name, amount) in total.iter() {
                *sums.entry(name.to_owned()).or_default() += i128::from(amount.millis());
            }
        }
        sums.into_iter()
            .map(|(name, thousandths)| (name, thousandths as f64 / 1e3))
            .collect()
    }

    fn generated_total(&self, index: usize) -> Resources {
        let mut total = self.uniform.clone();
        match self.workload {
            Workload::Place => return known(SIZES[index % SIZES.len()]),
            Workload::Reserved => {
                let role = self.role(index);
                total += &known(&format!("cpus({role}):4;mem({role}):1024"));
            }
            Workload::Mixed if index.is_multiple_of(3) => {
                total += &known::<Resources>("cpus:4").as_revocable();
            }
            _ => {}
        }
        if (self.has_gpus() || self.uses_requests) && index.is_multiple_of(4) {
            total += &known("gpus:4");
        }
        total
    }

    fn has_gpus(&self) -> bool {
        matches!(self.workload, Workload::Reserved | Workload::Mixed)
    }

    fn generated_info(&self, index: usize, name: &str) -> AgentInfo {
        let info = match self.workload {
            Workload::Reserved | Workload::Constrained | Workload::Mixed => {
                AgentInfo::new(&format!("node-{index}.dc1.example.com"))
                    .with_attributes(known(&format!("rack:r{}", index % RACKS)))
            }
            _ => AgentInfo::new(name),
        };
        info.with_capabilities(AGENT_CAPABILITIES)
    }

    fn generated_framework(&self, index: usize) -> FrameworkSpec {
        use FrameworkCapability::{GpuResources, MultiRole, RevocableResources};
        let (role, is_mixed) = (self.role(index), self.workload == Workload::Mixed);
        let spec = self.describe(&format!("framework-{index}"), vec![role.clone()]);
        let spec = match index % 10 {
            _ if self.workload == Workload::Place => spec.with_suppressed([role.clone()]),
            0 if self.has_gpus() => spec.with_capabilities([MultiRole, GpuResources]),
            1 if is_mixed => spec.with_capabilities([MultiRole, RevocableResources]),
            _ => spec,
        };
        if self.workload == Workload::Constrained || is_mixed && index % 3 == 2 {
            let rack = Subject::Attribute("rack".to_owned());
            let own = Constraint::equals(rack, &format!("r{}", index % RACKS));
            return spec.with_constraints(role, [vec![own]]);
        }
        spec
    }

    /// A cluster file's frameworks come first.
    pub(crate) fn framework(&self, index: usize) -> FrameworkSpec {
        let listed = self
            .cluster
            .as_ref()
            .map_or(&[][..], |file| file.frameworks());
        match listed.get(index) {
            Some(framework) => self.describe(framework.id(), framework.roles().to_vec()),
            None => self.generated_framework(index - listed.len()),
        }
    }

    /// Mesos was timed with frameworks that have `MULTI_ROLE` alone. Real agents need the rest.
    pub(crate) fn describe(&self, name: &str, roles: Vec<Role>) -> FrameworkSpec {
        let spec = FrameworkSpec::new(name, roles);
        let takes_anything = matches!(
            self.workload,
            Workload::Churn | Workload::Hotspot | Workload::Trace
        );
        if takes_anything || self.cluster.is_some() {
            return spec.with_capabilities(FrameworkCapability::ALL.iter().copied());
        }
        spec
    }

    pub(crate) fn has_own_roles(&self) -> bool {
        self.roles.is_none()
    }

    /// How many roles the generated frameworks are spread over.
    pub(crate) fn role_count(&self) -> usize {
        self.roles
            .map_or(self.frameworks, |roles| roles.min(self.frameworks))
    }

    pub(crate) fn role(&self, index: usize) -> Role {
        known(&match self.workload {
            Workload::Hierarchy | Workload::Mixed => format!(
                "org-{}/team-{}/job-{}",
                index / 100,
                index / 10 % 10,
                index % 10
            ),
            _ => format!("role-{}", index % self.role_count()),
        })
    }
}
