//! `whykilled run`: the wrapper.

mod arguments;
mod container_log;
mod reporter;
mod reserved_file;
mod when_to_speak;

pub use arguments::{check_options, default_termination_log};

use crate::cli::run::{Arguments, OUR_FAILURE};
use crate::console;
use reporter::RunReporter;
use std::ffi::OsString;
use std::io::Write;
use whykilled_runner::wrap;

pub fn main(words: &[OsString]) -> i32 {
    Arguments::from_words(words).map_or_else(|error| console::usage(&error, OUR_FAILURE), supervise)
}

pub fn supervise(arguments: Arguments) -> i32 {
    wrap(&arguments.command, &arguments.options(), &mut RunReporter::new(&arguments))
        .unwrap_or_else(|error| refuse(&arguments, &error.to_string(), OUR_FAILURE))
}

/// Says why the command is not run, and returns `status`.
pub fn refuse(arguments: &Arguments, message: &str, status: i32) -> i32 {
    let _ = std::io::stderr().write_all(RunReporter::new(arguments).error(message).as_bytes());
    status
}
