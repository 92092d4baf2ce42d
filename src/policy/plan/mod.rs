//! The order stage: the one part of a round that is a sequence.
//!
//! It makes several **passes** over the agents that [`parking`] names. Guarantees come first, from
//! the lowest roles up, and then everyone. If some members are backed off, all of that is done for
//! the others and then again for them. In each pass, [`open_offers`] and the copies of
//! [requests](super::requests) take turns by one fair order.
//!
//! The result is a [`Plan`]. Only the commit stage makes offers of it.

mod look_ahead;
mod open_offers;
mod parking;
mod passed_over;
pub(crate) mod proposal;
mod whole_agents;

use std::borrow::Cow;
use std::ops::ControlFlow::Break;
use std::time::{Duration, Instant};

use self::look_ahead::look_further_ahead;
use self::open_offers::{OpenOffers, Pass, Stop, Visit};
use self::parking::Parked;
pub(crate) use self::parking::{Parking, Visits};
use super::agent_order::VisitOrder;
use super::books::{Books, RoundGrants};
use super::draft::{Draft, Grant};
use super::earlier;
use super::fair_order::NodeIndex;
use super::placement::Room;
use super::quota::{AccountIndex, Allowances};
use super::requests::{Dealer, Earmark, Earmarks, Requests};
use super::views::{AgentView, Views};
use crate::agent::{AgentIndex, HoldId, OfferKey, RequestId};
use crate::index::BitSet;
use crate::resources::Amounts;

/// With more revived members than this, walking the tree is cheaper than sorting them at each agent.
const MOST_RETRIED_ALONE: usize = 32;

/// All that a plan depends on, apart from the requests.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Inputs<'a> {
    pub(crate) books: &'a Books,
    pub(crate) views: &'a Views,
    /// `None` if there is no agent to visit for open offers.
    pub(crate) parking: Option<&'a Parking>,
    pub(crate) order: VisitOrder,
    pub(crate) now: Instant,
    pub(crate) allocation_interval: Duration,
    /// Whether members that are backed off stand behind all others, and not only behind requests.
    pub(crate) always_backs_off: bool,
}

/// What a round has decided.
#[derive(Debug)]
pub(crate) struct Plan<'a> {
    /// Those of one agent are side by side.
    pub(crate) grants: Vec<Grant>,
    /// The unanswered offers to rescind before the grants are committed.
    pub(crate) take_backs: Vec<(AgentIndex, OfferKey)>,
    pub(crate) evictions: Vec<(HoldId, RequestId)>,
    pub(crate) granted: RoundGrants,
    pub(crate) visits: Visits,
    /// Quota as the grants leave it.
    pub(crate) allowances: Allowances<'a>,
    /// When another round could offer more, even if nothing changes.
    pub(crate) next_round: Option<Instant>,
}

/// Takes grants out of a plan as soon as they are final, so that committing overlaps planning.
pub(crate) struct Sink<'a> {
    pub(crate) grants_per_job: usize,
    pub(crate) submit: &'a mut dyn FnMut(Vec<Grant>),
}

/// What a plan does about requests.
enum Demand<'r> {
    Served(Box<Dealer<'r>>),
    /// A rehearsal changes nothing, so it only keeps to the earmarks that there are.
    Ignored(&'r Requests),
}

impl Demand<'_> {
    #[inline]
    fn earmarks(&self) -> &Earmarks {
        match self {
            Self::Served(dealer) => dealer.earmarks(),
            Self::Ignored(requests) => requests.earmarks(),
        }
    }

    /// Gives one turn, and returns false if there was nobody to give it to.
    fn deal_one(&mut self, draft: &mut Draft<'_>) -> bool {
        match self {
            Self::Served(dealer) => dealer.deal_one(draft),
            Self::Ignored(_) => false,
        }
    }
}

struct Planner<'a, 'r> {
    inputs: Inputs<'a>,
    draft: Draft<'a>,
    demand: Demand<'r>,
    /// The nodes of the revived members, unless there are too many.
    retried: Option<Vec<NodeIndex>>,
    /// What accounts have got back since the last round, and this one has not granted to them again.
    refunds: Vec<(AccountIndex, Amounts)>,
    /// Whether passes include the agents that quota has cut.
    includes_cut: bool,
    grants: Vec<Grant>,
    visits: Visits,
    next_round: Option<Instant>,
}

/// Decides a round. Of `requests` it changes what has been dealt and what is earmarked.
pub(crate) fn plan<'a>(inputs: Inputs<'a>, requests: &mut Requests, sink: Sink<'_>) -> Plan<'a> {
    let mut draft = Draft::new(inputs.books, inputs.views, inputs.now);
    let dealer = Dealer::new(requests, &mut draft, inputs.order.round);
    let has_requests = dealer.has_requests();
    run_passes(
        inputs,
        draft,
        Demand::Served(Box::new(dealer)),
        has_requests,
        Some(sink),
    )
}

/// Decides a round's open offers as if no request had a turn, and changes nothing.
pub(crate) fn rehearse<'a>(inputs: Inputs<'a>, requests: &Requests) -> Plan<'a> {
    let mut draft = Draft::new(inputs.books, inputs.views, inputs.now);
    requests.count_in(&mut draft);
    run_passes(inputs, draft, Demand::Ignored(requests), false, None)
}

fn run_passes<'a>(
    inputs: Inputs<'a>,
    draft: Draft<'a>,
    demand: Demand<'_>,
    has_requests: bool,
    mut sink: Option<Sink<'_>>,
) -> Plan<'a> {
    let Inputs { books, now, .. } = inputs;
    let members = books.members();
    let retried = members
        .revived()
        .iter()
        .filter_map(|&member| members[member].node);
    let is_any_cut = inputs
        .parking
        .is_some_and(|parking| !parking.cut.is_empty());
    let mut planner = Planner {
        inputs,
        draft,
        demand,
        retried: (members.revived().len() <= MOST_RETRIED_ALONE).then(|| retried.collect()),
        refunds: if is_any_cut {
            books.accounts().refunds().collect()
        } else {
            Vec::new()
        },
        includes_cut: false,
        grants: Vec::new(),
        visits: Visits::default(),
        next_round: None,
    };
    let backs_off = (inputs.always_backs_off || has_requests) && members.any_backed_off(now);
    let tiers: &[Option<bool>] = if backs_off {
        &[Some(false), Some(true)]
    } else {
        &[None]
    };
    for &backed_off in tiers {
        for height in 0..=books.accounts().tallest() {
            if !planner.draft.allowances.need().is_empty() {
                planner.run(
                    Pass {
                        guarantees: Some(height),
                        backed_off,
                    },
                    None,
                );
            }
        }
        // A request or a later pass could still add to an agent's grants.
        let sink = sink.take_if(|_| !has_requests && backed_off != Some(false));
        planner.run(
            Pass {
                guarantees: None,
                backed_off,
            },
            sink,
        );
    }
    planner.finish()
}

/// Takes out of `room` what earmarks keep from every open offer of a pass. If one yields to some
/// members, it returns that, and what it keeps from the others.
fn leave_out_earmarks<'e>(
    earmarks: &'e Earmarks,
    pass: Pass,
    agent: AgentIndex,
    room: &mut Room,
    draft: &Draft<'_>,
) -> Option<(&'e Earmark, Room)> {
    let binds_all = |earmark: &Earmark| earmark.binds_all_offers(pass.guarantees.is_some());
    let kept_from_all = earmarks.kept_now(agent, draft, binds_all);
    room.subtract(&kept_from_all);
    let yielding = earmarks.on(agent).find(|earmark| !binds_all(earmark))?;
    Some((
        yielding,
        earmarks
            .kept_now(agent, draft, |_| true)
            .missing_from(&kept_from_all),
    ))
}

impl<'a> Planner<'a, '_> {
    fn run(&mut self, pass: Pass, sink: Option<Sink<'_>>) {
        self.draft.order.begin_pass();
        if let Demand::Served(dealer) = &mut self.demand {
            dealer.begin_pass(&mut self.draft, pass.guarantees);
        }
        if let Some(parking) = self.inputs.parking {
            self.visit_agents(pass, parking, sink);
        }
        while self.demand.deal_one(&mut self.draft) {}
    }

    fn visit_agents(&mut self, pass: Pass, parking: &Parking, mut sink: Option<Sink<'_>>) {
        let (views, surplus_before) = (self.inputs.views, self.draft.allowances.inline_surplus());
        let is_retrying = !self.inputs.books.members().revived().is_empty();
        self.includes_cut |= !parking.cut.is_empty() && self.is_quota_looser(parking);
        let mut candidates = BitSet::<AgentIndex>::default();
        for set in [
            Some(&parking.awake),
            self.includes_cut.then_some(&parking.cut),
            is_retrying.then_some(&parking.parked),
        ]
        .into_iter()
        .flatten()
        {
            set.blocks()
                .for_each(|(block, bits)| candidates.insert_block(block, bits));
        }
        let (mut untouched, mut visited) = (Cow::Borrowed(&parking.awake), 0);
        // Without requests nothing is given back, so an agent that an earlier pass used up is done with.
        for draft in self.draft.agents.iter().filter(|_| sink.is_some()) {
            untouched.to_mut().remove(draft.agent);
            if draft.room.bag.is_empty() {
                candidates.remove(draft.agent);
                visited += 1;
            }
        }
        let agents = self.inputs.order.arrange(
            pass.guarantees.is_none().into(),
            &candidates.take_blocks(),
            views,
        );
        let (mut offers, mut rest) = (OpenOffers::new(pass), &agents[..]);
        let is_plain = pass.backed_off.is_none() && self.demand.earmarks().is_empty();
        while let Some(&agent) = rest.first()
            && !offers.is_over(&mut self.draft)
        {
            let is_awake = parking.awake.contains(agent);
            if let Some(Sink {
                grants_per_job,
                submit,
            }) = &mut sink
            {
                if self.grants.len() >= *grants_per_job {
                    let next = Vec::with_capacity(rest.len().min(*grants_per_job) + 8);
                    submit(std::mem::replace(&mut self.grants, next));
                }
                if is_plain && is_awake {
                    let others = (&*untouched, offers.rivals(&self.draft));
                    let granted = whole_agents::grant(
                        &mut self.draft,
                        rest,
                        others,
                        &mut self.grants,
                        *grants_per_job,
                    );
                    if granted > 0 {
                        (visited, rest) = (visited + granted, &rest[granted..]);
                        continue;
                    }
                }
            }
            let for_everyone =
                is_awake || parking.cut.contains(agent) && self.is_quota_looser(parking);
            if for_everyone || is_retrying {
                look_further_ahead(&self.draft, rest);
                self.visit(
                    &mut offers,
                    pass,
                    &views[agent],
                    for_everyone,
                    sink.is_some(),
                );
                (visited, rest) = (visited + 1, &rest[1..]);
            } else {
                // Nothing can loosen quota before the next visit.
                let asleep = rest
                    .iter()
                    .take_while(|&&agent| !parking.awake.contains(agent));
                rest = &rest[asleep.count()..];
            }
        }
        self.visits.count = self.visits.count.max(visited);
        if pass.guarantees.is_none() && pass.backed_off != Some(true) {
            self.visits.surplus = surplus_before;
        }
    }

    /// Whether quota may allow more now than at the end of the last round. While it does not, the
    /// agents that it cut then would be refused again.
    #[inline]
    fn is_quota_looser(&mut self, parking: &Parking) -> bool {
        while self
            .refunds
            .pop_if(|(account, refund)| self.draft.has_granted(*account, refund))
            .is_some()
        {}
        let changed = self.inputs.books.changed();
        let has_surplus_grown = parking.surplus.is_some_and(|before| {
            let now = self.draft.allowances.inline_surplus();
            changed.other_names || now.is_none_or(|now| (0..4).any(|slot| now[slot] > before[slot]))
        });
        changed.quota || self.draft.has_refunded || has_surplus_grown || !self.refunds.is_empty()
    }

    /// If `is_final`, the agent's grants stay in `self.grants`. Otherwise they go back into the draft.
    #[inline]
    fn visit(
        &mut self,
        offers: &mut OpenOffers,
        pass: Pass,
        view: &AgentView,
        for_everyone: bool,
        is_final: bool,
    ) {
        let (agent, first_grant) = (view.index, self.grants.len());
        loop {
            let mut room = match self.draft.agents.get_mut(agent) {
                None => Room::free_on(view),
                Some(draft) => {
                    self.grants.extend(draft.grants.drain(..));
                    draft.room.clone()
                }
            };
            if !view.takes_offers {
                return self.put_back(agent, first_grant, is_final, None);
            }
            let earmarks = self.demand.earmarks();
            let mut yielding = None;
            if !earmarks.is_empty() && earmarks.is_on(agent) {
                yielding = leave_out_earmarks(earmarks, pass, agent, &mut room, &self.draft);
            }
            let before = (!is_final).then(|| room.clone());
            let mut visit = Visit {
                view,
                room,
                yielding,
                grants: &mut self.grants,
                first_grant,
                cut: false,
                wake_at: None,
            };
            let only = self.retried.as_deref_mut().filter(|_| !for_everyone);
            let flow = offers.visit(&mut self.draft, &mut visit, only);
            // Headroom can hide from the last pass a filter that stands in the way of a guarantee.
            if (pass.guarantees.is_none() || visit.wake_at.is_some()) && !visit.room.bag.is_empty()
            {
                let (cut, wake_at, has_whole_disks) =
                    (visit.cut, visit.wake_at, visit.has_whole_disks());
                self.visits.parked.push(Parked {
                    agent,
                    cut,
                    has_whole_disks,
                    wake_at,
                });
            }
            let taken = before.map(|mut before| {
                before.subtract(&visit.room);
                before
            });
            if view.free.has_shared() {
                self.note_shared_volumes(view, first_grant);
            }
            self.put_back(agent, first_grant, is_final, taken);
            let Break(Stop::RequestAhead(member)) = flow else {
                return;
            };
            while self.draft.order.is_request_ahead_of(member)
                && self.demand.deal_one(&mut self.draft)
            {}
        }
    }

    #[inline]
    fn put_back(
        &mut self,
        agent: AgentIndex,
        first_grant: usize,
        is_final: bool,
        taken: Option<Room>,
    ) {
        if !is_final && self.grants.len() > first_grant {
            let draft = self.draft.touch(agent);
            draft.grants.extend(self.grants.drain(first_grant..));
            taken.inspect(|taken| draft.room.subtract(taken));
        }
    }

    /// A shared volume is granted once in a round, and again in the next. That round comes at once,
    /// unless the taker had an offer of the volume already: it might be the only one, and never answer.
    fn note_shared_volumes(&mut self, view: &AgentView, first_grant: usize) {
        for grant in self.grants[first_grant..]
            .iter()
            .filter(|grant| grant.resources.has_shared())
        {
            let mut theirs = view
                .offers
                .iter()
                .filter(|offer| offer.holder.member.index == grant.member);
            let is_repeat = theirs.any(|offer| offer.resources.has_shared());
            let pause = if is_repeat {
                self.inputs.allocation_interval
            } else {
                Duration::ZERO
            };
            self.next_round = earlier(self.next_round, self.inputs.now.checked_add(pause));
            self.visits.again.push(view.index);
        }
    }

    fn finish(mut self) -> Plan<'a> {
        let evictions = match self.demand {
            Demand::Served(dealer) => dealer.finish(&mut self.draft),
            Demand::Ignored(_) => Vec::new(),
        };
        let Draft {
            allowances,
            granted,
            agents,
            has_refunded,
            now,
            ..
        } = self.draft;
        let mut take_backs = Vec::new();
        let drafts = agents.into_drafts();
        self.grants.reserve(drafts.len());
        for draft in drafts {
            take_backs.extend(draft.taken.into_iter().map(|offer| (draft.agent, offer)));
            self.grants.extend(draft.grants);
        }
        // The surplus only shrinks during a pass, unless a request gives something back or meets the
        // last guarantee. Then the agents that came before may have been refused under any.
        let surplus = allowances.inline_surplus().filter(|_| !has_refunded);
        self.visits.surplus = self.visits.surplus.map(|_| surplus.unwrap_or_default());
        // A grant to everyone can serve a guarantee too, which frees headroom only in the next round.
        let is_any_cut = || {
            self.visits.parked.iter().any(|each| each.cut)
                || self
                    .inputs
                    .parking
                    .is_some_and(|parking| !parking.cut.is_empty())
        };
        let is_unfinished = !granted.by_member.is_empty()
            && (self.visits.surplus.is_some()
                || self.visits.parked.iter().any(|each| each.has_whole_disks))
            && is_any_cut();
        Plan {
            grants: self.grants,
            take_backs,
            evictions,
            granted,
            visits: self.visits,
            allowances,
            next_round: earlier(self.next_round, is_unfinished.then_some(now)),
        }
    }
}
