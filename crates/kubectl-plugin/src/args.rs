//! The command line. Help, the man pages and the completions all come from here.

use crate::cluster_flags::ClusterFlags;
use crate::{pod, pods};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use std::path::{Path, PathBuf};
use std::time::Duration;
use whykilled_diagnosis::units::parse_duration;

const NAME: &str = "kubectl-whykilled";

/// Says why a pod died, and what holds up a rollout. It only reads.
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
    /// Wait for rollouts, and say each problem as soon as it shows
    #[command(after_help = "Exit status: 0 ready; 1 failed; 124 timed out; 2 unusable arguments or no access.")]
    Wait {
        /// A deployment, statefulset, daemonset, job or pod, as in deploy/web
        #[arg(value_name = "KIND/NAME", required = true)]
        targets: Vec<String>,
        /// How long to wait; 0 looks once
        #[arg(long, value_name = "D", default_value = "10m", value_parser = parse_duration)]
        timeout: Duration,
        /// Fail once a container is down after this many restarts
        #[arg(long, value_name = "N", default_value_t = 3)]
        max_restarts: u32,
        /// Print the final reports on stdout, one JSON report a line
        #[arg(long)]
        json: bool,
    },
    /// Write the man pages and the shell completions into a directory
    #[command(hide = true)]
    Generate {
        directory: PathBuf,
    },
}

/// kubectl also takes `deployment web db` for `deployment/web deployment/db`.
pub(crate) fn with_kinds(words: Vec<String>) -> Vec<String> {
    match words.split_first() {
        Some((kind, names)) if !names.is_empty() && !words.iter().any(|word| word.contains('/')) => {
            names.iter().map(|name| format!("{kind}/{name}")).collect()
        }
        _ => words,
    }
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
