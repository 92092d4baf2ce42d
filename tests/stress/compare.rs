//! Comparing results, starting from one that format version 1 wrote.

use serde_json::{Value, json};

use super::{Scratch, assert_mentions, number, stress};

const VERSION_1: &str = include_str!("result-v1.json");

fn against_version_1(edit: impl FnOnce(&mut Value)) -> Scratch {
    let mut new: Value = serde_json::from_str(VERSION_1).unwrap();
    edit(&mut new);
    Scratch::with(&[("old", VERSION_1), ("new", &new.to_string())])
}

fn scaled(key: &str, factor: f64) -> Scratch {
    against_version_1(|new| new[key] = json!((number(new, key) * factor) as u64))
}

#[test]
fn a_version_1_result_compares_with_a_fresh_one() {
    let fresh = stress("--workload cycle --agents 100 --frameworks 2 --rounds 3 --repeat 2");
    let output = against_version_1(|new| *new = fresh).run("compare old new", 0);
    assert_mentions(&output, &["offers_per_second", "round_ms.p99", "%"]);
}

#[test]
fn only_a_change_for_the_worse_past_the_threshold_fails() {
    let slower = scaled("offers_per_second", 0.8);
    assert_mentions(
        &slower.run("compare old new --threshold 10", 1),
        &["-20.0%", "REGRESSION"],
    );
    assert_mentions(
        &slower.run("compare old new --threshold 25%", 0),
        &["No regression"],
    );
    assert_mentions(&slower.run("compare old new", 0), &["worse"]);
    assert_mentions(
        &slower.run("compare new old --threshold 10", 0),
        &["+25.0%", "better"],
    );
    scaled("peak_rss_bytes", 1.5).run("compare old new --threshold 10", 1);
    against_version_1(|new| new["violations"] = json!(1)).run("compare old new --threshold 10", 1);
}

#[test]
fn results_that_cannot_be_compared_are_refused() {
    let cases = [
        ("workload", json!("churn"), "different workloads"),
        ("agents", json!(7), "different workloads"),
        ("format_version", json!(2), "format version 2"),
        ("offers", json!("many"), "new: this is not what"),
        ("runs", json!([]), "no runs"),
    ];
    for (key, value, cause) in cases {
        assert_mentions(
            &against_version_1(|new| new[key] = value).run("compare old new", 2),
            &[cause],
        );
    }
    assert_mentions(
        &against_version_1(|_| ()).run("compare old new --threshold NaN", 2),
        &["threshold"],
    );
}

#[test]
fn sweeps_compare_run_by_run() {
    let sweep = stress("--workload add --agents 10,20 --rounds 1").to_string();
    let output = Scratch::with(&[("sweep", &sweep)]).run("compare sweep sweep --threshold 0", 0);
    assert_eq!(output.matches("register_all_ms").count(), 2);
}
