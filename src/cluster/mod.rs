//! Readers of cluster files and task lists. They give plain data, independent of any allocator.

mod error;
mod input;

pub use error::ReadError;
pub use input::read_text;
