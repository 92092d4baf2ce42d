//! Slurm's generic resources: GPUs, slices of them, and whatever else a site counts.

use std::collections::BTreeMap;

use super::table::{Cell, Table};
use super::values::outer_items;
use crate::files::error::ReadError;
use crate::files::sheet::Field;
use apportion::Scalar;

/// These are measured while a job runs, and are not given out.
const MEASURED: [&str; 2] = ["gpumem", "gpuutil"];

#[derive(Default)]
pub(super) struct Gres {
    /// Whole GPUs are `gpus`. A slice has its type's name, and anything else its own.
    pub(super) amounts: BTreeMap<String, Scalar>,
    /// The types of the whole GPUs.
    pub(super) models: Vec<String>,
}

/// Whether a GPU's type is a slice of one, as in `1g.10gb` or `a100_3g.40gb`.
fn is_slice(kind: &str) -> bool {
    kind.split_once("g.").is_some_and(|(before, after)| {
        before.ends_with(|c: char| c.is_ascii_digit())
            && after.starts_with(|c: char| c.is_ascii_digit())
    })
}

/// The items of a list of trackable resources, such as `cpu=4,mem=8G,gres/gpu=1`.
pub(super) fn trackable(list: Cell<'_>) -> impl Iterator<Item = (&str, Cell<'_>)> {
    let pairs = list.text.split(',').filter_map(|item| item.split_once('='));
    pairs.map(move |(key, amount)| (key.trim(), list.piece(amount.trim())))
}

impl Gres {
    fn add(&mut self, name: &str, kind: Option<&str>, amount: Scalar) {
        if amount == Scalar::ZERO || MEASURED.contains(&name) {
            return;
        }
        let name = match (name, kind) {
            ("gpu", Some(slice)) if is_slice(slice) => slice,
            ("gpu", model) => {
                let is_new = |model: &&str| !self.models.iter().any(|known| known == model);
                self.models.extend(model.filter(is_new).map(str::to_owned));
                "gpus"
            }
            _ => name,
        };
        *self.amounts.entry(name.to_owned()).or_default() += amount;
    }

    /// From a list such as `gpu:a100:4(S:0,1),mps:400`, whose items add up.
    pub(super) fn of_list(list: Cell<'_>) -> Result<Self, ReadError> {
        let mut gres = Self::default();
        for item in outer_items(list.text, ['(', ')']) {
            let item = item
                .split_once('(')
                .map_or(item, |(before, _sockets)| before);
            let words: Vec<&str> = item.trim().split(':').collect();
            match words[..] {
                [.., "no_consume", _] => {}
                [name] => gres.add(name, None, Scalar::from_millis(1000)),
                [name, count] => gres.add(name, None, list.piece(count).amount()?),
                [name, kind, count] => gres.add(name, Some(kind), list.piece(count).amount()?),
                _ => return Err(list.error("is not a list such as gpu:a100:4,mps:400")),
            }
        }
        Ok(gres)
    }

    /// From a list such as `gres/gpu=4,gres/gpu:a100=4`, where the item without a type is the sum of all types.
    pub(super) fn of_trackable(list: Cell<'_>) -> Result<Self, ReadError> {
        let mut gres = Self::default();
        let mut untyped = BTreeMap::<&str, i64>::new();
        for (key, amount) in trackable(list) {
            let Some(key) = key.strip_prefix("gres/") else {
                continue;
            };
            let amount = amount.amount()?;
            let (name, change) = match key.split_once(':') {
                Some((name, kind)) => {
                    gres.add(name, Some(kind), amount);
                    (name, -amount.millis())
                }
                None => (key, amount.millis()),
            };
            let rest = untyped.entry(name).or_default();
            *rest = rest.saturating_add(change);
        }
        for (name, rest) in untyped {
            gres.add(name, None, Scalar::from_millis(rest.max(0)));
        }
        Ok(gres)
    }

    /// Without what `--column` leaves out.
    pub(super) fn without_dropped(mut self, table: &Table<'_>) -> Self {
        self.amounts
            .retain(|name, _| name == "gpus" || table.reads(Field::Extended));
        self.models.retain(|_| table.reads(Field::GpuModel));
        self
    }

    pub(super) fn named(&self) -> impl Iterator<Item = (&str, Scalar)> {
        self.amounts
            .iter()
            .map(|(name, &amount)| (name.as_str(), amount))
    }
}
