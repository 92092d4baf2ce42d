//! The settings that an allocator is built with.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crate::agent::{AgentError, AgentInfo, Domain, check_names};
use crate::limits::{MAX_MINIMUMS, MAX_NAME_BYTES, MAX_THREADS};
use crate::policy::requests::Settings;
use crate::policy::{AgentOrder, Placement, PolicyError};
use crate::resources::{Quantities, Role, Scalar};

/// A setting that cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{setting}: {cause}")]
pub struct ConfigError {
    setting: &'static str,
    cause: String,
}

impl ConfigError {
    pub(super) fn new(setting: &'static str, cause: impl ToString) -> Self {
        Self {
            setting,
            cause: cause.to_string(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Probe(pub(super) Arc<dyn Fn() + Send + Sync>);

impl fmt::Debug for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Probe")
    }
}

/// An allocator's settings. Where Mesos has the same setting, the default is Mesos'.
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    pub(super) term: u64,
    pub(super) seed: u64,
    pub(super) threads: Option<usize>,
    pub(super) agents_per_job: usize,
    pub(super) agent_order: AgentOrder,
    pub(super) placement: Placement,
    pub(super) back_off: Option<Duration>,
    pub(super) save_up_after: Duration,
    pub(super) min_run_time: Duration,
    pub(super) share_half_life: Option<Duration>,
    pub(super) wall_clock: Option<(Instant, SystemTime)>,
    pub(super) allocation_interval: Duration,
    pub(super) offer_timeout: Option<Duration>,
    pub(super) min_allocatable: Vec<Quantities>,
    pub(super) filter_gpu_resources: bool,
    pub(super) excluded_names: BTreeSet<String>,
    pub(super) domain: Option<Domain>,
    pub(super) require_agent_domain: bool,
    pub(super) allowed_roles: Option<BTreeSet<Role>>,
    pub(super) recovery_factor: f64,
    pub(super) recovery_timeout: Duration,
    pub(super) max_backlog: usize,
    pub(super) max_unacknowledged: Option<usize>,
    pub(super) before_commit: Option<Probe>,
}

impl Default for Config {
    fn default() -> Self {
        let least = |name, millis| Quantities::new().with(name, Scalar::from_millis(millis));
        Self {
            term: 1,
            seed: 0,
            threads: None,
            agents_per_job: 256,
            agent_order: AgentOrder::default(),
            placement: Placement::default(),
            back_off: None,
            save_up_after: Settings::DEFAULT_SAVE_UP_AFTER,
            min_run_time: Settings::DEFAULT_MIN_RUN_TIME,
            share_half_life: None,
            wall_clock: None,
            allocation_interval: Duration::from_secs(1),
            offer_timeout: None,
            min_allocatable: vec![least("cpus", 10), least("mem", 32_000)],
            filter_gpu_resources: true,
            excluded_names: BTreeSet::new(),
            domain: None,
            require_agent_domain: false,
            allowed_roles: None,
            recovery_factor: 0.8,
            recovery_timeout: Duration::from_secs(600),
            max_backlog: 100_000,
            max_unacknowledged: Some(256),
            before_commit: None,
        }
    }
}

impl Config {
    /// The embedder's leadership term, 1 by default. Give each allocator a higher one than the
    /// last, across restarts too, so that the last one's offer ids and reports are refused.
    pub fn term(self, term: u64) -> Self {
        Self { term, ..self }
    }

    /// Seeds the order in which rounds visit agents. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// How many threads work on a round, the one that runs it included. The default is one per core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// How many agents a thread scans or commits at a time, 256 by default. A round with too few
    /// to share out wakes no other thread. It has no effect on who is offered what.
    pub fn agents_per_job(self, agents_per_job: usize) -> Self {
        Self {
            agents_per_job,
            ..self
        }
    }

    /// The order in which rounds visit agents.
    pub fn agent_order(self, agent_order: AgentOrder) -> Self {
        Self {
            agent_order,
            ..self
        }
    }

    /// How copies of requests pick their agents. The default is [`Placement::Pack`].
    pub fn placement(self, placement: Placement) -> Self {
        Self { placement, ..self }
    }

    /// Makes a member that launched nothing from a round's open offers stand behind all others for
    /// `period`. That doubles while it goes on, and ends when the member launches or revives.
    ///
    /// It keeps idle frameworks from starving a busy one, but the offers are then no longer Mesos'.
    /// Without it, such a member stands only behind requests, for 30 s at first.
    pub fn back_off(mut self, period: Duration) -> Self {
        self.back_off = Some(period);
        self
    }

    /// How long a request waits before it earmarks the agents that are nearest to fitting it, 60 s by default.
    pub fn save_up_after(self, save_up_after: Duration) -> Self {
        Self {
            save_up_after,
            ..self
        }
    }

    /// How long a preemptible task runs before it may be evicted for another role's fair share, 10
    /// minutes by default. It does not delay an eviction for a guarantee or a priority.
    pub fn min_run_time(self, min_run_time: Duration) -> Self {
        Self {
            min_run_time,
            ..self
        }
    }

    /// Counts a role's recent use in its share, beside what it holds now. That use decays by this half-life,
    /// which should be several times as long as the longest jobs. The offers are then no longer Mesos'.
    pub fn share_half_life(mut self, half_life: Duration) -> Self {
        self.share_half_life = Some(half_life);
        self
    }

    /// Says what the date is at some instant, so that planned maintenance can be compared with the times
    /// that calls give. By default both clocks are read when the allocator is made. Set it in simulated time.
    pub fn wall_clock(mut self, instant: Instant, date: SystemTime) -> Self {
        self.wall_clock = Some((instant, date));
        self
    }

    /// The shortest life of an offer filter, and how long an open offer must go unanswered before a
    /// request may take it. The default is 1 s. Rounds do not wait for it.
    pub fn allocation_interval(self, allocation_interval: Duration) -> Self {
        Self {
            allocation_interval,
            ..self
        }
    }

    /// Rescinds offers and inverse offers that go unanswered for this long. Claims never time out.
    pub fn offer_timeout(mut self, timeout: Duration) -> Self {
        self.offer_timeout = Some(timeout);
        self
    }

    /// An offer must meet one of these, if there are any. The default is `cpus:0.01` or `mem:32`.
    pub fn min_allocatable(mut self, alternatives: impl IntoIterator<Item = Quantities>) -> Self {
        self.min_allocatable = alternatives.into_iter().collect();
        self
    }

    /// Whether agents with GPUs are kept for frameworks with `GPU_RESOURCES`. By default they are.
    pub fn filter_gpu_resources(self, filter_gpu_resources: bool) -> Self {
        Self {
            filter_gpu_resources,
            ..self
        }
    }

    /// Names of resources that do not count in shares. They still count in quota.
    pub fn excluded_from_fair_sharing(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.excluded_names = names.into_iter().map(Into::into).collect();
        self
    }

    /// The master's fault domain. Without one, agents that have a domain are refused.
    pub fn domain(mut self, domain: Domain) -> Self {
        self.domain = Some(domain);
        self
    }

    /// Whether agents without a domain are refused. By default they are not.
    pub fn require_agent_domain(self, require_agent_domain: bool) -> Self {
        Self {
            require_agent_domain,
            ..self
        }
    }

    /// Lets frameworks, weights and quota name only these roles and `*`. By default any will do.
    pub fn allowed_roles(mut self, roles: impl IntoIterator<Item = Role>) -> Self {
        self.allowed_roles = Some(roles.into_iter().chain([Role::default()]).collect());
        self
    }

    /// The part of the agents that [`recover`](crate::Allocator::recover) waits for, 0.8 by default.
    pub fn recovery_factor(self, recovery_factor: f64) -> Self {
        Self {
            recovery_factor,
            ..self
        }
    }

    /// How long [`recover`](crate::Allocator::recover) waits at most, 10 minutes by default.
    pub fn recovery_timeout(self, recovery_timeout: Duration) -> Self {
        Self {
            recovery_timeout,
            ..self
        }
    }

    /// While more events than this are unread, rounds make no offers. The default is 100,000.
    pub fn max_backlog(self, max_backlog: usize) -> Self {
        Self {
            max_backlog,
            ..self
        }
    }

    /// How many operations an agent may leave unacknowledged before more are refused, 256 by
    /// default. `None` turns the tracking off: each counts as acknowledged at once.
    pub fn max_unacknowledged(self, max_unacknowledged: Option<usize>) -> Self {
        Self {
            max_unacknowledged,
            ..self
        }
    }

    /// For tests and fault injection: runs `probe` after each job of a round is planned and before
    /// it is committed, on the thread that commits it.
    ///
    /// The round holds the ledger, so the probe may make only calls that never wait for a round.
    /// If it panics, the round is completed and then panics too.
    pub fn before_commit(mut self, probe: impl Fn() + Send + Sync + 'static) -> Self {
        self.before_commit = Some(Probe(Arc::new(probe)));
        self
    }

    pub(super) fn allows(&self, role: &Role) -> bool {
        self.allowed_roles
            .as_ref()
            .is_none_or(|allowed| allowed.contains(role))
    }

    pub(super) fn check_allowed(&self, role: &Role) -> Result<(), PolicyError> {
        self.allows(role)
            .then_some(())
            .ok_or_else(|| PolicyError::invalid(role, "it is not an allowed role"))
    }

    pub(super) fn check_agent(&self, info: Option<&AgentInfo>) -> Result<(), AgentError> {
        let has_domain = info.is_some_and(|info| info.domain().is_some());
        if has_domain && self.domain.is_none() {
            return Err(AgentError::invalid(
                "the agent has a fault domain, but the master has none",
            ));
        }
        if !has_domain && self.require_agent_domain {
            return Err(AgentError::invalid("the agent must have a fault domain"));
        }
        if info.is_some_and(|info| info.hostname().len() > MAX_NAME_BYTES) {
            let cause = format!("a hostname may have at most {MAX_NAME_BYTES} bytes");
            return Err(AgentError::invalid(cause));
        }
        check_names(info.and_then(|info| info.taints.as_ref()), "taints")
            .map_err(AgentError::invalid)
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        let require = |holds: bool, setting, cause: &str| {
            holds
                .then_some(())
                .ok_or_else(|| ConfigError::new(setting, cause))
        };
        let threads_fit = self
            .threads
            .is_none_or(|threads| (1..=MAX_THREADS).contains(&threads));
        require(
            threads_fit,
            "threads",
            &format!("must be from 1 to {MAX_THREADS}"),
        )?;
        require(
            self.agents_per_job > 0,
            "agents_per_job",
            "must be at least 1",
        )?;
        require(
            self.allocation_interval <= YEAR,
            "allocation_interval",
            "must be at most 365 days",
        )?;
        require(
            self.recovery_timeout <= YEAR,
            "recovery_timeout",
            "must be at most 365 days",
        )?;
        require(
            self.min_run_time <= YEAR,
            "min_run_time",
            "must be at most 365 days",
        )?;
        require(
            self.save_up_after <= YEAR,
            "save_up_after",
            "must be at most 365 days",
        )?;
        require(
            self.back_off.is_none_or(|period| period <= YEAR),
            "back_off",
            "must be at most 365 days",
        )?;
        require(
            self.share_half_life
                .is_none_or(|half_life| !half_life.is_zero() && half_life <= YEAR),
            "share_half_life",
            "must be above 0, and at most 365 days",
        )?;
        let timeout_fits = self
            .offer_timeout
            .is_none_or(|after| !after.is_zero() && after <= YEAR);
        require(
            timeout_fits,
            "offer_timeout",
            "must be above 0, and at most 365 days",
        )?;
        require(
            (0.0..=1.0).contains(&self.recovery_factor),
            "recovery_factor",
            "must be from 0 to 1",
        )?;
        let few = self.min_allocatable.len() <= MAX_MINIMUMS;
        require(
            few,
            "min_allocatable",
            &format!("may have at most {MAX_MINIMUMS} alternatives"),
        )?;
        let has_domain = self.domain.is_some() || !self.require_agent_domain;
        require(
            has_domain,
            "require_agent_domain",
            "needs a domain for the master too",
        )
    }
}
