//! One level of a reservation stack, and its labels.

use std::cmp::Ordering;
use std::sync::Arc;

use super::error::{check_limit, check_strings};
use super::limits::MAX_LABELS;
use super::{ResourceError, Role};

type Label = (Arc<str>, Option<Arc<str>>);

/// Keys with optional values, collected from `(key, value)` pairs. Keys may repeat.
///
/// Order does not count in comparisons, and a missing value equals an empty one.
#[derive(Debug, Clone, Default)]
pub struct Labels(Arc<[Label]>);

impl Labels {
    /// The labels, sorted by key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Option<&str>)> {
        self.0.iter().map(|(key, value)| (&**key, value.as_deref()))
    }

    pub(super) fn check(&self) -> Result<(), ResourceError> {
        check_limit("labels", self.0.len(), MAX_LABELS)?;
        check_strings(
            "bytes in a label",
            self.iter().flat_map(|(key, value)| [Some(key), value]),
        )
    }
}

fn compared((key, value): &Label) -> (&str, &str) {
    (key, value.as_deref().unwrap_or(""))
}

impl<S: Into<Arc<str>>> FromIterator<(S, Option<S>)> for Labels {
    fn from_iter<I: IntoIterator<Item = (S, Option<S>)>>(labels: I) -> Self {
        let labels = labels
            .into_iter()
            .map(|(key, value)| (key.into(), value.map(Into::into)));
        let mut labels: Vec<Label> = labels.collect();
        labels.sort_by(|a, b| compared(a).cmp(&compared(b)));
        Self(labels.into())
    }
}

impl Ord for Labels {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0
            .iter()
            .map(compared)
            .cmp(other.0.iter().map(compared))
    }
}

impl PartialOrd for Labels {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Labels {}

/// Where a reservation came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ReservationKind {
    /// Declared by the agent. No operation can undo it.
    Static,
    /// Made by a reserve operation.
    Dynamic,
}

/// One level of a reservation stack. It is checked when it is put on a resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reservation {
    role: Role,
    kind: ReservationKind,
    principal: Option<Arc<str>>,
    labels: Option<Labels>,
}

impl Reservation {
    /// A reservation for `role`, with no principal and no labels.
    pub fn new(kind: ReservationKind, role: Role) -> Self {
        Self {
            role,
            kind,
            principal: None,
            labels: None,
        }
    }

    /// Records who made it.
    #[must_use]
    pub fn with_principal(mut self, principal: &str) -> Self {
        self.principal = Some(principal.into());
        self
    }

    /// Attaches labels. Reservations with different labels do not merge.
    #[must_use]
    pub fn with_labels(mut self, labels: Labels) -> Self {
        self.labels = Some(labels);
        self
    }

    /// Static or dynamic.
    pub fn kind(&self) -> ReservationKind {
        self.kind
    }

    /// The role that it is for.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// Who made it.
    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }

    /// Its labels. Having none differs from having an empty list.
    pub fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    pub(super) fn is_dynamic(&self) -> bool {
        self.kind == ReservationKind::Dynamic
    }

    pub(super) fn check_limits(&self) -> Result<(), ResourceError> {
        check_strings("bytes in a principal", [self.principal()])?;
        self.labels().map_or(Ok(()), Labels::check)
    }
}

/// The rule that a stack, given bottom first, breaks.
pub(super) fn stack_fault(stack: &[Reservation]) -> Option<&'static str> {
    let narrows = |pair: &[Reservation]| {
        pair[1].role != pair[0].role && pair[1].role.is_within(&pair[0].role)
    };
    if stack.iter().any(|level| level.role.is_default()) {
        Some("nothing can be reserved for the role `*`")
    } else if !stack.iter().skip(1).all(Reservation::is_dynamic) {
        Some("only the bottom reservation can be static")
    } else if !stack.windows(2).all(narrows) {
        Some("a refined reservation must be for a role below the one that it refines")
    } else {
        None
    }
}
