//! `--record`.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use super::{START, run};

const EXPECT: &str = r#""expect":[{"offer":"o1","framework":"f1","role":"Web","agent":"a1","resources":"cpus:4;mem:1024"}]"#;

fn file(text: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scenario.jsonl");
    fs::write(&path, text).unwrap();
    (folder, path)
}

#[test]
fn it_adds_the_expectations_and_changes_no_other_byte() {
    let scenario = |round: &str, question: &str, sum: &str| {
        format!(
            "A title\n{START}\r\n {{ \"Note\": [1.50, \"}}\"], \"op\": \"allocate\" {round}}} \r\n\
             {{\"op\":\"decline\",\"offer\":\"o1\"}}\n\
             {{\"op\":\"explain\",\"framework\":\"f1\",\"agent\":\"a1\"{question}}}\n\
             {{\"op\":\"contains\",\"left\":\"cpus:1\",\"right\":\"\"{sum}}}"
        )
    };
    let findings = r#","expect":[{"reason":"filtered","agents":1,"example":"a1","role":"Web"}]"#;
    let recorded = scenario(&format!(",{EXPECT}"), findings, r#","expect":true"#);
    let (folder, path) = file(&scenario("", "", ""));
    for _ in 0..2 {
        assert_eq!(run(&[path.to_str().unwrap(), "--record"], "").status, 0);
        assert_eq!(fs::read_to_string(&path).unwrap(), recorded);
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(run(&["-", "--record"], scenario("", "", "")).out, recorded);
}

#[test]
fn a_new_label_never_takes_one_that_a_later_line_gives() {
    let later = format!(
        "{{\"op\":\"decline\",\"offer\":\"o2\",\"refuse_seconds\":0}}\n{{\"op\":\"allocate\",{EXPECT}}}"
    );
    let scenario = |expect: &str| format!("{START}{{\"op\":\"allocate\"{expect}}}\n{later}");
    let expect = format!(",{}", EXPECT.replace("o1", "o2"));
    assert_eq!(run(&["-", "--record"], scenario("")).out, scenario(&expect));
    run(&["-"], scenario(&format!(",{EXPECT}")).replace("o2", "o1")).assert_failed(2, "two offers");
}

#[test]
fn a_run_that_fails_writes_nothing() {
    for (last, status) in [
        (r#"{"op":"finish","task":"t"}"#, 2),
        (&format!("{{\"op\":\"allocate\",{EXPECT}}}"), 1),
    ] {
        let text = format!("{START}{{\"op\":\"allocate\"}}\n{last}");
        let (_folder, path) = file(&text);
        run(&[path.to_str().unwrap(), "--record"], "").assert_failed(status, "line 5");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[cfg(unix)]
#[test]
fn it_follows_a_link_and_respects_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (folder, path) = file(&format!("{START}{{\"op\":\"allocate\"}}"));
    let link = folder.path().join("link");
    symlink(&path, &link).unwrap();
    let record = |mode| {
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        run(&[link.to_str().unwrap(), "--record"], "")
    };
    record(0o444).assert_failed(2, "read-only");
    record(0o640).assert_passed();
    assert!(link.is_symlink() && fs::read_to_string(&path).unwrap().contains(EXPECT));
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o640
    );
}
