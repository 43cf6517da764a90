//! CPU use and throttling over time.

use super::chart::{Chart, Layer, Timeline, round_step};
use crate::evidence::Sample;
use crate::units::{cores, percent};
use std::fmt::{self, Write};

/// The kernel counts CPU time in ticks of 10 ms and throttles in periods of 100 ms, so a shorter step is noise.
const SHORTEST_STEP_MS: u64 = 200;

pub(super) fn write(page: &mut String, timeline: Timeline<'_>) -> fmt::Result {
    let Timeline { report, samples, time, marks } = timeline;
    let ends = step_ends(samples, SHORTEST_STEP_MS.max(time.length_ms() / 120));
    let used =
        steps(&ends, |from, to| Some(to.cpu_ms.saturating_sub(from.cpu_ms) as f64 / (to.at_ms - from.at_ms) as f64));
    if used.is_empty() {
        return Ok(());
    }
    let limit = report.cpu.limit_cores.filter(|limit| *limit > 0.0);
    let highest = used.iter().map(|(_, cores)| *cores).fold(limit.unwrap_or(1.0), f64::max).max(0.01);
    let top = highest * if limit.is_some() { 1.3 } else { 1.05 };
    let chart = Chart {
        description: "CPU use over time, in cores",
        time,
        height: 80,
        top,
        grid: (round_step(top / 3.0), |cores| ((cores * 1000.0).round() / 1000.0).to_string()),
        layers: &[Layer { class: "cpu", name: "CPU use".to_owned(), edge: used }],
        limit: limit.map(|limit| (limit, format!("limit {}", cores(limit)))),
        summit: None,
        readings: &[],
        marks,
        labels_marks: false,
    };
    writeln!(page, "<h2>CPU <span>in cores</span></h2>")?;
    chart.write(page)?;

    let throttled = steps(&ends, |from, to| {
        let periods = to.periods?.saturating_sub(from.periods?).max(1);
        Some(to.throttled_periods?.saturating_sub(from.throttled_periods?) as f64 / periods as f64)
    });
    if !throttled.iter().any(|(_, share)| *share > 0.0) {
        let was_watched = limit.is_some() && !throttled.is_empty();
        return if was_watched { writeln!(page, "<p class=\"note\">No sample shows throttling.</p>") } else { Ok(()) };
    }
    writeln!(page, "<h2>Throttling <span>as a share of CPU periods</span></h2>")?;
    let layers = &[Layer { class: "throttled", name: "throttled periods".to_owned(), edge: throttled }];
    let description = "The share of CPU periods that were throttled, over time";
    Chart { description, height: 50, top: 1.0, grid: (0.5, percent), layers, limit: None, ..chart }.write(page)
}

/// Samples that lie at least `step_ms` apart. The last step takes in what is left over.
fn step_ends<'a>(samples: &[&'a Sample], step_ms: u64) -> Vec<&'a Sample> {
    let mut ends = samples.to_vec();
    ends.dedup_by(|next, kept| next.at_ms - kept.at_ms < step_ms);
    if let ([_, .., end], Some(last)) = (&mut ends[..], samples.last()) {
        *end = last;
    }
    ends
}

/// An edge that is level through each step, since a rate is known only as the step's average.
fn steps(ends: &[&Sample], rate: impl Fn(&Sample, &Sample) -> Option<f64>) -> Vec<(u64, f64)> {
    let level = |pair: &[&Sample]| rate(pair[0], pair[1]).map(|rate| [(pair[0].at_ms, rate), (pair[1].at_ms, rate)]);
    ends.windows(2).filter_map(level).flatten().collect()
}
