//! How much GPU is stranded on an agent, and how much a copy would add to that.
//!
//! Each typical request sees two amounts of free GPU that it could not use:
//!
//! - **Out of reach:** the devices too full for it, or all of them if no copy fits the agent. This is
//!   the fragmentation of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023).
//! - **Left over** if its copies filled the agent: also the GPU that the CPUs or the memory would run
//!   out before. This sees an agent going lopsided while the next copy still fits.
//!
//! The stranded GPU is the sum of both, over the mix.

use foldhash::HashMap;

use super::classes::Class;
use super::mix::Typical;
use super::room::{Room, Shape, Supply};
use crate::agent::gpus::{WHOLE, is_part};

/// The cache is emptied when it has this many scores.
const MAX_CACHED: usize = 100_000;

/// The weight of one request, large enough to be divided in integers.
const UNIT: i64 = 1024;

/// Requests for less than this many thousandths of a GPU weigh no more than those for this many.
const SMALLEST: i64 = 250;

/// What placing a copy in a class would do. The least is the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Score {
    /// The rise in stranded GPU, weighted. It is negative if the copy uses what was stranded.
    added: i64,
    /// The free GPU and CPUs. Of two agents that strand alike, the fuller is used first.
    free: (i64, i64),
    /// For a part of a GPU, what is free of the best device.
    device: Option<u16>,
}

impl Score {
    /// The best device of an agent in its class.
    pub(super) fn device_of(self, agent: &Supply) -> Option<u8> {
        let device = agent
            .devices
            .iter()
            .position(|&free| Some(free) == self.device)?;
        Some(device as u8)
    }
}

/// The scores under one sample of the mix.
#[derive(Debug, Clone, Default)]
pub(super) struct Scores {
    sizes: Vec<Size>,
    /// By the copy's shape and the class's serial.
    cache: HashMap<(Shape, u64), Score>,
    /// What is stranded in a class as it stands, by its serial.
    stranded: HashMap<u64, i64>,
}

/// The typical requests for one amount of GPU, which can all use the same devices.
#[derive(Debug, Clone)]
struct Size {
    gpus: i64,
    /// The weight of GPU that is out of their reach. What is left over weighs [`UNIT`].
    out_of_reach_weight: i64,
    kinds: Vec<Kind>,
}

/// A [`Typical`], in the form that is quickest to score.
#[derive(Debug, Clone)]
struct Kind {
    copies_per_cpu: f32,
    copies_per_mem: f32,
    bit: u64,
    weight: i64,
}

impl Scores {
    /// `typical` is sorted by GPUs, and all of it asks for some.
    pub(super) fn new(typical: &[Typical]) -> Self {
        let sizes = typical.chunk_by(|one, other| one.shape.gpus == other.shape.gpus);
        Self {
            sizes: sizes.map(Size::new).collect(),
            ..Self::default()
        }
    }

    /// The score of the best way to place a copy in a class where it fits.
    pub(super) fn of(&mut self, class: &Class, shape: Shape) -> Score {
        if let Some(&score) = self.cache.get(&(shape, class.serial)) {
            return score;
        }
        if self.cache.len() >= MAX_CACHED {
            self.cache.clear();
            self.stranded.clear();
        }
        let stranded = |room: &Room| {
            self.sizes
                .iter()
                .map(|size| size.stranded(room))
                .sum::<i64>()
        };
        let room = &class.room;
        let before = *self
            .stranded
            .entry(class.serial)
            .or_insert_with(|| stranded(room));
        let scores = room.placements(shape).map(|(after, device)| Score {
            added: stranded(&after) - before,
            free: (room.gpus(), room.cpus),
            device,
        });
        let best = scores.min().expect("the copy fits");
        self.cache.insert((shape, class.serial), best);
        best
    }
}

impl Size {
    fn new(typical: &[Typical]) -> Self {
        let gpus = typical[0].shape.gpus;
        // Small requests are the last to find room, so what even they cannot reach is lost for good,
        // while what a large one cannot reach is used by others. Hence the inverse square of the size.
        let (whole, size) = (i64::from(WHOLE), gpus.max(SMALLEST));
        // A hair over the reciprocal, so that rounding never loses a copy that fits exactly.
        let copies_per = |amount: i64| 1.000_001 / (amount as f32).max(1e-9);
        let kinds = typical.iter().map(|typical| Kind {
            copies_per_cpu: copies_per(typical.shape.cpus),
            copies_per_mem: copies_per(typical.shape.mem),
            bit: typical.bit,
            weight: typical.weight.into(),
        });
        Self {
            gpus,
            out_of_reach_weight: UNIT * whole * whole / size / size,
            kinds: kinds.collect(),
        }
    }

    /// The weighted GPU that these requests could not use.
    fn stranded(&self, room: &Room) -> i64 {
        let (free, on_devices) = (room.gpus(), self.on_devices_with_room(room));
        // The half makes nothing enough for a request that needs nothing.
        let (cpus, mem) = (room.cpus as f32 + 0.5, room.mem as f32 + 0.5);
        let stranded = self.kinds.iter().map(|kind| {
            // A fraction of a copy counts, since other requests will use such remainders.
            let copies = (cpus * kind.copies_per_cpu).min(mem * kind.copies_per_mem);
            let fits = copies >= 1.0 && room.passes & kind.bit == kind.bit;
            let in_reach = if fits { on_devices } else { 0 };
            let filled = in_reach.min((copies * self.gpus as f32) as i64);
            kind.weight * (self.out_of_reach_weight * (free - in_reach) + UNIT * (free - filled))
        });
        stranded.sum()
    }

    /// The free GPU on the devices that a copy could lie on.
    fn on_devices_with_room(&self, room: &Room) -> i64 {
        let whole = room.whole as i64 * i64::from(WHOLE);
        if !is_part(self.gpus) {
            return if whole >= self.gpus { whole } else { 0 };
        }
        let parts = room.parts.iter().copied().map(i64::from);
        let on_parts: i64 = parts.filter(|&free| free >= self.gpus).sum();
        if room.shares { whole + on_parts } else { 0 }
    }
}
