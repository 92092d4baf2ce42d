//! Earmarks: room that is kept for a request while it comes free.
//!
//! Saving up and preemption are the same mechanism. An earmark names, for each copy, the exact
//! resources on an agent that it will take, and others see that much less as free. Earmarks exist
//! only in the ledger, since only a round hands out room.
//!
//! No two requests can wait on each other's earmarks:
//!
//! - A request earmarks all that it needs at once, or nothing.
//! - An agent has at most one earmark for saving up.
//! - An earmark for an eviction keeps only what its live victims will not supply. That much was free
//!   and unmarked when it was made, so its own victims are all that it waits for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::agent::{AgentIndex, AgentInfo, Epoch, Held, HoldId, MemberIndex, RequestId};
use crate::framework::RequestTerms;
use crate::index::BitSet;
use crate::policy::placement::{Room, Shape};
use crate::policy::views::{AgentView, Views};
use crate::resources::{Amounts, Role, Sign};

/// The part of an earmark that lies on one agent.
#[derive(Debug, Clone)]
pub(super) struct Site {
    /// The agent's epoch and description when the earmark was made.
    pub(super) epoch: Epoch,
    pub(super) info: Arc<AgentInfo>,
    pub(super) copies: SmallVec<[Room; 1]>,
    /// The serial numbers of the tasks that are evicted here.
    pub(super) victims: SmallVec<[u64; 2]>,
}

impl Site {
    pub(super) fn on(agent: &AgentView) -> Self {
        Self {
            epoch: agent.profile.epoch,
            info: Arc::clone(&agent.profile.info),
            copies: SmallVec::new(),
            victims: SmallVec::new(),
        }
    }

    pub(super) fn wanted(&self) -> Room {
        let mut wanted = Room::default();
        self.copies.iter().for_each(|copy| wanted.join(copy));
        wanted
    }

    fn plain(&self) -> Amounts {
        Amounts::of_plain(&self.wanted().bag)
    }

    /// Drops one copy, since `granted` has been made here. That may be of other reservations, ports
    /// or devices than any that was planned, and then the rest are cut afresh from what it leaves.
    fn give_up(&mut self, granted: &Room, shape: &Shape, role: &Role) {
        if let Some(at) = self.copies.iter().position(|each| each == granted) {
            self.copies.swap_remove(at);
            return;
        }
        let mut left = self.wanted();
        left.subtract(granted);
        let rest = (1..self.copies.len()).map_while(|_| shape.carve(&mut left, role, None));
        self.copies = rest.collect();
    }

    /// What others may not have.
    fn kept(&self, agent: &AgentView) -> Room {
        let mut kept = self.wanted();
        self.victims
            .iter()
            .filter_map(|&serial| agent.hold(serial))
            .for_each(|held| kept.subtract(&Room::of_hold(held)));
        kept
    }
}

#[derive(Debug, Clone)]
pub(super) enum Purpose {
    /// It stops waiting for its victims at that time.
    Eviction { gives_up: Option<Instant> },
    SavingUp {
        /// The members that were ahead of its own when it was made.
        ahead: BitSet<MemberIndex>,
        is_guaranteed: bool,
        round: u64,
    },
}

#[derive(Debug, Clone)]
pub(crate) struct Earmark {
    pub(crate) terms: Arc<RequestTerms>,
    pub(super) purpose: Purpose,
    pub(super) sites: BTreeMap<AgentIndex, Site>,
    /// How many copies it is for, and what they come to in quota.
    pub(super) copies: u32,
    pub(super) plain: Amounts,
}

impl Earmark {
    pub(super) fn new(
        terms: Arc<RequestTerms>,
        purpose: Purpose,
        sites: BTreeMap<AgentIndex, Site>,
    ) -> Self {
        let (mut copies, mut plain) = (0, Amounts::default());
        for copy in sites.values().flat_map(|site| &site.copies) {
            copies += 1;
            plain += &Amounts::of_plain(&copy.bag);
        }
        Self {
            terms,
            purpose,
            sites,
            copies,
            plain,
        }
    }

    pub(crate) fn id(&self) -> RequestId {
        self.terms.requested.id
    }

    pub(super) fn is_saving_up(&self) -> bool {
        matches!(self.purpose, Purpose::SavingUp { .. })
    }

    /// The victims that have not been released yet.
    pub(crate) fn live_victims(&self, views: &Views) -> impl Iterator<Item = HoldId> {
        self.sites.iter().flat_map(|(&agent, site)| {
            let view = &views[agent];
            site.victims
                .iter()
                .filter(|&&serial| view.hold(serial).is_some())
                .map(|&serial| view.profile.hold_id(serial))
        })
    }

    /// As [`Self::live_victims`], but the tasks themselves.
    pub(super) fn running_victims<'v>(&self, views: &'v Views) -> impl Iterator<Item = &'v Held> {
        self.sites.iter().flat_map(move |(&agent, site)| {
            site.victims
                .iter()
                .filter_map(move |&serial| views[agent].hold(serial))
        })
    }

    /// What it keeps that is free now.
    pub(super) fn idle(&self, views: &Views) -> Amounts {
        let mut idle = Amounts::default();
        for (&agent, site) in &self.sites {
            let kept = site.kept(&views[agent]).bag;
            idle += &Amounts::of_plain(&(&kept - &(&kept - &views[agent].free)));
        }
        idle
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Earmarks {
    all: BTreeMap<RequestId, Earmark>,
    by_agent: HashMap<AgentIndex, SmallVec<[RequestId; 1]>>,
    /// What those for saving up want together, which bounds what they can keep idle.
    saved: Amounts,
    /// The agents where an earmark has ended or shrunk, so that others may want a look.
    pub(super) released: Vec<AgentIndex>,
}

impl Earmarks {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    #[inline]
    pub(crate) fn get(&self, id: RequestId) -> Option<&Earmark> {
        self.all.get(&id)
    }

    /// In order of request.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Earmark> {
        self.all.values()
    }

    #[inline]
    pub(crate) fn on(&self, agent: AgentIndex) -> impl Iterator<Item = &Earmark> {
        self.by_agent
            .get(&agent)
            .into_iter()
            .flatten()
            .map(|id| &self.all[id])
    }

    pub(super) fn saved(&self) -> &Amounts {
        &self.saved
    }

    /// What they all keep that is free now.
    pub(crate) fn idle(&self, views: &Views) -> Amounts {
        let mut idle = Amounts::default();
        self.iter().for_each(|earmark| idle += &earmark.idle(views));
        idle
    }

    /// Takes out of `room` what the earmarks that `binds` picks keep on an agent.
    #[inline]
    pub(crate) fn subtract(
        &self,
        agent: &AgentView,
        room: &mut Room,
        mut binds: impl FnMut(&Earmark) -> bool,
    ) {
        if !self.is_empty() {
            for earmark in self.on(agent.index).filter(|earmark| binds(earmark)) {
                room.subtract(&earmark.sites[&agent.index].kept(agent));
            }
        }
    }

    pub(super) fn insert(&mut self, earmark: Earmark) {
        earmark
            .sites
            .keys()
            .for_each(|&agent| self.by_agent.entry(agent).or_default().push(earmark.id()));
        if earmark.is_saving_up() {
            self.saved += &earmark.plain;
        }
        self.all.insert(earmark.id(), earmark);
    }

    pub(super) fn remove(&mut self, id: RequestId) -> Option<Earmark> {
        let earmark = self.all.remove(&id)?;
        earmark
            .sites
            .keys()
            .for_each(|&agent| self.release(agent, id));
        if earmark.is_saving_up() {
            self.saved -= &earmark.plain;
        }
        Some(earmark)
    }

    fn release(&mut self, agent: AgentIndex, id: RequestId) {
        self.released.push(agent);
        let ids = self.by_agent.entry(agent).or_default();
        ids.retain(|each| *each != id);
        if ids.is_empty() {
            self.by_agent.remove(&agent);
        }
    }

    /// Gives up one copy's room, after `copy` was granted on `agent` and left `waiting` others. A
    /// copy that went elsewhere frees room only once the earmark is for more than still wait.
    pub(super) fn note_granted(
        &mut self,
        id: RequestId,
        agent: AgentIndex,
        (copy, shape): (&Room, &Shape),
        waiting: u32,
    ) {
        let Some(earmark) = self.all.get_mut(&id) else {
            return;
        };
        let is_own = earmark
            .sites
            .get(&agent)
            .is_some_and(|site| !site.copies.is_empty());
        let last = || {
            earmark
                .sites
                .iter()
                .rfind(|(_, site)| !site.copies.is_empty())
                .map(|(&agent, _)| agent)
        };
        let Some(agent) = is_own
            .then_some(agent)
            .or_else(|| (earmark.copies > waiting).then(last)?)
        else {
            return;
        };
        let Some(site) = earmark.sites.get_mut(&agent) else {
            return;
        };
        let (had, mut plain) = (site.copies.len(), site.plain());
        if is_own {
            site.give_up(copy, shape, earmark.terms.request.role());
        } else {
            site.copies.pop();
        }
        plain -= &site.plain();
        let is_vacated = site.copies.is_empty() && site.victims.is_empty();
        earmark.copies -= (had - site.copies.len()) as u32;
        earmark.plain -= &plain;
        if earmark.is_saving_up() {
            self.saved.add(&plain, Sign::Minus);
        }
        if earmark.copies == 0 {
            self.remove(id);
        } else if is_vacated {
            earmark.sites.remove(&agent);
            self.release(agent, id);
        } else {
            self.released.push(agent);
        }
    }
}
