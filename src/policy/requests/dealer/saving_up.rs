//! The last step of a turn: who may save up, and when an earmark moves or is given up.

use std::time::{Duration, Instant};

use super::{Dealer, Wait};
use crate::agent::{AgentIndex, RequestId, Standing};
use crate::index::BitSet;
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::placement::Room;
use crate::policy::requests::actions::save_up::{LONG_RUNNING, moved_nearer, save_up};
use crate::policy::requests::demand::{Blocked, Shortage};
use crate::policy::requests::earmarks::{EarmarkId, Purpose, SavingUp};
use crate::policy::requests::place::fitting_when_idle;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::policy::tally::Tally;
use crate::resources::Amounts;

/// No new earmark is made on the budget while those that are want one part in this many of the cluster.
const PARTS: i128 = 10;

/// Nor while this many save up room. Guaranteed work may go on to twice as many.
const MOST_EARMARKS: usize = 512;

/// Only this many, the oldest, are checked in each round for agents that have come nearer.
const MOST_MOVED: usize = 16;

/// An earmark that has waited this long is given up, since its tasks may never end. It waits for as
/// long as its request had before, if that is more, so in the end it outlasts any task that does end.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5 * 24 * 3600);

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
        let since = waiting.demand.waiting_since(id);
        let overdue_at = since.checked_add(waiting.settings.save_up_after);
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
        if !skips_the_line {
            *line = Some(shortage);
            waiting.demand.stand_in_line(queue, *line);
            self.check_line(id, shortage, draft)?;
        }
        self.may_search(
            id,
            self.waiting.demand.queues[queue].next_search_to_save_up,
            draft.now,
        )
        .inspect_err(|wait| {
            // A queue that is paused must not hold up the line.
            line.take_if(|_| wait.until.is_some());
        })?;

        *line = None;
        let trial = self.find_agents(id, own, shortage, since, draft)?;
        let saving = self.saving_up(id, shortage, skips_the_line, since, draft);
        self.replace_earmark(id, own, saving, trial, draft);
        *line = (!skips_the_line).then_some(shortage);
        Ok(())
    }

    /// Whether a request is first in its line, and there is place for another earmark.
    fn check_line(&self, id: RequestId, shortage: Shortage, draft: &Draft<'_>) -> Result<(), Wait> {
        let demand = &self.waiting.demand;
        let earmarks = &self.waiting.earmarks;
        let queue = demand.entries[id].queue;
        let is_full = match shortage {
            Shortage::Quota(_) => earmarks.count_short_of(shortage) > 0,
            Shortage::Room => {
                let is_spent = |(name, _)| {
                    earmarks.on_budget.get(name) * PARTS >= draft.books.total().get(name).max(1)
                };
                earmarks.count_short_of(shortage) >= MOST_EARMARKS
                    || Amounts::of(&demand.shape(queue).scalars)
                        .iter()
                        .any(is_spent)
            }
        };
        if is_full || demand.first_in_line(shortage) != Some(queue) {
            return Err(Wait::default());
        }
        match shortage {
            Shortage::Room => earmarks.budget.check().map_err(Wait::until),
            Shortage::Quota(_) => Ok(()),
        }
    }

    fn find_agents(
        &mut self,
        id: RequestId,
        own: Option<EarmarkId>,
        shortage: Shortage,
        since: Instant,
        draft: &Draft<'_>,
    ) -> Result<Trial, Wait> {
        let turn = Turn::new(self.waiting, id, draft).using(own);
        let (fits, effort) = fitting_when_idle(&turn);
        self.effort += effort;
        if let Some(fits) = fits {
            return Err(Wait::because(Blocked::Never { fits }));
        }
        if shortage != Shortage::Room {
            let mut trial = Trial::default();
            trial.plain = turn.plain();
            return Ok(trial);
        }
        self.effort += draft.views.len();
        let trial = save_up(&turn, &self.indexes.free, since);
        if let Some(trial) = trial.filter(|trial| turn.check_quota_when_idle(&trial.plain).is_ok())
        {
            return Ok(trial);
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
        waiting_since: Instant,
        draft: &Draft<'_>,
    ) -> SavingUp {
        let members = draft.books.members();
        let owner = &members[self.waiting.demand.entries[id]
            .state
            .terms
            .holder
            .member
            .index];
        let mut ahead = BitSet::default();
        let mut ahead_on_offers = BitSet::default();
        for (index, member) in members
            .iter()
            .filter(|(_, member)| draft.is_ahead(member, owner))
        {
            ahead.insert(index);
            if member.wants_offers {
                ahead_on_offers.insert(index);
            }
        }
        SavingUp {
            shortage,
            made: draft.now,
            waiting_since,
            review_at: draft.now.checked_add(LONG_RUNNING),
            is_guaranteed,
            newest: self.waiting.demand.newest,
            ahead,
            ahead_on_offers,
        }
    }

    /// Makes an earmark in place of `own`, and of any others that save up on its agents.
    fn replace_earmark(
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

    /// Chooses agents afresh for the earmarks that have waited long, at times that double. Returns when
    /// the next is due. If it gives one up, the request's wait begins anew.
    fn review_earmarks(&mut self, id: RequestId, draft: &mut Draft<'_>) -> Option<Instant> {
        let own = self
            .waiting
            .earmarks
            .saving_up_of(id)
            .filter_map(|earmark| Some((earmark.id, earmark.saving_up()?)));
        let is_due = |(_, saving): &(EarmarkId, &SavingUp)| {
            saving.review_at.is_some_and(|at| at <= draft.now)
        };
        let due: Vec<(EarmarkId, SavingUp)> = own
            .filter(is_due)
            .map(|(own, saving)| (own, saving.clone()))
            .collect();
        for (own, mut saving) in due {
            if self.waiting.earmarks.get(own).is_none() {
                continue;
            }
            let turn = Turn::new(self.waiting, id, draft).using(Some(own));
            let age = draft.now - saving.made;
            let waited_before = saving
                .made
                .saturating_duration_since(turn.entry.state.terms.since);
            let mut trial = None;
            if age < GIVE_UP_AFTER.max(waited_before) {
                trial = self
                    .find_agents(id, Some(own), saving.shortage, saving.waiting_since, draft)
                    .ok();
            }
            if let Some(trial) = trial {
                saving.review_at = draft.now.checked_add(age);
                self.replace_earmark(id, Some(own), saving, trial, draft);
            } else {
                self.end_earmark(own, draft);
                let demand = &mut self.waiting.demand;
                demand.queues[demand.entries[id].queue].served_at = Some(draft.now);
            }
            // The new agents may be free already.
            self.next_round.push(id);
        }
        let own = self.waiting.earmarks.saving_up_of(id);
        own.filter_map(|earmark| earmark.saving_up()?.review_at)
            .min()
    }

    /// Moves earmarks to the `changed` agents that have come nearer, before anyone else gets their room.
    pub(super) fn move_earmarks(&mut self, changed: &[AgentIndex], draft: &mut Draft<'_>) {
        let oldest = self
            .waiting
            .earmarks
            .short_of(Shortage::Room)
            .take(MOST_MOVED);
        let oldest: Vec<(EarmarkId, RequestId)> = oldest
            .map(|earmark| (earmark.id, earmark.request()))
            .collect();
        if oldest.is_empty() {
            return;
        }
        let has_room =
            |agent: &AgentIndex| !Room::with_open_offers(&draft.views[*agent]).bag.is_empty();
        let changed: Vec<AgentIndex> = changed.iter().copied().filter(has_room).collect();
        for (own, id) in oldest {
            let turn = Turn::new(self.waiting, id, draft).using(Some(own));
            if let Some(trial) = moved_nearer(&turn, &changed) {
                let purpose = self.end_earmark(own, draft).purpose;
                self.begin_earmark(id, Some(own), purpose, trial, draft);
            }
        }
    }
}
