//! Numbers as people and spreadsheets write them. An error is the end of a sentence about the cell.

use super::columns::{Field, binary_size_unit, cpu_unit};
use crate::files::decimal::{Decimal, Factor, Rounding};
use apportion::Scalar;

pub(super) type Cause = &'static str;

pub(super) const TOO_LARGE: Cause = "is too large";
const NOT_A_NUMBER: Cause = "is not a number of at least 0";
const GROUP_MARKS: [char; 7] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}', '_'];

/// What a sheet as a whole says about cells such as `1,024` and `01/02/2024`, which read two ways.
#[derive(Clone, Copy, Default)]
pub(super) struct Notation {
    /// Spreadsheets save with semicolons where the comma is the decimal mark.
    pub(super) has_semicolons: bool,
    /// The decimal mark, if other numbers show it and agree.
    pub(super) decimal_mark: Option<char>,
    /// Whether the day comes before the month, if other dates show it and agree.
    pub(super) day_first: Option<bool>,
}

/// Whether `groups` are like `12`, `345`, `678`.
fn are_thousands<'a>(mut groups: impl Iterator<Item = &'a str>) -> bool {
    let leads = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    leads && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()))
}

fn last_mark(number: &str) -> Option<char> {
    number.chars().rfind(|c| matches!(c, '.' | ','))
}

/// The decimal mark that `number` must use: `0,5` and `1.000.000` both show that it is the comma.
pub(super) fn evident_mark(number: &str) -> Option<char> {
    let mark = last_mark(number)?;
    if number.matches(mark).nth(1).is_some() {
        return Some(if mark == '.' { ',' } else { '.' });
    }
    (!are_thousands(number.split(mark))).then_some(mark)
}

fn decimal_mark(number: &str, notation: Notation, is_whole: bool) -> Result<char, Cause> {
    if let Some(mark) = evident_mark(number).or(notation.decimal_mark) {
        return Ok(mark);
    }
    match (last_mark(number), is_whole, notation.has_semicolons) {
        (None, ..) | (_, true, false) | (Some('.'), false, _) => Ok('.'),
        _ => Err(
            "could have a decimal mark or a thousands separator; leave out the separator, or add a \
                  fourth decimal",
        ),
    }
}

/// `is_whole` says that the unit is one that people rarely write thousandths of.
pub(super) fn parse_number(
    text: &str,
    notation: Notation,
    is_whole: bool,
) -> Result<Decimal, Cause> {
    let (whole, fraction) = match text.split_once(decimal_mark(text, notation, is_whole)?) {
        Some((whole, fraction)) => (whole, Some(fraction)),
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
    notation: Notation,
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
        _ => field == Field::Count || factor != Factor::ONE,
    };
    let number = parse_number(number, notation, is_whole)?;
    match number.times(factor).to_scalar(Rounding::Nearest) {
        None => Err(TOO_LARGE),
        Some(Scalar::ZERO) if !number.is_zero() => Err("is too small; the least amount is 0.001"),
        Some(amount) => Ok(amount),
    }
}
