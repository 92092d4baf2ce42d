//! A request as a framework writes it.

use std::sync::Arc;
use std::time::Duration;

use super::{Constraint, FrameworkError, Part};
use crate::agent::{Names, check_duration, check_names, each_name, names};
use crate::limits::{MAX_COPIES, MAX_GANG, MAX_LEVELS, MAX_NAME_BYTES, MAX_PARTS};
use crate::resources::{Resources, Role};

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
    pub(crate) first: Part,
    priority: i32,
    preemptible: bool,
    gang: bool,
    duration: Option<Duration>,
    rare: Option<Box<Rare>>,
}

/// What most requests do not say.
#[derive(Debug, Clone, Default, PartialEq)]
struct Rare {
    parts: Vec<Part>,
    min_count: Option<u32>,
    ties: Ties,
    tolerations: Option<Names>,
}

/// What ties a request's copies to each other, and to running tasks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ties {
    pub(crate) same: Option<Arc<str>>,
    /// From the narrowest level to the widest.
    pub(crate) near: Vec<Arc<str>>,
    pub(crate) apart: Option<Arc<str>>,
    pub(crate) group: Option<Arc<str>>,
    /// The running gang that its copies join.
    pub(crate) joins: Option<Arc<str>>,
}

impl Ties {
    pub(crate) fn attributes(&self) -> impl Iterator<Item = &Arc<str>> {
        self.same.iter().chain(&self.near).chain(&self.apart)
    }
}

impl Request {
    /// One copy of `shape`, which holds scalars without reservations.
    ///
    /// If it names `ports`, each copy gets exactly those, out of the unreserved ones.
    /// An entry that is marked revocable asks for revocable resources. `gpus` is a whole number, or
    /// below 1 for part of one device of an agent that [shares them](crate::AgentSpec::with_shared_gpus).
    pub fn new(role: Role, shape: Resources) -> Self {
        Self {
            role,
            first: Part::new(shape),
            priority: 0,
            preemptible: false,
            gang: false,
            duration: None,
            rare: None,
        }
    }

    fn edit(mut self, edit: impl FnOnce(&mut Rare)) -> Self {
        edit(self.rare.get_or_insert_default());
        self.rare.take_if(|rare| **rare == Rare::default());
        self
    }

    /// Asks for this many copies.
    pub fn with_count(mut self, count: u32) -> Self {
        self.first.count = count;
        self
    }

    /// Gives each copy this many ports, beside those that its shape names.
    pub fn with_ports(mut self, ports: u32) -> Self {
        self.first.ports = ports;
        self
    }

    /// Wants only agents that pass every test of at least one group, if there are any groups. The
    /// role's own offer constraints hold too.
    pub fn with_constraints(mut self, groups: impl IntoIterator<Item = Vec<Constraint>>) -> Self {
        self.first = self.first.with_constraints(groups);
        self
    }

    /// Lets it use agents with these [taints](crate::AgentInfo::with_taints), beside those that its framework tolerates.
    pub fn with_tolerations(self, taints: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.edit(|rare| rare.tolerations = names(taints))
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
    pub fn with_same(self, attribute: &str) -> Self {
        self.edit(|rare| rare.ties.same = Some(attribute.into()))
    }

    /// Keeps a gang's copies close, by attributes from the narrowest to the widest, such as rack and block.
    /// It takes the narrowest level that holds it, and otherwise as few domains as it can.
    pub fn with_near(self, levels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let levels = levels.into_iter().map(|level| level.as_ref().into());
        self.edit(|rare| rare.ties.near = levels.collect())
    }

    /// Gives each copy its own value of this attribute, read as for [`Self::with_same`], among the
    /// tasks of its gang and of its [group](Self::in_group).
    pub fn with_apart(self, attribute: &str) -> Self {
        self.edit(|rare| rare.ties.apart = Some(attribute.into()))
    }

    /// Puts its tasks in a group with the framework's others that give this name, for [`Self::with_apart`].
    pub fn in_group(self, group: &str) -> Self {
        self.edit(|rare| rare.ties.group = Some(group.into()))
    }

    /// Gives a gang further shapes, which start together with it. They are numbered from 1 in
    /// [`Offer::parts`](crate::Offer::parts), and the request's own shape is part 0.
    pub fn with_parts(self, parts: impl IntoIterator<Item = Part>) -> Self {
        self.edit(|rare| rare.parts = parts.into_iter().collect())
    }

    /// Lets a gang start with this many copies of its own shape. Once those are launched, the rest follow one
    /// by one as **elastic** tasks, which are evicted first and singly. The request ends with the gang.
    pub fn with_min_count(self, min_count: u32) -> Self {
        self.edit(|rare| rare.min_count = Some(min_count))
    }

    /// Adds its copies, as elastic tasks, to the running gang of this [name](crate::Hold::gang). That is how a
    /// gang grows after a failover. The request is no gang itself, and ends as soon as that one does not run.
    pub fn in_gang(self, gang: &str) -> Self {
        self.edit(|rare| rare.ties.joins = Some(gang.into()))
    }

    /// The role that it is charged to.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The scalars of one copy.
    pub fn shape(&self) -> &Resources {
        &self.first.shape
    }

    /// How many copies of that shape it asks for.
    pub fn count(&self) -> u32 {
        self.first.count
    }

    /// How many of them a gang starts with.
    pub fn min_count(&self) -> u32 {
        self.rare
            .as_ref()
            .and_then(|rare| rare.min_count)
            .unwrap_or(self.count())
    }

    /// A gang's further shapes.
    pub fn parts(&self) -> &[Part] {
        self.rare.as_ref().map_or(&[], |rare| &rare.parts)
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

    /// The attribute whose value its copies share, if any.
    pub fn same(&self) -> Option<&str> {
        self.ties()?.same.as_deref()
    }

    /// The attribute of which each copy has its own value, if any.
    pub fn apart(&self) -> Option<&str> {
        self.ties()?.apart.as_deref()
    }

    /// The name of its group, if it is in one.
    pub fn group(&self) -> Option<&str> {
        self.ties()?.group.as_deref()
    }

    /// The taints that it tolerates beside its framework's, in order of name.
    pub fn tolerations(&self) -> impl Iterator<Item = &str> {
        each_name(self.tolerated())
    }

    pub(crate) fn ties(&self) -> Option<&Ties> {
        Some(&self.rare.as_ref()?.ties)
    }

    pub(crate) fn tolerated(&self) -> Option<&Names> {
        self.rare.as_ref()?.tolerations.as_ref()
    }

    fn copies_of_parts(&self) -> u32 {
        self.parts()
            .iter()
            .map(|part| part.count)
            .fold(0, u32::saturating_add)
    }

    /// Those of all its parts.
    pub(crate) fn all_copies(&self) -> u32 {
        self.count().saturating_add(self.copies_of_parts())
    }

    /// How many copies must start together, if it is a gang.
    #[inline]
    pub(crate) fn gang_size(&self) -> Option<u32> {
        self.gang.then(|| self.min_count() + self.copies_of_parts())
    }

    pub(crate) fn check(&self) -> Result<(), FrameworkError> {
        let (what, most) = if self.gang {
            ("gang", MAX_GANG)
        } else {
            ("request", MAX_COPIES)
        };
        for count in [self.count(), self.all_copies()] {
            FrameworkError::require(
                (1..=most).contains(&count),
                format_args!("a {what}'s count must be from 1 to {most}, not {count}"),
            )?;
        }
        self.first.check()?;
        check_duration(self.duration).map_err(FrameworkError::invalid)?;
        let Some(rare) = &self.rare else {
            return Ok(());
        };
        check_names(rare.tolerations.as_ref(), "tolerations").map_err(FrameworkError::invalid)?;
        self.check_parts(rare)?;
        self.check_ties(&rare.ties)
    }

    fn check_parts(&self, rare: &Rare) -> Result<(), FrameworkError> {
        FrameworkError::require(
            self.gang || rare.parts.is_empty(),
            "only a gang can have `parts`",
        )?;
        FrameworkError::require(
            self.gang || rare.min_count.is_none(),
            "only a gang can have `min_count`",
        )?;
        FrameworkError::require(
            (1..=self.count()).contains(&self.min_count()),
            format_args!(
                "`min_count` must be from 1 to the count of {}, not {}",
                self.count(),
                self.min_count()
            ),
        )?;
        FrameworkError::require(
            rare.parts.len() <= MAX_PARTS,
            format_args!("a gang may have at most {MAX_PARTS} further parts"),
        )?;
        for (number, part) in (1..).zip(&rare.parts) {
            let counted = FrameworkError::require(part.count > 0, "its count must be at least 1");
            let checked = counted.and_then(|()| part.check());
            checked
                .map_err(|cause| FrameworkError::invalid(format_args!("part {number}: {cause}")))?;
        }
        Ok(())
    }

    fn check_ties(&self, ties: &Ties) -> Result<(), FrameworkError> {
        let is_in_gang = self.gang || ties.joins.is_some();
        FrameworkError::require(
            !self.gang || ties.joins.is_none(),
            "a gang cannot join another",
        )?;
        FrameworkError::require(
            is_in_gang || ties.same.is_none(),
            "only a gang can have `same`",
        )?;
        FrameworkError::require(
            is_in_gang || ties.near.is_empty(),
            "only a gang can have `near`",
        )?;
        FrameworkError::require(
            is_in_gang || ties.group.is_some() || ties.apart.is_none(),
            "only a gang, or a request in a `group`, can have `apart`",
        )?;
        let contradicts = ties.same.is_some() && ties.same == ties.apart && self.all_copies() > 1;
        FrameworkError::require(!contradicts, "`same` and `apart` name one attribute")?;
        FrameworkError::require(
            ties.near.len() <= MAX_LEVELS,
            format_args!("`near` may have at most {MAX_LEVELS} levels"),
        )?;
        for name in ties.attributes().chain(&ties.group).chain(&ties.joins) {
            FrameworkError::require(
                name.len() <= MAX_NAME_BYTES,
                format_args!(
                    "the name of an attribute, a group or a gang may have at most {MAX_NAME_BYTES} bytes"
                ),
            )?;
        }
        for (at, level) in ties.near.iter().enumerate() {
            FrameworkError::require(
                !ties.near[..at].contains(level),
                format_args!("`near` names the level {level:?} twice"),
            )?;
        }
        Ok(())
    }
}
