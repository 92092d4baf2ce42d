//! Fair order as one round's grants change it.
//!
//! Two orders share the nodes' keys: that of the members who want open offers, and that of the
//! members who have a request to serve.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::queue::Queue;
use super::{Denominators, Key, NodeIndex, ROOT, Tree};
use crate::agent::MemberIndex;
use crate::index::SparseMap;
use crate::resources::{Amounts, Resources, Sign};

/// A node that the round has charged.
#[derive(Debug)]
struct Charged {
    held: Amounts,
    key: Key,
    weight: f64,
    /// The member at or below it, if there is just one.
    sole_member: Option<MemberIndex>,
}

impl Charged {
    fn of(tree: &Tree, node: NodeIndex) -> Self {
        Self {
            held: tree.held(node).clone(),
            key: tree.key(node),
            weight: tree.weight(node),
            sole_member: tree.member(tree.skip_sole_children(node)),
        }
    }
}

/// A node with requesting members at or below it.
#[derive(Debug, Default)]
struct Requesting {
    members: u32,
    children: Queue<'static>,
    /// Of a member that [is rescaled](RoundOrder::is_rescaled): what its next request wants.
    wanted: Option<Box<Amounts>>,
    /// Of a subtree above such members: its key for the first of them.
    rescaled: Option<Key>,
}

#[derive(Debug)]
pub(crate) struct RoundOrder<'a> {
    pub(super) tree: &'a Tree,
    pub(super) denominators: Denominators<'a>,
    charged: SparseMap<NodeIndex, Charged>,
    /// The children of each node that want open offers, and that this pass has yet to try.
    untried: SparseMap<NodeIndex, Queue<'a>>,
    requesting: SparseMap<NodeIndex, Requesting>,
    /// The members whose subtrees have yet to be rescaled after a change.
    to_rescale: Vec<NodeIndex>,
}

#[inline]
fn key_of(tree: &Tree, charged: &SparseMap<NodeIndex, Charged>, node: NodeIndex) -> Key {
    charged
        .get(node)
        .map_or_else(|| tree.key(node), |charged| charged.key)
}

impl<'a> RoundOrder<'a> {
    pub(crate) fn new(tree: &'a Tree, denominators: Denominators<'a>) -> Self {
        Self {
            tree,
            denominators,
            charged: SparseMap::default(),
            untried: SparseMap::default(),
            requesting: SparseMap::default(),
            to_rescale: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn key(&self, node: NodeIndex) -> Key {
        key_of(self.tree, &self.charged, node)
    }

    /// What a node that has siblings holds.
    pub(crate) fn held(&self, node: NodeIndex) -> &Amounts {
        self.charged
            .get(node)
            .map_or_else(|| self.tree.held(node), |charged| &charged.held)
    }

    /// The weighted share that a node would have with this much.
    pub(crate) fn share(&self, node: NodeIndex, held: &Amounts) -> f64 {
        self.denominators
            .share(&held.less(&Amounts::default()), self.tree.weight(node))
    }

    /// Charges a member for a grant, or refunds it for an offer that is taken back. `for_role` is
    /// what its role and their ancestors get, which differs from `own` only for shared volumes.
    #[inline]
    pub(crate) fn charge(
        &mut self,
        member: NodeIndex,
        own: &Amounts,
        for_role: &Amounts,
        sign: Sign,
    ) {
        let tree = self.tree;
        if self.has_requesting() && self.is_rescaled(member) {
            self.to_rescale.push(member);
        }
        for (node, parent) in tree.ranked_path(member) {
            let charged = self
                .charged
                .get_or_insert_with(node, || Charged::of(tree, node));
            charged
                .held
                .add(if node == member { own } else { for_role }, sign);
            let key = Key {
                share: self
                    .denominators
                    .share(&charged.held, charged.weight)
                    .to_bits(),
                grants: charged.key.grants + u64::from(sign == Sign::Plus),
                ..charged.key
            };
            if std::mem::replace(&mut charged.key, key) != key {
                self.push_untried(parent, key);
                if self
                    .requesting
                    .get(node)
                    .is_some_and(|below| below.members > 0)
                {
                    self.push_requesting(parent, key);
                }
            }
        }
    }

    /// Charges one member after another, in fair order, for as long as `serve` gives the first that
    /// is untried a bag. That must have no shared volume, and nobody may be requesting.
    #[inline]
    pub(crate) fn serve_in_turn<'b>(
        &mut self,
        mut serve: impl FnMut(MemberIndex) -> Option<&'b Resources>,
    ) {
        while let Some(child) = self.serve_sole_members(&mut serve)
            && let Some((member, node)) = self.first_untried_member(child)
            && let Some(bag) = serve(member)
        {
            let amounts = Amounts::of(bag);
            self.charge(node, &amounts, &amounts, Sign::Plus);
        }
    }

    #[inline]
    fn first_untried_member(&mut self, mut node: NodeIndex) -> Option<(MemberIndex, NodeIndex)> {
        loop {
            node = self.tree.descend(node);
            match self.tree.member(node) {
                Some(member) => return Some((member, node)),
                None => node = self.first_untried(node)?.node,
            }
        }
    }

    /// The part of [`Self::serve_in_turn`] for children of the [first fork](Tree::first_fork) that have
    /// just one member, and so only one key to change. Returns the first child that has more.
    #[inline]
    fn serve_sole_members<'b>(
        &mut self,
        serve: &mut impl FnMut(MemberIndex) -> Option<&'b Resources>,
    ) -> Option<NodeIndex> {
        let (tree, fork) = (self.tree, self.tree.first_fork());
        let queue = self
            .untried
            .get_or_insert_with(fork, || Queue::new(tree.order(fork)));
        loop {
            let (key, source) = queue.least()?;
            // By the time a member's turn comes again, the agents since have pushed it out of the cache.
            if let Some(later) = queue.upcoming(source, 4)
                && !self.charged.prefetch(later.node)
            {
                tree.prefetch(later.node);
            }
            let charged = self
                .charged
                .get_or_insert_with(key.node, || Charged::of(tree, key.node));
            if charged.key != key {
                queue.remove(source);
                continue;
            }
            let Some(member) = charged.sole_member else {
                return Some(key.node);
            };
            charged.held.add_bag(serve(member)?, Sign::Plus, |_| true);
            let share = self
                .denominators
                .share(&charged.held, charged.weight)
                .to_bits();
            let next = Key {
                share,
                grants: key.grants + 1,
                ..key
            };
            charged.key = next;
            queue.remove(source);
            queue.push(next);
        }
    }

    /// Which of two members comes first.
    pub(crate) fn compare(&self, left: NodeIndex, right: NodeIndex) -> Ordering {
        self.path(left).cmp(&self.path(right))
    }

    /// The keys from the top of the tree down to a member. Members sort as their paths do.
    pub(crate) fn path(&self, member: NodeIndex) -> SmallVec<[Key; 4]> {
        let path = self.tree.ranked_path(member);
        let mut path: SmallVec<[Key; 4]> =
            path.map(|(node, _)| self.requesting_key(node)).collect();
        path.reverse();
        path
    }

    #[inline]
    fn requesting_key(&self, node: NodeIndex) -> Key {
        let rescaled = self.requesting.get(node).and_then(|below| below.rescaled);
        rescaled.unwrap_or_else(|| self.key(node))
    }

    /// Makes every member that wants open offers untried again.
    pub(crate) fn begin_pass(&mut self) {
        self.untried.clear();
        let keys: Vec<Key> = self
            .charged
            .iter()
            .map(|(_, charged)| charged.key)
            .collect();
        // An unchanged key is in the tree's own list already.
        for key in keys
            .into_iter()
            .filter(|key| *key != self.tree.key(key.node))
            .collect::<Vec<_>>()
        {
            self.push_untried(self.tree.parent(key.node), key);
        }
    }

    #[inline]
    fn push_untried(&mut self, parent: NodeIndex, key: Key) {
        let tree = self.tree;
        if tree.wants_offers(key.node) {
            self.untried
                .get_or_insert_with(parent, || Queue::new(tree.order(parent)))
                .push(key);
        }
    }

    #[inline]
    pub(crate) fn first_untried(&mut self, parent: NodeIndex) -> Option<Key> {
        let (tree, charged) = (self.tree, &self.charged);
        let queue = self
            .untried
            .get_or_insert_with(parent, || Queue::new(tree.order(parent)));
        queue.first(|key| *key == key_of(tree, charged, key.node))
    }

    /// Removes the child that [`Self::first_untried`] gave, until its key changes.
    #[inline]
    pub(crate) fn mark_tried(&mut self, parent: NodeIndex) {
        if let Some(queue) = self.untried.get_mut(parent) {
            queue.remove_first();
        }
    }

    fn push_requesting(&mut self, parent: NodeIndex, key: Key) {
        self.requesting
            .get_or_insert_with(parent, Requesting::default)
            .children
            .push(key);
    }

    /// Adds a member to those that have a request to serve, or removes it.
    pub(crate) fn count_requesting(&mut self, member: NodeIndex, sign: Sign) {
        let count = |order: &mut Self, node| {
            let members = &mut order
                .requesting
                .get_or_insert_with(node, Requesting::default)
                .members;
            *members = members.wrapping_add_signed(sign.of(1) as i32);
            *members
        };
        count(self, ROOT);
        for (node, parent) in self.tree.ranked_path(member) {
            if count(self, node) == 1 && sign == Sign::Plus {
                self.push_requesting(parent, self.key(node));
            }
        }
    }

    #[inline]
    pub(crate) fn has_requesting(&self) -> bool {
        self.requesting
            .get(ROOT)
            .is_some_and(|root| root.members > 0)
    }

    /// Says what a member that [is rescaled](Self::is_rescaled) wants next, if anything.
    pub(crate) fn set_wanted(&mut self, member: NodeIndex, wanted: Option<Amounts>) {
        self.requesting
            .get_or_insert_with(member, Requesting::default)
            .wanted = wanted.map(Box::new);
        self.to_rescale.push(member);
    }

    fn rescale_above(&mut self, member: NodeIndex) {
        let tree = self.tree;
        let above = tree.ranked_path(member).skip(1);
        for (node, parent) in above.take_while(|&(node, _)| !tree.wants_offers(node)) {
            let key = self.first_requesting_below(node).and_then(|(_, first)| {
                let wanted = self.requesting.get(first)?.wanted.as_ref()?;
                Some(self.key_for(node, first, wanted))
            });
            self.requesting
                .get_or_insert_with(node, Requesting::default)
                .rescaled = key;
            self.push_requesting(parent, self.requesting_key(node));
        }
    }

    /// The first member in fair order that has a request to serve, and its node.
    pub(crate) fn first_requesting(&mut self) -> Option<(MemberIndex, NodeIndex)> {
        self.to_rescale.dedup();
        while let Some(member) = self.to_rescale.pop() {
            self.rescale_above(member);
        }
        self.first_requesting_below(ROOT)
    }

    fn first_requesting_below(&mut self, mut node: NodeIndex) -> Option<(MemberIndex, NodeIndex)> {
        let has_members = |order: &Self, node| {
            order
                .requesting
                .get(node)
                .is_some_and(|below| below.members > 0)
        };
        if !has_members(self, node) {
            return None;
        }
        loop {
            node = self.tree.skip_sole_children(node);
            if let Some(member) = self.tree.member(node) {
                return Some((member, node));
            }
            let mut children = std::mem::take(&mut self.requesting.get_mut(node)?.children);
            let first = children
                .first(|key| has_members(self, key.node) && *key == self.requesting_key(key.node));
            self.requesting.get_mut(node)?.children = children;
            node = first?.node;
        }
    }

    /// Whether a request is to be served before `member` gets an open offer. Its own are.
    #[inline]
    pub(crate) fn is_request_ahead_of(&mut self, member: NodeIndex) -> bool {
        self.has_requesting()
            && self
                .first_requesting()
                .is_some_and(|(_, first)| self.compare(first, member).is_le())
    }
}
