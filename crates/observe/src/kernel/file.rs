//! Bounded reads of small kernel files.

use rustix::fs::{CWD, Mode, OFlags, openat};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

pub(super) fn open_in(directory: BorrowedFd<'_>, path: &Path) -> Option<OwnedFd> {
    openat(directory, path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()
}

/// Reads without asking for the size first, which these files do not know anyway.
pub(super) fn read_open(file: BorrowedFd<'_>, max_bytes: usize) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    let mut chunk = [0; 4096];
    while content.len() < max_bytes {
        let room = chunk.len().min(max_bytes - content.len());
        match rustix::io::read(file, &mut chunk[..room]).ok()? {
            0 => break,
            length => content.extend_from_slice(&chunk[..length]),
        }
    }
    Some(content)
}

/// The first `max_bytes` of a file.
pub fn read(path: impl AsRef<Path>, max_bytes: usize) -> Option<Vec<u8>> {
    read_open(open_in(CWD, path.as_ref())?.as_fd(), max_bytes)
}

/// A small file as text. Bytes that are not UTF-8, as in a process's name, are replaced.
pub fn read_text(path: impl AsRef<Path>) -> Option<String> {
    read(path, 64 * 1024).map(lossy)
}

pub(super) fn lossy(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The number after `key` in a file of `key value` or `Key: value kB` lines.
pub fn field(text: &str, key: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix([' ', ':']))?;
    let mut words = value.split_ascii_whitespace();
    let number: u64 = words.next()?.parse().ok()?;
    if words.next() == Some("kB") { number.checked_mul(1024) } else { Some(number) }
}

/// A file that is read again and again. Opening it each time would cost more than reading it.
#[derive(Debug)]
pub(crate) struct KeptFile(pub OwnedFd);

impl KeptFile {
    pub fn open(path: &Path) -> Option<KeptFile> {
        open_in(CWD, path).map(KeptFile)
    }

    /// The kernel gives such a file whole in one read, if there is room for it.
    pub fn text(&self) -> Option<String> {
        let mut content = [std::mem::MaybeUninit::uninit(); 8192];
        let (content, _) = rustix::io::pread(&self.0, &mut content, 0).ok()?;
        Some(String::from_utf8_lossy(content).into_owned())
    }
}
