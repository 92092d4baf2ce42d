//! Evicting: placing a request in the room that victims would leave.
//!
//! The choice is greedy, copy by copy. Where the victims are few, it is then checked against other
//! sets of them, so that no victim is taken in vain and no way to make room is missed.

use std::rc::Rc;

use foldhash::HashSet;

use super::start::{agents_with_room, with_room_for};
use crate::agent::AgentIndex;
use crate::index::BitSet;
use crate::policy::placement::Extent;
use crate::policy::quota::{Allowances, Stopped};
use crate::policy::requests::grants::Grants;
use crate::policy::requests::part::Part;
use crate::policy::requests::place::{Quote, fits_alone, place, widening};
use crate::policy::requests::supply::Indexes;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::policy::requests::victims::{Cost, HighestShares, Victim, Victims};
use crate::policy::tally::Tally;
use crate::resources::Sign;

/// A search first looks at this many agents of each kind, and two more for each copy.
const FIRST_AGENTS: usize = 64;

/// With at most this many victims, the whole request is placed again without each.
const MOST_RECONSIDERED: usize = 32;

/// With at most this many to choose from, every set is tried before giving up.
const MOST_COMBINED: usize = 10;

struct Search<'s> {
    victims: &'s Victims<'s>,
    agents: &'s [AgentIndex],
    quota: &'s Allowances<'s>,
}

/// A trial in which the request fits, within quota, once its victims and all earlier ones have ended.
pub(crate) fn evict(
    victims: &Victims<'_>,
    indexes: &mut Indexes,
    highest: &HighestShares,
    is_over_quota: bool,
) -> Option<Trial> {
    let turn = victims.turn;
    // A victim can free quota on an agent that could never hold a copy.
    let wanted = if is_over_quota {
        Extent::default()
    } else {
        turn.kind.extent
    };
    let reach = victims.reach(highest);
    let named = turn.named().filter(|_| !is_over_quota);
    let first_limit = FIRST_AGENTS + 2 * turn.at_once() as usize;
    widening(turn, first_limit, |limit| {
        let may_stop_early = limit == first_limit && turn.layout().is_none() && !is_over_quota;
        let mut has_stopped_early = false;
        let mut sources = vec![
            Vec::from_iter(turn.own.iter().flat_map(|own| own.sites.keys().copied())),
            Victims::agents_soon_free(&indexes.soon, named.as_ref(), &wanted, limit),
            distinct(victims.agents_with_promises(), limit),
        ];
        match (reach, &named) {
            (None, _) => {}
            (Some(_), Some(named)) => sources.push(distinct(named.agents.iter().copied(), limit)),
            (Some(reach), None) => {
                let ranked = victims.agents_with_tasks(reach, &indexes.evictable, &wanted);
                let agents;
                (agents, has_stopped_early) = match may_stop_early {
                    true => until_none_is_cheaper(victims, ranked, limit),
                    false => (distinct(ranked.map(|(_, agent)| agent), limit), false),
                };
                sources.push(agents);
            }
        }
        let could_quota_come_back = is_over_quota && turn.draft.leaving.has_quota();
        if sources.iter().all(Vec::is_empty) && !could_quota_come_back {
            return Some(None);
        }
        // On few agents the search is cheap, and goes on to try every set of victims.
        let is_costly =
            turn.has_parts() && turn.has_domains() && turn.draft.views.len() > FIRST_AGENTS;
        if is_costly && !could_make_room(victims, indexes, &sources) {
            return Some(None);
        }
        if is_over_quota || turn.at_once() > 1 {
            sources.insert(
                0,
                agents_with_room(turn, indexes, limit, false)
                    .agents
                    .to_vec(),
            );
        }
        let has_seen_all = !has_stopped_early && sources.iter().all(|agents| agents.len() < limit);
        let search = Search {
            victims,
            agents: &distinct(sources.into_iter().flatten(), usize::MAX),
            quota: &turn.allowances_later(),
        };
        match search.greedily() {
            Some(trial) => Some(Some(search.without_spare_victims(trial))),
            None => has_seen_all.then(|| search.by_every_set()),
        }
    })
}

/// False if a gang's part with most copies could not make room even alone, and at any level.
///
/// A small part fits almost anywhere, so a search in vain would otherwise quote every agent at every level.
fn could_make_room(
    victims: &Victims<'_>,
    indexes: &mut Indexes,
    sources: &[Vec<AgentIndex>],
) -> bool {
    let part = victims.turn.most_numerous_part();
    let with_room = with_room_for(part, indexes, usize::MAX, false).agents;
    let at_best = indexes.evictable.capacity(victims.turn.draft.views);
    let agents = with_room.iter().chain(sources.iter().flatten()).copied();
    let agents = distinct(agents.filter(|&agent| at_best(part, agent) > 0), usize::MAX);
    let quote = |part: Part<'_>, trial: &mut Trial, agent| victims.quote(part, trial, agent);
    fits_alone(part, &agents, quote)
}

/// Takes agents for one copy until no later one could be cheaper than one so far. Also says whether it came to that.
/// Each of `ranked` comes with the least that it, or any later one, could cost.
fn until_none_is_cheaper(
    victims: &Victims<'_>,
    ranked: impl Iterator<Item = (Cost, AgentIndex)>,
    limit: usize,
) -> (Vec<AgentIndex>, bool) {
    let mut agents = Vec::new();
    let mut cheapest = None;
    for (least, agent) in ranked {
        if cheapest.is_some_and(|cheapest| cheapest <= least) {
            return (agents, true);
        }
        if agents.contains(&agent) {
            continue;
        }
        agents.push(agent);
        if agents.len() == limit {
            break;
        }
        let quote = victims.quote(victims.turn.part(0), &mut Trial::default(), agent);
        cheapest = cheapest
            .into_iter()
            .chain(quote.map(|quote| quote.cost))
            .min();
    }
    (agents, false)
}

fn distinct(agents: impl Iterator<Item = AgentIndex>, limit: usize) -> Vec<AgentIndex> {
    let mut seen = BitSet::default();
    agents
        .filter(|&agent| seen.insert_new(agent))
        .take(limit)
        .collect()
}

impl Search<'_> {
    fn check_quota(&self, trial: &Trial) -> Result<(), Stopped> {
        self.victims
            .turn
            .check_quota_later(self.quota, &trial.freed, &trial.plain)
    }

    /// The victims on all the agents that the request may take on top of a trial's, cheapest first.
    fn allowed(&self, trial: &Trial) -> Vec<(Cost, Rc<Victim>)> {
        let mut seen = HashSet::default();
        let all = self
            .agents
            .iter()
            .flat_map(|&agent| self.victims.allowed_on(agent, trial));
        let mut allowed: Vec<_> = all.filter(|(_, victim)| seen.insert(victim.id)).collect();
        allowed.sort_by_key(|(cost, _)| *cost);
        allowed
    }

    /// Makes room, and then takes further victims until quota allows the request too.
    fn greedily(&self) -> Option<Trial> {
        let turn = self.victims.turn;
        let quote =
            |part: Part<'_>, trial: &mut Trial, agent| self.victims.quote(part, trial, agent);
        let mut trial = place(turn, self.agents, &Trial::default(), quote)
            .ok()?
            .trial;
        let Err(mut stopped) = self.check_quota(&trial) else {
            return Some(trial);
        };
        for (_, victim) in self.allowed(&trial) {
            if trial.has_evicted(&victim) || self.victims.cost(&victim, &trial.freed).is_err() {
                continue;
            }
            victim.count(&mut trial.freed, turn.draft.books, Sign::Plus);
            let after = self.check_quota(&trial);
            victim.count(&mut trial.freed, turn.draft.books, Sign::Minus);
            if after.as_ref().err() == Some(&stopped) {
                continue;
            }
            trial.evict(turn, victim);
            match after {
                Ok(()) => return Some(trial),
                Err(still) => stopped = still,
            }
        }
        None
    }

    /// Places the request on these agents with exactly these victims.
    fn with_victims(&self, agents: &[AgentIndex], victims: &[Rc<Victim>]) -> Option<Trial> {
        let turn = self.victims.turn;
        let quote = |part: Part<'_>, trial: &mut Trial, agent: AgentIndex| {
            let may_use = part.may_use(&turn.draft.views[agent]);
            may_use.then(|| Quote::of_room(part, trial.space_later(turn, agent).room(), ()))?
        };
        let base = Trial::evicting(turn, victims.iter().cloned());
        let trial = place(turn, agents, &base, quote).ok()?.trial;
        self.check_quota(&trial).is_ok().then_some(trial)
    }

    /// A victim that was taken for one copy can be made needless by those of a later copy, or of quota.
    fn without_spare_victims(&self, mut trial: Trial) -> Trial {
        if !(2..=MOST_RECONSIDERED).contains(&trial.victims.len()) {
            return trial;
        }
        let vacated = trial.victims.iter().flat_map(|victim| victim.agents());
        let agents = trial
            .copies
            .keys()
            .copied()
            .chain(vacated)
            .chain(self.agents.iter().copied().take(FIRST_AGENTS));
        let agents = distinct(agents, usize::MAX);
        for at in (0..trial.victims.len()).rev() {
            if at >= trial.victims.len() {
                continue;
            }
            let mut fewer = trial.victims.clone();
            let spared = fewer.remove(at);
            // Without its gang, an elastic task is a victim only by a right of its own.
            fewer.retain(|victim| {
                let followed = spared.elastic.iter().any(|task| task.id == victim.id);
                !followed || self.victims.cost(victim, &Tally::default()).is_ok()
            });
            let better = self.with_victims(&agents, &fewer);
            // A gang brings its elastic tasks back.
            if let Some(better) = better.filter(|better| better.victims.len() == fewer.len()) {
                trial = better;
            }
        }
        trial
    }

    /// A cheap victim can use up what its role has beyond its guarantee or its share, and so protect
    /// the one that is needed. Then only another set works.
    fn by_every_set(&self) -> Option<Trial> {
        if self.agents.len() > FIRST_AGENTS {
            return None;
        }
        let allowed: Vec<Rc<Victim>> = self
            .allowed(&Trial::default())
            .into_iter()
            .map(|(_, victim)| victim)
            .collect();
        if !(2..=MOST_COMBINED).contains(&allowed.len()) {
            return None;
        }
        self.with_victims(self.agents, &allowed)?;
        // In this order a set comes before all that contain it, and before any with a dearer victim.
        (1..1_u64 << allowed.len()).find_map(|bits| {
            let set: Vec<Rc<Victim>> = crate::index::ones(bits)
                .map(|at| Rc::clone(&allowed[at]))
                .collect();
            self.with_victims(self.agents, &self.in_an_allowed_order(set)?)
        })
    }

    /// Orders victims so that the request has a right to each once those before it are gone. It finds
    /// one that can go last, and repeats that with the rest.
    fn in_an_allowed_order(&self, mut set: Vec<Rc<Victim>>) -> Option<Vec<Rc<Victim>>> {
        let books = self.victims.turn.draft.books;
        let mut gone = Tally::default();
        set.iter()
            .for_each(|victim| victim.count(&mut gone, books, Sign::Plus));
        for len in (1..=set.len()).rev() {
            let last = set[..len].iter().rposition(|victim| {
                victim.count(&mut gone, books, Sign::Minus);
                let can_go_last = self.victims.cost(victim, &gone).is_ok();
                if !can_go_last {
                    victim.count(&mut gone, books, Sign::Plus);
                }
                can_go_last
            })?;
            set.swap(last, len - 1);
        }
        Some(set)
    }
}

/// Whether the request could make room on the agents of the turn's own earmark alone.
pub(crate) fn is_ripe(turn: &Turn<'_>, grants: &Grants) -> bool {
    let victims = Victims::new(turn, grants);
    let agents = Vec::from_iter(turn.own.iter().flat_map(|own| own.sites.keys().copied()));
    let quote = |part: Part<'_>, trial: &mut Trial, agent| victims.quote(part, trial, agent);
    place(&turn.at_any_level(), &agents, &Trial::default(), quote).is_ok()
}
