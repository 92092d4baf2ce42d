//! What an agent says about itself, apart from its resources.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::{Names, ParseError, each_name, names};
use crate::resources::{AttributeValue, Attributes};

/// A fault domain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Domain {
    region: Box<str>,
    zone: Box<str>,
}

impl Domain {
    /// A zone within a region.
    pub fn new(region: &str, zone: &str) -> Self {
        Self {
            region: region.into(),
            zone: zone.into(),
        }
    }

    /// The region's name.
    pub fn region(&self) -> &str {
        &self.region
    }

    /// The zone's name.
    pub fn zone(&self) -> &str {
        &self.zone
    }
}

/// Something that an agent supports. It prints and parses as in Mesos: `MULTI_ROLE`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AgentCapability {
    /// It may be offered to frameworks that have several roles.
    MultiRole,
    /// It may be offered to, and reserved for, nested roles.
    HierarchicalRole,
    /// Its reservations may be refined.
    ReservationRefinement,
    /// Its volumes may grow and shrink.
    ResizeVolume,
    /// Its providers' disks may be created and destroyed.
    ResourceProvider,
}

impl AgentCapability {
    /// Every capability that this version knows.
    pub const ALL: &[Self] = &[
        Self::MultiRole,
        Self::HierarchicalRole,
        Self::ReservationRefinement,
        Self::ResizeVolume,
        Self::ResourceProvider,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::MultiRole => "MULTI_ROLE",
            Self::HierarchicalRole => "HIERARCHICAL_ROLE",
            Self::ReservationRefinement => "RESERVATION_REFINEMENT",
            Self::ResizeVolume => "RESIZE_VOLUME",
            Self::ResourceProvider => "RESOURCE_PROVIDER",
        }
    }

    fn bit(self) -> u8 {
        1 << self as u8
    }
}

impl fmt::Display for AgentCapability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for AgentCapability {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let found = Self::ALL.iter().copied().find(|each| each.name() == text);
        found.ok_or_else(|| ParseError::new("an agent capability", text))
    }
}

/// An agent's description.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentInfo {
    hostname: Box<str>,
    attributes: Attributes,
    domain: Option<Domain>,
    capabilities: u8,
    pub(crate) taints: Option<Names>,
}

impl AgentInfo {
    /// An agent with every capability, no attributes and no domain.
    pub fn new(hostname: &str) -> Self {
        let info = Self {
            hostname: hostname.into(),
            attributes: Attributes::default(),
            domain: None,
            capabilities: 0,
            taints: None,
        };
        info.with_capabilities(AgentCapability::ALL.iter().copied())
    }

    /// Replaces the attributes.
    #[must_use]
    pub fn with_attributes(self, attributes: Attributes) -> Self {
        Self { attributes, ..self }
    }

    /// Replaces the taints. The agent is used only by frameworks and requests that tolerate them all. A
    /// new taint ends no task.
    #[must_use]
    pub fn with_taints(mut self, taints: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.taints = names(taints);
        self
    }

    /// Places the agent in a fault domain.
    #[must_use]
    pub fn with_domain(mut self, domain: Domain) -> Self {
        self.domain = Some(domain);
        self
    }

    /// Replaces the capabilities.
    #[must_use]
    pub fn with_capabilities(mut self, all: impl IntoIterator<Item = AgentCapability>) -> Self {
        self.capabilities = all.into_iter().fold(0, |bits, each| bits | each.bit());
        self
    }

    /// The name that whitelists and offer constraints test.
    pub fn hostname(&self) -> &str {
        &self.hostname
    }

    /// What offer constraints test.
    pub fn attributes(&self) -> &Attributes {
        &self.attributes
    }

    /// What `same`, `near` and `apart` compare: the first attribute of this name, as text. Without an
    /// attribute called `hostname`, that name stands for the hostname.
    pub fn value_of(&self, attribute: &str) -> Option<Cow<'_, str>> {
        match self.attributes.first(attribute) {
            Some(AttributeValue::Text(text)) => Some(Cow::Borrowed(text)),
            Some(number) => Some(number.to_string().into()),
            None => (attribute == "hostname").then(|| self.hostname().into()),
        }
    }

    /// Its taints, in order of name.
    pub fn taints(&self) -> impl Iterator<Item = &str> {
        each_name(self.taints.as_ref())
    }

    /// The fault domain, if it has one.
    pub fn domain(&self) -> Option<&Domain> {
        self.domain.as_ref()
    }

    /// Whether the agent has this capability.
    pub fn has(&self, capability: AgentCapability) -> bool {
        self.capabilities & capability.bit() != 0
    }
}
