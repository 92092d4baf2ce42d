//! Operations that change the total at once: the checks that need the agent, and an operator's way in.

use std::collections::BTreeSet;
use std::time::Instant;

use super::log::Origin;
use super::{
    Action, AgentCapability, AgentState, Applied, Generations, NewFilter, Notice, Offered,
    Operation, OperationError,
};
use crate::resources::Conversion;
use crate::resources::{Resource, Resources, Role};

/// Who asks for an operation.
#[derive(Debug, Clone, Copy)]
pub(super) struct Principal<'a> {
    pub(super) name: Option<&'a str>,
    /// The role of a framework's offers. An operator has none, and may reserve for any.
    pub(super) role: Option<&'a Role>,
    pub(super) may_share: bool,
}

impl Principal<'_> {
    fn check_named(&self, named: Option<&str>, entry: &Resource) -> Result<(), OperationError> {
        match self.name {
            Some(name) if named != Some(name) => Err(OperationError::not_allowed(format!(
                "{entry} must name the caller's principal, {name:?}"
            ))),
            _ => Ok(()),
        }
    }
}

pub(super) fn check_contains(pool: &Resources, wanted: &Resources) -> Result<(), OperationError> {
    if pool.contains(wanted) {
        return Ok(());
    }
    let missing = wanted - pool;
    let names: BTreeSet<String> = missing
        .iter()
        .map(|entry| entry.name().to_owned())
        .collect();
    let of_those_names =
        |bag: &Resources| Box::new(bag.filter(|entry| names.contains(entry.name())));
    Err(OperationError::Missing {
        wanted: of_those_names(wanted),
        available: of_those_names(pool),
        missing,
    })
}

fn without_allocation_role(bag: &Resources) -> Result<Resources, OperationError> {
    if bag.others().any(|entry| entry.allocation_role().is_some()) {
        return Err(OperationError::not_allowed(
            "an operator's resources have no allocation role",
        ));
    }
    Ok(bag.clone())
}

fn volume_id(entry: &Resource) -> Option<(&str, &Role)> {
    Some((entry.disk()?.persistence()?.id(), entry.reservation_role()?))
}

/// Whether `entry` is a volume, and `bag` has one with its id and role.
pub(super) fn has_volume_named_as(bag: &Resources, entry: &Resource) -> bool {
    volume_id(entry).is_some_and(|id| bag.others().any(|each| volume_id(each) == Some(id)))
}

impl AgentState {
    /// Applies an operator's operation to what is free, and takes back the offers that it needs.
    /// Their frameworks refuse them until `refuse_until`, so that the operator can go on.
    pub(crate) fn operate(
        &mut self,
        operation: &Operation,
        (now, refuse_until): (Instant, Option<Instant>),
        log_capacity: Option<usize>,
        generations: impl Generations,
        notices: &mut Vec<Notice>,
    ) -> Result<Applied, OperationError> {
        self.check_condition(operation)?;
        let name = operation.principal.as_deref();
        let principal = Principal {
            name,
            role: None,
            may_share: true,
        };
        let conversion = self.conversion(&operation.action, principal, without_allocation_role)?;
        self.check_log_has_room(log_capacity)?;
        let destroyed = conversion.consumed.shared();
        self.check_unused(&destroyed)?;
        loop {
            let needed = &(&conversion.consumed - &self.free()) + &destroyed;
            let Some(offer) = self.offers_holding(&needed).into_iter().next() else {
                break;
            };
            self.displace(offer.key, notices);
            if let (Some(until), Some(generation)) =
                (refuse_until, generations(offer.holder.into()))
                && !offer.is_requested()
            {
                let filter = NewFilter {
                    holder: offer.holder,
                    generation,
                    now,
                    until,
                };
                self.filters.add(filter, &offer.resources, &generations);
            }
        }
        check_contains(&self.free(), &conversion.consumed)?;
        let number = self.record(
            operation,
            conversion,
            Origin::default(),
            log_capacity.is_some(),
        );
        Ok(self.applied(Some(number)))
    }

    pub(super) fn applied(&self, number: Option<u64>) -> Applied {
        let (version, holds) = (self.version(), Default::default());
        Applied {
            version,
            holds,
            executor: None,
            number,
        }
    }

    pub(super) fn offers_holding(&self, wanted: &Resources) -> Vec<Offered> {
        let offers = self.offers.iter().filter(|offer| !offer.is_claimed());
        offers
            .filter(|offer| offer.resources.overlaps(wanted))
            .cloned()
            .collect()
    }

    pub(super) fn check_condition(&self, operation: &Operation) -> Result<(), OperationError> {
        let Some(&expected) = operation.condition.as_deref() else {
            return Ok(());
        };
        let current = self.published_version();
        if expected != current {
            return Err(OperationError::VersionMoved { expected, current });
        }
        Ok(())
    }

    /// A shared volume is free even while it is held, so destroying it needs this check too.
    pub(super) fn check_unused(&self, shared: &Resources) -> Result<(), OperationError> {
        let mut claims = self.offers.iter().filter(|offer| offer.is_claimed());
        if self.used().overlaps(shared) || claims.any(|claim| claim.resources.overlaps(shared)) {
            return Err(OperationError::VolumeInUse {
                volume: shared.clone(),
            });
        }
        Ok(())
    }

    pub(super) fn require(&self, capability: AgentCapability) -> Result<(), OperationError> {
        if !self.profile.info.has(capability) {
            return Err(OperationError::AgentLacks(capability));
        }
        Ok(())
    }

    /// What `action` consumes and produces, if `by` may do it here. `own` vets allocation roles.
    pub(super) fn conversion(
        &self,
        action: &Action,
        by: Principal<'_>,
        own: impl Fn(&Resources) -> Result<Resources, OperationError>,
    ) -> Result<Conversion, OperationError> {
        let own_entry = |entry: &Resource| {
            let bag = own(&Resources::from_iter([entry.clone()]))?;
            Ok::<_, OperationError>(bag.iter().next().unwrap_or_else(|| entry.clone()))
        };
        let conversion = match action {
            Action::Reserve(reserved) => Conversion::reserve(&own(reserved)?),
            Action::Rereserve { source, target } => {
                Conversion::rereserve(&own(source)?, &own(target)?)
            }
            Action::Unreserve(reserved) => Conversion::unreserve(&own(reserved)?),
            Action::Create(volumes) => Conversion::create(&own(volumes)?),
            Action::Destroy(volumes) => Conversion::destroy(&own(volumes)?),
            Action::GrowVolume { volume, addition } => {
                Conversion::grow(&own_entry(volume)?, &own_entry(addition)?)
            }
            Action::ShrinkVolume { volume, amount } => {
                Conversion::shrink(&own_entry(volume)?, *amount)
            }
            _ => return Err(OperationError::not_allowed("only a framework may do this")),
        }?;
        let mut produced = conversion.produced.others();
        match action {
            Action::Reserve(_) | Action::Rereserve { .. } => {
                produced.try_for_each(|entry| self.check_reservation(entry, by))?;
            }
            Action::Create(_) => produced.try_for_each(|entry| self.check_new_volume(entry, by))?,
            Action::GrowVolume { .. } | Action::ShrinkVolume { .. } => {
                self.require(AgentCapability::ResizeVolume)?;
            }
            _ => {}
        }
        drop(produced);
        Ok(conversion)
    }

    fn check_role_is_supported(&self, entry: &Resource) -> Result<(), OperationError> {
        if entry.reservation_role().is_some_and(Role::is_nested) {
            self.require(AgentCapability::HierarchicalRole)?;
        }
        if entry.is_refined() {
            self.require(AgentCapability::ReservationRefinement)?;
        }
        Ok(())
    }

    fn check_reservation(&self, entry: &Resource, by: Principal<'_>) -> Result<(), OperationError> {
        by.check_named(
            entry.reservations().last().and_then(|top| top.principal()),
            entry,
        )?;
        if let Some(role) = by
            .role
            .filter(|&role| entry.reservation_role() != Some(role))
        {
            let cause = format!("offers for {role} cannot be reserved as {entry}");
            return Err(OperationError::not_allowed(cause));
        }
        self.check_role_is_supported(entry)
    }

    fn check_new_volume(&self, entry: &Resource, by: Principal<'_>) -> Result<(), OperationError> {
        let persistence = entry.disk().and_then(|disk| disk.persistence());
        by.check_named(persistence.and_then(|each| each.principal()), entry)?;
        if entry.is_shared() && !by.may_share {
            let cause = "creating a shared volume needs the capability SHARED_RESOURCES";
            return Err(OperationError::not_allowed(cause));
        }
        if has_volume_named_as(&self.profile.total, entry) {
            let cause = format!("the agent already has a volume with the id and role of {entry}");
            return Err(OperationError::not_allowed(cause));
        }
        self.check_role_is_supported(entry)
    }
}
