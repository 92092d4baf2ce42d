//! The requests of one queue that have copies to deal, oldest first.

use std::collections::BTreeSet;

use crate::agent::RequestId;

/// Most queues have one, so the first is kept apart and costs no allocation.
#[derive(Debug, Default)]
pub(super) struct Waiting {
    first: Option<RequestId>,
    rest: BTreeSet<RequestId>,
}

impl Waiting {
    #[inline]
    pub(super) fn first(&self) -> Option<RequestId> {
        self.first
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = RequestId> {
        self.first.into_iter().chain(self.rest.iter().copied())
    }

    /// Returns false if it was there already.
    #[inline]
    pub(super) fn insert(&mut self, id: RequestId) -> bool {
        let Some(first) = self.first else {
            self.first = Some(id);
            return true;
        };
        self.first = Some(first.min(id));
        first != id && self.rest.insert(first.max(id))
    }

    /// Returns false if it was not there.
    #[inline]
    pub(super) fn remove(&mut self, id: RequestId) -> bool {
        if self.first != Some(id) {
            return self.rest.remove(&id);
        }
        self.first = self.rest.pop_first();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_is_first_in_whatever_order_they_come_and_go() {
        let id = |serial| RequestId {
            serial,
            ..RequestId::NONE
        };
        let mut waiting = Waiting::default();
        assert_eq!(
            [2, 1, 3, 1, 2].map(|serial| waiting.insert(id(serial))),
            [true, true, true, false, false]
        );
        assert!(waiting.iter().eq([1, 2, 3].map(id)));
        assert_eq!(
            [1, 1, 3].map(|serial| waiting.remove(id(serial))),
            [true, false, true]
        );
        assert!(waiting.iter().eq([id(2)]));
    }
}
