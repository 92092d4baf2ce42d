//! The auditor's books for where copies may go: parts, taints, `same`, `apart` and groups.

use foldhash::HashMap;

use super::violations::{Verdict, require};
use apportion::{FrameworkId, HoldId, Offer, OfferId, Part, Request, RequestId, Resources};

/// The copies that are kept apart from each other.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Peers {
    Gang(RequestId),
    Group(FrameworkId, String),
}

/// One value of an attribute, among some peers.
type Spot = (Peers, String, String);

#[derive(Default)]
pub(super) struct Shapes {
    /// How many offers and tasks have each.
    taken: HashMap<Spot, usize>,
    offers: HashMap<OfferId, Spot>,
    tasks: HashMap<HoldId, Spot>,
}

/// Checks what one offer shows by itself. No framework of a workload tolerates a taint.
pub(super) fn check_copies(offer: &Offer, request: &Request) -> Verdict {
    let id = offer.id();
    let mut exact = Resources::new();
    for part in offer.parts() {
        let shape = match part.checked_sub(1) {
            None => Some(request.shape()),
            Some(at) => request.parts().get(at).map(Part::shape),
        };
        exact += shape.ok_or_else(|| {
            format!("offer {id} has a copy of part {part}, which its request lacks")
        })?;
    }
    // Reserved resources count as the plain ones that they stand in for.
    let resources = offer.resources();
    let is_exact = exact == *resources || exact.quantities() == resources.quantities();
    require(is_exact, || {
        format!("offer {id} holds {resources}, which is not its copies' {exact}")
    })?;
    let is_tolerated = |taint: &&str| request.tolerations().any(|each| each == *taint);
    match offer
        .agent_info()
        .taints()
        .find(|taint| !is_tolerated(taint))
    {
        Some(taint) => Err(format!(
            "offer {id} is of an agent with the taint {taint:?}"
        )),
        None => Ok(()),
    }
}

/// `domain` is the value that the request's other copies have, if any are out or spent.
pub(super) fn check_same(offer: &Offer, request: &Request, domain: &mut Option<String>) -> Verdict {
    let Some(attribute) = request.same() else {
        return Ok(());
    };
    let value = offer.agent_info().value_of(attribute).map(String::from);
    let is_same = value.is_some()
        && domain
            .as_ref()
            .is_none_or(|domain| Some(domain) == value.as_ref());
    *domain = value;
    require(is_same, || {
        format!("offer {} is not in its gang's {attribute}", offer.id())
    })
}

impl Shapes {
    pub(super) fn note_offered(
        &mut self,
        offer: &Offer,
        id: RequestId,
        request: &Request,
    ) -> Verdict {
        let Some(attribute) = request.apart() else {
            return Ok(());
        };
        let peers = match request.group() {
            Some(group) => Peers::Group(offer.framework(), group.into()),
            None => Peers::Gang(id),
        };
        let value = offer.agent_info().value_of(attribute).map(String::from);
        let value =
            value.ok_or_else(|| format!("the agent of offer {} has no {attribute}", offer.id()))?;
        let spot = (peers, attribute.to_owned(), value);
        let count = self.taken.entry(spot.clone()).or_default();
        *count += 1;
        let is_alone = *count == 1 && offer.parts().count() == 1;
        self.offers.insert(offer.id(), spot);
        require(is_alone, || {
            format!(
                "offer {} shares its {attribute} with its gang or group",
                offer.id()
            )
        })
    }

    pub(super) fn note_answered(&mut self, offer: OfferId, holds: &[HoldId]) {
        match (self.offers.remove(&offer), holds.first()) {
            (Some(spot), Some(&hold)) => _ = self.tasks.insert(hold, spot),
            (Some(spot), None) => self.vacate(&spot),
            (None, _) => {}
        }
    }

    pub(super) fn note_released(&mut self, hold: HoldId) {
        if let Some(spot) = self.tasks.remove(&hold) {
            self.vacate(&spot);
        }
    }

    fn vacate(&mut self, spot: &Spot) {
        match self.taken.get_mut(spot) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = self.taken.remove(spot),
        }
    }
}
