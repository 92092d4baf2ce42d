//! Every interleaving of a few calls, on the library's real source.
//!
//! `docs/verification.md` lists the models, and the change that makes each one fail.

mod explore;
mod gangs;
mod membership;
mod offers;
mod races;
mod requests;
mod shared_state;
mod taking_room;
mod wake_ups;
mod world;
