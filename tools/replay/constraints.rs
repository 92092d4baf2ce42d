//! Constraints on agents, as a line spells them.

use serde::Deserialize;

use super::error::Fault;
use super::values::any_case;
use crate::framework_text::{ConstraintText, Test};
use apportion::Subject;

/// An agent must pass all the tests of one group.
#[derive(Debug, Default, Deserialize)]
#[serde(transparent)]
pub(super) struct Groups(Vec<Vec<TestFields>>);

impl Groups {
    pub(super) fn text(&self) -> Result<Vec<Vec<ConstraintText<'_>>>, Fault> {
        let groups = self.0.iter();
        groups
            .map(|group| group.iter().map(TestFields::text).collect())
            .collect()
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFields {
    attribute: Option<String>,
    field: Option<String>,
    #[serde(deserialize_with = "any_case")]
    test: Test,
    value: Option<String>,
}

impl TestFields {
    fn subject(&self) -> Result<Subject, Fault> {
        let field = self.field.as_deref().map(str::to_ascii_lowercase);
        match (&self.attribute, field.as_deref()) {
            (Some(name), None) => Ok(Subject::Attribute(name.clone())),
            (None, Some("hostname")) => Ok(Subject::Hostname),
            (None, Some("region")) => Ok(Subject::Region),
            (None, Some("zone")) => Ok(Subject::Zone),
            _ => Err(Fault::malformed(
                "a test needs either an `attribute`, or a `field` of hostname, region or zone",
            )),
        }
    }

    fn text(&self) -> Result<ConstraintText<'_>, Fault> {
        if matches!(self.test, Test::Exists | Test::NotExists) == self.value.is_some() {
            let cause = "every test but exists and not_exists has a `value`, and those have none";
            return Err(Fault::malformed(cause));
        }
        Ok(ConstraintText {
            subject: self.subject()?,
            test: self.test,
            value: self.value.as_deref().unwrap_or_default(),
        })
    }
}
