//! Filters: what frameworks have refused on an agent, and until when.
//!
//! A filter dies when its time is up or its member revives, and nothing visits the agent then. Dead
//! filters are ignored, and swept out as new ones come.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::trie::Trie;
use super::{Holder, MemberId, MemberIndex, ParseError};
use crate::resources::Resources;

/// How long a framework does not want to see again what it returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal(Duration);

impl Refusal {
    /// Sets no filter.
    pub const NONE: Self = Self(Duration::ZERO);
    /// Five seconds, which Mesos assumes when a framework does not say.
    pub const DEFAULT: Self = Self(Duration::from_secs(5));
    const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

    /// Refuses for this long, or for 365 days if that is less.
    pub fn lasting(duration: Duration) -> Self {
        Self(duration.min(Self::LONGEST))
    }

    /// Reads Mesos' `refuse_seconds`, in which a negative number means the default.
    ///
    /// # Errors
    /// If `seconds` is NaN.
    pub fn from_secs_f64(seconds: f64) -> Result<Self, ParseError> {
        if seconds.is_nan() {
            Err(ParseError::new("a number of seconds", "NaN"))
        } else if seconds < 0.0 {
            Ok(Self::DEFAULT)
        } else {
            Ok(Self::lasting(Duration::from_nanos((seconds * 1e9) as u64)))
        }
    }

    /// When a filter set at `now` ends, or `None` for no filter.
    pub(crate) fn until(self, now: Instant, shortest: Duration) -> Option<Instant> {
        if self == Self::NONE {
            return None;
        }
        now.checked_add(self.0.max(shortest))
    }
}

impl Default for Refusal {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// The member that set a filter, with the slot of its framework to look it up by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Refuser {
    pub(crate) framework_slot: u32,
    pub(crate) member: MemberId,
}

impl From<Holder> for Refuser {
    fn from(Holder { framework, member }: Holder) -> Self {
        let framework_slot = framework.slot;
        Self {
            framework_slot,
            member,
        }
    }
}

/// Gives each member's present generation, or `None` once it is gone. Revive raises it, which
/// kills every older filter without touching an agent.
pub(crate) trait Generations: Fn(Refuser) -> Option<u64> {}

impl<Lookup: Fn(Refuser) -> Option<u64>> Generations for Lookup {}

/// Who sets a filter, and for how long.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NewFilter {
    pub(crate) holder: Holder,
    pub(crate) generation: u64,
    pub(crate) now: Instant,
    pub(crate) until: Instant,
}

/// What filters share. Frameworks that decline an agent in turn all refuse the same bag.
#[derive(Debug)]
struct Refused {
    bag: Resources,
    /// The filters' ends are counted from here, which takes half the space of an `Instant`.
    origin: Instant,
}

/// One refusal. Its key in the trie is its member's index.
#[derive(Debug, Clone)]
pub(crate) struct Filter {
    framework_slot: u32,
    incarnation: u32,
    generation: u64,
    nanos: u64,
    refused: Arc<Refused>,
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        let numbers = |each: &Self| (each.incarnation, each.generation, each.nanos);
        numbers(self) == numbers(other) && Arc::ptr_eq(&self.refused, &other.refused)
    }
}

impl Filter {
    pub(crate) fn until(&self) -> Instant {
        self.refused.origin + Duration::from_nanos(self.nanos)
    }

    /// Whether it keeps `bag` from a member that is now in `generation`, until it ends.
    #[inline]
    pub(crate) fn covers(&self, member: MemberId, generation: u64, bag: &Resources) -> bool {
        self.incarnation == member.incarnation
            && self.generation >= generation
            && self.refused.bag.contains(bag)
    }

    fn refuser(&self, key: u64) -> Refuser {
        let (index, incarnation) = (MemberIndex(key as u32), self.incarnation);
        Refuser {
            framework_slot: self.framework_slot,
            member: MemberId { index, incarnation },
        }
    }

    fn is_live(&self, key: u64, now: Instant, generations: impl Generations) -> bool {
        let is_current = |present| self.generation >= present;
        self.until() > now && generations(self.refuser(key)).is_some_and(is_current)
    }
}

/// All the filters on one agent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Filters {
    /// Filters are small, so with narrow leaves the nodes would take as much memory as they do.
    by_member: Trie<Filter, 32>,
    /// A bit for each member that may have a filter, modulo 64. Most lookups end here.
    members: u64,
    /// Filters to add before the next sweep. Sweeping on every add would cost them all each time.
    until_sweep: u32,
    len: u32,
}

fn key(member: MemberIndex) -> u64 {
    member.0.into()
}

impl Filters {
    const FEWEST_ADDS_PER_SWEEP: u32 = 8;

    /// How many there are, dead ones included.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len as usize
    }

    #[inline]
    pub(crate) fn prefetch_root(&self) {
        self.by_member.prefetch_root();
    }

    /// False if a member surely has no filter here.
    #[inline]
    pub(crate) fn may_block(&self, member: MemberIndex) -> bool {
        self.members >> (key(member) % 64) & 1 != 0
    }

    /// Until when a member refuses `bag`, if it does.
    #[inline]
    pub(crate) fn blocks(
        &self,
        member: MemberId,
        generation: u64,
        bag: &Resources,
        now: Instant,
    ) -> Option<Instant> {
        if !self.may_block(member.index) {
            return None;
        }
        let theirs = self.by_member.get(key(member.index));
        let covering = theirs.filter(|filter| filter.covers(member, generation, bag));
        covering
            .map(Filter::until)
            .max()
            .filter(|&until| until > now)
    }

    /// Who has set each filter that is in force.
    pub(crate) fn live(
        &self,
        now: Instant,
        generations: impl Generations,
    ) -> impl Iterator<Item = Refuser> {
        let all = self.by_member.iter();
        all.filter(move |(key, filter)| filter.is_live(*key, now, &generations))
            .map(|(key, filter)| filter.refuser(*key))
    }

    /// Visits the filters that `older` lacks.
    #[inline]
    pub(crate) fn each_added_since(&self, older: &Self, mut visit: impl FnMut(MemberId, &Filter)) {
        let mut visit = |key, filter: &Filter| visit(filter.refuser(key).member, filter);
        self.by_member.each_not_in(&older.by_member, &mut visit);
    }

    /// Dead filters never outnumber the live ones of the last sweep by more than a few.
    pub(crate) fn add(&mut self, new: NewFilter, bag: &Resources, generations: impl Generations) {
        if bag.is_empty() {
            return;
        }
        if self.until_sweep == 0 {
            self.sweep(new.now, generations);
        }
        self.until_sweep -= 1;
        let key = key(new.holder.member.index);
        let (refused, nanos) = self.share(key, bag, new.until);
        // A member's earlier filter that this one covers for all of its time adds nothing.
        let is_covered = |old: &Filter| {
            old.generation <= new.generation
                && old.until() <= new.until
                && bag.contains(&old.refused.bag)
        };
        while self.by_member.remove(key, is_covered).is_some() {
            self.len -= 1;
        }
        let filter = Filter {
            framework_slot: new.holder.framework.slot,
            incarnation: new.holder.member.incarnation,
            generation: new.generation,
            nanos,
            refused,
        };
        self.by_member.insert(key, filter);
        self.members |= 1 << (key % 64);
        self.len += 1;
    }

    /// The shared part for a new filter, which is a neighbour's if that will do, and the filter's end.
    fn share(&self, key: u64, bag: &Resources, until: Instant) -> (Arc<Refused>, u64) {
        let neighbour = self
            .by_member
            .any(key)
            .filter(|each| each.refused.bag == *bag);
        let shared = neighbour.and_then(|each| {
            let nanos = until
                .checked_duration_since(each.refused.origin)?
                .as_nanos();
            Some((Arc::clone(&each.refused), nanos.try_into().ok()?))
        });
        let (bag, origin) = (bag.clone(), until);
        shared.unwrap_or_else(|| (Arc::new(Refused { bag, origin }), 0))
    }

    /// Drops the filters of a member that has ended, and says whether there were any.
    pub(crate) fn forget(&mut self, member: MemberIndex) -> bool {
        let before = self.len;
        while self.by_member.remove(key(member), |_| true).is_some() {
            self.len -= 1;
        }
        self.len < before
    }

    fn sweep(&mut self, now: Instant, generations: impl Generations) {
        let all = self.by_member.iter();
        let live: Vec<_> = all
            .filter(|(key, each)| each.is_live(*key, now, &generations))
            .collect();
        self.until_sweep = (live.len() as u32).max(Self::FEWEST_ADDS_PER_SWEEP);
        if live.len() < self.len() {
            self.len = live.len() as u32;
            self.members = live.iter().fold(0, |bits, (key, _)| bits | 1 << (key % 64));
            self.by_member = live.into_iter().cloned().collect::<Vec<_>>().into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::FrameworkId;

    fn member(index: u32) -> MemberId {
        MemberId {
            index: MemberIndex(index),
            incarnation: 0,
        }
    }

    fn filter(index: u32, generation: u64, now: Instant, until: Instant) -> NewFilter {
        let framework = FrameworkId {
            slot: index,
            incarnation: 0,
        };
        let holder = Holder {
            framework,
            member: member(index),
        };
        NewFilter {
            holder,
            generation,
            now,
            until,
        }
    }

    fn bag(text: &str) -> Resources {
        text.parse().unwrap()
    }

    #[test]
    fn one_live_filter_of_the_holder_must_contain_the_whole_bag() {
        let now = Instant::now();
        let until = now + Duration::from_secs(1);
        let mut filters = Filters::default();
        filters.add(filter(1, 3, now, until), &bag("cpus:2;mem:64"), |_| Some(3));
        let blocks =
            |index, generation, text, at| filters.blocks(member(index), generation, &bag(text), at);
        assert_eq!(blocks(1, 3, "cpus:1", now), Some(until));
        assert_eq!(blocks(1, 3, "cpus:2;mem:65", now), None);
        assert_eq!(blocks(65, 3, "cpus:1", now), None);
        assert_eq!(blocks(1, 4, "cpus:1", now), None);
        assert_eq!(blocks(1, 3, "cpus:1", until), None);
    }

    #[test]
    fn dead_filters_do_not_pile_up_and_live_ones_outlast_sweeps() {
        let now = Instant::now();
        let until = now + Refusal::LONGEST;
        let mut filters = Filters::default();
        filters.add(filter(9, u64::MAX, now, until), &bag("cpus:2"), |_| Some(0));
        for generation in 0..1000 {
            let smaller = bag(&format!("mem:{}", 1000 - generation));
            filters.add(filter(1, generation, now, until), &smaller, |_| {
                Some(generation)
            });
            assert!(filters.by_member.iter().count() <= 9);
            assert_eq!(
                filters.blocks(member(9), 0, &bag("cpus:2"), now),
                Some(until)
            );
        }
    }

    #[test]
    fn a_filter_replaces_only_those_that_it_covers_in_size_and_time() {
        let now = Instant::now();
        let mut filters = Filters::default();
        for (text, seconds, kept) in [
            ("cpus:2", 9, 1),
            ("cpus:2", 10, 1),
            ("cpus:3", 5, 2),
            ("cpus:1", 11, 3),
            ("cpus:3", 11, 1),
        ] {
            let until = now + Duration::from_secs(seconds);
            filters.add(filter(1, 0, now, until), &bag(text), |_| Some(0));
            assert_eq!(
                (filters.len(), filters.by_member.iter().count()),
                (kept, kept)
            );
        }
    }
}
