//! Any rows under the headers that `sacct` and `sinfo` print.
#![no_main]

use apportion::cluster::TaskList;
use apportion_fuzz::{check_cluster, check_tasks};

libfuzzer_sys::fuzz_target!(|rows: &str| {
    for header in [
        "JobID|AllocTRES|Submit|Start|End",
        "JobID|NCPUS|ReqMem|Elapsed|NNodes",
    ] {
        let list = TaskList::parse(&format!("{header}\n{rows}"), None);
        list.iter().for_each(check_tasks);
    }
    let cluster = format!("NODELIST|CPUS|MEMORY|GRES|PARTITION\n{rows}").parse();
    cluster.iter().for_each(check_cluster);
});
