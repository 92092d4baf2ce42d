//! No scenario panics, and one that runs can be recorded, and then passes against its recording.

use crate::replay::{ReplayError, Scenario};

fn record(text: &str) -> Result<String, ReplayError> {
    let print = |answer: &str| assert!(!answer.contains('\u{1b}'));
    text.parse::<Scenario>()?.replay(1, print)
}

pub fn run(text: &str) {
    match record(text) {
        Ok(recorded) => assert_eq!(record(&recorded).as_ref(), Ok(&recorded)),
        Err(error) => assert!(!error.to_string().contains('\u{1b}')),
    }
}
