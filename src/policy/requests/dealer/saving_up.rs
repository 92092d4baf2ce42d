//! The last step of a turn: making an earmark for a request that has waited.

use super::in_line::MOST_EARMARKS;
use super::{Dealer, Wait};
use crate::agent::{RequestId, Standing};
use crate::index::BitSet;
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::requests::actions::save_up::{self, FAR_START};
use crate::policy::requests::demand::{Blocked, Shortage};
use crate::policy::requests::earmarks::{EarmarkId, PlannedStart, Purpose, SavingUp};
use crate::policy::requests::place::shortfall_when_idle;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::policy::tally::Tally;
use crate::resources::Amounts;

impl Dealer<'_> {
    /// Makes one more earmark, if the request is overdue and it is its turn to.
    pub(super) fn try_to_save_up(
        &mut self,
        id: RequestId,
        shortage: Shortage,
        draft: &mut Draft<'_>,
    ) -> Result<(), Wait> {
        let review_at = self.review_earmarks(id, draft);
        let mut line = None;
        let outcome = self.make_earmark(id, shortage, &mut line, draft);
        let demand = &mut self.waiting.demand;
        demand.stand_in_line(demand.entries[id].queue, line);
        outcome.map_err(|wait| Wait {
            until: earlier(wait.until, review_at),
            ..wait
        })?;
        self.go_on(id);
        Ok(())
    }

    /// Sets `line` if the request is to keep its place there.
    fn make_earmark(
        &mut self,
        id: RequestId,
        shortage: Shortage,
        line: &mut Option<Shortage>,
        draft: &mut Draft<'_>,
    ) -> Result<(), Wait> {
        let waiting = &mut *self.waiting;
        let queue = waiting.demand.entries[id].queue;
        // An earmark for quota becomes one for room when the quota is there.
        let for_quota = waiting
            .earmarks
            .saving_up_of(id)
            .find(|earmark| earmark.sites.is_empty());
        let own = for_quota.map(|earmark| earmark.id);
        let is_done = match own {
            Some(_) => shortage != Shortage::Room,
            None => {
                waiting.is_all_earmarked(id)
                    || shortage != Shortage::Room && waiting.earmarks.count_of(id) > 0
            }
        };
        if is_done {
            return Err(Wait::default());
        }
        let overdue_at = waiting
            .demand
            .waiting_since(id)
            .checked_add(waiting.settings.save_up_after);
        if overdue_at.is_none_or(|overdue_at| draft.now < overdue_at) {
            return Err(Wait::until(overdue_at));
        }
        let turn = Turn::new(waiting, id, draft);
        if shortage != Shortage::Room && turn.check_quota_when_idle(&turn.plain()).is_err() {
            return Err(Wait::default());
        }
        // What its role saves up already counts here, or any amount of work could skip the line.
        let is_guaranteed =
            turn.standings_without(&Tally::default()).best() == Standing::Guaranteed;
        let skips_the_line = is_guaranteed
            && shortage == Shortage::Room
            && turn.earmarks.count_short_of(shortage) < 2 * MOST_EARMARKS;
        let mut without_start = Ok(());
        if !skips_the_line {
            *line = Some(shortage);
            waiting.demand.stand_in_line(queue, *line);
            without_start = self.check_line(id, shortage, draft);
        }
        let needs_start = without_start.is_err();
        if needs_start && !(shortage == Shortage::Room && self.may_save_up_with_start(id, draft)) {
            return without_start;
        }
        let paused_until = self.waiting.demand.queues[queue].next_search_to_save_up;
        let searched = self.may_search(id, paused_until, draft.now);
        let found = searched.and_then(|()| self.find_agents(id, own, shortage, needs_start, draft));
        let (trial, start) = found.map_err(|wait| match without_start {
            // It keeps its place for an earmark without a start.
            Err(turn) if !matches!(wait.blocked, Some(Blocked::Never(_))) => Wait {
                until: earlier(wait.until, turn.until),
                ..wait
            },
            // A queue that has searched in vain must not hold up the line.
            _ => {
                line.take_if(|_| wait.blocked.is_some() || wait.until.is_some());
                wait
            }
        })?;
        let mut saving = self.saving_up(id, shortage, skips_the_line, draft);
        self.set_start(&mut saving, start, draft.now);
        self.replace_earmark(id, own, saving, trial, draft);
        Ok(())
    }

    /// With `needs_start`, only a place with a start will do.
    pub(super) fn find_agents(
        &mut self,
        id: RequestId,
        own: Option<EarmarkId>,
        shortage: Shortage,
        needs_start: bool,
        draft: &Draft<'_>,
    ) -> Result<(Trial, Option<PlannedStart>), Wait> {
        let turn = Turn::new(self.waiting, id, draft).using(own);
        let is_allowed = |trial: &Trial| turn.check_quota_when_idle(&trial.plain).is_ok();
        if shortage == Shortage::Room && turn.supply.has_durations {
            self.effort += draft.views.len();
            let planned = save_up::with_start(&turn, &self.indexes.free)
                .filter(|(trial, _)| is_allowed(trial));
            if let Some((trial, start)) = planned {
                let is_far = start.at - draft.now > FAR_START;
                let sooner = (is_far && !needs_start)
                    .then(|| save_up::behind_young_tasks(&turn, self.indexes));
                return Ok(match sooner.flatten().filter(is_allowed) {
                    Some(trial) => (trial, None),
                    None => (trial, Some(start)),
                });
            }
        }
        let (shortfall, effort) = shortfall_when_idle(&turn);
        self.effort += effort;
        if let Some(shortfall) = shortfall {
            return Err(Wait::because(Blocked::Never(Some(shortfall))));
        }
        if shortage != Shortage::Room {
            let mut trial = Trial::default();
            trial.plain = turn.plain();
            return Ok((trial, None));
        }
        if !needs_start {
            let nearest = save_up::without_start(&turn, self.indexes);
            // A new earmark also compares its member with all others.
            self.effort +=
                std::mem::take(&mut self.indexes.agents_read) + draft.books.members().len();
            if let Some(trial) = nearest.filter(is_allowed) {
                return Ok((trial, None));
            }
        }
        let queue = turn.entry.queue;
        self.waiting.demand.queues[queue].next_search_to_save_up =
            self.pause_after(draft.views.len(), draft.now);
        Err(Wait::because(Blocked::Earmarks))
    }

    fn saving_up(
        &self,
        id: RequestId,
        shortage: Shortage,
        is_guaranteed: bool,
        draft: &Draft<'_>,
    ) -> SavingUp {
        let members = draft.books.members();
        let owner = &members[self.waiting.demand.entries[id]
            .state
            .terms
            .holder
            .member
            .index];
        let demand = &self.waiting.demand;
        let wanted = demand.kind_of(id).sum_at_once(Amounts::of_plain);
        let mut ahead = BitSet::default();
        let mut ahead_on_offers = BitSet::default();
        for (index, member) in members
            .iter()
            .filter(|(_, member)| draft.is_ahead(member, owner, &wanted))
        {
            ahead.insert(index);
            if member.wants_offers {
                ahead_on_offers.insert(index);
            }
        }
        SavingUp {
            shortage,
            made: draft.now,
            waiting_since: self.waiting.demand.entries[id].since,
            review_at: None,
            start: None,
            is_guaranteed,
            newest: self.waiting.demand.newest,
            ahead,
            ahead_on_offers,
        }
    }

    /// Makes an earmark in place of `own`, and of any others that save up on its agents.
    pub(super) fn replace_earmark(
        &mut self,
        id: RequestId,
        own: Option<EarmarkId>,
        saving: SavingUp,
        trial: Trial,
        draft: &mut Draft<'_>,
    ) {
        if let Some(own) = own {
            self.end_earmark(own, draft);
        }
        for &agent in trial.copies.keys() {
            if let Some(other) = self
                .waiting
                .earmarks
                .saving_up_on(agent)
                .map(|other| other.id)
            {
                self.take_earmark_over(other, draft);
            }
        }
        self.begin_earmark(id, own, Purpose::SavingUp(Box::new(saving)), trial, draft);
    }
}
