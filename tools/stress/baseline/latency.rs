//! Accepts and declines that fall due while a full round is running.
//!
//! A few of each round's offers are kept back. During the next round, which covers all the other
//! agents, a thread of its own answers them on a schedule.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::client_pool::{Answer, Client, Route, Shared};
use super::lockstep::{Lockstep, routes};
use crate::stress::error::{Result, StressError};
use crate::stress::measure::calls::{Calls, Schedule};
use crate::stress::measure::meter::Meter;
use crate::stress::output::units::ratio;
use crate::stress::run::Run;
use apportion::{Event, Refusal};

const DEFAULT_RATE: f64 = 50_000.0;
const DECLINE: Answer = Answer::Decline(Refusal::NONE);

/// One round, as the caller sees it.
#[derive(Default)]
struct Window {
    caller_is_ready: OnceLock<()>,
    opened: OnceLock<Instant>,
    closed: OnceLock<Instant>,
}

/// What goes to the caller before a round, and comes back after it.
struct Assignment {
    window: Arc<Window>,
    route: Route,
    offers: Vec<Event>,
    /// How many of the offers, from the front, have been answered.
    answered: usize,
    client: Client,
}

struct Caller {
    assignments: Sender<Assignment>,
    done: Receiver<Assignment>,
    rate: f64,
    kept: Vec<Event>,
    client: Client,
}

pub(crate) fn latency(run: &mut Run) -> Result<()> {
    let mut lockstep = Lockstep::new(run)?;
    lockstep.warm_up();
    let (shared, rate) = (
        Arc::clone(&lockstep.pool.shared),
        run.options.rate.unwrap_or(DEFAULT_RATE),
    );
    let ((assignments, inbox), (outbox, done)) = (mpsc::channel(), mpsc::channel());
    let interval = Duration::from_secs_f64(1.0 / rate);
    let thread = thread::Builder::new().spawn(move || serve(&shared, interval, &inbox, &outbox));
    let thread = thread.map_err(StressError::new)?;
    let mut caller = Caller {
        assignments,
        done,
        rate,
        kept: Vec::new(),
        client: Client::default(),
    };
    caller.turn(&mut lockstep, Route::Direct, &mut Meter::default());
    while run.goes_on() {
        routes(run).for_each(|(route, meter)| caller.turn(&mut lockstep, route, meter));
    }
    lockstep.answer(
        vec![std::mem::take(&mut caller.kept)],
        DECLINE,
        Route::Direct,
        &mut Meter::default(),
    );
    drop(caller);
    thread.join().expect("the caller does not panic");
    lockstep.close(run);
    let per_round = ratio(run.meter.offers as f64, run.meter.rounds as f64);
    run.meter.note(
        "offers_per_round",
        "Offers in each round beside the calls",
        per_round,
        "",
    );
    run.notes.push(format!("Call times are those of accepts and declines that fell due during a round, {rate} a second, each timed from when it was due."));
    Ok(())
}

impl Caller {
    fn turn(&mut self, lockstep: &mut Lockstep, route: Route, meter: &mut Meter) {
        let window = Arc::new(Window::default());
        let assignment = Assignment {
            window: Arc::clone(&window),
            route,
            offers: std::mem::take(&mut self.kept),
            answered: 0,
            client: std::mem::take(&mut self.client),
        };
        self.assignments
            .send(assignment)
            .expect("the caller is alive");
        spin_until(|| window.caller_is_ready.get());
        let began = *window.opened.get_or_init(Instant::now);
        let shared = Arc::clone(&lockstep.pool.shared);
        let (batch, took) = lockstep.testbed.round(shared.now, meter);
        window.closed.get_or_init(Instant::now);
        let mut assignment = {
            let server = &mut shared.clients[0].lock();
            let assignment = spin_until(|| {
                shared.serve_queue(server);
                match self.done.try_recv() {
                    Err(TryRecvError::Disconnected) => panic!("the caller has panicked"),
                    received => received.ok(),
                }
            });
            shared.serve_queue(server);
            server.calls.move_into(&mut meter.calls);
            assignment
        };
        let elapsed = began.elapsed();

        let answered =
            assignment
                .offers
                .drain(..assignment.answered)
                .filter_map(|event| match event {
                    Event::Offer(offer) => Some((offer.agent(), offer.id())),
                    _ => None,
                });
        lockstep.book_answers(&answered.collect::<Vec<_>>(), began, &mut assignment.client);
        assignment.client.calls.move_into(&mut meter.calls);
        lockstep.advance(elapsed, meter);
        lockstep.book(&batch, meter);
        let metrics = meter
            .timeline
            .metrics_if_due(|| lockstep.testbed.allocator.metrics(shared.now));

        // Enough for a round twice as long, but never so many that the next is far from full.
        let wanted = ((2.0 * self.rate * took.as_secs_f64()) as usize).min(batch.len() / 10) + 1;
        let mut chunks = batch.into_chunks();
        for chunk in &mut chunks {
            let share = chunk.len().min(wanted - self.kept.len());
            self.kept.extend(chunk.drain(..share));
        }
        chunks.push(assignment.offers);
        self.client = assignment.client;

        // The other answers count in the throughput, but no round runs beside them.
        let mut beside_rounds: Calls = std::mem::take(&mut meter.calls);
        lockstep.answer(chunks, DECLINE, route, meter);
        lockstep.finish_tasks(meter);
        meter.calls.forget_timings();
        meter.calls.move_into(&mut beside_rounds);
        meter.calls = beside_rounds;
        metrics.inspect(|metrics| meter.plot(metrics));
    }
}

fn spin_until<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    loop {
        match ready() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

/// The caller's thread. It never sleeps, since waking it would count as latency.
fn serve(
    shared: &Shared,
    interval: Duration,
    inbox: &Receiver<Assignment>,
    outbox: &Sender<Assignment>,
) {
    let next = || match inbox.try_recv() {
        Err(TryRecvError::Empty) => None,
        received => Some(received.ok()),
    };
    let mut answers = [Answer::Launch, DECLINE].into_iter().cycle();
    while let Some(mut assignment) = spin_until(next) {
        let (window, client) = (&assignment.window, &mut assignment.client);
        window.caller_is_ready.get_or_init(|| ());
        let mut due = *spin_until(|| window.opened.get());
        for (event, answer) in assignment.offers.iter().zip(&mut answers) {
            while Instant::now() < due && window.closed.get().is_none() {
                std::hint::spin_loop();
            }
            let Event::Offer(offer) = event else { break };
            if window.closed.get().is_some_and(|&closed| closed < due) {
                break;
            }
            client.calls.schedule = Some(Schedule {
                next: due,
                interval,
            });
            let reply = shared.reply(offer, answer, &mut client.calls);
            match assignment.route {
                Route::Direct => shared.make(reply, client),
                Route::Queued => shared.queue.push(reply),
            }
            assignment.answered += 1;
            due += interval;
        }
        if outbox.send(assignment).is_err() {
            return;
        }
    }
}
