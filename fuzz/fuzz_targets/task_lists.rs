#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| apportion_fuzz::task_lists::run(text));
