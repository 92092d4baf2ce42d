//! Background work that ends with its owner.

use std::time::Duration;

use tokio::task::AbortHandle;

/// A tokio task that is cancelled when this is dropped.
#[must_use = "dropping a timer cancels it"]
pub(super) struct Timer(AbortHandle);

impl Timer {
    pub(super) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }

    pub(super) fn after(delay: Duration, then: impl Future<Output = ()> + Send + 'static) -> Self {
        Self::spawn(async move {
            tokio::time::sleep(delay).await;
            then.await;
        })
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.abort();
    }
}
