//! A scheduler, with the test as its API server and its clock.

use std::collections::BTreeMap;
use std::time::{Duration, Instant, SystemTime};

use apportion::{Allocator, Config};
use serde_json::{Value as Json, from_value, json};

use crate::files::policy::PolicyFile;
use crate::kubernetes::scheduler::{Action, Answer, Call, Change, Clock, Key, Scheduler, Update};
use crate::kubernetes::translate::{Namespace, Node, Pod};
use crate::objects::With;
use crate::pods::namespace;

pub(super) fn name_of(object: &Json) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

fn change_of(object: &Json, is_there: bool) -> Change {
    fn update<T>(key: &str, state: Option<T>) -> Update<T> {
        state.map_or_else(
            || Update::Removed(key.into()),
            |state| Update::Changed(key.into(), Box::new(state)),
        )
    }
    let state = Some(object.clone()).filter(|_| is_there);
    match object["kind"].as_str().unwrap() {
        "Node" => Change::Nodes(update(
            name_of(object),
            state.map(|node| Node::new(from_value(node).unwrap())),
        )),
        "Namespace" => Change::Namespaces(update(
            name_of(object),
            state.map(|each| Namespace::new(from_value(each).unwrap())),
        )),
        _ => Change::Pods(update(
            object["metadata"]["uid"].as_str().unwrap(),
            state.and_then(translate),
        )),
    }
}

pub(super) fn translate(pod: Json) -> Option<Pod> {
    Pod::new(from_value(pod).unwrap(), "apportion")
}

pub(super) struct Rig {
    pub(super) scheduler: Scheduler,
    pub(super) allocator: Allocator,
    policy: PolicyFile,
    clock: Clock,
    pub(super) now: Instant,
    /// What the API server has, by name.
    pub(super) objects: BTreeMap<String, Json>,
    made: u64,
    /// With `Some`, changes wait there instead of reaching the scheduler.
    pub(super) delayed: Option<Vec<Change>>,
    /// The API server refuses to bind or evict these pods.
    pub(super) refused: Vec<&'static str>,
}

impl Rig {
    pub(super) fn new(objects: impl IntoIterator<Item = Json>) -> Self {
        Self::with_policy("", objects)
    }

    pub(super) fn with_policy(policy: &str, objects: impl IntoIterator<Item = Json>) -> Self {
        let policy = policy.parse().unwrap();
        let date = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000);
        let clock = Clock {
            instant: Instant::now(),
            date,
        };
        let (scheduler, allocator) = Self::elect(&policy, clock);
        let mut rig = Self {
            scheduler,
            allocator,
            policy,
            clock,
            now: clock.instant,
            objects: BTreeMap::new(),
            made: 0,
            delayed: None,
            refused: Vec::new(),
        };
        rig.create([namespace("default")]);
        rig.create(objects);
        rig
    }

    fn elect(policy: &PolicyFile, clock: Clock) -> (Scheduler, Allocator) {
        let (allocator, events) =
            Allocator::new(policy.configure(Config::default().threads(1))).unwrap();
        policy.apply(&allocator).unwrap();
        let mut scheduler = Scheduler::new(allocator.clone(), events, clock);
        scheduler.apply(Change::Pods(Update::Listed(Vec::new())));
        scheduler.apply(Change::Nodes(Update::Listed(Vec::new())));
        scheduler.apply(Change::Namespaces(Update::Listed(Vec::new())));
        (scheduler, allocator)
    }

    pub(super) fn fail_over(&mut self) {
        (self.scheduler, self.allocator) = Self::elect(&self.policy, self.clock);
        self.delayed.iter_mut().for_each(Vec::clear);
        for object in self.objects.values() {
            self.scheduler.apply(change_of(object, true));
        }
    }

    pub(super) fn list_pods(&mut self) {
        let listed = self.pods().filter_map(|pod| {
            Some((
                Key::from(pod["metadata"]["uid"].as_str()?),
                translate(pod.clone())?,
            ))
        });
        self.deliver(Change::Pods(Update::Listed(listed.collect())));
    }

    pub(super) fn deliver(&mut self, change: Change) {
        match &mut self.delayed {
            Some(delayed) => delayed.push(change),
            None => self.scheduler.apply(change),
        }
    }

    fn date(&self) -> String {
        humantime::format_rfc3339_seconds(self.clock.date + (self.now - self.clock.instant))
            .to_string()
    }

    pub(super) fn create(&mut self, objects: impl IntoIterator<Item = Json>) {
        for object in objects {
            self.made += 1;
            self.store(object.with(json!({"metadata": {"uid": format!("{:05}", self.made), "creationTimestamp": self.date()}})));
        }
    }

    pub(super) fn patch(&mut self, name: &str, changes: Json) {
        self.store(self.objects[name].clone().with(changes));
    }

    fn store(&mut self, object: Json) {
        self.deliver(change_of(&object, true));
        self.objects.insert(name_of(&object).into(), object);
    }

    pub(super) fn delete(&mut self, name: &str) {
        let object = self.objects.remove(name).unwrap();
        self.deliver(change_of(&object, false));
    }

    pub(super) fn step(&mut self, room: usize) -> Vec<Call> {
        self.scheduler.step(room, self.now).calls
    }

    /// Does what the API server would.
    pub(super) fn perform(&mut self, call: &Call) -> Answer {
        if self
            .objects
            .get(&call.name)
            .is_none_or(|pod| pod["metadata"]["uid"] != *call.uid)
        {
            return Answer::Failed("it has gone".into());
        }
        let condition = |fields: Json| json!({"status": {"conditions": [fields.with(json!({"type": "PodScheduled"}))]}});
        let is_bound = self.node_of(&call.name).is_some();
        match &call.action {
            Action::Bind { .. } | Action::Explain { .. } if is_bound => {
                return Answer::Failed("it is bound".into());
            }
            Action::Explain { message, .. } => self.patch(
                &call.name,
                condition(json!({"status": "False", "message": message})),
            ),
            _ if self.refused.contains(&&*call.name) => {
                return Answer::Failed("it is forbidden".into());
            }
            Action::Bind { node } => {
                let bound = condition(json!({"status": "True", "lastTransitionTime": self.date()}));
                self.patch(&call.name, bound.with(json!({"spec": {"nodeName": node}})));
            }
            Action::Evict => self.delete(&call.name),
        }
        Answer::Done
    }

    pub(super) fn complete(&mut self, calls: &[Call]) {
        for call in calls {
            let answer = self.perform(call);
            self.scheduler.answer(call, answer, self.now);
        }
    }

    /// Steps only when the scheduler asks for that or has news, as its real loop does. Returns all its calls.
    pub(super) fn run_for(&mut self, seconds: u64) -> Vec<Call> {
        let end = self.now + Duration::from_secs(seconds);
        let mut all = Vec::new();
        for _ in 0..100_000 {
            let step = self.scheduler.step(32, self.now);
            self.complete(&step.calls);
            if step.calls.is_empty() {
                let Some(next) = step.next.filter(|next| *next <= end) else {
                    self.now = end;
                    return all;
                };
                self.now = self.now.max(next);
            }
            all.extend(step.calls);
        }
        panic!("the scheduler does not come to rest");
    }

    pub(super) fn pods(&self) -> impl Iterator<Item = &Json> {
        self.objects
            .values()
            .filter(|object| object["kind"] == "Pod")
    }

    pub(super) fn node_of(&self, pod: &str) -> Option<&str> {
        self.objects[pod]["spec"]["nodeName"].as_str()
    }

    /// The names of the bound pods, in order.
    pub(super) fn bound(&self) -> Vec<&str> {
        self.pods()
            .map(name_of)
            .filter(|name| self.node_of(name).is_some())
            .collect()
    }

    #[track_caller]
    pub(super) fn assert_waits(&self, pod: &str, why: &str) {
        assert_eq!(self.node_of(pod), None, "{pod}");
        let message = &self.objects[pod]["status"]["conditions"][0]["message"];
        assert!(
            message
                .as_str()
                .is_some_and(|message| message.contains(why)),
            "{pod} was told {message}, not {why:?}"
        );
    }
}
