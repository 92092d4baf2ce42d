//! Asking the API server to end pods, and what follows if a disruption budget forbids that.

use std::time::{Duration, Instant};

use apportion::HoldId;

use super::{Action, Answer, Call, Scheduler, Uid};

/// For this long, a pod whose eviction was refused counts as firm, so that other victims are sought.
const PROTECTION: Duration = Duration::from_secs(60);
/// A gang that has begun to end is of no use to anyone, so its pods are asked for again this often.
const INSIST_EVERY: Duration = Duration::from_secs(5);

impl Scheduler {
    /// The allocator has chosen this task as a victim.
    pub(super) fn make_room(&mut self, victim: HoldId, now: Instant) {
        if let Some(uid) = self.holds.get(&victim).cloned() {
            self.note_eviction_in_gang(&uid);
            self.evict(&uid, now);
        }
    }

    /// A pod that is not bound yet just loses its place.
    pub(super) fn evict(&mut self, uid: &Uid, now: Instant) {
        self.call_off(uid);
        let tracked = &self.pods[uid];
        if tracked.stage.node().is_some() && !tracked.pod.is_ending {
            self.to_evict.entry(uid.clone()).or_insert(Some(now));
        }
    }

    /// The eviction that is due first. One whose binding is on the way waits for that.
    pub(super) fn first_eviction(&self) -> Option<(Instant, &Uid)> {
        let bound = self
            .to_evict
            .iter()
            .filter(|(uid, _)| self.pods[*uid].stage.is_bound());
        bound.filter_map(|(uid, due)| Some(((*due)?, uid))).min()
    }

    pub(super) fn next_eviction(&mut self, now: Instant) -> Option<Call> {
        let uid = self
            .first_eviction()
            .filter(|(due, _)| *due <= now)?
            .1
            .clone();
        self.to_evict.insert(uid.clone(), None);
        Some(Call::about(&self.pods[&uid], Action::Evict))
    }

    pub(super) fn eviction_answered(&mut self, uid: &Uid, answer: &Answer, now: Instant) {
        let retry_at = match answer {
            Answer::Done => return,
            Answer::Busy => now,
            Answer::Failed(_) if self.is_gang_ending(&self.pods[uid].pod) => now + INSIST_EVERY,
            Answer::Failed(_) => return self.protect(uid, now + PROTECTION),
        };
        self.to_evict.insert(uid.clone(), Some(retry_at));
    }

    fn protect(&mut self, uid: &Uid, until: Instant) {
        self.to_evict.remove(uid);
        self.tracked(uid).protected_until = Some(until);
        self.timers.insert((until, self.pods[uid].work()));
        self.mark_outdated(uid);
    }
}
