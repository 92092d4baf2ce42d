//! The one receiver of the allocator's events. It only sorts them: each stream writes its own.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::{mpsc, oneshot};

use super::context::Context;
use super::events;
use super::limits::MAX_OFFERS_PER_RECORD;
use super::link::Outgoing;
use crate::{Batch, Closed, Event, Events, FrameworkId, RescindCause};

pub(super) struct Router {
    events: Events,
    waiters: mpsc::UnboundedReceiver<oneshot::Sender<()>>,
}

/// Orders what the master sends after what the allocator has already said.
pub(super) struct Barrier(mpsc::UnboundedSender<oneshot::Sender<()>>);

impl Barrier {
    /// Blocks until the events of every call that has returned are routed, or the router has ended.
    pub(super) fn wait(&self) {
        let (waiter, routed) = oneshot::channel();
        if self.0.send(waiter).is_ok() {
            let _ = routed.blocking_recv();
        }
    }
}

impl Router {
    pub(super) fn new(events: Events) -> (Self, Barrier) {
        let (barrier, waiters) = mpsc::unbounded_channel();
        (Self { events, waiters }, Barrier(barrier))
    }

    pub(super) async fn run(mut self, context: Arc<Context>) -> Closed {
        loop {
            let (batch, waiter) = tokio::select! {
                batch = self.events.recv_async() => (batch, None),
                waiter = self.waiters.recv() => (self.events.try_recv(), waiter),
            };
            match batch {
                Ok(batch) => route(&context, batch),
                Err(closed) => return closed,
            }
            drop(waiter);
            // The allocator's stream is not tokio's, so it never makes this task give way.
            tokio::task::yield_now().await;
        }
    }
}

fn route(context: &Context, batch: Batch) {
    let mut queues: HashMap<FrameworkId, Vec<Outgoing>> = HashMap::default();
    for event in batch {
        let Event::Offer(offer) = event else {
            if let Some((framework, record)) = notice(context, event) {
                queues.entry(framework).or_default().push(record);
            }
            continue;
        };
        let queue = queues.entry(offer.framework()).or_default();
        match queue.last_mut() {
            Some(Outgoing::Offers(offers)) if offers.len() < MAX_OFFERS_PER_RECORD => {
                offers.push(offer);
            }
            _ => queue.push(Outgoing::Offers(vec![offer])),
        }
    }
    // Offers for a framework that has gone, or is going, end with its deactivation.
    for (handle, queue) in queues {
        if let Some(framework) = context.framework(handle) {
            framework.link.send_all(queue);
        }
    }
}

fn notice(context: &Context, event: Event) -> Option<(FrameworkId, Outgoing)> {
    // A stream's offers end with it, unannounced.
    let is_news = |cause| {
        use RescindCause::{FrameworkDeactivated, FrameworkRemoved};
        !matches!(cause, FrameworkDeactivated | FrameworkRemoved)
    };
    let (framework, record) = match event {
        Event::Rescind(ended) if is_news(ended.cause) => {
            (ended.framework, events::rescind(ended.offer))
        }
        Event::InverseRescind(ended) if is_news(ended.cause) => {
            (ended.framework, events::rescind_inverse(ended.offer))
        }
        Event::InverseOffer(offer) => {
            // If its maintenance has been called off since, a rescind is on its way.
            let agent = context.allocator.agent(offer.agent)?;
            agent.unavailability()?;
            let framework = context.framework(offer.framework)?;
            let record = events::inverse_offer(offer.id, &framework.id, &agent);
            (offer.framework, record)
        }
        Event::OperationDropped(dropped) => {
            tracing::warn!(agent = %dropped.agent, cause = ?dropped.cause, "an operation was dropped");
            return None;
        }
        _ => return None,
    };
    Some((framework, Outgoing::Record(record)))
}
