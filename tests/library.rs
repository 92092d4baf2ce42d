//! The library, through its public interface. These tests are one binary, since each costs a link.

mod accounting;
mod agent;
mod faults;
mod manual;
mod policy;
mod races;
mod resources;
mod support;
