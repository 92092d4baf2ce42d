//! From a task list to the jobs of one run.

use std::time::Duration;

use super::fill;
use super::jobs::{Jobs, Mode};
use crate::files::{Task, TaskList};
use crate::stress::error::{Result, StressError};
use crate::stress::fleet::Fleet;
use crate::stress::options::Options;
use crate::stress::run::Run;

/// The list as it is played on the run's agents.
pub(super) fn fitted_list(run: &Run) -> Result<TaskList> {
    let list = run
        .options
        .tasks
        .as_ref()
        .expect("the options have been checked");
    let file = Fleet::new(run.options, None)?;
    let list = list
        .fitted_to(&file.kinds(), &run.fleet.kinds())
        .map_err(StressError::new)?;
    if run.options.open_offers {
        list.tasks().iter().try_for_each(check_for_open_offers)?;
    }
    Ok(list)
}

fn check_for_open_offers(task: &Task) -> Result<()> {
    let cause = match task.extended_resources().next() {
        _ if task.gang() > 1 => "it runs on several agents at once".to_owned(),
        _ if task.priority() != 0 => {
            "it has a priority, which --column priority= would leave out".to_owned()
        }
        _ if task.is_preemptible() => {
            "it is preemptible, which --column preemptible= would leave out".to_owned()
        }
        Some(name) => format!("it needs {name:?}, which --column extended= would leave out"),
        None => return Ok(()),
    };
    Err(StressError::new(format_args!(
        "--open-offers cannot play task {:?}: {cause}. Without that flag, it is played with requests",
        task.name()
    )))
}

pub(super) fn jobs<'a>(list: &'a TaskList, run: &Run) -> Result<Jobs<'a>> {
    let options = run.options;
    Ok(match options.fill {
        Some(part) => {
            let gpus = part * run.fleet.total().get("gpus").unwrap_or(&0.0);
            Jobs::new(fill::arrivals(list, gpus, run.setting.seed)?, Mode::Fill)
        }
        None if options.open_offers => Jobs::new(arrivals(list, options), Mode::OpenOffers),
        None => Jobs::new(arrivals(list, options), Mode::Requests),
    })
}

/// The tasks with their arrival times as the options squeeze them, earliest first.
fn arrivals<'a>(list: &'a TaskList, options: &Options) -> Vec<(&'a Task, Duration)> {
    let arrival = |task: &Task| match (options.all_at_once, options.speedup) {
        (true, _) => Duration::ZERO,
        (_, None) => task.arrival(),
        (_, Some(speedup)) => Duration::try_from_secs_f64(task.arrival().as_secs_f64() / speedup)
            .unwrap_or(Duration::MAX),
    };
    let mut arrivals: Vec<_> = list
        .tasks()
        .iter()
        .map(|task| (task, arrival(task)))
        .collect();
    arrivals.sort_by_key(|(task, _)| task.arrival());
    arrivals
}
