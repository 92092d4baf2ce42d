//! Parking a queue under as little as could help it, so that other changes cost it nothing.

use std::time::Instant;

use super::Dealer;
use crate::agent::RequestId;
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::placement::Index;
use crate::policy::quota::{AccountIndex, Bound, Firmness};
use crate::policy::requests::demand::{Awaited, Blocked, Change};
use crate::policy::requests::earmarks::Earmark;
use crate::policy::requests::turn::Turn;
use crate::resources::Amounts;

const ANYTHING: &[Change] = &[Change::Use, Change::EarmarkEnded, Change::Agents];

impl Dealer<'_> {
    pub(super) fn park(
        &mut self,
        id: RequestId,
        blocked: Blocked,
        until: Option<Instant>,
        draft: &Draft<'_>,
    ) {
        let turn = Turn::new(self.waiting, id, draft);
        let (awaited, changes) = what_could_help(&turn, blocked, &self.indexes.soon);
        let until = earlier(until, turn.entry.state.next_decline_end(draft.now));
        let queue = turn.entry.queue;
        self.waiting.demand.park(id, blocked, awaited, until);
        self.waiting.demand.parked.also_wake_for(queue, changes);
        self.was_parked.insert(queue);
    }
}

fn what_could_help(
    turn: &Turn<'_>,
    blocked: Blocked,
    soon: &Index,
) -> (Awaited, &'static [Change]) {
    let has_earmark = turn.earmarks.count_of(turn.id()) > 0;
    // Otherwise any change could let it save up.
    let is_within_idle_headroom =
        || turn.check_quota_when_idle(&turn.plain()) != Err(Bound::Headroom);
    match blocked {
        Blocked::Never(_) => (Awaited::Agent, &[]),
        Blocked::Room if has_earmark => (Awaited::Room, &[Change::Evictable]),
        Blocked::Room => match turn.named() {
            // An offer that comes later changes its agent, which wakes the queue too.
            Some(named) => match named
                .agents
                .iter()
                .any(|&agent| soon.has(agent, &turn.kind.extent))
            {
                true => (Awaited::RoomOn(named.labels), &[Change::Offers]),
                false => (Awaited::RoomOn(named.labels), &[]),
            },
            None => (Awaited::Room, &[]),
        },
        Blocked::Earmarks => (
            Awaited::Room,
            &[Change::Evictable, Change::EarmarkEnded, Change::Agents],
        ),
        Blocked::Quota(Bound::Limit(account))
            if turn.has_nothing_to_take_in(account) && is_within_idle_headroom() =>
        {
            (Awaited::Account(account), &[Change::Reservations])
        }
        Blocked::Quota(Bound::Headroom) if !has_earmark && is_within_idle_headroom() => {
            (Awaited::Headroom, &[Change::Reservations])
        }
        Blocked::Quota(_) | Blocked::Victims => (Awaited::Room, ANYTHING),
    }
}

impl Turn<'_> {
    /// Whether no eviction, taken offer or yielding earmark could free any of an account's limit for it. That
    /// stays so until something changes within the account.
    pub(super) fn has_nothing_to_take_in(&self, account: AccountIndex) -> bool {
        let books = self.draft.books;
        let role = &books.accounts()[account].role;
        let mut is_alone_in_role = true;
        let mut has_company = false;
        // What a task holds of a reservation is not in the account's balance.
        let mut has_preemptible = !self
            .draft
            .allowances
            .balance(account)
            .preemptible
            .is_empty();
        for index in books.members().within(role) {
            if self.supply.has_offers(index) {
                return false;
            }
            let own_role = &books.members()[index].role;
            is_alone_in_role &= *own_role == self.member.role;
            has_company |= index != self.member.holder.member.index;
            has_preemptible |= self.supply.preemptible.contains_key(own_role);
        }
        let outranks_none = Some(self.request().priority()) <= self.supply.lowest_priority;
        let has_no_right = is_alone_in_role && outranks_none;
        if has_preemptible && !has_no_right {
            return false;
        }
        let mut leaving = Amounts::default();
        self.draft
            .leaving
            .deduct_quota(account, Firmness::Preemptible, &mut leaving);
        let could_matter = |earmark: &Earmark| {
            let is_own = earmark.terms.holder == self.member.holder;
            earmark.terms.request.role().is_within(role) && (!is_own || earmark.is_for_eviction())
        };
        let has_earmark_in_the_way = match has_company {
            true => self.earmarks.iter().any(could_matter),
            false => self.earmarks.for_evictions().any(could_matter),
        };
        let has_own_room = self.earmarks.of(self.id()).any(|own| !own.sites.is_empty());
        leaving.is_empty() && !has_earmark_in_the_way && !has_own_room
    }
}
