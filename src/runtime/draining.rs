//! The agents with planned maintenance, and the part of a round that makes their inverse offers.

use std::collections::BTreeSet;
use std::time::Instant;

use super::Event;
use super::allocator::Shared;
use crate::agent::AgentState;
use crate::policy::{Standing, earlier};
use crate::sync::{Pin, pin};
use crate::{FrameworkId, RescindCause};

#[derive(Debug, Default)]
pub(super) struct Draining {
    agents: BTreeSet<u32>,
    /// Those that have changed since the last round.
    due: BTreeSet<u32>,
    all_due: bool,
    /// When the first inverse-offer filter ends.
    pub(super) next_wake: Option<Instant>,
}

impl Draining {
    pub(super) fn note(&mut self, slot: u32, is_draining: bool) {
        for set in [&mut self.agents, &mut self.due] {
            if is_draining {
                set.insert(slot);
            } else {
                set.remove(&slot);
            }
        }
    }

    /// A grant can make a framework new to an agent.
    #[inline]
    pub(super) fn note_grant(&mut self, slot: u32) {
        if !self.agents.is_empty() && self.agents.contains(&slot) {
            self.due.insert(slot);
        }
    }

    pub(super) fn revisit_all(&mut self) {
        self.all_due = true;
    }

    pub(super) fn make_inverse_offers(
        &mut self,
        shared: &Shared,
        round: u64,
        now: Instant,
    ) -> Vec<Event> {
        if std::mem::take(&mut self.all_due) || self.next_wake.is_some_and(|at| at <= now) {
            self.due.clone_from(&self.agents);
            self.next_wake = None;
        }
        let mut events = Vec::new();
        for slot in std::mem::take(&mut self.due) {
            let asked = shared.swap_agent(slot, |agent: &mut AgentState, pin: &Pin, _: &mut _| {
                let generation = |id| {
                    let framework = shared.framework(id, pin)?;
                    (framework.standing == Standing::Active).then_some(framework.inverse_generation)
                };
                let (offers, wake) = agent.ask_to_leave((round, now), generation);
                if offers.is_empty() {
                    Err(wake)
                } else {
                    Ok((offers, wake))
                }
            });
            let (offers, wake) = match asked {
                Some(Ok((asked, _))) => asked,
                Some(Err(wake)) => (Vec::new(), wake),
                None => continue,
            };
            self.next_wake = earlier(self.next_wake, wake);
            events.extend(offers.into_iter().map(Event::InverseOffer));
        }
        events
    }

    /// Ends a framework's inverse offers. If it is removed, its answers are forgotten too.
    pub(super) fn withdraw(&self, shared: &Shared, framework: FrameworkId, cause: RescindCause) {
        let was_asked = |agent: &AgentState| {
            agent
                .profile
                .asked()
                .iter()
                .any(|each| each.framework == framework)
        };
        for &slot in &self.agents {
            if shared.agents.load(slot, &pin()).is_some_and(was_asked) {
                shared.force_agent(slot, |agent, notices| {
                    agent.end_inverse_offers(|asked| asked.framework == framework, cause, notices);
                    if cause == RescindCause::FrameworkRemoved {
                        agent.forget_inverse_status(framework);
                    }
                });
            }
        }
    }
}
