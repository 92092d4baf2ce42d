//! What starts and ends tasks: launches, the passing of time, kills, evictions and lost agents.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Task, Tasks};
use crate::master::limits::shortened;
use crate::master::simulation::places::Places;
use crate::master::simulation::task::{Launch, TaskView, Verdict, id_of};
use crate::master::timer::Timer;
use crate::master::wire::mesos::{Reason, Source, TaskState, TaskStatus};
use crate::master::wire::operator::TaskAdded;
use crate::master::wire::scheduler::Update;
use apportion::{Applied, Hold, HoldId, HoldKind};

impl Tasks {
    /// Makes one task, or all of a group, known. They must have distinct ids.
    pub(crate) fn stage(&mut self, launches: &[Arc<Launch>]) -> Result<(), String> {
        if self.is_abandoned {
            return Err("the framework has been removed".into());
        }
        let mut ids = launches.iter().map(|launch| &launch.id);
        if let Some(id) = ids.find(|id| self.known.contains_key(*id)) {
            return Err(format!("the task id {id:?} is in use"));
        }
        for launch in launches {
            let view = self.add(launch, TaskState::TASK_STAGING, None);
            self.observers.watchers.tell(|| TaskAdded {
                task: view.message(&self.framework),
            });
        }
        Ok(())
    }

    fn add(&mut self, launch: &Arc<Launch>, state: TaskState, hold: Option<HoldId>) -> TaskView {
        self.places.add_task(launch);
        self.observers.counts.enter(state);
        let view = TaskView {
            launch: Arc::clone(launch),
            state,
            started: hold.map(|_| SystemTime::now()),
            ended: None,
        };
        let task = Task {
            view: view.clone(),
            hold,
            finisher: None,
            updates: VecDeque::new(),
        };
        self.known.insert(Arc::clone(&launch.id), task);
        view
    }

    /// Takes over what an agent registered with. It runs until it is ended.
    pub(crate) fn adopt(&mut self, agent: &str, hold: &Hold) {
        let mut id = id_of(hold);
        if hold.kind() == HoldKind::Executor {
            return (self.places).start_executor(&agent.into(), &id.into(), hold.id());
        }
        if self.known.contains_key(&*id) {
            id = hold.id().to_string().into();
        }
        let launch = Arc::new(Launch::of_hold(&id, hold, agent));
        self.add(&launch, TaskState::TASK_RUNNING, Some(hold.id()));
    }

    pub(crate) fn is_live(&self, launch: &Arc<Launch>) -> bool {
        let view = self.known.get(&launch.id).map(|task| &task.view);
        view.is_some_and(|view| Arc::ptr_eq(&view.launch, launch) && view.state.is_live())
    }

    /// Starts staged tasks that the allocator has taken, and their executor if it is new.
    pub(crate) fn run(&mut self, launches: &[Arc<Launch>], applied: &Applied) {
        if let (Some(first), Some(hold)) = (launches.first(), applied.executor())
            && let Some(name) = &first.executor
        {
            self.places.start_executor(&first.agent, name, hold);
            self.end_executor_if_idle(&first.agent, name);
        }
        for (launch, &hold) in launches.iter().zip(applied.holds()) {
            let is_live = self.is_live(launch);
            let Some(task) = self.known.get_mut(&launch.id).filter(|_| is_live) else {
                self.allocator.release(hold);
                continue;
            };
            let (this, own) = (self.this.clone(), Arc::clone(launch));
            let finish = async move {
                if let Some(this) = this.upgrade() {
                    this.lock().finish(&own);
                }
            };
            task.hold = Some(hold);
            task.finisher = launch.duration.map(|time| Timer::after(time, finish));
            self.report(launch, TaskState::TASK_RUNNING, |_| {});
        }
    }

    /// Ends a task whose time is up.
    fn finish(&mut self, launch: &Arc<Launch>) {
        if !self.is_live(launch) {
            return;
        }
        let Some(message) = launch.failure() else {
            return self.report(launch, TaskState::TASK_FINISHED, |_| {});
        };
        self.report(launch, TaskState::TASK_FAILED, |status| {
            status.message = Some(shortened(message).into());
        });
        self.kill_rest_of_group(launch);
    }

    /// Returns false if the task is unknown. Naming another agent than the task's does nothing.
    pub(crate) fn kill(&mut self, id: &str, agent: Option<&str>) -> bool {
        let Some(launch) = self.launch(id) else {
            return false;
        };
        if agent.is_none_or(|agent| agent == &*launch.agent) && self.is_live(&launch) {
            self.kill_alone(&launch, |_| {});
            self.kill_rest_of_group(&launch);
        }
        true
    }

    /// Ends a task that the allocator has asked to evict, which releases its hold.
    pub(crate) fn evict(&mut self, hold: &Hold) {
        let task = self.known.get(&*id_of(hold));
        // A task whose commit has only just succeeded does not know its hold yet.
        let task = task.filter(|task| task.hold.is_none_or(|own| own == hold.id()));
        let Some(launch) = task.map(|task| Arc::clone(&task.view.launch)) else {
            return;
        };
        self.kill_alone(&launch, |status| {
            status.set_source(Source::SOURCE_AGENT);
            status.set_reason(Reason::REASON_CONTAINER_PREEMPTED);
            status.message = Some("it was evicted to make room for a request".into());
        });
        self.kill_rest_of_group(&launch);
    }

    pub(crate) fn shut_down(&mut self, agent: &str, executor: &str) {
        self.kill_where(agent, |task| task.executor_id() == executor);
        self.end_executor_if_idle(agent, executor);
    }

    /// As Mesos' default executor does when a task of a group fails or is killed.
    fn kill_rest_of_group(&mut self, ended: &Launch) {
        if ended.group.is_some() {
            self.kill_where(&ended.agent, |task| task.is_grouped_with(ended));
        }
    }

    fn kill_where(&mut self, agent: &str, is_meant: impl Fn(&Launch) -> bool) {
        for id in self.places.tasks_on(agent) {
            if let Some(launch) = self.launch(&id).filter(|launch| is_meant(launch)) {
                self.kill_alone(&launch, |_| {});
            }
        }
    }

    fn kill_alone(&mut self, launch: &Arc<Launch>, explain: impl FnOnce(&mut TaskStatus)) {
        match self.known.get(&launch.id).map(|task| task.view.state) {
            Some(TaskState::TASK_STAGING) => {
                self.dismiss(&launch.id, Verdict::KILLED_DURING_LAUNCH)
            }
            Some(TaskState::TASK_RUNNING) => self.report(launch, TaskState::TASK_KILLED, explain),
            _ => {}
        }
    }

    /// Fails the launch of a staged task.
    pub(crate) fn fail(&mut self, launch: &Arc<Launch>, verdict: Verdict<'_>) {
        if self.is_live(launch) {
            self.dismiss(&launch.id, verdict);
        }
    }

    /// Fails the launch of a task that was never staged. Another task may have its id.
    pub(crate) fn refuse(&self, id: &str, agent: &str, verdict: Verdict<'_>) {
        self.observers.counts.enter(verdict.state);
        let status = verdict.status(id, Some(agent));
        self.link.send(Update { status });
    }

    /// Ends all that was on a removed agent. Updates that it had yet to deliver are lost with it.
    pub(crate) fn lose_agent(&mut self, agent: &str) {
        let (state, reason) = (TaskState::TASK_LOST, Reason::REASON_AGENT_REMOVED);
        let ids = self.places.tasks_on(agent);
        // First, so that no executor is heard to exit.
        self.places.forget_agent(agent);
        for id in ids {
            self.dismiss(&id, Verdict::new(state, reason, "the agent was removed"));
        }
    }

    /// Frees what the tasks and executors hold, and tells nobody.
    pub(crate) fn release_all(&mut self) {
        let of_tasks = self.known.values_mut().map(|task| &mut task.hold);
        let holds = of_tasks.chain(self.places.executor_holds());
        for hold in holds.filter_map(Option::take) {
            self.allocator.release(hold);
        }
    }

    /// Ends every task of a framework that is gone, and leaves the holds to the caller.
    pub(crate) fn abandon(&mut self) {
        let (state, reason) = (TaskState::TASK_KILLED, Reason::REASON_FRAMEWORK_REMOVED);
        self.is_abandoned = true;
        for (id, mut task) in std::mem::take(&mut self.known) {
            if task.view.state.is_live() {
                self.observers.counts.change(&mut task.view.state, state);
                let verdict = Verdict::new(state, reason, "its framework was removed");
                self.tell_watchers(|| verdict.status(&id, Some(&task.view.launch.agent)));
            }
        }
        self.places = Places::default();
    }
}
