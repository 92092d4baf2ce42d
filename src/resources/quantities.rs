//! Amounts by name, as quota and minimums are stated.

use std::fmt;
use std::ops::AddAssign;
use std::str::FromStr;

use super::display::write_joined;
use super::error::check_limit;
use super::limits::MAX_ENTRIES;
use super::name::{Name, check_name};
use super::text::{Literal, check_text_length, pieces, split_item};
use super::{ResourceError, Scalar};

/// Amounts by name, with no metadata: `cpus:2;mem:512`.
///
/// A name at 0 is kept, because a limit of 0 is not the same as no limit. Amounts for a repeated
/// name add up, and a negative one counts as 0.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Quantities(Vec<(Name, Scalar)>);

impl Quantities {
    /// No names.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(name))
    }

    /// The amount for `name`, if it is listed.
    pub fn get(&self, name: &str) -> Option<Scalar> {
        self.find(name).ok().map(|index| self.0[index].1)
    }

    /// Names and amounts, in ascending order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, Scalar)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    /// Sets the amount for `name`, replacing any that it had.
    #[must_use]
    pub fn with(mut self, name: &str, amount: Scalar) -> Self {
        let amount = amount.max(Scalar::ZERO);
        match self.find(name) {
            Ok(index) => self.0[index].1 = amount,
            Err(index) => self.0.insert(index, (Name::new(name), amount)),
        }
        self
    }

    /// Whether no name is listed, not even at 0.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Subtracts name by name. Names with nothing left are dropped.
    #[must_use]
    pub fn saturating_sub(&self, other: &Self) -> Self {
        let left = self.0.iter().filter_map(|(name, amount)| {
            let left = *amount - other.get(name.as_str()).unwrap_or_default();
            (left > Scalar::ZERO).then(|| (name.clone(), left))
        });
        Self(left.collect())
    }

    /// Whether there is at least as much of every name as in `other`. A missing name counts as 0.
    pub fn covers(&self, other: &Self) -> bool {
        other
            .iter()
            .all(|(name, amount)| self.get(name).unwrap_or_default() >= amount)
    }

    /// Reads the text that [`str::parse`] does, but refuses a name that is given twice. Read a quota
    /// with this: whoever writes `cpus:1;cpus:2` as a limit does not mean three.
    ///
    /// # Errors
    /// If the text is malformed, or repeats a name.
    pub fn parse_distinct(text: &str) -> Result<Self, ResourceError> {
        let quantities = text.parse()?;
        let mut seen = std::collections::HashSet::new();
        for item in pieces(text, &[';']) {
            let (name, _) = parse_quantity(item)?;
            if !seen.insert(name) {
                return Err(ResourceError::invalid(name, "the name is given twice"));
            }
        }
        Ok(quantities)
    }

    fn sort_and_merge(&mut self) {
        self.0.sort_by(|(a, _), (b, _)| a.as_str().cmp(b.as_str()));
        self.0.dedup_by(|next, kept| {
            let repeats = next.0 == kept.0;
            if repeats {
                kept.1 += next.1;
            }
            repeats
        });
    }
}

impl AddAssign<&Quantities> for Quantities {
    fn add_assign(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
        self.sort_and_merge();
    }
}

impl<S: AsRef<str>> FromIterator<(S, Scalar)> for Quantities {
    fn from_iter<I: IntoIterator<Item = (S, Scalar)>>(amounts: I) -> Self {
        let named =
            |(name, amount): (S, Scalar)| (Name::new(name.as_ref()), amount.max(Scalar::ZERO));
        let mut quantities = Self(amounts.into_iter().map(named).collect());
        quantities.sort_and_merge();
        quantities
    }
}

impl FromStr for Quantities {
    type Err = ResourceError;

    fn from_str(text: &str) -> Result<Self, ResourceError> {
        check_text_length(text)?;
        let items = pieces(text, &[';']);
        check_limit("quantities", items.clone().count(), MAX_ENTRIES)?;
        items
            .map(|item| parse_quantity(item).map_err(|error| error.within(item)))
            .collect()
    }
}

fn parse_quantity(item: &str) -> Result<(&str, Scalar), ResourceError> {
    let (name, value) = split_item(item)?;
    check_name(name)?;
    if name.contains('(') {
        return Err(ResourceError::syntax(item, "a quantity has no role"));
    }
    match Literal::parse(value)? {
        Literal::Number(number) => Ok((name, Scalar::resource_amount(number)?)),
        _ => Err(ResourceError::syntax(
            item,
            "expected a number of at least 0 without a unit",
        )),
    }
}

/// Writes the text that [`str::parse`] reads; nothing at all if there are no names.
impl fmt::Display for Quantities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_joined(f, ";", self.iter(), |f, (name, amount)| {
            write!(f, "{name}:{amount}")
        })
    }
}

impl fmt::Debug for Quantities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
