//! Standing by, and leading for one term after another.

use std::pin::pin;
use std::time::Instant;

use apportion::{Allocator, Config};
use kube::Client;
use tokio::sync::mpsc;
use tokio::task::{JoinSet, yield_now};
use tokio::time::{sleep_until, timeout};

use super::api::{CLIENT_TIMEOUT, Caller};
use super::lease::{Election, Term};
use super::scheduler::{Answer, Call, Clock, Scheduler};
use super::{Status, watch};
use crate::files::policy::PolicyFile;

/// Calls that are on their way at one time.
const MOST_CALLS: usize = 32;

type Calls = JoinSet<(Call, Answer)>;

pub(crate) struct Candidate<'a> {
    pub(crate) client: Client,
    pub(crate) scheduler_name: &'a str,
    pub(crate) policy: &'a PolicyFile,
    pub(crate) status: &'a Status,
}

impl Candidate<'_> {
    pub(crate) async fn run(&self, stop: impl Future<Output = ()>) -> anyhow::Result<()> {
        let mut stop = pin!(stop);
        let mut election = Election::new(self.client.clone(), self.scheduler_name, self.status);
        loop {
            tracing::info!("standing by");
            let term = tokio::select! {
                term = election.win() => term,
                () = &mut stop => return Ok(()),
            };
            tracing::info!(term = term.number, "leading");
            let mut calls = Calls::new();
            // All in one task, so a scheduler that is stuck does not go on renewing its Lease.
            tokio::select! {
                () = election.keep(&term) => self.status.set_leading(None),
                failed = self.lead(&term, &mut calls) => return failed,
                () = &mut stop => {
                    // The next leader's first list must show all our bindings.
                    if timeout(CLIENT_TIMEOUT, calls.join_all()).await.is_ok() {
                        election.resign().await;
                    }
                    return Ok(());
                }
            }
        }
    }

    /// Each term begins with an empty allocator. It returns only if it fails.
    async fn lead(&self, term: &Term, calls: &mut Calls) -> anyhow::Result<()> {
        let clock = Clock::now();
        // Pods that need no GPU may use any node, as under the default scheduler.
        let config = Config::default()
            .threads(1)
            .filter_gpu_resources(false)
            .wall_clock(clock.instant, clock.date);
        let (allocator, events) = Allocator::new(self.policy.configure(config).term(term.number))?;
        self.policy.apply(&allocator)?;
        self.status.set_leading(Some(allocator.clone()));
        let mut scheduler = Scheduler::new(allocator, events, clock);

        let (sender, mut changes) = mpsc::unbounded_channel();
        let mut watches = watch::start(&self.client, self.scheduler_name, &sender);
        loop {
            while let Ok(change) = changes.try_recv() {
                scheduler.apply(change);
            }
            while let Some(answered) = calls.try_join_next() {
                self.take_answer(&mut scheduler, answered?);
            }
            let step = scheduler.step(MOST_CALLS - calls.len(), Instant::now());
            for call in step.calls {
                calls.spawn(self.make(call, term));
            }
            tokio::select! {
                Some(change) = changes.recv() => scheduler.apply(change),
                Some(answered) = calls.join_next() => self.take_answer(&mut scheduler, answered?),
                Some(ended) = watches.join_next() => ended?,
                () = sleep_until(step.next.unwrap_or(clock.instant).into()), if step.next.is_some() => {}
            }
            // Whatever else has arrived is then taken in by the same step.
            yield_now().await;
        }
    }

    fn make(&self, call: Call, term: &Term) -> impl Future<Output = (Call, Answer)> + use<> {
        let caller = Caller {
            client: self.client.clone(),
            scheduler_name: self.scheduler_name.into(),
        };
        let term_ends = term.ends.get();
        async move {
            // Checked at the last moment, since a long step or a suspended process can outlast the term.
            let answer = match term_ends.elapsed().is_zero() {
                true => caller.make(&call).await,
                false => Answer::Busy,
            };
            (call, answer)
        }
    }

    fn take_answer(&self, scheduler: &mut Scheduler, (call, answer): (Call, Answer)) {
        let Call {
            namespace,
            name,
            action,
            ..
        } = &call;
        match &answer {
            Answer::Failed(cause) => {
                tracing::info!(namespace, pod = name, ?action, ?cause, "a call failed")
            }
            _ => tracing::debug!(namespace, pod = name, ?action, ?answer),
        }
        self.status.count(action, &answer);
        scheduler.answer(&call, answer, Instant::now());
    }
}
