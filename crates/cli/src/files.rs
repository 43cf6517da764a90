//! Writing the files that the user named.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Replaces `path` in one step with what `fill` writes, so that a reader never sees half of it.
pub fn replace(path: &Path, mode: u32, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let directory = path.parent().filter(|_| path.file_name().is_some()).ok_or(io::ErrorKind::IsADirectory)?;
    // `make_in` leaves the error as it is, and callers need its number.
    let create = |temporary: &Path| File::options().write(true).create_new(true).mode(mode).open(temporary);
    let mut file = tempfile::Builder::new().prefix(".whykilled-").suffix(".tmp").make_in(directory, create)?;
    fill(file.as_file_mut())?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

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

fn descriptor_of(path: &Path) -> Option<&str> {
    ["/proc/self/fd", "/dev/fd"].iter().find_map(|directory| path.strip_prefix(directory).ok())?.to_str()
}

/// Writes a report or a page. A regular file is replaced atomically; a device, a FIFO or a descriptor is written in place.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = follow_links(path);
    let existing = fs::metadata(&path).ok();
    let descriptor = descriptor_of(&path);
    if descriptor.is_none() && existing.as_ref().is_none_or(fs::Metadata::is_file) {
        let replaced = replace(&path, 0o666, |file| {
            existing
                .iter()
                .try_for_each(|old| file.set_permissions(fs::Permissions::from_mode(old.permissions().mode())))?;
            file.write_all(content)
        });
        // A file that is itself a mount, or in a directory that we may not change, can still be written.
        let only_in_place = |error: &io::Error| {
            existing.is_some() && matches!(error.raw_os_error(), Some(libc::EBUSY | libc::EACCES | libc::EROFS))
        };
        return if replaced.as_ref().is_err_and(only_in_place) { fs::write(&path, content) } else { replaced };
    }
    let mut file = match descriptor {
        // Opening these again would fail for a socket, and start over in a file.
        Some("1") => File::from(io::stdout().as_fd().try_clone_to_owned()?),
        Some("2") => File::from(io::stderr().as_fd().try_clone_to_owned()?),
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
