//! Writes the limits of a cgroup that we made, and reads each back.

use crate::options::Options;
use whykilled_observe::kernel::CgroupPaths;

#[cfg(not(feature = "cgroups"))]
pub(super) fn apply(_: &Options, _: &CgroupPaths) -> Result<(), String> {
    Err("whykilled-runner was built without its `cgroups` feature".to_owned())
}

/// cgroups-rs is used only for its setters: its readers turn errors into zeros, and `Cgroup::new`
/// writes to every ancestor.
#[cfg(feature = "cgroups")]
pub(super) fn apply(options: &Options, paths: &CgroupPaths) -> Result<(), String> {
    use cgroups_rs::fs::{MaxValue, cpu::CpuController, memory::MemController, pid::PidController};
    use whykilled_observe::kernel::{CgroupDir, Place, Version};

    const PERIOD_MICROS: u64 = 100_000;

    fn set<C>(
        what: &str,
        place: &Place,
        controller: fn(std::path::PathBuf, std::path::PathBuf, bool) -> C,
        write: impl FnOnce(C) -> cgroups_rs::fs::error::Result<()>,
        took: impl FnOnce(&CgroupDir) -> bool,
    ) -> Result<(), String> {
        let controller = controller(place.directory(), place.mount_point.clone(), place.version == Version::Two);
        write(controller).map_err(|error| format!("the {what} limit could not be set ({error})"))?;
        place
            .open_levels()
            .first()
            .is_some_and(took)
            .then_some(())
            .ok_or_else(|| format!("the kernel did not keep the {what} limit"))
    }

    let signed = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
    if let Some((bytes, place)) = options.memory.zip(paths.memory.as_ref()) {
        let write = |memory: MemController| {
            memory.set_limit(signed(bytes))?;
            // Swap would let the run outgrow its limit. The file is missing where swap is not accounted.
            let _ = memory.set_memswap_limit(if place.version == Version::Two { 0 } else { signed(bytes) });
            Ok(())
        };
        // The kernel rounds down to a page.
        set("memory", place, MemController::new, write, |cgroup| {
            cgroup.memory_limit().flatten().is_some_and(|limit| limit <= bytes)
        })?;
    }
    if let Some((cores, place)) = options.cpus.zip(paths.cpu.as_ref()) {
        let quota = (cores * PERIOD_MICROS as f64).round() as i64;
        let write = |cpu: CpuController| cpu.set_cfs_quota_and_period(Some(quota), Some(PERIOD_MICROS));
        set("CPU", place, CpuController::new, write, |cgroup| {
            cgroup.cpu_limit().is_some_and(|limit| (limit - cores).abs() < 0.001)
        })?;
    }
    if let Some((tasks, place)) = options.pids.zip(paths.pids.as_ref()) {
        let write = |pids: PidController| pids.set_pid_max(MaxValue::Value(signed(tasks)));
        set("task", place, PidController::new, write, |cgroup| cgroup.pid_limit() == Some(tasks))?;
    }
    Ok(())
}
