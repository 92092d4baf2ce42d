//! Any rows under the headers that `sacct` and `sinfo` print.

use crate::checks::{check_cluster, check_tasks};
use crate::files::TaskList;

pub fn run(rows: &str) {
    for header in [
        "JobID|AllocTRES|Submit|Start|End",
        "JobID|NCPUS|ReqMem|Elapsed|NNodes",
        "JobID|JobName|AllocTRES|AllocGRES|ElapsedRaw|Timelimit",
    ] {
        let list = TaskList::parse(&format!("{header}\n{rows}"), None);
        list.iter().for_each(check_tasks);
    }
    for header in [
        "NODELIST|CPUS|MEMORY|GRES|PARTITION",
        "PARTITION|NODES|S:C:T|STATE",
    ] {
        let cluster = format!("{header}\n{rows}").parse();
        cluster.iter().for_each(check_cluster);
    }
}
