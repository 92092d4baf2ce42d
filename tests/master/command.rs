//! The real binary.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

use super::abuse::{stalled, unfinished_body};
use super::harness::{Client, eventually, spawn};
use super::http::PATIENCE;
use super::messages::{bag, envelope, id, launch, reserved, resources, task, with};
use super::process::Process;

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
    // Without a limit on stopping, this call would hold the master for the 30 s that its body has.
    let _unfinished = stalled(master, 1, &unfinished_body());
    let mut shell = std::process::Command::new("sh");
    let kill = shell.args(["-c", &format!("kill -TERM {}", process.0.id())]);
    assert!(kill.status().unwrap().success());
    let signalled = Instant::now();
    assert_eq!(scheduler.rest(), [""; 0]);
    eventually("it exits", || process.0.try_wait().unwrap().is_some());
    assert_eq!(process.0.wait().unwrap().code(), Some(0));
    assert!(signalled.elapsed() < Duration::from_secs(20));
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

#[test]
fn an_accept_may_reserve_three_hundred_times() {
    let (_process, master) = spawn(&["--agents", "1"]);
    let mut scheduler = master.subscribe(json!({"role": "db"}));
    let reserve = |number: u32| {
        let operation = envelope("RESERVE", json!({"resources": reserved("mem:1", "db")}));
        with(operation, json!({"id": id(&number.to_string())}))
    };
    let offer = scheduler.offer();
    scheduler.accept(&offer, &Vec::from_iter((0..300).map(reserve)));
    assert_eq!(
        master.get("/slaves")["slaves"][0]["reserved_resources"]["db"]["mem"],
        300
    );
}

#[test]
fn a_nested_quota_from_the_policy_file_can_be_changed() {
    let policy = tempfile::NamedTempFile::new().unwrap();
    fs::write(&policy, "[quota.\"eng/web\"]\nlimits = \"cpus:2\"\n").unwrap();
    let (_process, master) = spawn(&["--policy", policy.path().to_str().unwrap()]);
    let configs = json!([{"role": "eng/web", "limits": {"cpus": {"value": 3.0}}}]);
    master.write("UPDATE_QUOTA", json!({"quota_configs": configs}), 200);
    assert_eq!(master.read("GET_QUOTA")["status"]["configs"], configs);
}

#[test]
fn the_log_is_plain_text_and_names_a_refused_request() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let mut command = Process::command(env!("CARGO_BIN_EXE_apportion"), &[]);
    command
        .env("APPORTION_LOG", "debug")
        .stderr(log.reopen().unwrap());
    let (_process, address) = Process::start(command).unwrap();
    assert_eq!(
        Client(address).request(("PUT", "/nowhere"), &[], "").status,
        404
    );
    let text = fs::read_to_string(&log).unwrap();
    assert!(
        text.contains("PUT /nowhere") && !text.contains('\x1b'),
        "{text}"
    );
}

#[test]
fn tasks_of_a_cluster_file_keep_their_ids_and_their_framework_its_name() {
    let dump = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/mesos-state.json"
    );
    let (_process, master) = spawn(&["--cluster", dump]);
    assert_eq!(master.get("/state")["frameworks"][0]["name"], "front");
    let mut scheduler = master.subscribe(json!({"id": id("F0")}));
    assert_eq!(scheduler.reconcile("t0")["state"], "TASK_RUNNING");
    scheduler.call("KILL", json!({"task_id": id("t0")}));
    scheduler.expect("t0", "TASK_KILLED");
    assert_eq!(master.metric("master/cpus_used"), 0.6);
}

#[test]
fn the_fault_domains_of_a_cluster_file_reach_offers_before_and_after_a_failover() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let domain = json!({"fault_domain": {"region": {"name": "eu"}, "zone": {"name": "eu-1"}}});
    let agent =
        json!({"id": "a", "hostname": "a", "resources": {"cpus": 1, "mem": 64}, "domain": domain});
    fs::write(&file, json!({"slaves": [agent]}).to_string()).unwrap();
    let (_process, master) = spawn(&["--cluster", file.path().to_str().unwrap()]);
    assert_eq!(master.subscribe(json!({})).offer()["domain"], domain);
    master.simulate("failover");
    assert_eq!(master.subscribe(json!({})).offer()["domain"], domain);
}

#[test]
fn a_column_of_the_cluster_file_can_be_given_its_unit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "hostname,cpus,capacity\na,8,64\n").unwrap();
    let (path, column) = (file.path().to_str().unwrap(), "mem=capacity:GiB");
    let (_process, master) = spawn(&["--cluster", path, "--column", column]);
    assert_eq!(master.metric("master/mem_total"), 65536.0);
    assert_refused(
        &["--listen", "127.0.0.1:0", "--column", column],
        "--cluster",
    );
}
