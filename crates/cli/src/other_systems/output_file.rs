//! Writing the files that the user named.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// What two names of one file have in common. Hard links differ, but [`write`] leaves the other one as it is.
pub fn identity(path: &Path, _: &fs::Metadata) -> impl Eq + use<> {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Writes a page. A regular file is replaced atomically; a device or a pipe is written in place.
pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    // Windows has no such files, and a script that names them should work there too.
    match path.to_str() {
        Some("/dev/stdout") => return io::stdout().write_all(content).and_then(|()| io::stdout().flush()),
        Some("/dev/stderr") => return io::stderr().write_all(content),
        _ => {}
    }
    // On macOS, /dev/fd/3 passes for the file behind it. On Windows, the whole path of NUL is \\.\NUL.
    let is_device = path.starts_with("/dev") || std::path::absolute(path)?.to_string_lossy().starts_with(r"\\.\");
    // A link stays a link.
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let existing = target.symlink_metadata().ok();
    // Windows cannot replace a read-only file, and would leave the read-only new one behind.
    if is_device || existing.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
        return fs::write(path, content);
    }
    let replaced = whykilled_store::replace(&target, 0o666, |file| {
        existing.iter().try_for_each(|old| file.set_permissions(old.permissions()))?;
        file.write_all(content)
    });
    match replaced {
        // The folder may not be changed, or on Windows another program has the file open.
        Err(error) if existing.is_some() && error.kind() == ErrorKind::PermissionDenied => fs::write(path, content),
        replaced => replaced.map(drop),
    }
}
