//! `apportion replay`, and the recordings of Mesos that it must reproduce.
#![cfg(feature = "cli")]

mod recordings;
