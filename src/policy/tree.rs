//! The role tree, and weighted dominant-resource fairness over it.
//!
//! Below each role that has members hangs its own leaf `.`, and below that a node for each member.
//! So roles and frameworks are ranked by the same code.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use super::Amounts;
use super::order::{Key, Order};
use crate::Role;
use crate::prefetch::prefetch;
use crate::resources::COMMON_NAMES;

pub(super) const ROOT: u32 = 0;
const OWN_LEAF: &str = ".";

/// The cluster's totals, for the names that count in shares.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Denominators {
    /// Infinite for a name that does not count, whose fraction is then 0.
    common: [f64; 4],
    other: BTreeMap<Box<str>, f64>,
}

/// Mesos' way from thousandths to a float. Dividing by 1000.0 differs in the last bit, and so
/// would the order of two shares.
#[inline]
fn to_float(millis: i128) -> f64 {
    match u64::try_from(millis) {
        Ok(millis) if millis.is_multiple_of(1000) => (millis / 1000) as i64 as f64,
        Ok(millis) => (millis / 1000) as i64 as f64 + (millis % 1000) as i64 as f64 / 1000.0,
        Err(_) => huge_to_float(millis),
    }
}

#[cold]
fn huge_to_float(millis: i128) -> f64 {
    (millis / 1000) as f64 + (millis % 1000) as f64 / 1000.0
}

impl Denominators {
    pub(crate) fn new(total: &Amounts, excluded: &BTreeSet<String>) -> Self {
        let counts = |name: &str, millis| millis > 0 && !excluded.contains(name);
        let common = std::array::from_fn(|lane| match total.common[lane] {
            millis if counts(COMMON_NAMES[lane], millis) => to_float(millis),
            _ => f64::INFINITY,
        });
        let other = total
            .others()
            .filter(|(name, millis)| counts(name, *millis));
        let other = other
            .map(|(name, millis)| (name.into(), to_float(millis)))
            .collect();
        Self { common, other }
    }

    #[inline]
    pub(crate) fn share(&self, held: &Amounts, weight: f64) -> f64 {
        let mut dominant = 0.0;
        for (held, total) in held.common.into_iter().zip(self.common) {
            if held != 0 {
                dominant = f64::max(dominant, to_float(held) / total);
            }
        }
        if held.has_others() {
            for (name, held) in held.others() {
                let fraction = self
                    .other
                    .get(name)
                    .map_or(0.0, |total| to_float(held) / total);
                dominant = dominant.max(fraction);
            }
        }
        dominant / weight
    }
}

/// What a grant reads and writes.
#[derive(Debug, Clone, Default)]
#[repr(C)]
struct Node {
    held: Amounts,
    counter: u64,
    weight: f64,
    parent: u32,
    /// The seat that a member's node stands for.
    seat: Option<u32>,
    /// Set if `order` has just this one node, whose key is then not kept up to date.
    only_child: Option<u32>,
    /// Its key when it was last put in its parent's order.
    key: Key,
    /// The children that have a listed member at or below them.
    order: Order,
}

/// What only changes between rounds.
#[derive(Debug, Clone, Default)]
struct Family {
    name: Box<str>,
    children: BTreeMap<Box<str>, u32>,
    listed: u32,
    /// Whether it is among its parent's `moved`.
    has_moved: bool,
    moved: Vec<u32>,
    children_changed: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Tree {
    nodes: Vec<Node>,
    families: Vec<Family>,
    vacant: Vec<u32>,
    /// Nodes whose order is out of date until the next `refresh`.
    outdated: Vec<u32>,
    with_aside: Vec<u32>,
    denominators: Denominators,
    weights: BTreeMap<Role, f64>,
}

impl Tree {
    pub(super) fn new() -> Self {
        Self {
            nodes: vec![Node::default()],
            families: vec![Family::default()],
            vacant: Vec::new(),
            outdated: Vec::new(),
            with_aside: Vec::new(),
            denominators: Denominators::default(),
            weights: BTreeMap::new(),
        }
    }

    #[inline]
    fn node(&self, node: u32) -> &Node {
        &self.nodes[node as usize]
    }

    #[inline]
    fn node_mut(&mut self, node: u32) -> &mut Node {
        &mut self.nodes[node as usize]
    }

    fn family(&self, node: u32) -> &Family {
        &self.families[node as usize]
    }

    fn family_mut(&mut self, node: u32) -> &mut Family {
        &mut self.families[node as usize]
    }

    pub(super) fn child(&self, parent: u32, name: &str) -> Option<u32> {
        self.family(parent).children.get(name).copied()
    }

    fn find(&self, role: &Role) -> Option<u32> {
        role.as_str()
            .split('/')
            .try_fold(ROOT, |parent, name| self.child(parent, name))
    }

    pub(super) fn has_members(&self, role: &Role) -> bool {
        self.find(role)
            .and_then(|node| self.child(node, OWN_LEAF))
            .is_some()
    }

    pub(super) fn held(&self, node: u32) -> &Amounts {
        &self.node(node).held
    }

    #[inline]
    pub(super) fn parent(&self, node: u32) -> u32 {
        self.node(node).parent
    }

    pub(super) fn weights(&self) -> &BTreeMap<Role, f64> {
        &self.weights
    }

    pub(super) fn set_weight(&mut self, role: &Role, weight: f64) {
        self.weights.insert(role.clone(), weight);
        if let Some(node) = self.find(role) {
            self.node_mut(node).weight = weight;
            self.mark_moved(node);
        }
    }

    /// Makes a framework an unlisted member of a role, and returns its node.
    pub(super) fn join(&mut self, role: &Role, framework: &str, seat: u32) -> u32 {
        let (mut parent, mut path_len) = (ROOT, 0);
        for name in role.as_str().split('/') {
            path_len += name.len() + usize::from(parent != ROOT);
            parent = self.child(parent, name).unwrap_or_else(|| {
                // A role's own members begin to compete with its subroles, from its count so far.
                if let Some(own) = self.child(parent, OWN_LEAF)
                    && self.family(parent).children.len() == 1
                {
                    self.node_mut(own).counter = self.node(parent).counter;
                }
                let weight = self.weights.get(&role.as_str()[..path_len]).copied();
                self.add_child(parent, name, weight.unwrap_or(1.0))
            });
        }
        let own = self.child(parent, OWN_LEAF);
        let own = own.unwrap_or_else(|| self.add_child(parent, OWN_LEAF, 1.0));
        let member = self.add_child(own, framework, 1.0);
        self.node_mut(member).seat = Some(seat);
        member
    }

    fn add_child(&mut self, parent: u32, name: &str, weight: f64) -> u32 {
        let child = self.vacant.pop().unwrap_or_else(|| {
            self.nodes.push(Node::default());
            self.families.push(Family::default());
            self.nodes.len() as u32 - 1
        });
        *self.node_mut(child) = Node {
            parent,
            weight,
            ..Node::default()
        };
        self.family_mut(child).name = name.into();
        self.family_mut(parent).children.insert(name.into(), child);
        self.mark_outdated(parent).children_changed = true;
        child
    }

    /// Removes a member that holds nothing, and the nodes that were there for it alone.
    pub(super) fn leave(&mut self, member: u32) {
        self.set_listed(member, false);
        let mut node = member;
        while node != ROOT && self.family(node).children.is_empty() {
            let name = std::mem::take(self.family_mut(node)).name;
            self.vacant.push(node);
            node = self.parent(node);
            self.family_mut(node).children.remove(&name);
            self.mark_outdated(node).children_changed = true;
        }
    }

    pub(super) fn set_listed(&mut self, member: u32, listed: bool) {
        if (self.family(member).listed > 0) == listed {
            return;
        }
        let mut node = member;
        while node != ROOT {
            let count = &mut self.family_mut(node).listed;
            *count = if listed { *count + 1 } else { *count - 1 };
            self.mark_moved(node);
            node = self.parent(node);
        }
    }

    /// Adds to a member, and to its role with all ancestors. The two differ for shared volumes.
    /// Follow it with [`Self::touch`], or during a round with [`Self::requeue`].
    #[inline]
    pub(super) fn add(&mut self, member: u32, [own, roles]: [&Amounts; 2], sign: i8, events: u64) {
        let mut node = self.node_mut(member);
        node.held.add(own, sign);
        node.counter += events;
        loop {
            let parent = node.parent;
            node = self.node_mut(parent);
            node.held.add(roles, sign);
            node.counter += events;
            if parent == ROOT {
                return;
            }
        }
    }

    /// Has the next `refresh` put a member and its ancestors in their new places.
    pub(super) fn touch(&mut self, member: u32) {
        self.each_ranked_above(member, Self::mark_moved);
    }

    /// Puts a member and its ancestors in their new places now.
    #[inline]
    pub(super) fn requeue(&mut self, member: u32) {
        self.each_ranked_above(member, Self::refile);
    }

    #[inline]
    fn each_ranked_above(&mut self, mut node: u32, act: impl Fn(&mut Self, u32)) {
        while node != ROOT {
            let parent = self.parent(node);
            if self.node(parent).only_child != Some(node) {
                act(self, node);
            }
            node = parent;
        }
    }

    fn mark_moved(&mut self, node: u32) {
        if !std::mem::replace(&mut self.family_mut(node).has_moved, true) {
            self.mark_outdated(self.parent(node)).moved.push(node);
        }
    }

    fn mark_outdated(&mut self, node: u32) -> &mut Family {
        let family = &mut self.families[node as usize];
        if family.moved.is_empty() && !family.children_changed {
            self.outdated.push(node);
        }
        family
    }

    #[inline(always)] // Returned through memory, the key stalls the comparisons that follow.
    fn rekey(&mut self, id: u32) -> Key {
        let node = &mut self.nodes[id as usize];
        let share = self.denominators.share(&node.held, node.weight).to_bits();
        let key = Key {
            share,
            counter: node.counter,
            name_rank: node.key.name_rank,
            node: id,
        };
        node.key = key;
        key
    }

    #[inline]
    fn refile(&mut self, node: u32) {
        let (old, parent) = (self.node(node).key, self.parent(node));
        let new = self.rekey(node);
        let order = &mut self.node_mut(parent).order;
        order.remove(&old);
        order.insert(new);
    }

    /// Brings every order up to date with what happened since the last round.
    pub(super) fn refresh(&mut self, denominators: Denominators) {
        let rescaled = self.denominators != denominators;
        self.denominators = denominators;
        if rescaled {
            let ranks_several = (0..)
                .zip(&self.nodes)
                .filter(|(_, node)| node.order.len() > 1);
            self.outdated.extend(ranks_several.map(|(id, _)| id));
        }
        let mut keys = Vec::new();
        while let Some(parent) = self.outdated.pop() {
            let family = self.family_mut(parent);
            let mut moved = std::mem::take(&mut family.moved);
            let children_changed = std::mem::take(&mut family.children_changed);
            // Sorting afresh is cheaper than moving more than a few.
            if rescaled || children_changed || moved.len() * 8 > self.node(parent).order.len() {
                self.sort_children(parent, &mut keys);
            } else {
                moved.iter().for_each(|&node| self.move_child(parent, node));
            }
            moved.clear();
            self.family_mut(parent).moved = moved;
            let node = self.node_mut(parent);
            node.only_child = node.order.get(0).filter(|_| node.order.len() == 1);
        }
    }

    fn move_child(&mut self, parent: u32, node: u32) {
        self.family_mut(node).has_moved = false;
        let old = self.node(node).key;
        self.node_mut(parent).order.remove(&old);
        if self.family(node).listed > 0 {
            let new = self.rekey(node);
            self.node_mut(parent).order.insert(new);
        }
    }

    fn sort_children(&mut self, parent: u32, keys: &mut Vec<Key>) {
        let children = std::mem::take(&mut self.family_mut(parent).children);
        keys.clear();
        for (name_rank, &child) in (0..).zip(children.values()) {
            self.family_mut(child).has_moved = false;
            self.node_mut(child).key.name_rank = name_rank;
            let key = self.rekey(child);
            keys.extend((self.family(child).listed > 0).then_some(key));
        }
        self.family_mut(parent).children = children;
        self.node_mut(parent).order.replace(keys);
    }

    /// Starts loading the child of `node` that is a few turns from being served. The nodes after
    /// a role's are usually its own leaf and its first member.
    #[inline]
    pub(super) fn prefetch_upcoming(&self, node: u32) {
        const TURNS: usize = 3;
        /// So few siblings stay in the cache, or have their turns too far apart to gain from it.
        const FEW: usize = 32;
        let order = self.order(node);
        if let Some(child) = order
            .get(order.aside_len() + TURNS)
            .filter(|_| order.len() > FEW)
        {
            self.nodes[child as usize..]
                .iter()
                .take(3)
                .for_each(prefetch);
        }
    }

    /// Goes down from `node` while there is no choice to make.
    #[inline]
    pub(super) fn descend(&self, mut node: u32) -> u32 {
        while let Some(only) = self.node(node).only_child {
            node = only;
        }
        node
    }

    #[inline]
    pub(super) fn seat(&self, node: u32) -> Option<u32> {
        self.node(node).seat
    }

    #[inline]
    pub(super) fn order(&self, node: u32) -> &Order {
        &self.node(node).order
    }

    pub(super) fn set_aside(&mut self, node: u32, place: usize) {
        if place == 0 {
            self.with_aside.push(node);
        }
        self.node_mut(node).order.set_aside(place);
    }

    pub(super) fn restore_aside(&mut self) {
        while let Some(node) = self.with_aside.pop() {
            self.node_mut(node).order.restore();
        }
    }

    /// Which of two listed members a visit reaches first.
    pub(super) fn compare(&self, left: u32, right: u32) -> Ordering {
        let path = |member| {
            let above = |&node: &u32| Some(self.parent(node)).filter(|&parent| parent != ROOT);
            let nodes = std::iter::successors(Some(member), above);
            nodes
                .map(|node| self.node(node).key)
                .collect::<smallvec::SmallVec<[Key; 8]>>()
        };
        path(left).iter().rev().cmp(path(right).iter().rev())
    }
}

#[cfg(test)]
mod tests;
