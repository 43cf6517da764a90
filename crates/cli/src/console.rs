//! Writing to the user. A reader that has gone, as after `| head`, is no error.

use crate::cli::LogFormat;
use std::io::{ErrorKind, Write};
use whykilled_diagnosis::render::Style;
use whykilled_diagnosis::text::Text;

/// Colour for a terminal, unless `NO_COLOR` or the like says otherwise.
pub fn style_of(stream: &impl anstream::stream::RawStream) -> Style {
    if anstream::AutoStream::choice(stream) == anstream::ColorChoice::Never { Style::Plain } else { Style::Colour }
}

/// Writes an answer to stdout.
pub fn print(text: &str) -> Result<(), String> {
    let mut stdout = crate::platform::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(format!("cannot write to stdout: {error}")),
        _ => Ok(()),
    }
}

/// Writes a line to stderr. It may quote a path or an argument, so it is cleaned first.
pub fn warn(message: &str) {
    let _ = std::io::stderr().write_all(format!("whykilled: {}\n", Text::new(message)).as_bytes());
}

/// A note, a warning or an error of our own, as a line of a log.
pub fn own_line(format: LogFormat, level: &str, message: &str) -> String {
    let message = Text::line(message).cut(2000);
    match (format, level) {
        (LogFormat::Json, _) => format!("{}\n", serde_json::json!({"level": level, "message": message.as_str()})),
        (LogFormat::Text, "warning") => format!("whykilled: warning: {message}\n"),
        (LogFormat::Text, _) => format!("whykilled: {message}\n"),
    }
}

/// Says why we cannot go on, and returns `status`.
pub fn fail(message: &str, status: i32) -> i32 {
    warn(message);
    status
}

/// Prints the help, or what is wrong with the arguments. Returns 0 for the first and `status` for the second.
pub fn usage(error: &clap::Error, status: i32) -> i32 {
    if !error.use_stderr() {
        let _ = error.print();
        return 0;
    }
    // The message quotes the argument, which may be a command's secret in the wrong place.
    let _ = std::io::stderr().write_all(Text::new(&error.to_string()).as_bytes());
    status
}
