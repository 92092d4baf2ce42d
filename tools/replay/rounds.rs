//! The `allocate` op: a round's offers and evictions, held against the line's or written down for it.

use std::fmt::Display;
use std::hash::Hash;

use serde::{Deserialize, Serialize, Serializer};

use super::answer::{Answer, RecordedBag};
use super::compare::{Expected, compare};
use super::error::Fault;
use super::labels::Labels;
use super::requests::Requests;
use super::tasks::Tasks;
use crate::table::{indented, printable};
use apportion::{Allocator, Batch, Event, FrameworkId, InverseOfferId, OfferId};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Expectation {
    expect: Option<Vec<OfferFields>>,
    expect_inverse: Option<Vec<InverseFields>>,
    expect_evictions: Option<Vec<Evicted>>,
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct OfferFields {
    offer: Option<String>,
    framework: String,
    role: String,
    agent: String,
    resources: RecordedBag,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<String>,
}

/// The name of a task that a round asks to end.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(transparent)]
struct Evicted(String);

impl Expected for Evicted {
    const WHAT: &str = "evictions";
    const KEY: &[&str] = &["task"];

    fn key(&self) -> Vec<&str> {
        vec![&self.0]
    }

    fn content(&self) -> impl Display {
        "evicted"
    }

    fn is_met_by(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct InverseFields {
    inverse_offer: Option<String>,
    framework: String,
    agent: String,
    start: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration: Option<Seconds>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(transparent)]
struct Seconds(f64);

/// The allocator keeps whole nanoseconds.
impl PartialEq for Seconds {
    fn eq(&self, other: &Self) -> bool {
        (self.0 - other.0).abs() <= (self.0.abs() * 2.0 * f64::EPSILON).max(1e-9)
    }
}

/// Writes `600`, and not `600.0`.
impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 as i64 {
            whole if whole as f64 == self.0 => whole.serialize(serializer),
            _ => self.0.serialize(serializer),
        }
    }
}

/// An offer or an inverse offer, which later lines name by a label.
trait Labelled: Expected {
    fn label(&self) -> Option<&String>;
    fn set_label(&mut self, label: String);
}

impl Expected for OfferFields {
    const WHAT: &str = "offers";
    const KEY: &[&str] = &["agent", "framework", "role"];

    fn key(&self) -> Vec<&str> {
        vec![&self.agent, &self.framework, &self.role]
    }

    fn content(&self) -> impl Display {
        match &self.request {
            Some(request) => format!("{} for request {request}", self.resources),
            None => self.resources.to_string(),
        }
    }

    fn is_met_by(&self, actual: &Self) -> bool {
        self.resources == actual.resources
            && (self.request.is_none() || self.request == actual.request)
    }

    fn open_fields(&self) -> usize {
        usize::from(self.request.is_none())
    }
}

impl Labelled for OfferFields {
    fn label(&self) -> Option<&String> {
        self.offer.as_ref()
    }

    fn set_label(&mut self, label: String) {
        self.offer = Some(label);
    }
}

impl Expected for InverseFields {
    const WHAT: &str = "inverse offers";
    const KEY: &[&str] = &["agent", "framework"];

    fn key(&self) -> Vec<&str> {
        vec![&self.agent, &self.framework]
    }

    fn content(&self) -> impl Display {
        match self.duration {
            Some(Seconds(duration)) => format!("down from {} for {duration} s", self.start.0),
            None => format!("down from {}", self.start.0),
        }
    }

    fn is_met_by(&self, actual: &Self) -> bool {
        (self.start, self.duration) == (actual.start, actual.duration)
    }
}

impl Labelled for InverseFields {
    fn label(&self) -> Option<&String> {
        self.inverse_offer.as_ref()
    }

    fn set_label(&mut self, label: String) {
        self.inverse_offer = Some(label);
    }
}

/// What a round made of one kind, with the handles that answer each.
type Made<Fields, Id> = Vec<(Fields, (FrameworkId, Id))>;

/// Where the ids in a round's events get their names.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub(super) allocator: &'a Allocator,
    pub(super) requests: &'a Requests,
    pub(super) tasks: &'a Tasks,
}

/// The labels of all that rounds have made so far.
#[derive(Debug)]
pub(super) struct Rounds {
    pub(super) offers: Labels<OfferId>,
    pub(super) inverse_offers: Labels<InverseOfferId>,
}

impl Rounds {
    /// `rounds` are all the `allocate` lines of the file.
    pub(super) fn new<'a>(rounds: impl Iterator<Item = &'a Expectation> + Clone) -> Self {
        let offers = rounds.clone().flat_map(|each| &each.expect).flatten();
        let inverse = rounds.flat_map(|each| &each.expect_inverse).flatten();
        Self {
            offers: Labels::new('o', offers.filter_map(|each| each.offer.clone())),
            inverse_offers: Labels::new('i', inverse.filter_map(|each| each.label().cloned())),
        }
    }

    /// `heading` goes above the offers, if they are printed.
    pub(super) fn check(
        &mut self,
        line: &Expectation,
        names: Names<'_>,
        events: &Batch,
        heading: impl Display,
    ) -> Result<Answer, Fault> {
        let (offers, inverse) = describe(names, events);
        let offers = check_and_label(line.expect.as_deref(), offers, &mut self.offers)?;
        // Beside an `expect`, an absent `expect_inverse` or `expect_evictions` says that there are none.
        let none = line.expect.as_ref().map(|_| &[][..]);
        let expected = line.expect_inverse.as_deref().or(none);
        let inverse = check_and_label(expected, inverse, &mut self.inverse_offers)?;
        let evicted = evictions(names.tasks, events);
        let none = line.expect.as_ref().map(|_| &[][..]);
        if let Some(expected) = line.expect_evictions.as_deref().or(none) {
            compare(expected, &evicted)?;
        }

        let mut answer = Answer::default();
        if line.expect.is_none() {
            let count = match offers.len() {
                0 => "no offers".to_owned(),
                1 => "1 offer".to_owned(),
                many => format!("{many} offers"),
            };
            answer.printed = format!("{heading}: {count}\n")
                + &listing(&offers, ["offer", "resources"])
                + &listing(&inverse, ["inverse offer", "unavailability"]);
            answer.fill_in("expect", &offers)?;
            if expected.is_none() && !inverse.is_empty() {
                answer.fill_in("expect_inverse", &inverse)?;
            }
            for Evicted(task) in &evicted {
                answer.printed += &format!("  evicts {}\n", printable(task));
            }
            if line.expect_evictions.is_none() && !evicted.is_empty() {
                answer.fill_in("expect_evictions", &evicted)?;
            }
        }
        Ok(answer)
    }
}

fn evictions(tasks: &Tasks, events: &Batch) -> Vec<Evicted> {
    let named = events.iter().filter_map(|event| match event {
        Event::Eviction(eviction) => tasks.name(eviction.hold).cloned().map(Evicted),
        _ => None,
    });
    let mut named: Vec<_> = named.collect();
    named.sort();
    named
}

fn describe(
    Names {
        allocator,
        requests,
        ..
    }: Names<'_>,
    events: &Batch,
) -> (
    Made<OfferFields, OfferId>,
    Made<InverseFields, InverseOfferId>,
) {
    let name_of = |id| (allocator.framework(id)).map_or_else(String::new, |it| it.name().into());
    let offers = events.offers().map(|offer| {
        let fields = OfferFields {
            offer: None,
            framework: name_of(offer.framework()),
            role: offer.role().to_string(),
            agent: offer.agent_name().to_owned(),
            resources: RecordedBag(offer.resources().clone()),
            request: offer.request().and_then(|id| requests.name(id)).cloned(),
        };
        (fields, (offer.framework(), offer.id()))
    });
    let inverse = events.iter().filter_map(|event| {
        let Event::InverseOffer(offer) = event else {
            return None;
        };
        let window = offer.unavailability;
        let fields = InverseFields {
            inverse_offer: None,
            framework: name_of(offer.framework),
            agent: allocator.agent(offer.agent)?.name().to_owned(),
            start: Seconds(window.start_nanos() as f64 / 1e9),
            duration: window.duration().map(|each| Seconds(each.as_secs_f64())),
        };
        Some((fields, (offer.framework, offer.id)))
    });
    // One member can have several offers on an agent, and their labels must not depend on threads.
    let mut offers: Vec<_> = offers.collect();
    offers.sort_by(|(left, _), (right, _)| left.request.cmp(&right.request));
    (offers, inverse.collect())
}

fn check_and_label<T: Labelled, Id: Copy + Eq + Hash>(
    expected: Option<&[T]>,
    mut made: Made<T, Id>,
    labels: &mut Labels<Id>,
) -> Result<Vec<T>, Fault> {
    made.sort_by(|(left, _), (right, _)| left.key().cmp(&right.key()));
    let mut given = vec![None; made.len()];
    if let Some(expected) = expected {
        let met = compare(expected, made.iter().map(|(fields, _)| fields))?;
        given = met.into_iter().map(|each| each.label().cloned()).collect();
    }
    let labelled = made
        .into_iter()
        .zip(given)
        .map(|((mut fields, handle), given)| {
            let label = labels.bind(given.as_ref(), handle)?;
            fields.set_label(label);
            Ok(fields)
        });
    labelled.collect()
}

fn listing<T: Labelled>(items: &[T], [first, last]: [&str; 2]) -> String {
    let rows = items.iter().map(|item| {
        let mut row = vec![item.label().cloned().unwrap_or_default()];
        row.extend(item.key().into_iter().map(str::to_owned));
        row.push(item.content().to_string());
        row
    });
    indented(&[&[first], T::KEY, &[last]].concat(), rows.collect())
}
