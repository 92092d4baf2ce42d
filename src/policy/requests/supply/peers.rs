//! Where the tasks and offers of each group are, and the elastic ones of each gang.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::count;
use crate::agent::{AgentIndex, Peers};
use crate::resources::Sign;

#[derive(Debug, Default)]
pub(crate) struct PeerAgents(HashMap<Peers, BTreeMap<AgentIndex, usize>>);

impl PeerAgents {
    pub(super) fn count(&mut self, peers: &Peers, agent: AgentIndex, sign: Sign) {
        let agents = self.0.entry(peers.clone()).or_default();
        count(agents, agent, sign);
        if agents.is_empty() {
            self.0.remove(peers);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn agents(&self, peers: &Peers) -> impl Iterator<Item = AgentIndex> + use<'_> {
        self.0
            .get(peers)
            .into_iter()
            .flat_map(BTreeMap::keys)
            .copied()
    }
}
