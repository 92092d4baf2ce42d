//! A table that gives equal values one index, for as long as anyone uses it.

use std::hash::Hash;
use std::ops::Index;
use std::sync::Arc;

use foldhash::HashMap;

use crate::index::{Slab, TableIndex};

#[derive(Debug, Clone)]
pub(crate) struct Interner<I, T> {
    /// Each value with its number of users.
    values: Slab<I, (Arc<T>, usize)>,
    indices: HashMap<Arc<T>, I>,
}

impl<I, T> Default for Interner<I, T> {
    fn default() -> Self {
        let (values, indices) = (Slab::default(), HashMap::default());
        Self { values, indices }
    }
}

impl<I: TableIndex, T: Clone + Eq + Hash> Interner<I, T> {
    /// Counts one more user of `value`.
    pub(crate) fn acquire(&mut self, value: &T) -> I {
        if let Some(&index) = self.indices.get(value) {
            self.values[index].1 += 1;
            return index;
        }
        let value = Arc::new(value.clone());
        let index = self.values.insert((Arc::clone(&value), 1));
        self.indices.insert(value, index);
        index
    }

    /// As that, for a value that is known by its index.
    pub(crate) fn share(&mut self, index: I) {
        self.values[index].1 += 1;
    }

    /// Counts one user fewer, and says whether that was the last.
    pub(crate) fn release(&mut self, index: I) -> bool {
        self.values[index].1 -= 1;
        let was_last = self.values[index].1 == 0;
        if was_last {
            self.indices.remove(&self.values.remove(index).0);
        }
        was_last
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &T> {
        self.indices.keys().map(|value| &**value)
    }
}

impl<I: TableIndex, T> Index<I> for Interner<I, T> {
    type Output = Arc<T>;

    #[inline]
    fn index(&self, index: I) -> &Arc<T> {
        &self.values[index].0
    }
}
