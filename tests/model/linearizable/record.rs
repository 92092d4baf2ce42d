//! Threads that fight over two agents, and write down what each call returned, and when.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Instant;

use apportion::{
    Accepted, AgentError, AgentId, AgentSpec, AgentVersion, Allocator, Config, Event, Events,
    FrameworkCapability, FrameworkSpec, HoldId, Offer, OfferError, OfferId, Operation,
    OperationError, Refusal, Report, Reservation, ReservationKind, Resources, Task,
};

use super::serial::{Effect, Refused, Request};
use crate::calls::Change;
use crate::dice::Dice;
use crate::real::operation;

const THREADS: u64 = 4;
const CALLS_PER_THREAD: usize = 60;
const TOTALS: [&str; 3] = ["cpus:8;mem:64", "cpus:8;mem:64", "cpus:5;mem:64"];

#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub(super) request: Request,
    pub(super) result: Result<Effect, Refused>,
    /// Ticks of a clock that all threads share.
    pub(super) began: u64,
    pub(super) ended: u64,
}

/// Of one agent.
#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) first_seq: u64,
    pub(super) first_total: Resources,
    pub(super) entries: Vec<Entry>,
    /// By the version that ended them.
    pub(super) rescinds: BTreeMap<u64, BTreeSet<OfferId>>,
    /// Offers, on any agent, that were rescinded before the receiver could see them.
    pub(super) unseen_offers: u64,
    pub(super) last_total_and_free: (Resources, Resources),
}

#[derive(Default)]
struct Notes {
    histories: BTreeMap<AgentId, History>,
    offers: Vec<Offer>,
    tasks: Vec<(AgentId, HoldId)>,
}

struct Arena {
    allocator: Allocator,
    agents: [AgentId; 2],
    events: Mutex<Events>,
    notes: Mutex<Notes>,
    clock: AtomicU64,
    now: Instant,
}

fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

fn effect(version: AgentVersion) -> Effect {
    Effect {
        seq: version.seq(),
        ..Effect::default()
    }
}

fn launched(accepted: Accepted) -> Effect {
    Effect {
        task: accepted.holds().next(),
        ..effect(accepted.version())
    }
}

fn refused(error: OfferError) -> Refused {
    match error {
        OfferError::Stale { .. } => Refused::Stale,
        OfferError::NotOutstanding(_) => Refused::Ended,
        other => panic!("{other}"),
    }
}

pub(super) fn record(seed: u64) -> Vec<History> {
    let (arena, start) = (Arena::new(seed), Barrier::new(THREADS as usize));
    thread::scope(|scope| {
        for index in 0..THREADS {
            let (arena, start, mut dice) = (&arena, &start, Dice::new(seed * THREADS + index));
            scope.spawn(move || {
                start.wait();
                for _ in 0..CALLS_PER_THREAD {
                    arena.act(&mut dice);
                }
            });
        }
    });
    arena.run_round();
    let notes = arena.notes.into_inner().unwrap();
    let finish = |(id, history)| {
        let agent = arena.allocator.agent(id).unwrap();
        History {
            unseen_offers: arena.allocator.counters().offers - notes.offers.len() as u64,
            last_total_and_free: (agent.total().clone(), agent.free().clone()),
            ..history
        }
    };
    notes.histories.into_iter().map(finish).collect()
}

impl Arena {
    fn new(seed: u64) -> Self {
        let config = Config::default().seed(seed).threads(2).agents_per_job(1);
        let (allocator, events) = Allocator::new(config.max_unacknowledged(None)).unwrap();
        let mut notes = Notes::default();
        let agents = ["a", "b"].map(|name| {
            let spec = FrameworkSpec::new(name, [name.parse().unwrap()]);
            let capabilities = FrameworkCapability::ALL.iter().copied();
            (allocator.add_framework(spec.with_capabilities(capabilities))).unwrap();
            let added = (allocator.add_agent(&AgentSpec::new(name, bag(TOTALS[0])))).unwrap();
            let history = notes.histories.entry(added.agent()).or_default();
            (history.first_seq, history.first_total) = (added.version().seq(), bag(TOTALS[0]));
            added.agent()
        });
        Self {
            allocator,
            agents,
            events: Mutex::new(events),
            notes: Mutex::new(notes),
            clock: AtomicU64::new(0),
            now: Instant::now(),
        }
    }

    /// Even, and above 0, so that a planted entry has room between any two.
    fn tick(&self) -> u64 {
        2 + self.clock.fetch_add(2, SeqCst)
    }

    fn note(
        &self,
        agent: AgentId,
        request: Request,
        call: impl FnOnce() -> Result<Effect, Refused>,
    ) {
        let began = self.tick();
        // Calls then overlap even where the threads have only one core between them.
        if began.is_multiple_of(3) {
            thread::yield_now();
        }
        let result = call();
        let ended = self.tick();
        let notes = &mut *self.notes.lock().unwrap();
        let task = result.as_ref().ok().and_then(|effect| effect.task);
        notes.tasks.extend(task.map(|hold| (agent, hold)));
        let entries = &mut notes.histories.entry(agent).or_default().entries;
        entries.push(Entry {
            request,
            result,
            began,
            ended,
        });
    }

    fn run_round(&self) {
        let mut events = self.events.lock().unwrap();
        let began = self.tick();
        self.allocator.run_round(self.now);
        let (ended, batch) = (self.tick(), events.try_recv().unwrap());
        let (notes, mut swaps) = (&mut *self.notes.lock().unwrap(), BTreeMap::new());
        for event in batch {
            match event {
                Event::Offer(it) => {
                    let swap: &mut Vec<_> = swaps.entry((it.agent(), it.version())).or_default();
                    swap.push((it.id(), it.resources().clone()));
                    notes.offers.push(it);
                }
                Event::Rescind(it) => {
                    let rescinds = &mut notes.histories.entry(it.agent).or_default().rescinds;
                    assert!(
                        rescinds
                            .entry(it.version.seq())
                            .or_default()
                            .insert(it.offer)
                    );
                }
                other => panic!("unexpected {other:?}"),
            }
        }
        for ((agent, version), offers) in swaps {
            let entries = &mut notes.histories.entry(agent).or_default().entries;
            entries.push(Entry {
                request: Request::Offer(offers),
                result: Ok(effect(version)),
                began,
                ended,
            });
        }
    }

    /// It picks among the latest offers and tasks, as the other threads do.
    fn act(&self, dice: &mut Dice) {
        let (offer, task) = {
            let notes = self.notes.lock().unwrap();
            let offer = dice.any(notes.offers.iter().rev().take(3)).cloned();
            (offer, dice.any(notes.tasks.iter().rev().take(4)).copied())
        };
        let agent = dice.one_of(&self.agents);
        match (dice.below(20), offer, task) {
            (0..8, Some(offer), _) => self.answer(&offer, dice),
            (8..11, _, Some((agent, hold))) => self.note(agent, Request::Release(hold), || {
                (self.allocator.release(hold).map(effect)).ok_or(Refused::Ended)
            }),
            (11, ..) => self.report(agent, dice),
            (12, ..) => {
                let estimate = bag(dice.one_of(&["", "cpus:1", "cpus:2"])).as_revocable();
                self.note(agent, Request::Estimate(estimate.clone()), || {
                    let version = self.allocator.estimate_revocable(agent, &estimate);
                    Ok(effect(version.unwrap()))
                });
            }
            (13..15, ..) => self.operate(agent, dice),
            _ => self.run_round(),
        }
    }

    fn answer(&self, offer: &Offer, dice: &mut Dice) {
        let (allocator, now) = (&self.allocator, self.now);
        let (agent, framework, id) = (offer.agent(), offer.framework(), offer.id());
        let task = bag(dice.one_of(&["cpus:1", "cpus:2;mem:8"]));
        let launch = [Operation::launch(Task::new(task.clone()))];
        match dice.below(7) {
            0 | 1 => self.note(agent, Request::Accept(id, task), || {
                let accepted = allocator.accept(framework, &[id], &launch, Refusal::NONE, now);
                accepted.map(launched).map_err(refused)
            }),
            2 => self.note(agent, Request::Decline(id), || {
                let declined = allocator.decline(framework, id, Refusal::NONE, now);
                declined.map(effect).map_err(refused)
            }),
            3 => self.note(agent, Request::Rescind(id), || {
                allocator.rescind(id).map(effect).map_err(refused)
            }),
            _ => {
                let mut held = None;
                self.note(agent, Request::Claim(id), || {
                    let claim = allocator.claim(framework, &[id]).map_err(refused)?;
                    Ok(effect(held.insert(claim).version()))
                });
                let Some(claim) = held else { return };
                self.act(dice);
                self.note(agent, Request::Commit(id, task), || {
                    let accepted = claim.commit(&launch, Refusal::NONE, now);
                    accepted.map(launched).map_err(refused)
                });
            }
        }
    }

    fn report(&self, agent: AgentId, dice: &mut Dice) {
        let (seen, total) = (
            self.allocator.agent(agent).unwrap(),
            bag(dice.one_of(&TOTALS)),
        );
        let counter = seen.last_report() + dice.one_of(&[0, 1, 1, 1]);
        let processed = seen.last_operation();
        let report = Report::new(seen.version().epoch(), counter, total.clone());
        let request = Request::Report {
            counter,
            processed,
            total,
        };
        self.note(agent, request, || {
            match self
                .allocator
                .report(agent, &report.with_processed(processed))
            {
                Err(AgentError::OutdatedReport { .. }) => Err(Refused::Outdated),
                taken => Ok(effect(taken.unwrap())),
            }
        });
    }

    fn operate(&self, agent: AgentId, dice: &mut Dice) {
        let reservation = Reservation::new(ReservationKind::Dynamic, "a".parse().unwrap());
        let reserved = bag("cpus:2").reserve(reservation).unwrap();
        let change = dice.one_of(&[Change::Reserve, Change::Unreserve]);
        let operation = operation(change, &reserved);
        self.note(agent, Request::Operate(change, reserved), || {
            let applied = match self.allocator.operate(agent, &operation, self.now) {
                Err(OperationError::Missing { .. }) => return Err(Refused::Missing),
                applied => applied.unwrap(),
            };
            Ok(Effect {
                operation: applied.number(),
                ..effect(applied.version())
            })
        });
    }
}
