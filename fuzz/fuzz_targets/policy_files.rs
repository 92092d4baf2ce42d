//! A policy file that parses is one that an allocator takes.
#![no_main]

use apportion::policy_file::PolicyFile;
use apportion::{Allocator, Config};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(policy) = text.parse::<PolicyFile>() else {
        return;
    };
    let config = policy.configure(Config::default().threads(1));
    let (allocator, _events) = Allocator::new(config).unwrap();
    policy.apply(&allocator).unwrap();
});
