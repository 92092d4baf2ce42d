//! Mesos' JSON syntax, as serde implementations.

mod read;
mod wire;
mod write;

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::builder::check_bag_limits;
use super::error::check_limit;
use super::limits::{MAX_ATTRIBUTES, MAX_ENTRIES};
use super::name::check_name;
use super::{Attribute, Attributes, Quantities, Resource, ResourceError, Resources, Role, Scalar};

/// How reservations are spelt in JSON. A refined reservation has only the stack form, and always uses it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReservationForm {
    /// `reservations`, bottom first.
    #[default]
    Stack,
    /// `role` and `reservation`, for frameworks that cannot take refined reservations.
    Legacy,
    /// Both at once, as in the replies of Mesos' operator API.
    Both,
}

/// Reads an array that is known to be JSON.
pub(super) fn parse_entries(
    text: &str,
    default_role: &Role,
) -> Result<Vec<Resource>, ResourceError> {
    let syntax = |error| ResourceError::syntax(text, error);
    let count = serde_json::from_str::<Vec<serde::de::IgnoredAny>>(text)
        .map_err(syntax)?
        .len();
    check_limit("entries in a bag", count, MAX_ENTRIES)?;
    let messages: Vec<wire::Resource> = serde_json::from_str(text).map_err(syntax)?;
    messages
        .iter()
        .map(|message| message.read(default_role))
        .collect()
}

impl Resource {
    /// Something that serializes as this entry, with its reservations in `form`.
    pub fn in_form(&self, form: ReservationForm) -> impl Serialize + use<> {
        write::resource(self, form)
    }
}

impl Resources {
    /// Something that serializes as this bag, with its reservations in `form`.
    pub fn in_form(&self, form: ReservationForm) -> impl Serialize + use<> {
        self.iter()
            .map(|resource| write::resource(&resource, form))
            .collect::<Vec<_>>()
    }

    /// Deserializes as usual, but refuses unknown keys, which in a file written by hand are mistakes.
    /// It suits `#[serde(deserialize_with = "Resources::deserialize_strict")]`.
    ///
    /// # Errors
    /// Names the first unknown key or invalid entry.
    pub fn deserialize_strict<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Self, D::Error> {
        let mut unknown = None;
        let bag = serde_ignored::deserialize(deserializer, |path| {
            unknown.get_or_insert_with(|| path.to_string().replace(".?", ""));
        });
        match unknown {
            Some(path) => Err(Error::custom(format_args!(
                "unknown key `{path}` in a list of resources"
            ))),
            None => bag,
        }
    }
}

impl Serialize for Resource {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.in_form(ReservationForm::Stack).serialize(serializer)
    }
}

/// Reads either form of reservation, and refuses an entry whose two forms disagree. Unknown keys are
/// skipped, `null` means absent, and numbers may be strings.
impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        wire::Resource::deserialize(deserializer)?
            .read_checked()
            .map_err(Error::custom)
    }
}

impl Serialize for Attribute {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write::attribute(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Attribute {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        wire::Attribute::deserialize(deserializer)?
            .read()
            .map_err(Error::custom)
    }
}

/// A collection that is written as an array or in the text syntax.
trait List: FromStr<Err = ResourceError> + Default {
    type Item: for<'de> Deserialize<'de>;
    const WHAT: &str;
    const LIMIT: usize;

    fn from_items(items: Vec<Self::Item>) -> Result<Self, ResourceError>;
}

impl List for Resources {
    type Item = Resource;
    const WHAT: &str = "resources";
    const LIMIT: usize = MAX_ENTRIES;

    fn from_items(items: Vec<Resource>) -> Result<Self, ResourceError> {
        check_bag_limits(&items)?;
        Ok(items.into_iter().collect())
    }
}

impl List for Attributes {
    type Item = Attribute;
    const WHAT: &str = "attributes";
    const LIMIT: usize = MAX_ATTRIBUTES;

    fn from_items(items: Vec<Attribute>) -> Result<Self, ResourceError> {
        Ok(items.into_iter().collect())
    }
}

struct ListVisitor<L>(PhantomData<L>);

impl<'de, L: List> Visitor<'de> for ListVisitor<L> {
    type Value = L;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, as an array or as `name:value` text", L::WHAT)
    }

    fn visit_unit<E: Error>(self) -> Result<L, E> {
        Ok(L::default())
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<L, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<L, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element()? {
            items.push(item);
            check_limit(L::WHAT, items.len(), L::LIMIT).map_err(Error::custom)?;
        }
        L::from_items(items).map_err(Error::custom)
    }
}

impl Serialize for Resources {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.in_form(ReservationForm::Stack).serialize(serializer)
    }
}

/// Reads an array of entries, a string in the text syntax, or `null` for the empty bag.
impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

impl Serialize for Attributes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

/// Reads an array of attributes, a string in the text syntax, or `null` for none.
impl<'de> Deserialize<'de> for Attributes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ListVisitor(PhantomData))
    }
}

/// Writes a bare number: an integer if the amount is whole.
impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.millis() % 1000 == 0 {
            serializer.serialize_i64(self.millis() / 1000)
        } else {
            serializer.serialize_f64(write::nearest_f64(*self))
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_f64(wire::Number::deserialize(deserializer)?.0).map_err(Error::custom)
    }
}

impl Serialize for Role {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(&String::deserialize(deserializer)?).map_err(Error::custom)
    }
}

/// Writes an object of name to number.
impl Serialize for Quantities {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// Reads an object of name to number, or a string in the text syntax.
impl<'de> Deserialize<'de> for Quantities {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantitiesVisitor)
    }
}

struct QuantitiesVisitor;

impl<'de> Visitor<'de> for QuantitiesVisitor {
    type Value = Quantities;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("quantities, such as \"cpus:2;mem:512\" or a map from names to numbers")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Quantities, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Quantities, A::Error> {
        let mut amounts = Vec::new();
        while let Some((name, wire::Number(number))) = map.next_entry::<String, _>()? {
            let amount = check_name(&name).and(Scalar::resource_amount(number));
            let amount = amount.map_err(|error| Error::custom(error.within(&name)))?;
            amounts.push((name, amount));
            check_limit("quantities", amounts.len(), MAX_ENTRIES).map_err(Error::custom)?;
        }
        Ok(amounts.into_iter().collect())
    }
}
