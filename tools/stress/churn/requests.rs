//! What the clients do with `--requests`: they make and withdraw requests of every kind, answer
//! their offers, and end the tasks that are evicted.

use rand::RngExt;

use super::client::Client;
use super::world::ForRequests;
use crate::stress::audit::{Fact, RequestFact, launched};
use crate::stress::measure::calls::Call;
use apportion::{Accepted, Claim, LaunchError, Offer, Operation, Refusal, Request, Task};

/// A client withdraws a request once it has made this many newer ones.
const REQUESTS_KEPT: usize = 200;

/// Each shape, the most copies that a request has of it, and whether they are a gang.
pub(super) const KINDS: [(&str, u32, bool); 6] = [
    ("cpus:1;mem:128", 4, false),
    ("cpus:8;mem:512", 6, true),
    ("cpus:1;mem:64;gpus:0.25", 3, false),
    ("cpus:1;mem:64;gpus:0.6", 2, false),
    ("cpus:2;mem:128;gpus:2", 1, false),
    ("cpus:2;mem:128;gpus:4", 3, true),
];

impl Client<'_> {
    /// Makes a request for the framework and role of an open offer.
    pub(super) fn make_request(&mut self, offer: &Offer) {
        let (allocator, framework) = (&self.world.allocator, offer.framework());
        let kind = self.random.random_range(0..KINDS.len());
        let ((_, most, is_gang), priority) = (KINDS[kind], self.random.random_range(0..3));
        let request = Request::new(offer.role().clone(), self.world.shapes[kind].clone())
            .with_count(self.random.random_range(1..=most))
            .with_gang(is_gang)
            .with_priority(priority)
            .with_preemptible(priority < 2);
        // The framework may have left.
        if let Ok(id) = self.calls.time(Call::Request, || {
            allocator.request(framework, request.clone(), self.now)
        }) {
            self.log
                .requests
                .push(RequestFact::Made(id, framework, request));
            self.requests.push_back(id);
        }
        if self.requests.len() > REQUESTS_KEPT
            && let Some(id) = self.requests.pop_front()
            && self.calls.time(Call::Withdraw, || allocator.withdraw(id))
        {
            self.log.requests.push(RequestFact::Withdrawn(id));
        }
    }

    /// Says whether there was anything to do.
    pub(super) fn serve_requests(&mut self) -> bool {
        match self.world.for_requests.pop() {
            None => return false,
            Some(ForRequests::Eviction(agent, hold)) => self.release(agent, hold),
            Some(ForRequests::Offers(offers)) => match self.random.random_range(0..100) {
                0..60 => self.launch_all(&offers, Self::accept_all),
                60..80 => self.launch_all(&offers, Self::claim_and_commit_all),
                80..90 => {
                    // The last agent may change, so that the launches on the others must be undone.
                    let turn = self.random.random_range(0..200);
                    self.disturb(turn, &offers[offers.len() - 1]);
                    self.launch_all(&offers, Self::accept_all);
                }
                _ => offers.iter().for_each(|offer| self.turn_down(offer)),
            },
        }
        true
    }

    fn turn_down(&mut self, offer: &Offer) {
        match self.decline(offer, Refusal::NONE) {
            Ok(()) => self.log.requests.push(RequestFact::Returned(offer.id())),
            Err(refusal) => self.note_refusal(offer, &refusal),
        }
    }

    fn accept_all(&mut self, offers: &[Offer]) -> Result<Vec<Accepted>, LaunchError> {
        let answers: Vec<_> = offers
            .iter()
            .map(|offer| (offer.id(), launches(offer)))
            .collect();
        let (allocator, framework) = (&self.world.allocator, offers[0].framework());
        self.calls.time(Call::AcceptAll, || {
            allocator.accept_all(framework, &answers, Refusal::NONE, self.now)
        })
    }

    fn claim_and_commit_all(&mut self, offers: &[Offer]) -> Result<Vec<Accepted>, LaunchError> {
        let allocator = &self.world.allocator;
        let claim = |offer: &Offer| {
            let claim = self.calls.time(Call::Claim, || {
                allocator.claim(offer.framework(), &[offer.id()])
            });
            claim.map(|claim| (claim, launches(offer)))
        };
        // Each is claimed even after one has failed, so that dropping the claims ends them all.
        let claims: Vec<_> = offers.iter().map(claim).collect();
        let claims = claims.into_iter().collect::<Result<_, _>>()?;
        self.calls.time(Call::CommitAll, || {
            Claim::commit_all(claims, Refusal::NONE, self.now)
        })
    }

    fn launch_all(
        &mut self,
        offers: &[Offer],
        launch: fn(&mut Self, &[Offer]) -> Result<Vec<Accepted>, LaunchError>,
    ) {
        match launch(self, offers) {
            Ok(accepted) => offers
                .iter()
                .zip(&accepted)
                .for_each(|(offer, accepted)| self.note_copies(offer, accepted)),
            Err(LaunchError::Offer(refusal)) => {
                self.calls.count_refusal(&refusal);
                for offer in offers {
                    self.log
                        .push(offer.agent(), offer.version(), Fact::Abandoned(offer.id()));
                    self.log.requests.push(RequestFact::Returned(offer.id()));
                }
            }
            Err(error) => self
                .log
                .violations
                .add(format_args!("a request's own tasks failed: {error}")),
        }
        while self.placed.len() > self.world.tasks_per_client / 2
            && let Some((agent, hold)) = self.placed.pop_front()
        {
            self.release(agent, hold);
        }
    }

    fn note_copies(&mut self, offer: &Offer, accepted: &Accepted) {
        let (tasks, holds): (Vec<Task>, Vec<_>) =
            (offer.tasks().collect(), accepted.holds().collect());
        self.calls.accepted += 1;
        launched(offer.id(), &tasks, &holds)
            .for_each(|fact| self.log.push(offer.agent(), accepted.version(), fact));
        self.placed
            .extend(holds.iter().map(|&hold| (offer.agent(), hold)));
        self.log
            .requests
            .push(RequestFact::Spent(offer.id(), holds));
    }
}

fn launches(offer: &Offer) -> Vec<Operation> {
    offer.tasks().map(Operation::launch).collect()
}
