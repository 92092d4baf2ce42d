//! Finding room for a request in what is free, and in open offers that have gone unanswered.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::asker::Asker;
use super::backlog::{ShapeIndex, place};
use super::earmarks::Earmarks;
use super::full::Full;
use super::gangs::Groups;
use crate::agent::{AgentIndex, Offered};
use crate::policy::draft::Draft;
use crate::policy::earlier;
use crate::policy::placement::{Extent, Placement, Placer, Room};
use crate::resources::Amounts;

/// Where a search looks, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Source {
    OwnEarmark,
    Reserved,
    Unreserved,
    /// The earmarks of requests that are behind this one.
    OtherEarmarks,
    Unanswered,
}

const SOURCES: [Source; 5] = [
    Source::OwnEarmark,
    Source::Reserved,
    Source::Unreserved,
    Source::OtherEarmarks,
    Source::Unanswered,
];

/// The copies that a request can be granted now.
pub(super) type Copies = SmallVec<[(AgentIndex, Room); 1]>;

/// What a search that failed has learnt.
#[derive(Debug, Default)]
pub(super) struct NoFit {
    /// Quota stands in the way, whether or not there is room.
    pub(super) is_over_quota: bool,
    /// The agents where some of a gang's copies fit, and how many fit together.
    pub(super) partly: Vec<AgentIndex>,
    pub(super) fitting: u32,
    /// How many more copies would fit in open offers that are too young to take, and when the first
    /// of those is old enough.
    pub(super) soon: u32,
    pub(super) soon_at: Option<Instant>,
    /// It would fit in the open offers of a member that is ahead.
    pub(super) is_behind_an_offer: bool,
}

/// One request's search.
pub(super) struct Search<'s, 'a> {
    pub(super) asker: &'s Asker<'a>,
    pub(super) draft: &'s Draft<'a>,
    pub(super) earmarks: &'s Earmarks,
    pub(super) placer: &'s mut Placer,
    /// The shapes that this round has found to fit in nothing unreserved.
    pub(super) full: &'s mut HashMap<ShapeIndex, Full>,
    /// How long an open offer must have gone unanswered.
    pub(super) patience: Duration,
    pub(super) ignores_quota: bool,
    pub(super) no_fit: NoFit,
}

impl Search<'_, '_> {
    /// Room for one copy, or for all of a gang.
    pub(super) fn run(mut self) -> Result<Copies, NoFit> {
        let (asker, draft, earmarks) = (self.asker, self.draft, self.earmarks);
        let ignores_quota = self.ignores_quota || draft.books.accounts().is_empty();
        let allows = |plain: &Amounts| ignores_quota || asker.may_have(plain, earmarks, draft);
        let (shape, role, count) = (&*asker.shape, &asker.member.role, asker.at_once());
        // Reservations are charged to quota whether or not they are used, so a copy made of them may still do.
        self.no_fit.is_over_quota = !allows(&if count == 1 {
            shape.plain()
        } else {
            shape.plain().times(count)
        });
        // The index does not show those that its own earmark keeps.
        let may_have_reservations =
            || self.placer.has_reservations(shape, role) || earmarks.get(asker.id()).is_some();
        if self.no_fit.is_over_quota && !may_have_reservations() {
            return Err(self.no_fit);
        }
        if !asker.request().is_gang() {
            let (is_over_quota, sources) = (self.no_fit.is_over_quota, &SOURCES[..]);
            let found = sources[..if is_over_quota { 2 } else { sources.len() }]
                .iter()
                .try_for_each(|&source| {
                    self.read(source, |agent, mut room, device| {
                        let copy = shape
                            .carve(&mut room, role, device)
                            .filter(|copy| !is_over_quota || allows(&Amounts::of_plain(&copy.bag)));
                        copy.map_or(Continue(()), |copy| Break(smallvec![(agent, copy)]))
                    })
                });
            return found.break_value().ok_or(self.no_fit);
        }
        let Some(copies) = self.gather() else {
            return Err(self.no_fit);
        };
        let mut plain = Amounts::default();
        copies
            .iter()
            .for_each(|(_, copy)| plain += &Amounts::of_plain(&copy.bag));
        if allows(&plain) {
            Ok(copies)
        } else {
            Err(self.no_fit)
        }
    }

    /// Goes through the agents in order until some that go together have room for the whole gang.
    fn gather(&mut self) -> Option<Copies> {
        let (asker, views) = (self.asker, self.draft.views);
        let (request, role, count) = (asker.request(), &asker.member.role, asker.at_once());
        let spread = self.placer.placement() == Placement::Spread;
        let (mut groups, mut rooms) = (Groups::default(), HashMap::default());
        for source in SOURCES {
            let _ = self.read(source, |agent, room, _| {
                let copies = asker.shape.copies_in(&room, role);
                let Some(group) = groups
                    .of(request, &views[agent])
                    .filter(|group| copies > group.copies_on(agent))
                else {
                    return Continue(());
                };
                group.raise(request, &views[agent], copies);
                rooms.insert(agent, room);
                let gathered = if spread && source == Source::Unreserved {
                    group.agents.len() as u32
                } else {
                    group.copies
                };
                if gathered >= count {
                    Break(())
                } else {
                    Continue(())
                }
            });
            if let Some(group) = groups.best(count).filter(|group| group.copies >= count) {
                let carve = |agent| {
                    Some((
                        agent,
                        asker.shape.carve(rooms.get_mut(&agent)?, role, None)?,
                    ))
                };
                return group
                    .share_out(count, spread)
                    .into_iter()
                    .map(carve)
                    .collect();
            }
        }
        self.no_fit.fitting = groups.best(count).map_or(0, |group| group.copies);
        self.no_fit.partly = groups.agents().collect();
        None
    }

    /// Visits the agents of one source where a copy fits, each with the room that the request sees
    /// there, and perhaps a device.
    fn read<T>(
        &mut self,
        source: Source,
        mut visit: impl FnMut(AgentIndex, Room, Option<u8>) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let (asker, draft, earmarks) = (self.asker, self.draft, self.earmarks);
        let (shape, role, mut has_fitted) = (&*asker.shape, &asker.member.role, false);
        let mut try_agent = |agent: AgentIndex, device| {
            let room = asker
                .may_use(&draft.views[agent], draft.now)
                .then(|| asker.room(agent, earmarks, draft));
            let Some(room) = room.filter(|room| shape.fits(room, role)) else {
                return Continue(());
            };
            has_fitted = true;
            visit(agent, room, device)
        };
        match source {
            Source::OwnEarmark => {
                let mut sites = earmarks
                    .get(asker.id())
                    .into_iter()
                    .flat_map(|own| &own.sites);
                sites.try_for_each(|(&agent, site)| {
                    if site.copies.is_empty() {
                        Continue(())
                    } else {
                        try_agent(agent, None)
                    }
                })
            }
            Source::Reserved => self.placer.search_reserved(shape, role, |agent| {
                if shape.would_spend_a_reservation(&draft.room(agent), role) {
                    try_agent(agent, None)
                } else {
                    Continue(())
                }
            }),
            Source::Unreserved if self.full.contains_key(&asker.shape_index) => Continue(()),
            Source::Unreserved => {
                if self.placer.placement() == Placement::LeastStranded && !asker.request().is_gang()
                {
                    self.placer.search_least_stranded(shape, &mut try_agent)?;
                }
                self.placer
                    .search(shape, draft.views, |agent| try_agent(agent, None))?;
                if !has_fitted && !asker.state.was_declined() {
                    self.full.insert(
                        asker.shape_index,
                        Full::of(&Extent::of_shape(shape), self.placer, earmarks, draft),
                    );
                }
                Continue(())
            }
            Source::OtherEarmarks
                if self.full.get(&asker.shape_index).is_some_and(|full| {
                    !full.may_yield_to(asker.member, place(asker.request(), asker.id()))
                }) =>
            {
                Continue(())
            }
            Source::OtherEarmarks => {
                let all = || {
                    earmarks
                        .iter()
                        .filter(|each| each.is_saving_up())
                        .map(|each| each.id())
                        .collect()
                };
                let with_room: Vec<_> = self
                    .full
                    .get(&asker.shape_index)
                    .map_or_else(all, |full| full.earmarks.clone());
                let yielding = with_room
                    .into_iter()
                    .filter_map(|id| earmarks.get(id))
                    .filter(|earmark| !asker.is_bound_by(earmark, earmarks, draft));
                yielding
                    .flat_map(|earmark| earmark.sites.keys())
                    .try_for_each(|&agent| try_agent(agent, None))
            }
            Source::Unanswered => self.read_unanswered(visit),
        }
    }

    fn read_unanswered<T>(
        &mut self,
        mut visit: impl FnMut(AgentIndex, Room, Option<u8>) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let Self {
            asker,
            draft,
            earmarks,
            patience,
            ..
        } = *self;
        let (shape, role, no_fit) = (&*asker.shape, &asker.member.role, &mut self.no_fit);
        let due = |offer: &Offered| {
            offer
                .since
                .checked_add(patience)
                .filter(|&due| due > draft.now)
        };
        let found = self
            .placer
            .search_offered(&Extent::of_shape(shape), |agent| {
                let view = &draft.views[agent];
                if !asker.may_use(view, draft.now) {
                    return Continue(());
                }
                let offers = asker.takeable(agent, draft);
                let room = asker.room_with(
                    agent,
                    offers.iter().copied().filter(|offer| due(offer).is_none()),
                    earmarks,
                    draft,
                );
                let now = shape.copies_in(&room, role);
                let later = shape.copies_in(
                    &asker.room_with(agent, offers.iter().copied(), earmarks, draft),
                    role,
                );
                if now > 0 {
                    visit(agent, room, None).map_break(Some)?;
                }
                no_fit.is_behind_an_offer |= offers.len() < view.open_offers().count();
                if later > now {
                    no_fit.soon = no_fit.soon.saturating_add(later - now);
                    no_fit.soon_at =
                        earlier(no_fit.soon_at, offers.iter().find_map(|offer| due(offer)));
                }
                // The agents that come later have only younger offers.
                let is_young = view.open_offers().all(|offer| due(offer).is_some());
                if is_young && no_fit.soon >= asker.at_once() {
                    Break(None)
                } else {
                    Continue(())
                }
            });
        found.break_value().flatten().map_or(Continue(()), Break)
    }
}
