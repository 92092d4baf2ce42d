//! All that a request needs at once, where that is more than one copy anywhere.

use std::cmp::Reverse;

use crate::framework::{RequestState, Ties};
use crate::policy::matching::rules::Class;
use crate::policy::placement::Shape;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    /// How many copies of the request's own shape.
    pub(crate) count: u32,
    /// The further shapes, each with its count.
    pub(crate) parts: Vec<(Shape, u32)>,
    /// The numbers of all parts, in the order in which they are placed.
    pub(crate) from_largest: Vec<u8>,
    pub(crate) ties: Ties,
}

impl Layout {
    /// `class` is that of the request's member.
    pub(crate) fn of(state: &RequestState, class: &Class) -> Option<Self> {
        let request = &state.terms.request;
        let requested = state.requested();
        let mut ties = request.ties().cloned().unwrap_or_default();
        if requested.rank.is_elastic {
            ties.joins.clone_from(&requested.rank.gang);
        }
        if requested.gang_size.is_none() {
            let one_copy = || Self {
                count: 1,
                parts: Vec::new(),
                from_largest: vec![0],
                ties: ties.clone(),
            };
            return (ties != Ties::default()).then(one_copy);
        }
        let all = [&request.first].into_iter().chain(request.parts());
        let mut numbered: Vec<_> = (0..).zip(all).collect();
        numbered.sort_by_key(|(_, part)| {
            let [cpus, mem, disk, gpus] = part.shape.inline_scalars();
            Reverse([gpus, cpus, mem, disk])
        });
        let parts = request.parts().iter();
        Some(Self {
            count: request.min_count(),
            parts: parts
                .map(|part| (Shape::of(request, part, class), part.count))
                .collect(),
            from_largest: numbered.into_iter().map(|(number, _)| number).collect(),
            ties,
        })
    }
}
