//! The threads of the scan and match stages. Each job has some blocks of views to itself.

use std::sync::Arc;

use crate::agent::{Filters, Holdings};
use crate::index::ones;
use crate::policy::matching::Classes;
use crate::policy::views::{AgentView, Changes, Scan, Selection, Views};
use crate::prefetch::{prefetch, prefetch_counted};
use crate::runtime::shared::Shared;
use crate::sync::pin;

/// This work is so cheap that sharing out fewer jobs costs more than it saves.
const FEWEST_SHARED_JOBS: usize = 4;

/// How many agents ahead to start loading a snapshot. Its view, which says where that is, comes earlier.
const LOOK_AHEAD: usize = 8;

fn for_each_job<'v, Done: Send>(
    shared: &Shared,
    views: &'v mut Views,
    blocks: &[(usize, u64)],
    work: impl Fn(Vec<&mut AgentView>) -> Done + Sync,
) -> Vec<Done> {
    let count = |bits: u64| bits.count_ones() as usize;
    let (agents, per_job) = (
        blocks.iter().map(|(_, bits)| count(*bits)).sum::<usize>(),
        shared.config.agents_per_job,
    );
    let selections = views.select(blocks);
    let make_jobs = |submit: &mut dyn FnMut((Vec<Selection<'v>>, usize))| {
        let (mut job, mut agents) = (Vec::new(), 0);
        for selection in selections {
            agents += count(selection.bits);
            job.push(selection);
            if agents >= per_job {
                submit((std::mem::take(&mut job), std::mem::take(&mut agents)));
            }
        }
        if agents > 0 {
            submit((job, agents));
        }
    };
    shared.workers.map(
        agents / FEWEST_SHARED_JOBS >= per_job,
        make_jobs,
        |(job, agents): (Vec<Selection<'_>>, usize)| {
            let mut selected = Vec::with_capacity(agents);
            for Selection { bits, views } in job {
                let (mut views, mut next) = (views.iter_mut(), 0);
                selected.extend(
                    ones(bits)
                        .filter_map(|at| views.nth(at - std::mem::replace(&mut next, at + 1))),
                );
            }
            work(selected)
        },
    )
}

/// Refreshes these views from their snapshots, and returns what each job found.
pub(super) fn refresh(
    shared: &Shared,
    views: &mut Views,
    blocks: &[(usize, u64)],
    scan: Scan<'_>,
) -> Vec<Changes> {
    for_each_job(shared, views, blocks, |mut job| {
        let (pin, mut changes) = (pin(), Changes::default());
        for at in 0..job.len() {
            job.get(at + 2 * LOOK_AHEAD)
                .inspect(|view| view.prefetch_to_refresh());
            if let Some(view) = job.get(at + LOOK_AHEAD) {
                shared.agents.prefetch(view.index.0, &pin);
            }
            // The extra load decides nothing, and would only multiply a loom model's interleavings.
            for (depth, distance) in [5, 3]
                .into_iter()
                .enumerate()
                .filter(|_| !cfg!(apportion_loom))
            {
                if let Some(view) = job
                    .get(at + distance)
                    .filter(|view| view.holdings.is_some() || view.filters.len() > 0)
                {
                    prefetch_parts(&view.holdings, &view.filters, depth);
                    shared
                        .agents
                        .load(view.index.0, &pin)
                        .inspect(|agent| prefetch_parts(&agent.holdings, &agent.filters, depth));
                }
            }
            if let Some(agent) = shared.agents.load(job[at].index.0, &pin) {
                job[at].refresh(agent, scan, &mut changes);
            }
        }
        changes
    })
}

/// Starts loading the two parts of an agent that a scan compares, as far as `depth` pointers in.
#[inline]
fn prefetch_parts(holdings: &Option<Arc<Holdings>>, filters: &Filters, depth: usize) {
    match (holdings, depth) {
        (Some(holdings), 0) => {
            prefetch_counted(holdings);
            prefetch::<Holdings>(holdings);
        }
        (Some(holdings), _) => holdings.prefetch_holds(),
        (None, _) => {}
    }
    if depth == 0 {
        filters.prefetch_newest();
        filters.prefetch_counts();
    }
}

/// Brings the verdicts of these views up to date.
pub(super) fn judge(
    shared: &Shared,
    views: &mut Views,
    blocks: &[(usize, u64)],
    classes: &Classes,
) {
    for_each_job(shared, views, blocks, |job| {
        job.into_iter()
            .for_each(|view| view.verdicts.judge(&view.facts, classes))
    });
}
