//! Messages, and a network that delays, reorders, repeats and loses them.

use apportion::{Epoch, HoldId, Offer, Resources};
use rand::RngExt;

use crate::launches::Launch;
use crate::machine::{Job, Status};
use crate::workload::{Answer, Change};
use crate::world::Random;

/// Agents and frameworks go by their index in the world.
#[derive(Debug, Clone)]
pub(crate) enum Message {
    ToAgent(usize, Epoch, Order),
    FromAgent(usize, News),
    ToFramework(usize, Offer),
    /// One batch's offers for one request.
    Copies(usize, Vec<Offer>),
    FromFramework(Answer),
    LaunchAll(Launch),
    FromOperator(usize, Change),
}

#[derive(Debug, Clone)]
pub(crate) enum Order {
    Welcome { attempt: u64 },
    Operate(u64, Change),
    Launch(HoldId, Job),
    Kill(u64),
}

#[derive(Debug, Clone)]
pub(crate) enum News {
    Register {
        term: u64,
        attempt: u64,
        total: Resources,
        jobs: Vec<Job>,
    },
    Report(Status),
    Ended(HoldId),
}

pub(crate) struct Network {
    in_flight: Vec<Message>,
    loss: f64,
    repetition: f64,
    reordering: f64,
}

impl Network {
    pub(crate) fn reliable() -> Self {
        Self {
            in_flight: Vec::new(),
            loss: 0.0,
            repetition: 0.0,
            reordering: 0.0,
        }
    }

    pub(crate) fn faulty(random: &mut Random) -> Self {
        Self {
            loss: random.random_range(0.0..0.15),
            repetition: random.random_range(0.0..0.2),
            reordering: random.random_range(0.0..1.0),
            ..Self::reliable()
        }
    }

    /// What is in flight still arrives.
    pub(crate) fn mend(&mut self) {
        let in_flight = std::mem::take(&mut self.in_flight);
        *self = Self {
            in_flight,
            ..Self::reliable()
        };
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub(crate) fn send(&mut self, message: Message) {
        self.in_flight.push(message);
    }

    pub(crate) fn next(&mut self, random: &mut Random) -> Option<Message> {
        let last = self.in_flight.len().checked_sub(1)?;
        let at = if random.random_bool(self.reordering) {
            random.random_range(0..=last)
        } else {
            0
        };
        let message = self.in_flight.remove(at);
        if random.random_bool(self.repetition) {
            self.send(message.clone());
        }
        (!random.random_bool(self.loss)).then_some(message)
    }
}
