//! Dominant shares, worked out to the same bits as in Mesos.

use std::collections::BTreeSet;

use crate::resources::{Amounts, INLINE_NAMES};

/// The cluster's totals, for the names that count in shares.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Denominators<'a> {
    /// Infinite for a name that does not count, whose fraction is then 0.
    inline: [f64; 4],
    total: &'a Amounts,
    excluded: &'a BTreeSet<String>,
}

/// Mesos' way from thousandths to a float. Dividing by 1000.0 differs in the last bit, and so
/// would the order of two shares.
#[inline]
fn to_float(millis: i128) -> f64 {
    match u64::try_from(millis) {
        Ok(millis) if millis.is_multiple_of(1000) => (millis / 1000) as i64 as f64,
        Ok(millis) => (millis / 1000) as i64 as f64 + (millis % 1000) as i64 as f64 / 1000.0,
        Err(_) => huge_to_float(millis),
    }
}

#[cold]
fn huge_to_float(millis: i128) -> f64 {
    (millis / 1000) as f64 + (millis % 1000) as f64 / 1000.0
}

fn denominator(name: &str, millis: i128, excluded: &BTreeSet<String>) -> f64 {
    let counts = millis > 0 && !excluded.contains(name);
    if counts {
        to_float(millis)
    } else {
        f64::INFINITY
    }
}

impl<'a> Denominators<'a> {
    pub(crate) fn new(total: &'a Amounts, excluded: &'a BTreeSet<String>) -> Self {
        let inline = std::array::from_fn(|slot| {
            denominator(INLINE_NAMES[slot], total.inline[slot], excluded)
        });
        Self {
            inline,
            total,
            excluded,
        }
    }

    #[inline(always)]
    pub(crate) fn share(&self, held: &Amounts, weight: f64) -> f64 {
        let mut dominant = 0.0;
        for (held, total) in held.inline.into_iter().zip(self.inline) {
            if held != 0 {
                let fraction = to_float(held) / total;
                dominant = if fraction > dominant {
                    fraction
                } else {
                    dominant
                };
            }
        }
        if held.has_others() {
            dominant = f64::max(dominant, self.share_of_others(held));
        }
        if weight == 1.0 {
            dominant
        } else {
            dominant / weight
        }
    }

    /// The name that has the greatest share in `amounts`.
    pub(super) fn dominant<'n>(&self, amounts: &'n Amounts) -> Option<&'n str> {
        let fraction = |&(name, millis): &(&str, i128)| {
            to_float(millis) / denominator(name, self.total.get(name), self.excluded)
        };
        let (name, _) = amounts
            .iter()
            .max_by(|left, right| fraction(left).total_cmp(&fraction(right)))?;
        Some(name)
    }

    #[inline(never)]
    fn share_of_others(&self, held: &Amounts) -> f64 {
        let fraction =
            |(name, held)| to_float(held) / denominator(name, self.total.get(name), self.excluded);
        held.others().map(fraction).fold(0.0, f64::max)
    }
}
