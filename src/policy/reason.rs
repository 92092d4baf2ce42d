//! Why a framework is not getting an offer.

use std::fmt;
use std::time::Duration;

use crate::agent::{AgentCapability, HoldId, RequestId};
use crate::framework::FrameworkCapability;
use crate::resources::{Role, Scalar};

/// Why rounds make no offers to anyone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Halt {
    /// The embedder paused them.
    Paused,
    /// They wait for agents to come back after a failover.
    Recovering,
    /// The receiver of events is too far behind, or gone.
    Backlog,
    /// The allocator was shut down.
    Shutdown,
}

/// What stands between a framework and an agent. Frameworks are given by name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Nothing: the next round makes the offer, unless something changes first.
    NextRound,
    /// It would take what is free, but another comes first in fair order.
    #[non_exhaustive]
    Behind {
        /// Who gets the agent in the next round.
        framework: String,
        /// Under which role.
        role: Role,
    },
    /// What it could use is in an offer or a claim that has not been answered.
    #[non_exhaustive]
    Offered {
        /// Who has held one for the longest. It can be the framework itself.
        framework: String,
        /// Under which role.
        role: Role,
        /// Since the offer was made.
        held_for: Duration,
    },
    /// It declined these resources.
    #[non_exhaustive]
    Filtered {
        /// How long the filter still lasts, from the `now` of the question.
        remaining: Duration,
    },
    /// The resources are kept for guarantees that are not met.
    #[non_exhaustive]
    HeldBack {
        /// Whose guarantees.
        roles: Vec<Role>,
    },
    /// The quota limit of its role, or of this ancestor, leaves too little.
    QuotaLimit(Role),
    /// What is free is reserved for this other role.
    Reserved(Role),
    /// What is free is less than the smallest offer that it takes.
    BelowMinimum,
    /// Tasks use everything.
    InUse,
    /// Tasks use so much of one resource that too little is left. Its kind is `in_use` too.
    #[non_exhaustive]
    Short {
        /// The resource's name.
        resource: String,
        /// What the framework's minimum, or one copy of the request, needs of it.
        wanted: Scalar,
        /// What no task uses.
        free: Scalar,
    },
    /// The agent could not hold one copy of the request even if it were idle.
    #[non_exhaustive]
    TooLarge {
        /// The name of a resource that it has too little of.
        resource: String,
        /// What one copy needs of it.
        wanted: Scalar,
        /// All that the agent has of it for this request.
        total: Scalar,
    },
    /// What is free is kept for another request.
    #[non_exhaustive]
    Earmarked {
        /// Whose request.
        framework: String,
        /// The request.
        request: RequestId,
        /// How long until that is expected to start, if that is known.
        starts_in: Option<Duration>,
    },
    /// A task of the request's duration would run into the agent's planned maintenance.
    #[non_exhaustive]
    Maintenance {
        /// How long until that is over, unless it has no end.
        ends_in: Option<Duration>,
    },
    /// The request waits for tasks that it has evicted to end.
    #[non_exhaustive]
    Evicting {
        /// Those that have not been released yet, on any agent.
        tasks: Vec<HoldId>,
    },
    /// A copy would fit without a preemptible task that the request may not evict.
    #[non_exhaustive]
    Protected {
        /// The task.
        task: HoldId,
        /// What protects it, in words.
        rule: &'static str,
    },
    /// A copy would fit without a task that was evicted too long ago to be counted on.
    #[non_exhaustive]
    NotEnded {
        /// The task.
        task: HoldId,
        /// Since it was asked to end.
        waited: Duration,
    },
    /// It has launched nothing from offers like this one, and so stands behind others for now.
    #[non_exhaustive]
    BackedOff {
        /// How long that still lasts, unless it launches or revives.
        remaining: Duration,
    },
    /// The whole gang would not fit even if every agent were idle. Its kind is `too_large` too.
    #[non_exhaustive]
    GangTooLarge {
        /// How many copies would fit together.
        fits: u32,
        /// How many the gang has.
        wanted: u32,
        /// The [part](crate::Request::with_parts) that is left short, if it has several.
        part: Option<usize>,
        /// The attribute whose value its copies must share, if any.
        same: Option<String>,
        /// The attribute of which each copy needs its own value, if any.
        apart: Option<String>,
    },
    /// A copy would fit here, but the whole gang does not fit yet.
    #[non_exhaustive]
    GangIncomplete {
        /// How many copies fit together.
        fits: u32,
        /// How many the gang has.
        wanted: u32,
        /// The [part](crate::Request::with_parts) that is left short, if it has several.
        part: Option<usize>,
        /// The attribute whose value its copies must share, if any.
        same: Option<String>,
    },
    /// Another task of the request's group or gang has the agent's value of this attribute.
    Apart(String),
    /// The running gang that the request adds to has another value of this attribute.
    Same(String),
    /// The gang that the request adds to no longer runs, so the next round ends the request. Its kind is `same` too.
    GangHasEnded,
    /// The agent has this taint, which neither the framework nor the request tolerates.
    Taint(String),
    /// The framework lacks a capability that the agent or its free resources need.
    FrameworkLacks(FrameworkCapability),
    /// The agent lacks a capability that the framework or its role needs.
    AgentLacks(AgentCapability),
    /// The agent fails this offer constraint.
    Constraint(String),
    /// The agent's hostname is not on the whitelist.
    NotWhitelisted,
    /// The agent is deactivated.
    AgentDeactivated,
    /// The framework has suppressed the role.
    Suppressed,
    /// The framework subscribes to no role.
    NoRoles,
    /// The framework is deactivated.
    Inactive,
    /// Rounds make no offers to anyone.
    Halted(Halt),
}

impl Reason {
    /// A stable name for the variant, such as `quota_limit`.
    pub fn kind(&self) -> &'static str {
        self.rank_and_kind().1
    }

    /// The lower it is, the nearer the framework is to an offer.
    pub(crate) fn rank(&self) -> u8 {
        self.rank_and_kind().0
    }

    fn rank_and_kind(&self) -> (u8, &'static str) {
        match self {
            Self::NextRound => (0, "next_round"),
            Self::Evicting { .. } => (1, "evicting"),
            Self::Behind { .. } => (2, "behind"),
            Self::BackedOff { .. } => (3, "backed_off"),
            Self::GangIncomplete { .. } => (4, "gang"),
            Self::Offered { .. } => (5, "offered"),
            Self::Filtered { .. } => (6, "filtered"),
            Self::HeldBack { .. } => (7, "held_back"),
            Self::QuotaLimit(_) => (8, "quota_limit"),
            Self::Earmarked { .. } => (9, "earmarked"),
            Self::NotEnded { .. } => (10, "not_ended"),
            Self::Protected { .. } => (11, "protected"),
            Self::Reserved(_) => (12, "reserved"),
            Self::BelowMinimum => (13, "below_minimum"),
            Self::InUse | Self::Short { .. } => (14, "in_use"),
            Self::Maintenance { .. } => (15, "maintenance"),
            Self::Apart(_) => (16, "apart"),
            Self::Same(_) | Self::GangHasEnded => (17, "same"),
            Self::FrameworkLacks(_) => (18, "framework_capability"),
            Self::AgentLacks(_) => (19, "agent_capability"),
            Self::GangTooLarge { .. } | Self::TooLarge { .. } => (20, "too_large"),
            Self::Constraint(_) => (21, "constraint"),
            Self::Taint(_) => (22, "taint"),
            Self::NotWhitelisted => (23, "not_whitelisted"),
            Self::AgentDeactivated => (24, "agent_deactivated"),
            Self::Suppressed => (25, "suppressed"),
            Self::NoRoles => (26, "no_roles"),
            Self::Inactive => (27, "inactive"),
            Self::Halted(_) => (28, "halted"),
        }
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Paused => "allocation is paused",
            Self::Recovering => "allocation waits for agents to return after a failover",
            Self::Backlog => "allocation waits for its events to be read",
            Self::Shutdown => "the allocator was shut down",
        })
    }
}

/// Lists the first few items, and counts the rest.
fn write_some(f: &mut fmt::Formatter<'_>, items: &[impl fmt::Display]) -> fmt::Result {
    const NAMED: usize = 5;
    let named: Vec<_> = items.iter().take(NAMED).map(ToString::to_string).collect();
    f.write_str(&named.join(", "))?;
    match items.len() - named.len() {
        0 => Ok(()),
        more => write!(f, " and {more} more"),
    }
}

fn write_domain(f: &mut fmt::Formatter<'_>, same: Option<&str>) -> fmt::Result {
    same.map_or(Ok(()), |same| write!(f, " in one {same}"))
}

fn write_part(f: &mut fmt::Formatter<'_>, part: Option<usize>) -> fmt::Result {
    part.map_or(Ok(()), |part| write!(f, "; part {part} is short of room"))
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NextRound => f.write_str("will be offered in the next round"),
            Self::Behind { framework, role } => {
                write!(f, "behind {framework} (role {role}) in fair order")
            }
            Self::Offered {
                framework,
                role,
                held_for,
            } => {
                let seconds = held_for.as_secs_f64();
                write!(
                    f,
                    "offered to {framework} (role {role}), unanswered for {seconds:.3} s"
                )
            }
            Self::Filtered { remaining } => {
                write!(
                    f,
                    "declined, and filtered for another {:.3} s",
                    remaining.as_secs_f64()
                )
            }
            Self::HeldBack { roles } => {
                f.write_str("held back for the guarantee of ")?;
                write_some(f, roles)
            }
            Self::QuotaLimit(role) => write!(f, "at the quota limit of {role}"),
            Self::Reserved(role) => write!(f, "reserved for {role}"),
            Self::BelowMinimum => f.write_str("what is free is below the minimum"),
            Self::InUse => f.write_str("everything is in use"),
            Self::Short {
                resource,
                wanted,
                free,
            } => {
                write!(
                    f,
                    "tasks use the {resource}: it needs {wanted}, and {free} are left"
                )
            }
            Self::TooLarge {
                resource,
                wanted,
                total,
            } => {
                write!(
                    f,
                    "could never fit: it needs {resource}:{wanted}, and the agent has {total}"
                )
            }
            Self::Earmarked {
                framework,
                request,
                starts_in,
            } => {
                write!(f, "kept for request {request} of {framework}")?;
                let Some(wait) = starts_in else {
                    return Ok(());
                };
                write!(f, ", which starts in {:.3} s", wait.as_secs_f64())
            }
            Self::Maintenance { ends_in } => {
                f.write_str("it would run into planned maintenance")?;
                let Some(wait) = ends_in else {
                    return Ok(());
                };
                write!(f, ", which ends in {:.3} s", wait.as_secs_f64())
            }
            Self::Evicting { tasks } => {
                f.write_str("waits for evicted tasks to end: ")?;
                write_some(f, tasks)
            }
            Self::Protected { task, rule } => write!(f, "may not evict task {task}: {rule}"),
            Self::NotEnded { task, waited } => {
                let seconds = waited.as_secs_f64();
                write!(
                    f,
                    "task {task} was evicted {seconds:.3} s ago, and has not ended"
                )
            }
            Self::BackedOff { remaining } => {
                let seconds = remaining.as_secs_f64();
                write!(
                    f,
                    "launched nothing from such offers, and is backed off for another {seconds:.3} s"
                )
            }
            Self::GangTooLarge {
                fits,
                wanted,
                part,
                same,
                apart,
            } => {
                write!(
                    f,
                    "could never fit: idle agents would hold {fits} of the gang's {wanted} copies"
                )?;
                write_domain(f, same.as_deref())?;
                if let Some(apart) = apart {
                    write!(f, ", each with its own {apart}")?;
                }
                write_part(f, *part)
            }
            Self::GangIncomplete {
                fits,
                wanted,
                part,
                same,
            } => {
                write!(f, "only {fits} of the gang's {wanted} copies fit")?;
                write_domain(f, same.as_deref())?;
                write_part(f, *part)
            }
            Self::Apart(attribute) => {
                write!(f, "another task of its group or gang has this {attribute}")
            }
            Self::Same(attribute) => write!(f, "its gang runs in another {attribute}"),
            Self::GangHasEnded => f.write_str("its gang no longer runs"),
            Self::Taint(taint) => write!(f, "does not tolerate the taint {taint:?}"),
            Self::FrameworkLacks(capability) => write!(f, "the framework lacks {capability}"),
            Self::AgentLacks(capability) => write!(f, "the agent lacks {capability}"),
            Self::Constraint(test) => write!(f, "fails the constraint: {test}"),
            Self::NotWhitelisted => f.write_str("the agent is not on the whitelist"),
            Self::AgentDeactivated => f.write_str("the agent is deactivated"),
            Self::Suppressed => f.write_str("the framework has suppressed offers"),
            Self::NoRoles => f.write_str("the framework has no role"),
            Self::Inactive => f.write_str("the framework is deactivated"),
            Self::Halted(halt) => halt.fmt(f),
        }
    }
}
