//! Numbers as people and spreadsheets write them. An error is the end of a sentence about the cell.

use super::columns::{Field, binary_size_unit, cpu_unit};
use crate::Scalar;
use crate::cluster::decimal::{Decimal, Factor, Rounding};

pub(super) type Cause = &'static str;

pub(super) const TOO_LARGE: Cause = "is too large";
const NOT_A_NUMBER: Cause = "is not a number of at least 0";
const GROUP_MARKS: [char; 7] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}', '_'];

/// What decides whether the mark in `1,024` or `1.024` separates thousands.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    /// Spreadsheets save with semicolons where the comma is the decimal mark.
    pub(super) has_semicolons: bool,
    /// The unit is one that nobody writes thousandths of.
    pub(super) is_whole: bool,
}

/// Whether `groups` are like `12`, `345`, `678`.
fn are_thousands<'a>(mut groups: impl Iterator<Item = &'a str>) -> bool {
    let leads = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    leads && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
}

fn decimal_mark(text: &str, notation: Notation) -> Result<Option<usize>, Cause> {
    let Some(last) = text.rfind(['.', ',']) else {
        return Ok(None);
    };
    let mark = char::from(text.as_bytes()[last]);
    if text[..last].contains(mark) {
        return Ok(None);
    }
    if !are_thousands(text.split(mark)) {
        return Ok(Some(last));
    }
    match (mark, notation.is_whole, notation.has_semicolons) {
        (',', true, false) => Ok(None),
        ('.', false, _) | ('.', _, false) => Ok(Some(last)),
        _ => Err(
            "could have a decimal mark or a thousands separator; leave out the separator, or add a \
                  fourth decimal",
        ),
    }
}

pub(super) fn parse_number(text: &str, notation: Notation) -> Result<Decimal, Cause> {
    let (whole, fraction) = match decimal_mark(text, notation)? {
        Some(mark) => (&text[..mark], Some(&text[mark + 1..])),
        None => (text, None),
    };
    let is_mark = |c| c == '.' || c == ',' || GROUP_MARKS.contains(&c);
    if whole.contains(is_mark) && !are_thousands(whole.split(is_mark)) {
        return Err(NOT_A_NUMBER);
    }
    let mut digits = whole.replace(is_mark, "");
    digits.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Decimal::parse(&digits).ok_or(NOT_A_NUMBER)
}

/// Splits `64 GiB` into the number and the unit.
pub(super) fn split_unit(text: &str) -> (&str, &str) {
    let number = text.trim_end_matches(char::is_alphabetic);
    (number.trim_end(), &text[number.len()..])
}

fn cell_unit(field: Field, unit: &str) -> Result<Factor, Cause> {
    let lower = unit.to_lowercase();
    match field {
        Field::Cpus if unit != "M" => {
            cpu_unit(&lower).ok_or("has an unknown unit; CPUs are like 4, 0.5 or 500m")
        }
        Field::Mem | Field::Disk => match unit {
            "k" | "M" | "G" | "T" | "P" | "E" => {
                Factor::from_suffix(unit).map(|bytes| bytes.times(Factor::PER_MEBIBYTE))
            }
            _ => binary_size_unit(&lower),
        }
        .ok_or("has an unknown or ambiguous unit; sizes are like 512Mi, 64Gi or 2Ti"),
        _ => Err("must be a number without that unit"),
    }
}

/// In CPUs, megabytes or things. A unit in the cell wins over that of the column.
pub(super) fn parse_amount(
    text: &str,
    field: Field,
    column_unit: Factor,
    has_semicolons: bool,
) -> Result<Scalar, Cause> {
    let (number, unit) = split_unit(text);
    if number.is_empty() {
        return Err(NOT_A_NUMBER);
    }
    let factor = if unit.is_empty() {
        column_unit
    } else {
        cell_unit(field, unit)?
    };
    let is_whole = match field {
        Field::Mem | Field::Disk => factor.is_at_most_one(),
        _ => field == Field::Count || factor == Factor::MILLI,
    };
    let number = parse_number(
        number,
        Notation {
            has_semicolons,
            is_whole,
        },
    )?;
    match number.times(factor).to_scalar(Rounding::Nearest) {
        None => Err(TOO_LARGE),
        Some(Scalar::ZERO) if !number.is_zero() => Err("is too small; the least amount is 0.001"),
        Some(amount) => Ok(amount),
    }
}
