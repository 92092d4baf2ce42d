//! The master's side of frameworks' answers.

use apportion::{
    Accepted, FrameworkId, HoldId, OfferError, OfferId, OperationError, Refusal, Resources,
};
use rand::RngExt;

use crate::books::OfferBook;
use crate::machine::{Job, Rank};
use crate::network::{Message, Order};
use crate::workload::{Act, Answer, Change, Manner};
use crate::world::{Plant, World};

impl World {
    pub(crate) fn take_answer(&mut self, answer: Answer) {
        let Some(id) = self
            .books
            .frameworks
            .get(&answer.framework)
            .map(|book| book.id)
        else {
            return;
        };
        let refusal = Refusal::lasting(answer.refusal);
        match answer.manner {
            Manner::Decline => answer
                .offers
                .iter()
                .for_each(|&offer| self.decline(id, offer, &answer)),
            Manner::Accept => {
                let accepted = self.allocator.accept(
                    id,
                    &answer.offers,
                    &answer.operations(),
                    refusal,
                    self.now,
                );
                if let Some((pool, accepted)) =
                    self.take_offers(answer.framework, &answer.offers, accepted)
                {
                    self.book_accept(pool, &answer, &accepted);
                }
            }
            Manner::Authorize => {
                let claim = self.allocator.claim(id, &answer.offers);
                if let Some((pool, claim)) =
                    self.take_offers(answer.framework, &answer.offers, claim)
                {
                    self.books.offers.insert(
                        answer.offers[0],
                        OfferBook {
                            claimed: true,
                            ..pool
                        },
                    );
                    self.claims.push((claim, answer));
                }
            }
        }
    }

    fn decline(&mut self, id: FrameworkId, offer: OfferId, answer: &Answer) {
        let declined =
            self.allocator
                .decline(id, offer, Refusal::lasting(answer.refusal), self.now);
        if let Some((pool, _)) = self.take_offers(answer.framework, &[offer], declined) {
            self.books
                .note_refusal(pool.agent, pool.framework, self.now + answer.refusal);
        }
    }

    /// Takes the framework's live offers out of the books, and checks the allocator's verdict.
    pub(crate) fn take_offers<Done>(
        &mut self,
        framework: usize,
        ids: &[OfferId],
        verdict: Result<Done, OfferError>,
    ) -> Option<(OfferBook, Done)> {
        let is_listed = |id: &OfferId, offer: &mut OfferBook| {
            ids.contains(id) && offer.framework == framework && !offer.claimed
        };
        let own = Vec::from_iter(
            self.books
                .offers
                .extract_if(.., is_listed)
                .map(|(_, offer)| offer),
        );
        let alike = own
            .iter()
            .all(|each| (each.agent, &each.role) == (own[0].agent, &own[0].role));
        let is_good = own.len() == ids.len() && alike;
        match verdict {
            Ok(done) => {
                assert!(is_good, "G2, G3, G7: {ids:?} should have been refused");
                self.note("pooled offers", own.len() - 1);
                let resources = own.iter().map(|offer| &offer.resources).sum();
                Some((
                    OfferBook {
                        resources,
                        ..own[0].clone()
                    },
                    done,
                ))
            }
            Err(error) => {
                assert!(!is_good, "G3: live offers were refused: {error}");
                self.check_refusal(ids[0], &error, "stale offer");
                None
            }
        }
    }

    fn check_refusal(&mut self, first: OfferId, error: &OfferError, if_stale: &'static str) {
        if self.books.stale.contains(&first) || first.version().epoch().term() < self.term {
            assert!(
                matches!(error, OfferError::Stale { .. }),
                "G3: {first} is stale, but: {error}"
            );
            self.note(if_stale, 1);
        }
    }

    /// Commits or abandons one of the claims that wait for authorization.
    pub(crate) fn resolve_claim(&mut self) {
        if self.claims.is_empty() {
            return;
        }
        let (claim, answer) = self
            .claims
            .swap_remove(self.random.random_range(0..self.claims.len()));
        let pool = self.books.offers.remove(&answer.offers[0]);
        if self.random.random_bool(0.25) {
            if self.has(Plant::LeakClaim) {
                std::mem::forget(claim);
            }
            return self.note("abandoned claim", 1);
        }
        match (
            pool,
            claim.commit(
                &answer.operations(),
                Refusal::lasting(answer.refusal),
                self.now,
            ),
        ) {
            (Some(pool), Ok(accepted)) => self.book_accept(pool, &answer, &accepted),
            (None, Err(error)) => self.check_refusal(answer.offers[0], &error, "stale claim"),
            (pool, verdict) => panic!("G3, G7: the claim of {pool:?} ended in {verdict:?}"),
        }
    }

    fn book_accept(&mut self, mut pool: OfferBook, answer: &Answer, accepted: &Accepted) {
        let agent = pool.agent;
        self.books
            .note_refusal(agent, pool.framework, self.now + answer.refusal);
        assert_eq!(accepted.results().len(), answer.acts.len());
        for (act, result) in answer.acts.iter().zip(accepted.results()) {
            match (act, result) {
                (Act::Convert(change), Ok(applied)) => {
                    pool.resources = change
                        .applied_to(&pool.resources)
                        .expect("G1: it was not offered");
                    self.books.spoil(agent, |_, other| {
                        !other.claimed && other.resources.overlaps(&change.consumed.shared())
                    });
                    self.book_operation(agent, change, applied.number());
                }
                (Act::Convert(change), Err(error)) => {
                    self.check_failure(agent, change, &pool.resources, error)
                }
                (Act::Launch(task), result) => {
                    assert_eq!(
                        result.is_ok(),
                        pool.resources.contains(task),
                        "G1: {task} from {pool:?}: {result:?}"
                    );
                    if let Ok(applied) = result {
                        pool.resources -= &task.unshared();
                        self.book_task(&pool, applied.holds()[0], task.clone(), Rank::default());
                    }
                }
            }
        }
    }

    /// Returns the devices that the task got.
    pub(crate) fn book_task(
        &mut self,
        pool: &OfferBook,
        hold: HoldId,
        resources: Resources,
        rank: Rank,
    ) -> Vec<u32> {
        self.note("task", 1);
        self.jobs += 1;
        let book = self.books.agents.get_mut(&pool.agent).unwrap();
        let (framework, role, after) = (pool.framework, pool.role.clone(), book.last_operation);
        let state = self.allocator.agent(book.id).unwrap();
        let held = state.holds().iter().find(|each| each.id() == hold);
        let gpus = held.expect("G2, G13: a launch left no task").gpus();
        let job = Job {
            rank,
            started: self.now,
            term: self.term,
            gpus: gpus.clone(),
            number: self.jobs,
            framework,
            role,
            resources: resources.clone(),
            after,
        };
        self.network.send(Message::ToAgent(
            pool.agent,
            book.epoch,
            Order::Launch(hold, job.clone()),
        ));
        assert!(
            book.holds.insert(hold, (job, resources)).is_none(),
            "G2: {hold} was used again"
        );
        gpus
    }

    pub(crate) fn book_operation(&mut self, agent: usize, change: &Change, number: Option<u64>) {
        self.note("operation", 1);
        let book = self.books.agents.get_mut(&agent).unwrap();
        let destroyed = change.consumed.shared();
        let in_use = book
            .holds
            .values()
            .any(|(_, charge)| charge.overlaps(&destroyed));
        assert!(!in_use, "G1: {destroyed} was destroyed under a task");
        book.total = change
            .applied_to(&book.total)
            .expect("G1: the agent cannot do it");
        book.last_operation += 1;
        assert_eq!(
            number,
            Some(book.last_operation),
            "G5: operations are numbered without gaps"
        );
        book.pending
            .insert(book.last_operation, (change.clone(), true));
        assert!(book.pending.len() <= self.limits.unacknowledged);
        let order = Order::Operate(book.last_operation, change.clone());
        self.network
            .send(Message::ToAgent(agent, book.epoch, order));
    }

    /// `pool` is all that the operation could have drawn on.
    pub(crate) fn check_failure(
        &self,
        agent: usize,
        change: &Change,
        pool: &Resources,
        error: &OperationError,
    ) {
        let book = &self.books.agents[&agent];
        let justified = match error {
            OperationError::Missing { .. } => !pool.contains(&change.consumed),
            OperationError::VolumeInUse { .. } => change.consumed.has_shared(),
            OperationError::TooManyUnacknowledged => {
                book.pending.len() == self.limits.unacknowledged
                    || self.books.owed_drops.len() > self.limits.backlog
            }
            _ => change
                .applied_to(&(&book.total + &change.consumed))
                .is_none(),
        };
        assert!(justified, "G10: {change:?} on {pool} was refused: {error}");
    }
}
