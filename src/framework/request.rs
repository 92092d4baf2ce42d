//! A request as a framework writes it.

use std::sync::Arc;
use std::time::Duration;

use super::constraints::{Groups, check_groups, compile_patterns};
use super::{Constraint, FrameworkError};
use crate::agent::{check_duration, gpus};
use crate::limits::{MAX_AGENT_AMOUNT, MAX_COPIES, MAX_GANG, MAX_NAME_BYTES};
use crate::resources::{Resource, Resources, Role};

/// What a framework wants in one of its roles: some copies of one shape.
///
/// Each copy is offered once, at exactly its size, on the agent that the
/// [placement](crate::Placement) picks. See [`Allocator::request`](crate::Allocator::request).
///
/// ```
/// use apportion::Request;
///
/// let workers = Request::new("ml".parse()?, "cpus:8;mem:65536;gpus:8".parse()?)
///     .with_count(16)
///     .with_gang(true)
///     .with_same("rack");
/// assert_eq!(workers.count(), 16);
/// # Ok::<(), apportion::ResourceError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Request {
    role: Role,
    shape: Resources,
    count: u32,
    priority: i32,
    preemptible: bool,
    gang: bool,
    duration: Option<Duration>,
    pub(crate) ports: u32,
    pub(crate) constraints: Option<Groups>,
    pub(crate) same: Option<Arc<str>>,
    pub(crate) apart: Option<Arc<str>>,
}

impl Request {
    /// One copy of `shape`, which holds scalars without reservations.
    ///
    /// An entry that is marked revocable asks for revocable resources. `gpus` is a whole number, or
    /// below 1 for part of one device of an agent that [shares them](crate::AgentSpec::with_shared_gpus).
    pub fn new(role: Role, shape: Resources) -> Self {
        Self {
            role,
            shape,
            count: 1,
            priority: 0,
            preemptible: false,
            gang: false,
            duration: None,
            ports: 0,
            constraints: None,
            same: None,
            apart: None,
        }
    }

    /// Asks for this many copies.
    pub fn with_count(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// Gives each copy this many ports.
    pub fn with_ports(self, ports: u32) -> Self {
        Self { ports, ..self }
    }

    /// Wants only agents that pass every test of at least one group, if there are any groups. The
    /// role's own offer constraints hold too.
    pub fn with_constraints(mut self, groups: impl IntoIterator<Item = Vec<Constraint>>) -> Self {
        self.constraints =
            Some(groups.into_iter().collect()).filter(|all: &Groups| !all.is_empty());
        self
    }

    /// A higher priority is served first within the framework's role, and may evict that role's
    /// preemptible tasks of a lower one. The default is 0.
    pub fn with_priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// With `true`, it may borrow what is kept for guarantees or is being saved up, and its tasks may be evicted.
    pub fn with_preemptible(self, preemptible: bool) -> Self {
        Self {
            preemptible,
            ..self
        }
    }

    /// With `true`, all copies are offered in one round or none is. Answer them with
    /// [`accept_all`](crate::Allocator::accept_all).
    pub fn with_gang(self, gang: bool) -> Self {
        Self { gang, ..self }
    }

    /// Says how long each task runs at most, from its launch. It may then start in room that is kept
    /// for later, and others can count on its end. The allocator still ends no task.
    pub fn with_duration(mut self, duration: Duration) -> Self {
        self.duration = Some(duration);
        self
    }

    /// Keeps a gang's copies to agents with one value of this attribute. On an agent without an
    /// attribute called `hostname`, that name stands for its hostname.
    pub fn with_same(mut self, attribute: &str) -> Self {
        self.same = Some(attribute.into());
        self
    }

    /// Gives each copy of a gang its own value of this attribute, read as for [`Self::with_same`].
    pub fn with_apart(mut self, attribute: &str) -> Self {
        self.apart = Some(attribute.into());
        self
    }

    /// The role that it is charged to.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The scalars of one copy.
    pub fn shape(&self) -> &Resources {
        &self.shape
    }

    /// How many copies it asks for in all.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.priority
    }

    /// Whether its tasks may be evicted.
    pub fn is_preemptible(&self) -> bool {
        self.preemptible
    }

    /// Whether it is a gang.
    pub fn is_gang(&self) -> bool {
        self.gang
    }

    /// How long each task runs at most, if it says.
    pub fn duration(&self) -> Option<Duration> {
        self.duration
    }

    /// How many copies must be dealt together.
    #[inline]
    pub(crate) fn at_once(&self) -> u32 {
        if self.gang { self.count } else { 1 }
    }

    pub(crate) fn check(&self) -> Result<(), FrameworkError> {
        let (what, most) = if self.gang {
            ("gang", MAX_GANG)
        } else {
            ("request", MAX_COPIES)
        };
        FrameworkError::require(
            (1..=most).contains(&self.count),
            format_args!(
                "a {what}'s count must be from 1 to {most}, not {}",
                self.count
            ),
        )?;
        self.check_shape()?;
        check_duration(self.duration).or_else(|cause| FrameworkError::require(false, cause))?;
        for attribute in self.same.iter().chain(&self.apart) {
            FrameworkError::require(self.gang, "only a gang can have `same` or `apart`")?;
            FrameworkError::require(
                attribute.len() <= MAX_NAME_BYTES,
                format_args!("an attribute's name may have at most {MAX_NAME_BYTES} bytes"),
            )?;
        }
        let contradicts = self.same.is_some() && self.same == self.apart && self.count > 1;
        FrameworkError::require(!contradicts, "`same` and `apart` name one attribute")?;
        let Some(groups) = &self.constraints else {
            return Ok(());
        };
        check_groups(groups, format_args!("a request"))?;
        compile_patterns(groups.iter().flatten())
    }

    fn check_shape(&self) -> Result<(), FrameworkError> {
        let shape = &self.shape;
        FrameworkError::require(
            !shape.is_empty() || self.ports > 0,
            "the request's shape is empty",
        )?;
        let is_scalar = |entry: &Resource| {
            let has_metadata = entry.disk().is_some()
                || entry.provider().is_some()
                || entry.allocation_role().is_some();
            entry.scalar().is_some() && entry.reservations().is_empty() && !has_metadata
        };
        FrameworkError::require(
            shape.inline_ports().is_empty() && shape.others().all(is_scalar),
            format_args!(
                "a shape holds only unreserved scalars, with ports as a number, not {shape}"
            ),
        )?;
        let largest = shape
            .others()
            .filter_map(|entry| Some(entry.scalar()?.millis()));
        FrameworkError::require(
            largest
                .chain(shape.inline_scalars())
                .all(|millis| millis <= MAX_AGENT_AMOUNT.millis()),
            format_args!("a shape may have at most {MAX_AGENT_AMOUNT} of a resource"),
        )?;
        FrameworkError::require(
            shape
                .others()
                .all(|entry| entry.scalar() == Some(shape.scalar(entry.name()))),
            "a shape cannot have one resource both as revocable and not",
        )?;
        let all_gpus = shape.scalar("gpus");
        FrameworkError::require(
            all_gpus.millis() % 1000 == 0 || gpus::is_part(gpus::on_devices(shape)),
            format_args!("`gpus` must be a whole number, or part of one device, not {all_gpus}"),
        )
    }
}
