//! A namespace, and the role that its pods are charged to.

use apportion::Role;
use k8s_openapi::api::core::v1 as api;

use super::Labels;

pub(super) const ROLE: &str = "apportion/role";

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Namespace {
    pub(crate) labels: Labels,
    /// Or what is wrong with its annotation.
    pub(crate) role: Result<Role, String>,
}

impl Namespace {
    pub(crate) fn new(namespace: api::Namespace) -> Self {
        let metadata = namespace.metadata;
        let annotation = metadata.annotations.and_then(|mut all| all.remove(ROLE));
        let role = Role::new(&annotation.or(metadata.name).unwrap_or_default());
        Self {
            labels: metadata.labels.unwrap_or_default(),
            role: role
                .map_err(|error| format!("its namespace's annotation {ROLE} is no role: {error}")),
        }
    }
}
