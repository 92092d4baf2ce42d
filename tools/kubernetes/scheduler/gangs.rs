//! Pods that start together.
//!
//! A gang's minimum is one request, so it gets its room all at once. Its bindings are separate calls, and
//! any of them can fail. Every later pod, whether a replacement or an elastic one, is asked for by itself.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::slice;
use std::time::{Duration, Instant};

use apportion::{AgentId, HoldId, Request, Resources};

use super::{Scheduler, Stage, Tracked, Uid, Work};
use crate::kubernetes::translate::{GangTerms, Pod};

/// From its first bound pod, a gang has this long to bind its minimum.
const TIME_TO_BIND: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GangId {
    namespace: String,
    name: String,
}

impl GangId {
    pub(super) fn of(pod: &Pod) -> Option<Self> {
        let name = pod.gang.as_ref()?.name.clone();
        Some(Self {
            namespace: pod.namespace.clone(),
            name,
        })
    }
}

pub(super) struct Gang {
    members: BTreeSet<Uid>,
    phase: Phase,
    /// What the allocator calls it. A launch gives it a new name, which pods of an earlier start do not share.
    name: String,
}

#[derive(PartialEq)]
enum Phase {
    /// None of its pods has a node.
    Waiting,
    Starting {
        /// Those that have been bound, even if they have ended since.
        bound: HashSet<Uid>,
        deadline: Option<Instant>,
    },
    Running,
    /// All its pods that have a node are being evicted.
    Ending,
}

impl Phase {
    fn starting() -> Self {
        Self::Starting {
            bound: HashSet::new(),
            deadline: None,
        }
    }
}

/// A gang's pods that are not being deleted, in the order in which they join its minimum.
struct Roster {
    placed: Vec<Uid>,
    waiting: Vec<Uid>,
    /// The pod whose word counts where they differ.
    oldest: Uid,
    terms: GangTerms,
}

impl Scheduler {
    pub(super) fn join_gang(&mut self, uid: &Uid) {
        if let Some(id) = GangId::of(&self.pods[uid].pod) {
            let gang = self.gangs.entry(id).or_insert_with_key(|id| Gang {
                members: BTreeSet::new(),
                phase: Phase::Waiting,
                name: format!("{}/{}", id.namespace, id.name),
            });
            gang.members.insert(uid.clone());
        }
    }

    pub(super) fn leave_gang(&mut self, uid: &Uid) {
        if let Some(id) = GangId::of(&self.pods[uid].pod) {
            self.gang(&id).members.remove(uid);
            self.outdated.insert(Work::Gang(id));
        }
    }

    pub(super) fn note_launch_in_gang(&mut self, uid: &Uid, agent: AgentId, hold: HoldId) {
        let Some(id) = GangId::of(&self.pods[uid].pod) else {
            return;
        };
        if self.gang(&id).phase == Phase::Waiting {
            let agent = self
                .allocator
                .agent(agent)
                .expect("it has just been offered");
            let name = agent
                .holds()
                .iter()
                .find(|each| each.id() == hold)
                .and_then(|each| each.gang());
            self.gang(&id).name = name.expect("it was launched as a gang").into();
            self.gang(&id).phase = Phase::starting();
        }
        self.outdated.insert(Work::Gang(id));
    }

    /// The minimum goes whole.
    pub(super) fn note_eviction_in_gang(&mut self, uid: &Uid) {
        let tracked = &self.pods[uid];
        if let Some(id) =
            GangId::of(&tracked.pod).filter(|_| !tracked.is_elastic && !tracked.pod.is_ending)
        {
            self.gang(&id).phase = Phase::Ending;
            self.outdated.insert(Work::Gang(id));
        }
    }

    pub(super) fn name_of_gang(&self, pod: &Pod) -> Option<&str> {
        Some(&self.gangs.get(&GangId::of(pod)?)?.name)
    }

    pub(super) fn is_gang_ending(&self, pod: &Pod) -> bool {
        GangId::of(pod).is_some_and(|id| self.gangs[&id].phase == Phase::Ending)
    }

    fn gang(&mut self, id: &GangId) -> &mut Gang {
        self.gangs.get_mut(id).expect("a gang outlasts its members")
    }

    pub(super) fn update_gang(&mut self, id: &GangId, now: Instant) {
        let Some(gang) = self.gangs.get(id) else {
            return;
        };
        let members = Vec::from_iter(gang.members.iter().cloned());
        if members.is_empty() {
            self.gangs.remove(id);
            return;
        }
        for uid in &members {
            self.call_off_if_kept_away(uid);
        }
        let roster = self.roster(&members);
        match &roster {
            Some(roster) => self.advance(id, roster, now),
            None => self.gang(id).phase = Phase::Waiting,
        }
        for uid in &members {
            self.book(uid, now);
        }
        if let Some(roster) = roster {
            self.ask_for_members(id, &roster, now);
        }
    }

    /// Pods of a rare size, such as a launcher, come before the many workers. Then the older do.
    fn roster(&self, members: &[Uid]) -> Option<Roster> {
        let mut live: Vec<&Tracked> = members
            .iter()
            .map(|uid| &self.pods[uid])
            .filter(|each| !each.pod.is_ending)
            .collect();
        live.sort_by_key(|each| (each.pod.created, &each.pod.name));
        let oldest = *live.first()?;
        let mut alike: HashMap<&Resources, usize> = HashMap::new();
        for each in &live {
            *alike.entry(&each.pod.size).or_default() += 1;
        }
        live.sort_by_cached_key(|each| (alike[&each.pod.size], Reverse(each.pod.priority)));
        let with_node = |has: bool| {
            let chosen = live
                .iter()
                .filter(|each| each.stage.node().is_some() == has);
            chosen.map(|each| each.uid.clone()).collect()
        };
        Some(Roster {
            placed: with_node(true),
            waiting: with_node(false),
            oldest: oldest.uid.clone(),
            terms: oldest.pod.gang.clone()?,
        })
    }

    fn advance(&mut self, id: &GangId, roster: &Roster, now: Instant) {
        if roster.placed.is_empty() {
            self.gang(id).phase = Phase::Waiting;
            return;
        }
        if self.gang(id).phase == Phase::Waiting {
            // Somebody else has bound them, most likely the leader before us.
            self.gang(id).phase = if self.was_left_half_bound(roster) {
                Phase::starting()
            } else {
                Phase::Running
            };
        }
        self.follow_start(id, roster, now);
        if self.gang(id).phase == Phase::Ending {
            for uid in &roster.placed {
                self.evict(uid, now);
            }
        } else {
            self.fill_minimum(roster);
        }
    }

    /// A gang whose pods finish one by one is below its minimum too. But it has no pod that has waited since before it started.
    fn was_left_half_bound(&self, roster: &Roster) -> bool {
        let started = roster
            .placed
            .iter()
            .filter_map(|uid| self.pods[uid].pod.started)
            .min();
        let was_there = |uid| started.is_none_or(|started| self.pods[uid].pod.created <= started);
        roster.waiting.iter().any(was_there)
    }

    /// Ends the phase `Starting`, once the minimum is bound or has failed to be.
    fn follow_start(&mut self, id: &GangId, roster: &Roster, now: Instant) {
        let stages = || roster.placed.iter().map(|uid| (uid, &self.pods[uid].stage));
        let gang = self.gangs.get_mut(id).expect("it has members");
        let Phase::Starting { bound, deadline } = &mut gang.phase else {
            return;
        };
        bound.extend(
            stages()
                .filter(|(_, stage)| stage.is_bound())
                .map(|(uid, _)| uid.clone()),
        );
        if !bound.is_empty() && deadline.is_none() {
            *deadline = Some(now + TIME_TO_BIND);
            self.timers
                .insert((now + TIME_TO_BIND, Work::Gang(id.clone())));
        }
        let has_sent_none = stages().all(|(_, stage)| matches!(stage, Stage::Placed(_)));
        let is_stuck = stages().all(|(_, stage)| stage.is_bound());
        if bound.len() >= roster.terms.min_size {
            gang.phase = Phase::Running;
        } else if has_sent_none && roster.placed.len() < roster.terms.min_size {
            // Nothing is lost yet, so the rest give up their room too, and it waits again as a whole.
            gang.phase = Phase::Ending;
        } else if is_stuck && deadline.is_some_and(|deadline| now >= deadline) {
            tracing::warn!(
                namespace = id.namespace,
                gang = id.name,
                "evicting a gang that could not finish binding"
            );
            gang.phase = Phase::Ending;
        }
    }

    /// Elastic pods are evicted singly. So where the minimum lacks a pod, one of them takes its place.
    fn fill_minimum(&mut self, roster: &Roster) {
        let staying = roster
            .placed
            .iter()
            .filter(|uid| !self.to_evict.contains_key(*uid));
        let (elastic, minimum): (Vec<_>, Vec<_>) =
            staying.partition(|uid| self.pods[*uid].is_elastic);
        for uid in elastic
            .into_iter()
            .take(roster.terms.min_size.saturating_sub(minimum.len()))
        {
            self.tracked(uid).is_elastic = false;
        }
    }

    fn ask_for_members(&mut self, id: &GangId, roster: &Roster, now: Instant) {
        let mut ready = Vec::new();
        for uid in &roster.waiting {
            match self
                .obstacle(uid, now)
                .or_else(|| self.disagreement(uid, roster))
            {
                Some(why) => self.hold_back(uid, why, now),
                None => ready.push(uid.clone()),
            }
        }
        let GangTerms { size, min_size, .. } = roster.terms;
        let room_below = |most: usize| most.saturating_sub(roster.placed.len()).min(ready.len());
        let (count, why_not_the_rest) = match self.gangs[id].phase {
            Phase::Waiting if ready.len() < min_size => (
                0,
                format!(
                    "its gang has {} of the {min_size} pods that it needs to start",
                    ready.len()
                ),
            ),
            Phase::Waiting | Phase::Starting { .. } => (
                room_below(min_size),
                "it follows once its gang's minimum has started".into(),
            ),
            Phase::Running => (
                room_below(size),
                format!("its gang has all its {size} pods without it"),
            ),
            Phase::Ending => (0, "its gang is being evicted".into()),
        };
        let (asking, rest) = ready.split_at(count);
        for uid in rest {
            self.hold_back(uid, why_not_the_rest.clone(), now);
        }

        let tie = |request: Request| {
            let request = request.with_near(&roster.terms.near);
            roster
                .terms
                .same
                .iter()
                .fold(request, |request, label| request.with_same(label))
        };
        if self.gangs[id].phase != Phase::Waiting {
            let name = self.gangs[id].name.clone();
            for uid in asking {
                self.ask(
                    slice::from_ref(uid),
                    |request| tie(request).in_gang(&name),
                    now,
                );
            }
        } else if !asking.is_empty() {
            self.ask(asking, |request| tie(request).with_gang(true), now);
        }
    }

    fn disagreement(&self, uid: &Uid, roster: &Roster) -> Option<String> {
        let (pod, oldest) = (&self.pods[uid].pod, &self.pods[&roster.oldest].pod);
        let what = if pod.gang != oldest.gang {
            "its annotations apportion/gang-size, min-size, same and near"
        } else if pod.is_preemptible != oldest.is_preemptible {
            "its label apportion/preemptible"
        } else {
            return None;
        };
        Some(format!(
            "{what} must be as on {}, the oldest pod of its gang",
            oldest.name
        ))
    }
}
