//! What a cluster file says about one agent or framework.

use apportion::limits::MAX_ATTRIBUTES;
use apportion::{
    AgentInfo, AgentSpec, Attribute, Attributes, Domain, Resource, ResourceError, Resources, Role,
    Scalar,
};

/// The attribute that names the model of an agent's GPUs, as text.
pub(crate) const GPU_MODEL: &str = "gpu_model";

/// With a partition's name after it, this is an attribute of each agent in that partition.
pub(super) const PARTITION_PREFIX: &str = "partition/";
/// The resource that is a Kubernetes node's limit on pods.
pub(crate) const PODS: &str = "pods";

/// One machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Agent {
    pub(super) id: String,
    pub(super) hostname: String,
    pub(super) total: Resources,
    pub(super) attributes: Attributes,
    pub(super) domain: Option<Domain>,
    pub(super) active: bool,
    pub(super) taints: Vec<String>,
    pub(super) usage: Vec<Usage>,
}

impl Agent {
    /// An active agent that has no name yet.
    pub(super) fn idle(total: Resources) -> Self {
        Self {
            id: String::new(),
            hostname: String::new(),
            total,
            attributes: Attributes::default(),
            domain: None,
            active: true,
            taints: Vec::new(),
            usage: Vec::new(),
        }
    }

    pub(super) fn join_partition(&mut self, name: &str) -> Result<(), String> {
        let name = format!("{PARTITION_PREFIX}{name}");
        if self.attributes.iter().len() >= MAX_ATTRIBUTES {
            return Err(format!(
                "a node can have at most {MAX_ATTRIBUTES} partitions and attributes"
            ));
        }
        if self.attributes.first(&name).is_none() {
            let member = Attribute::new(&name, "yes").map_err(|error| error.to_string())?;
            self.attributes = std::mem::take(&mut self.attributes).with(member);
        }
        Ok(())
    }

    /// A valid id that no other agent of the cluster has.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// The hostname, which agents may share.
    pub(crate) fn hostname(&self) -> &str {
        &self.hostname
    }

    /// All its resources, used or not, with their reservations.
    pub(crate) fn total(&self) -> &Resources {
        &self.total
    }

    /// Its attributes, among them [`GPU_MODEL`] if the file gives one.
    pub(crate) fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// False if it is deactivated, cordoned or not ready, and so should get no offers.
    pub(crate) fn is_active(&self) -> bool {
        self.active
    }

    /// What runs on it.
    pub(crate) fn usage(&self) -> &[Usage] {
        &self.usage
    }

    /// Its fault domain, if the file gives one.
    #[cfg_attr(
        not(feature = "master"),
        allow(dead_code, reason = "only the master reads it")
    )]
    pub(crate) fn domain(&self) -> Option<&Domain> {
        self.domain.as_ref()
    }

    /// The agent as it registers. Its tasks and executors are named by their ids in the file.
    ///
    /// Its fault domain is left out, since an allocator that has none would refuse it.
    pub(crate) fn spec(&self) -> AgentSpec {
        self.spec_with(self.info())
    }

    /// As [`Self::spec`], for an allocator that has a fault domain.
    #[cfg_attr(
        not(feature = "master"),
        allow(dead_code, reason = "only the master reads it")
    )]
    pub(crate) fn spec_with_domain(&self) -> AgentSpec {
        match &self.domain {
            Some(domain) => self.spec_with(self.info().with_domain(domain.clone())),
            None => self.spec(),
        }
    }

    /// With its taints. Only the tasks of a list can tolerate one, so [`Self::spec`] has none.
    pub(crate) fn tainted_info(&self) -> AgentInfo {
        self.info().with_taints(&self.taints)
    }

    fn info(&self) -> AgentInfo {
        AgentInfo::new(&self.hostname).with_attributes(self.attributes.clone())
    }

    fn spec_with(&self, info: AgentInfo) -> AgentSpec {
        let usage = self.usage.iter().map(|each| {
            let (role, resources) = (each.role.clone(), each.resources.clone());
            if each.is_task {
                apportion::Usage::task(&each.framework, role, resources).named(&each.id)
            } else {
                apportion::Usage::executor(&each.framework, role, &each.id, resources)
            }
        });
        AgentSpec::new(&self.id, self.total.clone())
            .with_info(info)
            .with_active(self.active)
            .with_usage(usage)
    }
}

/// The resources of one running task or executor, or some that the file only reports as used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Usage {
    /// No other task of its framework has it, or no other executor of its framework on this agent.
    pub(crate) id: String,
    /// The id of the framework that holds the resources.
    pub(crate) framework: String,
    pub(crate) role: Role,
    pub(super) resources: Resources,
    /// False for an executor, and for usage that no task accounts for.
    pub(crate) is_task: bool,
}

impl Usage {
    /// A part of the agent's total that is not empty, with no allocation role.
    pub(crate) fn resources(&self) -> &Resources {
        &self.resources
    }
}

/// A scheduler that is registered, or that something runs for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Framework {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) roles: Vec<Role>,
}

impl Framework {
    /// A valid id that no other framework of the cluster has.
    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Its name, or its id if the file gives none.
    #[cfg_attr(
        not(feature = "master"),
        allow(dead_code, reason = "only the master reads it")
    )]
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// The roles that it subscribes to or has usage under, in ascending order. There is at least one.
    pub(crate) fn roles(&self) -> &[Role] {
        &self.roles
    }
}

pub(super) fn scalars(amounts: &[(&str, Scalar)]) -> Result<Resources, ResourceError> {
    amounts
        .iter()
        .map(|&(name, amount)| Resource::new(name, amount))
        .collect()
}
