//! Offers for requests: how frameworks answer them, and the master's side of launches that are all or none.

use std::collections::BTreeMap;
use std::time::Duration;

use apportion::{
    Accepted, Claim, LaunchError, Offer, OfferId, Operation, Refusal, RequestId, Task,
};
use itertools::Itertools;
use rand::RngExt;

use crate::bags::bag;
use crate::books::OfferBook;
use crate::machine::Rank;
use crate::network::Message;
use crate::workload::{Answer, Manner};
use crate::world::World;

/// An answer to some offers of one request.
#[derive(Debug, Clone)]
pub(crate) struct Launch {
    framework: usize,
    request: RequestId,
    parts: Vec<(OfferId, Vec<Task>)>,
    /// Its last task does not fit, so those before it must be undone.
    is_greedy: bool,
    needs_authorizing: bool,
}

impl Launch {
    fn of(framework: usize, offers: &[Offer]) -> Self {
        Self {
            framework,
            request: offers[0].request().unwrap(),
            parts: offers
                .iter()
                .map(|offer| (offer.id(), offer.tasks().collect()))
                .collect(),
            is_greedy: false,
            needs_authorizing: false,
        }
    }

    fn operations(&self) -> Vec<(OfferId, Vec<Operation>)> {
        let launches = |(id, tasks): &(OfferId, Vec<Task>)| {
            (
                *id,
                Vec::from_iter(tasks.iter().cloned().map(Operation::launch)),
            )
        };
        let mut all = Vec::from_iter(self.parts.iter().map(launches));
        let excess = self
            .is_greedy
            .then(|| Operation::launch(Task::new(bag("cpus:1"))));
        all.last_mut().unwrap().1.extend(excess);
        all
    }
}

impl World {
    /// Sends each request its offers of one batch, in one message.
    pub(crate) fn send_copies<'a>(&mut self, offers: impl Iterator<Item = &'a Offer>) {
        let mut by_request: BTreeMap<RequestId, Vec<Offer>> = BTreeMap::new();
        for (id, offer) in offers.filter_map(|offer| Some((offer.request()?, offer))) {
            by_request.entry(id).or_default().push(offer.clone());
        }
        for (id, offers) in by_request {
            self.check_batch_is_whole(id, &offers);
            let book = &self.books.requests[&id];
            self.network.send(Message::Copies(book.framework, offers));
        }
    }

    pub(crate) fn consider_copies(&mut self, framework: usize, offers: &[Offer]) {
        let mut launch = Launch::of(framework, offers);
        if self.is_calm {
            return self.take_launch(launch);
        }
        launch.needs_authorizing = self.random.random_bool(0.3);
        match self.random.random_range(0..12) {
            0 | 1 => {
                return self.network.send(Message::FromFramework(Answer {
                    framework,
                    offers: vec![offers[0].id()],
                    manner: Manner::Decline,
                    acts: Vec::new(),
                    refusal: Duration::from_secs(self.random.random_range(0..4)),
                }));
            }
            2 => launch.is_greedy = true,
            3 => launch.parts.truncate(1),
            _ => {}
        }
        self.network.send(Message::LaunchAll(launch));
    }

    pub(crate) fn take_launch(&mut self, launch: Launch) {
        let Some(id) = self
            .books
            .frameworks
            .get(&launch.framework)
            .map(|book| book.id)
        else {
            return;
        };
        if !launch.needs_authorizing {
            let verdict =
                self.allocator
                    .accept_all(id, &launch.operations(), Refusal::NONE, self.now);
            return self.book_launch(&launch, false, verdict);
        }
        let mut claims = Vec::new();
        for &(offer, _) in &launch.parts {
            let claim = self.allocator.claim(id, &[offer]);
            claims.extend(
                self.take_offers(launch.framework, &[offer], claim)
                    .map(|it| (offer, it)),
            );
        }
        // Otherwise the claims are dropped, which frees them.
        if claims.len() == launch.parts.len() {
            let book = |(offer, (pool, claim))| {
                self.books.offers.insert(
                    offer,
                    OfferBook {
                        claimed: true,
                        ..pool
                    },
                );
                claim
            };
            self.gang_claims
                .push((claims.into_iter().map(book).collect(), launch));
        }
    }

    pub(crate) fn resolve_gang_claim(&mut self) {
        if self.gang_claims.is_empty() {
            return;
        }
        let (claims, launch) = self
            .gang_claims
            .swap_remove(self.random.random_range(0..self.gang_claims.len()));
        let operations = launch
            .operations()
            .into_iter()
            .map(|(_, operations)| operations);
        let verdict = Claim::commit_all(
            claims.into_iter().zip(operations).collect(),
            Refusal::NONE,
            self.now,
        );
        self.book_launch(&launch, true, verdict);
    }

    /// The offers are gone whatever the verdict. The audit that follows shows that a refusal left no task.
    fn book_launch(
        &mut self,
        launch: &Launch,
        claimed: bool,
        verdict: Result<Vec<Accepted>, LaunchError>,
    ) {
        let is_named = |id: &OfferId, offer: &mut OfferBook| {
            offer.claimed == claimed && launch.parts.iter().any(|(each, _)| each == id)
        };
        let pools = BTreeMap::from_iter(self.books.offers.extract_if(.., is_named));
        let Some(book) = self.books.requests.get_mut(&launch.request) else {
            return assert!(verdict.is_err(), "G3: {launch:?} is of an earlier term");
        };
        let (request, copies) = (
            book.wish.request.clone(),
            pools.values().map(|pool| pool.copies).sum::<u32>(),
        );
        let (needs_minimum, is_elastic) = (book.needs_minimum(), book.is_growing());
        let group = book.wish.group.map(String::from);
        let is_late = pools
            .values()
            .any(|pool| pool.launch_by.is_some_and(|latest| latest < self.now));
        let is_good = pools.len() == launch.parts.len()
            && !is_late
            && !launch.is_greedy
            && (!needs_minimum || copies == book.wish.minimum());
        assert_eq!(
            verdict.is_ok(),
            is_good,
            "G3, G13: {launch:?} ended in {verdict:?}"
        );
        let spans_agents = usize::from(needs_minimum && launch.parts.len() > 1);
        let Ok(accepted) = verdict else {
            self.note("launch too late", is_late.into());
            return self.note("gang refused", spans_agents);
        };
        book.spent += copies;
        self.note(
            if claimed {
                "gang committed"
            } else {
                "gang launched"
            },
            spans_agents,
        );
        let rank = Rank {
            priority: request.priority(),
            preemptible: request.is_preemptible(),
            gang: request.is_gang().then(|| launch.request.to_string()),
            is_elastic,
            group,
            duration: request.duration(),
        };
        for ((offer, tasks), accepted) in launch.parts.iter().zip_eq(&accepted) {
            for (task, hold) in tasks.iter().zip_eq(accepted.holds()) {
                let gpus =
                    self.book_task(&pools[offer], hold, task.resources().clone(), rank.clone());
                assert_eq!(gpus, task.gpus(), "G1: a copy left its devices");
                self.note(
                    "part of a GPU",
                    (task.resources().scalar("gpus").millis() % 1000 > 0).into(),
                );
            }
        }
    }
}
