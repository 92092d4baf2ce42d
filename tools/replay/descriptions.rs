//! The lines that describe the allocator, an agent or a framework, and what they become.

use std::collections::BTreeMap;
use std::str::FromStr;

use std::time::Instant;

use serde::Deserialize;

use super::constraints::Groups;
use super::error::Fault;
use super::values::{self, Bag};
use crate::framework_text::FrameworkText;
use apportion::{
    AgentCapability, AgentInfo, AgentOrder, AgentSpec, Config, Domain, FrameworkCapability,
    FrameworkSpec, ParseError, Quantities, Usage,
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    allocation_interval: Option<f64>,
    min_allocatable_resources: Option<Vec<String>>,
    filter_gpu_resources: Option<bool>,
    #[serde(default)]
    excluded_names: Vec<String>,
    domain: Option<DomainFields>,
    placement: Option<String>,
    back_off: Option<f64>,
    save_up_after: Option<f64>,
    min_run_time: Option<f64>,
    share_half_life: Option<f64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct DomainFields {
    region: String,
    zone: String,
}

impl Settings {
    pub(super) fn config(&self) -> Result<Config, Fault> {
        let mut config = Config::default()
            .agent_order(AgentOrder::ByName)
            // Scenarios are small, and would otherwise leave all threads but one idle.
            .agents_per_job(1)
            // A scenario's agents acknowledge nothing.
            .max_unacknowledged(None)
            .excluded_from_fair_sharing(&self.excluded_names);
        if let Some(seconds) = self.allocation_interval {
            config = config.allocation_interval(values::duration("allocation_interval", seconds)?);
        }
        if let Some(alternatives) = &self.min_allocatable_resources {
            config = config.min_allocatable(quantities(alternatives)?);
        }
        if let Some(filter) = self.filter_gpu_resources {
            config = config.filter_gpu_resources(filter);
        }
        if let Some(DomainFields { region, zone }) = &self.domain {
            config = config.domain(Domain::new(region, zone));
        }
        if let Some(word) = &self.placement {
            let placement = word.to_ascii_lowercase().parse();
            config = config.placement(placement.map_err(Fault::malformed)?);
        }
        if let Some(seconds) = self.back_off {
            config = config.back_off(values::duration("back_off", seconds)?);
        }
        if let Some(seconds) = self.min_run_time {
            config = config.min_run_time(values::duration("min_run_time", seconds)?);
        }
        if let Some(seconds) = self.share_half_life {
            config = config.share_half_life(values::duration("share_half_life", seconds)?);
        }
        if let Some(seconds) = self.save_up_after {
            config = config.save_up_after(values::duration("save_up_after", seconds)?);
        }
        Ok(config)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NewAgent {
    id: String,
    resources: Bag,
    hostname: Option<String>,
    attributes: Option<String>,
    domain: Option<DomainFields>,
    capabilities: Option<Vec<String>>,
    #[serde(default)]
    taints: Vec<String>,
    #[serde(default)]
    share_gpus: bool,
    #[serde(default)]
    pub(super) used: Vec<AgentTask>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentTask {
    pub(super) task: String,
    framework: String,
    role: String,
    resources: Bag,
    #[serde(default)]
    priority: i32,
    #[serde(default)]
    preemptible: bool,
    gang: Option<String>,
    #[serde(default)]
    elastic: bool,
    group: Option<String>,
    /// The device that holds its part of a GPU.
    gpu: Option<u32>,
    /// In seconds on the scenario's clock.
    started: Option<f64>,
    duration: Option<f64>,
    #[serde(default)]
    evicting: bool,
}

impl AgentTask {
    fn usage(&self, began: Instant) -> Result<Usage, Fault> {
        let mut usage = Usage::task(&self.framework, self.role.parse()?, self.resources.get()?)
            .named(&self.task)
            .with_priority(self.priority)
            .with_preemptible(self.preemptible)
            .with_being_evicted(self.evicting)
            .with_elastic(self.elastic)
            .on_gpus(self.gpu);
        if let Some(group) = &self.group {
            usage = usage.in_group(group);
        }
        if let Some(seconds) = self.duration {
            usage = usage.with_duration(values::duration("duration", seconds)?);
        }
        if let Some(seconds) = self.started {
            usage = usage.with_started(values::instant("started", seconds, began)?);
        }
        Ok(match &self.gang {
            Some(gang) => usage.in_gang(gang),
            None => usage,
        })
    }
}

impl NewAgent {
    /// `began` is when the scenario did.
    pub(super) fn spec(&self, began: Instant) -> Result<AgentSpec, Fault> {
        let hostname = self.hostname.as_ref().unwrap_or(&self.id);
        let mut info = AgentInfo::new(hostname).with_capabilities([
            AgentCapability::MultiRole,
            AgentCapability::HierarchicalRole,
            AgentCapability::ReservationRefinement,
        ]);
        if let Some(DomainFields { region, zone }) = &self.domain {
            info = info.with_domain(Domain::new(region, zone));
        }
        let info = amend(
            info.with_taints(&self.taints),
            &self.attributes,
            &self.capabilities,
        )?;
        let usage = self.used.iter().map(|task| task.usage(began));
        Ok(AgentSpec::new(&self.id, self.resources.get()?)
            .with_info(info)
            .with_shared_gpus(self.share_gpus)
            .with_usage(usage.collect::<Result<Vec<_>, Fault>>()?))
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentUpdate {
    pub(super) id: String,
    pub(super) resources: Option<Bag>,
    attributes: Option<String>,
    capabilities: Option<Vec<String>>,
    taints: Option<Vec<String>>,
}

impl AgentUpdate {
    pub(super) fn info(&self, old: &AgentInfo) -> Result<AgentInfo, Fault> {
        let describes =
            self.attributes.is_some() || self.capabilities.is_some() || self.taints.is_some();
        if self.resources.is_none() && !describes {
            let cause = "update_agent needs `resources`, `attributes`, `capabilities` or `taints`";
            return Err(Fault::malformed(cause));
        }
        let info = self.taints.iter().fold(old.clone(), AgentInfo::with_taints);
        amend(info, &self.attributes, &self.capabilities)
    }
}

fn amend(
    mut info: AgentInfo,
    attributes: &Option<String>,
    names: &Option<Vec<String>>,
) -> Result<AgentInfo, Fault> {
    if let Some(attributes) = attributes {
        info = info.with_attributes(attributes.parse()?);
    }
    if let Some(names) = names {
        info = info.with_capabilities(capabilities(names)?);
    }
    Ok(info)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FrameworkDescription {
    pub(super) id: String,
    roles: Vec<String>,
    capabilities: Option<Vec<String>>,
    #[serde(default)]
    suppressed: Vec<String>,
    #[serde(default)]
    min_allocatable_resources: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    constraints: BTreeMap<String, Groups>,
    #[serde(default)]
    tolerates: Vec<String>,
    /// This and `used` belong to `add_framework` alone.
    pub(super) active: Option<bool>,
    pub(super) used: Option<Vec<FrameworkTask>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FrameworkTask {
    pub(super) task: String,
    pub(super) agent: String,
    pub(super) role: String,
    pub(super) resources: Bag,
}

impl FrameworkDescription {
    pub(super) fn spec(&self) -> Result<FrameworkSpec, Fault> {
        let mut text = FrameworkText {
            name: &self.id,
            roles: &self.roles,
            capabilities: match &self.capabilities {
                Some(names) => capabilities(names)?,
                None => vec![FrameworkCapability::MultiRole],
            },
            suppressed: &self.suppressed,
            ..FrameworkText::default()
        };
        for (role, alternatives) in &self.min_allocatable_resources {
            text.minimums.push((role, quantities(alternatives)?));
        }
        for (role, groups) in &self.constraints {
            text.constraints.push((role, groups.text()?));
        }
        Ok(text
            .into_spec()?
            .with_tolerations(&self.tolerates)
            .with_active(self.active.unwrap_or(true)))
    }
}

fn quantities(alternatives: &[String]) -> Result<Vec<Quantities>, Fault> {
    alternatives.iter().map(|text| Ok(text.parse()?)).collect()
}

fn capabilities<C: FromStr<Err = ParseError>>(names: &[String]) -> Result<Vec<C>, Fault> {
    let parse = |name: &String| name.to_ascii_uppercase().parse().map_err(Fault::malformed);
    names.iter().map(parse).collect()
}
