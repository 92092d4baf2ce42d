//! Taking in what the watches deliver, and finding the pods that it concerns.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::{Scheduler, Stage, Tracked, Uid};
use crate::kubernetes::translate::{AntiAffinity, Namespace, Node, Pod};

/// A pod's uid, or the name of a node or a namespace.
pub(crate) type Key = Arc<str>;

#[derive(Debug)]
pub(crate) enum Change {
    Pods(Update<Pod>),
    Nodes(Update<Node>),
    Namespaces(Update<Namespace>),
}

#[derive(Debug)]
pub(crate) enum Update<T> {
    /// Changes may go unseen from now until the next list.
    Interrupted,
    /// All that there are.
    Listed(Vec<(Key, T)>),
    Changed(Key, Box<T>),
    Removed(Key),
}

impl<T> Update<T> {
    /// Gives the new state of each object that it concerns, and notes whether the watch is now current.
    fn resolve<Known>(
        self,
        known: &HashMap<Key, Known>,
        is_current: &mut bool,
    ) -> Vec<(Key, Option<T>)> {
        match self {
            Self::Interrupted => {
                *is_current = false;
                Vec::new()
            }
            Self::Listed(all) => {
                *is_current = true;
                let listed: HashSet<_> = all.iter().map(|(key, _)| key).collect();
                let gone = known.keys().filter(|key| !listed.contains(key));
                let mut states: Vec<_> = gone.map(|key| (key.clone(), None)).collect();
                states.extend(all.into_iter().map(|(key, each)| (key, Some(each))));
                states
            }
            Self::Changed(key, state) => vec![(key, Some(*state))],
            Self::Removed(key) => vec![(key, None)],
        }
    }
}

#[derive(Default)]
pub(super) struct Changes {
    has_pods: bool,
    has_nodes: bool,
    has_namespaces: bool,
    // What has changed since the last step.
    pub(super) nodes: HashSet<Key>,
    pub(super) namespaces: HashSet<Key>,
    anti_affinity: BTreeSet<AntiAffinity>,
}

impl Changes {
    /// Nothing is decided on a part of the picture.
    pub(super) fn is_complete(&self) -> bool {
        self.has_pods && self.has_nodes && self.has_namespaces
    }
}

impl Scheduler {
    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::Pods(update) => {
                for (uid, pod) in update.resolve(&self.pods, &mut self.changes.has_pods) {
                    match pod {
                        Some(pod) => self.put_pod(uid, pod),
                        None => self.remove_pod(&uid),
                    }
                }
            }
            Change::Nodes(update) => {
                for (name, node) in update.resolve(&self.nodes, &mut self.changes.has_nodes) {
                    self.set_node(name, node);
                }
            }
            Change::Namespaces(update) => {
                for (name, namespace) in
                    update.resolve(&self.namespaces, &mut self.changes.has_namespaces)
                {
                    self.set_namespace(name, namespace);
                }
            }
        }
    }

    fn put_pod(&mut self, uid: Uid, pod: Pod) {
        let known = self.pods.get(&uid).map(|tracked| &tracked.pod);
        if known == Some(&pod) {
            return;
        }
        if known.is_some_and(|known| !known.asks_the_same_as(&pod)) {
            self.call_off(&uid);
        }
        // A bound pod's node and anti-affinity never change.
        if let Some(node) = &pod.node {
            for term in &pod.anti_affinity {
                let holders = self.anti_affinity.entry(term.clone()).or_default();
                if holders.insert(uid.clone(), node.clone()).is_none() {
                    self.changes.anti_affinity.insert(term.clone());
                }
            }
        }
        let node = pod.node.clone();
        if self.pods.contains_key(&uid) {
            self.leave_gang(&uid);
            self.tracked(&uid).pod = pod;
        } else {
            self.pods
                .insert(uid.clone(), Tracked::new(uid.clone(), pod));
        }
        self.join_gang(&uid);
        self.mark_outdated(&uid);
        // The watch can lag behind the answer to a binding, so a pod that shows no node keeps its stage.
        if let Some(node) = node {
            self.withdraw(&uid);
            self.tracked(&uid).stage = Stage::Bound(node);
        }
    }

    fn remove_pod(&mut self, uid: &Uid) {
        if !self.pods.contains_key(uid) {
            return;
        }
        self.withdraw(uid);
        self.vacate(uid);
        self.leave_gang(uid);
        self.to_evict.remove(uid);
        for term in self
            .pods
            .remove(uid)
            .into_iter()
            .flat_map(|tracked| tracked.pod.anti_affinity)
        {
            let holders = self.anti_affinity.entry(term.clone()).or_default();
            holders.remove(uid);
            if holders.is_empty() {
                self.anti_affinity.remove(&term);
            }
            self.changes.anti_affinity.insert(term);
        }
    }

    /// One pass over the pods serves all changes of nodes, namespaces and anti-affinity since the last step.
    pub(super) fn mark_concerned_pods(&mut self) {
        let nodes = mem::take(&mut self.changes.nodes);
        let namespaces = mem::take(&mut self.changes.namespaces);
        let terms = mem::take(&mut self.changes.anti_affinity);
        // Any request can depend on a node's taints and labels, and on a namespace's.
        let concerns_all_requests = !nodes.is_empty() || !namespaces.is_empty();
        if !concerns_all_requests && terms.is_empty() {
            return;
        }
        if !nodes.is_empty() {
            self.collect_taints();
        }
        let mut affected = Vec::new();
        for tracked in self.pods.values() {
            let Tracked { pod, stage, .. } = tracked;
            let is_selected =
                |term: &AntiAffinity| term.selects(pod, self.labels_of_namespace(pod));
            if namespaces.contains(&*pod.namespace)
                || stage.node().is_some_and(|node| nodes.contains(node))
            {
                affected.push(tracked.uid.clone());
            } else if !stage.is_bound() && (concerns_all_requests || terms.iter().any(is_selected))
            {
                self.outdated.insert(tracked.work());
            }
        }
        for uid in affected {
            self.call_off(&uid);
            self.mark_outdated(&uid);
        }
    }
}

impl Tracked {
    fn new(uid: Uid, pod: Pod) -> Self {
        Self {
            uid,
            pod,
            stage: Stage::UNDECIDED,
            booking: None,
            is_elastic: true,
            failure: None,
            protected_until: None,
        }
    }
}
