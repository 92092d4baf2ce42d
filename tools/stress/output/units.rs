//! Numbers as people read them.

/// The quotient, or 0 if `whole` is 0, since JSON has no NaN.
pub(crate) fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// With commas between the thousands.
pub(crate) fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// A count with its noun, such as "1 agent" or "1,200 agents".
pub(crate) fn counted(number: usize, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(number as u64))
}

/// Three significant digits, or all those before the point.
pub(crate) fn number(value: f64) -> String {
    if value >= 99.95 {
        return count(value.round() as u64);
    }
    if value <= 0.0 {
        return "0".to_owned();
    }
    let decimals = (2.0 - value.log10().floor()).min(9.0) as usize;
    let digits = format!("{value:.decimals$}");
    digits
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
}

/// Infinity is the wait of a task that never started.
pub(crate) fn seconds(seconds: f64) -> String {
    if !seconds.is_finite() {
        return if seconds.is_nan() {
            "not recorded"
        } else {
            "never"
        }
        .to_owned();
    }
    let (size, unit) = time_unit(seconds);
    format!("{} {unit}", number(seconds / size))
}

/// The largest unit that suits this many seconds, and its size.
pub(crate) fn time_unit(seconds: f64) -> (f64, &'static str) {
    match seconds {
        172_800.0.. => (86_400.0, "days"),
        7200.0.. => (3600.0, "h"),
        120.0.. => (60.0, "min"),
        1.0.. | 0.0 => (1.0, "s"),
        1e-3.. => (1e-3, "ms"),
        1e-6.. => (1e-6, "µs"),
        _ => (1e-9, "ns"),
    }
}

pub(crate) const MEBIBYTE: f64 = 1024.0 * 1024.0;

pub(crate) fn bytes(bytes: u64) -> String {
    format!("{} MiB", number(bytes as f64 / MEBIBYTE))
}

pub(crate) fn percent(fraction: f64) -> String {
    format!("{}%", number(fraction * 100.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_times_choose_their_unit() {
        assert_eq!(
            [1_234_567.8, 100.0, 10.0, 1.234, 0.012_34, 0.0].map(number),
            ["1,234,568", "100", "10", "1.23", "0.0123", "0"]
        );
        assert_eq!(
            [0.0, 2.5e-7, 0.0123, 90.0, 259_200.0].map(seconds),
            ["0 s", "250 ns", "12.3 ms", "90 s", "3 days"]
        );
    }
}
