//! The commonest visit, in one step: the first member in fair order takes all that is free.
//!
//! This is the sequential part of most rounds, so it has a loop of its own that touches as little as
//! it can. It decides nothing that [`open_offers`](super::open_offers) would not, and leaves an agent
//! to that as soon as the member would leave some of it, or someone who was passed over might come
//! first.

use super::look_ahead::look_ahead;
use super::passed_over::Rivals;
use super::proposal;
use crate::agent::{AgentIndex, MemberIndex};
use crate::index::BitSet;
use crate::policy::draft::{Draft, Grant};
use crate::policy::matching::rules::hidden;
use crate::prefetch::prefetch_to_write;
use crate::resources::{Amounts, Resource};

/// Grants agents from the front of `agents` to the members in turn, until `grants` has `most`.
/// Returns how many. The pass must be the last, and have no earmarks or requests to mind.
/// It stops at an agent that is not among those awake and `untouched` by an earlier pass.
pub(super) fn grant(
    draft: &mut Draft<'_>,
    agents: &[AgentIndex],
    (untouched, rivals): (&BitSet<AgentIndex>, Rivals),
    grants: &mut Vec<Grant>,
    most: usize,
) -> usize {
    if rivals == Rivals::ForAnything {
        return 0;
    }
    let Draft {
        books,
        views,
        now,
        order,
        allowances,
        granted,
        ..
    } = draft;
    let (members, mut rest) = (books.members(), agents);
    // Only a request could make guarantees need more again.
    let has_headroom = !allowances.need().is_empty();
    order.serve_in_turn(
        #[inline(always)]
        |index: MemberIndex| {
            let &agent = rest
                .first()
                .filter(|&&agent| grants.len() < most && untouched.contains(agent))?;
            look_ahead(views, rest);
            let (view, member) = (&views[agent], &members[index]);
            let (bag, wants) = (&view.free, member.wants?);
            let is_uncontested = |entry: &Resource| {
                !entry.is_shared()
                    && (rivals == Rivals::None || entry.is_plain())
                    && hidden(entry, Some(&member.role), wants.capabilities).is_none()
            };
            let takes_all = view.takes_offers
                && !view.shares_gpus
                && view.verdicts.admits(wants.class)
                && (bag.is_inline() || bag.others().all(is_uncontested))
                && proposal::judge(members, (member, wants), bag, view, *now).is_ok();
            takes_all.then_some(())?;
            if member.account.is_some() || has_headroom {
                (!proposal::cut_to_quota(&mut bag.clone(), member, allowances)).then_some(())?;
                allowances.grant(member.account, &Amounts::of_plain(bag), &Amounts::default());
            }
            granted
                .count(index, member.account, bag)
                .open_offers
                .add(bag);
            prefetch_to_write(grants.as_ptr().wrapping_add(grants.len() + 6));
            grants.push(Grant {
                agent,
                member: index,
                resources: bag.clone(),
                contents: None,
            });
            rest = &rest[1..];
            Some(bag)
        },
    );
    agents.len() - rest.len()
}
