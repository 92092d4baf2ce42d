//! The auditor's books for the GPUs of an agent that shares them.

use super::violations::{Verdict, require};
use apportion::{HoldId, OfferId, Scalar};

/// One device, in thousandths.
pub(super) const WHOLE: i64 = 1000;

/// An offer or a task that has GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Holder {
    Offer(OfferId),
    Hold(HoldId),
}

/// Each entry is a holder, a device, and the thousandths that it has there.
#[derive(Default)]
pub(super) struct Devices(Vec<(Holder, u32, i64)>);

impl Devices {
    fn taken(&self, device: u32) -> i64 {
        let there = self.0.iter().filter(|(_, on, _)| *on == device);
        there.map(|(.., thousandths)| thousandths).sum()
    }

    /// Books `gpus` on the `devices` of an agent that has `total` GPUs.
    pub(super) fn take(
        &mut self,
        holder: Holder,
        gpus: Scalar,
        devices: &[u32],
        total: Scalar,
    ) -> Verdict {
        let each = gpus.millis().min(WHOLE);
        self.0
            .extend(devices.iter().map(|&device| (holder, device, each)));
        require(each * devices.len() as i64 == gpus.millis(), || {
            format!("gpus:{gpus} cannot lie on the devices {devices:?}")
        })?;
        devices.iter().try_for_each(|&device| {
            let exists = i64::from(device) < total.millis() / WHOLE;
            require(exists, || {
                format!("GPU {device} was given out, and the agent has {total}")
            })?;
            let taken = self.taken(device);
            require(taken <= WHOLE, || {
                format!("overcommit: {taken} thousandths of GPU {device} are given out")
            })
        })
    }

    #[inline]
    pub(super) fn give_back(&mut self, holder: Holder) {
        self.0.retain(|(own, ..)| *own != holder);
    }

    /// Takes what the allocator shows as free on each device.
    pub(super) fn compare(&self, free: &[Scalar]) -> Verdict {
        free.iter().zip(0..).try_for_each(|(&theirs, device)| {
            let ours = Scalar::from_millis(WHOLE - self.taken(device));
            require(ours == theirs, || {
                format!("{theirs} of GPU {device} is free, and should be {ours}")
            })
        })
    }
}
