//! Taints, and which of them a pod tolerates.

use std::fmt;

use k8s_openapi::api::core::v1 as api;

/// A taint that keeps new pods away. It prints as `kubectl taint` takes it, which is its name in the allocator.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Taint {
    key: String,
    value: String,
    effect: String,
}

impl Taint {
    /// `None` if it is only a preference.
    pub(super) fn new(taint: api::Taint) -> Option<Self> {
        (taint.effect != "PreferNoSchedule").then(|| Self {
            key: taint.key,
            value: taint.value.unwrap_or_default(),
            effect: taint.effect,
        })
    }

    pub(super) fn is_tolerated(&self, tolerations: &[api::Toleration]) -> bool {
        let is_empty_or = |field: &Option<String>, own: &str| {
            field
                .as_deref()
                .is_none_or(|text| text.is_empty() || text == own)
        };
        tolerations.iter().any(|each| {
            let value_matches = match each.operator.as_deref().unwrap_or_default() {
                "" | "Equal" => each.value.as_deref().unwrap_or_default() == self.value,
                operator => operator == "Exists",
            };
            value_matches
                && is_empty_or(&each.key, &self.key)
                && is_empty_or(&each.effect, &self.effect)
        })
    }

    /// The attribute that a node with this taint has, for constraints. The space keeps it apart from labels.
    pub(crate) fn attribute(&self) -> String {
        format!("taint {self}")
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, value, effect } = self;
        let equals = if value.is_empty() { "" } else { "=" };
        write!(f, "{key}{equals}{value}:{effect}")
    }
}
