//! Choosing among the victims on one agent, so that one more copy fits there.

use std::cmp::Reverse;
use std::rc::Rc;

use super::{Cost, Victim, Victims};
use crate::agent::AgentIndex;
use crate::policy::requests::part::Part;
use crate::policy::requests::place::Quote;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Space;
use crate::resources::Sign;

impl Victims<'_> {
    /// The victims on an agent that the request may take on top of a trial's, each with its cost.
    pub(crate) fn allowed_on(&self, agent: AgentIndex, trial: &Trial) -> Vec<(Cost, Rc<Victim>)> {
        let priced =
            |victim: &Rc<Victim>| Some((self.cost(victim, &trial.freed).ok()?, Rc::clone(victim)));
        self.on(agent)
            .iter()
            .filter(|victim| !trial.has_evicted(victim))
            .filter_map(priced)
            .collect()
    }

    /// Takes victims from the cheapest up until a copy fits, and then spares each that turned out not
    /// to be needed. Of victims that rank alike, those that free most of what is missing go first.
    pub(crate) fn quote(
        &self,
        part: Part<'_>,
        trial: &mut Trial,
        agent: AgentIndex,
    ) -> Option<Quote<Cost>> {
        let turn = self.turn;
        if !part.may_use(&turn.draft.views[agent]) {
            return None;
        }
        let mut space = trial.space_later(turn, agent);
        if let Some(quote) = Quote::of_room(part, space.room(), Cost::default()) {
            return Some(quote);
        }
        let distance = |space: &Space| part.distance(&space.room());
        let missing = distance(&space);
        let mut allowed = self.allowed_on(agent, trial);
        allowed.sort_by_cached_key(|(cost, victim)| {
            let mut without = space.clone();
            victim.vacate(agent, &mut without);
            let gain_per_task = missing.saturating_sub(distance(&without)) / cost.tasks as u64;
            (
                cost.rank,
                Reverse(gain_per_task),
                cost.youngest,
                Reverse(victim.id.serial()),
            )
        });

        let mut taken = Vec::new();
        for (cost, victim) in allowed {
            if part.fits(&space.room()) {
                break;
            }
            // Each victim lowers its role's use and share, which can protect the next.
            if taken.is_empty() || self.cost(&victim, &trial.freed).is_ok() {
                victim.count(&mut trial.freed, turn.draft.books, Sign::Plus);
                victim.vacate(agent, &mut space);
                taken.push((cost, victim));
            }
        }
        for (_, victim) in &taken {
            victim.count(&mut trial.freed, turn.draft.books, Sign::Minus);
        }
        if !part.fits(&space.room()) {
            return None;
        }

        let mut cost = Cost::default();
        let mut victims = Vec::new();
        for (its_cost, victim) in taken.into_iter().rev() {
            victim.occupy(agent, &mut space);
            if !part.fits(&space.room()) {
                victim.vacate(agent, &mut space);
                cost = cost.plus(its_cost);
                victims.push(victim);
            }
        }
        victims.reverse();
        Some(Quote {
            cost,
            room: space.room(),
            device: None,
            victims,
        })
    }
}
