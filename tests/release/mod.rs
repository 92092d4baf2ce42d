//! What was released keeps working: its files still open, and its flags, JSON keys and routes stay.
//!
//! Each folder here is named after the release whose binary wrote or checked its files. Never write
//! those files again; a later release adds its own folder.

#[cfg(feature = "master")]
mod routes;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use crate::files::policy::PolicyFile;
use apportion::{Allocator, Config, Placement};
use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::Value;

const RELEASES: [&str; 2] = ["e0f2d74", "eb138a8"];

fn file(release: &str, name: &str) -> PathBuf {
    [
        env!("CARGO_MANIFEST_DIR"),
        "tests",
        "release",
        release,
        name,
    ]
    .iter()
    .collect()
}

fn read(release: &str, name: &str) -> String {
    std::fs::read_to_string(file(release, name)).unwrap()
}

/// Each line of every release's file of this name, with its release.
fn lines(name: &str) -> Vec<(&'static str, String)> {
    let mut all = Vec::new();
    for release in RELEASES {
        all.extend(
            read(release, name)
                .lines()
                .map(|line| (release, line.to_owned())),
        );
    }
    all
}

/// The output of a command that must succeed.
fn run(release: &str, arguments: &str) -> String {
    let mut command = cargo_bin_cmd!("apportion");
    let finished = command
        .current_dir(file(release, ""))
        .args(arguments.split(' '))
        .assert()
        .success();
    String::from_utf8(finished.get_output().stdout.clone()).unwrap()
}

/// Each key in `value` as a path, and each leaf's path with its type. An array's items share a path.
fn keys(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    found.insert(path.to_owned());
    let kind = match value {
        Value::Object(members) => {
            return members
                .iter()
                .for_each(|(key, member)| keys(member, &format!("{path}.{key}"), found));
        }
        Value::Array(items) => {
            return items
                .iter()
                .for_each(|item| keys(item, &format!("{path}[]"), found));
        }
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
    };
    found.insert(format!("{path}: {kind}"));
}

fn lost_keys(released: &Value, current: &Value) -> Vec<String> {
    let [released, current] = [released, current].map(|value| {
        let mut found = BTreeSet::new();
        keys(value, "", &mut found);
        found
    });
    released.difference(&current).cloned().collect()
}

#[test]
fn a_key_that_is_gone_or_has_another_type_is_noticed() {
    let released = serde_json::json!({"a": [{"b": 1, "c": 2}]});
    let current = serde_json::json!({"a": [{"b": "1"}], "new": 1});
    assert_eq!(
        lost_keys(&released, &current),
        [".a[].b: number", ".a[].c", ".a[].c: number"]
    );
}

#[test]
fn its_flags_remain() {
    for (release, line) in lines("flags.txt") {
        let (command, flags) = line.split_once(' ').unwrap();
        if command == "master" && !cfg!(feature = "master") {
            continue;
        }
        let help = run(release, &format!("{command} --help"));
        let listed: Vec<_> = help
            .lines()
            .filter_map(|line| line.split_whitespace().next())
            .collect();
        for flag in flags.split(' ') {
            assert!(listed.contains(&flag), "{command} {flag}");
        }
    }
    for workload in
        "churn hotspot cycle quota hierarchy filters launch idle add failover".split(' ')
    {
        run(
            RELEASES[0],
            &format!("stress --workload {workload} --agents 8 --frameworks 2 --rounds 1"),
        );
    }
}

/// `commands.txt` has each output's file, and the command that wrote it.
#[test]
fn its_json_keys_remain() {
    // In these runs threads race, so a figure may have no sample and only its own key is sure.
    let raced = ["churn.json", "latency.json", "failover.json"];
    let is_nested = |key: &String| key[1..].contains(['.', '[', ':']);
    for (release, line) in lines("commands.txt") {
        let (name, command) = line.split_once(' ').unwrap();
        let [released, current] = [read(release, name), run(release, command)]
            .map(|text| serde_json::from_str(&text).unwrap());
        let mut lost = lost_keys(&released, &current);
        lost.retain(|key| !(raced.contains(&name) && is_nested(key)));
        // A run may have nothing to note.
        lost.retain(|key| !key.contains(".notes[]"));
        assert_eq!(lost, [""; 0], "{command}");
    }
}

#[test]
fn its_results_open() {
    for (release, line) in lines("commands.txt") {
        if !line.contains(" stress ") {
            continue;
        }
        let (name, _) = line.split_once(' ').unwrap();
        let compared = run(release, &format!("compare {name} {name} --threshold 0"));
        assert!(compared.contains("agents"), "{name}: {compared}");
    }
}

#[test]
fn its_scenario_passes_and_needs_nothing_more_recorded() {
    for release in RELEASES {
        let text = read(release, "scenario.jsonl");
        let scenario: crate::replay::Scenario = text.parse().unwrap();
        assert_eq!(scenario.replay(2, |_| {}).unwrap(), text);
    }
}

#[test]
fn its_policy_opens_whole() {
    let policy = PolicyFile::read(&file("e0f2d74", "policy.toml")).unwrap();
    let config = policy.configure(Config::default());
    let settings = format!("{config:?}");
    for setting in [
        "agent_order: ByName",
        "allocation_interval: 2s",
        "\"prod/web\"",
        "zone: \"eu-1\"",
        "\"gpus\"",
        "filter_gpu_resources: false",
        "max_backlog: 5000",
        "disk",
        "offer_timeout: Some(30s)",
        "recovery_factor: 0.5",
        "recovery_timeout: 60s",
    ] {
        assert!(settings.contains(setting), "{setting} is not in {settings}");
    }
    let (allocator, _events) = Allocator::new(config).unwrap();
    policy.apply(&allocator).unwrap();
    assert_eq!(allocator.weights()["prod/web"], 1.5);
    let quota = &allocator.quotas()["prod"];
    assert_eq!(quota.guarantees().to_string(), "cpus:100;mem:16000");
    assert_eq!(quota.limits().to_string(), "cpus:180;mem:30720");
}

#[test]
fn its_settings_for_requests_open() {
    let policy = PolicyFile::read(&file("eb138a8", "policy.toml")).unwrap();
    let read = policy.configure(Config::default());
    let expected = Config::default()
        .placement(Placement::LeastStranded)
        .back_off(Duration::from_secs(10))
        .save_up_after(Duration::from_secs(120));
    assert_eq!(format!("{read:?}"), format!("{expected:?}"));
}

#[test]
fn its_stored_policy_is_restored_whole() {
    let stored = read("eb138a8", "stored-policy.json");
    let (allocator, _events) = Allocator::new(Config::default()).unwrap();
    allocator
        .restore_policy(&serde_json::from_str(&stored).unwrap())
        .unwrap();
    assert_eq!(allocator.weights()["prod/web"], 1.5);
    assert_eq!(
        allocator.quotas()["prod"].limits().to_string(),
        "cpus:180.5;fpgas:0"
    );
    let stored_again = serde_json::to_value(allocator.policy()).unwrap();
    assert_eq!(
        stored_again,
        serde_json::from_str::<Value>(&stored).unwrap()
    );
}
