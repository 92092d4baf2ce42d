//! The round's preemptible grants so far.
//!
//! Nothing may start that a waiting request would evict at once. But turns go by fair order, so that
//! request's turn can come later. It then takes the grant back, before anyone has seen it.

use std::sync::Arc;

use foldhash::HashMap;

use crate::agent::{AgentIndex, Origin};
use crate::framework::RequestTerms;
use crate::policy::placement::Room;
use crate::resources::Role;

/// One copy, or a whole gang.
#[derive(Debug)]
pub(super) struct PreemptibleGrant {
    pub(super) terms: Arc<RequestTerms>,
    pub(super) origin: Origin,
    pub(super) copies: Vec<(AgentIndex, Room)>,
}

#[derive(Debug, Default)]
pub(super) struct Grants {
    /// One that is taken back leaves a gap.
    all: Vec<Option<PreemptibleGrant>>,
    by_agent: HashMap<AgentIndex, Vec<usize>>,
    lowest_priority: HashMap<Role, i32>,
}

impl Grants {
    pub(super) fn push(&mut self, grant: PreemptibleGrant) {
        for on_agent in grant.copies.chunk_by(|left, right| left.0 == right.0) {
            self.by_agent
                .entry(on_agent[0].0)
                .or_default()
                .push(self.all.len());
        }
        let request = &grant.terms.request;
        let lowest = self
            .lowest_priority
            .entry(request.role().clone())
            .or_insert(i32::MAX);
        *lowest = request.priority().min(*lowest);
        self.all.push(Some(grant));
    }

    pub(super) fn take(&mut self, at: usize) -> PreemptibleGrant {
        self.all[at].take().expect("a grant is taken back once")
    }

    /// The latest comes first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &PreemptibleGrant> {
        self.all.iter().rev().flatten()
    }

    pub(super) fn on(&self, agent: AgentIndex) -> impl Iterator<Item = (usize, &PreemptibleGrant)> {
        let places = self.by_agent.get(&agent).into_iter().flatten();
        places.filter_map(|&at| Some((at, self.all[at].as_ref()?)))
    }

    pub(super) fn may_have_priority_below(&self, role: &Role, priority: i32) -> bool {
        self.lowest_priority
            .get(role)
            .is_some_and(|&lowest| lowest < priority)
    }
}
