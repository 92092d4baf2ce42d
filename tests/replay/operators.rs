//! What an operator does, and the reasons that a line can expect to be refused for.

use super::after_start;

const RESERVATION: &str = r#"[{"name":"cpus","type":"SCALAR","scalar":{"value":1},"reservations":[{"type":"DYNAMIC","role":"db"}]}]"#;

#[test]
fn an_operator_reserves_what_was_offered() {
    after_start(&format!(
        r#"{{"op":"allocate"}}
{{"op":"operate","agent":"a1","type":"reserve","resources":{RESERVATION}}}
{{"op":"advance","seconds":6}}
{{"op":"allocate","expect":[{{"framework":"f1","role":"Web","agent":"a1","resources":"cpus:3;mem:1024"}}]}}
{{"op":"operate","agent":"a1","type":"unreserve","resources":{RESERVATION}}}
{{"op":"operate","agent":"a1","type":"unreserve","resources":{RESERVATION},"refused":"operation_failed"}}"#
    ))
    .assert_passed();
    after_start(r#"{"op":"operate","agent":"a1","type":"launch","resources":"cpus:1"}"#)
        .assert_failed(2, "cannot launch");
}

#[test]
fn the_whitelist_is_set_and_lifted() {
    after_start(
        r#"{"op":"set_whitelist","hostnames":["other"]}
{"op":"allocate","expect":[]}
{"op":"set_whitelist"}
{"op":"allocate","expect":[{"framework":"f1","role":"Web","agent":"a1","resources":"cpus:4;mem:1024"}]}"#,
    )
    .assert_passed();
}

#[test]
fn a_refusal_passes_only_for_its_own_reason() {
    let before = r#"{"op":"allocate"}
{"op":"accept","offer":"o1","refuse_seconds":0,"operations":[{"type":"launch","task":"t","resources":"cpus:2"}]}
{"op":"allocate"}
{"op":"update_agent","id":"a1","resources":"cpus:5"}
{"op":"allocate"}
{"op":"decline","offer":"o3"}"#;
    for (fields, reason) in [
        (r#""op":"accept","offer":"o22""#, "unknown_name"),
        (r#""op":"accept","offer":"o2""#, "stale"),
        (r#""op":"accept","offer":"o3""#, "not_outstanding"),
        (r#""op":"set_weight","role":"a","weight":0"#, "invalid"),
        (
            r#""op":"add_agent","id":"a1","resources":"""#,
            "already_registered",
        ),
        (
            r#""op":"revive","framework":"f1","roles":["x"]"#,
            "not_subscribed",
        ),
        (
            r#""op":"set_quota","role":"Web","limits":"cpus:1","force":false"#,
            "below_consumption",
        ),
        (
            r#""op":"set_quota","role":"a","guarantees":"cpus:6","force":false"#,
            "above_capacity",
        ),
    ] {
        let expecting =
            |reason| after_start(&format!("{before}\n{{{fields},\"refused\":\"{reason}\"}}"));
        expecting(reason).assert_passed();
        expecting("operation_failed").assert_failed(1, &format!("it was refused as {reason}: "));
    }
    after_start(r#"{"op":"finish","task":"t","refused":"nope"}"#)
        .assert_failed(2, "`unknown_name`");
}

#[test]
fn a_mistyped_label_does_not_pass_as_any_refusal_and_an_unknown_id_is_pointed_out() {
    after_start(r#"{"op":"decline","offer":"typo","refused":true}"#)
        .assert_failed(1, "refused only because");
    let run = after_start(r#"{"op":"finish","task":"typo","refused":true}"#);
    run.assert_passed();
    assert!(
        run.out.contains("line 4 is refused only because"),
        "{run:?}"
    );
}

#[test]
fn a_line_can_expect_its_rescinds() {
    let expecting = |line: &str, rescinds: &str| {
        after_start(&format!(
            "{{\"op\":\"allocate\"}}\n{{{line},\"expect_rescinds\":[{rescinds}]}}\n{}",
            r#"{"op":"explain","framework":"f1","expect_rescinds":[]}"#
        ))
    };
    let (deactivate, advance) = (
        r#""op":"deactivate_agent","id":"a1""#,
        r#""op":"advance","seconds":1"#,
    );
    expecting(deactivate, r#""o1""#).assert_passed();
    expecting(deactivate, r#"{"offer":"o1","cause":"agent_deactivated"}"#).assert_passed();
    expecting(advance, "").assert_passed();
    expecting(deactivate, "").assert_failed(1, "the rescinds differ");
    expecting(advance, r#""o1""#).assert_failed(1, "the rescinds differ");
    expecting(deactivate, r#"{"offer":"o1","cause":"timeout"}"#)
        .assert_failed(1, "agent_deactivated");
    expecting(deactivate, r#"{"offer":"o1","why":"timeout"}"#).assert_failed(2, "`cause`");
}
