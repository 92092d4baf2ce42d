//! Serving `/health` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::task::{JoinError, JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

use super::Status;
use crate::prometheus;

/// So that clients cannot use up the file descriptors that calls to the API server need.
const MOST_CONNECTIONS: usize = 64;
const LONGEST_CONNECTION: Duration = Duration::from_secs(10);

pub(crate) async fn serve(listener: TcpListener, status: Arc<Status>) {
    let mut connections = JoinSet::new();
    loop {
        if connections.len() >= MOST_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((stream, _)) = listener.accept().await else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        let status = Arc::clone(&status);
        let service = service_fn(move |request| respond(request, Arc::clone(&status)));
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        connections.spawn(timeout(LONGEST_CONNECTION, connection));
    }
}

async fn respond(
    request: Request<Incoming>,
    status: Arc<Status>,
) -> Result<Response<String>, JoinError> {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let (code, text) = match request.uri().path() {
        "/health" if is_read => match status.health() {
            Ok(text) => (StatusCode::OK, text),
            Err(text) => (StatusCode::SERVICE_UNAVAILABLE, text),
        },
        "/metrics" if is_read => (
            StatusCode::OK,
            spawn_blocking(move || status.metrics()).await?,
        ),
        _ => (
            StatusCode::NOT_FOUND,
            "there are GET /health and GET /metrics\n".into(),
        ),
    };
    let mut response = Response::new(text);
    *response.status_mut() = code;
    response.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static(prometheus::CONTENT_TYPE),
    );
    Ok(response)
}
