//! From one line of text to its op.

use serde_json::{Map, Value};

use super::answer::Answer;
use super::error::Fault;
use super::json;
use super::ops::Op;
use super::refusals::Ground;
use super::rescinds::RescindFields;
use super::values::any_case;

const FORMAT_VERSION: u64 = 1;
/// A recorded round is one line, with about 100 bytes for each offer.
const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub(super) struct Step {
    pub(super) number: usize,
    /// Where in the file's text a recording adds its fields.
    pub(super) closing_brace: usize,
    pub(super) op: Op,
    /// `None` if the line does not say.
    pub(super) rescinds: Option<Vec<RescindFields>>,
    refused: Refused,
}

/// Whether a line expects to be refused.
#[derive(Debug, Clone, Copy)]
enum Refused {
    No,
    OnAnyGround,
    On(Ground),
}

/// Whether this is words, and not a damaged op.
pub(super) fn is_title(line: &str) -> bool {
    !line.is_empty() && !line.contains(['{', '}', '[', ']', '"'])
}

impl Step {
    /// `line` starts at `offset` in the file's text, and has no white space at its end.
    pub(super) fn parse(line: &str, number: usize, offset: usize) -> Result<Self, Fault> {
        let mut fields = read_object(line)?;
        let Some(Value::String(mut name)) = fields.remove("op") else {
            return Err(Fault::malformed("each line needs an `op`, as a string"));
        };
        name.make_ascii_lowercase();
        fields.remove("note");
        let refused = match fields.remove("refused") {
            None | Some(Value::Bool(false)) => Refused::No,
            Some(Value::Bool(true)) => Refused::OnAnyGround,
            Some(reason) => Refused::On(any_case(reason).map_err(|error| {
                Fault::malformed(format_args!(
                    "`refused` must be true, false or a reason: {error}"
                ))
            })?),
        };
        let rescinds = serde_json::from_value(fields.remove("expect_rescinds").unwrap_or_default())
            .map_err(|error| Fault::malformed(format_args!("expect_rescinds: {error}")))?;
        if name == "config" {
            check_version(fields.remove("version"))?;
        }
        // A recording could not add its own beside a null.
        let is_null = |key: &&str| fields.get(*key).is_some_and(Value::is_null);
        if let Some(key) = ["expect", "expect_inverse", "expect_evictions"]
            .into_iter()
            .find(is_null)
        {
            return Err(Fault::malformed(format_args!(
                "`{key}` is null; leave it out instead"
            )));
        }
        Ok(Self {
            number,
            closing_brace: offset + line.len() - 1,
            op: read_op(name, fields)?,
            rescinds,
            refused,
        })
    }

    /// Holds what the line did against its `refused`.
    pub(super) fn judge(&self, outcome: Result<Answer, Fault>) -> Result<Answer, Fault> {
        match (outcome, self.refused) {
            (outcome, Refused::No) => outcome,
            (Ok(_), _) => Err(Fault::Mismatch(
                "expected to be refused, but it succeeded".into(),
            )),
            (Err(Fault::UnknownLabel(cause)), Refused::OnAnyGround) => {
                Err(Fault::Mismatch(format!("it is {}", only_because(&cause))))
            }
            (Err(Fault::UnknownLabel(cause)), _) => {
                self.judge(Err(Fault::Refused(Ground::UnknownName, cause)))
            }
            // This may be a typing mistake too, but stored scenarios test unknown ids in this way.
            (Err(Fault::Refused(Ground::UnknownName, cause)), Refused::OnAnyGround) => Ok(Answer {
                printed: format!("line {} is {}\n", self.number, only_because(&cause)),
                ..Answer::default()
            }),
            (Err(Fault::Refused(ground, cause)), Refused::On(expected)) if ground != expected => {
                Err(Fault::Mismatch(format!(
                    "expected to be refused as {expected}, but it was refused as {ground}: {cause}"
                )))
            }
            (Err(Fault::Refused(..)), _) => Ok(Answer::default()),
            (failure, _) => failure,
        }
    }
}

fn only_because(cause: &str) -> String {
    format!("refused only because {cause}; if that is meant, write \"refused\":\"unknown_name\"")
}

fn read_object(line: &str) -> Result<Map<String, Value>, Fault> {
    if line.len() > MAX_LINE_BYTES {
        return Err(Fault::malformed("a line may have at most 64 MiB"));
    }
    match json::read(line) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(Fault::malformed("each line must be one JSON object")),
        Err(error) => {
            let (column, message) = (error.column(), error.to_string());
            let cause = message.rsplit_once(" at line ").map_or(&*message, |x| x.0);
            let kind = match error.classify() {
                serde_json::error::Category::Data => "",
                _ => "not one JSON object on one line: ",
            };
            Err(Fault::malformed(format_args!(
                "column {column}: {kind}{cause}"
            )))
        }
    }
}

/// Checked before the other fields, which a later version may have changed.
fn check_version(version: Option<Value>) -> Result<(), Fault> {
    let whole = |version: &Value| version.as_f64().filter(|it| it.fract() == 0.0);
    match version.map(|version| whole(&version).map(|it| it as u64)) {
        None | Some(Some(1..=FORMAT_VERSION)) => Ok(()),
        Some(Some(later @ 1..)) => Err(Fault::malformed(format_args!(
            "the file is in format version {later}, and this apportion reads only up to version \
             {FORMAT_VERSION}; use a later release"
        ))),
        Some(_) => Err(Fault::malformed("`version` must be a whole number from 1")),
    }
}

fn read_op(name: String, fields: Map<String, Value>) -> Result<Op, Fault> {
    // With the op as a key and not as a tag, serde can tell which field an error is in.
    let keyed = Value::Object(Map::from_iter([(name, fields.into())]));
    serde_path_to_error::deserialize(keyed).map_err(|error| {
        let (path, cause) = (error.path(), error.inner().to_string());
        match path.iter().len() {
            0 => Fault::malformed(cause.replacen("variant", "op", 1)),
            _ => Fault::malformed(format_args!("{path}: {cause}")),
        }
    })
}
