//! Counts the memory that is kept for frameworks, so that none can exhaust it for the others.
//!
//! Each framework has an [`Account`]. Up to [`ASSURED_BYTES`] it is never refused. Beyond that it
//! is refused while all accounts together are at the [`Budget`]'s limit.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
// The counts guard no other data. Two charges that race may pass the limit by one of them.
use std::sync::atomic::Ordering::Relaxed;

use crate::master::limits::ASSURED_BYTES;

/// The bytes that are kept for all frameworks, and their limit.
pub(crate) struct Budget {
    max_bytes: usize,
    bytes: AtomicUsize,
}

impl Budget {
    pub(crate) fn new(max_bytes: usize) -> Arc<Self> {
        let bytes = AtomicUsize::new(0);
        Arc::new(Self { max_bytes, bytes })
    }

    pub(crate) fn open_account(self: &Arc<Self>) -> Arc<Account> {
        let (budget, bytes) = (Arc::clone(self), AtomicUsize::new(0));
        Arc::new(Account { budget, bytes })
    }
}

/// The bytes that are kept for one framework.
pub(crate) struct Account {
    budget: Arc<Budget>,
    bytes: AtomicUsize,
}

impl Account {
    /// Counts `bytes` until the result is dropped, or says why there is no room for them.
    pub(crate) fn charge(self: &Arc<Self>, bytes: usize) -> Result<Charge, String> {
        let own = self.bytes.load(Relaxed);
        let Budget { max_bytes, .. } = *self.budget;
        if own + bytes > ASSURED_BYTES && self.budget.bytes.load(Relaxed) + bytes > max_bytes {
            return Err(format!(
                "the master keeps at most {max_bytes} bytes for all frameworks; \
                 this one has {own}, and there is no room for {bytes} more"
            ));
        }
        self.bytes.fetch_add(bytes, Relaxed);
        self.budget.bytes.fetch_add(bytes, Relaxed);
        let account = Arc::clone(self);
        Ok(Charge { account, bytes })
    }
}

/// Bytes that count against an account for as long as this lives.
pub(crate) struct Charge {
    account: Arc<Account>,
    bytes: usize,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.account.bytes.fetch_sub(self.bytes, Relaxed);
        self.account.budget.bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// An estimate of what a decoded message takes, with the structs and timers around it.
pub(crate) fn bytes_of(message: &impl prost::Message) -> usize {
    1024 + 4 * message.encoded_len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_account_gets_what_is_assured_even_when_another_has_taken_the_rest() {
        let budget = Budget::new(4 * ASSURED_BYTES);
        let (greedy, modest) = (budget.open_account(), budget.open_account());
        let all = greedy.charge(4 * ASSURED_BYTES).unwrap();
        assert!(greedy.charge(1).is_err());
        let _assured = modest.charge(ASSURED_BYTES).unwrap();
        assert!(modest.charge(1).is_err());
        drop(all);
        assert!(modest.charge(3 * ASSURED_BYTES).is_ok());
    }
}
