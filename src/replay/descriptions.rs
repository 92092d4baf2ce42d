//! The lines that describe the allocator, an agent or a framework, and what they become.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;

use super::error::Fault;
use super::ops::{self, Bag, any_case};
use crate::{
    AgentCapability, AgentInfo, AgentOrder, AgentSpec, Config, Constraint, Domain, FrameworkSpec,
    ParseError, Quantities, Subject, Usage,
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
            config = config.allocation_interval(ops::duration("allocation_interval", seconds)?);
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
    pub(super) used: Vec<AgentTask>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentTask {
    pub(super) task: String,
    framework: String,
    role: String,
    resources: Bag,
}

impl NewAgent {
    pub(super) fn spec(&self) -> Result<AgentSpec, Fault> {
        let hostname = self.hostname.as_ref().unwrap_or(&self.id);
        let mut info = AgentInfo::new(hostname).with_capabilities([
            AgentCapability::MultiRole,
            AgentCapability::HierarchicalRole,
            AgentCapability::ReservationRefinement,
        ]);
        if let Some(DomainFields { region, zone }) = &self.domain {
            info = info.with_domain(Domain::new(region, zone));
        }
        let info = amend(info, &self.attributes, &self.capabilities)?;
        let usage = self.used.iter().map(|used| {
            let task = Usage::task(&used.framework, used.role.parse()?, used.resources.get()?);
            Ok(task.named(&used.task))
        });
        Ok(AgentSpec::new(&self.id, self.resources.get()?)
            .with_info(info)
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
}

impl AgentUpdate {
    pub(super) fn info(&self, old: &AgentInfo) -> Result<AgentInfo, Fault> {
        if self.resources.is_none() && self.attributes.is_none() && self.capabilities.is_none() {
            let cause = "update_agent needs `resources`, `attributes` or `capabilities`";
            return Err(Fault::malformed(cause));
        }
        amend(old.clone(), &self.attributes, &self.capabilities)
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
    constraints: BTreeMap<String, Vec<Vec<TestFields>>>,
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
        let mut spec = FrameworkSpec::new(&self.id, ops::roles(&self.roles)?)
            .with_suppressed(ops::roles(&self.suppressed)?)
            .with_active(self.active.unwrap_or(true));
        if let Some(names) = &self.capabilities {
            spec = spec.with_capabilities(capabilities(names)?);
        }
        for (role, alternatives) in &self.min_allocatable_resources {
            spec = spec.with_min_allocatable(role.parse()?, quantities(alternatives)?);
        }
        for (role, groups) in &self.constraints {
            let groups: Result<Vec<_>, Fault> = groups
                .iter()
                .map(|group| group.iter().map(TestFields::constraint).collect())
                .collect();
            spec = spec.with_constraints(role.parse()?, groups?);
        }
        Ok(spec)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct TestFields {
    attribute: Option<String>,
    field: Option<String>,
    #[serde(deserialize_with = "any_case")]
    test: Test,
    value: Option<String>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Test {
    Exists,
    NotExists,
    Equals,
    NotEquals,
    Matches,
    NotMatches,
}

impl TestFields {
    fn subject(&self) -> Result<Subject, Fault> {
        let field = self.field.as_deref().map(str::to_ascii_lowercase);
        match (&self.attribute, field.as_deref()) {
            (Some(name), None) => Ok(Subject::Attribute(name.clone())),
            (None, Some("hostname")) => Ok(Subject::Hostname),
            (None, Some("region")) => Ok(Subject::Region),
            (None, Some("zone")) => Ok(Subject::Zone),
            _ => Err(Fault::malformed(
                "a test needs either an `attribute`, or a `field` of hostname, region or zone",
            )),
        }
    }

    fn constraint(&self) -> Result<Constraint, Fault> {
        use Test::{Equals, Exists, Matches, NotEquals, NotExists, NotMatches};
        let subject = self.subject()?;
        let constraint = match (self.test, &self.value) {
            (Exists | NotExists, None) => Constraint::exists(subject),
            (Equals | NotEquals, Some(text)) => Constraint::equals(subject, text),
            (Matches | NotMatches, Some(pattern)) => Constraint::matches(subject, pattern)?,
            _ => {
                let cause =
                    "every test but exists and not_exists has a `value`, and those have none";
                return Err(Fault::malformed(cause));
            }
        };
        Ok(match self.test {
            Exists | Equals | Matches => constraint,
            NotExists | NotEquals | NotMatches => constraint.negated(),
        })
    }
}

fn quantities(alternatives: &[String]) -> Result<Vec<Quantities>, Fault> {
    alternatives.iter().map(|text| Ok(text.parse()?)).collect()
}

fn capabilities<C: FromStr<Err = ParseError>>(names: &[String]) -> Result<Vec<C>, Fault> {
    let parse = |name: &String| name.to_ascii_uppercase().parse().map_err(Fault::malformed);
    names.iter().map(parse).collect()
}
