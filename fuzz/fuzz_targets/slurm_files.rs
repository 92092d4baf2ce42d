#![no_main]

libfuzzer_sys::fuzz_target!(|rows: &str| apportion_fuzz::slurm_files::run(rows));
