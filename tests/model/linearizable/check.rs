//! Puts a history in one order, or says why there is none.
//!
//! A success has its place from the version that it returned. A refusal has to fit between two.

use super::record::{Entry, History};
use super::serial::{Effect, SerialAgent};

pub(super) fn check(history: &History) -> Result<(), String> {
    let mut successes: Vec<(&Entry, &Effect)> = (history.entries.iter())
        .filter_map(|entry| Some((entry, entry.result.as_ref().ok()?)))
        .collect();
    successes.sort_by_key(|(_, effect)| effect.seq);
    let mut latest_start = 0;
    for (entry, _) in &successes {
        if entry.ended < latest_start {
            return Err(format!("against real time: {entry:?}"));
        }
        latest_start = latest_start.max(entry.began);
    }
    let states = replay(history, &successes)?;
    place_refusals(history, &successes, &states)?;
    let last = states.last().unwrap();
    match (last.total.clone(), last.free()) == history.last_total_and_free {
        true => Ok(()),
        false => Err(format!("the model ends as {last:?}")),
    }
}

/// The agent before the first success, and after each.
fn replay(history: &History, successes: &[(&Entry, &Effect)]) -> Result<Vec<SerialAgent>, String> {
    let mut states = vec![SerialAgent::new(history.first_total.clone())];
    let (mut rescinds, mut seq, mut gaps) = (history.rescinds.clone(), history.first_seq, 0);
    for (entry, effect) in successes {
        let mut agent = states.last().unwrap().clone();
        if let Some(refused) = agent.refusal(&entry.request) {
            return Err(format!("the model refuses {entry:?} as {refused:?}"));
        }
        let step = effect.seq.checked_sub(seq + 1);
        gaps += step.ok_or_else(|| format!("a version used twice: {entry:?}"))?;
        seq = effect.seq;
        let ended = rescinds.remove(&seq).unwrap_or_default();
        (agent.apply(&entry.request, effect, &ended))
            .map_err(|fault| format!("{fault}: {entry:?}"))?;
        states.push(agent);
    }
    match (rescinds.is_empty(), gaps <= history.unseen_offers) {
        (false, _) => Err(format!("rescinds that no call made: {rescinds:?}")),
        (_, false) => Err(format!("{gaps} versions that no call made")),
        _ => Ok(states),
    }
}

/// Each takes the earliest state that explains it, which leaves the most for those after it.
fn place_refusals(
    history: &History,
    successes: &[(&Entry, &Effect)],
    states: &[SerialAgent],
) -> Result<(), String> {
    let mut placed: Vec<(&Entry, usize)> = successes.iter().map(|it| it.0).zip(1..).collect();
    let mut refusals: Vec<_> = (history.entries.iter())
        .filter_map(|entry| Some((entry, *entry.result.as_ref().err()?)))
        .collect();
    refusals.sort_by_key(|(entry, _)| entry.ended);
    for (entry, refused) in refusals {
        let before = placed.iter().filter(|(other, _)| other.ended < entry.began);
        let first = before.map(|&(_, place)| place).max().unwrap_or(0);
        let next = successes.iter().position(|(it, _)| entry.ended < it.began);
        let place = (first..=next.unwrap_or(successes.len()))
            .find(|&place| states[place].refusal(&entry.request) == Some(refused))
            .ok_or_else(|| format!("no version explains {entry:?}"))?;
        placed.push((entry, place));
    }
    Ok(())
}
