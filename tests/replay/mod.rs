//! `apportion replay`, and the recordings of Mesos that it must reproduce.

mod files;
mod operators;
mod ops;
mod record;
mod recordings;
mod requests;
mod worked_out;

use assert_cmd::cargo::cargo_bin_cmd;

/// One agent and one framework, in three lines.
const START: &str = r#"{"op":"config"}
{"op":"add_agent","id":"a1","resources":"cpus:4;mem:1024"}
{"op":"add_framework","id":"f1","roles":["Web"]}
"#;

#[derive(Debug, PartialEq)]
struct Run {
    status: i32,
    out: String,
    errors: String,
}

fn run(args: &[&str], input: impl Into<Vec<u8>>) -> Run {
    let mut command = cargo_bin_cmd!("apportion");
    let output = command
        .arg("replay")
        .args(args)
        .write_stdin(input)
        .output()
        .unwrap();
    Run {
        status: output.status.code().unwrap(),
        out: String::from_utf8(output.stdout).unwrap(),
        errors: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Replays these lines after [`START`].
fn after_start(lines: &str) -> Run {
    run(&["-"], format!("{START}{lines}"))
}

impl Run {
    #[track_caller]
    fn assert_passed(&self) {
        assert_eq!((self.status, &*self.errors), (0, ""));
    }

    #[track_caller]
    fn assert_failed(&self, status: i32, words: &str) {
        assert!(
            self.status == status && self.errors.contains(words),
            "{self:?}"
        );
    }
}
