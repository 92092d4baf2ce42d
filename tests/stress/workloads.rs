//! What each workload does, and what ends a run.

use crate::stress::{Options, Workload};
use serde_json::Value;

use super::{Scratch, assert_mentions, number, stress};

pub(crate) fn figure(result: &Value, name: &str) -> f64 {
    let mut figures = result["figures"].as_array().unwrap().iter();
    number(
        figures.find(|figure| figure["name"] == name).unwrap(),
        "value",
    )
}

/// Collisions and long runs depend on the scheduler, so a busy machine is given longer.
pub(crate) fn run_until(arguments: &str, is_enough: impl Fn(&Value) -> bool) -> Value {
    let mut results = ["300ms", "2s", "10s", "40s"]
        .iter()
        .map(|time| stress(&format!("{arguments} --duration {time}")));
    results.find(is_enough).expect("the longest run shows it")
}

#[test]
fn cycle_offers_every_agent_in_every_round_and_reports_all_its_keys() {
    let result =
        stress("--workload cycle --agents 300 --frameworks 7 --rounds 4 --threads 2 --seed 9");
    let exact = [
        ("format_version", 1),
        ("agents", 300),
        ("frameworks", 7),
        ("roles", 7),
        ("threads", 2),
        ("clients", 2),
        ("seed", 9),
        ("rounds", 4),
        ("offers", 1200),
        ("declined", 1200),
        ("accepted", 0),
        ("rescinded", 0),
        ("stale_rejected", 0),
    ];
    for (key, expected) in exact {
        assert_eq!(result[key], expected, "{key}");
    }
    for key in [
        "round_ms",
        "scan_ms",
        "plan_ms",
        "commit_ms",
        "reoffer_ms",
        "call_us",
        "call_us_by_kind/decline",
    ] {
        let [p50, p99, max] =
            ["p50", "p99", "max"].map(|part| number(&result, &format!("{key}/{part}")));
        assert!(0.0 < p50 && p50 <= p99 && p99 <= max, "{key}");
    }
    assert!((f64::MIN_POSITIVE..=1.0).contains(&number(&result, "serial_share")));
    let offers = number(&result, "offers_per_second") * number(&result, "timed_seconds");
    assert_eq!(offers.round(), 1200.0);
    assert!(result["cpu"].is_string() && result["cores"].is_u64() && result["profile"].is_string());
    assert_eq!(result["peak_rss_bytes"].is_u64(), cfg!(target_os = "linux"));
}

#[test]
fn the_digest_depends_on_the_seed_and_not_on_the_threads() {
    for workload in "cycle quota hierarchy filters launch reserved constrained mixed".split(' ') {
        let digest = |threads, seed| {
            let size = "--agents 1100 --frameworks 130 --rounds 2";
            stress(&format!(
                "--workload {workload} {size} --threads {threads} --seed {seed}"
            ))["offers_digest"]
                .clone()
        };
        let expected = digest(1, 1);
        assert_eq!(digest(2, 1), expected, "{workload}");
        assert_eq!(digest(8, 1), expected, "{workload}");
        assert_ne!(digest(1, 2), expected, "{workload}");
    }
}

#[test]
fn churn_accepts_rescinds_and_rejects_stale_offers() {
    let result = stress("--agents 300 --frameworks 20 --threads 2 --rounds 5");
    assert_eq!(result["workload"], "churn");
    for key in ["accepted", "declined", "rescinded", "stale_rejected"] {
        assert!(number(&result, key) > 0.0, "{key}");
    }
}

#[test]
fn churn_makes_every_kind_of_call_and_replaces_agents_and_frameworks() {
    let has_all = |result: &Value| {
        let kinds = "accept claim commit decline release report estimate operate suppress revive add_agent remove_agent \
                     reregister_agent add_framework remove_framework";
        kinds
            .split(' ')
            .all(|kind| result["call_us_by_kind"][kind].is_object())
    };
    let result = run_until("--agents 200 --frameworks 20 --threads 2", has_all);
    assert!(figure(&result, "newcomers") >= 2.0);
}

#[test]
fn hotspot_makes_swaps_collide() {
    let result = run_until(
        "--workload hotspot --agents 9 --frameworks 20 --threads 2",
        |result| number(result, "swap_conflicts") > 0.0,
    );
    assert_eq!(result["agents"], 4);
    assert_mentions(&result["notes"].to_string(), &["--agents has no effect"]);
}

#[test]
fn a_rate_bounds_the_calls_and_times_each_of_them() {
    let result = stress("--agents 2000 --frameworks 20 --clients 1 --rate 1000 --duration 300ms");
    let seconds = number(&result, "timed_seconds");
    let calls = (number(&result, "calls_per_second") * seconds).round();
    assert!(calls <= 1000.0 * seconds + 1.0);
    assert_eq!(number(&result, "call_us/samples"), calls);
}

#[test]
fn filters_keep_an_agent_from_each_framework_that_declined_it() {
    let result = stress("--workload filters --agents 40 --frameworks 3 --rounds 5");
    assert_eq!(result["offers"], 3 * 40);
}

#[test]
fn decliners_times_only_the_last_tenth_of_each_pass() {
    let result = stress("--workload decliners --agents 30 --frameworks 20 --rounds 4");
    assert_eq!(
        (&result["offers"], &result["declined"]),
        (&120.into(), &120.into())
    );
}

#[test]
fn reservations_gpus_and_racks_decide_who_is_offered_an_agent() {
    let offered = |workload: &str, name: &str| {
        let size = "--agents 200 --frameworks 20 --rounds 1";
        let result = stress(&format!("--workload {workload} {size}"));
        number(&result, &format!("timeline/0/offered/{name}"))
    };
    // Twenty frameworks want twenty racks of a hundred.
    assert_eq!(offered("constrained", "cpus"), 0.2);
    // Of the 50 agents with GPUs, 40 have a reservation for a role that may not use them.
    assert_eq!(offered("reserved", "mem"), 1.0 - 40.0 / 1000.0);
    assert_eq!(offered("mixed", "gpus"), 1.0);
}

#[test]
fn quota_holds_a_role_to_its_limit() {
    // The limit of 180 CPUs is seven and a half agents.
    let result = stress("--workload quota --agents 100 --frameworks 1 --rounds 1");
    assert_eq!(number(&result, "timeline/0/offered/cpus"), 180.0 / 2400.0);
}

#[test]
fn hierarchy_shares_by_weight() {
    let result = stress("--workload hierarchy --agents 60 --frameworks 3 --rounds 1");
    for (place, job, weight) in [(0, 2, 3.0), (1, 1, 2.0), (2, 0, 1.0)] {
        let share = &result["shares"][place];
        assert_eq!(share["role"], format!("org-0/team-0/job-{job}"));
        assert!((number(share, "dominant_share") - weight / 6.0).abs() < 0.02);
    }
}

#[test]
fn frameworks_can_share_a_role() {
    let result = stress("--workload cycle --agents 10 --frameworks 5 --roles 1 --rounds 1");
    assert_eq!(
        (
            number(&result, "roles"),
            number(&result, "shares/0/dominant_share")
        ),
        (1.0, 1.0)
    );
}

#[test]
fn launch_starts_and_finishes_a_task_on_every_offer() {
    let result = stress("--workload launch --agents 50 --frameworks 5 --rounds 3");
    assert_eq!(result["accepted"], 150);
    assert_eq!(
        (number(&result, "calls_per_second") * number(&result, "timed_seconds")).round(),
        300.0
    );
}

#[test]
fn idle_rounds_offer_nothing_in_any_of_the_three_cases() {
    let result = stress("--workload idle --agents 30 --frameworks 4 --rounds 3");
    assert_eq!(
        (number(&result, "rounds"), number(&result, "offers")),
        (9.0, 0.0)
    );
    for case in ["outstanding", "suppressed", "filtered", "cycle"] {
        assert!(figure(&result, &format!("{case}_round_ms")) > 0.0);
    }
}

#[test]
fn registration_is_timed_with_and_without_the_driver() {
    for workload in ["add", "failover --frameworks 5"] {
        let result = stress(&format!("--workload {workload} --agents 310 --rounds 2"));
        assert_eq!(result["call_us_by_kind"]["add_agent"]["samples"], 20);
        assert_eq!(result["offers"], result["declined"]);
        assert!(figure(&result, "register_all_ms") > 0.0);
    }
}

#[test]
fn both_routes_are_timed_beside_rounds_that_are_nearly_full() {
    let result = stress("--workload latency --one-queue --agents 400 --frameworks 10 --rounds 4");
    assert!(figure(&result, "offers_per_round") >= 359.0);
    for route in ["", "one_queue/"] {
        assert_eq!(number(&result, &format!("{route}round_ms/samples")), 4.0);
        assert!(number(&result, &format!("{route}call_us/samples")) >= 4.0);
    }
}

#[test]
fn one_queue_carries_every_answer_whoever_submits_it() {
    for clients in [1, 3] {
        let result = stress(&format!(
            "--workload cycle --one-queue --agents 600 --frameworks 5 --rounds 2 --clients {clients}"
        ));
        let queued = &result["one_queue"];
        assert_eq!(
            number(queued, "calls_per_second"),
            number(queued, "offers_per_second")
        );
    }
}

#[test]
fn cluster_files_run_and_can_be_repeated() {
    for name in [
        "nodes.csv",
        "mesos-state.json",
        "mesos-get-state.json",
        "kubernetes-nodes.json",
    ] {
        let text = std::fs::read_to_string(format!("tests/fixtures/{name}")).unwrap();
        let scratch = Scratch::with(&[("cluster", &text)]);
        for workload in ["churn", "launch", "failover"] {
            let result = scratch.stress(&format!(
                "--workload {workload} --cluster cluster --agents 25 --frameworks 6 --rounds 3"
            ));
            assert_eq!(result["agents"], 25, "{name}");
        }
    }
}

#[test]
fn a_sweep_runs_every_pair_and_a_repeat_gives_the_spread() {
    let result = stress(
        "--workload cycle --agents 20,10 --frameworks 2 --threads 1,2 --rounds 2 --repeat 3",
    );
    let runs = result["runs"].as_array().unwrap();
    let points: Vec<_> = runs
        .iter()
        .map(|run| {
            (
                number(run, "agents"),
                number(run, "threads"),
                run["plain_loop_gain"].is_f64(),
            )
        })
        .collect();
    assert_eq!(
        points,
        [
            (10.0, 1.0, false),
            (10.0, 2.0, true),
            (20.0, 1.0, false),
            (20.0, 2.0, true)
        ]
    );
    let spread = &runs[0]["repeat"]["spread"]["offers_per_second"];
    assert_eq!(spread["median"], runs[0]["offers_per_second"]);
    assert!(
        number(spread, "min") <= number(spread, "median")
            && number(spread, "median") <= number(spread, "max")
    );
}

#[test]
fn a_watcher_can_end_a_run_and_keep_the_results_so_far() {
    let options = Options {
        workload: Workload::Cycle,
        agents: vec![10, 20],
        frameworks: Some(2),
        rounds: Some(100),
        ..Options::default()
    };
    let results = crate::stress::run(&options, &mut |done| done < 0.25).unwrap();
    let result: Value = serde_json::from_str(&results.to_json()).unwrap();
    assert_eq!(
        (&result["interrupted"], &result["rounds"]),
        (&true.into(), &50.into())
    );
}

/// The debug build's warning tells that the handler is in place.
#[cfg(all(unix, debug_assertions))]
#[test]
fn ctrl_c_ends_a_run_with_its_results() {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    let mut command = Command::new(env!("CARGO_BIN_EXE_apportion"));
    command.args("stress --json --agents 50 --frameworks 5 --duration 60s".split(' '));
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let warning = BufReader::new(child.stderr.take().unwrap())
        .lines()
        .next()
        .unwrap()
        .unwrap();
    Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    let output = child.wait_with_output().unwrap();
    assert_mentions(&warning, &["debug build"]);
    assert!(output.status.success());
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["interrupted"],
        true
    );
}

#[test]
fn bad_usage_is_refused_with_its_cause() {
    let cases = [
        ("--workload sprint", "the workloads are churn"),
        ("--agents 0", "--agents must be from 1"),
        ("--agents 99999999999", "--agents must be from 1"),
        ("--threads 1,0", "--threads must be from 1"),
        ("--rounds 0", "--rounds"),
        ("--duration 10", "unit"),
        ("--rate NaN", "--rate must be from"),
        (
            "--workload cycle --rate 500",
            "only to churn, hotspot, latency",
        ),
        ("--workload add --one-queue", "--one-queue does not apply"),
        ("--workload trace", "needs --tasks"),
        ("--cluster - --policy -", "only one file"),
        ("--cluster absent.csv", "absent.csv"),
    ];
    for (arguments, cause) in cases {
        assert_mentions(
            &Scratch::with(&[]).run(&format!("stress {arguments}"), 2),
            &[cause],
        );
    }
}
