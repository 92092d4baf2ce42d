//! A framework's snapshot. Like an agent's it is swapped whole, so suppress and revive need no lock.

use std::collections::HashSet;
use std::sync::Arc;

use super::{FrameworkCapability, FrameworkError, FrameworkSpec};
use crate::agent::{Caller, SeatId};
use crate::{FrameworkId, Role};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// An agent has reported its usage, and it has not registered itself.
    Unknown,
    Active,
    Deactivated,
    Removed,
}

/// A role that the framework subscribes to, or still holds something under.
#[derive(Debug, Clone)]
pub(crate) struct SeatState {
    pub(crate) id: SeatId,
    pub(crate) role: Role,
    pub(crate) subscribed: bool,
    pub(crate) suppressed: bool,
    /// Filters of an earlier generation are dead.
    pub(crate) generation: u64,
}

#[derive(Debug, Clone)]
pub(crate) struct FrameworkState {
    pub(crate) id: FrameworkId,
    pub(crate) name: Arc<str>,
    pub(crate) standing: Standing,
    pub(crate) spec: Option<Arc<FrameworkSpec>>,
    /// In order of id.
    pub(crate) seats: Vec<SeatState>,
    pub(crate) inverse_generation: u64,
}

impl FrameworkState {
    pub(crate) fn unknown(id: FrameworkId, name: Arc<str>) -> Self {
        let (standing, seats) = (Standing::Unknown, Vec::new());
        Self {
            id,
            name,
            standing,
            spec: None,
            seats,
            inverse_generation: 0,
        }
    }

    pub(crate) fn is_registered(&self) -> bool {
        matches!(self.standing, Standing::Active | Standing::Deactivated)
    }

    #[inline]
    pub(crate) fn seat(&self, id: SeatId) -> Option<&SeatState> {
        let at = self.seats.binary_search_by_key(&id, |seat| seat.id).ok()?;
        Some(&self.seats[at])
    }

    pub(crate) fn caller(&self, id: SeatId) -> Option<Caller<'_>> {
        let (seat, spec) = (self.seat(id)?, self.spec.as_ref()?);
        Some(Caller {
            role: &seat.role,
            principal: spec.principal(),
            may_share: spec.has(FrameworkCapability::SharedResources),
            generation: seat.generation,
        })
    }

    pub(crate) fn add_seats(&mut self, seats: &[(SeatId, Role)]) {
        self.seats
            .extend(seats.iter().cloned().map(|(id, role)| SeatState {
                id,
                role,
                subscribed: false,
                suppressed: false,
                generation: 0,
            }));
        self.seats.sort_by_key(|seat| seat.id);
    }

    /// Takes on a description, for whose roles it already has seats.
    pub(crate) fn describe(&mut self, spec: &Arc<FrameworkSpec>) {
        let roles: HashSet<&Role> = spec.roles().iter().collect();
        for seat in &mut self.seats {
            let (subscribed, suppressed) = (
                roles.contains(&seat.role),
                spec.suppressed.contains(&seat.role),
            );
            if subscribed != seat.subscribed || seat.suppressed && !suppressed {
                seat.generation += 1;
            }
            (seat.subscribed, seat.suppressed) = (subscribed, suppressed);
        }
        self.inverse_generation += 1;
        self.spec = Some(Arc::clone(spec));
    }

    pub(crate) fn deactivate(&mut self) {
        self.standing = Standing::Deactivated;
        self.seats.iter_mut().for_each(|seat| seat.generation += 1);
        self.inverse_generation += 1;
    }

    pub(crate) fn remove(&mut self) {
        self.standing = Standing::Removed;
        self.seats
            .iter_mut()
            .for_each(|seat| seat.subscribed = false);
    }

    pub(crate) fn suppress(&mut self, roles: &[Role]) -> Result<(), FrameworkError> {
        self.edit_roles(roles, |seat| seat.suppressed = true)
    }

    pub(crate) fn revive(&mut self, roles: &[Role]) -> Result<(), FrameworkError> {
        self.inverse_generation += 1;
        self.edit_roles(roles, |seat| {
            seat.suppressed = false;
            seat.generation += 1;
        })
    }

    /// No roles means all that it subscribes to.
    fn edit_roles(
        &mut self,
        roles: &[Role],
        edit: impl Fn(&mut SeatState),
    ) -> Result<(), FrameworkError> {
        let mut unseen: HashSet<&Role> = roles.iter().collect();
        let subscribed = self.seats.iter_mut().filter(|seat| seat.subscribed);
        subscribed
            .filter(|seat| roles.is_empty() || unseen.remove(&seat.role))
            .for_each(edit);
        match roles.iter().find(|role| unseen.contains(role)) {
            Some(role) => Err(FrameworkError::NotSubscribed(role.clone())),
            None => Ok(()),
        }
    }
}
