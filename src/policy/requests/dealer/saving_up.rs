//! The last step of a turn: who may save up, and when an earmark is given up.

use std::time::{Duration, Instant};

use super::{Dealer, Wait};
use crate::agent::{RequestId, Standing};
use crate::index::BitSet;
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::requests::actions::save_up::{self, LONG_RUNNING};
use crate::policy::requests::demand::{Blocked, Shortage};
use crate::policy::requests::earmarks::{EarmarkId, PlannedStart, Purpose, SavingUp};
use crate::policy::requests::place::fitting_when_idle;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::policy::tally::Tally;
use crate::resources::Amounts;

/// A member's earmarks want at most one part in this many of the cluster, unless it has only one. So do all
/// those on the budget.
const PARTS: i128 = 10;

/// Nor while this many save up room. Guaranteed work may go on to twice as many.
const MOST_EARMARKS: usize = 512;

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
        let since = waiting.demand.entries[id].since;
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
        let found =
            searched.and_then(|()| self.find_agents(id, own, shortage, since, needs_start, draft));
        let (trial, start) = match (found, without_start) {
            (Ok(found), _) => found,
            (Err(wait), Err(for_its_turn))
                if !matches!(wait.blocked, Some(Blocked::Never { .. })) =>
            {
                return Err(Wait {
                    until: earlier(wait.until, for_its_turn.until),
                    ..wait
                });
            }
            (Err(wait), _) => {
                // A queue that has searched in vain must not hold up the line.
                line.take_if(|_| wait.blocked.is_some() || wait.until.is_some());
                return Err(wait);
            }
        };
        let mut saving = self.saving_up(id, shortage, skips_the_line, since, draft);
        self.set_start(&mut saving, start, draft.now);
        self.replace_earmark(id, own, saving, trial, draft);
        Ok(())
    }

    /// An earmark is reviewed at its start. Without one ahead, that is each time that its age has doubled.
    pub(super) fn set_start(
        &self,
        saving: &mut SavingUp,
        start: Option<PlannedStart>,
        now: Instant,
    ) {
        let age = now - saving.made;
        saving.review_at = match &start {
            Some(start) if start.at > now => Some(start.at),
            // It waits for an answer to an offer, for its borrowers or for quota.
            Some(_) => now.checked_add(age.max(self.waiting.settings.patience())),
            None => now.checked_add(age.max(LONG_RUNNING)),
        };
        saving.start = start;
    }

    /// Whether another earmark for a request would take what is `saved` past its part of the cluster.
    /// The first never does.
    fn is_too_much(&self, saved: &Amounts, id: RequestId, draft: &Draft<'_>) -> bool {
        let demand = &self.waiting.demand;
        let entry = &demand.entries[id];
        let wanted = Amounts::of(&demand.shape(entry.queue).scalars)
            .times(entry.state.terms.request.at_once());
        let is_past = |(name, wanted)| {
            saved.get(name) > 0
                && (saved.get(name) + wanted) * PARTS > draft.books.total().get(name)
        };
        wanted.iter().any(is_past)
    }

    /// Whether a request is its member's first in line, and that member may save up more room.
    fn is_members_turn(&self, id: RequestId, draft: &Draft<'_>) -> bool {
        let earmarks = &self.waiting.earmarks;
        let entry = &self.waiting.demand.entries[id];
        let member = entry.state.terms.holder.member.index;
        self.waiting.demand.first_in_line_of(member) == Some(entry.queue)
            && earmarks.count_short_of(Shortage::Room) < MOST_EARMARKS
            && !earmarks
                .saved_by(member)
                .is_some_and(|saved| self.is_too_much(saved, id, draft))
    }

    /// An earmark with a start needs no budget, so it does not wait for other members.
    fn may_save_up_with_start(&self, id: RequestId, draft: &Draft<'_>) -> bool {
        self.waiting.supply.has_durations && self.is_members_turn(id, draft)
    }

    /// Whether a request is first in its line, and there is place for another earmark without a start.
    fn check_line(&self, id: RequestId, shortage: Shortage, draft: &Draft<'_>) -> Result<(), Wait> {
        let demand = &self.waiting.demand;
        let earmarks = &self.waiting.earmarks;
        let queue = demand.entries[id].queue;
        let is_full = match shortage {
            Shortage::Quota(_) => earmarks.count_short_of(shortage) > 0,
            Shortage::Room => {
                !self.is_members_turn(id, draft) || self.is_too_much(&earmarks.on_budget, id, draft)
            }
        };
        if is_full || demand.first_in_line(shortage) != Some(queue) {
            return Err(Wait::default());
        }
        match shortage {
            Shortage::Room => earmarks
                .budget
                .check(demand.entries[id].state.terms.since)
                .map_err(Wait::until),
            Shortage::Quota(_) => Ok(()),
        }
    }

    fn find_agents(
        &mut self,
        id: RequestId,
        own: Option<EarmarkId>,
        shortage: Shortage,
        since: Instant,
        needs_start: bool,
        draft: &Draft<'_>,
    ) -> Result<(Trial, Option<PlannedStart>), Wait> {
        let turn = Turn::new(self.waiting, id, draft).using(own);
        let is_allowed = |trial: &Trial| turn.check_quota_when_idle(&trial.plain).is_ok();
        let placer = &self.indexes.free;
        if shortage == Shortage::Room && turn.supply.has_durations {
            self.effort += draft.views.len();
            if let Some((trial, start)) =
                save_up::with_start(&turn, placer, since).filter(|(trial, _)| is_allowed(trial))
            {
                return Ok((trial, Some(start)));
            }
        }
        let (fits, effort) = fitting_when_idle(&turn);
        self.effort += effort;
        if let Some(fits) = fits {
            return Err(Wait::because(Blocked::Never { fits }));
        }
        if shortage != Shortage::Room {
            let mut trial = Trial::default();
            trial.plain = turn.plain();
            return Ok((trial, None));
        }
        if !needs_start {
            self.effort += draft.views.len();
            if let Some(trial) = save_up::without_start(&turn, placer, since).filter(is_allowed) {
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
            review_at: None,
            start: None,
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

    /// Chooses agents afresh for the earmarks whose start has come, and for the others at times that double. Returns when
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
            let had_start = saving.start.is_some();
            let mut found = None;
            if had_start || age < GIVE_UP_AFTER.max(waited_before) {
                found = self
                    .find_agents(
                        id,
                        Some(own),
                        saving.shortage,
                        saving.waiting_since,
                        false,
                        draft,
                    )
                    .ok();
            }
            if let Some((trial, start)) = found {
                self.set_start(&mut saving, start, draft.now);
                self.replace_earmark(id, Some(own), saving, trial, draft);
            } else {
                self.end_earmark(own, draft);
                if !had_start {
                    self.waiting.demand.entries[id].since = draft.now;
                }
            }
            // The new agents may be free already.
            self.next_round.push(id);
        }
        let own = self.waiting.earmarks.saving_up_of(id);
        own.filter_map(|earmark| earmark.saving_up()?.review_at)
            .min()
    }
}
