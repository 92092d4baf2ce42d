//! Scenario files as editors and shells really save them.

use std::fs;

use super::{START, after_start, run};

#[test]
fn encodings_line_endings_and_blank_lines_change_nothing() {
    let text = format!("{START}{{\"op\":\"allocate\",\"note\":\"café\"}}\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let clean = run(&["-"], &*text);
    assert!(clean.out.contains("o1"));
    for variant in [
        format!("\u{feff}{text}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        text.replace('\n', "\r\n").into_bytes(),
        format!("\n{}", text.replace('\n', " \n\n\t\n\t")).into_bytes(),
        text.trim_end().into(),
    ] {
        assert_eq!(run(&["-"], variant), clean);
    }
    let titled = run(&["-"], format!("What if we add an agent?\n\n{text}"));
    assert_eq!((titled.status, titled.out), (0, clean.out));
    assert!(titled.errors.contains("line 1 is taken as a title"));
}

#[test]
fn the_formats_words_take_any_case_and_names_keep_theirs() {
    run(
        &["-"],
        r#"{"OP":"Config"}
{"Op":"ADD_AGENT","ID":"A","Resources":"cpus:1"}
{"op":"add_agent","id":"a","resources":[{"NAME":"cpus","Type":"SCALAR","Scalar":{"Value":2}}]}
{"op":"add_framework","id":"f","Roles":["Web"],"capabilities":["multi_role"],"Constraints":{"Web":[[{"Field":"Hostname","Test":"EQUALS","Value":"A"}]]}}
{"op":"allocate","Expect":[{"Offer":"X","Framework":"f","Role":"Web","Agent":"A","Resources":"cpus:1"}]}
{"op":"accept","offer":"X","operations":[{"TYPE":"LAUNCH","task":"t","resources":"cpus:1"}]}"#,
    )
    .assert_passed();
}

#[test]
fn what_is_not_a_scenario_is_refused_with_its_place() {
    run(&["-"], "").assert_failed(2, "there is no op");
    run(&["-"], "hello").assert_failed(2, "line 1");
    run(&["-"], b"{\"op\":\"config\"}\n\xff").assert_failed(2, "line 2: this is not UTF-8");
    run(&["no-such.jsonl"], "").assert_failed(2, "no-such.jsonl");
    after_start("\nhello").assert_failed(2, "line 5: column 1: not one JSON object");
    after_start(r#"{"op":"allocate""#).assert_failed(2, "line 4: column 16");
    after_start(r#"{"op":"allocate"}{"op":"allocate"}"#).assert_failed(2, "trailing");
    after_start("[]").assert_failed(2, "must be one JSON object");
}

#[test]
fn long_lines_and_deep_nesting_are_refused() {
    let noted = |note: String| after_start(&format!(r#"{{"op":"allocate","note":{note}}}"#));
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    noted(nested(31)).assert_passed();
    noted(nested(100_000)).assert_failed(2, "at most 32 deep");
    noted(" ".repeat(64 << 20) + "0").assert_failed(2, "line 4: a line may have at most 64 MiB");
}

#[test]
fn a_files_text_cannot_flood_or_drive_the_terminal() {
    let run = after_start(&format!(r#"{{"op":"\u001b[2J{}"}}"#, "x".repeat(100_000)));
    assert!(
        run.errors.len() < 1000 && !run.errors.contains('\u{1b}'),
        "{run:?}"
    );
    let run = after_start(r#"{"op":"add","left":"s:{\u001bc}","right":""}"#);
    assert!(!(run.out + &run.errors).contains('\u{1b}'));
}

#[test]
fn every_file_is_run_and_the_worst_status_counts() {
    let folder = tempfile::tempdir().unwrap();
    let [good, wrong, broken] = [
        ("good", r#"{"op":"allocate"}"#),
        ("wrong", r#"{"op":"allocate","expect":[]}"#),
        ("broken", "{"),
    ]
    .map(|(name, line)| {
        let path = folder.path().join(name);
        fs::write(&path, format!("{START}{line}")).unwrap();
        path.to_str().unwrap().to_owned()
    });
    let mixed = run(&[&wrong, &good, "--threads", "4"], "");
    mixed.assert_failed(1, &format!("{wrong}: line 4"));
    assert!(mixed.out.starts_with(&format!("{good}:\nround 1")));
    assert!(mixed.out.ends_with("1 of 2 passed\n"));
    run(&[&broken, &wrong], "").assert_failed(2, &wrong);
}

#[test]
fn a_whole_number_may_have_a_point() {
    let line = r#"{"op":"explain","framework":"f1","expect":[{"reason":"x","agents":1.0}]}"#;
    super::after_start(line).assert_failed(1, "agents 1");
}
