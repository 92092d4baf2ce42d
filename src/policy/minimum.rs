//! The least that is worth offering.

use super::amounts::common_lane;
use crate::{Quantities, Resources, Scalar};

/// Alternatives, one of which a bag must meet. With none, any bag that is not empty will do.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Minimum {
    alternatives: Vec<Quantities>,
    /// Each alternative by lane, if all of them name only scalars that have one.
    by_lane: Option<Vec<[i64; 4]>>,
}

impl Minimum {
    pub(crate) fn new(mut alternatives: Vec<Quantities>) -> Self {
        if alternatives.is_empty() {
            alternatives.push(Quantities::new());
        }
        let lanes = |alternative: &Quantities| {
            alternative
                .iter()
                .try_fold([0; 4], |mut lanes, (name, least)| {
                    lanes[common_lane(name)?] = least.millis();
                    Some(lanes)
                })
        };
        let by_lane = alternatives.iter().map(lanes).collect();
        Self {
            alternatives,
            by_lane,
        }
    }

    #[inline]
    pub(super) fn is_met_by(&self, bag: &Resources) -> bool {
        if bag.is_empty() {
            return false;
        }
        if bag.is_common() && self.by_lane.is_some() {
            return self.may_be_met_within(bag.common());
        }
        let meets = |(name, least): (&str, Scalar)| quantity(bag, name) >= least;
        self.alternatives
            .iter()
            .any(|alternative| alternative.iter().all(meets))
    }

    /// Whether a bag without metadata, with at most these scalars, could meet it.
    #[inline]
    pub(super) fn may_be_met_within(&self, most: [i64; 4]) -> bool {
        let fits = |least: &[i64; 4]| (0..4).all(|lane| most[lane] >= least[lane]);
        self.by_lane
            .as_ref()
            .is_none_or(|alternatives| alternatives.iter().any(fits))
    }
}

/// Everything of one name, whatever its metadata. Ranges and sets count their elements.
fn quantity(bag: &Resources, name: &str) -> Scalar {
    let inline = match common_lane(name) {
        Some(lane) => bag.common()[lane],
        None if name == "ports" => i64::try_from(bag.common_ports().count())
            .unwrap_or(i64::MAX)
            .saturating_mul(1000),
        None => 0,
    };
    let named = bag.uncommon().filter(|entry| entry.name() == name);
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
