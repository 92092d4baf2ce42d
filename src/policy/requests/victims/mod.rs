//! The victims that one request could take: which there are, whether it may, and what each costs.

mod choice;
mod cost;
mod search;
mod victim;

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

pub(super) use self::cost::Cost;
pub(super) use self::search::HighestShares;
use self::victim::Stake;
pub(super) use self::victim::{Victim, VictimId};
use super::earmarks::Earmark;
use super::grants::{Grants, PreemptibleGrant};
use super::supply::{GangKey, TaskKey};
use super::turn::Turn;
use crate::agent::{AgentIndex, Held, Offered, Origin};
use crate::policy::fair_order::NodeIndex;
use crate::policy::placement::Room;
use crate::policy::quota::Firmness;

/// The victims as one turn sees them.
pub(super) struct Victims<'t> {
    pub(super) turn: &'t Turn<'t>,
    grants: &'t Grants,
    /// A search reads an agent once for each copy, and meets a gang on each of its agents.
    by_agent: RefCell<HashMap<AgentIndex, Rc<[Rc<Victim>]>>>,
    gangs: RefCell<HashMap<GangKey, Option<Rc<Victim>>>>,
    /// The latest result of [`Self::share_with_request`]. Most victims face the same side of the role tree.
    own_share: Cell<Option<(NodeIndex, f64)>>,
    /// Set once the request is known to have no right to the tasks of other roles, which are then not read.
    only_own_role: Cell<bool>,
}

impl<'t> Victims<'t> {
    pub(super) fn new(turn: &'t Turn<'t>, grants: &'t Grants) -> Self {
        Self {
            turn,
            grants,
            by_agent: RefCell::default(),
            gangs: RefCell::default(),
            own_share: Cell::default(),
            only_own_role: Cell::default(),
        }
    }

    /// How many agents it has read.
    pub(super) fn effort(&self) -> usize {
        self.by_agent.borrow().len()
    }

    /// All that could be a victim on an agent, whether or not the request has a right to it.
    pub(super) fn on(&self, agent: AgentIndex) -> Rc<[Rc<Victim>]> {
        let mut by_agent = self.by_agent.borrow_mut();
        Rc::clone(
            by_agent
                .entry(agent)
                .or_insert_with(|| self.read(agent).into()),
        )
    }

    fn read(&self, agent: AgentIndex) -> Vec<Rc<Victim>> {
        let draft = self.turn.draft;
        let mut victims = Vec::new();
        let mut gangs = Vec::new();
        let role_of = |held: &Held| &draft.books.members()[held.holder.member.index].role;
        let is_within_reach = |(_, held): &(u64, &Held)| {
            !self.only_own_role.get() || *role_of(held) == self.turn.member.role
        };
        for (serial, held) in draft.views[agent].holds().filter(is_within_reach) {
            match held.preemptible().map(|task| task.rank.whole_gang()) {
                Some(Some(gang)) => gangs.push((held.holder.framework, Arc::clone(gang))),
                Some(None) => {
                    victims.extend(self.tasks([(agent, serial)].into_iter()).map(Rc::new))
                }
                None => {}
            }
        }
        for offer in draft.unanswered_offers(agent) {
            match offer.gangs().next() {
                Some(gang) => gangs.push(gang),
                None => victims.extend(self.offers([(agent, offer)].into_iter())),
            }
        }
        gangs.sort_unstable();
        gangs.dedup();
        victims.extend(gangs.into_iter().filter_map(|gang| self.gang(gang)));
        victims.extend(
            self.grants
                .on(agent)
                .map(|(at, grant)| self.grant(at, grant)),
        );
        let earmarks = self
            .turn
            .earmarks
            .on(agent)
            .filter(|earmark| self.may_take_over(earmark));
        victims.extend(earmarks.map(|earmark| self.earmark(earmark)));
        victims
    }

    /// Only new work may. Otherwise victims could win their room back, and be evicted for it again.
    fn may_take_over(&self, earmark: &Earmark) -> bool {
        earmark.is_for_eviction()
            && self.turn.entry.is_new_work
            && earmark
                .rank_of(&self.turn.as_rival(), self.turn.draft)
                .is_gt()
    }

    /// `None` unless the gang is all tasks, or all unanswered offers. A request spares the gang that it adds to.
    fn gang(&self, key: GangKey) -> Option<Rc<Victim>> {
        let mut gangs = self.gangs.borrow_mut();
        let victim = gangs.entry(key).or_insert_with_key(|key| {
            let gang = self.turn.supply.gangs.get(key)?;
            if self.turn.running_gang().as_ref() == Some(key) {
                return None;
            }
            if gang.offers.is_empty() {
                let mut minimum = self.tasks(gang.tasks.iter().copied())?;
                let elastic = gang
                    .elastic
                    .iter()
                    .filter_map(|&task| self.tasks([task].into_iter()));
                minimum.elastic = elastic.map(Rc::new).collect();
                return Some(Rc::new(minimum));
            }
            if !gang.tasks.is_empty() {
                return None;
            }
            let unanswered = |(&agent, &key)| {
                let offer = self
                    .turn
                    .draft
                    .unanswered_offers(agent)
                    .find(|offer| offer.key == key)?;
                Some((agent, offer))
            };
            let offers: Option<Vec<_>> = gang.offers.iter().map(unanswered).collect();
            self.offers(offers?.into_iter())
        });
        victim.clone()
    }

    /// `None` if one of them is firm, or is being evicted already.
    fn tasks(&self, tasks: impl Iterator<Item = TaskKey>) -> Option<Victim> {
        let draft = self.turn.draft;
        let mut victim = None;
        for (agent, serial) in tasks {
            let view = &draft.views[agent];
            let held: &Held = view.hold(serial).filter(|held| held.is_evictable())?;
            if draft.evicted.contains(&(agent, serial)) {
                return None;
            }
            let task = held.preemptible()?;
            let started = view.started(held, draft.now);
            let stake = Stake::new(
                held.holder.member.index,
                Firmness::Preemptible,
                task.rank.priority,
                started,
                task.origin,
            );
            let id = VictimId::Task(agent, serial);
            let frees_room_on = view.holds_its_tasks().then_some(agent);
            let victim = victim.get_or_insert_with(|| Victim::new(id));
            victim.is_elastic = task.rank.is_elastic;
            victim.add(id, stake, frees_room_on, &Room::of_hold(held));
        }
        victim
    }

    fn offers<'o>(
        &self,
        offers: impl Iterator<Item = (AgentIndex, &'o Offered)>,
    ) -> Option<Rc<Victim>> {
        let mut victim = None;
        for (agent, offer) in offers {
            let copy = offer.copies().first();
            let priority = copy.map_or(0, |copy| copy.request.rank.priority);
            let origin = copy.map_or(Origin::Free, |copy| copy.origin);
            let firmness = Firmness::of(offer.is_preemptible());
            let stake = Stake::new(
                offer.holder.member.index,
                firmness,
                priority,
                offer.since,
                origin,
            );
            let id = VictimId::Offer(agent, offer.key);
            victim.get_or_insert_with(|| Victim::new(id)).add(
                id,
                stake,
                Some(agent),
                &Room::of_offer(offer),
            );
        }
        victim.map(Rc::new)
    }

    fn grant(&self, at: usize, grant: &PreemptibleGrant) -> Rc<Victim> {
        let member = grant.terms.holder.member.index;
        let priority = grant.terms.request.priority();
        let stake = Stake::new(
            member,
            Firmness::Preemptible,
            priority,
            self.turn.draft.now,
            grant.origin,
        );
        let mut victim = Victim::new(VictimId::Grant(at));
        for (agent, copy) in &grant.copies {
            victim.add(victim.id, stake.clone(), Some(*agent), copy);
        }
        Rc::new(victim)
    }

    fn earmark(&self, earmark: &Earmark) -> Rc<Victim> {
        let request = &earmark.terms.request;
        let member = earmark.terms.holder.member.index;
        let firmness = Firmness::of(request.is_preemptible());
        let stake = Stake::new(
            member,
            firmness,
            request.priority(),
            self.turn.draft.now,
            earmark.origin(),
        );
        let mut victim = Victim::new(VictimId::Earmark(earmark.id));
        for (&agent, site) in &earmark.sites {
            victim.add(victim.id, stake.clone(), Some(agent), &site.wanted);
        }
        Rc::new(victim)
    }
}
