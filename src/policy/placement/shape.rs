//! Whether, and out of what, copies of a request can be made on an agent.

use crate::agent::Devices;
use crate::agent::gpus::{self, WHOLE};
use crate::framework::{Part, Request};
use crate::policy::matching::rules::{Class, admit, hidden};
use crate::policy::views::AgentView;
use crate::resources::{INLINE_NAMES, Ranges, Resource, Resources, Role, Scalar, inline_slot};

use super::Room;

/// All that placement knows of one part of a request.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    /// With the ports that it names.
    pub(crate) scalars: Resources,
    /// How many further ports, whichever those are.
    pub(crate) ports: u32,
    pub(crate) class: Class,
}

/// One resource that a copy needs, and how much of it a room has. Both are in thousandths.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Need<'a> {
    pub(crate) name: &'a str,
    pub(crate) wanted: i64,
    pub(crate) there: i64,
}

impl Shape {
    /// `class` is that of the request's member.
    pub(crate) fn of(request: &Request, part: &Part, class: &Class) -> Self {
        Self {
            scalars: part.shape.clone(),
            ports: part.ports,
            class: class.requesting(request, part),
        }
    }

    /// The scalars of one copy: each one's name, whether it is revocable, and its thousandths.
    pub(super) fn amounts(&self) -> impl Iterator<Item = (&str, bool, i64)> {
        let inline = INLINE_NAMES.into_iter().zip(self.scalars.inline_scalars());
        let inline = inline
            .filter(|(_, millis)| *millis > 0)
            .map(|(name, millis)| (name, false, millis));
        let others = self.scalars.others();
        inline.chain(
            others.filter_map(|each| {
                Some((each.name(), each.is_revocable(), each.scalar()?.millis()))
            }),
        )
    }

    /// Whether the rules admit it to an agent that has every kind of resource that it names.
    #[inline]
    pub(crate) fn suits(&self, agent: &AgentView) -> bool {
        let has = |wanted: &Resource| {
            agent.profile.total.others().any(|each| {
                each.name() == wanted.name() && each.is_revocable() == wanted.is_revocable()
            })
        };
        admit(&agent.facts, &self.class).is_ok() && self.scalars.others().all(has)
    }

    /// The entries of one name that a copy may be made of. Volumes and providers' disks are never among them.
    fn usable<'b>(
        &self,
        bag: &'b Resources,
        role: &Role,
        name: &str,
        revocable: bool,
    ) -> impl Iterator<Item = &'b Resource> {
        bag.others().filter(move |entry| {
            let is_it = entry.name() == name && entry.is_revocable() == revocable;
            is_it
                && entry.disk().is_none()
                && entry.provider().is_none()
                && hidden(entry, Some(role), self.class.capabilities).is_none()
        })
    }

    /// Whether `room` has a reservation that a copy could be made of.
    pub(crate) fn would_spend_a_reservation(&self, room: &Room, role: &Role) -> bool {
        let names = self.amounts().map(|(name, revocable, _)| (name, revocable));
        names
            .chain((self.ports > 0).then_some(("ports", false)))
            .flat_map(|(name, revocable)| self.usable(&room.bag, role, name, revocable))
            .any(|entry| entry.reservation_role().is_some())
    }

    /// Each resource that a copy needs, with what `room` has of it for `role`.
    pub(crate) fn needs(&self, room: &Room, role: &Role) -> impl Iterator<Item = Need<'_>> {
        let scalars = self.amounts().map(move |(name, revocable, wanted)| {
            let inline = inline_slot(name)
                .filter(|_| !revocable)
                .map_or(0, |slot| room.bag.inline_scalars()[slot]);
            let others = self
                .usable(&room.bag, role, name, revocable)
                .filter_map(Resource::scalar);
            let mut there = others.fold(inline, |sum, each| sum.saturating_add(each.millis()));
            if name == "gpus" && !revocable {
                there = there.min(usable_on_devices(room, wanted));
            }
            Need {
                name,
                wanted,
                there,
            }
        });
        let named = self.scalars.inline_ports();
        let thousandths = |count: u64| count.min(u32::MAX.into()) as i64 * 1000;
        let named_ports = (!named.is_empty()).then(|| {
            let missing = named.difference(room.bag.inline_ports());
            let wanted = thousandths(named.count());
            Need {
                name: "ports",
                wanted,
                there: (wanted - thousandths(missing.count())).max(0),
            }
        });
        let ports = (self.ports > 0).then(|| {
            let others = self
                .usable(&room.bag, role, "ports", false)
                .filter_map(|each| each.value().as_ranges());
            let count = others
                .map(Ranges::count)
                .chain([room.bag.inline_ports().difference(named).count()])
                .fold(0, u64::saturating_add);
            Need {
                name: "ports",
                wanted: i64::from(self.ports) * 1000,
                there: thousandths(count),
            }
        });
        scalars.chain(named_ports).chain(ports)
    }

    /// Folds what a copy wants of each resource, and what is there. It is [`Self::needs`], but several
    /// times as fast for the usual rooms and shapes.
    #[inline]
    fn fold_needs<T>(
        &self,
        room: &Room,
        role: &Role,
        first: T,
        next: impl Fn(T, (i64, i64)) -> T,
    ) -> T {
        let has_ports = self.ports > 0 || !self.scalars.inline_ports().is_empty();
        if has_ports || !(room.bag.is_inline() && self.scalars.is_inline()) {
            return self
                .needs(room, role)
                .map(|need| (need.wanted, need.there))
                .fold(first, next);
        }
        let (wanted, mut there) = (self.scalars.inline_scalars(), room.bag.inline_scalars());
        if wanted[3] > 0 {
            there[3] = there[3].min(usable_on_devices(room, wanted[3]));
        }
        wanted
            .into_iter()
            .zip(there)
            .filter(|(wanted, _)| *wanted > 0)
            .fold(first, next)
    }

    /// How many copies fit.
    pub(crate) fn copies_in(&self, room: &Room, role: &Role) -> u32 {
        self.fold_needs(
            room,
            role,
            i64::from(u32::MAX),
            |copies, (wanted, there)| copies.min(there / wanted),
        ) as u32
    }

    #[inline]
    pub(crate) fn fits(&self, room: &Room, role: &Role) -> bool {
        self.fold_needs(room, role, true, |fits, (wanted, there)| {
            fits && there >= wanted
        })
    }

    /// How far `room` is from holding this many copies: the sum, over the resources, of the copies'
    /// worth that is missing. It is in thousandths.
    pub(crate) fn distance(&self, room: &Room, role: &Role, copies: u32) -> u64 {
        let add = |sum: f64, (wanted, there): (i64, i64)| {
            sum + (f64::from(copies) - there as f64 / wanted as f64).max(0.0)
        };
        (self.fold_needs(room, role, 0.0, add) * 1000.0) as u64
    }

    /// Takes one copy out of `room`, with the role's reservations before what is unreserved. A part
    /// of a GPU goes on `device` if that has room for it.
    pub(crate) fn carve(&self, room: &mut Room, role: &Role, device: Option<u8>) -> Option<Room> {
        if !self.fits(room, role) {
            return None;
        }
        let bag = if room.bag.is_inline() {
            Resources::from_inline(
                self.scalars.inline_scalars(),
                self.carve_ports(&room.bag, self.ports.into()),
            )
        } else {
            self.carve_entries(&room.bag, role)
        };
        let mut copy = Room {
            bag,
            ..Room::default()
        };
        let wanted = gpus::on_devices(&copy.bag);
        if wanted > 0 && room.has_devices() {
            let has_room = |device: &usize| {
                room.gpus
                    .as_slice()
                    .get(*device)
                    .is_some_and(|&free| i64::from(free) >= wanted)
            };
            let named = device.map(usize::from).filter(has_room).map(Devices::one);
            copy.gpus
                .add(named.or_else(|| room.gpus.find(wanted))?, &copy.bag);
        }
        room.subtract(&copy);
        Some(copy)
    }

    /// The ports that it names, and the lowest `further` of the other unreserved ones.
    #[inline]
    fn carve_ports(&self, free: &Resources, further: u64) -> Ranges {
        let named = self.scalars.inline_ports();
        if named.is_empty() {
            return free.inline_ports().lowest(further);
        }
        named.union(&free.inline_ports().difference(named).lowest(further))
    }

    fn carve_entries(&self, free: &Resources, role: &Role) -> Resources {
        let (mut entries, mut inline) = (Vec::new(), [0; 4]);
        for (name, revocable, mut missing) in self.amounts() {
            let mut usable: Vec<&Resource> = self.usable(free, role, name, revocable).collect();
            usable.sort_by_key(|entry| std::cmp::Reverse(entry.reservations().len()));
            for entry in usable {
                let taken = entry.scalar().map_or(0, Scalar::millis).min(missing);
                entries.push(entry.with_amount(Scalar::from_millis(taken)));
                missing -= taken;
            }
            if let Some(slot) = inline_slot(name) {
                inline[slot] += missing;
            }
        }
        let mut missing = u64::from(self.ports);
        for entry in self.usable(free, role, "ports", false) {
            if let Some(taken) = entry.value().as_ranges().map(|ports| ports.lowest(missing)) {
                missing -= taken.count();
                entries.push(entry.with_ranges(taken));
            }
        }
        &Resources::from_inline(inline, self.carve_ports(free, missing))
            + &entries.into_iter().collect()
    }
}

/// How much of the free GPUs could go to copies that each want this much. A part lies within one
/// device, and whole GPUs take untouched ones.
#[inline]
fn usable_on_devices(room: &Room, wanted: i64) -> i64 {
    let devices = room.gpus.as_slice().iter().map(|&free| i64::from(free));
    if gpus::is_part(wanted) {
        let (parts, largest) = devices.fold((0, 0), |(parts, largest), free| {
            (parts + free / wanted, free.max(largest))
        });
        (parts * wanted).max(largest.min(wanted))
    } else if room.has_devices() {
        room.gpus.whole_count() as i64 * i64::from(WHOLE)
    } else {
        i64::MAX
    }
}
