//! Task lists small enough to work out on paper.

use serde_json::Value;

use super::{Scratch, assert_mentions, number};

pub(crate) const ONE_AGENT: &str = "hostname,cpus,mem\na,4,4096";
pub(crate) const FILES: &str = "--cluster nodes.csv --tasks tasks.csv";

pub(crate) fn files(nodes: &str, rows: &str, policy: &str) -> Scratch {
    let tasks = format!("name,team,cpus,mem,arrival,duration\n{rows}");
    Scratch::with(&[
        ("nodes.csv", nodes),
        ("tasks.csv", &tasks),
        ("policy.toml", policy),
    ])
}

pub(crate) fn play(scratch: &Scratch, flags: &str) -> Value {
    let tasks = scratch.stress(format!("{FILES} {flags}").trim())["tasks"].clone();
    assert_eq!(
        number(&tasks, "finished") + number(&tasks, "unplaceable"),
        number(&tasks, "total")
    );
    tasks
}

#[test]
fn a_task_waits_for_the_one_before_it_and_the_rest_of_the_agent_is_fragmented() {
    let scratch = files(
        ONE_AGENT,
        "first,x,3,1024,0,100\nsecond,x,3,1024,20,100",
        "",
    );
    let tasks = play(&scratch, "");
    assert_eq!(number(&tasks, "simulated_seconds"), 200.0);
    assert_eq!(number(&tasks, "wait_seconds/max"), 80.0);
    assert_eq!(number(&tasks, "utilisation/cpus/mean"), 0.75);
    assert_eq!(number(&tasks, "roles/0/dominant_share/peak"), 0.75);
    // One CPU of four, for 80 s of 200.
    assert_eq!(number(&tasks, "fragmented/cpus/mean"), 0.1);
    assert_eq!(tasks["longest_waits"][0]["task"], "second");
    assert_eq!(tasks["longest_waits"][0]["reasons"][0]["kind"], "in_use");
}

#[test]
fn arrivals_can_be_squeezed_while_durations_stay() {
    let scratch = files(
        ONE_AGENT,
        "first,x,3,1024,0,100\nsecond,x,3,1024,400,100",
        "",
    );
    for (flags, wait, end) in [
        ("", 0.0, 500.0),
        ("--speedup 10", 60.0, 200.0),
        ("--all-at-once", 100.0, 200.0),
        ("--all-at-once --agents 2", 0.0, 100.0),
    ] {
        let tasks = play(&scratch, flags);
        assert_eq!(
            (
                number(&tasks, "wait_seconds/max"),
                number(&tasks, "simulated_seconds")
            ),
            (wait, end),
            "{flags}"
        );
    }
}

#[test]
fn a_small_task_passes_one_that_does_not_fit_even_after_a_decline() {
    let rows = "first,x,3,1024,0,100\nlarge,x,3,1024,1,1\nsmall,y,1,1024,2,0\nlate,x,1,1024,5,10";
    let tasks = play(&files(ONE_AGENT, rows, ""), "--group-by team");
    let waited: Vec<_> = tasks["longest_waits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|wait| &wait["task"])
        .collect();
    assert_eq!(waited, ["large"]);
    assert_eq!(
        (&tasks["roles"][0]["role"], &tasks["roles"][0]["finished"]),
        (&"x".into(), &3.into())
    );
}

#[test]
fn tasks_that_no_agent_or_no_quota_allows_are_unplaceable() {
    let rows = "giant,x,1,8192,0,10\nfine,x,1,1024,0,10\ncapped,y,2,1024,0,10";
    let scratch = files(ONE_AGENT, rows, "[quota.y]\nlimits = { cpus = 1 }");
    let tasks = play(&scratch, "--group-by team --policy policy.toml");
    assert_eq!(
        (number(&tasks, "finished"), number(&tasks, "unplaceable")),
        (1.0, 2.0)
    );
    assert_eq!(
        tasks["unplaceable_examples"][0]["reasons"][0]["kind"],
        "too_large"
    );
    assert_eq!(tasks["unplaceable_examples"][1]["task"], "capped");
    assert_eq!(number(&tasks, "fragmented/cpus/peak"), 0.0);
}

#[test]
fn a_wait_at_the_quota_limit_is_put_down_to_it() {
    let scratch = files(
        ONE_AGENT,
        "a,x,1,64,0,10\nb,x,1,64,0,10",
        "[quota.x]\nlimits = 'cpus:1;mem:64'",
    );
    let tasks = play(&scratch, "--group-by team --policy policy.toml");
    assert_eq!(
        tasks["longest_waits"][0]["reasons"][0]["kind"],
        "quota_limit"
    );
}

#[test]
fn gpus_are_whole_and_of_the_wanted_model() {
    let nodes = "sn,cpu_milli,memory_mib,gpu,model\nt,8000,8192,1,T4\nv,8000,8192,1,V100";
    let tasks = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time\n\
                 a,1000,64,1,500,T4,0,10\nb,1000,64,1,500,T4|P100,0,10\nc,1000,64,1,1000,A10,0,10";
    let scratch = Scratch::with(&[("nodes.csv", nodes), ("tasks.csv", tasks)]);
    let tasks = play(&scratch, "--open-offers");
    assert_eq!(
        (
            number(&tasks, "wait_seconds/max"),
            number(&tasks, "unplaceable")
        ),
        (10.0, 1.0)
    );
    assert_mentions(
        &scratch.run(&format!("stress {FILES} --open-offers"), 0),
        &["counts as a whole one", "A10"],
    );
}

#[test]
fn weights_decide_who_gets_a_crowded_cluster() {
    let rows = "a,x,4,64,0,10\n".repeat(8) + &"b,y,4,64,0,10\n".repeat(8);
    let scratch = files(ONE_AGENT, &rows, "[weights]\ny = 3");
    let tasks = play(&scratch, "--group-by team --policy policy.toml --agents 8");
    assert_eq!(number(&tasks, "history/0/shares/y"), 0.75);
}

#[test]
fn parts_of_gpus_show_as_asked_for_apart_from_what_is_held() {
    let tasks = "name,cpus,mem,gpus,arrival,duration,count\nt,1,64,0.1,0,10,8";
    let scratch = Scratch::with(&[
        ("nodes.csv", "hostname,cpus,mem,gpus\na,8,4096,4"),
        ("tasks.csv", tasks),
    ]);
    let tasks = play(&scratch, "--open-offers");
    assert_eq!(
        (
            number(&tasks, "utilisation/gpus/peak"),
            number(&tasks, "asked/gpus/peak")
        ),
        (1.0, 0.1)
    );
    assert_mentions(
        &scratch.run(&format!("stress {FILES} --open-offers"), 0),
        &["gpus, held", "gpus, asked for"],
    );
}

#[test]
fn tasks_that_need_only_gpus_run_on_agents_that_have_only_gpus() {
    let nodes = include_str!("../fixtures/inputs/gpu-only-nodes.csv");
    let jobs = include_str!("../fixtures/inputs/gpu-only-jobs.csv");
    let tasks = play(
        &Scratch::with(&[("nodes.csv", nodes), ("tasks.csv", jobs)]),
        "",
    );
    assert_eq!(
        (
            number(&tasks, "finished"),
            number(&tasks, "wait_seconds/max")
        ),
        (5.0, 0.0)
    );
}

#[test]
fn the_history_is_short_and_keeps_a_brief_peak() {
    let steady = (0..3000).map(|second| format!("t,x,1,64,{second},0.5\n"));
    let rows = steady.collect::<String>() + "spike,x,3,64,1234.1,0.01";
    let tasks = play(&files(ONE_AGENT, &rows, ""), "");
    let history = tasks["history"].as_array().unwrap();
    let at_peak = history
        .iter()
        .filter(|moment| moment["used"]["cpus"] == 1.0);
    assert_eq!((at_peak.count(), history.len() < 500), (1, true));
}
