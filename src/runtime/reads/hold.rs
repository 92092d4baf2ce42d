//! One hold, with names in place of its snapshot's integers.

use std::sync::Arc;
use std::time::Duration;

use crate::agent::{FrameworkId, Held, HoldId, HoldKind, Rank, TaskStage, Usage};
use crate::resources::{Resources, Role};
use crate::runtime::shared::Shared;
use crate::sync::Pin;

/// A task, an executor or a pending disk operation.
#[derive(Debug, Clone, PartialEq)]
pub struct Hold {
    id: HoldId,
    held: Held,
    framework_name: Arc<str>,
    role: Role,
}

impl Hold {
    /// `None` if its member has been closed.
    pub(in crate::runtime) fn resolve(
        shared: &Shared,
        id: HoldId,
        held: &Held,
        pin: &Pin,
    ) -> Option<Self> {
        let framework = shared.framework(held.holder.framework, pin)?;
        let role = framework.member(held.holder.member)?.role.clone();
        Some(Self {
            id,
            held: held.clone(),
            framework_name: Arc::clone(&framework.name),
            role,
        })
    }

    /// What to release it with.
    pub fn id(&self) -> HoldId {
        self.id
    }

    /// Whether it is a task, an executor or a disk operation.
    pub fn kind(&self) -> HoldKind {
        self.held.kind
    }

    /// The name that it was launched or reported with.
    pub fn name(&self) -> Option<&str> {
        self.held.name.as_deref()
    }

    /// The framework that it belongs to, which may not have registered.
    pub fn framework(&self) -> FrameworkId {
        self.held.holder.framework
    }

    /// The name of that framework.
    pub fn framework_name(&self) -> &str {
        &self.framework_name
    }

    /// The role that it is charged to.
    pub fn role(&self) -> &Role {
        &self.role
    }

    /// The resources that it uses.
    pub fn resources(&self) -> &Resources {
        &self.held.resources
    }

    fn rank(&self) -> Option<&Rank> {
        Some(&self.held.ranked.as_ref()?.rank)
    }

    /// The priority of its request, or 0.
    pub fn priority(&self) -> i32 {
        self.rank().map_or(0, |rank| rank.priority)
    }

    /// Whether it is a task that may be evicted.
    pub fn is_preemptible(&self) -> bool {
        self.held.preemptible().is_some()
    }

    /// The name of its gang, if it is in one. A request's gang is named after the request's id.
    pub fn gang(&self) -> Option<&str> {
        self.rank()?.gang.as_deref()
    }

    /// Whether it is beyond its gang's [minimum](crate::Request::with_min_count).
    pub fn is_elastic(&self) -> bool {
        self.rank().is_some_and(|rank| rank.is_elastic)
    }

    /// The name of its [group](crate::Request::in_group), if it is in one.
    pub fn group(&self) -> Option<&str> {
        self.rank()?.group.as_deref()
    }

    /// Its devices, on an agent that shares its GPUs.
    pub fn gpus(&self) -> Vec<u32> {
        self.held.devices.iter().collect()
    }

    /// The duration that its request or its usage declared.
    pub fn duration(&self) -> Option<Duration> {
        self.held.duration()
    }

    /// Whether an [`Eviction`](crate::Eviction) has asked for it to be ended.
    pub fn is_being_evicted(&self) -> bool {
        self.held
            .preemptible()
            .is_some_and(|task| task.stage != TaskStage::Running)
    }

    pub(super) fn to_usage(&self) -> Usage {
        Usage {
            kind: self.held.kind,
            framework: Arc::clone(&self.framework_name),
            role: self.role.clone(),
            resources: self.held.resources.clone(),
            name: self.held.name.clone(),
            rank: self.rank().cloned().unwrap_or_default(),
            gpus: self.gpus().into(),
            started: self.held.started,
            is_being_evicted: self.is_being_evicted(),
        }
    }
}
