//! The jobs that wait, indexed by what they need.

use std::collections::{BTreeMap, BTreeSet};

use super::amounts::Amounts;
use super::fit_tree::FitTree;
use super::jobs::Jobs;
use crate::files::{Labels, Selector};

/// Some sets of kinds. Each set has a tree for each selector among its kinds.
struct Index<'a> {
    sets: Vec<Vec<(&'a Selector, FitTree)>>,
    /// Each kind's set, its tree there, and its place in that.
    places: Vec<(usize, usize, usize)>,
}

impl<'a> Index<'a> {
    fn new(jobs: &Jobs<'a>, sets: usize, set_of: impl Fn(usize) -> usize) -> Self {
        let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (number, kind) in jobs.kinds.iter().enumerate() {
            let key = (set_of(number), kind.selector);
            members.entry(key).or_default().push((number, kind.needs));
        }
        let mut index = Self {
            sets: (0..sets).map(|_| Vec::new()).collect(),
            places: vec![(0, 0, 0); jobs.kinds.len()],
        };
        for ((set, selector), kinds) in members {
            let tree = FitTree::new(kinds);
            for (place, kind) in tree.kinds().enumerate() {
                index.places[kind] = (set, index.sets[set].len(), place);
            }
            index.sets[set].push((selector, tree));
        }
        index
    }

    fn set_oldest(&mut self, kind: usize, job: Option<usize>) {
        let (set, tree, place) = self.places[kind];
        self.sets[set][tree].1.set_oldest(place, job);
    }

    fn oldest_within(&self, set: usize, room: &Amounts, labels: &Labels) -> Option<usize> {
        let trees = self.sets[set]
            .iter()
            .filter(|(selector, _)| selector.accepts(labels));
        trees.filter_map(|(_, tree)| tree.oldest_within(room)).min()
    }
}

pub(super) struct Backlog<'a> {
    jobs: &'a Jobs<'a>,
    /// Each waiting job after its kind, so that a kind's oldest is quick to find.
    waiting: BTreeSet<(usize, usize)>,
    waiting_by_group: Vec<usize>,
    by_group: Index<'a>,
    /// One set of all kinds.
    overall: Index<'a>,
    /// The kinds that have begun to wait since the reader last emptied this.
    pub(super) new_kinds: Vec<usize>,
}

impl<'a> Backlog<'a> {
    pub(super) fn new(jobs: &'a Jobs<'a>) -> Self {
        Self {
            jobs,
            waiting: BTreeSet::new(),
            waiting_by_group: vec![0; jobs.roles.len()],
            by_group: Index::new(jobs, jobs.roles.len(), |kind| jobs.kinds[kind].group),
            overall: Index::new(jobs, 1, |_| 0),
            new_kinds: Vec::new(),
        }
    }

    /// Says whether it is the only one of its kind that waits.
    pub(super) fn add(&mut self, job: usize) -> bool {
        let kind = self.jobs.all[job].kind;
        let is_new = self.oldest_of(kind).is_none();
        self.new_kinds.extend(is_new.then_some(kind));
        self.waiting.insert((kind, job));
        self.waiting_by_group[self.jobs.kinds[kind].group] += 1;
        self.reindex(kind);
        is_new
    }

    pub(super) fn remove(&mut self, job: usize) {
        let kind = self.jobs.all[job].kind;
        self.waiting.remove(&(kind, job));
        self.waiting_by_group[self.jobs.kinds[kind].group] -= 1;
        self.reindex(kind);
    }

    fn reindex(&mut self, kind: usize) {
        let oldest = self.oldest_of(kind);
        self.by_group.set_oldest(kind, oldest);
        self.overall.set_oldest(kind, oldest);
    }

    pub(super) fn oldest_of(&self, kind: usize) -> Option<usize> {
        let mut of_kind = self.waiting.range((kind, 0)..(kind + 1, 0));
        of_kind.next().map(|&(_, job)| job)
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(super) fn has_group(&self, group: usize) -> bool {
        self.waiting_by_group[group] > 0
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = usize> {
        self.waiting.iter().map(|&(_, job)| job)
    }

    /// The oldest job of one group, or of any, of which a copy fits on an agent with these labels.
    pub(super) fn oldest_within(
        &self,
        group: Option<usize>,
        room: &Amounts,
        labels: &Labels,
    ) -> Option<usize> {
        match group {
            Some(group) => self.by_group.oldest_within(group, room, labels),
            None => self.overall.oldest_within(0, room, labels),
        }
    }
}
