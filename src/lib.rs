//! A lock-free, parallel resource allocator that makes the decisions of Apache Mesos.
// `loom-tests` compiles this file again, and has no use for its unit tests and doc tests.
#![cfg(not(all(any(test, doctest), apportion_loom)))]
//!
//! Mesos decides who is offered what on one thread, so every accept waits behind every round. It
//! also keeps each agent twice, and the copies can disagree. Here each agent is one immutable
//! snapshot that a call replaces with a compare-and-swap. Calls run side by side, rounds run in
//! parallel and look only at what changed, and an offer whose premises have changed is refused.
//!
//! - An **agent** is a machine. Its **snapshot** holds its total, offers, tasks and filters under
//!   one [version](AgentVersion).
//! - A **framework** is a scheduler. It subscribes to **roles**, which form a tree and carry
//!   weights, reservations and [quota](Quota).
//! - A **round** offers what is free, by weighted dominant-resource fairness.
//! - An **[offer](Offer)** holds resources for a framework until it accepts or declines them, or
//!   the allocator rescinds them. Offers and rescinds leave through one stream of [`Events`].
//!
//! ```
//! use std::time::Instant;
//!
//! use apportion::{AgentSpec, Allocator, Config, FrameworkSpec, Operation, Refusal, Task};
//!
//! let (allocator, mut events) = Allocator::new(Config::default())?;
//! let agent = allocator.add_agent(&AgentSpec::new("agent-1", "cpus:4;mem:1024".parse()?))?.agent();
//! let web = allocator.add_framework(FrameworkSpec::new("web", ["prod".parse()?]))?;
//!
//! allocator.run_round(Instant::now());
//! for offer in events.try_recv()?.offers() {
//!     let launch = Operation::launch(Task::new("cpus:1;mem:256".parse()?));
//!     allocator.accept(web, &[offer.id()], &[launch], Refusal::NONE, Instant::now())?;
//! }
//!
//! let snapshot = allocator.agent(agent).expect("it is registered");
//! assert_eq!(snapshot.free().to_string(), "cpus:3; mem:768");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`Allocator`], which says which calls are lock-free and which may wait for a round.
//! Decisions never read a clock: time is an argument. [`Allocator::spawn_driver`] starts a thread
//! that runs rounds by the real one.
//!
//! # Features
//! | Feature | What it adds |
//! |---|---|
//! | `serde` | Mesos' JSON syntax for resources and attributes |
//! | `cli` (default) | The `apportion` binary, and the modules behind its commands |
//! | `master` (default) | The reference master, on tokio and axum |
//!
//! An embedder wants `default-features = false`.

mod agent;
#[cfg(feature = "cli")]
pub mod cluster;
mod framework;
#[cfg(feature = "cli")]
mod framework_text;
mod index;
pub mod limits;
#[cfg(feature = "master")]
pub mod master;
mod policy;
#[cfg(feature = "cli")]
pub mod policy_file;
mod prefetch;
#[cfg(feature = "cli")]
pub mod replay;
mod resources;
mod runtime;
#[cfg(feature = "cli")]
pub mod stress;
mod sync;
#[cfg(feature = "cli")]
mod table;

pub use agent::{
    Accepted, Action, AgentCapability, AgentError, AgentId, AgentInfo, AgentSpec, AgentVersion,
    Applied, Domain, DropCause, DroppedOperation, Epoch, Eviction, Executor, FrameworkId, HoldId,
    HoldKind, InverseAnswer, InverseOffer, InverseOfferId, InverseRescind, InverseStatus,
    LaunchError, OfferError, OfferId, Operation, OperationError, ParseError, Refusal, Report,
    RequestId, Rescind, RescindCause, SentOperation, Task, Unavailability, Usage,
};
pub use framework::{
    Constraint, FrameworkCapability, FrameworkError, FrameworkSpec, Request, Subject,
};
pub use policy::{AgentOrder, Halt, Placement, PolicyError, Quota, Reason};
#[cfg(feature = "serde")]
pub use resources::ReservationForm;
pub use resources::{
    Attribute, AttributeValue, Attributes, Disk, DiskSource, DiskSourceKind, Items, Labels,
    Persistence, Quantities, Ranges, Reservation, ReservationKind, Resource, ResourceBuilder,
    ResourceError, Resources, Role, Scalar, Value, Volume, VolumeMode,
};
pub use runtime::{
    AgentSnapshot, Allocator, Batch, Claim, Closed, Config, ConfigError, Counters, Driver, Event,
    Events, ExplainError, Explanation, Figure, Finding, FrameworkSnapshot, Hold, IntoEvents,
    Metrics, Offer, Percentiles, Policy, Registration, RequestSnapshot, RoleMetrics, Round,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct ReadMe;
