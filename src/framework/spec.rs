//! What a framework says about itself.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::iter::successors;
use std::str::FromStr;
use std::sync::Arc;

use super::constraints::{Groups, check_groups, compile_patterns};
use super::{Constraint, FrameworkError, Minimum};
use crate::agent::{Names, ParseError, check_names, each_name, names};
use crate::limits::{MAX_MINIMUMS, MAX_ROLE_TREE_NODES, MAX_ROLES_PER_FRAMEWORK};
use crate::resources::check_id;
use crate::resources::{Quantities, Role};

/// Something that a framework can handle. It prints and parses as in Mesos: `GPU_RESOURCES`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FrameworkCapability {
    /// It may have any number of roles, instead of exactly one.
    MultiRole,
    /// It may be offered agents that have GPUs.
    GpuResources,
    /// It may be offered agents in other regions.
    RegionAware,
    /// It may be offered revocable resources.
    RevocableResources,
    /// It may be offered, and create, shared volumes.
    SharedResources,
    /// It may be offered refined reservations.
    ReservationRefinement,
}

impl FrameworkCapability {
    /// Every capability that this version knows.
    pub const ALL: &[Self] = &[
        Self::MultiRole,
        Self::GpuResources,
        Self::RegionAware,
        Self::RevocableResources,
        Self::SharedResources,
        Self::ReservationRefinement,
    ];

    const NAMES: [&str; Self::ALL.len()] = [
        "MULTI_ROLE",
        "GPU_RESOURCES",
        "REGION_AWARE",
        "REVOCABLE_RESOURCES",
        "SHARED_RESOURCES",
        "RESERVATION_REFINEMENT",
    ];
}

impl fmt::Display for FrameworkCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMES[*self as usize])
    }
}

impl FromStr for FrameworkCapability {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let at = Self::NAMES.iter().position(|name| *name == text);
        at.map(|at| Self::ALL[at])
            .ok_or_else(|| ParseError::new("a framework capability", text))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Capabilities(u8);

impl Capabilities {
    #[inline]
    pub(crate) fn has(self, capability: FrameworkCapability) -> bool {
        self.0 & 1 << capability as u8 != 0
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn with(self, capability: FrameworkCapability) -> Self {
        Self(self.0 | 1 << capability as u8)
    }
}

/// A framework's whole description.
#[derive(Debug, Clone, PartialEq)]
pub struct FrameworkSpec {
    pub(crate) name: Arc<str>,
    roles: Vec<Role>,
    pub(crate) capabilities: Capabilities,
    principal: Option<Box<str>>,
    pub(super) suppressed: BTreeSet<Role>,
    pub(crate) minimums: BTreeMap<Role, Arc<Minimum>>,
    pub(crate) constraints: BTreeMap<Role, Groups>,
    pub(crate) tolerations: Option<Names>,
    pub(crate) active: bool,
}

impl FrameworkSpec {
    /// An active framework in these roles, whose only capability is `MULTI_ROLE`.
    ///
    /// `name` is its id in Mesos' terms. It breaks ties in fair order.
    pub fn new(name: &str, roles: impl IntoIterator<Item = Role>) -> Self {
        let spec = Self {
            name: name.into(),
            roles: roles.into_iter().collect(),
            capabilities: Capabilities::default(),
            principal: None,
            suppressed: BTreeSet::new(),
            minimums: BTreeMap::new(),
            constraints: BTreeMap::new(),
            tolerations: None,
            active: true,
        };
        spec.with_capabilities([FrameworkCapability::MultiRole])
    }

    /// Replaces all the capabilities, `MULTI_ROLE` too. [`Self::with_capability`] adds one.
    #[must_use]
    pub fn with_capabilities(mut self, all: impl IntoIterator<Item = FrameworkCapability>) -> Self {
        self.capabilities = all
            .into_iter()
            .fold(Capabilities::default(), Capabilities::with);
        self
    }

    /// Adds one capability, and keeps the others.
    #[must_use]
    pub fn with_capability(mut self, capability: FrameworkCapability) -> Self {
        self.capabilities = self.capabilities.with(capability);
        self
    }

    /// Names the principal, whom its reservations and volumes must then name too.
    #[must_use]
    pub fn with_principal(mut self, principal: &str) -> Self {
        self.principal = Some(principal.into());
        self
    }

    /// Replaces the roles in which it wants no offers.
    #[must_use]
    pub fn with_suppressed(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.suppressed = roles.into_iter().collect();
        self
    }

    /// Replaces the allocator's minimum in one role. An offer must meet one of the alternatives,
    /// if there are any.
    #[must_use]
    pub fn with_min_allocatable(
        mut self,
        role: Role,
        alternatives: impl IntoIterator<Item = Quantities>,
    ) -> Self {
        let alternatives: Vec<_> = alternatives.into_iter().collect();
        self.minimums
            .insert(role, Arc::new(Minimum::new(alternatives)));
        self
    }

    /// In one role, wants only the agents that pass every test of at least one group.
    #[must_use]
    pub fn with_constraints(
        mut self,
        role: Role,
        groups: impl IntoIterator<Item = Vec<Constraint>>,
    ) -> Self {
        self.constraints.insert(role, groups.into_iter().collect());
        self
    }

    /// Lets its open offers and all its requests use agents with these [taints](crate::AgentInfo::with_taints).
    #[must_use]
    pub fn with_tolerations(mut self, taints: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.tolerations = names(taints);
        self
    }

    /// With `false`, it is added deactivated. An update ignores this.
    #[must_use]
    pub fn with_active(self, active: bool) -> Self {
        Self { active, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The roles that it subscribes to.
    pub fn roles(&self) -> &[Role] {
        &self.roles
    }

    /// Its principal, if it has one.
    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }

    /// Whether it has this capability.
    pub fn has(&self, capability: FrameworkCapability) -> bool {
        self.capabilities.has(capability)
    }

    /// The roles in which it wants no open offers.
    pub fn suppressed(&self) -> impl Iterator<Item = &Role> {
        self.suppressed.iter()
    }

    /// The alternatives of its own minimum in a role, if it has one.
    pub fn min_allocatable(&self, role: &Role) -> Option<&[Quantities]> {
        Some(self.minimums.get(role)?.alternatives())
    }

    /// The groups of its offer constraints in a role, if it has any.
    pub fn constraints(&self, role: &Role) -> Option<&[Vec<Constraint>]> {
        self.constraints.get(role).map(|groups| &**groups)
    }

    /// The taints that it tolerates, in order of name.
    pub fn tolerations(&self) -> impl Iterator<Item = &str> {
        each_name(self.tolerations.as_ref())
    }

    /// Whether it is to be offered anything.
    pub fn is_active(&self) -> bool {
        self.active
    }

    /// Whether its roles and their ancestors are within [`MAX_ROLE_TREE_NODES`].
    fn fits_in_role_tree(&self) -> bool {
        let mut nodes = HashSet::new();
        self.roles.iter().all(|role| {
            let mut paths = successors(Some(role.as_str()), |path| Some(path.rsplit_once('/')?.0));
            // The ancestors of a path that is already there are there too.
            paths.all(|path| nodes.insert(path));
            nodes.len() <= MAX_ROLE_TREE_NODES
        })
    }

    /// It compiles the patterns, so call it outside any lock.
    pub(crate) fn check(&self) -> Result<(), FrameworkError> {
        let require = |holds, cause: fmt::Arguments<'_>| FrameworkError::require(holds, cause);
        check_id(&self.name).map_err(FrameworkError::invalid)?;
        check_names(self.tolerations.as_ref(), "tolerations").map_err(FrameworkError::invalid)?;
        require(
            self.roles.len() <= MAX_ROLES_PER_FRAMEWORK,
            format_args!("a framework may have at most {MAX_ROLES_PER_FRAMEWORK} roles"),
        )?;
        require(
            self.roles.len() == 1 || self.has(FrameworkCapability::MultiRole),
            format_args!("a framework without MULTI_ROLE must have exactly one role"),
        )?;
        require(
            self.minimums
                .values()
                .all(|each| each.alternatives().len() <= MAX_MINIMUMS),
            format_args!("a minimum may have at most {MAX_MINIMUMS} alternatives"),
        )?;
        require(
            self.fits_in_role_tree(),
            format_args!(
                "a framework's roles and their ancestors may be at most {MAX_ROLE_TREE_NODES}"
            ),
        )?;
        let mut roles = BTreeSet::new();
        for role in &self.roles {
            require(
                roles.insert(role),
                format_args!("the role {role} is listed twice"),
            )?;
        }
        let mut named = self.suppressed.iter().chain(self.constraints.keys());
        if let Some(role) = named.find(|role| !roles.contains(role)) {
            return Err(FrameworkError::NotSubscribed(role.clone()));
        }
        for (role, groups) in &self.constraints {
            check_groups(groups, format_args!("role {role}"))?;
        }
        let groups = self.constraints.values().flat_map(|groups| groups.iter());
        compile_patterns(groups.flatten())
    }
}
