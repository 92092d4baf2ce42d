//! What a round has granted, for the books to take in when it ends.

use crate::agent::MemberIndex;
use crate::index::SparseMap;
use crate::policy::members::Sizes;
use crate::policy::quota::AccountIndex;
use crate::resources::{Amounts, Resource, Resources, Sign};

/// What one round granted to one member.
#[derive(Debug, Default)]
pub(crate) struct Granted {
    pub(crate) grants: u64,
    /// The sizes of its open offers.
    pub(crate) open_offers: Sizes,
    /// A request took back one of its unanswered offers.
    pub(crate) lost_an_offer: bool,
}

/// What one round granted.
#[derive(Debug, Default)]
pub(crate) struct RoundGrants {
    pub(crate) by_member: SparseMap<MemberIndex, Granted>,
    /// The plain resources for firm work of the members whose nearest account this is.
    pub(crate) by_account: SparseMap<AccountIndex, Amounts>,
    /// Whether any had a resource that bags do not hold inline.
    pub(crate) has_other_names: bool,
    /// Whether any was preemptible, and whether one of those counts against a quota.
    pub(crate) has_preemptible: bool,
    pub(crate) has_preemptible_under_quota: bool,
}

impl RoundGrants {
    pub(crate) fn is_all_firm_and_requested(&self) -> bool {
        !self.has_preemptible
            && self
                .by_member
                .iter()
                .all(|(_, granted)| granted.open_offers.is_empty())
    }

    /// Counts a grant for a member, whose nearest account this is.
    #[inline(always)]
    pub(crate) fn count(
        &mut self,
        member: MemberIndex,
        account: Option<AccountIndex>,
        bag: &Resources,
    ) -> &mut Granted {
        if let Some(account) = account {
            self.by_account
                .get_or_insert_with(account, Amounts::default)
                .add_bag(bag, Sign::Plus, Resource::is_plain);
        }
        self.has_other_names |= !bag.is_inline() && bag.others().any(Resource::is_plain);
        let granted = self.by_member.get_or_insert_with(member, Granted::default);
        granted.grants += 1;
        granted
    }
}
