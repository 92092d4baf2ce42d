//! Granting the copies of requests in a draft, and undoing that.

use std::sync::Arc;
use std::time::Instant;

use super::{AgentDraft, Draft, Grant};
use crate::agent::{AgentIndex, Origin, RequestId, TaskCopy};
use crate::framework::RequestState;
use crate::policy::placement::Room;
use crate::policy::quota::Firmness;
use crate::resources::{Amounts, Resources, Sign};

/// All the copies of one request on one agent go into one grant.
fn place_of(grants: &[Grant], request: RequestId) -> Option<usize> {
    grants
        .iter()
        .rposition(|grant| grant.request().is_some_and(|(each, _)| each.id == request))
}

impl Draft<'_> {
    pub(crate) fn grant_copy(
        &mut self,
        request: &RequestState,
        agent: AgentIndex,
        (part, copy): (u8, &Room),
        origin: Origin,
        launch_by: Option<Instant>,
    ) {
        let terms = &request.terms;
        for peers in request.requested().rank.peers(terms.holder.framework) {
            self.peers.entry(peers).or_default().push(agent);
        }
        let member = terms.holder.member.index;
        let account = self.books.members()[member].account;
        let firmness = Firmness::of(terms.request.is_preemptible());
        if firmness == Firmness::Firm {
            self.granted.count(member, account, &copy.bag);
        } else {
            self.granted.count(member, None, &copy.bag);
            self.granted.has_preemptible = true;
            self.granted.has_preemptible_under_quota |= account.is_some();
        }
        self.charge(member, agent, &copy.bag);
        self.allowances
            .count(account, &Amounts::of_plain(&copy.bag), firmness, Sign::Plus);

        let AgentDraft { room, grants, .. } = self.touch(agent);
        room.subtract(copy);
        let at = place_of(grants, terms.requested.id).unwrap_or_else(|| {
            grants.push(Grant {
                agent,
                member,
                resources: Resources::new(),
                contents: None,
            });
            grants.len() - 1
        });
        grants[at].resources += &copy.bag;
        Arc::make_mut(grants[at].contents.get_or_insert_default()).push(TaskCopy {
            request: Arc::clone(request.requested()),
            part,
            resources: copy.bag.clone(),
            devices: copy.gpus.devices(),
            origin,
            launch_by,
        });
    }

    /// Undoes [`Self::grant_copy`] of a preemptible request.
    pub(crate) fn revoke_copy(&mut self, request: &RequestState, agent: AgentIndex, copy: &Room) {
        let terms = &request.terms;
        for peers in request.requested().rank.peers(terms.holder.framework) {
            let agents = self.peers.entry(peers).or_default();
            let at = agents.iter().rposition(|&each| each == agent);
            agents.remove(at.expect("the copy was granted"));
        }
        let member = &self.books.members()[terms.holder.member.index];
        if let Some(granted) = self.granted.by_member.get_mut(terms.holder.member.index) {
            granted.grants -= 1;
        }
        self.count_share(member, &Amounts::of(&copy.bag), Sign::Minus);
        self.allowances.count(
            member.account,
            &Amounts::of_plain(&copy.bag),
            Firmness::Preemptible,
            Sign::Minus,
        );
        self.has_refunded = true;
        self.freed.push(agent);

        let AgentDraft { room, grants, .. } = self.touch(agent);
        room.give_back(copy);
        let at = place_of(grants, terms.requested.id).expect("the copy was granted");
        grants[at].resources -= &copy.bag;
        Arc::make_mut(grants[at].contents.get_or_insert_default())
            .remove(&copy.bag, copy.gpus.devices());
        if grants[at].request().is_none() {
            grants.remove(at);
        }
    }

    /// What the round has granted on an agent.
    pub(crate) fn grants_on(&self, agent: AgentIndex) -> &[Grant] {
        self.agents.get(agent).map_or(&[], |draft| &draft.grants)
    }
}

impl Grant {
    pub(crate) fn room(&self) -> Room {
        let gpus = self.contents.as_ref().map(|contents| contents.gpus.clone());
        Room {
            bag: self.resources.unshared(),
            gpus: gpus.unwrap_or_default(),
        }
    }
}
