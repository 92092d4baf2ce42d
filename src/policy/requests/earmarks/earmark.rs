//! One earmark, and the one rule about whom it binds.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use crate::agent::{
    AgentIndex, HoldId, MemberIndex, Origin, Profile, RequestId, Requested, Standing,
};
use crate::framework::RequestTerms;
use crate::index::BitSet;
use crate::policy::draft::Draft;
use crate::policy::members::Member;
use crate::policy::placement::Room;
use crate::policy::quota::Firmness;
use crate::policy::requests::demand::Shortage;
use crate::policy::requests::rights::Standings;
use crate::policy::views::Views;
use crate::resources::{Amounts, Resources, Sign};

/// Names an earmark. A later one has a greater number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct EarmarkId(pub(super) u64);

/// The part of an earmark that lies on one agent.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    /// The agent as it was when the earmark was made.
    pub(crate) profile: Arc<Profile>,
    /// The part of each copy here.
    pub(crate) parts: SmallVec<[u8; 8]>,
    pub(crate) wanted: Room,
    /// The victims here that were counted on when it was made, by their serial numbers.
    pub(crate) awaited: Vec<u64>,
    /// The part of `wanted` that is expected to come free by the earmark's start, and so need not be kept idle.
    pub(crate) ending: Room,
}

impl Site {
    pub(crate) fn copies_of(&self, part: u8) -> usize {
        self.parts.iter().filter(|&&each| each == part).count()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Eviction {
    /// The tasks that were evicted for it. They can be on other agents, if they free quota.
    pub(crate) victims: Vec<HoldId>,
    /// What its tasks will start with.
    pub(crate) origin: Origin,
}

/// When an earmark's request will fit.
#[derive(Debug, Clone)]
pub(crate) struct PlannedStart {
    pub(crate) at: Instant,
    /// How many copies would fit on each agent before that. Once they are enough, the start can move up.
    pub(crate) earlier: BTreeMap<AgentIndex, u32>,
}

#[derive(Debug, Clone)]
pub(crate) struct SavingUp {
    /// `None` unless the tasks in its way have expected ends.
    pub(crate) start: Option<PlannedStart>,
    pub(crate) shortage: Shortage,
    pub(crate) made: Instant,
    /// Its request's place in line.
    pub(crate) waiting_since: Instant,
    /// When to look again for agents that would come free sooner.
    pub(crate) review_at: Option<Instant>,
    /// Whether it needs no budget.
    pub(crate) is_guaranteed: bool,
    /// The latest request when it was made.
    pub(crate) newest: Option<RequestId>,
    /// The members that were ahead of its own then.
    pub(crate) ahead: BitSet<MemberIndex>,
    /// Those of them that took open offers, and have launched nothing on its agents since.
    pub(crate) ahead_on_offers: BitSet<MemberIndex>,
}

#[derive(Debug, Clone)]
pub(crate) enum Purpose {
    /// All its room is free, or in tasks that are being evicted.
    Eviction(Eviction),
    /// It waits for tasks to end by themselves.
    SavingUp(Box<SavingUp>),
}

/// Room and quota that are kept for one copy of a request, or for a whole gang.
#[derive(Debug, Clone)]
pub(crate) struct Earmark {
    pub(crate) id: EarmarkId,
    pub(crate) terms: Arc<RequestTerms>,
    pub(crate) requested: Arc<Requested>,
    pub(crate) purpose: Purpose,
    /// There are none while it saves up only quota.
    pub(crate) sites: BTreeMap<AgentIndex, Site>,
    /// What it comes to in quota.
    pub(crate) plain: Amounts,
    pub(crate) standings: Standings,
}

/// A request that wants what an earmark keeps.
pub(crate) struct Rival<'a> {
    pub(crate) terms: &'a RequestTerms,
    pub(crate) member: &'a Member,
    pub(crate) standings: &'a Standings,
    /// The earmark of its own that it would use up.
    pub(crate) own: Option<EarmarkId>,
}

impl Earmark {
    pub(crate) fn request(&self) -> RequestId {
        self.terms.requested.id
    }

    pub(crate) fn owner<'a>(&self, draft: &Draft<'a>) -> &'a Member {
        &draft.books.members()[self.terms.holder.member.index]
    }

    pub(crate) fn firmness(&self) -> Firmness {
        Firmness::of(self.terms.request.is_preemptible())
    }

    pub(crate) fn is_for_eviction(&self) -> bool {
        matches!(self.purpose, Purpose::Eviction(_))
    }

    /// The tasks that its eviction still waits for: its own victims, and those of others on its agents.
    pub(crate) fn awaited_tasks(&self, views: &Views) -> Vec<HoldId> {
        let Purpose::Eviction(eviction) = &self.purpose else {
            return Vec::new();
        };
        let mut tasks = eviction.victims.clone();
        for (&agent, site) in &self.sites {
            tasks.extend(
                site.awaited
                    .iter()
                    .map(|&serial| views[agent].profile.hold_id(serial)),
            );
        }
        tasks.retain(|&task| views[AgentIndex(task.slot)].has_hold(task));
        tasks.sort_unstable();
        tasks.dedup();
        tasks
    }

    /// The part of its quota that those tasks will not supply.
    pub(crate) fn quota_kept_now(&self, views: &Views) -> Amounts {
        let mut awaited = Amounts::default();
        for task in self.awaited_tasks(views) {
            if let Some(held) = views[AgentIndex(task.slot)].hold(task.serial) {
                awaited += &Amounts::of_plain(&held.resources);
            }
        }
        self.plain.less(&awaited)
    }

    /// What its tasks will start with.
    pub(crate) fn origin(&self) -> Origin {
        match &self.purpose {
            Purpose::Eviction(eviction) => eviction.origin,
            Purpose::SavingUp(_) => Origin::Free,
        }
    }

    #[inline]
    pub(crate) fn start(&self) -> Option<Instant> {
        Some(self.saving_up()?.start.as_ref()?.at)
    }

    pub(crate) fn saving_up(&self) -> Option<&SavingUp> {
        match &self.purpose {
            Purpose::SavingUp(saving) => Some(saving),
            Purpose::Eviction(_) => None,
        }
    }

    /// Counts it in or out of a round's quota. One for an eviction counts in its owner's share too,
    /// since its start is sure.
    pub(crate) fn count_in(&self, draft: &mut Draft<'_>, sign: Sign) {
        let owner = self.owner(draft);
        let firmness = self.firmness();
        draft.allowances.has_earmarks = true;
        draft
            .allowances
            .count(owner.account, &self.plain, firmness, sign);
        if self.saving_up().is_some() {
            return draft
                .saved
                .count_quota(draft.books, owner, &self.plain, firmness, sign);
        }
        let mut amounts = Amounts::default();
        for site in self.sites.values() {
            amounts += &Amounts::of(&site.wanted.bag);
        }
        draft.count_share(owner, &amounts, sign);
    }

    /// Whether it binds every open offer, in a pass that is for guarantees or is not.
    pub(crate) fn binds_all_offers(&self, is_for_guarantees: bool) -> bool {
        self.saving_up()
            .is_none_or(|saving| !is_for_guarantees && saving.ahead_on_offers.is_empty())
    }

    /// Compares a rival with it by priority within a role, and by standing between roles.
    pub(crate) fn rank_of(&self, rival: &Rival<'_>, draft: &Draft<'_>) -> std::cmp::Ordering {
        let owner = self.owner(draft);
        if owner.role == rival.member.role {
            return rival
                .terms
                .request
                .priority()
                .cmp(&self.terms.request.priority());
        }
        let accounts = draft.books.accounts();
        let theirs = rival.standings.against(owner.account, accounts);
        theirs.cmp(&self.standings.against(rival.member.account, accounts))
    }

    /// Whether it keeps its room and quota from a request.
    ///
    /// One for an eviction binds all others. A higher rank can still take it over, as a last resort.
    pub(crate) fn binds(&self, rival: &Rival<'_>, draft: &Draft<'_>) -> bool {
        if rival.own == Some(self.id) {
            return false;
        }
        let Some(saving) = self.saving_up() else {
            return true;
        };
        let rank = self.rank_of(rival, draft);
        if rank.is_ne() {
            return rank.is_lt();
        }
        let id = rival.terms.requested.id;
        let index = rival.member.holder.member.index;
        if index == self.terms.holder.member.index {
            return id >= self.request();
        }
        let was_waiting_ahead = Some(id) <= saving.newest && saving.ahead.contains(index);
        let owner = self.owner(draft);
        // Otherwise a role of long jobs would get every other turn, however much it has had.
        let has_had_less = draft.is_ahead_by_recent_use(rival.member, owner);
        !(has_had_less || was_waiting_ahead && draft.is_ahead(rival.member, owner, &self.plain))
    }

    /// Whether it keeps its room from an open offer of `bag`, which may be for a guarantee.
    pub(crate) fn binds_offer(
        &self,
        member: &Member,
        bag: &Resources,
        serves_guarantee: bool,
        draft: &Draft<'_>,
    ) -> bool {
        let Some(saving) = self.saving_up() else {
            return true;
        };
        if member.back_off.applies_to(bag, draft.now) {
            return true;
        }
        let owner = self.owner(draft);
        let is_borrowing = self
            .standings
            .against(member.account, draft.books.accounts())
            == Standing::Borrowing;
        if serves_guarantee && is_borrowing && owner.account != member.account {
            return false;
        }
        let was_waiting_ahead = saving.ahead_on_offers.contains(member.holder.member.index);
        !(was_waiting_ahead
            && (is_borrowing || serves_guarantee)
            && draft.is_ahead(member, owner, &self.plain))
    }
}
