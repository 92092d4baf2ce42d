//! Where to look for victims, so that a search reads the best agents first and few others.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use foldhash::HashMap;

use super::{Cost, Stake, Victims};
use crate::agent::{AgentIndex, Origin, Standing};
use crate::index::TableIndex;
use crate::policy::draft::Draft;
use crate::policy::fair_order::NodeIndex;
use crate::policy::placement::{Extent, Index, Room};
use crate::policy::quota::Firmness;
use crate::policy::requests::Settings;
use crate::policy::requests::supply::{Evictable, Named, Preemptible, PreemptibleTask, Supply};
use crate::policy::tally::Tally;
use crate::resources::{Amounts, Role};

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
                .filter(|(_, tasks)| tasks.may_have_started_by(latest_start, supply.first_adopted));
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

/// A role whose tasks a request may have a right to.
#[derive(Clone, Copy)]
struct Prospect<'t> {
    tasks: &'t Preemptible,
    /// That of its first task, and the least of the next role's.
    cost: Cost,
    next: Option<Cost>,
    is_own: bool,
    /// Whether only the right of fair share can apply.
    must_be_old: bool,
}

/// `None` until a role is judged. Then its name, which breaks ties, and whether only the right of fair share can apply.
type Verdict<'t> = Option<(&'t Role, bool)>;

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
        // Other roles' tasks can then be victims only by having borrowed its earmark.
        self.only_own_role.set(turn.own.is_none());
        own_role
            .has_priority_below(turn.request().priority())
            .then_some(Reach::OwnRole)
    }

    /// The agents with tasks that the request may have a right to, the cheapest first. Those that could not have
    /// room for `wanted` are left out. Each comes with the least that it or any later one could cost.
    pub(crate) fn agents_with_tasks(
        &self,
        reach: Reach,
        evictable: &Evictable,
        wanted: &Extent,
    ) -> impl Iterator<Item = (Cost, AgentIndex)> {
        let turn = self.turn;
        let views = turn.draft.views;
        let could_have_room = move |agent| evictable.may_have(agent, wanted, views);
        let has_hope = (0..views.len()).any(|agent| could_have_room(AgentIndex::new(agent)));
        let roles = has_hope.then(|| self.roles_by_cost(reach));
        let latest_start = self.latest_start();
        let may_be_elastic = !turn.supply.peers.is_empty();
        let tasks = roles.into_iter().flatten().flat_map(move |role| {
            let is_outranked = move |task: &&PreemptibleTask| {
                !role.is_own || task.priority < turn.request().priority()
            };
            role.tasks
                .tasks()
                .take_while(is_outranked)
                .filter_map(move |task| {
                    let (agent, _) = task.key;
                    let started = task
                        .started
                        .0
                        .or_else(|| views[agent].adopted_at)
                        .unwrap_or(turn.draft.now);
                    let least = role.cost.least_from(
                        role.tasks.level(task.priority),
                        started,
                        may_be_elastic,
                    );
                    let least = role.next.map_or(least, |next| next.min(least));
                    (!role.must_be_old || Some(started) <= latest_start).then_some((least, agent))
                })
        });
        tasks.filter(move |&(_, agent)| could_have_room(agent))
    }

    /// The roles whose tasks it may have a right to, the cheapest first.
    ///
    /// Judging a role is dear, and most searches end within the first. So each waits in a heap under the least that
    /// it could cost, and is judged only when it comes to the top.
    fn roles_by_cost(&self, reach: Reach) -> impl Iterator<Item = Prospect<'_>> {
        let turn = self.turn;
        let all = &turn.supply.preemptible;
        let tree = turn.draft.books.tree();
        let within_reach = match reach {
            Reach::OwnRole => Vec::from_iter(all.get_key_value(&turn.member.role)),
            Reach::AnyRole => Vec::from_iter(all),
        };
        let least_cost = |role: &Role| {
            let sides = || tree.sides(turn.member.node?, tree.leaf_of(role)?);
            let side = sides().filter(|_| *role != turn.member.role);
            Cost::least_of_side(side.map_or(f64::INFINITY, |(_, theirs)| {
                HighestShares::share(theirs, turn.draft)
            }))
        };
        let unjudged = within_reach
            .iter()
            .enumerate()
            .map(|(at, &(role, _))| Reverse((least_cost(role), None, at)));
        let mut heap: BinaryHeap<Reverse<(Cost, Verdict<'_>, usize)>> = unjudged.collect();
        let mut judged =
            std::iter::from_fn(move || {
                loop {
                    let Reverse((cost, verdict, at)) = heap.pop()?;
                    let (role, tasks) = within_reach[at];
                    match verdict {
                        Some((_, must_be_old)) => {
                            let is_own = *role == turn.member.role;
                            return Some(Prospect {
                                tasks,
                                cost,
                                is_own,
                                must_be_old,
                                next: None,
                            });
                        }
                        None => heap.extend(self.prospects(tasks).map(|(cost, must_be_old)| {
                            Reverse((cost, Some((role, must_be_old)), at))
                        })),
                    }
                }
            })
            .peekable();
        std::iter::from_fn(move || {
            let role = judged.next()?;
            let next = judged.peek().map(|next| {
                // Later roles of this rank have no younger task, unless it is one whose start is not known.
                let youngest = next.cost.youngest.0.max(turn.supply.last_adopted);
                let youngest = youngest.unwrap_or(turn.draft.now);
                next.cost
                    .least_from(0, youngest, !turn.supply.peers.is_empty())
            });
            Some(Prospect { next, ..role })
        })
    }

    /// Judges a role by its first task. Returns that task's cost, and whether only the right of fair
    /// share can apply. `None` means that no right can.
    fn prospects(&self, tasks: &Preemptible) -> Option<(Cost, bool)> {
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
        let cost = Cost {
            rank,
            tasks: 1,
            youngest: first.started,
        };
        if contest.is_same_role || contest.request_standing > Standing::Borrowing {
            return Some((cost, false));
        }
        // Another of the role's frameworks may be in the role tree, if this one is not.
        let is_unknown = contest.request_share.is_infinite();
        let has_old_tasks =
            tasks.may_have_started_by(self.latest_start(), self.turn.supply.first_adopted);
        (has_old_tasks && (is_unknown || contest.task_share >= contest.request_share))
            .then_some((cost, true))
    }

    /// The agents where an offer, or a task that is being evicted, might make room for `wanted`.
    pub(crate) fn agents_soon_free(
        soon: &Index,
        named: Option<&Named>,
        wanted: &Extent,
        limit: usize,
    ) -> Vec<AgentIndex> {
        if let Some(named) = named {
            return soon.among(&named.agents, wanted).take(limit).collect();
        }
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
