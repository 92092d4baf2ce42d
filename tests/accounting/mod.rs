//! Accounting faults that other allocators have shipped. Each test names its public report.

mod filters;
mod offers;
mod quota;
