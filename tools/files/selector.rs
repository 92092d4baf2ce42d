//! Which agents a task may run on, apart from their size.

use apportion::{AgentInfo, Constraint, Subject};

use super::agent::{GPU_MODEL, PARTITION_PREFIX};

/// What a task asks of an agent's labels.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Selector {
    /// Of these two lists, it takes any entry, or any agent if the list is empty.
    pub(crate) gpu_models: Vec<String>,
    pub(crate) partitions: Vec<String>,
    pub(crate) tolerations: Vec<String>,
}

/// What a selector tests of an agent.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Labels {
    pub(crate) gpu_model: Option<String>,
    pub(crate) partitions: Vec<String>,
    pub(crate) taints: Vec<String>,
}

impl Labels {
    pub(crate) fn of(info: &AgentInfo) -> Self {
        let names = info.attributes().iter().map(|attribute| attribute.name());
        Self {
            gpu_model: info.attributes().first(GPU_MODEL).map(ToString::to_string),
            partitions: names
                .filter_map(|name| name.strip_prefix(PARTITION_PREFIX))
                .map(str::to_owned)
                .collect(),
            taints: info.taints().map(str::to_owned).collect(),
        }
    }
}

impl Selector {
    pub(super) fn accepts_model(&self, labels: &Labels) -> bool {
        let is_wanted = |model: &String| {
            self.gpu_models
                .iter()
                .any(|each| each.eq_ignore_ascii_case(model))
        };
        self.gpu_models.is_empty() || labels.gpu_model.as_ref().is_some_and(is_wanted)
    }

    pub(super) fn accepts_partition(&self, labels: &Labels) -> bool {
        self.partitions.is_empty()
            || self
                .partitions
                .iter()
                .any(|each| labels.partitions.contains(each))
    }

    pub(crate) fn accepts(&self, labels: &Labels) -> bool {
        self.accepts_model(labels)
            && self.accepts_partition(labels)
            && labels
                .taints
                .iter()
                .all(|taint| self.tolerations.contains(taint))
    }

    /// The groups of constraints of which an agent must meet one.
    pub(crate) fn constraints(&self) -> Vec<Vec<Constraint>> {
        let is_model =
            |model: &String| Constraint::equals(Subject::Attribute(GPU_MODEL.to_owned()), model);
        let is_in = |name: &String| {
            Constraint::exists(Subject::Attribute(format!("{PARTITION_PREFIX}{name}")))
        };
        let models: Vec<_> = self.gpu_models.iter().map(is_model).collect();
        let partitions: Vec<_> = self.partitions.iter().map(is_in).collect();
        if models.is_empty() || partitions.is_empty() {
            return models
                .into_iter()
                .chain(partitions)
                .map(|only| vec![only])
                .collect();
        }
        let with_each_partition = |model: &Constraint| {
            Vec::from_iter(
                partitions
                    .iter()
                    .map(|partition| vec![model.clone(), partition.clone()]),
            )
        };
        models.iter().flat_map(with_each_partition).collect()
    }
}
