//! Why a framework gets no open offer of an agent.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Diagnosis;
use super::rivals::Rivals;
use crate::policy::Reason;
use crate::policy::matching::rules::{admit, hidden, visible};
use crate::policy::members::{Member, Wants, within};
use crate::policy::placement::Room;
use crate::policy::plan::proposal::{self, Unwanted};
use crate::policy::quota::{Allowances, Firmness};
use crate::policy::requests::{Earmark, Turn};
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Resource, Resources, Role, Sign};

/// The members of one framework that want open offers.
pub(crate) struct OpenOffers<'d, 'a> {
    diagnosis: &'d Diagnosis<'a>,
    /// Those that take the same bags are side by side, so that many roles cost little more than one.
    alike: Vec<Vec<(&'a Member, Wants)>>,
    by_role: BTreeMap<Role, (&'a Member, Wants)>,
    rivals: Rivals<'d>,
}

impl<'d, 'a> OpenOffers<'d, 'a> {
    pub(crate) fn new(
        diagnosis: &'d Diagnosis<'a>,
        members: impl Iterator<Item = &'a Member>,
        agents: &[&AgentView],
    ) -> Self {
        let (mut alike, mut places, mut by_role) =
            (Vec::<Vec<_>>::new(), HashMap::default(), BTreeMap::new());
        for (member, wants) in members.filter_map(|member| Some((member, member.wants?))) {
            let at = *places.entry(wants).or_insert(alike.len());
            alike.resize(alike.len().max(at + 1), Vec::new());
            alike[at].push((member, wants));
            by_role.insert(member.role.clone(), (member, wants));
        }
        Self {
            diagnosis,
            alike,
            by_role,
            rivals: Rivals::new(diagnosis, agents, |_| true),
        }
    }

    /// The reason of the member that comes nearest to an offer, and its role.
    pub(crate) fn reason(&self, agent: &AgentView) -> Option<(Reason, &'a Role)> {
        let mut reasons = Vec::new();
        for members in &self.alike {
            for &member in members {
                let reason = self.reason_of(member, agent);
                let is_its_own = matches!(
                    reason,
                    Reason::Filtered { .. }
                        | Reason::BackedOff { .. }
                        | Reason::QuotaLimit(_)
                        | Reason::HeldBack { .. }
                );
                reasons.push((reason, &member.0.role));
                if !is_its_own {
                    break;
                }
            }
        }
        for owner in agent
            .profile
            .total
            .others()
            .filter_map(Resource::reservation_role)
        {
            reasons.extend(
                within(&self.by_role, owner)
                    .map(|(_, &member)| (self.reason_of(member, agent), &member.0.role)),
            );
        }
        let nearest = reasons
            .into_iter()
            .min_by_key(|(reason, _)| reason.rank())?;
        if !matches!(nearest.0, Reason::Behind { .. }) {
            return Some(nearest);
        }
        // The one that it is behind may be the framework itself, in another role.
        let members = self.diagnosis.inputs.books.members();
        let winners = self
            .diagnosis
            .planned_on(agent.index)
            .iter()
            .filter(|grant| grant.request().is_none())
            .map(|grant| &members[grant.member]);
        let mut own = winners
            .filter(|winner| winner.role != *nearest.1)
            .filter(|winner| {
                self.by_role
                    .get(&winner.role)
                    .is_some_and(|(member, _)| member.holder == winner.holder)
            });
        Some(
            own.next()
                .map_or(nearest, |winner| (Reason::NextRound, &winner.role)),
        )
    }

    fn judge(
        &self,
        member: (&Member, Wants),
        bag: &Resources,
        agent: &AgentView,
    ) -> Result<(), Unwanted> {
        let inputs = &self.diagnosis.inputs;
        proposal::judge(inputs.books.members(), member, bag, agent, inputs.now)
    }

    fn filtered(&self, until: std::time::Instant) -> Reason {
        Reason::Filtered {
            remaining: until - self.diagnosis.inputs.now,
        }
    }

    fn reason_of(&self, member: (&Member, Wants), agent: &AgentView) -> Reason {
        let diagnosis = self.diagnosis;
        if let Err(exclusion) = admit(
            &agent.facts,
            &diagnosis.inputs.books.members().classes()[member.1.class],
        ) {
            return exclusion.into();
        }
        if let Some(reason) = self.limit_that_would_remain(member, agent) {
            return reason;
        }
        let mut room = Room::free_on(agent);
        match self.judge(member, &proposal::before_quota(member, &room), agent) {
            Err(Unwanted::TooSmall) => return self.why_too_small(member, agent),
            Err(Unwanted::Filtered(until)) => return self.filtered(until),
            Ok(()) if !agent.takes_offers => {
                return diagnosis
                    .offered(agent.offers.iter())
                    .unwrap_or(Reason::InUse);
            }
            Ok(()) => {}
        }
        let earmarks = diagnosis.requests.earmarks();
        let whole = proposal::before_quota(member, &room);
        let serves_guarantee = diagnosis
            .before
            .allowances
            .unmet(member.0.account, u8::MAX)
            .overlaps(&Amounts::of_plain(&whole));
        let binds = |earmark: &Earmark| {
            earmark.binds_offer(member.0, &whole, serves_guarantee, &diagnosis.before)
        };
        room.subtract(&earmarks.kept_now(agent.index, &diagnosis.before, binds));
        let bag = proposal::before_quota(member, &room);
        if let Some(earmark) = earmarks
            .on(agent.index)
            .find(|earmark| binds(earmark))
            .filter(|_| self.judge(member, &bag, agent).is_err())
        {
            return diagnosis.earmarked(earmark);
        }
        let before = &diagnosis.before.allowances;
        // Headroom does not stop a role from taking what its own guarantee needs.
        let serves_guarantee = |bag: &Resources| {
            before
                .unmet(member.0.account, u8::MAX)
                .overlaps(&Amounts::of_plain(bag))
        };
        let stopped = self.stopped_by_quota(member, agent, &bag, before, serves_guarantee);
        if let Some(reason) = stopped.clone().filter(|reason| {
            matches!(reason, Reason::QuotaLimit(_)) && diagnosis.requests.earmarks().is_empty()
        }) {
            return reason;
        }
        let back_off = &member.0.back_off;
        let can_back_off = diagnosis.inputs.always_backs_off || diagnosis.requests.has_waiting();
        let is_backed_off = can_back_off && back_off.applies_to(&bag, diagnosis.inputs.now);
        let behind = |winner: &Member| match back_off.until() {
            Some(until) if is_backed_off => Reason::BackedOff {
                remaining: until - diagnosis.inputs.now,
            },
            _ => diagnosis.behind(winner),
        };
        let is_ahead = |rival: &Turn<'_>| {
            is_backed_off
                || rival.serves_guarantee(u8::MAX)
                || !diagnosis
                    .before
                    .is_ahead(member.0, rival.member, &rival.wanted())
        };
        if let Some(winner) = self.rivals.take_from(agent, &mut room, is_ahead)
            && self
                .judge(member, &proposal::before_quota(member, &room), agent)
                .is_err()
        {
            return behind(winner);
        }
        let planned = diagnosis.planned_on(agent.index);
        if planned
            .iter()
            .any(|grant| grant.member == member.0.holder.member.index && grant.request().is_none())
        {
            return Reason::NextRound;
        }
        let behind = || {
            planned
                .iter()
                .find(|grant| grant.resources.overlaps(&bag))
                .map(|grant| behind(&diagnosis.members()[grant.member]))
        };
        // If neither, then grants on other agents use up its quota or the surplus first.
        let after = || {
            self.stopped_by_quota(
                member,
                agent,
                &bag,
                &diagnosis.rehearsal().allowances,
                |_| false,
            )
        };
        let held_back = || Reason::HeldBack {
            roles: before.waiting_for(&Amounts::of_plain(&bag)),
        };
        stopped
            .or_else(behind)
            .or_else(after)
            .unwrap_or_else(held_back)
    }

    /// A limit that would stop an offer even if the agent's offers and the member's filters went.
    fn limit_that_would_remain(
        &self,
        member: (&Member, Wants),
        agent: &AgentView,
    ) -> Option<Reason> {
        let books = self.diagnosis.inputs.books;
        let account = member.0.account?;
        let minimum = books.members().minimum(member.1);
        let mut unused = Room::free_on(agent);
        agent
            .offers
            .iter()
            .for_each(|offer| unused.give_back(&Room::of_offer(offer)));
        let mut bag = proposal::before_quota(member, &unused);
        if !minimum.is_met_by(&bag) || !self.diagnosis.requests.earmarks().is_empty() {
            return None;
        }
        let mut allowances = self.diagnosis.before.allowances.overlay();
        for offer in &agent.offers {
            let owner = &books.members()[offer.holder.member.index];
            let firmness = Firmness::of(offer.is_preemptible());
            allowances.count(
                owner.account,
                &Amounts::of_plain(&offer.resources),
                firmness,
                Sign::Minus,
            );
        }
        let (account, _) = allowances.limits(Some(account)).find(|(_, limit)| {
            limit.chop(&mut bag);
            !minimum.is_met_by(&bag)
        })?;
        Some(Reason::QuotaLimit(books.accounts()[account].role.clone()))
    }

    fn why_too_small(&self, (member, wants): (&Member, Wants), agent: &AgentView) -> Reason {
        let minimum = self.diagnosis.inputs.books.members().minimum(wants);
        let seen = |bag: &Resources| visible(bag, Some(&member.role), wants.capabilities);
        let mut unused = agent.free.clone();
        agent
            .offers
            .iter()
            .for_each(|offer| unused += &offer.resources);
        let usable = agent
            .offers
            .iter()
            .filter(|offer| !seen(&offer.resources).is_empty());
        if minimum.is_met_by(&seen(&unused))
            && let Some(offered) = self.diagnosis.offered(usable)
        {
            return offered;
        }
        let kept = unused
            .others()
            .find_map(|entry| hidden(entry, Some(&member.role), wants.capabilities));
        if let Some(kept) = kept.filter(|_| minimum.is_met_by(&unused)) {
            return kept.into();
        }
        match minimum.shortfall(&seen(&unused), &seen(&agent.profile.total)) {
            _ if unused.is_empty() => Reason::InUse,
            Some((name, wanted, free)) => Reason::Short {
                resource: name.into(),
                wanted,
                free,
            },
            None => Reason::BelowMinimum,
        }
    }

    fn stopped_by_quota(
        &self,
        member: (&Member, Wants),
        agent: &AgentView,
        whole: &Resources,
        allowances: &Allowances<'_>,
        ignores_headroom: impl Fn(&Resources) -> bool,
    ) -> Option<Reason> {
        let mut bag = whole.clone();
        for (account, limit) in allowances.limits(member.0.account) {
            limit.chop(&mut bag);
            match self.judge(member, &bag, agent) {
                Err(Unwanted::TooSmall) => {
                    return Some(Reason::QuotaLimit(
                        self.diagnosis.inputs.books.accounts()[account].role.clone(),
                    ));
                }
                Err(Unwanted::Filtered(until)) => return Some(self.filtered(until)),
                Ok(()) => {}
            }
        }
        let mut spared = bag.clone();
        allowances
            .surplus(&bag)
            .filter(|_| !ignores_headroom(&bag))?
            .chop(&mut spared);
        Some(match self.judge(member, &spared, agent).err()? {
            Unwanted::Filtered(until) => self.filtered(until),
            Unwanted::TooSmall => {
                let kept = Amounts::of_plain(&(&bag - &spared));
                let roles = Some(allowances.waiting_for(&kept)).filter(|roles| !roles.is_empty());
                Reason::HeldBack {
                    roles: roles
                        .unwrap_or_else(|| self.diagnosis.before.allowances.waiting_for(&kept)),
                }
            }
        })
    }
}
