//! What a request can take room or quota from. A gang's minimum is always one victim.

use std::rc::Rc;
use std::time::Instant;

use smallvec::SmallVec;

use crate::agent::{AgentIndex, MemberIndex, OfferKey, Origin};
use crate::policy::books::Books;
use crate::policy::placement::Room;
use crate::policy::quota::Firmness;
use crate::policy::requests::earmarks::EarmarkId;
use crate::policy::requests::turn::Space;
use crate::policy::tally::Tally;
use crate::resources::{Amounts, Sign};

/// Names a victim. A gang is named by its first task or offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum VictimId {
    Task(AgentIndex, u64),
    /// An unanswered offer, which may be open or requested.
    Offer(AgentIndex, OfferKey),
    /// A preemptible grant of this round, by its place in the dealer's list.
    Grant(usize),
    /// The room that another request has evicted for.
    Earmark(EarmarkId),
}

/// What one member has in a victim. Only a gang that came with its agents can have several members.
#[derive(Debug, Clone)]
pub(crate) struct Stake {
    pub(crate) member: MemberIndex,
    pub(crate) firmness: Firmness,
    /// For quota, and for shares.
    pub(crate) plain: Amounts,
    pub(crate) amounts: Amounts,
    /// The highest priority and the latest start.
    pub(crate) priority: i32,
    pub(crate) started: Instant,
    pub(crate) origin: Origin,
}

impl Stake {
    pub(crate) fn new(
        member: MemberIndex,
        firmness: Firmness,
        priority: i32,
        started: Instant,
        origin: Origin,
    ) -> Self {
        Self {
            member,
            firmness,
            plain: Amounts::default(),
            amounts: Amounts::default(),
            priority,
            started,
            origin,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Victim {
    pub(crate) id: VictimId,
    /// Each of its tasks or offers. A grant or an earmark is its own only part.
    pub(crate) parts: SmallVec<[VictimId; 1]>,
    pub(crate) stakes: SmallVec<[Stake; 1]>,
    /// Whether it is one task beyond a gang's minimum.
    pub(crate) is_elastic: bool,
    /// Of a gang's minimum: those tasks. They are victims of their own, and go before it.
    pub(crate) elastic: Vec<Rc<Victim>>,
    /// What its end frees on each agent, in their order.
    rooms: SmallVec<[(AgentIndex, Room); 1]>,
}

impl Victim {
    pub(crate) fn new(id: VictimId) -> Self {
        Self {
            id,
            parts: SmallVec::new(),
            stakes: SmallVec::new(),
            is_elastic: false,
            elastic: Vec::new(),
            rooms: SmallVec::new(),
        }
    }

    /// Adds something that it holds. With no `agent`, that frees quota but no room.
    pub(crate) fn add(
        &mut self,
        part: VictimId,
        stake: Stake,
        agent: Option<AgentIndex>,
        room: &Room,
    ) {
        if self.parts.last() != Some(&part) {
            self.parts.push(part);
        }
        let at = self
            .stakes
            .iter()
            .position(|each| each.member == stake.member);
        let at = at.unwrap_or_else(|| {
            self.stakes.push(stake.clone());
            self.stakes.len() - 1
        });
        let sum = &mut self.stakes[at];
        sum.priority = sum.priority.max(stake.priority);
        sum.started = sum.started.max(stake.started);
        sum.plain += &Amounts::of_plain(&room.bag);
        sum.amounts += &Amounts::of(&room.bag);
        let Some(agent) = agent else {
            return;
        };
        match self.place_of(agent) {
            Ok(at) => self.rooms[at].1.join(room),
            Err(at) => self.rooms.insert(at, (agent, room.clone())),
        }
    }

    fn place_of(&self, agent: AgentIndex) -> Result<usize, usize> {
        self.rooms.binary_search_by_key(&agent, |&(each, _)| each)
    }

    pub(crate) fn agents(&self) -> impl Iterator<Item = AgentIndex> {
        self.rooms.iter().map(|&(agent, _)| agent)
    }

    pub(crate) fn room_on(&self, agent: AgentIndex) -> Option<&Room> {
        Some(&self.rooms[self.place_of(agent).ok()?].1)
    }

    /// Counts its quota and its shares in or out of a tally.
    pub(crate) fn count(&self, tally: &mut Tally, books: &Books, sign: Sign) {
        for stake in &self.stakes {
            let member = &books.members()[stake.member];
            tally.count_quota(books, member, &stake.plain, stake.firmness, sign);
            tally.count_share(books, member, &stake.amounts, sign);
        }
        if let (true, VictimId::Task(agent, serial)) = (self.is_elastic, self.id) {
            match sign {
                Sign::Plus => tally.elastic.insert((agent, serial)),
                Sign::Minus => tally.elastic.remove(&(agent, serial)),
            };
        }
    }

    pub(super) fn is_elastic_in(&self, tally: &Tally) -> bool {
        matches!(self.id, VictimId::Task(agent, serial) if tally.elastic.contains(&(agent, serial)))
    }

    /// Takes it out of an agent's space.
    pub(crate) fn vacate(&self, agent: AgentIndex, space: &mut Space) {
        match (self.id, self.room_on(agent)) {
            (VictimId::Earmark(_), Some(room)) => space.kept.subtract(room),
            (_, Some(room)) => space.free.give_back(room),
            (_, None) => {}
        }
    }

    /// Undoes [`Self::vacate`].
    pub(crate) fn occupy(&self, agent: AgentIndex, space: &mut Space) {
        match (self.id, self.room_on(agent)) {
            (VictimId::Earmark(_), Some(room)) => space.kept.join(room),
            (_, Some(room)) => space.free.subtract(room),
            (_, None) => {}
        }
    }
}

impl VictimId {
    /// A later task on an agent has a greater one.
    pub(super) fn serial(self) -> u64 {
        match self {
            Self::Task(_, serial) => serial,
            _ => 0,
        }
    }
}
