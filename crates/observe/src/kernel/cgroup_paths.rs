//! Finds a process's cgroup directory for each controller, on version 1, version 2 or a mix.

use super::{CgroupDir, Version, mounts, read};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// Where a process is in one cgroup hierarchy.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    /// The hierarchy's version.
    pub version: Version,
    /// Where it is mounted.
    pub mount_point: PathBuf,
    /// The cgroup, below the mount point.
    pub relative: PathBuf,
}

impl Place {
    /// The cgroup's directory.
    pub fn directory(&self) -> PathBuf {
        self.mount_point.join(&self.relative)
    }

    /// A cgroup directly below this one.
    #[must_use]
    pub fn child(&self, name: &str) -> Place {
        Place { relative: self.relative.join(name), ..self.clone() }
    }

    /// Opens this cgroup and each ancestor that can be seen, innermost first.
    pub fn open_levels(&self) -> Vec<CgroupDir> {
        let open = |relative: &Path| {
            CgroupDir::open(&self.mount_point.join(relative), Path::new("/").join(relative), self.version)
        };
        self.relative.ancestors().map_while(open).collect()
    }
}

/// A process's place for each controller that matters here.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CgroupPaths {
    /// For `memory`.
    pub memory: Option<Place>,
    /// For `cpu`.
    pub cpu: Option<Place>,
    /// For `pids`.
    pub pids: Option<Place>,
}

impl CgroupPaths {
    const MOST_BYTES: usize = 4 << 20;

    /// The cgroups of this process.
    pub fn own() -> CgroupPaths {
        CgroupPaths::read("/proc/self", Path::new("/"))
    }

    /// The cgroups of another process, as seen through its own root: its container's cgroup mount.
    pub fn through_root_of(pid: u32) -> CgroupPaths {
        CgroupPaths::read(&format!("/proc/{pid}"), Path::new(&format!("/proc/{pid}/root")))
    }

    fn read(process: &str, root: &Path) -> CgroupPaths {
        let file = |name: &str| read(format!("{process}/{name}"), Self::MOST_BYTES).unwrap_or_default();
        CgroupPaths::parse(&file("cgroup"), &file("mountinfo"), root)
    }

    /// Joins `/proc/PID/cgroup` to `/proc/PID/mountinfo`. Mount points are taken to be below `root`.
    pub fn parse(membership: &[u8], mountinfo: &[u8], root: &Path) -> CgroupPaths {
        let lists =
            |list: &[u8], controller: &str| list.split(|byte| *byte == b',').any(|name| name == controller.as_bytes());
        let memberships = || {
            membership.split(|byte| *byte == b'\n').filter_map(|line| {
                let mut fields = line.splitn(3, |byte| *byte == b':');
                Some((fields.nth(1)?, Path::new(OsStr::from_bytes(fields.next()?))))
            })
        };
        let cgroup_mounts: Vec<_> = mounts(mountinfo).filter(|mount| mount.kind.starts_with(b"cgroup")).collect();
        let place = |controller: &str| {
            // A controller is in version 2 only when no version 1 hierarchy has taken it.
            let first = memberships()
                .find(|(controllers, _)| lists(controllers, controller))
                .map(|(_, path)| (Version::One, path));
            let (version, path) = first.or_else(|| {
                memberships().find(|(controllers, _)| controllers.is_empty()).map(|(_, path)| (Version::Two, path))
            })?;
            let fitting = cgroup_mounts.iter().rev().filter(|mount| match version {
                Version::One => mount.kind == b"cgroup" && lists(mount.options, controller),
                Version::Two => mount.kind == b"cgroup2",
            });
            let places = fitting.filter_map(|mount| {
                let relative = path.strip_prefix(mount.root()).ok().filter(|relative| !relative.starts_with(".."))?;
                Some(Place {
                    version,
                    mount_point: root.join(mount.mount_point().strip_prefix("/").ok()?),
                    relative: relative.to_owned(),
                })
            });
            // A container's own mount may lie on top of the host's, which is then listed but out of reach.
            let places: Vec<Place> = places.collect();
            let reachable = places.iter().find(|place| places.len() == 1 || place.directory().is_dir());
            reachable.cloned()
        };
        CgroupPaths { memory: place("memory"), cpu: place("cpu"), pids: place("pids") }
    }
}
