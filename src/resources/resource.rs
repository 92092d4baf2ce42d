//! One entry of a bag.

use std::cmp::Ordering;
use std::sync::Arc;

use super::name::Name;
use super::{Disk, Persistence, Reservation, ResourceBuilder, ResourceError, Role, Scalar, Value};

/// Everything about an entry other than its name and value.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Metadata {
    pub(super) reservations: Vec<Reservation>,
    pub(super) disk: Option<Disk>,
    pub(super) revocable: bool,
    pub(super) shared: bool,
    pub(super) provider: Option<Arc<str>>,
    pub(super) allocation_role: Option<Role>,
}

impl Metadata {
    /// `None` when it says nothing, so that a bare entry has one form only.
    pub(super) fn pack(self) -> Option<Arc<Self>> {
        (self != Self::default()).then(|| Arc::new(self))
    }

    fn identity(&self) -> impl Ord + '_ {
        let disk = self.disk.as_ref().map(Disk::identity);
        let flags = (self.revocable, self.shared);
        (
            flags,
            &self.reservations,
            disk,
            &self.provider,
            &self.allocation_role,
        )
    }
}

/// One valid entry: a name, a value, and perhaps reservations, disk details and flags.
///
/// Cloning takes constant time. As in Mesos, `==` ignores how a volume is mounted and who created it.
#[derive(Clone)]
pub struct Resource {
    pub(super) name: Name,
    pub(super) value: Value,
    pub(super) metadata: Option<Arc<Metadata>>,
}

impl Resource {
    /// An entry with no metadata.
    ///
    /// # Errors
    /// Refuses an empty name, a negative amount, and anything past a [limit](crate::limits).
    pub fn new(name: &str, value: impl Into<Value>) -> Result<Self, ResourceError> {
        Self::builder(name, value).build()
    }

    /// Starts an entry that has metadata.
    pub fn builder(name: &str, value: impl Into<Value>) -> ResourceBuilder {
        ResourceBuilder::new(Name::new(name), value.into(), Metadata::default())
    }

    /// Starts an entry from this one.
    pub fn to_builder(&self) -> ResourceBuilder {
        ResourceBuilder::new(self.name.clone(), self.value.clone(), self.unpacked())
    }

    /// The name, such as `cpus`.
    #[inline]
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// How much there is.
    #[inline]
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The amount, if the value is a scalar.
    #[inline]
    pub fn scalar(&self) -> Option<Scalar> {
        self.value.as_scalar()
    }

    /// The reservation stack, bottom first. Empty if unreserved.
    #[inline]
    pub fn reservations(&self) -> &[Reservation] {
        self.metadata
            .as_ref()
            .map_or(&[], |metadata| &metadata.reservations)
    }

    /// The role of the top reservation.
    #[inline]
    pub fn reservation_role(&self) -> Option<&Role> {
        self.reservations().last().map(Reservation::role)
    }

    /// The disk details.
    pub fn disk(&self) -> Option<&Disk> {
        self.metadata.as_ref()?.disk.as_ref()
    }

    /// The id of the resource provider that it comes from.
    pub fn provider(&self) -> Option<&str> {
        self.metadata.as_ref()?.provider.as_deref()
    }

    /// The role that it is marked as held under.
    pub fn allocation_role(&self) -> Option<&Role> {
        self.metadata.as_ref()?.allocation_role.as_ref()
    }

    /// Whether the agent may take it back at any time.
    #[inline]
    pub fn is_revocable(&self) -> bool {
        self.metadata
            .as_ref()
            .is_some_and(|metadata| metadata.revocable)
    }

    /// Whether it is a volume that several tasks can use at once.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.metadata
            .as_ref()
            .is_some_and(|metadata| metadata.shared)
    }

    /// Whether it is a scalar that is neither reserved nor revocable.
    pub fn is_plain(&self) -> bool {
        self.scalar().is_some() && self.reservations().is_empty() && !self.is_revocable()
    }

    /// Whether it is a persistent volume.
    pub fn is_volume(&self) -> bool {
        self.persistence().is_some()
    }

    /// Whether it has more than one level of reservation.
    pub fn is_refined(&self) -> bool {
        self.reservations().len() > 1
    }

    /// Whether it is a scalar that can be cut to a smaller amount. Volumes and whole disks cannot.
    pub fn is_choppable(&self) -> bool {
        self.scalar().is_some() && self.is_divisible()
    }

    /// The same entry with `amount` as its value. A negative amount counts as zero.
    #[must_use]
    pub fn with_amount(&self, amount: Scalar) -> Self {
        Self {
            value: Value::Scalar(amount.max(Scalar::ZERO)),
            ..self.clone()
        }
    }

    /// The same entry with one level of reservation less, if it has any.
    #[must_use]
    pub fn without_top_reservation(&self) -> Self {
        self.edited(|metadata| drop(metadata.reservations.pop()))
    }

    /// The disk space under a volume: what destroying the volume leaves.
    #[must_use]
    pub fn bare(&self) -> Self {
        self.edited(|metadata| {
            let source = metadata.disk.as_ref().and_then(Disk::source).cloned();
            metadata.disk = source.map(|source| Disk::default().with_source(source));
            metadata.shared = false;
        })
    }

    /// The same name and metadata, with the value of `other`.
    pub(crate) fn with_value_of(&self, other: &Self) -> Self {
        Self {
            value: other.value.clone(),
            ..self.clone()
        }
    }

    /// The place of its name among those that a bag holds inline.
    #[inline]
    pub(crate) fn inline_slot(&self) -> Option<usize> {
        match self.name {
            Name::Inline(slot) => Some(slot.into()),
            Name::Ports | Name::Other(_) => None,
        }
    }

    pub(crate) fn with_ranges(&self, ranges: super::Ranges) -> Self {
        Self {
            value: ranges.into(),
            ..self.clone()
        }
    }

    pub(super) fn persistence(&self) -> Option<&Persistence> {
        self.disk()?.persistence()
    }

    pub(super) fn is_divisible(&self) -> bool {
        self.disk().is_none_or(Disk::is_divisible)
    }

    fn unpacked(&self) -> Metadata {
        self.metadata.as_deref().cloned().unwrap_or_default()
    }

    /// `edit` must keep the entry valid.
    pub(super) fn edited(&self, edit: impl FnOnce(&mut Metadata)) -> Self {
        let mut metadata = self.unpacked();
        edit(&mut metadata);
        Self {
            name: self.name.clone(),
            value: self.value.clone(),
            metadata: metadata.pack(),
        }
    }

    /// The order of a bag. Entries that compare equal here add to and subtract from each other.
    pub(super) fn cmp_slot(&self, other: &Self) -> Ordering {
        let by_name = (&self.name, self.value.kind()).cmp(&(&other.name, other.value.kind()));
        by_name
            .then_with(|| match (&self.metadata, &other.metadata) {
                (Some(a), Some(b)) if !Arc::ptr_eq(a, b) => a.identity().cmp(&b.identity()),
                (a, b) => a.is_some().cmp(&b.is_some()),
            })
            .then_with(|| {
                if self.is_divisible() {
                    Ordering::Equal
                } else {
                    self.value.cmp(&other.value)
                }
            })
    }
}

impl PartialEq for Resource {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value && self.cmp_slot(other).is_eq()
    }
}

impl Eq for Resource {}
