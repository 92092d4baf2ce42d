//! The one way from a framework's description, as a file or a message spells it, to its spec.
//!
//! Each format has its own syntax. It fills in a [`FrameworkText`], which reads the roles and the
//! patterns and builds the rest.

use serde::Deserialize;

use apportion::{
    Constraint, FrameworkCapability, FrameworkError, FrameworkSpec, Quantities, ResourceError,
    Role, Subject,
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum TextError {
    #[error(transparent)]
    Role(#[from] ResourceError),
    #[error(transparent)]
    Pattern(#[from] FrameworkError),
}

#[derive(Default)]
pub(crate) struct FrameworkText<'a> {
    pub(crate) name: &'a str,
    pub(crate) roles: &'a [String],
    pub(crate) capabilities: Vec<FrameworkCapability>,
    pub(crate) principal: Option<&'a str>,
    pub(crate) suppressed: &'a [String],
    /// For each role, the alternatives of its minimum.
    pub(crate) minimums: Vec<(&'a str, Vec<Quantities>)>,
    /// For each role, its groups of constraints.
    pub(crate) constraints: Vec<(&'a str, Vec<Vec<ConstraintText<'a>>>)>,
}

pub(crate) struct ConstraintText<'a> {
    pub(crate) subject: Subject,
    pub(crate) test: Test,
    /// The text or the pattern. A test of existence has none.
    pub(crate) value: &'a str,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Test {
    Exists,
    NotExists,
    Equals,
    NotEquals,
    Matches,
    NotMatches,
}

impl FrameworkText<'_> {
    pub(crate) fn into_spec(self) -> Result<FrameworkSpec, TextError> {
        let mut spec = FrameworkSpec::new(self.name, roles(self.roles)?)
            .with_capabilities(self.capabilities)
            .with_suppressed(roles(self.suppressed)?);
        if let Some(principal) = self.principal {
            spec = spec.with_principal(principal);
        }
        for (role, alternatives) in self.minimums {
            spec = spec.with_min_allocatable(role.parse()?, alternatives);
        }
        for (role, groups) in self.constraints {
            spec = spec.with_constraints(role.parse()?, constraints(groups)?);
        }
        Ok(spec)
    }
}

pub(crate) fn roles(names: &[String]) -> Result<Vec<Role>, ResourceError> {
    names.iter().map(|name| name.parse()).collect()
}

pub(crate) fn constraints(
    groups: Vec<Vec<ConstraintText<'_>>>,
) -> Result<Vec<Vec<Constraint>>, FrameworkError> {
    let read = |group: Vec<_>| group.into_iter().map(constraint).collect();
    groups.into_iter().map(read).collect()
}

fn constraint(text: ConstraintText<'_>) -> Result<Constraint, FrameworkError> {
    let (subject, value) = (text.subject, text.value);
    Ok(match text.test {
        Test::Exists => Constraint::exists(subject),
        Test::NotExists => Constraint::exists(subject).negated(),
        Test::Equals => Constraint::equals(subject, value),
        Test::NotEquals => Constraint::equals(subject, value).negated(),
        Test::Matches => Constraint::matches(subject, value)?,
        Test::NotMatches => Constraint::matches(subject, value)?.negated(),
    })
}
