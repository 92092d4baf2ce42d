//! Making the scheduler's calls, and finding out what became of them.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::{Value as Json, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::scheduler::{Action, Answer, Call};

/// The API server gives up on a call after this long. It is less than the time between a leader's
/// last call and its successor's first list.
pub(super) const SERVER_TIMEOUT: Duration = Duration::from_secs(4);
pub(super) const CLIENT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn connect(kubeconfig: Option<&Path>) -> anyhow::Result<Client> {
    let mut config = match kubeconfig {
        Some(path) => {
            let name = || path.display().to_string();
            let file = Kubeconfig::read_from(path).with_context(name)?;
            Config::from_custom_kubeconfig(file, &KubeConfigOptions::default())
                .await
                .with_context(name)?
        }
        None => Config::infer().await?,
    };
    // A binding that the client sent again by itself could outlive the lease, or its node's room.
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}

/// Why a call did not succeed.
enum Fault {
    Busy,
    Refused(String),
    /// It may have taken effect, or may yet.
    Unknown(String),
}

pub(super) struct Caller {
    pub(super) client: Client,
    pub(super) scheduler_name: String,
}

impl Caller {
    pub(super) async fn make(&self, call: &Call) -> Answer {
        let began = Instant::now();
        let outcome = match &call.action {
            Action::Bind { node } => self.bind(call, node).await,
            Action::Evict => self.evict(call).await,
            Action::Explain {
                message,
                resource_version,
                is_first,
            } => {
                self.explain(call, message, resource_version, *is_first)
                    .await
            }
        };
        match outcome {
            Ok(()) => Answer::Done,
            Err(Fault::Busy) => Answer::Busy,
            Err(Fault::Refused(cause)) => Answer::Failed(cause),
            Err(Fault::Unknown(cause)) => {
                // By then the API server has either done it or given up.
                sleep_until(began + CLIENT_TIMEOUT).await;
                match self.has_taken_effect(call).await {
                    true => Answer::Done,
                    false => Answer::Failed(cause),
                }
            }
        }
    }

    async fn has_taken_effect(&self, call: &Call) -> bool {
        match &call.action {
            Action::Bind { node } => {
                let spec = self.look_up(call).await.and_then(|pod| pod.spec);
                spec.is_some_and(|spec| spec.node_name.as_ref() == Some(node))
            }
            Action::Evict => {
                let pod = self.look_up(call).await;
                pod.is_none_or(|pod| pod.metadata.deletion_timestamp.is_some())
            }
            // The watch will show that.
            Action::Explain { .. } => false,
        }
    }

    /// `None` if the pod has gone. It asks until it gets an answer, and the pod's room stays booked for that long.
    async fn look_up(&self, call: &Call) -> Option<Pod> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &call.namespace);
        loop {
            if let Ok(Ok(pod)) = timeout(CLIENT_TIMEOUT, pods.get_opt(&call.name)).await {
                return pod.filter(|pod| pod.metadata.uid.as_deref() == Some(&call.uid));
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn bind(&self, call: &Call, node: &str) -> Result<(), Fault> {
        let binding = json!({
            "apiVersion": "v1",
            "kind": "Binding",
            "metadata": {"name": call.name, "uid": &*call.uid},
            "target": {"kind": "Node", "name": node},
        });
        self.send(
            "POST",
            call,
            &format!("pods/{}/binding", call.name),
            &binding,
        )
        .await
    }

    async fn evict(&self, call: &Call) -> Result<(), Fault> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": call.name},
            "deleteOptions": {"preconditions": {"uid": &*call.uid}},
        });
        self.send(
            "POST",
            call,
            &format!("pods/{}/eviction", call.name),
            &eviction,
        )
        .await
    }

    async fn explain(
        &self,
        call: &Call,
        message: &str,
        resource_version: &str,
        is_first: bool,
    ) -> Result<(), Fault> {
        let now = format!("{:.0}", Timestamp::now());
        let mut condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": message});
        if is_first {
            condition["lastTransitionTime"] = json!(now);
        }
        let patch = json!({"metadata": {"resourceVersion": resource_version}, "status": {"conditions": [condition]}});
        self.send("PATCH", call, &format!("pods/{}/status", call.name), &patch)
            .await?;
        let event = json!({
            "metadata": {"name": format!("{}.{}", call.uid, Timestamp::now().as_microsecond())},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", "namespace": call.namespace, "name": call.name, "uid": &*call.uid},
            "type": "Warning",
            "reason": "FailedScheduling",
            "message": message,
            "source": {"component": self.scheduler_name},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        self.send("POST", call, "events", &event).await
    }

    /// kube's typed calls cannot give the API server a timeout.
    async fn send(&self, method: &str, call: &Call, path: &str, body: &Json) -> Result<(), Fault> {
        let (namespace, seconds) = (&call.namespace, SERVER_TIMEOUT.as_secs());
        let content_type = if method == "PATCH" {
            "application/strategic-merge-patch+json"
        } else {
            "application/json"
        };
        let request = hyper::Request::builder()
            .method(method)
            .uri(format!(
                "/api/v1/namespaces/{namespace}/{path}?timeout={seconds}s"
            ))
            .header(hyper::header::CONTENT_TYPE, content_type)
            .body(body.to_string().into_bytes())
            .map_err(|error| Fault::Refused(error.to_string()))?;
        match timeout(CLIENT_TIMEOUT, self.client.request_text(request)).await {
            Ok(Ok(_)) => Ok(()),
            Ok(Err(kube::Error::Api(status))) => Err(judge(*status)),
            Ok(Err(error)) => Err(Fault::Unknown(error.to_string())),
            Err(_) => Err(Fault::Unknown("the API server did not answer".into())),
        }
    }
}

fn judge(status: kube::core::Status) -> Fault {
    // A disruption budget says no with the same code as an overloaded server.
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    let is_budget = causes.any(|cause| cause.reason == "DisruptionBudget");
    match status.code {
        429 if !is_budget => Fault::Busy,
        400..500 => Fault::Refused(status.message),
        _ => Fault::Unknown(status.message),
    }
}
