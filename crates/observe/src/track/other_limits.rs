//! Follows the limits other than memory: CPU, tasks and disks.

use crate::snapshot::{DiskLook, Limits, Surroundings, TaskLevel};
use whykilled_diagnosis::evidence::{Evidence, Mount, MountRole, PidLimit};
use whykilled_diagnosis::text::Text;

/// Where refused forks are forgotten, each is kept for one to two of these.
const REFUSAL_MS: u64 = 5000;

pub(super) struct OtherLimits {
    pub cpu_cores: Option<f64>,
    tasks: Vec<TaskLevel>,
    /// Each level's refusals at two earlier times, the older first, and when the newer was.
    refusals_before: ([Vec<Option<u64>>; 2], u64),
    /// Each disk as first seen, and at its fullest. Installers delete their temporary files when they fail.
    disks: Vec<(DiskLook, u64)>,
}

fn refusals(tasks: &[TaskLevel]) -> Vec<Option<u64>> {
    tasks.iter().map(|level| level.refusals).collect()
}

impl OtherLimits {
    pub fn new(baseline: &Limits) -> OtherLimits {
        let before = refusals(&baseline.tasks);
        OtherLimits {
            cpu_cores: None,
            tasks: baseline.tasks.clone(),
            refusals_before: ([before.clone(), before], 0),
            disks: Vec::new(),
        }
    }

    /// With `forgetting_at_ms`, which is the time now, old refusals are forgotten.
    pub fn absorb_limits(&mut self, limits: &Limits, forgetting_at_ms: Option<u64>) {
        self.cpu_cores = limits.cpu_cores.or(self.cpu_cores);
        if limits.tasks.iter().any(|level| level.refusals.is_some()) {
            self.tasks.clone_from(&limits.tasks);
        }
        let ([_, newer], newer_ms) = &mut self.refusals_before;
        if let Some(now_ms) = forgetting_at_ms.filter(|now_ms| *now_ms >= *newer_ms + REFUSAL_MS) {
            self.refusals_before = ([std::mem::take(newer), refusals(&self.tasks)], now_ms);
        }
    }

    pub fn absorb_disks(&mut self, disks: Vec<DiskLook>) {
        for disk in disks {
            match self
                .disks
                .iter_mut()
                .find(|(first, _)| (first.role, &first.directory) == (disk.role, &disk.directory))
            {
                Some((first, least_free_bytes)) => {
                    *least_free_bytes = disk.free_bytes.min(*least_free_bytes);
                    first.out_of_inodes |= disk.out_of_inodes;
                }
                None => self.disks.push((disk.clone(), disk.free_bytes)),
            }
        }
    }

    pub fn add_evidence(&self, evidence: &mut Evidence, surroundings: &Surroundings) {
        evidence.cpu.limit_cores = self.cpu_cores;
        let rises = self.tasks.iter().zip(&self.refusals_before.0[0]);
        let refusals = rises.filter_map(|(level, before)| Some(level.refusals?.saturating_sub((*before)?))).max();
        let tightest = self.tasks.iter().filter(|level| level.limit.is_some()).min_by_key(|level| level.limit);
        evidence.pids = refusals.map(|_| PidLimit {
            limit: tightest.and_then(|level| level.limit),
            limit_is_ours: false,
            refusals,
            peak: tightest.and_then(|level| level.peak),
            has_hidden_parents: surroundings.hides_task_levels,
        });
        for (disk, least_free_bytes) in &self.disks {
            let mount_point = Text::line(&disk.mount_point);
            // A file system that was sampled all along knows more than a late look at it.
            let is_late = !matches!(disk.role, MountRole::Temporary | MountRole::SharedMemory);
            if is_late && evidence.mounts.iter().any(|mount| mount.mount_point == mount_point) {
                continue;
            }
            evidence.mounts.push(Mount {
                role: disk.role,
                directory: Text::line(&disk.directory),
                mount_point,
                tmpfs: disk.tmpfs,
                size_bytes: disk.size_bytes,
                least_free_bytes: *least_free_bytes,
                growth_bytes: disk.free_bytes.saturating_sub(*least_free_bytes),
                out_of_inodes: disk.out_of_inodes,
            });
        }
    }
}
