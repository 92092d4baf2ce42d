//! The names that a file gives to offers.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::error::Fault;
use apportion::FrameworkId;

/// The labels of offers, or of inverse offers. One stays bound after its offer has ended.
#[derive(Debug)]
pub(super) struct Labels<Id> {
    prefix: char,
    counted: u64,
    /// By expectations anywhere in the file, so that a label made up here never takes their place.
    declared: HashSet<String>,
    bound: HashMap<String, (FrameworkId, Id)>,
    labels: HashMap<Id, String>,
}

impl<Id: Copy + Eq + Hash> Labels<Id> {
    pub(super) fn new(prefix: char, declared: impl Iterator<Item = String>) -> Self {
        Self {
            prefix,
            counted: 0,
            declared: declared.collect(),
            bound: HashMap::new(),
            labels: HashMap::new(),
        }
    }

    /// Binds the given label, or else the next in the file's count, and returns it.
    pub(super) fn bind(
        &mut self,
        given: Option<&String>,
        offer: (FrameworkId, Id),
    ) -> Result<String, Fault> {
        let label = loop {
            self.counted += 1;
            let next = format!("{}{}", self.prefix, self.counted);
            match given {
                Some(label) => break label.clone(),
                None if self.declared.contains(&next) => {}
                None => break next,
            }
        };
        self.labels.insert(offer.1, label.clone());
        match self.bound.insert(label.clone(), offer) {
            None => Ok(label),
            Some(_) => Err(Fault::malformed(format_args!(
                "the label {label:?} is given to two offers"
            ))),
        }
    }

    pub(super) fn label(&self, id: Id) -> Option<&String> {
        self.labels.get(&id)
    }

    pub(super) fn get(&self, label: &str) -> Result<(FrameworkId, Id), Fault> {
        let found = self.bound.get(label).copied();
        found.ok_or_else(|| Fault::unknown_label(label))
    }
}
