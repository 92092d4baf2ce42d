//! What a round ends, or asks to have ended, on behalf of requests.

use std::time::Instant;

use foldhash::HashMap;

use crate::agent::{AgentIndex, Eviction, HoldId, OfferKey, Offered, RequestId, RescindCause};
use crate::policy::requests::Endings;
use crate::runtime::ledger::Ledger;
use crate::runtime::shared::Shared;
use crate::sync::pin;

/// Forgets the requests that have ended, and rescinds their offers and those of broken gangs.
/// Returns whether it rescinded any.
pub(super) fn end_requests(shared: &Shared, endings: Endings, ledger: &Ledger) -> bool {
    endings
        .ended
        .into_iter()
        .for_each(|id| shared.forget_request(id));
    if endings.to_rescind.is_empty() {
        return false;
    }
    let (members, mut has_rescinded) = (ledger.books().members(), false);
    let causes: HashMap<RequestId, RescindCause> = endings
        .to_rescind
        .iter()
        .map(|&(_, id, cause)| (id, cause))
        .collect();
    let mut owners: Vec<_> = endings
        .to_rescind
        .iter()
        .filter(|(member, ..)| members.get(*member).is_some())
        .map(|(member, ..)| member.index)
        .collect();
    owners.sort_unstable();
    owners.dedup();
    for agent in members.agents_of(owners.into_iter()) {
        for cause in [RescindCause::RequestEnded, RescindCause::GangBroken] {
            // A claim outlasts its request, but is of no use without the rest of its gang.
            let is_doomed = |offer: &Offered| {
                let mut requests = offer
                    .contents
                    .iter()
                    .flat_map(|contents| contents.requests());
                requests.any(|(request, _)| causes.get(&request.id) == Some(&cause))
                    && (!offer.is_claimed() || cause == RescindCause::GangBroken)
            };
            if ledger.views()[agent].offers.iter().any(is_doomed) {
                has_rescinded |= shared.try_force_agent(agent.0, |agent, notices| {
                    !agent.end_offers(is_doomed, cause, notices).is_empty()
                });
            }
        }
    }
    has_rescinded
}

/// Rescinds the unanswered offers that requests take. If an answer gets there first, the commit
/// finds no room and returns the copies.
pub(super) fn take_back(shared: &Shared, offers: &[(AgentIndex, OfferKey)]) {
    for &(agent, key) in offers {
        let is_doomed = |offer: &Offered| offer.key == key && !offer.is_claimed();
        shared.try_force_agent(agent.0, |agent, notices| {
            !agent
                .end_offers(is_doomed, RescindCause::Taken, notices)
                .is_empty()
        });
    }
}

/// Leaves out the evictions for requests that have been withdrawn since the scan. It asks once for
/// all the victims of a turn, so that a gang goes whole or not at all.
pub(super) fn still_wanted(
    shared: &Shared,
    evictions: &[(HoldId, RequestId)],
) -> Vec<(HoldId, RequestId)> {
    let is_wanted = |of_request: &&[(HoldId, RequestId)]| {
        let (_, id) = of_request[0];
        shared
            .requests
            .load(id.slot, &pin())
            .is_some_and(|request| request.id == id && !request.has_ended())
    };
    let by_request = evictions.chunk_by(|left, right| left.1 == right.1);
    by_request.filter(is_wanted).flatten().copied().collect()
}

/// Marks tasks as being evicted, and returns those that were still running and not marked.
pub(super) fn evict(shared: &Shared, tasks: &[(HoldId, RequestId)], now: Instant) -> Vec<Eviction> {
    let mut evictions = Vec::new();
    for on_agent in tasks.chunk_by(|left, right| left.0.slot == right.0.slot) {
        let first = evictions.len();
        shared.try_force_agent(on_agent[0].0.slot, |agent, _| {
            evictions.truncate(first);
            evictions.extend(
                on_agent
                    .iter()
                    .filter_map(|&(hold, id)| agent.evict(hold, id, now)),
            );
            evictions.len() > first
        });
    }
    shared.counters.count_evictions(evictions.len());
    evictions
}
