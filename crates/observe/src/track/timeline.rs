//! Memory and CPU over time, in bounded memory however long the run is.

use whykilled_diagnosis::ends_of_ramp;
use whykilled_diagnosis::evidence::{Holder, Sample};
use whykilled_diagnosis::text::Text;

const MOST_SAMPLES: usize = 240;
/// The latest samples are never thinned: they show the climb to a kill.
const RECENT: usize = 40;
const MOST_SERIES: usize = 6;

#[derive(Default)]
pub(super) struct Timeline {
    pub samples: Vec<Sample>,
    pub series: Vec<Text>,
    /// The highest figure of each series, to know which one to give up for a larger newcomer.
    series_peaks: Vec<u64>,
}

impl Timeline {
    /// Adds a sample, filling in its `by_name` from `holders`.
    pub fn push(&mut self, mut sample: Sample, holders: &[Holder]) {
        for holder in holders {
            self.admit(holder);
        }
        let bytes_of =
            |name: &Text| holders.iter().find(|holder| holder.name == *name).map_or(0, |holder| holder.bytes);
        sample.by_name = self.series.iter().map(bytes_of).collect();
        self.samples.push(sample);
        if self.samples.len() > MOST_SAMPLES {
            self.thin();
        }
    }

    fn admit(&mut self, holder: &Holder) {
        if let Some(index) = self.series.iter().position(|name| *name == holder.name) {
            self.series_peaks[index] = self.series_peaks[index].max(holder.bytes);
        } else if self.series.len() < MOST_SERIES {
            self.series.push(holder.name.clone());
            self.series_peaks.push(holder.bytes);
        } else if let Some((index, _)) = self
            .series_peaks
            .iter()
            .enumerate()
            .min_by_key(|(_, peak)| **peak)
            .filter(|(_, peak)| **peak < holder.bytes)
        {
            (self.series[index], self.series_peaks[index]) = (holder.name.clone(), holder.bytes);
            self.samples.iter_mut().filter_map(|sample| sample.by_name.get_mut(index)).for_each(|bytes| *bytes = 0);
        }
    }

    /// Keeps the lowest and the highest sample of each equal stretch of time, so that a spike stays a spike,
    /// and the ends of the climb to the peak, so that it stays as steep as it was.
    fn thin(&mut self) {
        const STRETCHES: u64 = (MOST_SAMPLES - RECENT) as u64 / 3;
        let ramp_ms = ends_of_ramp(&self.samples).map(|ends| ends.map(|index| self.samples[index].at_ms));
        let recent = self.samples.split_off(self.samples.len() - RECENT);
        let old = std::mem::take(&mut self.samples);
        let start = old.first().map_or(0, |sample| sample.at_ms);
        let width = old.last().map_or(0, |sample| sample.at_ms.saturating_sub(start)) / STRETCHES + 1;
        let stretch_of = |sample: &Sample| sample.at_ms.saturating_sub(start) / width;
        for stretch in old.chunk_by(|one, other| stretch_of(one) == stretch_of(other)) {
            let indices = || 0..stretch.len();
            let ends = [
                indices().min_by_key(|index| stretch[*index].bytes),
                indices().max_by_key(|index| stretch[*index].bytes),
            ];
            let is_kept = |index: &usize| {
                ends.contains(&Some(*index)) || ramp_ms.is_some_and(|ramp_ms| ramp_ms.contains(&stretch[*index].at_ms))
            };
            self.samples.extend(indices().filter(is_kept).map(|index| stretch[index].clone()));
        }
        self.samples.extend(recent);
    }
}

/// The highest value of the last second or so: what things looked like just before a kill changed them.
#[derive(Default)]
pub(super) struct RecentHigh<T> {
    pub value: T,
    bytes: u64,
    at_ms: u64,
}

impl<T> RecentHigh<T> {
    pub fn offer(&mut self, bytes: u64, now_ms: u64, value: impl FnOnce() -> T) {
        if bytes > 0 && (bytes >= self.bytes || now_ms > self.at_ms + 1000) {
            *self = RecentHigh { value: value(), bytes, at_ms: now_ms };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_of_samples_stays_bounded_and_keeps_each_spike() {
        let mut timeline = Timeline::default();
        for second in 0..86_400 {
            let bytes = if second % 20_000 == 7 { 1000 + second } else { 10 + second % 3 };
            let holder = Holder { name: format!("name{}", second / 5000).into(), count: 1, bytes };
            timeline.push(Sample { at_ms: second * 1000, bytes, ..Sample::default() }, &[holder]);
            assert!(timeline.samples.len() <= MOST_SAMPLES && timeline.series.len() <= MOST_SERIES);
        }
        let spikes: Vec<u64> =
            timeline.samples.iter().filter(|sample| sample.bytes > 1000).map(|sample| sample.at_ms / 1000).collect();
        assert_eq!(spikes, [7, 20_007, 40_007, 60_007, 80_007]);
        assert!(timeline.samples.is_sorted_by_key(|sample| sample.at_ms));
    }

    #[test]
    fn a_quick_climb_is_still_quick_after_an_hour_on_its_plateau() {
        let mut timeline = Timeline::default();
        for at_ms in (0..3_600_000).step_by(100) {
            timeline.push(Sample { at_ms, bytes: at_ms.clamp(5000, 6000) - 4900, ..Sample::default() }, &[]);
        }
        let ends = ends_of_ramp(&timeline.samples).unwrap();
        assert_eq!(ends.map(|index| timeline.samples[index].at_ms), [5400, 6000]);
    }
}
