//! What leaves the allocator: offers, rescinds and evictions, in one ordered stream.

mod batch;
mod event;
mod inbox;
mod stream;

pub use batch::{Batch, IntoEvents};
pub use event::{Event, Offer};
pub use inbox::Events;
pub use stream::Closed;
pub(super) use stream::Stream;
