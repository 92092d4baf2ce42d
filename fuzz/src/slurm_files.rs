//! Any rows under the headers that `sacct` and `sinfo` print.

use crate::checks::{check_cluster, check_tasks};
use crate::files::TaskList;

pub fn run(rows: &str) {
    for header in [
        "JobID|AllocTRES|Submit|Start|End",
        "JobID|NCPUS|ReqMem|Elapsed|NNodes",
    ] {
        let list = TaskList::parse(&format!("{header}\n{rows}"), None);
        list.iter().for_each(check_tasks);
    }
    let cluster = format!("NODELIST|CPUS|MEMORY|GRES|PARTITION\n{rows}").parse();
    cluster.iter().for_each(check_cluster);
}
