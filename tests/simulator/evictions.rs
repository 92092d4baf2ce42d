//! Evictions: whether each was allowed, and passing it on to the agent.

use apportion::{Eviction, Role};

use crate::machine::Job;
use crate::network::{Message, Order};
use crate::world::World;

/// A task that a round has marked, until its event says for which request.
#[derive(Debug)]
pub(crate) struct Victim {
    agent: usize,
    job: Job,
    /// The roles that had a guarantee then.
    guaranteed: Vec<Role>,
}

impl World {
    /// The receiver may lag, so the books learn of an eviction from the snapshot.
    pub(crate) fn book_evictions(&mut self) {
        let (books, mut gangs) = (&mut self.books, Vec::new());
        let guaranteed = books
            .quotas
            .iter()
            .filter(|(_, quota)| !quota.guarantees().is_empty());
        let guaranteed = Vec::from_iter(guaranteed.map(|(role, _)| role.clone()));
        for (&agent, book) in &books.agents {
            for hold in self.allocator.agent(book.id).unwrap().holds() {
                if hold.is_being_evicted() && books.evicted.insert(hold.id()) {
                    let (job, guaranteed) = (book.holds[&hold.id()].0.clone(), guaranteed.clone());
                    assert!(job.rank.preemptible, "G14: {job:?} is not preemptible");
                    gangs.extend(job.rank.gang.clone());
                    books.owed_evictions.insert(
                        hold.id(),
                        Victim {
                            agent,
                            job,
                            guaranteed,
                        },
                    );
                }
            }
        }
        for (hold, (job, _)) in books.agents.values().flat_map(|book| &book.holds) {
            let must_go = job
                .rank
                .gang
                .as_ref()
                .is_some_and(|gang| gangs.contains(gang));
            assert!(
                !must_go || books.evicted.contains(hold),
                "G14: {job:?} outlives its gang"
            );
        }
    }

    /// Returns whether the event was owed.
    pub(crate) fn take_eviction(&mut self, eviction: &Eviction) -> bool {
        let Some(Victim {
            agent,
            job,
            guaranteed,
        }) = self.books.owed_evictions.remove(&eviction.hold)
        else {
            return false;
        };
        let request = &self.books.requests[&eviction.request].wish.request;
        let is_allowed = if *request.role() == job.role {
            job.rank.priority < request.priority()
        } else {
            guaranteed
                .iter()
                .any(|role| request.role().is_within(role) && !job.role.is_within(role))
        };
        assert!(is_allowed, "G14: {job:?} is evicted for {request:?}");
        let kill = Order::Kill(job.number);
        self.network
            .send(Message::ToAgent(agent, eviction.version.epoch(), kill));
        self.note("eviction", 1);
        self.note("victim that never ends", job.ignores_kills().into());
        if self.is_calm {
            self.books.evicted_in_calm.push((eviction.request, job));
        }
        true
    }
}
