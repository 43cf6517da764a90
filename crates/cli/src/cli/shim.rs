//! The arguments of `whykilled shim`. Those of `run` are checked at once, and kept as words for when the shim runs.

use super::run;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, Error, FromArgMatches};
use std::path::PathBuf;

/// Make a stand-in that runs a program, such as pip or a Terraform provider, under whykilled
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Arguments {
    /// The real program: a path, or a name that the shim looks for on PATH each time
    #[arg(required = true, value_name = "PROGRAM")]
    pub programs: Vec<PathBuf>,
    /// The stand-in to write. A folder, or a path that ends in /, gets one for each PROGRAM
    #[arg(long, value_name = "PATH")]
    pub out: PathBuf,
    #[command(flatten)]
    pub options: RunOptions,
}

/// The options of `run` that were given as flags. A variable counts when the shim runs, not when it is made.
pub struct RunOptions(pub Vec<String>);

impl Args for RunOptions {
    fn augment_args(command: Command) -> Command {
        let options = run::Flags::augment_args(Command::new("run"));
        command.args(options.get_arguments().map(|option| option.clone().env(None).help_heading("Options of run")))
    }

    fn augment_args_for_update(command: Command) -> Command {
        RunOptions::augment_args(command)
    }
}

impl FromArgMatches for RunOptions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<RunOptions, Error> {
        let options = run::Flags::augment_args(Command::new("run"));
        let is_given = |option: &&Arg| matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine);
        let words = options.get_arguments().filter(is_given).map(|option| word_for(option, matches));
        Ok(RunOptions(words.collect::<Result<Vec<String>, Error>>()?))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        RunOptions::from_arg_matches(matches).map(|options| *self = options)
    }
}

fn word_for(option: &Arg, matches: &ArgMatches) -> Result<String, Error> {
    let (id, flag) = (option.get_id().as_str(), format!("--{}", option.get_long().unwrap_or_default()));
    let value = match matches.try_get_one::<PathBuf>(id) {
        _ if !option.get_action().takes_values() => return Ok(flag),
        // The shim may be started from any directory.
        Ok(Some(path)) => std::path::absolute(path)?.into_os_string(),
        _ => matches.get_raw(id).into_iter().flatten().last().unwrap_or_default().to_owned(),
    };
    let not_text = || Error::raw(ErrorKind::InvalidUtf8, format!("a shim cannot store {flag}: it is not UTF-8\n"));
    Ok(format!("{flag}={}", value.to_str().ok_or_else(not_text)?))
}
