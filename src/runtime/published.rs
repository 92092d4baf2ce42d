//! Weights, quota and the whitelist, for reading without the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::RandomState;

use crate::agent::Trie;
use crate::policy::Quota;
use crate::resources::Role;

/// A persistent map, so that publishing one role's setting does not copy those of all others.
#[derive(Debug, Clone, Default)]
pub(super) struct ByRole<T> {
    entries: Trie<(Role, T)>,
    hasher: RandomState,
}

impl<T: Clone> ByRole<T> {
    /// The trie reads at most this many bits of a key.
    fn key(&self, role: &Role) -> u64 {
        self.hasher.hash_one(role) >> 16
    }

    pub(super) fn set(&mut self, role: &Role, value: Option<T>) {
        let key = self.key(role);
        self.entries.remove(key, |(each, _)| each == role);
        value
            .into_iter()
            .for_each(|value| self.entries.insert(key, (role.clone(), value)));
    }

    pub(super) fn to_map(&self) -> BTreeMap<Role, T> {
        self.entries
            .iter()
            .map(|(_, entry)| entry.clone())
            .collect()
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Published {
    pub(super) weights: ByRole<f64>,
    pub(super) quotas: ByRole<Quota>,
    pub(super) whitelist: Option<Arc<BTreeSet<String>>>,
}

impl Published {
    pub(super) fn to_policy(&self) -> Policy {
        Policy {
            weights: self.weights.to_map(),
            quotas: self.quotas.to_map(),
            whitelist: self
                .whitelist
                .as_ref()
                .map(|hosts| hosts.iter().cloned().collect()),
        }
    }
}

/// All that operators have set, and that a new leader must therefore restore.
///
/// Agents bring back the rest themselves; see [`AgentSnapshot::to_spec`](crate::AgentSnapshot::to_spec).
/// With the feature `serde` it can be stored, and later releases will read it.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
pub struct Policy {
    weights: BTreeMap<Role, f64>,
    quotas: BTreeMap<Role, Quota>,
    whitelist: Option<Vec<String>>,
}

impl Policy {
    /// The weights that have been set.
    pub fn weights(&self) -> &BTreeMap<Role, f64> {
        &self.weights
    }

    /// The quota of every role that has one.
    pub fn quotas(&self) -> &BTreeMap<Role, Quota> {
        &self.quotas
    }

    /// The hostnames that may be offered, in order, or `None` for all.
    pub fn whitelist(&self) -> Option<&[String]> {
        self.whitelist.as_deref()
    }
}
