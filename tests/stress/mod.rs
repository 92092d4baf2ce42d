//! `apportion stress` and `apportion compare`, through the real binary.

mod compare;
mod exports;
mod policy_files;
mod questions;
mod report;
mod requests;
mod traces;
mod workloads;

use std::fs;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

/// A directory to run commands in.
struct Scratch(TempDir);

impl Scratch {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(TempDir::new().unwrap());
        for (name, text) in files {
            fs::write(scratch.0.path().join(name), text).unwrap();
        }
        scratch
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    /// Standard output, or standard error if the status is 2.
    #[track_caller]
    fn run(&self, arguments: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_apportion"));
        let finished = command
            .current_dir(self.0.path())
            .args(arguments.split(' '))
            .assert()
            .code(status);
        let output = finished.get_output();
        String::from_utf8(
            if status == 2 {
                &output.stderr
            } else {
                &output.stdout
            }
            .clone(),
        )
        .unwrap()
    }

    /// The result of a run that must have no violation.
    #[track_caller]
    fn stress(&self, arguments: &str) -> Value {
        println!("apportion stress {arguments}");
        let result: Value =
            serde_json::from_str(&self.run(&format!("stress --json {arguments}"), 0)).unwrap();
        assert_eq!(result["violations"], 0);
        result
    }
}

#[track_caller]
fn stress(arguments: &str) -> Value {
    Scratch::with(&[]).stress(arguments)
}

/// The number at a path such as `round_ms/p50`.
#[track_caller]
fn number(result: &Value, path: &str) -> f64 {
    let found = result.pointer(&format!("/{path}")).and_then(Value::as_f64);
    found.unwrap_or_else(|| panic!("no number at {path} in {result}"))
}

#[track_caller]
fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
