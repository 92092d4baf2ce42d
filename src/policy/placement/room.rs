//! Resources on one agent, together with the GPUs that they lie on.

use crate::agent::gpus::{self, WHOLE};
use crate::agent::{DeviceAmounts, Held, Offered};
use crate::policy::views::AgentView;
use crate::resources::{Resource, Resources, Scalar};

/// Some of an agent: what is free there, or what a task has or a copy needs.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Room {
    pub(crate) bag: Resources,
    /// Empty unless the agent shares its GPUs.
    pub(crate) gpus: DeviceAmounts,
}

impl Room {
    #[inline]
    pub(crate) fn free_on(agent: &AgentView) -> Self {
        let gpus = agent
            .shares_gpus
            .then(|| agent.free_gpus.as_deref().cloned())
            .flatten()
            .unwrap_or_default();
        Self {
            bag: agent.free.clone(),
            gpus,
        }
    }

    /// What would be free if nothing ran there.
    pub(crate) fn all_of(agent: &AgentView) -> Self {
        let bag = agent.profile.total.clone();
        let devices = if agent.shares_gpus {
            gpus::device_count(&bag)
        } else {
            0
        };
        Self {
            bag,
            gpus: DeviceAmounts::untouched(devices),
        }
    }

    /// What would be free if its open offers came back.
    pub(crate) fn with_open_offers(agent: &AgentView) -> Self {
        let mut room = Self::free_on(agent);
        agent
            .open_offers()
            .for_each(|offer| room.give_back(&Self::of_offer(offer)));
        room
    }

    pub(crate) fn of_offer(offer: &Offered) -> Self {
        let gpus = offer
            .contents
            .as_ref()
            .map(|contents| contents.gpus.clone());
        Self {
            bag: offer.resources.unshared(),
            gpus: gpus.unwrap_or_default(),
        }
    }

    pub(crate) fn of_hold(held: &Held) -> Self {
        let mut gpus = DeviceAmounts::default();
        gpus.add(held.devices, &held.resources);
        Self {
            bag: held.resources.unshared(),
            gpus,
        }
    }

    #[inline]
    pub(crate) fn has_devices(&self) -> bool {
        !self.gpus.as_slice().is_empty()
    }

    /// Adds up two things that are held or needed.
    pub(crate) fn join(&mut self, other: &Self) {
        self.bag += &other.bag;
        self.gpus.join(&other.gpus);
    }

    /// Adds to what is free. A device that the agent has lost does not come back.
    pub(crate) fn give_back(&mut self, freed: &Self) {
        self.bag += &freed.bag;
        self.gpus.give_back(&freed.gpus);
    }

    /// Gives back what a hold has.
    #[inline]
    pub(crate) fn give_back_hold(&mut self, held: &Held) {
        match held.resources.is_inline() && !self.has_devices() {
            true => self.bag += &held.resources,
            false => self.give_back(&Self::of_hold(held)),
        }
    }

    /// It stops at zero.
    pub(crate) fn subtract(&mut self, taken: &Self) {
        self.bag -= &taken.bag;
        self.gpus.subtract(&taken.gpus);
    }

    /// The part of it that `free` lacks.
    pub(crate) fn missing_from(&self, free: &Self) -> Self {
        let mut missing = self.clone();
        missing.subtract(free);
        missing
    }

    /// The part of it that `other` has too.
    pub(crate) fn within(&self, other: &Self) -> Self {
        self.missing_from(&self.missing_from(other))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.bag.is_empty() && self.gpus.as_slice().iter().all(|&amount| amount == 0)
    }

    /// Cuts the GPUs of an open offer's `bag` to whole devices that are untouched here.
    pub(crate) fn keep_whole_gpus(&self, bag: &mut Resources) {
        let whole = i64::from(WHOLE);
        let mut untouched = self.gpus.whole_count() as i64 * whole;
        let mut keep = |millis: i64| {
            let kept = (millis - millis % whole).min(untouched);
            untouched -= kept;
            kept
        };
        let is_on_devices = |entry: &Resource| entry.name() == "gpus" && !entry.is_revocable();
        let others = bag.others().filter(|entry| is_on_devices(entry));
        let kept = others.filter_map(|entry| {
            Some(entry.with_amount(Scalar::from_millis(keep(entry.scalar()?.millis()))))
        });
        let kept: Resources = kept.collect();
        let [cpus, mem, disk, unreserved] = bag.inline_scalars();
        *bag = &bag.filter_others(|entry| !is_on_devices(entry)) + &kept;
        bag.set_inline_scalars([cpus, mem, disk, keep(unreserved)]);
    }
}
