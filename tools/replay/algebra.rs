//! The ops that parse and combine bags, and need no allocator.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use super::answer::{Answer, RecordedBag};
use super::compare::mismatch;
use super::error::Fault;
use super::values::Bag;
use crate::table::printable;
use apportion::Resources;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Text {
    text: String,
    default_role: Option<String>,
    expect: Option<RecordedBag>,
    #[serde(default)]
    error: bool,
}

impl Text {
    pub(super) fn parse(&self) -> Result<Answer, Fault> {
        let parsed = (self.default_role.as_deref().unwrap_or("*").parse())
            .and_then(|role| Resources::parse_declared(&self.text, &role))
            .map(RecordedBag);
        match (parsed, &self.expect, self.error) {
            (_, Some(_), true) => Err(Fault::malformed("give `expect` or `error`, not both")),
            (Err(_), None, true) => Ok(Answer::default()),
            (Ok(bag), None, true) => Err(differs("an error", bag)),
            (Err(error), Some(bag), _) => Err(differs(bag, format_args!("an error: {error}"))),
            (parsed, expected, false) => check_result(expected.as_ref(), &parsed?),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Operands<Outcome> {
    left: Bag,
    right: Bag,
    expect: Option<Outcome>,
}

impl Operands<RecordedBag> {
    pub(super) fn compute(
        &self,
        operator: fn(&Resources, &Resources) -> Resources,
    ) -> Result<Answer, Fault> {
        let result = operator(&self.left.get()?, &self.right.get()?);
        check_result(self.expect.as_ref(), &RecordedBag(result))
    }
}

impl Operands<bool> {
    pub(super) fn contains(&self) -> Result<Answer, Fault> {
        let result = self.left.get()?.contains(&self.right.get()?);
        check_result(self.expect.as_ref(), &result)
    }
}

fn check_result<T: PartialEq + Display + Serialize>(
    expected: Option<&T>,
    actual: &T,
) -> Result<Answer, Fault> {
    let mut answer = Answer::default();
    match expected {
        Some(expected) if expected == actual => {}
        Some(expected) => return Err(differs(expected, actual)),
        None => {
            answer.printed = printable(&actual.to_string()) + "\n";
            answer.fill_in("expect", actual)?;
        }
    }
    Ok(answer)
}

fn differs(expected: impl Display, actual: impl Display) -> Fault {
    let row = vec![expected.to_string(), actual.to_string()];
    mismatch("the result differs", &["expected", "actual"], vec![row])
}
