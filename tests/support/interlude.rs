//! Running a test's code between a round's plan and its commit.

use std::sync::{Arc, Mutex};

use apportion::{Allocator, Config};

use super::Rig;

type Step = Box<dyn FnOnce() + Send>;

#[derive(Clone, Default)]
pub(crate) struct Interlude(Arc<Mutex<Option<Step>>>);

impl Interlude {
    /// Has the next round that plans a grant run `step` before it commits.
    pub(crate) fn set(
        &self,
        allocator: &Allocator,
        step: impl FnOnce(&Allocator) + Send + 'static,
    ) {
        let allocator = allocator.clone();
        *self.0.lock().unwrap() = Some(Box::new(move || step(&allocator)));
    }

    /// Runs the step, unless it has run already.
    pub(crate) fn play(&self) {
        let step = self.0.lock().unwrap().take();
        if let Some(step) = step {
            step();
        }
    }
}

impl Rig {
    pub(crate) fn interruptible(config: Config) -> (Self, Interlude) {
        let interlude = Interlude::default();
        let probe = interlude.clone();
        (
            Self::with(config.before_commit(move || probe.play())),
            interlude,
        )
    }
}
