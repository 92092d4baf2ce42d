//! A node, as an agent.

use apportion::{AgentInfo, Attribute, ResourceError, Resources};
use k8s_openapi::api::core::v1 as api;

use super::{Labels, Taint, size};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Node {
    pub(crate) total: Resources,
    pub(crate) labels: Labels,
    pub(crate) taints: Vec<Taint>,
    /// It is ready, and neither cordoned nor being deleted.
    pub(crate) is_active: bool,
}

impl Node {
    pub(crate) fn new(node: api::Node) -> Self {
        let spec = node.spec.unwrap_or_default();
        let status = node.status.unwrap_or_default();
        let mut conditions = status.conditions.iter().flatten();
        let is_ready = conditions.any(|each| each.type_ == "Ready" && each.status == "True");
        let is_closed =
            spec.unschedulable == Some(true) || node.metadata.deletion_timestamp.is_some();
        Self {
            total: size::of_node(status.allocatable.as_ref()),
            labels: node.metadata.labels.unwrap_or_default(),
            taints: spec
                .taints
                .into_iter()
                .flatten()
                .filter_map(Taint::new)
                .collect(),
            is_active: is_ready && !is_closed,
        }
    }

    pub(crate) fn info(&self, name: &str) -> Result<AgentInfo, ResourceError> {
        let labels = self
            .labels
            .iter()
            .map(|(key, value)| Attribute::new(key, value.as_str()));
        let taints = self
            .taints
            .iter()
            .map(|taint| Attribute::new(&taint.attribute(), ""));
        let attributes = labels.chain(taints).collect::<Result<_, _>>()?;
        Ok(AgentInfo::new(name)
            .with_attributes(attributes)
            .with_taints(self.taints.iter().map(Taint::to_string)))
    }
}
