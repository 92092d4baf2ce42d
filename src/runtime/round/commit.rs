//! The commit stage: turning a plan's grants into offers, with one swap for each agent.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::Panic;
use crate::agent::{Commit, Fate, MemberId};
use crate::policy::draft::Grant;
use crate::policy::members::Members;
use crate::policy::views::Views;
use crate::prefetch::{Place, prefetch, prefetch_counted, prefetch_to_write};
use crate::runtime::events::{Event, Offer};
use crate::runtime::shared::Shared;
use crate::sync::{Pin, draft, pin};

/// How many grants ahead to start loading a snapshot.
const LOOK_AHEAD: usize = 8;

/// What all the commit jobs of one round share.
#[derive(Clone, Copy)]
pub(super) struct Committer<'a> {
    pub(super) shared: &'a Shared,
    pub(super) members: &'a Members,
    pub(super) views: &'a Views,
    pub(super) round: u64,
    pub(super) now: Instant,
}

/// What one job did.
#[derive(Default)]
pub(super) struct Committed {
    pub(super) events: Vec<Event>,
    /// The agents that had grants, in blocks of 64.
    pub(super) blocks: Vec<(usize, u64)>,
    /// The members of open offers that a concurrent change kept from being made.
    pub(super) dropped: Vec<MemberId>,
    pub(super) has_gangs: bool,
    pub(super) panic: Option<Panic>,
}

/// An agent's grants stay in one job.
pub(super) fn split_into_jobs(
    grants: Vec<Grant>,
    per_job: usize,
    submit: &mut dyn FnMut(Vec<Grant>),
) {
    let (mut job, mut grants) = (Vec::new(), grants.into_iter().peekable());
    while let Some(grant) = grants.next() {
        if job.is_empty() {
            job.reserve(per_job.min(grants.len()) + 1);
        }
        let agent = job.push_mut(grant).agent;
        if grants
            .peek()
            .is_none_or(|next| next.agent != agent && job.len() >= per_job)
        {
            submit(std::mem::take(&mut job));
        }
    }
}

impl Committer<'_> {
    pub(super) fn commit(self, job: &[Grant]) -> Committed {
        // The copies are already counted as dealt, so they must be committed whatever the probe does.
        let panic = self
            .shared
            .config
            .before_commit
            .as_ref()
            .and_then(|probe| catch_unwind(AssertUnwindSafe(&*probe.0)).err());
        let (mut done, mut next) = (
            Committed {
                events: Vec::with_capacity(job.len()),
                panic,
                ..Committed::default()
            },
            0,
        );
        let mut dropped = Vec::new();
        for grants in job.chunk_by(|left, right| left.agent == right.agent) {
            // A pin for each agent, so that the snapshots it replaces can be reused while they are hot.
            let (pin, slot, first) = (pin(), grants[0].agent.0, done.events.len());
            next += grants.len();
            self.look_ahead(&job[next..], &pin);
            done.events
                .spare_capacity_mut()
                .get(4)
                .inspect(|later| prefetch_to_write(*later));
            for (request, copies) in grants.iter().filter_map(Grant::request) {
                request.dealt.fetch_add(copies.into(), Relaxed);
                done.has_gangs |= request.gang_size.is_some();
            }
            while !self.try_commit(grants, &pin, &mut done.events, &mut dropped) {
                self.shared.counters.count_conflict();
                done.events.truncate(first);
                dropped.clear();
            }
            match done
                .blocks
                .last_mut()
                .filter(|(block, _)| *block == slot as usize / 64)
            {
                Some((_, bits)) => *bits |= 1 << (slot % 64),
                None => done.blocks.push((slot as usize / 64, 1 << (slot % 64))),
            }
            while let Some(grant) = dropped.pop() {
                self.drop_grant(grant, &mut done);
            }
        }
        done
    }

    #[inline]
    fn look_ahead(self, later: &[Grant], pin: &Pin) {
        if let Some(grant) = later.get(2 * LOOK_AHEAD) {
            let view = &self.views[grant.agent];
            prefetch(&view.seq);
            prefetch(&view.filters);
        }
        if let Some(grant) = later.get(LOOK_AHEAD) {
            self.shared.agents.prefetch(grant.agent.0, pin);
            self.members.prefetch(grant.member);
            let view = &self.views[grant.agent];
            prefetch_counted(&view.profile);
            view.holdings.iter().for_each(prefetch_counted);
            view.filters.prefetch_counts();
        }
    }

    /// Returns false if the swap was lost.
    #[inline]
    fn try_commit<'g>(
        self,
        grants: &'g [Grant],
        pin: &Pin,
        events: &mut Vec<Event>,
        dropped: &mut Vec<&'g Grant>,
    ) -> bool {
        let agent = grants[0].agent;
        let Some(current) = self.shared.agents.load(agent.0, pin) else {
            return true;
        };
        let commit = Commit {
            round: self.round,
            now: self.now,
            planned_on: self.views[agent].seq,
        };
        let mut next = draft(current).into_successor();
        for grant in grants {
            let member = &self.members[grant.member];
            let Some(key) = next.offer(
                commit,
                (member.holder, member.generation),
                &grant.resources,
                grant.contents.as_ref(),
            ) else {
                dropped.push(grant);
                continue;
            };
            // Made lazily, it is written in its place. `push` would build it on the stack and copy it.
            events.extend(std::iter::once_with(|| {
                Event::Offer(Offer {
                    agent: Arc::clone(&current.profile),
                    key,
                    framework: member.holder.framework,
                    role: member.role.clone(),
                    resources: grant.resources.clone(),
                    since: self.now,
                    contents: grant.contents.clone(),
                    snapshot: Place::of(&next),
                })
            }));
        }
        dropped.len() == grants.len() || self.shared.agents.swap(agent.0, Some(current), next, pin)
    }

    /// Wakes the agent for the next round, and gives any copies back to their request.
    #[cold]
    fn drop_grant(self, grant: &Grant, done: &mut Committed) {
        self.shared.agents.mark_dirty(grant.agent.0);
        self.shared.counters.count_dropped_grant();
        match grant
            .contents
            .as_ref()
            .filter(|_| grant.request().is_some())
        {
            Some(contents) => self.shared.report_copies(contents, Fate::Returned),
            None => done.dropped.push(self.members[grant.member].holder.member),
        }
    }
}
