//! An agent's attributes and fault domain, in both forms of dump.
//!
//! A dump is a record of what Mesos took, so a number that an attribute here cannot hold is kept as
//! text, and does not fail the file.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use crate::files::lenient::lenient_structs;
use apportion::limits::MAX_ATTRIBUTES;
use apportion::{Attribute, AttributeValue, Attributes, Domain, ResourceError};

lenient_structs! {
    pub(super) DomainInfo { fault_domain: Option<FaultDomain> }
    FaultDomain { region: Named, zone: Named }
    Named { name: String }
}

impl DomainInfo {
    pub(super) fn domain(&self) -> Option<Domain> {
        let FaultDomain { region, zone } = self.fault_domain.as_ref()?;
        Some(Domain::new(&region.name, &zone.name))
    }
}

/// The operator API's list, such as `[{"name": "rack", "type": "TEXT", "text": {"value": "r1"}}]`.
#[derive(Default)]
pub(super) struct ListedAttributes(pub(super) Attributes);

impl<'de> Deserialize<'de> for ListedAttributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut list = Json::deserialize(deserializer)?;
        for item in list.as_array_mut().into_iter().flatten() {
            let number = &item["scalar"]["value"];
            if number.is_number() && Attribute::deserialize(&*item).is_err() {
                let (name, text) = (&item["name"], number.to_string());
                *item = serde_json::json!({"name": name, "type": "TEXT", "text": {"value": text}});
            }
        }
        Attributes::deserialize(list)
            .map(Self)
            .map_err(Error::custom)
    }
}

/// The object of `/state`, such as `{"rack": "r1"}`. Of a repeated name it keeps the first, which
/// is the one that constraints test.
#[derive(Default)]
pub(super) struct FlatAttributes(pub(super) Attributes);

impl<'de> Deserialize<'de> for FlatAttributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for FlatAttributes {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of attributes")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut first = BTreeMap::new();
        while let Some((name, value)) = map.next_entry::<String, Json>()? {
            first.entry(name).or_insert(value);
            if first.len() > MAX_ATTRIBUTES {
                let cause = format_args!("an agent can have at most {MAX_ATTRIBUTES} attributes");
                return Err(Error::custom(cause));
            }
        }
        let attributes = first
            .iter()
            .map(|(name, value)| flat_attribute(name, value));
        attributes
            .collect::<Result<_, _>>()
            .map(Self)
            .map_err(Error::custom)
    }
}

fn flat_attribute(name: &str, json: &Json) -> Result<Attribute, ResourceError> {
    let text = json
        .as_str()
        .map_or_else(|| json.to_string(), str::to_owned);
    if (json.is_number() || text.starts_with('['))
        && let Ok(value) = text.parse::<AttributeValue>()
        && let Ok(attribute) = Attribute::new(name, value)
    {
        return Ok(attribute);
    }
    Attribute::new(name, text.as_str())
}
