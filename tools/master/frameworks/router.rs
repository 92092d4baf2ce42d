//! The one receiver of an allocator's events.
//!
//! While it is behind, rounds make no offers to anyone. So it only sorts events into each
//! framework's queue, and each connection encodes its own.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::mpsc;

use super::leader::{FlushRequest, Leader};
use crate::master::error::MasterError;
use crate::master::limits::MAX_OFFERS_PER_RECORD;
use crate::master::simulation::workload::Workloads;
use crate::master::wire::convert;
use crate::master::wire::mesos::Id;
use crate::master::wire::outbox::Outgoing;
use crate::master::wire::scheduler::{self, InverseOffers, Rescind, RescindInverseOffer};
use apportion::{
    AgentSnapshot, Allocator, Batch, Event, Events, Eviction, FrameworkId, RescindCause,
};

/// Where a router says that its allocator has stopped unasked.
pub(crate) type Failures = mpsc::UnboundedSender<MasterError>;

/// Makes a leader of an allocator, and routes its events until it steps down.
pub(super) fn lead(
    (allocator, events): (Allocator, Events),
    workloads: &Arc<Workloads>,
    failures: &Failures,
) -> Result<Arc<Leader>, MasterError> {
    let (to_router, flush_requests) = mpsc::unbounded_channel();
    let leader = Arc::new(Leader::new(allocator, to_router)?);
    let router = Router {
        leader: Arc::clone(&leader),
        workloads: Arc::clone(workloads),
    };
    // A task of its own runs it, so that a panic is reported too.
    let (routing, failures) = (
        tokio::spawn(router.run(events, flush_requests)),
        failures.clone(),
    );
    tokio::spawn(async move {
        if let Err(error) = routing.await.map_err(MasterError::new).flatten() {
            let _ = failures.send(error);
        }
    });
    Ok(leader)
}

struct Router {
    leader: Arc<Leader>,
    workloads: Arc<Workloads>,
}

impl Router {
    async fn run(
        self,
        mut events: Events,
        mut flush_requests: mpsc::UnboundedReceiver<FlushRequest>,
    ) -> Result<(), MasterError> {
        loop {
            let (batch, flush_request) = tokio::select! {
                batch = events.recv_async() => (batch, None),
                request = flush_requests.recv() => (events.try_recv(), request),
            };
            match batch {
                Ok(batch) => self.route(batch),
                Err(_) if self.leader.has_stepped_down() => return Ok(()),
                Err(closed) => return Err(MasterError::new(closed)),
            }
            drop(flush_request);
            // The allocator's stream is not tokio's, so it never makes this task give way.
            tokio::task::yield_now().await;
        }
    }

    fn route(&self, batch: Batch) {
        let mut queues: HashMap<FrameworkId, Vec<Outgoing>> = HashMap::default();
        for event in batch {
            let Event::Offer(offer) = event else {
                if let Some((framework, notice)) = self.handle(event) {
                    queues.entry(framework).or_default().push(notice.into());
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
            if let Some(framework) = self.leader.framework(handle) {
                framework.workload.link.send_all(queue);
            }
        }
    }

    /// Acts on an event other than an offer, and returns what a framework is to be told of it.
    fn handle(&self, event: Event) -> Option<(FrameworkId, scheduler::Event)> {
        // A stream's offers end with it, unannounced.
        let is_news = |cause| {
            use RescindCause::{FrameworkDeactivated, FrameworkRemoved};
            !matches!(cause, FrameworkDeactivated | FrameworkRemoved)
        };
        match event {
            Event::Rescind(ended) if is_news(ended.cause) => {
                let offer_id = Id::new(ended.offer);
                Some((ended.framework, Rescind { offer_id }.into()))
            }
            Event::InverseRescind(ended) if is_news(ended.cause) => {
                let inverse_offer_id = Id::new(ended.offer);
                Some((
                    ended.framework,
                    RescindInverseOffer { inverse_offer_id }.into(),
                ))
            }
            Event::InverseOffer(offer) => {
                let agent = self.leader.allocator.agent(offer.agent)?;
                let framework = self.leader.framework(offer.framework)?;
                // If its maintenance has been called off since, a rescind is on its way.
                let inverse_offers =
                    vec![convert::inverse_offer(offer.id, framework.id(), &agent)?];
                Some((offer.framework, InverseOffers { inverse_offers }.into()))
            }
            Event::Eviction(eviction) => {
                self.evict(eviction);
                None
            }
            Event::OperationDropped(dropped) => {
                tracing::warn!(agent = %dropped.agent, cause = ?dropped.cause, "an operation was dropped");
                None
            }
            _ => None,
        }
    }

    /// The allocator only asks. The task's agent has to end it, and its hold is then released,
    /// which gives the room to the request. A task that has ended meanwhile needs nothing.
    fn evict(&self, eviction: Eviction) {
        let agent = self.leader.allocator.agent(eviction.agent);
        let mut holds = agent.iter().flat_map(AgentSnapshot::holds);
        if let Some(hold) = holds.find(|hold| hold.id() == eviction.hold)
            && let Some(workload) = self.workloads.get(hold.framework_name())
        {
            workload.tasks.lock().evict(hold);
        }
    }
}
