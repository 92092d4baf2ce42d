//! The tools, through the binary and from within.
//!
//! A binary cannot be linked to, so its modules are compiled again here. Their unit tests run here too.
#![cfg(feature = "cli")]
#![expect(
    dead_code,
    unused_imports,
    reason = "the commands use the rest of the modules"
)]

#[path = "../tools/files/mod.rs"]
mod files;
#[path = "../tools/framework_text.rs"]
mod framework_text;
#[cfg(feature = "master")]
#[path = "../tools/master/mod.rs"]
mod master;
#[cfg(feature = "master")]
#[path = "../tools/prometheus.rs"]
mod prometheus;
#[path = "../tools/replay/mod.rs"]
mod replay;
#[path = "../tools/report/mod.rs"]
mod report;
#[path = "../tools/stress/mod.rs"]
mod stress;
#[path = "../tools/table.rs"]
mod table;
#[path = "../tools/trace/mod.rs"]
mod trace;

mod inspect;
#[cfg(feature = "master")]
#[path = "master/mod.rs"]
mod master_tests;
mod release;
#[path = "replay/mod.rs"]
mod replay_tests;
#[path = "stress/mod.rs"]
mod stress_tests;
