//! The command line: the one source of the help, the man pages and the completions.
//!
//! The arguments of the commands that need Linux are defined here, apart from their code. Every system needs them:
//! for the help, and for `inject`, which checks the options of `run` and `watch`.

pub mod copy_self;
pub mod doctor;
pub mod inspect;
pub mod recent;
pub mod run;
pub mod shim;
pub mod watch;

use clap::{Parser, Subcommand, ValueEnum};
use std::ffi::OsString;

/// Say why a process was killed: who died, which limit was hit, and what to change
#[derive(Parser)]
#[command(
    name = "whykilled",
    version,
    after_help = "`whykilled -- COMMAND...` is short for `whykilled run -- COMMAND...`."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Run(run::Arguments),
    Explain(crate::explain::Arguments),
    Size(crate::size::Arguments),
    Watch(watch::Arguments),
    Shim(shim::Arguments),
    Inspect(inspect::Arguments),
    Recent(recent::Arguments),
    Inject(crate::inject::Arguments),
    Doctor(doctor::Arguments),
    CopySelf(copy_self::Arguments),
}

/// The format of what is printed.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    /// For people
    #[default]
    Text,
    /// One object on one line
    Json,
}

/// The arguments of `run`, if that is the command. It is found without building the other commands' parsers.
pub fn run_arguments(arguments: &[OsString]) -> Option<&[OsString]> {
    match arguments.get(1)?.to_str()? {
        "run" => Some(&arguments[2..]),
        "-h" | "--help" | "-V" | "--version" => None,
        first => first.starts_with("--").then(|| &arguments[1..]),
    }
}

/// Parses `arguments`, the first of which is the program's name. `command` is that of `P`, maybe with other help.
pub fn parse<P: Parser>(command: clap::Command, arguments: &[OsString]) -> Result<P, clap::Error> {
    P::from_arg_matches(&without_empty_variables(command).try_get_matches_from(arguments)?)
}

/// Parses `arguments`, but does not put the values in their fields.
pub fn matches<P: Parser>(arguments: &[OsString]) -> Result<clap::ArgMatches, clap::Error> {
    without_empty_variables(P::command()).try_get_matches_from(arguments)
}

/// A template often sets a variable to nothing, and means that it is not set.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty =
        |argument: &clap::Arg| argument.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    command
        .mut_args(|argument| if is_empty(&argument) { argument.env(None) } else { argument.hide_env_values(true) })
        .mut_subcommands(without_empty_variables)
}
