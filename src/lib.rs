//! A lock-free, parallel resource allocator.
