//! Traces and workloads with requests, and `--fill`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::traces::{FILES, ONE_AGENT, play};
use super::workloads::{figure, run_until};
use super::{Scratch, assert_mentions, number, stress};

const GPU_AGENTS: &str = "hostname,cpus,mem,gpus,count\ngpu,32,65536,2,3\nplain,32,65536,0,1";

fn files(nodes: &str, tasks: &str, policy: &str) -> Scratch {
    Scratch::with(&[
        ("nodes.csv", nodes),
        ("tasks.csv", tasks),
        ("policy.toml", policy),
    ])
}

/// These columns of each row of `--tasks-out`, joined by spaces.
fn rows(scratch: &Scratch, columns: &str) -> Vec<String> {
    let text = scratch.read("out.csv");
    assert!(
        text.starts_with("name,role,cpus,mem,gpus,arrival,start,end,agent,gpu,outcome,reason\n")
    );
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let row = |row: BTreeMap<String, String>| {
        Vec::from_iter(columns.split(' ').map(|name| &*row[name])).join(" ")
    };
    reader.deserialize().map(Result::unwrap).map(row).collect()
}

#[test]
fn each_task_takes_one_offer_by_default() {
    let scratch = files(
        GPU_AGENTS,
        "name,cpus,mem,arrival,duration,count\nt,20,64,0,10,9",
        "",
    );
    let result = scratch.stress(FILES);
    assert_eq!(
        (&result["offers"], &result["offers_per_task"]),
        (&json!(9), &json!(1.0))
    );
    assert_eq!(number(&result, "tasks/simulated_seconds"), 30.0);
}

#[test]
fn parts_of_a_gpu_lie_within_one_device() {
    let nodes = "hostname,cpus,mem,gpus\na,8,4096,2";
    let tasks = "name,cpus,mem,gpus,arrival,duration\na,1,64,0.6,0,100\nb,1,64,0.6,1,50\nc,1,64,0.6,2,10\nd,1,64,2,3,1";
    let scratch = files(nodes, tasks, "");
    let tasks = play(&scratch, "--requests --tasks-out out.csv");
    assert_eq!(tasks["rounded_gpu_tasks"], 0);
    assert_eq!(
        rows(&scratch, "name gpus start gpu"),
        ["a 0.6 0 0", "b 0.6 1 1", "c 0.6 51 1", "d 2 100 "]
    );
    assert_mentions(
        &rows(&scratch, "reason")[2],
        &["the gpus: it needs 0.6, and 0.4 are left"],
    );
}

#[test]
fn a_request_goes_to_its_gpu_model_in_any_letter_case() {
    let nodes =
        "hostname,cpus,mem,gpus,gpu_model\na,8,4096,1,T4\nb,9,4096,1,V100\nc,10,4096,1,3090";
    let tasks = "name,cpus,mem,gpus,gpu_model,arrival,duration\nx,1,64,1,v100,0,9\ny,1,64,1,3090,0,9\nz,1,64,1,A10,0,9";
    let scratch = files(nodes, tasks, "");
    play(&scratch, "--requests --tasks-out out.csv");
    assert_eq!(
        rows(&scratch, "agent outcome"),
        ["b finished", "c finished", " unplaced"]
    );
}

#[test]
fn an_evicted_gang_ends_whole_and_runs_again_from_its_start() {
    let tasks = "name,cpus,mem,arrival,duration,priority,preemptible,gang\nlow,2,64,0,100,0,true,2\nhigh,1,64,30,10,5,false,1";
    let scratch = files(ONE_AGENT, tasks, "");
    let tasks = play(&scratch, "--requests --tasks-out out.csv");
    assert_eq!(
        (&tasks["evictions"], &tasks["lost_work"]["cpus"]),
        (&json!(2), &json!(120.0))
    );
    let (evicted, again) = ("low 0 30 evicted", "low 40 140 finished");
    assert_eq!(
        rows(&scratch, "name start end outcome"),
        [evicted, evicted, again, again, "high 30 40 finished"]
    );
    assert_eq!(rows(&scratch, "reason")[0], "evicted for high");
    assert_mentions(
        &scratch.run(&format!("stress {FILES} --requests"), 0),
        &["Evictions", "0.0333 CPU hours"],
    );
    assert_mentions(
        &scratch.run(&format!("stress {FILES} --open-offers"), 2),
        &["cannot play"],
    );
}

#[test]
fn a_large_task_saves_up_behind_an_endless_stream_of_small_ones() {
    let small = (0..200).map(|number| format!("small,x,1,64,{},35\n", number * 10));
    let tasks = format!(
        "name,team,cpus,mem,arrival,duration\nlarge,y,4,64,45,10\n{}",
        String::from_iter(small)
    );
    let scratch = files(ONE_AGENT, &tasks, "");
    let wait = |flags: &str| {
        number(
            &play(&scratch, &format!("--group-by team{flags}")),
            "roles/1/wait_seconds/max",
        )
    };
    assert!(wait(" --open-offers") > 1900.0);
    assert!((60.0..=95.0).contains(&wait("")));
}

#[test]
fn placements_come_from_a_list_or_from_the_policy() {
    let tasks = "name,cpus,mem,arrival,duration,count\nt,1,64,0,10,4";
    let scratch = files(
        "hostname,cpus,mem,count\na,8,4096,4",
        tasks,
        "[allocator]\nplacement = 'spread'",
    );
    let agents_used = |flags: &str| {
        let result = scratch.stress(&format!("{FILES} --requests --tasks-out out.csv {flags}"));
        let agents = std::collections::BTreeSet::from_iter(rows(&scratch, "agent"));
        (
            result["placement"].as_str().unwrap().to_owned(),
            agents.len(),
        )
    };
    assert_eq!(
        agents_used("--policy policy.toml"),
        ("spread".to_owned(), 4)
    );
    assert_eq!(
        agents_used("--policy policy.toml --placement pack"),
        ("pack".to_owned(), 1)
    );
    let result = scratch.stress(&format!(
        "{FILES} --requests --placement spread,least-stranded"
    ));
    assert_eq!(result["what_ifs"][1]["placement"], "least_stranded");
}

#[test]
fn a_fill_needs_no_times_and_its_rows_add_up_to_its_figure() {
    // Each of the six devices takes one part of 0.6, and 13 of them ask for 130%.
    let scratch = files(GPU_AGENTS, "name,cpus,mem,gpus\n=part,1,64,0.6", "");
    let result = scratch.stress(&format!("{FILES} --fill 1.3 --tasks-out out.csv"));
    let tasks = &result["tasks"];
    assert_eq!(
        (&result["agents"], &tasks["total"], &tasks["unplaceable"]),
        (&json!(3), &json!(13), &json!(7))
    );
    assert_eq!(tasks["gpus_allocated"], 0.6);
    let end = tasks["fill_curve"].as_array().unwrap().last().unwrap();
    assert_eq!(
        *end,
        json!({"load": 1.3, "allocated": 0.6, "fragmented": 0.4})
    );
    let outcomes = rows(&scratch, "name end outcome");
    assert_eq!(
        outcomes,
        [&["'=part  running"; 6][..], &["'=part  unplaced"; 7]].concat()
    );

    let flags = "--fill 1.3 --placement pack,spread --seed 1-3 --report out.html";
    assert_mentions(
        &scratch.run(&format!("stress {FILES} {flags}"), 0),
        &["60.00%", "mean of 3 seeds"],
    );
    assert_mentions(
        &scratch.read("out.html"),
        &["arriving load", "typical task cannot use", "</i>spread"],
    );
}

#[test]
fn a_fill_cuts_a_list_that_asks_for_too_much() {
    let scratch = files(GPU_AGENTS, "name,cpus,mem,gpus,count\nt,1,64,1,100", "");
    let tasks = &scratch.stress(&format!("{FILES} --fill 0.5"))["tasks"];
    assert_eq!(
        (&tasks["total"], &tasks["gpus_allocated"]),
        (&json!(3), &json!(0.5))
    );
}

#[test]
fn flags_that_cannot_work_are_refused_with_their_cause() {
    let tasks = "name,cpus,mem,gpus,arrival,duration\nt,1,64,0,0,1";
    let (with_gpus, without) = (files(GPU_AGENTS, tasks, ""), files(ONE_AGENT, tasks, ""));
    for (scratch, flags, cause) in [
        (
            &with_gpus,
            "--open-offers --placement spread",
            "needs --requests",
        ),
        (&with_gpus, "--requests --placement best", "best"),
        (&with_gpus, "--fill 1.3", "some task asks for GPUs"),
        (&with_gpus, "--fill 130", "from 0.01 to 10"),
        (&without, "--fill 1.3", "that has GPUs"),
        (&with_gpus, "--tasks-out out.csv --seed 1-2", "one run"),
        (&with_gpus, "--tasks-out tasks.csv", "an input"),
        (&with_gpus, "--tasks-out out --report out", "one file"),
    ] {
        assert_mentions(
            &scratch.run(&format!("stress {FILES} {flags}"), 2),
            &[cause],
        );
    }
}

#[test]
fn place_keeps_its_cluster_full_with_one_offer_a_task_at_any_number_of_threads() {
    let run = |threads: u32| {
        stress(&format!(
            "--workload place --agents 700 --frameworks 40 --rounds 10 --threads {threads}"
        ))
    };
    let result = run(2);
    assert_eq!(result["offers_per_task"], 1.0);
    assert!(number(&result, "offers") > 1000.0 && number(&result, "tasks_per_second") > 0.0);
    assert!(number(&result, "request_to_offer_ms/p50") > 0.0);
    assert!((77.0..81.0).contains(&figure(&result, "cpus_used_percent")));
    assert_eq!(run(1)["offers_digest"], result["offers_digest"]);
}

#[test]
fn churn_stays_sound_with_gangs_evictions_and_shared_gpus() {
    let has_all = |result: &Value| {
        let kinds = ["request", "withdraw", "accept_all", "commit_all"];
        kinds
            .iter()
            .all(|kind| result["call_us_by_kind"][kind].is_object())
            && figure(result, "evictions") > 0.0
    };
    for workload in ["churn --agents 100", "hotspot"] {
        let result = run_until(
            &format!("--workload {workload} --requests --frameworks 5 --threads 2"),
            has_all,
        );
        assert!(number(&result, "stale_rejected") > 0.0, "{workload}");
    }
}

/// On 4 cpus, `1` has 2 for 1,000 s and `2` wants all. `3` would be out of its way in time, if it says so.
#[test]
fn a_time_limit_lets_a_short_job_backfill_and_the_true_run_time_does_not() {
    let jobs = [
        (1, 0, 1000, 2, 1000),
        (2, 0, 100, 4, 100),
        (3, 100, 50, 2, 900),
    ];
    let line = |(job, submit, run_time, cpus, limit)| {
        format!(
            "{job} {submit} 0 {run_time} {cpus} -1 -1 {cpus} {limit} -1 1 1 -1 -1 -1 -1 -1 -1\n"
        )
    };
    let scratch = files("name,cpus,mem\nn,4,1024", &jobs.map(line).concat(), "");
    for (flag, mean_wait, slowdown) in [("", 1000.0, 13.0), (" --column time_limit=", 2000.0, 33.0)]
    {
        let result = scratch.stress(&format!("{FILES} --requests{flag}"));
        let tasks = &result["tasks"];
        assert_eq!(
            number(tasks, "mean_wait_seconds"),
            mean_wait / 3.0,
            "{flag}"
        );
        assert_eq!(number(tasks, "slowdown"), slowdown / 3.0, "{flag}");
        assert_eq!(tasks["wait_seconds_of_widest"]["p95"], 1000.0);
        assert_eq!(tasks["earmarked"]["cpus"]["peak"], 0.5);
    }
}

#[test]
fn a_gang_keeps_to_the_rack_that_its_row_names_and_an_unknown_name_is_refused() {
    let nodes =
        "hostname,cpus,mem,attributes\nn1,2,4096,rack:r1\nn2,2,4096,rack:r2\nn3,2,4096,rack:r2\n";
    for column in ["same", "near"] {
        let list =
            |name| format!("name,cpus,mem,gang,{column},duration\ntrain,2,1024,2,{name},100\n");
        let scratch = Scratch::with(&[
            ("nodes.csv", nodes),
            ("right.csv", &list("rack")),
            ("wrong.csv", &list("Rack")),
        ]);
        scratch.stress("--cluster nodes.csv --tasks right.csv --requests --tasks-out runs.csv");
        assert_mentions(&scratch.read("runs.csv"), &["n2", "n3"]);
        let refusal = scratch.run("stress --cluster nodes.csv --tasks wrong.csv --requests", 2);
        assert_mentions(
            &refusal,
            &["\"train\"", "\"Rack\", which no active agent has"],
        );
    }
}
