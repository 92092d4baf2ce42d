//! A collection of resources on one agent.

use std::iter::{Sum, repeat_n};
use std::ops::{Add, AddAssign, Sub, SubAssign};

use super::entries::{Entries, Entry};
use super::name::{Name, inline_slot};
use super::{
    INLINE_NAMES, Quantities, Ranges, Reservation, Resource, ResourceError, Role, Scalar, Value,
};

/// A bag of resources on one agent.
///
/// Entries that agree in name and metadata merge; the others never affect each other, so
/// `cpus(web):4` does not contain `cpus:1`. Volumes and whole disks do not merge, and match only at
/// the same size. Subtraction stops at zero, and order does not count in `==`.
///
/// `cpus`, `mem`, `disk`, `gpus` and one range of `ports` are held inline while they have no
/// metadata. Cloning any bag takes constant time.
///
/// ```
/// use apportion::Resources;
///
/// let agent: Resources = "cpus:4;mem:1024;ports:[80-90]".parse()?;
/// let task: Resources = "cpus:0.5;ports:[85-85]".parse()?;
/// assert!(agent.contains(&task));
/// assert_eq!((&agent - &task).to_string(), "cpus:3.5; mem:1024; ports:[80-84, 86-90]");
/// # Ok::<(), apportion::ResourceError>(())
/// ```
#[derive(Default, PartialEq, Eq)]
pub struct Resources {
    /// Thousandths, never negative, in the order of [`INLINE_NAMES`].
    scalars: [i64; 4],
    ports: Ranges,
    rest: Entries,
}

impl Resources {
    /// The empty bag.
    #[inline]
    pub const fn new() -> Self {
        Self {
            scalars: [0; 4],
            ports: Ranges::new(),
            rest: Entries::NONE,
        }
    }

    /// Whether it holds nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.scalars.iter().all(|&millis| millis == 0)
            && self.ports.is_empty()
            && self.rest.is_empty()
    }

    /// Whether all of `other` can be taken out of this bag.
    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        (0..4).all(|slot| self.scalars[slot] >= other.scalars[slot])
            && self.ports.contains(&other.ports)
            && (other.rest.is_empty() || self.rest.contains(&other.rest))
    }

    /// Whether subtracting `other` would change this bag.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        (0..4).any(|slot| self.scalars[slot] > 0 && other.scalars[slot] > 0)
            || self.ports.intersects(&other.ports)
            || (!self.rest.is_empty() && self.rest.overlaps(&other.rest))
    }

    /// The entries, with a shared volume once for each copy.
    pub fn iter(&self) -> impl Iterator<Item = Resource> + '_ {
        self.entries()
            .flat_map(|entry| repeat_n(entry.resource, entry.copies as usize))
    }

    /// The sum of the scalars called `name`, whatever their metadata. A shared volume counts once.
    #[inline]
    pub fn scalar(&self, name: &str) -> Scalar {
        let inline = Scalar::from_millis(inline_slot(name).map_or(0, |slot| self.scalars[slot]));
        self.named(name)
            .filter_map(Entry::amount)
            .fold(inline, Add::add)
    }

    /// The union of the ranges called `name`, whatever their metadata.
    pub fn ranges(&self, name: &str) -> Ranges {
        let inline = if name == "ports" {
            self.ports.clone()
        } else {
            Ranges::new()
        };
        if self.rest.is_empty() {
            return inline;
        }
        let rest = self
            .named(name)
            .filter_map(|entry| entry.resource.value.as_ranges());
        inline.iter().chain(rest.flat_map(Ranges::iter)).collect()
    }

    /// [`Self::scalar`] for every name that has some.
    pub fn quantities(&self) -> Quantities {
        let inline = INLINE_NAMES
            .into_iter()
            .zip(self.scalars.map(Scalar::from_millis));
        let rest = self.rest.as_slice().iter();
        let rest = rest.filter_map(|entry| Some((entry.resource.name(), entry.amount()?)));
        inline
            .filter(|(_, amount)| *amount > Scalar::ZERO)
            .chain(rest)
            .collect()
    }

    /// The entries for which `keep` is true.
    #[must_use]
    pub fn filter(&self, keep: impl Fn(&Resource) -> bool) -> Self {
        let mut kept = Self::from_rest(self.rest.filter(&keep));
        for resource in self.inline().filter(&keep) {
            match resource.name {
                Name::Inline(slot) => {
                    kept.scalars[usize::from(slot)] = self.scalars[usize::from(slot)]
                }
                _ => kept.ports = self.ports.clone(),
            }
        }
        kept
    }

    /// Whether some entry is revocable.
    #[inline]
    pub fn has_revocable(&self) -> bool {
        self.rest
            .as_slice()
            .iter()
            .any(|entry| entry.resource.is_revocable())
    }

    /// The revocable entries.
    #[inline]
    #[must_use]
    pub fn revocable(&self) -> Self {
        Self::from_rest(self.rest.filter(Resource::is_revocable))
    }

    /// The entries that are not revocable.
    #[inline]
    #[must_use]
    pub fn non_revocable(&self) -> Self {
        self.filter_others(|resource| !resource.is_revocable())
    }

    /// The same entries, all marked revocable.
    #[must_use]
    pub fn as_revocable(&self) -> Self {
        self.map(|resource| resource.edited(|metadata| metadata.revocable = true))
    }

    /// Whether there is a shared volume.
    #[inline]
    pub fn has_shared(&self) -> bool {
        self.rest
            .as_slice()
            .iter()
            .any(|entry| entry.resource.is_shared())
    }

    /// The shared volumes, with all their copies.
    #[inline]
    #[must_use]
    pub fn shared(&self) -> Self {
        Self::from_rest(self.rest.filter(Resource::is_shared))
    }

    /// Everything but the shared volumes.
    #[inline]
    #[must_use]
    pub fn unshared(&self) -> Self {
        self.filter_others(|resource| !resource.is_shared())
    }

    /// The same entries, each with `reservation` on top of its stack.
    ///
    /// # Errors
    /// Refuses the role `*`, and a level that does not refine the one below it.
    pub fn reserve(&self, reservation: Reservation) -> Result<Self, ResourceError> {
        let reserved = self.entries().map(|Entry { resource, copies }| {
            let resource = resource
                .to_builder()
                .reservation(reservation.clone())
                .build()?;
            Ok(Entry { resource, copies })
        });
        Ok(Self::from_entries(reserved.collect::<Result<Vec<_>, _>>()?))
    }

    /// The same entries, marked as held under `role`, as Mesos shows them in an offer.
    #[must_use]
    pub fn allocated_to(&self, role: &Role) -> Self {
        self.map(|resource| {
            resource.edited(|metadata| metadata.allocation_role = Some(role.clone()))
        })
    }

    /// The same entries, without the mark of [`Self::allocated_to`].
    #[inline]
    #[must_use]
    pub fn unallocated(&self) -> Self {
        if self
            .rest
            .as_slice()
            .iter()
            .all(|entry| entry.resource.allocation_role().is_none())
        {
            return self.clone();
        }
        self.map(|resource| resource.edited(|metadata| metadata.allocation_role = None))
    }

    /// Thousandths of each of [`INLINE_NAMES`] without metadata.
    #[inline]
    pub(crate) fn inline_scalars(&self) -> [i64; 4] {
        self.scalars
    }

    /// The `ports` without metadata.
    #[inline]
    pub(crate) fn inline_ports(&self) -> &Ranges {
        &self.ports
    }

    /// Replaces [`Self::inline_scalars`]. None of them may be negative.
    #[inline]
    pub(crate) fn set_inline_scalars(&mut self, scalars: [i64; 4]) {
        self.scalars = scalars;
    }

    /// A bag with only an inline part. None of the scalars may be negative.
    #[inline]
    pub(crate) fn from_inline(scalars: [i64; 4], ports: Ranges) -> Self {
        let rest = Entries::NONE;
        Self {
            scalars,
            ports,
            rest,
        }
    }

    /// Whether [`Self::inline_scalars`] and [`Self::inline_ports`] are all there is.
    #[inline]
    pub(crate) fn is_inline(&self) -> bool {
        self.rest.is_empty()
    }

    /// The other entries, with a shared volume once.
    #[inline]
    pub(crate) fn others(&self) -> impl Iterator<Item = &Resource> {
        let rest = self.rest.as_slice().iter();
        rest.flat_map(|entry| repeat_n(&entry.resource, entry.physical_copies() as usize))
    }

    /// Starts loading the part that is not inline, as far as `depth` pointers in.
    #[inline]
    pub(crate) fn prefetch(&self, depth: usize) {
        self.rest.prefetch(depth);
    }

    /// The whole inline part, and those other entries for which `keep` is true.
    #[inline]
    pub(crate) fn filter_others(&self, keep: impl Fn(&Resource) -> bool) -> Self {
        Self {
            scalars: self.scalars,
            ports: self.ports.clone(),
            rest: self.rest.filter(keep),
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> + '_ {
        self.inline()
            .map(Entry::one)
            .chain(self.rest.as_slice().iter().cloned())
    }

    /// `change` must keep whole disks whole, or their copies would be lost.
    pub(super) fn map(&self, change: impl Fn(&Resource) -> Resource) -> Self {
        let changed = |entry: Entry| Entry {
            resource: change(&entry.resource),
            ..entry
        };
        Self::from_entries(self.entries().map(changed))
    }

    fn inline(&self) -> impl Iterator<Item = Resource> + '_ {
        let scalars = (0..).zip(self.scalars).filter(|(_, millis)| *millis > 0);
        let scalars =
            scalars.map(|(slot, millis)| (Name::Inline(slot), Scalar::from_millis(millis).into()));
        let ports = (!self.ports.is_empty()).then(|| (Name::Ports, self.ports.clone().into()));
        scalars.chain(ports).map(|(name, value)| Resource {
            name,
            value,
            metadata: None,
        })
    }

    #[inline]
    fn named(&self, name: &str) -> impl Iterator<Item = &Entry> {
        self.rest
            .as_slice()
            .iter()
            .filter(move |entry| entry.resource.name() == name)
    }

    #[inline]
    fn from_rest(rest: Entries) -> Self {
        Self {
            rest,
            ..Self::new()
        }
    }

    fn from_entries(entries: impl IntoIterator<Item = Entry>) -> Self {
        let (mut scalars, mut ports, mut rest) = ([0_i64; 4], Vec::new(), Vec::new());
        for entry in entries {
            let Resource {
                name,
                value,
                metadata,
            } = &entry.resource;
            match (name, value, metadata) {
                (Name::Inline(slot), Value::Scalar(amount), None) => {
                    let sum = &mut scalars[usize::from(*slot)];
                    *sum = sum.saturating_add(amount.millis());
                }
                (Name::Ports, Value::Ranges(ranges), None) => ports.extend(ranges.iter()),
                _ if value.is_empty() => {}
                _ => rest.push(entry),
            }
        }
        Self {
            scalars,
            ports: ports.into_iter().collect(),
            rest: Entries::new(rest),
        }
    }
}

impl Clone for Resources {
    // As a call, it would build the copy on the stack for its caller to move.
    #[inline(always)]
    fn clone(&self) -> Self {
        Self {
            scalars: self.scalars,
            ports: self.ports.clone(),
            rest: self.rest.clone(),
        }
    }
}

impl std::hash::Hash for Resources {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.scalars, &self.ports).hash(state);
        self.others()
            .for_each(|entry| (entry.name(), entry.scalar()).hash(state));
    }
}

impl AddAssign<&Resources> for Resources {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.scalars =
            std::array::from_fn(|slot| self.scalars[slot].saturating_add(other.scalars[slot]));
        if !other.ports.is_empty() {
            self.ports = self.ports.union(&other.ports);
        }
        if !other.rest.is_empty() {
            self.rest.add(&other.rest);
        }
    }
}

impl SubAssign<&Resources> for Resources {
    #[inline]
    fn sub_assign(&mut self, other: &Self) {
        self.scalars =
            std::array::from_fn(|slot| (self.scalars[slot] - other.scalars[slot]).max(0));
        if !other.ports.is_empty() {
            self.ports = self.ports.difference(&other.ports);
        }
        if !other.rest.is_empty() {
            self.rest.subtract(&other.rest);
        }
    }
}

impl Add for &Resources {
    type Output = Resources;

    #[inline]
    fn add(self, other: Self) -> Resources {
        let mut sum = self.clone();
        sum += other;
        sum
    }
}

impl Sub for &Resources {
    type Output = Resources;

    #[inline]
    fn sub(self, other: Self) -> Resources {
        let mut left = self.clone();
        left -= other;
        left
    }
}

impl<'a> Sum<&'a Resources> for Resources {
    fn sum<I: Iterator<Item = &'a Self>>(bags: I) -> Self {
        Self::from_entries(bags.flat_map(Self::entries))
    }
}

impl From<Resource> for Resources {
    fn from(resource: Resource) -> Self {
        Self::from_entries([Entry::one(resource)])
    }
}

impl FromIterator<Resource> for Resources {
    fn from_iter<I: IntoIterator<Item = Resource>>(resources: I) -> Self {
        Self::from_entries(resources.into_iter().map(Entry::one))
    }
}

const _: () = assert!(
    size_of::<Resources>() <= 64,
    "a bag should fit one cache line"
);
