//! The builder that a caller starts from.

use super::control::Control;
use super::job::Job;
use super::lines::Stream;
use super::outcome::Outcome;
use super::running::Running;
use crate::error::Error;
use crate::options::{Capture, Enforce, Options};
use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use whykilled_diagnosis::Report;
use whykilled_diagnosis::units::{MIB, MOST_TASKS};

type LineCallback = dyn Fn(Stream, &str) + Send + Sync;
type NoticeCallback = dyn Fn(&Report) + Send + Sync;

/// Runs commands, and says why each ended as it did.
///
/// A new one only observes: it makes no cgroup, writes no file and kills nothing. It is cheap to clone, and
/// one supervisor may have any number of runs at once.
///
/// ```
/// use std::{process::Command, time::Duration};
/// use whykilled_runner::{Cause, Supervisor};
///
/// let mut command = Command::new("sleep");
/// command.arg("600");
/// let outcome = Supervisor::new().timeout(Duration::from_millis(50)).run(command)?;
/// assert_eq!(*outcome.report().cause(), Cause::TIMEOUT);
/// # Ok::<(), whykilled_runner::Error>(())
/// ```
///
/// # Standard streams
///
/// | On the `Command` | What happens |
/// |---|---|
/// | stdout or stderr not set | It goes to [`on_line`](Self::on_line) and [`log_output`](Self::log_output), or without those to this process's own. Its end is kept for the report |
/// | stdout or stderr `Stdio::piped()` | It is collected whole, for [`Outcome::stdout`] or [`Outcome::stderr`]. Its end is kept for the report |
/// | stdin not set | It is inherited, unless it is a terminal: then it is empty |
/// | stdin `Stdio::piped()` | It is closed at once. To feed the command, give it one end of [`std::io::pipe`] |
/// | anything else | It is left alone, and the report does not see it |
#[derive(Clone, Default)]
#[must_use = "a supervisor does nothing until it is given a command"]
pub struct Supervisor {
    pub(super) options: Options,
    pub(super) on_line: Option<Arc<LineCallback>>,
    pub(super) on_notice: Option<Arc<NoticeCallback>>,
    pub(super) logs_output: bool,
}

impl Supervisor {
    /// A supervisor that only observes.
    pub fn new() -> Supervisor {
        Supervisor::default()
    }

    /// Limits the memory of each run's whole tree, in bytes. [`enforce`](Self::enforce) says how.
    pub fn memory(mut self, bytes: u64) -> Supervisor {
        self.options.memory = Some(bytes);
        self
    }

    /// Limits each run to this many cores. It needs a cgroup: see [`cgroup_parent`](Self::cgroup_parent).
    pub fn cpus(mut self, cores: f64) -> Supervisor {
        self.options.cpus = Some(cores);
        self
    }

    /// Limits each run to this many processes and threads. It needs a cgroup.
    pub fn pids(mut self, tasks: u64) -> Supervisor {
        self.options.pids = Some(tasks);
        self
    }

    /// Chooses how [`memory`](Self::memory) is enforced. The default is a cgroup where one can be made, and
    /// otherwise sampling.
    pub fn enforce(mut self, enforce: Enforce) -> Supervisor {
        self.options.enforce = enforce;
        self
    }

    /// Gives each run a cgroup of its own even with no limit, for exact figures.
    pub fn isolate(mut self, isolate: bool) -> Supervisor {
        self.options.isolate = isolate;
        self
    }

    /// Names the directory in which each run's cgroup is made: a version 2 cgroup that is delegated to this user
    /// and holds no process. Cgroups need the `cgroups` feature.
    ///
    /// This process is never moved, so on version 2 its own cgroup cannot serve.
    pub fn cgroup_parent(mut self, directory: impl Into<PathBuf>) -> Supervisor {
        self.options.cgroup_parent = Some(directory.into());
        self
    }

    /// Stops a run just short of the memory limit around it, where Kubernetes would kill the whole container and
    /// this process with it. Of several guarded runs, the one that holds the most is stopped.
    pub fn guard(mut self, guard: bool) -> Supervisor {
        self.options.guard = guard;
        self
    }

    /// Keeps each run inside the tightest limit, [`memory`](Self::memory) or the container's, so that it finishes.
    ///
    /// Workers that would not fit are paused until there is room, and a few tools get lighter settings in their
    /// environment. A run that cannot fit is stopped as by [`guard`](Self::guard). Each run is planned by itself:
    /// what other runs hold counts, and what they are about to take does not.
    pub fn fit(mut self, fit: bool) -> Supervisor {
        self.options.fit = fit;
        self
    }

    /// Sends SIGTERM to a run's whole tree after this long. Zero is a timeout that has already run out.
    pub fn timeout(mut self, timeout: Duration) -> Supervisor {
        self.options.timeout = Some(timeout);
        self
    }

    /// How long after a SIGTERM of ours SIGKILL follows. The default is 10 seconds.
    pub fn kill_after(mut self, grace: Duration) -> Supervisor {
        self.options.kill_after = grace;
        self
    }

    /// Says what a run is doing once it has printed nothing for this long, to `tracing` and to
    /// [`on_notice`](Self::on_notice). Nothing is killed.
    pub fn stall_after(mut self, silence: Duration) -> Supervisor {
        self.options.stall_after = Some(silence);
        self
    }

    /// Chooses whether the end of the output is kept for the report. With [`Capture::Never`] the report holds
    /// none of it, though a callback still gets its lines.
    pub fn capture(mut self, capture: Capture) -> Supervisor {
        self.options.capture = capture;
        self
    }

    /// Keeps a checkpoint of each run in this file, usually `/dev/termination-log`, so that the pod's status
    /// tells of the run if the container is killed. A run that goes well leaves nothing there.
    pub fn termination_log(mut self, file: impl Into<PathBuf>) -> Supervisor {
        self.options.termination_log = Some(file.into());
        self
    }

    /// Keeps checkpoints and reports in this directory, for `whykilled explain` and `whykilled size`. A run that
    /// was cut off together with this process is told of when the next one starts.
    pub fn state_dir(mut self, directory: impl Into<PathBuf>) -> Supervisor {
        self.options.state_dir = Some(directory.into());
        self
    }

    /// Gives each line of output to `callback`, without its line ending, instead of passing it on.
    ///
    /// Secrets are not masked. Bytes that are not UTF-8 become U+FFFD, and a line over 1 MiB comes in pieces.
    /// The callback runs on the thread that keeps the limits, so it should not block. If it panics, the run is
    /// killed and the panic goes on in whoever waits for it.
    ///
    /// ```
    /// use std::{process::Command, sync::mpsc};
    /// use whykilled_runner::{Stream, Supervisor};
    ///
    /// let (sender, lines) = mpsc::channel();
    /// let supervisor = Supervisor::new().on_line(move |stream, line| _ = sender.send((stream, line.to_owned())));
    /// let mut command = Command::new("echo");
    /// command.arg("hello");
    /// supervisor.run(command)?.into_result()?;
    /// assert_eq!(lines.try_recv()?, (Stream::Stdout, "hello".to_owned()));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_line(mut self, callback: impl Fn(Stream, &str) + Send + Sync + 'static) -> Supervisor {
        self.on_line = Some(Arc::new(callback));
        self
    }

    /// Makes each line of output a `tracing` event with the target `whykilled::output`, instead of passing it on.
    /// Secrets are masked, terminal codes are removed, and a line is cut at 8 KiB.
    pub fn log_output(mut self, log: bool) -> Supervisor {
        self.logs_output = log;
        self
    }

    /// Gives `callback` the reports that come before a run has ended: that of a stall, and that of an earlier run
    /// which the state dir shows was cut off. It is called as [`on_line`](Self::on_line) is.
    pub fn on_notice(mut self, callback: impl Fn(&Report) + Send + Sync + 'static) -> Supervisor {
        self.on_notice = Some(Arc::new(callback));
        self
    }

    /// Runs `command` to its end, on this thread.
    ///
    /// # Errors
    ///
    /// If a limit cannot be enforced, or this process is out of descriptors or tasks. A command that fails, is
    /// killed or does not exist gives an [`Outcome`] that says so.
    pub fn run(&self, command: Command) -> Result<Outcome, Error> {
        let control = Control::new()?;
        let outcome = Job::new(self, command, &control)?.run(|_| {});
        control.resume_panic();
        outcome
    }

    /// Starts `command`, and supervises it on a thread of its own. Dropping the handle kills it.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn spawn(&self, command: Command) -> Result<Running, Error> {
        Running::spawn(self, command)
    }

    /// Runs `command` to its end without blocking the runtime.
    ///
    /// Dropping the future kills the command's process group there and then. Its other descendants are killed,
    /// and it is reaped, in the background.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
    /// use whykilled_runner::Supervisor;
    ///
    /// let outcome = Supervisor::new().run_async(std::process::Command::new("false")).await?;
    /// assert_eq!(outcome.into_result().unwrap_err().to_string(), "false failed with exit code 1");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    #[cfg(feature = "tokio")]
    pub async fn run_async(&self, command: Command) -> Result<Outcome, Error> {
        Running::run_async(self, command).await
    }

    /// Refuses a limit that cannot be meant.
    pub(super) fn check(&self) -> Result<(), Error> {
        let Options { memory, cpus, pids, .. } = self.options;
        let memory = memory.filter(|bytes| *bytes < MIB).map(|bytes| {
            format!("Supervisor::memory takes bytes, and no program runs in {bytes}. For 512 MiB, write `512 << 20`")
        });
        let cpus = cpus
            .filter(|cores| !(cores.is_finite() && *cores >= 0.01))
            .map(|cores| format!("Supervisor::cpus takes a number of cores from 0.01 up, not {cores}"));
        let pids = pids
            .filter(|tasks| !(1..=MOST_TASKS).contains(tasks))
            .map(|tasks| format!("Supervisor::pids takes a number from 1 to {MOST_TASKS}, not {tasks}"));
        memory.or(cpus).or(pids).map_or(Ok(()), |problem| Err(Error::unenforceable(problem)))
    }
}

impl fmt::Debug for Supervisor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Supervisor").field("options", &self.options).finish_non_exhaustive()
    }
}
