//! Writing the files that the user named.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where the symbolic links at `path` lead, short of the descriptor links in `/proc`.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..32 {
        match fs::read_link(&path) {
            Ok(target) if descriptor_of(&path).is_none() => path = path.with_file_name("").join(target),
            _ => break,
        }
    }
    path
}

fn descriptor_of(path: &Path) -> Option<RawFd> {
    let by_pid = format!("/proc/{}/fd", std::process::id());
    let directories = ["/proc/self/fd", "/proc/thread-self/fd", "/dev/fd", &by_pid];
    directories.iter().find_map(|directory| path.strip_prefix(directory).ok())?.to_str()?.parse().ok()
}

/// The descriptor of ours that `path` names, as `/dev/stdout` and a shell's `>(...)` do.
pub fn descriptor_behind(path: &Path) -> Option<RawFd> {
    descriptor_of(&follow_links(path))
}

/// What two names of one file have in common.
pub fn identity(_: &Path, file: &fs::Metadata) -> impl Eq + use<> {
    (file.dev(), file.ino())
}

/// Writes a report or a page. A regular file is replaced atomically; a device, a FIFO or a descriptor is written in place.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = follow_links(path);
    let existing = fs::metadata(&path).ok();
    let descriptor = descriptor_of(&path);
    if descriptor.is_none() && existing.as_ref().is_none_or(fs::Metadata::is_file) {
        let replaced = whykilled_store::replace(&path, 0o666, |file| {
            existing
                .iter()
                .try_for_each(|old| file.set_permissions(fs::Permissions::from_mode(old.permissions().mode())))?;
            file.write_all(content)
        })
        .map(drop);
        // A file that is itself a mount, or in a directory that we may not change, can still be written.
        let only_in_place = |error: &io::Error| {
            existing.is_some() && matches!(error.raw_os_error(), Some(libc::EBUSY | libc::EACCES | libc::EROFS))
        };
        return if replaced.as_ref().is_err_and(only_in_place) { fs::write(&path, content) } else { replaced };
    }
    let mut file = match descriptor {
        // Opening these again would fail for a socket, and start over in a file.
        Some(libc::STDOUT_FILENO) => File::from(io::stdout().as_fd().try_clone_to_owned()?),
        Some(libc::STDERR_FILENO) => File::from(io::stderr().as_fd().try_clone_to_owned()?),
        _ => open_in_place(&path)?,
    };
    let mut rest = content;
    while !rest.is_empty() {
        wait_for_room(&file);
        match file.write(&rest[..rest.len().min(libc::PIPE_BUF)]) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(length) => rest = &rest[length..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A FIFO's reader gets a moment to turn up. Waiting for ever would lose the command's exit status.
fn open_in_place(path: &Path) -> io::Result<File> {
    for _ in 0..200 {
        match File::options().append(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path) {
            Err(error) if error.raw_os_error() == Some(libc::ENXIO) => std::thread::sleep(Duration::from_millis(10)),
            other => return other,
        }
    }
    Err(io::Error::other("nothing is reading it"))
}

fn wait_for_room(file: &File) {
    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
    let has_room = |timeout: PollTimeout| poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLOUT)], timeout) == Ok(1);
    if !has_room(PollTimeout::from(1000u16)) {
        whykilled_runner::allow_interruption();
        has_room(PollTimeout::NONE);
    }
}
