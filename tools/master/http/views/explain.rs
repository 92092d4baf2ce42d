//! `/explain`: why a framework is not getting offers.

use std::time::Instant;

use hyper::StatusCode;
use serde::{Deserialize, Serialize};

use super::query::{Shown, json, not_registered, read_query};
use crate::master::frameworks::context::Context;
use crate::master::frameworks::leader::Leader;
use crate::master::http::reply::Rejection;
use apportion::Role;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Question {
    framework: String,
    agent: Option<String>,
}

#[derive(Serialize)]
struct Answer {
    framework: String,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    kind: &'static str,
    agents: usize,
    example: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<Role>,
    reason: String,
}

pub(crate) fn explain(context: &Context, leader: &Leader, query: &str) -> Shown {
    let (Question { framework, agent }, allocator) = (read_query(query)?, &leader.allocator);
    let found = leader.framework_named(&framework);
    let handle = found
        .ok_or_else(|| not_registered("framework", &framework))?
        .handle;
    let find = |name| {
        allocator
            .find_agent(name)
            .ok_or_else(|| not_registered("agent", name))
    };
    let agent = agent.as_deref().map(find).transpose()?;
    let explanation = allocator.explain(handle, agent, Instant::now());
    let explanation = explanation.map_err(|error| Rejection::new(StatusCode::NOT_FOUND, error))?;
    let findings = explanation.findings.into_iter().map(|finding| Finding {
        kind: finding.reason.kind(),
        agents: finding.agents,
        example: finding.example,
        role: finding.role,
        reason: finding.reason.to_string(),
    });
    let findings = findings.collect();
    Ok(json(
        context,
        &Answer {
            framework,
            findings,
        },
    ))
}
