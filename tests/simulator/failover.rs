//! A change of leader. The old one's messages are still on their way.

use apportion::Allocator;
use rand::RngExt;

use crate::books::AgentBook;
use crate::world::{Plant, World};

impl World {
    /// The new master may know nothing, or the old one's policy, or its agents too. Requests are lost.
    pub(crate) fn fail_over(&mut self) {
        self.note("failover", 1);
        self.term += 1;
        self.claims.clear();
        self.gang_claims.clear();
        let (old, books) = (self.allocator.clone(), std::mem::take(&mut self.books));
        (self.allocator, self.events) =
            Allocator::new(old.config().clone().term(self.term)).unwrap();
        self.unread_offers = 0;
        let knowledge = self.random.random_range(0..3);
        if knowledge > 0 {
            self.allocator.restore_policy(&old.policy()).unwrap();
            assert_eq!(
                self.allocator.quotas(),
                books.quotas,
                "G8: the quota after a failover"
            );
            (self.books.quotas, self.books.weights) = (books.quotas, books.weights);
            self.restore_recent_use(&old);
        }
        for (agent, book) in books.agents.into_iter().filter(|_| knowledge > 1) {
            self.note("failover from snapshots", 1);
            let registered = self
                .allocator
                .add_agent(&old.agent(book.id).unwrap().to_spec())
                .unwrap();
            let book = AgentBook {
                active: book.active,
                ..AgentBook::new(
                    &registered,
                    book.attempt,
                    book.total,
                    book.holds.into_values(),
                )
            };
            // These were asked to end in the last term, and get no second event.
            for hold in self
                .allocator
                .agent(book.id)
                .unwrap()
                .holds()
                .iter()
                .filter(|hold| hold.is_being_evicted())
            {
                self.books.evicted.insert(hold.id());
                let gang = hold.gang().filter(|_| !hold.is_elastic());
                self.books.evicted_gangs.extend(gang.map(String::from));
            }
            self.books.agents.insert(agent, book);
        }
        self.gather();
    }

    fn restore_recent_use(&mut self, old: &Allocator) {
        let stored = old.recent_use(self.now);
        assert!(
            self.limits.share_half_life.is_some() || stored.is_empty(),
            "recent use: {stored:?} is counted without a half-life"
        );
        if !self.has(Plant::ForgetRecentUse) {
            self.allocator.restore_recent_use(&stored, self.now);
        }
        let restored = self.allocator.recent_use(self.now);
        assert_eq!(restored, stored, "recent use: after a failover");
        self.note("recent use restored", stored.len());
    }
}
