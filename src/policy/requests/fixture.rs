//! A small cluster for the planner's unit tests. Agents are numbered from 0, and each role has one framework.

use std::time::{Duration, Instant};

use super::supply::Indexes;
use super::trial::Trial;
use super::{Dealer, Requests, Turn};
use crate::policy::draft::Draft;
use crate::{
    AgentOrder, AgentSpec, Allocator, Config, Events, FrameworkId, FrameworkSpec, Quota, Request,
    RequestId, Role, Usage,
};

pub(super) struct Cluster {
    allocator: Allocator,
    _events: Events,
    pub(super) now: Instant,
}

pub(super) fn wants(role: &str, shape: &str) -> Request {
    Request::new(role.parse().unwrap(), shape.parse().unwrap())
}

pub(super) fn task(role: &str, resources: &str) -> Usage {
    Usage::task(role, role.parse().unwrap(), resources.parse().unwrap())
}

/// Each agent that has copies, with their number.
pub(super) fn copies(trial: &Trial) -> Vec<(u32, usize)> {
    let copies = trial.copies.iter();
    copies
        .map(|(agent, placed)| (agent.0, placed.each.len()))
        .collect()
}

impl Cluster {
    pub(super) fn new() -> Self {
        let config = Config::default().threads(1).agent_order(AgentOrder::ByName);
        let (allocator, _events) = Allocator::new(config).unwrap();
        Self {
            allocator,
            _events,
            now: Instant::now(),
        }
    }

    fn framework(&self, role: &Role) -> FrameworkId {
        let spec =
            FrameworkSpec::new(role.as_str(), [role.clone()]).with_suppressed([role.clone()]);
        let known = self.allocator.find_framework(role.as_str());
        known.unwrap_or_else(|| self.allocator.add_framework(spec).unwrap())
    }

    pub(super) fn agent(&self, total: &str, tasks: impl IntoIterator<Item = Usage>) {
        let tasks = Vec::from_iter(tasks);
        for task in &tasks {
            self.framework(task.role());
        }
        let name = self.allocator.agents().count().to_string();
        let spec = AgentSpec::new(&name, total.parse().unwrap()).with_usage(tasks);
        self.allocator.add_agent(&spec).unwrap();
    }

    /// A task that ends this many seconds from now.
    pub(super) fn ending(&self, resources: &str, seconds: u64) -> Usage {
        task("x", resources)
            .with_started(self.now)
            .with_duration(Duration::from_secs(seconds))
    }

    pub(super) fn limit(&self, role: &str, limits: &str) {
        self.set_quota(role, Quota::default().with_limits(limits.parse().unwrap()));
    }

    pub(super) fn guarantee(&self, role: &str, guarantees: &str) {
        self.set_quota(
            role,
            Quota::default().with_guarantees(guarantees.parse().unwrap()),
        );
    }

    fn set_quota(&self, role: &str, quota: Quota) {
        self.allocator
            .force_quotas([(role.parse().unwrap(), quota)])
            .unwrap();
    }

    pub(super) fn ask(&self, request: Request) -> RequestId {
        let framework = self.framework(request.role());
        self.allocator
            .request(framework, request, self.now)
            .unwrap()
    }

    /// Makes a request, and hands its turn to `action`.
    pub(super) fn act<Out>(
        &self,
        request: Request,
        action: impl FnOnce(&Turn<'_>, &mut Indexes) -> Out,
    ) -> Out {
        let id = self.ask(request);
        self.allocator.with_planner(self.now, |requests, draft| {
            // A new dealer files the agents that have changed.
            Dealer::new(requests, draft, 1);
            action(
                &Turn::new(&requests.waiting, id, draft),
                &mut requests.indexes,
            )
        })
    }

    /// Gives all of a round's turns, and lets `read` see what they leave.
    pub(super) fn deal<Out>(&self, read: impl FnOnce(&Requests, &Draft<'_>) -> Out) -> Out {
        self.allocator.with_planner(self.now, |requests, draft| {
            let mut dealer = Dealer::new(requests, draft, 1);
            dealer.begin_pass(draft, None);
            while dealer.deal_one(draft) {}
            dealer.finish(draft);
            read(requests, draft)
        })
    }
}
