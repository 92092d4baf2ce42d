//! Frameworks: their subscriptions, their calls on the allocator, and its events for them.
//!
//! This is the part that shows how to embed the library. A [`Leader`](leader::Leader) is one
//! allocator with the frameworks that have subscribed to it. The [`Context`](context::Context)
//! holds the present leader and all that outlasts it, and [`failover`] replaces the leader.
//!
//! The calls that answer offers or concern tasks ([`calls`], [`accept`], [`requests`]) never wait,
//! and run on the thread that read them. Changes of [`membership`] may wait for a round, so they
//! take turns on a blocking thread. The [`router`] sorts the allocator's events into queues.

mod accept;
pub(super) mod calls;
pub(super) mod context;
pub(super) mod description;
pub(super) mod failover;
pub(super) mod framework;
pub(super) mod leader;
pub(super) mod membership;
pub(super) mod refusals;
mod requests;
pub(super) mod router;
