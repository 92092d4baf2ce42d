//! From an offer to a bound pod.
//!
//! An offer is launched at once, so the pod's room is held while its binding waits its turn. Until the
//! binding is sent, any change that casts doubt on the node calls the placement off.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use apportion::{Offer, Operation, Refusal, RequestId};

use super::{Action, Answer, Call, Scheduler, Stage, Uid};

const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

pub(super) struct Failure {
    cause: String,
    /// How many bindings of the pod have failed.
    count: u32,
    retry_at: Instant,
}

impl Failure {
    pub(super) fn obstacle(&self, now: Instant) -> Option<String> {
        (now < self.retry_at).then(|| {
            format!(
                "its binding failed, and will be tried again: {}",
                self.cause
            )
        })
    }
}

impl Scheduler {
    pub(super) fn launch<'a>(&mut self, offers: impl Iterator<Item = &'a Offer>, now: Instant) {
        let mut by_request: BTreeMap<RequestId, Vec<&Offer>> = BTreeMap::new();
        for offer in offers {
            let request = offer.request().expect("every role is suppressed");
            by_request.entry(request).or_default().push(offer);
        }
        let mut by_request = Vec::from_iter(by_request);
        // Bindings can take a while, so the more urgent go first.
        by_request.sort_by_key(|(id, _)| {
            self.requests
                .get(id)
                .map(|asked| -i64::from(asked.request.priority()))
        });
        for (request, offers) in by_request {
            self.launch_request(request, &offers, now);
        }
    }

    fn launch_request(&mut self, id: RequestId, offers: &[&Offer], now: Instant) {
        let launches = offers
            .iter()
            .map(|offer| (offer.id(), offer.tasks().map(Operation::launch).collect()));
        let launches: Vec<_> = launches.collect();
        // A refusal frees the offers, and the request waits again.
        let Ok(accepted) =
            self.allocator
                .accept_all(offers[0].framework(), &launches, Refusal::NONE, now)
        else {
            return;
        };
        let mut asked = self
            .requests
            .remove(&id)
            .expect("a withdrawn request gets no offer");
        for (offer, accepted) in offers.iter().zip(&accepted) {
            for (part, hold) in offer.parts().zip(accepted.holds()) {
                let uid = asked.parts[part].pop().expect("each copy stands for a pod");
                let tracked = self.tracked(&uid);
                tracked.stage = Stage::Placed(offer.agent_name().into());
                tracked.is_elastic = !asked.request.is_gang();
                self.book_launched(&uid, hold, now);
                self.note_launch_in_gang(&uid, offer.agent(), hold);
                self.to_bind.push_back(uid);
            }
        }
    }

    /// Lets the pod wait again, unless it is too late for that.
    pub(super) fn call_off(&mut self, uid: &Uid) {
        match &mut self.tracked(uid).stage {
            Stage::Placed(_) => self.wait_again(uid),
            Stage::Binding { is_called_off, .. } => *is_called_off = true,
            _ => {}
        }
    }

    pub(super) fn call_off_if_kept_away(&mut self, uid: &Uid) {
        let tracked = &self.pods[uid];
        let Some(node) = tracked.stage.node().filter(|_| !tracked.stage.is_bound()) else {
            return;
        };
        let forbidden = self.kept_away_from(&tracked.pod);
        if forbidden.iter().any(|(key, values)| {
            self.label_of_node(node, key)
                .is_some_and(|own| values.contains(own))
        }) {
            self.call_off(uid);
        }
    }

    fn wait_again(&mut self, uid: &Uid) {
        self.vacate(uid);
        self.to_evict.remove(uid);
        self.tracked(uid).stage = Stage::UNDECIDED;
        self.mark_outdated(uid);
    }

    pub(super) fn next_binding(&mut self) -> Option<Call> {
        while let Some(uid) = self.to_bind.pop_front() {
            if let Some(tracked) = self.pods.get_mut(&uid)
                && let Stage::Placed(node) = tracked.stage.clone()
            {
                tracked.stage = Stage::Binding {
                    node: node.clone(),
                    is_called_off: false,
                };
                return Some(Call::about(tracked, Action::Bind { node }));
            }
        }
        None
    }

    pub(super) fn binding_answered(&mut self, uid: &Uid, answer: Answer, now: Instant) {
        let tracked = self.tracked(uid);
        // Otherwise the watch has been faster.
        let Stage::Binding {
            node,
            is_called_off,
        } = tracked.stage.clone()
        else {
            return;
        };
        let may_keep_room = match answer {
            Answer::Done => {
                tracked.stage = Stage::Bound(node);
                return self.mark_outdated(uid);
            }
            Answer::Busy => true,
            Answer::Failed(cause) => {
                let count = tracked
                    .failure
                    .as_ref()
                    .map_or(1, |failure| failure.count + 1);
                // A gang must not lose its room by a passing fault, so the first is simply tried again.
                let wait =
                    Duration::from_secs(2_u64.saturating_pow(count - 1) - 1).min(LONGEST_BACK_OFF);
                let retry_at = now + wait;
                tracked.failure = Some(Failure {
                    cause,
                    count,
                    retry_at,
                });
                let work = tracked.work();
                self.timers.insert((retry_at, work));
                wait.is_zero()
            }
        };
        if may_keep_room && !is_called_off {
            self.tracked(uid).stage = Stage::Placed(node);
            self.to_bind.push_front(uid.clone());
            self.mark_outdated(uid);
        } else {
            self.wait_again(uid);
        }
    }
}
