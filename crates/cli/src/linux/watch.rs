//! `whykilled watch`: starts the sidecar, and prints what it says.

use crate::cli::LogFormat;
use crate::cli::watch::Arguments;
use crate::console;
use std::io::Write;
use whykilled_diagnosis::render::{self, Style};
use whykilled_sidecar::{Endpoint, Message, Options, Target, watch};

pub fn main(arguments: Arguments) -> Result<(), String> {
    let target = arguments.pid.map(Target::Pid).or(arguments.name.map(Target::Name)).unwrap_or(Target::Containers);
    let go_metrics = arguments.go_metrics.as_deref().map(Endpoint::of_metrics).transpose();
    let go_pprof = arguments.go_pprof.as_deref().map(Endpoint::of_heap_profile).transpose();
    let options = Options {
        target,
        listen: arguments.listen,
        state_dir: arguments.state_dir,
        guard: arguments.guard,
        go_metrics: go_metrics.map_err(|why| format!("--go-metrics: {why}"))?,
        go_pprof: go_pprof.map_err(|why| format!("--go-pprof: {why}"))?,
    };
    let (format, style) = (arguments.log_format.unwrap_or_default(), console::style_of(&std::io::stdout()));
    watch(&options, move |message| speak(message, format, style))
}

/// A log that cannot be written does not end the watch: the metrics and the guard still work.
fn speak(message: Message, format: LogFormat, style: Style) {
    let aside =
        |level, text: String| drop(std::io::stderr().write_all(console::own_line(format, level, &text).as_bytes()));
    match message {
        Message::Report(report) if format == LogFormat::Json => {
            drop(console::print(&(render::log_line(&report) + "\n")))
        }
        Message::Report(report) => drop(console::print(&(render::text(&report, style) + "\n"))),
        Message::Note(text) => aside("info", text),
        Message::Trouble(text) => aside("warning", text),
    }
}
