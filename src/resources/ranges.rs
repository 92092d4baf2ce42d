//! Sets of numbers, such as ports, kept as ranges.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use smallvec::SmallVec;

use super::display::write_joined;

/// First and last number.
pub(super) type Span = (u64, u64);
pub(super) type Spans = SmallVec<[Span; 8]>;

/// A set of `u64`, kept as sorted inclusive ranges that neither overlap nor touch.
///
/// Cloning takes constant time, and a single range needs no allocation. Build one from a range, or
/// collect several in any order; an empty or reversed range adds nothing.
///
/// ```
/// use apportion::Ranges;
///
/// let ports: Ranges = [3..=4, 8..=9, 1..=2].into_iter().collect();
/// assert_eq!(ports.to_string(), "[1-4, 8-9]");
/// ```
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ranges(Repr);

/// `Many` has at least two spans, so equal sets have equal forms.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    #[default]
    Empty,
    One(Span),
    Many(Arc<[Span]>),
}

impl Ranges {
    /// The set with no numbers.
    pub const fn new() -> Self {
        Self(Repr::Empty)
    }

    fn from_canonical(spans: &[Span]) -> Self {
        Self(match spans {
            [] => Repr::Empty,
            [span] => Repr::One(*span),
            _ => Repr::Many(spans.into()),
        })
    }

    fn from_spans(mut spans: Spans) -> Self {
        // The stable sort merges runs that are already in order, so a union takes linear time.
        spans.sort();
        spans.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Self::from_canonical(&spans)
    }

    #[inline]
    pub(super) fn spans(&self) -> &[Span] {
        match &self.0 {
            Repr::Empty => &[],
            Repr::One(span) => std::slice::from_ref(span),
            Repr::Many(spans) => spans,
        }
    }

    /// Whether there are no numbers.
    #[inline]
    pub fn is_empty(&self) -> bool {
        matches!(self.0, Repr::Empty)
    }

    /// The ranges, lowest first.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = RangeInclusive<u64>> + '_ {
        self.spans().iter().map(|&(first, last)| first..=last)
    }

    /// How many numbers there are, saturating at `u64::MAX`.
    pub fn count(&self) -> u64 {
        let sizes = self
            .spans()
            .iter()
            .map(|(first, last)| (last - first).saturating_add(1));
        sizes.fold(0, u64::saturating_add)
    }

    /// The `count` lowest numbers, or all if there are fewer.
    pub(crate) fn lowest(&self, mut count: u64) -> Self {
        if count == 0 {
            return Self::new();
        }
        let spans = self.spans().iter().map_while(|&(first, last)| {
            let last = last.min(first.saturating_add(count.checked_sub(1)?));
            count -= last - first + 1;
            Some((first, last))
        });
        Self::from_canonical(&spans.collect::<Spans>())
    }

    /// The numbers in either set.
    #[inline]
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        match (&self.0, &other.0) {
            (_, Repr::Empty) => self.clone(),
            (Repr::Empty, _) => other.clone(),
            _ => self.merged(other),
        }
    }

    fn merged(&self, other: &Self) -> Self {
        let mut spans = Spans::from_slice(self.spans());
        spans.extend_from_slice(other.spans());
        Self::from_spans(spans)
    }

    /// The numbers that are not in `other`, which need not be a subset.
    #[inline]
    #[must_use]
    pub fn difference(&self, other: &Self) -> Self {
        if self == other {
            Self::new()
        } else if self.is_empty() || other.is_empty() {
            self.clone()
        } else {
            self.without(other.spans())
        }
    }

    fn without(&self, mut holes: &[Span]) -> Self {
        let mut kept = Spans::new();
        'spans: for &(mut first, last) in self.spans() {
            while let Some(&(hole_first, hole_last)) = holes.first().filter(|hole| hole.0 <= last) {
                if hole_first > first {
                    kept.push((first, hole_first - 1));
                }
                if hole_last >= last {
                    continue 'spans;
                }
                first = first.max(hole_last + 1);
                holes = &holes[1..];
            }
            kept.push((first, last));
        }
        Self::from_canonical(&kept)
    }

    /// Whether every number of `other` is here.
    #[inline]
    pub fn contains(&self, other: &Self) -> bool {
        other.spans().iter().all(|&(first, last)| {
            self.reaching(first)
                .is_some_and(|span| span.0 <= first && last <= span.1)
        })
    }

    /// Whether some number is in both sets.
    #[inline]
    pub fn intersects(&self, other: &Self) -> bool {
        let mut spans = other.spans().iter();
        spans.any(|&(first, last)| self.reaching(first).is_some_and(|span| span.0 <= last))
    }

    /// The lowest span that ends at or after `number`.
    #[inline]
    fn reaching(&self, number: u64) -> Option<&Span> {
        let spans = self.spans();
        spans.get(spans.partition_point(|span| span.1 < number))
    }
}

/// A number that lies in two of `spans`, if there is one.
pub(super) fn repeated_number(spans: &mut [Span]) -> Option<u64> {
    spans.sort_unstable();
    spans
        .windows(2)
        .find(|pair| pair[1].0 <= pair[0].1)
        .map(|pair| pair[1].0)
}

impl From<RangeInclusive<u64>> for Ranges {
    fn from(range: RangeInclusive<u64>) -> Self {
        std::iter::once(range).collect()
    }
}

impl FromIterator<RangeInclusive<u64>> for Ranges {
    fn from_iter<I: IntoIterator<Item = RangeInclusive<u64>>>(ranges: I) -> Self {
        let ranges = ranges.into_iter().filter(|range| !range.is_empty());
        Self::from_spans(ranges.map(RangeInclusive::into_inner).collect())
    }
}

impl fmt::Display for Ranges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[")?;
        write_joined(f, ", ", self.spans(), |f, (first, last)| {
            write!(f, "{first}-{last}")
        })?;
        f.write_str("]")
    }
}

impl fmt::Debug for Ranges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
