#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| apportion_fuzz::policy_files::run(text));
