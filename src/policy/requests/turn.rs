//! One request in its turn: the room, the quota and the standing that it has.
//!
//! Room and quota are each read at two times. **Now** is what a grant could have. **Later** is what
//! there will be once the tasks that are being evicted have ended.

use std::time::Instant;

use super::demand::{Entry, Kind, Layout, Shortage};
use super::earmarks::{Earmark, EarmarkId, Earmarks, Rival};
use super::rights::Standings;
use super::supply::{Ends, Supply};
use super::ties::Neighbours;
use super::{Settings, Waiting};
use crate::agent::{AgentIndex, RequestId};
use crate::framework::Request;
use crate::policy::draft::Draft;
use crate::policy::members::Member;
use crate::policy::placement::Room;
use crate::policy::quota::{AccountIndex, Allowances, Bound, Firmness, Stopped};
use crate::policy::tally::Tally;
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Sign};

#[derive(Debug)]
pub(crate) struct Turn<'t> {
    pub(crate) entry: &'t Entry,
    pub(super) kind: &'t Kind,
    pub(super) neighbours: Option<Neighbours>,
    pub(crate) member: &'t Member,
    pub(crate) draft: &'t Draft<'t>,
    pub(crate) earmarks: &'t Earmarks,
    pub(super) supply: &'t Supply,
    pub(crate) settings: &'t Settings,
    pub(super) standings: Standings,
    /// The earmark of its own that it would use up. Its others bind it like anyone's.
    pub(super) own: Option<&'t Earmark>,
    /// Set while a request without a duration looks only at agents without planned maintenance.
    pub(super) avoids_maintenance: bool,
    /// Set while it only asks whether, or when, a gang fits at all.
    pub(super) ignores_near: bool,
}

/// Some of an agent, and what others keep of that. They stay apart, since subtracting stops at zero.
#[derive(Debug, Clone, Default)]
pub(super) struct Space {
    pub(super) free: Room,
    pub(super) kept: Room,
}

impl Space {
    pub(super) fn room(&self) -> Room {
        let mut room = self.free.clone();
        room.subtract(&self.kept);
        room
    }
}

impl<'t> Turn<'t> {
    pub(super) fn new(waiting: &'t Waiting, id: RequestId, draft: &'t Draft<'t>) -> Self {
        let entry = &waiting.demand.entries[id];
        let mut turn = Self {
            entry,
            kind: &waiting.demand.queues[entry.queue].kind,
            neighbours: None,
            member: &draft.books.members()[entry.state.terms.holder.member.index],
            draft,
            earmarks: &waiting.earmarks,
            supply: &waiting.supply,
            settings: &waiting.settings,
            standings: Standings::default(),
            own: None,
            avoids_maintenance: false,
            ignores_near: false,
        };
        if turn.member.account.is_some() {
            turn.standings = turn.standings_without(&draft.saved);
        }
        turn.neighbours = turn.find_neighbours();
        turn
    }

    /// The same turn, in which it would use up this earmark.
    pub(super) fn using(&self, own: Option<EarmarkId>) -> Self {
        let mut turn = Self {
            standings: self.standings.clone(),
            own: own.map(|id| &self.earmarks[id]),
            neighbours: None,
            ..*self
        };
        turn.neighbours = turn.find_neighbours();
        turn
    }

    /// The same turn, without regard to `near`.
    pub(super) fn at_any_level(&self) -> Self {
        Self {
            ignores_near: true,
            ..self.using(self.own.map(|own| own.id))
        }
    }

    #[inline]
    pub(crate) fn id(&self) -> RequestId {
        self.entry.state.id
    }

    #[inline]
    pub(crate) fn request(&self) -> &'t Request {
        &self.entry.state.terms.request
    }

    #[inline]
    pub(crate) fn at_once(&self) -> u32 {
        self.entry.state.at_once()
    }

    pub(super) fn firmness(&self) -> Firmness {
        Firmness::of(self.request().is_preemptible())
    }

    /// What the copies that it needs at once cost in quota, if none comes from a reservation.
    #[inline]
    pub(crate) fn plain(&self) -> Amounts {
        self.kind.sum_at_once(Amounts::of_plain)
    }

    /// What they add to a share.
    pub(crate) fn wanted(&self) -> Amounts {
        self.kind.sum_at_once(Amounts::of)
    }

    #[inline]
    pub(super) fn layout(&self) -> Option<&'t Layout> {
        self.kind.layout()
    }

    /// Until when a decline keeps it off an agent.
    #[inline]
    pub(crate) fn declined_until(&self, agent: &AgentView) -> Option<Instant> {
        if !self.entry.state.was_declined() {
            return None;
        }
        let until = self
            .entry
            .state
            .declined_until(agent.profile.id, self.member.generation);
        until.filter(|&until| until > self.draft.now)
    }

    /// Whether an agent can take an offer, and neither a decline nor other work keeps the request off it.
    #[inline]
    pub(super) fn is_open(&self, agent: &AgentView) -> bool {
        agent.takes_offers
            && self.declined_until(agent).is_none()
            && self.tie_against(agent.index).is_none()
    }

    /// The first time, from `time` on, at which maintenance does not keep it off an agent.
    #[inline]
    pub(crate) fn clear_of_maintenance(&self, agent: &AgentView, time: Instant) -> Option<Instant> {
        let Some(window) = self.settings.maintenance(agent, self.draft.now) else {
            return Some(time);
        };
        match self.request().duration() {
            Some(duration) => window.clear_from(time, duration),
            None if self.avoids_maintenance => window.end,
            None => Some(time),
        }
    }

    pub(super) fn as_rival(&self) -> Rival<'_> {
        Rival {
            terms: &self.entry.state.terms,
            member: self.member,
            standings: &self.standings,
            own: self.own.map(|own| own.id),
        }
    }

    pub(crate) fn is_bound_by(&self, earmark: &Earmark) -> bool {
        // Saving up that began later, or that it was not bound by, must not make its eviction useless.
        if self.own.is_some_and(Earmark::is_for_eviction) && !earmark.is_for_eviction() {
            let is_shared = |agent| earmark.sites.contains_key(agent);
            if self.own.is_some_and(|own| own.sites.keys().any(is_shared)) {
                return false;
            }
        }
        earmark.binds(&self.as_rival(), self.draft)
    }

    /// Whether it would end by an earmark's start, if it started now.
    #[inline]
    pub(super) fn ends_before(&self, earmark: &Earmark) -> bool {
        let (Some(duration), Some(start)) = (self.request().duration(), earmark.start()) else {
            return false;
        };
        start.saturating_duration_since(self.draft.now) >= duration
    }

    /// As [`Self::is_bound_by`], for a start without evictions. That may backfill.
    pub(crate) fn is_bound_now_by(&self, earmark: &Earmark) -> bool {
        !self.ends_before(earmark) && self.is_bound_by(earmark)
    }

    /// The last time at which copies on these agents could be launched, and still end before maintenance
    /// there and before the start of each earmark that they backfill.
    pub(super) fn launch_by(
        &self,
        agents: impl Iterator<Item = AgentIndex> + Clone,
        plain: &Amounts,
    ) -> Option<Instant> {
        let duration = self.request().duration()?;
        let maintenance = |agent| {
            self.settings
                .maintenance(&self.draft.views[agent], self.draft.now)
        };
        let windows = agents
            .clone()
            .filter_map(maintenance)
            .map(|window| window.start);
        let needs_their_quota = self.check(&self.draft.allowances, plain).is_err();
        let for_quota = self
            .earmarks
            .short_of(Shortage::Room)
            .take_while(|_| needs_their_quota);
        let for_room = agents.filter_map(|agent| self.earmarks.saving_up_on(agent));
        let backfilled = for_room
            .chain(for_quota)
            .filter(|earmark| self.ends_before(earmark) && self.is_bound_by(earmark));
        let must_end_by = backfilled.filter_map(Earmark::start).chain(windows).min()?;
        must_end_by.checked_sub(duration)
    }

    /// Whether it may borrow what others are saving up.
    pub(crate) fn may_borrow(&self) -> bool {
        self.request().is_preemptible() && self.entry.state.requested().rank.gang.is_none()
    }

    /// What it could have of an agent now, if it `borrows` what is being saved up there or not.
    #[inline]
    pub(crate) fn room_now(&self, agent: AgentIndex, borrows: bool) -> Room {
        let mut room = self.draft.room(agent);
        if !room.bag.is_empty() && self.earmarks.is_on(agent) {
            let is_lent = |earmark: &Earmark| {
                borrows && !earmark.is_for_eviction() && earmark.request() != self.id()
            };
            let binds = |earmark: &Earmark| !is_lent(earmark) && self.is_bound_now_by(earmark);
            room.subtract(&self.earmarks.kept_now(agent, self.draft, binds));
        }
        room
    }

    pub(super) fn ends_on(&self, agent: AgentIndex) -> Ends {
        Ends::on(agent, self.id(), self.earmarks, self.draft)
    }

    pub(super) fn space_later(&self, agent: AgentIndex) -> Space {
        let mut free = self.draft.room(agent);
        if let Some(leaving) = self.draft.leaving.on(agent) {
            free.give_back(leaving);
        }
        let kept = self
            .earmarks
            .wanted(agent, |earmark| self.is_bound_by(earmark));
        Space { free, kept }
    }

    fn check(&self, allowances: &Allowances<'_>, plain: &Amounts) -> Result<(), Stopped> {
        allowances.check(
            self.member.account,
            plain,
            self.firmness(),
            &self.supply.closed,
        )
    }

    /// Quota with these earmarks left out. The draft counts them all as used.
    fn allowances_without(&self, is_left_out: impl Fn(&Earmark) -> bool) -> Allowances<'t> {
        let mut allowances = self.draft.allowances.overlay();
        if self.draft.books.accounts().is_empty() {
            return allowances;
        }
        // Without headroom, only those under the same top account can matter.
        let accounts = self.draft.books.accounts();
        let top = accounts.chain(self.member.account).last();
        let can_matter = |earmark: &Earmark| {
            !accounts.need().is_empty()
                || accounts.chain(earmark.owner(self.draft).account).last() == top
        };
        for earmark in self
            .earmarks
            .iter()
            .filter(|earmark| can_matter(earmark) && is_left_out(earmark))
        {
            allowances.count(
                earmark.owner(self.draft).account,
                &earmark.plain,
                earmark.firmness(),
                Sign::Minus,
            );
        }
        allowances
    }

    /// Whether quota would allow it `plain` now, if nothing were earmarked.
    pub(crate) fn check_quota_in_use(&self, plain: &Amounts) -> Result<(), Stopped> {
        self.check(&self.allowances_without(|_| true), plain)
    }

    /// Whether quota allows it `plain` now, and will still cover the earmarks that bind it.
    #[inline]
    pub(crate) fn check_quota_now(&self, plain: &Amounts) -> Result<(), Stopped> {
        if self.draft.books.accounts().is_empty() {
            return Ok(());
        }
        let beside_all_earmarks = self.check(&self.draft.allowances, plain);
        if beside_all_earmarks.is_ok() || self.earmarks.is_empty() {
            return beside_all_earmarks;
        }
        // Earlier evictions keep what their victims have freed so far.
        let own_eviction = self.own.filter(|own| own.is_for_eviction());
        let mut allowances = self.allowances_without(|_| true);
        let is_earlier = |earmark: &&Earmark| own_eviction.is_none_or(|own| earmark.id < own.id);
        for earmark in self.earmarks.for_evictions().take_while(is_earlier) {
            let kept = earmark.quota_kept_now(self.draft.views);
            allowances.count(
                earmark.owner(self.draft).account,
                &kept,
                earmark.firmness(),
                Sign::Plus,
            );
        }
        self.check(&allowances, plain)?;
        // Everyone has had to leave it this much since it evicted.
        if own_eviction.is_some() {
            return Ok(());
        }
        self.check(
            &self.allowances_later_without(|earmark| self.ends_before(earmark)),
            plain,
        )
    }

    /// Quota once the tasks that are being evicted have ended, and the earmarks that bind it have started.
    pub(super) fn allowances_later(&self) -> Allowances<'t> {
        self.allowances_later_without(|_| false)
    }

    fn allowances_later_without(&self, is_backfilled: impl Fn(&Earmark) -> bool) -> Allowances<'t> {
        // Otherwise two that save up under one limit would wait for each other.
        let goes_first = |earmark: &Earmark| {
            self.own
                .is_some_and(|own| own.is_for_eviction() || own.id < earmark.id)
        };
        let is_left_out = |earmark: &Earmark| {
            !earmark.is_for_eviction() && goes_first(earmark) || !self.is_bound_by(earmark)
        };
        let mut allowances =
            self.allowances_without(|earmark| is_backfilled(earmark) || is_left_out(earmark));
        self.draft.leaving.refund(&mut allowances);
        allowances
    }

    /// Whether `later` would allow it `plain`, if the work in `freed` ended too.
    pub(super) fn check_quota_later(
        &self,
        later: &Allowances<'_>,
        freed: &Tally,
        plain: &Amounts,
    ) -> Result<(), Stopped> {
        if !freed.has_quota() {
            return self.check(later, plain);
        }
        let mut allowances = later.overlay();
        freed.refund(&mut allowances);
        self.check(&allowances, plain)
    }

    /// Whether quota will allow it `plain`, once the tasks that are being evicted have ended.
    pub(super) fn will_have_quota(&self, plain: &Amounts) -> bool {
        self.check(&self.allowances_later(), plain).is_ok()
    }

    /// Whether an agent will have `wanted` for it then.
    pub(super) fn will_have_room(&self, agent: AgentIndex, wanted: &Room) -> bool {
        wanted
            .missing_from(&self.space_later(agent).room())
            .is_empty()
    }

    /// What would stop it having `plain` even if every task ended.
    pub(crate) fn check_quota_when_idle(&self, plain: &Amounts) -> Result<(), Bound> {
        let books = self.draft.books;
        if books.accounts().is_empty() {
            return Ok(());
        }
        let reserved =
            |account: AccountIndex| books.reserved_within(&books.accounts()[account].role);
        books.allowances().check_when_idle(
            self.member.account,
            plain,
            self.firmness(),
            &self.supply.closed,
            reserved,
        )
    }

    pub(super) fn standings_without(&self, gone: &Tally) -> Standings {
        let books = self.draft.books;
        let plain = self.plain();
        let used = |account| {
            let mut used = used_later(account, self.firmness(), &[gone], self.draft);
            used += &plain;
            used
        };
        Standings::of(
            &plain,
            self.member.account,
            books.accounts(),
            books.total(),
            used,
        )
    }

    /// Whether it has its turn in a pass for guarantees as far up as `height`. Firm work does even if
    /// it goes beyond one.
    pub(crate) fn serves_guarantee(&self, height: u8) -> bool {
        let accounts = self.draft.books.accounts();
        if self
            .standings
            .accounts()
            .any(|account| accounts[account].height <= height)
        {
            return true;
        }
        let unmet = self.draft.allowances.unmet(self.member.account, height);
        !self.request().is_preemptible() && unmet.overlaps(&self.plain())
    }
}

/// What an account will use of the work that counts in a standing, without what is in `gone`.
/// For firm work that is only firm work.
pub(super) fn used_later(
    account: AccountIndex,
    judged: Firmness,
    gone: &[&Tally],
    draft: &Draft<'_>,
) -> Amounts {
    let balance = draft.allowances.balance(account);
    let mut used = balance.firm.clone();
    for tally in [&draft.leaving].iter().chain(gone) {
        tally.deduct_quota(account, Firmness::Firm, &mut used);
        if judged == Firmness::Preemptible {
            tally.deduct_quota(account, Firmness::Preemptible, &mut used);
        }
    }
    if judged == Firmness::Preemptible {
        used += &balance.preemptible;
    }
    used
}
