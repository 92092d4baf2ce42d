//! What `same` and `apart` allow, given the tasks, offers and claims in the books.

use apportion::{Offer, RequestId};

use crate::machine::Job;
use crate::world::World;

/// An attribute that ties copies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Level {
    Host,
    Rack,
}

impl Level {
    pub(crate) fn attribute(self) -> &'static str {
        match self {
            Self::Host => "hostname",
            Self::Rack => "rack",
        }
    }
}

impl World {
    /// `None` if the agent lacks the attribute.
    pub(crate) fn value_of(&self, agent: usize, level: Level) -> Option<usize> {
        match level {
            Level::Host => Some(agent),
            Level::Rack => self.machines[agent].rack,
        }
    }

    fn agents_running(&self, counts: impl Fn(&Job) -> bool) -> impl Iterator<Item = usize> {
        let agents = self.books.agents.iter();
        agents
            .filter(move |(_, book)| book.holds.values().any(|(job, _)| counts(job)))
            .map(|(&agent, _)| agent)
    }

    fn agents_offered(&self, counts: impl Fn(RequestId) -> bool) -> impl Iterator<Item = usize> {
        let offers = self.books.offers.values();
        offers
            .filter(move |offer| offer.request.is_some_and(&counts))
            .map(|offer| offer.agent)
    }

    fn agents_of_gang(&self, id: RequestId) -> impl Iterator<Item = usize> {
        let name = id.to_string();
        self.agents_running(move |job| job.rank.gang.as_ref() == Some(&name))
            .chain(self.agents_offered(move |other| other == id))
    }

    fn agents_of_group(&self, id: RequestId) -> impl Iterator<Item = usize> {
        let requests = &self.books.requests;
        let own = &requests[&id];
        let is_peer = move |framework, group: Option<&str>| {
            framework == own.framework && group.is_some() && group == own.wish.group
        };
        let has_peers =
            move |other| is_peer(requests[&other].framework, requests[&other].wish.group);
        self.agents_running(move |job| is_peer(job.framework, job.rank.group.as_deref()))
            .chain(self.agents_offered(has_peers))
    }

    /// Whether one more copy on this agent would keep to the request's `same`.
    pub(crate) fn keeps_same(&self, id: RequestId, agent: usize) -> bool {
        let rack = self.machines[agent].rack;
        let is_in_rack = |other: usize| self.machines[other].rack == rack;
        !self.books.requests[&id].wish.is_in_one_rack
            || rack.is_some() && self.agents_of_gang(id).all(is_in_rack)
    }

    /// Whether one more copy on this agent would keep to the request's `apart`.
    pub(crate) fn keeps_apart(&self, id: RequestId, agent: usize) -> bool {
        let Some(level) = self.books.requests[&id].wish.apart else {
            return true;
        };
        let value = self.value_of(agent, level);
        let mut peers = self.agents_of_gang(id).chain(self.agents_of_group(id));
        value.is_some() && peers.all(|peer| self.value_of(peer, level) != value)
    }

    /// Call before the offer is in the books.
    pub(crate) fn check_ties(&mut self, id: RequestId, agent: usize, offer: &Offer) {
        let book = &self.books.requests[&id];
        let wish = &book.wish;
        assert!(
            self.keeps_same(id, agent),
            "same: {offer:?} is outside the rack of {book:?}"
        );
        assert!(
            self.keeps_apart(id, agent) && (wish.apart.is_none() || offer.tasks().count() == 1),
            "apart: {offer:?} is beside a peer of {book:?}"
        );
        let is_of_earlier_term = |job: &Job| {
            job.framework == book.framework
                && job.rank.group.as_deref() == wish.group
                && job.term < self.term
        };
        let has_old_peers =
            wish.group.is_some() && self.agents_running(is_of_earlier_term).next().is_some();
        let has_peers = self.agents_of_group(id).next().is_some();
        let grows_in_rack = wish.is_in_one_rack && book.is_growing();
        let grows_apart = wish.apart.is_some() && book.is_growing();
        self.note("apart from its group", has_peers.into());
        self.note("apart across a failover", has_old_peers.into());
        self.note("elastic copy in its rack", grows_in_rack.into());
        self.note("elastic copy apart", grows_apart.into());
    }
}
