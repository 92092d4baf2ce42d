//! Offer constraints: tests by which a framework picks the agents that it wants to hear of.

use std::fmt;

use regex::{Regex, RegexBuilder};

use super::FrameworkError;
use crate::limits::{MAX_COMPILED_PATTERN_BYTES, MAX_PATTERN_BYTES};
use crate::{AgentInfo, AttributeValue};

/// The part of an agent that a [`Constraint`] looks at.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// Its hostname.
    Hostname,
    /// The region of its fault domain.
    Region,
    /// The zone of its fault domain.
    Zone,
    /// Its first attribute of this name.
    Attribute(String),
}

#[derive(Debug, Clone)]
enum Test {
    Exists,
    Equals(Box<str>),
    Matches { pattern: Box<str>, whole: Regex },
}

/// One test of an agent.
///
/// A scalar or ranges attribute passes every comparison and its negation, as in Mesos: it is left
/// to the framework to judge.
#[derive(Debug, Clone)]
pub struct Constraint {
    subject: Subject,
    test: Test,
    negated: bool,
}

impl Constraint {
    fn new(subject: Subject, test: Test) -> Self {
        Self {
            subject,
            test,
            negated: false,
        }
    }

    /// Passes if the agent has the subject.
    pub fn exists(subject: Subject) -> Self {
        Self::new(subject, Test::Exists)
    }

    /// Passes if the subject is exactly this text.
    pub fn equals(subject: Subject, text: &str) -> Self {
        Self::new(subject, Test::Equals(text.into()))
    }

    /// Passes if the whole subject matches the regular expression, in RE2's syntax.
    ///
    /// # Errors
    /// If the pattern is malformed or too large.
    pub fn matches(subject: Subject, pattern: &str) -> Result<Self, FrameworkError> {
        if pattern.len() > MAX_PATTERN_BYTES {
            let cause = format!("a pattern may have at most {MAX_PATTERN_BYTES} bytes");
            return Err(FrameworkError::invalid(cause));
        }
        let compile = |text: &str| {
            let built = RegexBuilder::new(text)
                .size_limit(MAX_COMPILED_PATTERN_BYTES)
                .build();
            built.map_err(|cause| FrameworkError::invalid(format!("pattern {pattern:?}: {cause}")))
        };
        // Alone first, or `a)|(b` would pass by closing our group.
        let ascii = with_ascii_classes(pattern);
        compile(&ascii)?;
        let (whole, pattern) = (compile(&format!(r"\A(?:{ascii})\z"))?, pattern.into());
        Ok(Self::new(subject, Test::Matches { pattern, whole }))
    }

    /// The opposite test: does not exist, does not equal or does not match.
    #[must_use]
    pub fn negated(mut self) -> Self {
        self.negated = !self.negated;
        self
    }

    pub(super) fn passes(&self, agent: &AgentInfo) -> bool {
        let text = match &self.subject {
            Subject::Hostname => Some(agent.hostname()),
            Subject::Region => agent.domain().map(|domain| domain.region()),
            Subject::Zone => agent.domain().map(|domain| domain.zone()),
            Subject::Attribute(name) => match agent.attributes().first(name) {
                None => None,
                Some(AttributeValue::Text(text)) => Some(&**text),
                Some(_) => return !(self.negated && matches!(self.test, Test::Exists)),
            },
        };
        let holds = text.is_some_and(|text| match &self.test {
            Test::Exists => true,
            Test::Equals(wanted) => text == &**wanted,
            Test::Matches { whole, .. } => whole.is_match(text),
        });
        holds != self.negated
    }
}

/// Spells out the classes that are ASCII in RE2, and Unicode in the `regex` crate.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut spelt, mut rest) = (String::new(), pattern.chars());
    while let Some(sign) = rest.next() {
        let escaped = (sign == '\\').then(|| rest.next()).flatten();
        match escaped {
            Some('d') => spelt += "[0-9]",
            Some('D') => spelt += "[^0-9]",
            Some('w') => spelt += "[[:word:]]",
            Some('W') => spelt += "[[:^word:]]",
            Some('s') => spelt += r"[\t\n\f\r\x20]",
            Some('S') => spelt += r"[^\t\n\f\r\x20]",
            Some('b') => spelt += r"(?-u:\b)",
            Some('B') => spelt += r"(?-u:\B)",
            _ => spelt.extend([sign].into_iter().chain(escaped)),
        }
    }
    spelt
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Hostname => f.write_str("hostname"),
            Subject::Region => f.write_str("region"),
            Subject::Zone => f.write_str("zone"),
            Subject::Attribute(name) => write!(f, "attribute {name:?}"),
        }?;
        match (&self.test, self.negated) {
            (Test::Exists, false) => f.write_str(" exists"),
            (Test::Exists, true) => f.write_str(" does not exist"),
            (Test::Equals(text), false) => write!(f, " equals {text:?}"),
            (Test::Equals(text), true) => write!(f, " does not equal {text:?}"),
            (Test::Matches { pattern, .. }, false) => write!(f, " matches {pattern:?}"),
            (Test::Matches { pattern, .. }, true) => write!(f, " does not match {pattern:?}"),
        }
    }
}

/// An agent is allowed if it passes every test of some group. If not, this is the first test that
/// it fails in the first group.
pub(super) fn excluding<'a>(
    groups: &'a [Vec<Constraint>],
    agent: &AgentInfo,
) -> Option<&'a Constraint> {
    let mut failures = groups
        .iter()
        .map(|group| group.iter().find(|test| !test.passes(agent)));
    let first = failures.next()??;
    failures.all(|failure| failure.is_some()).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agent() -> AgentInfo {
        AgentInfo::new("web-1").with_attributes("rack:r1;rack:r2;gen:2".parse().unwrap())
    }

    #[test]
    fn each_test_and_its_negation_on_each_kind_of_subject() {
        for (name, expected) in [
            ("absent", [false, true, false, true, false, true]),
            ("rack", [true, false, true, false, false, true]),
            ("gen", [true, false, true, true, true, true]),
        ] {
            let subject = || Subject::Attribute(name.into());
            let tests = [
                Constraint::exists(subject()),
                Constraint::equals(subject(), "r1"),
                Constraint::matches(subject(), "r|r2").unwrap(),
            ];
            let both = tests
                .into_iter()
                .flat_map(|test| [test.clone(), test.negated()]);
            let outcomes: Vec<bool> = both.map(|test| test.passes(&agent())).collect();
            assert_eq!(outcomes, expected, "{name}");
        }
    }

    #[test]
    fn one_whole_group_must_pass() {
        let (pass, fail) = (
            Constraint::exists(Subject::Hostname),
            Constraint::exists(Subject::Zone),
        );
        let half = vec![pass.clone(), fail];
        assert!(excluding(&[half.clone(), vec![pass]], &agent()).is_none());
        let groups = [half.clone(), half];
        assert_eq!(
            excluding(&groups, &agent()).unwrap().to_string(),
            "zone exists"
        );
    }

    #[test]
    fn the_short_classes_are_ascii_as_in_re2() {
        for (pattern, matched, unmatched) in [
            (r"\d\D", "7٣", "٣x"),
            (
                r"\w{60}\W",
                &("a_9".repeat(20) + "é"),
                &*("é".repeat(60) + "-"),
            ),
            (r"[x\s]\S", " \u{a0}", "\u{a0}x"),
            (r"a\b.\B.", "aéé", "abé"),
            (r"\\d\.", r"\d.", r"\7."),
        ] {
            let test = Constraint::matches(Subject::Hostname, pattern).unwrap();
            assert!(test.passes(&AgentInfo::new(matched)), "{pattern}");
            assert!(!test.passes(&AgentInfo::new(unmatched)), "{pattern}");
        }
    }

    #[test]
    fn bad_and_oversized_patterns_are_refused() {
        for pattern in [
            "(",
            "a)|(b",
            "(a{1000}){1000}",
            &"a".repeat(MAX_PATTERN_BYTES + 1),
        ] {
            assert!(
                Constraint::matches(Subject::Hostname, pattern).is_err(),
                "{pattern}"
            );
        }
    }
}
