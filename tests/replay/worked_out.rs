//! The scenarios in tests/scenarios, whose outcomes were worked out from the rules and not recorded.

use std::fs;
use std::path::Path;

use super::run;

fn assert_all_pass(folder: &str, at_least: usize) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/scenarios")
        .join(folder);
    let files = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<_> = files.map(|path| path.display().to_string()).collect();
    assert!(files.len() >= at_least, "{files:?}");
    for threads in ["--threads=1", "--threads=4"] {
        let arguments: Vec<&str> = files.iter().map(String::as_str).chain([threads]).collect();
        let run = run(&arguments, "");
        // Nothing else is printed, so no line lacks its expectation.
        assert_eq!(
            run.out,
            format!("{0} of {0} passed\n", files.len()),
            "{}",
            run.errors
        );
    }
}

#[test]
fn mended_faults_stay_mended() {
    assert_all_pass("faults", 4);
}

#[test]
fn requests_are_served_by_their_rules() {
    assert_all_pass("requests", 10);
}

#[test]
fn a_full_cluster_is_shared_by_its_rules() {
    assert_all_pass("contention", 23);
}
