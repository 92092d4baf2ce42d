//! A planner's questions: how few machines, which policy, and why.

use serde_json::{Value, json};

use super::traces::{FILES, ONE_AGENT, files, play};
use super::{Scratch, assert_mentions, number};

/// One of eight tasks fills an agent for 100 s, so with `n` agents the last waits for `7 / n` others.
fn eight_tasks(policy: &str) -> Scratch {
    let rows = "a,x,4,64,0,100\n".repeat(4) + &"b,y,4,64,0,100\n".repeat(4);
    files(ONE_AGENT, &rows, policy)
}

fn summary(scratch: &Scratch, flags: &str) -> String {
    scratch.run(format!("stress {FILES} {flags}").trim(), 0)
}

#[test]
fn a_sweep_shows_the_waits_and_totals_of_each_size() {
    let scratch = eight_tasks("");
    let result = scratch.stress(&format!("{FILES} --agents 2,4,8 --report out.html"));
    for (at, cpus, wait) in [(0, 8.0, 300.0), (1, 16.0, 100.0), (2, 32.0, 0.0)] {
        assert_eq!(
            number(&result, &format!("runs/{at}/cluster_total/cpus")),
            cpus
        );
        assert_eq!(
            number(&result, &format!("runs/{at}/tasks/wait_seconds/p95")),
            wait
        );
    }
    let (text, page) = (
        summary(&scratch, "--agents 2,4,8"),
        scratch.read("out.html"),
    );
    assert_mentions(&text, &["p95 wait", "5 min", "100% of 32"]);
    assert!(page.find("Waits by size").unwrap() < page.find("offers a second").unwrap());
}

#[test]
fn the_search_finds_the_smallest_size_from_above_and_from_below() {
    for (flags, agents) in [
        ("p95=100s", 4),
        ("p95=100s --agents 30", 4),
        ("max=0s", 8),
        ("p50=100s --seed 1-2", 2),
        ("p99=1h", 1),
    ] {
        let result = eight_tasks("").stress(&format!("{FILES} --smallest-for {flags}"));
        assert_eq!(result["smallest_for"][0]["agents"], agents, "{flags}");
    }
    assert_mentions(
        &summary(&eight_tasks(""), "--smallest-for p95=100s"),
        &["has 4 agents, with cpus 16"],
    );
}

#[test]
fn a_goal_that_quota_rules_out_fails_and_says_why() {
    let scratch = eight_tasks("[quota.x]\nlimits = 'cpus:4'");
    let flags = "--group-by team --policy policy.toml --smallest-for p95=1s";
    assert_mentions(
        &scratch.run(&format!("stress {FILES} {flags}"), 1),
        &["No size was found", "quota limit of x"],
    );
    assert_mentions(
        &scratch.run(&format!("stress {FILES} --smallest-for p80=1s"), 2),
        &["p95=5min"],
    );
}

#[test]
fn tasks_that_never_ran_cannot_improve_a_wait() {
    let nodes = "hostname,cpus,mem,count\nsmall,4,4096,6\nlarge,64,4096,1";
    let rows = "a,x,1,64,0,1\n".repeat(4) + "giant,y,64,64,0,1";
    let scratch = files(nodes, &rows, "");
    let tasks = play(&scratch, "--group-by team --agents 1");
    assert_eq!(
        tasks["wait_seconds_of_all"],
        json!({"p50": 0.0, "p90": null, "p95": null, "p99": null, "max": null})
    );
    let text = summary(&scratch, "--group-by team --agents 1");
    let row = text.lines().find(|line| line.starts_with("  y ")).unwrap();
    assert!(row.contains("never") && !row.contains("0 s"), "{row}");

    // The median would be met by one small agent, without the giant.
    let result = scratch.stress(&format!("{FILES} --smallest-for p50=1h"));
    let is_found = |run: &&Value| run["agents"] == result["smallest_for"][0]["agents"];
    let found = result["runs"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_found)
        .unwrap();
    assert_eq!(found["tasks"]["unplaceable"], 0);
}

#[test]
fn policies_and_seeds_are_set_side_by_side_and_recorded() {
    let scratch = eight_tasks("[weights]\ny = 100");
    let flags = "--group-by team --agents 5 --policy none,policy.toml --seed 1-2,7";
    let result = scratch.stress(&format!("{FILES} {flags}"));
    assert_eq!(result["what_ifs"][1]["seeds"], json!([1, 2, 7]));
    let longest_of_y = |at| {
        number(
            &result,
            &format!("what_ifs/{at}/roles/1/wait_seconds_of_all/max/max"),
        )
    };
    assert_eq!((longest_of_y(0), longest_of_y(1)), (100.0, 0.0));
    let last = &result["runs"][5];
    assert_eq!(
        last["files"],
        json!({"cluster": "nodes.csv", "tasks": "tasks.csv", "policy": "policy.toml"})
    );
    assert_eq!(last["policy"]["weights"]["y"], 100.0);
    assert_mentions(
        &summary(&scratch, flags),
        &["Waits by role", "no policy", "y, p95", "median of 3 seeds"],
    );
}

#[test]
fn compare_sets_two_what_ifs_side_by_side_and_does_not_judge_noise() {
    let [small, large] = [2, 8].map(|agents| {
        eight_tasks("").stress(&format!("{FILES} --group-by team --agents {agents}"))
    });
    let mut noisy = small.clone();
    noisy["peak_rss_bytes"] = json!(
        small["peak_rss_bytes"]
            .as_u64()
            .map(|bytes| bytes + (8 << 20))
    );
    noisy["offers_per_second"] = json!(number(&small, "offers_per_second") / 2.0);
    noisy["timed_seconds"] = json!(0.01);
    let [small, large, noisy] = [small, large, noisy].map(|result| result.to_string());
    let scratch = Scratch::with(&[("small", &small), ("large", &large), ("noisy", &noisy)]);
    assert_mentions(
        &scratch.run("compare small large", 0),
        &["Waits by role", "x, p95", "y, p95", "5 min"],
    );
    scratch.run("compare small large --threshold 10", 2);
    scratch.run("compare small noisy --threshold 10", 0);
}

#[test]
fn a_long_wait_names_what_was_short_and_how_many_passed_it() {
    let rows = "hog,x,1,4000,0,100\nstarved,y,1,1024,10,1\nslim,x,1,64,20,1";
    let tasks = play(&files(ONE_AGENT, rows, ""), "--group-by team");
    let wait = &tasks["longest_waits"][0];
    assert_eq!(
        (&wait["task"], &wait["short"], &wait["passed_by"]),
        (&json!("starved"), &json!(["mem"]), &json!(1))
    );
    assert_mentions(
        wait["reasons"][0]["text"].as_str().unwrap(),
        &["the mem: it needs 1024, and 96 are left"],
    );
}

#[test]
fn a_limit_or_a_guarantee_that_keeps_a_task_off_an_idle_agent_is_named() {
    let nodes = "hostname,cpus,mem,gpus\na,4,4096,1";
    let tasks = "name,team,cpus,mem,gpus,arrival,duration\nt,BE,1,64,1,0,10";
    for (policy, kind, words) in [
        (
            "[quota.BE]\nlimits = 'gpus:0'",
            "quota_limit",
            "limit of BE",
        ),
        (
            "[quota.LS]\nguarantees = 'gpus:1'",
            "held_back",
            "guarantee of LS",
        ),
    ] {
        let scratch = Scratch::with(&[("nodes.csv", nodes), ("tasks.csv", tasks), ("p", policy)]);
        let reason =
            &play(&scratch, "--group-by team --policy p")["unplaceable_examples"][0]["reasons"][0];
        assert_eq!(reason["kind"], kind);
        assert_mentions(reason["text"].as_str().unwrap(), &[words]);
    }
}

#[test]
fn names_that_are_probably_slips_get_a_note() {
    let rows = "a,LS,1,64,0,1\nb,caf\u{e9},1,64,0,1\nc,cafe\u{301},1,64,0,1";
    let notes = |policy| {
        files(ONE_AGENT, rows, policy)
            .stress(&format!("{FILES} --group-by team --policy policy.toml"))["notes"]
            .to_string()
    };
    assert_mentions(
        &notes("[quota.ls]\nlimits = 'cpu:1'"),
        &[
            "role ls",
            "Is LS meant?",
            "resource cpu,",
            "Is cpus meant?",
            "Unicode form",
        ],
    );
    assert!(!notes("[quota.LS]\nlimits = 'cpus:1'").contains("The policy"));
}

#[test]
fn a_trace_that_barely_loads_its_cluster_says_so() {
    assert_mentions(
        &summary(&eight_tasks(""), "--agents 100"),
        &["barely loads", "--speedup"],
    );
    assert!(!summary(&eight_tasks(""), "--agents 8").contains("barely loads"));
}
