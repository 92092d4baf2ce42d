#![no_main]

libfuzzer_sys::fuzz_target!(|jobs: Vec<[(i16, u8); 18]>| apportion_fuzz::workload_files::run(jobs));
