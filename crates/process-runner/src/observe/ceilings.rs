//! Follows the cgroup limits on CPU and on tasks.

use whykilled_diagnosis::evidence::{Evidence, PidLimit};
use whykilled_observe::kernel::{CgroupDir, CgroupPaths, Place, Throttling};

#[derive(Default)]
pub(super) struct Ceilings {
    cpu: Option<CpuCeiling>,
    /// Older kernels count a refusal in the cgroup that forked and newer ones in the one that is full,
    /// so every level is read. Each comes with its count at the start.
    pids: Vec<(CgroupDir, u64)>,
}

/// The cgroup with the tightest CPU limit, which is the one that counts the throttling.
struct CpuCeiling {
    cgroup: CgroupDir,
    cores: f64,
    before: Throttling,
    latest: Throttling,
}

impl Ceilings {
    pub fn new(paths: &CgroupPaths) -> Ceilings {
        let levels =
            |place: &Option<Place>| place.as_ref().map(Place::open_levels).unwrap_or_default().into_iter().enumerate();
        let limited = levels(&paths.cpu).filter_map(|(_, cgroup)| Some((cgroup.cpu_limit()?, cgroup)));
        let cpu = limited.min_by(|(one, _), (other, _)| one.total_cmp(other)).map(|(cores, cgroup)| {
            let before = cgroup.throttling().unwrap_or_default();
            CpuCeiling { cgroup, cores, before, latest: before }
        });
        let pids = levels(&paths.pids).filter_map(|(depth, cgroup)| {
            let refusals = cgroup.pid_refusals()?;
            (depth == 0 || cgroup.pid_limit().is_some()).then_some((cgroup, refusals))
        });
        Ceilings { cpu, pids: pids.collect() }
    }

    /// Throttling since the start, if there is a CPU limit.
    pub fn throttling(&mut self) -> Option<Throttling> {
        let cpu = self.cpu.as_mut()?;
        cpu.latest = cpu.cgroup.throttling().unwrap_or(cpu.latest);
        Some(cpu.latest.since(cpu.before))
    }

    pub fn add_evidence(&mut self, evidence: &mut Evidence) {
        let throttling = self.throttling();
        evidence.cpu.limit_cores = self.cpu.as_ref().map(|cpu| cpu.cgroup.cpu_limit().unwrap_or(cpu.cores));
        evidence.cpu.periods = throttling.map(|counters| counters.periods);
        evidence.cpu.throttled_periods = throttling.map(|counters| counters.throttled_periods);
        evidence.cpu.throttled_ms = throttling.map(|counters| counters.throttled_ms);
        evidence.pids = (!self.pids.is_empty()).then(|| PidLimit {
            limit: self.pids.iter().filter_map(|(cgroup, _)| cgroup.pid_limit()).min(),
            limit_is_ours: false,
            refusals: self
                .pids
                .iter()
                .filter_map(|(cgroup, before)| Some(cgroup.pid_refusals()?.saturating_sub(*before)))
                .max(),
            ..PidLimit::default()
        });
    }
}
