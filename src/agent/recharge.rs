//! Moving holds from one side of an operation to the other, when the agent disagrees about it.

use super::{AgentState, HoldId, Notice, RescindCause};
use crate::{Resource, Resources};

pub(super) fn intersection(left: &Resources, right: &Resources) -> Resources {
    left - &(left - right)
}

impl AgentState {
    /// Charges what the holds have of `gone`, and the total lacks, against `instead`.
    ///
    /// A task on a reservation that never came to be still runs on real cpus, which must not be
    /// offered again.
    pub(super) fn recharge(
        &mut self,
        gone: &Resources,
        instead: &Resources,
        notices: &mut Vec<Notice>,
    ) {
        let mut holds: Vec<(HoldId, Resources)> = self
            .holds()
            .map(|(id, held)| (id, held.resources.clone()))
            .collect();
        holds.sort_unstable_by_key(|(id, _)| *id);
        let shared_lost = &gone.shared() - &self.profile.total;
        let mut lost = intersection(&(&self.used().unshared() - &self.profile.total), gone);
        // The latest holds are the likeliest to have come from the operation.
        for (id, resources) in holds.into_iter().rev() {
            let moved = intersection(&resources, &(&lost + &shared_lost));
            if moved.is_empty() {
                continue;
            }
            lost -= &moved;
            let charge = if moved == *gone {
                instead.clone()
            } else {
                moved
                    .iter()
                    .filter_map(|entry| counterpart(&entry, instead))
                    .collect()
            };
            self.replace_hold(id, &(&resources - &moved) + &charge);
            // Even if the total is unchanged, an offer may have what the hold is now charged for.
            self.reset(RescindCause::AgentChanged, notices);
        }
    }
}

/// The same cpus, ports or disk space as `entry`, as they appear in `other_side`.
fn counterpart(entry: &Resource, other_side: &Resources) -> Option<Resource> {
    let source = |entry: &Resource| entry.disk().and_then(|disk| disk.source().cloned());
    let same = other_side
        .iter()
        .find(|each| each.name() == entry.name() && source(each) == source(entry))?;
    if same.scalar().is_some() && !same.is_choppable() {
        return Some(same);
    }
    Some(same.with_value_of(entry))
}
