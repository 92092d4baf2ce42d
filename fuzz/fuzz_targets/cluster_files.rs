//! Any text as a cluster.
#![no_main]

use apportion_fuzz::check_cluster;

libfuzzer_sys::fuzz_target!(|text: &str| {
    text.parse().iter().for_each(check_cluster);
});
