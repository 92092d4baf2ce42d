//! Paths, who may use them, and the simulation's own two.

use std::sync::Arc;

use hyper::body::Incoming;
use hyper::header::{ALLOW, AUTHORIZATION, ORIGIN, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, Request, StatusCode};
use serde::Deserialize;

use super::reply::{self, Rejection, Reply};
use super::request::Caller;
use super::views;
use super::views::query::{View, not_registered, read_query, version};
use super::{operator, scheduler};
use crate::master::frameworks::context::Context;
use crate::master::frameworks::failover;
use crate::master::wire::outbox::KeepOpen;

enum Route {
    Health,
    Version,
    View(View),
    Scheduler,
    Operator,
    Failover,
    AgentLoss,
}

impl Route {
    /// As in Mesos, a path may begin with `/master` and end with a slash.
    fn of(path: &str) -> Option<Self> {
        let path = path.strip_prefix("/master").unwrap_or(path);
        Some(match path.trim_end_matches('/') {
            "/api/v1/scheduler" => Self::Scheduler,
            "/api/v1" => Self::Operator,
            "/health" => Self::Health,
            "/version" => Self::Version,
            "" => Self::View(views::page::show),
            "/state" => Self::View(views::state::state),
            "/slaves" => Self::View(views::state::agents),
            "/frameworks" => Self::View(views::state::frameworks),
            "/tasks" => Self::View(views::state::tasks),
            "/metrics/snapshot" => Self::View(views::metrics::snapshot),
            "/metrics" => Self::View(views::prometheus::scrape),
            "/explain" => Self::View(views::explain::explain),
            "/simulate/failover" => Self::Failover,
            "/simulate/agent-loss" => Self::AgentLoss,
            _ => return None,
        })
    }

    fn check_method(&self, method: &Method) -> Result<(), Rejection> {
        let allowed = match self {
            Self::Health | Self::Version | Self::View(_) => "GET,HEAD",
            _ => "POST",
        };
        if allowed.split(',').any(|name| name == method) {
            return Ok(());
        }
        let cause = "this path takes only the methods in the header Allow";
        Err(Rejection::new(StatusCode::METHOD_NOT_ALLOWED, cause).with_header(ALLOW, allowed))
    }
}

pub(super) async fn answer(
    context: &Arc<Context>,
    request: Request<Incoming>,
    connection: &KeepOpen,
) -> Reply {
    let (head, body) = request.into_parts();
    let outcome = dispatch(context, &head, body, connection).await;
    outcome.unwrap_or_else(|rejection| {
        let (method, path, status) = (&head.method, head.uri.path(), rejection.status.as_u16());
        (context.refusals).add(format_args!("{method} {path} ({status})"), &rejection.cause);
        rejection.into_reply()
    })
}

async fn dispatch(
    context: &Arc<Context>,
    head: &Parts,
    body: Incoming,
    connection: &KeepOpen,
) -> Result<Reply, Rejection> {
    let (route, headers) = (Route::of(head.uri.path()), &head.headers);
    let principal = match route {
        // Clients ask for the version before they authenticate.
        Some(Route::Health | Route::Version) => None,
        _ => authenticate(context, headers)?,
    };
    let route =
        route.ok_or_else(|| Rejection::new(StatusCode::NOT_FOUND, "there is no such path"))?;
    route.check_method(&head.method)?;
    let caller = Caller {
        headers,
        principal,
        connection,
    };
    let query = head.uri.query().unwrap_or_default();
    match route {
        Route::Health => Ok(reply::empty(StatusCode::OK)),
        Route::Version => Ok(version(context)),
        Route::Scheduler => scheduler::handle(context, caller, body).await,
        Route::Operator => operator::handle(context, caller, body).await,
        Route::View(show) => {
            let query = query.to_owned();
            (context.read_cluster(move |context, leader| show(context, leader, &query))).await
        }
        // These need no body, so any page open in a browser could post them to loopback.
        Route::Failover | Route::AgentLoss if headers.contains_key(ORIGIN) => {
            let cause = "a web page cannot make this call";
            Err(Rejection::new(StatusCode::FORBIDDEN, cause))
        }
        Route::Failover => {
            let done = context.change(|context, registry| failover::fail_over(context, registry));
            done.await.map_err(Rejection::unavailable)?;
            Ok(reply::empty(StatusCode::OK))
        }
        Route::AgentLoss => lose_agent(context, query).await,
    }
}

fn authenticate(context: &Context, headers: &HeaderMap) -> Result<Option<Arc<str>>, Rejection> {
    let Some(credentials) = &context.settings.credentials else {
        return Ok(None);
    };
    let header = headers.get(AUTHORIZATION).and_then(|it| it.to_str().ok());
    let principal = header.and_then(|header| credentials.authenticate(header));
    principal.map(Some).ok_or_else(|| {
        let cause = "this master needs a known principal and its secret, by HTTP basic";
        Rejection::new(StatusCode::UNAUTHORIZED, cause)
            .with_header(WWW_AUTHENTICATE, "Basic realm=\"apportion\"")
    })
}

async fn lose_agent(context: &Arc<Context>, query: &str) -> Result<Reply, Rejection> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Query {
        agent: String,
    }

    let Query { agent: name } = read_query(query)?;
    let lost = context.change(move |context, _| {
        let lost = context.with_agents(|agents| agents.remove(agents.allocator.find_agent(&name)?));
        lost.ok_or_else(|| not_registered("agent", &name))
    });
    lost.await.map(|_| reply::empty(StatusCode::OK))
}
