//! A room or a shape in twelve numbers, for ruling out many agents with one comparison.

use super::{Room, Shape};
use crate::agent::gpus::{self, WHOLE};
use crate::resources::{Resource, Scalar, inline_slot};

// The first three places are for cpus, mem and disk.
const WHOLE_GPUS: usize = 3;
const PART_OF_A_GPU: usize = 4;
const PORTS: usize = 5;
const REVOCABLE: usize = 6;
const OTHER_NAMES: usize = 7;
const SUMS: usize = 8;

/// The last places say how much memory could go to a task that has this much for each cpu.
///
/// Packing leaves some agents with only cpus and others with only memory. Without these places, the
/// greatest extent of such agents would promise room for any task.
const MEM_PER_CPU: [i64; 4] = [1024, 2048, 4096, 8192];
const PLACES: usize = SUMS + MEM_PER_CPU.len();

/// A copy fits a room only if the room's extent covers the shape's. The reverse need not hold.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Extent([f32; PLACES]);

fn place(name: &str, revocable: bool) -> usize {
    if revocable {
        REVOCABLE
    } else {
        inline_slot(name).unwrap_or(OTHER_NAMES)
    }
}

impl Extent {
    /// Rounding to a float keeps the order of two sums, or makes them equal.
    #[inline]
    fn of_sums(sums: [i64; SUMS]) -> Self {
        let [cpus, mem, ..] = sums;
        Self(std::array::from_fn(|at| match at.checked_sub(SUMS) {
            None => sums[at] as f32,
            Some(at) => mem.min(cpus.saturating_mul(MEM_PER_CPU[at])) as f32,
        }))
    }

    pub(crate) fn of_shape(shape: &Shape) -> Self {
        let [cpus, mem, disk, gpus] = shape.scalars.inline_scalars();
        let mut sums = [cpus, mem, disk, gpus, 0, 0, 0, 0];
        for entry in shape.scalars.others() {
            let sum = &mut sums[place(entry.name(), entry.is_revocable())];
            *sum = sum.saturating_add(entry.scalar().map_or(0, Scalar::millis));
        }
        if gpus::is_part(sums[WHOLE_GPUS]) {
            sums.swap(WHOLE_GPUS, PART_OF_A_GPU);
        }
        let ports = shape
            .scalars
            .inline_ports()
            .count()
            .saturating_add(shape.ports.into());
        sums[PORTS] = i64::try_from(ports).unwrap_or(i64::MAX);
        Self::of_sums(sums)
    }

    /// Of the inline part of a room, and those other entries that `counts` picks.
    #[inline]
    pub(crate) fn of_room(room: &Room, counts: impl Fn(&Resource) -> bool) -> Self {
        let count = |ports: u64| i64::try_from(ports).unwrap_or(i64::MAX);
        let [cpus, mem, disk, gpus] = room.bag.inline_scalars();
        let mut sums = [
            cpus,
            mem,
            disk,
            gpus,
            0,
            count(room.bag.inline_ports().count()),
            0,
            0,
        ];
        for entry in room.bag.others().filter(|entry| counts(entry)) {
            let (place, amount) = match (entry.scalar(), entry.value().as_ranges()) {
                (Some(amount), _) => (place(entry.name(), entry.is_revocable()), amount.millis()),
                (_, Some(ranges)) => (PORTS, count(ranges.count())),
                _ => continue,
            };
            sums[place] = sums[place].saturating_add(amount);
        }
        if let Some(&largest) = room.gpus.as_slice().iter().max() {
            sums[PART_OF_A_GPU] = largest.into();
            sums[WHOLE_GPUS] = room.gpus.whole_count() as i64 * i64::from(WHOLE);
        }
        Self::of_sums(sums)
    }

    #[inline]
    pub(crate) fn covers(&self, wanted: &Self) -> bool {
        // Without an early exit this is three vector instructions.
        (0..PLACES).fold(true, |all, at| all & (self.0[at] >= wanted.0[at]))
    }

    /// No more copies of a shape than this fit.
    #[inline]
    pub(crate) fn most_copies(&self, shape: &Shape) -> u32 {
        // Rounding to floats must not lose a copy that just fits.
        const SLACK: f32 = 1.0001;
        let [cpus, mem, disk, gpus] = shape.scalars.inline_scalars();
        let whole_gpus = if gpus::is_part(gpus) { 0 } else { gpus };
        let wanted = [cpus, mem, disk, whole_gpus].into_iter().zip(self.0);
        let copies = wanted
            .filter(|&(wanted, _)| wanted > 0)
            .map(|(wanted, there)| (there * SLACK / wanted as f32) as u32);
        copies.fold(u32::MAX, u32::min)
    }

    /// Whether `part`, which it covers, is as great in some place where it is not 0.
    #[inline]
    pub(super) fn is_reached_by(&self, part: &Self) -> bool {
        (0..PLACES).fold(false, |any, at| {
            any | (part.0[at] >= self.0[at]) & (part.0[at] > 0.0)
        })
    }

    /// How much of `wanted` it lacks, as [`Shape::distance`] measures that.
    #[inline]
    pub(crate) fn distance(&self, wanted: &Self) -> u64 {
        let missing = |at: usize| 1.0 - f64::from(self.0[at]) / f64::from(wanted.0[at]);
        let short = (0..SUMS).filter(|&at| self.0[at] < wanted.0[at]);
        (short.map(missing).sum::<f64>() * 1000.0) as u64
    }

    /// The greatest extent that both cover.
    #[must_use]
    pub(crate) fn min(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at].min(other.0[at])))
    }

    /// The least extent that covers both.
    #[inline]
    #[must_use]
    pub(crate) fn max(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| {
            if self.0[at] > other.0[at] {
                self.0[at]
            } else {
                other.0[at]
            }
        }))
    }
}
