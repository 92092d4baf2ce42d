//! Moments and lengths of time in a cell.

use std::time::{Duration, UNIX_EPOCH};

use super::numbers::{Cause, Notation, TOO_LARGE, parse_number, split_unit};
use crate::cluster::decimal::{Factor, Rounding};

/// Ten thousand years, so that sums of times cannot overflow.
const MAX_TIME: Duration = Duration::from_secs(10_000 * 366 * 86_400);

const NOT_A_TIME: Cause =
    "is not a time; write seconds, or something like 5m, 1h 30m, 01:30:00 or 2024-05-17 09:00:00";

#[derive(Clone, Copy)]
pub(in crate::cluster) struct Time {
    /// Since 1970 for a date.
    pub(in crate::cluster) offset: Duration,
    pub(in crate::cluster) is_date: bool,
}

pub(super) fn parse_time(text: &str, unit_millis: u32, notation: Notation) -> Result<Time, Cause> {
    let is_date = matches!(
        text.as_bytes(),
        [_, _, _, _, b'-' | b'/', _, _, b'-' | b'/', ..]
    );
    let offset = if is_date {
        parse_date(&text.replace('/', "-"))
            .ok_or("is not a date in UTC like 2024-05-17 09:00:00")?
    } else if text.contains(':') {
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
    Ok(Time { offset, is_date })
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

fn parse_clock(text: &str) -> Option<Duration> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let (hours, minutes) = (hours.parse::<u32>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = Duration::try_from_secs_f64(seconds.parse().ok()?).ok()?;
    let whole = Duration::from_secs(u64::from(hours) * 3600 + u64::from(minutes) * 60);
    (minutes < 60 && seconds.as_secs() < 60).then(|| whole + seconds)
}

fn parse_date(text: &str) -> Option<Duration> {
    let text = text.strip_suffix("+00:00").unwrap_or(text);
    let omitted = match text.len() {
        10 => " 00:00:00",
        16 => ":00",
        _ => "",
    };
    let moment = humantime::parse_rfc3339_weak(&format!("{text}{omitted}")).ok()?;
    moment.duration_since(UNIX_EPOCH).ok()
}
