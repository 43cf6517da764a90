//! `/proc/PID/mountinfo`. The procfs crate leaves `\040` escaped, and fails on a path that is not UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

/// One line of `mountinfo`.
pub struct MountEntry<'a> {
    root: &'a [u8],
    mount_point: &'a [u8],
    /// The file system's type.
    pub kind: &'a [u8],
    /// The options of the file system itself. For cgroup version 1 they name its controllers.
    pub options: &'a [u8],
}

impl MountEntry<'_> {
    /// The directory of the file system that is mounted.
    pub fn root(&self) -> PathBuf {
        unescape(self.root)
    }

    /// Where it is mounted.
    pub fn mount_point(&self) -> PathBuf {
        unescape(self.mount_point)
    }
}

/// The mounts in `mountinfo`. A later one hides an earlier one at the same place.
pub fn mounts(mountinfo: &[u8]) -> impl DoubleEndedIterator<Item = MountEntry<'_>> {
    mountinfo.split(|byte| *byte == b'\n').filter_map(|line| {
        let mut fields = line.split(|byte| *byte == b' ');
        let (root, mount_point) = (fields.nth(3)?, fields.next()?);
        fields.find(|field| *field == b"-")?;
        Some(MountEntry { root, mount_point, kind: fields.next()?, options: fields.nth(1)? })
    })
}

fn unescape(mut escaped: &[u8]) -> PathBuf {
    let mut path = Vec::with_capacity(escaped.len());
    while let Some((first, rest)) = escaped.split_first() {
        let octal = || u8::from_str_radix(std::str::from_utf8(rest.get(..3)?).ok()?, 8).ok();
        let decoded = (*first == b'\\').then(octal).flatten();
        path.push(decoded.unwrap_or(*first));
        escaped = if decoded.is_some() { &rest[3..] } else { rest };
    }
    OsString::from_vec(path).into()
}
