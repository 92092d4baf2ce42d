//! The settings that the request planner goes by, and the times that follow from them.

use std::time::{Duration, Instant};

use super::maintenance::{WallClock, Window};
use crate::agent::Offered;
use crate::policy::Placement;
use crate::policy::views::AgentView;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) placement: Placement,
    pub(crate) allocation_interval: Duration,
    pub(crate) save_up_after: Duration,
    pub(crate) min_run_time: Duration,
    pub(crate) wall_clock: WallClock,
}

impl Settings {
    pub(crate) const DEFAULT_SAVE_UP_AFTER: Duration = Duration::from_secs(60);
    pub(crate) const DEFAULT_MIN_RUN_TIME: Duration = Duration::from_secs(600);

    /// An agent's planned maintenance, unless it is over.
    #[inline]
    pub(super) fn maintenance(&self, agent: &AgentView, now: Instant) -> Option<Window> {
        self.wall_clock.window(agent.unavailability()?, now)
    }

    /// How long a victim is counted on to end.
    pub(crate) fn patience(&self) -> Duration {
        self.save_up_after.max(Self::DEFAULT_SAVE_UP_AFTER)
    }

    /// How long a requested offer must go unanswered before any request may take it.
    pub(super) fn abandoned_after(&self) -> Duration {
        self.save_up_after.max(self.allocation_interval)
    }

    /// How long an offer must go unanswered before some request may take it.
    pub(crate) fn soonest_taken_after(&self, is_firm_and_requested: bool) -> Duration {
        if is_firm_and_requested {
            self.abandoned_after()
        } else {
            self.allocation_interval
        }
    }

    /// When some requests may take an offer, and when more may.
    pub(super) fn times_to_take(
        &self,
        offer: &Offered,
    ) -> impl Iterator<Item = Instant> + Clone + use<> {
        let since = offer.since;
        let soonest = self.soonest_taken_after(offer.is_requested() && !offer.is_preemptible());
        [soonest, self.abandoned_after()]
            .into_iter()
            .filter_map(move |wait| since.checked_add(wait))
    }
}
