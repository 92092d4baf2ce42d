//! Programs written against the release keep compiling.
//!
//! The listing uses each public item of commit e0f2d74, with its types and traits. Compiling it is
//! the check. `release/list_interface.py` says how it was written.
#![cfg(feature = "master")]
#![allow(
    dead_code,
    irrefutable_let_patterns,
    clippy::all,
    reason = "generated, and never run"
)]

include!("release/files/interface.rs");
