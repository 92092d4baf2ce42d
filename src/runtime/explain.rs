//! Asking why a framework is not getting an offer.

use std::collections::BTreeMap;
use std::time::Instant;

use super::Allocator;
use crate::agent::Status;
use crate::policy::{AgentView, Diagnosis, Standing};
use crate::sync::pin;
use crate::{AgentId, FrameworkId, Reason, Role};

/// The question names something that is not registered.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ExplainError {
    /// The framework was removed, or has not been added.
    #[error("framework {0} is not registered")]
    UnknownFramework(FrameworkId),
    /// The agent was removed, or never added.
    #[error("agent {0} is not registered")]
    UnknownAgent(AgentId),
}

/// The agents that one kind of reason applies to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// How many they are.
    pub agents: usize,
    /// The name of one of them: that with the oldest unanswered offer, the filter that ends first,
    /// or else the first.
    pub example: String,
    /// The reason on that agent.
    pub reason: Reason,
    /// The framework's role that comes nearest to an offer there, if the reason depends on one.
    pub role: Option<Role>,
}

impl Finding {
    fn is_more_telling(&self, reason: &Reason) -> bool {
        match (&self.reason, reason) {
            (Reason::Offered { held_for: ours, .. }, Reason::Offered { held_for, .. }) => {
                ours >= held_for
            }
            (Reason::Filtered { remaining: ours }, Reason::Filtered { remaining }) => {
                ours <= remaining
            }
            _ => true,
        }
    }
}

/// Why a framework is or is not about to get offers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// Each agent is counted under one reason. The reason with the most agents comes first.
    pub findings: Vec<Finding>,
}

impl Allocator {
    /// Says why a framework is not getting an offer of one agent, or with `None` of each agent.
    ///
    /// It rehearses the next round on a copy of the ledger, so it costs as much as a round over the
    /// whole cluster, and rounds wait for it as it waits for them. Lock-free calls never do. An
    /// offer that the next round will time out still shows as outstanding.
    ///
    /// # Errors
    /// If the framework or the agent is not registered.
    pub fn explain(
        &self,
        framework: FrameworkId,
        agent: Option<AgentId>,
        now: Instant,
    ) -> Result<Explanation, ExplainError> {
        let (shared, unknown) = (&*self.shared, ExplainError::UnknownFramework(framework));
        let ledger = shared.lock_for(framework).map_err(|_| unknown.clone())?;
        let state = shared
            .framework(framework, &pin())
            .cloned()
            .ok_or(unknown)?;
        let agents: Vec<&AgentView> = match agent {
            None => ledger
                .views
                .iter()
                .filter(|view| view.profile.status != Status::Removed)
                .collect(),
            Some(agent) => {
                shared
                    .agent_name(agent)
                    .map_err(|_| ExplainError::UnknownAgent(agent))?;
                vec![ledger.views.get(agent.slot)]
            }
        };
        let now = ledger.clock.map_or(now, |last| last.max(now));
        let seats = state
            .seats
            .iter()
            .map(|seat| ledger.roster.seat(seat.id.slot));
        let listed: Vec<_> = seats.clone().filter(|seat| seat.listed).collect();
        let everywhere = match ledger.halt(shared, now) {
            Some(halt) => Some(Reason::Halted(halt)),
            None if state.standing != Standing::Active => Some(Reason::Inactive),
            None if !seats.clone().any(|seat| seat.subscribed) => Some(Reason::NoRoles),
            None => listed.is_empty().then_some(Reason::Suppressed),
        };
        if let Some(reason) = everywhere {
            return Ok(summarize(
                agents.into_iter().map(|view| (view, reason.clone(), None)),
            ));
        }

        let name_of = |id| {
            shared
                .framework(id, &pin())
                .map(|each| each.name.to_string())
                .unwrap_or_default()
        };
        let books = (&ledger.roster, &ledger.tally, &ledger.views);
        let diagnosis = Diagnosis::rehearse(books, ledger.itinerary(shared), now, name_of);
        Ok(summarize(agents.into_iter().filter_map(|view| {
            let pin = pin();
            let offers = &shared.agents.load(view.slot, &pin)?.offers;
            let reasons = listed.iter().map(|seat| {
                (
                    diagnosis.reason(seat.holder.seat.slot, view, offers),
                    &seat.role,
                )
            });
            let (reason, role) = reasons.min_by_key(|(reason, _)| reason.rank())?;
            Some((view, reason, Some(role)))
        })))
    }
}

fn summarize<'a>(
    reasons: impl Iterator<Item = (&'a AgentView, Reason, Option<&'a Role>)>,
) -> Explanation {
    let mut by_kind: BTreeMap<u8, Finding> = BTreeMap::new();
    for (view, reason, role) in reasons {
        match by_kind.get_mut(&reason.rank()) {
            Some(finding) if finding.is_more_telling(&reason) => finding.agents += 1,
            earlier => {
                let agents = earlier.map_or(0, |finding| finding.agents) + 1;
                let (example, role) = (view.profile.name.to_string(), role.cloned());
                by_kind.insert(
                    reason.rank(),
                    Finding {
                        agents,
                        example,
                        reason,
                        role,
                    },
                );
            }
        }
    }
    let mut findings: Vec<Finding> = by_kind.into_values().collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.agents));
    Explanation { findings }
}
