//! Sums of some work, by each thing that a rule asks about: agent, member, account and share.

use super::books::Books;
use super::fair_order::NodeIndex;
use super::members::Member;
use super::placement::Room;
use super::quota::{AccountIndex, Allowances, Firmness};
use crate::agent::AgentIndex;
use crate::index::{IdMap, IdSet};
use crate::resources::{Amounts, Sign};

#[derive(Debug, Clone, Default)]
pub(crate) struct Tally {
    by_agent: IdMap<AgentIndex, Room>,
    /// Plain resources, by the nearest account of their member.
    charged_to: IdMap<(Option<AccountIndex>, Firmness), Amounts>,
    /// The same, in that account and in each above it.
    within: IdMap<(AccountIndex, Firmness), Amounts>,
    by_node: IdMap<NodeIndex, Amounts>,
    /// The elastic tasks among that work, each by its agent and its serial number.
    pub(crate) elastic: IdSet<(AgentIndex, u64)>,
}

impl Tally {
    pub(crate) fn add_room(&mut self, agent: AgentIndex, room: &Room) {
        self.by_agent.entry(agent).or_default().join(room);
    }

    pub(crate) fn count_quota(
        &mut self,
        books: &Books,
        member: &Member,
        plain: &Amounts,
        firmness: Firmness,
        sign: Sign,
    ) {
        if books.accounts().is_empty() {
            return;
        }
        self.charged_to
            .entry((member.account, firmness))
            .or_default()
            .add(plain, sign);
        for account in books.accounts().chain(member.account) {
            self.within
                .entry((account, firmness))
                .or_default()
                .add(plain, sign);
        }
    }

    pub(crate) fn count_share(
        &mut self,
        books: &Books,
        member: &Member,
        amounts: &Amounts,
        sign: Sign,
    ) {
        for (node, _) in member
            .node
            .iter()
            .flat_map(|&node| books.tree().ranked_path(node))
        {
            self.by_node.entry(node).or_default().add(amounts, sign);
        }
    }

    #[inline]
    pub(crate) fn on(&self, agent: AgentIndex) -> Option<&Room> {
        self.by_agent.get(&agent)
    }

    pub(crate) fn has_quota(&self) -> bool {
        !self.charged_to.is_empty()
    }

    /// Takes what it has within an account out of `used`.
    pub(crate) fn deduct_quota(
        &self,
        account: AccountIndex,
        firmness: Firmness,
        used: &mut Amounts,
    ) {
        if let Some(amounts) = self.within.get(&(account, firmness)) {
            *used -= amounts;
        }
    }

    /// Takes what it has at or below a node out of `held`.
    pub(crate) fn deduct_share(&self, node: NodeIndex, held: &mut Amounts) {
        if let Some(amounts) = self.by_node.get(&node) {
            *held -= amounts;
        }
    }

    /// Gives all its quota back.
    pub(crate) fn refund(&self, allowances: &mut Allowances<'_>) {
        for (&(account, firmness), plain) in &self.charged_to {
            allowances.count(account, plain, firmness, Sign::Minus);
        }
    }
}
