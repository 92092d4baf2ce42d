#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| apportion_fuzz::kubernetes_yaml::run(text));
