//! What the requests of a queue ask for. Many queues share one kind, so that a queue is cheap to make.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use super::Layout;
use crate::framework::RequestState;
use crate::policy::matching::rules::Class;
use crate::policy::placement::{Extent, Shape};
use crate::resources::{Amounts, Resources};

#[derive(Debug, Clone)]
pub(crate) struct Kind {
    /// That of the first part.
    pub(crate) shape: Shape,
    pub(crate) layout: Option<Box<Layout>>,
    pub(crate) priority: i32,
    pub(crate) is_preemptible: bool,
    pub(crate) duration: Option<Duration>,
    /// What a copy of any part needs at least. It follows from the fields above.
    pub(crate) extent: Extent,
}

impl Kind {
    /// `class` is that of the request's member.
    #[inline]
    pub(crate) fn of(state: &RequestState, class: &Class) -> Self {
        let request = &state.terms.request;
        let shape = Shape::of(request, &request.first, class);
        let layout = Layout::of(state, class).map(Box::new);
        let parts = layout.iter().flat_map(|layout| &layout.parts);
        let extents = parts.map(|(shape, _)| Extent::of_shape(shape));
        Self {
            extent: extents.fold(Extent::of_shape(&shape), Extent::min),
            shape,
            layout,
            priority: request.priority(),
            is_preemptible: request.is_preemptible(),
            duration: request.duration(),
        }
    }

    #[inline]
    pub(crate) fn layout(&self) -> Option<&Layout> {
        self.layout.as_deref()
    }

    /// The sum of `each` over the copies that a request needs at once.
    #[inline]
    pub(crate) fn sum_at_once(&self, each: impl Fn(&Resources) -> Amounts) -> Amounts {
        let Some(layout) = &self.layout else {
            return each(&self.shape.scalars);
        };
        let mut sum = each(&self.shape.scalars).times(layout.count);
        for (shape, count) in &layout.parts {
            sum += &each(&shape.scalars).times(*count);
        }
        sum
    }

    #[inline]
    fn identity(&self) -> impl Eq + Hash {
        let rank = (self.priority, self.is_preemptible, self.duration);
        (&self.shape, &self.layout, rank)
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}
