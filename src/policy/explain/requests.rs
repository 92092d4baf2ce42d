//! Why a request gets no copy on an agent.

use std::cell::OnceCell;
use std::time::Instant;

use super::Diagnosis;
use super::rivals::{Rivals, place_in_order};
use crate::agent::{HoldId, Offered, RequestId};
use crate::framework::{Constraint, Subject};
use crate::policy::Reason;
use crate::policy::matching::rules::admit;
use crate::policy::placement::Room;
use crate::policy::quota::Bound;
use crate::policy::requests::{Earmark, Obstacle, Part, Shortfall, Tie, Turn};
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Role, Scalar};

pub(crate) struct OneRequest<'d> {
    pub(super) diagnosis: &'d Diagnosis<'d>,
    pub(super) turn: Turn<'d>,
    agents: &'d [&'d AgentView],
    pub(super) victims: Vec<HoldId>,
    /// How near a gang comes now, and would on idle agents.
    shortfall_now: OnceCell<Option<Shortfall>>,
    shortfall_when_idle: OnceCell<Option<Shortfall>>,
    rivals: OnceCell<Rivals<'d>>,
}

impl<'d> OneRequest<'d> {
    /// `None` if the request has ended. `agents` are those that it will be asked about.
    pub(crate) fn new(
        diagnosis: &'d Diagnosis<'d>,
        id: RequestId,
        agents: &'d [&'d AgentView],
    ) -> Option<Self> {
        let turn = diagnosis.requests.turn(id, &diagnosis.before)?;
        Some(Self {
            diagnosis,
            victims: turn.awaited_victims(),
            turn,
            agents,
            shortfall_now: OnceCell::new(),
            shortfall_when_idle: OnceCell::new(),
            rivals: OnceCell::new(),
        })
    }

    pub(crate) fn expected_start(&self) -> Option<Instant> {
        self.turn.expected_start()
    }

    /// The resource that `room` lacks most of: its name, what a copy needs and what is there.
    fn scarcest(&self, part: Part<'_>, room: &Room) -> Option<(String, Scalar, Scalar)> {
        let short = part
            .shape
            .needs(room, &self.turn.member.role)
            .filter(|need| need.there < need.wanted);
        let need = short.min_by(|a, b| {
            (i128::from(a.there) * i128::from(b.wanted))
                .cmp(&(i128::from(b.there) * i128::from(a.wanted)))
        })?;
        Some((
            need.name.into(),
            Scalar::from_millis(need.wanted),
            Scalar::from_millis(need.there),
        ))
    }

    /// Another role's reservation, if the agent would be large enough were nothing reserved.
    fn reservation_in_the_way(&self, part: Part<'_>, agent: &AgentView) -> Option<Role> {
        let (role, all, mut owner) = (&self.turn.member.role, Room::all_of(agent), None);
        for need in part
            .shape
            .needs(&all, role)
            .filter(|need| need.there < need.wanted)
        {
            let theirs = all.bag.filter(|entry| {
                entry.name() == need.name
                    && entry
                        .reservation_role()
                        .is_some_and(|owner| !role.is_within(owner))
            });
            let amount = theirs.quantities().get(need.name)?;
            (need.there.saturating_add(amount.millis()) >= need.wanted).then_some(())?;
            owner = theirs
                .others()
                .find_map(|entry| entry.reservation_role().cloned());
        }
        owner
    }

    pub(crate) fn reason(&self, agent: &AgentView) -> Reason {
        self.obstacle(agent)
            .unwrap_or_else(|| self.who_comes_first(agent))
    }

    /// What keeps the request off an agent. Of several parts, that counts which comes nearest there.
    pub(super) fn obstacle(&self, agent: &AgentView) -> Option<Reason> {
        let obstacles = self.turn.parts().map(|part| self.obstacle_of(part, agent));
        let nearest = obstacles.min_by_key(|obstacle| obstacle.as_ref().map(Reason::rank))?;
        nearest.or_else(|| self.why_gang_is_incomplete())
    }

    /// The causes that would last longest come first, so that a passing one does not hide them.
    fn obstacle_of(&self, part: Part<'_>, agent: &AgentView) -> Option<Reason> {
        let turn = &self.turn;
        let is_all_out = turn.entry.waiting() < turn.at_once();
        if is_all_out && let Some(offered) = self.diagnosis.offered(self.own_offers(agent)) {
            return Some(offered);
        }
        if let Some(reason) = self.why_never(part, agent) {
            return Some(reason);
        }
        let mut unused = Room::free_on(agent);
        agent
            .offers
            .iter()
            .for_each(|offer| unused.give_back(&Room::of_offer(offer)));
        let copy = part
            .carve(&mut unused.clone(), None)
            .filter(|_| !turn.has_parts());
        let plain = copy.map_or_else(
            || turn.plain(),
            |copy| Amounts::of_plain(&copy.bag).times(part.count),
        );
        if let Err(bound) = turn.check_quota_when_idle(&plain)
            && !part
                .shape
                .would_spend_a_reservation(&Room::all_of(agent), &turn.member.role)
        {
            return Some(self.stopped_by(bound, &plain));
        }
        match turn.tie_against(agent.index) {
            Some(Tie::Same(attribute)) => return Some(Reason::Same(attribute.into())),
            Some(Tie::Apart(attribute)) => return Some(Reason::Apart(attribute.into())),
            Some(Tie::GangHasEnded) => return Some(Reason::GangHasEnded),
            None => {}
        }
        let now = turn.draft.now;
        let clear_at = turn.clear_of_maintenance(agent, now);
        if clear_at != Some(now) {
            return Some(Reason::Maintenance {
                ends_in: clear_at.map(|at| at - now),
            });
        }
        if let Some(until) = turn.declined_until(agent) {
            return Some(Reason::Filtered {
                remaining: until - turn.draft.now,
            });
        }
        let is_evicting_here = turn
            .earmarks
            .on(agent.index)
            .any(|earmark| earmark.request() == turn.id() && earmark.is_for_eviction());
        if is_evicting_here && !self.victims.is_empty() {
            return Some(self.evicting());
        }
        let free = Room::free_on(agent);
        if !is_all_out && let Some(reason) = self.why_not_within_quota(&plain, part.fits(&free)) {
            return Some(reason);
        }
        if let Some(reason) = self.why_no_room(part, agent, &free, &unused) {
            return Some(reason);
        }
        if is_all_out {
            let agents = turn.member.agents().map(|agent| &turn.draft.views[agent]);
            let offers = agents.flat_map(|agent| self.own_offers(agent));
            return Some(self.diagnosis.offered(offers).unwrap_or(Reason::NextRound));
        }
        None
    }

    pub(super) fn evicting(&self) -> Reason {
        Reason::Evicting {
            tasks: self.victims.clone(),
        }
    }

    fn own_offers<'v>(&self, agent: &'v AgentView) -> impl Iterator<Item = &'v Offered> + use<'v> {
        let id = self.turn.id();
        agent
            .offers
            .iter()
            .filter(move |offer| offer.copies().iter().any(|copy| copy.request.id == id))
    }

    /// What would keep it off an agent even if the whole cluster were idle.
    fn why_never(&self, part: Part<'_>, agent: &AgentView) -> Option<Reason> {
        let turn = &self.turn;
        if let Err(exclusion) = admit(&agent.facts, &part.shape.class) {
            return Some(exclusion.into());
        }
        if let Some(attribute) = turn.attribute_missing_on(agent.index) {
            let exists = Constraint::exists(Subject::Attribute(attribute.into()));
            return Some(Reason::Constraint(exists.to_string()));
        }
        if let Some((resource, wanted, total)) = self.scarcest(part, &Room::all_of(agent)) {
            let too_large = Reason::TooLarge {
                resource,
                wanted,
                total,
            };
            return Some(
                self.reservation_in_the_way(part, agent)
                    .map_or(too_large, Reason::Reserved),
            );
        }
        if turn.at_once() == 1 {
            return None;
        }
        let find = || self.diagnosis.requests.shortfall_when_idle(turn);
        let shortfall = (*self.shortfall_when_idle.get_or_init(find))?;
        let ties = turn.ties()?;
        Some(Reason::GangTooLarge {
            fits: shortfall.fits,
            wanted: turn.at_once(),
            part: turn.has_parts().then_some(shortfall.part.into()),
            same: ties.same.as_deref().map(String::from),
            apart: ties.apart.as_deref().map(String::from),
        })
    }

    fn stopped_by(&self, bound: Bound, plain: &Amounts) -> Reason {
        let books = self.turn.draft.books;
        match bound {
            Bound::Limit(account) => Reason::QuotaLimit(books.accounts()[account].role.clone()),
            Bound::Headroom => {
                let allowances = books.allowances();
                let beyond_guarantee =
                    plain.less(&allowances.unmet(self.turn.member.account, u8::MAX));
                Reason::HeldBack {
                    roles: allowances.waiting_for(&beyond_guarantee),
                }
            }
        }
    }

    /// On a full cluster there is no headroom either, but tasks are then the better reason.
    fn why_not_within_quota(&self, plain: &Amounts, has_room: bool) -> Option<Reason> {
        let bound = self.turn.check_quota_now(plain).err()?.bound;
        (has_room || bound != Bound::Headroom).then(|| self.who_has_the_quota(bound, plain))
    }

    /// As that, for the bound that a turn has recorded.
    pub(super) fn quota_cause(&self, bound: Bound) -> Option<Reason> {
        let has_room = || self.diagnosis.requests.may_have_room(&self.turn);
        (bound != Bound::Headroom || has_room())
            .then(|| self.who_has_the_quota(bound, &self.turn.plain()))
    }

    fn who_has_the_quota(&self, bound: Bound, plain: &Amounts) -> Reason {
        let turn = &self.turn;
        let keeps_the_quota = |earmark: &&Earmark| {
            let mut accounts = turn
                .draft
                .books
                .accounts()
                .chain(earmark.owner(turn.draft).account);
            let is_under_bound =
                bound == Bound::Headroom || accounts.any(|account| Bound::Limit(account) == bound);
            is_under_bound && earmark.plain.overlaps(plain) && turn.is_bound_now_by(earmark)
        };
        if turn.check_quota_in_use(plain).is_ok()
            && let Some(earmark) = turn.earmarks.iter().find(keeps_the_quota)
        {
            return self.diagnosis.earmarked(earmark);
        }
        self.stopped_by(bound, plain)
    }

    /// `unused` is what is free together with all offers.
    fn why_no_room(
        &self,
        part: Part<'_>,
        agent: &AgentView,
        free: &Room,
        unused: &Room,
    ) -> Option<Reason> {
        let turn = &self.turn;
        if let Some((resource, wanted, free)) = self.scarcest(part, unused) {
            return Some(match turn.obstacle_on(part, agent) {
                Some(Obstacle::NotEnded(task, waited)) => Reason::NotEnded { task, waited },
                Some(Obstacle::Protected(task, protection)) => Reason::Protected {
                    task,
                    rule: protection.describe(),
                },
                None => Reason::Short {
                    resource,
                    wanted,
                    free,
                },
            });
        }
        if part.fits(&turn.room_now(agent.index, turn.may_borrow())) && agent.takes_offers {
            return None;
        }
        match turn
            .earmarks
            .on(agent.index)
            .find(|earmark| turn.is_bound_now_by(earmark))
        {
            Some(earmark) if part.fits(free) || !turn.may_borrow() => {
                Some(self.diagnosis.earmarked(earmark))
            }
            _ => self.diagnosis.offered(agent.offers.iter()),
        }
    }

    fn why_gang_is_incomplete(&self) -> Option<Reason> {
        let turn = &self.turn;
        if turn.at_once() == 1 {
            return None;
        }
        let shortfall = (*self.shortfall_now.get_or_init(|| turn.shortfall_now()))?;
        Some(Reason::GangIncomplete {
            fits: shortfall.fits,
            wanted: turn.at_once(),
            part: turn.has_parts().then_some(shortfall.part.into()),
            same: turn.ties()?.same.as_deref().map(String::from),
        })
    }

    fn who_comes_first(&self, agent: &AgentView) -> Reason {
        let turn = &self.turn;
        let is_ahead = |rival: &Turn<'_>| place_in_order(rival) < place_in_order(turn);
        let rivals = self
            .rivals
            .get_or_init(|| Rivals::new(self.diagnosis, self.agents, is_ahead));
        let mut room = turn.room_now(agent.index, turn.may_borrow());
        let mut first = rivals.take_from(agent, &mut room, |_| true);
        for grant in self.diagnosis.planned_on(agent.index) {
            let member = &turn.draft.books.members()[grant.member];
            let is_backed_off = member.back_off.applies_to(&grant.resources, turn.draft.now);
            if !is_backed_off
                && !turn.serves_guarantee(u8::MAX)
                && turn.draft.is_ahead(member, turn.member, &turn.wanted())
            {
                room.bag -= &grant.resources;
                first.get_or_insert(member);
            }
        }
        match first {
            Some(winner) if !turn.fits_a_copy(&room) => self.diagnosis.behind(winner),
            _ => Reason::NextRound,
        }
    }
}
