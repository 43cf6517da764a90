//! A shim is a copy of this program with a trailer: its settings as JSON, their length as eight decimal
//! digits, and [`MARK`]. So it needs no shell, and no other file of ours.

use serde::{Deserialize, Serialize};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MARK: &[u8] = b"\nwhykilled shim 1\n";
const LENGTH_DIGITS: usize = 8;

/// The settings in a shim's trailer.
#[derive(Serialize, Deserialize)]
pub struct Shim {
    /// The real program: an absolute path, or a name to look for on `PATH`.
    #[serde(rename = "plugin")]
    pub(super) program: PathBuf,
    /// Where that name was found when the shim was made.
    pub(super) found_at: Option<PathBuf>,
    /// The options of `run`, each as one word.
    #[serde(default)]
    pub(super) options: Vec<String>,
    /// Only a shim of the first release has this, in place of `options`. It is always a plugin's.
    #[serde(skip_serializing)]
    pub(super) state_dir: Option<PathBuf>,
}

impl Shim {
    /// The settings of this program, if it is a shim.
    pub fn of_this_program() -> Option<Shim> {
        Shim::read(Path::new("/proc/self/exe"))
    }

    /// The settings of a file, if it is a shim.
    pub(super) fn of(path: &Path) -> Option<Shim> {
        // Opening a FIFO would wait for a writer.
        path.is_file().then(|| Shim::read(path))?
    }

    fn read(path: &Path) -> Option<Shim> {
        let file = File::open(path).ok()?;
        let mut end = [0; LENGTH_DIGITS + MARK.len()];
        let end_at = file.metadata().ok()?.len().checked_sub(end.len() as u64)?;
        file.read_exact_at(&mut end, end_at).ok()?;
        let length: usize = std::str::from_utf8(end.strip_suffix(MARK)?).ok()?.parse().ok()?;
        let start = end_at.checked_sub(length as u64)?;
        let mut json = vec![0; length];
        file.read_exact_at(&mut json, start).ok()?;
        serde_json::from_slice(&json).ok()
    }

    pub(super) fn to_trailer(&self) -> Result<Vec<u8>, String> {
        let json = serde_json::to_string(self).map_err(|error| format!("cannot store the paths in a shim: {error}"))?;
        Ok([format!("{json}{:0LENGTH_DIGITS$}", json.len()).as_bytes(), MARK].concat())
    }
}
