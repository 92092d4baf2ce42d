//! The room that each agent would have without its preemptible tasks.
//!
//! Most rounds evict nothing, so an agent that has changed is read only when a search comes to it.

use std::cell::RefCell;

use crate::agent::AgentIndex;
use crate::index::{BitSet, TableIndex};
use crate::policy::placement::{Extent, Room};
use crate::policy::requests::Part;
use crate::policy::views::{AgentView, Views};

#[derive(Debug, Default)]
pub(crate) struct Evictable {
    /// Each with whether the agent has such tasks. Its offers count as room too.
    extents: RefCell<Vec<(Extent, bool)>>,
    outdated: RefCell<BitSet<AgentIndex>>,
}

impl Evictable {
    pub(super) fn note_scanned(&mut self, (block, bits): (usize, u64)) {
        self.outdated.get_mut().insert_block(block, bits);
    }

    /// False if evicting every preemptible task of an agent would not make room for `wanted`.
    #[inline]
    pub(crate) fn may_have(&self, agent: AgentIndex, wanted: &Extent, views: &Views) -> bool {
        let (extent, has_tasks) = self.read(agent, views);
        has_tasks && extent.covers(wanted)
    }

    /// Gives the most copies of a part that an agent could hold, whatever was taken from it.
    pub(crate) fn capacity(&self, views: &Views) -> impl Fn(Part<'_>, AgentIndex) -> u32 {
        move |part, agent| {
            let (extent, _) = self.read(agent, views);
            extent.most_copies(part.shape)
        }
    }

    #[inline]
    fn read(&self, agent: AgentIndex, views: &Views) -> (Extent, bool) {
        let (mut extents, mut outdated) = (self.extents.borrow_mut(), self.outdated.borrow_mut());
        if outdated.contains(agent) {
            outdated.remove(agent);
            extents.resize(views.len(), Default::default());
            extents[agent.get()] = extent_without_preemptible_tasks(&views[agent]);
        }
        extents[agent.get()]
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
