//! Moments and lengths of time in a cell.

use std::time::Duration;

use super::columns::Unit;
use super::dates::{is_date, parse_date};
use super::numbers::{Cause, Notation, TOO_LARGE, parse_number, split_unit};
use crate::files::decimal::{Factor, Rounding};

/// Ten thousand years, so that sums of times cannot overflow.
const MAX_TIME: Duration = Duration::from_secs(10_000 * 366 * 86_400);

const NOT_A_TIME: Cause =
    "is not a time; write seconds, or something like 5m, 1h 30m, 01:30:00 or 2024-05-17 09:00:00";

#[derive(Clone, Copy)]
pub(in crate::files) struct Time {
    /// Since 1970 for a date.
    pub(in crate::files) offset: Duration,
    pub(in crate::files) is_date: bool,
    /// A date's seconds ahead of UTC, if it names its zone.
    pub(in crate::files) zone: Option<i32>,
}

pub(super) fn parse_time(text: &str, unit: Unit, notation: Notation) -> Result<Time, Cause> {
    let (unit_millis, day_first) = match unit {
        Unit::Milliseconds(millis) => (millis, notation.day_first),
        Unit::Dates { day_first } => (1000, Some(day_first)),
        Unit::Amount(_) => return Err(NOT_A_TIME),
    };
    if is_date(text) {
        let (offset, zone) = parse_date(text, day_first)?;
        let zone = zone.map(|zone| zone.seconds());
        return Ok(Time {
            offset,
            is_date: true,
            zone,
        });
    }
    let offset = if text.contains(':') {
        parse_clock(text).ok_or(NOT_A_TIME)?
    } else if split_unit(text).1.is_empty() {
        parse_count(text, unit_millis, notation)?
    } else if text.ends_with('M') {
        return Err("could be minutes or months; write m for minutes");
    } else {
        humantime::parse_duration(text).map_err(|_| NOT_A_TIME)?
    };
    if offset > MAX_TIME {
        return Err(TOO_LARGE);
    }
    Ok(Time {
        offset,
        is_date: false,
        zone: None,
    })
}

fn parse_count(text: &str, unit_millis: u32, notation: Notation) -> Result<Duration, Cause> {
    if text.contains('/') || text.starts_with(char::is_alphabetic) {
        return Err(NOT_A_TIME);
    }
    let number = parse_number(text, notation, unit_millis <= 1000)?;
    let millionths = number
        .times(Factor::tens(6))
        .to_whole(Rounding::Nearest)
        .ok_or(TOO_LARGE)?;
    Duration::from_nanos(millionths.unsigned_abs())
        .checked_mul(unit_millis)
        .ok_or(TOO_LARGE)
}

/// Reads `01:30:00`, or with days `2-01:30:00`.
fn parse_clock(text: &str) -> Option<Duration> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let (rest, seconds) = clock.rsplit_once(':')?;
    let (hours, minutes) = rest.split_once(':')?;
    let whole = |number: &str| number.parse::<u32>().ok().map(u64::from);
    let (hours, minutes) = (whole(days)? * 24 + whole(hours)?, whole(minutes)?);
    let seconds = Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?;
    let whole = Duration::from_secs(hours * 3600 + minutes * 60);
    (minutes < 60 && seconds.as_secs() < 60).then(|| whole + seconds)
}
