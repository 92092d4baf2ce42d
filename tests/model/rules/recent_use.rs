//! Each role's recent use: an average of what its tasks have held, in which the past halves in each half-life.
//!
//! Rounds here are a quarter of a second apart or not at all, so each one brings the shares up to date.

use std::collections::BTreeMap;
use std::time::Duration;

use apportion::Role;

use super::{Amounts, Model};

#[derive(Debug, Clone, Default)]
pub(super) struct RecentUse {
    /// Thousandths by role and name, as of the last round.
    averages: BTreeMap<(Role, String), f64>,
    last_round: Duration,
    /// What the next round charges for, and from when. A task counts until the round that finds it gone.
    running: Vec<(Role, Amounts, Duration)>,
}

impl RecentUse {
    pub(super) fn launch(&mut self, role: &Role, amounts: Amounts, now: Duration) {
        self.running.push((role.clone(), amounts, now));
    }

    pub(super) fn add_to(&self, by_role: &mut BTreeMap<Role, Amounts>) {
        for ((role, name), millis) in &self.averages {
            let amounts = by_role.entry(role.clone()).or_default();
            *amounts.0.entry(name.clone()).or_default() += millis.round() as i64;
        }
    }
}

impl Model {
    pub(super) fn charge_recent_use(&mut self) {
        let Some(half_life) = self.settings.share_half_life else {
            return;
        };
        let left_since =
            |since: Duration| 0.5_f64.powf((self.now - since).div_duration_f64(half_life));
        let mut averages = self.recent_use.averages.clone();
        for millis in averages.values_mut() {
            *millis *= left_since(self.recent_use.last_round);
        }
        for (role, amounts, since) in &self.recent_use.running {
            for (name, &millis) in &amounts.0 {
                let average = averages.entry((role.clone(), name.clone())).or_default();
                *average += millis as f64 * (1.0 - left_since(*since));
            }
        }
        let running = self
            .tasks()
            .map(|task| (task.role.clone(), Amounts::of(&task.resources), self.now));
        self.recent_use = RecentUse {
            averages,
            last_round: self.now,
            running: running.collect(),
        };
    }
}
