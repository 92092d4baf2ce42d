//! Stands between a scheduler and the API server, and spoils the calls that a test chooses.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use kube::Client;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::control_plane::{ControlPlane, kubeconfig};

#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    /// The call does not arrive, and gets this status.
    Status(u16),
    /// The call does not arrive, and the connection is closed.
    LoseCall,
    /// The call arrives, and the connection is closed.
    LoseAnswer,
    /// The call arrives after this long.
    Delay(Duration),
    /// A watch is told that its version is too old, as it is after a compaction.
    Expire,
}

/// It gets each call's path and query.
type Rule = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

pub(super) struct Proxy {
    upstream: Client,
    rule: Mutex<Rule>,
    cut: Notify,
}

impl Proxy {
    /// Writes the kubeconfig `proxy`. Calls are passed on with the scheduler's own account.
    pub(super) fn start(plane: &ControlPlane) -> Arc<Self> {
        let listener = plane
            .runtime
            .block_on(TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let server = format!("http://{}", listener.local_addr().unwrap());
        plane.write("proxy", &kubeconfig(&json!({"server": server}), &json!({})));
        let proxy = Arc::new(Self {
            upstream: plane.client("apportion").unwrap(),
            rule: Mutex::new(Box::new(|_| None)),
            cut: Notify::new(),
        });
        plane.runtime.spawn(Arc::clone(&proxy).serve(listener));
        proxy
    }

    pub(super) fn set_rule(&self, rule: impl FnMut(&str) -> Option<Fault> + Send + 'static) {
        *self.rule.lock() = Box::new(rule);
    }

    pub(super) fn cut_connections(&self) {
        self.cut.notify_waiters();
    }

    async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((stream, _)) = listener.accept().await {
            let proxy = Arc::clone(&self);
            stream.set_nodelay(true).unwrap();
            tokio::spawn(async move {
                let service = service_fn(|request| proxy.pass_on(request));
                tokio::select! {
                    _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service) => {}
                    () = proxy.cut.notified() => {}
                }
            });
        }
    }

    async fn pass_on(&self, request: Request<Incoming>) -> anyhow::Result<Response<Body>> {
        let fault = self.rule.lock()(&request.uri().to_string());
        let (head, body) = request.into_parts();
        let request = Request::from_parts(head, Body::from(body.collect().await?.to_bytes()));
        let reply = |code: u16, text: String| {
            Ok(Response::builder()
                .status(code)
                .body(Body::from(text.into_bytes()))?)
        };
        match fault {
            Some(Fault::Status(code)) => return reply(code, "the proxy says no".into()),
            Some(Fault::LoseCall) => anyhow::bail!("lost"),
            Some(Fault::Delay(time)) => tokio::time::sleep(time).await,
            Some(Fault::Expire) => {
                let status = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "message": "too old", "code": 410});
                return reply(
                    200,
                    format!("{}\n", json!({"type": "ERROR", "object": status})),
                );
            }
            Some(Fault::LoseAnswer) | None => {}
        }
        let response = self.upstream.send(request).await?;
        anyhow::ensure!(!matches!(fault, Some(Fault::LoseAnswer)), "lost");
        Ok(response)
    }
}
