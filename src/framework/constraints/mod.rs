//! Constraints: tests by which a framework picks the agents that it wants to hear of.
//!
//! They come in groups, and an agent is allowed if it passes every test of some group. Open offers
//! and requests share the tests, and differ only over attributes that are numbers.

mod pattern;
mod re2;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use self::pattern::Pattern;
use super::FrameworkError;
use crate::agent::{AgentInfo, Names, each_name, names};
use crate::limits::MAX_CONSTRAINTS;
use crate::resources::AttributeValue;

/// The part of an agent that a [`Constraint`] looks at.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Test {
    Exists,
    Equals {
        text: Box<str>,
        /// The text read as an attribute, so that `2.0` equals the number 2.
        value: Option<Box<AttributeValue>>,
    },
    Matches(Arc<Pattern>),
    OneOf(Names),
    /// The subject is a whole number that compares so with this one.
    Compares(Ordering, i64),
}

impl Test {
    fn holds_of(&self, found: &str) -> bool {
        match self {
            Self::Exists => true,
            Self::Equals { text, .. } => found == &**text,
            Self::Matches(pattern) => pattern.matches_whole(found),
            Self::OneOf(texts) => texts.contains(found),
            Self::Compares(order, bound) => found
                .parse()
                .is_ok_and(|found: i64| found.cmp(bound) == *order),
        }
    }
}

/// Groups of tests. An agent must pass every test of some group.
pub(crate) type Groups = Arc<[Vec<Constraint>]>;

/// What a comparison does with an attribute that is a number or ranges.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Numbers {
    /// It passes, and so does its negation. This is Mesos' rule, and holds for open offers.
    Pass,
    /// It compares the value, or matches it as printed. This holds for requests.
    Compare,
}

/// One test of an agent.
///
/// In a framework's offer constraints, a scalar or ranges attribute passes every comparison and
/// its negation, as in Mesos: it is left to the framework to judge.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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
        let (text, value) = (text.into(), text.parse().ok().map(Box::new));
        Self::new(subject, Test::Equals { text, value })
    }

    /// Passes if the whole subject matches the regular expression, in RE2's syntax.
    ///
    /// # Errors
    /// If the pattern is malformed or too large.
    pub fn matches(subject: Subject, pattern: &str) -> Result<Self, FrameworkError> {
        Ok(Self::new(subject, Test::Matches(Pattern::shared(pattern)?)))
    }

    /// Passes if the subject is exactly one of these texts. However many they are, it counts as one test.
    pub fn one_of(subject: Subject, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::new(subject, Test::OneOf(names(texts).unwrap_or_default()))
    }

    /// Passes if the subject is a whole number above `bound`.
    pub fn greater_than(subject: Subject, bound: i64) -> Self {
        Self::new(subject, Test::Compares(Ordering::Greater, bound))
    }

    /// Passes if the subject is a whole number below `bound`.
    pub fn less_than(subject: Subject, bound: i64) -> Self {
        Self::new(subject, Test::Compares(Ordering::Less, bound))
    }

    /// The opposite test, which passes every agent that this one fails.
    #[must_use]
    pub fn negated(mut self) -> Self {
        self.negated = !self.negated;
        self
    }

    /// If it is a test for equality: its subject, and each text that an agent which passes could have there.
    pub(crate) fn equality(&self) -> Option<(&Subject, impl Iterator<Item = Cow<'_, str>>)> {
        let (one, several) = match (&self.test, self.negated) {
            (Test::Equals { text, value }, false) => (Some((&**text, value)), None),
            (Test::OneOf(texts), false) => (None, Some(texts)),
            _ => return None,
        };
        let spellings = one.into_iter().flat_map(|(text, value)| {
            let number = value
                .iter()
                .filter(|value| !matches!(***value, AttributeValue::Text(_)));
            let printed = number
                .map(ToString::to_string)
                .filter(move |printed| printed != text);
            [Cow::from(text)].into_iter().chain(printed.map(Cow::from))
        });
        Some((
            &self.subject,
            spellings.chain(each_name(several).map(Cow::from)),
        ))
    }

    fn passes(&self, agent: &AgentInfo, numbers: Numbers) -> bool {
        let text = match &self.subject {
            Subject::Hostname => Some(agent.hostname()),
            Subject::Region => agent.domain().map(|domain| domain.region()),
            Subject::Zone => agent.domain().map(|domain| domain.zone()),
            Subject::Attribute(name) => match agent.attributes().first(name) {
                None => None,
                Some(AttributeValue::Text(text)) => Some(&**text),
                Some(number) => return self.passes_number(number, numbers),
            },
        };
        let holds = text.is_some_and(|found| self.test.holds_of(found));
        holds != self.negated
    }

    fn passes_number(&self, found: &AttributeValue, numbers: Numbers) -> bool {
        let holds = match &self.test {
            Test::Exists => true,
            _ if numbers == Numbers::Pass => return true,
            Test::Equals { value, .. } => value.as_deref() == Some(found),
            test => test.holds_of(&found.to_string()),
        };
        holds != self.negated
    }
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
            (Test::Equals { text, .. }, false) => write!(f, " equals {text:?}"),
            (Test::Equals { text, .. }, true) => write!(f, " does not equal {text:?}"),
            (Test::Matches(pattern), false) => write!(f, " matches {:?}", pattern.text()),
            (Test::Matches(pattern), true) => write!(f, " does not match {:?}", pattern.text()),
            (Test::OneOf(texts), negated) => {
                const NAMED: usize = 5;
                let which = if negated { "none" } else { "one" };
                write!(
                    f,
                    " is {which} of {:?}",
                    Vec::from_iter(texts.iter().take(NAMED))
                )?;
                match texts.len().saturating_sub(NAMED) {
                    0 => Ok(()),
                    more => write!(f, " and {more} more"),
                }
            }
            (Test::Compares(order, bound), negated) => {
                let verb = if negated { "is not" } else { "is" };
                let side = if order.is_gt() { "above" } else { "below" };
                write!(f, " {verb} {side} {bound}")
            }
        }
    }
}

/// Checks the shape and size of some groups. `whose` names them in the error.
pub(super) fn check_groups(
    groups: &[Vec<Constraint>],
    whose: fmt::Arguments<'_>,
) -> Result<(), FrameworkError> {
    FrameworkError::require(
        !groups.is_empty() && groups.iter().all(|group| !group.is_empty()),
        format_args!("the constraints of {whose} need a group, and a test in each"),
    )?;
    FrameworkError::require(
        groups.iter().map(Vec::len).sum::<usize>() <= MAX_CONSTRAINTS,
        format_args!("{whose} may have at most {MAX_CONSTRAINTS} constraints"),
    )
}

/// Compiles the patterns of one framework or request, so that no round has to. Call it outside
/// any lock.
///
/// # Errors
/// If together they pass [`MAX_FRAMEWORK_PATTERN_BYTES`](crate::limits::MAX_FRAMEWORK_PATTERN_BYTES).
pub(crate) fn compile_patterns<'a>(
    constraints: impl Iterator<Item = &'a Constraint> + Clone,
) -> Result<(), FrameworkError> {
    pattern::compile_all(constraints.filter_map(|constraint| match &constraint.test {
        Test::Matches(pattern) => Some(&**pattern),
        _ => None,
    }))
}

/// The test that keeps open offers off an agent: the first that it fails in the first group.
/// There is none if the agent passes every test of some group.
pub(crate) fn excluding<'a>(
    groups: &'a [Vec<Constraint>],
    agent: &AgentInfo,
) -> Option<&'a Constraint> {
    first_failure(groups, agent, Numbers::Pass)
}

/// The same for a request, whose tests also compare attributes that are numbers.
pub(crate) fn excluding_request<'a>(
    groups: &'a [Vec<Constraint>],
    agent: &AgentInfo,
) -> Option<&'a Constraint> {
    first_failure(groups, agent, Numbers::Compare)
}

fn first_failure<'a>(
    groups: &'a [Vec<Constraint>],
    agent: &AgentInfo,
    numbers: Numbers,
) -> Option<&'a Constraint> {
    let mut failures = groups
        .iter()
        .map(|group| group.iter().find(|test| !test.passes(agent, numbers)));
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
            let outcomes: Vec<bool> = both
                .map(|test| test.passes(&agent(), Numbers::Pass))
                .collect();
            assert_eq!(outcomes, expected, "{name}");
        }
    }

    #[test]
    fn a_text_that_is_no_number_is_neither_above_nor_below_one() {
        for name in ["rack", "absent"] {
            let subject = || Subject::Attribute(name.into());
            for test in [
                Constraint::greater_than(subject(), 0),
                Constraint::less_than(subject(), 9),
            ] {
                assert!(!test.passes(&agent(), Numbers::Compare), "{test}");
            }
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
    fn only_a_request_compares_numbers() {
        let generation = || Subject::Attribute("gen".into());
        for (test, holds) in [
            (Constraint::equals(generation(), "2"), true),
            (Constraint::equals(generation(), "2.0"), true),
            (Constraint::equals(generation(), "3"), false),
            (Constraint::equals(generation(), "two"), false),
            (Constraint::matches(generation(), "[12]").unwrap(), true),
            (Constraint::matches(generation(), "[34]").unwrap(), false),
            (Constraint::one_of(generation(), ["1", "2"]), true),
            (Constraint::one_of(generation(), ["3", "20"]), false),
            (Constraint::greater_than(generation(), 1), true),
            (Constraint::greater_than(generation(), 2), false),
            (Constraint::less_than(generation(), 3), true),
            (Constraint::less_than(generation(), 2), false),
        ] {
            for (test, holds) in [(test.clone(), holds), (test.negated(), !holds)] {
                let groups = [vec![test]];
                let allowed = excluding_request(&groups, &agent()).is_none();
                assert_eq!(allowed, holds, "{}", groups[0][0]);
                assert!(excluding(&groups, &agent()).is_none());
            }
        }
    }
}
