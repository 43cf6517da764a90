//! `whykilled shim`: a stand-in that runs a Terraform provider under whykilled.
//!
//! A shim is a copy of this program with a trailer: its settings as JSON, their length as eight decimal
//! digits, and [`MARK`]. So it needs no shell, and no other file of ours.

use crate::{console, copy_self, run};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

const MARK: &[u8] = b"\nwhykilled shim 1\n";
const LENGTH_DIGITS: usize = 8;

/// Make a stand-in that runs a Terraform provider under whykilled
#[derive(clap::Args)]
pub struct Arguments {
    /// The real provider
    plugin: PathBuf,
    /// Where to write the stand-in. For dev_overrides, name it terraform-provider-NAME
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
    /// Where its reports go, since Terraform hides a plugin's stderr
    #[arg(long, value_name = "DIR")]
    state_dir: PathBuf,
}

/// The settings in a shim's trailer.
#[derive(Serialize, Deserialize)]
pub struct Shim {
    plugin: PathBuf,
    state_dir: PathBuf,
}

impl Shim {
    /// The settings of this program, if it is a shim.
    pub fn of_this_program() -> Option<Shim> {
        Shim::of(Path::new("/proc/self/exe"))
    }

    fn of(path: &Path) -> Option<Shim> {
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

    /// Runs the provider. Options come from the `WHYKILLED_*` variables, since every argument is the provider's.
    pub fn run(self, arguments: impl Iterator<Item = OsString>) -> i32 {
        let words: Vec<OsString> = ["--".into(), self.plugin.into()].into_iter().chain(arguments).collect();
        match run::Arguments::from_words(&words) {
            Ok(arguments) => run::supervise(arguments.for_plugin(self.state_dir)),
            Err(error) => console::usage(&error, run::OUR_FAILURE),
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<(), String> {
    // Terraform starts a plugin from the module's directory.
    let absolute = |path: &Path| std::path::absolute(path).map_err(|error| format!("{}: {error}", path.display()));
    let shim = Shim { plugin: absolute(&arguments.plugin)?, state_dir: absolute(&arguments.state_dir)? };
    let (plugin, out) = (shim.plugin.display(), arguments.out.display());
    let provider = shim.plugin.metadata().map_err(|error| format!("cannot use the provider {plugin}: {error}"))?;
    if !provider.is_file() || provider.permissions().mode() & 0o111 == 0 {
        return Err(format!("the provider {plugin} is not an executable file"));
    }
    if let Some(inner) = Shim::of(&shim.plugin) {
        return Err(format!("{plugin} is a shim itself: name the real provider, {}", inner.plugin.display()));
    }
    let is_shim = arguments.out.is_file() && Shim::of(&arguments.out).is_some();
    if arguments.out.symlink_metadata().is_ok() && !is_shim {
        return Err(format!("{out} exists and is not a shim, so it was left alone: choose another --out"));
    }
    let json = serde_json::to_string(&shim).map_err(|error| format!("cannot store the paths in a shim: {error}"))?;
    let trailer = [format!("{json}{:0LENGTH_DIGITS$}", json.len()).as_bytes(), MARK].concat();
    arguments
        .out
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| copy_self::copy_to(&arguments.out, &trailer))
        .map_err(|error| format!("cannot write the shim {out}: {error}"))
}
