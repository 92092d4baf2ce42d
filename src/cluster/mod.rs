//! Readers of cluster files and task lists. They give plain data, independent of any allocator.
//!
//! A file's content decides its format. What a reader leaves out or assumes becomes a note, and
//! what it cannot be sure of becomes a [`ReadError`] that names the place.
//!
//! ```
//! use apportion::cluster::Cluster;
//!
//! let cluster: Cluster = "hostname,cpus,mem,count\nweb,16,64Gi,3".parse()?;
//! assert_eq!(cluster.agents()[2].id(), "web-3");
//! assert_eq!(cluster.agents()[2].total().to_string(), "cpus:16; mem:65536");
//! # Ok::<(), apportion::cluster::ReadError>(())
//! ```

mod agent;
mod decimal;
mod description;
mod error;
mod gangs;
mod ids;
mod input;
mod json;
mod kubernetes;
mod lenient;
mod mesos;
mod node_sheet;
mod notes;
mod plausibility;
mod read;
mod resize;
mod sheet;
mod slurm;
mod summary;
mod swf;
mod task;
mod task_sheet;
mod task_times;
mod totals;
mod unsupported;
mod yaml;

pub use agent::{Agent, Framework, GPU_MODEL, Usage};
pub use description::Cluster;
pub use error::ReadError;
pub use input::read_text;
#[doc(hidden)]
pub use read::Columns;
pub use summary::Summary;
pub use task::{Task, TaskList};
#[doc(hidden)]
pub use task_sheet::TaskOptions;
