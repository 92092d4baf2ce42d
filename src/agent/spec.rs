//! What an agent brings when it registers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{AgentError, AgentInfo, HoldKind, Rank, Unavailability, gpus};
use crate::limits::{MAX_AGENT_AMOUNT, MAX_SHARED_GPUS};
use crate::resources::{Resources, Role};

/// An agent, as it registers.
#[derive(Debug, Clone)]
pub struct AgentSpec {
    pub(crate) name: Arc<str>,
    pub(crate) total: Resources,
    pub(crate) info: Option<AgentInfo>,
    pub(crate) usage: Vec<Usage>,
    pub(crate) unavailability: Option<Unavailability>,
    pub(crate) active: bool,
    pub(crate) shares_gpus: bool,
}

impl AgentSpec {
    /// An idle, activated agent whose hostname is its name.
    ///
    /// `total` is everything it has, with reservations, volumes and the revocable estimate.
    pub fn new(name: &str, total: Resources) -> Self {
        Self {
            name: name.into(),
            total,
            info: None,
            usage: Vec::new(),
            unavailability: None,
            active: true,
            shares_gpus: false,
        }
    }

    /// Replaces the description.
    #[must_use]
    pub fn with_info(mut self, info: AgentInfo) -> Self {
        self.info = Some(info);
        self
    }

    /// Adds to what already runs on the agent.
    #[must_use]
    pub fn with_usage(mut self, usage: impl IntoIterator<Item = Usage>) -> Self {
        self.usage.extend(usage);
        self
    }

    /// Announces maintenance.
    #[must_use]
    pub fn with_unavailability(mut self, unavailability: Unavailability) -> Self {
        self.unavailability = Some(unavailability);
        self
    }

    /// With `false`, the agent counts in shares but is not offered.
    #[must_use]
    pub fn with_active(self, active: bool) -> Self {
        Self { active, ..self }
    }

    /// With `true`, several tasks may share one of its GPUs, and offers and tasks say which devices
    /// they have. The devices are numbered from 0.
    #[must_use]
    pub fn with_shared_gpus(self, shares_gpus: bool) -> Self {
        Self {
            shares_gpus,
            ..self
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Everything that it has.
    pub fn total(&self) -> &Resources {
        &self.total
    }

    /// Its description, if it was given one.
    pub fn info(&self) -> Option<&AgentInfo> {
        self.info.as_ref()
    }

    /// What already runs on it.
    pub fn usage(&self) -> &[Usage] {
        &self.usage
    }

    /// Its planned maintenance.
    pub fn unavailability(&self) -> Option<Unavailability> {
        self.unavailability
    }

    /// Whether it is to be offered.
    pub fn is_active(&self) -> bool {
        self.active
    }

    /// Whether it shares its GPUs.
    pub fn shares_gpus(&self) -> bool {
        self.shares_gpus
    }
}

/// Something that already holds resources when its agent registers, or that [came without an offer](crate::Allocator::add_usage).
///
/// Its framework need not have registered, nor subscribe to the role.
#[derive(Debug, Clone)]
pub struct Usage {
    pub(crate) kind: HoldKind,
    pub(crate) framework: Arc<str>,
    pub(crate) role: Role,
    pub(crate) resources: Resources,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) rank: Rank,
    pub(crate) gpus: Box<[u32]>,
    pub(crate) started: Option<Instant>,
    pub(crate) is_being_evicted: bool,
}

impl Usage {
    /// A running task.
    pub fn task(framework: &str, role: Role, resources: Resources) -> Self {
        Self {
            kind: HoldKind::Task,
            framework: framework.into(),
            role,
            resources,
            name: None,
            rank: Rank::default(),
            gpus: Box::default(),
            started: None,
            is_being_evicted: false,
        }
    }

    /// A running executor. Later launches that give the same name share it.
    pub fn executor(framework: &str, role: Role, name: &str, resources: Resources) -> Self {
        let kind = HoldKind::Executor;
        Self {
            kind,
            ..Self::task(framework, role, resources).named(name)
        }
    }

    /// A provider's disk operation that holds `source` until its status arrives.
    pub fn disk_operation(framework: &str, role: Role, source: Resources) -> Self {
        let kind = HoldKind::DiskOperation;
        Self {
            kind,
            ..Self::task(framework, role, source)
        }
    }

    /// Gives it a name, which snapshots show.
    #[must_use]
    pub fn named(mut self, name: &str) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Gives it the priority that its request had. The default is 0.
    #[must_use]
    pub fn with_priority(mut self, priority: i32) -> Self {
        self.rank.priority = priority;
        self
    }

    /// With `true`, a task may be evicted.
    #[must_use]
    pub fn with_preemptible(mut self, preemptible: bool) -> Self {
        self.rank.preemptible = preemptible;
        self
    }

    /// Says when it started. Without this, its run time counts from the next round.
    #[must_use]
    pub fn with_started(mut self, started: Instant) -> Self {
        self.started = Some(started);
        self
    }

    /// Gives it the duration that its request had, which counts from its start.
    #[must_use]
    pub fn with_duration(mut self, duration: Duration) -> Self {
        self.rank.duration = Some(duration);
        self
    }

    /// With `true`, a preemptible task has been asked to end already. Its room is counted on, no
    /// [`Eviction`](crate::Eviction) comes for it, and the rest of its gang is evicted.
    #[must_use]
    pub fn with_being_evicted(mut self, is_being_evicted: bool) -> Self {
        self.is_being_evicted = is_being_evicted;
        self
    }

    /// Puts it in a gang with its framework's other tasks that give this name, on any agent.
    #[must_use]
    pub fn in_gang(mut self, gang: &str) -> Self {
        self.rank.gang = Some(gang.into());
        self
    }

    /// With `true`, it is beyond its gang's [minimum](crate::Request::with_min_count).
    #[must_use]
    pub fn with_elastic(mut self, is_elastic: bool) -> Self {
        self.rank.is_elastic = is_elastic;
        self
    }

    /// Puts it in the [group](crate::Request::in_group) that its request had.
    #[must_use]
    pub fn in_group(mut self, group: &str) -> Self {
        self.rank.group = Some(group.into());
        self
    }

    /// On an agent that shares its GPUs, names the devices that it uses. Without this the
    /// registration picks some.
    #[must_use]
    pub fn on_gpus(mut self, devices: impl IntoIterator<Item = u32>) -> Self {
        self.gpus = devices.into_iter().collect();
        self
    }

    /// Whether it is a task, an executor or a disk operation.
    pub fn kind(&self) -> HoldKind {
        self.kind
    }

    /// The name of its framework.
    pub fn framework(&self) -> &str {
        &self.framework
    }

    /// The role that it is charged to.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The resources that it uses.
    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// Its name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.rank.priority
    }

    /// Whether it may be evicted.
    pub fn is_preemptible(&self) -> bool {
        self.rank.preemptible
    }

    /// When it started, if that is known.
    pub fn started(&self) -> Option<Instant> {
        self.started
    }

    /// How long it runs at most, if that is known.
    pub fn duration(&self) -> Option<Duration> {
        self.rank.duration
    }

    /// Whether it has been asked to end.
    pub fn is_being_evicted(&self) -> bool {
        self.is_being_evicted
    }

    /// The name of its gang, if it is in one.
    pub fn gang(&self) -> Option<&str> {
        self.rank.gang.as_deref()
    }

    /// The devices that it names.
    pub fn gpus(&self) -> Vec<u32> {
        self.gpus.to_vec()
    }
}

/// Checks a bag that is to be an agent's total.
pub(crate) fn check_total(total: &Resources, shares_gpus: bool) -> Result<(), AgentError> {
    let invalid = |cause: String| Err(AgentError::Invalid { cause });
    if let Some(entry) = total.others().find(|each| each.allocation_role().is_some()) {
        return invalid(format!("{entry} in a total has an allocation role"));
    }
    if shares_gpus && gpus::device_count(total) > MAX_SHARED_GPUS {
        return invalid(format!("an agent may share at most {MAX_SHARED_GPUS} GPUs"));
    }
    let shared = total.shared();
    if shared.iter().count() > shared.others().count() {
        return invalid(format!("a total has a shared volume twice: {shared}"));
    }
    check_amounts(total)
}

pub(super) fn check_amounts(bag: &Resources) -> Result<(), AgentError> {
    if bag.is_inline()
        && bag
            .inline_scalars()
            .iter()
            .all(|&each| each <= MAX_AGENT_AMOUNT.millis())
    {
        return Ok(());
    }
    let quantities = bag.quantities();
    match quantities.iter().find(|(_, sum)| *sum > MAX_AGENT_AMOUNT) {
        None => Ok(()),
        Some((name, sum)) => Err(AgentError::Invalid {
            cause: format!("{name} is {sum}, above the limit of {MAX_AGENT_AMOUNT} for one agent"),
        }),
    }
}
