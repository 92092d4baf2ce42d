//! Suppressing and reviving a framework's roles.

use crate::agent::FrameworkId;
use crate::framework::{FrameworkError, FrameworkState};
use crate::resources::Role;
use crate::runtime::allocator::Allocator;
use crate::runtime::shared::Shared;

impl Allocator {
    /// Stops open offers under these roles, or under all if none is given. Lock-free.
    ///
    /// Outstanding offers stay, and a round that is running may still make more. Requests are
    /// served as before. A framework with nothing to run should call this, or it keeps being offered
    /// what others could use.
    ///
    /// # Errors
    /// If the framework is unknown, or does not subscribe to one of the roles.
    pub fn suppress(&self, framework: FrameworkId, roles: &[Role]) -> Result<(), FrameworkError> {
        call_framework(&self.shared, framework, |state| state.suppress(roles))
    }

    /// Resumes offers under these roles, or under all if none is given, and clears their filters
    /// and all the framework's inverse-offer filters. Lock-free.
    ///
    /// # Errors
    /// As [`Self::suppress`].
    pub fn revive(&self, framework: FrameworkId, roles: &[Role]) -> Result<(), FrameworkError> {
        call_framework(&self.shared, framework, |state| state.revive(roles))
    }
}

fn call_framework(
    shared: &Shared,
    id: FrameworkId,
    edit: impl Fn(&mut FrameworkState) -> Result<(), FrameworkError>,
) -> Result<(), FrameworkError> {
    let unknown = || Err(FrameworkError::Unknown(id));
    shared
        .swap_framework(id, |state| {
            if state.is_registered() {
                edit(state)
            } else {
                unknown()
            }
        })
        .unwrap_or_else(unknown)?;
    shared.frameworks.mark_dirty(id.slot);
    shared.stream.driver.notify_after_fence();
    Ok(())
}
