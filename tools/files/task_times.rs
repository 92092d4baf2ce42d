//! When each task of a list arrives, and how long it runs.
//!
//! A row may leave a time open: a task that was there before the trace began has no arrival, and
//! one that outlived it has no end. So rows are read first, and settled once all are known.

use std::time::Duration;

use super::error::ReadError;
use super::notes::Notes;
use super::sheet::{Field, Row};

/// A list whose first task arrives after twenty years is counting from some epoch.
const EARLIEST_TIMESTAMP: Duration = Duration::from_secs(20 * 365 * 86_400);

/// The times of one row. Moments count as the file counts them.
#[derive(Default)]
pub(super) struct Times {
    pub(super) arrival: Option<Duration>,
    pub(super) start: Option<Duration>,
    pub(super) duration: Option<Duration>,
    pub(super) end: Option<Duration>,
    /// Whether the arrival is given apart from the start.
    pub(super) has_wait: bool,
}

impl Times {
    /// How long the task waited where the list was recorded.
    pub(super) fn wait(&self) -> Option<Duration> {
        self.start
            .filter(|_| self.has_wait)?
            .checked_sub(self.arrival?)
    }
}

/// What the moments of all rows have in common.
#[derive(Default)]
pub(super) struct Timeline {
    /// Whether they are dates, once one has been seen.
    has_dates: Option<bool>,
    /// For arrivals that are bare numbers: the flags that would read them as days, and as seconds.
    flags_for_unit: Option<[String; 2]>,
    has_dates_without_zone: bool,
    has_dates_outside_utc: bool,
    earliest: Option<Duration>,
    latest: Duration,
}

impl Timeline {
    pub(super) fn read(&mut self, row: &Row<'_>, notes: &mut Notes) -> Result<Times, ReadError> {
        let arrives = if row.has(Field::Arrival) {
            Field::Arrival
        } else {
            Field::Start
        };
        let arrival = self.moment(
            row,
            arrives,
            "differs from the rows above; use only dates, or none",
        )?;
        let differs = "and the arrival must both be dates, or neither";
        let start = self.moment(row, Field::Start, differs)?;
        if self.has_dates == Some(false) && self.flags_for_unit.is_none() && !row.is_named(arrives)
        {
            self.flags_for_unit = Some(["d", "s"].map(|unit| row.flag(arrives, unit)));
        }
        let has_wait = arrives == Field::Arrival && arrival.is_some();
        // A duration wins over an end, which may also count the time that the task waited.
        if let Some(duration) = row.time(Field::Duration)? {
            if duration.is_date {
                return Err(row.error(Field::Duration, "is a date, not a length of time"));
            }
            if arrival.is_none() && row.has(arrives) {
                return Err(row.error(arrives, "gives no time; write 0 for the start"));
            }
            self.latest = self
                .latest
                .max(arrival.unwrap_or_default() + duration.offset);
            return Ok(Times {
                arrival,
                start,
                duration: Some(duration.offset),
                end: None,
                has_wait,
            });
        }
        if !row.has(Field::End) {
            return Err(row.error(
                Field::Duration,
                "gives no time; every task needs a duration or an end",
            ));
        }
        let end = self.moment(row, Field::End, differs)?;
        for (earlier, name) in [(arrival, "arrival"), (start, "start")] {
            if end.is_some() && end < earlier {
                return Err(row.error(Field::End, format_args!("is before the {name}")));
            }
        }
        if arrival.or(start).is_none() {
            notes.add(
                "Read as there from the beginning, since it has no arrival",
                row.place(),
            );
        }
        if end.is_none() {
            notes.add(
                "Read as running until the list's last time, since it has no end",
                row.place(),
            );
        }
        Ok(Times {
            arrival: arrival.or(start),
            start,
            duration: None,
            end,
            has_wait,
        })
    }

    fn moment(
        &mut self,
        row: &Row<'_>,
        field: Field,
        differs: &str,
    ) -> Result<Option<Duration>, ReadError> {
        let Some(time) = row.time(field)? else {
            return Ok(None);
        };
        if *self.has_dates.get_or_insert(time.is_date) != time.is_date {
            return Err(row.error(field, differs));
        }
        self.has_dates_without_zone |= time.zone.is_none();
        self.has_dates_outside_utc |= time.zone.is_some_and(|seconds| seconds != 0);
        if self.has_dates_without_zone && self.has_dates_outside_utc {
            return Err(row.error(
                field,
                "differs from the dates before it; give all of them a zone, or none",
            ));
        }
        self.add(time.offset);
        Ok(Some(time.offset))
    }

    fn add(&mut self, moment: Duration) {
        self.earliest = Some(
            self.earliest
                .map_or(moment, |earliest| earliest.min(moment)),
        );
        self.latest = self.latest.max(moment);
    }

    /// Takes in a row that another reader has read.
    pub(super) fn add_dates(&mut self, times: &Times) {
        self.has_dates = Some(true);
        [times.arrival, times.start, times.end]
            .into_iter()
            .flatten()
            .for_each(|moment| self.add(moment));
    }

    /// A row's arrival and duration, once all rows are read.
    pub(super) fn arrival_and_duration(&self, times: &Times) -> (Duration, Duration) {
        let is_epoch =
            |earliest: &Duration| self.has_dates == Some(true) || *earliest > EARLIEST_TIMESTAMP;
        let beginning = self.earliest.filter(is_epoch).unwrap_or_default();
        let arrival = times.arrival.unwrap_or(beginning);
        let until_end = times
            .end
            .unwrap_or(self.latest)
            .saturating_sub(times.start.unwrap_or(arrival));
        (arrival - beginning, times.duration.unwrap_or(until_end))
    }

    /// A spreadsheet that loses a date's format shows days since 1900, such as 45429.375.
    pub(super) fn check_day_numbers<'a>(
        &self,
        mut rows: impl Iterator<Item = &'a Times>,
    ) -> Result<(), ReadError> {
        let is_day_number = |time: Duration| (36_500..73_000).contains(&time.as_secs());
        match &self.flags_for_unit {
            Some([days, seconds]) if rows.all(|times| times.arrival.is_some_and(is_day_number)) => {
                Err(ReadError::new(format_args!(
                    "the arrivals could be a spreadsheet's dates; if so give {days}, and the like for a start or an end. If not, give {seconds}"
                )))
            }
            _ => Ok(()),
        }
    }
}
