//! Finds a process's cgroup directory for each controller, on version 1, version 2 or a mix.

use super::{CgroupDir, Version, mounts};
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
    /// The cgroup that is mounted there.
    pub mount_root: PathBuf,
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

    /// The cgroup that `/proc/PID/cgroup` lists as `path`, if the same mount reaches it.
    pub(crate) fn listed_as(&self, path: &Path) -> Option<Place> {
        let relative = path.strip_prefix(&self.mount_root).ok().filter(|relative| !relative.starts_with(".."))?;
        Some(Place { relative: relative.to_owned(), ..self.clone() })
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
    /// Joins `/proc/PID/cgroup` to `/proc/PID/mountinfo`. Mount points are taken to be below `root`.
    pub fn parse(membership: &[u8], mountinfo: &[u8], root: &Path) -> CgroupPaths {
        let cgroup_mounts: Vec<_> = mounts(mountinfo).filter(|mount| mount.kind.starts_with(b"cgroup")).collect();
        let place = |controller: &str| {
            let (version, path) = listed_cgroup(membership, controller)?;
            let fitting = cgroup_mounts.iter().rev().filter(|mount| match version {
                Version::One => mount.kind == b"cgroup" && lists(mount.options, controller),
                Version::Two => mount.kind == b"cgroup2",
            });
            let places = fitting.filter_map(|mount| {
                let mount_point = root.join(mount.mount_point().strip_prefix("/").ok()?);
                Place { version, mount_point, mount_root: mount.root(), relative: PathBuf::new() }.listed_as(path)
            });
            // A container's own mount may lie on top of the host's, which is then listed but out of reach.
            let places: Vec<Place> = places.collect();
            let reachable = places.iter().find(|place| places.len() == 1 || place.directory().is_dir());
            reachable.cloned()
        };
        CgroupPaths { memory: place("memory"), cpu: place("cpu"), pids: place("pids") }
    }
}

fn lists(list: &[u8], controller: &str) -> bool {
    list.split(|byte| *byte == b',').any(|name| name == controller.as_bytes())
}

/// The cgroup that `/proc/PID/cgroup` lists for a controller.
pub(crate) fn listed_cgroup<'a>(membership: &'a [u8], controller: &str) -> Option<(Version, &'a Path)> {
    let lines = || {
        membership.split(|byte| *byte == b'\n').filter_map(|line| {
            let mut fields = line.splitn(3, |byte| *byte == b':');
            Some((fields.nth(1)?, Path::new(OsStr::from_bytes(fields.next()?))))
        })
    };
    // A controller is in version 2 only when no version 1 hierarchy has taken it.
    let first = lines().find(|(controllers, _)| lists(controllers, controller)).map(|(_, path)| (Version::One, path));
    first.or_else(|| lines().find(|(controllers, _)| controllers.is_empty()).map(|(_, path)| (Version::Two, path)))
}
