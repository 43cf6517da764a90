//! Reads the cgroup limits on CPU and on tasks.

use crate::kernel::{CgroupDir, CgroupPaths, Place};
use crate::snapshot::{TaskLevel, Throttling};

pub(super) struct CpuAndTasks {
    /// Until it is first needed.
    cpu_place: Option<Place>,
    /// The cgroup with the tightest CPU limit, which is the one that counts the throttling.
    cpu: Option<CgroupDir>,
    /// Older kernels count a refusal in the cgroup that forked and newer ones in the one that is full,
    /// so the first level is read, and each that has a limit.
    tasks: Vec<CgroupDir>,
    tasks_place: Option<Place>,
}

impl CpuAndTasks {
    pub fn open(paths: &CgroupPaths) -> CpuAndTasks {
        let levels = paths.pids.as_ref().map(Place::open_levels).unwrap_or_default().into_iter().enumerate();
        let tasks = levels.filter(|(depth, cgroup)| *depth == 0 || cgroup.pid_limit().is_some());
        CpuAndTasks {
            cpu_place: paths.cpu.clone(),
            cpu: None,
            tasks: tasks.map(|(_, cgroup)| cgroup).collect(),
            tasks_place: paths.pids.clone(),
        }
    }

    pub fn cpu_cores(&mut self) -> Option<f64> {
        if let Some(place) = self.cpu_place.take() {
            let limited = place.open_levels().into_iter().filter_map(|cgroup| Some((cgroup.cpu_limit()?, cgroup)));
            self.cpu = limited.min_by(|(one, _), (other, _)| one.total_cmp(other)).map(|(_, cgroup)| cgroup);
        }
        self.cpu.as_ref()?.cpu_limit()
    }

    pub fn throttling(&self) -> Option<Throttling> {
        self.cpu.as_ref()?.throttling()
    }

    /// The refusals of each level, and `with_limits` the rest.
    pub fn tasks(&self, with_limits: bool) -> Vec<TaskLevel> {
        let level = |cgroup: &CgroupDir| {
            let limit = with_limits.then(|| cgroup.pid_limit()).flatten();
            TaskLevel { limit, peak: limit.and_then(|_| cgroup.pid_peak()), refusals: cgroup.pid_refusals() }
        };
        self.tasks.iter().map(level).collect()
    }

    pub fn hides_task_levels(&self) -> bool {
        let top = self.tasks_place.as_ref().and_then(|place| place.open_levels().pop());
        !top.is_some_and(|top| top.is_machine_root())
    }
}
