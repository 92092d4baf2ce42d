//! A pod: usage if it is bound, and the makings of a request if it waits for us.

use std::time::{Duration, SystemTime};

use apportion::limits::MAX_DURATION;
use apportion::{Constraint, Resources};
use k8s_openapi::api::core::v1::{self as api, PodSpec, PodStatus, Toleration, Volume};

use super::anti_affinity::{self, AntiAffinity};
use super::{GangTerms, Labels, Taint, affinity, size};

const PREEMPTIBLE: &str = "apportion/preemptible";

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pod {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) resource_version: String,
    pub(crate) labels: Labels,
    pub(crate) created: SystemTime,
    pub(crate) size: Resources,
    pub(crate) priority: i32,
    pub(crate) duration: Option<Duration>,
    /// Another scheduler's pod never is, and is never in a gang.
    pub(crate) is_preemptible: bool,
    pub(crate) gang: Option<GangTerms>,
    /// Or why it cannot be placed at all.
    pub(crate) needs: Result<Needs, String>,
    /// Empty until it is bound.
    pub(crate) anti_affinity: Vec<AntiAffinity>,
    pub(crate) node: Option<String>,
    /// When it was bound, or its kubelet took it up.
    pub(crate) started: Option<SystemTime>,
    /// It is being deleted, and holds its room until it has gone.
    pub(crate) is_ending: bool,
    /// What its condition `PodScheduled` says.
    pub(crate) message: Option<String>,
}

/// Which nodes a waiting pod can use.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Needs {
    pub(crate) constraints: Vec<Vec<Constraint>>,
    tolerations: Vec<Toleration>,
}

impl Pod {
    /// `None` if it neither takes room nor waits for this scheduler.
    pub(crate) fn new(pod: api::Pod, scheduler: &str) -> Option<Self> {
        let (metadata, spec, status) = (pod.metadata, pod.spec?, pod.status.unwrap_or_default());
        let node = spec.node_name.clone().filter(|name| !name.is_empty());
        let is_ours = spec.scheduler_name.as_deref() == Some(scheduler);
        let is_ending = metadata.deletion_timestamp.is_some();
        let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
        let is_gated = spec.scheduling_gates.iter().flatten().next().is_some();
        let is_waiting = is_ours && !is_gated && !is_ending;
        if has_ended || (node.is_none() && !is_waiting) {
            return None;
        }

        let namespace = metadata.namespace.unwrap_or_default();
        let labels = metadata.labels.unwrap_or_default();
        let gang = GangTerms::read(&labels, &metadata.annotations.unwrap_or_default());
        let is_preemptible = is_preemptible(&labels);
        let mistake = gang.as_ref().err().or(is_preemptible.as_ref().err());
        let (needs, anti_affinity) = match (&node, mistake) {
            (Some(_), _) => (
                Ok(Needs::default()),
                AntiAffinity::all_of(&spec, &namespace),
            ),
            (None, Some(mistake)) => (Err(mistake.clone()), Vec::new()),
            (None, None) => (Needs::new(&spec), Vec::new()),
        };
        let seconds = spec
            .active_deadline_seconds
            .and_then(|seconds| seconds.try_into().ok());
        Some(Self {
            namespace,
            name: metadata.name.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            labels,
            created: metadata
                .creation_timestamp
                .map_or(SystemTime::UNIX_EPOCH, |time| time.0.into()),
            size: size::of_pod(&spec, &status),
            priority: spec.priority.unwrap_or_default(),
            duration: seconds
                .map(Duration::from_secs)
                .filter(|each| *each <= MAX_DURATION),
            is_preemptible: is_ours && is_preemptible == Ok(true),
            gang: gang.ok().flatten().filter(|_| is_ours),
            needs,
            anti_affinity,
            node,
            started: started(&status),
            is_ending,
            message: scheduled(&status).and_then(|each| each.message.clone()),
        })
    }

    pub(crate) fn tolerates(&self, taint: &Taint) -> bool {
        self.needs
            .as_ref()
            .is_ok_and(|needs| taint.is_tolerated(&needs.tolerations))
    }

    /// Whether a node that was chosen for the one is as good for the other.
    pub(crate) fn asks_the_same_as(&self, other: &Self) -> bool {
        self.size == other.size
            && self.labels == other.labels
            && self.needs == other.needs
            && self.gang == other.gang
    }
}

impl Needs {
    fn new(spec: &PodSpec) -> Result<Self, String> {
        if let Some(what) = unsupported(spec) {
            return Err(format!(
                "it has {what}, which this scheduler does not support"
            ));
        }
        Ok(Self {
            constraints: affinity::constraints(spec)?,
            tolerations: spec.tolerations.clone().unwrap_or_default(),
        })
    }
}

fn is_preemptible(labels: &Labels) -> Result<bool, String> {
    let text = labels.get(PREEMPTIBLE).map_or("false", String::as_str);
    text.parse()
        .map_err(|_| format!("the label {PREEMPTIBLE} must be \"true\" or \"false\", not {text:?}"))
}

fn scheduled(status: &PodStatus) -> Option<&api::PodCondition> {
    status
        .conditions
        .iter()
        .flatten()
        .find(|each| each.type_ == "PodScheduled")
}

fn started(status: &PodStatus) -> Option<SystemTime> {
    let bound = scheduled(status).filter(|each| each.status == "True");
    let bound = bound.and_then(|each| each.last_transition_time.as_ref());
    status
        .start_time
        .as_ref()
        .or(bound)
        .map(|time| time.0.into())
}

/// Something that limits where the pod may run, and that the allocator does not model.
fn unsupported(spec: &PodSpec) -> Option<&'static str> {
    let volumes = || spec.volumes.iter().flatten();
    let is_claim =
        |volume: &Volume| volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some();
    let affinity = (spec.affinity.as_ref())
        .and_then(|affinity| affinity.pod_affinity.as_ref())
        .and_then(|affinity| {
            affinity
                .required_during_scheduling_ignored_during_execution
                .as_ref()
        });
    let mut spreads = spec.topology_spread_constraints.iter().flatten();
    [
        (volumes().any(is_claim), "a volume claim"),
        (
            volumes().any(is_attached),
            "a volume that is attached to its node",
        ),
        (
            spec.resource_claims
                .as_ref()
                .is_some_and(|all| !all.is_empty()),
            "a resource claim",
        ),
        (
            affinity.is_some_and(|terms| !terms.is_empty()),
            "a required affinity to other pods",
        ),
        (
            !anti_affinity::required_terms(spec).is_empty(),
            "a required anti-affinity to other pods",
        ),
        (
            spreads.any(|each| each.when_unsatisfiable != "ScheduleAnyway"),
            "a required topology spread",
        ),
        (spec.scheduling_group.is_some(), "a scheduling group"),
    ]
    .into_iter()
    .find_map(|(has, what)| has.then_some(what))
}

/// A node takes only so many of these, and some of them only once.
fn is_attached(volume: &Volume) -> bool {
    volume.aws_elastic_block_store.is_some()
        || volume.azure_disk.is_some()
        || volume.cinder.is_some()
        || volume.gce_persistent_disk.is_some()
        || volume.iscsi.is_some()
        || volume.portworx_volume.is_some()
        || volume.rbd.is_some()
        || volume.vsphere_volume.is_some()
}
