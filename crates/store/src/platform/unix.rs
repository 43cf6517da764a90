//! Files on Linux and macOS.

use std::fs::{DirBuilder, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(crate) const NULL_DEVICE: &str = "/dev/null";

/// Makes a directory and its parents, private to this user.
pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(crate) fn with_mode(options: &mut OpenOptions, mode: u32) -> &mut OpenOptions {
    options.mode(mode)
}

/// The path may name a FIFO that has no reader, or a terminal.
pub(crate) fn without_waiting(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY)
}

pub(crate) fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.ino() == other.ino()
}

/// The paths as they are: the shell has expanded their wildcards.
pub fn expand_wildcards(paths: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    Ok(paths.to_vec())
}
