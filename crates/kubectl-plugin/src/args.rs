//! The command line. Help, the man pages and the completions all come from here.

use crate::cluster_flags::ClusterFlags;
use crate::{follow, pod, pods, wait};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use std::path::{Path, PathBuf};

const NAME: &str = "kubectl-whykilled";

/// Says what is dying in a cluster and why, and what holds up a rollout. It only reads.
#[derive(Parser)]
#[command(name = NAME, bin_name = "kubectl whykilled", version, arg_required_else_help = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) cluster: ClusterFlags,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    Pods(pods::Pods),
    Pod(pod::Pod),
    Wait(wait::Wait),
    Follow(follow::Follow),
    /// Write the man pages and the shell completions into a directory
    #[command(hide = true)]
    Generate {
        directory: PathBuf,
    },
}

pub(crate) fn generate(directory: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(directory)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Arguments::command(), NAME, directory)?;
    }
    // clap_complete spells a name with a hyphen in two ways, and bash would then complete nothing after a command.
    let bash = directory.join(format!("{NAME}.bash"));
    std::fs::write(&bash, std::fs::read_to_string(&bash)?.replace("kubectl__subcmd__whykilled", "kubectl__whykilled"))?;
    clap_mangen::generate_to(Arguments::command(), directory)
}
