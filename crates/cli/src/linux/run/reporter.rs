//! What the wrapper says and writes, and in which form.

use super::container_log::ContainerLog;
use super::reserved_file::ReservedFile;
use super::when_to_speak;
use crate::cli::LogFormat;
use crate::cli::run::{Arguments, Speak};
use crate::console;
use crate::platform::output_file;
use std::cell::LazyCell;
use std::io;
use std::os::fd::RawFd;
use whykilled_diagnosis::render::{self, Style};
use whykilled_diagnosis::{Cause, Confidence, Report, evidence_of};
use whykilled_runner::{Known, Occasion, Reporter};
use whykilled_store::step_summary;

pub(super) struct RunReporter<'a> {
    arguments: &'a Arguments,
    style: LazyCell<Style>,
    /// Opened when it is first needed.
    container_log: Option<io::Result<Option<ContainerLog>>>,
    /// The descriptor of ours that `--container-log` names. Finding it can wait for a mount.
    log_descriptor: Option<RawFd>,
    report_file: Option<ReservedFile>,
    html_file: Option<ReservedFile>,
    /// Set in GitHub Actions, but not inside another wrapper: only that one sees whether the step fails.
    step_summary: Option<ReservedFile>,
}

impl RunReporter<'_> {
    pub fn new(arguments: &Arguments) -> RunReporter<'_> {
        let style: LazyCell<Style> = LazyCell::new(|| console::style_of(&io::stderr()));
        RunReporter {
            arguments,
            style,
            container_log: None,
            log_descriptor: None,
            report_file: None,
            html_file: None,
            step_summary: None,
        }
    }

    fn is_json(&self) -> bool {
        self.arguments.flags.log_format == Some(LogFormat::Json)
    }

    fn is_quiet(&self) -> bool {
        self.arguments.speak() == Speak::Never
    }

    fn line(&self, level: &str, message: &str) -> String {
        console::own_line(self.arguments.flags.log_format.unwrap_or_default(), level, message)
    }

    /// Does something with the container's log, if that is wanted. Returns a warning if a file that was named fails.
    fn with_container_log(&mut self, action: impl FnOnce(&mut ContainerLog) -> io::Result<()>) -> String {
        let named = self.arguments.flags.container_log.as_deref();
        if named.is_none() && !self.arguments.is_under_shim {
            return String::new();
        }
        let failure = match self.container_log.get_or_insert_with(|| ContainerLog::open(named)) {
            Ok(log) => log.as_mut().map(action).and_then(Result::err).map(|error| error.to_string()),
            Err(error) => Some(error.to_string()),
        };
        let warning = named.zip(failure).map(|(path, error)| format!("cannot write to {}: {error}", path.display()));
        warning.map(|warning| self.line("warning", &warning)).unwrap_or_default()
    }

    /// Gives the words to the container's log too, and returns those for stderr.
    fn say(&mut self, words: impl Fn(Style) -> String) -> String {
        words(*self.style) + &self.with_container_log(|log| log.write(words(Style::Plain)))
    }

    fn say_line(&mut self, level: &str, message: &str) -> String {
        let line = self.line(level, message);
        self.say(|_| line.clone())
    }

    /// Returns a warning if the last words have not reached the container's log.
    fn flush(&mut self) -> String {
        match self.container_log {
            Some(Ok(Some(_))) => self.with_container_log(ContainerLog::flush),
            _ => String::new(),
        }
    }

    /// A failure of ours that ends the run.
    pub fn error(&mut self, message: &str) -> String {
        self.say_line("error", message) + &self.flush()
    }

    /// `lead` says in text what a reader of JSON sees from the fields.
    fn speak(&mut self, report: &Report, lead: &str) -> String {
        if self.is_quiet() {
            String::new()
        } else if self.is_json() {
            self.say(|_| render::log_line(report) + "\n")
        } else {
            self.say(|style| format!("{lead}{}", render::text(report, style)))
        }
    }

    fn warn(&mut self, warning: &str) -> String {
        if self.is_quiet() { String::new() } else { self.say_line("warning", warning) }
    }

    /// Adds a failure to the step's summary, and returns its annotation.
    fn tell_actions(&mut self, report: &Report) -> String {
        // Terraform kills providers that it no longer needs.
        let is_routine = evidence_of(report).plugin.is_some() && *report.cause() == Cause::EXTERNAL_SIGNAL;
        let Some(summary) = self.step_summary.as_ref().filter(|_| !is_routine) else { return String::new() };
        let failure = step_summary::append(&summary.path, report).err();
        let mut words = failure.map(|warning| self.warn(&warning)).unwrap_or_default();
        // A reader of JSON expects nothing else, and a provider's stderr never reaches the runner.
        if !self.is_json() && evidence_of(report).plugin.is_none() {
            words += &render::github::annotation(report);
        }
        words
    }
}

/// Writes a file that the user asked for. Returns a warning if that fails.
fn save(what: &str, file: Option<&ReservedFile>, content: impl FnOnce() -> String) -> Option<String> {
    let path = &file?.path;
    let error = output_file::write(path, content().as_bytes()).err()?;
    Some(format!("cannot write the {what} {}: {error}", path.display()))
}

impl Reporter for RunReporter<'_> {
    fn starting(&mut self) {
        let flags = &self.arguments.flags;
        if flags.has_deadline_or_guard() {
            // Both can wait for a mount, which must not happen while the command runs.
            LazyCell::force(&self.style);
            if !self.is_quiet() {
                // A failure is told when there is something to say.
                self.with_container_log(|_| Ok(()));
            }
        }
        self.log_descriptor = flags.container_log.as_deref().and_then(output_file::descriptor_behind);
        self.report_file = flags.report.as_ref().and_then(|path| ReservedFile::reserve(path, "WHYKILLED_REPORT"));
        self.html_file = flags.html.as_ref().and_then(|path| ReservedFile::reserve(path, "WHYKILLED_HTML"));
        let summary = step_summary::path().filter(|_| !self.is_quiet());
        self.step_summary = summary.and_then(|path| ReservedFile::reserve(&path, step_summary::VARIABLE));
    }

    fn descriptors(&self) -> Vec<RawFd> {
        let named = [&self.report_file, &self.html_file, &self.step_summary].into_iter().flatten();
        let is_logging = tracing::dispatcher::has_been_set();
        let stderr = (!self.is_quiet() || is_logging).then_some(libc::STDERR_FILENO);
        named.filter_map(|file| file.descriptor).chain(self.log_descriptor).chain(stderr).collect()
    }

    fn wants_every_report(&self) -> bool {
        self.arguments.speak() == Speak::Always || self.report_file.is_some() || self.html_file.is_some()
    }

    fn notice(&mut self, report: &Report, occasion: Occasion) -> String {
        match occasion {
            // It stays in the state dir. On a provider's stderr it would pass for this provider's trouble.
            Occasion::EarlierRun if self.arguments.is_plugin => String::new(),
            // An operator cancels a tool with SIGKILL as a matter of course.
            Occasion::EarlierRun if self.arguments.is_under_shim && report.confidence() == Confidence::Unknown => {
                String::new()
            }
            Occasion::EarlierRun => {
                self.speak(report, "whykilled: the last run was cut off. This is what its checkpoint says:\n")
            }
            Occasion::Stall | Occasion::Loss => self.speak(report, ""),
        }
    }

    fn warning(&mut self, warning: &str) -> String {
        self.warn(warning)
    }

    fn finished(&mut self, report: &Report, known: Known) -> String {
        let speak = self.arguments.speak();
        let has_failed = when_to_speak::is_worth_telling(report, speak, known.pressed_ctrl_c);
        let has_lost = when_to_speak::lost_a_descendant(report);
        // A program that reads JSON looks for the outcome in the last line.
        let is_due = has_failed || (has_lost && (!known.losses || self.is_json())) || speak == Speak::Always;
        let mut words = if is_due { self.speak(report, "") } else { String::new() };
        let unsaved = [
            save("report", self.report_file.as_ref(), || render::json(report) + "\n"),
            save("page", self.html_file.as_ref(), || render::html([report])),
        ];
        words.extend(unsaved.iter().flatten().map(|warning| self.warn(warning)));
        if has_failed || has_lost {
            words += &self.tell_actions(report);
        }
        words + &self.flush()
    }
}
