//! Replaces a file in one step, so that a reader never sees half of it.

use crate::platform::with_mode;
use std::fs::File;
use std::io;
use std::path::Path;

/// Replaces `path` with what `fill` writes, and returns the new file, still open.
pub fn replace(path: &Path, mode: u32, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<File> {
    replace_through(tempfile::Builder::new().prefix(".whykilled-").suffix(".tmp"), path, mode, fill)
}

/// The same, with the name of the temporary file chosen by `naming`.
pub(crate) fn replace_through(
    naming: &tempfile::Builder<'_, '_>,
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<File> {
    let directory = path.parent().filter(|_| path.file_name().is_some()).ok_or(io::ErrorKind::IsADirectory)?;
    // `make_in` leaves the error as it is, and callers need its number.
    let create = |temporary: &Path| with_mode(File::options().write(true).create_new(true), mode).open(temporary);
    let mut file = naming.make_in(directory, create)?;
    fill(file.as_file_mut())?;
    file.persist(path).map_err(|failure| failure.error)
}
