//! Keeping a request for the pods that wait.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use apportion::{Constraint, FrameworkId, Part, Request, Resources, Subject};

use super::{Scheduler, Stage, Uid};
use crate::kubernetes::translate::{Pod, Taint};

#[derive(PartialEq)]
pub(super) struct Asked {
    pub(super) framework: FrameworkId,
    pub(super) request: Request,
    /// The pods that the copies of each part stand for.
    pub(super) parts: Vec<Vec<Uid>>,
}

/// Pods with one of these are copies of one part.
type Likeness<'a> = (&'a Resources, Vec<Vec<Constraint>>);

impl Scheduler {
    /// Why the pod cannot be asked for now, whatever is free.
    pub(super) fn obstacle(&self, uid: &Uid, now: Instant) -> Option<String> {
        let tracked = &self.pods[uid];
        let failure = tracked
            .failure
            .as_ref()
            .and_then(|failure| failure.obstacle(now));
        let mistake = tracked.pod.needs.as_ref().err().cloned();
        mistake
            .or(self.framework_of(&tracked.pod).err())
            .or(failure)
    }

    /// Makes one request for these pods, which have one namespace and no obstacle. If they have
    /// just that one already it stays, with what it has saved up.
    pub(super) fn ask(
        &mut self,
        uids: &[Uid],
        finish: impl FnOnce(Request) -> Request,
        now: Instant,
    ) {
        let mut asked = self.describe(uids);
        asked.request = finish(asked.request);
        if let Stage::Requested(id) = self.pods[&uids[0]].stage
            && self.requests.get(&id) == Some(&asked)
        {
            return;
        }
        for uid in uids {
            self.withdraw(uid);
        }
        // So a pod keeps its turn when it is asked for again, also by another leader.
        let created = uids.iter().map(|uid| self.pods[uid].pod.created).max();
        let since = created.map_or(now, |created| self.clock.instant_of(created, now));
        let stage = match self
            .allocator
            .request(asked.framework, asked.request.clone(), since)
        {
            Ok(id) => {
                self.requests.insert(id, asked);
                Stage::Requested(id)
            }
            Err(error) => Stage::Held(error.to_string()),
        };
        for uid in uids {
            self.tracked(uid).stage = stage.clone();
            self.conditions.follow(uid, now);
        }
    }

    pub(super) fn hold_back(&mut self, uid: &Uid, why: String, now: Instant) {
        self.withdraw(uid);
        self.tracked(uid).stage = Stage::Held(why);
        self.conditions.follow(uid, now);
    }

    /// Ends the pod's request, for all the pods that it covers.
    pub(super) fn withdraw(&mut self, uid: &Uid) {
        let Stage::Requested(id) = self.pods[uid].stage else {
            return;
        };
        self.allocator.withdraw(id);
        let asked = self.requests.remove(&id);
        for covered in asked.into_iter().flat_map(|asked| asked.parts).flatten() {
            self.tracked(&covered).stage = Stage::UNDECIDED;
        }
    }

    fn describe(&self, uids: &[Uid]) -> Asked {
        let pods = || uids.iter().map(|uid| &self.pods[uid].pod);
        let is_tolerated = |taint: &&Taint| pods().any(|pod| pod.tolerates(taint));
        let tolerated: Vec<&Taint> = self.taints.iter().filter(is_tolerated).collect();

        let mut parts: Vec<(Likeness, Vec<Uid>)> = Vec::new();
        for (uid, pod) in uids.iter().zip(pods()) {
            let likeness = (&pod.size, self.constraints_of(pod, &tolerated));
            match parts.iter_mut().find(|(other, _)| *other == likeness) {
                Some((_, copies)) => copies.push(uid.clone()),
                None => parts.push((likeness, vec![uid.clone()])),
            }
        }
        let further = parts[1..].iter().map(|((size, constraints), copies)| {
            Part::new((*size).clone())
                .with_constraints(constraints.clone())
                .with_count(copies.len() as u32)
        });

        let (framework, role) = self
            .framework_of(&self.pods[&uids[0]].pod)
            .expect("it has no obstacle");
        let ((size, constraints), copies) = &parts[0];
        let mut request = Request::new(role, (*size).clone())
            .with_constraints(constraints.clone())
            .with_count(copies.len() as u32)
            .with_parts(further)
            .with_tolerations(tolerated.iter().map(ToString::to_string))
            .with_priority(pods().map(|pod| pod.priority).min().unwrap_or_default())
            .with_preemptible(pods().all(|pod| pod.is_preemptible));
        let durations: Option<Vec<Duration>> = pods().map(|pod| pod.duration).collect();
        if let Some(longest) = durations.into_iter().flatten().max() {
            request = request.with_duration(longest);
        }
        Asked {
            framework,
            request,
            parts: parts.into_iter().map(|(_, copies)| copies).collect(),
        }
    }

    /// A request tolerates for all its parts alike. So of the taints that it does, a constraint keeps each pod off those that it does not.
    fn constraints_of(&self, pod: &Pod, tolerated_by_request: &[&Taint]) -> Vec<Vec<Constraint>> {
        let taints = tolerated_by_request
            .iter()
            .filter(|taint| !pod.tolerates(taint));
        let mut always: Vec<_> = taints
            .map(|taint| Constraint::exists(Subject::Attribute(taint.attribute())).negated())
            .collect();
        for (key, values) in self.kept_away_from(pod) {
            always.push(Constraint::one_of(Subject::Attribute(key.into()), values).negated());
        }
        let own = pod.needs.iter().flat_map(|needs| &needs.constraints);
        let mut groups: Vec<_> = own.map(|group| [&group[..], &always].concat()).collect();
        // Only a pod without node affinity can have an empty group, and that is its only one.
        groups.retain(|group| !group.is_empty());
        groups
    }

    /// For each label of nodes, the values that other pods' anti-affinity forbids to this one.
    pub(super) fn kept_away_from(&self, pod: &Pod) -> BTreeMap<&str, BTreeSet<&String>> {
        let mut forbidden: BTreeMap<&str, BTreeSet<_>> = BTreeMap::new();
        let namespace_labels = self.labels_of_namespace(pod);
        for (term, holders) in &self.anti_affinity {
            if term.selects(pod, namespace_labels) {
                let values = holders
                    .values()
                    .filter_map(|node| self.label_of_node(node, &term.topology_key));
                forbidden
                    .entry(&term.topology_key)
                    .or_default()
                    .extend(values);
            }
        }
        forbidden
    }
}
