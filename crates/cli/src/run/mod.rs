//! `whykilled run`: the wrapper, and what it says.

mod arguments;
mod claim;

pub use arguments::{Arguments, default_termination_log};

use crate::cli::LogFormat;
use crate::{console, files, log};
use claim::Claim;
use std::cell::LazyCell;
use std::ffi::OsString;
use std::os::fd::RawFd;
use whykilled_diagnosis::{Cause, Confidence, Report, render};
use whykilled_runner::{Occasion, Reporter, wrap};
use whykilled_store::step_summary;

/// The exit status for a bad flag, or for a failure of whykilled itself.
pub const OUR_FAILURE: i32 = 125;

pub fn main(words: &[OsString]) -> i32 {
    Arguments::from_words(words).map_or_else(|error| console::usage(&error, OUR_FAILURE), supervise)
}

pub fn supervise(arguments: Arguments) -> i32 {
    let style: LazyCell<render::Style> = LazyCell::new(|| console::style_of(&std::io::stderr()));
    let mut voice = Voice { arguments: &arguments, style, report_file: None, html_file: None, step_summary: None };
    wrap(&arguments.command, &arguments.options(), &mut voice).unwrap_or_else(|error| {
        let _ = std::io::Write::write_all(&mut std::io::stderr(), voice.line("error", &error.to_string()).as_bytes());
        OUR_FAILURE
    })
}

/// Decides what is said and written, and in which form.
struct Voice<'a> {
    arguments: &'a Arguments,
    style: LazyCell<render::Style>,
    report_file: Option<Claim>,
    html_file: Option<Claim>,
    /// Set in GitHub Actions, but not inside another wrapper: only that one sees whether the step fails.
    step_summary: Option<Claim>,
}

impl Voice<'_> {
    fn is_json(&self) -> bool {
        self.arguments.log_format == Some(LogFormat::Json)
    }

    fn line(&self, level: &str, message: &str) -> String {
        console::own_line(self.arguments.log_format.unwrap_or_default(), level, message)
    }

    /// `lead` says in text what a reader of JSON sees from the fields.
    fn speak(&self, report: &Report, lead: &str) -> String {
        if self.arguments.quiet {
            String::new()
        } else if self.is_json() {
            render::log_line(report) + "\n"
        } else {
            format!("{lead}{}", render::text(report, *self.style))
        }
    }

    /// Writes a file that the user asked for. Returns a warning if that fails.
    fn save(&self, what: &str, file: Option<&Claim>, content: impl FnOnce() -> String) -> String {
        let Some(Claim { path, .. }) = file else { return String::new() };
        let failure = files::write(path, content().as_bytes()).err();
        failure
            .map(|error| self.warn(&format!("cannot write the {what} {}: {error}", path.display())))
            .unwrap_or_default()
    }

    fn warn(&self, warning: &str) -> String {
        if self.arguments.quiet { String::new() } else { self.line("warning", warning) }
    }

    /// Adds a failure to the step's summary, and returns its annotation.
    fn tell_actions(&self, report: &Report) -> String {
        let is_plugin = self.arguments.is_plugin();
        // Terraform kills providers that it no longer needs.
        let is_routine = is_plugin && *report.cause() == Cause::EXTERNAL_SIGNAL;
        let Some(summary) = self.step_summary.as_ref().filter(|_| !is_routine) else { return String::new() };
        let failure = step_summary::append(&summary.path, report).err();
        let mut words = failure.map(|warning| self.warn(&warning)).unwrap_or_default();
        // A reader of JSON expects nothing else, and a provider's stderr never reaches the runner.
        if !self.is_json() && !is_plugin {
            words += &render::github::annotation(report);
        }
        words
    }
}

impl Reporter for Voice<'_> {
    fn starting(&mut self) {
        if self.arguments.stall_after.is_some() {
            // Asking whether stderr is a terminal can wait for its mount, which must not happen while the command runs.
            LazyCell::force(&self.style);
        }
        self.report_file = self.arguments.report.as_ref().and_then(|path| Claim::take(path, "WHYKILLED_REPORT"));
        self.html_file = self.arguments.html.as_ref().and_then(|path| Claim::take(path, "WHYKILLED_HTML"));
        let summary = step_summary::path().filter(|_| !self.arguments.quiet);
        self.step_summary = summary.and_then(|path| Claim::take(&path, step_summary::VARIABLE));
    }

    fn descriptors(&self) -> Vec<RawFd> {
        let named = [&self.report_file, &self.html_file, &self.step_summary].into_iter().flatten();
        let stderr = (!self.arguments.quiet || log::is_on()).then_some(libc::STDERR_FILENO);
        named.filter_map(|file| file.descriptor).chain(stderr).collect()
    }

    fn wants_every_report(&self) -> bool {
        self.arguments.summary || self.report_file.is_some() || self.html_file.is_some()
    }

    fn notice(&mut self, report: &Report, occasion: Occasion) -> String {
        match occasion {
            // It stays in the state dir. On a provider's stderr it would pass for this provider's trouble.
            Occasion::EarlierRun if self.arguments.is_plugin() => String::new(),
            Occasion::EarlierRun => {
                self.speak(report, "whykilled: the last run was cut off. This is what its checkpoint says:\n")
            }
            Occasion::Stall => self.speak(report, ""),
        }
    }

    fn warning(&mut self, warning: &str) -> String {
        self.warn(warning)
    }

    fn finished(&mut self, report: &Report, after_ctrl_c: bool) -> String {
        let lost_a_child = report
            .findings()
            .iter()
            .any(|finding| *finding.code() == Cause::OOM_KILL && finding.confidence() != Confidence::Unknown);
        // `command | head` ends this way, and no shell says a word about it.
        let reader_left = report.exit().is_some_and(|exit| exit.signal() == Some(libc::SIGPIPE))
            && *report.cause() == Cause::EXTERNAL_SIGNAL;
        // Whoever pressed Ctrl-C knows why the command gave up, but not that something else killed it.
        let was_interrupted = after_ctrl_c
            && [Cause::EXTERNAL_SIGNAL, Cause::PROGRAM_ERROR].contains(report.cause())
            && report.exit().and_then(|exit| exit.signal()).is_none_or(|signal| signal == libc::SIGINT);
        let has_news = (*report.cause() != Cause::OK && !reader_left && !was_interrupted) || lost_a_child;
        let mut words = if has_news || self.arguments.summary { self.speak(report, "") } else { String::new() };
        words += &self.save("report", self.report_file.as_ref(), || render::json(report) + "\n");
        words += &self.save("page", self.html_file.as_ref(), || render::html([report]));
        if has_news {
            words += &self.tell_actions(report);
        }
        words
    }
}
