//! The command line. Each subcommand has a file with its `Args` and its `run`.

pub(crate) mod compare;
pub(crate) mod completions;
pub(crate) mod inspect;
#[cfg(feature = "kubernetes")]
pub(crate) mod kubernetes;
#[cfg(feature = "master")]
pub(crate) mod master;
mod output;
pub(crate) mod replay;
#[cfg(any(feature = "kubernetes", feature = "master"))]
mod service;
pub(crate) mod stress;
