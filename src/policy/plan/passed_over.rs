//! The members that a pass has stepped past, filed so that it need not step past them again.
//!
//! Whoever gets nothing keeps its low share and stays at the front of fair order. A walk from the
//! front would pay for all such members at every agent. So the first time that a child of a node
//! gets nothing, it leaves the node's queue for a list of those of its [`Kind`]. At later agents
//! one test for each kind says whether anyone in a list could be served, and only the lists that
//! pass are read. A subtree goes into the list of each kind that it contains.
//!
//! The test may say yes wrongly, which costs time. It never says no wrongly, so offers are the same
//! as from a walk over everyone.

use std::collections::VecDeque;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use crate::agent::MemberIndex;
use crate::index::{BitSet, SparseMap, TableIndex, table_index};
use crate::policy::fair_order::{Key, NodeIndex};
use crate::policy::matching::rules::visible;
use crate::policy::matching::{ClassIndex, Verdicts};
use crate::policy::members::{Member, Members, Sizes, Wants};
use crate::policy::quota::{Allowances, Budget};
use crate::resources::{Amounts, Resources, Role};

table_index! {
    /// Names a kind within one pass.
    KindIndex
}

table_index! {
    /// Names a list within one pass.
    ListIndex
}

/// The kind of a subtree with too many kinds to file it under each. Its list is always read.
const MIXED: KindIndex = KindIndex(u32::MAX);
const MOST_KINDS: usize = 8;

pub(super) type Kinds = SmallVec<[KindIndex; 4]>;

/// What members have in common who, filters and reservations aside, take or refuse the same bags.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Kind {
    wants: Wants,
    /// What is left of their limits, and in a pass for guarantees what those still need. Both only
    /// shrink during a pass. They are rounded up to the steps of the minimum, so that there are few kinds.
    limit: Option<Budget>,
    unmet: Option<Budget>,
    /// The sizes of offer that they are backed off for, in a pass where that puts them off.
    declined: Option<Sizes>,
    /// Whether the limit is below the minimum, so that no plain resources will do.
    is_at_limit: bool,
    /// What their minimum asks of each inline scalar in any case.
    least: [i64; 4],
}

/// What the members that were passed over could still take, ahead of those that are untried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rivals {
    None,
    /// Only what quota does not cut: reservations and revocable resources.
    BeyondQuota,
    ForAnything,
}

/// Whether a kind could be served on an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Chance {
    Some,
    None,
    /// None, but a looser quota might change that.
    Cut,
}

impl Kind {
    pub(super) fn of(
        (member, wants): (&Member, Wants),
        unmet: Option<&Amounts>,
        declined: Option<&Sizes>,
        members: &Members,
        allowances: &Allowances<'_>,
    ) -> Self {
        let round_up = |budget: Budget| budget.round_up(members.minimum(wants));
        let limit = allowances.limit(member.account).map(round_up);
        Self {
            wants,
            declined: declined.cloned(),
            least: members.minimum(wants).least,
            is_at_limit: limit
                .as_ref()
                .is_some_and(|limit| limit.is_below(members.minimum(wants))),
            limit,
            unmet: unmet.map(Budget::exactly).map(round_up),
        }
    }

    /// For members at or below `role`, of what is unreserved or reserved for all of them.
    #[inline]
    pub(super) fn chance(
        &self,
        free: &Resources,
        role: Option<&Role>,
        members: &Members,
        allowances: &Allowances<'_>,
    ) -> Chance {
        let mut most = visible(free, role, self.wants.capabilities);
        let mut cut = self
            .limit
            .as_ref()
            .is_some_and(|limit| limit.chop_divisible(&mut most));
        if let Some(mut allowed) = allowances.surplus(&most) {
            if let Some(unmet) = &self.unmet {
                if Amounts::of_plain(&most)
                    .iter()
                    .all(|(name, _)| unmet.get(name) == 0)
                {
                    return Chance::None;
                }
                allowed.widen(unmet);
            }
            cut |= allowed.chop_divisible(&mut most);
        }
        if self
            .declined
            .as_ref()
            .is_some_and(|declined| declined.covers(&most))
        {
            return Chance::None;
        }
        match members.minimum(self.wants).is_met_by(&most) {
            true => Chance::Some,
            false if cut => Chance::Cut,
            false => Chance::None,
        }
    }
}

/// A child in a list. If only one member below it wants offers, that is named too.
#[derive(Debug, Clone, Copy)]
pub(super) struct Entry {
    pub(super) key: Key,
    pub(super) member: Option<MemberIndex>,
}

#[derive(Debug)]
struct List {
    kind: KindIndex,
    is_at_limit: bool,
    /// In fair order. An entry that is out of date stays until a visit meets it.
    entries: VecDeque<Entry>,
}

/// The lists of one node's children.
#[derive(Debug, Default)]
struct Lists {
    all: SmallVec<[ListIndex; 4]>,
    mixed: Option<ListIndex>,
    classes: BitSet<ClassIndex>,
}

/// Some lists of one class, and the least that any of their minimums asks of each inline scalar. Where
/// members have many different minimums, a visit passes over most of their lists by this.
#[derive(Debug)]
struct Bundle {
    least: [i64; 4],
    lists: SmallVec<[ListIndex; 2]>,
}

const LISTS_PER_BUNDLE: usize = 32;

/// How far a visit has read one list.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cursor {
    list: ListIndex,
    next: usize,
}

pub(super) type Cursors = SmallVec<[Cursor; 4]>;

#[derive(Debug, Default)]
pub(super) struct PassedOver {
    kinds: Vec<Kind>,
    kind_indices: HashMap<Kind, KindIndex>,
    lists: Vec<List>,
    of_node: SparseMap<NodeIndex, Lists>,
    by_class: HashMap<(NodeIndex, ClassIndex), SmallVec<[Bundle; 1]>>,
    by_kind: HashMap<(NodeIndex, KindIndex), ListIndex>,
    /// The key and the kinds under which each child was last filed.
    filed: SparseMap<NodeIndex, (Key, Kinds)>,
    /// How many entries the lists have: first those that are not at their limits, then the rest.
    entries: [usize; 2],
}

impl PassedOver {
    #[inline]
    pub(super) fn rivals(&self) -> Rivals {
        match self.entries {
            [0, 0] => Rivals::None,
            [0, _] => Rivals::BeyondQuota,
            _ => Rivals::ForAnything,
        }
    }

    #[inline]
    pub(super) fn has_lists(&self, node: NodeIndex) -> bool {
        self.of_node.get(node).is_some()
    }

    pub(super) fn intern(&mut self, kind: Kind) -> KindIndex {
        // Neighbours in fair order are mostly alike, and comparing is cheaper than hashing.
        if self.kinds.last() == Some(&kind) {
            return KindIndex::new(self.kinds.len() - 1);
        }
        *self.kind_indices.entry(kind).or_insert_with_key(|kind| {
            self.kinds.push(kind.clone());
            KindIndex::new(self.kinds.len() - 1)
        })
    }

    /// The kinds under which a child was last filed.
    #[inline]
    pub(super) fn last_kinds(&self, child: NodeIndex) -> Option<Kinds> {
        self.filed
            .get(child)
            .map(|(_, kinds)| Kinds::from_slice(kinds))
    }

    /// The kinds below a node, all of whose children have been passed over.
    pub(super) fn kinds_below(&self, node: NodeIndex) -> Kinds {
        let lists = self
            .of_node
            .get(node)
            .into_iter()
            .flat_map(|lists| &lists.all);
        let lists = lists
            .map(|list| &self.lists[list.get()])
            .filter(|list| !list.entries.is_empty());
        let kinds: Kinds = lists.map(|list| list.kind).take(MOST_KINDS + 1).collect();
        if kinds.len() > MOST_KINDS {
            Kinds::from_slice(&[MIXED])
        } else {
            kinds
        }
    }

    /// Files a child of `node`. With no kinds, the pass will not try it again.
    pub(super) fn file(&mut self, node: NodeIndex, entry: Entry, kinds: Kinds) {
        let filed = self
            .filed
            .get_or_insert_with(entry.key.node, Default::default);
        let (old_key, old_kinds) = std::mem::replace(filed, (entry.key, Kinds::from_slice(&kinds)));
        for &kind in kinds
            .iter()
            .filter(|kind| old_key != entry.key || !old_kinds.contains(kind))
        {
            let list = self
                .by_kind
                .get(&(node, kind))
                .copied()
                .unwrap_or_else(|| self.add_list(node, kind));
            let List {
                entries,
                is_at_limit,
                ..
            } = &mut self.lists[list.get()];
            self.entries[usize::from(*is_at_limit)] += 1;
            if entries.back().is_none_or(|last| last.key < entry.key) {
                entries.push_back(entry);
            } else {
                entries.insert(entries.partition_point(|each| each.key < entry.key), entry);
            }
        }
    }

    fn add_list(&mut self, node: NodeIndex, kind: KindIndex) -> ListIndex {
        let (list, lists) = (
            ListIndex::new(self.lists.len()),
            self.of_node.get_or_insert_with(node, Lists::default),
        );
        self.lists.push(List {
            kind,
            is_at_limit: self
                .kinds
                .get(kind.get())
                .is_some_and(|kind| kind.is_at_limit),
            entries: VecDeque::new(),
        });
        self.by_kind.insert((node, kind), list);
        lists.all.push(list);
        match self.kinds.get(kind.get()) {
            None => lists.mixed = Some(list),
            Some(Kind { wants, least, .. }) => {
                lists.classes.insert(wants.class);
                let bundles = self.by_class.entry((node, wants.class)).or_default();
                match bundles
                    .last_mut()
                    .filter(|last| last.lists.len() < LISTS_PER_BUNDLE)
                {
                    Some(last) => {
                        last.least = std::array::from_fn(|slot| last.least[slot].min(least[slot]));
                        last.lists.push(list);
                    }
                    None => bundles.push(Bundle {
                        least: *least,
                        lists: smallvec![list],
                    }),
                }
            }
        }
        list
    }

    /// The lists of a node whose class an agent admits, apart from some whose minimums `free` does not meet.
    #[inline]
    pub(super) fn open(
        &self,
        node: NodeIndex,
        verdicts: &Verdicts,
        free: &Resources,
        cursors: &mut Cursors,
    ) {
        let Some(lists) = self.of_node.get(node) else {
            return;
        };
        let mut add = |list: &ListIndex| {
            if !self.lists[list.get()].entries.is_empty() {
                cursors.push(Cursor {
                    list: *list,
                    next: 0,
                });
            }
        };
        lists.mixed.iter().for_each(&mut add);
        let has = free.inline_scalars();
        let may_be_met = |bundle: &&Bundle| {
            !free.is_inline() || (0..4).all(|slot| has[slot] >= bundle.least[slot])
        };
        verdicts.each_admitted_among(&lists.classes, |class| {
            let bundles = self.by_class[&(node, class)].iter().filter(may_be_met);
            bundles.flat_map(|bundle| &bundle.lists).for_each(&mut add)
        });
    }

    /// `None` for a list of subtrees with many kinds.
    #[inline]
    pub(super) fn kind(&self, cursor: Cursor) -> Option<&Kind> {
        self.kinds.get(self.lists[cursor.list.get()].kind.get())
    }

    /// Moves a cursor to the first entry that `is_done` does not pick, and returns its key.
    /// `key_now` gives a child's present key.
    #[inline]
    pub(super) fn advance(
        &mut self,
        cursor: &mut Cursor,
        mut is_done: impl FnMut(&Entry) -> bool,
        key_now: impl Fn(NodeIndex) -> Key,
    ) -> Option<Key> {
        let List {
            kind,
            is_at_limit,
            entries,
        } = &mut self.lists[cursor.list.get()];
        loop {
            let Some(skipped) = entries
                .range(cursor.next..)
                .position(|entry| !is_done(entry))
            else {
                cursor.next = entries.len();
                return None;
            };
            cursor.next += skipped;
            let key = entries[cursor.next].key;
            if key == key_now(key.node)
                && self
                    .filed
                    .get(key.node)
                    .is_some_and(|(_, kinds)| kinds.contains(kind))
            {
                return Some(key);
            }
            entries.remove(cursor.next);
            self.entries[usize::from(*is_at_limit)] -= 1;
        }
    }
}
