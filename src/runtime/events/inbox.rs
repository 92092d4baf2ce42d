//! The receiver of events, which puts offers and rescinds in order.
//!
//! A round pushes its offers only after it has committed them, so a rescind can get into the queue
//! before its offer. The receiver sorts that out: each rescind names the round of its offer, and
//! if that round has not been handed over yet, the offer and the rescind cancel. A gang that has
//! lost an offer that way, or in its commit, is not handed over at all.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::stream::{Message, count_drops};
use super::{Batch, Closed, Event, Stream};
use crate::agent::{Notice, OfferId, RequestId};
use crate::sync::atomic::Ordering::AcqRel;
use crate::sync::block_on;

/// The receiver's own state.
#[derive(Default)]
struct Inbox {
    /// Every offer of a round up to this one has been handed over, or cancelled.
    last_round: u64,
    /// Rescinded offers that have yet to come out of the queue.
    never_shown: HashSet<OfferId>,
    /// The offers of broken gangs that were left out, whose rescinds must be too.
    withheld: HashSet<OfferId>,
    closed: Option<Closed>,
}

impl Inbox {
    /// `None` if there is nothing to hand over yet.
    fn take(&mut self, stream: &Stream) -> Option<Result<Batch, Closed>> {
        let (shown_through, mut batch, mut taken) = (self.last_round, Batch::default(), 0);
        let mut with_gangs = Vec::new();
        while self.closed.is_none()
            && let Some(message) = stream.queue.pop()
        {
            match message {
                Message::Round {
                    number,
                    chunks,
                    has_gangs,
                } => {
                    with_gangs.extend(
                        has_gangs.then(|| batch.chunks.len()..batch.chunks.len() + chunks.len()),
                    );
                    self.last_round = number;
                    taken += chunks.iter().map(Vec::len).sum::<usize>();
                    batch.chunks.extend(chunks);
                }
                Message::Notices(notices) => {
                    taken += notices.len();
                    stream.unread_drops.fetch_sub(count_drops(&notices), AcqRel);
                    let shown = notices
                        .into_iter()
                        .filter_map(|each| self.admit(each, shown_through));
                    batch.chunks.push(shown.collect());
                }
                Message::Closed(cause) => self.closed = Some(cause),
            }
        }
        if taken > 0 && stream.backlog.fetch_sub(taken, AcqRel) > stream.max_backlog {
            stream.poke();
        }
        self.cancel_rescinded(&mut batch);
        with_gangs
            .into_iter()
            .for_each(|chunks| self.withhold_broken_gangs(&mut batch, chunks));
        batch.chunks.retain(|chunk| !chunk.is_empty());
        if batch.is_empty() {
            self.closed.clone().map(Err)
        } else {
            Some(Ok(batch))
        }
    }

    fn admit(&mut self, notice: Notice, shown_through: u64) -> Option<Event> {
        let (round, offer, event) = match notice {
            Notice::Dropped(dropped) => return Some(Event::OperationDropped(*dropped)),
            Notice::Copies(..) => return None,
            Notice::Rescind { round, rescind } => (round, rescind.offer, Event::Rescind(rescind)),
            Notice::InverseRescind { round, rescind } => {
                (round, rescind.offer.0, Event::InverseRescind(rescind))
            }
        };
        if round > shown_through {
            self.never_shown.insert(offer);
            return None;
        }
        (self.withheld.is_empty() || !self.withheld.remove(&offer)).then_some(event)
    }

    /// `chunks` are those of one round. The next round rescinds what is left of such a gang.
    fn withhold_broken_gangs(&mut self, batch: &mut Batch, chunks: Range<usize>) {
        let gang_of = |event: &Event| {
            let Event::Offer(offer) = event else {
                return None;
            };
            let (request, copies) = offer.contents.as_ref()?.requests().next()?;
            Some((offer.id(), request.id, request.gang_size?, copies))
        };
        let mut missing: HashMap<RequestId, u32> = HashMap::new();
        for (_, gang, size, copies) in batch.chunks[chunks.clone()]
            .iter()
            .flatten()
            .filter_map(gang_of)
        {
            *missing.entry(gang).or_insert(size) -= copies;
        }
        for chunk in &mut batch.chunks[chunks] {
            chunk.retain(|event| {
                gang_of(event).is_none_or(|(offer, gang, ..)| {
                    missing[&gang] == 0 || !self.withheld.insert(offer)
                })
            });
        }
    }

    fn cancel_rescinded(&mut self, batch: &mut Batch) {
        for chunk in &mut batch.chunks {
            if self.never_shown.is_empty() {
                return;
            }
            chunk.retain(|event| match event {
                Event::Offer(offer) => !self.never_shown.remove(&offer.id()),
                Event::InverseOffer(offer) => !self.never_shown.remove(&offer.id.0),
                _ => true,
            });
        }
    }
}

/// The receiver of an allocator's events. There is only one, so that they have one order.
///
/// Each call returns everything that is waiting. An offer that is rescinded while it waits is
/// left out, and so is its rescind. A gang's offers come in one batch, all or none. While the receiver is [too far behind](crate::Config::max_backlog),
/// or once it is dropped, rounds make no offers.
pub struct Events {
    stream: Arc<Stream>,
    inbox: Inbox,
}

impl Events {
    pub(in crate::runtime) fn with_stream(max_backlog: usize) -> (Arc<Stream>, Self) {
        let stream = Arc::new(Stream::new(max_backlog));
        (
            Arc::clone(&stream),
            Self {
                stream,
                inbox: Inbox::default(),
            },
        )
    }

    /// Returns at once, with an empty batch if nothing is waiting.
    ///
    /// # Errors
    /// Once the stream has ended and every event has been returned.
    pub fn try_recv(&mut self) -> Result<Batch, Closed> {
        self.inbox
            .take(&self.stream)
            .unwrap_or_else(|| Ok(Batch::default()))
    }

    /// Blocks until there is at least one event.
    ///
    /// # Errors
    /// As [`Self::try_recv`].
    pub fn recv(&mut self) -> Result<Batch, Closed> {
        self.recv_until(None)
    }

    /// Blocks until there is at least one event, or returns an empty batch after `timeout`.
    ///
    /// # Errors
    /// As [`Self::try_recv`].
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Batch, Closed> {
        self.recv_until(Instant::now().checked_add(timeout))
    }

    /// Waits on any executor until there is at least one event. Cancelling it loses nothing.
    ///
    /// # Errors
    /// As [`Self::try_recv`].
    pub async fn recv_async(&mut self) -> Result<Batch, Closed> {
        std::future::poll_fn(|context| self.poll_recv(context)).await
    }

    /// For writing a future or a stream by hand. Only the waker of the last call is woken.
    pub fn poll_recv(&mut self, context: &mut Context<'_>) -> Poll<Result<Batch, Closed>> {
        self.poll(context.waker())
    }

    fn poll(&mut self, waker: &Waker) -> Poll<Result<Batch, Closed>> {
        self.stream
            .receiver
            .poll(waker, || self.inbox.take(&self.stream))
    }

    fn recv_until(&mut self, deadline: Option<Instant>) -> Result<Batch, Closed> {
        block_on(deadline, |waker| self.poll(waker)).unwrap_or_else(|| Ok(Batch::default()))
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.stream.abandoned.swap(true, AcqRel);
        // What is left in the queue would count against the limits for ever.
        self.inbox.take(&self.stream);
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("closed", &self.inbox.closed)
            .finish_non_exhaustive()
    }
}
