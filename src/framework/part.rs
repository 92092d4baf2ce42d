//! Some copies of one shape.

use super::constraints::{Groups, check_groups, compile_patterns};
use super::{Constraint, FrameworkError};
use crate::agent::gpus;
use crate::limits::MAX_AGENT_AMOUNT;
use crate::resources::{Resource, Resources};

/// A further shape of a gang, such as a launcher beside workers. See [`Request::with_parts`](crate::Request::with_parts).
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct Part {
    pub(crate) shape: Resources,
    pub(crate) count: u32,
    pub(crate) ports: u32,
    pub(crate) constraints: Option<Groups>,
}

impl Part {
    /// One copy of `shape`, which is as for [`Request::new`](crate::Request::new).
    pub fn new(shape: Resources) -> Self {
        Self {
            shape,
            count: 1,
            ports: 0,
            constraints: None,
        }
    }

    /// Asks for this many copies.
    pub fn with_count(self, count: u32) -> Self {
        Self { count, ..self }
    }

    /// Gives each copy this many ports, beside those that its shape names.
    pub fn with_ports(self, ports: u32) -> Self {
        Self { ports, ..self }
    }

    /// Wants only agents that pass every test of at least one group, if there are any groups. The
    /// constraints of the request's own shape do not hold for this part.
    pub fn with_constraints(mut self, groups: impl IntoIterator<Item = Vec<Constraint>>) -> Self {
        let groups: Groups = groups.into_iter().collect();
        self.constraints = (!groups.is_empty()).then_some(groups);
        self
    }

    /// The scalars of one copy.
    pub fn shape(&self) -> &Resources {
        &self.shape
    }

    /// How many copies it asks for.
    pub fn count(&self) -> u32 {
        self.count
    }

    pub(super) fn check(&self) -> Result<(), FrameworkError> {
        self.check_shape()?;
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
            shape.others().all(is_scalar),
            format_args!("a shape holds only unreserved scalars and ports, not {shape}"),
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
