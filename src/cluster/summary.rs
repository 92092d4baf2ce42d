//! What `apportion inspect` prints.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use serde::Serialize;

use super::error::quoted;
use super::{Agent, Cluster, GPU_MODEL, ReadError, Task, TaskList};
use crate::{Resources, Role, Scalar};

/// Sums of scalars by name.
#[derive(Debug, Clone, Default, Serialize)]
struct Totals(BTreeMap<String, Scalar>);

impl Totals {
    /// Always lists the usual names, so that scripts can rely on them.
    fn with_usual_names() -> Self {
        Self(
            ["cpus", "mem", "disk", "gpus"]
                .map(|name| (name.to_owned(), Scalar::ZERO))
                .into(),
        )
    }

    fn add(&mut self, name: &str, amount: Scalar) {
        match self.0.get_mut(name) {
            Some(sum) => *sum += amount,
            None => drop(self.0.insert(name.to_owned(), amount)),
        }
    }

    fn add_bag(&mut self, resources: &Resources) {
        for (name, amount) in resources.quantities().iter() {
            self.add(name, amount);
        }
    }
}

/// Sums saturate, so one that did would be reported wrongly.
pub(super) fn check_sum<'a>(bags: impl Iterator<Item = &'a Resources>) -> Result<(), ReadError> {
    let mut totals = Totals::default();
    bags.for_each(|bag| totals.add_bag(bag));
    match totals.0.iter().find(|(_, sum)| sum.millis() == i64::MAX) {
        Some((name, _)) => Err(ReadError::new(format_args!(
            "the amounts of {} are too large to add up",
            quoted(name)
        ))),
        None => Ok(()),
    }
}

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
pub struct Summary {
    format: &'static str,
    #[serde(flatten)]
    figures: Figures,
    notes: Vec<String>,
}

impl Cluster {
    /// Adds it up. Inactive agents count too.
    pub fn summary(&self) -> Summary {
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
    pub fn summary(&self) -> Summary {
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
            last_arrival_seconds: latest(Task::arrival),
            last_end_seconds: latest(|task| task.arrival() + task.duration()),
            groups: BTreeMap::new(),
        };
        for task in self.tasks() {
            figures.total.add_bag(task.resources());
            *figures.groups.entry(task.group().clone()).or_default() += 1;
        }
        Summary {
            format: "task-sheet",
            figures: Figures::Tasks(figures),
            notes: self.notes().to_vec(),
        }
    }
}

impl Display for Totals {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let present = self.0.iter().filter(|(_, amount)| **amount > Scalar::ZERO);
        let parts = present.map(|(name, amount)| {
            let unit = if name == "mem" || name == "disk" {
                " MB"
            } else {
                ""
            };
            format!("{} {amount}{unit}", name.escape_debug())
        });
        let text = parts.collect::<Vec<_>>().join(", ");
        f.write_str(if text.is_empty() { "nothing" } else { &text })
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
        if !self.revocable.0.is_empty() {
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
