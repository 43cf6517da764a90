//! Free space on the file systems that a run is likely to write to.
//!
//! Any question to a network or FUSE mount may hang for ever, and so may resolving a path that leads through one.
//! So paths are resolved step by step against the table of mounts, and such a mount is never entered.

use crate::kernel::{self, Machine};
use crate::snapshot::DiskLook;
use std::path::{Component, Path, PathBuf};
use whykilled_diagnosis::evidence::MountRole;

const MOST_DISKS: usize = 8;
/// The file systems that answer without a network or a daemon.
const LOCAL: &[&str] = &[
    "bcachefs", "btrfs", "devtmpfs", "erofs", "exfat", "ext2", "ext3", "ext4", "f2fs", "jfs", "overlay", "ramfs",
    "rootfs", "squashfs", "tmpfs", "vfat", "xfs", "zfs",
];

pub(super) struct Disks {
    tmpdir: Option<PathBuf>,
    /// Each mount point with its kind. A later one hides an earlier one.
    mounts: Vec<(PathBuf, String)>,
    /// The directories that were asked for, each with its real path if that may be looked at.
    known: Vec<(DiskLook, Option<PathBuf>)>,
}

impl Disks {
    pub fn new(tmpdir: Option<PathBuf>) -> Disks {
        Disks { tmpdir, mounts: Vec::new(), known: Vec::new() }
    }

    /// The temporary directories and `/dev/shm`.
    pub fn look(&mut self, machine: &Machine, tmpdirs: &[String]) -> Vec<DiskLook> {
        let Some(own) = self.tmpdir.clone() else { return Vec::new() };
        self.add(machine, MountRole::Temporary, &own, false);
        self.add(machine, MountRole::SharedMemory, Path::new("/dev/shm"), false);
        tmpdirs.iter().for_each(|tmpdir| self.add(machine, MountRole::Temporary, Path::new(tmpdir), false));
        self.known.iter().filter_map(|(disk, real)| measure(disk, real.as_ref()?)).collect()
    }

    /// Those, and the other places that an error about a full disk may mean.
    pub fn named_in(&mut self, machine: &Machine, line: &str) -> Vec<DiskLook> {
        let named = line.split([' ', '\'', '"', '`', ':', ',']).filter(|word| word.starts_with('/'));
        // A mount that has just said that it is full does answer.
        for directory in named.filter_map(|path| Path::new(path).ancestors().find(|path| path.exists())).take(2) {
            self.add(machine, MountRole::Named, directory, true);
        }
        self.add(machine, MountRole::Working, &std::env::current_dir().unwrap_or_default(), false);
        self.add(machine, MountRole::Home, &std::env::home_dir().unwrap_or_default(), false);
        self.look(machine, &[])
    }

    fn add(&mut self, machine: &Machine, role: MountRole, directory: &Path, is_known_to_answer: bool) {
        let shown = directory.to_string_lossy();
        let is_known =
            self.known.iter().any(|(disk, real)| disk.directory == shown && (real.is_some() || disk.role == role));
        if is_known || (self.known.len() >= MOST_DISKS && role == MountRole::Temporary) {
            return;
        }
        if self.mounts.is_empty() {
            let entry =
                |mount: kernel::MountEntry<'_>| (mount.mount_point(), String::from_utf8_lossy(mount.kind).into());
            self.mounts = kernel::mounts(&machine.own_mounts()).map(entry).collect();
        }
        let real = if is_known_to_answer { directory.canonicalize().ok() } else { self.resolve(directory) };
        let (point, kind) = real.as_ref().and_then(|real| self.mount_of(real)).cloned().unwrap_or_default();
        let disk = DiskLook {
            role,
            directory: shown.into_owned(),
            mount_point: point.to_string_lossy().into_owned(),
            tmpfs: kind == "tmpfs",
            ..DiskLook::default()
        };
        self.known.push((disk, real.filter(|_| !kind.is_empty())));
    }

    fn mount_of(&self, path: &Path) -> Option<&(PathBuf, String)> {
        self.mounts.iter().filter(|(point, _)| path.starts_with(point)).max_by_key(|(point, _)| point.as_os_str().len())
    }

    /// The real path, unless the way to it leaves the local file systems.
    fn resolve(&self, path: &Path) -> Option<PathBuf> {
        let (mut real, mut rest, mut links) = (PathBuf::new(), std::path::absolute(path).ok()?, 0);
        loop {
            let mut components = rest.components();
            let Some(next) = components.next() else { return Some(real) };
            let mut after = components.as_path().to_owned();
            match next {
                Component::ParentDir => drop(real.pop()),
                _ => real.push(next),
            }
            // The root is the way to everything, this program included.
            if next != Component::RootDir || after.as_os_str().is_empty() {
                self.mount_of(&real).filter(|(_, kind)| LOCAL.contains(&kind.as_str()))?;
            }
            if let Ok(target) = std::fs::read_link(&real) {
                links = Some(links + 1).filter(|links| *links < 40)?;
                real.pop();
                after = target.join(after);
            }
            rest = after;
        }
    }
}

fn measure(disk: &DiskLook, real: &Path) -> Option<DiskLook> {
    let space = rustix::fs::statvfs(real).ok().filter(|space| space.f_blocks > 0)?;
    // A read-only root has no free space either, and is not what filled up.
    (!space.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY)).then(|| DiskLook {
        size_bytes: space.f_blocks.saturating_mul(space.f_frsize),
        free_bytes: space.f_bavail.saturating_mul(space.f_frsize),
        out_of_inodes: space.f_files > 0 && space.f_favail == 0,
        ..disk.clone()
    })
}
