//! Reading requests.

use std::time::Instant;

use crate::agent::{FrameworkId, RequestId};
use crate::framework::{Request, RequestState};
use crate::runtime::allocator::Allocator;
use crate::sync::pin;

/// One request. The copies that are neither waiting nor spent are in offers or claims.
#[derive(Debug, Clone)]
pub struct RequestSnapshot {
    state: RequestState,
    waiting: u32,
}

impl RequestSnapshot {
    /// What to withdraw it with, and what its offers name.
    pub fn id(&self) -> RequestId {
        self.state.id
    }

    /// The framework that made it.
    pub fn framework(&self) -> FrameworkId {
        self.state.terms.holder.framework
    }

    /// What it asks for.
    pub fn request(&self) -> &Request {
        &self.state.terms.request
    }

    /// When it was made.
    pub fn since(&self) -> Instant {
        self.state.terms.since
    }

    /// How many copies wait for an offer. While calls or a round are under way, it can be too low.
    pub fn waiting(&self) -> u32 {
        self.waiting
    }

    /// How many copies have been accepted.
    pub fn spent(&self) -> u32 {
        self.state.spent
    }
}

impl Allocator {
    /// Reads the requests that have not ended, oldest first, each at its own instant. Lock-free.
    pub fn requests(&self) -> impl Iterator<Item = RequestSnapshot> {
        let mut all = Vec::new();
        self.shared.requests.for_each(|state| {
            if self.shared.is_live(state, &pin()) {
                all.push(RequestSnapshot {
                    waiting: state.waiting_now(),
                    state: state.clone(),
                });
            }
        });
        all.sort_unstable_by_key(RequestSnapshot::id);
        all.into_iter()
    }
}
