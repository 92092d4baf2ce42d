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
//! - A **[request](Request)** says what a framework wants, and is offered at exactly that size.
//!   Frameworks that have not suppressed their roles also get **open offers** of all that is free.
//! - A **hold** is a running task. It keeps its resources until it is released.
//!
//! ```
//! use std::time::Instant;
//!
//! use apportion::{AgentSpec, Allocator, Config, FrameworkSpec, Request};
//!
//! let (allocator, mut events) = Allocator::new(Config::default())?;
//! let agent = allocator.add_agent(&AgentSpec::new("agent-1", "cpus:4;mem:1024".parse()?))?.agent();
//! let web = allocator.add_framework(FrameworkSpec::new("web", ["prod".parse()?]))?;
//! allocator.suppress(web, &[])?;
//!
//! allocator.request(web, Request::new("prod".parse()?, "cpus:1;mem:256".parse()?), Instant::now())?;
//! allocator.run_round(Instant::now());
//! let mut running = Vec::new();
//! for offer in events.try_recv()?.offers() {
//!     running.extend(allocator.launch(web, offer.id(), offer.tasks(), Instant::now())?);
//! }
//!
//! let free = || allocator.agent(agent).expect("it is registered").free().to_string();
//! assert_eq!(free(), "cpus:3; mem:768");
//! allocator.release(running[0]);
//! assert_eq!(free(), "cpus:4; mem:1024");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`Allocator`], which says which calls are lock-free and which may wait for a round.
//! Decisions never read a clock: time is an argument. [`Allocator::spawn_driver`] starts a thread
//! that runs rounds by the real one.
//!
//! # Guarantees
//! | | Under every interleaving |
//! |---|---|
//! | G1 | No resource is held twice, shared volumes aside, no GPU is over 100%, and a new offer fits in what is free. Usage may exceed a total that has shrunk; nothing of that kind is offered until it fits again |
//! | G2 | Every hold ends exactly once. Of the accepts, declines, rescinds and timeouts of one offer, one wins |
//! | G3 | An accept is refused as stale exactly when its offer is stale. The one exception: an agent remembers only the last 64 offers that operations took, and refuses older ones as not outstanding |
//! | G4 | The receiver gets a rescind only after its offer, and gets one for every offer it has seen that the allocator ends unasked |
//! | G5 | Within a term, an operation that returned success stays in effect unless an event says otherwise |
//! | G6 | What a call that has returned made free and wanted is offered by the next round. Pause and back-pressure suspend this, and ending either wakes the driver |
//! | G7 | After a removal, deactivation, resubscription, role drop or quota cut has returned, the offers that it should end cannot be accepted, not even those of a round that was running |
//! | G8 | No grant of plain resources takes a role past its quota limit, judged by the usage scanned plus the round's grants |
//! | G9 | With rounds run by the caller and no concurrent calls, the same calls and seed give the same offers at any thread count |
//! | G10 | No input panics. A refused call changes nothing, except that a refused accept frees the caller's own offers |
//! | G11 | A request's copies that are out or spent never exceed its count, and each that is not spent comes back exactly once |
//! | G12 | A request that fits what is free, within quota and earmarks, is offered by the next round, unless someone ahead takes the room |
//! | G13 | A gang's minimum is offered whole or not at all, `accept_all` leaves tasks on all its agents or on none, and it is evicted whole |
//! | G14 | Only preemptible tasks are evicted, by one of the rights or off an earmark that they borrowed, and only if a copy or a gang will then fit. Without new work, evictions stop |
//! | G15 | A request that its agents and its limits could ever hold starts in the end, if tasks end and no higher standing or priority keeps coming |
//! | G16 | A request starts no later than its earmark's start, while tasks keep to their durations, agents stay, and the earmark yields to nobody |
//!
//! # Features
//! | Feature | What it adds |
//! |---|---|
//! | `serde` | Mesos' JSON syntax for resources and attributes, and a [`Policy`] that can be stored |
//! | `tracing` | A span for each round and each waiting call, at the level `DEBUG` |
//! | `cli` (default) | The `apportion` binary. It adds nothing to the library |
//! | `master` (default) | The binary's reference master, on tokio and hyper |
//! | `kubernetes` | The binary's scheduler for Kubernetes, on kube-rs |
//!
//! An embedder wants `default-features = false`.

mod agent;
mod framework;
mod index;
pub mod limits;
mod policy;
mod prefetch;
mod resources;
mod runtime;
mod sync;

pub use agent::{
    Accepted, Action, AgentCapability, AgentError, AgentId, AgentInfo, AgentSpec, AgentVersion,
    Applied, Domain, DropCause, DroppedOperation, Epoch, Eviction, Executor, FrameworkId, HoldId,
    HoldKind, InverseAnswer, InverseOffer, InverseOfferId, InverseRescind, InverseStatus,
    LaunchError, OfferError, OfferId, Operation, OperationError, ParseError, Refusal, Report,
    RequestId, Rescind, RescindCause, SentOperation, Task, Unavailability, Usage,
};
pub use framework::{
    Constraint, FrameworkCapability, FrameworkError, FrameworkSpec, Part, Request, Subject,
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

/// The Rust examples of the manual run as tests. `tests/manual` checks that no page is left out.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    struct ReadMe;
    #[doc = include_str!("../docs/agents.md")]
    struct Agents;
    #[doc = include_str!("../docs/embedding.md")]
    struct Embedding;
    #[doc = include_str!("../docs/requests.md")]
    struct Requests;
}
