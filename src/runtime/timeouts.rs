//! Ending the offers that nobody answers.

use std::time::{Duration, Instant};

use super::allocator::Shared;
use crate::RescindCause;
use crate::agent::AgentState;
use crate::policy::earlier;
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
        .filter(|offer| !offer.claimed)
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
    pub(super) fn note_offer(&mut self, slot: u32, now: Instant) {
        let block = slot as usize / 64;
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
        for (block, oldest) in (0..).zip(&mut self.oldest_in_block) {
            if oldest.take_if(|since| is_overdue(*since)).is_some() {
                for slot in block * 64..(block + 1) * 64 {
                    let mut since = shared.agents.load(slot, &pin()).and_then(oldest_unanswered);
                    if since.is_some_and(is_overdue) {
                        since = shared.force_agent(slot, |agent, notices| {
                            let cause = RescindCause::Timeout;
                            agent.end_offers(
                                |offer| !offer.claimed && is_overdue(offer.since),
                                cause,
                                notices,
                            );
                            agent.end_inverse_offers(
                                |asked| asked.outstanding_since().is_some_and(is_overdue),
                                cause,
                                notices,
                            );
                            oldest_unanswered(agent)
                        });
                    }
                    *oldest = earlier(*oldest, since);
                }
            }
            self.oldest = earlier(self.oldest, *oldest);
        }
    }
}
