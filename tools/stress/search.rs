//! The search for the smallest cluster that meets a goal.
//!
//! It doubles the size until the goal is met, and then halves the gap to the largest size that
//! missed it. Waits do not fall strictly as a cluster grows, so the answer is a size that meets the
//! goal where one agent fewer does not. A size must also hold every task that more agents would hold.

use super::error::Result;
use super::goal::Goal;
use super::options::MAX_AGENTS;
use super::output::tasks::Tasks;

/// More machines cannot help a wait that quota causes, so the search gives up after this many
/// doublings in a row that did not help.
const USELESS_DOUBLINGS: usize = 2;

/// `play` gives the tasks of each seed at a size, or `None` once a run has been cut short.
pub(super) fn smallest(
    goal: Goal,
    start: usize,
    mut play: impl FnMut(usize) -> Result<Option<Vec<Tasks>>>,
) -> Result<Option<usize>> {
    let unplaceable = |seeds: &[Tasks]| seeds.iter().map(|tasks| tasks.unplaceable).max();
    let (mut missed, mut met) = (0, start);
    let (mut best, mut useless) = ((Some(usize::MAX), f64::INFINITY), 0);
    let is_too_small = |tasks: &Tasks| tasks.unplaceable_for_size > 0;
    let is_enough = |seeds: &[Tasks]| {
        seeds
            .iter()
            .all(|tasks| !is_too_small(tasks) && goal.is_met_by(tasks))
    };
    loop {
        let Some(seeds) = play(met)? else {
            return Ok(None);
        };
        if is_enough(&seeds) {
            break;
        }
        let standing = (
            unplaceable(&seeds),
            seeds.iter().map(|tasks| tasks.total_wait_seconds).sum(),
        );
        (best, useless) = if standing < best || seeds.iter().any(is_too_small) {
            (standing, 0)
        } else {
            (best, useless + 1)
        };
        if useless == USELESS_DOUBLINGS || met == MAX_AGENTS {
            return Ok(None);
        }
        (missed, met) = (met, MAX_AGENTS.min(2 * met));
    }
    while met - missed > 1 {
        let middle = missed.midpoint(met);
        let Some(seeds) = play(middle)? else {
            return Ok(None);
        };
        if is_enough(&seeds) {
            met = middle;
        } else {
            missed = middle;
        }
    }
    Ok(Some(met))
}
