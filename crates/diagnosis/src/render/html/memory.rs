//! Memory over time, stacked by the names of the processes.

use super::Escaped;
use super::chart::{Chart, Layer, Time, Timeline, round_step};
use crate::codes::Scope;
use crate::evidence::Sample;
use crate::report::Report;
use crate::text::cut;
use crate::units::{MIB, duration, size};
use std::cmp::Reverse;
use std::fmt::{self, Write};

pub(super) const COLOURS: [&str; 6] = ["c1", "c2", "c3", "c4", "c5", "c6"];
const REST: &str = "rest";

/// The limit, unless it is so far above `peak` that it would press the picture flat.
pub(super) fn drawn_limit(report: &Report, peak: u64) -> Option<u64> {
    report.memory.limit_bytes.filter(|limit| limit / 5 <= peak)
}

pub(super) fn write(page: &mut String, timeline: Timeline<'_>) -> fmt::Result {
    let Timeline { report, samples, time, marks } = timeline;
    let peak = samples.iter().map(|sample| sample.bytes).max().unwrap_or(0);
    let limit = drawn_limit(report, peak);
    let top = peak.max(limit.unwrap_or(0)).max(MIB) as f64 * 1.1;
    let summit = samples.iter().rfind(|sample| sample.bytes == peak);
    let (layers, peaks): (Vec<Layer>, Vec<u64>) = layers(report, samples, peak).into_iter().unzip();
    let chart = Chart {
        description: &format!("Memory over {}. The highest sample is {}.", duration(time.end_ms), size(peak)),
        time,
        height: 220,
        top,
        grid: (size_step(top / 5.0), |bytes| size(bytes as u64)),
        layers: &layers,
        limit: limit.map(|bytes| (bytes as f64, format!("limit {}", size(bytes)))),
        summit: summit.map(|sample| (sample.at_ms, peak as f64, size(peak))),
        readings: &readings(report, samples, time),
        marks,
        labels_marks: true,
    };
    writeln!(page, "<h2>Memory <span>by process, without cache that can be reclaimed</span></h2>")?;
    chart.write(page)?;
    write!(page, "<ul class=\"legend\">")?;
    let mut legend: Vec<(&Layer, u64)> = layers.iter().zip(peaks).collect();
    legend.sort_by_key(|(layer, peak)| (layer.class == REST, Reverse(*peak)));
    for (Layer { class, name, .. }, peak) in legend {
        write!(page, "<li class=\"{class}\">{} <span>up to {}</span></li>", Escaped(name), size(peak))?;
    }
    writeln!(page, "</ul>")?;
    let mut notes = notes(report, peak, limit.is_some());
    // The curve's end would otherwise pass for a fall to zero.
    let last = samples.last().filter(|last| time.percent(last.at_ms) < 95.0);
    notes.extend(last.map(|last| format!("There is no sample after {}.", duration(last.at_ms))));
    if !notes.is_empty() {
        writeln!(page, "<p class=\"note\">{}</p>", Escaped(&notes.join(" ")))?;
    }
    if let Some(time) = last_climb(samples, time, peak).filter(|_| !marks.is_empty()) {
        let title = format!("Memory in the last {}", duration(time.length_ms()));
        writeln!(page, "<h2>{title}</h2>")?;
        let (description, readings) = (&title, &readings(report, samples, time));
        Chart { description, time, height: 150, summit: None, readings, ..chart }.write(page)?;
    }
    Ok(())
}

/// The layers with their peaks: the names that can be seen, in the order in which they turned up, then the rest.
fn layers(report: &Report, samples: &[&Sample], peak: u64) -> Vec<(Layer, u64)> {
    let part = |sample: &Sample, index: usize| sample.by_name.get(index).map_or(0, |bytes| sample.bytes.min(*bytes));
    let peak_of = |index: usize| samples.iter().map(|sample| part(sample, index)).max().unwrap_or(0);
    let series = &report.evidence.memory.series;
    let mut largest: Vec<usize> = (0..series.len()).filter(|index| peak_of(*index) > peak / 100).collect();
    largest.sort_by_cached_key(|index| Reverse(peak_of(*index)));
    let mut named: Vec<(usize, &'static str)> = largest.into_iter().zip(COLOURS).collect();
    named.sort_by_key(|(index, _)| samples.iter().position(|sample| part(sample, *index) > 0));

    let edge = |heights: &[u64]| samples.iter().zip(heights).map(|(at, bytes)| (at.at_ms, *bytes as f64)).collect();
    let mut heights = vec![0u64; samples.len()];
    let mut layers = Vec::new();
    for (index, class) in named {
        for (height, sample) in heights.iter_mut().zip(samples) {
            *height = height.saturating_add(part(sample, index)).min(sample.bytes);
        }
        layers.push((Layer { class, name: cut(&series[index], 60), edge: edge(&heights) }, peak_of(index)));
    }
    let rest = samples.iter().zip(&heights).map(|(sample, named)| sample.bytes - named).max().unwrap_or(0);
    if rest > peak / 100 {
        let name = if layers.is_empty() { "all processes" } else { "others" }.to_owned();
        let totals: Vec<u64> = samples.iter().map(|sample| sample.bytes).collect();
        layers.push((Layer { class: REST, name, edge: edge(&totals) }, rest));
    }
    layers
}

/// The figures of the highest sample in each narrow column of the chart.
fn readings(report: &Report, samples: &[&Sample], time: Time) -> Vec<(u64, String)> {
    const COLUMN_PERCENT: f64 = 1.5;
    let shown = &samples[samples.partition_point(|sample| sample.at_ms < time.start_ms)..];
    let column = |sample: &Sample| (time.percent(sample.at_ms) / COLUMN_PERCENT) as u64;
    let reading = |sample: &&Sample| {
        let mut parts: Vec<_> = report.evidence.memory.series.iter().zip(&sample.by_name).collect();
        parts.retain(|(_, bytes)| **bytes > sample.bytes / 100);
        parts.sort_by_key(|(_, bytes)| Reverse(**bytes));
        let lines =
            parts.iter().take(COLOURS.len()).map(|(name, bytes)| format!("\n{} {}", cut(name, 60), size(**bytes)));
        (sample.at_ms, format!("{} at {}{}", size(sample.bytes), duration(sample.at_ms), lines.collect::<String>()))
    };
    let columns = shown.chunk_by(|one, next| column(one) == column(next));
    columns.filter_map(|column| column.iter().max_by_key(|sample| sample.bytes)).map(reading).collect()
}

/// What the picture would otherwise hide: why a curve can end in a kill well below its limit, for one.
fn notes(report: &Report, sampled_peak: u64, shows_limit: bool) -> Vec<String> {
    let memory = &report.memory;
    let mut notes = Vec::new();
    if let Some(limit) = memory.limit_bytes.filter(|_| !shows_limit) {
        notes.push(format!("The limit, {}, is far above the chart.", size(limit)));
    }
    if let Some(peak) = memory.peak_bytes.filter(|peak| peak - peak / 10 > sampled_peak) {
        notes.push(format!("The kernel counted a peak of {}, which no sample caught.", size(peak)));
    }
    if let Some(cgroup) = report.evidence.cgroup.as_ref().filter(|_| memory.scope() != Some(Scope::Guard)) {
        let neighbours = cgroup.neighbours.iter().map(|neighbour| neighbour.bytes);
        let outside = neighbours.chain(cgroup.tmpfs_bytes).fold(0, u64::saturating_add);
        if memory.limit_bytes.is_some_and(|limit| outside > limit / 20) {
            let outside = size(outside);
            notes.push(format!("Other processes or files on tmpfs held about {outside} more, and are not drawn."));
        }
    }
    notes
}

/// The end of a run, if memory doubled there so fast that the whole chart shows only a line.
fn last_climb(samples: &[&Sample], time: Time, peak: u64) -> Option<Time> {
    let summit = samples.iter().rposition(|sample| sample.bytes == peak)?;
    let foot = samples[..summit].iter().rfind(|sample| sample.bytes <= peak / 2)?;
    let length_ms = time.end_ms.saturating_sub(foot.at_ms).saturating_mul(3).div_ceil(1000).saturating_mul(1000);
    (length_ms > 0 && length_ms <= time.end_ms / 10).then(|| Time { start_ms: time.end_ms - length_ms, ..time })
}

/// A round number of KiB, MiB, GiB and so on that is at least `least` bytes.
fn size_step(least: f64) -> f64 {
    let unit = 1024f64.powf(least.log(1024.0).floor());
    match round_step(least / unit) {
        // Its multiples are whole numbers of the next unit.
        step if step > 200.0 => (least / unit / 256.0).log2().ceil().max(0.0).exp2() * 256.0 * unit,
        step => step * unit,
    }
}
