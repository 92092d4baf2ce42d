//! Values by serial number, in flat arrays that snapshots share.
//!
//! Serials only rise, so they are kept in **pages** of 32. Adding a value copies the newest page.
//! Removing one only clears its bit, and two snapshots are compared by their bits. So neither a
//! release nor a scan reads the holds that have not changed.

use std::sync::Arc;

use super::trie::Trie;
use crate::index::ones;
use crate::prefetch::{prefetch_all, prefetch_counted};

const PAGE_SIZE: u64 = u32::BITS as u64;

/// A page is copied without its removed values once it stores this many times as many as are left.
const MOST_STORED_PER_LIVE: u32 = 4;

#[derive(Debug, Clone)]
struct Page<T> {
    /// One for each bit of `stored`, in order.
    values: Arc<[T]>,
    stored: u32,
    /// Those of them that have not been removed.
    live: u32,
}

impl<T> PartialEq for Page<T> {
    fn eq(&self, other: &Self) -> bool {
        self.live == other.live && Arc::ptr_eq(&self.values, &other.values)
    }
}

impl<T: Clone> Page<T> {
    #[inline]
    fn new(live: u32, mut value_at: impl FnMut(usize) -> T) -> Self {
        let mut places = ones(live.into());
        // A range has a length that `Arc` trusts, so the values are written straight into place.
        let values = (0..live.count_ones()).map(|_| value_at(places.next().unwrap_or_default()));
        Self {
            values: values.collect(),
            stored: live,
            live,
        }
    }

    /// Only for a place that is stored.
    #[inline]
    fn at(&self, place: usize) -> &T {
        let earlier = self.stored & ((1 << place) - 1);
        &self.values[earlier.count_ones() as usize]
    }

    /// The values at these places, each with its serial number.
    #[inline]
    fn entries(&self, number: u64, places: u32) -> impl Iterator<Item = (u64, &T)> {
        ones(places.into()).map(move |place| (number * PAGE_SIZE + place as u64, self.at(place)))
    }
}

#[derive(Debug, Clone)]
pub(super) struct Pages<T> {
    newest_number: u64,
    /// A page without values is never kept.
    newest: Option<Page<T>>,
    older: Trie<Page<T>>,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self {
            newest_number: 0,
            newest: None,
            older: Trie::Empty,
        }
    }
}

/// The number of a serial's page, and its place there.
#[inline]
fn locate(serial: u64) -> (u64, usize) {
    (serial / PAGE_SIZE, (serial % PAGE_SIZE) as usize)
}

impl<T: Clone + PartialEq> Pages<T> {
    #[inline]
    fn page(&self, number: u64) -> Option<&Page<T>> {
        match number == self.newest_number {
            true => self.newest.as_ref(),
            false => self.older.get(number).next(),
        }
    }

    fn set_page(&mut self, number: u64, page: Option<Page<T>>) {
        if number < self.newest_number {
            self.older.remove(number, |_| true);
            return page
                .into_iter()
                .for_each(|page| self.older.insert(number, page));
        }
        let replaced = std::mem::replace(&mut self.newest, page);
        if let Some(full) = replaced.filter(|_| number > self.newest_number) {
            self.older.insert(self.newest_number, full);
        }
        self.newest_number = number;
    }

    #[inline]
    pub(super) fn get(&self, serial: u64) -> Option<&T> {
        let (number, place) = locate(serial);
        let page = self.page(number)?;
        (page.live >> place & 1 == 1).then(|| page.at(place))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let older = self.older.iter().map(|(number, page)| (*number, page));
        let newest = self.newest.iter().map(|page| (self.newest_number, page));
        older
            .chain(newest)
            .flat_map(|(number, page)| page.entries(number, page.live))
    }

    /// Puts values at the serials from `first` on, in place of any that are there.
    #[inline]
    pub(super) fn insert(&mut self, first: u64, mut values: impl ExactSizeIterator<Item = T>) {
        let mut serial = first;
        while values.len() > 0 {
            let (number, from) = locate(serial);
            let count = values.len().min(PAGE_SIZE as usize - from);
            let added = u32::MAX >> (PAGE_SIZE as usize - count) << from;
            let old = self.page(number);
            let page = Page::new(added | old.map_or(0, |old| old.live), |place| {
                match old.filter(|_| added >> place & 1 == 0) {
                    Some(old) => old.at(place).clone(),
                    None => values
                        .next()
                        .expect("there is a value for each added place"),
                }
            });
            self.set_page(number, Some(page));
            serial += count as u64;
        }
    }

    pub(super) fn remove(&mut self, serial: u64) -> Option<T> {
        let removed = self.get(serial)?.clone();
        let (number, place) = locate(serial);
        let old = self.page(number)?;
        let live = old.live & !(1 << place);
        let is_sparse = live.count_ones() * MOST_STORED_PER_LIVE <= old.stored.count_ones();
        let page = (live != 0).then(|| match is_sparse {
            true => Page::new(live, |place| old.at(place).clone()),
            false => Page {
                live,
                ..old.clone()
            },
        });
        self.set_page(number, page);
        Some(removed)
    }

    /// Visits the values that `other` lacks. Unless they `may_differ`, two with one serial count as the same unread.
    #[inline]
    pub(super) fn each_not_in(
        &self,
        other: &Self,
        may_differ: bool,
        mut visit: impl FnMut(u64, &T),
    ) {
        let mut compare = |number: u64, ours: &Page<T>| {
            let theirs = other.page(number);
            let mut same = theirs.map_or(0, |theirs| theirs.live & ours.live);
            if let Some(theirs) = theirs.filter(|_| may_differ) {
                let changed = ones(same.into()).filter(|&place| ours.at(place) != theirs.at(place));
                changed.for_each(|place| same &= !(1 << place));
            }
            let lacking = ours.entries(number, ours.live & !same);
            lacking.for_each(|(serial, value)| visit(serial, value));
        };
        self.older.each_not_in(&other.older, &mut compare);
        if let Some(newest) = &self.newest {
            compare(self.newest_number, newest);
        }
    }

    /// Starts loading the newest page, and the way to the others.
    #[inline]
    pub(super) fn prefetch(&self) {
        if let Some(newest) = &self.newest {
            prefetch_counted(&newest.values);
            prefetch_all(&newest.values);
        }
        self.older.prefetch_root();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::seq::IteratorRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;

    type Plain = BTreeMap<u64, u32>;

    fn not_in(ours: &Pages<u32>, theirs: &Pages<u32>, may_differ: bool) -> Plain {
        let mut lacking = Plain::new();
        ours.each_not_in(theirs, may_differ, |serial, &value| {
            assert_eq!(lacking.insert(serial, value), None);
        });
        lacking
    }

    fn plain_not_in(ours: &Plain, theirs: &Plain) -> Plain {
        let mut lacking = ours.clone();
        lacking.retain(|serial, value| theirs.get(serial) != Some(value));
        lacking
    }

    #[test]
    fn behaves_as_a_map_and_finds_what_differs_from_an_earlier_copy() {
        for seed in 0..10 {
            println!("seed {seed}");
            let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
            let (mut pages, mut plain, mut next) = (Pages::default(), Plain::new(), 0);
            for step in 0..150 {
                let (before, plain_before) = (pages.clone(), plain.clone());
                let mut has_replaced = false;
                for _ in 0..random.random_range(0..8) {
                    let known = plain.keys().copied().choose(&mut random);
                    match (random.random_range(0..10), known) {
                        (0..7, Some(serial)) => {
                            assert_eq!(pages.remove(serial), plain.remove(&serial));
                            assert_eq!(pages.remove(serial), None);
                        }
                        (7, Some(serial)) => {
                            pages.insert(serial, [step].into_iter());
                            plain.insert(serial, step);
                            has_replaced = true;
                        }
                        _ => {
                            let count = random.random_range(1..=1 + seed * seed);
                            pages.insert(next, vec![step; count as usize].into_iter());
                            plain.extend((next..next + count).map(|serial| (serial, step)));
                            next += count;
                        }
                    }
                }
                let all: Plain = pages
                    .iter()
                    .map(|(serial, &value)| (serial, value))
                    .collect();
                assert_eq!(all, plain);
                assert_eq!(
                    not_in(&pages, &before, has_replaced),
                    plain_not_in(&plain, &plain_before)
                );
                assert_eq!(
                    not_in(&before, &pages, has_replaced),
                    plain_not_in(&plain_before, &plain)
                );
            }
        }
    }

    #[test]
    fn one_long_lived_value_does_not_keep_those_of_its_page() {
        let shared = Arc::new(());
        let mut pages = Pages::default();
        pages.insert(0, vec![Arc::clone(&shared); 32].into_iter());
        (1..32).for_each(|serial| drop(pages.remove(serial)));
        assert!(Arc::strong_count(&shared) <= 1 + MOST_STORED_PER_LIVE as usize);
    }
}
