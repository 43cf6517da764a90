//! `whykilled copy-self`: puts this binary on a volume, from an image that has no `cp`.

use crate::cli::copy_self::Arguments;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub fn main(arguments: &Arguments) -> Result<(), String> {
    let path = if arguments.path.is_dir() { arguments.path.join("whykilled") } else { arguments.path.clone() };
    copy_to(&path, b"").map_err(|error| format!("cannot copy whykilled to {}: {error}", path.display()))
}

/// Writes this program, and `trailer` after it. Anyone may run the copy: the next container may have another user.
pub fn copy_to(path: &Path, trailer: &[u8]) -> io::Result<()> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists and is not a regular file"));
    }
    let mut program = File::open("/proc/self/exe")?;
    whykilled_store::replace(path, 0o755, |copy| {
        io::copy(&mut program, copy)?;
        copy.write_all(trailer)?;
        copy.set_permissions(Permissions::from_mode(0o755))
    })
    .map(drop)
}
