//! The one function that places copies.
//!
//! Its caller gives a **quote** for one more copy on an agent: the room that the copy would be cut
//! from, who would have to go, and a cost. Starting quotes free room, evicting quotes the room after
//! some victims, and saving up quotes the room once some tasks have ended. All that ties a gang's
//! copies together is here.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::trial::Trial;
use super::turn::Turn;
use super::victims::Victim;
use crate::agent::AgentIndex;
use crate::policy::placement::Room;
use crate::policy::views::AgentView;

pub(super) struct Quote<Cost> {
    pub(super) cost: Cost,
    /// A copy fits in this.
    pub(super) room: Room,
    /// Where a part of a GPU should go.
    pub(super) device: Option<u8>,
    pub(super) victims: Vec<Rc<Victim>>,
}

impl<Cost> Quote<Cost> {
    /// `None` if no copy fits in `room`.
    pub(super) fn of_room(turn: &Turn<'_>, room: Room, cost: Cost) -> Option<Self> {
        turn.fits(&room).then_some(Self {
            cost,
            room,
            device: None,
            victims: Vec::new(),
        })
    }
}

/// A trial with all the copies that the request needs at once, and the cost of the dearest.
pub(super) struct Placement<Cost> {
    pub(super) trial: Trial,
    pub(super) cost: Cost,
}

/// An agent's value for `same` or `apart`.
fn attribute(agent: &AgentView, name: &str) -> Option<String> {
    let info = &agent.profile.info;
    let value = info.attributes().first(name).map(ToString::to_string);
    value.or_else(|| (name == "hostname").then(|| info.hostname().into()))
}

/// Places the copies that a request needs at once, on top of `base`, each where it costs least. Of
/// equal agents, the first in `agents` wins. The error is the most copies that fit together.
///
/// `quote` may change the trial while it works, but leaves it as it was.
pub(super) fn place<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    base: &Trial,
    mut quote: impl FnMut(&mut Trial, AgentIndex) -> Option<Quote<Cost>>,
) -> Result<Placement<Cost>, u32> {
    let Some(same) = &turn.request().same else {
        return place_in_domain(turn, agents, base.clone(), &mut quote, |_| true);
    };
    let views = turn.draft.views;
    let mut best: Result<Placement<Cost>, u32> = Err(0);
    for (value, agents) in domains(agents, |agent| attribute(&views[agent], same)) {
        let is_in_domain = |agent| attribute(&views[agent], same).as_ref() == Some(&value);
        let placed = place_in_domain(turn, &agents, base.clone(), &mut quote, is_in_domain);
        let rank = |placement: &Placement<Cost>| (placement.cost, placement.trial.victims.len());
        let is_better = match (&placed, &best) {
            (Ok(new), Ok(old)) => rank(new) < rank(old),
            (Err(new), Err(old)) => new > old,
            (new, _) => new.is_ok(),
        };
        if is_better {
            best = placed;
        }
    }
    best
}

/// Groups agents by their value, in the order in which the values first come. Those with none are left out.
fn domains(
    agents: &[AgentIndex],
    value_of: impl Fn(AgentIndex) -> Option<String>,
) -> Vec<(String, Vec<AgentIndex>)> {
    let mut domains: Vec<(String, Vec<AgentIndex>)> = Vec::new();
    let mut places = HashMap::default();
    for &agent in agents {
        let Some(value) = value_of(agent) else {
            continue;
        };
        let at = *places.entry(value).or_insert_with_key(|value| {
            domains.push((value.clone(), Vec::new()));
            domains.len() - 1
        });
        domains[at].1.push(agent);
    }
    domains
}

/// Agents wait in a heap under their last quote, or under `None` if they need a new one. Each choice
/// can raise the cost of others, so the agent at the top is quoted again before it is taken.
fn place_in_domain<Cost: Ord + Copy>(
    turn: &Turn<'_>,
    agents: &[AgentIndex],
    mut trial: Trial,
    quote: &mut impl FnMut(&mut Trial, AgentIndex) -> Option<Quote<Cost>>,
    is_in_domain: impl Fn(AgentIndex) -> bool,
) -> Result<Placement<Cost>, u32> {
    let unquoted = agents
        .iter()
        .enumerate()
        .map(|(tie, &agent)| Reverse((None, tie, agent)));
    let mut heap: BinaryHeap<Reverse<(Option<Cost>, usize, AgentIndex)>> = unquoted.collect();
    let mut values_taken = HashSet::default();
    let mut dearest = None;
    let mut placed = 0;
    while let Some(Reverse((_, tie, agent))) = heap.pop() {
        let mut value = None;
        if let Some(apart) = &turn.request().apart {
            value = attribute(&turn.draft.views[agent], apart);
            if value
                .as_ref()
                .is_none_or(|value| values_taken.contains(value))
            {
                continue;
            }
        }
        let Some(mut quoted) = quote(&mut trial, agent) else {
            continue;
        };
        let entry = Reverse((Some(quoted.cost), tie, agent));
        if heap.peek().is_some_and(|next| *next > entry) {
            heap.push(entry);
            continue;
        }
        let Some(copy) = turn
            .shape
            .carve(&mut quoted.room, &turn.member.role, quoted.device)
        else {
            continue;
        };
        trial.place(agent, copy);
        values_taken.extend(value);
        let cost = dearest.map_or(quoted.cost, |dearest: Cost| dearest.max(quoted.cost));
        dearest = Some(cost);
        placed += 1;
        for victim in quoted.victims {
            // An evicted gang frees room on its other agents too.
            let others = victim
                .agents()
                .filter(|&other| other != agent && is_in_domain(other));
            heap.extend(others.map(|other| Reverse((None, agents.len(), other))));
            trial.evict(turn, victim);
        }
        if placed == turn.at_once() {
            return Ok(Placement { trial, cost });
        }
        heap.push(Reverse((None, tie, agent)));
    }
    Err(placed)
}

/// Calls `attempt` with a limit on the agents to look at, and again with higher ones until it is done.
/// So a search that soon finds what it needs does not cost the cluster.
pub(super) fn widening<Done>(
    first_limit: usize,
    attempt: impl FnMut(usize) -> Option<Done>,
) -> Done {
    let mut limits =
        std::iter::successors(Some(first_limit), |limit| Some(limit.saturating_mul(16)));
    limits.find_map(attempt).expect("the limits never end")
}

/// How many copies would fit together if every agent were idle, unless that is all that it needs.
/// Also returns how many agents it read.
pub(super) fn fitting_when_idle(turn: &Turn<'_>) -> (Option<u32>, usize) {
    let views = turn.draft.views;
    let is_large_enough =
        |view: &&AgentView| turn.shape.suits(view) && turn.fits(&Room::all_of(view));
    widening(turn.at_once() as usize, |limit| {
        let agents = views.iter().filter(is_large_enough).map(|view| view.index);
        let agents: Vec<AgentIndex> = agents.take(limit).collect();
        let quote = |trial: &mut Trial, agent| {
            Quote::of_room(turn, trial.left_of(agent, Room::all_of(&views[agent])), ())
        };
        match place(turn, &agents, &Trial::default(), quote) {
            Ok(_) => Some((None, agents.len())),
            Err(fits) if agents.len() < limit => Some((Some(fits), views.len())),
            Err(_) => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn domains_keep_the_order_of_their_agents_and_leave_out_those_without_a_value() {
        let agents = [5, 2, 9, 4, 7].map(AgentIndex);
        let parity = |agent: AgentIndex| (agent.0 != 9).then(|| (agent.0 % 2).to_string());
        let expected = [("1", [5, 7]), ("0", [2, 4])];
        let expected =
            expected.map(|(value, agents)| (value.to_owned(), agents.map(AgentIndex).to_vec()));
        assert_eq!(domains(&agents, parity), expected);
    }
}
