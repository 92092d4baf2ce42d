//! A gang's minimum, its parts and its elastic tasks, and the checks on them.

use apportion::{Offer, RequestId};
use itertools::Itertools;

use crate::books::Books;
use crate::requests::RequestBook;
use crate::world::World;

impl RequestBook {
    /// Whether it is a gang that has yet to launch.
    pub(crate) fn needs_minimum(&self) -> bool {
        self.wish.request.is_gang() && self.spent == 0
    }

    /// Whether it is a gang that has launched, so that its further copies are elastic.
    pub(crate) fn is_growing(&self) -> bool {
        self.wish.request.is_gang() && self.spent > 0
    }
}

impl Books {
    /// Whether it is a gang with only some of its minimum out.
    pub(crate) fn is_broken(&self, id: RequestId) -> bool {
        let book = &self.requests[&id];
        book.needs_minimum() && (1..book.wish.minimum()).contains(&self.out(id))
    }

    /// Whether it would add to a gang that is evicted, or has no task of its minimum left.
    pub(crate) fn is_orphan(&self, id: RequestId) -> bool {
        if !self.requests[&id].is_growing() {
            return false;
        }
        let name = id.to_string();
        let mut tasks = self.agents.values().flat_map(|book| book.holds.values());
        self.evicted_gangs.contains(&name)
            || !tasks.any(|(job, _)| job.rank.whole_gang() == Some(&name))
    }
}

impl World {
    /// A round ends these requests before it plans.
    pub(crate) fn end_orphans(&mut self) {
        let live = self.books.requests.iter().filter(|(_, it)| it.is_live());
        let ids = live.map(|(&id, _)| id);
        for id in Vec::from_iter(ids.filter(|&id| self.books.is_orphan(id))) {
            self.books.requests.get_mut(&id).unwrap().is_withdrawn = true;
            self.note("request ended with its gang", 1);
        }
    }

    /// Call before the offer is in the books.
    pub(crate) fn check_copies(&mut self, id: RequestId, offer: &Offer) {
        let book = &self.books.requests[&id];
        let out = self.books.out(id) + offer.tasks().count() as u32;
        assert!(
            !book.needs_minimum() || out <= book.wish.minimum(),
            "G13: {offer:?} has elastic copies before the minimum has launched"
        );
        for (task, part) in offer.tasks().zip_eq(offer.parts()) {
            let has = task.resources();
            let has_shape = book.wish.shapes().nth(part).is_some_and(|shape| {
                let mut names = ["cpus", "mem", "gpus"].into_iter();
                names.all(|name| has.scalar(name) == shape.scalar(name))
            });
            let ports = if part == 0 { book.wish.ports } else { 0 };
            let has_ports = has.ranges("ports").iter().flatten().count() == ports as usize;
            assert!(
                has_shape && has_ports && (part == 0 || book.needs_minimum()),
                "parts: {has} is no copy of part {part} of {book:?}"
            );
        }
        self.note("elastic copy", book.is_growing().into());
        self.note("copy of a part", offer.parts().filter(|&it| it > 0).count());
    }

    /// For one batch's offers for a request.
    pub(crate) fn check_batch_is_whole(&self, id: RequestId, offers: &[Offer]) {
        let book = &self.books.requests[&id];
        let parts = || offers.iter().flat_map(Offer::parts);
        let copies = [0, 1].map(|part| parts().filter(|&each| each == part).count() as u32);
        assert!(
            !book.needs_minimum() || copies == [book.wish.min_count, book.wish.copies_of_part()],
            "G13: a batch has {copies:?} copies of {book:?}"
        );
    }

    /// For a round that no call has interrupted.
    pub(crate) fn check_gangs_are_whole(&self) {
        for (id, book) in self.books.due() {
            assert!(
                !self.books.is_broken(id),
                "G13: only some of {book:?} is offered"
            );
        }
    }

    /// For a round that no call has interrupted. It covers tasks that turned up after the eviction.
    pub(crate) fn check_no_task_outlives_its_gang(&self) {
        let books = &self.books;
        for (hold, (job, _)) in books.agents.values().flat_map(|book| &book.holds) {
            let gang = job.rank.gang.as_ref();
            let must_go = gang.is_some_and(|gang| books.doomed_gangs.contains_key(gang));
            assert!(
                !must_go || books.evicted.contains(hold),
                "G13: {job:?} is left of an evicted gang"
            );
        }
    }
}
