//! Sums of resources over a whole file.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::error::{ReadError, quoted};
use apportion::{Resources, Scalar};

/// Sums of scalars by name.
#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Totals(BTreeMap<String, Scalar>);

impl Totals {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Always lists the usual names, so that scripts can rely on them.
    pub(super) fn with_usual_names() -> Self {
        Self(
            ["cpus", "mem", "disk", "gpus"]
                .map(|name| (name.to_owned(), Scalar::ZERO))
                .into(),
        )
    }

    pub(super) fn add(&mut self, name: &str, amount: Scalar) {
        match self.0.get_mut(name) {
            Some(sum) => *sum += amount,
            None => drop(self.0.insert(name.to_owned(), amount)),
        }
    }

    pub(super) fn add_bag(&mut self, resources: &Resources) {
        for (name, amount) in resources.quantities().iter() {
            self.add(name, amount);
        }
    }
}

/// Sums saturate, so one that did would be reported wrongly.
pub(super) fn check_sum<'a>(bags: impl Iterator<Item = &'a Resources>) -> Result<(), ReadError> {
    let mut totals = Totals::default();
    bags.for_each(|bag| totals.add_bag(bag));
    match totals.0.iter().find(|(_, sum)| sum.millis() == i64::MAX) {
        Some((name, _)) => Err(ReadError::new(format_args!(
            "the amounts of {} are too large to add up",
            quoted(name)
        ))),
        None => Ok(()),
    }
}

impl Display for Totals {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let present = self.0.iter().filter(|(_, amount)| **amount > Scalar::ZERO);
        let parts = present.map(|(name, amount)| {
            let unit = if name == "mem" || name == "disk" {
                " MB"
            } else {
                ""
            };
            format!("{} {amount}{unit}", name.escape_debug())
        });
        let text = parts.collect::<Vec<_>>().join(", ");
        f.write_str(if text.is_empty() { "nothing" } else { &text })
    }
}
