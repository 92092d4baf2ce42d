//! Choosing an earmark's agents afresh, or giving it up, when its time has come.

use std::time::{Duration, Instant};

use super::Dealer;
use crate::agent::RequestId;
use crate::policy::draft::Draft;
use crate::policy::requests::actions::save_up::{FAR_START, LONG_RUNNING};
use crate::policy::requests::earmarks::{EarmarkId, PlannedStart, SavingUp};

/// An earmark that has waited this long is given up, since its tasks may never end. It waits for as
/// long as its request had before, if that is more, so in the end it outlasts any task that does end.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5 * 24 * 3600);

impl Dealer<'_> {
    /// An earmark is reviewed at its start. Unless that is near, it is also each time that its age has doubled.
    pub(super) fn set_start(
        &self,
        saving: &mut SavingUp,
        start: Option<PlannedStart>,
        now: Instant,
    ) {
        let age = now - saving.made;
        let wait = match start
            .as_ref()
            .map(|start| start.at.saturating_duration_since(now))
        {
            // It waits for an answer to an offer, for its borrowers or for quota.
            Some(Duration::ZERO) => age.max(self.waiting.settings.patience()),
            Some(wait) if wait <= FAR_START => wait,
            Some(wait) => wait.min(age.max(LONG_RUNNING)),
            None => age.max(LONG_RUNNING),
        };
        saving.review_at = now.checked_add(wait);
        saving.start = start;
    }

    /// Reviews those of a request's earmarks that are due. Returns when the next is.
    pub(super) fn review_earmarks(
        &mut self,
        id: RequestId,
        draft: &mut Draft<'_>,
    ) -> Option<Instant> {
        let earmarks = self.waiting.earmarks.saving_up_of(id);
        let due = earmarks.filter_map(|earmark| {
            (earmark.saving_up()?.review_at? <= draft.now).then_some(earmark.id)
        });
        for own in due.collect::<Vec<_>>() {
            self.review(id, own, draft);
            // The new agents may be free already.
            self.next_round.push(id);
        }
        let earmarks = self.waiting.earmarks.saving_up_of(id);
        earmarks
            .filter_map(|earmark| earmark.saving_up()?.review_at)
            .min()
    }

    fn review(&mut self, id: RequestId, own: EarmarkId, draft: &mut Draft<'_>) {
        // Another of the request's earmarks may have taken its place.
        let Some(mut saving) = self.waiting.earmarks.saving_up_mut(own).cloned() else {
            return;
        };
        let entry = &mut self.waiting.demand.entries[id];
        let waited_before = saving
            .made
            .saturating_duration_since(entry.state.terms.since);
        if saving.start.is_none() && draft.now - saving.made >= GIVE_UP_AFTER.max(waited_before) {
            entry.since = draft.now;
            self.end_earmark(own, draft);
            return;
        }
        match self.find_agents(id, Some(own), saving.shortage, false, draft) {
            Ok((trial, start)) => {
                self.set_start(&mut saving, start, draft.now);
                self.replace_earmark(id, Some(own), saving, trial, draft);
            }
            Err(_) => _ = self.end_earmark(own, draft),
        }
    }
}
