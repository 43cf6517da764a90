//! The `whykilled` command.
#![cfg_attr(not(test), no_main)]

mod cli;
mod console;
mod copy_self;
mod doctor;
mod explain;
mod generate;
mod inject;
mod inspect;
mod log;
mod output_file;
mod recent;
mod run;
mod shim;
mod size;
mod watch;

use cli::Command;
use std::ffi::OsString;

whykilled_runner::entry_point!(main_with);

/// The exit status for input or arguments that cannot be used, in every command but `run`.
const UNUSABLE: i32 = 2;

fn main_with(arguments: Vec<OsString>) -> i32 {
    log::start();
    if let Some(shim) = shim::Shim::of_this_program() {
        return shim.run(arguments);
    }
    if let Some(run_arguments) = cli::run_arguments(&arguments) {
        return run::main(run_arguments);
    }
    // From here on a closed stdout is an error value, as in any Rust program.
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::Signal::SIGPIPE).thread_block();
    if arguments.get(1).is_some_and(|word| word == "generate") {
        return generate::main(&arguments[1..]);
    }
    let command = match cli::parse::<cli::Cli>(&arguments) {
        Ok(cli) => cli.command,
        Err(error) => {
            let status = console::usage(&error, UNUSABLE);
            if error.kind() == clap::error::ErrorKind::InvalidSubcommand {
                console::warn("to run a command, put -- before it: whykilled -- COMMAND...");
            }
            return status;
        }
    };
    let done = match command {
        Command::Run(arguments) => return run::supervise(arguments),
        Command::Explain(arguments) => explain::main(&arguments),
        Command::Size(arguments) => size::main(&arguments),
        Command::Watch(arguments) => watch::main(arguments),
        Command::Shim(arguments) => shim::main(&arguments),
        Command::Inspect(arguments) => inspect::main(&arguments),
        Command::Recent(arguments) => recent::main(&arguments),
        Command::Inject(arguments) => inject::main(&arguments),
        Command::Doctor(arguments) => doctor::main(&arguments),
        Command::CopySelf(arguments) => copy_self::main(&arguments),
    };
    done.map_or_else(|message| console::fail(&message, UNUSABLE), |()| 0)
}
