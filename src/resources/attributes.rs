//! Facts about an agent that are not handed out: its rack, its GPU model.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use super::display::write_joined;
use super::error::{check_limit, check_strings};
use super::limits::{MAX_ATTRIBUTES, MAX_RANGES};
use super::name::check_name;
use super::text::{Literal, check_text_length, pieces};
use super::{Ranges, ResourceError, Scalar};

/// The value of an [`Attribute`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AttributeValue {
    /// A number.
    Scalar(Scalar),
    /// Ranges of whole numbers.
    Ranges(Ranges),
    /// Anything else.
    Text(String),
}

impl From<Scalar> for AttributeValue {
    fn from(number: Scalar) -> Self {
        Self::Scalar(number)
    }
}

impl From<Ranges> for AttributeValue {
    fn from(ranges: Ranges) -> Self {
        Self::Ranges(ranges)
    }
}

impl From<&str> for AttributeValue {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl FromStr for AttributeValue {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self, ResourceError> {
        check_text_length(text)?;
        match Literal::parse(text)? {
            Literal::Number(number) => Scalar::from_f64(number).map(Self::Scalar),
            Literal::Ranges(ranges) => Ok(Self::Ranges(ranges)),
            Literal::Text(text) => Ok(Self::Text(text)),
            Literal::Set(_) => Err(ResourceError::invalid(text, "an attribute cannot be a set")),
        }
    }
}

impl fmt::Display for AttributeValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(number) => number.fmt(f),
            Self::Ranges(ranges) => ranges.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// A named value. It displays as `name=value`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Attribute {
    name: Arc<str>,
    value: AttributeValue,
}

impl Attribute {
    /// Checks an attribute. A `&str` becomes text, even if it looks like a number.
    ///
    /// # Errors
    /// Refuses an empty name, a negative number, and anything past a [limit](crate::limits).
    pub fn new(name: &str, value: impl Into<AttributeValue>) -> Result<Self, ResourceError> {
        check_name(name)?;
        let value = value.into();
        match &value {
            AttributeValue::Scalar(number) if *number < Scalar::ZERO => {
                return Err(ResourceError::invalid(
                    name,
                    "its number cannot be negative",
                ));
            }
            AttributeValue::Scalar(_) => {}
            AttributeValue::Ranges(ranges) => {
                check_limit("ranges", ranges.iter().len(), MAX_RANGES)?
            }
            AttributeValue::Text(text) => {
                check_strings("bytes in an attribute", [Some(text.as_str())])?
            }
        }
        Ok(Self {
            name: name.into(),
            value,
        })
    }

    /// The name, such as `rack`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value.
    pub fn value(&self) -> &AttributeValue {
        &self.value
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.name, self.value)
    }
}

/// An agent's attributes, written `rack:r1;generation:2`. Cloning takes constant time.
///
/// Names may repeat. Two lists are equal if they are as long as each other and have the same members.
#[derive(Debug, Clone, Default)]
pub struct Attributes(Arc<[Attribute]>);

impl Attributes {
    /// Appends one attribute. To build a long list, collect it.
    #[must_use]
    pub fn with(self, attribute: Attribute) -> Self {
        self.iter().cloned().chain([attribute]).collect()
    }

    /// The attributes, in the order given.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Attribute> {
        self.0.iter()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value of the first attribute called `name`.
    pub fn first(&self, name: &str) -> Option<&AttributeValue> {
        self.iter()
            .find(|attribute| attribute.name() == name)
            .map(Attribute::value)
    }

    /// Text that parses back to this list, or `None` if the text syntax cannot express it.
    pub fn to_text(&self) -> Option<String> {
        let items = self
            .iter()
            .map(|attribute| format!("{}:{}", attribute.name, attribute.value));
        let text = items.collect::<Vec<_>>().join(";");
        text.parse()
            .is_ok_and(|read: Self| read.0 == self.0)
            .then_some(text)
    }

    fn members(&self) -> Vec<&Attribute> {
        let mut members: Vec<_> = self.iter().collect();
        members.sort_unstable();
        members.dedup();
        members
    }
}

impl PartialEq for Attributes {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && (self.0 == other.0 || self.members() == other.members())
    }
}

impl Eq for Attributes {}

impl FromIterator<Attribute> for Attributes {
    fn from_iter<I: IntoIterator<Item = Attribute>>(attributes: I) -> Self {
        Self(attributes.into_iter().collect())
    }
}

impl FromStr for Attributes {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self, ResourceError> {
        check_text_length(text)?;
        let items = pieces(text, &[';', '\n']);
        check_limit("attributes", items.clone().count(), MAX_ATTRIBUTES)?;
        items
            .map(|item| parse_attribute(item).map_err(|error| error.within(item)))
            .collect()
    }
}

fn parse_attribute(item: &str) -> Result<Attribute, ResourceError> {
    let Some((name, value)) = item.split_once(':') else {
        return Err(ResourceError::syntax(item, "expected `name:value`"));
    };
    Attribute::new(name, value.parse::<AttributeValue>()?)
}

impl fmt::Display for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, "; ", self.iter(), |f, attribute| {
            write!(f, "{attribute}")
        })
    }
}
