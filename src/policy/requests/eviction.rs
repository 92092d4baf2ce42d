//! Choosing victims across the cluster, so that all of a request fits.
//!
//! Copies are placed one at a time, each where it costs least. Agents wait in a heap under a cost
//! that is known to be no more than their true one, and an agent's tasks are read only when it
//! comes to the top. Nothing is evicted unless every copy finds a place.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::{HashMap, HashSet};

use super::earmarks::Site;
use super::gangs::{Group, same_value};
use super::preemptible::{Summary, TaskKey};
use super::victims::{Cost, Losses, Rights};
use crate::agent::AgentIndex;
use crate::policy::placement::{Extent, Placer, Room};
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Sign};

/// An agent under the least that one more copy could cost there, and then its place in a tie.
type Candidate = Reverse<(Cost, u32, AgentIndex)>;

/// Victims and places for all copies.
#[derive(Debug, Default)]
pub(super) struct Choice {
    pub(super) sites: BTreeMap<AgentIndex, Site>,
    pub(super) losses: Losses,
    cost: Cost,
    chosen: HashSet<TaskKey>,
    /// What is left on each agent, with the victims gone and the copies placed.
    rooms: HashMap<AgentIndex, Room>,
}

fn least_cost(summary: &Summary, agent: &AgentView, wanted: [i64; 4]) -> Cost {
    let (free, largest) = (agent.free.inline_scalars(), summary.largest);
    let needed = |slot: usize| {
        (wanted[slot] - free[slot])
            .max(0)
            .unsigned_abs()
            .div_ceil(largest[slot].max(1).unsigned_abs())
    };
    let is_plain = agent.profile.total.is_inline();
    let tasks = if is_plain {
        (0..4)
            .map(needed)
            .max()
            .unwrap_or(0)
            .clamp(1, u32::MAX.into()) as u32
    } else {
        1
    };
    summary
        .lowest_priority
        .map_or_else(Cost::default, |priority| Cost {
            priority: Some(priority),
            tasks,
            youngest: Reverse(summary.youngest),
        })
}

/// `partly` lists the agents where copies fit without any victim. `losses` are those of earlier
/// evictions. `effort` counts the agents whose tasks are read.
pub(super) fn choose(
    rights: &mut Rights<'_, '_>,
    placer: &Placer,
    partly: &[AgentIndex],
    losses: &Losses,
    effort: &mut usize,
) -> Option<Choice> {
    let (asker, draft) = (rights.asker, rights.draft);
    let (wanted, scalars) = (
        Extent::of_shape(&asker.shape),
        asker.shape.scalars.inline_scalars(),
    );
    let summaries = rights
        .preemptible
        .summaries()
        .filter(|(_, summary)| summary.extent.covers(&wanted));
    let bounds = summaries
        .map(|(&agent, summary)| (agent, least_cost(summary, &draft.views[agent], scalars)));
    let mut by_value: BTreeMap<String, Vec<Candidate>> = BTreeMap::new();
    for (agent, cost) in bounds.chain(partly.iter().map(|&agent| (agent, Cost::default()))) {
        if let Some(value) = same_value(asker.request(), &draft.views[agent]) {
            by_value
                .entry(value)
                .or_default()
                .push(Reverse((cost, placer.tie(agent), agent)));
        }
    }
    *effort += rights.preemptible.summaries().len() / 16;
    let choices = by_value.into_iter().filter_map(|(value, candidates)| {
        let choice = Choice {
            losses: losses.clone(),
            ..Choice::default()
        };
        choice.complete(rights, placer, &value, candidates.into(), effort)
    });
    choices
        .filter(|choice| !choice.chosen.is_empty())
        .min_by_key(|choice| choice.cost)
}

impl Choice {
    /// Places every copy on the agents that have this `value` for `same`.
    fn complete(
        mut self,
        rights: &mut Rights<'_, '_>,
        placer: &Placer,
        value: &str,
        mut heap: BinaryHeap<Candidate>,
        effort: &mut usize,
    ) -> Option<Self> {
        let (asker, draft, earmarks) = (rights.asker, rights.draft, rights.earmarks);
        let (request, mut group) = (asker.request(), Group::default());
        while group.copies < asker.waiting {
            let Reverse((_, tie, agent)) = heap.pop()?;
            let view = &draft.views[agent];
            if !asker.may_use(view, draft.now) || !group.admits(request, view) {
                continue;
            }
            *effort += 1;
            let room = self
                .rooms
                .get(&agent)
                .cloned()
                .unwrap_or_else(|| asker.room(agent, earmarks, draft));
            let Some((cost, victims)) = rights.make_room(agent, room, &self.chosen, &self.losses)
            else {
                continue;
            };
            if heap
                .peek()
                .is_some_and(|Reverse(next)| *next < (cost, tie, agent))
            {
                heap.push(Reverse((cost, tie, agent)));
                continue;
            }
            self.cost = self.cost.plus(cost);
            for (account, lost) in victims.iter().flat_map(|victim| &victim.losses) {
                *self.losses.entry(*account).or_default() += lost;
            }
            // A gang's other tasks free room on their agents too, which makes those cheaper.
            for &(other, serial) in victims.iter().flat_map(|victim| &victim.tasks) {
                let view = &draft.views[other];
                self.rooms
                    .entry(other)
                    .or_insert_with(|| asker.room(other, earmarks, draft))
                    .give_back(&Room::of_hold(view.hold(serial)?));
                self.sites
                    .entry(other)
                    .or_insert_with(|| Site::on(view))
                    .victims
                    .push(serial);
                self.chosen.insert((other, serial));
                if other != agent
                    && same_value(request, view).as_deref() == Some(value)
                    && view
                        .profile
                        .total
                        .contains(&view.holdings.as_ref()?.used.unshared())
                {
                    heap.push(Reverse((Cost::default(), placer.tie(other), other)));
                }
            }
            let room = self
                .rooms
                .entry(agent)
                .or_insert_with(|| asker.room(agent, earmarks, draft));
            let copy = asker.shape.carve(room, &asker.member.role, None)?;
            self.sites
                .entry(agent)
                .or_insert_with(|| Site::on(view))
                .copies
                .push(copy);
            group.raise(request, view, group.copies_on(agent) + 1);
            heap.push(Reverse((Cost::default(), tie, agent)));
        }
        self.is_within_quota(rights).then_some(self)
    }

    /// Whether quota will allow all copies once the victims are gone.
    fn is_within_quota(&self, rights: &Rights<'_, '_>) -> bool {
        let (asker, draft) = (rights.asker, rights.draft);
        if draft.books.accounts().is_empty() {
            return true;
        }
        let (mut after, mut plain) = (draft.allowances.clone(), Amounts::default());
        for (&agent, site) in &self.sites {
            site.copies
                .iter()
                .for_each(|copy| plain += &Amounts::of_plain(&copy.bag));
            for held in site
                .victims
                .iter()
                .filter_map(|&serial| draft.views[agent].hold(serial))
            {
                after.count(
                    draft.books.members()[held.holder.member.index].account,
                    &Amounts::of_plain(&held.resources),
                    Sign::Minus,
                );
            }
        }
        after
            .check(
                asker.member.account,
                &plain,
                asker.request().is_preemptible(),
            )
            .is_ok()
    }
}
