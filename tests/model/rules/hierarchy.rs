//! Hierarchical DRF: the order of requests where a whole subtree takes no open offers.
//!
//! Such a subtree is ranked for one member and what that wants. Each sibling on the way down to the member
//! counts as if it were no further than the member's own branch, except in what the member wants most of.

use std::cmp::Reverse;

use apportion::Role;

use super::fairness::{Member, Rank, within};
use super::{Amounts, Books, Model, is_child};
use crate::calls::Label;

/// Of two resources with equal shares, the later here is dominant. All others follow by name.
const USUAL_NAMES: [&str; 4] = ["cpus", "mem", "disk", "gpus"];

/// A role, a role's own members together, or one member.
#[derive(Default)]
struct Node {
    name: String,
    counter: u64,
    weight: f64,
    held: Amounts,
    takes_open_offers: bool,
    member: Option<Member>,
    children: Vec<Node>,
}

impl Node {
    fn has(&self, member: &Member) -> bool {
        self.member.as_ref() == Some(member) || self.towards(member).is_some()
    }

    fn towards(&self, member: &Member) -> Option<&Self> {
        self.children.iter().find(|child| child.has(member))
    }
}

/// The role tree as it stands.
pub(super) struct Hierarchy<'a> {
    model: &'a Model,
    books: &'a Books,
    root: Node,
}

impl Model {
    pub(super) fn hierarchy<'a>(&'a self, books: &'a Books) -> Hierarchy<'a> {
        let root = Node {
            children: self.subroles(books, None),
            ..Node::default()
        };
        Hierarchy {
            model: self,
            books,
            root,
        }
    }

    fn subroles(&self, books: &Books, parent: Option<&Role>) -> Vec<Node> {
        let node = |(role, &counter): (&Role, &u64)| {
            let mut children = self.subroles(books, Some(role));
            children.extend(self.own_members(books, role));
            Node {
                name: role.as_str().rsplit('/').next().unwrap().into(),
                counter,
                weight: self.weights.get(role).copied().unwrap_or(1.0),
                held: within(&books.in_shares, role),
                takes_open_offers: children.iter().any(|it| it.takes_open_offers),
                member: None,
                children,
            }
        };
        let roles = self.counters.roles.iter();
        roles
            .filter(|(role, _)| is_child(role, parent))
            .map(node)
            .collect()
    }

    fn own_members(&self, books: &Books, role: &Role) -> Option<Node> {
        let node = |(member, &counter): (&Member, &u64)| Node {
            name: member.1.clone(),
            counter,
            weight: 1.0,
            held: books.by_member.get(member).cloned().unwrap_or_default(),
            takes_open_offers: self.frameworks[&member.1].is_listed(role),
            member: Some(member.clone()),
            children: Vec::new(),
        };
        let members = self.counters.members.iter();
        let children = Vec::from_iter(members.filter(|(it, _)| it.0 == *role).map(node));
        (!children.is_empty()).then(|| Node {
            name: ".".into(),
            counter: self.counters.own_leaves.get(role).copied().unwrap_or(0),
            weight: 1.0,
            held: books.in_shares.get(role).cloned().unwrap_or_default(),
            takes_open_offers: children.iter().any(|it| it.takes_open_offers),
            member: None,
            children,
        })
    }
}

impl Hierarchy<'_> {
    fn share(&self, node: &Node, held: &Amounts) -> f64 {
        self.model.share(self.books, Some(held)) / node.weight
    }

    fn dominant<'n>(&self, amounts: &'n Amounts) -> Option<&'n String> {
        let rank = |&(name, &amount): &(&String, &i64)| {
            let alone = Amounts([(name.clone(), amount)].into());
            let place = USUAL_NAMES.iter().position(|it| it == name);
            let share = self.model.share(self.books, Some(&alone));
            (share.to_bits(), place.unwrap_or(usize::MAX))
        };
        let held = amounts.0.iter().filter(|(_, amount)| **amount > 0);
        held.max_by_key(rank).map(|(name, _)| name)
    }

    /// What a node counts as holding, once the siblings on the way down to `member` are scaled back.
    fn rescaled(&self, node: &Node, member: &Member, contested: &str) -> Amounts {
        node.held
            .clone()
            .less(&self.excess(node, member, contested))
    }

    fn excess(&self, node: &Node, member: &Member, contested: &str) -> Amounts {
        let Some(branch) = node.towards(member) else {
            return Amounts::default();
        };
        let level = self.share(branch, &self.rescaled(branch, member, contested));
        let mut excess = self.excess(branch, member, contested);
        for sibling in node.children.iter().filter(|it| it.name != branch.name) {
            let share = self.share(sibling, &sibling.held);
            if share <= level {
                continue;
            }
            for (name, &amount) in sibling.held.0.iter().filter(|it| it.0 != contested) {
                let beyond = amount as f64 * (1.0 - level / share);
                *excess.0.entry(name.clone()).or_default() += beyond.round() as i64;
            }
        }
        excess
    }

    /// The share of a node above `member`, when that is to get `wanted`.
    fn share_for(&self, node: &Node, member: &Member, wanted: &Amounts) -> f64 {
        match self.dominant(wanted) {
            Some(name) if !node.takes_open_offers && self.dominant(&node.held) != Some(name) => {
                self.share(node, &self.rescaled(node, member, name))
            }
            _ => self.share(node, &node.held),
        }
    }

    /// Whether one member's share is less than another's where their paths part, when both are after `wanted`.
    pub(super) fn is_ahead_by_share(&self, one: &Member, other: &Member, wanted: &Amounts) -> bool {
        let mut fork = &self.root;
        while let Some((ours, theirs)) = fork.towards(one).zip(fork.towards(other)) {
            if ours.name != theirs.name {
                return self.share_for(ours, one, wanted) < self.share_for(theirs, other, wanted);
            }
            fork = ours;
        }
        false
    }

    fn member_of(&self, request: Label) -> Member {
        let ask = &self.model.requests[&request].ask;
        (ask.role.clone(), ask.framework.clone())
    }

    fn rank_for<'n>(&self, node: &'n Node, request: Label) -> Rank<'n> {
        let wanted = Amounts::of(&self.model.requests[&request].ask.wanted());
        let share = self.share_for(node, &self.member_of(request), &wanted);
        (share, node.counter, &node.name)
    }

    /// Whether rescaling changes the share of any subtree that has a sibling, for this request.
    pub(super) fn rescales(&self, request: Label) -> bool {
        let member = self.member_of(request);
        let mut path = std::iter::successors(Some(&self.root), |node| node.towards(&member));
        path.any(|parent| {
            let side = parent
                .towards(&member)
                .filter(|_| parent.children.len() > 1);
            side.is_some_and(|side| self.rank_for(side, request).0 != self.share(side, &side.held))
        })
    }

    /// The requests that may have the next turn. Those in `servable` are surely awake. Each of the other
    /// `due` ones may be parked, which cannot be seen, or else stand for its subtree until it has had its turn.
    pub(super) fn may_be_next(&self, due: &[Label], servable: &[Label]) -> Vec<Label> {
        let firsts = self.firsts(&self.root, due, servable);
        firsts.into_iter().flatten().collect()
    }

    /// `None` is among them if the node may have no request awake.
    fn firsts(&self, node: &Node, due: &[Label], servable: &[Label]) -> Vec<Option<Label>> {
        if let Some(member) = &node.member {
            let mut own = due.to_vec();
            own.retain(|&label| self.member_of(label) == *member);
            own.sort_by_key(|label| {
                (
                    Reverse(self.model.requests[label].ask.rank.priority),
                    *label,
                )
            });
            let first_sure = own.iter().position(|label| servable.contains(label));
            let all = own.iter().copied().map(Some).chain([None]);
            return all.take(first_sure.unwrap_or(own.len()) + 1).collect();
        }
        let ranked = Vec::from_iter(node.children.iter().map(|child| {
            let firsts = self.firsts(child, due, servable).into_iter();
            Vec::from_iter(firsts.map(|first| first.map(|it| (self.rank_for(child, it), it))))
        }));
        let could_lead = |ours: Rank<'_>| {
            let could_follow = |theirs: &Option<(Rank<'_>, Label)>| {
                theirs.is_none_or(|(theirs, _)| ours <= theirs)
            };
            ranked.iter().all(|child| child.iter().any(could_follow))
        };
        let leaders = ranked
            .iter()
            .flatten()
            .flatten()
            .filter(|it| could_lead(it.0));
        let may_be_empty = ranked.iter().all(|child| child.contains(&None));
        (leaders.map(|it| Some(it.1)))
            .chain(may_be_empty.then_some(None))
            .collect()
    }
}
