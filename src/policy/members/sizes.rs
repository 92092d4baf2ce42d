//! The sizes of some open offers, kept just well enough to tell whether another is any larger.

use smallvec::SmallVec;

use crate::resources::{Amounts, Resources};

/// The inline scalars and the sum of all others, as the bits of floats, which sort as those do.
type Size = [u32; 5];

/// With more than this, a new one is merged with the oldest.
const MOST_SIZES: usize = 4;

#[inline]
fn size_of(bag: &Resources) -> Size {
    if bag.is_inline() {
        let [cpus, mem, disk, gpus] = bag.inline_scalars();
        return [cpus, mem, disk, gpus, 0].map(|millis| (millis as f32).to_bits());
    }
    let amounts = Amounts::of(bag);
    let [cpus, mem, disk, gpus] = amounts.inline;
    let others = amounts.others().map(|(_, millis)| millis).sum();
    [cpus, mem, disk, gpus, others].map(|millis| (millis as f32).to_bits())
}

#[inline]
fn covers(larger: &Size, smaller: &Size) -> bool {
    larger
        .iter()
        .zip(smaller)
        .all(|(larger, smaller)| larger >= smaller)
}

/// None covers another.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sizes(SmallVec<[Size; 1]>);

impl Sizes {
    /// It covers every bag.
    pub(super) fn unlimited() -> Self {
        Self(SmallVec::from_buf([[u32::MAX; 5]]))
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn covers(&self, bag: &Resources) -> bool {
        let size = size_of(bag);
        self.0.iter().any(|each| covers(each, &size))
    }

    #[inline]
    pub(crate) fn add(&mut self, bag: &Resources) {
        self.add_size(size_of(bag));
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|&size| self.add_size(size));
    }

    #[inline]
    fn add_size(&mut self, size: Size) {
        if !self.0.iter().any(|each| covers(each, &size)) {
            self.add_larger(size);
        }
    }

    fn add_larger(&mut self, mut size: Size) {
        self.0.retain(|each| !covers(&size, each));
        if self.0.len() == MOST_SIZES {
            let oldest = self.0.remove(0);
            size = std::array::from_fn(|slot| size[slot].max(oldest[slot]));
            self.0.retain(|each| !covers(&size, each));
        }
        self.0.push(size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leftovers_of_two_kinds_do_not_add_up_to_a_useful_offer() {
        let bag = |text: &str| text.parse::<Resources>().unwrap();
        let mut sizes = Sizes::default();
        sizes.add(&bag("cpus:32"));
        sizes.add(&bag("mem:4096"));
        assert!(sizes.covers(&bag("cpus(web):8")) && sizes.covers(&bag("mem:4096")));
        assert!(!sizes.covers(&bag("cpus:1;mem:1")) && !sizes.covers(&bag("cpus:1;fpgas:1")));
    }
}
