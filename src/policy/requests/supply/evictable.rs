//! The room that each agent would have without its preemptible tasks.
//!
//! Most rounds evict nothing, so an agent that has changed is read only when a search comes to it.

use crate::agent::AgentIndex;
use crate::index::{BitSet, TableIndex};
use crate::policy::placement::{Extent, Room};
use crate::policy::views::{AgentView, Views};

#[derive(Debug, Default)]
pub(crate) struct Evictable {
    /// Each with whether the agent has such tasks. Its offers count as room too.
    extents: Vec<(Extent, bool)>,
    pub(super) outdated: BitSet<AgentIndex>,
}

impl Evictable {
    /// False if evicting every preemptible task of an agent would not make room for `wanted`.
    #[inline]
    pub(crate) fn may_have(&mut self, agent: AgentIndex, wanted: &Extent, views: &Views) -> bool {
        let (extent, has_tasks) = self.read(agent, views);
        has_tasks && extent.covers(wanted)
    }

    /// The same, also for an agent that has no such task.
    #[inline]
    pub(crate) fn may_have_at_best(
        &mut self,
        agent: AgentIndex,
        wanted: &Extent,
        views: &Views,
    ) -> bool {
        self.read(agent, views).0.covers(wanted)
    }

    #[inline]
    fn read(&mut self, agent: AgentIndex, views: &Views) -> (Extent, bool) {
        if self.outdated.contains(agent) {
            self.outdated.remove(agent);
            self.extents.resize(views.len(), Default::default());
            self.extents[agent.get()] = extent_without_preemptible_tasks(&views[agent]);
        }
        self.extents[agent.get()]
    }
}

fn extent_without_preemptible_tasks(view: &AgentView) -> (Extent, bool) {
    let mut room = Room::free_on(view);
    let mut has_tasks = false;
    view.holds().for_each(|(_, held)| {
        if held.preemptible().is_some() {
            room.give_back_hold(held);
            has_tasks = true;
        }
    });
    for offer in &view.offers {
        room.give_back(&Room::of_offer(offer));
    }
    (Extent::of_room(&room, |_| true), has_tasks)
}
