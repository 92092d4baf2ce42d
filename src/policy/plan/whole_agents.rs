//! The commonest visit, in one step: the first member in fair order takes all that is free.
//!
//! This is the sequential part of most rounds, so it has a loop of its own that touches as little as
//! it can. It decides nothing that [`open_offers`](super::open_offers) would not, and leaves an agent
//! to that as soon as anything is special about it or about the member.

use crate::agent::{AgentIndex, MemberIndex};
use crate::index::BitSet;
use crate::policy::books::Granted;
use crate::policy::draft::{Draft, Grant};

use super::look_ahead;

/// Grants agents from the front of `agents` to the members in turn, until `grants` has `most`.
/// The round must have no grants in its draft, and no headroom, earmarks or requests to mind, and must
/// have passed over nobody.
pub(super) fn grant(
    draft: &mut Draft<'_>,
    agents: &mut &[AgentIndex],
    awake: &BitSet<AgentIndex>,
    grants: &mut Vec<Grant>,
    most: usize,
) {
    let Draft {
        books,
        views,
        order,
        granted,
        ..
    } = draft;
    let (members, mut rest) = (books.members(), *agents);
    order.serve_in_turn(|index: MemberIndex| {
        let &agent = rest
            .first()
            .filter(|&&agent| grants.len() < most && awake.contains(agent))?;
        look_ahead(views, rest);
        let (view, member) = (&views[agent], &members[index]);
        let wants = member
            .wants
            .filter(|wants| member.account.is_none() && view.verdicts.admits(wants.class))?;
        let is_plain = view.takes_offers
            && !view.shares_gpus
            && view.free.is_inline()
            && !view.filters.may_block(index);
        (is_plain && members.minimum(wants).is_met_by(&view.free)).then_some(())?;
        let granted = granted
            .by_member
            .get_or_insert_with(index, Granted::default);
        (granted.grants, granted.has_open_offers) = (granted.grants + 1, true);
        grants.push(Grant {
            agent,
            member: index,
            resources: view.free.clone(),
            contents: None,
        });
        rest = &rest[1..];
        Some(view.free.inline_scalars())
    });
    *agents = rest;
}
