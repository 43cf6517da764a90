//! Cgroups for a test to run in, on either version. They can be made only in the lab's guest.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

const ROOT: &str = "/sys/fs/cgroup";

/// A cgroup that is emptied and removed when it is dropped.
pub struct Cgroup {
    relative: String,
}

/// Whether the guest has cgroup version 2.
pub fn is_v2() -> bool {
    Path::new(ROOT).join("cgroup.controllers").exists()
}

fn controllers() -> &'static [&'static str] {
    if is_v2() { &[""] } else { &["memory", "cpu,cpuacct", "pids", "freezer"] }
}

impl Cgroup {
    /// The root of the hierarchy.
    pub fn root() -> Cgroup {
        assert!(crate::is_guest(), "only the lab's guest may have its cgroups written");
        Cgroup { relative: String::new() }
    }

    /// A cgroup below the root with a memory limit.
    pub fn of_mib(mebibytes: u64) -> Cgroup {
        Cgroup::root().child().memory(mebibytes)
    }

    /// A new cgroup below this one, with no limit.
    pub fn child(&self) -> Cgroup {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        if is_v2() {
            self.write("cgroup.subtree_control", "+cpu +memory +pids");
        }
        let child = Cgroup { relative: format!("{}/test{}", self.relative, COUNT.fetch_add(1, Ordering::Relaxed)) };
        child.directories().for_each(|directory| fs::create_dir(directory).expect("a new cgroup"));
        child
    }

    /// Sets the memory limit.
    #[must_use]
    pub fn memory(self, mebibytes: u64) -> Cgroup {
        self.write(if is_v2() { "memory.max" } else { "memory.limit_in_bytes" }, &format!("{mebibytes}M"));
        self
    }

    /// Sets the CPU limit, in thousandths of a core.
    #[must_use]
    pub fn millicores(self, count: u64) -> Cgroup {
        self.write(if is_v2() { "cpu.max" } else { "cpu.cfs_quota_us" }, &(count * 100).to_string());
        self
    }

    /// Hands it to the user of [`crate::Run::unprivileged`].
    #[must_use]
    pub fn delegated(self) -> Cgroup {
        for directory in self.directories() {
            for file in ["", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads", "tasks"] {
                let _ = std::os::unix::fs::chown(directory.join(file), Some(crate::run::USER), None);
            }
        }
        self
    }

    /// The path of one of its files, such as `pids.max`.
    pub fn file(&self, name: &str) -> PathBuf {
        let controller = name.split('.').next().unwrap_or_default();
        let hierarchy = controllers().iter().find(|each| each.starts_with(controller)).unwrap_or(&controllers()[0]);
        PathBuf::from(format!("{ROOT}/{hierarchy}{}/{name}", self.relative))
    }

    /// The content of one of its files.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Writes one of its files.
    pub fn write(&self, name: &str, value: &str) {
        fs::write(self.file(name), value).unwrap_or_else(|error| panic!("{name}: {error}"));
    }

    /// A shell command that moves the shell into it.
    pub fn enter(&self) -> String {
        let moves = self.directories().map(|directory| format!("echo 0 >{}/cgroup.procs", directory.display()));
        moves.collect::<Vec<String>>().join("; ")
    }

    /// The cgroups directly below it, in any hierarchy.
    pub fn children(&self) -> Vec<PathBuf> {
        self.directories().flat_map(|directory| below(&directory)).collect()
    }

    fn directories(&self) -> impl Iterator<Item = PathBuf> {
        controllers().iter().map(|controller| PathBuf::from(format!("{ROOT}/{controller}{}", self.relative)))
    }
}

/// Swap on a RAM disk, for as long as this lives.
pub struct Swap;

impl Swap {
    /// Turns it on.
    pub fn on() -> Swap {
        Swap::run("mkswap -q /dev/ram0 && swapon /dev/ram0");
        Swap
    }

    fn run(script: &str) {
        assert!(crate::is_guest(), "only the lab's guest may have its swap changed");
        assert!(std::process::Command::new("sh").args(["-c", script]).status().expect("sh starts").success());
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        Swap::run("swapoff /dev/ram0");
    }
}

fn below(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
}

fn remove(directory: &Path) {
    below(directory).iter().for_each(|child| remove(child));
    crate::wait_until("a cgroup to empty", || {
        let pids = fs::read_to_string(directory.join("cgroup.procs")).unwrap_or_default();
        for pid in pids.lines().filter_map(|pid| pid.parse().ok()) {
            let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid), nix::sys::signal::SIGKILL);
        }
        fs::remove_dir(directory).is_ok() || !directory.exists()
    });
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        if !self.relative.is_empty() {
            self.directories().for_each(|directory| remove(&directory));
        }
    }
}
