//! Measuring a run: counts and times of calls and rounds, their course over time, and the machine.

pub(crate) mod calls;
pub(crate) mod host;
pub(crate) mod meter;
pub(crate) mod timeline;
