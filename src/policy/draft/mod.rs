//! A round's decisions so far, laid over the books and the views.
//!
//! The order stage changes neither of those. It reads fair order, quota and free room through a
//! [`Draft`], which holds only what the round's own grants have changed. So a round can be
//! rehearsed and thrown away, and a grant that is never committed needs no undoing.

mod copies;
mod victims;

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::books::{Books, RoundGrants};
use super::fair_order::{NodeIndex, RoundOrder};
use super::members::Member;
use super::tally::Tally;

use super::placement::Room;
use super::quota::{AccountIndex, Allowances};
use super::views::Views;
use crate::agent::{AgentIndex, Contents, MemberIndex, OfferKey, Peers, Requested};
use crate::index::IdMap;
use crate::resources::{Amounts, Resources, Sign};

/// An offer that is yet to be committed.
#[derive(Debug, Clone)]
pub(crate) struct Grant {
    pub(crate) agent: AgentIndex,
    pub(crate) member: MemberIndex,
    pub(crate) resources: Resources,
    pub(crate) contents: Option<Arc<Contents>>,
}

impl Grant {
    /// Its request and its number of copies. An open offer has none.
    #[inline]
    pub(crate) fn request(&self) -> Option<(&Requested, u32)> {
        let copies = &self.contents.as_ref()?.copies;
        Some((&copies.first()?.request, copies.len() as u32))
    }
}

/// What the round has done to one agent.
#[derive(Debug)]
pub(crate) struct AgentDraft {
    pub(crate) agent: AgentIndex,
    pub(crate) room: Room,
    pub(crate) grants: SmallVec<[Grant; 1]>,
    /// The unanswered offers that requests take.
    pub(crate) taken: Vec<OfferKey>,
}

/// The agents that the round has touched, in the order in which it first did.
#[derive(Debug, Default)]
pub(crate) struct Touched {
    drafts: Vec<AgentDraft>,
    places: IdMap<AgentIndex, u32>,
}

impl Touched {
    #[inline]
    pub(crate) fn get(&self, agent: AgentIndex) -> Option<&AgentDraft> {
        Some(&self.drafts[*self.places.get(&agent)? as usize])
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, agent: AgentIndex) -> Option<&mut AgentDraft> {
        Some(&mut self.drafts[*self.places.get(&agent)? as usize])
    }

    pub(crate) fn reserve(&mut self, agents: usize) {
        self.drafts.reserve(agents);
        self.places.reserve(agents);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &AgentDraft> {
        self.drafts.iter()
    }

    pub(crate) fn into_drafts(self) -> Vec<AgentDraft> {
        self.drafts
    }
}

#[derive(Debug)]
pub(crate) struct Draft<'a> {
    pub(crate) books: &'a Books,
    pub(crate) views: &'a Views,
    pub(crate) now: Instant,
    pub(crate) order: RoundOrder<'a>,
    pub(crate) allowances: Allowances<'a>,
    pub(crate) granted: RoundGrants,
    pub(crate) agents: Touched,
    /// The agents whose room has changed since placement last looked.
    pub(crate) unfiled: Vec<AgentIndex>,
    /// The agents where it has given room back. What is left of that is for the next round.
    pub(crate) freed: Vec<AgentIndex>,
    /// Whether the round has given back any quota.
    pub(crate) has_refunded: bool,
    /// What is held but about to be free: tasks that are being evicted, and the quota of offers that
    /// the round has taken back.
    pub(crate) leaving: Tally,
    /// The quota that requests are saving up. `allowances` counts it as used.
    pub(crate) saved: Tally,
    /// The tasks that the round has evicted, which the views do not show yet.
    pub(crate) evicted: HashSet<(AgentIndex, u64)>,
    /// The agent of each copy that it has granted in a group, or as elastic work.
    pub(crate) peers: HashMap<Peers, Vec<AgentIndex>>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(books: &'a Books, views: &'a Views, now: Instant) -> Self {
        Self {
            books,
            views,
            now,
            order: books.order(),
            allowances: books.allowances(),
            granted: RoundGrants::default(),
            agents: Touched::default(),
            unfiled: Vec::new(),
            freed: Vec::new(),
            has_refunded: false,
            leaving: Tally::default(),
            saved: Tally::default(),
            evicted: HashSet::default(),
            peers: HashMap::default(),
        }
    }

    pub(crate) fn touch(&mut self, agent: AgentIndex) -> &mut AgentDraft {
        self.unfiled.push(agent);
        let Touched { drafts, places } = &mut self.agents;
        let place = *places.entry(agent).or_insert_with(|| {
            drafts.push(AgentDraft {
                agent,
                room: Room::free_on(&self.views[agent]),
                grants: SmallVec::new(),
                taken: Vec::new(),
            });
            drafts.len() as u32 - 1
        });
        &mut drafts[place as usize]
    }

    /// What is still free on an agent, earmarked or not.
    #[inline]
    pub(crate) fn room(&self, agent: AgentIndex) -> Room {
        self.agents.get(agent).map_or_else(
            || Room::free_on(&self.views[agent]),
            |draft| draft.room.clone(),
        )
    }

    pub(crate) fn has_granted(&self, account: AccountIndex, amounts: &Amounts) -> bool {
        self.granted
            .by_account
            .get(account)
            .is_some_and(|granted| granted.covers(amounts))
    }

    /// Moves a member back in fair order for a bag that it gets on an agent.
    #[inline]
    pub(crate) fn charge(&mut self, member: MemberIndex, agent: AgentIndex, bag: &Resources) {
        let Some(node) = self.books.members()[member].node else {
            return;
        };
        if !bag.has_shared() {
            let amounts = Amounts::of(bag);
            return self.order.charge(node, &amounts, &amounts, Sign::Plus);
        }
        let [own, for_role] = [node, self.books.tree().parent(node)].map(|node| {
            let mut amounts = self.books.newly_shared(node, agent, &bag.shared());
            amounts.add_bag(bag, Sign::Plus, |entry| !entry.is_shared());
            amounts
        });
        self.order.charge(node, &own, &for_role, Sign::Plus);
    }

    pub(crate) fn count_share(&mut self, member: &Member, amounts: &Amounts, sign: Sign) {
        if let Some(node) = member.node {
            self.order.charge(node, amounts, amounts, sign);
        }
    }

    /// Adds a member to those that have a request to serve, or removes it.
    pub(crate) fn count_requesting(&mut self, member: MemberIndex, sign: Sign) {
        if let Some(node) = self.books.members()[member].node {
            self.order.count_requesting(node, sign);
        }
    }

    /// Whether one member comes before another in fair order, when both are after `wanted`.
    pub(crate) fn is_ahead(&self, one: &Member, other: &Member, wanted: &Amounts) -> bool {
        let Some(((ours, theirs), (one, other))) =
            self.sides(one, other).zip(one.node.zip(other.node))
        else {
            return false;
        };
        self.order.key_for(ours, one, wanted) < self.order.key_for(theirs, other, wanted)
    }

    /// Whether all of one member's share is less than what another has used of late and no longer holds.
    pub(crate) fn is_ahead_by_recent_use(&self, one: &Member, other: &Member) -> bool {
        let tree = self.books.tree();
        let is_ahead = |(ours, theirs)| {
            let past = tree.recent_use(theirs)?.less(&tree.held_now(theirs));
            Some(self.order.share(ours, self.order.held(ours)) < self.order.share(theirs, &past))
        };
        self.books.share_half_life().is_some()
            && self.sides(one, other).and_then(is_ahead) == Some(true)
    }

    /// The two children of the members' common ancestor that they lie below.
    pub(crate) fn sides(&self, one: &Member, other: &Member) -> Option<(NodeIndex, NodeIndex)> {
        self.books.tree().sides(one.node?, other.node?)
    }
}
