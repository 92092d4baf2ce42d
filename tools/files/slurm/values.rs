//! Numbers, sizes, times and lists of hosts, as Slurm spells them.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::table::Cell;
use crate::files::decimal::{Decimal, Factor, Rounding};
use crate::files::description::MAX_AGENTS;
use crate::files::error::ReadError;
use apportion::Scalar;
use apportion::limits::MAX_NAME_BYTES;

/// Each is 1,024 times the one before.
const PREFIXES: [char; 5] = ['K', 'M', 'G', 'T', 'P'];
/// Ten thousand years, so that sums of times cannot overflow.
const MAX_SECONDS: u64 = 10_000 * 366 * 86_400;

impl Cell<'_> {
    /// `bare` is the power of 1,024 that a number without a prefix has, and that the result is in.
    fn scaled(self, bare: i64) -> Result<Scalar, ReadError> {
        if self.text.ends_with('+') {
            return Err(self.error("stands for nodes that differ; give sinfo the option -N"));
        }
        let prefixed = PREFIXES
            .into_iter()
            .zip(1..)
            .find_map(|(prefix, power)| Some((self.text.strip_suffix(prefix)?, power)));
        let (number, power) = prefixed.unwrap_or((self.text, bare));
        let number = Decimal::parse(number)
            .ok_or_else(|| self.error("is not a number as Slurm writes one, such as 4 or 1.50G"))?;
        let amount = number
            .times(Factor::twos(10 * (power - bare)))
            .to_scalar(Rounding::Nearest);
        amount.ok_or_else(|| self.error("is too large"))
    }

    pub(super) fn amount(self) -> Result<Scalar, ReadError> {
        self.scaled(0)
    }

    pub(super) fn count(self) -> Result<usize, ReadError> {
        Ok(self.amount()?.to_f64().round() as usize)
    }

    pub(super) fn megabytes(self) -> Result<Scalar, ReadError> {
        self.scaled(2)
    }

    /// A whole number of units of this many seconds.
    pub(super) fn raw_time(self, unit: u64) -> Result<Duration, ReadError> {
        let seconds = self
            .text
            .parse::<u64>()
            .ok()
            .and_then(|count| count.checked_mul(unit));
        let seconds = seconds.filter(|&seconds| seconds <= MAX_SECONDS);
        seconds
            .map(Duration::from_secs)
            .ok_or_else(|| self.error("is not a whole number within 10,000 years"))
    }

    /// `[DD-[HH:]]MM:SS`.
    pub(super) fn length(self) -> Result<Duration, ReadError> {
        let (days, clock) = self.text.split_once('-').unwrap_or(("0", self.text));
        let numbers: Option<Vec<u32>> = [days]
            .into_iter()
            .chain(clock.split(':'))
            .map(|number| number.parse().ok())
            .collect();
        let [days, hours, minutes, seconds] = match numbers.as_deref() {
            Some(&[0, minutes, seconds @ ..60]) => [0, 0, minutes, seconds],
            Some(
                &[
                    days @ ..3_000_000,
                    hours @ ..1_000_000,
                    minutes @ ..60,
                    seconds @ ..60,
                ],
            ) => [days, hours, minutes, seconds],
            _ => {
                return Err(
                    self.error("is not a length of time as Slurm writes one, such as 1-02:30:00")
                );
            }
        }
        .map(u64::from);
        Ok(Duration::from_secs(
            ((days * 24 + hours) * 60 + minutes) * 60 + seconds,
        ))
    }

    /// Since 1970. `SLURM_TIME_FORMAT=%s` makes Slurm print the seconds themselves.
    pub(super) fn moment(self) -> Result<Duration, ReadError> {
        if self.text.bytes().all(|byte| byte.is_ascii_digit()) {
            return self.raw_time(1);
        }
        let since_1970 = |local| {
            Offset::UTC
                .to_timestamp(local)
                .ok()?
                .as_duration()
                .try_into()
                .ok()
        };
        let moment = self.text.parse::<DateTime>().ok().and_then(since_1970);
        moment.ok_or_else(|| {
            self.error("is not a time as Slurm writes one, such as 2024-05-17T09:00:00")
        })
    }

    /// The names in a list such as `login,n[01-04,09]`.
    pub(super) fn hosts(self) -> Result<Vec<String>, ReadError> {
        let mut hosts = Vec::new();
        for pattern in outer_items(self.text, ['[', ']']) {
            let more = expand(pattern, MAX_AGENTS - hosts.len());
            hosts.extend(more.ok_or_else(|| {
                self.error(format_args!(
                    "is not a list such as n[01-04,09], of at most {MAX_AGENTS} nodes"
                ))
            })?);
        }
        Ok(hosts)
    }
}

/// Splits at the commas that are outside brackets.
pub(super) fn outer_items(list: &str, [open, close]: [char; 2]) -> impl Iterator<Item = &str> {
    let mut is_inside = false;
    list.split(move |c| {
        is_inside = c == open || is_inside && c != close;
        c == ',' && !is_inside
    })
}

/// `None` if it is malformed, or stands for more than `most` names.
fn expand(pattern: &str, most: usize) -> Option<Vec<String>> {
    if pattern
        .split(['[', ']'])
        .step_by(2)
        .map(str::len)
        .sum::<usize>()
        > MAX_NAME_BYTES
        || most == 0
    {
        return None;
    }
    let mut pieces = pattern.split('[');
    let mut names = vec![pieces.next()?.to_owned()];
    // A name has few numbers, such as a rack's and a slot's.
    for (piece, place) in pieces.zip(0..) {
        let (ranges, after) = piece.split_once(']').filter(|_| place < 8)?;
        let mut numbers = Vec::new();
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (width, range) = (first.len(), first.parse::<u32>().ok()?..=last.parse().ok()?);
            let count = (*range.end()).checked_sub(*range.start())? as usize + 1;
            (width <= 10 && (numbers.len() + count) * names.len() <= most).then_some(())?;
            numbers.extend(range.map(|number| format!("{number:0width$}")));
        }
        names = names
            .iter()
            .flat_map(|name| {
                numbers
                    .iter()
                    .map(move |number| format!("{name}{number}{after}"))
            })
            .collect();
    }
    Some(names)
}
