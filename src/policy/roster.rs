//! Every framework's place in every role, as the planner reads it. A round does not change it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;

use super::constraints::excluding;
use super::framework::Capabilities;
use super::gates::{Gates, lacking, reserved_for_other};
use super::standing::SeatState;
use super::{AgentView, Constraint, FrameworkSpec, FrameworkState, Minimum, Standing};
use crate::agent::{Holder, SeatId};
use crate::{FrameworkId, Resources, Role};

#[derive(Debug, Clone)]
pub(crate) struct Seat {
    pub(crate) holder: Holder,
    pub(crate) role: Role,
    pub(crate) generation: u64,
    /// Its node in the role tree. The seat of a framework that has not registered has none.
    pub(crate) node: Option<u32>,
    /// The nearest quota account at or above its role.
    pub(super) account: Option<u32>,
    pub(super) stopped_by: Gates,
    pub(super) capabilities: Capabilities,
    pub(super) minimum: Arc<Minimum>,
    constraints: Option<Arc<[Vec<Constraint>]>>,
    pub(crate) listed: bool,
    pub(crate) subscribed: bool,
    spec: Option<Arc<FrameworkSpec>>,
}

/// Why a framework will not take a bag.
#[derive(Debug, Clone, Copy)]
pub(super) enum Unwanted {
    TooSmall,
    Filtered(Instant),
}

impl Seat {
    #[inline]
    pub(super) fn slot(&self) -> usize {
        self.holder.seat.slot as usize
    }

    #[inline]
    pub(super) fn failed_constraint(&self, agent: &AgentView) -> Option<&Constraint> {
        excluding(self.constraints.as_ref()?, &agent.profile.info)
    }

    #[inline]
    pub(super) fn may_use(&self, agent: &AgentView) -> bool {
        !self.stopped_by.meet(agent.gates) && self.failed_constraint(agent).is_none()
    }

    /// The part of `free` that it may be offered.
    #[inline]
    pub(super) fn view(&self, free: &Resources) -> Resources {
        free.filter_uncommon(|entry| {
            reserved_for_other(entry, &self.role).is_none()
                && lacking(entry, self.capabilities).is_none()
        })
    }

    #[inline]
    pub(super) fn wants(
        &self,
        bag: &Resources,
        agent: &AgentView,
        now: Instant,
    ) -> Result<(), Unwanted> {
        if !self.minimum.is_met_by(bag) {
            return Err(Unwanted::TooSmall);
        }
        let blocked = agent.filters.blocks(self.holder, self.generation, bag, now);
        blocked.map_or(Ok(()), |until| Err(Unwanted::Filtered(until)))
    }
}

#[derive(Debug)]
pub(crate) struct Roster {
    seats: Vec<Seat>,
    vacant: Vec<u32>,
    by_role: HashMap<(FrameworkId, Role), SeatId>,
    default_minimum: Arc<Minimum>,
    /// The distinct minimums of listed seats, and how many seats have each.
    minimums: Vec<(Arc<Minimum>, usize)>,
    /// Seats that may want what they did not when the parked agents were last visited.
    pub(crate) retry: BTreeSet<u32>,
}

impl Roster {
    pub(crate) fn new(default_minimum: Minimum) -> Self {
        Self {
            seats: Vec::new(),
            vacant: Vec::new(),
            by_role: HashMap::default(),
            default_minimum: Arc::new(default_minimum),
            minimums: Vec::new(),
            retry: BTreeSet::new(),
        }
    }

    #[inline]
    pub(crate) fn seat(&self, slot: u32) -> &Seat {
        &self.seats[slot as usize]
    }

    pub(super) fn seat_mut(&mut self, slot: u32) -> &mut Seat {
        &mut self.seats[slot as usize]
    }

    /// The seats that are in the role tree.
    pub(super) fn members_mut(&mut self) -> impl Iterator<Item = &mut Seat> {
        self.seats.iter_mut().filter(|seat| seat.node.is_some())
    }

    /// The members of a role and of its subroles, in order of slot.
    pub(crate) fn seats_within(&self, role: &Role) -> Vec<u32> {
        let within = self
            .seats
            .iter()
            .filter(|seat| seat.node.is_some() && seat.role.is_within(role));
        within.map(|seat| seat.holder.seat.slot).collect()
    }

    pub(crate) fn find(&self, framework: FrameworkId, role: &Role) -> Option<SeatId> {
        self.by_role.get(&(framework, role.clone())).copied()
    }

    pub(crate) fn open(&mut self, framework: FrameworkId, role: &Role) -> SeatId {
        let id = match self.vacant.pop() {
            Some(slot) => SeatId {
                slot,
                tenancy: self.seat(slot).holder.seat.tenancy.wrapping_add(1),
            },
            None => SeatId {
                slot: self.seats.len() as u32,
                tenancy: 0,
            },
        };
        let seat = Seat {
            holder: Holder {
                framework,
                seat: id,
            },
            role: role.clone(),
            generation: 0,
            node: None,
            account: None,
            stopped_by: Gates::CLOSED,
            capabilities: Capabilities::default(),
            minimum: Arc::clone(&self.default_minimum),
            constraints: None,
            listed: false,
            subscribed: false,
            spec: None,
        };
        match self.seats.get_mut(id.slot as usize) {
            Some(vacated) => *vacated = seat,
            None => self.seats.push(seat),
        }
        self.by_role.insert((framework, role.clone()), id);
        id
    }

    /// Frees a seat that is unlisted and holds nothing.
    pub(crate) fn close(&mut self, slot: u32) {
        let seat = &mut self.seats[slot as usize];
        (seat.node, seat.spec, seat.constraints) = (None, None, None);
        self.by_role
            .remove(&(seat.holder.framework, seat.role.clone()));
        self.vacant.push(slot);
    }

    /// Brings a seat in line with its framework's snapshot.
    pub(super) fn update(&mut self, framework: &FrameworkState, state: &SeatState) {
        let Some(spec) = &framework.spec else { return };
        let slot = state.id.slot;
        self.count_minimum(slot, false);
        let seat = &mut self.seats[slot as usize];
        let redescribed = !seat.spec.as_ref().is_some_and(|old| Arc::ptr_eq(old, spec));
        if redescribed {
            let minimum = spec
                .minimums
                .get(&seat.role)
                .unwrap_or(&self.default_minimum);
            seat.minimum = Arc::clone(minimum);
            seat.constraints = spec.constraints.get(&seat.role).cloned();
            seat.capabilities = spec.capabilities;
            seat.stopped_by = Gates::stopping(spec.capabilities, &seat.role);
            seat.spec = Some(Arc::clone(spec));
        }
        let listed =
            framework.standing == Standing::Active && state.subscribed && !state.suppressed;
        if !listed {
            self.retry.remove(&slot);
        } else if redescribed || !seat.listed || seat.generation != state.generation {
            self.retry.insert(slot);
        }
        (seat.listed, seat.subscribed, seat.generation) =
            (listed, state.subscribed, state.generation);
        self.count_minimum(slot, true);
    }

    fn count_minimum(&mut self, slot: u32, comes: bool) {
        let seat = &self.seats[slot as usize];
        if !seat.listed {
            return;
        }
        match self
            .minimums
            .iter()
            .position(|(each, _)| *each == seat.minimum)
        {
            None => self.minimums.push((Arc::clone(&seat.minimum), 1)),
            Some(at) if comes => self.minimums[at].1 += 1,
            Some(at) if self.minimums[at].1 > 1 => self.minimums[at].1 -= 1,
            Some(at) => drop(self.minimums.swap_remove(at)),
        }
    }

    /// Whether `bag` is large enough for any listed framework.
    #[inline]
    pub(super) fn is_enough_for_anyone(&self, bag: &Resources) -> bool {
        self.minimums
            .iter()
            .any(|(minimum, _)| minimum.is_met_by(bag))
    }
}
