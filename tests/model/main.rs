//! The allocator, held against plain serial models of its rules.
//!
//! `APPORTION_SEEDS=5000 cargo test --test model` tries that many seeds in each test, and a tenth
//! or less of that where one seed is slow. `APPORTION_SEED=17` repeats one.

mod agreement;
mod asking;
mod brute_force;
mod calls;
mod clusters;
mod dice;
mod explain;
mod generate;
mod linearizable;
mod real;
#[cfg(feature = "serde")]
mod recordings;
mod requests;
mod rules;
mod seeds;
