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
        let inline = (0..4)
            .filter(|&slot| amounts.inline[slot] != 0)
            .map(|slot| {
                (
                    INLINE_NAMES[slot],
                    to_float(amounts.inline[slot]) / self.inline[slot],
                )
            });
        let others = amounts
            .others()
            .map(|(name, millis)| (name, self.fraction(name, millis)));
        let (name, _) = inline
            .chain(others)
            .max_by(|left, right| left.1.total_cmp(&right.1))?;
        Some(name)
    }

    fn fraction(&self, name: &str, millis: i128) -> f64 {
        to_float(millis) / denominator(name, self.total.get(name), self.excluded)
    }

    #[inline(never)]
    fn share_of_others(&self, held: &Amounts) -> f64 {
        let fractions = held
            .others()
            .map(|(name, millis)| self.fraction(name, millis));
        fractions.fold(0.0, f64::max)
    }
}
