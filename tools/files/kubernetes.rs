//! Kubernetes nodes, from JSON or YAML: what is allocatable on each, and its labels.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::agent::{Agent, GPU_MODEL, scalars};
use super::decimal::{Decimal, Factor, Rounding};
use super::description::Cluster;
use super::error::{ReadError, quoted};
use super::ids::Ids;
use super::lenient::lenient_structs;
use super::notes::Notes;
use apportion::limits::MAX_ATTRIBUTES;
use apportion::{Attribute, Attributes, Domain, Resources, Scalar};

pub(crate) const GPU_KEYS: [&str; 3] = [
    "nvidia.com/gpu",
    "alpha.kubernetes.io/nvidia-gpu",
    "amd.com/gpu",
];
const GPU_MODEL_LABELS: [&str; 4] = [
    "nvidia.com/gpu.product",
    "amd.com/gpu.product-name",
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
];
/// How the keys and labels of other vendors end. They are read where those above are absent.
const OTHER_GPU_KEYS: [&str; 2] = ["/gpu-count", "/gpu"];
const OTHER_GPU_MODEL_LABELS: [&str; 3] = ["/gpu-card-model", "/gpu-model", "/gpu.product"];
/// Each is followed by `region` and by `zone`.
const DOMAIN_LABELS: [&str; 2] = [
    "topology.kubernetes.io/",
    "failure-domain.beta.kubernetes.io/",
];

lenient_structs! {
    pub(super) List { pub(super) items: Vec<Node> }
    pub(super) Node { kind: Option<String>, metadata: Metadata, spec: Spec, status: Status, items: Vec<Node> }
    Metadata { name: String, labels: BTreeMap<String, Option<String>> }
    Spec { unschedulable: bool, taints: Vec<Taint> }
    Taint { key: String, effect: String }
    Status { allocatable: BTreeMap<String, Json>, conditions: Vec<Condition> }
    Condition { r#type: String, status: String }
}

pub(super) fn read(items: Vec<Node>) -> Result<Cluster, ReadError> {
    let (mut agents, mut ids, mut notes) = (Vec::new(), Ids::default(), Notes::default());
    for (index, node) in items.into_iter().enumerate() {
        let place = format!("item {} ({})", index + 1, quoted(&node.metadata.name));
        if node
            .kind
            .as_ref()
            .is_some_and(|kind| !kind.trim().eq_ignore_ascii_case("Node"))
        {
            notes.add("Left out, since it is not a node", place);
        } else if node.status.allocatable.is_empty() {
            notes.add("Left out, since it has no status.allocatable", place);
        } else {
            agents.push(
                node.into_agent(&mut ids, &mut notes)
                    .map_err(|error| ReadError::at(place, error))?,
            );
        }
    }
    if agents.is_empty() {
        return Err(notes.into_error(
            "the list has no node with status.allocatable; expected the output of `kubectl get nodes -o json`",
        ));
    }
    Ok(Cluster::new("kubernetes-nodes", agents, notes))
}

impl Node {
    /// A YAML document is a node, or a list of them.
    pub(super) fn into_items(self) -> Vec<Self> {
        match self.items.is_empty() {
            true => vec![self],
            false => self.items,
        }
    }

    fn into_agent(self, ids: &mut Ids, notes: &mut Notes) -> Result<Agent, ReadError> {
        let name = &self.metadata.name;
        let ready = self
            .status
            .conditions
            .iter()
            .all(|state| state.r#type != "Ready" || state.status == "True");
        let active = ready && !self.spec.unschedulable;
        let binding = self
            .spec
            .taints
            .iter()
            .filter(|taint| taint.effect != "PreferNoSchedule");
        let taints: Vec<String> = binding
            .map(|taint| taint.key.clone())
            .filter(|key| !key.is_empty())
            .collect();
        if !active {
            notes.add(
                "Counted but inactive, since it is cordoned or not ready",
                quoted(name),
            );
        } else if !taints.is_empty() {
            notes.add(
                "Tainted, so in a trace it runs only tasks that tolerate that",
                quoted(name),
            );
        }
        self.note_time_slices(notes);
        Ok(Agent {
            id: ids.assign_noting(name, notes),
            total: self.resources(notes)?,
            attributes: self.attributes()?,
            domain: self.domain(),
            hostname: self.metadata.name,
            active,
            taints,
            usage: Vec::new(),
        })
    }

    /// With time slicing, NVIDIA's device plugin lists each GPU several times.
    fn note_time_slices(&self, notes: &mut Notes) {
        let number = |label: &str| {
            self.metadata
                .labels
                .get(label)?
                .as_ref()?
                .parse::<u32>()
                .ok()
        };
        if let (Some(devices), Some(replicas @ 2..)) = (
            number("nvidia.com/gpu.count"),
            number("nvidia.com/gpu.replicas"),
        ) {
            let reason = format!("Its GPUs are {devices} devices, each shared {replicas} ways");
            notes.add(&reason, quoted(&self.metadata.name));
        }
    }

    fn resources(&self, notes: &mut Notes) -> Result<Resources, ReadError> {
        let mut amounts = Vec::new();
        let mut gpus = BTreeMap::new();
        let other_gpu_key = self.other_gpu_key();
        for (key, written) in &self.status.allocatable {
            let text = as_text(written);
            let refuse =
                |cause| ReadError::at(quoted(key), format_args!("{} {cause}", quoted(&text)));
            let quantity = parse_quantity(&text)
                .ok_or_else(|| refuse("is not a Kubernetes quantity of at least 0"))?;
            let fitting = |amount: Option<Scalar>| amount.ok_or_else(|| refuse("is too large"));
            match key.as_str() {
                "cpu" => amounts.push(("cpus", fitting(quantity.to_scalar(Rounding::Up))?)),
                "memory" => amounts.push(("mem", fitting(whole_mebibytes(quantity))?)),
                "ephemeral-storage" => amounts.push(("disk", fitting(whole_mebibytes(quantity))?)),
                key if GPU_KEYS.contains(&key) => {
                    // A node that is being upgraded lists the same NVIDIA cards under both keys.
                    let count: &mut Scalar = gpus.entry(key.contains("nvidia")).or_default();
                    *count = fitting(quantity.to_scalar(Rounding::Up))?.max(*count);
                }
                _ if quantity.is_zero() => {}
                _ if other_gpu_key == Some(key) => {
                    notes.add("Read as a number of GPUs", quoted(key));
                    gpus.insert(false, fitting(quantity.to_scalar(Rounding::Up))?);
                }
                key if key.starts_with("hugepages-") => {
                    amounts.push((key, fitting(whole_mebibytes(quantity))?))
                }
                key => amounts.push((key, fitting(quantity.to_scalar(Rounding::Down))?)),
            }
        }
        amounts.push(("gpus", gpus.into_values().sum()));
        scalars(&amounts).map_err(ReadError::new)
    }

    /// The key that counts this node's GPUs, if none of `GPU_KEYS` does.
    fn other_gpu_key(&self) -> Option<&String> {
        let is_present = |written| parse_quantity(&as_text(written)).is_some_and(|n| !n.is_zero());
        let present = self
            .status
            .allocatable
            .iter()
            .filter(|(_, written)| is_present(written));
        let keys = present.map(|(key, _)| key);
        if keys.clone().any(|key| GPU_KEYS.contains(&key.as_str())) {
            return None;
        }
        let ending_in = |end| keys.clone().find(|key| key.ends_with(end));
        OTHER_GPU_KEYS.into_iter().find_map(ending_in)
    }

    fn domain(&self) -> Option<Domain> {
        let label = |part| {
            let with = |prefix| {
                self.metadata
                    .labels
                    .get(&format!("{prefix}{part}"))?
                    .as_deref()
            };
            DOMAIN_LABELS.into_iter().find_map(with)
        };
        Some(Domain::new(label("region")?, label("zone")?))
    }

    fn attributes(&self) -> Result<Attributes, ReadError> {
        let labels = &self.metadata.labels;
        if labels.len() >= MAX_ATTRIBUTES {
            return Err(ReadError::new(format_args!(
                "a node must have fewer than {MAX_ATTRIBUTES} labels"
            )));
        }
        let model = GPU_MODEL_LABELS
            .iter()
            .find_map(|label| labels.get(*label)?.as_deref())
            .or_else(|| {
                let ending_in = |end| labels.iter().find(|(key, _)| key.ends_with(end));
                OTHER_GPU_MODEL_LABELS
                    .into_iter()
                    .find_map(ending_in)?
                    .1
                    .as_deref()
            });
        let labels = labels
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_deref().unwrap_or("")));
        let pairs = model
            .map(|model| (GPU_MODEL, model))
            .into_iter()
            .chain(labels);
        pairs
            .map(|(name, value)| Attribute::new(name, value).map_err(ReadError::new))
            .collect()
    }
}

fn as_text(written: &Json) -> String {
    written
        .as_str()
        .map_or_else(|| written.to_string(), str::to_owned)
}

/// A number with either an exponent or a suffix. `1E` is an exa, `1E3` a thousand.
pub(crate) fn parse_quantity(text: &str) -> Option<Decimal> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let suffix = &text[number.len()..];
    if !suffix.is_empty() && number.contains(['e', 'E']) {
        return None;
    }
    Some(Decimal::parse(number)?.times(Factor::from_suffix(suffix)?))
}

fn whole_mebibytes(bytes: Decimal) -> Option<Scalar> {
    let whole = bytes.times(Factor::PER_MEBIBYTE).to_whole(Rounding::Down)?;
    whole.checked_mul(1000).map(Scalar::from_millis)
}
