//! Free space on the file systems that a run is likely to write to.
//!
//! Installers delete their temporary files when they fail, so the temporary ones are sampled during the run.

use std::path::{Path, PathBuf};
use whykilled_diagnosis::evidence::{Evidence, Mount, MountRole, Sighting};
use whykilled_diagnosis::signs::Meaning;
use whykilled_diagnosis::text::Text;
use whykilled_observe::kernel;

#[derive(Default)]
pub(super) struct Disks(Vec<Disk>);

struct Disk {
    role: MountRole,
    directory: PathBuf,
    size_bytes: u64,
    first_free_bytes: u64,
    least_free_bytes: u64,
    out_of_inodes: bool,
}

impl Disk {
    fn read(role: MountRole, directory: PathBuf) -> Option<Disk> {
        let space = rustix::fs::statvfs(&directory).ok().filter(|space| space.f_blocks > 0)?;
        let free = space.f_bavail.saturating_mul(space.f_frsize);
        let out_of_inodes = space.f_files > 0 && space.f_favail == 0;
        let size_bytes = space.f_blocks.saturating_mul(space.f_frsize);
        // A read-only root has no free space either, and is not what filled up.
        let is_writable = !space.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY);
        is_writable.then_some(Disk {
            role,
            directory,
            size_bytes,
            first_free_bytes: free,
            least_free_bytes: free,
            out_of_inodes,
        })
    }
}

impl Disks {
    /// Starts to follow a directory.
    pub fn watch(&mut self, role: MountRole, directory: &Path) {
        if self.0.len() < 8 && !self.0.iter().any(|disk| disk.directory == directory) {
            self.0.extend(Disk::read(role, directory.to_owned()));
        }
    }

    pub fn sample(&mut self) {
        for disk in &mut self.0 {
            if let Some(now) = Disk::read(disk.role, disk.directory.clone()) {
                disk.least_free_bytes = disk.least_free_bytes.min(now.least_free_bytes);
                disk.out_of_inodes |= now.out_of_inodes;
            }
        }
    }

    /// Adds the mounts. The slower places, which may be on a network, are looked at only after an error names a full disk.
    pub fn add_evidence(&mut self, evidence: &mut Evidence) {
        self.sample();
        let is_no_space = |seen: &&Sighting| seen.meaning() == Some(Meaning::NoSpace);
        if let Some(Sighting { line, .. }) = evidence.output.signs.iter().rfind(is_no_space) {
            let named = line.split([' ', '\'', '"', '`', ':', ',']).filter(|word| word.starts_with('/'));
            for directory in named.filter_map(|path| Path::new(path).ancestors().find(|path| path.exists())).take(2) {
                self.watch(MountRole::Named, directory);
            }
            self.watch(MountRole::Working, &std::env::current_dir().unwrap_or_default());
            self.watch(MountRole::Home, &std::env::home_dir().unwrap_or_default());
        }
        let mountinfo = kernel::read("/proc/self/mountinfo", 4 << 20).unwrap_or_default();
        for disk in &self.0 {
            let real = disk.directory.canonicalize().unwrap_or_else(|_| disk.directory.clone());
            let holding = kernel::mounts(&mountinfo)
                .map(|mount| (mount.mount_point(), mount.kind))
                .filter(|(point, _)| real.starts_with(point));
            let Some((mount_point, kind)) = holding.max_by_key(|(point, _)| point.as_os_str().len()) else { continue };
            let mount_point = Text::line(&mount_point.to_string_lossy());
            // A file system that was sampled all along knows more than a late look at it.
            if disk.role != MountRole::Temporary
                && evidence.mounts.iter().any(|mount| mount.mount_point == mount_point)
                && disk.role != MountRole::SharedMemory
            {
                continue;
            }
            evidence.mounts.push(Mount {
                role: disk.role,
                directory: Text::line(&disk.directory.to_string_lossy()),
                mount_point,
                tmpfs: kind == b"tmpfs",
                size_bytes: disk.size_bytes,
                least_free_bytes: disk.least_free_bytes,
                growth_bytes: disk.first_free_bytes.saturating_sub(disk.least_free_bytes),
                out_of_inodes: disk.out_of_inodes,
            });
        }
    }
}
