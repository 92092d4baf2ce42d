//! The tasks that a round evicts, and the unanswered offers that it takes back.

use std::time::Duration;

use super::Draft;
use crate::agent::{AgentIndex, Held, HoldId, MemberIndex, OfferKey, Offered};
use crate::policy::books::Granted;
use crate::policy::placement::Room;
use crate::policy::quota::Firmness;
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Sign};

impl<'a> Draft<'a> {
    pub(crate) fn has_taken(&self, agent: AgentIndex, offer: OfferKey) -> bool {
        self.agents
            .get(agent)
            .is_some_and(|draft| draft.taken.contains(&offer))
    }

    pub(crate) fn has_lost_an_offer(&self, member: MemberIndex) -> bool {
        self.granted
            .by_member
            .get(member)
            .is_some_and(|granted| granted.lost_an_offer)
    }

    /// An agent's offers that are neither claimed nor taken back.
    #[inline]
    pub(crate) fn unanswered_offers(&self, agent: AgentIndex) -> impl Iterator<Item = &'a Offered> {
        let offers = self.views[agent].offers.iter();
        offers.filter(move |offer| !offer.is_claimed() && !self.has_taken(agent, offer.key))
    }

    /// Frees an unanswered offer. A late accept may yet win against the rescind, so its quota stays
    /// charged until the next scan.
    pub(crate) fn take_back(&mut self, agent: AgentIndex, key: OfferKey) {
        let offer = self
            .unanswered_offers(agent)
            .find(|offer| offer.key == key)
            .expect("an offer is taken once");
        let index = offer.holder.member.index;
        let owner = &self.books.members()[index];
        let freed = Room::of_offer(offer);
        let firmness = Firmness::of(offer.is_preemptible());
        self.count_share(owner, &Amounts::of(&freed.bag), Sign::Minus);
        self.leaving.count_quota(
            self.books,
            owner,
            &Amounts::of_plain(&freed.bag),
            firmness,
            Sign::Plus,
        );
        if !offer.is_requested() {
            self.granted
                .by_member
                .get_or_insert_with(index, Granted::default)
                .lost_an_offer = true;
        }
        let draft = self.touch(agent);
        draft.room.give_back(&freed);
        draft.taken.push(key);
    }

    pub(crate) fn evict(&mut self, agent: AgentIndex, serial: u64) -> HoldId {
        let view = &self.views[agent];
        self.count_leaving(view, view.hold(serial).expect("the victim is in the view"));
        self.evicted.insert((agent, serial));
        self.unfiled.push(agent);
        view.profile.hold_id(serial)
    }

    /// The serial numbers of an agent's tasks that this round has evicted, or an earlier one less than `patience` ago.
    pub(crate) fn being_evicted_on(
        &self,
        agent: AgentIndex,
        patience: Duration,
    ) -> impl Iterator<Item = u64> {
        let view = &self.views[agent];
        let victims = view.holds().filter(move |&(serial, held)| {
            let waited = view.being_evicted_for(held, self.now);
            waited.is_some_and(|waited| waited < patience)
                || self.evicted.contains(&(agent, serial))
        });
        victims.map(|(serial, _)| serial)
    }

    /// Counts on a task that is being evicted to end.
    pub(crate) fn count_leaving(&mut self, view: &AgentView, held: &Held) {
        let owner = &self.books.members()[held.holder.member.index];
        let room = Room::of_hold(held);
        self.leaving.count_quota(
            self.books,
            owner,
            &Amounts::of_plain(&room.bag),
            Firmness::Preemptible,
            Sign::Plus,
        );
        self.leaving
            .count_share(self.books, owner, &Amounts::of(&room.bag), Sign::Plus);
        if view.holds_its_tasks() {
            self.leaving.add_room(view.index, &room);
        }
    }
}
