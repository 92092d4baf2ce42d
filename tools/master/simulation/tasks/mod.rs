//! One framework's tasks, from staging to their last acknowledgement.
//!
//! A task is staged before its accept is committed, so that it can be killed or reconciled while
//! it awaits authorization. No lock spans the commit. If the task has ended by the time its hold
//! arrives, the hold is released at once.
//!
//! A task ends in one of two ways. Its executor reports an end, in an update that is resent until
//! it is acknowledged; or the master gives a [`Verdict`], once, and forgets the task. This
//! file has the table and those two ways, and [`causes`] has what leads to them.

mod causes;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use parking_lot::Mutex;
use uuid::Uuid;

use super::link::{Link, Unacknowledged};
use super::observers::Observers;
use super::places::Places;
use super::task::{Launch, TaskView, Verdict};
use crate::master::limits::MAX_REMEMBERED;
use crate::master::timer::Timer;
use crate::master::wire::mesos::{Id, Label, Reason, Source, TaskState, TaskStatus};
use crate::master::wire::operator::TaskUpdated;
use crate::master::wire::scheduler::{Failure, Update};
use apportion::{Allocator, HoldId};

/// The label in which a framework's own executor reports the seconds that a task ran. Toil needs it.
const WALL_TIME_LABEL: &str = "wallTime";

/// A task that is live, or has an update that is not acknowledged.
struct Task {
    view: TaskView,
    hold: Option<HoldId>,
    finisher: Option<Timer>,
    /// As from a real agent, only the first has been sent.
    updates: VecDeque<Unacknowledged>,
}

/// One framework's tasks and executors, on all agents.
pub(crate) struct Tasks {
    this: Weak<Mutex<Self>>,
    framework: Arc<str>,
    /// The one that the holds are in. A failover replaces it.
    allocator: Allocator,
    link: Arc<Link>,
    observers: Arc<Observers>,
    known: HashMap<Arc<str>, Task>,
    places: Places,
    /// The newest first.
    completed: VecDeque<TaskView>,
    is_abandoned: bool,
}

impl Tasks {
    pub(super) fn new(
        framework: &Arc<str>,
        allocator: &Allocator,
        link: &Arc<Link>,
        observers: &Arc<Observers>,
    ) -> Arc<Mutex<Self>> {
        Arc::new_cyclic(|this| {
            Mutex::new(Self {
                this: this.clone(),
                framework: Arc::clone(framework),
                allocator: allocator.clone(),
                link: Arc::clone(link),
                observers: Arc::clone(observers),
                known: HashMap::new(),
                places: Places::default(),
                completed: VecDeque::new(),
                is_abandoned: false,
            })
        })
    }
}

/// Changes of state, and the updates that announce them.
impl Tasks {
    /// A change that the task's executor reports. `explain` may add to the status.
    fn report(&mut self, launch: &Launch, state: TaskState, explain: impl FnOnce(&mut TaskStatus)) {
        let (uuid, now) = (Uuid::new_v4(), SystemTime::now());
        // Before the update, so that whoever reads of an end finds the resources free.
        self.change_state(&launch.id, state, now);
        let mut status = launch.status(state, now);
        status.uuid = Some(uuid.into());
        explain(&mut status);
        self.tell_watchers(|| status.clone());
        let Some(task) = self.known.get_mut(&launch.id) else {
            return;
        };
        if launch.executor.is_some() && !state.is_live() {
            let ran = task.view.started.and_then(|at| at.elapsed().ok());
            let labels = status.labels.get_or_insert_default();
            if labels.get(WALL_TIME_LABEL).is_none() {
                let value = ran.map(|ran| ran.as_secs_f64().to_string());
                let key = WALL_TIME_LABEL.into();
                labels.labels.push(Label { key, value });
            }
        }
        let mut update = Unacknowledged::new(uuid, Update { status });
        if task.updates.is_empty() {
            update.send(&self.link);
        }
        task.updates.push_back(update);
        self.end_executor_after(launch);
    }

    /// Ends a task by the master's word, and forgets it.
    fn dismiss(&mut self, id: &str, verdict: Verdict<'_>) {
        self.change_state(id, verdict.state, SystemTime::now());
        let Some(launch) = self.forget(id) else {
            return;
        };
        let status = verdict.status(id, Some(&launch.agent));
        self.tell_watchers(|| status.clone());
        self.link.send(Update { status });
        self.end_executor_after(&launch);
    }

    fn change_state(&mut self, id: &str, state: TaskState, now: SystemTime) {
        let task = self.known.get_mut(id);
        let Some(task) = task.filter(|task| task.view.state.is_live()) else {
            return;
        };
        self.observers.counts.change(&mut task.view.state, state);
        if state.is_live() {
            task.view.started = Some(now);
            return;
        }
        (task.view.ended, task.finisher) = (Some(now), None);
        if let Some(hold) = task.hold.take() {
            self.allocator.release(hold);
        }
        self.places.end_task(&task.view.launch);
        self.completed.truncate(MAX_REMEMBERED - 1);
        self.completed.push_front(task.view.clone());
    }

    fn forget(&mut self, id: &str) -> Option<Arc<Launch>> {
        let launch = self.known.remove(id)?.view.launch;
        self.places.forget_task(&launch);
        Some(launch)
    }

    fn end_executor_after(&mut self, task: &Launch) {
        if let Some(name) = &task.executor {
            self.end_executor_if_idle(&task.agent, name);
        }
    }

    fn end_executor_if_idle(&mut self, agent: &str, name: &str) {
        let hold = self.places.take_executor_if_idle(agent, name);
        if hold.and_then(|hold| self.allocator.release(hold)).is_some() {
            self.link.send(Failure {
                agent_id: Some(Id::new(agent)),
                executor_id: Some(Id::new(name)),
                status: Some(0),
            });
        }
    }

    fn tell_watchers(&self, status: impl FnOnce() -> TaskStatus) {
        self.observers.watchers.tell(|| {
            let status = status();
            TaskUpdated {
                framework_id: Id::new(&self.framework),
                state: status.state,
                status,
            }
        });
    }

    pub(crate) fn acknowledge(&mut self, id: &str, agent: &str, uuid: Uuid) {
        let task = self.known.get_mut(id);
        let Some(task) = task.filter(|task| &*task.view.launch.agent == agent) else {
            return;
        };
        if (task.updates.pop_front_if(|sent| sent.uuid == uuid)).is_none() {
            return;
        }
        match task.updates.front_mut() {
            Some(next) => next.send(&self.link),
            None if task.view.state.is_live() => {}
            None => drop(self.forget(id)),
        }
    }

    /// Sends the state that was last forwarded, not a later one that waits behind it: a framework
    /// must never see a task go back. Returns false if the task is unknown.
    pub(crate) fn reconcile(&self, id: &str) -> bool {
        let Some(Task { view, updates, .. }) = self.known.get(id) else {
            return false;
        };
        let unacknowledged = updates.front().and_then(|sent| sent.event.update.as_ref());
        let mut status = match unacknowledged {
            Some(update) => update.status.clone(),
            None => view.launch.status(view.state, SystemTime::now()),
        };
        status.set_source(Source::SOURCE_MASTER);
        status.set_reason(Reason::REASON_RECONCILIATION);
        (status.message, status.uuid) = (Some("the latest state".into()), None);
        self.link.send(Update { status });
        true
    }

    /// Sends a new stream the updates that the last one left unacknowledged.
    pub(super) fn resend(&mut self) {
        let tasks = self.known.values_mut();
        let waiting = tasks.filter_map(|task| task.updates.front_mut());
        waiting.for_each(|update| update.send(&self.link));
    }
}

/// A failover of the master.
impl Tasks {
    /// Forgets the tasks that are still staging. Only the master knew of them.
    pub(super) fn drop_staging(&mut self) {
        let (state, reason) = (TaskState::TASK_LOST, Reason::REASON_INVALID_OFFERS);
        for view in self.staging() {
            let verdict = Verdict::new(state, reason, "the master failed over");
            self.dismiss(&view.launch.id, verdict);
        }
    }

    /// Follows the holds into a new allocator. `moved` maps each old id to its new one.
    ///
    /// Tasks have gone on ending since the agents' snapshots were read. Their holds are the ones
    /// that nothing here claims, and are released.
    pub(super) fn move_to(&mut self, allocator: &Allocator, mut moved: HashMap<HoldId, HoldId>) {
        self.allocator = allocator.clone();
        let of_tasks = self.known.values_mut().map(|task| &mut task.hold);
        for hold in of_tasks.chain(self.places.executor_holds()) {
            *hold = hold.and_then(|old| moved.remove(&old));
        }
        for ended in moved.into_values() {
            allocator.release(ended);
        }
    }
}

/// Reading.
impl Tasks {
    fn launch(&self, id: &str) -> Option<Arc<Launch>> {
        self.view(id).map(|view| Arc::clone(&view.launch))
    }

    pub(crate) fn view(&self, id: &str) -> Option<&TaskView> {
        self.known.get(id).map(|task| &task.view)
    }

    pub(crate) fn ids(&self) -> Vec<Arc<str>> {
        self.known.keys().cloned().collect()
    }

    pub(crate) fn staging(&self) -> Vec<TaskView> {
        let views = self.known.values().map(|task| &task.view);
        let staging = views.filter(|view| view.state == TaskState::TASK_STAGING);
        staging.cloned().collect()
    }

    pub(crate) fn completed(&self) -> Vec<TaskView> {
        self.completed.iter().cloned().collect()
    }

    /// Gives up the completed tasks, which are kept only to be shown, to make room for new ones.
    pub(crate) fn forget_completed(&mut self) {
        self.completed.clear();
    }

    pub(crate) fn executors_on(&self, agent: &str) -> Vec<Id> {
        self.places.executors_on(agent).map(Id::new).collect()
    }

    /// Whether the agents know nothing of the framework.
    pub(super) fn is_empty(&mut self) -> bool {
        self.known.is_empty() && self.places.executor_holds().next().is_none()
    }
}
