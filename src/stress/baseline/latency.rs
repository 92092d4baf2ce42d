//! Accepts and declines that fall due while a full round is running.
//!
//! A few of each round's offers are kept back. During the next round, which covers all the other
//! agents, a thread of its own answers them on a schedule.

use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use super::crew::{Answer, Client, Desk, Route};
use super::lockstep::Lockstep;
use super::routes;
use crate::stress::calls::{Calls, Schedule};
use crate::stress::meter::{Meter, ratio};
use crate::stress::session::Run;
use crate::stress::{Result, StressError};
use crate::{Event, Refusal};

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
struct Errand {
    window: Arc<Window>,
    route: Route,
    offers: Vec<Event>,
    /// How many of the offers, from the front, have been answered.
    answered: usize,
    client: Client,
}

struct Caller {
    errands: Sender<Errand>,
    done: Receiver<Errand>,
    rate: f64,
    kept: Vec<Event>,
    client: Client,
}

pub(in crate::stress) fn latency(run: &mut Run) -> Result<()> {
    let mut lockstep = Lockstep::new(run)?;
    lockstep.warm_up();
    let (desk, rate) = (
        Arc::clone(&lockstep.crew.desk),
        run.options.rate.unwrap_or(DEFAULT_RATE),
    );
    let ((errands, inbox), (outbox, done)) = (mpsc::channel(), mpsc::channel());
    let interval = Duration::from_secs_f64(1.0 / rate);
    let thread = thread::Builder::new().spawn(move || serve(&desk, interval, &inbox, &outbox));
    let thread = thread.map_err(StressError::new)?;
    let mut caller = Caller {
        errands,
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
        let errand = Errand {
            window: Arc::clone(&window),
            route,
            offers: std::mem::take(&mut self.kept),
            answered: 0,
            client: std::mem::take(&mut self.client),
        };
        self.errands.send(errand).expect("the caller is alive");
        spin_until(|| window.caller_is_ready.get());
        let began = *window.opened.get_or_init(Instant::now);
        let desk = Arc::clone(&lockstep.crew.desk);
        let (batch, took) = lockstep.stage.round(desk.now, meter);
        window.closed.get_or_init(Instant::now);
        let mut errand = {
            let server = &mut desk.clients[0].lock();
            let errand = spin_until(|| {
                desk.serve_queue(server);
                match self.done.try_recv() {
                    Err(TryRecvError::Disconnected) => panic!("the caller has panicked"),
                    received => received.ok(),
                }
            });
            desk.serve_queue(server);
            server.calls.move_into(&mut meter.calls);
            errand
        };
        let elapsed = began.elapsed();

        let answered = errand
            .offers
            .drain(..errand.answered)
            .filter_map(|event| match event {
                Event::Offer(offer) => Some((offer.agent(), offer.id())),
                _ => None,
            });
        lockstep.settle(&answered.collect::<Vec<_>>(), began, &mut errand.client);
        errand.client.calls.move_into(&mut meter.calls);
        lockstep.advance(elapsed, meter);
        lockstep.book(&batch, meter);
        let metrics = meter.survey(|| lockstep.stage.allocator.metrics(desk.now));

        // Enough for a round twice as long, but never so many that the next is far from full.
        let wanted = ((2.0 * self.rate * took.as_secs_f64()) as usize).min(batch.len() / 10) + 1;
        let mut chunks = batch.into_chunks();
        for chunk in &mut chunks {
            let share = chunk.len().min(wanted - self.kept.len());
            self.kept.extend(chunk.drain(..share));
        }
        chunks.push(errand.offers);
        self.client = errand.client;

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
fn serve(desk: &Desk, interval: Duration, inbox: &Receiver<Errand>, outbox: &Sender<Errand>) {
    let next = || match inbox.try_recv() {
        Err(TryRecvError::Empty) => None,
        received => Some(received.ok()),
    };
    let mut answers = [Answer::Launch, DECLINE].into_iter().cycle();
    while let Some(mut errand) = spin_until(next) {
        let (window, client) = (&errand.window, &mut errand.client);
        window.caller_is_ready.get_or_init(|| ());
        let mut due = *spin_until(|| window.opened.get());
        for (event, answer) in errand.offers.iter().zip(&mut answers) {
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
            let request = desk.request(offer, answer, &mut client.calls);
            match errand.route {
                Route::Direct => desk.make(request, client),
                Route::Queued => desk.queue.push(request),
            }
            errand.answered += 1;
            due += interval;
        }
        if outbox.send(errand).is_err() {
            return;
        }
    }
}
