//! A bound pod's required anti-affinity, which keeps other pods away from it.

use k8s_openapi::api::core::v1::{PodAffinityTerm, PodSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::{Labels, Pod};

/// One term. The replicas of a deployment have equal ones.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct AntiAffinity {
    /// The pods that it selects must stay off every node that has the same value of this label as its own pod's node.
    pub(crate) topology_key: String,
    pods: Selector,
    namespaces: Vec<String>,
    further_namespaces: Option<Selector>,
}

impl AntiAffinity {
    pub(super) fn all_of(spec: &PodSpec, namespace: &str) -> Vec<Self> {
        required_terms(spec)
            .iter()
            .filter_map(|term| Self::new(term, namespace))
            .collect()
    }

    /// `None` if it selects no pod. The API server has already merged `matchLabelKeys` into the selector.
    fn new(term: &PodAffinityTerm, own_namespace: &str) -> Option<Self> {
        let mut namespaces = term.namespaces.clone().unwrap_or_default();
        if namespaces.is_empty() && term.namespace_selector.is_none() {
            namespaces.push(own_namespace.into());
        }
        Some(Self {
            topology_key: term.topology_key.clone(),
            pods: Selector::new(term.label_selector.as_ref()?),
            namespaces,
            further_namespaces: term.namespace_selector.as_ref().map(Selector::new),
        })
    }

    pub(crate) fn selects(&self, pod: &Pod, namespace_labels: &Labels) -> bool {
        let is_further = |selector: &Selector| selector.matches(namespace_labels);
        let is_in_scope = self.namespaces.contains(&pod.namespace)
            || self.further_namespaces.as_ref().is_some_and(is_further);
        is_in_scope && self.pods.matches(&pod.labels)
    }
}

pub(super) fn required_terms(spec: &PodSpec) -> &[PodAffinityTerm] {
    (spec.affinity.as_ref())
        .and_then(|affinity| affinity.pod_anti_affinity.as_ref())
        .and_then(|affinity| {
            affinity
                .required_during_scheduling_ignored_during_execution
                .as_deref()
        })
        .unwrap_or_default()
}

/// Tests of a key, an operator and values. Unlike kube's own selector, it can be the key of a map.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Selector(Vec<(String, String, Vec<String>)>);

impl Selector {
    fn new(selector: &LabelSelector) -> Self {
        let LabelSelector {
            match_labels,
            match_expressions,
        } = selector.clone();
        let labels = match_labels
            .into_iter()
            .flatten()
            .map(|(key, value)| (key, "In".into(), vec![value]));
        let expressions = match_expressions.into_iter().flatten();
        let expressions =
            expressions.map(|each| (each.key, each.operator, each.values.unwrap_or_default()));
        Self(labels.chain(expressions).collect())
    }

    fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|(key, operator, values)| {
            let value = labels.get(key);
            let is_listed = value.is_some_and(|value| values.contains(value));
            match &**operator {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                "DoesNotExist" => value.is_none(),
                // To keep a pod away in vain is better than to place it wrongly.
                _ => true,
            }
        })
    }
}
