//! Why a request gets no copy on an agent.

use std::cell::OnceCell;

use super::Diagnosis;
use crate::agent::{HoldId, Offered, RequestId};
use crate::policy::Reason;
use crate::policy::matching::rules::admit;
use crate::policy::placement::Room;
use crate::policy::quota::{Allowances, Stopped};
use crate::policy::requests::Asker;
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Role, Scalar};

pub(crate) struct OneRequest<'d, 'a> {
    diagnosis: &'d Diagnosis<'a>,
    asker: Asker<'a>,
    victims: Vec<HoldId>,
    /// How many copies the next round would grant, and how many of a gang's fit together.
    planned: OnceCell<u32>,
    fitting: OnceCell<u32>,
}

impl<'d, 'a> OneRequest<'d, 'a> {
    /// `None` if the request has ended.
    pub(crate) fn new(diagnosis: &'d Diagnosis<'a>, id: RequestId) -> Option<Self> {
        let asker = diagnosis.requests.asker(id, &diagnosis.before)?;
        let victims = diagnosis
            .requests
            .earmarks()
            .get(id)
            .map(|own| own.live_victims(diagnosis.inputs.views).collect());
        Some(Self {
            diagnosis,
            asker,
            victims: victims.unwrap_or_default(),
            planned: OnceCell::new(),
            fitting: OnceCell::new(),
        })
    }

    /// The resource that `room` lacks most of: its name, what a copy needs and what is there.
    fn scarcest(&self, room: &Room) -> Option<(String, Scalar, Scalar)> {
        let short = self
            .asker
            .shape
            .needs(room, &self.asker.member.role)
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
    fn reservation_in_the_way(&self, agent: &AgentView) -> Option<Role> {
        let (role, all, mut owner) = (&self.asker.member.role, Room::all_of(agent), None);
        for need in self
            .asker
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

    fn stopped_by_quota(&self, plain: &Amounts, allowances: &Allowances<'_>) -> Option<Reason> {
        let (asker, account) = (&self.asker, self.asker.member.account);
        let may_borrow = asker.may_borrow(self.diagnosis.requests.earmarks());
        Some(match allowances.check(account, plain, may_borrow).err()? {
            Stopped::Limit(account) => {
                Reason::QuotaLimit(self.diagnosis.inputs.books.accounts()[account].role.clone())
            }
            Stopped::Headroom => Reason::HeldBack {
                roles: allowances.waiting_for(&plain.less(&allowances.unmet(account, u8::MAX))),
            },
        })
    }

    pub(crate) fn reason(&self, agent: &AgentView) -> Reason {
        let Self {
            diagnosis, asker, ..
        } = self;
        let (shape, role, now) = (&asker.shape, &asker.member.role, diagnosis.inputs.now);
        let is_ours = |offer: &&Offered| {
            offer
                .contents
                .iter()
                .flat_map(|contents| &contents.copies)
                .any(|copy| copy.request.id == asker.id())
        };
        if let Some(offered) = diagnosis
            .offered(agent.offers.iter().filter(is_ours))
            .filter(|_| asker.waiting < asker.at_once())
        {
            return offered;
        }
        if let Err(exclusion) = admit(&agent.facts, &shape.class) {
            return exclusion.into();
        }
        if let Some((resource, wanted, total)) = self.scarcest(&Room::all_of(agent)) {
            if let Some(owner) = self.reservation_in_the_way(agent) {
                return Reason::Reserved(owner);
            }
            return Reason::TooLarge {
                resource,
                wanted,
                total,
            };
        }
        if let Some(until) = asker.declined_until(agent, now) {
            return Reason::Filtered {
                remaining: until - now,
            };
        }
        if self
            .victims
            .iter()
            .any(|victim| victim.slot == agent.index.0)
        {
            return Reason::Evicting {
                tasks: self.victims.clone(),
            };
        }
        let (free, mut unused) = (Room::free_on(agent), Room::free_on(agent));
        agent
            .offers
            .iter()
            .for_each(|offer| unused.give_back(&Room::of_offer(offer)));
        let copy = shape.carve(&mut unused.clone(), role, None);
        let plain = copy
            .map_or_else(|| shape.plain(), |copy| Amounts::of_plain(&copy.bag))
            .times(asker.at_once());
        // On a full cluster there is no surplus either, but tasks are the better reason.
        let stopped = self
            .stopped_by_quota(&plain, &diagnosis.before.allowances)
            .filter(|_| asker.waiting > 0);
        if let Some(reason) = stopped
            .filter(|reason| matches!(reason, Reason::QuotaLimit(_)) || shape.fits(&free, role))
        {
            return reason;
        }
        if let Some((resource, wanted, free)) = self.scarcest(&unused) {
            return Reason::Short {
                resource,
                wanted,
                free,
            };
        }
        let earmarks = diagnosis.requests.earmarks();
        let binding = earmarks
            .on(agent.index)
            .find(|earmark| asker.is_bound_by(earmark, earmarks, &diagnosis.before));
        if let Some(earmark) = binding
            .filter(|_| !shape.fits(&asker.room(agent.index, earmarks, &diagnosis.before), role))
        {
            return diagnosis.earmarked(&earmark.terms);
        }
        let planned = diagnosis.planned_on(agent.index);
        if planned.iter().any(|grant| {
            grant
                .request()
                .is_some_and(|(request, _)| request.id == asker.id())
        }) {
            return Reason::NextRound;
        }
        if let Some(offered) = diagnosis
            .offered(agent.offers.iter())
            .filter(|_| !shape.fits(&free, role) || !agent.takes_offers)
        {
            return offered;
        }
        self.why_not_where_it_fits(agent, &plain)
    }

    fn why_not_where_it_fits(&self, agent: &AgentView, plain: &Amounts) -> Reason {
        let Self {
            diagnosis, asker, ..
        } = self;
        if asker.waiting < asker.at_once() {
            let views = diagnosis.inputs.views;
            let theirs = asker
                .member
                .agents()
                .flat_map(|agent| &views[agent].offers)
                .filter(|offer| offer.holder == asker.member.holder && offer.is_requested());
            return diagnosis.offered(theirs).unwrap_or(Reason::NextRound);
        }
        let grants = diagnosis
            .rehearsal()
            .grants
            .values()
            .flatten()
            .filter_map(|grant| grant.request());
        if *self.planned.get_or_init(|| {
            grants
                .filter(|(request, _)| request.id == asker.id())
                .map(|(_, copies)| copies)
                .sum()
        }) == asker.waiting
        {
            return Reason::NextRound;
        }
        let (fits, wanted) = (
            *self.fitting.get_or_init(|| {
                diagnosis
                    .requests
                    .fitting_together(asker, &diagnosis.before)
            }),
            asker.at_once(),
        );
        if fits < wanted {
            return Reason::GangIncomplete { fits, wanted };
        }
        let all = diagnosis
            .planned_on(agent.index)
            .first()
            .map(|grant| diagnosis.behind(grant));
        let elsewhere = || {
            diagnosis
                .rehearsal()
                .grants
                .iter()
                .min_by_key(|(agent, _)| **agent)
                .map(|(_, grants)| diagnosis.behind(&grants[0]))
        };
        let after = || self.stopped_by_quota(plain, &diagnosis.rehearsal().allowances);
        all.or_else(after)
            .or_else(elsewhere)
            .unwrap_or(Reason::GangIncomplete { fits: 0, wanted })
    }
}
