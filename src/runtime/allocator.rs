//! The allocator's shared state, and the swap loop that every change goes through.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arc_swap::ArcSwap;
use dashmap::DashMap;

use super::counters::Tallies;
use super::ledger::Ledger;
use super::stream::Stream;
use super::{Closed, Config, ConfigError, Events};
use crate::agent::{AgentState, Holder, Notice};
use crate::policy::FrameworkState;
use crate::sync::{Gate, Pin, Table, Workers, draft, pin};
use crate::{AgentId, FrameworkId, Quota, Role};

/// Offers agents' resources to frameworks. Clones are handles to the same allocator.
///
/// # Progress
/// Each call says which of these it is.
///
/// - **Lock-free** calls take effect in one swap of an agent's or a framework's snapshot. They
///   retry only when another swap of the same snapshot won, and never wait for a round. Heap
///   allocation and the event queue are outside that promise.
/// - **Waiting** calls take the ledger's mutex, so they can wait for a round or for each other.
///   Keep them off an async executor's workers. They never delay a lock-free call.
#[derive(Clone)]
pub struct Allocator {
    pub(super) shared: Arc<Shared>,
}

/// Weights and quota, for reading without the ledger.
#[derive(Debug, Clone, Default)]
pub(super) struct Published {
    pub(super) weights: BTreeMap<Role, f64>,
    pub(super) quotas: BTreeMap<Role, Quota>,
}

type Names<Id> = DashMap<Arc<str>, Id, foldhash::fast::RandomState>;

pub(super) struct Shared {
    pub(super) config: Config,
    pub(super) agents: Table<AgentState>,
    pub(super) frameworks: Table<FrameworkState>,
    pub(super) agent_names: Names<AgentId>,
    pub(super) framework_names: Names<FrameworkId>,
    pub(super) published: ArcSwap<Published>,
    pub(super) stream: Arc<Stream>,
    pub(super) workers: Workers,
    pub(super) tallies: Tallies,
    pub(super) has_driver: AtomicBool,
    /// Boxed, to keep what a round writes off the cache lines that every call reads.
    pub(super) ledger: Box<Gate<Ledger>>,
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
        let workers = Workers::new(config.threads.unwrap_or_else(cores));
        let (stream, events) = Stream::new(config.max_backlog);
        let shared = Shared {
            agents: Table::new(),
            frameworks: Table::new(),
            agent_names: Names::default(),
            framework_names: Names::default(),
            published: ArcSwap::default(),
            stream,
            workers: workers.map_err(|cause| ConfigError::new("threads", cause))?,
            tallies: Tallies::default(),
            has_driver: AtomicBool::new(false),
            ledger: Box::new(Gate::new(Ledger::new(&config))),
            config,
        };
        Ok((
            Self {
                shared: Arc::new(shared),
            },
            events,
        ))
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
}

impl fmt::Debug for Allocator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Allocator")
            .field("config", &self.shared.config)
            .finish_non_exhaustive()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.stream.close(Closed::Shutdown);
    }
}

/// Edits a private copy of an agent's snapshot. It may run more than once.
pub(super) trait Transition<Out, Refused>:
    FnMut(&mut AgentState, &Pin, &mut Vec<Notice>) -> Result<Out, Refused>
{
}

impl<Out, Refused, Edit> Transition<Out, Refused> for Edit where
    Edit: FnMut(&mut AgentState, &Pin, &mut Vec<Notice>) -> Result<Out, Refused>
{
}

impl Shared {
    /// Swaps in what `transition` makes of an agent, and says whether that queued events. It wakes
    /// nobody. `None` means that the slot has never had an agent.
    #[inline]
    pub(super) fn swap_agent<Out, Refused>(
        &self,
        slot: u32,
        mut transition: impl Transition<Out, Refused>,
    ) -> Option<Result<(Out, bool), Refused>> {
        let mut notices = Vec::new();
        let out = loop {
            let pin = pin();
            let current = self.agents.load(slot, &pin)?;
            let mut next = draft(current).into_successor();
            let out = match transition(&mut next, &pin, &mut notices) {
                Ok(out) => out,
                Err(refused) => return Some(Err(refused)),
            };
            if self.agents.swap(slot, Some(current), next, &pin) {
                break out;
            }
            self.tallies.count_conflict();
            notices.clear();
        };
        self.agents.mark_dirty(slot);
        let has_events = !notices.is_empty();
        if has_events {
            self.tallies.count_notices(&notices);
            self.stream.push_notices(notices);
        }
        Some(Ok((out, has_events)))
    }

    /// A lock-free call: [`Self::swap_agent`], and then the wake-ups.
    #[inline]
    pub(super) fn call_agent<Out, Refused>(
        &self,
        slot: u32,
        transition: impl Transition<Out, Refused>,
    ) -> Option<Result<Out, Refused>> {
        Some(self.swap_agent(slot, transition)?.map(|(out, has_events)| {
            self.stream.driver.notify();
            if has_events {
                self.stream.receiver.notify();
            }
            out
        }))
    }

    /// A change by the ledger's holder, which cannot be refused. The wake-ups follow the unlock.
    pub(super) fn force_agent<Out: Default>(
        &self,
        slot: u32,
        mut change: impl FnMut(&mut AgentState, &mut Vec<Notice>) -> Out,
    ) -> Out {
        let swapped = self.swap_agent(slot, |agent: &mut AgentState, _: &Pin, notices: &mut _| {
            Ok::<_, std::convert::Infallible>(change(agent, notices))
        });
        swapped.map_or_else(Out::default, |Ok((out, _))| out)
    }

    /// Swaps in what `edit` makes of a framework. `None` means that the handle is not current.
    pub(super) fn swap_framework<Refused>(
        &self,
        id: FrameworkId,
        edit: impl Fn(&mut FrameworkState) -> Result<(), Refused>,
    ) -> Option<Result<(), Refused>> {
        loop {
            let pin = pin();
            let current = self.framework(id, &pin)?;
            let mut next = draft(current);
            if let Err(refused) = edit(&mut next) {
                return Some(Err(refused));
            }
            if self.frameworks.swap(id.slot, Some(current), next, &pin) {
                return Some(Ok(()));
            }
            self.tallies.count_conflict();
        }
    }

    #[inline]
    pub(super) fn framework<'a>(
        &'a self,
        id: FrameworkId,
        pin: &'a Pin,
    ) -> Option<&'a FrameworkState> {
        self.frameworks
            .load(id.slot, pin)
            .filter(|framework| framework.id == id)
    }

    #[inline]
    pub(super) fn generation(&self, holder: Holder, pin: &Pin) -> Option<u64> {
        Some(
            self.framework(holder.framework, pin)?
                .seat(holder.seat)?
                .generation,
        )
    }
}
