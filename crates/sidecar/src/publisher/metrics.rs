//! The metrics. Every label has a bounded set of values: no pid, and no name of a child, is ever one.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use std::collections::VecDeque;
use std::time::Instant;
use whykilled_diagnosis::Cause;

/// Containers beyond this many share the label `other`.
const MOST_CONTAINERS: usize = 32;
/// A peak shows for this long, which is two scrapes at Prometheus's default interval.
const WINDOW_SECONDS: u64 = 120;

/// These start at 0, since `increase()` cannot see the first count of a series that starts at 1.
const EXITS: &[Cause] = &[
    Cause::OK,
    Cause::PROGRAM_ERROR,
    Cause::OOM_KILL,
    Cause::MEMORY_GUARD,
    Cause::CRASH,
    Cause::EXTERNAL_SIGNAL,
    Cause::SECCOMP,
    Cause::UNKNOWN,
];
const WARNINGS: &[Cause] = &[
    Cause::NEAR_LIMIT,
    Cause::MEMORY_GROWTH,
    Cause::MEMORY_PRESSURE,
    Cause::CPU_THROTTLED,
    Cause::BUSY_LOOP,
    Cause::ZOMBIES,
];

type Labels = Vec<(&'static str, String)>;

/// Something in the pod's spec that keeps the sidecar from its work.
#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    PidNamespace,
    CgroupAccess,
}

/// The highest value of the last `WINDOW_SECONDS`.
#[derive(Default)]
struct Window {
    /// Seconds and values. Each is later and lower than the one before, so the first is the highest.
    highs: VecDeque<(u64, u64)>,
}

impl Window {
    fn offer(&mut self, second: u64, bytes: u64) {
        while self.highs.pop_back_if(|(_, high)| *high <= bytes).is_some() {}
        if self.highs.back().is_none_or(|(at, _)| *at < second) {
            self.highs.push_back((second, bytes));
        }
    }

    fn highest(&mut self, second: u64) -> Option<u64> {
        while self.highs.pop_front_if(|(at, _)| *at + WINDOW_SECONDS < second).is_some() {}
        self.highs.front().map(|(_, bytes)| *bytes)
    }
}

/// One container's gauges as last published.
struct Series {
    label: String,
    window: Window,
    peak: Option<u64>,
    limit: Option<u64>,
}

#[derive(Default)]
struct Families {
    exits: Family<Labels, Counter>,
    warnings: Family<Labels, Counter>,
    peaks: Family<Labels, Gauge>,
    limits: Family<Labels, Gauge>,
    obstacles: Family<Labels, Gauge>,
}

pub(super) struct Metrics {
    families: Families,
    containers: Vec<Series>,
    started: Instant,
}

fn labels(container: &str, other: Option<(&'static str, &str)>) -> Labels {
    [("container", container)].into_iter().chain(other).map(|(key, value)| (key, value.to_owned())).collect()
}

/// A value that is not known has no series.
fn publish(family: &Family<Labels, Gauge>, container: &str, published: &mut Option<u64>, value: Option<u64>) {
    match value {
        _ if std::mem::replace(published, value) == value => {}
        Some(bytes) => _ = family.get_or_create(&labels(container, None)).set(bytes as i64),
        None => _ = family.remove(&labels(container, None)),
    }
}

impl Metrics {
    pub fn new() -> (Metrics, Registry) {
        let families = Families::default();
        let mut registry = Registry::with_prefix("whykilled");
        registry.register(
            "exits",
            "Endings of the container and of its children that were seen",
            families.exits.clone(),
        );
        registry.register("warnings", "Warnings given before a death", families.warnings.clone());
        registry.register(
            "memory_peak_bytes",
            "The most memory held in the last two minutes, without reclaimable cache",
            families.peaks.clone(),
        );
        registry.register("memory_limit_bytes", "The memory limit with the least room left", families.limits.clone());
        registry.register(
            "misconfigured",
            "1 while the pod's spec keeps the sidecar from seeing all; its log says what to change",
            families.obstacles.clone(),
        );
        (Metrics { families, containers: Vec::new(), started: Instant::now() }, registry)
    }

    fn series(&mut self, label: &str) -> (&Families, &mut Series) {
        let position = |label: &str| self.containers.iter().position(|series| series.label == label);
        let label = if self.containers.len() < MOST_CONTAINERS || position(label).is_some() { label } else { "other" };
        let index = position(label).unwrap_or(self.containers.len());
        if index == self.containers.len() {
            for (family, key, codes) in
                [(&self.families.exits, "cause", EXITS), (&self.families.warnings, "code", WARNINGS)]
            {
                codes.iter().for_each(|code| drop(family.get_or_create(&labels(label, Some((key, code.as_str()))))));
            }
            self.containers.push(Series {
                label: label.to_owned(),
                window: Window::default(),
                peak: None,
                limit: None,
            });
        }
        (&self.families, &mut self.containers[index])
    }

    pub fn count_exit(&mut self, label: &str, cause: &Cause) {
        let (families, series) = self.series(label);
        families.exits.get_or_create(&labels(&series.label, Some(("cause", cause.as_str())))).inc();
    }

    pub fn count_warning(&mut self, label: &str, code: &Cause) {
        let (families, series) = self.series(label);
        families.warnings.get_or_create(&labels(&series.label, Some(("code", code.as_str())))).inc();
    }

    /// Starts these at 0, since `increase()` misses the first count of a series that was not there.
    pub fn expect_warnings(&mut self, label: &str, codes: &[Cause]) {
        let (families, series) = self.series(label);
        for code in codes {
            drop(families.warnings.get_or_create(&labels(&series.label, Some(("code", code.as_str())))));
        }
    }

    pub fn offer_peak(&mut self, label: &str, bytes: u64) {
        let second = self.started.elapsed().as_secs();
        let (families, series) = self.series(label);
        if bytes > 0 {
            series.window.offer(second, bytes);
            publish(&families.peaks, &series.label, &mut series.peak, series.window.highest(second));
        }
    }

    pub fn expire_peaks(&mut self) {
        let second = self.started.elapsed().as_secs();
        for series in &mut self.containers {
            publish(&self.families.peaks, &series.label, &mut series.peak, series.window.highest(second));
        }
    }

    pub fn set_limit(&mut self, label: &str, bytes: Option<u64>) {
        let (families, series) = self.series(label);
        publish(&families.limits, &series.label, &mut series.limit, bytes);
    }

    /// Returns whether this is a change.
    pub fn set_obstacle(&mut self, label: &str, obstacle: Obstacle, is_there: bool) -> bool {
        let reason = match obstacle {
            Obstacle::PidNamespace => "pid_namespace",
            Obstacle::CgroupAccess => "cgroup_access",
        };
        let (families, series) = self.series(label);
        let gauge = families.obstacles.get_or_create_owned(&labels(&series.label, Some(("reason", reason))));
        gauge.set(i64::from(is_there)) != i64::from(is_there)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use prometheus_client::encoding::prometheus_text::encode;

    #[test]
    fn a_spike_shows_for_two_minutes_in_bounded_memory() {
        let mut window = Window::default();
        for tick in 0..10_000 {
            let (second, falling) = (tick / 10, 20_000 - tick);
            window.offer(second, if tick == 3005 { 99_000 } else { falling });
            assert_eq!(window.highest(second) == Some(99_000), tick >= 3005 && second <= 420, "{tick}");
            assert!(window.highs.len() <= 121);
        }
        assert_eq!(window.highest(1200), None);
    }

    #[test]
    fn the_set_of_labels_is_bounded() {
        let (mut metrics, registry) = Metrics::new();
        (0..1000).for_each(|number| metrics.count_exit(&format!("name{number}"), &Cause::CRASH));
        let mut page = String::new();
        encode(&mut page, &registry).unwrap();
        assert_eq!(page.matches("cause=\"crash\"").count(), MOST_CONTAINERS + 1);
        assert!(page.contains("whykilled_exits_total{container=\"other\",cause=\"crash\"} 968\n"), "{page}");
    }
}
