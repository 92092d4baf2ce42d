//! The indexes of free room, and the order in which each placement reads them.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::index::{Index, IndexOfAll, Key};
use super::stranded::{Demand, LeastStranded, Supply};
use super::{Extent, Room, Shape};
use crate::agent::gpus::{self, WHOLE};
use crate::agent::{AgentIndex, ParseError, RequestId};
use crate::index::TableIndex;
use crate::policy::agent_order::{AgentOrder, mix};
use crate::policy::matching::rules::Class;
use crate::policy::views::{AgentView, Views};
use crate::resources::{Amounts, Resource, Role};

/// How a copy of a request picks among the agents where it fits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Placement {
    /// The agent that is left with least.
    #[default]
    Pack,
    /// The agent that is left with most.
    Spread,
    /// The agent and device where it adds least to the GPU that a typical request could not use.
    /// Gangs are packed.
    LeastStranded,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pack => "pack",
            Self::Spread => "spread",
            Self::LeastStranded => "least_stranded",
        })
    }
}

impl FromStr for Placement {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text {
            "pack" => Ok(Self::Pack),
            "spread" => Ok(Self::Spread),
            "least_stranded" | "least-stranded" => Ok(Self::LeastStranded),
            _ => Err(ParseError::new("pack, spread or least_stranded", text)),
        }
    }
}

/// What is left of an agent is the sum of its shares of the cluster's cpus, mem, disk and GPUs, with
/// these factors. GPUs count most, since a task without any would otherwise strand them.
const IMPORTANCE: [f64; 4] = [1.0, 1.0, 1.0, 16.0];

/// A search that meets this many agents that do not suit its shape gets an index of those that do.
const MOST_UNSUITED: usize = 64;

/// Such indexes are all dropped when they are this many, or hold each agent this many times on average.
const MOST_NARROW_INDEXES: usize = 4096;
const MOST_NARROW_PER_AGENT: usize = 8;

/// What [`Shape::suits`] depends on: the class, and the names beyond those inline.
type Suits = (Class, Vec<(Box<str>, bool)>);

/// Indexes of the agents that suit a choosy shape, such as one that wants a certain rack.
#[derive(Debug, Default)]
struct Narrow {
    indexes: Vec<(Shape, Index)>,
    places: HashMap<Suits, usize>,
    of_agent: HashMap<AgentIndex, SmallVec<[usize; 2]>>,
    entries: usize,
}

fn suits_of(shape: &Shape) -> Suits {
    let names = shape
        .scalars
        .others()
        .map(|entry| (entry.name().into(), entry.is_revocable()));
    (shape.class.clone(), names.collect())
}

#[derive(Debug, Default)]
pub(crate) struct Placer {
    placement: Placement,
    order: AgentOrder,
    seed: u64,
    weights: [f64; 4],
    /// Each agent's place in order of name, if ties go by that.
    name_ranks: Vec<u32>,
    /// Every agent, by what is unreserved.
    unreserved: IndexOfAll,
    narrow: Narrow,
    /// The agents with a free reservation, by its role and then by the resource's name.
    reserved: HashMap<Role, BTreeMap<Box<str>, Index>>,
    reservations_of: HashMap<AgentIndex, Vec<(Role, Box<str>)>>,
    stranded: LeastStranded,
    /// For each request with declines: how many declined agents its searches have passed in this round.
    passed: HashMap<RequestId, usize>,
    /// Once those are many, it gets an index of the other agents until the round ends.
    undeclined: HashMap<RequestId, Index>,
}

fn is_unreserved(entry: &Resource) -> bool {
    entry.reservation_role().is_none()
}

fn demand(shape: &Shape) -> Demand {
    let [cpus, mem, _, gpus] = shape.scalars.inline_scalars();
    Demand {
        cpus,
        mem,
        gpus,
        constraints: shape.class.request_constraints().cloned(),
    }
}

impl Placer {
    pub(crate) fn new(placement: Placement, order: AgentOrder, seed: u64) -> Self {
        Self {
            placement,
            order,
            seed,
            ..Self::default()
        }
    }

    /// Of two equal agents, the one for which this is less goes first.
    #[inline]
    pub(crate) fn tie(&self, agent: AgentIndex) -> u32 {
        match self.order {
            AgentOrder::ByName => self.name_ranks[agent.get()],
            AgentOrder::Shuffled => mix(self.seed, agent.0.into()) as u32,
        }
    }

    /// Adds a new request to the mix that `least_stranded` goes by.
    pub(crate) fn observe(&mut self, shape: &Shape) {
        if self.placement == Placement::LeastStranded {
            self.stranded.observe(&demand(shape));
        }
    }

    /// Takes in agents that came, went or changed. Returns whether all must now be filed afresh.
    pub(crate) fn redescribe(
        &mut self,
        agents: impl Iterator<Item = AgentIndex>,
        views: &Views,
        total: &Amounts,
    ) -> bool {
        let Narrow {
            indexes, of_agent, ..
        } = &mut self.narrow;
        for agent in agents.take(if indexes.is_empty() { 0 } else { usize::MAX }) {
            of_agent
                .remove(&agent)
                .into_iter()
                .flatten()
                .for_each(|at| indexes[at].1.set(agent, None));
            let suited = (0..indexes.len()).filter(|&at| indexes[at].0.suits(&views[agent]));
            of_agent.insert(agent, suited.collect());
        }
        if self.order == AgentOrder::ByName {
            let mut by_name: Vec<&AgentView> = views.iter().collect();
            by_name.sort_unstable_by_key(|view| &view.profile.name);
            self.name_ranks.resize(by_name.len(), 0);
            (0..)
                .zip(by_name)
                .for_each(|(rank, view)| self.name_ranks[view.index.get()] = rank);
        }
        // Totals are rounded to a power of two, so that the weights rarely change as a cluster grows.
        let weights = std::array::from_fn(|slot| {
            IMPORTANCE[slot] / (total.inline[slot].max(1) as u128).next_power_of_two() as f64
        });
        std::mem::replace(&mut self.weights, weights) != weights || self.order == AgentOrder::ByName
    }

    /// Taking a copy away lowers every agent's score alike, so one order serves all shapes.
    #[inline]
    fn key(&self, agent: AgentIndex, room: &Room) -> Key {
        let left = room.bag.inline_scalars().into_iter().zip(self.weights);
        let score = left
            .map(|(millis, weight)| millis as f64 * weight)
            .sum::<f64>()
            .to_bits();
        let score = if self.placement == Placement::Spread {
            !score
        } else {
            score
        };
        Key {
            score,
            tie: self.tie(agent),
            agent,
        }
    }

    /// Starts loading what [`Self::file`] reads first.
    #[inline]
    pub(crate) fn prefetch(&self, agent: AgentIndex) {
        self.unreserved.prefetch(agent);
    }

    /// Files an agent by the room that it has for anyone's requests.
    pub(crate) fn file(&mut self, view: &AgentView, room: &Room) {
        let agent = view.index;
        let key = (view.takes_offers && !room.bag.is_empty()).then(|| self.key(agent, room));
        let entry = key.map(|key| (key, Extent::of_room(room, is_unreserved)));
        self.unreserved.set(agent, entry);
        for &at in self.narrow.of_agent.get(&agent).into_iter().flatten() {
            self.narrow.indexes[at].1.set(agent, entry);
        }
        for index in self
            .undeclined
            .values_mut()
            .filter(|index| index.get(agent).is_some())
        {
            index.set(agent, entry);
        }
        if !(room.bag.is_inline() && self.reserved.is_empty()) {
            self.file_reservations(agent, key, room);
        }
        if self.placement == Placement::LeastStranded {
            self.stranded
                .set(agent, key.map(|key| supply(view, room, key.tie)));
        }
    }

    fn file_reservations(&mut self, agent: AgentIndex, key: Option<Key>, room: &Room) {
        let free = room
            .bag
            .others()
            .filter(|entry| key.is_some() && entry.disk().is_none());
        let free: Vec<(Role, Box<str>)> = free
            .filter_map(|entry| Some((entry.reservation_role()?.clone(), entry.name().into())))
            .collect();
        let before = self.reservations_of.remove(&agent).unwrap_or_default();
        for (role, name) in before.iter().filter(|each| !free.contains(each)) {
            if let Some(by_name) = self.reserved.get_mut(role) {
                by_name
                    .get_mut(name)
                    .into_iter()
                    .for_each(|index| index.set(agent, None));
                by_name.retain(|_, index| !index.is_empty());
                if by_name.is_empty() {
                    self.reserved.remove(role);
                }
            }
        }
        let entry = key.map(|key| (key, Extent::of_room(room, |_| true)));
        for (role, name) in free.iter().cloned() {
            self.reserved
                .entry(role)
                .or_default()
                .entry(name)
                .or_default()
                .set(agent, entry);
        }
        if !free.is_empty() {
            self.reservations_of.insert(agent, free);
        }
    }

    /// The indexes of reservations that a copy in `role` could be made of, its own role's first.
    fn reservations(&self, shape: &Shape, role: &Role) -> impl Iterator<Item = &Index> {
        let roles = std::iter::successors(
            (!self.reserved.is_empty()).then(|| role.clone()),
            Role::parent,
        );
        roles
            .filter_map(|role| self.reserved.get(&role))
            .flat_map(|by_name| {
                let names = shape
                    .amounts()
                    .map(|(name, ..)| name)
                    .chain((shape.ports > 0).then_some("ports"));
                names.filter_map(|name| by_name.get(name))
            })
    }

    pub(crate) fn has_any_reservation(&self) -> bool {
        !self.reserved.is_empty()
    }

    pub(crate) fn has_reservations(&self, shape: &Shape, role: &Role) -> bool {
        self.reservations(shape, role).next().is_some()
    }

    /// Visits, best first, the agents where a copy might be made with a reservation of `role`.
    pub(crate) fn search_reserved<T>(
        &self,
        shape: &Shape,
        role: &Role,
        mut visit: impl FnMut(AgentIndex) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        self.reservations(shape, role)
            .try_for_each(|index| index.search(&Extent::of_shape(shape), &mut visit))
    }

    /// False if `wanted` surely does not fit in what is unreserved. It takes no search.
    #[inline]
    pub(crate) fn may_have(&self, wanted: &Extent) -> bool {
        self.unreserved.may_have(wanted)
    }

    /// As that, but it looks for an agent whose extent covers `wanted`.
    pub(crate) fn has_room_for(&self, wanted: &Extent) -> bool {
        self.unreserved
            .search(wanted, ControlFlow::Break)
            .is_break()
    }

    /// As [`Self::search`], in the order of `least_stranded`, which also picks the device.
    pub(crate) fn search_least_stranded<T>(
        &mut self,
        shape: &Shape,
        among: Option<&[AgentIndex]>,
        mut visit: impl FnMut(AgentIndex, Option<u8>) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let demand = demand(shape);
        let visit = |(agent, device)| visit(agent, device);
        match among {
            Some(agents) => self
                .stranded
                .ranked_among(&demand, agents)
                .try_for_each(visit),
            None => self.stranded.ranked(&demand).try_for_each(visit),
        }
    }

    /// As [`Self::search`], among a few agents.
    pub(crate) fn search_among<T>(
        &self,
        shape: &Shape,
        agents: &[AgentIndex],
        visit: impl FnMut(AgentIndex) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let wanted = Extent::of_shape(shape);
        self.unreserved.among(agents, &wanted).try_for_each(visit)
    }

    /// As [`Self::search`], for a request that has declined some agents. Each of its copies would walk past them all.
    pub(crate) fn search_undeclined<T>(
        &mut self,
        shape: &Shape,
        views: &Views,
        request: RequestId,
        is_declined: impl Fn(&AgentView) -> bool,
        mut visit: impl FnMut(AgentIndex) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        if let Some(index) = self.undeclined.get(&request) {
            return index.search(&Extent::of_shape(shape), visit);
        }
        let mut passed = self.passed.get(&request).copied().unwrap_or(0);
        let found = self.search(shape, views, |agent| {
            visit(agent)?;
            passed += usize::from(is_declined(&views[agent]));
            ControlFlow::Continue(())
        });
        self.passed.insert(request, passed);
        // By now the walks have cost as much as the index will.
        if passed > views.len().max(MOST_UNSUITED) {
            let index = self.undeclined.entry(request).or_default();
            for view in views
                .iter()
                .filter(|view| shape.suits(view) && !is_declined(view))
            {
                index.set(view.index, self.unreserved.get(view.index));
            }
        }
        found
    }

    /// Call it when a round ends.
    pub(crate) fn forget_declines(&mut self) {
        self.passed.clear();
        self.undeclined.clear();
    }

    /// Visits, best first, the agents where a copy might fit in what is unreserved. `visit` may see
    /// an agent twice.
    pub(crate) fn search<T>(
        &mut self,
        shape: &Shape,
        views: &Views,
        mut visit: impl FnMut(AgentIndex) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let wanted = Extent::of_shape(shape);
        let known = (!self.narrow.places.is_empty())
            .then(|| self.narrow.places.get(&suits_of(shape)))
            .flatten();
        if let Some(&at) = known {
            return self.narrow.indexes[at].1.search(&wanted, visit);
        }
        let mut unsuited = 0;
        let found = self.unreserved.search(&wanted, |agent| {
            visit(agent).map_break(Some)?;
            unsuited += usize::from(!shape.suits(&views[agent]));
            if unsuited < MOST_UNSUITED {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(None)
            }
        });
        match found {
            ControlFlow::Continue(()) => ControlFlow::Continue(()),
            ControlFlow::Break(Some(found)) => ControlFlow::Break(found),
            ControlFlow::Break(None) => self.add_narrow_index(shape, views).search(&wanted, visit),
        }
    }

    /// This takes one pass over the cluster, which later requests with the same constraints are spared.
    fn add_narrow_index(&mut self, shape: &Shape, views: &Views) -> &Index {
        let narrow = &mut self.narrow;
        if narrow.indexes.len() == MOST_NARROW_INDEXES
            || narrow.entries > MOST_NARROW_PER_AGENT * views.len()
        {
            *narrow = Narrow::default();
        }
        let (at, mut index) = (narrow.indexes.len(), Index::default());
        for view in views.iter().filter(|view| shape.suits(view)) {
            index.set(view.index, self.unreserved.get(view.index));
            narrow.of_agent.entry(view.index).or_default().push(at);
            narrow.entries += 1;
        }
        narrow.places.insert(suits_of(shape), at);
        &narrow.indexes.push_mut((shape.clone(), index)).1
    }
}

fn supply(view: &AgentView, room: &Room, tie: u32) -> Supply {
    let [cpus, mem, ..] = room.bag.inline_scalars();
    let devices = if room.has_devices() {
        room.gpus.as_slice().into()
    } else {
        std::iter::repeat_n(
            WHOLE,
            gpus::device_count(&room.bag).min(usize::from(u8::MAX)),
        )
        .collect()
    };
    Supply {
        cpus,
        mem,
        devices,
        shares: view.shares_gpus,
        info: Arc::clone(&view.facts.info),
        tie: tie.into(),
    }
}
