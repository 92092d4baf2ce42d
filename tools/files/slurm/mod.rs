//! What Slurm's `sacct -P` and `sinfo` print.
//!
//! Slurm's columns are a closed list, and each has one spelling. So nothing here guesses, and the
//! rules of sheets do not apply.

mod gres;
mod jobs;
mod nodes;
mod table;
mod values;

pub(super) use jobs::read as read_jobs;
pub(super) use nodes::{read as read_nodes, takes_jobs};
pub(super) use table::{Program, Table};

/// The commands whose output is read.
pub(super) const SINFO: &str = "sinfo -N -o '%n|%P|%T|%c|%m|%G'";
pub(super) const SACCT: &str = "sacct -P -a -X -S 2026-01-01 -o JobID,Account,Partition,AllocTRES,Eligible,Start,End,Elapsed,Timelimit";

/// What `Timelimit` says of a job that has none of its own.
pub(super) const NO_TIME_LIMIT: [&str; 4] = ["UNLIMITED", "INFINITE", "Partition_Limit", "INVALID"];
