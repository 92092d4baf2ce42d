//! The real binary.

use std::collections::BTreeSet;
use std::fs;
use std::time::Instant;

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

use crate::harness::{Client, eventually};
use crate::http::PATIENCE;
use crate::messages::{bag, launch, resources, task};
use crate::process::Process;

fn spawn(arguments: &[&str]) -> (Process, Client) {
    let (process, address) = Process::spawn(arguments).unwrap();
    (process, Client(address))
}

fn inspect(text: String) -> Value {
    let mut command = cargo_bin_cmd!("apportion");
    let run = command
        .args(["inspect", "--json", "-"])
        .write_stdin(text)
        .assert()
        .success();
    serde_json::from_slice(&run.get_output().stdout).unwrap()
}

#[track_caller]
fn assert_refused(arguments: &[&str], cause: &str) -> String {
    let mut command = cargo_bin_cmd!("apportion");
    let run = command
        .arg("master")
        .args(arguments)
        .timeout(PATIENCE)
        .assert()
        .code(2)
        .stdout("");
    let said = String::from_utf8_lossy(&run.get_output().stderr).into_owned();
    assert!(said.contains(cause), "{said}");
    said
}

#[test]
fn a_framework_subscribes_launches_sees_its_task_finish_and_tears_down() {
    let (_process, master) = spawn(&["--agents", "1", "--task-duration", "50ms"]);
    let mut scheduler = master.subscribe(json!({}));
    let offer = scheduler.offer();
    assert_eq!(
        resources(&offer["resources"]),
        bag("cpus:24;mem:4096;disk:4096;ports:[31000-32000]")
    );
    scheduler.accept(&offer, &[launch([task("t", &offer, "cpus:1;mem:32")])]);
    scheduler.expect("t", "TASK_RUNNING");
    scheduler.expect("t", "TASK_FINISHED");
    scheduler.call("TEARDOWN", Value::Null);
    assert!(scheduler.rest().iter().all(|kind| kind == "OFFER"));
    assert_eq!(master.metric("master/tasks_finished"), 1.0);
    assert_eq!(
        master.metric("allocator/mesos/resources/cpus/offered_or_allocated"),
        0.0
    );
}

#[cfg(unix)]
#[test]
fn sigterm_ends_the_streams_and_then_the_master() {
    let (mut process, master) = spawn(&["--agents", "0"]);
    let mut scheduler = master.subscribe(json!({}));
    let mut shell = std::process::Command::new("sh");
    let kill = shell.args(["-c", &format!("kill -TERM {}", process.0.id())]);
    assert!(kill.status().unwrap().success());
    assert_eq!(scheduler.rest(), [""; 0]);
    eventually("it exits", || process.0.try_wait().unwrap().is_some());
    assert_eq!(process.0.wait().unwrap().code(), Some(0));
}

#[test]
fn an_address_beyond_loopback_is_refused_before_it_is_bound() {
    // No machine has this address, so an attempt to bind it would fail with another message.
    assert_refused(&["--listen", "192.0.2.1:0"], "needs credentials");
}

#[test]
fn bad_settings_are_refused_with_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("file");
    let path = file.to_str().unwrap();
    let refused =
        |flag, value, cause| assert_refused(&["--listen", "127.0.0.1:0", flag, value], cause);
    refused("--heartbeat", "0s", "heartbeat");
    refused("--churn", "NaN", "churn");
    refused("--agents", "2000001", "--agents");
    refused("--task-duration", "soon", "--task-duration");
    refused("--cluster", path, path);
    fs::write(
        &file,
        r#"{"credentials": [{"principal": "ops", "secret": 31415926}]}"#,
    )
    .unwrap();
    assert!(!refused("--credentials", path, "line 1").contains("31415926"));
    fs::write(&file, r#"{"credentials": []}"#).unwrap();
    refused("--credentials", path, "no credentials");
    refused("--policy", path, path);
}

#[test]
fn inspect_reads_the_state_back_with_the_totals_of_the_cluster_file() {
    for file in [
        "mesos-state.json",
        "mesos-get-state.json",
        "nodes.csv",
        "kubernetes-nodes.json",
    ] {
        let path = format!("{}/tests/fixtures/{file}", env!("CARGO_MANIFEST_DIR"));
        let (_process, master) = spawn(&["--cluster", &path]);
        let given = inspect(fs::read_to_string(&path).unwrap());
        for dump in [
            master.text("/state"),
            master.operate("GET_STATE", Value::Null).body,
        ] {
            let read_back = inspect(dump);
            for key in [
                "agents",
                "inactive_agents",
                "total",
                "used",
                "running_tasks",
            ] {
                assert!(!given[key].is_null(), "{key}");
                assert_eq!(read_back[key], given[key], "{key} of {file}");
            }
        }
    }
}

#[test]
fn a_cluster_file_is_repeated_and_a_policy_file_applied() {
    let policy = tempfile::NamedTempFile::new().unwrap();
    fs::write(&policy, "[weights]\nweb = 3\n").unwrap();
    let nodes = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/nodes.csv");
    let policy = policy.path().to_str().unwrap();
    let (_process, master) = spawn(&["--cluster", nodes, "--agents", "50", "--policy", policy]);
    assert_eq!(master.metric("master/slaves_connected"), 50.0);
    assert_eq!(
        master.read("GET_WEIGHTS")["weight_infos"],
        json!([{"role": "web", "weight": 3.0}])
    );
}

#[test]
fn under_churn_a_framework_meets_rescinds_estimates_and_agents_that_leave_and_return() {
    let (_process, master) = spawn(&["--agents", "20", "--churn", "50"]);
    let mut scheduler =
        master.subscribe(json!({"capabilities": [{"type": "REVOCABLE_RESOURCES"}]}));
    let (mut seen, mut left, began) = (BTreeSet::new(), Vec::new(), Instant::now());
    while seen.len() < 3 {
        assert!(began.elapsed() < PATIENCE, "only {seen:?}");
        let event: Value =
            serde_json::from_str(&scheduler.stream.record().unwrap().unwrap()).unwrap();
        left.extend(
            event
                .get("failure")
                .map(|failure| failure["agent_id"].clone()),
        );
        seen.extend(event.get("rescind").map(|_| "a rescind"));
        for offer in event["offers"]["offers"].as_array().into_iter().flatten() {
            seen.extend(left.contains(&offer["agent_id"]).then_some("a return"));
            seen.extend(
                resources(&offer["resources"])
                    .has_revocable()
                    .then_some("an estimate"),
            );
        }
    }
}
