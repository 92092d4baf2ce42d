//! Ending the offers that nobody answers.

use std::time::{Duration, Instant};

use crate::agent::{AgentState, RescindCause};
use crate::policy::earlier;
use crate::runtime::shared::Shared;
use crate::sync::pin;

/// One time for each block of 64 agents, before which none of their offers was made. A queue of
/// timers would instead grow with every offer, although nearly all are answered in time.
#[derive(Debug, Default)]
pub(super) struct Timeouts {
    oldest_in_block: Vec<Option<Instant>>,
    oldest: Option<Instant>,
}

fn oldest_unanswered(agent: &AgentState) -> Option<Instant> {
    let offers = agent
        .offers
        .iter()
        .filter(|offer| !offer.is_claimed())
        .map(|offer| offer.since);
    offers
        .chain(
            agent
                .profile
                .asked()
                .iter()
                .filter_map(|asked| asked.outstanding_since()),
        )
        .min()
}

impl Timeouts {
    /// Rounds' times never go back, so the first time noted is the oldest.
    #[inline]
    pub(super) fn note_offer(&mut self, block: usize, now: Instant) {
        if block >= self.oldest_in_block.len() {
            self.oldest_in_block.resize(block + 1, None);
        }
        self.oldest_in_block[block].get_or_insert(now);
        self.oldest.get_or_insert(now);
    }

    pub(super) fn next(&self, timeout: Duration) -> Option<Instant> {
        self.oldest?.checked_add(timeout)
    }

    pub(super) fn expire(&mut self, shared: &Shared, timeout: Duration, now: Instant) {
        let is_overdue = |since: Instant| now.saturating_duration_since(since) >= timeout;
        if self.oldest.take_if(|since| is_overdue(*since)).is_none() {
            return;
        }
        let per_job = shared.config.agents_per_job.div_ceil(64);
        let blocks = (0..)
            .zip(&mut self.oldest_in_block)
            .filter(|(_, oldest)| oldest.is_some_and(is_overdue));
        let mut blocks: Vec<(u32, &mut Option<Instant>)> = blocks.collect();
        shared.workers.map(
            blocks.len() > per_job,
            |submit| blocks.chunks_mut(per_job).for_each(submit),
            |job: &mut [(u32, &mut Option<Instant>)]| {
                for (block, oldest) in job {
                    **oldest = (*block * 64..(*block + 1) * 64)
                        .filter_map(|slot| expire_on(shared, slot, is_overdue))
                        .min();
                }
            },
        );
        self.oldest = self.oldest_in_block.iter().copied().fold(None, earlier);
    }
}

/// Returns when the oldest offer that is left on the agent was made.
fn expire_on(
    shared: &Shared,
    slot: u32,
    is_overdue: impl Fn(Instant) -> bool + Copy,
) -> Option<Instant> {
    let oldest = shared
        .agents
        .load(slot, &pin())
        .and_then(oldest_unanswered)?;
    if !is_overdue(oldest) {
        return Some(oldest);
    }
    shared.force_agent(slot, |agent, notices| {
        let cause = RescindCause::Timeout;
        agent.end_offers(
            |offer| !offer.is_claimed() && is_overdue(offer.since),
            cause,
            notices,
        );
        agent.end_inverse_offers(
            |asked| asked.outstanding_since().is_some_and(is_overdue),
            cause,
            notices,
        );
        oldest_unanswered(agent)
    })
}
