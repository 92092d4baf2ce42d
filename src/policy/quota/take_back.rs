//! Which offers a new quota takes back.
//!
//! First the role's own, until it is within its limits. Then other roles', until its guarantees
//! could be met. Answers go on meanwhile, so this reads and changes the agents through [`Snapshots`],
//! and counts only what really came back.

use std::collections::VecDeque;

use super::Quota;
use crate::agent::{AgentIndex, AgentState, Holder, Offered};
use crate::policy::books::Books;
use crate::resources::{Amounts, Resource, Role, Sign};

/// The agents as they are now, which can be later than the ledger's views.
pub(crate) trait Snapshots {
    fn read(&self, agent: AgentIndex, read: &mut dyn FnMut(&AgentState));

    /// Ends the offers and claims that `doomed` picks, and returns them.
    fn take_back(&self, agent: AgentIndex, doomed: &dyn Fn(&Offered) -> bool) -> Vec<Offered>;
}

/// What a role and its subroles have.
pub(crate) struct Survey {
    /// Everything reserved for them, and the plain resources that their holds use.
    pub(crate) consumed: Amounts,
    offers: Vec<(AgentIndex, Offered)>,
}

fn is_within(books: &Books, holder: Holder, role: &Role) -> bool {
    books.members()[holder.member.index].role.is_within(role)
}

impl Survey {
    /// Holds and offers come from the same snapshot of each agent, so an accept cannot slip between them.
    pub(crate) fn of(role: &Role, books: &Books, snapshots: &impl Snapshots) -> Self {
        let (mut consumed, mut offers) = (books.reserved_within(role), Vec::new());
        for index in books.members().agents_of(books.members().within(role)) {
            snapshots.read(index, &mut |agent| {
                for (_, held) in agent
                    .holds()
                    .filter(|(_, held)| is_within(books, held.holder, role))
                {
                    consumed.add_bag(&held.resources, Sign::Plus, Resource::is_plain);
                }
                let theirs = agent
                    .offers
                    .iter()
                    .filter(|offer| is_within(books, offer.holder, role));
                offers.extend(theirs.map(|offer| (index, offer.clone())));
            });
        }
        Self { consumed, offers }
    }
}

/// Takes back what stands in the way of a role's new quota. `with_offers` lists the agents that may
/// have offers, and loses those that are found to have none.
pub(crate) fn make_room(
    role: &Role,
    quota: &Quota,
    books: &Books,
    snapshots: &impl Snapshots,
    with_offers: &mut VecDeque<AgentIndex>,
) {
    let Survey {
        consumed: mut covered,
        mut offers,
    } = Survey::of(role, books, snapshots);
    let count = |covered: &mut Amounts, ended: Vec<Offered>, sign| {
        ended
            .iter()
            .for_each(|offer| covered.add_bag(&offer.resources, sign, Resource::is_plain));
    };
    for (_, offer) in &offers {
        covered.add_bag(&offer.resources, Sign::Plus, Resource::is_plain);
    }
    // A claim is nearly a task, so it goes only if the offers are not enough.
    offers.sort_by_key(|(_, offer)| offer.is_claimed());
    for (agent, offer) in &offers {
        let plain = Amounts::of_plain(&offer.resources);
        let mut limits = quota.limits().iter();
        if limits
            .any(|(name, limit)| covered.get(name) > limit.millis().into() && plain.get(name) > 0)
        {
            let ended = snapshots.take_back(*agent, &|each| each.key == offer.key);
            count(&mut covered, ended, Sign::Minus);
        }
    }

    let (guarantees, mut next) = (Amounts::from(quota.guarantees()), 0);
    while let Some(&agent) = with_offers
        .get(next)
        .filter(|_| !covered.covers(&guarantees))
    {
        let (mut foreign, mut has_own) = (None, false);
        snapshots.read(agent, &mut |agent| {
            let mut offers = agent
                .offers
                .iter()
                .filter(|offer| !offer.is_claimed())
                .peekable();
            has_own = offers.peek().is_some();
            foreign = offers
                .find(|offer| !is_within(books, offer.holder, role))
                .map(|offer| offer.key);
        });
        match foreign {
            Some(key) => {
                let ended =
                    snapshots.take_back(agent, &|each| each.key == key && !each.is_claimed());
                count(&mut covered, ended, Sign::Plus);
            }
            None if has_own => next += 1,
            None => drop(with_offers.remove(next)),
        }
    }
}
