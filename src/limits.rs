//! Bounds on input. Anything past one is refused with an error that names it.
//!
//! They sit well above real use, and a later release may raise them.

use std::time::Duration;

use crate::resources::Scalar;
pub use crate::resources::limits::*;

/// Agents registered at one time. The same goes for frameworks.
pub const MAX_AGENTS: usize = 1 << 22;
/// Of any one name, in an agent's total or in its usage.
pub const MAX_AGENT_AMOUNT: Scalar = Scalar::from_millis(1_000_000_000_000_000_000);
/// Unanswered offers and claims on one agent, at which rounds stop offering it.
pub const MAX_OFFERS_PER_AGENT: usize = 1024;
/// Roles that one framework subscribes to.
pub const MAX_ROLES_PER_FRAMEWORK: usize = 100_000;
/// Alternatives in one minimum.
pub const MAX_MINIMUMS: usize = 256;
/// Tests in the offer constraints of one role, over all groups.
pub const MAX_CONSTRAINTS: usize = 1024;
/// Bytes in the pattern of an offer constraint.
pub const MAX_PATTERN_BYTES: usize = 4096;
/// Bytes that such a pattern may take once it is compiled.
pub const MAX_COMPILED_PATTERN_BYTES: usize = 1 << 20;
/// Bytes that the distinct patterns of one framework may take together once compiled. Each counts
/// as at least 4 KiB.
pub const MAX_FRAMEWORK_PATTERN_BYTES: usize = 16 << 20;
/// Roles that one framework's subscriptions add to the role tree, ancestors included.
pub const MAX_ROLE_TREE_NODES: usize = 500_000;
/// The least weight of a role. Below it a share could be too large for a float.
pub const MIN_WEIGHT: f64 = 1e-200;
/// Requests that have been made and have not ended.
pub const MAX_REQUESTS: usize = 1 << 20;
/// Copies in one request.
pub const MAX_COPIES: u32 = 1 << 20;
/// Copies in one gang, over all its parts.
pub const MAX_GANG: u32 = 1 << 14;
/// Further parts of one gang.
pub const MAX_PARTS: usize = 63;
/// Levels in a gang's `near`.
pub const MAX_LEVELS: usize = 8;
/// Taints of one agent, and tolerations of one framework or request.
pub const MAX_TAINTS: usize = 1024;
/// The duration that a request or a task declares: 3,650 days.
pub const MAX_DURATION: Duration = Duration::from_secs(3650 * 24 * 3600);
/// GPUs on an agent that shares them.
pub const MAX_SHARED_GPUS: usize = 64;
/// Threads in a round.
pub const MAX_THREADS: usize = 1024;
