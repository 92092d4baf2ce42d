//! The targets that feed the tools' readers. A binary cannot be linked to, so the readers are compiled
//! again here.
#![expect(
    dead_code,
    unused_imports,
    reason = "the commands use the rest of the modules"
)]

#[path = "../../tools/files/mod.rs"]
mod files;
#[path = "../../tools/framework_text.rs"]
mod framework_text;
#[path = "../../tools/replay/mod.rs"]
mod replay;
#[path = "../../tools/table.rs"]
mod table;

mod checks;
pub mod cluster_files;
pub mod columns_and_gzip;
pub mod kubernetes_yaml;
pub mod policy_files;
pub mod scenarios;
pub mod slurm_files;
pub mod task_lists;
pub mod workload_files;
