//! Reading frameworks.

use std::sync::OnceLock;

use crate::agent::FrameworkId;
use crate::framework::{FrameworkSpec, FrameworkState, FrameworkStatus};
use crate::resources::Role;
use crate::runtime::allocator::Allocator;
use crate::sync::pin;

/// One framework at one instant.
#[derive(Debug, Clone)]
pub struct FrameworkSnapshot {
    pub(super) state: FrameworkState,
    spec: OnceLock<Option<Box<FrameworkSpec>>>,
}

impl FrameworkSnapshot {
    fn of(state: &FrameworkState) -> Option<Self> {
        (state.status != FrameworkStatus::Removed).then(|| Self {
            state: state.clone(),
            spec: OnceLock::new(),
        })
    }

    /// Its handle.
    pub fn id(&self) -> FrameworkId {
        self.state.id
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.state.name
    }

    /// Its description, or `None` if it is known only from agents' usage.
    ///
    /// It says what is suppressed now, so updating the framework with it changes nothing.
    pub fn spec(&self) -> Option<&FrameworkSpec> {
        self.spec
            .get_or_init(|| self.state.current_spec().map(Box::new))
            .as_deref()
    }

    /// Whether it is registered and activated.
    pub fn is_active(&self) -> bool {
        self.state.status == FrameworkStatus::Active
    }

    /// The roles that it has suppressed now.
    pub fn suppressed(&self) -> impl Iterator<Item = &Role> {
        self.state.suppressed()
    }
}

impl Allocator {
    /// Reads a framework. Lock-free.
    pub fn framework(&self, framework: FrameworkId) -> Option<FrameworkSnapshot> {
        self.shared
            .framework(framework, &pin())
            .and_then(FrameworkSnapshot::of)
    }

    /// Reads every framework, the unknown ones included, as [`Self::agents`] does. Lock-free.
    pub fn frameworks(&self) -> impl Iterator<Item = FrameworkSnapshot> {
        let read = |slot| {
            self.shared
                .frameworks
                .load(slot, &pin())
                .map(FrameworkSnapshot::of)
        };
        (0..).map_while(read).flatten()
    }
}
