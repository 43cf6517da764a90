//! Keeps a wrapper inside another from writing the outer one's files.
//!
//! The environment reaches the command unchanged, so `WHYKILLED_REPORT` reaches an inner wrapper too, and
//! no variable can warn it. Instead a wrapper holds an abstract socket named after its pid and the file,
//! and an inner one looks for such a socket of each of its ancestors.

use std::os::fd::RawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::{Path, PathBuf};

/// A file that this wrapper will write. The reservation lasts until it is dropped.
pub(super) struct ReservedFile {
    pub path: PathBuf,
    /// The inherited descriptor that the path names, if it does.
    pub descriptor: Option<RawFd>,
    _sockets: Vec<UnixDatagram>,
}

impl ReservedFile {
    /// `None` if a wrapper around this one has reserved the file. `variable` is the option's environment variable.
    pub fn reserve(path: &Path, variable: &str) -> Option<ReservedFile> {
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let real_directory = absolute.parent().and_then(|directory| directory.canonicalize().ok());
        let mut names = vec![
            real_directory.zip(absolute.file_name()).map_or(absolute.clone(), |(directory, name)| directory.join(name)),
        ];
        // An inherited relative path is the outer wrapper's too, although it means another file after a `cd`.
        if path.is_relative() && std::env::var_os(variable).is_some_and(|value| value == path.as_os_str()) {
            names.push(path.to_owned());
        }
        let is_held = |pid: u32, name: &Path| {
            address(pid, name)
                .is_some_and(|address| UnixDatagram::unbound().is_ok_and(|probe| probe.connect_addr(&address).is_ok()))
        };
        if whykilled_observe::kernel::own_ancestors().any(|pid| names.iter().any(|name| is_held(pid, name))) {
            return None;
        }
        let sockets = names.iter().filter_map(|name| UnixDatagram::bind_addr(&address(std::process::id(), name)?).ok());
        Some(ReservedFile {
            descriptor: crate::platform::output_file::descriptor_behind(&absolute),
            path: absolute,
            _sockets: sockets.collect(),
        })
    }
}

fn address(pid: u32, name: &Path) -> Option<SocketAddr> {
    // FNV-1a. The two wrappers may be different releases, and std's hash can change from one Rust to the next.
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let hash = name.as_os_str().as_encoded_bytes().iter().fold(0xcbf2_9ce4_8422_2325, mix);
    SocketAddr::from_abstract_name(format!("whykilled/{pid}/{hash:x}")).ok()
}
