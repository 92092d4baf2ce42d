//! Reading policy files, and what they do to an allocator.

use std::time::Duration;

use crate::files::policy::PolicyFile;
use apportion::{Allocator, Config, Placement};

use super::{Scratch, assert_mentions, number};

#[test]
fn the_example_in_the_manual_sets_weights_and_quota_in_any_letter_case() {
    let manual = include_str!("../../docs/policy-files.md");
    let example = manual
        .split("```toml")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let shouted = example
        .replace("limits", "LIMITS")
        .replace("[weights]", "[Weights]")
        .replace("cpus =", "CPUs =");
    for text in [example, &shouted] {
        let policy: PolicyFile = text.parse().unwrap();
        let (allocator, _events) = Allocator::new(policy.configure(Config::default())).unwrap();
        policy.apply(&allocator).unwrap();
        assert_eq!(allocator.weights()["prod/web"], 1.5);
        let quota = &allocator.quotas()["prod"];
        assert_eq!(quota.guarantees().to_string(), "cpus:100;mem:16000");
        assert_eq!(quota.limits().to_string(), "cpus:180;mem:30720");
    }
}

#[test]
fn the_settings_for_requests_reach_the_config() {
    let text =
        "[allocator]\nplacement = 'Least-Stranded'\nback_off = '10s'\nsave_up_after = '2min'";
    let read = text
        .parse::<PolicyFile>()
        .unwrap()
        .configure(Config::default());
    let expected = Config::default()
        .placement(Placement::LeastStranded)
        .back_off(Duration::from_secs(10))
        .save_up_after(Duration::from_secs(120));
    assert_eq!(format!("{read:?}"), format!("{expected:?}"));
}

#[test]
fn a_mistake_is_refused_with_its_line_and_cause() {
    let cases = [
        ("version = 2\nfuture = 1", "line 1", "reads version 1"),
        ("\n[wieghts]", "line 2", "unknown key"),
        ("[allocator]\ntimeout = '1s'", "line 2", "offer_timeout"),
        ("[allocator]\noffer_timeout = 5", "line 2", "with a unit"),
        (
            "[allocator]\n\nrecovery_factor = 1.5",
            "line 3",
            "from 0 to 1",
        ),
        (
            "[allocator]\nmax_backlog = 1\nMAX_BACKLOG = 2",
            "line 3",
            "twice",
        ),
        ("[allocator]\ndomain = { region = 'a' }", "line 2", "zone"),
        ("[weights]\na = 1\nb = 0", "line 3", "above 0"),
        ("[weights]\na = nan", "line 2", "finite"),
        ("[weights]\n'a b' = 1", "line 2", "a b"),
        (
            "[weights]\na = 1\n[quota.a]\nguarantees = 'cpus:2'\nlimits = 'cpus:1'",
            "line 3",
            "above the limits",
        ),
        ("[quota.'a/b']\nguarantees = 'cpus:2'", "line 1", "subroles"),
        ("[quota.a]\nlimits = { mem = '64Gi' }", "line 2", "unit"),
        (
            "[quota.a]\nlimits = { cpus = 1, CPUS = 2 }",
            "line 2",
            "twice",
        ),
        ("[quota.a]\nlimits = 'cpus:1;cpus:2'", "line 2", "twice"),
        ("[quota.a]\nguarantees = 'mem:1; mem:1'", "line 2", "twice"),
        ("[allocator]\nplacement = 'tight'", "line 2", "tight"),
        ("[allocator]\nback_off = true", "line 2", "with a unit"),
        ("[quota]\na = ['cpus:1']", "line 2", "cannot be a list"),
        ("[[quota.a]]\ncpus = 1", "line 1", "cannot be a list"),
        (
            "[allocator]\ndomain = ['a', 'b']",
            "line 2",
            "cannot be a list",
        ),
        ("whitelist = 'a'", "line 1", "a list"),
        ("\n\n[weights", "line 3", "]"),
    ];
    for (text, line, cause) in cases {
        assert_mentions(
            &text.parse::<PolicyFile>().unwrap_err().to_string(),
            &[line, cause],
        );
    }
}

#[test]
fn a_policy_applies_to_any_workload() {
    let cases = [
        ("whitelist = ['agent-1', 'agent-2']", 2.0),
        (
            "\u{feff}[allocator]\r\nmin_allocatable = ['cpus:25']\r\n",
            0.0,
        ),
        ("", 10.0),
    ];
    for (policy, offers) in cases {
        let result = Scratch::with(&[("p", policy)])
            .stress("--workload cycle --agents 10 --frameworks 2 --rounds 1 --policy p");
        assert_eq!(number(&result, "offers"), offers, "{policy}");
    }
}

#[test]
fn churn_stays_sound_under_timeouts_quota_and_a_closed_list_of_roles() {
    let policy = "[allocator]\noffer_timeout = '1ms'\nallowed_roles = ['role-0', 'role-1']\n[quota.role-0]\nlimits = 'cpus:50'";
    let result = Scratch::with(&[("p", policy)])
        .stress("--agents 300 --frameworks 2 --duration 500ms --policy p");
    assert!(number(&result, "rescinded") > 0.0);
}

#[test]
fn offers_that_time_out_during_a_failover_are_no_violation() {
    let scratch = Scratch::with(&[("p", "[allocator]\noffer_timeout = '1ms'")]);
    let result =
        scratch.stress("--workload failover --agents 1000 --frameworks 2 --rounds 1 --policy p");
    assert_eq!(
        number(&result, "declined") + number(&result, "rescinded"),
        number(&result, "offers")
    );
}

#[test]
fn the_command_names_the_file() {
    let message = Scratch::with(&[("p.toml", "speed = 1")]).run("stress --policy p.toml", 2);
    assert_mentions(&message, &["p.toml: line 1, column 1", "speed"]);
}
