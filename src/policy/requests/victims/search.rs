//! Where to look for victims, so that a search reads the best agents first and few others.

use std::cell::OnceCell;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use foldhash::HashMap;

use super::{Stake, Victims};
use crate::agent::{AgentIndex, Origin, Standing};
use crate::index::TableIndex;
use crate::policy::draft::Draft;
use crate::policy::fair_order::NodeIndex;
use crate::policy::placement::{Extent, Index, Room};
use crate::policy::quota::Firmness;
use crate::policy::requests::Settings;
use crate::policy::requests::supply::{Evictable, Preemptible, PreemptibleTask, Supply};
use crate::policy::tally::Tally;
use crate::resources::Amounts;

/// For each node of the role tree, the highest share among its children with tasks that have run for
/// `min_run_time`. A round works it out once, when a request first needs it.
#[derive(Debug, Default)]
pub(crate) struct HighestShares(OnceCell<HashMap<NodeIndex, f64>>);

/// A task that started after this has not run for `min_run_time`.
fn latest_start(settings: &Settings, draft: &Draft<'_>) -> Option<Instant> {
    draft.now.checked_sub(settings.min_run_time)
}

impl HighestShares {
    /// A node's share once the tasks that are being evicted have ended.
    pub(crate) fn share(node: NodeIndex, draft: &Draft<'_>) -> f64 {
        let mut held = draft.order.held(node).clone();
        draft.leaving.deduct_share(node, &mut held);
        draft.order.share(node, &held)
    }

    #[inline]
    pub(in crate::policy::requests) fn below(
        &self,
        parent: NodeIndex,
        supply: &Supply,
        settings: &Settings,
        draft: &Draft<'_>,
    ) -> Option<f64> {
        let highest = self.0.get_or_init(|| {
            let tree = draft.books.tree();
            let mut highest = HashMap::<NodeIndex, f64>::default();
            let latest_start = latest_start(settings, draft);
            let old_enough = supply
                .preemptible
                .iter()
                .filter(|(_, tasks)| tasks.may_have_started_by(latest_start));
            let leaves = old_enough.filter_map(|(role, _)| tree.leaf_of(role));
            for (side, parent) in leaves.flat_map(|leaf| tree.ranked_path(leaf)) {
                let known = highest.entry(parent).or_default();
                *known = known.max(Self::share(side, draft));
            }
            highest
        });
        highest.get(&parent).copied()
    }
}

/// Whose tasks a request may have a right to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    OwnRole,
    AnyRole,
}

impl Victims<'_> {
    fn latest_start(&self) -> Option<Instant> {
        latest_start(self.turn.settings, self.turn.draft)
    }

    /// `None` if the request surely has no right to any task. Most waiting requests get no further.
    pub(crate) fn reach(&self, highest: &HighestShares) -> Option<Reach> {
        let turn = self.turn;
        if turn.supply.preemptible.is_empty() {
            return None;
        }
        let mut sides = turn
            .member
            .node
            .iter()
            .flat_map(|&node| turn.draft.books.tree().ranked_path(node));
        let is_poorer = |(ours, parent)| {
            let theirs = highest.below(parent, turn.supply, turn.settings, turn.draft);
            theirs.is_some_and(|theirs| theirs >= self.share_with_request(ours))
        };
        if turn.standings.best() > Standing::Borrowing || sides.any(is_poorer) {
            return Some(Reach::AnyRole);
        }
        let own_role = turn.supply.preemptible.get(&turn.member.role)?;
        own_role
            .has_priority_below(turn.request().priority())
            .then_some(Reach::OwnRole)
    }

    /// The agents with tasks that the request may have a right to, the cheapest first. Those that
    /// could not have room for `wanted` are left out.
    pub(crate) fn agents_with_tasks(
        &self,
        reach: Reach,
        evictable: &mut Evictable,
        wanted: &Extent,
    ) -> impl Iterator<Item = AgentIndex> {
        let views = self.turn.draft.views;
        let mut could_have_room =
            move |agent: &AgentIndex| evictable.may_have(*agent, wanted, views);
        let mut roles = Vec::new();
        if (0..views.len()).any(|agent| could_have_room(&AgentIndex::new(agent))) {
            let all = &self.turn.supply.preemptible;
            let within_reach = match reach {
                Reach::OwnRole => Vec::from_iter(all.get_key_value(&self.turn.member.role)),
                Reach::AnyRole => Vec::from_iter(all),
            };
            roles.extend(within_reach.into_iter().filter_map(|(role, tasks)| {
                let (rank, must_be_old) = self.prospects(tasks)?;
                Some((rank, role, must_be_old, tasks))
            }));
        }
        roles.sort_unstable_by_key(|&(rank, role, ..)| (rank, role));
        let turn = self.turn;
        let latest_start = self.latest_start();
        let tasks = roles
            .into_iter()
            .flat_map(move |(_, role, must_be_old, tasks)| {
                let is_outranked = move |task: &&PreemptibleTask| {
                    *role != turn.member.role || task.priority < turn.request().priority()
                };
                let is_old_enough =
                    move |task: &&PreemptibleTask| !must_be_old || task.started.0 <= latest_start;
                tasks.tasks().take_while(is_outranked).filter(is_old_enough)
            });
        tasks.map(|task| task.key.0).filter(could_have_room)
    }

    /// Judges a role by its first task. Returns that task's cost, and whether only the right of fair
    /// share can apply. `None` means that no right can.
    fn prospects(&self, tasks: &Preemptible) -> Option<(super::Cost, bool)> {
        let draft = self.turn.draft;
        let first = tasks.tasks().next()?;
        let view = &draft.views[first.key.0];
        let held = view.hold(first.key.1)?;
        let started = view.started(held, draft.now);
        let mut stake = Stake::new(
            held.holder.member.index,
            Firmness::Preemptible,
            first.priority,
            started,
            Origin::Free,
        );
        // Its `amounts` stay empty, so the share of its side is the most that any eviction could leave.
        stake.plain = Amounts::of_plain(&Room::of_hold(held).bag);
        let (contest, rank) = self.contest(&stake, &Tally::default());
        let cost = super::Cost {
            rank,
            tasks: 1,
            youngest: first.started,
        };
        if contest.is_same_role || contest.request_standing > Standing::Borrowing {
            return Some((cost, false));
        }
        // Another of the role's frameworks may be in the role tree, if this one is not.
        let is_unknown = contest.request_share.is_infinite();
        let has_old_tasks = tasks.may_have_started_by(self.latest_start());
        (has_old_tasks && (is_unknown || contest.task_share >= contest.request_share))
            .then_some((cost, true))
    }

    /// The agents where an offer, or a task that is being evicted, might make room for `wanted`.
    pub(crate) fn agents_soon_free(soon: &Index, wanted: &Extent, limit: usize) -> Vec<AgentIndex> {
        let mut agents = Vec::new();
        let _ = soon.search(wanted, |agent| {
            agents.push(agent);
            if agents.len() < limit {
                Continue(())
            } else {
                Break(())
            }
        });
        agents
    }

    /// The agents with grants of this round, or earmarks, that the request may be able to take.
    pub(crate) fn agents_with_promises(&self) -> impl Iterator<Item = AgentIndex> {
        let turn = self.turn;
        let may_take_grants = turn.standings.best() > Standing::Borrowing
            || self
                .grants
                .may_have_priority_below(&turn.member.role, turn.request().priority());
        let grants = self.grants.iter().take_while(move |_| may_take_grants);
        let granted = grants
            .flat_map(|grant| &grant.copies)
            .map(|(agent, _)| *agent);
        let earmarks = turn
            .earmarks
            .for_evictions()
            .filter(|earmark| self.may_take_over(earmark));
        granted.chain(earmarks.flat_map(|earmark| earmark.sites.keys().copied()))
    }
}
