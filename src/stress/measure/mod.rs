//! Measuring a run: counts and times of calls and rounds, their course over time, and the machine.

pub(super) mod calls;
pub(super) mod host;
pub(super) mod meter;
pub(super) mod timeline;
