//! A round's decisions so far, laid over the books and the views.
//!
//! The order stage changes neither of those. It reads fair order, quota and free room through a
//! [`Draft`], which holds only what the round's own grants have changed. So a round can be
//! rehearsed and thrown away, and a grant that is never committed needs no undoing.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::books::{Books, Granted, RoundGrants};
use super::fair_order::RoundOrder;
use super::placement::Room;
use super::quota::{AccountIndex, Allowances};
use super::views::Views;
use crate::agent::{AgentIndex, Contents, MemberIndex, OfferKey, Offered, Requested, TaskCopy};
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
    places: HashMap<AgentIndex, u32>,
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
    /// Whether the round has given back any quota.
    pub(crate) has_refunded: bool,
    /// Whether it has taken any unanswered offer.
    pub(crate) has_taken: bool,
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
            has_refunded: false,
            has_taken: false,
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

    /// Grants one copy of a request. All its copies on one agent go into one offer.
    pub(crate) fn grant_copy(
        &mut self,
        member: MemberIndex,
        request: &Arc<Requested>,
        agent: AgentIndex,
        copy: &Room,
    ) {
        let account = self.books.members()[member].account;
        self.granted.count(member, account, &copy.bag);
        self.charge(member, agent, &copy.bag);
        self.allowances
            .count(account, &Amounts::of_plain(&copy.bag), Sign::Plus);
        let AgentDraft { room, grants, .. } = self.touch(agent);
        room.subtract(copy);
        let at = grants.iter().rposition(|grant| {
            grant
                .request()
                .is_some_and(|(each, _)| each.id == request.id)
        });
        let at = at.unwrap_or_else(|| {
            grants.push(Grant {
                agent,
                member,
                resources: Resources::new(),
                contents: None,
            });
            grants.len() - 1
        });
        grants[at].resources += &copy.bag;
        let copy = TaskCopy {
            request: Arc::clone(request),
            resources: copy.bag.clone(),
            devices: copy.gpus.devices(),
        };
        Arc::make_mut(grants[at].contents.get_or_insert_default()).push(copy);
    }

    /// Frees an unanswered open offer. A late accept may yet win against the rescind, so its quota
    /// stays charged until the next scan.
    pub(crate) fn take_back(&mut self, agent: AgentIndex, offer: &Offered) {
        let (index, freed) = (offer.holder.member.index, Room::of_offer(offer));
        let (owner, amounts) = (&self.books.members()[index], Amounts::of(&freed.bag));
        owner
            .node
            .into_iter()
            .for_each(|node| self.order.charge(node, &amounts, &amounts, Sign::Minus));
        self.has_taken = true;
        self.granted
            .by_member
            .get_or_insert_with(index, Granted::default)
            .lost_an_offer = true;
        let draft = self.touch(agent);
        draft.room.give_back(&freed);
        draft.taken.push(offer.key);
    }
}
