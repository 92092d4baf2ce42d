//! What all threads share, and the swap loop that every change to a snapshot goes through.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use arc_swap::ArcSwap;
use crossbeam_utils::CachePadded;
use dashmap::DashMap;

use super::config::Config;
use super::counters::AtomicCounters;
use super::events::{Closed, Stream};
use super::published::Published;
use crate::agent::{
    AgentId, AgentState, Contents, Fate, FrameworkId, Held, HoldId, Notice, Refuser, RequestId,
};
use crate::framework::{FrameworkState, RequestState};
use crate::resources::Quantities;
use crate::sync::{Pin, Queue, Table, Workers, draft, pin};

type Names<Id> = DashMap<Arc<str>, Id, foldhash::fast::RandomState>;

/// These counts order nothing: a request is published by its swap into the table.
#[derive(Default)]
pub(super) struct RequestCounts {
    pub(super) next_serial: AtomicU64,
    /// The slots that are filled, or about to be.
    pub(super) in_table: AtomicUsize,
}

pub(super) struct Shared {
    pub(super) config: Config,
    pub(super) agents: Table<AgentState>,
    pub(super) frameworks: Table<FrameworkState>,
    pub(super) requests: Table<RequestState>,
    pub(super) request_counts: CachePadded<RequestCounts>,
    pub(super) agent_names: Names<AgentId>,
    pub(super) framework_names: Names<FrameworkId>,
    pub(super) published: ArcSwap<Published>,
    /// What earmarks kept idle at the last round.
    pub(super) earmarked: ArcSwap<Quantities>,
    /// The holds that have ended since the last scan, if recent use counts in shares. One that also began
    /// since then is in no snapshot that the ledger reads.
    pub(super) released: Queue<(HoldId, Held)>,
    pub(super) stream: Arc<Stream>,
    pub(super) workers: Workers,
    pub(super) counters: AtomicCounters,
    pub(super) has_driver: AtomicBool,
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
    pub(super) fn new(config: Config, stream: Arc<Stream>, workers: Workers) -> Self {
        Self {
            config,
            agents: Table::new(),
            frameworks: Table::new(),
            requests: Table::with_first_chunk(),
            request_counts: CachePadded::default(),
            agent_names: Names::default(),
            framework_names: Names::default(),
            published: ArcSwap::default(),
            earmarked: ArcSwap::default(),
            released: Queue::new(),
            stream,
            workers,
            counters: AtomicCounters::default(),
            has_driver: AtomicBool::new(false),
        }
    }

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
            self.counters.count_conflict();
            notices.clear();
        };
        // The agent is marked before its requests are, and the ledger reads them the other way round.
        // So a round that sees a copy come back also sees its room free.
        self.agents.mark_dirty(slot);
        let has_events = !notices.is_empty() && self.deliver(notices);
        Some(Ok((out, has_events)))
    }

    /// Returns whether any of the notices were for the receiver.
    fn deliver(&self, mut notices: Vec<Notice>) -> bool {
        notices.retain(|notice| {
            let Notice::Copies(contents, fate) = notice else {
                return true;
            };
            self.report_copies(contents, *fate);
            false
        });
        let has_events = !notices.is_empty();
        if has_events {
            self.counters.count_notices(&notices);
            self.stream.push_notices(notices);
        }
        has_events
    }

    /// A lock-free call: [`Self::swap_agent`], and then the wake-ups.
    #[inline]
    pub(super) fn call_agent<Out, Refused>(
        &self,
        slot: u32,
        transition: impl Transition<Out, Refused>,
    ) -> Option<Result<Out, Refused>> {
        Some(self.swap_agent(slot, transition)?.map(|(out, has_events)| {
            self.stream.driver.notify_after_fence();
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

    /// As [`Self::force_agent`], but makes no new version if `change` returns false.
    pub(super) fn try_force_agent(
        &self,
        slot: u32,
        mut change: impl FnMut(&mut AgentState, &mut Vec<Notice>) -> bool,
    ) -> bool {
        let swapped = self.swap_agent(slot, |agent: &mut AgentState, _: &Pin, notices: &mut _| {
            change(agent, notices).then_some(()).ok_or(())
        });
        swapped.is_some_and(|outcome| outcome.is_ok())
    }

    /// Swaps in what `edit` makes of a slot's value. `None` means that `is_meant` refused the value.
    fn swap_in<T: Clone + Send + Sync + 'static, Refused>(
        &self,
        table: &Table<T>,
        slot: u32,
        is_meant: impl Fn(&T) -> bool,
        edit: impl Fn(&mut T) -> Result<(), Refused>,
    ) -> Option<Result<(), Refused>> {
        loop {
            let pin = pin();
            let current = table.load(slot, &pin).filter(|value| is_meant(value))?;
            let mut next = draft(current);
            if let Err(refused) = edit(&mut next) {
                return Some(Err(refused));
            }
            if table.swap(slot, Some(current), next, &pin) {
                return Some(Ok(()));
            }
            self.counters.count_conflict();
        }
    }

    /// Swaps in what `edit` makes of a framework. `None` means that the handle is not current.
    pub(super) fn swap_framework<Refused>(
        &self,
        id: FrameworkId,
        edit: impl Fn(&mut FrameworkState) -> Result<(), Refused>,
    ) -> Option<Result<(), Refused>> {
        self.swap_in(
            &self.frameworks,
            id.slot,
            |framework| framework.id == id,
            edit,
        )
    }

    /// Swaps in what `edit` makes of a request, unless that has ended, and says whether it did.
    pub(super) fn swap_request(&self, id: RequestId, edit: impl Fn(&mut RequestState)) -> bool {
        let is_meant = |request: &RequestState| request.id == id && !request.has_ended();
        let swapped = self.swap_in(&self.requests, id.slot, is_meant, |request| {
            edit(request);
            Ok::<_, ()>(())
        });
        swapped
            .inspect(|_| self.requests.mark_dirty(id.slot))
            .is_some()
    }

    /// Tells each request what became of its copies in one offer.
    pub(super) fn report_copies(&self, contents: &Contents, fate: Fate) {
        for (request, copies) in contents.requests() {
            self.swap_request(request.id, |state| state.record(copies, fate));
        }
    }

    /// Empties the slots of requests that have ended. Only a round does this.
    pub(super) fn forget_requests(&self, ids: &[RequestId]) {
        let mut forgotten = 0;
        for &id in ids {
            let is_it = |request: &RequestState| request.id == id;
            forgotten += usize::from(self.requests.clear_if(id.slot, is_it));
        }
        self.request_counts.in_table.fetch_sub(forgotten, Relaxed);
    }

    /// Whether a request has not ended, by itself or with its member.
    pub(super) fn is_live(&self, request: &RequestState, pin: &Pin) -> bool {
        let holder = request.terms.holder;
        let member = self
            .framework(holder.framework, pin)
            .and_then(|framework| framework.member(holder.member));
        !request.has_ended()
            && member.is_some_and(|member| member.departures == request.terms.departures)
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

    /// A member's generation, or `None` if it has ended.
    #[inline]
    pub(super) fn generation(&self, refuser: Refuser, pin: &Pin) -> Option<u64> {
        Some(
            self.frameworks
                .load(refuser.framework_slot, pin)?
                .member(refuser.member)?
                .generation,
        )
    }

    /// For the ledger's holder, who is the only writer.
    pub(super) fn publish(&self, edit: impl FnOnce(&mut Published)) {
        let mut next = Published::clone(&self.published.load());
        edit(&mut next);
        self.published.store(Arc::new(next));
    }
}
