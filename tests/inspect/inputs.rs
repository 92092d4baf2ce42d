//! Files as planners hold them: each of `fixtures/inputs`, and others of the same kinds.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

/// Runs `inspect --json` in `fixtures/inputs`. An error is the message.
fn run(arguments: &str, input: impl Into<Vec<u8>>) -> Result<Value, String> {
    let output = cargo_bin_cmd!("apportion")
        .current_dir(fixture("inputs"))
        .args(["inspect", "--json"])
        .args(arguments.split_whitespace())
        .write_stdin(input)
        .output()
        .unwrap();
    match output.status.code() {
        Some(0) => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        Some(2) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("{output:?}"),
    }
}

/// `expected` is like `tasks=5 total/cpus=110`.
#[track_caller]
fn assert_figures(arguments: &str, input: impl Into<Vec<u8>>, expected: &str) -> String {
    let summary = run(arguments, input).unwrap();
    for figure in expected.split_whitespace() {
        let (key, value) = figure.split_once('=').unwrap();
        let found = summary.pointer(&format!("/{key}")).and_then(Value::as_f64);
        assert_eq!(found, value.parse().ok(), "{key} of {arguments}: {summary}");
    }
    summary["notes"].to_string()
}

#[track_caller]
fn assert_message(arguments: &str, input: impl Into<Vec<u8>>, parts: &[&str]) {
    let message = run(arguments, input).unwrap_err();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn each_file_gives_its_totals() {
    let nodes = "agents=5 total/cpus=100 total/mem=409600 total/gpus=20 gpu_models/X10/gpus=20";
    for (arguments, expected) in [
        ("gpu-only-nodes.csv", "agents=5 total/gpus=32"),
        (
            "other-headers-nodes.csv",
            "agents=5 total/cpus=304 total/gpus=21",
        ),
        (
            "node-in-two-partitions.csv",
            "agents=3 total/cpus=88 total/mem=596000",
        ),
        ("nodes.yaml", nodes),
        ("vendor-gpu-key.json", nodes),
        (
            "executor-usage.json",
            "used/cpus=6 used/mem=3072 running_tasks=4",
        ),
        ("--tasks gpu-only-jobs.csv", "tasks=5 total/gpus=16"),
        ("--tasks jobs.csv.gz", "tasks=5 total/gpus=16"),
        (
            "--tasks open-ended-times.csv",
            "tasks=7 total/cpus=146 last_end_seconds=1000",
        ),
        (
            "--tasks submit-and-start.csv",
            "tasks=5 total/cpus=110 total/gpus=27 gangs=1 last_arrival_seconds=240",
        ),
        (
            "--tasks sacct.txt --group-by account",
            "tasks=3 total/cpus=14 total/mem=28288 last_end_seconds=90300 groups/geo=2",
        ),
        (
            "--tasks jobs.swf --group-by user",
            "tasks=5 total/cpus=31 total/mem=56 last_end_seconds=1260 groups/3=1",
        ),
        (
            "--tasks percent-units.csv --column count=inst_num --column cpus=plan_cpu:percent \
             --column mem=plan_mem:GiB --column gpus=plan_gpu:percent",
            "tasks=9 total/cpus=22.5 total/mem=92160 gpus_asked=5.5",
        ),
    ] {
        assert_figures(arguments, "", expected);
    }
}

#[test]
fn an_unlikely_amount_gets_a_note_whose_flag_reads_it() {
    let notes = assert_figures("--tasks gib-without-unit.csv", "", "total/mem=650");
    let flags = [
        "--column mem=memory_request:GiB",
        "--column disk=disk_request:GiB",
    ];
    assert!(flags.iter().all(|flag| notes.contains(flag)), "{notes}");
    let arguments = format!("--tasks gib-without-unit.csv {}", flags.join(" "));
    let notes = assert_figures(&arguments, "", "total/mem=665600 total/disk=1228800");
    assert!(!notes.contains("Very"), "{notes}");
    for (arguments, text, flag) in [
        (
            "-",
            "host,cpus,Memory\na,64,274877906944",
            "mem=Memory:bytes",
        ),
        ("-", "host,cpu\na,64000", "cpus=cpu:milli"),
        (
            "--tasks -",
            "cpu,gpu,duration\n400,50,1",
            "gpus=gpu:percent",
        ),
    ] {
        let notes = assert_figures(arguments, text, "");
        assert!(notes.contains(flag), "{notes}");
    }
}

#[test]
fn a_refusal_lists_the_columns_and_the_flag() {
    let parts = ["line 1:", "\"sim_job_id\"", "\"sim_features\"", "--column"];
    assert_message("--tasks data-row-as-header.csv", "", &parts);
    assert_message("data-row-as-header.csv", "", &parts);
    assert_message(
        "--tasks percent-units.csv",
        "",
        &["\"plan_cpu\"", "--column"],
    );
    assert_message(
        "--tasks -",
        "a,b,c\n1,x,gpu\n2,y,cpu",
        &["line 1:", "--column"],
    );
    for file in ["jobs-as-cluster.csv", "sacct.txt", "jobs.swf"] {
        assert_message(file, "", &["looks like a task list"]);
    }
}

#[test]
fn a_column_flag_is_never_ignored() {
    for (flag, part) in [
        ("mem=memroy", "\"host\", \"CPUS\""),
        ("arrival=CPUS", "no file that can give arrival"),
        ("tasks.mem=MEMORY", "no file"),
        ("ram=MEMORY", "the fields are"),
        ("mem=MEMORY:percent", "GiB"),
        ("mem", "FIELD=HEADER"),
        ("mem=MEMORY --column mem=CPUS", "mean the same"),
    ] {
        assert_message(
            &format!("- --column {flag}"),
            "host,CPUS,MEMORY\na,1,2",
            &[part],
        );
    }
    assert_message(
        "node-in-two-partitions.csv --column mem=MEMORY:GiB",
        "",
        &["fixed meaning"],
    );
    assert_message("nodes.yaml --column mem=memory", "", &["not a sheet"]);
    let text = "mem,ram,cpus\n1,2,3";
    assert_figures(
        "- --column mem=ram:GiB --column cpus=",
        text,
        "total/mem=2048 total/cpus=0",
    );
}

#[test]
fn stress_reads_the_columns_of_both_its_files() {
    let finished = |unit: &str| {
        let arguments = format!(
            "stress --json --threads 1 --cluster ../nodes.csv --tasks - \
             --column cluster.mem=memory_mib:{unit} --column tasks.mem=need:TiB"
        );
        let output = cargo_bin_cmd!("apportion")
            .current_dir(fixture("inputs"))
            .args(arguments.split_whitespace())
            .write_stdin("cpus,need,duration\n1,2,60")
            .output()
            .unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        result["tasks"]["finished"].as_u64()
    };
    assert_eq!([finished("MiB"), finished("GiB")], [Some(0), Some(1)]);
}

#[test]
fn a_format_that_is_not_read_is_named_with_the_way_out() {
    for (text, name, way_out) in [
        (
            "ClusterName=c\nNodeName=n[1-4] CPUs=8 RealMemory=1",
            "slurm.conf",
            "sinfo -N",
        ),
        (
            "PARTITION AVAIL  TIMELIMIT  NODES\nmain up infinite 4",
            "sinfo",
            "sinfo -N",
        ),
        (
            "JobID    NCPUS\n-----    -----\n1    4",
            "sacct",
            "sacct -P",
        ),
        (
            "NAME   STATUS   ROLES   AGE\nn Ready none 1d",
            "kubectl",
            "-o json",
        ),
        ("// saved today\n{\"slaves\":[]}", "line 2: JSON", "remove"),
        ("PK\x03\x04\0\0", "workbook", "CSV"),
    ] {
        assert_message("-", text, &[name, way_out]);
    }
}

#[test]
fn slurm_is_read_in_its_other_layouts() {
    let sacct = std::fs::read_to_string(fixture("inputs/sacct.txt")).unwrap();
    let expected = "tasks=3 total/cpus=14 total/mem=28288 last_end_seconds=90300";
    for text in [
        sacct.replace('|', ","),
        sacct.replace('\n', "|\n"),
        sacct.replace("Elapsed", "Other"),
    ] {
        assert_figures("--tasks -", text, expected);
    }
    let trackable = "JobID|AllocTRES|Submit|Start|End\n\
        7_1|billing=8,cpu=8,gres/gpu:a100=4,gres/gpu=4,mem=1.5G,node=2|2031-02-03T08:00:00|2031-02-03T08:01:00|Unknown\n\
        8|cpu=2|2031-02-03T08:00:00|None|2031-02-03T08:02:00\n\
        9|cpu=1,mem=512M,node=1|2031-02-03T08:00:00|2031-02-03T08:00:00|2031-02-03T08:11:00";
    let expected = "tasks=2 gangs=1 total/cpus=9 total/gpus=4 total/mem=2048 last_end_seconds=660";
    assert!(assert_figures("--tasks -", trackable, expected).contains("never started: line 3"));
    let each_node = "JobID|NCPUS|NNodes|ReqMem|Elapsed\n1|4|2|4Gn|10:00";
    assert_figures(
        "--tasks -",
        each_node,
        "total/mem=8192 last_end_seconds=600",
    );
    let notes = assert_figures("--tasks -", each_node.replace("4Gn", ""), "total/mem=0");
    assert!(
        notes.contains("no memory, since it gives none: line 2"),
        "{notes}"
    );
    let sinfo = "HOSTNAMES|PARTITION|CPUS|GRES\na|x|8|gpu:a100:4(S:0,1),mps:400\na|y|8|gpu:a100:4\nb|x|8|(null)";
    assert_figures("-", sinfo, "agents=2 total/gpus=4 gpu_models/a100/agents=1");
}

#[test]
fn a_workload_file_notes_unknown_jobs_and_names_bad_lines() {
    let job = "1 0 5 300 -1 -1 512 4 600 -1 1 1 1 -1 1 -1 -1 -1\n";
    let unknown = format!("; Note: a, b\n{job}{}", job.replace("300", "-1"));
    let notes = assert_figures("--tasks -", unknown, "tasks=1 total/cpus=4 total/mem=2");
    assert!(notes.contains("unknown: line 3"), "{notes}");
    assert_message(
        "--tasks -",
        format!("{job}\n2 0 5"),
        &["line 3", "18 numbers"],
    );
}

#[test]
fn yaml_is_read_as_a_list_too_and_at_any_size() {
    let node = |number| {
        format!(
            "- kind: Node\n  metadata:\n    name: n{number}\n    labels: {{rack: 07, spot: true, empty: null}}\n  \
             status:\n    allocatable: {{cpu: 2, memory: 1Gi}}\n"
        )
    };
    let listed = format!("apiVersion: v1\nitems:\n{}kind: List\n", node(1) + &node(2));
    assert_eq!(
        cluster(&listed).agents(),
        cluster(node(1) + &node(2)).agents()
    );
    let attributes = cluster(&listed).agents()[0].attributes().to_string();
    assert_eq!(attributes, "empty=; rack=07; spot=true");
    let document = "---\nkind: Node\nstatus: {allocatable: {cpu: 1}}\n";
    assert_eq!(cluster(document.repeat(2000)).agents().len(), 2000);
    assert_refused("kind: Node\nmetadata: [", &["YAML", "line 2"]);
    let level = |at: usize| format!("a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(9));
    let aliases: String = (1..12).map(level).collect();
    assert_refused(format!("kind: Node\na0: &a0 [x]\n{aliases}"), &["YAML"]);
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn gzip_is_read_whole_or_refused() {
    let packed = [gzip(b"host,cpus\na,1\n"), gzip(b"b,2\n")].concat();
    assert_figures("-", packed.clone(), "agents=2 total/cpus=3");
    assert_message("-", &packed[..packed.len() - 4], &["gzip"]);
}

#[test]
fn the_limit_on_a_file_applies_after_unpacking() {
    assert_message(
        "-",
        gzip(&[b'\n'; 1 << 20]).repeat(1025),
        &["gzip", "limit of 1 GiB"],
    );
}

#[test]
fn long_names_with_large_counts_are_refused() {
    let name = "x".repeat(1000);
    let tasks = format!("name,cpus,duration,count\n{name},1,1,10000000");
    assert_message("--tasks -", tasks, &["line 2", "256 MiB"]);
    assert_message(
        "-",
        format!("host,cpus,count\n{name},1,2000000"),
        &["line 2", "256 MiB"],
    );
}
