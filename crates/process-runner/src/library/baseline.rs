//! A diagnosis after the fact, for a caller that spawns for itself.

use super::outcome::Outcome;
use super::trace;
use crate::engine::{Invocation, full_disk_line};
use crate::output;
use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Output};
use tracing::Span;
use whykilled_diagnosis::evidence::{Ending, Evidence, Source};
use whykilled_diagnosis::{diagnose, gap};
use whykilled_observe::Observer;
use whykilled_observe::kernel::LIVE;
use whykilled_observe::read::Scope;
use whykilled_observe::track::{Event, Settings};

/// The kernel's counters from just before a command starts, for a caller that spawns it for itself.
///
/// Nothing watches the command, so this knows less than a [`Supervisor`](crate::Supervisor): no peak and no
/// descendants. It can rule the OOM killer out. When the counter rose and the command got SIGKILL, it says
/// `likely`, since the kernel may have killed a neighbour instead.
///
/// ```
/// use std::process::Command;
/// use whykilled_runner::{Baseline, Cause};
///
/// let mut command = Command::new("sh");
/// command.args(["-c", "echo 'error: no such package' >&2; exit 3"]);
/// let baseline = Baseline::take(&command);
/// let outcome = baseline.diagnose_output(&command.output()?);
/// assert_eq!(*outcome.report().cause(), Cause::PROGRAM_ERROR);
/// assert_eq!(outcome.report().summary(), "sh failed with exit code 3: error: no such package");
/// # Ok::<(), std::io::Error>(())
/// ```
#[must_use = "a baseline is of use only for a diagnosis afterwards"]
pub struct Baseline {
    invocation: Invocation,
    observer: Observer,
    pid: Option<u32>,
    span: Span,
}

impl Baseline {
    /// Reads the counters. `command` gives the report its name, and the secrets to mask; for a
    /// `tokio::process::Command`, pass `as_std()`.
    pub fn take(command: &Command) -> Baseline {
        let invocation = Invocation::of(command);
        let scope =
            Scope { cgroups: LIVE.own_cgroups(), tmpdir: Some(invocation.temporary_directory()), ..Scope::default() };
        let observer = Observer::new(Settings { source: Source::Library, ..Settings::default() }, scope);
        Baseline { invocation, observer, pid: None, span: trace::span(command) }
    }

    /// Adds the command's pid. Where the kernel log can be read, that settles whom an OOM kill struck.
    pub fn pid(mut self, pid: u32) -> Baseline {
        self.pid = Some(pid);
        self.span.record("pid", pid);
        self
    }

    /// Says why the command ended with `status`. Call it as soon as the command has ended.
    pub fn diagnose(self, status: ExitStatus) -> Outcome {
        self.judge(status, &[])
    }

    /// The same with the command's output, which tells of many more causes, such as a full disk or a heap limit.
    pub fn diagnose_output(self, output: &Output) -> Outcome {
        self.judge(output.status, &[&output.stdout, &output.stderr])
    }

    fn judge(mut self, status: ExitStatus, streams: &[&[u8]]) -> Outcome {
        let mut secrets = self.invocation.secrets();
        let output = output::evidence_of_whole(streams, !status.success(), &secrets);
        self.observer.tell_and_read(Event::Conclude);
        if let Some(line) = full_disk_line(&output) {
            self.observer.tell_and_read(Event::SaidNoSpace(line));
        }
        let mut evidence = Evidence {
            command: self.invocation.command_line(&secrets),
            pid: self.pid,
            exit_code: status.code(),
            exit_signal: status.signal(),
            output,
            ..self.observer.tracker.evidence(Ending::Ended, &mut secrets)
        };
        evidence
            .gaps
            .insert(0, gap("/proc", "the command was not watched, so its memory and its descendants were not seen"));
        let report = diagnose(&evidence);
        self.span.in_scope(|| trace::outcome(&self.span, &report));
        Outcome::new(Some(status), report)
    }
}

impl fmt::Debug for Baseline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Baseline").field("pid", &self.pid).finish_non_exhaustive()
    }
}
