//! Hierarchical DRF: the share of a subtree whose members all only request.
//!
//! Suppose that `n2/a` holds all the cpus, because nobody else wants any. Then `n2` has the highest share,
//! and `n2/b` would never get a GPU. Had the cluster been filled evenly, `n2/a` would have had no more than
//! `n2/b` while they competed. So when `n2/b` is to be served, its siblings are **rescaled**: each counts as if
//! its share were at most that of `n2/b`.
//!
//! The resource that the request wants most of is never rescaled. Otherwise a subtree could get any amount
//! of it, through a child that has none.

use super::{Key, NodeIndex, RoundOrder};
use crate::resources::Amounts;

impl RoundOrder<'_> {
    /// Whether any subtree above a member has several children, and takes no open offers.
    #[inline]
    pub(crate) fn is_rescaled(&self, member: NodeIndex) -> bool {
        let mut above = self.tree.ranked_path(member).skip(1);
        above
            .next()
            .is_some_and(|(node, _)| !self.tree.wants_offers(node))
    }

    /// The weighted share of `side`, which is at or above `member`, when that is to get `wanted` or to lose it.
    /// `held` says what a node holds.
    pub(crate) fn share_for(
        &self,
        side: NodeIndex,
        (member, wanted): (NodeIndex, &Amounts),
        held: impl Fn(NodeIndex) -> Amounts,
    ) -> f64 {
        let in_full = held(side);
        if !self.is_rescaled(member) || self.tree.wants_offers(side) {
            return self.share(side, &in_full);
        }
        let contested = self.denominators.dominant(wanted);
        let Some(contested) =
            contested.filter(|&name| Some(name) != self.denominators.dominant(&in_full))
        else {
            return self.share(side, &in_full);
        };
        // What the rescaling has taken off so far, on the way up.
        let mut excess = Amounts::default();
        for (child, parent) in self
            .tree
            .ranked_path(member)
            .take_while(|&(child, _)| child != side)
        {
            let level = self.share(child, &held(child).less(&excess));
            for sibling in self
                .tree
                .children(parent)
                .filter(|&sibling| sibling != child)
            {
                let theirs = held(sibling);
                let share = self.share(sibling, &theirs);
                if share <= level {
                    continue;
                }
                for (name, millis) in theirs.iter().filter(|&(name, _)| name != contested) {
                    excess.add_named(
                        name,
                        (millis as f64 * (1.0 - level / share)).round() as i128,
                    );
                }
            }
        }
        self.share(side, &in_full.less(&excess))
    }

    /// The place of `side` among its siblings, when `member` is to get `wanted`.
    pub(crate) fn key_for(&self, side: NodeIndex, member: NodeIndex, wanted: &Amounts) -> Key {
        let key = self.key(side);
        if !self.is_rescaled(member) {
            return key;
        }
        let share = self.share_for(side, (member, wanted), |node| self.held(node).clone());
        Key {
            share: share.to_bits(),
            ..key
        }
    }
}
