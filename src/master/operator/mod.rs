//! `POST /api/v1`.

mod reads;
mod writes;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::context::Context;
use super::json::{Object, document};
use super::request::{Posted, Rejection, check_accepts_json, json_response};
use super::wire::operator::{CallType, Envelope};
use super::wire::required;
use super::{maintenance, views};
use writes::Write;

type Fill = fn(&mut Object<'_>, &Context);

enum Call {
    /// A read that costs little, with the key of its payload.
    Glance(&'static str, Fill),
    /// A read that passes over the cluster, or may wait.
    Survey(&'static str, Fill),
    Write(Write),
    Unknown,
}

pub(super) async fn handle(
    State(context): State<Arc<Context>>,
    posted: Posted<Envelope>,
) -> Result<Response, Rejection> {
    let call = open(posted.envelope)?;
    check_accepts_json(&posted.headers)?;
    match call {
        Call::Glance(key, fill) => Ok(reply(&context, key, fill)),
        Call::Survey(key, fill) => Ok(context
            .survey(move |context| reply(context, key, fill))
            .await),
        Call::Write(write) => {
            let principal = posted.principal;
            let done = context.change(move |context, registry| {
                write.apply(context, registry, principal.as_deref())
            });
            done.await.map(IntoResponse::into_response)
        }
        Call::Unknown => Err(Rejection::new(
            StatusCode::NOT_IMPLEMENTED,
            "the call UNKNOWN does nothing",
        )),
    }
}

fn reply(context: &Context, key: &'static str, fill: Fill) -> Response {
    json_response(document(|reply| {
        reply.field("type", key.to_uppercase());
        reply.object(key, |payload| fill(payload, context));
    }))
}

fn open(given: Envelope) -> Result<Call, String> {
    Ok(match given.r#type.unwrap_or(CallType::Unset) {
        CallType::Unknown => Call::Unknown,
        CallType::GetHealth => Call::Glance("get_health", |out, _| out.field("healthy", true)),
        CallType::GetVersion => Call::Glance("get_version", |out, _| {
            out.object("version_info", views::version)
        }),
        CallType::GetWeights => Call::Glance("get_weights", reads::weights),
        CallType::GetQuota => Call::Glance("get_quota", reads::quota),
        CallType::GetMetrics => {
            required(given.get_metrics, "get_metrics")?;
            Call::Survey("get_metrics", reads::metrics)
        }
        CallType::GetState => Call::Survey("get_state", reads::state),
        CallType::GetAgents => Call::Survey("get_agents", reads::agents),
        CallType::GetFrameworks => Call::Survey("get_frameworks", reads::frameworks),
        CallType::GetTasks => Call::Survey("get_tasks", reads::tasks),
        CallType::GetRoles => Call::Survey("get_roles", reads::roles),
        CallType::GetMaintenanceSchedule => {
            Call::Survey("get_maintenance_schedule", maintenance::write_schedule)
        }
        CallType::GetMaintenanceStatus => {
            Call::Survey("get_maintenance_status", maintenance::write_status)
        }
        kind => Call::Write(Write::open(kind, given)?),
    })
}
