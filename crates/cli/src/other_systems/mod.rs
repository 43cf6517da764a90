//! The program on macOS and Windows: the commands that only read files, and a refusal for the others.

pub mod output_file;

use crate::cli::run::OUR_FAILURE;
use crate::cli::{self, Cli, Command};
use crate::{UNUSABLE, console, explain, generate, inject, log, size};
use clap::CommandFactory;
use std::ffi::OsString;
use std::io::Write;

/// As on Linux. Windows gives the main thread 1 MiB, and the readers of nested input recurse.
const STACK_BYTES: usize = 8 << 20;

pub fn main() {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    std::process::exit(match thread.spawn(|| main_with(&std::env::args_os().collect::<Vec<_>>())) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(error) => console::fail(&format!("cannot start a thread: {error}"), UNUSABLE),
    })
}

fn main_with(arguments: &[OsString]) -> i32 {
    log::wanted().iter().for_each(|level| log::start(level));
    // A refusal comes before parsing, so that nobody corrects the arguments of a command that cannot run.
    if cli::run_arguments(arguments).is_some() {
        return console::fail(&refusal("run"), OUR_FAILURE);
    }
    let parser = Cli::command().mut_subcommands(marked);
    let name = arguments.get(1).and_then(|word| word.to_str()).unwrap_or_default();
    if name == "generate" {
        return generate::main(&arguments[1..]);
    }
    if parser.find_subcommand(name).is_some_and(needs_linux) {
        return console::fail(&refusal(name), UNUSABLE);
    }
    let done = match cli::parse::<Cli>(parser, arguments).map(|cli| cli.command) {
        Ok(Command::Explain(arguments)) => explain::main(&arguments),
        Ok(Command::Size(arguments)) => size::main(&arguments),
        Ok(Command::Inject(arguments)) => inject::main(&arguments),
        Ok(_) => Err(refusal(name)),
        Err(error) => return console::usage(&error, UNUSABLE),
    };
    done.map_or_else(|message| console::fail(&message, UNUSABLE), |()| 0)
}

fn needs_linux(command: &clap::Command) -> bool {
    !matches!(command.get_name(), "explain" | "size" | "inject")
}

fn refusal(command: &str) -> String {
    format!("`{command}` needs Linux. What works here: `explain`, `size`, `inject` and `kubectl whykilled`")
}

fn marked(command: clap::Command) -> clap::Command {
    match command.get_about().filter(|_| needs_linux(&command)).map(|about| format!("(Linux only) {about}")) {
        Some(about) => command.about(about),
        None => command,
    }
}

/// A Windows console must be told to read colour codes. Any other stream gets the bytes as they are.
pub fn stdout() -> impl Write {
    anstream::AutoStream::always(std::io::stdout().lock())
}
