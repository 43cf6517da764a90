//! How a run ended, as a value and as an error.

use std::fmt;
use std::process::ExitStatus;
use whykilled_diagnosis::{Cause, Report, render};

/// How a command ended, and why.
#[derive(Clone)]
#[must_use = "the command may have failed: see `into_result`"]
pub struct Outcome(Box<Parts>);

#[derive(Clone)]
struct Parts {
    status: Option<ExitStatus>,
    report: Report,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Outcome {
    pub(super) fn new(status: Option<ExitStatus>, report: Report) -> Outcome {
        Outcome(Box::new(Parts { status, report, stdout: Vec::new(), stderr: Vec::new() }))
    }

    pub(super) fn with_output(mut self, stdout: Vec<u8>, stderr: Vec<u8>) -> Outcome {
        (self.0.stdout, self.0.stderr) = (stdout, stderr);
        self
    }

    /// Whether it exited with code 0, and not because whykilled had told it to stop.
    pub fn success(&self) -> bool {
        // A Terraform plan with changes is `ok` too, with code 2.
        *self.report().cause() == Cause::OK && self.report().exit().is_some_and(|exit| exit.code() == Some(0))
    }

    /// The command's own status. There is none if it never started, if it outlived SIGKILL, or if something
    /// else in this process reaped it.
    pub fn status(&self) -> Option<ExitStatus> {
        self.0.status
    }

    /// The diagnosis. A run that went well has one too, with its peak memory and any findings.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// All that it wrote to stdout, unmasked, if that was set to `Stdio::piped()`. Otherwise empty.
    pub fn stdout(&self) -> &[u8] {
        &self.0.stdout
    }

    /// The same for stderr.
    pub fn stderr(&self) -> &[u8] {
        &self.0.stderr
    }

    /// Makes anything but a [`success`](Self::success) an error, for `?`.
    ///
    /// # Errors
    ///
    /// If the command failed, was killed or stopped, or never started.
    pub fn into_result(self) -> Result<Outcome, Failure> {
        if self.success() { Ok(self) } else { Err(Failure(self)) }
    }
}

/// It leaves out the collected output, which may hold secrets.
impl fmt::Debug for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Outcome")
            .field("status", &self.status())
            .field("cause", &self.report().cause().as_str())
            .field("summary", &self.report().summary())
            .finish_non_exhaustive()
    }
}

/// A run that did not succeed, as an error.
///
/// `Display` gives the verdict on one line. `Debug` gives the whole report as the command line prints it, so that
/// is what `unwrap` and a failing `main` show. Neither holds a known kind of secret.
///
/// ```
/// use whykilled_runner::{Cause, Supervisor};
///
/// let command = std::process::Command::new("no-such-installer");
/// let failure = Supervisor::new().run(command)?.into_result().unwrap_err();
/// assert_eq!(*failure.report().cause(), Cause::START_FAILED);
/// assert!(failure.brief(1024).contains("not found on PATH"));
/// # Ok::<(), whykilled_runner::Error>(())
/// ```
#[derive(Clone)]
pub struct Failure(Outcome);

impl Failure {
    /// The diagnosis.
    pub fn report(&self) -> &Report {
        self.0.report()
    }

    /// The run itself, with its status and collected output.
    pub fn outcome(&self) -> &Outcome {
        &self.0
    }

    /// One paragraph of at most `max_bytes`: the verdict, then as much advice and last output as fits.
    /// An Event's note may have 1024.
    pub fn brief(&self, max_bytes: usize) -> String {
        self.report().brief(max_bytes)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&render::headline(self.report()))
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.report(), formatter)
    }
}

impl std::error::Error for Failure {}
