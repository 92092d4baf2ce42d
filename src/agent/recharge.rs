//! Moving holds from one side of an operation to the other, when the agent disagrees about it.

use super::{AgentState, HoldId, Notice, RescindCause};
use crate::resources::{Resource, Resources};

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
                    .flat_map(|entry| counterparts(&entry, instead))
                    .collect()
            };
            self.replace_hold(id, &(&resources - &moved) + &charge);
            // Even if the total is unchanged, an offer may have what the hold is now charged for.
            self.reset(RescindCause::AgentChanged, notices);
        }
    }
}

/// The same cpus, ports or disk space as `entry`, as they appear in `other_side`.
fn counterparts(entry: &Resource, other_side: &Resources) -> Vec<Resource> {
    let source = |entry: &Resource| entry.disk().and_then(|disk| disk.source().cloned());
    let alike: Vec<Resource> = other_side
        .iter()
        .filter(|each| each.name() == entry.name() && source(each) == source(entry))
        .collect();
    match alike.first() {
        Some(first) if first.scalar().is_none() || first.is_choppable() => {
            vec![first.with_value_of(entry)]
        }
        // A volume is held whole, and the space may lie in any of them.
        _ => alike,
    }
}
