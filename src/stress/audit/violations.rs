//! The auditor's findings: how many there are, and the first few in words.

use std::fmt::Display;

const EXAMPLES: usize = 10;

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

    pub(crate) fn absorb(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.truncate(EXAMPLES);
    }
}
