//! Placing all parts of a request on the agents of one domain.
//!
//! The parts go one after another, the largest first. A part can then take the only room of a later one. So
//! if that fails, a search tries the other ways to place all but the part with most copies, which comes last.

use super::copies::Progress;
use super::{Outcome, Placement, Quoter, Shortfall};
use crate::agent::AgentIndex;
use crate::policy::requests::part::Part;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;

/// The search gives up after about this many quotes.
const MOST_QUOTES: usize = 20_000;

/// It is not made if the other parts have more copies than this.
const MOST_SEARCHED_COPIES: u32 = 64;

pub(super) fn place<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    base: &Trial,
    quote: &mut impl Quoter<Cost>,
) -> Outcome<Cost> {
    let empty = || Progress {
        trial: base.clone(),
        dearest: None,
        placed: 0,
    };
    let mut progress = empty();
    let mut parts = turn.parts_from_largest();
    if let Some(short) = parts.find(|&part| !progress.fill(part, agents, quote)) {
        for part in parts {
            progress.fill(part, agents, quote);
        }
        let shortfall = Shortfall {
            fits: progress.placed,
            part: short.number,
        };
        if !turn.has_parts() || !empty().fill(short, agents, quote) {
            return Err(shortfall);
        }
        progress = search(turn, agents, empty(), quote).ok_or(shortfall)?;
    }
    let cost = progress.dearest.expect("a request has a copy");
    Ok(Placement {
        trial: progress.trial,
        cost,
    })
}

fn search<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    empty: Progress<Cost>,
    quote: &mut impl Quoter<Cost>,
) -> Option<Progress<Cost>> {
    let last = turn.most_numerous_part();
    if turn.at_once() - last.count > MOST_SEARCHED_COPIES {
        return None;
    }
    let others = turn
        .parts_from_largest()
        .filter(|part| part.number != last.number);
    let copies: Vec<Part<'_>> = others
        .flat_map(|part| std::iter::repeat_n(part, part.count as usize))
        .collect();
    let mut search = Search {
        agents,
        last,
        quotes_left: MOST_QUOTES,
    };
    search.place_rest(empty, &copies, 0, quote)
}

struct Search<'s> {
    agents: &'s [AgentIndex],
    last: Part<'s>,
    quotes_left: usize,
}

impl Search<'_> {
    /// Tries the first of `copies` on each agent from place `from` on. The copies of one part are alike, so
    /// each goes no earlier than the one before.
    fn place_rest<Cost: Ord + Copy>(
        &mut self,
        mut progress: Progress<Cost>,
        copies: &[Part<'_>],
        from: usize,
        quote: &mut impl Quoter<Cost>,
    ) -> Option<Progress<Cost>> {
        let Some((&part, rest)) = copies.split_first() else {
            self.quotes_left = self.quotes_left.saturating_sub(self.agents.len());
            return progress
                .fill(self.last, self.agents, quote)
                .then_some(progress);
        };
        let is_next_alike = rest.first().is_some_and(|next| next.number == part.number);
        for (at, &agent) in self.agents.iter().enumerate().skip(from) {
            self.quotes_left = self.quotes_left.checked_sub(1)?;
            let Some(quoted) = progress.quote(part, agent, quote) else {
                continue;
            };
            let mut further = progress.clone();
            let from = if is_next_alike { at } else { 0 };
            if further.take(part, agent, quoted)
                && let Some(done) = self.place_rest(further, rest, from, quote)
            {
                return Some(done);
            }
        }
        None
    }
}
