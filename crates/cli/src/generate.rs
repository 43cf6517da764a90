//! `whykilled generate DIR`: the man pages and the shell completions, for a release.
//!
//! It is not among the commands of [`Cli`], since completions offer even a hidden one.

use crate::cli::{self, Cli};
use crate::{UNUSABLE, console};
use clap::CommandFactory;
use clap_complete::Shell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Write the man pages and the shell completions into a directory
#[derive(clap::Parser)]
#[command(bin_name = "whykilled generate")]
struct Arguments {
    directory: PathBuf,
}

/// `words` begin with `generate`.
pub fn main(words: &[OsString]) -> i32 {
    match cli::parse(Arguments::command(), words) {
        Ok(Arguments { directory }) => write(&directory).map_or_else(
            |error| console::fail(&format!("cannot write to {}: {error}", directory.display()), UNUSABLE),
            |()| 0,
        ),
        Err(error) => console::usage(&error, UNUSABLE),
    }
}

fn write(directory: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(directory)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Cli::command(), "whykilled", directory)?;
    }
    clap_mangen::generate_to(Cli::command(), directory)
}
