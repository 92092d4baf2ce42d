//! Taking unanswered open offers for their room or for the quota that they use.
//!
//! A late accept can still win against the rescind. So the quota counts as free only once a scan has
//! seen the offers gone, and the request is served in the round after.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{Break, Continue};
use std::time::{Duration, Instant};

use super::asker::Asker;
use super::earmarks::Earmarks;
use super::fitting::Copies;
use crate::agent::{AgentIndex, MemberIndex, Offered};
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::placement::{Extent, Placer, Room};
use crate::policy::quota::Allowances;
use crate::resources::{Amounts, Sign};

/// Takes the offers that hold some of the room of these copies. Returns whether there were any.
///
/// It decides for all copies before it takes anything, since each step changes who is ahead.
#[inline]
pub(super) fn take_room(
    asker: &Asker<'_>,
    copies: &Copies,
    earmarks: &Earmarks,
    patience: Duration,
    draft: &mut Draft<'_>,
) -> bool {
    let (mut wanted, mut needed) = (BTreeMap::<AgentIndex, Room>::new(), Vec::new());
    for (agent, copy) in copies {
        if draft.views[*agent].open_offers().next().is_some() {
            wanted.entry(*agent).or_default().join(copy);
        }
    }
    for (agent, wanted) in wanted {
        let first = needed.len();
        for offer in asker.takeable(agent, draft) {
            let so_far = needed[first..].iter().map(|&(_, offer)| offer);
            let missing = wanted.missing_from(&asker.room_with(agent, so_far, earmarks, draft));
            if missing.overlaps(&Room::of_offer(offer))
                && draft.now.saturating_duration_since(offer.since) >= patience
            {
                needed.push((agent, offer));
            }
        }
    }
    needed
        .iter()
        .for_each(|&(agent, offer)| draft.take_back(agent, offer));
    !needed.is_empty()
}

/// One member's unanswered offers, oldest first, each by its place among its agent's.
#[derive(Debug, Default)]
struct Hoard {
    plain: Amounts,
    offers: Vec<(AgentIndex, usize)>,
}

/// The open offers that are old enough to take. A round gathers them once, if quota stops a request.
#[derive(Debug, Default)]
pub(super) struct Unanswered {
    by_member: BTreeMap<MemberIndex, Hoard>,
    /// When the next offer is old enough.
    pub(super) next_due: Option<Instant>,
}

impl Unanswered {
    pub(super) fn gather(placer: &Placer, patience: Duration, draft: &Draft<'_>) -> Self {
        let mut all = Self::default();
        let _ = placer.search_offered(&Extent::default(), |agent| {
            let mut has_old = false;
            for (at, offer) in draft.views[agent].offers.iter().enumerate() {
                if offer.is_claimed() || offer.is_requested() {
                    continue;
                }
                let due = offer.since.checked_add(patience);
                if due.is_none_or(|due| due > draft.now) {
                    all.next_due = earlier(all.next_due, due);
                    continue;
                }
                let hoard = all.by_member.entry(offer.holder.member.index).or_default();
                hoard.plain += &Amounts::of_plain(&offer.resources);
                hoard.offers.push((agent, at));
                has_old = true;
            }
            // The agents that come later have only younger offers.
            if has_old { Continue(()) } else { Break(()) }
        });
        all
    }

    /// The offers without which quota would allow the request some copies. It needs every one.
    pub(super) fn in_the_way_of<'d>(
        &self,
        asker: &Asker<'_>,
        earmarks: &Earmarks,
        draft: &Draft<'d>,
    ) -> Vec<(AgentIndex, &'d Offered)> {
        let (members, may_borrow) = (draft.books.members(), asker.may_borrow(earmarks));
        let hoards = self
            .by_member
            .iter()
            .filter(|(owner, _)| asker.may_take_from(**owner, draft));
        let hoards: Vec<_> = hoards
            .map(|(&owner, hoard)| (members[owner].account, hoard))
            .collect();
        if hoards.is_empty() {
            return Vec::new();
        }
        let mut after = draft.allowances.clone();
        hoards
            .iter()
            .for_each(|(account, hoard)| after.count(*account, &hoard.plain, Sign::Minus));
        let allows = |after: &Allowances<'_>, copies| {
            after
                .check(
                    asker.member.account,
                    &asker.shape.plain().times(copies),
                    may_borrow,
                )
                .is_ok()
        };
        let halves = std::iter::successors(Some(asker.waiting), |copies| Some(copies / 2));
        let Some(copies) = halves
            .take_while(|&copies| copies >= asker.at_once())
            .find(|&copies| allows(&after, copies))
        else {
            return Vec::new();
        };
        let mut needed = Vec::new();
        for (account, hoard) in hoards {
            for &(agent, at) in hoard.offers.iter().rev() {
                let offer = &draft.views[agent].offers[at];
                let plain = Amounts::of_plain(&offer.resources);
                after.count(account, &plain, Sign::Plus);
                if !allows(&after, copies) {
                    after.count(account, &plain, Sign::Minus);
                    needed.push((agent, offer));
                }
            }
        }
        needed
    }
}
