//! Cluster files, through the library and through `apportion inspect`.

mod inputs;
mod mesos;
mod sheets;
mod task_lists;

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::Stdio;

use crate::files::agent::{Agent, GPU_MODEL};
use crate::files::{Cluster, Columns};
use apportion::{Allocator, Config, Domain, Resources};
use assert_cmd::cargo::{cargo_bin, cargo_bin_cmd};
use serde_json::{Value, json};

const RACKS: &str = include_str!("../fixtures/racks.csv");

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "fixtures", name]
        .iter()
        .collect()
}

fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

fn cluster(text: impl ToString) -> Cluster {
    text.to_string().parse().unwrap()
}

fn inspect(input: impl Into<Vec<u8>>) -> Value {
    let run = cargo_bin_cmd!("apportion")
        .args(["inspect", "-", "--json"])
        .write_stdin(input)
        .assert();
    serde_json::from_slice(&run.success().stderr("").get_output().stdout).unwrap()
}

#[track_caller]
fn assert_noted(cluster: &Cluster, reason: &str, place: &str) {
    let notes = cluster.notes();
    assert!(
        notes
            .iter()
            .any(|note| note.contains(reason) && note.contains(place)),
        "{notes:#?}"
    );
}

#[track_caller]
fn assert_refused(text: impl ToString, parts: &[&str]) {
    let message = text.to_string().parse::<Cluster>().unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn each_format_is_told_by_content_and_added_up() {
    for (file, format, agents, [cpus, mem, disk, gpus]) in [
        (
            "nodes.csv",
            "node-sheet",
            4,
            [193.5, 1_576_960.0, 0.0, 14.0],
        ),
        (
            "racks.csv",
            "node-sheet",
            13,
            [287.25, 3_801_600.0, 9_226_240.0, 16.0],
        ),
        (
            "mesos-state.json",
            "mesos-state",
            2,
            [12.0, 24_576.0, 1000.0, 1.0],
        ),
        (
            "mesos-get-state.json",
            "mesos-operator",
            1,
            [8.0, 4096.0, 100.0, 0.0],
        ),
        (
            "kubernetes-nodes.json",
            "kubernetes-nodes",
            3,
            [13.5, 19_385.0, 11_444.0, 2.0],
        ),
    ] {
        let summary = inspect(std::fs::read(fixture(file)).unwrap());
        assert_eq!(
            (&summary["format"], &summary["agents"]),
            (&json!(format), &json!(agents))
        );
        let total =
            ["cpus", "mem", "disk", "gpus"].map(|name| summary["total"][name].as_f64().unwrap());
        assert_eq!(total, [cpus, mem, disk, gpus], "{file}");
    }
}

#[test]
fn the_report_is_for_people() {
    let expected = "\
Format      node-sheet
Agents      4
Total       cpus 193.5, gpus 14, mem 1576960 MB
GPU model   T4: gpus 6, agents 2
GPU model   V100: gpus 8, agents 1
";
    cargo_bin_cmd!("apportion")
        .arg("inspect")
        .arg(fixture("nodes.csv"))
        .assert()
        .success()
        .stdout(expected);
}

#[test]
fn bad_input_gets_status_2_and_a_message() {
    for (file, input, cause) in [
        ("no-such-file.csv", &b""[..], "no-such-file.csv: "),
        ("-", b"", "standard input: the file is empty"),
        (
            "-",
            b"hostname,cpus\nm\xfcnchen,4\n",
            "line 2: this is not UTF-8",
        ),
        ("-", include_bytes!("../fixtures/pods.csv"), "task list"),
    ] {
        let run = cargo_bin_cmd!("apportion")
            .args(["inspect", file])
            .write_stdin(input)
            .assert();
        let message =
            String::from_utf8(run.code(2).stdout("").get_output().stderr.clone()).unwrap();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    for args in [
        ["inspect", fixture("nodes.csv").to_str().unwrap()],
        ["completions", "bash"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(cargo_bin!("apportion"));
        let output = command
            .args(args)
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}

#[test]
fn completions_know_the_subcommands() {
    let output = cargo_bin_cmd!("apportion")
        .args(["completions", "fish"])
        .output()
        .unwrap();
    assert!(
        String::from_utf8(output.stdout)
            .unwrap()
            .contains("inspect")
    );
}

#[test]
fn byte_order_marks_and_utf16_change_nothing() {
    for text in [RACKS, include_str!("../fixtures/mesos-state.json")] {
        let marked = format!("\u{feff}{text}");
        let utf16 =
            |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let clean = inspect(text);
        for bytes in [
            marked.clone().into_bytes(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ] {
            assert_eq!(inspect(bytes), clean);
        }
    }
}

#[test]
fn cordoned_and_unready_nodes_count_but_are_inactive() {
    let read = Columns::default()
        .read_cluster(&fixture("kubernetes-nodes.json"))
        .unwrap();
    assert_eq!(
        read.agents()
            .iter()
            .map(Agent::is_active)
            .collect::<Vec<_>>(),
        [true, false, false]
    );
    assert_eq!(
        read.agents()[0].attributes().first(GPU_MODEL),
        Some(&"Tesla-T4".into())
    );
    assert!(read.agents()[0].total().scalar("pods").millis() > 0);
}

#[test]
fn kubernetes_quantities_follow_their_specification() {
    let node = |key: &str, quantity: &str| json!([{"metadata": {"name": "n"}, "status": {"allocatable": {key: quantity}}}]);
    for (key, quantity, total) in [
        ("cpu", "0.1m", "cpus:0.001"),
        ("cpu", "+.5", "cpus:0.5"),
        ("cpu", "250000u", "cpus:0.25"),
        ("cpu", "1k", "cpus:1000"),
        ("cpu", "15E-1", "cpus:1.5"),
        (
            "cpu",
            "1.0000000000000000000000000000000000000001",
            "cpus:1.001",
        ),
        ("memory", "1E", "mem:953674316406"),
        ("memory", "1.5Ei", "mem:1649267441664"),
        ("memory", "2097151999m", "mem:1"),
        ("memory", "129M", "mem:123"),
    ] {
        assert_eq!(
            cluster(node(key, quantity)).agents()[0].total(),
            &bag(total),
            "{quantity}"
        );
    }
    for quantity in [
        "1K",
        "1GB",
        "1gi",
        "1e3Mi",
        "-1",
        "Mi",
        "",
        "1 Gi",
        "1e999999999",
    ] {
        assert_refused(node("memory", quantity), &["item 1 (\"n\")", "\"memory\""]);
    }
}

#[test]
fn repeating_keeps_the_mix_and_ids_distinct() {
    let long = "x".repeat(255);
    let small = cluster(format!("host,cpus\na,1\na-2,2\n{long},3\nb,4"));
    let cpus = |cluster: &Cluster| {
        cluster
            .agents()
            .iter()
            .map(|agent| agent.total().scalar("cpus").millis() / 1000)
            .collect::<Vec<_>>()
    };
    let grown = small.repeated_to(10).unwrap();
    assert_eq!(cpus(&grown), [1, 1, 1, 2, 2, 3, 3, 3, 4, 4]);
    let ids: HashSet<_> = grown.agents().iter().map(Agent::id).collect();
    assert!(
        ids.len() == 10 && ids.iter().all(|id| id.len() <= 255),
        "{ids:?}"
    );
    assert_eq!(cpus(&small.repeated_to(2).unwrap()), [1, 3]);
    assert_eq!(small.repeated_to(4).unwrap().agents(), small.agents());
    assert!(small.repeated_to(usize::MAX).is_err());
    assert!(cluster("{\"slaves\": []}").repeated_to(1).is_err());
}

#[test]
fn each_size_contains_the_smaller_and_keeps_the_mix() {
    let alternating = (0..30).map(|number| format!("n{number},8,{}\n", number % 2));
    let whole = cluster(format!(
        "host,cpus,gpus\n{}",
        alternating.collect::<String>()
    ));
    let mut smaller = Vec::new();
    for size in 1..70 {
        let agents = whole.repeated_to(size).unwrap().agents().to_vec();
        assert!(smaller.iter().all(|agent| agents.contains(agent)), "{size}");
        let with_gpus = agents
            .iter()
            .filter(|agent| agent.total().scalar("gpus").millis() > 0);
        assert!(with_gpus.count().abs_diff(size / 2) <= 1, "{size}");
        smaller = agents;
    }
}

#[test]
fn region_and_zone_labels_give_a_domain() {
    let node = |prefix: &str, region| {
        let labels = json!({format!("{prefix}/region"): region, format!("{prefix}/zone"): "z"});
        json!({"metadata": {"labels": labels}, "status": {"allocatable": {"cpu": "1"}}})
    };
    let (new, old) = (
        "topology.kubernetes.io",
        "failure-domain.beta.kubernetes.io",
    );
    let read = cluster(json!([
        node(new, "west"),
        node(new, "east"),
        node(old, "east")
    ]));
    assert_eq!(read.agents()[0].domain(), Some(&Domain::new("west", "z")));
    assert_eq!(read.domain(), Some(&Domain::new("east", "z")));

    let (plain, _events) = Allocator::new(Config::default()).unwrap();
    plain.add_agent(&read.agents()[0].spec()).unwrap();
    assert!(
        plain
            .add_agent(&read.agents()[1].spec_with_domain())
            .is_err()
    );
}
