//! Charts as inline SVG.
//!
//! An empty SVG element ends in `{}`: maud's `;` would leave it open, around all that follows.

use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::stress::output::outcome::Spread;
use crate::stress::output::units::{number, seconds};

const WIDTH: f64 = 540.0;
const HEIGHT: f64 = 250.0;
/// The edges of the plotting area.
const LEFT: f64 = 66.0;
const RIGHT: f64 = WIDTH - 22.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = HEIGHT - 44.0;
/// Told apart with any colour vision.
const COLOURS: [&str; 6] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9",
];
/// Series beyond those get other hues, and these strokes in turn.
const DASHES: [(&str, &str); 2] = [("6 3", "dashed"), ("2 3", "dotted")];
/// With no more points than this, each gets a dot.
const FEW_POINTS: usize = 24;

pub(super) type Series = (String, Vec<(f64, f64)>);

#[derive(Clone, Copy)]
pub(super) enum Scale {
    Linear,
    /// Linear, with ticks at whole numbers only.
    Whole,
    /// Linear, from the least value and not from 0.
    Fitted,
    Log,
    /// The value is how many nines a percentile has: 2 is the 99th.
    Nines,
}

pub(super) struct Axis {
    pub(super) label: String,
    pub(super) scale: Scale,
}

pub(super) fn linear(label: impl Into<String>) -> Axis {
    Axis {
        label: label.into(),
        scale: Scale::Linear,
    }
}

pub(super) fn log(label: impl Into<String>) -> Axis {
    Axis {
        label: label.into(),
        scale: Scale::Log,
    }
}

/// One series of percentages for each name.
pub(super) fn percentages<'a>(
    samples: impl Iterator<Item = (f64, &'a BTreeMap<String, f64>)>,
) -> Vec<Series> {
    let mut series: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for (x, parts) in samples {
        for (name, part) in parts {
            series
                .entry(name.clone())
                .or_default()
                .push((x, part * 100.0));
        }
    }
    series.into_iter().collect()
}

fn short(value: f64) -> String {
    match value {
        1e6.. => format!("{}M", number(value / 1e6)),
        1e4.. => format!("{}k", number(value / 1e3)),
        _ => number(value),
    }
}

/// An axis fitted to its values. Its ends are its first and last tick.
struct Ruler {
    scale: Scale,
    ticks: Vec<f64>,
}

impl Ruler {
    fn new(scale: Scale, values: impl Iterator<Item = f64> + Clone) -> Self {
        let positive = values.filter(|&value| value > 0.0 && value.is_finite());
        let most = positive.clone().reduce(f64::max).unwrap_or(1.0);
        let steps =
            |from: f64, to: f64| (from as i32..=(to as i32).max(from as i32 + 1)).map(f64::from);
        let ticks = match scale {
            Scale::Linear | Scale::Whole | Scale::Fitted => {
                let least = match scale {
                    Scale::Fitted => positive.fold(most * 0.99, f64::min),
                    _ => 0.0,
                };
                let magnitude = 10_f64.powf(((most - least) / 5.0).log10().floor());
                let mut sizes = [1.0, 2.0, 5.0].into_iter().map(|times| times * magnitude);
                let step = sizes
                    .find(|step| (most - least) / step <= 5.0)
                    .unwrap_or(10.0 * magnitude);
                let step = if matches!(scale, Scale::Whole) {
                    step.ceil()
                } else {
                    step
                };
                steps((least / step).floor(), (most / step - 1e-9).ceil())
                    .map(|count| count * step)
                    .collect()
            }
            Scale::Log => {
                let least = positive.fold(most, f64::min);
                steps(least.log10().floor(), most.log10().ceil())
                    .map(|power| 10_f64.powf(power))
                    .collect()
            }
            Scale::Nines => steps(0.0, (most - 1e-6).ceil()).collect(),
        };
        Self { scale, ticks }
    }

    /// From 0 at the first tick to 1 at the last.
    fn part(&self, value: f64) -> f64 {
        let (first, last) = (self.ticks[0], self.ticks[self.ticks.len() - 1]);
        match self.scale {
            Scale::Log => (value.max(first) / first).ln() / (last / first).ln(),
            _ => (value - first) / (last - first),
        }
    }

    fn label(&self, tick: f64) -> String {
        match self.scale {
            Scale::Nines => format!(
                "{:.*}",
                (tick as usize).saturating_sub(2),
                100.0 - 10_f64.powf(2.0 - tick)
            ),
            _ => short(tick),
        }
    }
}

/// A coordinate, to a tenth of a unit: more digits would only make the page larger.
fn rounded(value: f64) -> String {
    format!("{value:.1}")
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> Markup {
    html! { text x=(rounded(x)) y=(rounded(y)) text-anchor=(anchor) { (words) } }
}

fn grid_line((x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> Markup {
    html! { path.grid d=(format!("M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}")) {} }
}

/// The horizontal axis, with its grid lines down to `bottom`.
fn horizontal(ruler: &Ruler, label: &str, left: f64, bottom: f64) -> Markup {
    html! {
        @for &tick in &ruler.ticks {
            @let x = left + ruler.part(tick) * (RIGHT - left);
            (grid_line((x, TOP), (x, bottom)))
            (text(x, bottom + 16.0, "middle", &ruler.label(tick)))
        }
        (text((left + RIGHT) / 2.0, bottom + 36.0, "middle", label))
    }
}

/// How one series is drawn.
struct Pen {
    colour: String,
    /// As SVG writes it, and as CSS does.
    dashes: (&'static str, &'static str),
}

impl Pen {
    fn of_series(number: usize) -> Self {
        match COLOURS.get(number) {
            Some(&colour) => Self {
                colour: colour.to_owned(),
                dashes: ("none", "solid"),
            },
            // The golden angle keeps any number of hues apart.
            None => Self {
                colour: format!("hsl({:.1},65%,45%)", number as f64 * 137.508 % 360.0),
                dashes: DASHES[number % DASHES.len()],
            },
        }
    }

    /// The line through points that are already placed on the chart. One at infinity breaks it, and is marked at the top.
    fn curve(&self, points: &[(f64, f64)]) -> Markup {
        let stretches = points
            .split(|(_, y)| !y.is_finite())
            .filter(|stretch| !stretch.is_empty());
        html! {
            @for stretch in stretches {
                polyline stroke=(self.colour) stroke-dasharray=(self.dashes.0)
                    points={ @for (x, y) in stretch { (format!("{x:.1},{y:.1} ")) } } {}
            }
            @for &(x, y) in points {
                @if !y.is_finite() {
                    path fill=(self.colour) d=(format!("M{x:.1} {TOP}l5 9h-10z")) { title { "never" } }
                } @else if points.len() <= FEW_POINTS {
                    circle cx=(rounded(x)) cy=(rounded(y)) r="2.5" fill=(self.colour) {}
                }
            }
        }
    }
}

fn figure(title: &str, legend: Markup, height: f64, drawing: Markup) -> Markup {
    html! {
        figure {
            figcaption { b { (title) } (legend) }
            svg viewBox=(format!("0 0 {WIDTH} {height}")) role="img" aria-label=(title) { (drawing) }
        }
    }
}

/// Nothing if there are no points.
pub(super) fn lines(title: &str, axes: (Axis, Axis), series: &[Series]) -> Markup {
    lines_with_ranges(title, axes, series, &[])
}

/// As [`lines`], where the points at one place are those of several seeds. The line goes through their
/// median, and a bar shows the least and the most.
pub(super) fn spreads(title: &str, axes: (Axis, Axis), series: &[Series]) -> Markup {
    let (mut medians, mut ranges) = (Vec::new(), Vec::new());
    for (number, (name, points)) in series.iter().enumerate() {
        let mut points = points.clone();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut line = Vec::new();
        for seeds in points.chunk_by(|a, b| a.0 == b.0) {
            let (x, spread) = (
                seeds[0].0,
                Spread::of(seeds.iter().map(|point| point.1).collect()),
            );
            line.extend(spread.map(|spread| (x, spread.median)));
            let spread = spread.filter(|spread| spread.min < spread.max);
            ranges.extend(spread.map(|spread| (number, [(x, spread.min), (x, spread.max)])));
        }
        medians.push((name.clone(), line));
    }
    lines_with_ranges(title, axes, &medians, &ranges)
}

/// Each range comes with the number of its series.
fn lines_with_ranges(
    title: &str,
    (x, y): (Axis, Axis),
    series: &[Series],
    ranges: &[(usize, [(f64, f64); 2])],
) -> Markup {
    let ends = ranges.iter().flat_map(|(_, ends)| ends);
    let points = series.iter().flat_map(|(_, points)| points).chain(ends);
    if points.clone().next().is_none() {
        return Markup::default();
    }
    let has_never = points.clone().any(|point| point.1.is_infinite());
    let across = Ruler::new(x.scale, points.clone().map(|point| point.0));
    let up = Ruler::new(y.scale, points.map(|point| point.1));
    let height_of = |value| BOTTOM - up.part(value) * (BOTTOM - TOP);
    let place = |&(x, y): &(f64, f64)| (LEFT + across.part(x) * (RIGHT - LEFT), height_of(y));
    let coloured = series.iter().zip((0..).map(Pen::of_series));
    let legend = html! {
        @for ((name, _), pen) in coloured.clone() {
            @if !name.is_empty() {
                span { i style={ "border-top:3px " (pen.dashes.1) " " (pen.colour) } {} (name) }
            }
        }
        @if has_never { span { "▲ never" } }
    };
    let drawing = html! {
        (horizontal(&across, &x.label, LEFT, BOTTOM))
        @for &tick in &up.ticks {
            @let at = height_of(tick);
            (grid_line((LEFT, at), (RIGHT, at)))
            (text(LEFT - 6.0, at + 4.0, "end", &up.label(tick)))
        }
        g transform="rotate(-90)" { (text(-(TOP + BOTTOM) / 2.0, 14.0, "middle", &y.label)) }
        @for ((_, points), pen) in coloured {
            @let placed = Vec::from_iter(points.iter().map(place));
            (pen.curve(&placed))
        }
        @for (number, ends) in ranges {
            @let [(x, low), (_, high)] = ends.each_ref().map(place);
            path.range stroke=(Pen::of_series(*number).colour) d=(format!("M{x:.1} {low:.1}V{:.1}", high.max(TOP))) {}
        }
    };
    figure(title, legend, HEIGHT, drawing)
}

/// As much of the end of a name as fits beside its bar.
fn clipped(name: &str) -> String {
    const NAME_CHARS: usize = 22;
    match name.chars().count().saturating_sub(NAME_CHARS) {
        0 => name.to_owned(),
        excess => "…".chars().chain(name.chars().skip(excess + 1)).collect(),
    }
}

/// Nothing if there are no bars.
pub(super) fn bars(title: &str, label: &str, bars: &[(String, f64)]) -> Markup {
    const NAMES: f64 = 150.0;
    if bars.is_empty() {
        return Markup::default();
    }
    let ruler = Ruler::new(Scale::Linear, bars.iter().map(|(_, value)| *value));
    let pitch = ((BOTTOM - TOP) / bars.len() as f64).clamp(13.0, 36.0);
    let bottom = TOP + pitch * bars.len() as f64;
    let drawing = html! {
        (horizontal(&ruler, label, NAMES, bottom))
        @for (row, (name, value)) in bars.iter().enumerate() {
            @let top = TOP + pitch * row as f64;
            @let baseline = top + pitch / 2.0 + 4.0;
            (text(NAMES - 6.0, baseline, "end", &clipped(name)))
            @if value.is_finite() {
                @let y = rounded(top + pitch * 0.15);
                @let width = rounded(ruler.part(*value) * (RIGHT - NAMES));
                @let height = rounded(pitch * 0.7);
                rect x=(NAMES) y=(y) width=(width) height=(height) fill=(COLOURS[0]) {
                    title { (name) }
                }
            } @else {
                (text(NAMES + 6.0, baseline, "start", &seconds(*value)))
            }
        }
    };
    figure(title, Markup::default(), bottom + HEIGHT - BOTTOM, drawing)
}
