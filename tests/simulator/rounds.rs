//! Rounds and their events, and the checks on both.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Mutex;
use std::time::Duration;

use apportion::{Event, Offer, OfferId, RequestId, Resources, Role, Round, Scalar};
use rand::RngExt;

use crate::books::{OfferBook, plain_cpus};
use crate::network::Message;
use crate::world::{Plant, World};

pub(crate) struct Running {
    /// For each role with a limit, the cpus that the round may still grant.
    allowance: BTreeMap<Role, Scalar>,
    /// The requests that had copies waiting when it began.
    due: Vec<RequestId>,
    may_have_earmarks: bool,
    has_taken: bool,
    interrupted: bool,
}

/// The world is unlocked meanwhile, for the probe.
pub(crate) fn run(shared: &Mutex<World>) -> Round {
    let (allocator, now) = {
        let mut world = shared.lock().unwrap();
        world.begin_round();
        (world.allocator.clone(), world.now)
    };
    let round = allocator.run_round(now);
    shared
        .lock()
        .unwrap()
        .end_round(round.halted.is_some(), round.next_deadline == Some(now));
    round
}

impl World {
    fn begin_round(&mut self) {
        if let Some(timeout) = self.limits.offer_timeout {
            let now = self.now;
            let ended = self
                .books
                .end(|_, offer| !offer.claimed && offer.made + timeout <= now);
            self.note("timeout", ended.len());
        }
        self.end_orphans();
        self.end_orphaned_offers();
        self.end_late_offers();
        let allowance = self.books.quotas.iter().filter_map(|(role, quota)| {
            let limit = quota.limits().get("cpus")?;
            Some((
                role.clone(),
                limit - self.books.consumed_cpus(role).min(limit),
            ))
        });
        self.round = Some(Running {
            allowance: allowance.collect(),
            due: self.books.due().map(|(id, _)| id).collect(),
            may_have_earmarks: self.may_have_earmarks(),
            has_taken: false,
            interrupted: false,
        });
        self.books.reset_in_round.clear();
    }

    /// That can break a gang.
    fn end_late_offers(&mut self) {
        let now = self.now;
        let is_late = |offer: &OfferBook| offer.launch_by.is_some_and(|latest| latest < now);
        let ended = self.books.end(|_, offer| !offer.claimed && is_late(offer));
        self.note("offer late", ended.len());
        self.end_orphaned_offers();
    }

    pub(crate) fn interrupt_round(&mut self) {
        if !self.settings.interrupts_rounds || !self.random.random_bool(0.3) {
            return;
        }
        self.book_new_offers();
        self.round.as_mut().unwrap().interrupted = true;
        self.note("call inside a round", 3);
        (0..3).for_each(|_| self.step());
    }

    fn end_round(&mut self, halted: bool, is_unfinished: bool) {
        self.book_new_offers();
        let running = self.round.as_ref().unwrap();
        self.book_evictions(!running.interrupted && !running.has_taken);
        if !halted && !self.round.as_ref().unwrap().interrupted {
            self.check_no_task_outlives_its_gang();
        }
        self.audit();
        self.note("back-pressure", halted.into());
        let running = self.round.take().unwrap();
        if halted || running.interrupted {
            return;
        }
        self.check_gangs_are_whole();
        // What an earmark, a taken offer or an undone grant has let go of is offered in the next round.
        if !(running.has_taken
            || is_unfinished
            || running.may_have_earmarks
            || self.may_have_earmarks())
        {
            self.check_no_request_fits();
            if !self.books.has_guarantees() {
                self.check_nothing_wanted_is_left();
            }
        }
    }

    fn check_nothing_wanted_is_left(&self) {
        let books = &self.books;
        for (&agent, book) in books.agents.iter().filter(|(_, book)| book.active) {
            let has_whole_gpu = self
                .free_devices(agent, &book.total)
                .is_none_or(|free| free.contains(&1000));
            let free = books.free(agent).unshared();
            let free = free.filter(|it| {
                it.name() != "gpus" || has_whole_gpu && it.scalar() >= Some(Scalar::from_units(1))
            });
            for (&framework, book) in &books.frameworks {
                let refuses = books.is_refusing(agent, framework, self.now);
                let is_kept_off = refuses || !self.tolerates(framework, None, agent);
                if book.active && !book.suppressed && !is_kept_off && !books.is_limited(&book.role)
                {
                    let wanted = usable(&free, &book.role);
                    assert!(
                        wanted.is_empty(),
                        "G6: framework {framework} wants {wanted} of agent {agent}"
                    );
                }
            }
        }
    }

    /// Only a request may take an offer, and only one that has gone unanswered for long enough.
    fn book_taken_offers(&mut self) {
        let (surviving, running) = (self.surviving_offers(), self.round.as_mut().unwrap());
        let preemptible = self
            .books
            .requests
            .iter()
            .filter(|(_, book)| book.wish.request.is_preemptible());
        let preemptible = Vec::from_iter(preemptible.map(|(id, _)| *id));
        let is_taken = |id: &OfferId, offer: &OfferBook| {
            let is_firm = offer.request.is_some_and(|id| !preemptible.contains(&id));
            let wait = if is_firm {
                self.limits.save_up_after
            } else {
                Duration::ZERO
            };
            let is_unanswered =
                offer.made + wait.max(Duration::from_secs(1)) <= self.now && !offer.claimed;
            !surviving.contains(id) && is_unanswered && !running.due.is_empty()
        };
        for (_, offer) in self
            .books
            .offers
            .iter()
            .filter(|(id, offer)| is_taken(id, offer))
        {
            let limits = running
                .allowance
                .iter_mut()
                .filter(|(role, _)| offer.role.is_within(role));
            limits.for_each(|(_, left)| *left += plain_cpus(&offer.resources));
        }
        let taken = self.books.end(is_taken).len();
        running.has_taken |= taken > 0;
        self.books.has_taken |= taken > 0;
        self.note("offer taken", taken);
    }

    /// The receiver may lag, so the books learn of an offer from the snapshot.
    fn book_new_offers(&mut self) {
        self.book_taken_offers();
        let agents = Vec::from_iter(
            self.books
                .agents
                .iter()
                .map(|(agent, book)| (*agent, book.id)),
        );
        for (agent, id) in agents {
            for offer in self.allocator.agent(id).unwrap().offers() {
                if self.books.issued.insert(offer.id()) {
                    self.book_offer(agent, offer);
                }
            }
        }
    }

    fn book_offer(&mut self, agent: usize, offer: &Offer) {
        let (role, resources) = (offer.role().clone(), offer.resources().clone());
        let (running, is_open) = (self.round.as_mut().unwrap(), offer.request().is_none());
        assert!(
            offer.request().is_none_or(|id| running.due.contains(&id)),
            "G7, G11: {offer:?} was not asked for"
        );
        let mut frameworks = self.books.frameworks.iter();
        let taker = frameworks.find(|(_, book)| {
            book.id == offer.framework()
                && book.role == role
                && book.active
                && !(book.suppressed && is_open)
        });
        let Some((&framework, _)) = taker.filter(|_| self.books.agents[&agent].active) else {
            panic!("G7: {offer:?} has an inactive agent, or a framework that wants none");
        };
        assert!(
            !self.books.reset_in_round.contains(&agent),
            "G3: {offer:?} was planned before a change"
        );
        assert_eq!(
            usable(&resources, &role),
            resources,
            "G1: another role's reservation"
        );
        let mut limits = 0;
        for (_, allowance) in running
            .allowance
            .iter_mut()
            .filter(|(limited, _)| role.is_within(limited))
        {
            assert!(
                plain_cpus(&resources) <= *allowance,
                "G8: {offer:?} exceeds the {allowance} cpus left"
            );
            *allowance -= plain_cpus(&resources);
            limits += 1;
        }
        self.note("grant under a limit", limits);
        self.note("grant in a subrole", role.is_nested().into());
        (offer.id(), framework).hash(&mut self.digest);
        for name in ["cpus", "mem", "disk"] {
            resources.scalar(name).millis().hash(&mut self.digest);
        }
        self.check_clear_of_maintenance(agent, offer);
        self.check_tolerated(framework, agent, offer);
        if let Some(id) = offer.request() {
            self.check_copies(id, offer);
            self.check_ties(id, agent, offer);
        }
        let book = OfferBook {
            agent,
            framework,
            role,
            resources,
            made: self.now,
            shown: false,
            claimed: false,
            request: offer.request(),
            copies: offer.tasks().count() as u32,
            launch_by: offer.launch_by(),
        };
        self.books.offers.insert(offer.id(), book);
        self.note("offer", 1);
        self.unread_offers += 1;
    }

    pub(crate) fn read_events(&mut self) {
        let batch = self.events.try_recv().unwrap();
        self.send_copies(batch.offers());
        for event in batch {
            if !(self.has(Plant::SwallowRescind) && matches!(event, Event::Rescind(_))) {
                self.take_event(event);
            }
        }
        let books = &self.books;
        assert!(
            books.owed_rescinds.is_empty(),
            "G4: no rescind of {:?}",
            books.owed_rescinds
        );
        assert!(
            books.owed_drops.is_empty(),
            "G5: no event for {:?}",
            books.owed_drops
        );
        assert!(
            books.owed_evictions.is_empty(),
            "G14: no event for {:?}",
            books.owed_evictions
        );
        // A running round has yet to push its offers.
        if self.round.is_none() {
            assert!(
                books.offers.values().all(|offer| offer.shown || offer.request.is_some_and(|id| books.is_broken(id))),
                "G2: an offer was never delivered"
            );
            let cancelled = std::mem::take(&mut self.unread_offers);
            self.note("offer never shown", cancelled);
        }
    }

    fn take_event(&mut self, event: Event) {
        let books = &mut self.books;
        let expected = match &event {
            Event::Offer(offer) => books.offers.get_mut(&offer.id()).is_some_and(|book| {
                self.unread_offers -= 1;
                if offer.request().is_none() {
                    self.network
                        .send(Message::ToFramework(book.framework, offer.clone()));
                }
                !std::mem::replace(&mut book.shown, true) && book.resources == *offer.resources()
            }),
            Event::Rescind(rescind) => books.owed_rescinds.remove(&rescind.offer),
            Event::InverseOffer(offer) => books.inverse_offers.insert(offer.id),
            Event::InverseRescind(rescind) => books.inverse_offers.remove(&rescind.offer),
            Event::OperationDropped(each) => books
                .owed_drops
                .remove(&(each.operation.epoch(), each.operation.number())),
            Event::Eviction(eviction) => self.take_eviction(eviction),
            _ => false,
        };
        assert!(expected, "G4, G5: nothing explains {event:?}");
    }
}

fn usable(bag: &Resources, role: &Role) -> Resources {
    bag.filter(|entry| {
        entry
            .reservation_role()
            .is_none_or(|owner| role.is_within(owner))
    })
}
