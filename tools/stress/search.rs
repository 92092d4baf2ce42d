//! The search for the smallest cluster that meets a goal.
//!
//! It doubles the size until the goal is met, and then halves the gap to the largest size that
//! missed it. Waits do not fall strictly as a cluster grows, so the answer is a size that meets the
//! goal where one agent fewer does not.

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
    let excused = loop {
        let Some(seeds) = play(met)? else {
            return Ok(None);
        };
        if seeds.iter().all(|tasks| goal.is_met_by(tasks)) {
            break unplaceable(&seeds);
        }
        let standing = (
            unplaceable(&seeds),
            seeds.iter().map(|tasks| tasks.total_wait_seconds).sum(),
        );
        (best, useless) = if standing < best {
            (standing, 0)
        } else {
            (best, useless + 1)
        };
        if useless == USELESS_DOUBLINGS || met == MAX_AGENTS {
            return Ok(None);
        }
        (missed, met) = (met, MAX_AGENTS.min(2 * met));
    };
    while met - missed > 1 {
        let middle = missed.midpoint(met);
        let Some(seeds) = play(middle)? else {
            return Ok(None);
        };
        // A smaller cluster must not get there by leaving out tasks that the larger one runs.
        if unplaceable(&seeds) <= excused && seeds.iter().all(|tasks| goal.is_met_by(tasks)) {
            met = middle;
        } else {
            missed = middle;
        }
    }
    Ok(Some(met))
}
