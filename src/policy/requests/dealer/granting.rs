//! Keeping a trial: turning its copies into grants, or into an earmark.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Dealer;
use crate::agent::{AgentIndex, MemberIndex, Origin, RequestId};
use crate::policy::draft::Draft;
use crate::policy::placement::Room;
use crate::policy::requests::actions::start::Start;
use crate::policy::requests::demand::Change;
use crate::policy::requests::earmarks::{Earmark, EarmarkId, Purpose, Site};
use crate::policy::requests::grants::PreemptibleGrant;
use crate::policy::requests::trial::Trial;
use crate::policy::requests::turn::Turn;
use crate::resources::Sign;

impl Dealer<'_> {
    pub(super) fn grant(&mut self, id: RequestId, start: Start, draft: &mut Draft<'_>) {
        // Its agents are filed again right after this.
        start
            .agents()
            .for_each(|agent| self.indexes.prefetch(agent, draft));
        let terms = &self.waiting.demand.entries[id].state.terms;
        let member = terms.holder.member.index;
        let has_duration = terms.request.duration().is_some();
        let mut can_be_taken_back = terms.request.is_preemptible();
        let origin = match can_be_taken_back {
            true => self.origin_of(id, &start, draft),
            false => Origin::Free,
        };
        let mut launch_by = None;
        if has_duration {
            let turn = Turn::new(self.waiting, id, draft).using(start.own);
            launch_by = turn.launch_by(start.agents(), &start.plain);
        }
        let demand = &mut self.waiting.demand;
        if let Some(launch_by) = launch_by {
            demand.late_offers.insert(launch_by, id);
        }
        demand.entries[id].dealt += u64::from(demand.entries[id].state.at_once());
        demand.has_unseen_peers |= demand.entries[id].state.requested().rank.has_peers();
        // With durations, the like requests would only lose their place in line to a younger one.
        if !has_duration {
            demand.note_served(id, draft.now);
        }
        if let Some(own) = start.own {
            let earmark = self.end_earmark(own, draft);
            can_be_taken_back &= !earmark.is_for_eviction();
            if earmark.start().is_some() {
                self.wake_those_next_in_line(member);
            }
        }
        let state = &self.waiting.demand.entries[id].state;
        for (agent, part, copy) in &start.copies {
            draft.grant_copy(state, *agent, (*part, copy), origin, launch_by);
        }
        if can_be_taken_back {
            self.grants.push(PreemptibleGrant {
                terms: Arc::clone(&state.terms),
                origin,
                copies: start
                    .copies
                    .into_iter()
                    .map(|(agent, _, copy)| (agent, copy))
                    .collect(),
            });
        }
        self.go_on(id);
    }

    /// They save up before shorter work takes what is left.
    fn wake_those_next_in_line(&mut self, member: MemberIndex) {
        let demand = &mut self.waiting.demand;
        demand.wake_first_in_line_of(member);
        demand.parked.wake_for(Change::EarmarkEnded);
    }

    fn origin_of(&self, id: RequestId, start: &Start, draft: &Draft<'_>) -> Origin {
        let turn = Turn::new(self.waiting, id, draft).using(start.own);
        if let Some(own) = turn.own.filter(|own| own.is_for_eviction()) {
            return match own.origin() {
                Origin::Evicted { standing, .. } => Origin::Evicted {
                    standing,
                    round: self.round,
                },
                origin => origin,
            };
        }
        let lender = |agent: AgentIndex| {
            let lender = turn.earmarks.saving_up_on(agent)?;
            (turn.may_borrow() && !turn.fits_a_copy(&turn.room_now(agent, false)))
                .then_some(Origin::Borrowed(lender.request().serial))
        };
        start.agents().find_map(lender).unwrap_or(Origin::Free)
    }

    /// Undoes a preemptible grant of this round. Its request gets another turn.
    pub(super) fn take_grant_back(&mut self, at: usize, draft: &mut Draft<'_>) {
        let PreemptibleGrant { terms, copies, .. } = self.grants.take(at);
        let id = terms.requested.id;
        for (agent, copy) in &copies {
            draft.revoke_copy(&self.waiting.demand.entries[id].state, *agent, copy);
        }
        let demand = &mut self.waiting.demand;
        demand.entries[id].dealt -= copies.len() as u64;
        if demand.entries[id].state.requested().rank.has_peers() {
            demand.parked.wake_for(Change::Peers);
        }
        self.go_on(id);
    }

    /// An earmark that replaces another can keep its number, and so its place among the others.
    pub(super) fn begin_earmark(
        &mut self,
        request: RequestId,
        id: Option<EarmarkId>,
        purpose: Purpose,
        trial: Trial,
        draft: &mut Draft<'_>,
    ) -> EarmarkId {
        let mut sites = BTreeMap::new();
        for (agent, placed) in trial.copies {
            let site = Site {
                profile: Arc::clone(&draft.views[agent].profile),
                parts: placed.each.iter().map(|&(part, _)| part).collect(),
                wanted: placed.together,
                awaited: draft
                    .being_evicted_on(agent, self.waiting.settings.patience())
                    .collect(),
                ending: Room::default(),
            };
            sites.insert(agent, site);
        }
        let standings = Turn::new(self.waiting, request, draft).standings;
        let state = &self.waiting.demand.entries[request].state;
        let earmark = Earmark {
            id: id.unwrap_or_else(|| self.waiting.earmarks.next_id()),
            terms: Arc::clone(&state.terms),
            requested: Arc::clone(state.requested()),
            purpose,
            sites,
            plain: trial.plain,
            standings,
        };
        let id = earmark.id;

        earmark.count_in(draft, Sign::Plus);
        draft.unfiled.extend(earmark.sites.keys());
        let agents: Vec<AgentIndex> = earmark.sites.keys().copied().collect();
        self.waiting.earmarks.insert(earmark);
        for agent in agents {
            self.refresh_ending(agent, draft);
        }
        id
    }

    pub(super) fn end_earmark(&mut self, id: EarmarkId, draft: &mut Draft<'_>) -> Earmark {
        let earmark = self.waiting.earmarks.remove(id);
        earmark.count_in(draft, Sign::Minus);
        draft.unfiled.extend(earmark.sites.keys());
        draft.has_refunded = true;
        earmark
    }

    /// Ends another request's earmark. That request gets a turn to find something else.
    pub(super) fn take_earmark_over(&mut self, id: EarmarkId, draft: &mut Draft<'_>) {
        let owner = self.end_earmark(id, draft).request();
        self.waiting.demand.entries[owner].is_new_work = false;
        self.go_on(owner);
    }

    /// Ends those of a request's earmarks that can no longer lead to its start.
    pub(super) fn drop_useless_earmarks(&mut self, request: RequestId, draft: &mut Draft<'_>) {
        let own: Vec<EarmarkId> = self
            .waiting
            .earmarks
            .of(request)
            .rev()
            .map(|earmark| earmark.id)
            .collect();
        let mut has_checked_quota = false;
        for id in own {
            let turn = Turn::new(self.waiting, request, draft).using(Some(id));
            let earmark = &turn.earmarks[id];
            let start = earmark
                .start()
                .map_or(draft.now, |start| start.max(draft.now));
            let may_use = earmark.sites.iter().all(|(&agent, site)| {
                let may_use = |&part: &u8| turn.part(part).may_use_at(&draft.views[agent], start);
                site.parts.iter().all(may_use)
            });
            let is_of_use = if earmark.is_for_eviction() {
                // If quota covers one on top of all the others, it covers each.
                has_checked_quota = has_checked_quota || turn.will_have_quota(&earmark.plain);
                has_checked_quota
                    && earmark
                        .sites
                        .iter()
                        .all(|(&agent, site)| turn.will_have_room(agent, &site.wanted))
            } else {
                turn.check_quota_when_idle(&earmark.plain).is_ok()
            };
            if !(may_use && is_of_use) {
                self.end_earmark(id, draft);
            } else if !earmark.is_for_eviction() {
                let standings = turn.standings;
                self.waiting.earmarks.set_standings(id, standings);
            }
        }
        self.file_touched_agents(draft);
    }
}
