//! Kubernetes' objects in the allocator's terms. Each function depends on its argument alone.
//!
//! The results keep only what a decision needs, so two that are equal call for the same decisions.

mod affinity;
mod anti_affinity;
mod gang;
mod namespace;
mod node;
mod pod;
mod size;
mod taints;

use std::collections::BTreeMap;

pub(crate) use anti_affinity::AntiAffinity;
pub(crate) use gang::GangTerms;
pub(crate) use namespace::Namespace;
pub(crate) use node::Node;
pub(crate) use pod::Pod;
pub(crate) use size::PORTS;
pub(crate) use taints::Taint;

pub(crate) type Labels = BTreeMap<String, String>;
