//! The program on Linux: its entry point, and the commands that work only here.

mod copy_self;
mod doctor;
mod inspect;
pub mod output_file;
mod recent;
mod run;
mod shim;
mod watch;

use crate::cli::{self, Cli, Command};
use crate::{UNUSABLE, console, explain, generate, inject, log, size};
use clap::CommandFactory;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::ffi::OsString;
use std::io::Write;

whykilled_runner::entry_point!(main_with);

fn main_with(arguments: Vec<OsString>) -> i32 {
    start_log();
    if let Some(shim) = shim::Shim::of_this_program() {
        return shim.run(arguments);
    }
    if let Some(run_arguments) = cli::run_arguments(&arguments) {
        return run::main(run_arguments);
    }
    // From here on a closed stdout is an error value, as in any Rust program.
    let _ = SigSet::from(Signal::SIGPIPE).thread_block();
    if arguments.get(1).is_some_and(|word| word == "generate") {
        return generate::main(&arguments[1..]);
    }
    let command = match cli::parse::<Cli>(Cli::command(), &arguments) {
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

fn start_log() {
    let Some(level) = log::wanted() else { return };
    // The wrapper has not blocked SIGPIPE yet, and a stderr with no reader must not end it.
    let broken_pipe = SigSet::from(Signal::SIGPIPE);
    let mask = broken_pipe.thread_swap_mask(SigmaskHow::SIG_BLOCK);
    log::start(&level);
    let _ = SignalFd::with_flags(&broken_pipe, SfdFlags::SFD_NONBLOCK).and_then(|pending| pending.read_signal());
    let _ = mask.and_then(|mask| mask.thread_set_mask());
}

pub fn stdout() -> impl Write {
    std::io::stdout().lock()
}
