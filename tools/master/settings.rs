//! How a master and its simulated agents behave.

use std::collections::HashMap;
use std::time::Duration;

use super::credentials::Credentials;
use super::error::MasterError;
use crate::files::Cluster;

const MAX_CHURN: f64 = 100_000.0;

/// A master's settings. The allocator has [its own](apportion::Config).
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(super) heartbeat: Duration,
    pub(super) task_duration: Duration,
    pub(super) churn: f64,
    pub(super) authorize_delay: Duration,
    pub(super) credentials: Option<Credentials>,
    /// The names that a cluster file gives its frameworks, by their ids.
    pub(super) framework_names: HashMap<String, String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            heartbeat: Duration::from_secs(15),
            task_duration: Duration::from_secs(10),
            churn: 0.0,
            authorize_delay: Duration::ZERO,
            credentials: None,
            framework_names: HashMap::new(),
        }
    }
}

impl Settings {
    /// The time between heartbeats, from 10 ms to an hour. The default is 15 s.
    #[must_use]
    pub(crate) fn heartbeat(self, heartbeat: Duration) -> Self {
        Self { heartbeat, ..self }
    }

    /// How long a task runs unless its label says otherwise. The default is 10 s.
    #[must_use]
    pub(crate) fn task_duration(mut self, duration: Duration) -> Self {
        self.task_duration = duration;
        self
    }

    /// How many times a second some agent reports, changes its estimate or leaves. The default is 0.
    #[must_use]
    pub(crate) fn churn(self, churn: f64) -> Self {
        Self { churn, ..self }
    }

    /// How long each accept waits between its claim and its commit. By default it does not.
    #[must_use]
    pub(crate) fn authorize_delay(mut self, delay: Duration) -> Self {
        self.authorize_delay = delay;
        self
    }

    /// Makes every route but `/health` and `/version` ask for one of these.
    #[must_use]
    pub(crate) fn credentials(mut self, credentials: Credentials) -> Self {
        self.credentials = Some(credentials);
        self
    }

    /// Shows the frameworks of `cluster` under their names until they subscribe.
    #[must_use]
    pub(crate) fn with_frameworks_of(mut self, cluster: &Cluster) -> Self {
        let frameworks = cluster.frameworks().iter();
        let names = frameworks.map(|each| (each.id().into(), each.name().into()));
        self.framework_names = names.collect();
        self
    }

    pub(super) fn check(&self) -> Result<(), MasterError> {
        if !(Duration::from_millis(10)..=Duration::from_secs(3600)).contains(&self.heartbeat) {
            return Err(MasterError::new("the heartbeat must be from 10ms to 1h"));
        }
        if !(0.0..=MAX_CHURN).contains(&self.churn) {
            let cause = format!("the churn must be from 0 to {MAX_CHURN} changes a second");
            return Err(MasterError(cause));
        }
        Ok(())
    }

    /// How long a client may leave a write blocked before its connection is closed.
    pub(super) fn write_timeout(&self) -> Duration {
        (self.heartbeat * 2).max(Duration::from_secs(5))
    }
}
