//! How many workers `--fit` kept waiting, over time.

use super::chart::{Chart, Layer, Timeline, round_step};
use crate::evidence::Pause;
use crate::units::duration;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

pub(super) fn write(page: &mut String, timeline: Timeline<'_>) -> fmt::Result {
    let Timeline { report, time, marks, .. } = timeline;
    let Some(fit) = report.evidence.fit.as_ref().filter(|fit| !fit.pauses.is_empty()) else { return Ok(()) };
    let mut moments: Vec<u64> = fit.pauses.iter().flat_map(|pause| [pause.from_ms, pause.to_ms]).collect();
    moments.retain(|at_ms| *at_ms < time.end_ms);
    moments.push(time.end_ms);
    moments.sort_unstable();
    moments.dedup();
    let (mut edge, mut readings) = (Vec::new(), Vec::new());
    for pair in moments.windows(2) {
        let is_on = |pause: &&Pause| (pause.from_ms..pause.to_ms).contains(&pair[0]);
        let paused: Vec<&Pause> = fit.pauses.iter().filter(is_on).collect();
        edge.extend(pair.iter().map(|at_ms| (*at_ms, paused.len() as f64)));
        readings.push((pair[0].midpoint(pair[1]), format!("{}: {}", duration(pair[0]), names(&paused))));
    }
    let most = edge.iter().map(|(_, count)| *count).fold(1.0, f64::max);
    writeln!(page, "<h2>Paused <span>workers, for {} in all</span></h2>", duration(fit.holding_ms))?;
    Chart {
        description: "The number of workers that were paused, over time",
        time,
        height: 60,
        top: most,
        grid: (round_step(most / 3.0).max(1.0), |count| count.to_string()),
        layers: &[Layer { class: "c5", name: "paused workers".to_owned(), edge }],
        limit: None,
        summit: None,
        readings: &readings,
        marks,
        labels_marks: false,
    }
    .write(page)?;
    if fit.pause_count > fit.pauses.len() as u64 {
        let (shown, all) = (fit.pauses.len(), fit.pause_count);
        writeln!(page, "<p class=\"note\">These are the {shown} longest of {all} pauses.</p>")?;
    }
    Ok(())
}

fn names(paused: &[&Pause]) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    paused.iter().for_each(|pause| *counts.entry(&pause.name).or_default() += 1);
    let each: Vec<String> = counts.iter().take(6).map(|(name, count)| format!("{count} x {name}")).collect();
    if each.is_empty() { "none".to_owned() } else { each.join(", ") }
}
