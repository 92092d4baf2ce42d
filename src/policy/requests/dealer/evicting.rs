//! The second step of a turn: looking for victims, and taking them.

use super::{Dealer, Wait};
use crate::agent::{HoldId, Origin, RequestId};
use crate::policy::draft::Draft;
use crate::policy::requests::actions::{evict, start};
use crate::policy::requests::demand::Blocked;
use crate::policy::requests::earmarks::{EarmarkId, Eviction, Purpose};
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::policy::requests::victims::{VictimId, Victims};

impl Dealer<'_> {
    /// Evicts for one more copy, or for a gang, and earmarks the room.
    pub(super) fn try_to_evict(
        &mut self,
        id: RequestId,
        is_over_quota: bool,
        draft: &mut Draft<'_>,
    ) -> Result<(), Wait> {
        let earmarks = &self.waiting.earmarks;
        let demand = &self.waiting.demand;
        let entry = &demand.entries[id];
        let queue = entry.queue;
        if earmarks.saving_up_of(id).next().is_none() && self.waiting.is_all_earmarked(id) {
            return Err(Wait::because(Blocked::Victims));
        }
        if !self.has_anything_to_take(draft) {
            return Err(Wait::default());
        }
        self.may_search(id, demand.queues[queue].next_search_for_victims, draft.now)?;

        self.check_domains(id, draft)?;

        let turn = Turn::new(self.waiting, id, draft);
        let own = self.earmark_to_replace(&turn);
        let turn = turn.using(own);
        let victims = Victims::new(&turn, &self.grants);
        let trial = evict::evict(&victims, self.indexes, &self.highest_shares, is_over_quota);
        let effort = victims.effort();
        self.effort += effort;
        let Some(trial) = trial else {
            self.waiting.demand.queues[queue].next_search_for_victims =
                self.pause_after(effort, draft.now);
            return Err(Wait::default());
        };
        if trial
            .victims
            .iter()
            .any(|victim| victims.is_young_offer(victim))
        {
            return Err(Wait::because(Blocked::Victims));
        }
        let origin = self.origin_after(&turn, &trial);

        if let Some(own) = own {
            self.end_earmark(own, draft);
        }
        let takes_an_offer = trial
            .victims
            .iter()
            .any(|victim| matches!(victim.id, VictimId::Offer(..)));
        let victims = self.take_victims(id, &trial, draft);
        let purpose = Purpose::Eviction(Eviction { victims, origin });
        let earmark = self.begin_earmark(id, None, purpose, trial, draft);
        // What was only offered or granted is free at once.
        match start::on_earmark(&Turn::new(self.waiting, id, draft), earmark) {
            Some(start) => self.grant(id, start, draft),
            None => {
                self.evicting.insert(id);
                self.go_on(id);
                // The quota of an offer is free once the next scan has seen it gone.
                if takes_an_offer {
                    self.next_round.push(id);
                }
            }
        }
        Ok(())
    }

    /// Spares a gang with `same` the search, if no domain could hold it whatever it took.
    fn check_domains(&mut self, id: RequestId, draft: &Draft<'_>) -> Result<(), Wait> {
        let turn = Turn::new(self.waiting, id, draft);
        let lacks_a_domain =
            !turn.may_fit_in_a_domain(self.indexes.evictable.capacity(draft.views));
        let queue = turn.entry.queue;
        self.waiting.demand.queues[queue].lacks_a_domain = lacks_a_domain;
        if !lacks_a_domain {
            return Ok(());
        }
        self.waiting.demand.queues[queue].next_search_for_victims =
            self.pause_after(draft.views.len(), draft.now);
        Err(Wait::default())
    }

    fn has_anything_to_take(&self, draft: &Draft<'_>) -> bool {
        !self.waiting.supply.preemptible.is_empty()
            || !self.indexes.soon.is_empty()
            || draft.leaving.has_quota()
            || self.grants.iter().next().is_some()
            || self.waiting.earmarks.for_evictions().next().is_some()
    }

    /// A request has a right to whatever has borrowed what it saves up, and an eviction replaces that earmark.
    fn earmark_to_replace(&self, turn: &Turn<'_>) -> Option<EarmarkId> {
        let saved = || {
            turn.earmarks
                .saving_up_of(turn.id())
                .map(|earmark| earmark.id)
        };
        let ripe = saved().find(|&own| evict::is_ripe(&turn.using(Some(own)), &self.grants));
        ripe.or_else(|| saved().last())
    }

    /// What the request's tasks will start with. Taking over the room of an eviction counts as evicting,
    /// and so does evicting a task of its own role that has. Both would be ways round the guard against loops.
    fn origin_after(&self, turn: &Turn<'_>, trial: &Trial) -> Origin {
        let books = turn.draft.books;
        let mut origin = Origin::Free;
        for victim in &trial.victims {
            if matches!(victim.id, VictimId::Offer(..) | VictimId::Grant(_)) {
                continue;
            }
            for stake in &victim.stakes {
                let owner = &books.members()[stake.member];
                let standing = match stake.origin {
                    _ if owner.role != turn.member.role => {
                        turn.standings.against(owner.account, books.accounts())
                    }
                    Origin::Evicted { standing, .. } => standing.max(turn.standings.best()),
                    _ => continue,
                };
                origin = origin.max(Origin::Evicted {
                    standing,
                    round: self.round,
                });
            }
        }
        origin
    }

    /// Returns the tasks among them.
    fn take_victims(&mut self, id: RequestId, trial: &Trial, draft: &mut Draft<'_>) -> Vec<HoldId> {
        let mut tasks = Vec::new();
        for &part in trial.victims.iter().flat_map(|victim| &victim.parts) {
            match part {
                VictimId::Task(agent, serial) => tasks.push(draft.evict(agent, serial)),
                VictimId::Offer(agent, key) => draft.take_back(agent, key),
                VictimId::Grant(at) => self.take_grant_back(at, draft),
                VictimId::Earmark(earmark) => self.take_earmark_over(earmark, draft),
            }
        }
        // An offer or a grant that backfilled an earmark is free now, and must not count as ending too.
        for agent in trial.victims.iter().flat_map(|victim| victim.agents()) {
            self.refresh_ending(agent, draft);
        }
        self.evictions.extend(tasks.iter().map(|&task| (task, id)));
        tasks
    }
}
