//! Heap profiles in a state dir. They have a folder of their own, which readers of reports pass over.

use crate::{platform, replace};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const ENDING: &str = ".heap.pb.gz";
const KEPT_FILES: usize = 8;
/// A state dir in memory counts against the sidecar's own small limit.
const KEPT_BYTES: u64 = 8 << 20;

/// Writes or replaces the profile of this name, removes the oldest ones, and returns its whole path.
pub fn write_profile(state_dir: &Path, name: &str, profile: &[u8]) -> io::Result<PathBuf> {
    let folder = std::path::absolute(state_dir)?.join("profiles");
    platform::create_private_dir(&folder)?;
    let path = folder.join(format!("{name}{ENDING}"));
    replace(&path, 0o600, |file| file.write_all(profile))?;

    let others = fs::read_dir(&folder)?.flatten().map(|entry| entry.path());
    let others = others.filter(|other| *other != path && other.to_string_lossy().ends_with(ENDING));
    let with_age = |other: PathBuf| {
        let file = fs::symlink_metadata(&other).ok()?;
        Some((file.modified().ok()?, other, file.len()))
    };
    let mut others: Vec<_> = others.filter_map(with_age).collect();
    others.sort();
    let mut bytes = profile.len() as u64;
    for (newer, (_, other, length)) in others.iter().rev().enumerate() {
        bytes = bytes.saturating_add(*length);
        if newer + 1 >= KEPT_FILES || bytes > KEPT_BYTES {
            let _ = fs::remove_file(other);
        }
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_are_kept_by_count_and_by_size_and_other_files_are_left() {
        let state = tempfile::tempdir().unwrap();
        let count = || fs::read_dir(state.path().join("profiles")).unwrap().count();
        let paths: Vec<PathBuf> =
            (10..22).map(|name| write_profile(state.path(), &name.to_string(), b"x").unwrap()).collect();
        assert!(count() == KEPT_FILES && !paths[3].exists() && paths[4].exists());
        let notes = paths[0].with_file_name("notes.txt");
        fs::write(&notes, "mine").unwrap();
        for name in ["a", "b", "c"] {
            write_profile(state.path(), name, &vec![0; 3 << 20]).unwrap();
        }
        assert!(count() == 3 && notes.exists());
    }
}
