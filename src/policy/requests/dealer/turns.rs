//! The order of one member's queues in a round.
//!
//! The highest priority goes first, and then the oldest request. While some earmark has a start, the
//! shortest goes before the oldest. That is backfill, and it does not pass whoever saves up or is next to.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Bound;
use std::time::Duration;

use crate::agent::RequestId;
use crate::policy::requests::Waiting;
use crate::policy::requests::demand::{ParkedPlace, QueueIndex};

type Place = (Reverse<i32>, Duration, RequestId, QueueIndex);

#[derive(Debug, Default)]
pub(super) struct Turns {
    places: BinaryHeap<Reverse<Place>>,
    /// The earmarks' count of changes when the places were worked out.
    start_changes: u64,
    /// Where to go on among the member's parked queues, if any of the rest might be served.
    pub(super) parked_from: Option<Bound<ParkedPlace>>,
}

fn place(index: QueueIndex, first: RequestId, waiting: &Waiting) -> Reverse<Place> {
    let queue = &waiting.demand.queues[index];
    let is_next_to_save_up = || {
        let member = queue.member();
        waiting.earmarks.saved_by(member).is_none()
            && waiting.demand.first_in_line_of(member) == Some(index)
    };
    let backfills = waiting.earmarks.has_any_start()
        && waiting.earmarks.count_of(first) == 0
        && !is_next_to_save_up();
    let duration = match backfills {
        true => queue.kind.duration.unwrap_or(Duration::MAX),
        false => Duration::ZERO,
    };
    Reverse((Reverse(queue.kind.priority), duration, first, index))
}

impl Turns {
    pub(super) fn is_empty(&self) -> bool {
        self.places.is_empty() && self.parked_from.is_none()
    }

    pub(super) fn push(&mut self, queue: QueueIndex, first: RequestId, waiting: &Waiting) {
        if self.places.is_empty() {
            self.start_changes = waiting.earmarks.start_changes;
        }
        self.places.push(place(queue, first, waiting));
    }

    pub(super) fn peek(&self) -> Option<QueueIndex> {
        self.places.peek().map(|&Reverse((.., queue))| queue)
    }

    pub(super) fn pop(&mut self, waiting: &Waiting) -> Option<QueueIndex> {
        if self.start_changes != waiting.earmarks.start_changes {
            self.start_changes = waiting.earmarks.start_changes;
            let again = |Reverse((.., first, queue)): Reverse<Place>| place(queue, first, waiting);
            self.places = self.places.drain().map(again).collect();
        }
        self.places.pop().map(|Reverse((.., queue))| queue)
    }
}
