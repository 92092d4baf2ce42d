//! What a round ends, or asks to have ended, on behalf of requests.

use std::collections::BTreeSet;
use std::time::Instant;

use foldhash::HashMap;

use crate::agent::{
    AgentIndex, Eviction, HoldId, OfferKey, Offered, RequestId, RescindCause, TaskCopy,
};
use crate::policy::requests::Endings;
use crate::runtime::ledger::Ledger;
use crate::runtime::shared::Shared;
use crate::sync::pin;

/// Rescinds the offers of requests that have ended, those of broken gangs, and those that are late.
/// Returns whether it rescinded any.
pub(super) fn end_requests(
    shared: &Shared,
    endings: Endings,
    ledger: &Ledger,
    now: Instant,
) -> bool {
    let members = ledger.books().members();
    let mut causes = HashMap::default();
    let mut owners = BTreeSet::new();
    for (member, id, cause) in endings.to_rescind {
        // The other causes end a late offer too, and of those the later one counts.
        if cause != RescindCause::Taken || !causes.contains_key(&id) {
            causes.insert(id, cause);
        }
        owners.extend(members.get(member).map(|_| member.index));
    }
    if owners.is_empty() {
        return false;
    }
    let mut has_rescinded = false;
    for agent in members.agents_of(owners.into_iter()) {
        for cause in [
            RescindCause::RequestEnded,
            RescindCause::GangBroken,
            RescindCause::Taken,
        ] {
            let is_doomed = |offer: &Offered| {
                let is_listed = |copy: &TaskCopy| causes.get(&copy.request.id) == Some(&cause);
                can_end(offer, cause, now) && offer.copies().iter().any(is_listed)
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

/// Empties the slots of requests that have ended.
pub(super) fn forget(shared: &Shared, requests: &[RequestId]) {
    let per_job = shared.config.agents_per_job;
    shared.workers.map(
        requests.len() > 2 * per_job,
        |submit| requests.chunks(per_job).for_each(submit),
        |job: &[RequestId]| shared.forget_requests(job),
    );
}

/// A claim outlasts its request, but is of no use without the rest of its gang.
fn can_end(offer: &Offered, cause: RescindCause, now: Instant) -> bool {
    match cause {
        RescindCause::GangBroken => true,
        RescindCause::Taken => {
            !offer.is_claimed() && offer.launch_by().is_some_and(|latest| latest < now)
        }
        _ => !offer.is_claimed(),
    }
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
