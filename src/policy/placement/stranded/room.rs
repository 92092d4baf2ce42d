//! What a copy needs and what an agent has free, reduced to what decides where GPUs strand.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::agent::AgentInfo;
use crate::agent::gpus::{WHOLE, is_part};
use crate::framework::constraints::Groups;

/// What one copy of a request needs. Amounts are in thousandths.
#[derive(Debug, Clone)]
pub(crate) struct Demand {
    pub(crate) cpus: i64,
    pub(crate) mem: i64,
    pub(crate) gpus: i64,
    pub(crate) constraints: Option<Groups>,
}

impl Demand {
    pub(super) fn shape(&self) -> Shape {
        let Self {
            gpus, cpus, mem, ..
        } = *self;
        Shape { gpus, cpus, mem }
    }
}

/// What an agent has free. Amounts are in thousandths.
#[derive(Debug, Clone)]
pub(crate) struct Supply {
    pub(crate) cpus: i64,
    pub(crate) mem: i64,
    /// What is free of each GPU.
    pub(crate) devices: SmallVec<[u16; 8]>,
    /// Whether the agent takes parts of a GPU.
    pub(crate) shares: bool,
    pub(crate) info: Arc<AgentInfo>,
    /// The agent's place in the agent order. The lower wins a tie.
    pub(crate) tie: u64,
}

/// The amounts of one copy, or the most that one copy could have. It sorts by GPUs first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Shape {
    pub(super) gpus: i64,
    pub(super) cpus: i64,
    pub(super) mem: i64,
}

impl Shape {
    /// How many untouched GPUs it takes, unless it is a part of one.
    pub(super) fn whole_gpus(self) -> usize {
        self.gpus.unsigned_abs().div_ceil(WHOLE.into()) as usize
    }
}

/// A [`Supply`] without the agent's identity. Agents with equal rooms strand equal amounts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Room {
    pub(super) cpus: i64,
    pub(super) mem: i64,
    /// How many GPUs are untouched.
    pub(super) whole: usize,
    /// What is free of the GPUs that are partly used, least first.
    pub(super) parts: SmallVec<[u16; 8]>,
    pub(super) shares: bool,
    /// A bit for each of the common constraints that the agent passes.
    pub(super) passes: u64,
}

impl Room {
    pub(super) fn new(supply: &Supply, passes: u64) -> Self {
        let devices = || supply.devices.iter().copied();
        let mut parts: SmallVec<_> = devices().filter(|&free| is_part(free.into())).collect();
        parts.sort_unstable();
        Self {
            cpus: supply.cpus,
            mem: supply.mem,
            whole: devices().filter(|&free| free == WHOLE).count(),
            parts,
            shares: supply.shares,
            passes,
        }
    }

    /// All the free GPU, in thousandths.
    pub(super) fn gpus(&self) -> i64 {
        let parts: i64 = self.parts.iter().copied().map(i64::from).sum();
        self.whole as i64 * i64::from(WHOLE) + parts
    }

    /// The largest copy that fits.
    pub(super) fn largest(&self) -> Shape {
        let gpus = match self.whole {
            0 => self.parts.last().copied().map_or(0, i64::from),
            whole => whole as i64 * i64::from(WHOLE),
        };
        Shape {
            gpus,
            cpus: self.cpus,
            mem: self.mem,
        }
    }

    /// Each way to place a copy that fits: the room that it leaves, and for a part of a GPU what its
    /// device had free. The fullest device comes first.
    pub(super) fn placements(&self, shape: Shape) -> impl Iterator<Item = (Self, Option<u16>)> {
        let mut devices: SmallVec<[Option<u16>; 8]> = SmallVec::new();
        if is_part(shape.gpus) {
            let free = self
                .parts
                .iter()
                .copied()
                .chain((self.whole > 0).then_some(WHOLE));
            devices.extend(free.filter(|&free| i64::from(free) >= shape.gpus).map(Some));
            devices.dedup();
        } else {
            devices.push(None);
        }
        devices
            .into_iter()
            .map(move |device| (self.after(shape, device), device))
    }

    fn after(&self, shape: Shape, device: Option<u16>) -> Self {
        let mut room = self.clone();
        room.cpus -= shape.cpus;
        room.mem -= shape.mem;
        let Some(free) = device else {
            room.whole -= shape.whole_gpus();
            return room;
        };
        match room.parts.binary_search(&free) {
            Ok(at) => _ = room.parts.remove(at),
            Err(_) => room.whole -= 1,
        }
        let left = free - shape.gpus as u16;
        if left > 0 {
            let at = room.parts.partition_point(|&part| part < left);
            room.parts.insert(at, left);
        }
        room
    }
}
