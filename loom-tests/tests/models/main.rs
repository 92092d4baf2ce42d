//! Every interleaving of a few calls, on the library's real source.
//!
//! `docs/verification.md` lists the models, and the change that makes each one fail.

mod explore;
mod membership;
mod offers;
mod races;
mod wake_ups;
mod world;
