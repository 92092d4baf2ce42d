//! The least that is worth offering.

use crate::resources::{INLINE_NAMES, Quantities, Resources, Scalar, inline_slot};

/// Alternatives, one of which a bag must meet. With none, any bag that is not empty will do.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Minimum {
    alternatives: Vec<Quantities>,
    /// The alternatives again, if they name only the scalars that a bag holds inline.
    inline: Option<Vec<[i64; 4]>>,
    /// The first of those, if it asks for anything. Most bags meet it, and then nothing else is read.
    first: Option<[i64; 4]>,
    /// What every alternative asks of each of those scalars.
    pub(crate) least: [i64; 4],
}

impl Minimum {
    pub(crate) fn new(alternatives: Vec<Quantities>) -> Self {
        let slots = |alternative: &Quantities| {
            alternative
                .iter()
                .try_fold([0; 4], |mut slots, (name, least)| {
                    slots[inline_slot(name)?] = least.millis();
                    Some(slots)
                })
        };
        let inline: Option<Vec<_>> = alternatives.iter().map(slots).collect();
        let first = inline
            .iter()
            .flatten()
            .next()
            .copied()
            .filter(|first| *first != [0; 4]);
        let asked = |name| {
            alternatives
                .iter()
                .map(move |each| each.get(name).map_or(0, Scalar::millis))
        };
        Self {
            least: INLINE_NAMES.map(|name| asked(name).min().unwrap_or(0)),
            alternatives,
            inline,
            first,
        }
    }

    pub(crate) fn alternatives(&self) -> &[Quantities] {
        &self.alternatives
    }

    #[inline]
    pub(crate) fn is_met_by(&self, bag: &Resources) -> bool {
        let has = bag.inline_scalars();
        self.first
            .as_ref()
            .is_some_and(|least| (0..4).all(|slot| has[slot] >= least[slot]))
            || self.is_any_met_by(bag)
    }

    fn is_any_met_by(&self, bag: &Resources) -> bool {
        if bag.is_empty() || self.alternatives.is_empty() {
            return !bag.is_empty();
        }
        match &self.inline {
            Some(inline) => {
                let mut has = bag.inline_scalars();
                let fits = |has: [i64; 4]| {
                    inline
                        .iter()
                        .any(|least| (0..4).all(|slot| has[slot] >= least[slot]))
                };
                if bag.is_inline() || fits(has) {
                    return fits(has);
                }
                for entry in bag.others() {
                    if let Some(slot) = entry.inline_slot() {
                        has[slot] = has[slot].saturating_add(entry.value().quantity().millis());
                    }
                }
                fits(has)
            }
            None => self.is_met_by_entries(bag),
        }
    }

    fn is_met_by_entries(&self, bag: &Resources) -> bool {
        let meets = |(name, least): (&str, Scalar)| quantity(bag, name) >= least;
        self.alternatives
            .iter()
            .any(|alternative| alternative.iter().all(meets))
    }

    /// The largest amount of `name` that meets no more alternatives than `millis` does. An amount
    /// of zero stays zero.
    pub(crate) fn round_up(&self, name: &str, millis: i64) -> i64 {
        let asked = self
            .alternatives
            .iter()
            .filter_map(|each| Some(each.get(name)?.millis()));
        just_below_next(asked, millis)
    }

    /// [`Self::round_up`] for each of the inline scalars.
    #[inline]
    pub(crate) fn round_up_inline(&self, scalars: [i64; 4]) -> [i64; 4] {
        std::array::from_fn(|slot| match &self.inline {
            Some(inline) => just_below_next(inline.iter().map(|least| least[slot]), scalars[slot]),
            None => self.round_up(INLINE_NAMES[slot], scalars[slot]),
        })
    }

    /// What `bag` lacks of the first alternative that `whole` meets: the name, and the amounts
    /// wanted and there.
    pub(crate) fn shortfall(
        &self,
        bag: &Resources,
        whole: &Resources,
    ) -> Option<(&str, Scalar, Scalar)> {
        let fits = |each: &&Quantities| {
            each.iter()
                .all(|(name, least)| quantity(whole, name) >= least)
        };
        let amounts = self.alternatives.iter().find(fits)?.iter();
        let mut amounts = amounts.map(|(name, least)| (name, least, quantity(bag, name)));
        amounts.find(|(_, least, there)| there < least)
    }
}

#[inline]
fn just_below_next(steps: impl Iterator<Item = i64>, millis: i64) -> i64 {
    let next = steps.chain([1]).filter(|&step| step > millis).min();
    next.map_or(i64::MAX, |step| step - 1)
}

/// Everything of one name, whatever its metadata. Ranges and sets count their elements.
fn quantity(bag: &Resources, name: &str) -> Scalar {
    let inline = match inline_slot(name) {
        Some(slot) => bag.inline_scalars()[slot],
        None if name == "ports" => i64::try_from(bag.inline_ports().count())
            .unwrap_or(i64::MAX)
            .saturating_mul(1000),
        None => 0,
    };
    let named = bag.others().filter(|entry| entry.name() == name);
    named.fold(Scalar::from_millis(inline), |sum, entry| {
        sum + entry.value().quantity()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meets(alternatives: &[&str], bag: &str) -> bool {
        let alternatives = alternatives
            .iter()
            .map(|each| each.parse().unwrap())
            .collect();
        Minimum::new(alternatives).is_met_by(&bag.parse().unwrap())
    }

    #[test]
    fn one_alternative_must_be_met_in_all_its_names() {
        let minimum = ["cpus:1;mem:32", "disk:10"];
        assert!(meets(&minimum, "cpus:1;mem:32"));
        assert!(meets(&minimum, "disk:10"));
        assert!(!meets(&minimum, "cpus:8;mem:31;disk:9"));
    }

    #[test]
    fn amounts_add_up_exactly_over_metadata_and_elements() {
        assert!(meets(&["cpus:0.8"], "cpus:0.7;cpus(web):0.1"));
        assert!(meets(
            &["ports:3;slots:2"],
            "ports:[1-2];ports(web):[9-9];slots:{a,b}"
        ));
        assert!(!meets(&["ports:3"], "cpus:9;ports:[1-2]"));
    }

    #[test]
    fn no_minimum_allows_anything_but_nothing() {
        assert!(meets(&[], "ports:[1-1]"));
        assert!(!meets(&[], ""));
    }
}
