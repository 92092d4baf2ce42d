//! Electing one leader through a Lease.
//!
//! No two clocks are compared. A standby takes a Lease that it has itself seen unchanged for 15 s. The leader
//! counts 10 s from before it sent its last renewal, so it stops first, and its last calls have time to end.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Context;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::Status;
use super::api::{CLIENT_TIMEOUT, SERVER_TIMEOUT};

const NAMESPACE: &str = "kube-system";
const DURATION: Duration = Duration::from_secs(15);
const LEAD_FOR: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const _: () = assert!(LEAD_FOR.as_secs() + SERVER_TIMEOUT.as_secs() < DURATION.as_secs());

pub(super) struct Election<'a> {
    api: Api<Lease>,
    name: &'a str,
    identity: String,
    status: &'a Status,
    /// The Lease's version, or `None` if there was no Lease, and when that was first seen.
    seen: Option<(Option<String>, Instant)>,
    /// The highest count of changes of leader that has been seen. It survives the deletion of the Lease.
    transitions: Option<i32>,
}

pub(super) struct Term {
    pub(super) number: u64,
    /// No call may be sent after this.
    pub(super) ends: Cell<Instant>,
}

impl<'a> Election<'a> {
    pub(super) fn new(client: Client, name: &'a str, status: &'a Status) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| name.into());
        Self {
            api: Api::namespaced(client, NAMESPACE),
            name,
            identity: format!("{host}_{}", uuid::Uuid::new_v4()),
            status,
            seen: None,
            transitions: None,
        }
    }

    pub(super) async fn win(&mut self) -> Term {
        loop {
            let attempt = timeout(CLIENT_TIMEOUT, self.try_to_take()).await;
            match attempt.context("the API server did not answer").flatten() {
                Ok(Some(term)) => return term,
                Ok(None) => {}
                Err(error) => {
                    tracing::warn!("cannot take the lease {NAMESPACE}/{}: {error}", self.name)
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    async fn try_to_take(&mut self) -> anyhow::Result<Option<Term>> {
        let is_first_look = self.seen.is_none();
        let lease = self.read().await?;
        let is_missing = lease.is_none();
        let mut lease = lease.unwrap_or_default();
        let spec = lease.spec.take().unwrap_or_default();
        let is_free = match is_missing {
            // One that has been deleted may still have a leader.
            true => is_first_look,
            false => spec.holder_identity.unwrap_or_default().is_empty(),
        };
        if !is_free
            && self
                .seen
                .as_ref()
                .is_some_and(|(_, since)| since.elapsed() < DURATION)
        {
            return Ok(None);
        }
        let transitions = self.transitions.map_or(0, |count| count.saturating_add(1));
        lease.metadata.name = Some(self.name.into());
        lease.spec = Some(LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            acquire_time: Some(MicroTime(Timestamp::now())),
            lease_transitions: Some(transitions),
            ..LeaseSpec::default()
        });
        let ends = self.write(lease).await?;
        Ok(Some(Term {
            number: u64::from(transitions.unsigned_abs()) + 1,
            ends: Cell::new(ends),
        }))
    }

    /// Renews the Lease, and returns once the term is over.
    pub(super) async fn keep(&mut self, term: &Term) {
        loop {
            let renewal = async {
                sleep(RENEW_EVERY).await;
                timeout(RENEW_EVERY * 2, self.renew())
                    .await
                    .context("the API server did not answer")?
            };
            match timeout_at(term.ends.get(), renewal).await {
                Ok(Ok(Some(ends))) => term.ends.set(ends),
                Ok(Err(error)) => tracing::warn!("cannot renew the lease: {error}"),
                Ok(Ok(None)) | Err(_) => return,
            }
        }
    }

    /// `None` if it is no longer ours.
    async fn renew(&mut self) -> anyhow::Result<Option<Instant>> {
        match self.read_own().await? {
            Some(lease) => Ok(Some(self.write(lease).await?)),
            None => Ok(None),
        }
    }

    /// Lets a standby take over at once. If that fails, it does when the Lease runs out.
    pub(super) async fn resign(&mut self) {
        let resignation = async {
            let mut lease = self.read_own().await.ok()??;
            lease.spec.as_mut()?.holder_identity = None;
            self.write(lease).await.ok()
        };
        drop(timeout(CLIENT_TIMEOUT, resignation).await);
    }

    async fn read_own(&mut self) -> kube::Result<Option<Lease>> {
        let lease = self.read().await?;
        let is_own = |spec: &LeaseSpec| spec.holder_identity.as_ref() == Some(&self.identity);
        Ok(lease.filter(|lease| lease.spec.as_ref().is_some_and(is_own)))
    }

    async fn read(&mut self) -> kube::Result<Option<Lease>> {
        let lease = self.api.get_opt(self.name).await?;
        self.observe(lease.as_ref());
        Ok(lease)
    }

    /// Fails if the Lease has changed since it was read. Returns until when its holder may lead.
    async fn write(&mut self, mut lease: Lease) -> kube::Result<Instant> {
        let began = Instant::now();
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        // A PUT also creates a Lease. Unlike a POST, RBAC can confine it to one name.
        let written = self
            .api
            .replace(self.name, &PostParams::default(), &lease)
            .await?;
        self.observe(Some(&written));
        Ok(began + LEAD_FOR)
    }

    fn observe(&mut self, lease: Option<&Lease>) {
        self.status.note_contact();
        let version = lease.and_then(ResourceExt::resource_version);
        if self.seen.as_ref().is_none_or(|(seen, _)| *seen != version) {
            self.seen = Some((version, Instant::now()));
        }
        let transitions = lease.and_then(|lease| lease.spec.as_ref()?.lease_transitions);
        self.transitions = self.transitions.max(transitions);
    }
}
