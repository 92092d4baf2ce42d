//! What an agent brings when it registers.

use std::sync::Arc;

use super::{AgentError, AgentInfo, HoldKind, Unavailability};
use crate::limits::MAX_AGENT_AMOUNT;
use crate::{Resources, Role};

/// An agent, as it registers.
#[derive(Debug, Clone)]
pub struct AgentSpec {
    pub(crate) name: Arc<str>,
    pub(crate) total: Resources,
    pub(crate) info: Option<AgentInfo>,
    pub(crate) usage: Vec<Usage>,
    pub(crate) unavailability: Option<Unavailability>,
    pub(crate) active: bool,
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
}

/// Something that already holds resources when its agent registers.
///
/// Its framework need not have registered, nor subscribe to the role.
#[derive(Debug, Clone)]
pub struct Usage {
    pub(crate) kind: HoldKind,
    pub(crate) framework: Arc<str>,
    pub(crate) role: Role,
    pub(crate) resources: Resources,
    pub(crate) name: Option<Arc<str>>,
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
}

/// Checks a bag that is to be an agent's total.
pub(crate) fn check_total(total: &Resources) -> Result<(), AgentError> {
    let invalid = |cause: String| Err(AgentError::Invalid { cause });
    if let Some(entry) = total
        .uncommon()
        .find(|each| each.allocation_role().is_some())
    {
        return invalid(format!("{entry} in a total has an allocation role"));
    }
    let shared = total.shared();
    if shared.iter().count() > shared.uncommon().count() {
        return invalid(format!("a total has a shared volume twice: {shared}"));
    }
    check_amounts(total)
}

pub(super) fn check_amounts(bag: &Resources) -> Result<(), AgentError> {
    if bag.is_common()
        && bag
            .common()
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
