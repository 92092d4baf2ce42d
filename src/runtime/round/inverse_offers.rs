//! Asking frameworks to leave the agents that have planned maintenance.

use std::time::Instant;

use crate::agent::{AgentIndex, AgentState, InverseOffer};
use crate::framework::FrameworkStatus;
use crate::policy::earlier;
use crate::runtime::shared::Shared;
use crate::sync::Pin;

/// Returns each job's inverse offers, and when the first filter that it met ends.
pub(super) fn make(
    shared: &Shared,
    agents: &[AgentIndex],
    round: u64,
    now: Instant,
) -> Vec<(Vec<InverseOffer>, Option<Instant>)> {
    let per_job = shared.config.agents_per_job;
    shared.workers.map(
        agents.len() > per_job,
        |submit| agents.chunks(per_job).for_each(submit),
        |job: &[AgentIndex]| {
            let (mut made, mut wake_at) = (Vec::new(), None);
            for agent in job {
                let asked =
                    shared.swap_agent(agent.0, |agent: &mut AgentState, pin: &Pin, _: &mut _| {
                        let generation = |id| {
                            let framework = shared.framework(id, pin)?;
                            (framework.status == FrameworkStatus::Active)
                                .then_some(framework.inverse_generation)
                        };
                        let (offers, wake) = agent.ask_to_leave((round, now), generation);
                        // With nothing to ask there is nothing to swap.
                        if offers.is_empty() {
                            Err(wake)
                        } else {
                            Ok((offers, wake))
                        }
                    });
                let (offers, wake) = asked.map_or_else(Default::default, |asked| {
                    asked.map_or_else(|wake| (Vec::new(), wake), |(asked, _)| asked)
                });
                made.extend(offers);
                wake_at = earlier(wake_at, wake);
            }
            (made, wake_at)
        },
    )
}
