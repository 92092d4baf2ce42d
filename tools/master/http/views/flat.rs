//! Resources and attributes as `/state` spells them: `{"cpus": 2, "ports": "[80-90]"}`.

use std::collections::BTreeMap;

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use smallvec::SmallVec;

use apportion::{AttributeValue, Attributes, Resource, Resources, Scalar, Value};

const ALWAYS_SHOWN: [&str; 4] = ["cpus", "mem", "disk", "gpus"];

/// Resources summed by name, with the revocable ones apart.
#[derive(Default)]
pub(super) struct Flat {
    usual: [Scalar; ALWAYS_SHOWN.len()],
    others: SmallVec<[(Resource, Value); 1]>,
}

impl Flat {
    pub(super) fn add(&mut self, entry: Resource) {
        let usual = ALWAYS_SHOWN.iter().position(|name| *name == entry.name());
        if let (Some(index), Some(amount), false) = (usual, entry.scalar(), entry.is_revocable()) {
            self.usual[index] += amount;
            return;
        }
        let is_alike = |first: &Resource| {
            first.name() == entry.name() && first.is_revocable() == entry.is_revocable()
        };
        let Some((_, sum)) = self.others.iter_mut().find(|(first, _)| is_alike(first)) else {
            let value = entry.value().clone();
            return self.others.push((entry, value));
        };
        match (sum, entry.value()) {
            (Value::Scalar(sum), Value::Scalar(more)) => *sum += *more,
            (Value::Ranges(sum), Value::Ranges(more)) => *sum = sum.union(more),
            (Value::Set(sum), Value::Set(more)) => *sum = sum.iter().chain(more.iter()).collect(),
            _ => {}
        }
    }
}

impl Serialize for Flat {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (name, amount) in ALWAYS_SHOWN.into_iter().zip(self.usual) {
            map.serialize_entry(name, &amount)?;
        }
        for (first, sum) in &self.others {
            let suffix = if first.is_revocable() {
                "_revocable"
            } else {
                ""
            };
            map.serialize_entry(&format_args!("{}{suffix}", first.name()), &Sum(sum))?;
        }
        map.end()
    }
}

impl From<&Resources> for Flat {
    fn from(bag: &Resources) -> Self {
        let (mut flat, mut last_shared) = (Self::default(), None);
        for entry in bag.iter() {
            // The copies of a shared volume are one disk.
            if !entry.is_shared() || last_shared.replace(entry.clone()).as_ref() != Some(&entry) {
                flat.add(entry);
            }
        }
        flat
    }
}

struct Sum<'a>(&'a Value);

impl Serialize for Sum<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Scalar(amount) => amount.serialize(serializer),
            other => serializer.collect_str(other),
        }
    }
}

/// An object cannot repeat a key, so the first attribute of each name stands for it.
pub(super) fn attributes(attributes: &Attributes) -> BTreeMap<&str, serde_json::Value> {
    let mut firsts = BTreeMap::new();
    for attribute in attributes.iter() {
        firsts
            .entry(attribute.name())
            .or_insert_with(|| match attribute.value() {
                AttributeValue::Scalar(amount) => serde_json::json!(amount),
                other => other.to_string().into(),
            });
    }
    firsts
}
