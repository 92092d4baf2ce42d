#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| apportion_fuzz::cluster_files::run(text));
