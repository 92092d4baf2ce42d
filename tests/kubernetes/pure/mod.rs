//! The translation and the decisions, without I/O.

mod bindings;
mod chaos;
mod evictions;
mod gangs;
mod placement;
mod rig;
mod sizes;
