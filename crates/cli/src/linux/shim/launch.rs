//! What a shim does when it is started: find the real program, and run it as `whykilled run` would.

use super::{Shim, is_name, real_program_on_path};
use crate::cli::run::{Arguments, OUR_FAILURE};
use crate::console;
use crate::platform::run;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use whykilled_diagnosis::tools::is_terraform_provider;

const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;
/// A program that has run itself this often, in one place and with the same arguments, will not stop.
const MOST_REPEATS: usize = 8;

impl Shim {
    /// Runs the real program. Every word after the first is its own.
    pub fn run(self, words: Vec<OsString>) -> i32 {
        let (name, real) = (self.program.display(), self.real_program());
        let is_plugin = self.state_dir.is_some() || self.is_started_as_plugin(words.first());
        let state_dir = self.state_dir.iter().flat_map(|path| ["--state-dir".into(), path.into()]);
        let options = self.options.iter().map(OsString::from).chain(state_dir);
        let command = ["--".into(), real.as_ref().unwrap_or(&self.program).into()];
        let all: Vec<OsString> = options.chain(command).chain(words.into_iter().skip(1)).collect();
        let arguments = match Arguments::from_words(&all) {
            Ok(arguments) => arguments.under_shim(&self.options, is_plugin),
            Err(error) => return console::usage(&error, OUR_FAILURE),
        };
        match real {
            None => run::refuse(&arguments, &format!("{name} is not on PATH, apart from its shim"), NOT_FOUND),
            Some(real) if is_in_loop() => {
                let remedy = format!("make the shim with the full path of the real {name}");
                run::refuse(
                    &arguments,
                    &format!("{} keeps running its own shim: {remedy}", real.display()),
                    CANNOT_EXECUTE,
                )
            }
            Some(_) => run::supervise(arguments),
        }
    }

    /// An operator may give its children a `PATH` of its own, or none.
    fn real_program(&self) -> Option<PathBuf> {
        if !is_name(&self.program) {
            return Some(self.program.clone());
        }
        let as_before = || self.found_at.clone().filter(|path| Shim::of(path).is_none());
        let without_path = std::env::var_os("PATH").is_none().then(as_before).flatten();
        without_path.or_else(|| real_program_on_path(&self.program)).or_else(as_before)
    }

    fn is_started_as_plugin(&self, own_name: Option<&OsString>) -> bool {
        let names = [Some(self.program.as_path()), own_name.map(Path::new)].into_iter().flatten();
        let is_plugins = |name: &str| is_terraform_provider(name) || name.starts_with("pulumi-resource-");
        // A provider passes this variable on to the tools that it runs, and those are found on PATH.
        let has_cookie = !is_name(&self.program) && std::env::var_os("TF_PLUGIN_MAGIC_COOKIE").is_some();
        has_cookie || names.filter_map(|name| name.file_name()?.to_str()).any(is_plugins)
    }
}

/// The next program on `PATH` may be a stand-in too, such as pyenv's, which finds us again.
fn is_in_loop() -> bool {
    let file = |pid: u32, name: &str| {
        std::fs::metadata(format!("/proc/{pid}/{name}")).ok().map(|file| (file.dev(), file.ino()))
    };
    let arguments = |pid: u32| std::fs::read(format!("/proc/{pid}/cmdline")).ok();
    let own = std::process::id();
    let program = file(own, "exe");
    let is_repeat = |pid: &u32| {
        file(*pid, "exe") == program && file(*pid, "cwd") == file(own, "cwd") && arguments(*pid) == arguments(own)
    };
    whykilled_observe::kernel::own_ancestors().filter(is_repeat).count() >= MOST_REPEATS
}
