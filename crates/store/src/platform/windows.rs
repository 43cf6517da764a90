//! Files on Windows. They have no modes: a new one inherits the access rights of its folder.

use std::fs::{Metadata, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

pub(crate) const NULL_DEVICE: &str = "NUL";

pub(crate) fn create_private_dir(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

pub(crate) fn with_mode(options: &mut OpenOptions, _: u32) -> &mut OpenOptions {
    options
}

/// Opening a pipe never waits here.
pub(crate) fn without_waiting(options: &mut OpenOptions) -> &mut OpenOptions {
    options
}

/// std gives no file number here. A checkpoint that replaces another was written later.
pub(crate) fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.modified().ok() == other.modified().ok()
}

/// Expands `*` and `?`, which cmd and PowerShell leave to the program. The error is a sentence for the user.
pub fn expand_wildcards(paths: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
    let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
    let expand = |path: &PathBuf| {
        // No name holds either sign, but a path that begins with `\\?\` or an address may.
        let is_pattern = |text: &&str| text.trim_start_matches(r"\\?\").contains(['*', '?']) && !text.contains("://");
        let Some(pattern) = path.to_str().filter(is_pattern) else { return Ok(vec![path.clone()]) };
        // A bracket is an ordinary letter of a name.
        let matches = glob::glob_with(&pattern.replace('[', "[[]"), options).into_iter().flatten();
        let found = matches.collect::<Result<Vec<PathBuf>, _>>();
        let found = found.map_err(|error| format!("cannot read {}: {}", error.path().display(), error.error()))?;
        if found.is_empty() { Err(format!("no file matches {pattern}")) } else { Ok(found) }
    };
    Ok(paths.iter().map(expand).collect::<Result<Vec<_>, _>>()?.concat())
}
