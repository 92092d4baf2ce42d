//! Accounting faults that other allocators have shipped. Each test names its public report.

mod filters;
mod offers;
mod quota;
#[expect(dead_code, reason = "each test binary uses a part of it")]
#[path = "../support/mod.rs"]
mod support;
