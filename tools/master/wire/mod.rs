//! Mesos' v1 messages, their two encodings, and the queues in which they wait for a client.
//!
//! Each message is declared once, with Mesos' field numbers, in [`mesos`], [`launch`],
//! [`scheduler`] or [`operator`]. The rest of the master handles only these types. They become
//! bytes at the connection, in the [`encoding`] that the client asked for, so a framework can
//! subscribe again in the other encoding and get the same unacknowledged updates.
//!
//! Fields that the master neither reads nor writes are not declared, and are skipped on input.

pub(super) mod convert;
pub(super) mod encoding;
mod json;
pub(super) mod launch;
pub(super) mod mesos;
pub(super) mod operator;
pub(super) mod outbox;
mod protobuf;
pub(super) mod scheduler;
mod schema;
