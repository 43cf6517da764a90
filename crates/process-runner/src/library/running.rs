//! A run on a thread of its own: the handle, and the future over it.

use super::control::Control;
use super::job::Job;
use super::outcome::Outcome;
use super::supervisor::Supervisor;
use crate::error::Error;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::{fmt, io};
use tracing::dispatcher;
use tracing::subscriber::NoSubscriber;

/// A command that [`Supervisor::spawn`] started. It goes on whatever becomes of the thread that started it.
///
/// Dropping this kills the command's process group and every descendant that has been seen, and waits until
/// the command is reaped. A process that is stuck in the kernel is waited for five seconds at most.
///
/// ```
/// use std::process::Command;
/// use whykilled_runner::{Cause, Supervisor};
///
/// let mut command = Command::new("sleep");
/// command.arg("600");
/// let running = Supervisor::new().spawn(command)?;
/// running.terminate();
/// assert_eq!(*running.wait()?.report().cause(), Cause::EXTERNAL_SIGNAL);
/// # Ok::<(), whykilled_runner::Error>(())
/// ```
#[must_use = "dropping it kills the command"]
pub struct Running {
    id: Option<u32>,
    control: Arc<Control>,
    /// Taken by whoever joins it.
    thread: Option<JoinHandle<Result<Outcome, Error>>>,
    /// Closed when the thread has done its work.
    #[cfg(feature = "tokio")]
    done: tokio::sync::watch::Receiver<()>,
}

impl Running {
    fn begin(
        supervisor: &Supervisor,
        command: Command,
        started: impl FnOnce(Option<u32>) + Send + 'static,
    ) -> Result<Running, Error> {
        let control = Control::new()?;
        let job = Job::new(supervisor, command, &control)?;
        // The caller's subscriber may be set for its thread alone.
        let dispatch = dispatcher::get_default(Clone::clone);
        #[cfg(feature = "tokio")]
        let (working, done) = tokio::sync::watch::channel(());
        let work = move || {
            #[cfg(feature = "tokio")]
            let _working = working;
            // Setting even an empty one would turn off the host's fallback from `tracing` to `log`.
            let _default = (!dispatch.is::<NoSubscriber>()).then(|| dispatcher::set_default(&dispatch));
            job.run(started)
        };
        let thread = std::thread::Builder::new()
            .name("whykilled".to_owned())
            .spawn(work)
            .map_err(Error::trying_to("start a thread (is pids.max or `ulimit -u` used up?)"))?;
        Ok(Running {
            id: None,
            control,
            thread: Some(thread),
            #[cfg(feature = "tokio")]
            done,
        })
    }

    pub(super) fn spawn(supervisor: &Supervisor, command: Command) -> Result<Running, Error> {
        let (started, id) = mpsc::channel();
        let mut running = Running::begin(supervisor, command, move |id| _ = started.send(id))?;
        match id.recv() {
            Ok(id) => running.id = id,
            // Only an error ends the thread this early.
            Err(mpsc::RecvError) => drop(running.join()?),
        }
        Ok(running)
    }

    #[cfg(feature = "tokio")]
    pub(super) async fn run_async(supervisor: &Supervisor, command: Command) -> Result<Outcome, Error> {
        /// Kills without waiting, since a runtime's thread must not block.
        struct Detaching(Running);

        impl Drop for Detaching {
            fn drop(&mut self) {
                if self.0.thread.take().is_some() {
                    self.0.control.request(libc::SIGKILL);
                    // This process may be about to exit, before the thread gets to run again.
                    self.0.control.signal_group(libc::SIGKILL);
                }
            }
        }

        let mut run = Detaching(Running::begin(supervisor, command, |_| {})?);
        run.0.finished().await;
        run.0.join()
    }

    /// The command's pid, which is also its process group. There is none if it could not be started, and then
    /// [`wait`](Self::wait) says why.
    pub fn id(&self) -> Option<u32> {
        self.id
    }

    /// Sends SIGTERM to the whole tree, and SIGKILL after [`Supervisor::kill_after`]. It returns at once.
    pub fn terminate(&self) {
        self.control.request(libc::SIGTERM);
    }

    /// Whether the run is over, so that [`wait`](Self::wait) will not block.
    pub fn is_finished(&self) -> bool {
        #[cfg(feature = "tokio")]
        if self.done.has_changed().is_err() {
            return true;
        }
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Completes when the run is over. Dropping this future does nothing to the run, so it suits `select!`.
    ///
    /// ```
    /// # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
    /// # let shutdown = async {};
    /// # let mut command = std::process::Command::new("sleep");
    /// # command.arg("600");
    /// let running = whykilled_runner::Supervisor::new().spawn(command)?;
    /// tokio::select! {
    ///     () = running.finished() => {}
    ///     () = shutdown => running.terminate(),
    /// }
    /// running.finished().await;
    /// let outcome = running.wait()?;
    /// # assert!(!outcome.success());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// # })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "tokio")]
    pub async fn finished(&self) {
        let _closed = self.done.clone().changed().await;
    }

    /// Waits for the run to end.
    ///
    /// # Errors
    ///
    /// If whykilled itself failed. A command that failed gives an [`Outcome`] that says so.
    pub fn wait(mut self) -> Result<Outcome, Error> {
        self.join()
    }

    fn join(&mut self) -> Result<Outcome, Error> {
        let thread = self.thread.take().ok_or_else(|| Error::trying_to("wait for the run")(io::ErrorKind::NotFound))?;
        let outcome = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.control.resume_panic();
        outcome
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(thread) = self.thread.take() {
            self.control.request(libc::SIGKILL);
            // A callback may drop the handle of its own run.
            if thread.thread().id() != std::thread::current().id() {
                let _ = thread.join();
            }
        }
    }
}

impl fmt::Debug for Running {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Running").field("id", &self.id).finish_non_exhaustive()
    }
}
