//! Role names, and the rules for ids.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use smol_str::SmolStr;

use super::ResourceError;
use super::error::check_limit;
use super::limits::{MAX_ID_BYTES, MAX_NAME_BYTES, MAX_ROLE_DEPTH};

/// A valid role: `*`, or components joined by `/`, as in `eng/web`. Cloning takes constant time.
///
/// The default is `*`, an ordinary top-level role that is no ancestor of the others.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Role(SmolStr); // Short names are inline, so offers share no reference count.

impl Role {
    /// Checks a role's name.
    ///
    /// # Errors
    /// Refuses a component that is empty, is `.`, `..` or `*`, starts with `-`, or holds white space.
    pub fn new(name: &str) -> Result<Self, ResourceError> {
        check_limit("bytes in a role", name.len(), MAX_NAME_BYTES)?;
        check_limit(
            "components in a role",
            name.split('/').count(),
            MAX_ROLE_DEPTH,
        )?;
        match name.split('/').find_map(component_fault) {
            Some(cause) if name != "*" => Err(ResourceError::invalid(name, cause)),
            _ => Ok(Self(name.into())),
        }
    }

    /// The whole name.
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether this is `*`.
    pub fn is_default(&self) -> bool {
        self.as_str() == "*"
    }

    /// The role one level up, unless this one is at the top.
    pub fn parent(&self) -> Option<Self> {
        self.0
            .rsplit_once('/')
            .map(|(parent, _)| Self(parent.into()))
    }

    /// Whether the role has a parent.
    pub fn is_nested(&self) -> bool {
        self.0.contains('/')
    }

    /// Whether this is `ancestor` itself or lies below it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        let below = self.0.strip_prefix(ancestor.as_str());
        below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
    }
}

fn component_fault(component: &str) -> Option<&'static str> {
    if component.is_empty() {
        Some("a role cannot be empty, start or end with `/`, or hold `//`")
    } else if matches!(component, "." | ".." | "*") {
        Some("no part of a role can be `.`, `..` or `*`")
    } else if component.starts_with('-') {
        Some("no part of a role can start with `-`")
    } else if component
        .bytes()
        .any(|byte| matches!(byte, 0x09..=0x0d | b' ' | 0x7f))
    {
        Some("a role cannot hold white space or the delete character")
    } else {
        None
    }
}

/// Checks a framework, task or persistence id. Mesos uses these as directory names.
pub(crate) fn check_id(id: &str) -> Result<(), ResourceError> {
    check_limit("bytes in an id", id.len(), MAX_ID_BYTES)?;
    if matches!(id, "" | "." | "..") {
        return Err(ResourceError::invalid(
            id,
            "an id cannot be empty, `.` or `..`",
        ));
    }
    if id
        .bytes()
        .any(|byte| byte.is_ascii_control() || matches!(byte, b'/' | b'\\'))
    {
        let cause = "an id cannot hold a slash, a backslash or a control character";
        return Err(ResourceError::invalid(id, cause));
    }
    Ok(())
}

impl Default for Role {
    fn default() -> Self {
        Self("*".into())
    }
}

impl FromStr for Role {
    type Err = ResourceError;

    fn from_str(name: &str) -> Result<Self, ResourceError> {
        Self::new(name)
    }
}

impl Borrow<str> for Role {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Role {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
