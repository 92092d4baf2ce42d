//! Planned unavailability, and the inverse offers that ask frameworks to leave before it.

use std::time::{Duration, Instant};

use super::{
    AgentId, AgentState, FrameworkId, InverseOfferId, InverseRescind, Notice, OfferError, OfferKey,
    Profile, RescindCause,
};

/// When an agent will be down. Offers carry it, and requests keep clear of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unavailability {
    start_nanos: i64,
    duration: Option<Duration>,
}

impl Unavailability {
    /// From `start_nanos` after the Unix epoch, for `duration` or indefinitely.
    pub fn new(start_nanos: i64, duration: Option<Duration>) -> Self {
        Self {
            start_nanos,
            duration,
        }
    }

    /// Nanoseconds after the Unix epoch.
    pub fn start_nanos(self) -> i64 {
        self.start_nanos
    }

    /// `None` means indefinitely.
    pub fn duration(self) -> Option<Duration> {
        self.duration
    }
}

/// Asks a framework to give back everything that it holds on an agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct InverseOffer {
    /// What to answer with.
    pub id: InverseOfferId,
    /// The framework that is asked to leave.
    pub framework: FrameworkId,
    /// The agent.
    pub agent: AgentId,
    /// When the agent will be down.
    pub unavailability: Unavailability,
}

/// A framework's answer to an inverse offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InverseAnswer {
    /// It can leave in time.
    Accept,
    /// It may not be able to.
    Decline,
}

/// Where one framework stands on an agent's maintenance.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct InverseStatus {
    /// The framework.
    pub framework: FrameworkId,
    /// The inverse offer that it has yet to answer.
    pub outstanding: Option<InverseOfferId>,
    /// Its last answer, and when it gave it.
    pub answer: Option<(InverseAnswer, Instant)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Maintenance {
    unavailability: Unavailability,
    asked: Vec<Asked>,
}

/// A framework that has been sent an inverse offer.
#[derive(Debug, Clone)]
pub(crate) struct Asked {
    pub(crate) framework: FrameworkId,
    /// The outstanding one, with the round and the time that it was made.
    outstanding: Option<(OfferKey, u64, Instant)>,
    answer: Option<(InverseAnswer, Instant)>,
    /// Its filter's generation and end.
    filter: Option<(u64, Instant)>,
}

impl Asked {
    pub(crate) fn outstanding_since(&self) -> Option<Instant> {
        self.outstanding.map(|(_, _, since)| since)
    }
}

impl Maintenance {
    pub(super) fn new(unavailability: Unavailability) -> Box<Self> {
        Box::new(Self {
            unavailability,
            asked: Vec::new(),
        })
    }
}

impl Profile {
    pub(crate) fn unavailability(&self) -> Option<Unavailability> {
        self.maintenance
            .as_ref()
            .map(|planned| planned.unavailability)
    }

    pub(crate) fn asked(&self) -> &[Asked] {
        self.maintenance
            .as_ref()
            .map_or(&[], |planned| &planned.asked)
    }

    pub(crate) fn inverse_statuses(&self) -> impl Iterator<Item = InverseStatus> {
        self.asked().iter().map(|asked| InverseStatus {
            framework: asked.framework,
            outstanding: asked
                .outstanding
                .map(|(key, ..)| InverseOfferId(self.offer_id(key))),
            answer: asked.answer,
        })
    }
}

impl AgentState {
    fn edit_asked(&mut self, edit: impl FnOnce(&mut Vec<Asked>)) {
        if self.profile.maintenance.is_some()
            && let Some(planned) = &mut self.profile_mut().maintenance
        {
            edit(&mut planned.asked);
        }
    }

    pub(crate) fn set_unavailability(
        &mut self,
        unavailability: Option<Unavailability>,
        notices: &mut Vec<Notice>,
    ) {
        if self.profile.unavailability() == unavailability {
            return;
        }
        self.withdraw(RescindCause::AgentChanged, notices);
        self.profile_mut().maintenance = unavailability.map(Maintenance::new);
    }

    pub(super) fn clear_inverse_filters(&mut self) {
        self.edit_asked(|all| all.iter_mut().for_each(|asked| asked.filter = None));
    }

    pub(crate) fn forget_inverse_status(&mut self, framework: FrameworkId) {
        self.edit_asked(|all| all.retain(|asked| asked.framework != framework));
    }

    /// The frameworks that have an offer, a claim or a hold here.
    fn frameworks_present(&self) -> Vec<FrameworkId> {
        let offered = self.offers.iter().map(|offer| offer.holder.framework);
        let running = self.holds().map(|(_, held)| held.holder.framework);
        let mut present: Vec<FrameworkId> = offered.chain(running).collect();
        present.sort_unstable();
        present.dedup();
        present
    }

    /// Makes the inverse offers that are due, and says when the first filter in their way ends.
    /// `generation` gives the inverse-filter generation of a framework, if it is active.
    pub(crate) fn ask_to_leave(
        &mut self,
        (round, now): (u64, Instant),
        generation: impl Fn(FrameworkId) -> Option<u64>,
    ) -> (Vec<InverseOffer>, Option<Instant>) {
        let present = self.frameworks_present();
        let (seq, mut made, mut filter_ends) = (self.seq, Vec::new(), Vec::new());
        self.edit_asked(|all| {
            for framework in present {
                let Some(generation) = generation(framework) else {
                    continue;
                };
                let at = all.iter().position(|asked| asked.framework == framework);
                let asked = match at {
                    Some(at) => &mut all[at],
                    None => all.push_mut(Asked {
                        framework,
                        outstanding: None,
                        answer: None,
                        filter: None,
                    }),
                };
                match asked.filter {
                    Some((set_in, until)) if set_in >= generation && until > now => {
                        filter_ends.push(until);
                    }
                    _ if asked.outstanding.is_some() => {}
                    _ => {
                        let key = OfferKey::new(seq, made.len(), false);
                        asked.outstanding = Some((key, round, now));
                        made.push((key, framework));
                    }
                }
            }
        });
        let offers = made.into_iter().filter_map(|(key, framework)| {
            Some(InverseOffer {
                id: InverseOfferId(self.profile.offer_id(key)),
                framework,
                agent: self.profile.id,
                unavailability: self.profile.unavailability()?,
            })
        });
        (offers.collect(), filter_ends.into_iter().min())
    }

    /// `filter` is the generation and end of the filter that the answer sets.
    pub(crate) fn answer_inverse(
        &mut self,
        (framework, id): (FrameworkId, InverseOfferId),
        answer: (InverseAnswer, Instant),
        filter: Option<(u64, Instant)>,
    ) -> Result<(), OfferError> {
        let at = self
            .profile
            .inverse_statuses()
            .position(|each| each.outstanding == Some(id));
        let at = at.ok_or_else(|| self.judge_absent(id.0, None).without_ending())?;
        if self.profile.asked()[at].framework != framework {
            return Err(OfferError::NotYours(id.0));
        }
        let answer = Some(answer);
        self.edit_asked(|all| {
            all[at] = Asked {
                framework,
                outstanding: None,
                answer,
                filter,
            }
        });
        Ok(())
    }

    pub(crate) fn end_inverse_offers(
        &mut self,
        doomed: impl Fn(&Asked) -> bool,
        cause: RescindCause,
        notices: &mut Vec<Notice>,
    ) {
        let mut ended = Vec::new();
        self.edit_asked(|all| {
            for asked in all.iter_mut().filter(|asked| doomed(asked)) {
                ended.extend(
                    asked
                        .outstanding
                        .take()
                        .map(|offer| (offer, asked.framework)),
                );
            }
        });
        notices.extend(ended.into_iter().map(|((key, round, _), framework)| {
            let offer = InverseOfferId(self.profile.offer_id(key));
            let (agent, version) = (self.profile.id, self.version());
            let rescind = InverseRescind {
                offer,
                framework,
                agent,
                version,
                cause,
            };
            Notice::InverseRescind { round, rescind }
        }));
    }
}
