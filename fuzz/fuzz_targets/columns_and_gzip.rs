#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| apportion_fuzz::columns_and_gzip::run(bytes));
