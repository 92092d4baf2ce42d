//! Keeping earmarks up to date with the agents that have changed, before anyone has a turn.

use std::collections::BTreeSet;
use std::time::Instant;

use foldhash::HashMap;

use super::Dealer;
use crate::agent::AgentIndex;
use crate::policy::draft::Draft;
use crate::policy::requests::actions::plan_start::{copies_before, plan_start};
use crate::policy::requests::actions::save_up::{may_move_to, moved_nearer};
use crate::policy::requests::demand::Shortage;
use crate::policy::requests::earmarks::{EarmarkId, Purpose, SavingUp};
use crate::policy::requests::supply::{Certainty, Ends};
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::resources::Sign;

/// Only this many, the oldest, are checked in each round for agents that have come nearer.
const MOST_MOVED: usize = 16;

impl Dealer<'_> {
    pub(super) fn follow_with_earmarks(&mut self, changed: &[AgentIndex], draft: &mut Draft<'_>) {
        if self.waiting.earmarks.count_short_of(Shortage::Room) == 0 {
            return;
        }
        let mut late = BTreeSet::new();
        let mut known = HashMap::default();
        for &agent in changed {
            if let Some((id, ends)) = self.refresh_ending(agent, draft) {
                late.extend(self.is_late(id, agent, &ends, draft).then_some(id));
                known.insert((id, agent), ends);
            }
        }
        for id in late {
            self.plan_again(id, changed, draft);
        }

        let oldest = self
            .waiting
            .earmarks
            .short_of(Shortage::Room)
            .take(MOST_MOVED);
        let oldest: Vec<EarmarkId> = oldest.map(|earmark| earmark.id).collect();
        for id in oldest {
            match self.waiting.earmarks[id].start() {
                Some(start) if self.could_start_earlier(id, start, changed, &known, draft) => {
                    self.plan_again(id, &[], draft)
                }
                Some(_) => {}
                None => self.move_nearer(id, changed, draft),
            }
        }
    }

    /// Works out what ends on an agent by the start of its earmark, if it has one with a start.
    pub(super) fn refresh_ending(
        &mut self,
        agent: AgentIndex,
        draft: &Draft<'_>,
    ) -> Option<(EarmarkId, Ends)> {
        let earmarks = &mut self.waiting.earmarks;
        let earmark = earmarks.saving_up_on(agent)?;
        let id = earmark.id;
        let start = earmark.start()?;
        let ends = Ends::on(agent, earmark.request(), earmarks, draft);
        earmarks.set_ending(id, agent, ends.ending_by(start, Certainty::IfLaunchedNow));
        Some((id, ends))
    }

    /// Whether an agent will no longer have an earmark's room by its start.
    fn is_late(&self, id: EarmarkId, agent: AgentIndex, ends: &Ends, draft: &Draft<'_>) -> bool {
        let earmark = &self.waiting.earmarks[id];
        let start = earmark
            .start()
            .map_or(draft.now, |start| start.max(draft.now));
        let room = ends.room_at(start, Certainty::IfDeclined);
        !earmark.sites[&agent].wanted.missing_from(&room).is_empty()
    }

    fn turn_of<'t>(&'t self, id: EarmarkId, draft: &'t Draft<'t>) -> Turn<'t> {
        Turn::new(self.waiting, self.waiting.earmarks[id].request(), draft).using(Some(id))
    }

    /// Notes how many copies the `changed` agents could hold before an earmark's start. So most changes
    /// cost no search.
    fn could_start_earlier(
        &mut self,
        id: EarmarkId,
        start: Instant,
        changed: &[AgentIndex],
        known: &HashMap<(EarmarkId, AgentIndex), Ends>,
        draft: &Draft<'_>,
    ) -> bool {
        let turn = self.turn_of(id, draft);
        let needed = turn.at_once();
        let count = |&agent: &AgentIndex| {
            let copies = match known.get(&(id, agent)) {
                Some(ends) => copies_before(&turn, agent, ends, start),
                None if may_move_to(&turn, &draft.views[agent]) => {
                    copies_before(&turn, agent, &turn.ends_on(agent), start)
                }
                None => 0,
            };
            (agent, copies)
        };
        let counts: Vec<(AgentIndex, u32)> = changed.iter().map(count).collect();
        let Some(start) = self
            .waiting
            .earmarks
            .saving_up_mut(id)
            .and_then(|saving| saving.start.as_mut())
        else {
            return false;
        };
        let mut has_grown = false;
        for (agent, copies) in counts {
            let before = match copies {
                0 => start.earlier.remove(&agent),
                _ => start.earlier.insert(agent, copies),
            };
            has_grown |= copies > before.unwrap_or(0);
        }
        has_grown
            && start
                .earlier
                .values()
                .map(|&copies| u64::from(copies))
                .sum::<u64>()
                >= needed.into()
    }

    /// Plans an earmark's start again on its own agents, those that come free earlier, and `others`. If that
    /// delays it much, its request's next turn searches the whole cluster.
    fn plan_again(&mut self, id: EarmarkId, others: &[AgentIndex], draft: &mut Draft<'_>) {
        let turn = self.turn_of(id, draft);
        let earmark = &turn.earmarks[id];
        let request = earmark.request();
        let Some(mut saving) = earmark.saving_up().cloned() else {
            return;
        };
        let before = saving.start.take();
        let mut others: Vec<AgentIndex> = before
            .iter()
            .flat_map(|start| start.earlier.keys())
            .chain(others)
            .copied()
            .collect();
        others.sort_unstable();
        others.dedup();
        others.retain(|agent| {
            !earmark.sites.contains_key(agent) && may_move_to(&turn, &draft.views[*agent])
        });
        let agents: Vec<AgentIndex> = earmark.sites.keys().copied().chain(others).collect();
        let delay = |at: Instant| {
            before
                .as_ref()
                .map(|before| at.saturating_duration_since(before.at))
        };
        let planned = plan_start(&turn, &agents)
            .filter(|(_, start)| delay(start.at) <= Some(turn.settings.patience()));
        match planned {
            Some((trial, start)) => {
                self.set_start(&mut saving, Some(start), draft.now);
                self.move_earmark(id, saving, trial, draft);
            }
            None if before.is_none() => return,
            None => {
                if let Some(saving) = self.waiting.earmarks.saving_up_mut(id) {
                    saving.review_at = Some(draft.now);
                }
            }
        }
        self.go_on(request);
    }

    /// Moves an earmark without a start to those of the `changed` agents that have come nearer. It gets a
    /// start once the last task without a duration has left its own.
    fn move_nearer(&mut self, id: EarmarkId, changed: &[AgentIndex], draft: &mut Draft<'_>) {
        let earmark = &self.waiting.earmarks[id];
        let is_own = |agent| earmark.sites.contains_key(agent);
        let may_get_start = self.waiting.supply.has_durations && changed.iter().any(is_own);
        if let Some(trial) = moved_nearer(&self.turn_of(id, draft), changed)
            && let Some(saving) = earmark.saving_up().cloned()
        {
            self.move_earmark(id, saving, trial, draft);
        }
        if may_get_start {
            self.plan_again(id, &[], draft);
        }
    }

    /// This round's turns see the change. So only the agents that it leaves need another, for open offers.
    fn move_earmark(
        &mut self,
        id: EarmarkId,
        saving: SavingUp,
        trial: Trial,
        draft: &mut Draft<'_>,
    ) {
        let old = self.waiting.earmarks.take_out(id);
        old.count_in(draft, Sign::Minus);
        let left: Vec<AgentIndex> = old
            .sites
            .keys()
            .copied()
            .filter(|&agent| trial.copies_on(agent) == 0)
            .collect();
        draft.unfiled.extend(&left);
        draft.freed.extend(left);
        self.begin_earmark(
            old.request(),
            Some(id),
            Purpose::SavingUp(Box::new(saving)),
            trial,
            draft,
        );
    }
}
