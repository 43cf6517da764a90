//! The shape of the memory timeline.

use crate::evidence::Sample;
use crate::units::MIB;

/// A rise in memory over a stretch of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rise {
    pub bytes: u64,
    pub from_ms: u64,
    pub millis: u64,
}

impl Rise {
    pub fn bytes_per_second(self) -> f64 {
        self.bytes as f64 * 1000.0 / self.millis.max(1) as f64
    }
}

/// The climb that led to the peak: from the last time that memory was below half of it.
pub(crate) fn ramp(timeline: &[Sample]) -> Option<Rise> {
    let [foot, peak] = ends_of_ramp(timeline)?.map(|index| &timeline[index]);
    let rise = Rise {
        bytes: peak.bytes.saturating_sub(foot.bytes),
        from_ms: foot.at_ms,
        millis: peak.at_ms.saturating_sub(foot.at_ms),
    };
    (rise.bytes >= 8 * MIB).then_some(rise)
}

/// The places of the two samples that the climb is measured between. Whoever thins a timeline must keep them.
pub fn ends_of_ramp(timeline: &[Sample]) -> Option<[usize; 2]> {
    let top = timeline.iter().map(|sample| sample.bytes).max()?;
    let arrival = timeline.iter().position(|sample| sample.bytes >= top - top / 50)?;
    let foot = timeline[..arrival].iter().rposition(|sample| sample.bytes <= top / 2).unwrap_or(0);
    Some([foot, arrival])
}

/// Whether the last sample is clearly above the one before.
pub(crate) fn is_climbing(timeline: &[Sample]) -> bool {
    matches!(timeline, [.., before, last] if last.bytes.saturating_sub(before.bytes) > (before.bytes / 200).max(MIB / 2))
}

/// The rise over the last three quarters of a run, if each quarter ended clearly above the one before.
///
/// The first quarter is left out because every program grows while it starts.
pub(super) fn growth(timeline: &[Sample]) -> Option<Rise> {
    let (first, last) = (timeline.first()?, timeline.iter().rev().find(|sample| sample.bytes > 0)?);
    let quarter = last.at_ms.saturating_sub(first.at_ms) / 4;
    let highest_by = |quarters: u64| {
        let end = if quarters == 4 { last.at_ms.max(first.at_ms) } else { first.at_ms + quarter * quarters };
        timeline.iter().take_while(|sample| sample.at_ms <= end).map(|sample| sample.bytes).max().unwrap_or(0)
    };
    let levels = [1, 2, 3, 4].map(highest_by);
    let rise = Rise { bytes: levels[3] - levels[0], from_ms: first.at_ms + quarter, millis: quarter * 3 };
    let steady = levels.windows(2).all(|pair| pair[1] - pair[0] >= rise.bytes / 8);
    (steady && rise.millis >= 1000 && rise.bytes >= (levels[3] / 10).max(8 * MIB)).then_some(rise)
}
