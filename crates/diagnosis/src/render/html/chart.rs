//! A chart over time in inline SVG.
//!
//! Only the areas are stretched to the page's width. Lines and labels are placed by percentages, so that
//! text keeps its size on a phone.

use super::Escaped;
use super::marks::Mark;
use crate::evidence::Sample;
use crate::report::Report;
use std::fmt::{self, Write};

/// The height of a line of labels, in pixels.
const LINE: usize = 18;
/// The steps that a clock suggests, in milliseconds.
const TIME_STEPS: [u64; 22] = [
    1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 20_000, 30_000, 60_000, 120_000, 300_000, 600_000,
    1_800_000, 3_600_000, 21_600_000,
];

/// What all the charts of one report are drawn from.
#[derive(Clone, Copy)]
pub(super) struct Timeline<'a> {
    pub report: &'a Report,
    /// In order of time.
    pub samples: &'a [&'a Sample],
    pub time: Time,
    pub marks: &'a [Mark],
}

/// The stretch of a run that a chart shows.
#[derive(Clone, Copy)]
pub(super) struct Time {
    pub start_ms: u64,
    pub end_ms: u64,
}

impl Time {
    pub fn whole_run(end_ms: u64) -> Time {
        Time { start_ms: 0, end_ms }
    }

    pub fn length_ms(self) -> u64 {
        self.end_ms.saturating_sub(self.start_ms).max(1)
    }

    /// From 0 to 100 within the stretch, and negative before it.
    pub fn percent(self, at_ms: u64) -> f64 {
        (at_ms as f64 - self.start_ms as f64) / self.length_ms() as f64 * 100.0
    }

    /// Round times with their labels. A part of a run counts back from its end.
    fn ticks(self) -> impl Iterator<Item = (u64, String)> {
        const DAY: u64 = 86_400_000;
        let least = self.length_ms().div_ceil(6);
        let step = TIME_STEPS.into_iter().find(|step| *step >= least).unwrap_or(least.div_ceil(DAY) * DAY);
        let (unit_ms, unit) = [(DAY, "d"), (3_600_000, "h"), (60_000, "min"), (100, "s")]
            .into_iter()
            .find(|(from, _)| step >= *from)
            .map_or((1, "ms"), |(from, unit)| (from.max(1000), unit));
        (0..=self.length_ms() / step).map(move |count| {
            let label = format!("{} {unit}", (count * step) as f64 / unit_ms as f64);
            match (self.start_ms, count) {
                (0, 0) => (0, "0".to_owned()),
                (0, _) => (count * step, label),
                (_, 0) => (self.end_ms, "end".to_owned()),
                _ => (self.end_ms.saturating_sub(count * step), format!("\u{2212}{label}")),
            }
        })
    }
}

/// An area that stands on the one before it.
pub(super) struct Layer {
    pub class: &'static str,
    pub name: String,
    /// Its upper edge: times, and heights from zero.
    pub edge: Vec<(u64, f64)>,
}

pub(super) struct Chart<'a> {
    /// What it shows, for a reader who cannot see it.
    pub description: &'a str,
    pub time: Time,
    /// In pixels.
    pub height: usize,
    /// The value at the top.
    pub top: f64,
    /// The distance between grid lines, and how to word their values.
    pub grid: (f64, fn(f64) -> String),
    /// From the bottom up.
    pub layers: &'a [Layer],
    pub limit: Option<(f64, String)>,
    /// The highest point, with its label.
    pub summit: Option<(u64, f64, String)>,
    /// Times in order, each with what to say of it under the pointer.
    pub readings: &'a [(u64, String)],
    pub marks: &'a [Mark],
    pub labels_marks: bool,
}

impl Chart<'_> {
    pub fn write(&self, page: &mut String) -> fmt::Result {
        // Each mark's label has a line of its own above the plot, so that none can overlap.
        let roof = LINE / 2 + if self.labels_marks { LINE * self.marks.len() } else { 0 };
        let floor = roof + self.height;
        let y = |value: f64| roof as f64 + self.depth(value) * self.height as f64;
        let across = |class: &str, value: f64| {
            format!("<line class=\"{class}\" x2=\"100%\" y1=\"{0:.1}\" y2=\"{0:.1}\"/>", y(value))
        };
        writeln!(
            page,
            "<div class=\"chart\"><svg role=\"img\" aria-label=\"{}\" width=\"100%\" height=\"{}\">",
            Escaped(self.description),
            floor + LINE + 4
        )?;
        let (step, word) = self.grid;
        for value in (0..=8).map(|count| f64::from(count) * step).take_while(|value| *value <= self.top) {
            let label = if value == 0.0 { "0".to_owned() } else { word(value) };
            let line = across("grid", value);
            writeln!(
                page,
                "{line}<text class=\"end\" x=\"-8\" y=\"{:.1}\">{}</text>",
                y(value) + 4.0,
                Escaped(&label)
            )?;
        }
        for (at_ms, label) in self.time.ticks() {
            let (x, baseline) = (self.time.percent(at_ms), floor + LINE);
            write!(page, "<line class=\"tick\" x1=\"{x:.2}%\" x2=\"{x:.2}%\" y1=\"{floor}\" y2=\"{}\"/>", floor + 4)?;
            writeln!(page, "<text class=\"middle\" x=\"{x:.2}%\" y=\"{baseline}\">{label}</text>")?;
        }
        self.write_layers(page, roof)?;
        if let Some((value, label)) = &self.limit {
            let line = across("limit", *value);
            writeln!(
                page,
                "{line}<text class=\"limit\" x=\"4\" y=\"{:.1}\">{}</text>",
                y(*value) - 6.0,
                Escaped(label)
            )?;
        }
        for (lane, mark) in self.marks.iter().enumerate() {
            self.write_mark(page, mark, if self.labels_marks { lane * LINE + 4 } else { roof }, floor)?;
        }
        if let Some((at_ms, value, label)) = &self.summit {
            let (x, y) = (self.time.percent(*at_ms), y(*value));
            write!(page, "<circle cx=\"{x:.2}%\" cy=\"{y:.1}\" r=\"3.5\"/>")?;
            // A label just under the limit's line would be struck through by it.
            let is_clear = |(limit, _): &(f64, String)| self.depth(*value) - self.depth(*limit) > 0.15;
            if self.limit.as_ref().is_none_or(is_clear) {
                write_label(page, "summit", x, y - 6.0, label)?;
            }
        }
        self.write_readings(page, roof)?;
        writeln!(page, "</svg></div>")
    }

    /// Unseen strips whose titles a browser shows with no script. Each reaches halfway to its neighbours.
    fn write_readings(&self, page: &mut String, roof: usize) -> fmt::Result {
        let place = |index: usize| self.readings.get(index).map(|(at_ms, _)| self.time.percent(*at_ms));
        let mut left = 0.0;
        for (index, (at_ms, words)) in self.readings.iter().enumerate() {
            let right = place(index + 1).map_or(100.0, |next| next.midpoint(self.time.percent(*at_ms)));
            writeln!(
                page,
                "<rect class=\"reading\" x=\"{left:.2}%\" y=\"{roof}\" width=\"{:.2}%\" height=\"{}\">\
                 <title>{}</title></rect>",
                right - left,
                self.height,
                Escaped(words)
            )?;
            left = right;
        }
        Ok(())
    }

    /// How far below the top a value lies, from 0 to 1.
    fn depth(&self, value: f64) -> f64 {
        let share = value / self.top;
        if share.is_nan() { 1.0 } else { 1.0 - share.clamp(0.0, 1.0) }
    }

    fn write_layers(&self, page: &mut String, roof: usize) -> fmt::Result {
        let height = self.height;
        writeln!(page, "<svg y=\"{roof}\" height=\"{height}\" viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\">")?;
        // Each is filled down to zero and the lower ones are painted over it, which leaves no seams.
        for layer in self.layers.iter().rev() {
            let feet = [layer.edge.last(), layer.edge.first()].into_iter().flatten().map(|(at_ms, _)| (*at_ms, 0.0));
            write!(page, "<polygon class=\"{}\" points=\"", layer.class)?;
            for (at_ms, value) in layer.edge.iter().copied().chain(feet) {
                write!(page, "{:.2},{:.2} ", self.time.percent(at_ms), self.depth(value) * 100.0)?;
            }
            writeln!(page, "\"><title>{}</title></polygon>", Escaped(&layer.name))?;
        }
        writeln!(page, "</svg>")
    }

    fn write_mark(&self, page: &mut String, mark: &Mark, from: usize, to: usize) -> fmt::Result {
        let places: Vec<f64> = mark.times_ms.iter().map(|at| self.time.percent(*at)).filter(|x| *x >= 0.0).collect();
        for (index, x) in places.iter().enumerate() {
            let is_labelled = self.labels_marks && index + 1 == places.len();
            let from = if is_labelled || !self.labels_marks { from } else { from + LINE };
            writeln!(page, "<line class=\"mark\" x1=\"{x:.2}%\" x2=\"{x:.2}%\" y1=\"{from}\" y2=\"{to}\"/>")?;
            if is_labelled {
                write_label(page, "mark", *x, from as f64 + 10.0, &mark.label)?;
            }
        }
        Ok(())
    }
}

/// A label beside the place `x`, in percent, on the side that has room.
pub(super) fn write_label(page: &mut String, class: &str, x: f64, y: f64, label: &str) -> fmt::Result {
    let (side, gap) = if x > 45.0 { ("end", -6) } else { ("start", 6) };
    writeln!(page, "<text class=\"{class} {side}\" x=\"{x:.2}%\" dx=\"{gap}\" y=\"{y:.1}\">{}</text>", Escaped(label))
}

/// The smallest of 1, 2, 5, 10, 20 and so on that is at least `least`.
pub(super) fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power).find(|step| *step >= least).unwrap_or(10.0 * power)
}
