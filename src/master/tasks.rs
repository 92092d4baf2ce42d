//! One framework's tasks, from staging to their last acknowledgement. Their resources are holds in
//! the allocator, and are not copied here.

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use uuid::Uuid;

use super::context::Context;
use super::events;
use super::executors::Executors;
use super::limits::{MAX_COMPLETED, MAX_TASKS};
use super::link::{Link, Unacknowledged};
use super::status::{Reason, TaskCounts, TaskState, Verdict, executor_update};
use super::timer::Timer;
use crate::{Allocator, Hold, HoldId, HoldKind};

/// What a launch says of a task.
#[derive(Clone)]
pub(super) struct Identity {
    pub(super) id: Arc<str>,
    pub(super) name: Arc<str>,
    pub(super) agent: Arc<str>,
    pub(super) executor: Option<Arc<str>>,
}

impl Identity {
    /// For a task that is known only by its hold.
    pub(super) fn bare(id: &str, agent: &str) -> Self {
        Self {
            id: id.into(),
            name: id.into(),
            agent: agent.into(),
            executor: None,
        }
    }
}

/// Names one launch of a task, since an id can be used again once its task is forgotten.
#[derive(Clone)]
pub(super) struct Ticket {
    id: Arc<str>,
    serial: u64,
}

struct Task {
    identity: Identity,
    serial: u64,
    state: TaskState,
    hold: Option<HoldId>,
    finisher: Option<Timer>,
    /// As from a real agent, only the first has been sent.
    updates: VecDeque<Unacknowledged>,
}

pub(super) struct Tasks {
    this: Weak<Mutex<Self>>,
    allocator: Allocator,
    link: Arc<Link>,
    counts: Arc<TaskCounts>,
    known: HashMap<Arc<str>, Task>,
    staged: u64,
    is_abandoned: bool,
    pub(super) executors: Executors,
    /// The newest first.
    pub(super) completed: VecDeque<(Identity, TaskState)>,
}

impl Tasks {
    pub(super) fn new(context: &Context, link: &Arc<Link>) -> Arc<Mutex<Self>> {
        Arc::new_cyclic(|this| {
            Mutex::new(Self {
                this: this.clone(),
                allocator: context.allocator.clone(),
                link: Arc::clone(link),
                counts: Arc::clone(&context.tasks),
                known: HashMap::new(),
                staged: 0,
                is_abandoned: false,
                executors: Executors::default(),
                completed: VecDeque::new(),
            })
        })
    }

    pub(super) fn identity(&self, id: &str) -> Option<&Identity> {
        self.known.get(id).map(|task| &task.identity)
    }

    pub(super) fn staging(&self) -> Vec<Identity> {
        let tasks = self.known.values();
        let staging = tasks.filter(|task| task.state == TaskState::Staging);
        staging.map(|task| task.identity.clone()).collect()
    }

    /// Says why a task with this id cannot be staged, with `ahead` others before it.
    pub(super) fn check_room(&self, id: &str, ahead: usize) -> Result<(), String> {
        if self.is_abandoned {
            Err("the framework has been removed".into())
        } else if self.known.contains_key(id) {
            Err(format!("the task id {id:?} is in use"))
        } else if self.known.len() + ahead >= MAX_TASKS {
            Err(format!("a framework may have at most {MAX_TASKS} tasks"))
        } else {
            Ok(())
        }
    }

    /// Makes a task known, so that it can be killed or reconciled while it awaits authorization.
    pub(super) fn stage(&mut self, identity: Identity) -> Ticket {
        self.staged += 1;
        let (id, serial) = (Arc::clone(&identity.id), self.staged);
        if let Some(executor) = &identity.executor {
            self.executors.join(&identity.agent, executor);
        }
        self.counts.enter(TaskState::Staging);
        let task = Task {
            identity,
            serial,
            state: TaskState::Staging,
            hold: None,
            finisher: None,
            updates: VecDeque::new(),
        };
        self.known.insert(Arc::clone(&id), task);
        Ticket { id, serial }
    }

    pub(super) fn is_live(&self, ticket: &Ticket) -> bool {
        let task = self.known.get(&ticket.id);
        task.is_some_and(|task| task.serial == ticket.serial && task.state.is_live())
    }

    /// Runs a task that the allocator has taken. If it has ended meanwhile, so does its hold.
    pub(super) fn run(&mut self, ticket: &Ticket, hold: HoldId, duration: Duration) {
        let is_live = self.is_live(ticket);
        let Some(task) = self.known.get_mut(&ticket.id).filter(|_| is_live) else {
            self.allocator.release(hold);
            return;
        };
        let (this, own) = (self.this.clone(), ticket.clone());
        task.hold = Some(hold);
        task.finisher = Some(Timer::after(duration, async move {
            let Some(this) = this.upgrade() else { return };
            let mut tasks = this.lock();
            if tasks.is_live(&own) {
                tasks.advance(&own.id, TaskState::Finished);
            }
        }));
        self.advance(&ticket.id, TaskState::Running);
    }

    pub(super) fn start_executor(&mut self, agent: &Arc<str>, name: &Arc<str>, hold: HoldId) {
        self.executors.start(agent, name, hold);
        self.end_executor_if_idle(agent, name);
    }

    /// Takes over what an agent registered with. It runs until the framework ends it.
    pub(super) fn adopt(&mut self, agent: &str, hold: &Hold) {
        let id: Arc<str> = id_of(hold).into();
        if hold.kind() == HoldKind::Executor {
            self.executors.start(&agent.into(), &id, hold.id());
        } else if self.check_room(&id, 0).is_ok() {
            let ticket = self.stage(Identity::bare(&id, agent));
            if let Some(task) = self.known.get_mut(&ticket.id) {
                task.hold = Some(hold.id());
                self.counts.change(&mut task.state, TaskState::Running);
            }
        }
    }

    /// A change that the task's executor reports.
    fn advance(&mut self, id: &str, state: TaskState) {
        let Some(task) = self.known.get_mut(id) else {
            return;
        };
        self.counts.change(&mut task.state, state);
        let identity = task.identity.clone();
        if !state.is_live() {
            // Before the update, so that whoever reads it finds the resources free.
            task.stop(&self.allocator);
        }
        // Mesos gives the executor of a command the id of its task.
        let place = (&*identity.agent, identity.executor.as_deref().unwrap_or(id));
        let mut update = Unacknowledged::new(|uuid| executor_update(id, place, state, uuid));
        if task.updates.is_empty() {
            update.send(&self.link);
        }
        task.updates.push_back(update);
        if !state.is_live() {
            self.complete(identity, state);
        }
    }

    /// Ends a live task by the master's word, and forgets it.
    fn dismiss(&mut self, id: &str, verdict: Verdict<'_>) {
        let Some(mut task) = self.known.remove(id) else {
            return;
        };
        self.counts.change(&mut task.state, verdict.state);
        task.stop(&self.allocator);
        self.link
            .send(verdict.update(id, Some(&task.identity.agent)));
        self.complete(task.identity, verdict.state);
    }

    fn complete(&mut self, identity: Identity, state: TaskState) {
        if let Some(executor) = &identity.executor {
            self.executors.leave(&identity.agent, executor);
            self.end_executor_if_idle(&identity.agent, executor);
        }
        self.completed.truncate(MAX_COMPLETED - 1);
        self.completed.push_front((identity, state));
    }

    fn end_executor_if_idle(&mut self, agent: &str, name: &str) {
        let hold = self.executors.take_if_idle(agent, name);
        if hold.and_then(|hold| self.allocator.release(hold)).is_some() {
            self.link.send(events::executor_exited(agent, name));
        }
    }

    /// Fails the launch of a staged task.
    pub(super) fn fail(&mut self, ticket: &Ticket, verdict: Verdict<'_>) {
        if self.is_live(ticket) {
            self.dismiss(&ticket.id, verdict);
        }
    }

    /// Fails the launch of a task that was never staged. Another task may have its id.
    pub(super) fn refuse(&self, id: &str, agent: &str, verdict: Verdict<'_>) {
        self.counts.enter(verdict.state);
        self.link.send(verdict.update(id, Some(agent)));
    }

    /// Returns false if the task is unknown. Naming another agent than the task's does nothing.
    pub(super) fn kill(&mut self, id: &str, agent: Option<&str>) -> bool {
        let Some(task) = self.known.get(id) else {
            return false;
        };
        match task.state {
            _ if agent.is_some_and(|agent| agent != &*task.identity.agent) => {}
            TaskState::Staging => self.dismiss(id, KILLED_DURING_LAUNCH),
            TaskState::Running => self.advance(id, TaskState::Killed),
            _ => {}
        }
        true
    }

    pub(super) fn shut_down(&mut self, agent: &str, executor: &str) {
        // A command's executor has the id of its task.
        let runs_there = |task: &Identity| {
            &*task.agent == agent && task.executor.as_deref().unwrap_or(&task.id) == executor
        };
        let tasks = self.known.values().map(|task| &task.identity);
        let doomed: Vec<_> = tasks
            .filter(|task| runs_there(task))
            .map(|task| Arc::clone(&task.id))
            .collect();
        for id in doomed {
            self.kill(&id, None);
        }
        self.end_executor_if_idle(agent, executor);
    }

    /// Takes in a hold that ended with its agent.
    pub(super) fn lose(&mut self, agent: &str, hold: &Hold) {
        let id = id_of(hold);
        let is_lost = |task: &Task| task.state.is_live() && &*task.identity.agent == agent;
        if hold.kind() == HoldKind::Executor {
            self.end_executor_if_idle(agent, &id);
        } else if self.known.get(&*id).is_some_and(is_lost) {
            let message = "the agent was removed";
            self.dismiss(
                &id,
                Verdict::new(TaskState::Lost, Reason::AgentRemoved, message),
            );
        }
    }

    pub(super) fn acknowledge(&mut self, id: &str, agent: &str, uuid: Uuid) {
        let task = self.known.get_mut(id);
        let Some(task) = task.filter(|task| &*task.identity.agent == agent) else {
            return;
        };
        if task
            .updates
            .pop_front_if(|sent| sent.uuid == uuid)
            .is_none()
        {
            return;
        }
        match task.updates.front_mut() {
            Some(next) => next.send(&self.link),
            None if task.state.is_live() => {}
            None => drop(self.known.remove(id)),
        }
    }

    /// Sends the latest state of a task. Returns false if it is unknown.
    pub(super) fn reconcile(&self, id: &str) -> bool {
        let Some(task) = self.known.get(id) else {
            return false;
        };
        let verdict = Verdict::new(task.state, Reason::Reconciliation, "the latest state");
        self.link
            .send(verdict.update(id, Some(&task.identity.agent)));
        true
    }

    pub(super) fn ids(&self) -> Vec<Arc<str>> {
        self.known.keys().cloned().collect()
    }

    /// Sends a new stream the updates that the last one left unacknowledged.
    pub(super) fn resend(&mut self) {
        let waiting = self
            .known
            .values_mut()
            .filter_map(|task| task.updates.front_mut());
        waiting.for_each(|update| update.send(&self.link));
    }

    /// Forgets every task without a word, and leaves the holds to the caller.
    pub(super) fn abandon(&mut self) {
        self.is_abandoned = true;
        for (_, mut task) in self.known.drain().filter(|(_, task)| task.state.is_live()) {
            self.counts.change(&mut task.state, TaskState::Killed);
        }
    }
}

pub(super) const KILLED_DURING_LAUNCH: Verdict<'static> = Verdict {
    state: TaskState::Killed,
    reason: Reason::KilledDuringLaunch,
    message: "it was killed before its launch was authorized",
};

impl Task {
    fn stop(&mut self, allocator: &Allocator) {
        self.finisher = None;
        if let Some(hold) = self.hold.take() {
            allocator.release(hold);
        }
    }
}

/// The id of a task or executor. What an agent registers with may have no name.
pub(super) fn id_of(hold: &Hold) -> Cow<'_, str> {
    hold.name()
        .map_or_else(|| hold.id().to_string().into(), Cow::from)
}
