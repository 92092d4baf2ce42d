//! Each role's recent use: an average of what its tasks have held, in which the past decays by a half-life.
//!
//! It is in the units of what is held, and tends to that while nothing changes. Only rounds know the time, so
//! changes wait for the next. A task counts from its launch until the round that finds it gone.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::resources::{Amounts, Role, Sign};

/// Shares are brought up to date this many times in a half-life, at most.
const UPDATES_PER_HALF_LIFE: u32 = 4096;

#[derive(Debug, Default)]
struct Record {
    /// Thousandths by name, as of `at`.
    average: BTreeMap<Box<str>, f64>,
    /// What the role has held since then.
    running: Amounts,
    at: Option<Instant>,
}

impl Record {
    fn add(&mut self, amounts: &Amounts, factor: f64) {
        for (name, millis) in amounts.iter() {
            *self.average.entry(name.into()).or_default() += millis as f64 * factor;
        }
    }

    fn advance(&mut self, now: Instant, half_life: Duration) {
        let since = self.at.replace(now).unwrap_or(now);
        let gained = weight_since(since, now, half_life);
        self.average
            .values_mut()
            .for_each(|millis| *millis *= 1.0 - gained);
        self.add(&self.running.clone(), gained);
    }

    fn amounts(&self) -> Amounts {
        let mut amounts = Amounts::default();
        for (name, millis) in &self.average {
            amounts.add_named(name, millis.round() as i128);
        }
        amounts
    }
}

/// The part of an average that the time from `since` to `now` makes up.
fn weight_since(since: Instant, now: Instant, half_life: Duration) -> f64 {
    let half_lives = now
        .saturating_duration_since(since)
        .div_duration_f64(half_life);
    1.0 - (-half_lives).exp2()
}

#[derive(Debug)]
struct Change {
    role: Role,
    amounts: Amounts,
    sign: Sign,
    began: Option<Instant>,
}

#[derive(Debug)]
pub(crate) struct RecentUse {
    pub(crate) half_life: Duration,
    /// Each without its subroles. It outlasts the role's members, until it has decayed to nothing.
    records: HashMap<Role, Record>,
    changes: Vec<Change>,
    last_round: Option<Instant>,
    /// When the shares were last brought up to date, unless they must be again.
    updated: Option<Instant>,
}

impl RecentUse {
    pub(super) fn new(half_life: Duration) -> Self {
        Self {
            half_life,
            records: HashMap::default(),
            changes: Vec::new(),
            last_round: None,
            updated: None,
        }
    }

    /// Notes that a hold came or went. With `began`, it has been there since then.
    pub(super) fn count(
        &mut self,
        role: &Role,
        amounts: &Amounts,
        sign: Sign,
        began: Option<Instant>,
    ) {
        self.changes.push(Change {
            role: role.clone(),
            amounts: amounts.clone(),
            sign,
            began,
        });
    }

    pub(super) fn outdate(&mut self) {
        self.updated = None;
    }

    /// Takes in the changes. Returns whether the shares are to be brought up to date.
    pub(super) fn pass_time(&mut self, now: Instant) -> bool {
        // What ran before the last round has been charged, be it by an earlier leader.
        let last_round = self.last_round.replace(now).unwrap_or(now);
        for change in self.changes.drain(..) {
            let record = self.records.entry(change.role).or_default();
            record.advance(now, self.half_life);
            record.running.add(&change.amounts, change.sign);
            if let Some(began) = change.began {
                record.add(
                    &change.amounts,
                    weight_since(began.max(last_round), now, self.half_life),
                );
            }
        }
        let period = self.half_life / UPDATES_PER_HALF_LIFE;
        let is_due = self.updated.is_none_or(|updated| now - updated >= period);
        if is_due {
            self.updated = Some(now);
        }
        is_due
    }

    /// Each role that has any, as of the last round. It forgets the others.
    pub(super) fn by_role(&mut self) -> BTreeMap<Role, Amounts> {
        let mut all = BTreeMap::new();
        self.records.retain(|role, record| {
            if let Some(now) = self.last_round {
                record.advance(now, self.half_life);
            }
            let amounts = record.amounts();
            if amounts.is_empty() {
                return !record.running.is_empty();
            }
            all.insert(role.clone(), amounts);
            true
        });
        all
    }

    pub(super) fn restore(&mut self, by_role: impl Iterator<Item = (Role, Amounts)>, now: Instant) {
        self.pass_time(now);
        for record in self.records.values_mut() {
            record.average.clear();
            record.at = Some(now);
        }
        for (role, amounts) in by_role {
            let record = self.records.entry(role).or_default();
            record.at = Some(now);
            record.add(&amounts, 1.0);
        }
        self.outdate();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn use_counts_from_the_launch_and_then_halves_until_it_is_forgotten() {
        let hour = Duration::from_secs(3600);
        let origin = Instant::now();
        let role: Role = "a".parse().unwrap();
        let cpus = Amounts::from_inline([8000, 0, 0, 0]);
        let mut recent = RecentUse::new(hour);
        let cpus_after = |recent: &mut RecentUse, hours| {
            recent.pass_time(origin + hour * hours);
            recent.by_role().get(&role).map(|used| used.get("cpus"))
        };
        assert_eq!(cpus_after(&mut recent, 0), None);
        recent.count(&role, &cpus, Sign::Plus, Some(origin));
        assert_eq!(cpus_after(&mut recent, 1), Some(4000));
        recent.count(&role, &cpus, Sign::Minus, None);
        assert_eq!(cpus_after(&mut recent, 2), Some(6000));
        assert_eq!(cpus_after(&mut recent, 3), Some(3000));
        assert_eq!(cpus_after(&mut recent, 20), None);
        assert!(recent.records.is_empty());
    }
}
