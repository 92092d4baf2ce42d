//! Making and withdrawing requests, and the checks on their copies.

use std::time::Instant;

use apportion::{Request, RequestId, Role};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use crate::bags::bag;
use crate::books::Books;
use crate::timing::some_duration;
use crate::wishes::{SHAPES, Wish};
use crate::world::{Plant, World};

#[derive(Debug)]
pub(crate) struct RequestBook {
    pub(crate) framework: usize,
    pub(crate) wish: Wish,
    pub(crate) spent: u32,
    pub(crate) is_withdrawn: bool,
    pub(crate) since: Instant,
}

impl RequestBook {
    pub(crate) fn role(&self) -> &Role {
        self.wish.request.role()
    }

    pub(crate) fn is_live(&self) -> bool {
        !self.is_withdrawn && self.spent < self.wish.all_copies()
    }
}

impl Books {
    /// The copies in offers and claims.
    pub(crate) fn out(&self, id: RequestId) -> u32 {
        let offers = self.offers.values();
        let own = offers.filter(|offer| offer.request == Some(id));
        own.map(|offer| offer.copies).sum()
    }

    pub(crate) fn waiting(&self, id: RequestId) -> u32 {
        let (book, out) = (&self.requests[&id], self.out(id));
        let waiting = book.wish.all_copies().checked_sub(book.spent + out);
        waiting.unwrap_or_else(|| panic!("G11: {book:?} has {out} copies out"))
    }

    /// The requests that a round should try to serve.
    pub(crate) fn due(&self) -> impl Iterator<Item = (RequestId, &RequestBook)> {
        let all = self.requests.iter().map(|(id, book)| (*id, book));
        all.filter(|(id, book)| {
            book.is_live() && self.frameworks[&book.framework].active && self.can_be_dealt(*id)
        })
    }

    /// Elastic copies cannot before their gang's minimum has launched.
    fn can_be_dealt(&self, id: RequestId) -> bool {
        let book = &self.requests[&id];
        if book.needs_minimum() {
            self.out(id) < book.wish.minimum()
        } else {
            self.waiting(id) > 0
        }
    }

    /// By a higher priority in one role, or by a higher standing.
    pub(crate) fn may_outrank(&self, one: &RequestBook, other: &RequestBook) -> bool {
        if one.role() == other.role() {
            return one.wish.request.priority() > other.wish.request.priority();
        }
        self.quotas
            .iter()
            .any(|(role, quota)| one.role().is_within(role) && !quota.guarantees().is_empty())
    }

    /// Call when a framework may have left a role.
    pub(crate) fn end_requests_of(&mut self, framework: usize) {
        let role = self.frameworks.get(&framework).map(|book| &book.role);
        for book in self.requests.values_mut() {
            book.is_withdrawn |= book.framework == framework && role != Some(book.role());
        }
    }
}

impl World {
    pub(crate) fn make_some_request(&mut self) {
        let framework = self.books.frameworks.iter_mut().choose(&mut self.random);
        let Some(((&framework, book), suppressing)) = framework.zip(self.limits.asking) else {
            return;
        };
        let random = &mut self.random;
        if self.round.is_none() && random.random_bool(suppressing) {
            self.allocator.suppress(book.id, &[]).unwrap();
            book.suppressed = true;
        }
        let request = Request::new(book.role.clone(), bag(SHAPES.choose(random).unwrap()))
            .with_count(random.random_range(1..4))
            .with_priority(random.random_range(0..4))
            .with_preemptible(random.random_bool(0.7))
            .with_gang(random.random_bool(0.4));
        let duration = random
            .random_bool(self.limits.declaring)
            .then(|| some_duration(random));
        let request = duration.into_iter().fold(request, Request::with_duration);
        let wish = self.some_wish(request);
        self.request(framework, wish);
    }

    pub(crate) fn request(&mut self, framework: usize, wish: Wish) -> RequestId {
        let request = wish.to_request(self.settings.plant);
        let id = self
            .allocator
            .request(self.books.frameworks[&framework].id, request, self.now);
        let book = RequestBook {
            framework,
            wish,
            spent: 0,
            is_withdrawn: false,
            since: self.now,
        };
        let id = id.unwrap();
        assert!(self.books.requests.insert(id, book).is_none());
        self.note("request", 1);
        id
    }

    pub(crate) fn withdraw_some_request(&mut self) {
        if let Some(&id) = self.books.requests.keys().choose(&mut self.random) {
            self.withdraw(id);
        }
    }

    pub(crate) fn withdraw_all(&mut self) {
        for id in Vec::from_iter(self.books.requests.keys().copied()) {
            self.withdraw(id);
        }
    }

    pub(crate) fn withdraw(&mut self, id: RequestId) {
        if !self.has(Plant::SkipWithdrawal) {
            assert_eq!(
                self.allocator.withdraw(id),
                self.books.requests[&id].is_live(),
                "G10: withdrawing {id}"
            );
        }
        self.books.requests.get_mut(&id).unwrap().is_withdrawn = true;
    }

    pub(crate) fn audit_requests(&self) {
        let found = self
            .allocator
            .requests()
            .map(|it| (it.id(), it.waiting(), it.spent()));
        let live = self
            .books
            .requests
            .iter()
            .filter(|(_, book)| book.is_live());
        let expected = live.map(|(&id, book)| (id, self.books.waiting(id), book.spent));
        assert_eq!(
            Vec::from_iter(found),
            Vec::from_iter(expected),
            "G11: the copies that wait, and those spent"
        );
    }

    /// A round ends the offers of requests that have ended, and the offers and claims of broken gangs.
    pub(crate) fn end_orphaned_offers(&mut self) {
        let (live, ended): (Vec<_>, Vec<_>) = self
            .books
            .requests
            .keys()
            .copied()
            .partition(|id| self.books.requests[id].is_live());
        let broken = Vec::from_iter(live.into_iter().filter(|&id| self.books.is_broken(id)));
        self.books.end(|_, offer| {
            offer
                .request
                .is_some_and(|id| broken.contains(&id) || ended.contains(&id) && !offer.claimed)
        });
        self.note("gang broken", broken.len());
    }

    /// Earmarks cannot be seen from outside, but only an eviction, a taken offer or a long wait makes one.
    pub(crate) fn may_have_earmarks(&self) -> bool {
        let may_have = |(_, book): (_, &RequestBook)| {
            !self.books.evicted.is_empty()
                || self.books.has_taken
                || book.since + self.limits.save_up_after <= self.now
        };
        self.books.due().any(may_have)
    }

    pub(crate) fn is_free_of_quota(&self, book: &RequestBook) -> bool {
        !self.books.is_limited(book.role())
            && (book.wish.request.is_preemptible() || !self.books.has_guarantees())
    }

    /// For the message of a failed check.
    pub(crate) fn describe(&self, id: RequestId) -> String {
        let why = self
            .allocator
            .explain_request(id, None, self.now)
            .map(|it| it.findings);
        let agents = self
            .allocator
            .agents()
            .map(|it| format!("{} of {} {:?}", it.free(), it.total(), it.free_gpus()));
        let due = self.books.due().map(|(id, book)| (id, &book.wish));
        format!(
            "request {id}: {why:?}\nfree: {:?}\nwaiting: {:?}",
            Vec::from_iter(agents),
            Vec::from_iter(due)
        )
    }

    pub(crate) fn check_no_request_fits(&self) {
        for (id, _) in self
            .books
            .due()
            .filter(|(_, book)| self.is_free_of_quota(book))
        {
            assert!(
                !self.fits(id, |agent| self.books.free(agent)),
                "G12: there is room for {}",
                self.describe(id)
            );
        }
    }
}
