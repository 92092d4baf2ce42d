//! What one member would get of one agent in an open offer, and whether it would take that.

use std::time::Instant;

use crate::policy::matching::rules::visible;
use crate::policy::members::{Member, Members, Wants};
use crate::policy::placement::Room;
use crate::policy::quota::{Allowances, Budget};
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Resource, Resources};

/// Why a member does not take a bag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unwanted {
    TooSmall,
    /// It has declined that bag, until then.
    Filtered(Instant),
}

#[inline(always)]
pub(crate) fn judge(
    members: &Members,
    (member, wants): (&Member, Wants),
    bag: &Resources,
    agent: &AgentView,
    now: Instant,
) -> Result<(), Unwanted> {
    if !members.minimum(wants).is_met_by(bag) {
        return Err(Unwanted::TooSmall);
    }
    if !agent.may_be_filtered(member.holder.member.index) {
        return Ok(());
    }
    let filter = agent
        .filters
        .blocks(member.holder.member, member.generation, bag, now);
    filter.map_or(Ok(()), |until| Err(Unwanted::Filtered(until)))
}

/// All that a member can see of `room`.
#[inline]
pub(crate) fn before_quota((member, wants): (&Member, Wants), room: &Room) -> Resources {
    let mut bag = visible(&room.bag, Some(&member.role), wants.capabilities);
    if room.has_devices() {
        room.keep_whole_gpus(&mut bag);
    }
    bag
}

/// Cuts `bag` to the member's limits and to what the guarantees of others leave. Returns whether
/// that took anything away.
#[inline]
pub(super) fn cut_to_quota(
    bag: &mut Resources,
    member: &Member,
    allowances: &Allowances<'_>,
) -> bool {
    let limited = allowances
        .limit(member.account)
        .is_some_and(|limit| limit.chop(bag));
    allowances
        .surplus(bag)
        .is_some_and(|surplus| surplus.chop(bag))
        || limited
}

/// Cuts `bag` to one that serves the `unmet` guarantee, and returns the part that does. Along with
/// that part go the role's own reservations, and as much else as [`cut_to_quota`] would allow.
pub(super) fn cut_to_guarantee(
    bag: &mut Resources,
    member: &Member,
    unmet: &Amounts,
    allowances: &Allowances<'_>,
) -> Amounts {
    let whole = bag.filter_others(|entry| {
        let inherited = entry
            .reservation_role()
            .is_some_and(|owner| *owner != member.role);
        !inherited || entry.scalar().is_none() || entry.is_revocable()
    });
    let (mut wanted, limit) = (Budget::exactly(unmet), allowances.limit(member.account));
    limit.iter().for_each(|limit| wanted.tighten(limit));
    *bag = whole.filter_others(Resource::is_plain);
    wanted.chop(bag);
    let guaranteed = Amounts::of(bag);
    if !guaranteed.is_empty() {
        let mut extra = &whole - bag;
        if let Some(mut limit) = limit {
            limit.spend(&guaranteed);
            limit.chop(&mut extra);
        }
        allowances
            .surplus(&extra)
            .inspect(|surplus| _ = surplus.chop(&mut extra));
        *bag += &extra;
    }
    guaranteed
}
