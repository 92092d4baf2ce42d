//! What a failover and the page need of the library, until the library has it.

use std::time::{Duration, Instant};

use crate::{AgentSnapshot, AgentSpec, Allocator, Config, HoldKind, Offer, PolicyError, Usage};

pub(super) trait ToSpec {
    fn to_spec(&self) -> AgentSpec;
}

impl ToSpec for AgentSnapshot {
    fn to_spec(&self) -> AgentSpec {
        let usage = self.holds().iter().map(|hold| {
            let (owner, name) = (hold.framework_name(), hold.name().unwrap_or_default());
            let (role, resources) = (hold.role().clone(), hold.resources().clone());
            match hold.kind() {
                HoldKind::Executor => Usage::executor(owner, role, name, resources),
                _ => Usage::task(owner, role, resources).named(name),
            }
        });
        AgentSpec::new(self.name(), self.total().clone())
            .with_info(self.info().clone())
            .with_active(self.is_active())
            .with_usage(usage)
    }
}

pub(super) trait Age {
    fn age(&self, _: Instant) -> Duration {
        Duration::ZERO
    }
}

impl Age for Offer {}

pub(super) trait Stored: Sized {
    fn config(&self) -> Config;
    fn policy(&self) -> Self;
    fn restore_policy(&self, from: &Self) -> Result<(), PolicyError>;
}

impl Stored for Allocator {
    fn config(&self) -> Config {
        Config::default()
    }

    fn policy(&self) -> Self {
        self.clone()
    }

    fn restore_policy(&self, from: &Self) -> Result<(), PolicyError> {
        self.set_weights(from.weights())?;
        self.force_quotas(from.quotas())
    }
}
