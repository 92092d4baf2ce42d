//! Dates in a cell, in the spellings of databases, logs and spreadsheets.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use super::numbers::Cause;

/// The spellings that can be read only one way, with `/` written as `-`.
const DATES: [&str; 10] = [
    "%Y-%m-%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%B %d, %Y",
    "%b %d, %Y",
    "%B %d %Y",
    "%b %d %Y",
];
const TIMES: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];
const OFFSETS: [&str; 2] = ["%z", "%:::z"];

const NOT_A_DATE: Cause =
    "is not a date from 1970 on, like 2024-05-17 09:00:00 or 17 May 2024 09:00 +02:00";
pub(super) const EITHER_ORDER: Cause =
    "could have the day or the month first; write it like 2024-05-17, or say dmy or mdy";

/// Whether `text` is meant as a date: it has a year of four digits, and slashes, dashes, two dots or a month.
pub(super) fn is_date(text: &str) -> bool {
    const MONTHS: [&str; 12] = [
        "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
    ];
    let mut numbers = text.split(|c: char| !c.is_ascii_digit());
    let has_two = |mark| text.matches(mark).nth(1).is_some();
    numbers.any(|number| number.len() == 4)
        && (['-', '/', '.'].into_iter().any(has_two)
            || MONTHS
                .iter()
                .any(|month| text.to_ascii_lowercase().contains(month)))
}

/// The first two numbers of a date such as `17/05/2024`.
fn leading_numbers(text: &str) -> Option<(u8, u8)> {
    let (first, rest) = text.split_once(['/', '-'])?;
    let (second, _) = rest.split_once(['/', '-'])?;
    Some((first.parse().ok()?, second.parse().ok()?))
}

/// Whether the day comes first, if this date shows it.
pub(super) fn evident_day_first(text: &str) -> Option<bool> {
    let (first, second) = leading_numbers(text)?;
    ((first > 12) != (second > 12)).then_some(first > 12)
}

/// The time since 1970, and the offset from UTC if one is written.
pub(super) fn parse_date(
    text: &str,
    day_first: Option<bool>,
) -> Result<(Duration, Option<Offset>), Cause> {
    let formats: &[&str] = match (leading_numbers(text), day_first) {
        (None, _) => &DATES,
        (_, Some(true)) => &["%d-%m-%Y"],
        (_, Some(false)) => &["%m-%d-%Y"],
        (Some((first, second)), None) if first == second => &["%d-%m-%Y"],
        _ => return Err(EITHER_ORDER),
    };
    parse_moment(&text.replace('/', "-"), formats).ok_or(NOT_A_DATE)
}

fn parse_moment(mut text: &str, formats: &[&str]) -> Option<(Duration, Option<Offset>)> {
    // `%Y` would also take the 17 of `17.05.2024`.
    let is_recent = |date: &Date| date.year() >= 1970;
    let date = take(&mut text, formats, |parts| {
        parts.to_date().ok().filter(is_recent)
    })?;
    text = text.trim_start_matches([' ', ',', 'T', 't']);
    let time = take(&mut text, &TIMES, |parts| parts.to_time().ok());
    let offset = take(&mut text, &OFFSETS, |parts| parts.offset());
    let offset = match text {
        "" => offset,
        "Z" | "z" | "UTC" | "GMT" => offset.or(Some(Offset::UTC)),
        _ => return None,
    };
    let local = date.to_datetime(time.unwrap_or(Time::MIN));
    let moment = offset.unwrap_or(Offset::UTC).to_timestamp(local).ok()?;
    Some((moment.as_duration().try_into().ok()?, offset))
}

/// Reads the start of `text` by the first format that gives a value, and moves past it.
fn take<T>(
    text: &mut &str,
    formats: &[&str],
    value: impl Fn(BrokenDownTime) -> Option<T>,
) -> Option<T> {
    formats.iter().find_map(|format| {
        let (parts, length) = BrokenDownTime::parse_prefix(format, *text).ok()?;
        let value = value(parts)?;
        *text = text.get(length..)?.trim_start();
        Some(value)
    })
}
