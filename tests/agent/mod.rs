//! One agent's snapshot and its transitions, through the public interface.

mod accepts;
mod disks;
mod filters;
mod ids;
mod launches;
mod maintenance;
mod recharging;
mod registration;
mod reports;
mod reservations;
mod staleness;
mod volumes;
