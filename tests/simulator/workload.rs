//! What frameworks and operators ask for.

use std::time::Duration;

use apportion::{
    Offer, OfferId, Operation, Persistence, Resource, Resources, Role, Scalar, Task, Value,
};
use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::bags::{dynamic, entry, volume_on};
use crate::world::Random;

/// An operation, with the simulator's own idea of its effect.
#[derive(Debug, Clone)]
pub(crate) struct Change {
    pub(crate) operation: Operation,
    pub(crate) consumed: Resources,
    pub(crate) produced: Resources,
}

fn volume_id(entry: &Resource) -> Option<String> {
    Some(entry.disk()?.persistence()?.id().into())
}

impl Change {
    /// `None` if `total` lacks what it consumes, or has the volume that it creates.
    pub(crate) fn applied_to(&self, total: &Resources) -> Option<Resources> {
        let created = self.produced.iter().find_map(|each| volume_id(&each));
        let exists = created.is_some() && total.iter().any(|each| volume_id(&each) == created);
        (total.contains(&self.consumed) && !exists)
            .then(|| &(total - &self.consumed) + &self.produced)
    }

    /// Reserves, unreserves, creates or destroys some of `pool`.
    pub(crate) fn of(pool: &Resources, role: &Role, random: &mut Random) -> Option<Self> {
        let chosen = pool
            .iter()
            .filter(|each| !each.is_revocable() && !["mem", "gpus"].contains(&each.name()))
            .choose(random)?;
        let consumed = Resources::from(part_of(&chosen, random));
        let (operation, produced) = if chosen.is_volume() {
            (Operation::destroy(consumed.clone()), chosen.bare().into())
        } else if chosen.reservations().is_empty() {
            let reserved = consumed.reserve(dynamic(role.as_str())).unwrap();
            (Operation::reserve(reserved.clone()), reserved)
        } else if chosen.name() == "disk" && random.random_bool(0.8) {
            let volume = volume_on(
                &consumed,
                Persistence::new(&random.random::<u32>().to_string()),
            );
            let volume = entry(&volume)
                .to_builder()
                .shared(random.random())
                .build()
                .unwrap();
            (Operation::create(volume.clone().into()), volume.into())
        } else {
            let freed = entry(&consumed).without_top_reservation();
            (Operation::unreserve(consumed.clone()), freed.into())
        };
        Some(Self {
            operation,
            consumed,
            produced,
        })
    }
}

fn part_of(whole: &Resource, random: &mut Random) -> Resource {
    match whole.value() {
        Value::Scalar(_) if whole.name() == "gpus" => whole.with_amount(Scalar::from_units(1)),
        Value::Scalar(size) if !whole.is_volume() => {
            let tenths = random.random_range(1..=10);
            whole.with_amount(Scalar::from_millis((size.millis() * tenths / 10).max(1)))
        }
        Value::Ranges(ports) => {
            let port = ports.iter().flatten().choose(random).unwrap();
            let builder = Resource::builder("ports", apportion::Ranges::from(port..=port));
            let reservations = whole.reservations().iter().cloned();
            reservations
                .fold(builder, |builder, each| builder.reservation(each))
                .build()
                .unwrap()
        }
        _ => whole.clone(),
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Act {
    Convert(Box<Change>),
    Launch(Resources),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Decline,
    Accept,
    Authorize,
}

#[derive(Debug, Clone)]
pub(crate) struct Answer {
    pub(crate) framework: usize,
    pub(crate) offers: Vec<OfferId>,
    pub(crate) manner: Manner,
    pub(crate) acts: Vec<Act>,
    pub(crate) refusal: Duration,
}

impl Answer {
    /// Its tasks are chosen one by one, so together they may ask for too much.
    pub(crate) fn to(framework: usize, offers: &[Offer], random: &mut Random) -> Self {
        let mut pool: Resources = offers.iter().map(Offer::resources).sum();
        let mut acts = Vec::new();
        if let Some(change) =
            Change::of(&pool, offers[0].role(), random).filter(|_| random.random())
        {
            pool = &(&pool - &change.consumed) + &change.produced;
            let on_result = random
                .random_bool(0.4)
                .then(|| Act::Launch(change.produced.clone()));
            acts.push(Act::Convert(change.into()));
            acts.extend(on_result);
        }
        for _ in 0..random.random_range(0..3) {
            let mut task: Vec<Resource> = Vec::new();
            for each in pool.iter() {
                if task.iter().all(|taken| taken.name() != each.name()) && random.random() {
                    task.push(part_of(&each, random));
                }
            }
            acts.extend((!task.is_empty()).then(|| Act::Launch(task.into_iter().collect())));
        }
        let manners = [
            Manner::Decline,
            Manner::Accept,
            Manner::Accept,
            Manner::Authorize,
        ];
        Self {
            framework,
            offers: offers.iter().map(Offer::id).collect(),
            manner: manners.into_iter().choose(random).unwrap(),
            acts,
            refusal: Duration::from_secs([0, 0, 1, 5].into_iter().choose(random).unwrap()),
        }
    }

    pub(crate) fn operations(&self) -> Vec<Operation> {
        let operation = |act: &Act| match act {
            Act::Convert(change) => change.operation.clone(),
            Act::Launch(resources) => Operation::launch(Task::new(resources.clone())),
        };
        self.acts.iter().map(operation).collect()
    }
}
