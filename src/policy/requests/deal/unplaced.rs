//! What becomes of a request that does not fit: it evicts, saves up, or is parked.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::Dealer;
use crate::index::BitSet;
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::placement::Extent;
use crate::policy::requests::asker::Asker;
use crate::policy::requests::backlog::{Awaited, PutOff, QueueIndex};
use crate::policy::requests::earmarks::{Earmark, Purpose};
use crate::policy::requests::fitting::NoFit;
use crate::policy::requests::preemptible::TaskKey;
use crate::policy::requests::victims::{Losses, Rights};
use crate::policy::requests::{Requests, eviction, saving_up};
use crate::resources::Amounts;

/// Searches for victims and for earmarks stop for the round once they have read this many agents, or
/// the cluster twice if that is more. The rest are put off to later rounds, so that calls get the ledger.
const LEAST_EFFORT: usize = 20_000;

/// After a search for victims that read this many agents in vain, the next waits a while.
const COSTLY_SEARCH: usize = 256;

/// What became of a request that did not fit.
pub(super) enum Outcome {
    Earmarked,
    Parked,
}

impl Dealer<'_> {
    /// Parks a request that has an earmark. Any change on one of its agents wakes it too.
    pub(super) fn park_with_earmark(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        draft: &Draft<'_>,
    ) {
        let gives_up = match self
            .requests
            .earmarks
            .get(asker.id())
            .map(|own| &own.purpose)
        {
            Some(Purpose::Eviction { gives_up }) => *gives_up,
            _ => None,
        };
        self.park(asker, queue, no_fit, gives_up, draft);
        self.requests.backlog.also_await(queue, Awaited::Sums);
    }

    fn park(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        until: Option<Instant>,
        draft: &Draft<'_>,
    ) {
        let until = earlier(
            earlier(until, no_fit.soon_at),
            asker.state.next_decline_end(draft.now),
        );
        self.requests.backlog.park(queue, until);
        if no_fit.is_over_quota || no_fit.is_behind_an_offer {
            self.requests.backlog.also_await(queue, Awaited::Sums);
        }
    }

    /// For a request that does not fit: it goes on waiting for its victims, evicts, saves up, or is parked.
    pub(super) fn evict_save_up_or_park(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        draft: &mut Draft<'_>,
    ) -> Outcome {
        let earmarks = &mut self.requests.earmarks;
        let is_of_use = |own: &Earmark| match own.purpose {
            Purpose::Eviction { gives_up } => {
                own.live_victims(draft.views).next().is_some()
                    && gives_up.is_none_or(|at| draft.now < at)
            }
            Purpose::SavingUp { .. } => saving_up::is_within_quota(asker, earmarks, draft),
        };
        if earmarks.get(asker.id()).is_some_and(|own| !is_of_use(own)) {
            earmarks.remove(asker.id());
        }
        let mut until = None;
        if !asker.has_evicted(earmarks)
            && no_fit.fitting.saturating_add(no_fit.soon) < asker.at_once()
        {
            let before = self.effort;
            if self.evict(asker, queue, no_fit, draft) {
                return Outcome::Earmarked;
            }
            until = draft
                .now
                .checked_add(self.requests.settings.allocation_interval)
                .filter(|_| self.effort - before > COSTLY_SEARCH);
        }
        if self.requests.earmarks.get(asker.id()).is_some() {
            self.park_with_earmark(asker, queue, no_fit, draft);
            return Outcome::Parked;
        }
        let since = asker.state.terms.since.max(
            self.requests
                .backlog
                .served_at(queue)
                .unwrap_or(asker.state.terms.since),
        );
        let overdue_at = since.checked_add(self.requests.settings.save_up_after);
        if overdue_at.is_some_and(|at| at <= draft.now) {
            match self.save_up(asker, queue, draft) {
                Ok(()) => return Outcome::Earmarked,
                Err(awaited) => self.requests.backlog.also_await(queue, awaited),
            }
        }
        self.park(
            asker,
            queue,
            no_fit,
            earlier(until, overdue_at.filter(|&at| at > draft.now)),
            draft,
        );
        Outcome::Parked
    }

    fn is_out_of_effort(&self, draft: &Draft<'_>) -> bool {
        self.effort > LEAST_EFFORT.max(2 * draft.views.len())
    }

    /// Returns whether it found victims, and earmarked their room.
    fn evict(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        no_fit: &NoFit,
        draft: &mut Draft<'_>,
    ) -> bool {
        let is_out_of_effort = self.is_out_of_effort(draft);
        let Requests {
            backlog,
            earmarks,
            placer,
            preemptible,
            settings,
            ..
        } = &mut *self.requests;
        let (guarantee, before) = (asker.guarantee(asker.waiting, draft), self.effort);
        let has_lower = preemptible.has_lower(&asker.member.role, asker.request().priority());
        let may_evict = !preemptible.is_empty() && guarantee.is_some() || has_lower;
        if may_evict && is_out_of_effort {
            self.put_off.push((queue, PutOff::Evicting));
            return false;
        }
        // Quota alone is no reason to evict.
        let has_room = || {
            let fits = |agent| {
                asker.may_use(&draft.views[agent], draft.now)
                    && asker
                        .shape
                        .fits(&asker.room(agent, earmarks, draft), &asker.member.role)
            };
            placer
                .search(&asker.shape, draft.views, |agent| {
                    if fits(agent) { Break(()) } else { Continue(()) }
                })
                .is_break()
        };
        let choice = (may_evict && !(no_fit.is_over_quota && { has_room }())).then(|| {
            preemptible.refresh(draft.views);
            let losses = self
                .losses
                .get_or_insert_with(|| losses_so_far(preemptible.being_evicted(), draft));
            let (evicted, patience, gangs) = (
                &self.evicted,
                settings.patience_with_victims(),
                HashMap::default(),
            );
            let mut rights = Rights {
                asker,
                draft,
                earmarks,
                preemptible,
                guarantee,
                evicted,
                patience,
                gangs,
            };
            eviction::choose(
                &mut rights,
                placer,
                &no_fit.partly,
                losses,
                &mut self.effort,
            )
        });
        let Some(choice) = choice.flatten() else {
            if !may_evict {
                let accounts = draft.books.accounts();
                backlog.also_await(queue, Awaited::Victim);
                accounts
                    .chain(asker.member.account)
                    .find(|&each| !accounts[each].guarantees.is_empty())
                    .inspect(|&each| backlog.await_refund(queue, each));
            } else if self.effort - before <= COSTLY_SEARCH {
                backlog.also_await(queue, Awaited::Sums);
            }
            return false;
        };
        for (&agent, site) in &choice.sites {
            draft.unfiled.push(agent);
            self.evicted
                .extend(site.victims.iter().map(|&serial| (agent, serial)));
            self.evictions.extend(
                site.victims
                    .iter()
                    .map(|&serial| (draft.views[agent].profile.hold_id(serial), asker.id())),
            );
        }
        self.losses = Some(choice.losses);
        let gives_up = draft.now.checked_add(settings.patience_with_victims());
        earmarks.remove(asker.id());
        earmarks.insert(Earmark::new(
            Arc::clone(&asker.state.terms),
            Purpose::Eviction { gives_up },
            choice.sites,
        ));
        true
    }

    /// The error says what must happen before it is worth trying again.
    fn save_up(
        &mut self,
        asker: &Asker<'_>,
        queue: QueueIndex,
        draft: &mut Draft<'_>,
    ) -> Result<(), Awaited> {
        if !self
            .requests
            .largest_agent(draft.views)
            .covers(&Extent::of_shape(&asker.shape))
        {
            return Err(Awaited::Agent);
        }
        if !saving_up::is_within_quota(asker, &self.requests.earmarks, draft) {
            return Err(Awaited::Sums);
        }
        // Smaller requests must not keep using up what a larger one waits for.
        if self
            .requests
            .next_to_save
            .is_some_and(|next| next != asker.id())
        {
            return Err(Awaited::Earmark);
        }
        let affordable = saving_up::affordable(asker, &self.requests.earmarks, draft);
        if affordable == 0 && self.requests.last_unaffordable == Some(asker.id()) {
            self.requests.next_to_save = Some(asker.id());
            return Err(Awaited::Earmark);
        }
        if self.is_out_of_effort(draft) {
            self.put_off.push((queue, PutOff::SavingUp));
            return Err(Awaited::Earmark);
        }
        self.effort += draft.views.len();
        let Requests {
            earmarks,
            placer,
            next_to_save,
            last_unaffordable,
            ..
        } = &mut *self.requests;
        let sites = saving_up::nearest(
            asker,
            affordable.max(asker.at_once()),
            earmarks,
            placer,
            draft,
        );
        *next_to_save = (sites.is_some() && affordable == 0).then_some(asker.id());
        *last_unaffordable = *next_to_save;
        let sites = sites.filter(|_| affordable > 0).ok_or(Awaited::Earmark)?;
        let mut ahead = BitSet::default();
        for (index, member) in draft.books.members().iter() {
            if member
                .node
                .zip(asker.member.node)
                .is_some_and(|(theirs, ours)| draft.order.compare(theirs, ours).is_lt())
            {
                ahead.insert(index);
            }
        }
        draft.unfiled.extend(sites.keys());
        let purpose = Purpose::SavingUp {
            ahead,
            is_guaranteed: asker.guarantee(asker.at_once(), draft).is_some(),
            round: self.round,
        };
        earmarks.insert(Earmark::new(Arc::clone(&asker.state.terms), purpose, sites));
        Ok(())
    }
}

/// What the tasks that are being evicted will take from each account.
fn losses_so_far(tasks: impl Iterator<Item = TaskKey>, draft: &Draft<'_>) -> Losses {
    let mut losses = Losses::default();
    for held in tasks.filter_map(|(agent, serial)| draft.views[agent].hold(serial)) {
        for account in draft
            .books
            .accounts()
            .chain(draft.books.members()[held.holder.member.index].account)
        {
            *losses.entry(account).or_default() += &Amounts::of_plain(&held.resources);
        }
    }
    losses
}
