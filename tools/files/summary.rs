//! What `apportion inspect` prints.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use serde::Serialize;

use super::agent::{Agent, GPU_MODEL};
use super::description::Cluster;
use super::task::{Task, TaskList};
use super::totals::Totals;
use apportion::{Resources, Role, Scalar};

#[derive(Debug, Clone, Default, Serialize)]
struct GpuCount {
    agents: usize,
    gpus: Scalar,
}

#[derive(Debug, Clone, Default, Serialize)]
struct ClusterFigures {
    agents: usize,
    inactive_agents: usize,
    total: Totals,
    used: Totals,
    revocable: Totals,
    reserved: BTreeMap<Role, Totals>,
    gpu_models: BTreeMap<String, GpuCount>,
    frameworks: usize,
    running_tasks: usize,
}

impl ClusterFigures {
    fn add(&mut self, agent: &Agent) {
        self.agents += 1;
        self.inactive_agents += usize::from(!agent.active);
        self.total.add_bag(&agent.total.non_revocable());
        self.revocable.add_bag(&agent.total.revocable());
        for entry in agent.total.non_revocable().iter() {
            if let (Some(role), Some(amount)) = (entry.reservation_role(), entry.scalar()) {
                self.reserved
                    .entry(role.clone())
                    .or_default()
                    .add(entry.name(), amount);
            }
        }
        if let Some(model) = agent.attributes.first(GPU_MODEL) {
            let count = self.gpu_models.entry(model.to_string()).or_default();
            count.agents += 1;
            count.gpus += agent.total.scalar("gpus");
        }
        let used: Resources = agent.usage.iter().map(|usage| &usage.resources).sum();
        self.used.add_bag(&used.non_revocable());
        self.running_tasks += agent.usage.iter().filter(|usage| usage.is_task).count();
    }
}

#[derive(Debug, Clone, Serialize)]
struct TaskFigures {
    tasks: usize,
    total: Totals,
    rounded_gpu_tasks: usize,
    gpus_asked: Scalar,
    gangs: usize,
    last_arrival_seconds: f64,
    last_end_seconds: f64,
    groups: BTreeMap<Role, usize>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
enum Figures {
    Cluster(ClusterFigures),
    Tasks(TaskFigures),
}

/// The totals of a cluster or a task list. It displays as a short report, and serializes as one object.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Summary {
    format: &'static str,
    #[serde(flatten)]
    figures: Figures,
    notes: Vec<String>,
}

impl Cluster {
    /// Adds it up. Inactive agents count too.
    pub(crate) fn summary(&self) -> Summary {
        let mut figures = ClusterFigures {
            total: Totals::with_usual_names(),
            used: Totals::with_usual_names(),
            frameworks: self.frameworks.len(),
            ..ClusterFigures::default()
        };
        self.agents.iter().for_each(|agent| figures.add(agent));
        Summary {
            format: self.format,
            figures: Figures::Cluster(figures),
            notes: self.notes.clone(),
        }
    }
}

impl TaskList {
    /// Adds it up.
    pub(crate) fn summary(&self) -> Summary {
        let latest = |time: fn(&Task) -> Duration| {
            self.tasks()
                .iter()
                .map(time)
                .max()
                .unwrap_or_default()
                .as_secs_f64()
        };
        let mut figures = TaskFigures {
            tasks: self.tasks().len(),
            total: Totals::with_usual_names(),
            rounded_gpu_tasks: self.rounded_gpu_tasks(),
            gpus_asked: self.tasks().iter().map(Task::gpus_asked).sum(),
            gangs: self.tasks().iter().filter(|task| task.gang() > 1).count(),
            last_arrival_seconds: latest(Task::arrival),
            last_end_seconds: latest(|task| task.arrival() + task.duration()),
            groups: BTreeMap::new(),
        };
        for task in self.tasks() {
            figures.total.add_bag(task.resources());
            *figures.groups.entry(task.group().clone()).or_default() += 1;
        }
        Summary {
            format: self.format,
            figures: Figures::Tasks(figures),
            notes: self.notes().to_vec(),
        }
    }
}

fn line(f: &mut Formatter<'_>, label: &str, value: impl Display) -> fmt::Result {
    writeln!(f, "{label:<12}{value}")
}

impl Display for ClusterFigures {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.inactive_agents {
            0 => line(f, "Agents", self.agents)?,
            inactive => line(
                f,
                "Agents",
                format_args!("{} ({inactive} inactive)", self.agents),
            )?,
        }
        line(f, "Total", &self.total)?;
        if !self.revocable.is_empty() {
            line(f, "Revocable", &self.revocable)?;
        }
        for (role, totals) in &self.reserved {
            line(
                f,
                "Reserved",
                format_args!("{}: {totals}", role.as_str().escape_debug()),
            )?;
        }
        for (model, GpuCount { agents, gpus }) in &self.gpu_models {
            line(
                f,
                "GPU model",
                format_args!("{}: gpus {gpus}, agents {agents}", model.escape_debug()),
            )?;
        }
        if self.frameworks > 0 {
            line(f, "Frameworks", self.frameworks)?;
            line(f, "Tasks", self.running_tasks)?;
            line(f, "Used", &self.used)?;
        }
        Ok(())
    }
}

impl Display for TaskFigures {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.rounded_gpu_tasks {
            0 => line(f, "Tasks", self.tasks)?,
            rounded => line(
                f,
                "Tasks",
                format_args!("{} ({rounded} rounded up to a whole GPU)", self.tasks),
            )?,
        }
        line(f, "Total", &self.total)?;
        if self.rounded_gpu_tasks > 0 {
            line(f, "Asked for", format_args!("gpus {}", self.gpus_asked))?;
        }
        if self.gangs > 0 {
            line(f, "Gangs", self.gangs)?;
        }
        let (arrival, end) = (self.last_arrival_seconds, self.last_end_seconds);
        line(
            f,
            "Times",
            format_args!("last arrival at {arrival} s, last end at {end} s"),
        )?;
        self.groups.iter().try_for_each(|(group, tasks)| {
            line(
                f,
                "Group",
                format_args!("{}: tasks {tasks}", group.as_str().escape_debug()),
            )
        })
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        line(f, "Format", self.format)?;
        match &self.figures {
            Figures::Cluster(figures) => figures.fmt(f)?,
            Figures::Tasks(figures) => figures.fmt(f)?,
        }
        self.notes.iter().try_for_each(|note| line(f, "Note", note))
    }
}
