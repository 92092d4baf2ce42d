//! From an accept's operations to the allocator's, and from their results back to the framework.
//!
//! Each task of a LAUNCH, each group and each other operation is one step, and fails alone.

use std::collections::HashSet;
use std::sync::Arc;

use super::conversion::conversion;
use super::validation;
use crate::master::frameworks::context::Context;
use crate::master::frameworks::framework::Framework;
use crate::master::simulation::budget::bytes_of;
use crate::master::simulation::task::{self, Launch, Verdict};
use crate::master::wire::convert::{self, read_resources};
use crate::master::wire::launch::{ExecutorInfo, TaskInfo};
use crate::master::wire::mesos::{Reason, TaskState};
use crate::master::wire::scheduler::{self as wire, Accept, OperationType};
use apportion::{Applied, Claim, Executor, Operation, Resources, Task};

/// Who waits for the result of one of the allocator's operations.
pub(super) enum Step {
    /// One task, or all of a group.
    Launch(Vec<Arc<Launch>>),
    Convert {
        id: Option<String>,
        /// What it produces if it succeeds.
        result: Resources,
    },
}

pub(super) fn invalid(is_group: bool, cause: &str) -> Verdict<'_> {
    let reason = if is_group {
        Reason::REASON_TASK_GROUP_INVALID
    } else {
        Reason::REASON_TASK_INVALID
    };
    Verdict::new(TaskState::TASK_ERROR, reason, cause)
}

impl Step {
    /// False if its tasks have been killed or lost while they waited. A group ends together.
    pub(super) fn is_still_wanted(&self, framework: &Framework) -> bool {
        let Self::Launch(launches) = self else {
            return true;
        };
        let tasks = framework.workload.tasks.lock();
        launches.iter().all(|launch| tasks.is_live(launch))
    }

    pub(super) fn invalid<'a>(&self, cause: &'a str) -> Verdict<'a> {
        let is_group = matches!(self, Self::Launch(all) if all.iter().any(|it| it.group.is_some()));
        invalid(is_group, cause)
    }

    pub(super) fn succeed(&self, framework: &Framework, applied: &Applied) {
        match self {
            Self::Launch(launches) => framework.workload.tasks.lock().run(launches, applied),
            Self::Convert { id: None, .. } => {}
            Self::Convert {
                id: Some(id),
                result,
            } => {
                let form = convert::reservation_form(&framework.info());
                let converted = convert::resources(result, None, form);
                framework.workload.operations.lock().finish(id, converted);
            }
        }
    }
}

/// One ACCEPT under way.
#[derive(Clone, Copy)]
pub(super) struct Accepting<'a> {
    pub(super) context: &'a Context,
    pub(super) framework: &'a Framework,
}

impl Accepting<'_> {
    /// Stages what is valid, and tells the framework at once of what is not.
    pub(super) fn stage(self, call: &Accept, claim: &Claim) -> Vec<(Step, Operation)> {
        let (mut steps, agent) = (Vec::new(), Arc::from(claim.agent_name()));
        for given in &call.operations {
            let mut launch = |tasks, group: Option<&ExecutorInfo>| {
                let staged = match given.id {
                    Some(_) => Err("a launch cannot have an operation id".into()),
                    None => self.stage_launch(tasks, group, &agent, claim),
                };
                match staged {
                    Ok(step) => steps.push(step),
                    Err(cause) => self.refuse_tasks(tasks, invalid(group.is_some(), &cause)),
                }
            };
            match (given.r#type(), &given.launch_group) {
                (OperationType::LAUNCH, _) => {
                    given.tasks().chunks(1).for_each(|it| launch(it, None))
                }
                (OperationType::LAUNCH_GROUP, Some(group)) => {
                    launch(given.tasks(), Some(&group.executor))
                }
                _ => match self.stage_conversion(given, &agent) {
                    Ok(step) => steps.push(step),
                    Err(cause) => self.refuse_operation(given, &cause),
                },
            }
        }
        steps
    }

    fn stage_launch(
        self,
        tasks: &[TaskInfo],
        group: Option<&ExecutorInfo>,
        agent: &Arc<str>,
        claim: &Claim,
    ) -> Result<(Step, Operation), String> {
        let workload = &self.framework.workload;
        let executor = group.or_else(|| tasks.first()?.executor.as_deref());
        if let Some(executor) = executor {
            validation::check_executor(executor, &workload.id, group.is_some())?;
        }
        let (mut launches, mut ids) = (Vec::new(), HashSet::new());
        let mark = group.map(|_| Arc::new(()));
        for info in tasks {
            let (id, resources) = (&*info.task_id.value, read_resources(&info.resources)?);
            validation::check_task(info, &resources, agent, group)?;
            if !ids.insert(id) {
                return Err(format!("the task id {id:?} is in the group twice"));
            }
            let duration =
                task::duration(info.labels.as_ref(), self.context.settings.task_duration)?;
            let charge = workload.account.charge(bytes_of(info)).or_else(|_| {
                workload.tasks.lock().forget_completed();
                workload.account.charge(bytes_of(info))
            })?;
            launches.push(Arc::new(Launch {
                id: id.into(),
                name: info.name.clone(),
                agent: Arc::clone(agent),
                executor: executor.map(|it| it.executor_id.value.as_str().into()),
                group: mark.clone(),
                role: claim.role().clone(),
                resources,
                labels: info.labels.clone(),
                duration: Some(duration),
                _charge: Some(charge),
            }));
        }
        let operation = operation(&launches, executor, group.is_some())?;
        workload.tasks.lock().stage(&launches)?;
        Ok((Step::Launch(launches), operation))
    }

    fn stage_conversion(
        self,
        given: &wire::Operation,
        agent: &Arc<str>,
    ) -> Result<(Step, Operation), String> {
        let ((operation, result), workload) = (conversion(given)?, &self.framework.workload);
        let id = given.id.as_ref().map(|id| id.value.clone());
        if let Some(id) = &id {
            let charge = workload.account.charge(bytes_of(given))?;
            workload.operations.lock().stage(id, agent, charge)?;
        }
        Ok((Step::Convert { id, result }, operation))
    }

    /// Fails a step that was staged.
    pub(super) fn fail(self, step: &Step, verdict: Verdict<'_>) {
        let workload = &self.framework.workload;
        match step {
            Step::Launch(launches) => {
                launches
                    .iter()
                    .for_each(|it| self.note(verdict.message, Some(&it.id)));
                let mut tasks = workload.tasks.lock();
                launches.iter().for_each(|it| tasks.fail(it, verdict));
            }
            Step::Convert { id, .. } => {
                self.note(verdict.message, None);
                if let Some(id) = id {
                    workload.operations.lock().fail(id, verdict.message);
                }
            }
        }
    }

    /// Fails a whole accept, of which nothing was staged.
    pub(super) fn refuse_all(self, call: &Accept, verdict: Verdict<'_>) {
        if call.operations.is_empty() {
            self.note(verdict.message, None);
        }
        for operation in &call.operations {
            match operation.tasks() {
                [] => self.refuse_operation(operation, verdict.message),
                tasks => self.refuse_tasks(tasks, verdict),
            }
        }
    }

    fn refuse_tasks(self, tasks: &[TaskInfo], verdict: Verdict<'_>) {
        for task in tasks {
            self.note(verdict.message, Some(&task.task_id.value));
        }
        let known = self.framework.workload.tasks.lock();
        for task in tasks {
            known.refuse(&task.task_id.value, &task.agent_id.value, verdict);
        }
    }

    fn refuse_operation(self, operation: &wire::Operation, cause: &str) {
        self.note(cause, None);
        if let Some(id) = &operation.id {
            (self.framework.workload.operations.lock()).refuse(&id.value, cause);
        }
    }

    fn note(self, cause: &str, task: Option<&str>) {
        let call = format_args!(
            "ACCEPT by {}",
            self.context.name_and_id(self.framework.id())
        );
        self.context.refusals.add_about(call, cause, task);
    }
}

fn operation(
    launches: &[Arc<Launch>],
    executor: Option<&ExecutorInfo>,
    is_group: bool,
) -> Result<Operation, String> {
    let executor = executor.map(|info| {
        read_resources(&info.resources).map(|bag| Executor::new(&info.executor_id.value, bag))
    });
    let tasks = launches.iter();
    let mut tasks = tasks.map(|it| Task::new(it.resources.clone()).named(&it.id));
    let mut only = || tasks.next().ok_or("a launch needs a task");
    Ok(match executor.transpose()? {
        Some(executor) if is_group => Operation::launch_group(tasks, executor),
        Some(executor) => Operation::launch_with_executor(only()?, executor),
        None => Operation::launch(only()?),
    })
}
