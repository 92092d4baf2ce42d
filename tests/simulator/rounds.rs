//! Rounds and their events, and the checks on both.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Mutex;

use apportion::{Event, Offer, Resources, Role, Scalar};
use rand::RngExt;

use crate::books::{OfferBook, plain_cpus};
use crate::network::Message;
use crate::world::{Plant, World};

pub(crate) struct Running {
    /// For each role with a limit, the cpus that the round may still grant.
    allowance: BTreeMap<Role, Scalar>,
    interrupted: bool,
}

/// The world is unlocked meanwhile, for the probe.
pub(crate) fn run(shared: &Mutex<World>) {
    let (allocator, now) = {
        let mut world = shared.lock().unwrap();
        world.begin_round();
        (world.allocator.clone(), world.now)
    };
    let halted = allocator.run_round(now).halted.is_some();
    shared.lock().unwrap().end_round(halted);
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
        let allowance = self.books.quotas.iter().filter_map(|(role, quota)| {
            let limit = quota.limits().get("cpus")?;
            Some((
                role.clone(),
                limit - self.books.consumed_cpus(role).min(limit),
            ))
        });
        self.round = Some(Running {
            allowance: allowance.collect(),
            interrupted: false,
        });
        self.books.reset_in_round.clear();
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

    fn end_round(&mut self, halted: bool) {
        self.book_new_offers();
        self.audit();
        self.note("back-pressure", halted.into());
        let interrupted = self.round.take().unwrap().interrupted;
        let has_headroom = self
            .books
            .quotas
            .values()
            .any(|quota| !quota.guarantees().is_empty());
        if !(halted || interrupted || has_headroom) {
            self.check_nothing_wanted_is_left();
        }
    }

    fn check_nothing_wanted_is_left(&self) {
        let books = &self.books;
        for (&agent, _) in books.agents.iter().filter(|(_, book)| book.active) {
            let free = books.free(agent).unshared();
            for (&framework, book) in &books.frameworks {
                let refuses = books
                    .refusing
                    .get(&(agent, framework))
                    .is_some_and(|until| *until > self.now);
                if book.active
                    && !book.suppressed
                    && !refuses
                    && !books.quotas.contains_key(&book.role)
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

    /// The receiver may lag, so the books learn of an offer from the snapshot.
    fn book_new_offers(&mut self) {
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
        let mut frameworks = self.books.frameworks.iter();
        let taker = frameworks.find(|(_, book)| {
            book.id == offer.framework() && book.role == role && book.active && !book.suppressed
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
        if let Some(allowance) = self.round.as_mut().unwrap().allowance.get_mut(&role) {
            assert!(
                plain_cpus(&resources) <= *allowance,
                "G8: {offer:?} exceeds the {allowance} cpus left"
            );
            *allowance -= plain_cpus(&resources);
            self.note("grant under a limit", 1);
        }
        (offer.id(), framework).hash(&mut self.digest);
        for name in ["cpus", "mem", "disk"] {
            resources.scalar(name).millis().hash(&mut self.digest);
        }
        let book = OfferBook {
            agent,
            framework,
            role,
            resources,
            made: self.now,
            shown: false,
            claimed: false,
        };
        self.books.offers.insert(offer.id(), book);
        self.note("offer", 1);
        self.unread_offers += 1;
    }

    pub(crate) fn read_events(&mut self) {
        for event in self.events.try_recv().unwrap() {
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
        // A running round has yet to push its offers.
        if self.round.is_none() {
            assert!(
                books.offers.values().all(|offer| offer.shown),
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
                self.network
                    .send(Message::ToFramework(book.framework, offer.clone()));
                !std::mem::replace(&mut book.shown, true) && book.resources == *offer.resources()
            }),
            Event::Rescind(rescind) => books.owed_rescinds.remove(&rescind.offer),
            Event::InverseOffer(offer) => books.inverse_offers.insert(offer.id),
            Event::InverseRescind(rescind) => books.inverse_offers.remove(&rescind.offer),
            Event::OperationDropped(each) => books
                .owed_drops
                .remove(&(each.operation.epoch(), each.operation.number())),
            _ => false,
        };
        assert!(expected, "G4, G5: nothing explains {event:?}");
    }
}

fn usable(bag: &Resources, role: &Role) -> Resources {
    bag.filter(|entry| entry.reservation_role().is_none_or(|owner| owner == role))
}
