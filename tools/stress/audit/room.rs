//! The check that no request waits while there is room for it.
//!
//! Straight after a round, it looks through the snapshots for agents on which a waiting copy fits.
//! An observer cannot see earmarks or filters, so it asks `explain_request` about each such agent,
//! and accepts any reason that does not deny the room.

use std::time::Instant;

use super::devices::WHOLE;
use super::violations::{Verdict, require};
use apportion::{AgentSnapshot, Allocator, Request, RequestId, Resources};

/// The most agents that are asked about for one copy.
const QUESTIONS: usize = 8;
/// The kinds of reason that excuse nothing where a copy fits what is free.
const NO_EXCUSES: [&str; 5] = ["next_round", "behind", "gang", "in_use", "too_large"];

fn fits(shape: &Resources, agent: &AgentSnapshot) -> bool {
    let gpus = shape.scalar("gpus").millis();
    let has_devices = || match agent.shares_gpus() {
        true => {
            let with_room = agent
                .free_gpus()
                .into_iter()
                .filter(|free| free.millis() >= gpus.min(WHOLE));
            with_room.count() as i64 * WHOLE >= gpus
        }
        false => gpus % WHOLE == 0,
    };
    agent.free().contains(shape) && has_devices()
}

pub(super) fn check(
    id: RequestId,
    request: &Request,
    agents: &[AgentSnapshot],
    allocator: &Allocator,
    now: Instant,
) -> Verdict {
    // Quota may allow each copy of a gang, and not all of them.
    if request.is_gang() && !allocator.quotas().is_empty() {
        return Ok(());
    }
    // Room for its copies does not show that there is room in one domain, or for its other parts.
    if request.same().or(request.apart()).is_some() || !request.parts().is_empty() {
        return Ok(());
    }
    let wanted = if request.is_gang() {
        request.min_count() as usize
    } else {
        1
    };
    let is_unexcused = |agent: &&AgentSnapshot| {
        let findings = allocator
            .explain_request(id, Some(agent.id()), now)
            .map(|why| why.findings);
        findings
            .iter()
            .flatten()
            .all(|finding| NO_EXCUSES.contains(&finding.reason.kind()))
    };
    let with_room = agents.iter().filter(|agent| fits(request.shape(), agent));
    let open: Vec<_> = with_room
        .take(wanted + QUESTIONS)
        .filter(is_unexcused)
        .take(wanted)
        .collect();
    require(open.len() < wanted, || {
        format!(
            "request {id} was not offered, though it fits on agent {}",
            open[0].id()
        )
    })
}
