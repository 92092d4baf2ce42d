//! GPUs by device, on an agent that shares them.
//!
//! Bags still count GPUs as one scalar, and quota and shares read only that. Beside it, each offer
//! and hold names its devices: one for a part of a GPU, and untouched ones for whole GPUs. An offer
//! is made only if its devices have room, and a launch stays within its offer's, so no device is
//! ever over 100%.

use smallvec::{SmallVec, smallvec};

use super::{AgentError, Usage};
use crate::index::ones;
use crate::limits::MAX_SHARED_GPUS;
use crate::resources::Resources;

/// One whole device, in thousandths.
pub(crate) const WHOLE: u16 = 1000;

pub(super) const NOT_SHARED: &str = "devices are named, but the agent does not share its GPUs";

/// The thousandths of a GPU in a bag that lie on devices. Revocable ones are an estimate, and do not.
#[inline]
pub(crate) fn on_devices(bag: &Resources) -> i64 {
    let others = bag
        .others()
        .filter(|entry| entry.name() == "gpus" && !entry.is_revocable());
    let others = others.filter_map(|entry| entry.scalar());
    others.fold(bag.inline_scalars()[3], |sum, amount| {
        sum.saturating_add(amount.millis())
    })
}

pub(crate) fn is_part(thousandths: i64) -> bool {
    (1..i64::from(WHOLE)).contains(&thousandths)
}

pub(crate) fn device_count(total: &Resources) -> usize {
    (on_devices(total) / i64::from(WHOLE)) as usize
}

/// How many devices an amount lies on, and how much it takes of each.
fn spread(thousandths: i64) -> (usize, u16) {
    let devices = thousandths.unsigned_abs().div_ceil(WHOLE.into());
    (devices as usize, thousandths.min(WHOLE.into()) as u16)
}

/// A set of an agent's devices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Devices(u64);

impl Devices {
    pub(crate) fn one(device: usize) -> Self {
        Self(1 << device)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = u32> {
        ones(self.0).map(|device| device as u32)
    }
}

/// Thousandths of each device: what is free there, or what someone has.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct DeviceAmounts(SmallVec<[u16; 8]>);

impl DeviceAmounts {
    pub(crate) fn untouched(devices: usize) -> Self {
        Self(smallvec![WHOLE; devices])
    }

    pub(crate) fn as_slice(&self) -> &[u16] {
        &self.0
    }

    /// How many devices it has whole.
    pub(crate) fn whole_count(&self) -> usize {
        self.0.iter().filter(|&&amount| amount == WHOLE).count()
    }

    pub(crate) fn devices(&self) -> Devices {
        let present = self.0.iter().enumerate().filter(|(_, amount)| **amount > 0);
        Devices(present.fold(0, |bits, (device, _)| bits | 1 << device))
    }

    fn get(&self, device: usize) -> u16 {
        self.0.get(device).copied().unwrap_or(0)
    }

    fn add_to(&mut self, device: usize, amount: u16) {
        if self.0.len() <= device {
            self.0.resize(device + 1, 0);
        }
        self.0[device] += amount;
    }

    /// Adds the GPUs of `bag`, which lie on `devices`.
    #[inline]
    pub(crate) fn add(&mut self, devices: Devices, bag: &Resources) {
        ones(devices.0).for_each(|device| self.add_to(device, spread(on_devices(bag)).1));
    }

    /// Undoes [`Self::add`]. It stops at zero.
    #[inline]
    pub(crate) fn take(&mut self, devices: Devices, bag: &Resources) {
        for device in ones(devices.0) {
            if let Some(amount) = self.0.get_mut(device) {
                *amount = amount.saturating_sub(spread(on_devices(bag)).1);
            }
        }
    }

    /// For what is free: adds what a hold or offer gives back, on the devices that the agent still has.
    pub(crate) fn give_back(&mut self, freed: &Self) {
        self.0
            .iter_mut()
            .zip(&freed.0)
            .for_each(|(free, freed)| *free += freed);
    }

    pub(crate) fn join(&mut self, other: &Self) {
        for (device, &amount) in other.0.iter().enumerate() {
            self.add_to(device, amount);
        }
    }

    pub(crate) fn subtract(&mut self, other: &Self) {
        for (amount, &taken) in self.0.iter_mut().zip(&other.0) {
            *amount = amount.saturating_sub(taken);
        }
    }

    pub(crate) fn contains(&self, other: &Self) -> bool {
        other
            .0
            .iter()
            .enumerate()
            .all(|(device, &amount)| self.get(device) >= amount)
    }

    /// Where an amount fits: a part on the fullest device that has room, and whole GPUs on the first
    /// untouched ones.
    pub(crate) fn find(&self, thousandths: i64) -> Option<Devices> {
        let (count, each) = spread(thousandths);
        let fitting = self.0.iter().enumerate().filter(|(_, free)| **free >= each);
        if is_part(thousandths) {
            let (device, _) = fitting.min_by_key(|(_, free)| **free)?;
            return Some(Devices::one(device));
        }
        let bits = fitting
            .take(count)
            .fold(0_u64, |bits, (device, _)| bits | 1 << device);
        (bits.count_ones() as usize == count).then_some(Devices(bits))
    }

    /// Takes the GPUs of `bag` from the `named` devices, or from those that [`Self::find`] gives.
    pub(super) fn assign(&mut self, bag: &Resources, named: &[u32]) -> Result<Devices, String> {
        let (wanted, mut devices) = (on_devices(bag), Devices::default());
        let (count, each) = spread(wanted);
        let amount = crate::resources::Scalar::from_millis(wanted);
        for &device in named {
            if self.get(device as usize) < each.max(1) {
                return Err(format!(
                    "GPU {device} has no room for its share of gpus:{amount}"
                ));
            }
            devices.0 |= 1 << device;
        }
        if named.is_empty() {
            devices = (self.find(wanted))
                .ok_or_else(|| format!("no devices have room for gpus:{amount}"))?;
        } else if devices.0.count_ones() as usize != count {
            return Err(format!(
                "gpus:{amount} lies on {count} devices, not on {named:?}"
            ));
        }
        self.take(devices, bag);
        Ok(devices)
    }

    /// For what the holds have: adds an agent's existing usage, and returns the devices of each item.
    ///
    /// Items that name their devices go first, then the largest. A total can have shrunk, so any
    /// device number will do, but none may be overfull.
    pub(super) fn adopt(&mut self, usage: &[Usage]) -> Result<Vec<Devices>, AgentError> {
        let mut free = Self::untouched(MAX_SHARED_GPUS);
        free.subtract(self);
        let mut order: Vec<usize> = (0..usage.len()).collect();
        order.sort_by_key(|&at| (usage[at].gpus.is_empty(), -on_devices(&usage[at].resources)));
        let mut assigned = vec![Devices::default(); usage.len()];
        for at in order {
            let Usage {
                resources, gpus, ..
            } = &usage[at];
            let refuse = |cause| AgentError::invalid(format!("usage {}: {cause}", at + 1));
            assigned[at] = free.assign(resources, gpus).map_err(refuse)?;
            self.add(assigned[at], resources);
        }
        Ok(assigned)
    }
}
