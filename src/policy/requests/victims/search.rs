//! Where to look for victims, so that a search reads the best agents first and few others.

use std::cell::OnceCell;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use foldhash::HashMap;

use super::{Stake, Victims};
use crate::agent::{AgentIndex, Origin, Standing};
use crate::index::TableIndex;
use crate::policy::fair_order::NodeIndex;
use crate::policy::placement::{Extent, Index, Room};
use crate::policy::quota::Firmness;
use crate::policy::requests::supply::{Evictable, Preemptible, PreemptibleTask};
use crate::policy::tally::Tally;
use crate::resources::Amounts;

/// For each node of the role tree, the highest share among its children with tasks that have run for
/// `min_run_time`. A round works it out once, when a request first needs it.
#[derive(Debug, Default)]
pub(crate) struct HighestShares(OnceCell<HashMap<NodeIndex, f64>>);

impl Victims<'_> {
    /// A task that started after this has not run for `min_run_time`.
    fn latest_start(&self) -> Option<Instant> {
        self.turn
            .draft
            .now
            .checked_sub(self.turn.settings.min_run_time)
    }

    /// False if the request surely has no right to any task. Most waiting requests get no further.
    pub(crate) fn may_have_a_right(&self, highest: &HighestShares) -> bool {
        let turn = self.turn;
        if turn.supply.preemptible.is_empty() {
            return false;
        }
        let own_role = turn.supply.preemptible.get(&turn.member.role);
        if own_role.is_some_and(|tasks| tasks.has_priority_below(turn.request().priority())) {
            return true;
        }
        if turn.standings.best() > Standing::Borrowing {
            return true;
        }
        let highest = highest.0.get_or_init(|| self.highest_shares());
        let mut sides = turn
            .member
            .node
            .iter()
            .flat_map(|&node| turn.draft.books.tree().ranked_path(node));
        sides.any(|(ours, parent)| {
            highest
                .get(&parent)
                .is_some_and(|&theirs| theirs >= self.share_with_request(ours))
        })
    }

    fn highest_shares(&self) -> HashMap<NodeIndex, f64> {
        let tree = self.turn.draft.books.tree();
        let mut highest = HashMap::<NodeIndex, f64>::default();
        for (role, tasks) in &self.turn.supply.preemptible {
            if !tasks.may_have_started_by(self.latest_start()) {
                continue;
            }
            for (side, parent) in tree
                .leaf_of(role)
                .into_iter()
                .flat_map(|leaf| tree.ranked_path(leaf))
            {
                let share = self.share(side, &Tally::default());
                let known = highest.entry(parent).or_default();
                *known = known.max(share);
            }
        }
        highest
    }

    /// The agents with tasks that the request may have a right to, the cheapest first. Those that
    /// could not have room for `wanted` are left out.
    pub(crate) fn agents_with_tasks(
        &self,
        evictable: &mut Evictable,
        wanted: &Extent,
    ) -> impl Iterator<Item = AgentIndex> {
        let views = self.turn.draft.views;
        let mut could_have_room =
            move |agent: &AgentIndex| evictable.may_have(*agent, wanted, views);
        let mut roles = Vec::new();
        if (0..views.len()).any(|agent| could_have_room(&AgentIndex::new(agent))) {
            let all = self.turn.supply.preemptible.iter();
            roles.extend(all.filter_map(|(role, tasks)| {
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
