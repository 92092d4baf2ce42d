//! What a framework asks for in a request, and how a seed draws it.

use std::iter::once;

use apportion::{Part, Request, Resources};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::bags::bag;
use crate::taints::some_taints;
use crate::ties::Level;
use crate::world::{Plant, World};

/// Those without GPUs come first.
pub(crate) const SHAPES: [&str; 7] = [
    "cpus:1",
    "cpus:1;mem:256",
    "cpus:2",
    "cpus:4",
    "cpus:0.5;gpus:0.4",
    "gpus:0.7",
    "cpus:1;gpus:1",
];

/// All requests of a group keep apart at one level, so the order of a round's turns does not matter.
const GROUPS: [(&str, Level); 2] = [("by host", Level::Host), ("by rack", Level::Rack)];

/// A request as the books know it.
#[derive(Debug, Clone)]
pub(crate) struct Wish {
    /// It has none of what the other fields say.
    pub(crate) request: Request,
    pub(crate) ports: u32,
    pub(crate) min_count: u32,
    /// A gang's further shape, which has neither GPUs nor ports.
    pub(crate) part: Option<Part>,
    pub(crate) is_in_one_rack: bool,
    near: &'static [&'static str],
    pub(crate) apart: Option<Level>,
    pub(crate) group: Option<&'static str>,
    pub(crate) tolerations: &'static [&'static str],
}

impl Wish {
    pub(crate) fn plain(request: Request) -> Self {
        Self {
            min_count: request.count(),
            request,
            ports: 0,
            part: None,
            is_in_one_rack: false,
            near: &[],
            apart: None,
            group: None,
            tolerations: &[],
        }
    }

    /// By the number of the part.
    pub(crate) fn shapes(&self) -> impl Iterator<Item = &Resources> {
        once(self.request.shape()).chain(self.part.iter().map(Part::shape))
    }

    pub(crate) fn copies_of_part(&self) -> u32 {
        self.part.as_ref().map_or(0, Part::count)
    }

    pub(crate) fn all_copies(&self) -> u32 {
        self.request.count() + self.copies_of_part()
    }

    /// How many copies a gang starts with.
    pub(crate) fn minimum(&self) -> u32 {
        self.min_count + self.copies_of_part()
    }

    /// What the allocator is told, which a planted fault can falsify.
    pub(crate) fn to_request(&self, plant: Option<Plant>) -> Request {
        let has = |fault| plant == Some(fault);
        let mut request = self
            .request
            .clone()
            .with_ports(self.ports)
            .with_parts(self.part.clone())
            .with_near(self.near)
            .with_tolerations(self.tolerations);
        if let Some(part) = self.part.as_ref().filter(|_| has(Plant::ShrinkPart)) {
            request = request.with_parts([Part::new(bag("cpus:0.5")).with_count(part.count())]);
        }
        if self.min_count < request.count() && !has(Plant::ForgetMinimum) {
            request = request.with_min_count(self.min_count);
        }
        if request.is_gang() && has(Plant::ShrinkMinimum) {
            request = request.with_min_count(1);
        }
        if self.is_in_one_rack && !has(Plant::ForgetSame) {
            request = request.with_same(Level::Rack.attribute());
        }
        if let Some(level) = self.apart.filter(|_| !has(Plant::ForgetApart)) {
            request = request.with_apart(level.attribute());
        }
        self.group.into_iter().fold(request, Request::in_group)
    }
}

impl World {
    /// Draws the rest of a request.
    pub(crate) fn some_wish(&mut self, request: Request) -> Wish {
        let mut wish = Wish::plain(request);
        wish.ports = self.random.random_bool(0.2).into();
        if self.draws_a_detail() {
            wish.tolerations = some_taints(&mut self.random);
        }
        if self.draws_a_detail() {
            let &(group, level) = GROUPS.choose(&mut self.random).unwrap();
            (wish.group, wish.apart) = (Some(group), Some(level));
        }
        if wish.request.is_gang() {
            self.draw_copies_of_gang(&mut wish);
            self.draw_ties_of_gang(&mut wish);
        }
        wish
    }

    fn draws_a_detail(&mut self) -> bool {
        self.random.random_bool(self.limits.detailing)
    }

    fn draw_copies_of_gang(&mut self, wish: &mut Wish) {
        if self.draws_a_detail() {
            wish.request = wish.request.clone().with_count(wish.min_count + 1);
            wish.min_count = self.random.random_range(1..=wish.min_count);
        }
        if self.draws_a_detail() {
            let shape = bag(SHAPES[..3].choose(&mut self.random).unwrap());
            wish.part = Some(Part::new(shape).with_count(self.random.random_range(1..3)));
        }
    }

    fn draw_ties_of_gang(&mut self, wish: &mut Wish) {
        if wish.apart.is_none() && self.random.random_bool(0.3) {
            let levels = [Level::Host, Level::Host, Level::Rack];
            wish.apart = levels.choose(&mut self.random).copied();
        }
        wish.is_in_one_rack = wish.apart != Some(Level::Rack) && self.draws_a_detail();
        if self.draws_a_detail() {
            let levels: [&[&str]; 2] = [&["rack"], &["hostname", "rack"]];
            wish.near = levels.choose(&mut self.random).unwrap();
        }
    }
}
