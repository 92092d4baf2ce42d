//! Readers of cluster files, task lists and policy files. They give plain data, independent of any allocator.
//!
//! A file's content decides its format. What a reader leaves out or assumes becomes a note, and
//! what it cannot be sure of becomes a [`ReadError`](error::ReadError) that names the place.

pub(crate) mod agent;
pub(crate) mod decimal;
mod description;
mod error;
mod fitting;
mod gangs;
mod ids;
mod input;
mod json;
pub(crate) mod kubernetes;
mod lenient;
mod mesos;
mod node_sheet;
mod notes;
mod plausibility;
pub(crate) mod policy;
mod read;
mod records;
mod resize;
mod selector;
mod sheet;
mod slurm;
mod summary;
mod swf;
mod task;
mod task_rows;
mod task_sheet;
mod task_times;
mod totals;
mod unsupported;
mod yaml;

pub(crate) use agent::PODS;
pub(crate) use description::Cluster;
pub(crate) use fitting::AgentKinds;
pub(crate) use input::read_text;
pub(crate) use read::Columns;
pub(crate) use selector::{Labels, Selector};
pub(crate) use task::{Task, TaskList, Topology};
pub(crate) use task_sheet::TaskOptions;
