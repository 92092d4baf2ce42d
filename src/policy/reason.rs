//! Why a framework is not getting an offer.

use std::fmt;
use std::time::Duration;

use super::FrameworkCapability;
use crate::{AgentCapability, Role};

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
            Self::Behind { .. } => (1, "behind"),
            Self::Offered { .. } => (2, "offered"),
            Self::Filtered { .. } => (3, "filtered"),
            Self::HeldBack { .. } => (4, "held_back"),
            Self::QuotaLimit(_) => (5, "quota_limit"),
            Self::Reserved(_) => (6, "reserved"),
            Self::BelowMinimum => (7, "below_minimum"),
            Self::InUse => (8, "in_use"),
            Self::FrameworkLacks(_) => (9, "framework_capability"),
            Self::AgentLacks(_) => (10, "agent_capability"),
            Self::Constraint(_) => (11, "constraint"),
            Self::NotWhitelisted => (12, "not_whitelisted"),
            Self::AgentDeactivated => (13, "agent_deactivated"),
            Self::Suppressed => (14, "suppressed"),
            Self::NoRoles => (15, "no_roles"),
            Self::Inactive => (16, "inactive"),
            Self::Halted(_) => (17, "halted"),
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

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ROLES_NAMED: usize = 5;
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
                let named: Vec<_> = roles.iter().take(ROLES_NAMED).map(Role::as_str).collect();
                write!(f, "held back for the guarantee of {}", named.join(", "))?;
                match roles.len() - named.len() {
                    0 => Ok(()),
                    more => write!(f, " and {more} more"),
                }
            }
            Self::QuotaLimit(role) => write!(f, "at the quota limit of {role}"),
            Self::Reserved(role) => write!(f, "reserved for {role}"),
            Self::BelowMinimum => f.write_str("what is free is below the minimum"),
            Self::InUse => f.write_str("everything is in use"),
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
