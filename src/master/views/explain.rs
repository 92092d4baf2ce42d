//! `/explain`: why a framework is not getting offers.

use std::time::Instant;

use axum::http::StatusCode;
use serde::Deserialize;

use crate::master::context::Context;
use crate::master::json::document;
use crate::master::request::Rejection;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::master) struct Question {
    framework: String,
    agent: Option<String>,
}

pub(in crate::master) fn answer(
    context: &Context,
    question: &Question,
) -> Result<Vec<u8>, Rejection> {
    let allocator = &context.allocator;
    let unknown = |what: &str, name: &str| {
        Rejection::new(
            StatusCode::NOT_FOUND,
            format_args!("{what} {name:?} is not registered"),
        )
    };
    let framework = context.framework_named(&question.framework);
    let framework = framework.ok_or_else(|| unknown("framework", &question.framework))?;
    let find = |name| {
        allocator
            .find_agent(name)
            .ok_or_else(|| unknown("agent", name))
    };
    let agent = question.agent.as_deref().map(find).transpose()?;
    let explanation = allocator.explain(framework.handle, agent, Instant::now());
    let explanation = explanation.map_err(|error| Rejection::new(StatusCode::NOT_FOUND, error))?;
    Ok(document(|out| {
        out.field("framework", &question.framework);
        out.array("findings", &explanation.findings, |out, finding| {
            out.field("kind", finding.reason.kind());
            out.field("agents", finding.agents);
            out.field("example", &finding.example);
            out.optional("role", finding.role.as_ref());
            out.text("reason", &finding.reason);
        });
    }))
}
