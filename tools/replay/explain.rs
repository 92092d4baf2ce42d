//! The `explain` op.

use std::fmt::Display;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::answer::Answer;
use super::compare::{Expected, compare};
use super::error::Fault;
use super::values::any_case;
use crate::table::{indented, printable};
use apportion::{Finding, Reason};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Question {
    pub(super) framework: Option<String>,
    pub(super) request: Option<String>,
    pub(super) agent: Option<String>,
    expect: Option<Vec<FindingFields>>,
    /// In seconds on the scenario's clock.
    expect_start: Option<f64>,
}

/// It leaves out the sentence, whose wording may change between releases.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct FindingFields {
    #[serde(deserialize_with = "any_case")]
    reason: String,
    agents: Option<usize>,
    example: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<String>,
}

impl Expected for FindingFields {
    const WHAT: &str = "findings";
    const KEY: &[&str] = &["reason"];

    fn key(&self) -> Vec<&str> {
        vec![&self.reason]
    }

    fn content(&self) -> impl Display {
        let parts = [
            self.agents.map(|count| format!("agents {count}")),
            self.example.as_ref().map(|name| format!("example {name}")),
            self.role.as_ref().map(|role| format!("role {role}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if parts.is_empty() {
            return "any".to_owned();
        }
        parts.join(", ")
    }

    fn is_met_by(&self, actual: &Self) -> bool {
        (self.agents.is_none() || self.agents == actual.agents)
            && (self.example.is_none() || self.example == actual.example)
            && (self.role.is_none() || self.role == actual.role)
    }

    fn open_fields(&self) -> usize {
        let open = [
            self.agents.is_none(),
            self.example.is_none(),
            self.role.is_none(),
        ];
        open.into_iter().map(usize::from).sum()
    }
}

impl Question {
    pub(super) fn check(
        &self,
        findings: &[Finding],
        start: Option<Duration>,
        sentence: impl Fn(&Reason) -> String,
    ) -> Result<Answer, Fault> {
        let fields = |finding: &Finding| FindingFields {
            reason: finding.reason.kind().to_owned(),
            agents: Some(finding.agents),
            example: Some(finding.example.clone()),
            role: finding.role.as_ref().map(ToString::to_string),
        };
        let actual: Vec<_> = findings.iter().map(fields).collect();
        let mut answer = Answer {
            printed: self.listing(findings, sentence),
            ..Answer::default()
        };
        let start = start.map(|start| start.as_secs_f64());
        if let Some(start) = start {
            answer.printed = format!(
                "{}\n  expected to start by {start} s\n",
                answer.printed.trim_end()
            );
        }
        match (self.expect_start, start) {
            (Some(expected), Some(start)) if (expected - start).abs() < 0.001 => {}
            (Some(expected), _) => {
                let actual = start.map_or("none is known".to_owned(), |start| {
                    format!("it is {start} s")
                });
                return Err(Fault::Mismatch(format!(
                    "expected a start at {expected} s, but {actual}"
                )));
            }
            (None, Some(start)) => answer.fill_in("expect_start", &start)?,
            (None, None) => {}
        }
        match &self.expect {
            Some(expected) => _ = compare(expected, &actual)?,
            None => answer.fill_in("expect", &actual)?,
        }
        Ok(answer)
    }

    fn listing(&self, findings: &[Finding], sentence: impl Fn(&Reason) -> String) -> String {
        let place = match &self.agent {
            Some(agent) => agent,
            None if findings.is_empty() => "a cluster without agents",
            None => "all agents",
        };
        let rows = findings.iter().map(|finding| {
            let role = finding.role.as_ref().map_or("-", |role| role.as_str());
            let (reason, agents) = (&finding.reason, finding.agents.to_string());
            let sentence = sentence(reason);
            let cells = [reason.kind(), &agents, &finding.example, role, &sentence];
            cells.map(str::to_owned).into()
        });
        let header = ["reason", "agents", "example", "role", "why"];
        let subject = self.framework.as_ref().or(self.request.as_ref());
        let subject = subject.map_or("", String::as_str);
        let heading = printable(&format!("explain {subject} on {place}"));
        format!("{heading}:\n{}", indented(&header, rows.collect()))
    }
}
