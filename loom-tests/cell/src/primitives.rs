//! What the cell imports, for a model with one writer.

use std::any::Any;
use std::cell::RefCell;
use std::convert::Infallible;
use std::rc::Rc;
pub(crate) use std::sync::Arc;

pub(crate) use crossbeam_epoch::pin as pin_collector;
pub(crate) use loom::sync::atomic;

/// Checks after every swap, so that a few swaps reach reuse.
pub(crate) const RETIRED_PER_CHECK: u64 = 1;

std::thread_local!(static LOCAL: RefCell<Option<Rc<dyn Any>>> = RefCell::default());

/// The writer's thread-local. loom drops a thread's own in random order, and crossbeam already has
/// one, so a second would make the runs of a model differ.
pub(crate) struct Local<T>(pub(crate) fn() -> T);

impl<T: Any> Local<T> {
    pub(crate) fn try_with<Out>(&self, with: impl FnOnce(&T) -> Out) -> Result<Out, Infallible> {
        let value = LOCAL.take().unwrap_or_else(|| Rc::new(self.0()));
        LOCAL.set(Some(Rc::clone(&value)));
        Ok(with(value.downcast_ref().unwrap()))
    }
}

pub(crate) fn drop_local() {
    drop(LOCAL.take());
}

macro_rules! local {
    (static $name:ident: $type:ty = $first:expr) => {
        static $name: crate::primitives::Local<$type> = crate::primitives::Local(|| $first);
    };
}
pub(crate) use local as thread_local;

pub(crate) fn prefetch_to_write<T>(_: *const T) {}
