//! The decisions of the real Mesos allocator, in tests/conformance.

use std::fs;
use std::path::{Path, PathBuf};

use crate::replay::Scenario;
use serde_json::Value;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance")
}

fn scenarios() -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let families = list(folder()).filter(|path| path.is_dir());
    let files: Vec<_> = families.flat_map(list).collect();
    assert!(files.len() >= 168, "found only {} recordings", files.len());
    files
}

fn replay(text: &str, threads: usize) -> Result<String, String> {
    let outcome = (text.parse::<Scenario>()).and_then(|it| it.replay(threads, |_| {}));
    outcome.map_err(|error| error.to_string())
}

fn assert_all_pass(threads: usize) {
    let files = scenarios().into_iter();
    let failures: Vec<String> = (files.chain([folder().join("resources.jsonl")]))
        .filter_map(|path| {
            let text = fs::read_to_string(&path).unwrap();
            match replay(&text, threads) {
                Ok(recorded) if recorded == text => None,
                Ok(_) => Some(format!("{}: a line expects nothing", path.display())),
                Err(error) => Some(format!("{}: {error}", path.display())),
            }
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_recording_and_vector_passes_on_one_thread() {
    assert_all_pass(1);
}

#[test]
fn every_recording_and_vector_passes_on_four_threads() {
    assert_all_pass(4);
}

fn lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    text.lines().map(parse).collect()
}

/// The expectations without their bags, whose entries may come in any order.
fn labels(text: &str) -> Vec<Value> {
    let mut lines = lines(text);
    let rounds = lines.iter_mut().filter_map(|line| line.get_mut("expect"));
    for offer in rounds.flat_map(|offers| offers.as_array_mut().unwrap()) {
        offer["resources"].take();
    }
    lines
}

#[test]
fn recording_a_stripped_scenario_gives_mesos_labels_back() {
    for path in scenarios() {
        let original = fs::read_to_string(&path).unwrap();
        let strip = |mut line: Value| {
            let fields = line.as_object_mut().unwrap();
            fields.retain(|key, _| !key.starts_with("expect"));
            format!("{line}\n")
        };
        let stripped: String = lines(&original).into_iter().map(strip).collect();
        let recorded = replay(&stripped, 1).unwrap();
        assert_eq!(labels(&recorded), labels(&original), "{}", path.display());
        assert_eq!(replay(&recorded, 1).as_ref(), Ok(&recorded));
    }
}
