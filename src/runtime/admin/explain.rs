//! Asking why a framework or a request is not getting an offer.

use std::collections::BTreeMap;
use std::time::Instant;

use super::agents::agent_name;
use crate::agent::{AgentId, FrameworkId, RequestId};
use crate::framework::FrameworkStatus;
use crate::policy::Reason;
use crate::policy::explain::{Diagnosis, OneRequest, OpenOffers};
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
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// Each agent is counted under one reason. The reason with the most agents comes first.
    pub findings: Vec<Finding>,
    /// One reason for the whole cluster: that which the last round recorded when it could not serve a request.
    pub cause: Option<Reason>,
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
        let agents = Agents::of(shared, agent)?;
        Ok(diagnose(
            shared,
            &mut locked,
            agents,
            everywhere,
            now,
            |diagnosis, agents| {
                let members = ids.iter().map(|&id| &diagnosis.members()[id]);
                let offers = OpenOffers::new(
                    diagnosis,
                    members.filter(|member| member.wants_offers),
                    agents,
                );
                let reasons = agents.iter().filter_map(|&view| {
                    let (reason, role) = offers.reason(view)?;
                    Some((view, reason, Some(role)))
                });
                Explanation {
                    findings: summarize(reasons),
                    ..Explanation::default()
                }
            },
        ))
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
        self.diagnose_request(request, Agents::of(&self.shared, agent)?, now)
    }

    /// As [`Self::explain_request`], with the `cause` and the `expected_start` but no findings. So it reads
    /// only a few agents, unless the request is a gang or no agent could hold it.
    ///
    /// # Errors
    /// If the request has ended.
    pub fn explain_briefly(
        &self,
        request: RequestId,
        now: Instant,
    ) -> Result<Explanation, ExplainError> {
        self.diagnose_request(request, Agents::None, now)
    }

    fn diagnose_request(
        &self,
        id: RequestId,
        agents: Agents,
        now: Instant,
    ) -> Result<Explanation, ExplainError> {
        let mut locked = self.lock_current("explain_request");
        let entry = locked
            .ledger
            .requests()
            .get(id)
            .ok_or(ExplainError::UnknownRequest(id))?;
        let member = &locked.ledger.books().members()[entry.state.terms.holder.member.index];
        let everywhere = (!member.is_active).then_some(Reason::Inactive);
        let role = member.role.clone();
        Ok(diagnose(
            &self.shared,
            &mut locked,
            agents,
            everywhere,
            now,
            |diagnosis, agents| {
                let request =
                    OneRequest::new(diagnosis, id, agents).expect("the ledger has the request");
                let reasons = agents
                    .iter()
                    .map(|&view| (view, request.reason(view), Some(&role)));
                Explanation {
                    findings: summarize(reasons),
                    cause: request.cause(),
                    expected_start: request.expected_start(),
                }
            },
        ))
    }
}

/// The agents that a question is about.
#[derive(Debug, Clone, Copy)]
enum Agents {
    None,
    One(AgentId),
    All,
}

impl Agents {
    fn of(shared: &Shared, agent: Option<AgentId>) -> Result<Self, ExplainError> {
        let Some(agent) = agent else {
            return Ok(Self::All);
        };
        agent_name(shared, agent).map_err(|_| ExplainError::UnknownAgent(agent))?;
        Ok(Self::One(agent))
    }

    fn select(self, views: &Views) -> Vec<&AgentView> {
        let mut agents = match self {
            Self::None => Vec::new(),
            Self::One(agent) => vec![&views[agent.index()]],
            Self::All => views.iter().collect(),
        };
        agents.retain(|view| view.is_registered());
        agents
    }
}

/// Asks `explain`, unless rounds are halted or one reason holds `everywhere`.
fn diagnose(
    shared: &Shared,
    locked: &mut Guarded,
    agents: Agents,
    everywhere: Option<Reason>,
    now: Instant,
    explain: impl for<'d> FnOnce(&'d Diagnosis<'d>, &'d [&'d AgentView]) -> Explanation,
) -> Explanation {
    let now = locked.ledger.time(now);
    let halted = locked.rounds.halt(shared, now).map(Reason::Halted);
    if let Some(reason) = halted.or(everywhere) {
        let agents = agents.select(locked.ledger.views());
        return Explanation {
            findings: summarize(agents.into_iter().map(|view| (view, reason.clone(), None))),
            cause: Some(reason),
            expected_start: None,
        };
    }
    // The next round will see recent use as of now, which can change who comes first.
    locked.ledger.pass_time(now);
    let work = locked.ledger.prepare(shared, now);
    let (inputs, requests) = locked.ledger.for_planning(&shared.config, work, now);
    let name_of = |id| {
        let name = shared
            .framework(id, &pin())
            .map(|each| each.name.to_string());
        name.unwrap_or_default()
    };
    explain(
        &Diagnosis::new(inputs, requests, &name_of),
        &agents.select(inputs.views),
    )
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
