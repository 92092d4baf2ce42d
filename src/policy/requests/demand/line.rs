//! The line of overdue requests that want to save up for the same thing.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Instant;

use foldhash::HashMap;

use super::QueueIndex;
use crate::agent::{MemberIndex, RequestId};

/// A queue's place in a line, by its first request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) since: Instant,
    pub(super) request: RequestId,
    pub(super) queue: QueueIndex,
}

/// Each member stands in it with its highest priority, and the longest wait among those is first.
#[derive(Debug, Default)]
pub(super) struct Line {
    by_member: HashMap<MemberIndex, BTreeSet<(Reverse<i32>, Place)>>,
    /// The first of each member.
    heads: BTreeSet<Place>,
}

impl Line {
    pub(super) fn first(&self) -> Option<QueueIndex> {
        self.heads.first().map(|place| place.queue)
    }

    pub(super) fn first_of(&self, member: MemberIndex) -> Option<QueueIndex> {
        let (_, place) = self.by_member.get(&member)?.first()?;
        Some(place.queue)
    }

    pub(super) fn join(&mut self, member: MemberIndex, priority: i32, place: Place) {
        self.edit(member, |places| places.insert((Reverse(priority), place)));
    }

    pub(super) fn leave(&mut self, member: MemberIndex, priority: i32, place: Place) {
        self.edit(member, |places| places.remove(&(Reverse(priority), place)));
    }

    fn edit(
        &mut self,
        member: MemberIndex,
        edit: impl FnOnce(&mut BTreeSet<(Reverse<i32>, Place)>) -> bool,
    ) {
        let places = self.by_member.entry(member).or_default();
        if let Some((_, head)) = places.first() {
            self.heads.remove(head);
        }
        let has_changed = edit(places);
        debug_assert!(
            has_changed,
            "a queue joins once, and leaves from where it stood"
        );
        match places.first() {
            Some(&(_, head)) => _ = self.heads.insert(head),
            None => _ = self.by_member.remove(&member),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn priority_counts_within_a_member_and_the_wait_between_members() {
        let origin = Instant::now();
        let place = |number: u32| Place {
            since: origin + Duration::from_secs(number.into()),
            request: RequestId::NONE,
            queue: QueueIndex(number),
        };
        let mut line = Line::default();
        line.join(MemberIndex(0), 0, place(1));
        line.join(MemberIndex(1), 99, place(2));
        assert_eq!(line.first(), Some(QueueIndex(1)));
        line.join(MemberIndex(0), 5, place(3));
        assert_eq!(line.first(), Some(QueueIndex(2)));
        line.leave(MemberIndex(1), 99, place(2));
        assert_eq!(line.first(), Some(QueueIndex(3)));
    }
}
