//! Telling waiting pods why they wait, at a bounded rate.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use super::{Action, Call, Scheduler, Stage, Uid};

/// Most pods are bound sooner than this, and are told nothing.
const FIRST_LOOK: Duration = Duration::from_secs(1);
const NEXT_LOOK: Duration = Duration::from_secs(10);
/// Between any two looks. It bounds both the cost of explaining and the writes.
const GAP: Duration = Duration::from_millis(50);
/// A message that differs only in its figures is written no more often.
const NEW_FIGURES: Duration = Duration::from_secs(300);
const LONGEST_MESSAGE: usize = 1024;

pub(super) struct Conditions {
    /// Pods that have had no look go first. Each line is in order of when they are due.
    lines: [VecDeque<(Instant, Uid)>; 2],
    /// Every pod that is in a line, with the gist of what it was last told, and when.
    told: HashMap<Uid, Option<(String, Instant)>>,
    not_before: Instant,
}

impl Conditions {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            lines: Default::default(),
            told: HashMap::new(),
            not_before: now,
        }
    }

    pub(super) fn follow(&mut self, uid: &Uid, now: Instant) {
        self.told.entry(uid.clone()).or_insert_with(|| {
            self.lines[0].push_back((now + FIRST_LOOK, uid.clone()));
            None
        });
    }

    pub(super) fn forget_what_was_told(&mut self, uid: &Uid) {
        self.told.entry(uid.clone()).and_modify(|told| *told = None);
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        let first = self
            .lines
            .iter()
            .filter_map(|line| Some(line.front()?.0))
            .min()?;
        Some(first.max(self.not_before))
    }

    fn pop_due(&mut self, now: Instant) -> Option<Uid> {
        let is_due = |(due, _): &mut (Instant, Uid)| now >= self.not_before.max(*due);
        Some(
            self.lines
                .iter_mut()
                .find_map(|line| line.pop_front_if(is_due))?
                .1,
        )
    }
}

impl Scheduler {
    pub(super) fn next_explanation(&mut self, now: Instant) -> Option<Call> {
        let uid = self.next_waiting_pod(now)?;
        self.conditions.not_before = now + GAP;
        self.conditions.lines[1].push_back((now + NEXT_LOOK, uid.clone()));

        let (gist, mut message) = self.why_it_waits(&uid, now)?;
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        let tracked = &self.pods[&uid];
        let told = self.conditions.told.entry(uid).or_default();
        let is_known = told
            .as_ref()
            .is_some_and(|(former, when)| *former == gist && now < *when + NEW_FIGURES);
        if is_known || tracked.pod.message.as_ref() == Some(&message) {
            return None;
        }
        *told = Some((gist, now));
        let action = Action::Explain {
            message,
            resource_version: tracked.pod.resource_version.clone(),
            is_first: tracked.pod.message.is_none(),
        };
        Some(Call::about(tracked, action))
    }

    fn next_waiting_pod(&mut self, now: Instant) -> Option<Uid> {
        loop {
            let uid = self.conditions.pop_due(now)?;
            if self
                .pods
                .get(&uid)
                .is_some_and(|tracked| tracked.stage.node().is_none())
            {
                return Some(uid);
            }
            self.conditions.told.remove(&uid);
        }
    }

    /// The gist, which has no figures that change all the time, and the whole message.
    fn why_it_waits(&mut self, uid: &Uid, now: Instant) -> Option<(String, String)> {
        let id = match &self.pods[uid].stage {
            Stage::Held(why) => return Some((why.clone(), why.clone())),
            Stage::Requested(id) => *id,
            _ => return None,
        };
        let Ok(explanation) = self.allocator.explain_briefly(id, now) else {
            // The allocator ends a request to join a gang whose holds have gone, as they do with their node.
            self.withdraw(uid);
            self.timers.insert((now, self.pods[uid].work()));
            return None;
        };
        let start = explanation.expected_start.map(|start| {
            let date = humantime::format_rfc3339_seconds(self.clock.date_of(start));
            format!("; it starts by {date} at the latest")
        });
        let start = start.unwrap_or_default();
        let (kind, cause) = match explanation.cause {
            Some(cause) => (cause.kind(), cause.to_string()),
            None if self.nodes.is_empty() => ("", "there is no node".into()),
            None => return None,
        };
        Some((format!("{kind}{start}"), format!("{cause}{start}")))
    }
}
