//! Events in bulk.

use std::iter::Flatten;
use std::{slice, vec};

use super::{Event, Offer};
use crate::prefetch::prefetch_counted;

/// All the events that were waiting, in order.
#[derive(Debug, Clone, Default)]
pub struct Batch {
    /// As the round's jobs made them. Joining them would copy every offer.
    pub(super) chunks: Vec<Vec<Event>>,
}

impl Batch {
    /// How many events it has.
    pub fn len(&self) -> usize {
        self.chunks.iter().map(Vec::len).sum()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.chunks.iter().all(Vec::is_empty)
    }

    /// The events, in order.
    pub fn iter(&self) -> Flatten<slice::Iter<'_, Vec<Event>>> {
        self.chunks.iter().flatten()
    }

    /// Only the new offers.
    pub fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.iter().filter_map(|event| match event {
            Event::Offer(offer) => Some(offer),
            _ => None,
        })
    }

    /// The events in consecutive pieces, to share out among threads without copying them. Each
    /// converts back into a batch.
    pub fn into_chunks(self) -> Vec<Vec<Event>> {
        self.chunks
    }
}

impl From<Vec<Event>> for Batch {
    fn from(events: Vec<Event>) -> Self {
        Self {
            chunks: vec![events],
        }
    }
}

impl IntoIterator for Batch {
    type Item = Event;
    type IntoIter = IntoEvents;

    fn into_iter(self) -> IntoEvents {
        IntoEvents {
            chunk: vec::IntoIter::default(),
            later: self.chunks.into_iter(),
        }
    }
}

/// Takes the events out of a [`Batch`], in order.
///
/// It loads the agents of the next few offers into the cache, so reading or answering each offer
/// as it comes is faster than from a plain list.
#[derive(Debug)]
pub struct IntoEvents {
    chunk: vec::IntoIter<Event>,
    later: vec::IntoIter<Vec<Event>>,
}

impl Iterator for IntoEvents {
    type Item = Event;

    #[inline]
    fn next(&mut self) -> Option<Event> {
        const LOOK_AHEAD: usize = 4;
        while self.chunk.as_slice().is_empty() {
            self.chunk = self.later.next()?.into_iter();
        }
        if let Some(Event::Offer(offer)) = self.chunk.as_slice().get(LOOK_AHEAD) {
            prefetch_counted(&offer.agent);
            offer.snapshot.prefetch();
        }
        self.chunk.next()
    }
}

impl<'a> IntoIterator for &'a Batch {
    type Item = &'a Event;
    type IntoIter = Flatten<slice::Iter<'a, Vec<Event>>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
