//! Paths, and who may use them.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};

use super::context::Context;
use super::json::{Object, document};
use super::limits::MAX_BODY_BYTES;
use super::request::{Principal, Rejection, json_response};
use super::views::{self, explain, metrics, prometheus, state};
use super::{Credentials, operator, scheduler};

pub(super) fn all(context: &Arc<Context>) -> Router {
    let version = async || json_response(document(views::version));
    let mut routes = Router::new()
        .route("/api/v1/scheduler", post(scheduler::handle))
        .route("/api/v1", post(operator::handle))
        .route("/version", get(version))
        .route("/state", surveyed(state::write))
        .route("/master/state", surveyed(state::write))
        .route("/metrics/snapshot", surveyed(metrics::write_snapshot))
        .route("/metrics", get(scrape))
        .route("/explain", get(explain))
        .method_not_allowed_fallback(async || {
            let cause = "this path takes only the methods in the header Allow";
            Rejection::new(StatusCode::METHOD_NOT_ALLOWED, cause)
        })
        .fallback(async || Rejection::new(StatusCode::NOT_FOUND, "there is no such path"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES));
    if let Some(credentials) = context.settings.credentials.clone() {
        routes = routes.layer(from_fn_with_state(Arc::new(credentials), authenticate));
    }
    // A layer covers only the routes that came before it.
    routes
        .route("/health", get(async || ()))
        .with_state(Arc::clone(context))
}

async fn authenticate(
    State(credentials): State<Arc<Credentials>>,
    mut request: Request,
    next: Next,
) -> Response {
    let header = request.headers().get(AUTHORIZATION);
    let header = header.and_then(|header| header.to_str().ok());
    let Some(principal) = header.and_then(|header| credentials.authenticate(header)) else {
        let cause = "this master needs a known principal and its secret, by HTTP basic";
        let challenge = [(WWW_AUTHENTICATE, "Basic realm=\"apportion\"")];
        return (challenge, Rejection::new(StatusCode::UNAUTHORIZED, cause)).into_response();
    };
    request.extensions_mut().insert(Principal(principal));
    next.run(request).await
}

fn surveyed(write: fn(&mut Object<'_>, &Context)) -> MethodRouter<Arc<Context>> {
    get(move |State(context): State<Arc<Context>>| async move {
        let survey = move |context: &Context| document(|body| write(body, context));
        json_response(context.survey(survey).await)
    })
}

async fn scrape(State(context): State<Arc<Context>>) -> impl IntoResponse {
    let text = context.survey(prometheus::text).await;
    ([(CONTENT_TYPE, prometheus::CONTENT_TYPE)], text)
}

async fn explain(
    State(context): State<Arc<Context>>,
    Query(question): Query<explain::Question>,
) -> Result<Response, Rejection> {
    let answer = context.survey(move |context| explain::answer(context, &question));
    answer.await.map(json_response)
}
