//! The file in which a step of GitHub Actions leaves its summary.

use crate::platform::{NULL_DEVICE, without_waiting};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use whykilled_diagnosis::Report;
use whykilled_diagnosis::render::github;

/// The variable that names the file.
pub const VARIABLE: &str = "GITHUB_STEP_SUMMARY";
/// The runner drops the whole summary of a step once it is larger, and that would lose what others wrote.
const MOST_BYTES: u64 = 1 << 20;

/// `None` outside GitHub Actions. A step that has no such file, as in a container that it started, gets `/dev/null`.
pub fn path() -> Option<PathBuf> {
    std::env::var_os("GITHUB_ACTIONS").filter(|value| value == "true")?;
    Some(std::env::var_os(VARIABLE).filter(|path| !path.is_empty()).unwrap_or(NULL_DEVICE.into()).into())
}

/// Adds a report to the summary. The error is a sentence for the user.
pub fn append(path: &Path, report: &Report) -> Result<(), String> {
    let markdown = github::step_summary(report);
    let append = || {
        let mut file = without_waiting(File::options().append(true).create(true)).open(path)?;
        // A device on Windows has no metadata.
        if file.metadata().map_or(0, |file| file.len()) + markdown.len() as u64 > MOST_BYTES {
            return Err(io::Error::other("it would pass GitHub's limit of 1 MiB"));
        }
        file.write_all(markdown.as_bytes())
    };
    append().map_err(|error| format!("cannot add to the step summary {}: {error}", path.display()))
}
