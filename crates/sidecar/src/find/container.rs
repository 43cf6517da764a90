//! Which container a process is in, from files that any user may read.

use std::path::Path;
use whykilled_observe::kernel::{self, CgroupPaths, process};

const MOST_BYTES: usize = 4 << 20;

/// The cgroups of a process, as the kernel lists them. Those of one container are equal, and a restart changes them.
#[derive(Clone, PartialEq)]
pub struct Membership(Vec<u8>);

impl Membership {
    pub fn of(pid: u32) -> Option<Membership> {
        kernel::read(format!("/proc/{pid}/cgroup"), MOST_BYTES).map(Membership)
    }
}

/// A container as the kubelet knows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub pod_uid: String,
    pub name: String,
}

impl Container {
    pub fn of(pid: u32) -> Option<Container> {
        Container::from_mounts(&kernel::read(format!("/proc/{pid}/mountinfo"), MOST_BYTES)?)
    }

    /// The kubelet mounts `pods/UID/containers/NAME/ID` as the termination log, wherever the pod's spec puts that.
    fn from_mounts(mountinfo: &[u8]) -> Option<Container> {
        kernel::mounts(mountinfo).find_map(|mount| {
            let source = mount.root();
            let parts: Vec<&str> = source.to_str()?.rsplitn(6, '/').collect();
            let [_, name, "containers", pod_uid, "pods", _] = parts[..] else { return None };
            let is_name = name.len() <= 63 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            is_name.then(|| Container { pod_uid: pod_uid.to_owned(), name: name.to_owned() })
        })
    }
}

/// The cgroups of a process: through our own mounts where those reach them, as on a host, or else through its root.
pub fn cgroups_of(pid: u32) -> CgroupPaths {
    let own_mounts = kernel::read("/proc/self/mountinfo", MOST_BYTES).unwrap_or_default();
    let from_here =
        Membership::of(pid).map(|membership| CgroupPaths::parse(&membership.0, &own_mounts, Path::new("/")));
    let is_there = |paths: &CgroupPaths| paths.memory.as_ref().is_some_and(|place| place.directory().is_dir());
    from_here.filter(is_there).unwrap_or_else(|| CgroupPaths::through_root_of(pid))
}

/// Whether a process runs a program of its own, and is not a runtime's fork that has yet to exec.
/// `None` if it has ended.
pub fn has_started(pid: u32) -> Option<bool> {
    let stat = process::stat(pid).filter(|stat| !process::is_zombie(stat))?;
    // The flag is cleared early in an exec, while the process is still closed to us. Its arguments come last.
    let has_arguments = || kernel::read(format!("/proc/{pid}/cmdline"), 1).is_some_and(|bytes| !bytes.is_empty());
    Some(!process::is_forked_without_exec(&stat) && has_arguments())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(source: &str) -> Option<(String, String)> {
        let mounts =
            format!("1 0 0:1 / / ro - overlay overlay rw\n2 1 8:1 {source} /tmp/last rw - ext4 /dev/sda1 rw\n");
        Container::from_mounts(mounts.as_bytes()).map(|container| (container.pod_uid, container.name))
    }

    #[test]
    fn the_name_is_read_wherever_the_kubelet_keeps_its_files() {
        for directory in ["", "/var/lib/kubelet", "/my\\040disk/k0s/kubelet"] {
            let source = format!("{directory}/pods/4f-2a/containers/package-runtime/9c1e77d0");
            assert_eq!(found(&source), Some(("4f-2a".into(), "package-runtime".into())));
        }
    }

    #[test]
    fn other_mounts_name_no_container() {
        for source in [
            "/var/lib/kubelet/pods/4f-2a/etc-hosts",
            "/var/lib/kubelet/pods/4f-2a/volumes/kubernetes.io~empty-dir/state",
            "/var/lib/docker/containers/9c1e77d0/hosts",
            "/pods/4f-2a/containers/a\\012b/9c1e77d0",
        ] {
            assert_eq!(found(source), None, "{source}");
        }
    }
}
