//! Frameworks coming, changing and going.

use std::sync::Arc;

use super::allocator::Shared;
use super::ledger::{Ledger, Locked};
use super::{Allocator, Hold};
use crate::agent::Holder;
use crate::policy::{FrameworkState, Standing};
use crate::sync::pin;
use crate::{FrameworkError, FrameworkId, FrameworkSpec, RescindCause, Role};

impl Allocator {
    /// Registers a framework. It may wait for a round.
    ///
    /// Usage that agents have reported under its name counts in its share from now on.
    ///
    /// # Errors
    /// If the name is taken, or the description is invalid.
    pub fn add_framework(&self, spec: FrameworkSpec) -> Result<FrameworkId, FrameworkError> {
        let shared = &*self.shared;
        shared.check_framework(&spec)?;
        let mut ledger = shared.lock_current();
        let id = ledger.framework_named(shared, &spec.name);
        let id = id.ok_or_else(|| FrameworkError::invalid("there are too many frameworks"))?;
        if shared.spec_of(id).is_ok() {
            return Err(FrameworkError::AlreadyRegistered(spec.name.to_string()));
        }
        let standing = if spec.active {
            Standing::Active
        } else {
            Standing::Deactivated
        };
        ledger.describe(shared, id, spec, Some(standing));
        ledger.book_earlier_usage(shared, id);
        Ok(id)
    }

    /// Replaces a framework's whole description. It may wait for a round.
    ///
    /// Its offers and claims under dropped roles end. Its tasks stay, under those roles too.
    ///
    /// # Errors
    /// If the framework is unknown, the description is invalid, or its name or principal differs.
    pub fn update_framework(
        &self,
        framework: FrameworkId,
        spec: FrameworkSpec,
    ) -> Result<(), FrameworkError> {
        let shared = &*self.shared;
        let mut ledger = shared.lock_to_redescribe(framework, &spec)?;
        ledger.describe(shared, framework, spec, None);
        let dropped =
            |ledger: &Ledger, holder: Holder| !ledger.roster.seat(holder.seat.slot).subscribed;
        ledger.end_offers_of(shared, framework, dropped, RescindCause::RoleDropped);
        ledger.settle(shared);
        Ok(())
    }

    /// Takes a new connection of a registered framework. It may wait for a round.
    ///
    /// All its offers, claims and inverse offers end, since they went to the old one. Then it is
    /// updated, and is active unless `spec` says otherwise. Its tasks stay.
    ///
    /// # Errors
    /// As [`Self::update_framework`].
    pub fn resubscribe_framework(
        &self,
        framework: FrameworkId,
        spec: FrameworkSpec,
    ) -> Result<(), FrameworkError> {
        let shared = &*self.shared;
        let mut ledger = shared.lock_to_redescribe(framework, &spec)?;
        ledger.withdraw(shared, framework, RescindCause::FrameworkDeactivated);
        let standing = if spec.active {
            Standing::Active
        } else {
            Standing::Deactivated
        };
        ledger.describe(shared, framework, spec, Some(standing));
        ledger.settle(shared);
        Ok(())
    }

    /// Makes no more offers to a framework. It may wait for a round.
    ///
    /// Its offers, claims, inverse offers and filters end. Its tasks stay.
    ///
    /// # Errors
    /// If the framework is unknown.
    pub fn deactivate_framework(&self, framework: FrameworkId) -> Result<(), FrameworkError> {
        let shared = &*self.shared;
        let mut ledger = shared.lock_for(framework)?;
        // In this order, a decline that wins against the rescind has its filter cleared too.
        ledger.withdraw(shared, framework, RescindCause::FrameworkDeactivated);
        ledger.edit_framework(shared, framework, FrameworkState::deactivate);
        Ok(())
    }

    /// Makes offers to a deactivated framework again. It may wait for a round.
    ///
    /// # Errors
    /// If the framework is unknown.
    pub fn activate_framework(&self, framework: FrameworkId) -> Result<(), FrameworkError> {
        let mut ledger = self.shared.lock_for(framework)?;
        ledger.edit_framework(&self.shared, framework, |state| {
            state.standing = Standing::Active
        });
        Ok(())
    }

    /// Forgets a framework, and returns the holds that ended with it. It may wait for a round.
    ///
    /// # Errors
    /// If the framework is unknown.
    pub fn remove_framework(&self, framework: FrameworkId) -> Result<Vec<Hold>, FrameworkError> {
        let shared = &*self.shared;
        let mut ledger = shared.lock_for(framework)?;
        // Found before the offers end: one may yet be accepted, and leave a task in its place.
        let agents = ledger.agents_of(shared, framework, |_, _| true, true);
        ledger.withdraw(shared, framework, RescindCause::FrameworkRemoved);
        let mut ended = Vec::new();
        for slot in agents {
            let released = shared.force_agent(slot, |agent, _| agent.release_all_of(framework));
            let pin = pin();
            ended.extend(
                released
                    .iter()
                    .filter_map(|(id, held)| shared.resolve(*id, held, &pin)),
            );
        }
        ledger.edit_framework(shared, framework, FrameworkState::remove);
        ledger.settle(shared);
        ledger.retire_if_gone(shared, framework);
        Ok(ended)
    }

    /// Stops offers under these roles, or under all if none is given. Lock-free.
    ///
    /// Outstanding offers stay, and a round that is running may still make more.
    ///
    /// # Errors
    /// If the framework is unknown, or does not subscribe to one of the roles.
    pub fn suppress(&self, framework: FrameworkId, roles: &[Role]) -> Result<(), FrameworkError> {
        self.shared
            .call_framework(framework, |state| state.suppress(roles))
    }

    /// Resumes offers under these roles, or under all if none is given, and clears their filters
    /// and all the framework's inverse-offer filters. Lock-free.
    ///
    /// # Errors
    /// As [`Self::suppress`].
    pub fn revive(&self, framework: FrameworkId, roles: &[Role]) -> Result<(), FrameworkError> {
        self.shared
            .call_framework(framework, |state| state.revive(roles))
    }
}

impl Shared {
    fn call_framework(
        &self,
        id: FrameworkId,
        edit: impl Fn(&mut FrameworkState) -> Result<(), FrameworkError>,
    ) -> Result<(), FrameworkError> {
        let unknown = || Err(FrameworkError::Unknown(id));
        let registered = |state: &mut FrameworkState| {
            if state.is_registered() {
                edit(state)
            } else {
                unknown()
            }
        };
        self.swap_framework(id, registered)
            .unwrap_or_else(unknown)?;
        self.frameworks.mark_dirty(id.slot);
        self.stream.driver.notify();
        Ok(())
    }

    fn check_framework(&self, spec: &FrameworkSpec) -> Result<(), FrameworkError> {
        spec.check()?;
        match spec.roles().iter().find(|role| !self.config.allows(role)) {
            Some(role) => Err(FrameworkError::invalid(format!(
                "{role} is not an allowed role"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn spec_of(&self, id: FrameworkId) -> Result<Arc<FrameworkSpec>, FrameworkError> {
        let pin = pin();
        let framework = self
            .framework(id, &pin)
            .filter(|state| state.is_registered());
        framework
            .and_then(|state| state.spec.clone())
            .ok_or(FrameworkError::Unknown(id))
    }

    pub(super) fn lock_for(&self, id: FrameworkId) -> Result<Locked<'_>, FrameworkError> {
        let ledger = self.lock_current();
        self.spec_of(id).map(|_| ledger)
    }

    fn lock_to_redescribe(
        &self,
        id: FrameworkId,
        spec: &FrameworkSpec,
    ) -> Result<Locked<'_>, FrameworkError> {
        self.check_framework(spec)?;
        let (ledger, old) = (self.lock_current(), self.spec_of(id)?);
        if old.name() != spec.name() || old.principal() != spec.principal() {
            return Err(FrameworkError::invalid(
                "a framework's name and principal cannot change",
            ));
        }
        Ok(ledger)
    }
}

impl Ledger {
    fn describe(
        &mut self,
        shared: &Shared,
        id: FrameworkId,
        spec: FrameworkSpec,
        standing: Option<Standing>,
    ) {
        let (opened, spec) = (self.open_seats(id, spec.roles()), Arc::new(spec));
        self.edit_framework(shared, id, |state| {
            state.add_seats(&opened);
            state.describe(&spec);
            state.standing = standing.unwrap_or(state.standing);
        });
    }

    /// Takes in the swaps that this call has made, and closes the seats that they emptied.
    fn settle(&mut self, shared: &Shared) {
        self.fold(shared);
        self.close_idle_seats(shared);
    }

    /// The agents where seats of the framework that `matters` picks have offers, or holds too.
    ///
    /// This walks all views. An index would cost every offer a hash insert and removal instead.
    fn agents_of(
        &self,
        shared: &Shared,
        id: FrameworkId,
        matters: impl Fn(&Self, Holder) -> bool,
        with_holds: bool,
    ) -> Vec<u32> {
        let mut seats: Vec<u32> = {
            let pin = pin();
            let seats = shared
                .framework(id, &pin)
                .into_iter()
                .flat_map(|state| &state.seats);
            seats.map(|seat| seat.id.slot).collect()
        };
        seats.retain(|&slot| {
            self.tally.holds_anything(slot) && matters(self, self.roster.seat(slot).holder)
        });
        if seats.is_empty() {
            return Vec::new();
        }
        self.agents_where(|view| {
            view.offers
                .iter()
                .any(|offer| seats.binary_search(&offer.seat).is_ok())
                || with_holds && view.holds().any(|held| held.holder.framework == id)
        })
    }

    fn end_offers_of(
        &self,
        shared: &Shared,
        id: FrameworkId,
        doomed: impl Fn(&Self, Holder) -> bool,
        cause: RescindCause,
    ) {
        for slot in self.agents_of(shared, id, &doomed, false) {
            shared.force_agent(slot, |agent, notices| {
                agent.end_offers(
                    |each| each.holder.framework == id && doomed(self, each.holder),
                    cause,
                    notices,
                );
            });
        }
    }

    /// Ends all of a framework's offers, claims and inverse offers.
    fn withdraw(&self, shared: &Shared, id: FrameworkId, cause: RescindCause) {
        self.end_offers_of(shared, id, |_, _| true, cause);
        self.draining.withdraw(shared, id, cause);
    }
}
