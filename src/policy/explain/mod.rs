//! Why there is no offer.
//!
//! Nothing here decides or changes anything. It asks the rules of [`matching`](super::matching), quota and
//! placement that a round asks, in an order that makes the answer useful. Only if they would all allow
//! an offer does it look at who comes first: at the waiting requests, and at a rehearsal of the next
//! round's open offers.

mod cause;
mod open_offers;
mod requests;
mod rivals;

use std::cell::OnceCell;

use foldhash::HashMap;

pub(crate) use self::open_offers::OpenOffers;
pub(crate) use self::requests::OneRequest;
use super::Reason;
use super::draft::{Draft, Grant};
use super::members::Member;
use super::plan::{self, Inputs};
use super::quota::Allowances;
use super::requests::{Earmark, Requests};
use crate::agent::{AgentIndex, FrameworkId, Offered};

/// The open offers that the next round would make.
struct Rehearsal<'a> {
    grants: HashMap<AgentIndex, Vec<Grant>>,
    allowances: Allowances<'a>,
}

/// What the reasons for open offers and for requests both need.
pub(crate) struct Diagnosis<'a> {
    inputs: Inputs<'a>,
    requests: &'a Requests,
    name_of: &'a dyn Fn(FrameworkId) -> String,
    /// The books and views with no grants.
    before: Draft<'a>,
    rehearsal: OnceCell<Rehearsal<'a>>,
}

impl<'a> Diagnosis<'a> {
    pub(crate) fn new(
        inputs: Inputs<'a>,
        requests: &'a Requests,
        name_of: &'a dyn Fn(FrameworkId) -> String,
    ) -> Self {
        let mut before = Draft::new(inputs.books, inputs.views, inputs.now);
        requests.count_in(&mut before);
        Self {
            inputs,
            requests,
            name_of,
            before,
            rehearsal: OnceCell::new(),
        }
    }

    pub(crate) fn members(&self) -> &'a super::members::Members {
        self.inputs.books.members()
    }

    fn rehearsal(&self) -> &Rehearsal<'a> {
        self.rehearsal.get_or_init(|| {
            let plan = plan::rehearse(self.inputs, self.requests);
            let mut grants = HashMap::<_, Vec<_>>::default();
            plan.grants
                .into_iter()
                .for_each(|grant| grants.entry(grant.agent).or_default().push(grant));
            Rehearsal {
                grants,
                allowances: plan.allowances,
            }
        })
    }

    fn planned_on(&self, agent: AgentIndex) -> &[Grant] {
        self.rehearsal()
            .grants
            .get(&agent)
            .map_or(&[], Vec::as_slice)
    }

    fn behind(&self, winner: &Member) -> Reason {
        Reason::Behind {
            framework: (self.name_of)(winner.holder.framework),
            role: winner.role.clone(),
        }
    }

    /// Names the oldest of these offers and claims.
    fn offered<'o>(&self, offers: impl Iterator<Item = &'o Offered>) -> Option<Reason> {
        let oldest = offers.min_by_key(|offer| offer.since)?;
        Some(Reason::Offered {
            framework: (self.name_of)(oldest.holder.framework),
            role: self.inputs.books.members()[oldest.holder.member.index]
                .role
                .clone(),
            held_for: self.inputs.now.saturating_duration_since(oldest.since),
        })
    }

    fn earmarked(&self, earmark: &Earmark) -> Reason {
        let start = earmark.start();
        Reason::Earmarked {
            framework: (self.name_of)(earmark.terms.holder.framework),
            request: earmark.request(),
            starts_in: start.map(|start| start.saturating_duration_since(self.inputs.now)),
        }
    }
}
