//! When the offers that have a `launch_by` become late.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::agent::RequestId;

#[derive(Debug, Default)]
pub(crate) struct LateOffers(BTreeSet<(Instant, RequestId)>);

impl LateOffers {
    pub(crate) fn insert(&mut self, launch_by: Instant, request: RequestId) {
        let late_at = launch_by.checked_add(Duration::from_nanos(1));
        self.0.extend(late_at.map(|late_at| (late_at, request)));
    }

    pub(crate) fn next(&self) -> Option<Instant> {
        self.0.first().map(|&(late_at, _)| late_at)
    }

    /// The requests that may have a late offer. Those without offers are dropped early, so that they cost no round.
    pub(crate) fn take_due(
        &mut self,
        now: Instant,
        has_offers: impl Fn(RequestId) -> bool,
    ) -> Vec<RequestId> {
        let mut due = Vec::new();
        while let Some(&(late_at, request)) = self.0.first() {
            if has_offers(request) {
                if now < late_at {
                    break;
                }
                due.push(request);
            }
            self.0.pop_first();
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offer_is_late_only_after_its_last_time_and_while_it_is_out() {
        let launch_by = Instant::now();
        let after = launch_by + Duration::from_nanos(1);
        let mut late = LateOffers::default();
        late.insert(launch_by, RequestId::NONE);
        assert_eq!(late.take_due(launch_by, |_| true), []);
        assert_eq!(late.next(), Some(after));
        assert_eq!(late.take_due(after, |_| true), [RequestId::NONE]);
        late.insert(after, RequestId::NONE);
        assert_eq!(late.take_due(after, |_| false), []);
        assert_eq!(late.next(), None);
    }
}
