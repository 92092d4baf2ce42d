//! Working the books out afresh from the views, to see that no change has slipped.

use std::collections::{BTreeMap, BTreeSet};

use super::{Books, is_marked, is_reserved};
use crate::agent::{AgentIndex, MemberIndex};
use crate::policy::fair_order::NodeIndex;
use crate::policy::quota::{AccountIndex, Totals};
use crate::policy::views::Views;
use crate::resources::{Amounts, Resource, Resources, Sign};

/// The books as the views give them.
#[derive(Default)]
struct Recount {
    totals: Totals,
    agents: BTreeMap<MemberIndex, BTreeSet<AgentIndex>>,
    plain: BTreeMap<MemberIndex, Amounts>,
    held: BTreeMap<NodeIndex, Amounts>,
    firm: BTreeMap<AccountIndex, Amounts>,
    preemptible: BTreeMap<AccountIndex, Amounts>,
}

fn compare<T: PartialEq + std::fmt::Debug>(
    what: impl std::fmt::Display,
    booked: &T,
    counted: &T,
) -> Result<(), String> {
    let differ = || format!("{what}: the books have {booked:?}, and the views {counted:?}");
    (booked == counted).then_some(()).ok_or_else(differ)
}

impl Books {
    /// Returns the first figure that differs from what the views add up to.
    pub(crate) fn check(&self, views: &Views) -> Result<(), String> {
        let (mut counted, none) = (self.recount(views), Amounts::default());
        compare("the cluster's sums", &self.totals, &counted.totals)?;
        for (index, member) in self.members.iter() {
            let name = format_args!("framework {} in {}", member.holder.framework, member.role);
            compare(
                name,
                &member.agents().collect(),
                &counted.agents.remove(&index).unwrap_or_default(),
            )?;
            compare(
                name,
                &member.plain,
                counted.plain.get(&index).unwrap_or(&none),
            )?;
            compare(name, &member.account, &self.accounts.nearest(&member.role))?;
            for (node, _) in member
                .node
                .into_iter()
                .flat_map(|node| self.tree.path(node))
            {
                compare(
                    name,
                    &self.tree.held_now(node),
                    counted.held.get(&node).unwrap_or(&none),
                )?;
            }
        }
        // In reverse order of role, subroles come before their parent.
        let mut needs: BTreeMap<Option<AccountIndex>, Amounts> = BTreeMap::new();
        for (index, account) in self.accounts.iter().collect::<Vec<_>>().into_iter().rev() {
            let (used, below) = (
                counted.firm.get(&index).unwrap_or(&none),
                needs.remove(&Some(index)).unwrap_or_default(),
            );
            let (balance, unassigned) =
                (&account.balance, account.guarantees.less(used).less(&below));
            compare(
                &account.role,
                &[&balance.firm, &balance.for_subroles, &balance.unassigned],
                &[used, &below, &unassigned],
            )?;
            compare(
                &account.role,
                &balance.preemptible,
                counted.preemptible.get(&index).unwrap_or(&none),
            )?;
            let above = needs.entry(account.parent).or_default();
            *above += &below;
            *above += &unassigned;
        }
        compare(
            "what guarantees need",
            self.accounts.need(),
            needs.get(&None).unwrap_or(&none),
        )
    }

    fn recount(&self, views: &Views) -> Recount {
        let mut counted = Recount::default();
        let Recount {
            totals,
            agents,
            plain,
            held,
            firm,
            preemptible,
        } = &mut counted;
        for view in views.iter() {
            let total = &view.profile.total;
            totals.total.add_bag(total, Sign::Plus, |_| true);
            totals
                .revocable
                .add_entries(total, Sign::Plus, Resource::is_revocable);
            totals
                .free_revocable
                .add_entries(&view.free, Sign::Plus, Resource::is_revocable);
            totals.reserved.add_entries(total, Sign::Plus, is_reserved);
            for entry in total.others() {
                for account in self.accounts.chain(
                    entry
                        .reservation_role()
                        .and_then(|role| self.accounts.nearest(role)),
                ) {
                    firm.entry(account)
                        .or_default()
                        .add_entry(entry, Sign::Plus);
                }
            }
            let mut volumes: BTreeMap<NodeIndex, Resources> = BTreeMap::new();
            let offers = view
                .offers
                .iter()
                .map(|offer| (offer.holder, &offer.resources, offer.is_preemptible()));
            let holds = view
                .holds()
                .map(|(_, held)| (held.holder, &held.resources, held.preemptible().is_some()));
            for (holder, bag, is_preemptible) in offers.chain(holds) {
                let (index, member) = (holder.member.index, &self.members[holder.member.index]);
                let (of_plain, mut unshared) = (Amounts::of_plain(bag), Amounts::of_plain(bag));
                unshared.add_entries(bag, Sign::Plus, is_marked);
                agents.entry(index).or_default().insert(view.index);
                *plain.entry(index).or_default() += &of_plain;
                totals.held += &unshared;
                if is_preemptible {
                    totals.held -= &of_plain;
                }
                let used = if is_preemptible {
                    &mut *preemptible
                } else {
                    &mut *firm
                };
                totals
                    .held_reserved
                    .add_entries(&bag.unshared(), Sign::Plus, is_reserved);
                self.accounts
                    .chain(member.account)
                    .for_each(|account| *used.entry(account).or_default() += &of_plain);
                for (depth, (node, _)) in member
                    .node
                    .into_iter()
                    .flat_map(|node| self.tree.path(node))
                    .enumerate()
                {
                    *held.entry(node).or_default() += &unshared;
                    if depth < 2 && bag.has_shared() {
                        *volumes.entry(node).or_default() += &bag.shared();
                    }
                }
            }
            for (node, volumes) in volumes {
                let size = Amounts::of(&volumes);
                if self.tree.member(node).is_some() {
                    *held.entry(node).or_default() += &size;
                    continue;
                }
                self.tree
                    .path(node)
                    .for_each(|(node, _)| *held.entry(node).or_default() += &size);
                totals.held += &size;
                totals.held_reserved += &size;
            }
        }
        counted
    }
}
