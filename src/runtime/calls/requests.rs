//! Making and withdrawing requests. Both calls are lock-free.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::agent::{FrameworkId, RequestId};
use crate::framework::{FrameworkError, Request, RequestState};
use crate::limits::MAX_REQUESTS;
use crate::policy::agent_order::mix;
use crate::runtime::allocator::Allocator;
use crate::sync::{Table, draft, pin};

const SLOTS: usize = Table::<RequestState>::CAPACITY;

impl Allocator {
    /// Asks for some copies of one shape. Lock-free, at the same cost however many are waiting.
    ///
    /// Each copy comes back in an ordinary offer that names this request, whether or not the role is
    /// suppressed. An accept spends an offer's copies, and any other end returns them to be offered
    /// again. The request ends when all are spent, when it is [withdrawn](Self::withdraw), or when
    /// the framework leaves the role. `now` is when it begins to wait. See the [crate's example](crate).
    ///
    /// # Errors
    /// If the framework is unknown or does not subscribe to the role, if the request is invalid, or if
    /// there are [`MAX_REQUESTS`] already. One that has ended counts until the next round.
    pub fn request(
        &self,
        framework: FrameworkId,
        mut request: Request,
        now: Instant,
    ) -> Result<RequestId, FrameworkError> {
        let (shared, counts) = (&*self.shared, &self.shared.request_counts);
        request.check()?;
        let pin = pin();
        let registered = shared
            .framework(framework, &pin)
            .filter(|state| state.is_registered());
        let member = registered
            .ok_or(FrameworkError::Unknown(framework))?
            .subscription(request.role())?;
        let others = counts.in_table.fetch_add(1, Relaxed);
        if others >= MAX_REQUESTS.min(SLOTS) {
            counts.in_table.fetch_sub(1, Relaxed);
            return Err(FrameworkError::invalid(format_args!(
                "there may be at most {MAX_REQUESTS} requests at one time"
            )));
        }
        // It tries scattered slots in a part of the table that is at most half full, so it expects
        // to need two tries at most.
        loop {
            let serial = counts.next_serial.fetch_add(1, Relaxed);
            let window = (2 * counts.in_table.load(Relaxed))
                .next_power_of_two()
                .clamp(64.min(SLOTS), SLOTS);
            let id = RequestId {
                term: shared.config.term,
                serial,
                slot: (mix(0, serial) as usize % window) as u32,
            };
            if shared.requests.load(id.slot, &pin).is_some() {
                continue;
            }
            let state = RequestState::new(id, framework, member, request, now);
            if shared.requests.swap(id.slot, None, draft(&state), &pin) {
                shared.requests.mark_dirty(id.slot);
                drop(pin);
                shared.stream.driver.notify_after_fence();
                return Ok(id);
            }
            request = state.terms.request.clone();
        }
    }

    /// Ends a request, and returns false if it had ended already. Lock-free.
    ///
    /// The next round rescinds its offers and frees its earmarks. Until then the offers can still be
    /// accepted. Evictions that it has asked for are not called off.
    pub fn withdraw(&self, request: RequestId) -> bool {
        let shared = &*self.shared;
        let is_live = {
            let pin = pin();
            shared
                .requests
                .load(request.slot, &pin)
                .is_some_and(|state| shared.is_live(state, &pin))
        };
        let withdrawn = is_live && shared.swap_request(request, |state| state.withdrawn = true);
        if withdrawn {
            shared.stream.driver.notify_after_fence();
        }
        withdrawn
    }
}
