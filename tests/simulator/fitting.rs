//! Whether a request's next copies fit, found by trying every way to place them.

use apportion::{RequestId, Resources};

use crate::books::device_loads;
use crate::wishes::Wish;
use crate::world::World;

/// What one agent could take of a request.
#[derive(Clone)]
struct Space {
    rack: Option<usize>,
    /// Its value of the request's `apart`, if the request has one.
    apart: Option<usize>,
    /// How many copies of the request's own shape fit beside 0, 1, 2... of the further part.
    beside: Vec<u32>,
}

/// Whether these many copies of the own shape and of the further part fit. `taken` has the values of `apart` in use.
fn can_place(spaces: &[Space], [own, further]: [u32; 2], taken: &[usize]) -> bool {
    let Some((space, others)) = spaces.split_first() else {
        return own + further == 0;
    };
    let most = match space.apart {
        None => u32::MAX,
        Some(value) => u32::from(!taken.contains(&value)),
    };
    let with_this = Vec::from_iter(taken.iter().copied().chain(space.apart));
    let mut ways = (0..=further.min(most)).zip(&space.beside);
    can_place(others, [own, further], taken)
        || ways.any(|(of_part, &beside)| {
            let of_own = own.min(beside).min(most - of_part);
            can_place(others, [own - of_own, further - of_part], &with_this)
        })
}

impl World {
    /// The thousandths that are free of each device, if the agent shares them.
    pub(crate) fn free_devices(&self, agent: usize, total: &Resources) -> Option<Vec<i64>> {
        let loads = device_loads(&self.allocator.agent(self.books.agents[&agent].id).unwrap());
        let devices = 0..total.scalar("gpus").millis() as u32 / 1000;
        let free = devices.map(|device| 1000 - loads.get(&device).unwrap_or(&0));
        self.machines[agent].shares_gpus.then(|| free.collect())
    }

    /// Whether what it needs at once fits in the unreserved part of what `room` says that each agent has.
    pub(crate) fn fits(&self, id: RequestId, room: impl Fn(usize) -> Resources) -> bool {
        let book = &self.books.requests[&id];
        let wish = &book.wish;
        let agents = self.books.agents.keys().copied();
        let usable = agents.filter(|&agent| self.may_use(id, agent));
        let spaces = Vec::from_iter(usable.map(|agent| self.space(wish, agent, &room(agent))));
        let copies = if book.needs_minimum() {
            [wish.min_count, wish.copies_of_part()]
        } else {
            [1, 0]
        };
        if !wish.is_in_one_rack {
            return can_place(&spaces, copies, &[]);
        }
        spaces.iter().any(|first| {
            let in_rack = spaces.iter().filter(|space| space.rack == first.rack);
            can_place(&Vec::from_iter(in_rack.cloned()), copies, &[])
        })
    }

    fn may_use(&self, id: RequestId, agent: usize) -> bool {
        let book = &self.books.requests[&id];
        self.books.agents[&agent].active
            && !self.books.is_orphan(id)
            && !self.books.is_refusing(agent, book.framework, self.now)
            && !self.runs_into_maintenance(agent, &book.wish.request, self.now)
            && self.tolerates(book.framework, Some(&book.wish), agent)
            && self.keeps_same(id, agent)
            && self.keeps_apart(id, agent)
    }

    fn space(&self, wish: &Wish, agent: usize, room: &Resources) -> Space {
        let mut free = room.filter(|entry| entry.is_plain());
        let mut beside = vec![self.own_copies_in(wish, agent, &free)];
        while let Some(part) = &wish.part
            && beside.len() <= part.count() as usize
            && free.contains(part.shape())
        {
            free -= part.shape();
            beside.push(self.own_copies_in(wish, agent, &free));
        }
        Space {
            rack: self.machines[agent].rack,
            apart: wish.apart.and_then(|level| self.value_of(agent, level)),
            beside,
        }
    }

    fn own_copies_in(&self, wish: &Wish, agent: usize, free: &Resources) -> u32 {
        let shape = wish.request.shape();
        let gpus = shape.scalar("gpus").millis();
        let on_devices = match self.free_devices(agent, &self.books.agents[&agent].total) {
            Some(devices) if gpus > 0 => devices.iter().map(|free| free / gpus).sum(),
            None if gpus % 1000 > 0 => 0,
            _ => i64::MAX,
        };
        let scalars = shape
            .iter()
            .map(|it| free.scalar(it.name()).millis() / it.scalar().unwrap().millis());
        let free_ports = free.ranges("ports").iter().flatten().count() as i64;
        let ports = free_ports.checked_div(wish.ports.into());
        scalars.chain(ports).fold(on_devices, i64::min) as u32
    }
}
