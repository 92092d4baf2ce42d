//! The role tree, with each node's children in fair order as of the last round's start.
//!
//! Below each role that has members hangs its own leaf `.`, and below that a node for each member.
//! So roles and frameworks are ranked by the same code. Changes only mark what has moved, and
//! [`Tree::refresh`] puts it in place before a round.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Denominators;
use crate::agent::MemberIndex;
use crate::index::{Slab, TableIndex, table_index};
use crate::resources::{Amounts, Role, Sign};

table_index! {
    /// Names a node of the role tree.
    NodeIndex
}

pub(crate) const ROOT: NodeIndex = NodeIndex(0);
const OWN_LEAF: &str = ".";

/// A node's place among its siblings: by share, then by grants so far, then by name.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    /// The bits of a float that is not negative, which sort as it does.
    pub(super) share: u64,
    pub(super) grants: u64,
    pub(super) name_rank: u32,
    pub(crate) node: NodeIndex,
}

/// The little that a round reads of every node on a member's path, kept apart so that it stays cached.
#[derive(Debug, Clone, Copy, Default)]
struct Link {
    parent: NodeIndex,
    /// Set if just one child wants offers, so that there is no choice to make here.
    only_choice: Option<NodeIndex>,
    /// Set if it has just one child at all.
    sole_child: Option<NodeIndex>,
    /// Set if it is a role with members of its own.
    own_leaf: Option<NodeIndex>,
    member: Option<MemberIndex>,
    has_siblings: bool,
    /// Whether some member at or below it wants open offers.
    wants_offers: bool,
}

#[derive(Debug, Default)]
#[repr(C)] // What every grant reads comes first.
struct Node {
    /// With its recent use, if that counts.
    held: Amounts,
    grants: u64,
    weight: f64,
    /// As of the last refresh. It is kept up to date only while the node has siblings.
    key: Key,
    /// Whether it is among its parent's `moved`.
    has_moved: bool,
    /// How many members at or below it want open offers.
    wanting: u32,
    /// The children that want offers, in order.
    order: Vec<Key>,
    name: Box<str>,
    /// The role that it stands for or is a leaf of. The root and members have none.
    role: Option<Role>,
    children: BTreeMap<Box<str>, NodeIndex>,
    moved: Vec<NodeIndex>,
    children_changed: bool,
}

#[derive(Debug)]
pub(crate) struct Tree {
    nodes: Slab<NodeIndex, Node>,
    links: Vec<Link>,
    roles: HashMap<Role, NodeIndex>,
    /// Nodes whose order is out of date until the next refresh.
    outdated: Vec<NodeIndex>,
    weights: HashMap<Role, f64>,
    /// The part of `held` that is recent use.
    recent: HashMap<NodeIndex, Amounts>,
}

impl Tree {
    pub(crate) fn new() -> Self {
        let mut nodes = Slab::default();
        nodes.insert(Node::default());
        Self {
            nodes,
            links: vec![Link::default()],
            roles: HashMap::default(),
            outdated: Vec::new(),
            weights: HashMap::default(),
            recent: HashMap::default(),
        }
    }

    #[inline]
    fn link(&self, node: NodeIndex) -> &Link {
        &self.links[node.get()]
    }

    #[inline]
    pub(crate) fn parent(&self, node: NodeIndex) -> NodeIndex {
        self.link(node).parent
    }

    #[inline]
    pub(crate) fn member(&self, node: NodeIndex) -> Option<MemberIndex> {
        self.link(node).member
    }

    #[inline]
    pub(crate) fn wants_offers(&self, node: NodeIndex) -> bool {
        self.link(node).wants_offers
    }

    /// Goes down from `node` for as long as only one child wants offers.
    #[inline]
    pub(crate) fn descend(&self, mut node: NodeIndex) -> NodeIndex {
        while let Some(only) = self.link(node).only_choice {
            node = only;
        }
        node
    }

    /// Goes down from `node` for as long as there is only one child at all.
    #[inline]
    pub(super) fn skip_sole_children(&self, mut node: NodeIndex) -> NodeIndex {
        while let Some(child) = self.link(node).sole_child {
            node = child;
        }
        node
    }

    /// Starts loading what charging a node reads.
    #[inline]
    pub(crate) fn prefetch(&self, node: NodeIndex) {
        self.nodes
            .prefetch::<{ std::mem::offset_of!(Node, has_moved) + align_of::<Node>() }>(node);
    }

    /// The highest node with several children, or the only member. Nothing above it is ranked.
    pub(super) fn first_fork(&self) -> NodeIndex {
        self.skip_sole_children(ROOT)
    }

    /// A node and its ancestors below the root, each with its parent.
    #[inline]
    pub(crate) fn path(&self, mut next: NodeIndex) -> impl Iterator<Item = (NodeIndex, NodeIndex)> {
        std::iter::from_fn(move || {
            let node = Some(next).filter(|&node| node != ROOT)?;
            next = self.parent(node);
            Some((node, next))
        })
    }

    /// The part of [`Self::path`] that has siblings to be ranked against.
    #[inline]
    pub(crate) fn ranked_path(
        &self,
        node: NodeIndex,
    ) -> impl Iterator<Item = (NodeIndex, NodeIndex)> {
        self.path(node)
            .filter(|&(node, _)| self.link(node).has_siblings)
    }

    #[inline]
    pub(super) fn key(&self, node: NodeIndex) -> Key {
        self.nodes[node].key
    }

    pub(super) fn order(&self, node: NodeIndex) -> &[Key] {
        &self.nodes[node].order
    }

    /// The two children of the nodes' common ancestor that they lie below.
    #[inline]
    pub(crate) fn sides(&self, one: NodeIndex, other: NodeIndex) -> Option<(NodeIndex, NodeIndex)> {
        self.path(one).find_map(|(our_side, ancestor)| {
            let (their_side, _) = self.path(other).find(|&(_, parent)| parent == ancestor)?;
            Some((our_side, their_side))
        })
    }

    pub(super) fn weight(&self, node: NodeIndex) -> f64 {
        self.nodes[node].weight
    }

    pub(crate) fn held(&self, node: NodeIndex) -> &Amounts {
        &self.nodes[node].held
    }

    pub(crate) fn recent_use(&self, node: NodeIndex) -> Option<&Amounts> {
        self.recent.get(&node)
    }

    /// What it holds without its recent use.
    pub(crate) fn held_now(&self, node: NodeIndex) -> Amounts {
        self.held(node)
            .less(self.recent_use(node).unwrap_or(&Amounts::default()))
    }

    pub(super) fn children(&self, node: NodeIndex) -> impl Iterator<Item = NodeIndex> {
        self.nodes[node].children.values().copied()
    }

    pub(crate) fn role(&self, node: NodeIndex) -> Option<&Role> {
        self.nodes[node].role.as_ref()
    }

    #[inline]
    pub(crate) fn find(&self, role: &Role) -> Option<NodeIndex> {
        self.roles.get(role).copied()
    }

    fn own_leaf(&self, node: NodeIndex) -> Option<NodeIndex> {
        self.link(node).own_leaf
    }

    /// The node below which a role's own members hang, if it has any.
    pub(crate) fn leaf_of(&self, role: &Role) -> Option<NodeIndex> {
        self.own_leaf(self.find(role)?)
    }

    pub(crate) fn has_members(&self, role: &Role) -> bool {
        self.leaf_of(role).is_some()
    }

    /// Returns whether that is a change.
    pub(crate) fn set_weight(&mut self, role: &Role, weight: f64) -> bool {
        let before = self.weights.insert(role.clone(), weight).unwrap_or(1.0);
        if let Some(node) = self.find(role) {
            self.nodes[node].weight = weight;
            self.mark_moved(node);
        }
        before != weight
    }

    /// Makes a framework a member of a role that wants no offers yet, and returns its node.
    pub(crate) fn join(&mut self, role: &Role, framework: &str, member: MemberIndex) -> NodeIndex {
        let parent = self.node_for(role);
        let own = self.own_leaf(parent);
        let own = own.unwrap_or_else(|| self.add_child(parent, OWN_LEAF, Some(role)));
        self.links[parent.get()].own_leaf = Some(own);
        let node = self.add_child(own, framework, None);
        self.links[node.get()].member = Some(member);
        node
    }

    fn node_for(&mut self, role: &Role) -> NodeIndex {
        if let Some(node) = self.find(role) {
            return node;
        }
        let parent = role.parent().map_or(ROOT, |parent| self.node_for(&parent));
        // A role's own members begin to compete with its subroles, from its count so far.
        if let Some(own) = self
            .own_leaf(parent)
            .filter(|_| self.nodes[parent].children.len() == 1)
        {
            self.nodes[own].grants = self.nodes[parent].grants;
        }
        let name = role.as_str().rsplit('/').next().unwrap_or_default();
        let node = self.add_child(parent, name, Some(role));
        self.nodes[node].weight = self.weights.get(role).copied().unwrap_or(1.0);
        self.roles.insert(role.clone(), node);
        node
    }

    fn add_child(&mut self, parent: NodeIndex, name: &str, role: Option<&Role>) -> NodeIndex {
        let (name, role): (Box<str>, _) = (name.into(), role.cloned());
        let child = self.nodes.insert(Node {
            weight: 1.0,
            name: name.clone(),
            role,
            ..Node::default()
        });
        self.links
            .resize(self.links.len().max(child.get() + 1), Link::default());
        self.links[child.get()] = Link {
            parent,
            ..Link::default()
        };
        self.nodes[parent].children.insert(name, child);
        self.mark_outdated(parent).children_changed = true;
        child
    }

    /// Removes a member that holds and wants nothing, and the nodes that were there for it alone.
    pub(crate) fn leave(&mut self, mut node: NodeIndex) {
        while node != ROOT && self.nodes[node].children.is_empty() {
            let Node { name, role, .. } = self.nodes.remove(node);
            self.recent.remove(&node);
            if let Some(role) = role.filter(|_| &*name != OWN_LEAF) {
                self.roles.remove(&role);
            }
            let left = node;
            node = self.parent(left);
            self.links[node.get()].own_leaf.take_if(|own| *own == left);
            self.nodes[node].children.remove(&name);
            self.mark_outdated(node).children_changed = true;
        }
    }

    pub(crate) fn set_wants_offers(&mut self, mut node: NodeIndex, wants: bool) {
        if self.wants_offers(node) == wants {
            return;
        }
        loop {
            let count = &mut self.nodes[node].wanting;
            *count = if wants { *count + 1 } else { *count - 1 };
            self.links[node.get()].wants_offers = *count > 0;
            if node == ROOT {
                return;
            }
            self.mark_moved(node);
            node = self.parent(node);
        }
    }

    /// Adds to what a member holds, and to its role and their ancestors. The two amounts differ only
    /// for shared volumes, which count once in a role however many of its members hold them.
    pub(crate) fn add(&mut self, member: NodeIndex, own: &Amounts, for_role: &Amounts, sign: Sign) {
        self.edit_path(member, |node, is_member| {
            node.held.add(if is_member { own } else { for_role }, sign)
        });
    }

    /// Counts grants, which break ties between equal shares.
    pub(crate) fn count_grants(&mut self, member: NodeIndex, grants: u64) {
        self.edit_path(member, |node, _| node.grants += grants);
    }

    #[inline]
    fn edit_path(&mut self, member: NodeIndex, edit: impl Fn(&mut Node, bool)) {
        let mut node = member;
        while node != ROOT {
            edit(&mut self.nodes[node], node == member);
            // A node that gets its first sibling is ranked afresh anyway.
            if self.link(node).has_siblings {
                self.mark_moved(node);
            }
            node = self.parent(node);
        }
    }

    fn mark_moved(&mut self, node: NodeIndex) {
        if !std::mem::replace(&mut self.nodes[node].has_moved, true) {
            self.mark_outdated(self.parent(node)).moved.push(node);
        }
    }

    fn mark_outdated(&mut self, index: NodeIndex) -> &mut Node {
        let node = &mut self.nodes[index];
        if node.moved.is_empty() && !node.children_changed {
            self.outdated.push(index);
        }
        node
    }

    /// Replaces the recent use of all roles. That of a role without members still counts for its ancestors.
    pub(crate) fn set_recent_use(&mut self, by_role: &BTreeMap<Role, Amounts>) {
        let mut recent = HashMap::<NodeIndex, Amounts>::default();
        for (role, amounts) in by_role {
            let mut roles = std::iter::successors(Some(role.clone()), Role::parent);
            let nearest = self
                .leaf_of(role)
                .or_else(|| roles.find_map(|role| self.find(&role)));
            for (node, _) in self.path(nearest.unwrap_or(ROOT)) {
                *recent.entry(node).or_default() += amounts;
            }
        }
        for (&node, amounts) in &self.recent {
            self.nodes[node].held -= amounts;
        }
        for (&node, amounts) in &recent {
            self.nodes[node].held += amounts;
        }
        self.recent = recent;
        self.rescale();
    }

    /// Has the next refresh rank every node afresh, because the cluster's totals have changed.
    pub(crate) fn rescale(&mut self) {
        let parents = self
            .nodes
            .iter()
            .filter(|(_, node)| node.children.len() > 1);
        for parent in parents.map(|(index, _)| index).collect::<Vec<_>>() {
            self.mark_outdated(parent).children_changed = true;
        }
    }

    /// Brings every order up to date.
    pub(crate) fn refresh(&mut self, denominators: Denominators<'_>) {
        while let Some(parent) = self.outdated.pop() {
            let Some(node) = self.nodes.get_mut(parent) else {
                continue;
            };
            let (mut moved, mut order) = (
                std::mem::take(&mut node.moved),
                std::mem::take(&mut node.order),
            );
            if std::mem::take(&mut node.children_changed) {
                moved = self.rank_names(parent);
                order.clear();
            }
            // Sorting afresh is cheaper than moving more than a few one by one.
            if moved.len() * 8 > order.len() {
                order.retain(|key| !self.nodes[key.node].has_moved);
                order.extend(
                    moved
                        .iter()
                        .filter_map(|&child| self.rekey(child, denominators)),
                );
                order.sort_unstable();
            } else {
                for &child in &moved {
                    if let Ok(place) = order.binary_search(&self.key(child)) {
                        order.remove(place);
                    }
                    if let Some(key) = self.rekey(child, denominators) {
                        order.insert(order.partition_point(|each| *each < key), key);
                    }
                }
            }
            moved.clear();
            self.links[parent.get()].only_choice = order
                .first()
                .filter(|_| order.len() == 1)
                .map(|key| key.node);
            (self.nodes[parent].moved, self.nodes[parent].order) = (moved, order);
        }
    }

    /// Numbers the children in order of name, and returns them.
    fn rank_names(&mut self, parent: NodeIndex) -> Vec<NodeIndex> {
        let children: Vec<NodeIndex> = self.nodes[parent].children.values().copied().collect();
        self.links[parent.get()].sole_child =
            children.first().copied().filter(|_| children.len() == 1);
        for (name_rank, &child) in (0..).zip(&children) {
            self.nodes[child].key.name_rank = name_rank;
            self.links[child.get()].has_siblings = children.len() > 1;
        }
        children
    }

    /// Works out a node's key, and returns it if the node belongs in its parent's order.
    #[inline]
    fn rekey(&mut self, index: NodeIndex, denominators: Denominators<'_>) -> Option<Key> {
        let node = &mut self.nodes[index];
        let share = denominators.share(&node.held, node.weight).to_bits();
        node.key = Key {
            share,
            grants: node.grants,
            name_rank: node.key.name_rank,
            node: index,
        };
        node.has_moved = false;
        (node.wanting > 0).then_some(node.key)
    }
}

#[cfg(test)]
mod tests;
