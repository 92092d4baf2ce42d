//! The end of a leader: a failover to the next, or the end of the master.
//!
//! A failover does within one process what a standby master does after an election. The new
//! allocator gets only what would survive a crash: the policy, which a real master stores, and
//! what each agent says when it registers. Frameworks must subscribe again. Until they do, their
//! tasks run on and count against their quota.

use super::context::{Context, Registry};
use super::router;
use crate::master::error::MasterError;
use crate::master::simulation::start::term_by_the_clock;
use apportion::Allocator;

/// Replaces the leader. If that fails, so does the master, since the old leader has gone.
pub(crate) fn fail_over(context: &Context, registry: &Registry) -> Result<(), MasterError> {
    if registry.is_closing {
        return Err(MasterError::new("the master is stopping"));
    }
    elect(context).inspect_err(|error| drop(context.failures.send(error.clone())))
}

fn elect(context: &Context) -> Result<(), MasterError> {
    let old = context.leader();
    let frameworks = old.all_frameworks();
    old.step_down();
    context.watchers().close();
    // A crash would take the accepts under way with it. Here their claims have to be ended.
    for framework in frameworks {
        let _ = old.allocator.deactivate_framework(framework.handle);
    }
    old.flush_events();

    // Under a higher term, every offer of the old leader is stale.
    let term = term_by_the_clock().max(old.allocator.term().saturating_add(1));
    let config = old.allocator.config().clone().term(term);
    let (allocator, events) = Allocator::new(config).map_err(MasterError::new)?;
    let restored = allocator.restore_policy(&old.allocator.policy());
    restored.map_err(MasterError::new)?;
    // All agents are back before the first round, so there is no need to call `recover`.
    context.with_agents(|agents| agents.register_with(&allocator));

    let leader = router::lead((allocator, events), &context.workloads, &context.failures)?;
    context.leader.store(leader);
    tracing::info!(term, "failed over");
    Ok(())
}

/// Ends every stream for good. Tasks stay in the agents' snapshots, for a later master to find.
pub(crate) fn close(context: &Context, registry: &mut Registry) {
    registry.is_closing = true;
    context.leader().step_down();
    context.watchers().close();
    for workload in context.workloads.all() {
        context.workloads.remove(&workload);
    }
}
