//! One run of a workload: its settings, what it has measured so far, and when it ends.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::error::{Result, StressError};
use super::fleet::Fleet;
use super::measure::calls::MILLISECOND;
use super::measure::host;
use super::measure::meter::Meter;
use super::names;
use super::options::{Options, Workload};
use super::output::outcome::{FORMAT_VERSION, Files, Outcome, PolicyRecord, QuotaRecord};
use super::output::tasks::Tasks;
use super::output::units::ratio;
use crate::files::policy::PolicyFile;
use apportion::{Allocator, Config, Placement, Quantities};

const CHURN_DURATION: Duration = Duration::from_secs(3);

/// One value from each list of the options.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub(crate) policy_name: Option<&'a str>,
    pub(crate) policy: &'a PolicyFile,
    pub(crate) placement: Option<Placement>,
    pub(crate) agents: Option<usize>,
    pub(crate) threads: Option<usize>,
    pub(crate) seed: u64,
}

/// One run of a workload.
pub(crate) struct Run<'a> {
    pub(crate) options: &'a Options,
    pub(crate) setting: Setting<'a>,
    /// The allocator's settings, before the policy file is laid over them.
    pub(crate) config: Config,
    pub(crate) fleet: Fleet<'a>,
    pub(crate) threads: usize,
    pub(crate) clients: usize,
    pub(crate) meter: Meter,
    pub(crate) one_queue: Option<Meter>,
    pub(crate) tasks: Option<Tasks>,
    pub(crate) tasks_csv: Vec<u8>,
    pub(crate) notes: Vec<String>,
    pub(crate) interrupted: bool,
    pub(crate) round_limit: Option<u64>,
    time_limit: Option<Duration>,
    began: Option<Instant>,
    watch: &'a mut dyn FnMut(f64) -> bool,
}

impl<'a> Run<'a> {
    pub(crate) fn new(
        options: &'a Options,
        fleet: Fleet<'a>,
        setting: Setting<'a>,
        watch: &'a mut dyn FnMut(f64) -> bool,
    ) -> Self {
        // The caller whose latency is measured needs a core to itself.
        let spare = usize::from(options.workload == Workload::Latency);
        let threads = setting.threads.unwrap_or((host::cores() - spare).max(1));
        let clients = match options.workload {
            Workload::Add | Workload::Trace => 1,
            Workload::Latency => options.clients.unwrap_or(1),
            _ => options.clients.unwrap_or(threads),
        };
        // A fixed number of rounds, so that a seed gives the same digest on any machine.
        let (round_limit, time_limit) = match (options.rounds, options.duration, options.workload) {
            (None, None, Workload::Churn | Workload::Hotspot) => (None, Some(CHURN_DURATION)),
            (None, None, Workload::Trace) => (None, None),
            (None, None, Workload::Add | Workload::Failover) => (Some(5), None),
            (None, None, Workload::Decliners | Workload::Place) => (Some(100), None),
            (None, None, _) => (
                Some((200_000 / fleet.agents as u64).clamp(1, 200) * 5),
                None,
            ),
            (rounds, duration, _) => (rounds, duration),
        };
        Self {
            options,
            setting,
            config: Config::default().seed(setting.seed).threads(threads),
            fleet,
            threads,
            clients,
            meter: Meter::default(),
            one_queue: None,
            tasks: None,
            tasks_csv: Vec::new(),
            notes: options
                .cluster
                .iter()
                .flat_map(|file| file.notes())
                .cloned()
                .chain(options.remarks())
                .collect(),
            interrupted: false,
            round_limit,
            time_limit,
            began: None,
            watch,
        }
    }

    /// Tells the watcher what part is done, and says whether it wants the run to go on.
    pub(crate) fn report_progress(&mut self, done: f64) -> bool {
        self.interrupted |= !(self.watch)(done.min(1.0));
        !self.interrupted
    }

    /// The part of the time limit that has passed since this was first asked.
    pub(crate) fn time_spent(&mut self) -> f64 {
        let spent = self.began.get_or_insert_with(Instant::now).elapsed();
        self.time_limit
            .map_or(0.0, |limit| spent.div_duration_f64(limit))
    }

    pub(crate) fn goes_on_after(&mut self, rounds: u64) -> bool {
        let counted = self
            .round_limit
            .map_or(0.0, |limit| rounds as f64 / limit as f64);
        let done = counted.max(self.time_spent());
        self.report_progress(done) && (done < 1.0 || rounds == 0)
    }

    pub(crate) fn goes_on(&mut self) -> bool {
        self.goes_on_after(self.meter.rounds)
    }

    fn roles(&self) -> BTreeSet<String> {
        if let Some(tasks) = &self.tasks {
            return tasks.roles.iter().map(|each| each.role.clone()).collect();
        }
        let specs = (0..self.fleet.frameworks).map(|index| self.fleet.framework(index));
        specs
            .flat_map(|spec| spec.roles().to_vec())
            .map(|role| role.to_string())
            .collect()
    }

    pub(crate) fn into_outcome(mut self, plain_loop_gain: Option<f64>) -> Result<Outcome> {
        let groups = self.tasks.as_ref().map(|tasks| tasks.roles.len());
        let (roles, cluster_total, policy) = (
            self.roles(),
            self.fleet.total(),
            record(self.setting.policy)?,
        );
        self.notes
            .extend(names::notes(&policy, &roles, &cluster_total));
        let given = self.setting.placement;
        let placement = given
            .or(self.setting.policy.placement())
            .unwrap_or_default();
        let meter = self.meter;
        let [scan_ms, plan_ms, commit_ms] = meter
            .phases
            .each_ref()
            .map(|phase| phase.percentiles(MILLISECOND));
        Ok(Outcome {
            format_version: FORMAT_VERSION,
            workload: self.options.workload.to_string(),
            agents: self.fleet.agents,
            frameworks: groups.unwrap_or(self.fleet.frameworks),
            roles: roles.len(),
            threads: self.threads,
            clients: self.clients,
            seed: self.setting.seed,
            placement: self.options.uses_requests().then(|| placement.to_string()),
            files: Files {
                cluster: self.options.cluster_file.clone(),
                tasks: self.options.tasks_file.clone(),
                policy: self.setting.policy_name.map(str::to_owned),
            },
            policy,
            cluster_total,
            rate: self.options.rate,
            interrupted: self.interrupted,
            timed_seconds: meter.timed.as_secs_f64(),
            rounds: meter.rounds,
            offers: meter.offers,
            accepted: meter.calls.accepted,
            declined: meter.calls.declined,
            rescinded: meter.rescinded,
            stale_rejected: meter.calls.stale,
            swap_conflicts: meter.swap_conflicts,
            offers_digest: format!("{:016x}", meter.digest),
            pace: meter.pace(),
            scan_ms,
            plan_ms,
            commit_ms,
            plan_share: ratio(meter.planning.as_secs_f64(), meter.in_rounds.as_secs_f64()),
            serial_share: Some(ratio(
                meter.serial.as_secs_f64(),
                meter.in_phases.as_secs_f64(),
            )),
            tasks_per_second: (meter.launched > 0).then(|| meter.per_second(meter.launched)),
            offers_per_task: (meter.launched > 0)
                .then(|| meter.offers as f64 / meter.launched as f64),
            request_to_offer_ms: Some(meter.request_to_offer.percentiles(MILLISECOND))
                .filter(|times| times.samples > 0),
            reoffer_ms: meter.reoffer.percentiles(MILLISECOND),
            setup_rss_bytes: meter.setup_rss_bytes,
            peak_rss_bytes: host::peak_rss_bytes(),
            cpu: host::cpu(),
            cores: host::cores(),
            profile: if cfg!(debug_assertions) {
                "debug"
            } else {
                "release"
            }
            .to_owned(),
            malloc: host::MALLOC.to_owned(),
            violations: meter.violations.count,
            violation_examples: meter.violations.examples,
            figures: meter.figures,
            notes: self.notes,
            one_queue: self.one_queue.as_ref().map(Meter::pace),
            plain_loop_gain,
            repeat: None,
            tasks: self.tasks,
            tasks_csv: self.tasks_csv,
            shares: meter.timeline.shares,
            timeline: meter.timeline.points,
        })
    }
}

/// Reads a policy's weights and quota back from an allocator that has nothing else.
fn record(policy: &PolicyFile) -> Result<PolicyRecord> {
    let config = policy.configure(Config::default()).threads(1);
    let (allocator, _events) = Allocator::new(config).map_err(StressError::new)?;
    policy.apply(&allocator).map_err(StressError::new)?;
    let amounts = |of: &Quantities| {
        of.iter()
            .map(|(name, amount)| (name.to_owned(), amount.to_f64()))
            .collect()
    };
    let quota = allocator.quotas().into_iter().map(|(role, quota)| {
        let (guarantees, limits) = (amounts(quota.guarantees()), amounts(quota.limits()));
        (role.to_string(), QuotaRecord { guarantees, limits })
    });
    let weights = allocator.weights().into_iter();
    Ok(PolicyRecord {
        weights: weights
            .map(|(role, weight)| (role.to_string(), weight))
            .collect(),
        quota: quota.collect(),
    })
}
