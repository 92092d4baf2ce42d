//! A policy file that parses is one that an allocator takes.

use crate::files::policy::PolicyFile;
use apportion::{Allocator, Config};

pub fn run(text: &str) {
    let Ok(policy) = text.parse::<PolicyFile>() else {
        return;
    };
    let config = policy.configure(Config::default().threads(1));
    let (allocator, _events) = Allocator::new(config).unwrap();
    policy.apply(&allocator).unwrap();
}
