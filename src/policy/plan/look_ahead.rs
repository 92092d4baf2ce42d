//! Prefetching for the agents that a pass will visit next.

use crate::agent::AgentIndex;
use crate::policy::draft::Draft;
use crate::policy::views::Views;
use crate::prefetch::{prefetch, prefetch_start};

/// Starts loading what the visits after the first of `agents` will read: a view.
#[inline]
pub(super) fn look_ahead(views: &Views, agents: &[AgentIndex]) {
    if let Some(&agent) = agents.get(12) {
        prefetch_start::<_, 128>(&views[agent]);
    }
}

/// As [`look_ahead`], and for nearer agents their drafts and what their views point to, one pointer
/// further each time.
#[inline]
pub(super) fn look_further_ahead(draft: &Draft<'_>, agents: &[AgentIndex]) {
    let views = draft.views;
    look_ahead(views, agents);
    agents
        .get(3)
        .and_then(|&agent| draft.agents.get(agent))
        .into_iter()
        .for_each(prefetch);
    for (depth, distance) in [7, 5, 3, 1].into_iter().enumerate() {
        if let Some(view) = agents.get(distance).map(|&agent| &views[agent]) {
            view.free.prefetch(depth);
            view.left_out.iter().for_each(|set| set.prefetch(depth));
        }
    }
}
