//! Scenario files: calls to an allocator, one JSON object per line, with the offers that they should
//! lead to. The format is described in `docs/scenarios.md`.
//!
//! Parsing checks the form of every line. Replaying then makes each line's call on one allocator, with
//! a clock that only the file moves, and holds the outcome against what the line expects.
//!
//! ```
//! use crate::replay::Scenario;
//!
//! let scenario: Scenario = r#"{"op":"config"}
//! {"op":"add_agent","id":"a1","resources":"cpus:4"}
//! {"op":"add_framework","id":"web","roles":["prod"]}
//! {"op":"allocate"}"#
//!     .parse()?;
//! let recorded = scenario.replay(1, |answer| print!("{answer}"))?;
//! assert!(recorded.contains(r#""role":"prod","agent":"a1","resources":"cpus:4""#));
//! # Ok::<(), crate::replay::ReplayError>(())
//! ```

mod algebra;
mod answer;
mod compare;
mod constraints;
mod descriptions;
mod error;
mod explain;
mod json;
mod labels;
mod line;
mod ops;
mod refusals;
mod requests;
mod rescinds;
mod rounds;
mod session;
mod tasks;
mod values;

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

pub(crate) use error::ReplayError;

use answer::Answer;
use error::Fault;
use line::Step;
use ops::Op;
use rounds::Rounds;
use session::Session;

/// A scenario whose lines are all well-formed.
#[derive(Debug)]
pub(crate) struct Scenario {
    text: String,
    steps: Vec<Step>,
    notes: Vec<String>,
}

impl FromStr for Scenario {
    type Err = ReplayError;

    fn from_str(text: &str) -> Result<Self, ReplayError> {
        let (mut steps, mut notes, mut offset) = (Vec::new(), Vec::new(), 0);
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            let content = line.trim_end();
            if number == 1 && line::is_title(content) {
                notes.push("line 1 is taken as a title".to_owned());
            } else if !content.is_empty() {
                let step = Step::parse(content, number, offset);
                steps.push(step.map_err(|fault| fault.at(number))?);
            }
            offset += line.len();
        }
        if steps.is_empty() {
            let cause = r#"there is no op; a scenario starts with {"op":"config"}"#;
            return Err(Fault::malformed(cause).at(1));
        }
        let text = text.to_owned();
        Ok(Self { text, steps, notes })
    }
}

impl Scenario {
    /// What was left out or assumed in reading it: one sentence each.
    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Runs every line on a new allocator whose rounds use `threads` threads.
    ///
    /// `print` gets the answer of each `explain`, and of each line that lacks its expectation. The
    /// result is the scenario's text with those expectations added, and nothing else changed.
    ///
    /// # Errors
    /// At the first line that is refused, or does not do what it expects.
    pub(crate) fn replay(
        &self,
        threads: usize,
        mut print: impl FnMut(&str),
    ) -> Result<String, ReplayError> {
        let (mut session, mut recorded, mut copied) = (None, String::new(), 0);
        for step in &self.steps {
            let answer = step
                .judge(self.run(step, threads, &mut session))
                .and_then(|answer| match (&step.rescinds, &session) {
                    (None, _) => Ok(answer),
                    (Some(expected), Some(session)) => {
                        session.check_rescinds(expected).map(|()| answer)
                    }
                    (Some(_), None) => Err(Fault::malformed(
                        "`expect_rescinds` needs a `config` before it",
                    )),
                })
                .map_err(|fault| fault.at(step.number))?;
            if !answer.printed.is_empty() {
                print(&answer.printed);
            }
            recorded += &self.text[copied..step.closing_brace];
            recorded += &answer.fields;
            copied = step.closing_brace;
        }
        Ok(recorded + &self.text[copied..])
    }

    fn run(
        &self,
        step: &Step,
        threads: usize,
        session: &mut Option<Session>,
    ) -> Result<Answer, Fault> {
        if let Some(session) = session {
            session.forget_events();
        }
        match (&step.op, session) {
            (Op::Parse(case), _) => case.parse(),
            (Op::Add(case), _) => case.compute(|left, right| left + right),
            (Op::Subtract(case), _) => case.compute(|left, right| left - right),
            (Op::Contains(case), _) => case.contains(),
            (op, Some(session)) => session.apply(op),
            (Op::Config(settings), session) => {
                let rounds = self.steps.iter().filter_map(|step| match &step.op {
                    Op::Allocate(expectation) => Some(expectation),
                    _ => None,
                });
                *session = Some(Session::new(
                    settings.config()?.threads(threads),
                    Rounds::new(rounds),
                )?);
                Ok(Answer::default())
            }
            (_, None) => Err(Fault::malformed(
                r#"the first op must be `config`; {"op":"config"} takes the defaults"#,
            )),
        }
    }
}

/// Replaces a file's text in one step, so that a crash leaves either the old or the new.
///
/// Its permissions stay, and a symbolic link is followed.
///
/// # Errors
/// If it is not a writable, regular file, or no file can be made beside it.
pub(crate) fn write_back(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    let metadata = fs::metadata(&path)?;
    let replaceable = metadata.is_file() && !metadata.permissions().readonly();
    let Some(folder) = path.parent().filter(|_| replaceable) else {
        return Err(io::Error::other("it is read-only, or not a regular file"));
    };
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(metadata.permissions())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
