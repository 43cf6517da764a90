//! One run from start to end, and the library's [`Host`].

use super::control::Control;
use super::launch::{self, Launched};
use super::outcome::Outcome;
use super::streams::Collected;
use super::supervisor::Supervisor;
use super::trace;
use crate::engine::{Engine, Host, Invocation, Occasion};
use crate::error::Error;
use crate::output::Outputs;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use tracing::Span;
use whykilled_diagnosis::Report;
use whykilled_diagnosis::evidence::Source;
use whykilled_observe::snapshot::Newcomer;

/// A run that has not started yet. It may be sent to another thread.
pub(super) struct Job {
    command: Command,
    guest: Guest,
    span: Span,
}

struct Guest {
    supervisor: Supervisor,
    control: Arc<Control>,
}

impl Job {
    /// The run's span becomes a child of the one that is current here.
    pub fn new(supervisor: &Supervisor, command: Command, control: &Arc<Control>) -> Result<Job, Error> {
        supervisor.check()?;
        let guest = Guest { supervisor: supervisor.clone(), control: Arc::clone(control) };
        Ok(Job { span: trace::span(&command), command, guest })
    }

    /// `started` gets the command's pid, or nothing if it could not be started. It is not called after an error.
    pub fn run(self, started: impl FnOnce(Option<u32>)) -> Result<Outcome, Error> {
        let Job { command, mut guest, span } = self;
        let _entered = span.enter();
        let options = guest.supervisor.options.clone();
        let mut engine = Engine::prepare(&options, Source::Library, Invocation::of(&command), &mut guest)?;
        let outcome = match launch::launch(command, &guest.supervisor, &guest.control, &mut engine)? {
            Launched::Yes(child, collected) => {
                span.record("pid", child.id());
                started(Some(child.id()));
                guest.see_through(engine, child, &collected)
            }
            Launched::No(failure) => {
                started(None);
                let report = engine.report_not_started(failure);
                engine.conclude(Some(&report), &mut guest);
                Outcome::new(None, report)
            }
        };
        trace::outcome(&span, outcome.report());
        Ok(outcome)
    }
}

impl Guest {
    fn see_through(&mut self, mut engine: Engine, child: Child, collected: &Collected) -> Outcome {
        let pid = child.id();
        // Where seccomp refuses a pidfd, the next sample notices the exit.
        let pidfd = pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).ok();
        let exited = pidfd.as_ref().map(AsFd::as_fd);
        engine.supervise(pid, exited, self);
        if engine.stop().is_none() && self.control.is_abandoned() {
            // A dropped future killed the group before we heard of it, and the rest of the tree is still to go.
            self.attend(&mut engine);
            engine.supervise(pid, exited, self);
        }
        self.control.set_group(None);

        let status = engine.exit.map(|(waited, _)| ExitStatus::from_raw(waited.status));
        let report = engine.finish_with_report(self);
        engine.outputs.end_listening();
        if !self.control.is_abandoned() {
            engine.drain(engine.stop().is_none(), self.control.bell(), || true);
        }
        let survivor = engine.observer.tracker.gave_up() && status.is_none();
        linger(std::mem::take(&mut engine.outputs), survivor.then_some(child));
        let [stdout, stderr] = collected.take();
        Outcome::new(status, report).with_output(stdout, stderr)
    }
}

/// Leaves a thread behind while there is need of one: for a daemon that kept the pipes, which closing them would
/// break, and for a command that has outlived SIGKILL and must be reaped some day.
fn linger(mut outputs: Outputs, survivor: Option<Child>) {
    if outputs.unfinished().is_empty() && survivor.is_none() {
        return;
    }
    let _ = std::thread::Builder::new().name("whykilled-relay".to_owned()).spawn(move || {
        outputs.relay();
        survivor.map(|mut child| child.wait())
    });
}

impl Host for Guest {
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.control.bell())
    }

    fn attend(&mut self, engine: &mut Engine) {
        match self.control.answer() {
            Some(libc::SIGKILL) => {
                engine.cancel(libc::SIGKILL, self);
                self.control.signal_group(libc::SIGKILL);
            }
            // A command that has just finished its work was not cut short.
            Some(signal) if !engine.check_root() => engine.cancel(signal, self),
            _ => {}
        }
    }

    /// Orphans pass to init, not to us, so only their process group still tells whose they are.
    fn adopts(&self, newcomer: &Newcomer, root: u32) -> bool {
        newcomer.group == root
    }

    fn sampled(&mut self, _: &mut Engine) {}

    fn notice(&mut self, report: &Report, occasion: Occasion) -> String {
        trace::notice(report, occasion);
        if let Some(callback) = &self.supervisor.on_notice {
            self.control.call(|| callback(report));
        }
        String::new()
    }

    fn warn(&mut self, warning: &str) -> String {
        trace::warning(warning);
        String::new()
    }
}
