//! Keeping an agent for each node.

use std::collections::HashSet;

use apportion::{AgentId, AgentSpec, Report};

use super::{Key, Scheduler, Uid};
use crate::kubernetes::translate::Node;

pub(super) struct Agent {
    pub(super) id: AgentId,
    pub(super) node: Node,
    reports: u64,
    /// Bound pods that use a port which is booked for another, as they may on another address.
    pub(super) sharing_ports: HashSet<Uid>,
}

impl Scheduler {
    pub(super) fn set_node(&mut self, name: Key, node: Option<Node>) {
        // Most updates are heartbeats.
        if self.nodes.get(&name).map(|agent| &agent.node) == node.as_ref() {
            return;
        }
        match node.map(|node| self.register(&name, node)) {
            Some(Ok(())) => {}
            Some(Err(error)) => {
                tracing::warn!(node = &*name, %error, "cannot use a node");
                self.remove_agent(&name);
            }
            None => self.remove_agent(&name),
        }
        self.changes.nodes.insert(name);
    }

    fn register(&mut self, name: &Key, node: Node) -> anyhow::Result<()> {
        let info = node.info(name)?;
        let Some(agent) = self.nodes.get_mut(name) else {
            let spec = AgentSpec::new(name, node.total.clone())
                .with_info(info)
                .with_active(node.is_active);
            let agent = Agent {
                id: self.allocator.add_agent(&spec)?.agent(),
                node,
                reports: 0,
                sharing_ports: HashSet::new(),
            };
            self.nodes.insert(name.clone(), agent);
            return Ok(());
        };
        let epoch = self.allocator.describe_agent(agent.id, info)?.epoch();
        agent.reports += 1;
        self.allocator.report(
            agent.id,
            &Report::new(epoch, agent.reports, node.total.clone()),
        )?;
        match node.is_active {
            true => self.allocator.activate_agent(agent.id)?,
            false => self.allocator.deactivate_agent(agent.id)?,
        };
        agent.node = node;
        Ok(())
    }

    fn remove_agent(&mut self, name: &str) {
        if let Some(agent) = self.nodes.remove(name) {
            self.allocator
                .remove_agent(agent.id)
                .expect("nobody else removes agents");
        }
    }

    pub(super) fn collect_taints(&mut self) {
        let taints = self.nodes.values().flat_map(|agent| &agent.node.taints);
        self.taints = taints.cloned().collect();
    }

    pub(super) fn label_of_node(&self, node: &str, key: &str) -> Option<&String> {
        self.nodes.get(node)?.node.labels.get(key)
    }
}
