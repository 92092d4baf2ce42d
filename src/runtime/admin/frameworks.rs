//! Frameworks coming, changing and going.

use std::sync::Arc;

use crate::agent::{AgentIndex, AgentState, FrameworkId, MemberId, Offered, RescindCause};
use crate::framework::{FrameworkError, FrameworkSpec, FrameworkState, FrameworkStatus};
use crate::policy::members::Member;
use crate::resources::Role;
use crate::runtime::allocator::{Allocator, Guarded, Locked};
use crate::runtime::ledger::Ledger;
use crate::runtime::reads::Hold;
use crate::runtime::registry::edit_framework;
use crate::runtime::shared::Shared;
use crate::sync::pin;

impl Allocator {
    /// Registers a framework. It may wait for a round.
    ///
    /// Usage that agents have reported under its name counts in its share from now on. It has counted
    /// for quota all along.
    ///
    /// # Errors
    /// If the name is taken, or the description is invalid.
    pub fn add_framework(&self, spec: FrameworkSpec) -> Result<FrameworkId, FrameworkError> {
        let shared = &*self.shared;
        check_framework(shared, &spec)?;
        let Guarded {
            ledger, registry, ..
        } = &mut *self.lock_current("add_framework");
        let id = registry
            .framework_named(shared, &spec.name)
            .ok_or_else(|| FrameworkError::invalid("there are too many frameworks"))?;
        if spec_of(shared, id).is_ok() {
            return Err(FrameworkError::AlreadyRegistered(spec.name.to_string()));
        }
        describe(shared, ledger, id, Some(first_status(&spec)), spec);
        Ok(id)
    }

    /// Replaces a framework's whole description. It may wait for a round.
    ///
    /// Its offers, claims and requests under dropped roles end. Its tasks stay, under those roles too.
    ///
    /// # Errors
    /// If the framework is unknown, the description is invalid, or its name or principal differs.
    pub fn update_framework(
        &self,
        framework: FrameworkId,
        spec: FrameworkSpec,
    ) -> Result<(), FrameworkError> {
        let shared = &*self.shared;
        let mut locked = self.lock_to_redescribe("update_framework", framework, &spec)?;
        describe(shared, &mut locked.ledger, framework, None, spec);
        end_offers_of(
            shared,
            &locked.ledger,
            framework,
            |member| member.wants.is_none(),
            RescindCause::RoleDropped,
        );
        locked.catch_up(shared);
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
        let mut locked = self.lock_to_redescribe("resubscribe_framework", framework, &spec)?;
        end_all_offers(
            shared,
            &mut locked.ledger,
            framework,
            RescindCause::FrameworkDeactivated,
        );
        describe(
            shared,
            &mut locked.ledger,
            framework,
            Some(first_status(&spec)),
            spec,
        );
        locked.catch_up(shared);
        Ok(())
    }

    /// Makes no more offers to a framework. It may wait for a round.
    ///
    /// Its offers, claims, inverse offers and filters end. Its tasks stay, and its requests wait.
    ///
    /// # Errors
    /// If the framework is unknown.
    pub fn deactivate_framework(&self, framework: FrameworkId) -> Result<(), FrameworkError> {
        let shared = &*self.shared;
        let ledger = &mut self.lock_for("deactivate_framework", framework)?.ledger;
        // In this order, a decline that wins against the rescind has its filter cleared too.
        end_all_offers(
            shared,
            ledger,
            framework,
            RescindCause::FrameworkDeactivated,
        );
        edit_framework(shared, ledger, framework, FrameworkState::deactivate);
        Ok(())
    }

    /// Makes offers to a deactivated framework again. It may wait for a round.
    ///
    /// # Errors
    /// If the framework is unknown.
    pub fn activate_framework(&self, framework: FrameworkId) -> Result<(), FrameworkError> {
        let ledger = &mut self.lock_for("activate_framework", framework)?.ledger;
        edit_framework(&self.shared, ledger, framework, |state| {
            state.status = FrameworkStatus::Active
        });
        Ok(())
    }

    /// Forgets a framework, and returns the holds that ended with it. It may wait for a round.
    ///
    /// # Errors
    /// If the framework is unknown.
    pub fn remove_framework(&self, framework: FrameworkId) -> Result<Vec<Hold>, FrameworkError> {
        let shared = &*self.shared;
        let mut locked = self.lock_for("remove_framework", framework)?;
        // Found before the offers end: one may yet be accepted, and leave a task in its place.
        let agents = agents_of(shared, &locked.ledger, framework, |_| true);
        end_all_offers(
            shared,
            &mut locked.ledger,
            framework,
            RescindCause::FrameworkRemoved,
        );
        let mut ended = Vec::new();
        for agent in agents {
            let released = shared.force_agent(agent.0, |agent, _| agent.release_all_of(framework));
            let pin = pin();
            ended.extend(
                released
                    .iter()
                    .filter_map(|(id, held)| Hold::resolve(shared, *id, held, &pin)),
            );
        }
        edit_framework(
            shared,
            &mut locked.ledger,
            framework,
            FrameworkState::remove,
        );
        locked.catch_up(shared);
        let Guarded {
            ledger, registry, ..
        } = &mut *locked;
        registry.retire_if_gone(shared, ledger, framework);
        Ok(ended)
    }

    /// Takes the lock for a call about a framework that must be registered.
    pub(super) fn lock_for(
        &self,
        call: &'static str,
        id: FrameworkId,
    ) -> Result<Locked<'_>, FrameworkError> {
        let locked = self.lock_current(call);
        spec_of(&self.shared, id).map(|_| locked)
    }

    fn lock_to_redescribe(
        &self,
        call: &'static str,
        id: FrameworkId,
        spec: &FrameworkSpec,
    ) -> Result<Locked<'_>, FrameworkError> {
        check_framework(&self.shared, spec)?;
        let (locked, old) = (self.lock_current(call), spec_of(&self.shared, id)?);
        if old.name() != spec.name() || old.principal() != spec.principal() {
            return Err(FrameworkError::invalid(
                "a framework's name and principal cannot change",
            ));
        }
        Ok(locked)
    }
}

/// It compiles the patterns, so call it before taking the lock.
fn check_framework(shared: &Shared, spec: &FrameworkSpec) -> Result<(), FrameworkError> {
    spec.check()?;
    let forbidden = spec.roles().iter().find(|role| !shared.config.allows(role));
    forbidden.map_or(Ok(()), |role| {
        Err(FrameworkError::invalid(format_args!(
            "{role} is not an allowed role"
        )))
    })
}

fn spec_of(shared: &Shared, id: FrameworkId) -> Result<Arc<FrameworkSpec>, FrameworkError> {
    let pin = pin();
    let framework = shared
        .framework(id, &pin)
        .filter(|state| state.is_registered());
    framework
        .and_then(|state| state.spec.clone())
        .ok_or(FrameworkError::Unknown(id))
}

fn first_status(spec: &FrameworkSpec) -> FrameworkStatus {
    if spec.active {
        FrameworkStatus::Active
    } else {
        FrameworkStatus::Deactivated
    }
}

/// Gives a framework a description, and a member in each of its roles.
fn describe(
    shared: &Shared,
    ledger: &mut Ledger,
    id: FrameworkId,
    status: Option<FrameworkStatus>,
    spec: FrameworkSpec,
) {
    let (mut opened, spec): (Vec<(MemberId, &Role)>, _) = (Vec::new(), Arc::new(spec));
    for role in spec.roles() {
        if ledger.books().members().find(id, role).is_none() {
            opened.push((ledger.open_member(id, role), role));
        }
    }
    edit_framework(shared, ledger, id, |state| {
        opened
            .iter()
            .for_each(|&(member, role)| state.add_member(member, role.clone()));
        state.describe(&spec);
        state.status = status.unwrap_or(state.status);
    });
}

/// The agents where those of a framework's members that `matters` picks hold or are offered anything.
/// Only a round or the lock's holder can bring a member to a new agent, so a current ledger misses none.
fn agents_of(
    shared: &Shared,
    ledger: &Ledger,
    id: FrameworkId,
    matters: impl Fn(&Member) -> bool,
) -> Vec<AgentIndex> {
    let (pin, members) = (pin(), ledger.books().members());
    let all = shared
        .framework(id, &pin)
        .into_iter()
        .flat_map(FrameworkState::members)
        .map(|member| member.id.index);
    members.agents_of(all.filter(|&member| matters(&members[member])))
}

fn end_offers_of(
    shared: &Shared,
    ledger: &Ledger,
    id: FrameworkId,
    matters: impl Fn(&Member) -> bool,
    cause: RescindCause,
) {
    let is_doomed = |offer: &Offered| {
        offer.holder.framework == id
            && matters(&ledger.books().members()[offer.holder.member.index])
    };
    for agent in agents_of(shared, ledger, id, &matters) {
        if ledger.views()[agent].offers.iter().any(is_doomed) {
            shared.force_agent(agent.0, |agent, notices| {
                agent.end_offers(is_doomed, cause, notices)
            });
        }
    }
}

/// Ends a framework's offers, claims and inverse offers. If it is removed, its answers to inverse
/// offers are forgotten too.
fn end_all_offers(shared: &Shared, ledger: &mut Ledger, id: FrameworkId, cause: RescindCause) {
    end_offers_of(shared, ledger, id, |_| true, cause);
    let was_asked = |agent: &AgentState| {
        agent
            .profile
            .asked()
            .iter()
            .any(|each| each.framework == id)
    };
    for agent in ledger
        .draining()
        .agents()
        .filter(|agent| shared.agents.load(agent.0, &pin()).is_some_and(was_asked))
    {
        shared.force_agent(agent.0, |agent, notices| {
            agent.end_inverse_offers(|asked| asked.framework == id, cause, notices);
            if cause == RescindCause::FrameworkRemoved {
                agent.forget_inverse_status(id);
            }
        });
    }
}
