//! The rows of a task list while it is being read, whatever its format.

use std::sync::Arc;

use super::error::{ReadError, quoted};
use super::kubernetes::GPU_KEYS;
use super::notes::Notes;
use super::task::{Job, Task, TaskList};
use super::task_times::{Timeline, Times};
use super::totals::check_sum;
use apportion::{ResourceError, Role, Scalar};

#[derive(Default)]
pub(super) struct TaskRows {
    pub(super) timeline: Timeline,
    /// Each row's job, its times, and how many of `names` are its own.
    rows: Vec<(Job, Times, usize)>,
    names: Vec<Box<str>>,
}

impl TaskRows {
    pub(super) fn task_count(&self) -> usize {
        self.names.len()
    }

    /// Adds a task for each name.
    pub(super) fn push(
        &mut self,
        mut job: Job,
        times: Times,
        names: impl IntoIterator<Item = Box<str>>,
    ) {
        // Kubernetes gives a pod that needs GPUs the toleration for their taint.
        if job.needs.gpus_asked > Scalar::ZERO {
            job.selector.tolerations.extend(GPU_KEYS.map(str::to_owned));
        }
        let before = self.names.len();
        self.names.extend(names);
        self.rows.push((job, times, self.names.len() - before));
    }

    pub(super) fn finish(self, format: &'static str, notes: Notes) -> Result<TaskList, ReadError> {
        if self.names.is_empty() {
            return Err(notes.into_error("no row under the header describes a task"));
        }
        self.timeline
            .check_day_numbers(self.rows.iter().map(|(_, times, _)| times))?;
        let (mut tasks, mut rounded_gpu_tasks) = (Vec::with_capacity(self.names.len()), 0);
        let mut names = self.names.into_iter();
        for (mut job, times, count) in self.rows {
            (job.arrival, job.duration) = self.timeline.arrival_and_duration(&times);
            job.logged_wait = times.wait();
            if job.needs.gpus_asked != job.needs.whole.scalar("gpus") {
                rounded_gpu_tasks += count;
            }
            let job = Arc::new(job);
            tasks.extend(names.by_ref().take(count).map(|name| Task {
                name,
                job: Arc::clone(&job),
            }));
        }
        check_sum(tasks.iter().map(Task::resources))?;
        Ok(TaskList {
            format,
            tasks,
            rounded_gpu_tasks,
            notes: notes.into_lines(),
        })
    }
}

/// The role for a row's cell in the column of `--group-by`.
pub(super) fn role_of_group(
    cell: Option<&str>,
    place: &str,
    notes: &mut Notes,
) -> Result<Role, ResourceError> {
    let Some(text) = cell else {
        notes.add("Put in the role *, since its group is empty", place);
        return Ok(Role::default());
    };
    let name = text.replace(char::is_whitespace, "_");
    if name != text {
        notes.add(
            "Spaces in a group were replaced by _, since a role cannot hold them",
            quoted(text),
        );
    }
    Role::new(&name)
}
