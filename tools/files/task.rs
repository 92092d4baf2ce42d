//! What a task list says about one task, and the list itself.

use std::sync::Arc;
use std::time::Duration;

use super::agent::PODS;
use super::selector::Selector;
use apportion::{Resources, Role, Scalar};

/// One piece of work to place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Task {
    pub(super) name: Box<str>,
    pub(super) job: Arc<Job>,
}

/// One row of a list. The tasks that its `count` asks for share it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Job {
    pub(super) needs: Needs,
    /// Whether it may lie on any number of machines.
    pub(super) is_divisible: bool,
    /// Whether enough agents of the cluster's kinds would hold it. It is set once the cluster is known.
    pub(super) could_fit: bool,
    pub(super) selector: Selector,
    pub(super) topology: Topology,
    pub(super) arrival: Duration,
    pub(super) duration: Duration,
    pub(super) time_limit: Option<Duration>,
    pub(super) logged_wait: Option<Duration>,
    pub(super) group: Role,
    pub(super) priority: i32,
    pub(super) is_preemptible: bool,
}

impl Job {
    /// `nodes` is the number of machines that its row gives, if any.
    pub(super) fn new(needs: Needs, nodes: Option<usize>) -> Self {
        Self {
            is_divisible: nodes.is_none() && needs.gang == 1,
            could_fit: true,
            needs,
            selector: Selector::default(),
            topology: Topology {
                is_apart: nodes > Some(1),
                ..Topology::default()
            },
            arrival: Duration::ZERO,
            duration: Duration::ZERO,
            time_limit: None,
            logged_wait: None,
            group: Role::default(),
            priority: 0,
            is_preemptible: false,
        }
    }
}

/// Which attributes keep a gang's agents together.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Topology {
    pub(crate) same: Option<String>,
    pub(crate) near: Vec<String>,
    /// Whether each copy needs a host of its own.
    pub(crate) is_apart: bool,
}

/// What a job needs, as a whole and copy by copy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Needs {
    pub(super) whole: Resources,
    pub(super) gpus_asked: Scalar,
    pub(super) gang: usize,
    pub(super) each_copy: Resources,
}

impl Task {
    /// The name as written. It may repeat, and need not be a valid id.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// What it needs: unreserved scalars, never none, with GPUs rounded up to a whole number.
    pub(crate) fn resources(&self) -> &Resources {
        &self.job.needs.whole
    }

    /// The names of what it needs besides CPUs, memory, disk, whole GPUs and a pod.
    pub(crate) fn extended_resources(&self) -> impl Iterator<Item = String> {
        let is_extended =
            |name: &String| !["cpus", "mem", "disk", "gpus", PODS].contains(&name.as_str());
        self.resources()
            .iter()
            .map(|entry| entry.name().to_owned())
            .filter(is_extended)
    }

    pub(crate) fn selector(&self) -> &Selector {
        &self.job.selector
    }

    /// Whether a large enough cluster of the same kinds of agents would hold it.
    pub(crate) fn could_fit(&self) -> bool {
        self.job.could_fit
    }

    /// How long it waited where the list was recorded, if the list says.
    pub(crate) fn logged_wait(&self) -> Option<Duration> {
        self.job.logged_wait
    }

    /// When it is submitted. If the file gives dates or timestamps, the earliest of them is 0.
    pub(crate) fn arrival(&self) -> Duration {
        self.job.arrival
    }

    /// How long it runs, which may be 0.
    pub(crate) fn duration(&self) -> Duration {
        self.job.duration
    }

    /// The most that it was declared to run. It may run for longer all the same.
    pub(crate) fn time_limit(&self) -> Option<Duration> {
        self.job.time_limit
    }

    /// Its cell in the column that the caller named, as a role. `*` without a column or a value.
    pub(crate) fn group(&self) -> &Role {
        &self.job.group
    }

    /// The GPUs that it asked for, before they were rounded up.
    pub(crate) fn gpus_asked(&self) -> Scalar {
        self.job.needs.gpus_asked
    }

    /// How many copies must start together. [`Self::resources`] is what they all need.
    pub(crate) fn gang(&self) -> usize {
        self.job.needs.gang
    }

    pub(crate) fn topology(&self) -> &Topology {
        &self.job.topology
    }

    /// What one copy requests. Its GPUs are a part of one, or a whole number.
    pub(crate) fn each_copy(&self) -> &Resources {
        &self.job.needs.each_copy
    }

    /// Its priority, where higher goes first.
    pub(crate) fn priority(&self) -> i32 {
        self.job.priority
    }

    /// Whether it may be evicted.
    pub(crate) fn is_preemptible(&self) -> bool {
        self.job.is_preemptible
    }
}

/// The tasks of a file.
#[derive(Debug, Clone)]
pub(crate) struct TaskList {
    pub(super) format: &'static str,
    pub(super) tasks: Vec<Task>,
    pub(super) rounded_gpu_tasks: usize,
    pub(super) notes: Vec<String>,
}

impl TaskList {
    /// The tasks, in the order of the file, which need not be that of arrival. There is at least one.
    pub(crate) fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// How many tasks asked for part of a GPU and were given a whole one.
    pub(crate) fn rounded_gpu_tasks(&self) -> usize {
        self.rounded_gpu_tasks
    }

    /// What was left out or assumed, and why: one sentence each.
    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }
}
