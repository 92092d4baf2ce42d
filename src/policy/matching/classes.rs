//! The classes that members fall into, and each agent's verdict on them.

use std::collections::BTreeMap;
use std::ops::Index;

use foldhash::HashMap;

use super::rules::{AgentFacts, Class, admit};
use crate::framework::Capabilities;
use crate::index::{BitSet, TableIndex, indices, table_index};
use crate::policy::interner::Interner;

table_index! {
    /// Names a class for as long as it has members.
    ClassIndex
}

#[derive(Debug, Default)]
pub(crate) struct Classes {
    classes: Interner<ClassIndex, Class>,
    /// Classes are numbered from 1 as they appear, so that an agent can judge only the new ones.
    by_number: BTreeMap<u64, ClassIndex>,
    numbers: HashMap<ClassIndex, u64>,
    latest: u64,
    /// How many classes have each set of capabilities, and all of those together.
    by_capabilities: HashMap<Capabilities, usize>,
    capabilities: Capabilities,
}

impl Classes {
    pub(crate) fn acquire(&mut self, class: &Class) -> ClassIndex {
        let index = self.classes.acquire(class);
        self.numbers.entry(index).or_insert_with(|| {
            *self.by_capabilities.entry(class.capabilities).or_default() += 1;
            self.capabilities = self.capabilities.union(class.capabilities);
            self.latest += 1;
            self.by_number.insert(self.latest, index);
            self.latest
        });
        index
    }

    pub(crate) fn release(&mut self, index: ClassIndex) {
        let capabilities = self.classes[index].capabilities;
        if self.classes.release(index)
            && let Some(number) = self.numbers.remove(&index)
        {
            self.by_number.remove(&number);
            *self.by_capabilities.entry(capabilities).or_default() -= 1;
            let in_use = self
                .by_capabilities
                .iter()
                .filter(|(_, classes)| **classes > 0);
            self.capabilities =
                in_use.fold(Capabilities::default(), |all, (&each, _)| all.union(each));
        }
    }

    /// The capabilities that any class has.
    #[inline]
    pub(crate) fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    /// The number of the newest class.
    #[inline]
    pub(crate) fn latest(&self) -> u64 {
        self.latest
    }
}

impl Index<ClassIndex> for Classes {
    type Output = Class;

    #[inline]
    fn index(&self, index: ClassIndex) -> &Class {
        &self.classes[index]
    }
}

/// The classes that may use one agent. It stays small whether few of many are admitted, or nearly all.
#[derive(Debug, Clone, Default)]
#[repr(C)] // `first` ends the part of a view that the order stage reads.
pub(crate) struct Verdicts {
    /// A bit for each of the first 64 classes, which are usually all.
    first: u64,
    /// The number of the newest class that has been judged.
    judged_through: u64,
    /// The later blocks of 64 that admit any class, in order.
    later: Vec<(usize, u64)>,
}

impl Verdicts {
    #[inline]
    pub(crate) fn is_current(&self, classes: &Classes) -> bool {
        self.judged_through == classes.latest
    }

    /// Judges the classes that have appeared since the last call.
    pub(crate) fn judge(&mut self, agent: &AgentFacts, classes: &Classes) {
        for (_, &class) in classes.by_number.range(self.judged_through + 1..) {
            self.set(class, admit(agent, &classes[class]).is_ok());
        }
        self.judged_through = classes.latest;
    }

    fn find(&self, block: usize) -> Result<usize, usize> {
        self.later.binary_search_by_key(&block, |(each, _)| *each)
    }

    fn set(&mut self, class: ClassIndex, admitted: bool) {
        let (block, bit) = (class.get() / 64, class.get() % 64);
        let bits = match self.find(block) {
            _ if block == 0 => &mut self.first,
            Ok(at) => &mut self.later[at].1,
            Err(at) if admitted => &mut self.later.insert_mut(at, (block, 0)).1,
            Err(_) => return,
        };
        *bits = *bits & !(1 << bit) | u64::from(admitted) << bit;
    }

    #[inline]
    pub(crate) fn admits(&self, class: ClassIndex) -> bool {
        let bits = match class.get() / 64 {
            0 => self.first,
            block => self.find(block).map_or(0, |at| self.later[at].1),
        };
        bits >> (class.get() % 64) & 1 != 0
    }

    /// Visits those of `classes` that it admits.
    #[inline]
    pub(crate) fn each_admitted_among(
        &self,
        classes: &BitSet<ClassIndex>,
        mut visit: impl FnMut(ClassIndex),
    ) {
        let mut visit_block =
            |block, bits| indices((block, bits & classes.block(block))).for_each(&mut visit);
        visit_block(0, self.first);
        self.later
            .iter()
            .for_each(|&(block, bits)| visit_block(block, bits));
    }
}
