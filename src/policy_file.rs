//! Policy files: an allocator's settings, weights, quota and whitelist, in TOML.
//!
//! ```
//! use apportion::policy_file::PolicyFile;
//! use apportion::{Allocator, Config};
//!
//! let policy: PolicyFile = "[weights]\nprod = 2".parse()?;
//! let (allocator, _events) = Allocator::new(policy.configure(Config::default()))?;
//! policy.apply(&allocator)?;
//! assert_eq!(allocator.weights()["prod"], 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod entry;

use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use toml::de::DeTable;

use crate::cluster::read_text;
use crate::{AgentOrder, Allocator, Config, Domain, PolicyError, Quantities, Quota, Role};
use entry::Entry;

const VERSION: u32 = 1;
const SECTIONS: [&str; 5] = ["version", "whitelist", "allocator", "weights", "quota"];
const SETTINGS: [&str; 12] = [
    "agent_order",
    "allocation_interval",
    "allowed_roles",
    "domain",
    "excluded_from_fair_sharing",
    "filter_gpu_resources",
    "max_backlog",
    "min_allocatable",
    "offer_timeout",
    "recovery_factor",
    "recovery_timeout",
    "require_agent_domain",
];

/// Why a policy file is refused. The message names the file, the line and the cause.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct PolicyFileError(String);

type Result<T, E = PolicyFileError> = std::result::Result<T, E>;

/// What a policy file says. The default changes nothing.
#[derive(Debug, Clone, Default)]
pub struct PolicyFile {
    settings: Vec<Setting>,
    weights: Vec<(Role, f64)>,
    quotas: Vec<(Role, Quota)>,
    whitelist: Option<Vec<String>>,
}

impl PolicyFile {
    /// Reads a policy file. The path `-` means standard input.
    ///
    /// # Errors
    /// If the file is unreadable, has an unknown key, or holds a value that an allocator refuses.
    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path).map_err(|error| PolicyFileError(error.to_string()))?;
        text.parse().map_err(|error| {
            PolicyFileError(match path.to_str() {
                Some("-") => format!("standard input: {error}"),
                _ => format!("{}: {error}", path.display()),
            })
        })
    }

    /// Lays the file's settings over `config`.
    pub fn configure(&self, config: Config) -> Config {
        self.settings.iter().cloned().fold(config, Setting::set)
    }

    /// Sets the file's weights, quota and whitelist. Quota is forced, so agents may come later.
    ///
    /// # Errors
    /// If they clash with the allocator's allowed roles, or with quota that it already has.
    pub fn apply(&self, allocator: &Allocator) -> Result<(), PolicyError> {
        if !self.weights.is_empty() {
            allocator.set_weights(self.weights.iter().cloned())?;
        }
        if !self.quotas.is_empty() {
            allocator.force_quotas(self.quotas.iter().cloned())?;
        }
        if let Some(hostnames) = &self.whitelist {
            let hostnames: Vec<&str> = hostnames.iter().map(String::as_str).collect();
            allocator.set_whitelist(Some(&hostnames));
        }
        Ok(())
    }

    /// Tries the policy on an empty allocator, so that its rules are not written twice.
    fn try_out(&self, file: &Entry, sections: &[(&str, Entry)]) -> Result<()> {
        let entries_of = |names: &[&str]| -> Vec<Entry> {
            let named = sections.iter().filter(|(name, _)| names.contains(name));
            named.flat_map(|(_, each)| each.table()).flatten().collect()
        };
        let config = self.configure(Config::default()).threads(1);
        let (allocator, _events) = Allocator::new(config).map_err(|error| {
            let (cause, settings) = (error.to_string(), entries_of(&["allocator"]));
            let is_named = |each: &&Entry| cause.starts_with(&each.key().to_lowercase());
            settings.iter().find(is_named).unwrap_or(file).at(&cause)
        })?;
        self.apply(&allocator).map_err(|error| {
            let weights_passed = self.weights.is_empty() || !allocator.weights().is_empty();
            let roles = entries_of(&[if weights_passed { "quota" } else { "weights" }]);
            let is_named = |each: &&Entry| {
                matches!(&error, PolicyError::Invalid { role, .. } if each.role().is_ok_and(|own| own.is_within(role)))
            };
            roles.iter().find(is_named).unwrap_or(file).at(&error)
        })
    }
}

impl FromStr for PolicyFile {
    type Err = PolicyFileError;

    fn from_str(text: &str) -> Result<Self> {
        let root = DeTable::parse(text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            entry::error_at(text, start, error.message())
        })?;
        let root = toml::de::DeValue::Table(root.into_inner());
        let file = Entry::root(text, &root);
        // The version comes first: a later one may well have keys that are unknown here.
        let is_version = |each: &Entry| each.key().eq_ignore_ascii_case("version");
        if let Some(version) = file.table()?.into_iter().find(is_version)
            && version.number()? != f64::from(VERSION)
        {
            return Err(version.refuse(format_args!("this release reads version {VERSION}")));
        }
        let sections = file.fields(&SECTIONS)?;
        let mut policy = Self::default();
        for (name, section) in &sections {
            match *name {
                "whitelist" => policy.whitelist = Some(section.list(Entry::text)?),
                "allocator" => policy.settings = settings(section)?,
                "weights" => policy.weights = by_role(section, Entry::number)?,
                "quota" => policy.quotas = by_role(section, quota)?,
                _ => {}
            }
        }
        policy.try_out(&file, &sections)?;
        Ok(policy)
    }
}

#[derive(Debug, Clone)]
enum Setting {
    AgentOrder(AgentOrder),
    AllocationInterval(Duration),
    AllowedRoles(Vec<Role>),
    Domain(Domain),
    Excluded(Vec<String>),
    FilterGpus(bool),
    MaxBacklog(usize),
    Minimum(Vec<Quantities>),
    OfferTimeout(Duration),
    RecoveryFactor(f64),
    RecoveryTimeout(Duration),
    RequireDomain(bool),
}

impl Setting {
    fn set(config: Config, setting: Self) -> Config {
        match setting {
            Self::AgentOrder(order) => config.agent_order(order),
            Self::AllocationInterval(interval) => config.allocation_interval(interval),
            Self::AllowedRoles(roles) => config.allowed_roles(roles),
            Self::Domain(domain) => config.domain(domain),
            Self::Excluded(names) => config.excluded_from_fair_sharing(names),
            Self::FilterGpus(filter) => config.filter_gpu_resources(filter),
            Self::MaxBacklog(events) => config.max_backlog(events),
            Self::Minimum(alternatives) => config.min_allocatable(alternatives),
            Self::OfferTimeout(timeout) => config.offer_timeout(timeout),
            Self::RecoveryFactor(factor) => config.recovery_factor(factor),
            Self::RecoveryTimeout(timeout) => config.recovery_timeout(timeout),
            Self::RequireDomain(require) => config.require_agent_domain(require),
        }
    }
}

fn settings(section: &Entry) -> Result<Vec<Setting>> {
    let role = |each: &Entry| each.text()?.parse().map_err(|error| each.refuse(error));
    let read = |(name, entry): (&str, Entry)| {
        Ok(match name {
            "agent_order" => Setting::AgentOrder(agent_order(&entry)?),
            "allocation_interval" => Setting::AllocationInterval(entry.duration()?),
            "allowed_roles" => Setting::AllowedRoles(entry.list(role)?),
            "domain" => Setting::Domain(domain(&entry)?),
            "excluded_from_fair_sharing" => Setting::Excluded(entry.list(Entry::text)?),
            "filter_gpu_resources" => Setting::FilterGpus(entry.flag()?),
            "max_backlog" => Setting::MaxBacklog(entry.count()?),
            "min_allocatable" => Setting::Minimum(entry.list(Entry::quantities)?),
            "offer_timeout" => Setting::OfferTimeout(entry.duration()?),
            "recovery_factor" => Setting::RecoveryFactor(entry.number()?),
            "recovery_timeout" => Setting::RecoveryTimeout(entry.duration()?),
            _ => Setting::RequireDomain(entry.flag()?),
        })
    };
    section.fields(&SETTINGS)?.into_iter().map(read).collect()
}

fn agent_order(entry: &Entry) -> Result<AgentOrder> {
    match entry.text()?.to_lowercase().as_str() {
        "shuffled" => Ok(AgentOrder::Shuffled),
        "by_name" => Ok(AgentOrder::ByName),
        _ => Err(entry.refuse(r#"expected "shuffled" or "by_name""#)),
    }
}

fn domain(entry: &Entry) -> Result<Domain> {
    match &entry.fields(&["region", "zone"])?[..] {
        [("region", region), (_, zone)] | [(_, zone), ("region", region)] => {
            Ok(Domain::new(&region.text()?, &zone.text()?))
        }
        _ => Err(entry.refuse("needs both a region and a zone")),
    }
}

fn by_role<'a, T>(
    section: &Entry<'a>,
    read: impl Fn(&Entry<'a>) -> Result<T>,
) -> Result<Vec<(Role, T)>> {
    let pair = |each: &Entry<'a>| Ok((each.role()?, read(each)?));
    section.table()?.iter().map(pair).collect()
}

fn quota(entry: &Entry) -> Result<Quota> {
    let fields = entry.fields(&["guarantees", "limits"])?;
    fields
        .iter()
        .try_fold(Quota::default(), |quota, (name, amounts)| {
            Ok(match *name {
                "guarantees" => quota.with_guarantees(amounts.quantities()?),
                _ => quota.with_limits(amounts.quantities()?),
            })
        })
}
