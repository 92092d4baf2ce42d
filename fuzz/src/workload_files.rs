//! Any numbers as jobs in the Standard Workload Format, which are then split to fit a cluster.

use crate::checks::check_tasks;
use crate::files::{AgentKinds, Labels, TaskList};
use apportion::Resources;

pub fn run(jobs: Vec<[(i16, u8); 18]>) {
    // Most are small and whole, as in real files.
    let write = |(digits, kind): (i16, u8)| match kind {
        0..200 => format!("{} ", digits % 300),
        _ => format!("{digits}e{} ", i32::from(kind % 20) - 8),
    };
    let text: String = jobs
        .iter()
        .map(|job| job.map(write).concat() + "\n")
        .collect();
    if let Ok(list) = TaskList::parse(&text, Some("user")) {
        let agent: Resources = "cpus:16;mem:4096".parse().unwrap();
        check_tasks(&list);
        let mut kinds = AgentKinds::default();
        (0..20).for_each(|_| kinds.add(&agent, Labels::default()));
        check_tasks(&list.fitted_to(&kinds, &kinds).unwrap());
    }
}
