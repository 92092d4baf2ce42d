//! The handle, and the one lock that rounds and waiting calls take.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;
use std::time::Instant;

use super::config::{Config, ConfigError};
use super::events::{Closed, Events};
use super::ledger::Ledger;
use super::registry::Registry;
use super::round::{Round, Rounds};
use super::shared::Shared;
use crate::agent::{AgentId, FrameworkId};
use crate::sync::{FairGuard, FairLock, Workers};

/// Offers agents' resources to frameworks. Clones are handles to the same allocator.
///
/// # Progress
/// Each call says which of these it is.
///
/// - **Lock-free** calls take effect in one swap of an agent's, a framework's or a request's
///   snapshot. They retry only when another swap of the same snapshot won, and never wait for a
///   round. Heap allocation, growing the table of requests, and the event queue are outside that promise.
/// - **Waiting** calls take the ledger's lock, so they can wait for a round or for each other.
///   Keep them off an async executor's workers. They never delay a lock-free call.
#[derive(Clone)]
pub struct Allocator {
    pub(super) shared: Arc<Shared>,
    pub(super) guarded: Arc<FairLock<Guarded>>,
}

/// What only one thread at a time may use.
#[derive(Debug)]
pub(super) struct Guarded {
    pub(super) ledger: Ledger,
    pub(super) registry: Registry,
    pub(super) rounds: Rounds,
}

impl Guarded {
    /// Takes in every call that has returned, and closes the members that this leaves idle.
    pub(super) fn catch_up(&mut self, shared: &Shared) {
        self.ledger.catch_up(shared);
        self.registry.close_idle_members(shared, &mut self.ledger);
    }
}

impl Allocator {
    /// Builds an empty allocator, and the one receiver of its events.
    ///
    /// Nothing is offered until [`run_round`](Self::run_round) is called, or the
    /// [driver](Self::spawn_driver) is started.
    ///
    /// # Errors
    /// If a setting is out of range, or the round's threads cannot be started.
    pub fn new(config: Config) -> Result<(Self, Events), ConfigError> {
        config.check()?;
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let workers = Workers::new(config.threads.unwrap_or_else(cores))
            .map_err(|cause| ConfigError::new("threads", cause))?;
        let (stream, events) = Events::with_stream(config.max_backlog);
        let guarded = Guarded {
            ledger: Ledger::new(&config),
            registry: Registry::default(),
            rounds: Rounds::default(),
        };
        let (shared, guarded) = (
            Arc::new(Shared::new(config, stream, workers)),
            Arc::new(FairLock::new(guarded)),
        );
        Ok((Self { shared, guarded }, events))
    }

    /// The settings that it was built with, for building the next after a failover.
    pub fn config(&self) -> &Config {
        &self.shared.config
    }

    /// Its leadership [term](Config::term).
    pub fn term(&self) -> u64 {
        self.shared.config.term
    }

    /// Ends the stream of events, after those already in it, and with it the driver and all offers
    /// to come. Other calls go on working. Dropping the last handle does the same. Lock-free.
    pub fn shutdown(&self) {
        self.shared.stream.close(Closed::Shutdown);
    }

    /// The handle of the agent with this name. It takes a short lock on one shard of the names.
    pub fn find_agent(&self, name: &str) -> Option<AgentId> {
        self.shared.agent_names.get(name).map(|found| *found)
    }

    /// The handle of the framework with this name, which so far may be known only from an agent's
    /// usage. It takes a short lock on one shard of the names.
    pub fn find_framework(&self, name: &str) -> Option<FrameworkId> {
        self.shared.framework_names.get(name).map(|found| *found)
    }

    /// Offers what is free and wanted, and puts the offers in the stream of events.
    ///
    /// It first ends the offers that have timed out, and those of requests that have ended. Its cost
    /// depends on what has changed since the last round. It waits for any other round, and for the
    /// calls that wait for rounds.
    ///
    /// ```
    /// # use std::time::Instant;
    /// # use apportion::{AgentSpec, Allocator, Config, FrameworkSpec};
    /// let (allocator, mut events) = Allocator::new(Config::default())?;
    /// allocator.add_agent(&AgentSpec::new("agent-1", "cpus:4;mem:1024".parse()?))?;
    /// allocator.add_framework(FrameworkSpec::new("web", ["prod".parse()?]))?;
    ///
    /// assert_eq!(allocator.run_round(Instant::now()).offers, 1);
    /// assert_eq!(events.try_recv()?.offers().count(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// Only if the embedder's own [probe](crate::Config::before_commit) or waker does.
    pub fn run_round(&self, now: Instant) -> Round {
        let round = self.run_round_alone(now);
        // A sleeping driver knows only the deadlines of its own last round.
        if self.shared.has_driver.load(Acquire) {
            self.shared.stream.poke();
        }
        round
    }

    pub(super) fn run_round_alone(&self, now: Instant) -> Round {
        #[cfg(feature = "tracing")]
        let _span = tracing::debug_span!("round").entered();
        let (shared, requested) = (&*self.shared, Instant::now());
        let (round, panic) = {
            let Guarded {
                ledger,
                registry,
                rounds,
            } = &mut *self.guarded.lock_for_round();
            let waited = requested.elapsed();
            let (round, panic) = rounds.run(shared, ledger, registry, now);
            if round.halted.is_none() {
                shared.counters.count_round(
                    round.number,
                    round.offers,
                    requested,
                    [waited, round.scan + round.plan + round.commit],
                );
            }
            (round, panic)
        };
        #[cfg(feature = "tracing")]
        tracing::debug!(round.number, round.offers, round.evictions, round.scanned, round.visited, ?round.halted);
        shared.stream.announce_events();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
        round
    }

    /// Takes the lock for the waiting call of this name. Most callers want [`Self::lock_current`].
    pub(super) fn lock(&self, call: &'static str) -> Locked<'_> {
        #[cfg(feature = "tracing")]
        let span = tracing::debug_span!("waiting_call", call).entered();
        #[cfg(not(feature = "tracing"))]
        let _ = call;
        Locked {
            guarded: self.guarded.lock_for_call(),
            _wake: WakeOnDrop(&self.shared),
            #[cfg(feature = "tracing")]
            _span: span,
        }
    }

    /// Takes the lock, and catches the ledger up with every call that has returned.
    pub(super) fn lock_current(&self, call: &'static str) -> Locked<'_> {
        let mut locked = self.lock(call);
        locked.catch_up(&self.shared);
        locked
    }
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allocator")
            .field("config", &self.shared.config)
            .finish_non_exhaustive()
    }
}

/// The lock, held by a waiting call. Letting go of it wakes the driver and the receiver.
pub(super) struct Locked<'a> {
    guarded: FairGuard<'a, Guarded>,
    /// Declared after the guard, so that wakers, which are the embedder's code, run after the unlock.
    _wake: WakeOnDrop<'a>,
    #[cfg(feature = "tracing")]
    _span: tracing::span::EnteredSpan,
}

struct WakeOnDrop<'a>(&'a Shared);

impl Drop for WakeOnDrop<'_> {
    fn drop(&mut self) {
        // Catching up clears dirty marks that the driver would otherwise have woken for.
        self.0.stream.poke();
        self.0.stream.announce_events();
    }
}

impl Deref for Locked<'_> {
    type Target = Guarded;

    fn deref(&self) -> &Guarded {
        &self.guarded
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Guarded {
        &mut self.guarded
    }
}

#[cfg(test)]
impl Allocator {
    /// Begins a round, and hands its planner and an empty draft to a unit test. Nothing is committed.
    pub(crate) fn with_planner<Out>(
        &self,
        now: std::time::Instant,
        test: impl FnOnce(
            &mut crate::policy::requests::Requests,
            &mut crate::policy::draft::Draft<'_>,
        ) -> Out,
    ) -> Out {
        let ledger = &mut self.lock_current("test").ledger;
        let work = ledger.begin_round(&self.shared, now);
        let (inputs, requests) = ledger.for_planning(&self.shared.config, work, now);
        test(
            requests,
            &mut crate::policy::draft::Draft::new(inputs.books, inputs.views, now),
        )
    }
}
