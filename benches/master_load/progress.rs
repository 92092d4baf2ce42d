//! What the frameworks and the thread that measures them share.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use parking_lot::Mutex;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Phase {
    WarmingUp,
    Measuring,
    Draining,
}

#[derive(Default)]
pub(crate) struct Count(AtomicUsize);

impl Count {
    pub(crate) fn add(&self, more: usize) {
        self.0.fetch_add(more, SeqCst);
    }

    pub(crate) fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

pub(crate) struct Progress {
    phase: Mutex<Phase>,
    /// Those that have been answered.
    pub(crate) offers: Count,
    pub(crate) launched: Count,
    /// Updates that said so. One that is resent counts again.
    pub(crate) finished: Count,
    /// In microseconds, of the calls made while measuring.
    pub(crate) latency: Mutex<Histogram<u64>>,
}

impl Progress {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            phase: Mutex::new(Phase::WarmingUp),
            offers: Count::default(),
            launched: Count::default(),
            finished: Count::default(),
            latency: Mutex::new(Histogram::new(3)?),
        })
    }

    pub(crate) fn phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub(crate) fn begin(&self, phase: Phase) {
        *self.phase.lock() = phase;
    }

    pub(crate) fn note_call(&self, took: Duration) -> Result<()> {
        if self.phase() == Phase::Measuring {
            self.latency.lock().record(took.as_micros() as u64)?;
        }
        Ok(())
    }
}
