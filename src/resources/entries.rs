//! The part of a bag that does not fit its inline slots.

use std::sync::Arc;

use smallvec::SmallVec;

use super::resource::Metadata;
use super::{Resource, Scalar};
use crate::prefetch::{prefetch, prefetch_counted};

/// A resource that is not empty. Only volumes and whole disks, which never merge, have several copies.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) resource: Resource,
    pub(super) copies: u32,
}

impl Entry {
    pub(super) fn one(resource: Resource) -> Self {
        Self {
            resource,
            copies: 1,
        }
    }

    /// How many times it takes up space: all copies of a shared volume are the same bytes.
    pub(super) fn physical_copies(&self) -> u32 {
        if self.resource.is_shared() {
            1
        } else {
            self.copies
        }
    }

    pub(super) fn amount(&self) -> Option<Scalar> {
        let millis = self.resource.scalar()?.millis();
        Some(Scalar::from_millis(
            millis.saturating_mul(self.physical_copies().into()),
        ))
    }

    fn add(&mut self, same_slot: &[Self]) {
        if self.resource.is_divisible() {
            let values = same_slot.iter().map(|other| &other.resource.value);
            self.resource.value = self.resource.value.plus(values);
        } else {
            let copies = same_slot.iter().map(|other| other.copies);
            self.copies = copies.fold(self.copies, u32::saturating_add);
        }
    }

    /// Leaves `copies` at 0 if nothing remains.
    fn subtract(&mut self, other: &Self) {
        if self.resource.is_divisible() {
            self.resource.value = self.resource.value.minus(&other.resource.value);
            self.copies = u32::from(!self.resource.value.is_empty());
        } else {
            self.copies = self.copies.saturating_sub(other.copies);
        }
    }
}

/// Entries in the order of [`Resource::cmp_slot`], one per slot, copied on write. `None` when there
/// are none, so equal bags have equal forms.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Entries(Option<Arc<Vec<Entry>>>);

fn position(entries: &[Entry], wanted: &Entry) -> Option<usize> {
    entries
        .binary_search_by(|entry| entry.resource.cmp_slot(&wanted.resource))
        .ok()
}

fn sort(entries: &mut [Entry]) {
    entries.sort_by(|a, b| a.resource.cmp_slot(&b.resource));
}

impl Entries {
    pub(super) const NONE: Self = Self(None);

    fn from_canonical(entries: Vec<Entry>) -> Self {
        Self((!entries.is_empty()).then(|| Arc::new(entries)))
    }

    pub(super) fn new(mut entries: Vec<Entry>) -> Self {
        sort(&mut entries);
        let slots = entries.chunk_by(|a, b| a.resource.cmp_slot(&b.resource).is_eq());
        let merged = slots.map(|slot| {
            let mut sum = slot[0].clone();
            if slot.len() > 1 {
                sum.add(&slot[1..]);
            }
            sum
        });
        Self::from_canonical(merged.collect())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    #[inline]
    pub(super) fn as_slice(&self) -> &[Entry] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }

    #[inline]
    pub(super) fn prefetch(&self, depth: usize) {
        let Some(entries) = &self.0 else { return };
        if depth == 0 {
            return prefetch_counted(entries);
        }
        for entry in entries.iter().take(4) {
            if depth == 1 {
                prefetch(entry);
                continue;
            }
            match (depth, &entry.resource.metadata) {
                (2, Some(metadata)) => prefetch::<Metadata>(metadata),
                (_, Some(metadata)) => metadata.reservations.last().into_iter().for_each(prefetch),
                (_, None) => {}
            }
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        let Some(entries) = &mut self.0 else {
            return self.clone_from(other);
        };
        let entries = Arc::make_mut(entries);
        let sorted = entries.len();
        for added in other.as_slice() {
            match position(&entries[..sorted], added) {
                Some(index) => entries[index].add(std::slice::from_ref(added)),
                None => entries.push(added.clone()),
            }
        }
        if entries.len() > sorted {
            // Two sorted runs, which the stable sort merges in linear time.
            sort(entries);
        }
    }

    pub(super) fn subtract(&mut self, other: &Self) {
        if self == other {
            return self.0 = None;
        }
        let matches: SmallVec<[_; 8]> = self.matches(other).collect();
        let Some(entries) = self.0.as_mut().filter(|_| !matches.is_empty()) else {
            return;
        };
        let entries = Arc::make_mut(entries);
        for &(own, taken) in &matches {
            entries[own].subtract(&other.as_slice()[taken]);
        }
        if matches.iter().any(|&(own, _)| entries[own].copies == 0) {
            entries.retain(|entry| entry.copies > 0);
            self.0.take_if(|entries| entries.is_empty());
        }
    }

    /// The index on each side of every slot that both have. It walks the shorter side.
    fn matches<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (usize, usize)> + 'a {
        let (own, other) = (self.as_slice(), other.as_slice());
        (0..own.len().min(other.len())).filter_map(move |index| {
            if own.len() <= other.len() {
                Some((index, position(other, &own[index])?))
            } else {
                Some((position(own, &other[index])?, index))
            }
        })
    }

    pub(super) fn contains(&self, other: &Self) -> bool {
        let entries = self.as_slice();
        other.as_slice().iter().all(|wanted| {
            position(entries, wanted)
                .map(|index| &entries[index])
                .is_some_and(|own| {
                    own.copies >= wanted.copies
                        && own.resource.value.contains(&wanted.resource.value)
                })
        })
    }

    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.matches(other).any(|(own, wanted)| {
            let wanted = &other.as_slice()[wanted].resource.value;
            self.as_slice()[own].resource.value.intersects(wanted)
        })
    }

    /// Shares the allocation if everything is kept.
    #[inline]
    pub(super) fn filter(&self, keep: impl Fn(&Resource) -> bool) -> Self {
        let entries = self.as_slice();
        let Some(dropped) = entries.iter().position(|entry| !keep(&entry.resource)) else {
            return self.clone();
        };
        let mut later = entries[dropped + 1..]
            .iter()
            .filter(|entry| keep(&entry.resource))
            .peekable();
        if dropped == 0 && later.peek().is_none() {
            return Self::NONE;
        }
        Self::from_canonical(entries[..dropped].iter().chain(later).cloned().collect())
    }
}
