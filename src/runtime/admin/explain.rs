//! Asking why a framework or a request is not getting an offer.

use std::collections::BTreeMap;
use std::time::Instant;

use super::agents::agent_name;
use crate::agent::{AgentId, FrameworkId, RequestId, Status};
use crate::framework::FrameworkStatus;
use crate::policy::Reason;
use crate::policy::explain::{Diagnosis, OneRequest, OpenOffers};
use crate::policy::members::Member;
use crate::policy::views::{AgentView, Views};
use crate::resources::Role;
use crate::runtime::allocator::{Allocator, Guarded};
use crate::runtime::shared::Shared;
use crate::sync::pin;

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
    /// The request has been spent or withdrawn, or its framework has left the role.
    #[error("request {0} has ended")]
    UnknownRequest(RequestId),
}

/// The agents that one kind of reason applies to.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// How many they are.
    pub agents: usize,
    /// The name of one of them: that with the oldest unanswered offer, the filter that ends first,
    /// the least shortage, or else the first.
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
            (Reason::InUse, Reason::Short { .. }) => false,
            (Reason::TooLarge { .. }, Reason::GangTooLarge { .. }) => false,
            (
                Reason::Short {
                    wanted: our_need,
                    free: ours,
                    ..
                },
                Reason::Short { wanted, free, .. },
            )
            | (
                Reason::TooLarge {
                    wanted: our_need,
                    total: ours,
                    ..
                },
                Reason::TooLarge {
                    wanted,
                    total: free,
                    ..
                },
            ) => ours.to_f64() / our_need.to_f64() >= free.to_f64() / wanted.to_f64(),
            _ => true,
        }
    }
}

/// Why a framework or a request is or is not about to get offers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// Each agent is counted under one reason. The reason with the most agents comes first.
    pub findings: Vec<Finding>,
    /// When a request's next copy, or its gang, starts at the latest. It is known once the request has an
    /// earmark behind tasks that all have durations, and holds while they keep to those (G16).
    pub expected_start: Option<Instant>,
}

impl Allocator {
    /// Says why a framework is not getting an open offer of one agent, or with `None` of each agent.
    ///
    /// It may wait for a round, and rounds wait for it. Where the framework would take what is free,
    /// it rehearses the next round's open offers to see who comes first, which costs about as much as those.
    /// It does not foresee that the round will time out an offer, or back off a member.
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use apportion::{AgentSpec, Allocator, Config, FrameworkSpec};
    /// # let (allocator, _events) = Allocator::new(Config::default())?;
    /// allocator.add_agent(&AgentSpec::new("agent-1", "cpus:4;gpus:1".parse()?))?;
    /// let web = allocator.add_framework(FrameworkSpec::new("web", ["prod".parse()?]))?;
    /// let why = allocator.explain(web, None, Instant::now())?;
    /// assert_eq!(why.findings[0].reason.to_string(), "the framework lacks GPU_RESOURCES");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        let mut locked = self
            .lock_for("explain", framework)
            .map_err(|_| unknown.clone())?;
        let state = shared
            .framework(framework, &pin())
            .cloned()
            .ok_or(unknown)?;
        let members = locked.ledger.books().members();
        let mut ids: Vec<_> = state
            .members()
            .map(|member| member.id.index)
            .filter(|&id| members[id].wants.is_some())
            .collect();
        ids.sort_unstable();
        let everywhere = match state.status {
            FrameworkStatus::Active if ids.is_empty() => Some(Reason::NoRoles),
            FrameworkStatus::Active => ids
                .iter()
                .all(|&id| !members[id].wants_offers)
                .then_some(Reason::Suppressed),
            _ => Some(Reason::Inactive),
        };
        diagnose(
            shared,
            &mut locked,
            agent,
            everywhere,
            now,
            |diagnosis, agents| {
                let members = ids
                    .iter()
                    .map(|&id| &diagnosis.members()[id])
                    .filter(|member| member.wants_offers);
                let offers = OpenOffers::new(diagnosis, members, agents);
                Some(summarize(agents.iter().filter_map(|&view| {
                    offers
                        .reason(view)
                        .map(|(reason, role)| (view, reason, Some(role)))
                })))
            },
        )
        .map(Option::unwrap_or_default)
        .map(|findings| Explanation {
            findings,
            expected_start: None,
        })
    }

    /// Says what stands between a request and one agent, or with `None` each agent. It waits and
    /// costs as [`Self::explain`] does.
    ///
    /// If every finding is [`Reason::TooLarge`] or a rule such as a constraint, no agent could ever hold it.
    ///
    /// # Errors
    /// If the request has ended, or the agent is not registered.
    pub fn explain_request(
        &self,
        request: RequestId,
        agent: Option<AgentId>,
        now: Instant,
    ) -> Result<Explanation, ExplainError> {
        let (mut locked, ended) = (
            self.lock_current("explain_request"),
            ExplainError::UnknownRequest(request),
        );
        let holder = locked
            .ledger
            .requests()
            .get(request)
            .ok_or(ended.clone())?
            .state
            .terms
            .holder;
        let Member {
            is_active, role, ..
        } = &locked.ledger.books().members()[holder.member.index];
        let (everywhere, role) = ((!is_active).then_some(Reason::Inactive), role.clone());
        let mut expected_start = None;
        let findings = diagnose(
            &self.shared,
            &mut locked,
            agent,
            everywhere,
            now,
            |diagnosis, agents| {
                let request = OneRequest::new(diagnosis, request, agents)?;
                expected_start = request.expected_start();
                Some(summarize(
                    agents
                        .iter()
                        .map(|&view| (view, request.reason(view), Some(&role))),
                ))
            },
        );
        Ok(Explanation {
            findings: findings?.ok_or(ended)?,
            expected_start,
        })
    }
}

/// Asks `find` about one agent or all, unless rounds are halted or one reason holds `everywhere`.
fn diagnose(
    shared: &Shared,
    locked: &mut Guarded,
    agent: Option<AgentId>,
    everywhere: Option<Reason>,
    now: Instant,
    find: impl for<'d> FnOnce(&'d Diagnosis<'d>, &'d [&'d AgentView]) -> Option<Vec<Finding>>,
) -> Result<Option<Vec<Finding>>, ExplainError> {
    if let Some(agent) = agent {
        agent_name(shared, agent).map_err(|_| ExplainError::UnknownAgent(agent))?;
    }
    fn select(views: &Views, agent: Option<AgentId>) -> Vec<&AgentView> {
        agent.map_or_else(
            || {
                views
                    .iter()
                    .filter(|view| view.profile.status != Status::Removed)
                    .collect()
            },
            |agent| vec![&views[agent.index()]],
        )
    }
    let now = locked.ledger.time(now);
    if let Some(reason) = locked
        .rounds
        .halt(shared, now)
        .map(Reason::Halted)
        .or(everywhere)
    {
        return Ok(Some(summarize(
            select(locked.ledger.views(), agent)
                .into_iter()
                .map(|view| (view, reason.clone(), None)),
        )));
    }
    let work = locked.ledger.prepare(shared, now);
    let (inputs, requests) = locked.ledger.for_planning(&shared.config, work, now);
    let name_of = |id| {
        shared
            .framework(id, &pin())
            .map(|each| each.name.to_string())
            .unwrap_or_default()
    };
    Ok(find(
        &Diagnosis::new(inputs, requests, &name_of),
        &select(inputs.views, agent),
    ))
}

fn summarize<'a>(
    reasons: impl Iterator<Item = (&'a AgentView, Reason, Option<&'a Role>)>,
) -> Vec<Finding> {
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
    findings
}
