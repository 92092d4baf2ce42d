//! What lines print, and how a run ends.

use super::{START, after_start, run};

#[test]
fn a_round_without_an_expectation_prints_and_labels_its_offers() {
    let run = after_start(
        r#"{"op":"set_unavailability","agent":"a1","start":600,"duration":1.5}
{"op":"allocate"}
{"op":"answer_inverse","inverse_offer":"i1","answer":"accept"}
{"op":"decline","offer":"o1"}
{"op":"advance","seconds":4.75}
{"op":"allocate"}
{"op":"explain","framework":"f1"}"#,
    );
    run.assert_passed();
    let expected = "\
round 1 at 0 s: 1 offer
  offer  agent  framework  role  resources
  o1     a1     f1         Web   cpus:4;mem:1024
  inverse offer  agent  framework  unavailability
  i1             a1     f1         down from 600 for 1.5 s
round 2 at 4.75 s: no offers
explain f1 on all agents:
  reason    agents  example  role  why
  filtered  1       a1       Web   declined, and filtered for another 0.250 s
1 of 1 passed
";
    assert_eq!(run.out, expected);
}

#[test]
fn a_mismatch_shows_both_sides() {
    let offer = |agent, bag| {
        format!(r#"{{"framework":"f1","role":"Web","agent":"{agent}","resources":"{bag}"}}"#)
    };
    let expect = [
        ("a1", "mem:1024;cpus:4"),
        ("a2", "cpus:2"),
        ("a4", "cpus:1"),
    ];
    let run = after_start(&format!(
        r#"{{"op":"add_agent","id":"a2","resources":"cpus:1"}}
{{"op":"add_agent","id":"a3","resources":"cpus:1"}}
{{"op":"allocate","expect":[{}]}}"#,
        expect.map(|(agent, bag)| offer(agent, bag)).join(",")
    ));
    let expected = "\
mismatch: standard input: line 6: the offers differ
     agent  framework  role  expected         actual
     a1     f1         Web   cpus:4;mem:1024  cpus:4;mem:1024
  !  a2     f1         Web   cpus:2           cpus:1
  !  a3     f1         Web   (none)           cpus:1
  !  a4     f1         Web   cpus:1           (none)
";
    assert_eq!((run.status, &*run.errors), (1, expected));
}

#[test]
fn every_kind_of_expectation_can_fail() {
    let offer = r#"{"framework":"f1","role":"Web","agent":"a1","resources":"cpus:4;mem:1024"}"#;
    let draining = r#"{"op":"set_unavailability","agent":"a1","start":1}"#;
    let later = r#""expect_inverse":[{"framework":"f1","agent":"a1","start":2}]"#;
    for lines in [
        &*format!(r#"{{"op":"allocate","expect":[{offer},{offer}]}}"#),
        &format!("{draining}\n{{\"op\":\"allocate\",\"expect\":[{offer}]}}"),
        &format!("{draining}\n{{\"op\":\"allocate\",{later}}}"),
        r#"{"op":"explain","framework":"f1","expect":[{"reason":"in_use"}]}"#,
        r#"{"op":"explain","framework":"f1","expect":[{"reason":"next_round","agents":2}]}"#,
        r#"{"op":"parse","text":"cpus:1","error":true}"#,
        r#"{"op":"parse","text":"cpus:x","expect":"cpus:1"}"#,
        r#"{"op":"add","left":"cpus:1","right":"cpus:1","expect":"cpus:1"}"#,
        r#"{"op":"subtract","left":"cpus:1","right":"cpus:1","expect":"cpus:1"}"#,
        r#"{"op":"contains","left":"cpus:1","right":"cpus:2","expect":true}"#,
        r#"{"op":"activate_agent","id":"a1","refused":true}"#,
    ] {
        after_start(lines).assert_failed(1, "expected");
    }
}

#[test]
fn a_refused_call_ends_the_run_unless_it_is_expected() {
    for (fields, cause) in [
        (
            r#""op":"add_agent","id":"a1","resources":"""#,
            "already registered",
        ),
        (
            r#""op":"add_agent","id":"a2","resources":"cpus:-1""#,
            "cpus:-1",
        ),
        (
            r#""op":"remove_agent","id":"a2""#,
            r#"there is no agent "a2""#,
        ),
        (
            r#""op":"revive","framework":"f1","roles":["web"]"#,
            "does not subscribe",
        ),
        (r#""op":"set_weight","role":"a","weight":0"#, "above 0"),
        (
            r#""op":"set_quota","role":"a/b","guarantees":"cpus:1""#,
            "subroles",
        ),
        (r#""op":"decline","offer":"o1""#, r#"labelled "o1""#),
        (r#""op":"finish","task":"t1""#, r#"there is no task "t1""#),
        (r#""op":"advance","seconds":-1"#, "negative"),
        (r#""op":"advance","seconds":1e15"#, "10,000 years"),
        (
            r#""op":"set_unavailability","agent":"a1","start":1e30"#,
            "292 years",
        ),
        (
            r#""op":"explain","framework":"f2""#,
            "there is no framework",
        ),
        (
            r#""op":"add_framework","id":"f2","roles":[],"used":[{"task":"t","agent":"a1","role":"a","resources":"cpus:1"}]"#,
            "runs no task",
        ),
    ] {
        let run = after_start(&format!("{{{fields}}}"));
        run.assert_failed(2, "line 4: refused: ");
        run.assert_failed(2, cause);
        let refused = if cause.contains("labelled") {
            r#""unknown_name""#
        } else {
            "true"
        };
        after_start(&format!(r#"{{{fields},"refused":{refused}}}"#)).assert_passed();
    }
}

#[test]
fn a_malformed_line_is_never_an_expected_refusal() {
    for (fields, cause) in [
        (r#""op":"launch""#, "unknown op `launch`"),
        (r#""id":"a1""#, "needs an `op`"),
        (r#""op":"config""#, "only one `config`"),
        (r#""op":"advance""#, "missing field `seconds`"),
        (
            r#""op":"advance","seconds":"1""#,
            "advance.seconds: invalid type",
        ),
        (
            r#""op":"advance","seconds":1,"Seconds":2"#,
            "`seconds` is given twice",
        ),
        (
            r#""op":"allocate","expected":[]"#,
            "unknown field `expected`",
        ),
        (r#""op":"allocate","expect":null"#, "leave it out"),
        (r#""op":"update_agent","id":"a1""#, "needs `resources`"),
        (
            r#""op":"update_framework","id":"f1","roles":[],"active":true"#,
            "unknown field",
        ),
        (
            r#""op":"add_framework","id":"g","roles":[],"capabilities":["GPU"]"#,
            "capability",
        ),
        (
            r#""op":"accept","offer":"o1","operations":[{"type":"grow"}]"#,
            "operations[0].type",
        ),
        (
            r#""op":"add_agent","id":"b","resources":[{"name":"cpus","type":"SCALAR","scalar":{"value":1},"revokable":{}}]"#,
            "revokable",
        ),
    ] {
        let run = after_start(&format!(r#"{{{fields},"refused":true}}"#));
        run.assert_failed(2, "line 4: ");
        run.assert_failed(2, cause);
    }
}

#[test]
fn a_failed_operation_is_a_refusal_and_the_others_take_effect() {
    let accept = r#"{"op":"allocate"}
{"op":"accept","offer":"o1","refuse_seconds":0,"operations":[{"type":"launch","task":"big","resources":"cpus:5"},{"type":"launch","task":"small","resources":"cpus:1"}]"#;
    after_start(&format!("{accept}}}")).assert_failed(2, "line 5: refused: operation 1: cpus:1");
    let run = after_start(&format!(
        r#"{accept},"refused":true}}
{{"op":"allocate"}}
{{"op":"accept","offer":"o2","refused":true,"operations":[{{"type":"launch","task":"small","resources":"cpus:1"}}]}}
{{"op":"finish","task":"small"}}"#
    ));
    run.assert_passed();
    assert!(run.out.contains("cpus:3;mem:1024"), "{}", run.out);
}

#[test]
fn an_agent_that_returns_has_none_of_its_old_offers_or_tasks() {
    after_start(
        r#"{"op":"allocate"}
{"op":"accept","offer":"o1","refuse_seconds":0,"operations":[{"type":"launch","task":"t1","resources":"cpus:1"}]}
{"op":"allocate"}
{"op":"remove_agent","id":"a1"}
{"op":"add_agent","id":"a1","resources":"cpus:4","used":[{"task":"t2","framework":"f1","role":"Web","resources":"cpus:1"}]}
{"op":"finish","task":"t1"}
{"op":"allocate","expect":[{"framework":"f1","role":"Web","agent":"a1","resources":"cpus:3"}]}
{"op":"accept","offer":"o2","refused":true}
{"op":"accept","offer":"o3","operations":[{"type":"launch","task":"t1","resources":"cpus:1"}]}"#,
    )
    .assert_passed();
}

#[test]
fn an_update_has_seen_earlier_operations_and_ends_stale_offers() {
    after_start(
        r#"{"op":"allocate"}
{"op":"accept","offer":"o1","refuse_seconds":0,"operations":[{"type":"reserve","resources":[{"name":"cpus","type":"SCALAR","scalar":{"value":1},"reservations":[{"type":"DYNAMIC","role":"Web"}]}]}]}
{"op":"allocate"}
{"op":"update_agent","id":"a1","resources":"cpus:2"}
{"op":"decline","offer":"o2","refused":true}
{"op":"allocate","expect":[{"framework":"f1","role":"Web","agent":"a1","resources":"cpus:2"}]}"#,
    )
    .assert_passed();
}

#[test]
fn the_format_has_a_version_and_starts_with_its_settings() {
    let config = |fields| run(&["-"], format!(r#"{{"op":"config",{fields}}}"#));
    config(r#""version":1"#).assert_passed();
    config(r#""version":1.0"#).assert_passed();
    config(r#""new_setting":1,"version":2"#).assert_failed(2, "format version 2");
    config(r#""version":0"#).assert_failed(2, "whole number from 1");
    let (_, without_config) = START.split_once('\n').unwrap();
    run(&["-"], without_config).assert_failed(2, "line 1: the first op must be `config`");
    run(&["-", "--threads", "0"], START).assert_failed(2, "--threads");
}

#[test]
fn the_manuals_example_prints_what_the_manual_says() {
    let manual = include_str!("../../docs/scenarios.md");
    let block = |language| manual.split(language).nth(1)?.split("```").next();
    assert_eq!(
        run(&["-"], block("```json\n").unwrap()).out,
        block("```text\n").unwrap()
    );
}
