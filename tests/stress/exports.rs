//! Each file of `fixtures/exports`, with default flags, and others of the same kinds.

use std::fs;

use serde_json::{Value, json};

use super::{Scratch, assert_mentions, number};

/// The fixtures, and these files beside them.
fn exports(more: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::with(more);
    for entry in fs::read_dir(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/exports"
    ))
    .unwrap()
    {
        let entry = entry.unwrap();
        fs::copy(entry.path(), scratch.0.path().join(entry.file_name())).unwrap();
    }
    scratch
}

/// `expected` is like `tasks=5 total/cpus=110`.
#[track_caller]
fn assert_figures(result: &Value, expected: &str) {
    for (key, value) in expected
        .split(' ')
        .map(|figure| figure.split_once('=').unwrap())
    {
        assert_eq!(
            number(result, key),
            value.parse::<f64>().unwrap(),
            "{key} of {result}"
        );
    }
}

fn inspect(scratch: &Scratch, arguments: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("inspect --json {arguments}"), 0)).unwrap()
}

fn play(scratch: &Scratch, cluster: &str, tasks: &str) -> Value {
    scratch.stress(&format!("--cluster {cluster} --tasks {tasks}"))["tasks"].take()
}

#[test]
fn each_file_gives_its_totals() {
    let scratch = exports(&[]);
    for (arguments, expected) in [
        (
            "--tasks requested-beats-allocated.sacct",
            "total/cpus=64 total/mem=256000",
        ),
        ("--tasks totalcpu.sacct", "total/cpus=4"),
        ("--tasks priority.sacct", "tasks=1"),
        ("--tasks cancelled-pending.sacct", "tasks=1 total/cpus=4"),
        ("--tasks quote-in-name.sacct", "tasks=3"),
        ("--tasks typed-only-gpus.sacct", "total/gpus=2"),
        ("--tasks no-arrival.csv", "last_arrival_seconds=172800"),
        ("--tasks walltime.csv", "last_end_seconds=600"),
        ("--tasks worker-num.csv", "total/gpus=128 gangs=1"),
        ("grouped.sinfo", "agents=110 total/cpus=3840 total/gpus=40"),
        ("cores-per-socket.sinfo", "total/cpus=32"),
        (
            "mixed-gres.sinfo",
            "gpu_models/a100/gpus=3 total/gpus=3 total/1g.10gb=7",
        ),
        ("mig.json", "total/gpus=0 total/nvidia.com~1mig-1g.10gb=14"),
        ("time-sliced.json", "total/gpus=16"),
    ] {
        assert_figures(&inspect(&scratch, arguments), expected);
    }
    assert_mentions(
        &inspect(&scratch, "time-sliced.json")["notes"].to_string(),
        &["4 devices"],
    );
}

#[test]
fn slurm_is_read_by_its_own_rules() {
    let times = "2024-05-17T09:00:00|2024-05-17T10:00:00|2024-05-17T10:30:00";
    let held = format!("JobID|AllocTRES|Submit|Eligible|Start|Elapsed\n1|cpu=1|{times}|10:00\n");
    let held = held + "2|cpu=1|2024-05-17T09:00:00|2024-05-17T09:00:00|2024-05-17T09:00:00|10:00\n";
    for (flag, text, expected) in [
        ("--tasks ", &*held, "last_arrival_seconds=3600"),
        ("--tasks ", &held.repeat(2), "tasks=2"),
        (
            "--tasks ",
            "JobID|JobName|NCPUS|Elapsed\n1|a|b|4|01:00",
            "total/cpus=4",
        ),
        (
            "--tasks ",
            "JobID|AllocTRES|Elapsed\n1|cpu=1,gres/gpu=3,gres/gpu:1g.10gb=2|01:00",
            "total/gpus=1 total/1g.10gb=2",
        ),
        (
            "--tasks ",
            "JobID|AllocTRES|AllocGRES|Elapsed\n1|cpu=1|gpu:2|01:00",
            "total/gpus=2",
        ),
        (
            "",
            "NODELIST|PARTITION|CPUS\nn[08-11],login|a|2\nn[10-12]|b|2",
            "agents=6",
        ),
        (
            "",
            "PARTITION|NODES(A/I/O/T)|CPUS(A/I/O/T)\na|1/2/0/3|8/16/0/24",
            "agents=3 total/cpus=24",
        ),
        (
            "",
            "HOSTNAMES|STATE|S:C:T\na|idle~|2:4:2\nb|drained|1:1:1\nc|mix*|1:1:1",
            "inactive_agents=2 total/cpus=18",
        ),
        (
            "",
            "host,cpus,status\na,1,Ready\nb,1,NotReady",
            "inactive_agents=1",
        ),
    ] {
        assert_figures(
            &inspect(&Scratch::with(&[("f", text)]), &format!("{flag}f")),
            expected,
        );
    }
}

#[test]
fn what_cannot_be_read_for_sure_is_refused_with_the_way_out() {
    let scratch = exports(&[]);
    assert_mentions(
        &scratch.run("inspect --tasks no-jobid.sacct", 2),
        &["steps cannot be told", "-S"],
    );
    assert_mentions(
        &scratch.run("inspect --tasks extra-field.swf", 2),
        &["19 fields", "18"],
    );
    for (flag, text, part) in [
        (
            "--tasks ",
            r#"{"meta": {}, "jobs": []}"#,
            "Slurm's JSON, which is not read; give the output of `sacct",
        ),
        ("", r#"{"meta": {}, "sinfo": []}"#, "sinfo -N"),
        (
            "--tasks ",
            "1|gpu|cpu=4|01:00:00\n",
            "without its header; give the output of `sacct",
        ),
        (
            "",
            "g1|gpu|64|512000\n",
            "without its header; give the output of `sinfo",
        ),
        (
            "--tasks ",
            "JobID|AllocTRES|Elapsed\n1|cpu=1",
            "line 2: it has 2 cells",
        ),
        (
            "",
            "PARTITION|NODES|CPUS\na|4|8\nb|2|8",
            "may be the same ones",
        ),
        ("", "PARTITION|NODES|CPUS\na|4|8+", "nodes that differ"),
        ("", "NODELIST|CPUS\nn[1-4000000000]|8", "at most 2000000"),
        (
            "",
            "HOSTNAMES|CPUS|GRES\na|1|gpu:a:1,gpu:b:1",
            "--column gpu_model=",
        ),
        (
            "--tasks ",
            "when,cpus,duration\n2024-05-01 09:00,1,5",
            "--column arrival=when",
        ),
        (
            "--tasks ",
            "QueuedTs,cpus,duration\n7,1,5",
            "--column arrival= says",
        ),
        (
            "--tasks ",
            "cpus,plan_gpu,duration\n1,1,5",
            "--column gpus=plan_gpu",
        ),
        (
            "--tasks ",
            "cpus,submit,duration\n1,45429.375,5",
            "--column arrival=submit:d",
        ),
        ("--tasks ", "cpus,nodes,duration\n1,n7,5", "--column nodes="),
    ] {
        assert_mentions(
            &Scratch::with(&[("f", text)]).run(&format!("inspect {flag}f"), 2),
            &[part],
        );
    }
    let scratch = Scratch::with(&[("f", "when,cpus,duration,owner\n2024-05-01 09:00,1,5,x")]);
    assert_eq!(
        inspect(&scratch, "--tasks f --column arrival=")["notes"],
        json!([])
    );
}

#[test]
fn a_wide_job_runs_at_once_and_open_offers_refuse_it() {
    let scratch = exports(&[]);
    assert_figures(
        &play(&scratch, "four-nodes.sinfo", "wide-job.sacct"),
        "finished=1 wait_seconds/max=0",
    );
    let refusal = scratch.run(
        "stress --cluster four-nodes.sinfo --tasks wide-job.sacct --open-offers",
        2,
    );
    assert_mentions(&refusal, &["task \"1\"", "several agents"]);
}

#[test]
fn a_job_gets_the_nodes_that_it_names_and_is_otherwise_split() {
    let scratch = exports(&[
        ("gpus.csv", "host,gpus,count\ng,8,16"),
        ("job.csv", "gpus,duration\n128,60"),
    ]);
    play(
        &scratch,
        "four-nodes.sinfo",
        "four-node-job.sacct --tasks-out out.csv",
    );
    assert_mentions(&scratch.read("out.csv"), &[",n1,", ",n2,", ",n3,", ",n4,"]);
    assert_figures(
        &play(&scratch, "gpus.csv", "job.csv"),
        "finished=1 utilisation/gpus/peak=1",
    );
}

#[test]
fn a_size_holds_every_task_that_more_agents_would() {
    let jobs = "cpus,arrival,duration,count\n1,0,1,40\n1024,5,1,1";
    let scratch = exports(&[
        ("one.csv", "host,cpus,mem\na,32,128000"),
        ("jobs.csv", jobs),
    ]);
    for (tasks, agents) in [("wide-job.sacct", 4), ("jobs.csv", 32)] {
        let result = scratch.stress(&format!(
            "--cluster one.csv --tasks {tasks} --smallest-for p50=1h"
        ));
        assert_eq!(result["smallest_for"][0]["agents"], agents, "{tasks}");
    }
}

#[test]
fn partitions_and_gpu_types_are_kept_to_and_the_log_stands_beside_the_result() {
    let typed = "HOSTNAMES|CPUS|MEMORY|GRES\na|8|64000|gpu:v100:2\nb|9|64000|gpu:A100:2";
    let scratch = exports(&[
        ("typed", typed),
        ("other", "HOSTNAMES|PARTITION|CPUS\na|main|64"),
    ]);
    for flag in ["", " --open-offers"] {
        let tasks = play(
            &scratch,
            "partitions.sinfo",
            &format!("partitions.sacct{flag}"),
        );
        assert_eq!(tasks["longest_waits"][0]["task"], "2");
        assert_figures(
            &tasks,
            "total_wait_seconds=3600 logged/wait_seconds/max=3600 logged/mean_wait_seconds=1200",
        );
        assert_eq!(tasks["logged"]["slowdown"], tasks["slowdown"]);
    }
    let text = scratch.run(
        "stress --cluster partitions.sinfo --tasks partitions.sacct",
        0,
    );
    assert_mentions(&text, &["in the log"]);
    play(
        &scratch,
        "typed",
        "typed-only-gpus.sacct --tasks-out out.csv",
    );
    assert_mentions(&scratch.read("out.csv"), &[",b,"]);
    for (files, flag) in [
        (
            "four-nodes.sinfo --tasks typed-only-gpus.sacct",
            "--column tasks.gpu_model=",
        ),
        ("other --tasks partitions.sacct", "--column partition="),
    ] {
        assert_mentions(
            &scratch.run(&format!("stress --cluster {files}"), 2),
            &[flag],
        );
    }
}

#[test]
fn a_job_that_needs_slices_waits_for_them() {
    let job = |id| format!("{id}|cpu=1,gres/gpu:1g.10gb=4,gres/gpu=4|10:00\n");
    let jobs = format!("JobID|AllocTRES|Elapsed\n{}{}", job(1), job(2));
    let scratch = exports(&[("jobs", &jobs)]);
    let tasks = play(&scratch, "mixed-gres.sinfo", "jobs");
    assert_figures(&tasks, "wait_seconds/max=600 utilisation/gpus/peak=0");
    assert_eq!(number(&tasks, "utilisation/1g.10gb/peak"), 4.0 / 7.0);
    assert_mentions(
        &scratch.run("stress --cluster four-nodes.sinfo --tasks jobs", 2),
        &["--column extended="],
    );
}

#[test]
fn taints_limits_on_pods_and_cordons_are_honoured() {
    let tolerant =
        "cpus,mem,duration,count,tolerations\n8,1Gi,1h,4,node-role.kubernetes.io/control-plane";
    let scratch = exports(&[("tolerant.csv", tolerant)]);
    for flag in ["", " --open-offers"] {
        let play = |cluster, tasks| play(&scratch, cluster, &format!("{tasks}{flag}"));
        assert_figures(
            &play("tainted.json", "four-big-pods.csv"),
            "wait_seconds/max=10800",
        );
        assert_figures(&play("tainted.json", "tolerant.csv"), "wait_seconds/max=0");
        assert_figures(
            &play("one-node.json", "many-tiny-pods.csv"),
            "history/0/waiting=290 utilisation/pods/peak=1",
        );
        assert_figures(
            &play("cordoned.json", "four-big-pods.csv"),
            "utilisation/cpus/peak=1",
        );
    }
    let result =
        scratch.stress("--cluster cordoned.json --tasks four-big-pods.csv --smallest-for max=0s");
    assert_eq!(result["smallest_for"][0]["agents"], 4);
}

#[test]
fn a_reason_names_the_guarantee_or_the_owner_of_the_earmark() {
    let tasks =
        "name,team,cpus,arrival,duration\nfirst,x,2,0,1000\nlarge,y,4,1,10\nlate,x,2,500,2000";
    let files = [
        ("nodes", "host,cpus\na,4"),
        ("tasks", tasks),
        ("policy", "[quota.y]\nguarantees = 'cpus:2'"),
    ];
    let scratch = Scratch::with(&files);
    play(
        &scratch,
        "nodes",
        "tasks --group-by team --tasks-out out.csv",
    );
    assert_mentions(&scratch.read("out.csv"), &["kept for large of y"]);

    let scratch = Scratch::with(&[
        files[0],
        ("tasks", "team,cpus,duration,count\nx,2,100,2"),
        files[2],
    ]);
    let tasks = play(&scratch, "nodes", "tasks --group-by team --policy policy");
    assert_eq!(
        tasks["longest_waits"][0]["reasons"][0]["text"],
        "held back for the guarantee of y"
    );
}
