//! Whether a request may take a victim, and how much it would rather take another.

use std::cmp::Reverse;
use std::time::Instant;

use super::{Stake, Victim, VictimId, Victims};
use crate::agent::{AgentIndex, OfferKey, Origin, Standing};
use crate::policy::fair_order::NodeIndex;
use crate::policy::members::Member;
use crate::policy::quota::Firmness;
use crate::policy::requests::earmarks::Purpose;
use crate::policy::requests::rights::{Contest, Protection, Standings};
use crate::policy::requests::turn::used_later;
use crate::policy::tally::Tally;
use crate::resources::{Amounts, Sign};

/// What is taken, from the least harm to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    #[default]
    Nothing,
    Grant,
    /// An earmark that only counts on the evictions of others.
    EarmarkWithoutVictims,
    Offer,
    /// An open offer that could be taken once it is old enough. The request waits for that.
    YoungOffer,
    /// A task that has borrowed the request's earmark.
    Borrower,
    Task,
    /// Its owner would have evicted in vain.
    Earmark,
}

/// The harm in taking some victims. Less is better, and the fields count in this order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost {
    /// Of the dearest victim.
    pub(crate) rank: VictimRank,
    pub(crate) tasks: usize,
    pub(crate) youngest: Reverse<Option<Instant>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct VictimRank {
    pub(crate) kind: Kind,
    standing: Standing,
    /// The share of its side, in the bits of a float, which sort as it does.
    share: Reverse<u64>,
    /// How many priorities of its role are lower.
    level: u64,
    /// False for a task beyond its gang's minimum.
    is_needed: bool,
}

impl Cost {
    /// No task on a side with this share costs less.
    pub(super) fn least_of_side(share: f64) -> Self {
        let rank = VictimRank {
            kind: Kind::Task,
            share: Reverse(share.to_bits()),
            ..VictimRank::default()
        };
        Self {
            rank,
            ..Self::default()
        }
    }

    /// No task of the same role costs less, from one with this level and start on.
    pub(super) fn least_from(self, level: u64, started: Instant, may_be_elastic: bool) -> Self {
        Self {
            rank: VictimRank {
                level,
                is_needed: !may_be_elastic,
                ..self.rank
            },
            tasks: 1,
            youngest: Reverse(Some(started)),
        }
    }

    #[must_use]
    pub(crate) fn plus(self, other: Self) -> Self {
        Self {
            rank: self.rank.max(other.rank),
            tasks: self.tasks + other.tasks,
            youngest: self.youngest.min(other.youngest),
        }
    }
}

impl Victims<'_> {
    /// What a victim costs, once those in `gone` have been taken. The error says what protects it,
    /// if that is a rule about preemptible work.
    pub(crate) fn cost(&self, victim: &Victim, gone: &Tally) -> Result<Cost, Option<Protection>> {
        let mut elastic = victim
            .elastic
            .iter()
            .filter(|task| !task.is_elastic_in(gone))
            .peekable();
        if elastic.peek().is_none() {
            return self.cost_alone(victim, gone);
        }
        // A gang is judged as it would stand once its elastic tasks have gone.
        let mut gone = gone.clone();
        let mut tasks = 0;
        for task in elastic {
            task.count(&mut gone, self.turn.draft.books, Sign::Plus);
            tasks += 1;
        }
        let cost = self.cost_alone(victim, &gone)?;
        Ok(Cost {
            tasks: cost.tasks + tasks,
            ..cost
        })
    }

    fn cost_alone(&self, victim: &Victim, gone: &Tally) -> Result<Cost, Option<Protection>> {
        let mut cost = Cost {
            tasks: victim.parts.len(),
            ..Cost::default()
        };
        for stake in &victim.stakes {
            let of_kind = |kind| VictimRank {
                kind,
                ..VictimRank::default()
            };
            let rank = match victim.id {
                VictimId::Task(..) => VictimRank {
                    is_needed: !victim.is_elastic,
                    ..self.rank_of_work(stake, gone)?
                },
                VictimId::Grant(_) => VictimRank {
                    kind: Kind::Grant,
                    ..self.rank_of_work(stake, gone)?
                },
                VictimId::Offer(agent, key) => {
                    of_kind(self.kind_of_offer(agent, key, stake, gone).ok_or(None)?)
                }
                VictimId::Earmark(id) => of_kind(match &self.turn.earmarks[id].purpose {
                    Purpose::Eviction(eviction) if eviction.victims.is_empty() => {
                        Kind::EarmarkWithoutVictims
                    }
                    _ => Kind::Earmark,
                }),
            };
            cost.rank = cost.rank.max(rank);
            cost.youngest = cost.youngest.min(Reverse(Some(stake.started)));
        }
        Ok(cost)
    }

    /// Whether the request has to wait for an offer to be old enough to take.
    pub(crate) fn is_young_offer(&self, victim: &Victim) -> bool {
        let cost = self.cost(victim, &Tally::default());
        cost.is_ok_and(|cost| cost.rank.kind == Kind::YoungOffer)
    }

    /// `None` if the request may not take this unanswered offer.
    fn kind_of_offer(
        &self,
        agent: AgentIndex,
        key: OfferKey,
        stake: &Stake,
        gone: &Tally,
    ) -> Option<Kind> {
        let turn = self.turn;
        let draft = turn.draft;
        let offer = draft
            .unanswered_offers(agent)
            .find(|offer| offer.key == key)?;
        let owner = &draft.books.members()[stake.member];
        let unanswered_for = draft.now.saturating_duration_since(stake.started);
        let is_old = unanswered_for >= turn.settings.allocation_interval;
        let is_abandoned = unanswered_for >= turn.settings.abandoned_after();
        if offer.is_requested() {
            // A member that does not answer would not answer the next offer either.
            let is_anyones = is_abandoned && owner.holder != turn.member.holder;
            let is_evictable =
                || is_old && offer.is_preemptible() && self.rank_of_work(stake, gone).is_ok();
            return (is_anyones || is_evictable()).then_some(Kind::Offer);
        }
        let is_on_own_earmark = turn.own.is_some_and(|own| own.sites.contains_key(&agent));
        let may_take = owner.back_off.applies_to(&offer.resources, draft.now)
            || draft.has_lost_an_offer(stake.member)
            || draft.is_ahead(turn.member, owner, &turn.wanted())
            || is_abandoned && is_on_own_earmark;
        may_take.then_some(if is_old {
            Kind::Offer
        } else {
            Kind::YoungOffer
        })
    }

    /// For a preemptible task, or for a grant or an offer that would become one.
    fn rank_of_work(&self, stake: &Stake, gone: &Tally) -> Result<VictimRank, Option<Protection>> {
        if self.turn.own.is_some() && stake.origin == Origin::Borrowed(self.turn.id().serial) {
            return Ok(VictimRank {
                kind: Kind::Borrower,
                ..VictimRank::default()
            });
        }
        let (contest, rank) = self.contest(stake, gone);
        contest.decide()?;
        Ok(rank)
    }

    pub(super) fn contest(&self, stake: &Stake, gone: &Tally) -> (Contest, VictimRank) {
        let turn = self.turn;
        let draft = turn.draft;
        let accounts = draft.books.accounts();
        let owner = &draft.books.members()[stake.member];
        let is_same_role = owner.role == turn.member.role;
        let used =
            |account| used_later(account, Firmness::Preemptible, &[&draft.saved, gone], draft);
        let task_standings = Standings::of(
            &stake.plain,
            owner.account,
            accounts,
            draft.books.total(),
            used,
        );
        let run_time = draft.now.saturating_duration_since(stake.started);
        let mut contest = Contest {
            is_same_role,
            request_priority: turn.request().priority(),
            task_priority: stake.priority,
            request_standing: turn.standings.best(),
            task_standing: task_standings.best(),
            has_run_long_enough: stake.started < draft.now
                && run_time >= turn.settings.min_run_time,
            request_share: f64::INFINITY,
            task_share: 0.0,
            guard: self.guard(stake, owner),
        };
        let mut share = 0.0;
        if is_same_role {
            let top = owner
                .node
                .and_then(|node| draft.books.tree().path(node).last());
            share = top.map_or(0.0, |(top, _)| self.share(top, gone));
        } else {
            contest.request_standing = turn.standings.against(owner.account, accounts);
            contest.task_standing = task_standings.against(turn.member.account, accounts);
            // The tasks of a framework that has not returned after a failover are in nobody's share.
            if let Some((ours, theirs)) = draft.sides(turn.member, owner) {
                let mut loss = Amounts::default();
                loss -= &stake.amounts;
                contest.request_share = self.share_with_request(ours);
                contest.task_share = self.share_for(theirs, (owner, &stake.amounts), gone, &loss);
                share = self.share(theirs, gone);
            }
        }
        let of_role = turn.supply.preemptible.get(&owner.role);
        let rank = VictimRank {
            kind: Kind::Task,
            standing: contest.task_standing,
            share: Reverse(share.to_bits()),
            level: of_role.map_or(0, |of_role| of_role.level(stake.priority)),
            is_needed: true,
        };
        (contest, rank)
    }

    /// A loop needs victims that ask again, so the guard holds only against those.
    fn guard(&self, stake: &Stake, owner: &Member) -> Option<Standing> {
        let Origin::Evicted { standing, round } = stake.origin else {
            return None;
        };
        let turn = self.turn;
        if turn.entry.is_new_work || !turn.request().is_preemptible() {
            return None;
        }
        let books = turn.draft.books;
        let has_launched_firm_work = books
            .members()
            .of_role(&owner.role)
            .any(|member| member.firm_launch_after >= round);
        let has_lapsed = has_launched_firm_work || books.policy_changed_after() >= round;
        (!has_lapsed).then_some(standing)
    }

    /// What a node holds once its victims have ended.
    fn held_later(&self, node: NodeIndex, gone: &Tally) -> Amounts {
        let draft = self.turn.draft;
        let mut held = draft.order.held(node).clone();
        draft.leaving.deduct_share(node, &mut held);
        gone.deduct_share(node, &mut held);
        held
    }

    pub(super) fn share(&self, node: NodeIndex, gone: &Tally) -> f64 {
        self.turn
            .draft
            .order
            .share(node, &self.held_later(node, gone))
    }

    /// The share of a member's `side` where `work` is at stake, once that member has had `change` added.
    fn share_for(
        &self,
        side: NodeIndex,
        (member, work): (&Member, &Amounts),
        gone: &Tally,
        change: &Amounts,
    ) -> f64 {
        let draft = self.turn.draft;
        let leaf = member.node.unwrap_or(side);
        let held = |node| {
            let mut held = self.held_later(node, gone);
            if node == side || draft.books.tree().path(leaf).any(|(each, _)| each == node) {
                held += change;
            }
            held
        };
        draft.order.share_for(side, (leaf, work), held)
    }

    pub(super) fn share_with_request(&self, side: NodeIndex) -> f64 {
        if let Some((_, share)) = self.own_share.get().filter(|&(known, _)| known == side) {
            return share;
        }
        let wanted = self.turn.wanted();
        let share = self.share_for(
            side,
            (self.turn.member, &wanted),
            &Tally::default(),
            &wanted,
        );
        self.own_share.set(Some((side, share)));
        share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn standing_counts_before_share_and_share_before_priority_and_the_number_of_tasks() {
        let cost = |standing, share: f64, level, tasks| Cost {
            rank: VictimRank {
                kind: Kind::Task,
                standing,
                share: Reverse(share.to_bits()),
                level,
                is_needed: true,
            },
            tasks,
            youngest: Reverse(None),
        };
        let cheapest_first = [
            cost(Standing::Borrowing, 0.9, 0, 1),
            cost(Standing::Borrowing, 0.9, 0, 9),
            cost(Standing::Borrowing, 0.9, 1, 1),
            cost(Standing::Borrowing, 0.1, 0, 1),
            cost(Standing::PartlyGuaranteed, 0.9, 0, 1),
        ];
        assert!(cheapest_first.is_sorted_by(|one, other| one < other));
        assert_eq!(
            cheapest_first[1].plus(cheapest_first[2]),
            cost(Standing::Borrowing, 0.9, 1, 10)
        );
    }
}
