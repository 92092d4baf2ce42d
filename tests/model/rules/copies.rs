//! Where copies of a request fit, and what a copy is made of.

use std::collections::{BTreeMap, BTreeSet};

use apportion::FrameworkCapability::{GpuResources, RegionAware, ReservationRefinement};
use apportion::{AgentCapability, Resource, Resources};

use super::wants::passes;
use super::{Agent, Amounts, Books, Model, Seat};
use crate::calls::{Ask, Label, Outcome, Piece, Test};

const WHOLE: i64 = 1000;

fn gpus_in(bag: &Resources) -> i64 {
    bag.non_revocable().scalar("gpus").millis()
}

fn is_reserved(entry: &Resource) -> bool {
    entry.reservation_role().is_some()
}

impl Agent {
    /// Thousandths in use of each device.
    fn gpus_in_use(&self) -> BTreeMap<u32, i64> {
        let tasks = self.tasks.iter().map(|it| (&it.resources, &it.gpus));
        let pieces = self.offers.iter().flat_map(|offer| &offer.pieces);
        let mut used = BTreeMap::new();
        for (bag, devices) in tasks.chain(pieces.map(|it| (&it.resources, &it.gpus))) {
            let amount = if self.shares_gpus { gpus_in(bag) } else { 0 };
            assert_eq!(
                devices.len() as i64,
                (amount + WHOLE - 1) / WHOLE,
                "{bag} lies on {devices:?}"
            );
            for &device in devices {
                *used.entry(device).or_default() += amount.min(WHOLE);
            }
        }
        used
    }

    /// How many times an amount of GPUs fits the devices, if they are any bar.
    fn fits_on_devices(&self, wanted: i64) -> i64 {
        let (used, count) = (self.gpus_in_use(), gpus_in(&self.total) / WHOLE);
        let free = (0..count as u32).map(|device| WHOLE - used.get(&device).unwrap_or(&0));
        match wanted {
            0 => i64::MAX,
            ..WHOLE if self.shares_gpus => free.map(|free| free / wanted).sum(),
            ..WHOLE => 0,
            _ if self.shares_gpus => {
                free.filter(|&free| free == WHOLE).count() as i64 * WHOLE / wanted
            }
            _ => i64::MAX,
        }
    }

    /// Its value for `same` or `apart`.
    pub(super) fn attribute(&self, name: &str) -> Option<String> {
        let value = self.info.attributes().first(name).map(ToString::to_string);
        value.or_else(|| (name == "hostname").then(|| self.info.hostname().to_owned()))
    }
}

impl Ask {
    /// What one copy needs of each name.
    pub(super) fn needs(&self) -> Amounts {
        let mut needs = Amounts::of(&self.shape);
        let ports = i64::from(self.ports) + self.shape.ranges("ports").count() as i64;
        needs
            .0
            .extend((ports > 0).then(|| ("ports".into(), ports * 1000)));
        needs
    }

    fn named_ports(&self) -> Resources {
        self.shape.filter(|entry| entry.name() == "ports")
    }

    /// The most copies that can go together on agents that can each take so many.
    pub(super) fn together<'a>(&self, agents: impl Iterator<Item = (&'a Agent, usize)>) -> usize {
        let mut groups: BTreeMap<String, (usize, BTreeSet<String>)> = BTreeMap::new();
        for (agent, copies) in agents.filter(|(_, copies)| *copies > 0) {
            if let Some(value) = self
                .same
                .map_or(Some(String::new()), |name| agent.attribute(name))
            {
                let (sum, apart) = groups.entry(value).or_default();
                *sum += copies;
                apart.extend(self.apart.and_then(|name| agent.attribute(name)));
            }
        }
        let size = |(sum, apart): (usize, BTreeSet<_>)| {
            if self.apart.is_some() {
                apart.len()
            } else {
                sum
            }
        };
        groups.into_values().map(size).max().unwrap_or(0)
    }
}

impl Model {
    fn seat<'a>(&'a self, ask: &'a Ask, agent: &'a Agent) -> Seat<'a> {
        Seat {
            model: self,
            framework: &ask.framework,
            role: &ask.role,
            agent,
        }
    }

    fn admits(&self, label: Label, ask: &Ask, agent: &Agent) -> bool {
        let seat = self.seat(ask, agent);
        let lacks = |capability| seat.agent_needs(capability) && !seat.has(capability);
        let passes_all = |group: &Vec<Test>| group.iter().all(|it| passes(it, &agent.info, true));
        agent.active
            && self.is_whitelisted(agent)
            && agent.declines.iter().all(|(request, _)| *request != label)
            // Every part of a gang that wants GPUs may lie beside them.
            && (!lacks(GpuResources) || gpus_in(&self.requests[&label].ask.shape) > 0)
            && !lacks(RegionAware)
            && !AgentCapability::ALL.iter().any(|&each| seat.misses(each))
            && seat.untolerated().all(|taint| ask.tolerations.contains(&taint))
 && self.ties_allow(ask, agent)
            && seat.meets_constraints()
            && (ask.constraints.is_empty() || ask.constraints.iter().any(passes_all))
    }

    /// The free entries that a copy could be made of.
    fn usable(&self, ask: &Ask, agent: &Agent) -> Resources {
        let (needs, may_be_refined) = (
            ask.needs(),
            self.seat(ask, agent).has(ReservationRefinement),
        );
        agent.free().filter(|entry| {
            needs.get(entry.name()) > 0
                && entry.is_revocable() == (ask.shape.has_revocable() && entry.name() != "ports")
                && entry.disk().is_none()
                && entry
                    .reservation_role()
                    .is_none_or(|owner| ask.role.is_within(owner))
                && (may_be_refined || !entry.is_refined())
        })
    }

    /// How many copies of a request's `part` fit what is free on an agent beyond `taken`, whatever quota says.
    pub(super) fn capacity(
        &self,
        label: Label,
        part: &Ask,
        agent: &Agent,
        taken: &Amounts,
    ) -> usize {
        if !self.admits(label, part, agent) {
            return 0;
        }
        let (usable, needs) = (self.usable(part, agent), part.needs().0.into_iter());
        let each = needs.map(|(name, amount)| {
            (Seat::amount(&usable, &name) - taken.get(&name)).max(0) / amount
        });
        let named = part.named_ports();
        let once = (!named.is_empty()).then(|| usable.contains(&named).into());
        each.chain(once)
            .fold(agent.fits_on_devices(gpus_in(&part.shape)), i64::min) as usize
    }

    pub(super) fn reservations_for(&self, ask: &Ask, agent: &Agent) -> Resources {
        // Named ports are never reserved ones.
        self.usable(ask, agent)
            .filter(|entry| is_reserved(entry) && (entry.name() != "ports" || ask.ports > 0))
    }

    /// The agents with room for one copy within quota.
    pub(super) fn places(&self, books: &Books, label: Label) -> Vec<(&String, &Agent)> {
        let ask = &self.requests[&label].ask;
        let fits = |(_, agent): &(&String, &Agent)| {
            let plain = || {
                Amounts::of_plain(&ask.shape).less(&Amounts::of(&self.reservations_for(ask, agent)))
            };
            self.capacity(label, ask, agent, &Amounts::default()) > 0
                && self.allows(books, &ask.role, &plain(), ask.rank.preemptible)
        };
        self.agents.iter().filter(fits).collect()
    }

    /// Whether G12 promises it an offer. To a gang it does so only if quota allows it unreserved copies.
    pub(super) fn fits(&self, books: &Books, label: Label) -> bool {
        let ask = &self.requests[&label].ask;
        if !ask.rank.is_all_or_none() {
            return !self.places(books, label).is_empty();
        }
        let plain = Amounts::of_plain(&ask.wanted());
        self.has_room(label) && self.allows(books, &ask.role, &plain, ask.rank.preemptible)
    }

    /// Whether `piece` is exactly one copy, made of what is free on an agent that admits it.
    pub(super) fn is_copy(&self, label: Label, agent: &Agent, piece: &Piece) -> bool {
        let (ask, bag) = (
            &self.requests[&label].ask.part(piece.part),
            &piece.resources,
        );
        let is_exact = |(name, amount): (&String, &i64)| Seat::amount(bag, name) == *amount;
        self.admits(label, ask, agent)
            && self.usable(ask, agent).contains(bag)
            && ask.needs().0.iter().all(is_exact)
            && bag.contains(&ask.named_ports())
            && (agent.shares_gpus || gpus_in(bag) % WHOLE == 0)
            && piece
                .gpus
                .iter()
                .all(|&device| i64::from(device) < gpus_in(&agent.total) / WHOLE)
    }

    /// Whether a copy leaves a reservation unspent, and takes the same resource unreserved.
    pub(super) fn spares_a_reservation(&self, ask: &Ask, agent: &Agent, piece: &Piece) -> bool {
        let left = &self.reservations_for(ask, agent) - &piece.resources;
        (&piece.resources - &ask.named_ports())
            .iter()
            .any(|entry| !is_reserved(&entry) && Seat::amount(&left, entry.name()) > 0)
    }

    /// Takes over the devices that the allocator picked for new tasks, and checks that none is overfull.
    pub(super) fn follow_devices(&mut self, real: &Outcome) {
        for agent in self.agents.values_mut().filter(|agent| agent.shares_gpus) {
            for task in agent.tasks.iter_mut().filter(|task| task.gpus.is_empty()) {
                if let Some(devices) = real.task_gpus.get(&task.name) {
                    task.gpus.clone_from(devices);
                    self.outcome
                        .task_gpus
                        .insert(task.name.clone(), devices.clone());
                }
            }
            let used = agent.gpus_in_use();
            assert!(
                used.values().all(|&used| used <= WHOLE),
                "G1: devices have {used:?}"
            );
        }
    }
}
