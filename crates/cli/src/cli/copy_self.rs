//! The arguments of `whykilled copy-self`.

use std::path::PathBuf;

/// Copy this program to PATH, for an init container that has no shell
#[derive(clap::Args)]
pub struct Arguments {
    /// The new file, or a directory to put `whykilled` in
    pub path: PathBuf,
}
