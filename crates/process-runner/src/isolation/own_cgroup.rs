//! Makes the run's cgroup, and undoes every step of that when it is dropped.

use super::{Mobility, limits, obstacle};
use crate::options::Options;
use std::fs::{self, File};
use std::io::Write;
use std::os::fd::{AsRawFd, RawFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use whykilled_observe::kernel::{self, CgroupDir, CgroupPaths, Place, Version};

const PREFIX: &str = "whykilled-";

/// The run's cgroup: one directory on version 2, and one for each controller on version 1.
pub(crate) struct OwnCgroup {
    /// Where the command will be, for every controller.
    pub paths: CgroupPaths,
    /// Whether the memory cgroup among those is one that we made.
    pub has_memory: bool,
    made: Vec<Made>,
    /// The version 2 controllers that we handed down, and from where.
    enabled: Option<(PathBuf, Vec<&'static str>)>,
    /// The leaf that the wrapper stepped into.
    own_leaf: Option<PathBuf>,
}

struct Made {
    directory: PathBuf,
    /// Where processes that outlive the command go back to.
    home: PathBuf,
    /// Locked, which tells another wrapper that this directory is in use.
    entrance: Option<File>,
}

impl OwnCgroup {
    /// The error is the reason, as part of a sentence.
    pub(super) fn create(options: &Options, own: &CgroupPaths, mobility: Mobility) -> Result<OwnCgroup, String> {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        let name = format!("{PREFIX}{}-{}", std::process::id(), RUNS.fetch_add(1, Ordering::Relaxed));
        let mut cgroup =
            OwnCgroup { paths: own.clone(), has_memory: false, made: Vec::new(), enabled: None, own_leaf: None };
        let needs_memory = options.memory.is_some() || options.isolate;
        // Memory is taken wherever it can be had, since it makes every figure exact.
        for (controller, required, home) in [
            ("memory", needs_memory, &own.memory),
            ("cpu", options.cpus.is_some(), &own.cpu),
            ("pids", options.pids.is_some(), &own.pids),
        ] {
            if !required && controller != "memory" {
                continue;
            }
            let parent = match (&options.cgroup_parent, home) {
                (Some(parent), Some(home)) => Some(given_parent(parent, home)?),
                _ => home.clone(),
            };
            let (parent, must_move) = match obstacle(controller, parent.as_ref(), mobility) {
                Ok(found) => found,
                Err(_) if !required => continue,
                Err(reason) => return Err(reason),
            };
            let place = Some(parent.child(&name));
            cgroup.add(controller, parent, &name, must_move, home.as_ref().unwrap_or(parent))?;
            match controller {
                "memory" => (cgroup.paths.memory, cgroup.has_memory) = (place, true),
                "cpu" => cgroup.paths.cpu = place,
                _ => cgroup.paths.pids = place,
            }
        }
        if options.cgroup_parent.is_some() {
            // Taking the controllers back would strip the limits from a run that is starting on another thread.
            cgroup.enabled = None;
        }
        limits::apply(options, &cgroup.paths)?;
        Ok(cgroup)
    }

    fn add(
        &mut self,
        controller: &'static str,
        parent: &Place,
        name: &str,
        must_move: bool,
        home: &Place,
    ) -> Result<(), String> {
        let failed = |path: &Path| {
            let path = path.display().to_string();
            move |error: std::io::Error| format!("{path}: {error}")
        };
        let parent_directory = parent.directory();
        let directory = parent_directory.join(name);
        if !self.made.iter().any(|made| made.directory == directory) {
            remove_abandoned(&parent_directory);
            fs::create_dir(&directory).map_err(failed(&directory))?;
            let entrance = File::options().write(true).open(directory.join("cgroup.procs"));
            let locked = entrance.ok().inspect(|entrance| drop(entrance.try_lock()));
            let usable = locked.is_some();
            self.made.push(Made { directory: directory.clone(), home: home.directory(), entrance: locked });
            usable.then_some(()).ok_or_else(|| format!("{} cannot be entered", directory.display()))?;
        }
        if must_move {
            let leaf = self.own_leaf.insert(parent_directory.join(format!("{name}-self")));
            fs::create_dir(&leaf).and_then(|()| write(&leaf.join("cgroup.procs"), "0")).map_err(failed(leaf))?;
        }
        let control = parent_directory.join("cgroup.subtree_control");
        let is_enabled =
            || open(&parent_directory).is_some_and(|parent| parent.lists("cgroup.subtree_control", controller));
        if parent.version == Version::Two && !is_enabled() {
            write(&control, &format!("+{controller}")).map_err(failed(&control))?;
            self.enabled.get_or_insert((parent_directory, Vec::new())).1.push(controller);
        }
        Ok(())
    }

    /// The `cgroup.procs` files to which a new child writes `0`.
    pub fn entrances(&self) -> Vec<RawFd> {
        self.made.iter().filter_map(|made| made.entrance.as_ref()).map(AsRawFd::as_raw_fd).collect()
    }

    /// Moves a process in from outside. One that has ended meanwhile is no error.
    pub fn admit(&self, pid: u32) -> std::io::Result<()> {
        let mut entrances = self.made.iter().filter_map(|made| made.entrance.as_ref());
        let entered = entrances.try_for_each(|mut entrance| entrance.write_all(pid.to_string().as_bytes()));
        entered.or_else(|error| if error.raw_os_error() == Some(libc::ESRCH) { Ok(()) } else { Err(error) })
    }

    /// Every process in it, also those that no sample has seen.
    pub fn processes(&self) -> Vec<u32> {
        self.made
            .first()
            .map(|made| subtree(&made.directory).iter().flat_map(|directory| processes(directory)).collect())
            .unwrap_or_default()
    }
}

impl Drop for OwnCgroup {
    fn drop(&mut self) {
        // A cgroup that hands controllers down takes no processes back, so that is undone first.
        if let Some((parent, controllers)) = &self.enabled {
            let is_ours = |directory: &PathBuf| {
                self.own_leaf.as_ref() == Some(directory) || self.made.iter().any(|made| made.directory == *directory)
            };
            // A cgroup that someone else made meanwhile may depend on them.
            if self.own_leaf.is_some() || subdirectories(parent).iter().all(is_ours) {
                let inner = self.made.iter().flat_map(|made| subtree(&made.directory));
                for directory in inner.chain([parent.clone()]) {
                    let off: Vec<String> = controllers.iter().map(|controller| format!("-{controller}")).collect();
                    let _ = write(&directory.join("cgroup.subtree_control"), &off.join(" "));
                }
            }
        }
        for made in &self.made {
            remove(&made.directory, &made.home);
        }
        if let Some((leaf, home)) = self.own_leaf.as_ref().and_then(|leaf| Some((leaf, leaf.parent()?))) {
            remove(leaf, home);
        }
    }
}

/// A parent named by the library's caller, which must be on version 2 like the host's own cgroup.
fn given_parent(parent: &Path, home: &Place) -> Result<Place, String> {
    let relative = parent.strip_prefix(&home.mount_point).ok().filter(|_| home.version == Version::Two);
    let relative = relative
        .ok_or_else(|| format!("{} is not in a version 2 hierarchy that has the controllers", parent.display()))?;
    Ok(Place { relative: relative.to_owned(), ..home.clone() })
}

fn write(file: &Path, value: &str) -> std::io::Result<()> {
    File::options().write(true).open(file)?.write_all(value.as_bytes())
}

/// For the files that both versions have.
fn open(directory: &Path) -> Option<CgroupDir> {
    CgroupDir::open(directory, PathBuf::new(), Version::Two)
}

fn processes(directory: &Path) -> Vec<u32> {
    open(directory).and_then(|cgroup| cgroup.processes()).into_iter().flatten().filter(|pid| *pid > 0).collect()
}

fn subdirectories(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()).collect()
}

/// A cgroup and all below it, innermost first. The command may have made some.
fn subtree(directory: &Path) -> Vec<PathBuf> {
    subdirectories(directory).iter().flat_map(|child| subtree(child)).chain([directory.to_owned()]).collect()
}

/// Removes a cgroup. A daemon that is still in it is moved to `home`, not killed.
fn remove(directory: &Path, home: &Path) {
    // A process that is exiting keeps its cgroup busy for a moment.
    for _ in 0..100 {
        for inner in subtree(directory) {
            for pid in processes(&inner) {
                let _ = write(&home.join("cgroup.procs"), &pid.to_string());
            }
            let _ = fs::remove_dir(inner);
        }
        if !directory.exists() {
            return;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Clears away the empty cgroups of wrappers that were killed with SIGKILL.
fn remove_abandoned(parent: &Path) {
    for directory in subdirectories(parent) {
        let owner = directory
            .file_name()
            .and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.split('-').next()?.parse::<u32>().ok());
        // The pid may belong to another namespace, so the lock has to agree.
        let is_unlocked =
            || File::open(directory.join("cgroup.procs")).is_ok_and(|entrance| entrance.try_lock().is_ok());
        if owner.is_some_and(|pid| kernel::process(pid).stat().is_none()) && is_unlocked() {
            let _ = fs::remove_dir(directory);
        }
    }
}
