//! The auditor's findings: how many there are, and the first few in words.

use std::fmt::Display;

const EXAMPLES: usize = 10;

/// The error says which guarantee is broken.
pub(super) type Verdict = Result<(), String>;

pub(super) fn require(holds: bool, broken: impl FnOnce() -> String) -> Verdict {
    holds.then_some(()).ok_or_else(broken)
}

#[derive(Default)]
pub(crate) struct Violations {
    pub(crate) count: u64,
    pub(crate) examples: Vec<String>,
}

impl Violations {
    pub(crate) fn add(&mut self, what: impl Display) {
        self.count += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(what.to_string());
        }
    }

    pub(super) fn judge(&mut self, verdict: Verdict) {
        verdict.unwrap_or_else(|broken| self.add(broken));
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.truncate(EXAMPLES);
    }
}
