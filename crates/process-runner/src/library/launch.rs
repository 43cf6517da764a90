//! Starts the caller's command, in a process group of its own and in the run's cgroup.
//!
//! There is no `pre_exec`: it would make `Command` fork, which costs a large host time and memory.

use super::control::Control;
use super::streams::{self, Collected};
use super::supervisor::Supervisor;
use crate::engine::Engine;
use crate::error::Error;
use crate::start_failure;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;
use whykilled_diagnosis::evidence::{StartFailure, StartProblem};
use whykilled_diagnosis::text::Text;
use whykilled_observe::kernel::{self, LIVE};
use whykilled_observe::read::Discovery;

pub(super) enum Launched {
    Yes(Child, Collected),
    No(StartFailure),
}

pub(super) fn launch(
    mut command: Command,
    supervisor: &Supervisor,
    control: &Arc<Control>,
    engine: &mut Engine,
) -> Result<Launched, Error> {
    let plan = streams::arrange(&mut command, supervisor, &mut engine.outputs)
        .map_err(Error::trying_to("make pipes for the command (is `ulimit -n` used up?)"))?;
    if control.is_abandoned() {
        return Err(Error::trying_to("start a command whose run was dropped")(io::ErrorKind::Interrupted));
    }
    command.envs(engine.lighter.iter().map(|setting| (setting.name.as_str(), setting.value.as_str())));
    let mut child = match command.process_group(0).spawn() {
        Ok(child) => child,
        Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
            return Err(Error::trying_to("start the command (is `ulimit -n` used up?)")(error));
        }
        Err(error) if error.raw_os_error() == Some(libc::EAGAIN) => {
            return Err(Error::trying_to("create a process (is pids.max or `ulimit -u` used up?)")(error));
        }
        Err(error) => return Ok(Launched::No(explain(&command, &error))),
    };
    control.set_group(Some(child.id()));
    if let Err(error) = enter_cgroup(child.id(), control, engine) {
        control.signal_group(libc::SIGKILL);
        control.set_group(None);
        let _ = child.wait();
        return Err(Error::trying_to("move the command into its cgroup (is this process in the delegated tree?)")(
            error,
        ));
    }
    await_exec(child.id());
    let collected = plan.connect(&mut child, &command, supervisor, control, &mut engine.outputs);
    Ok(Launched::Yes(child, collected))
}

/// A move can take tens of milliseconds, so the group is stopped meanwhile: it would fork and allocate outside.
fn enter_cgroup(pid: u32, control: &Control, engine: &Engine) -> io::Result<()> {
    let Some(cgroup) = engine.own_cgroup() else { return Ok(()) };
    control.signal_group(libc::SIGSTOP);
    cgroup.admit(pid)?;
    let mut inside = vec![pid];
    let mut discovery = Discovery::after(pid);
    // Children that it had before the stop. One that left the group still runs, and may have more.
    for _ in 0..16 {
        let before = inside.len();
        discovery.look_again();
        for newcomer in discovery.new_processes(&LIVE, 0) {
            if newcomer.pid != pid && (newcomer.group == pid || inside.contains(&newcomer.parent)) {
                cgroup.admit(newcomer.pid)?;
                inside.push(newcomer.pid);
            }
        }
        if inside.len() == before {
            break;
        }
    }
    control.signal_group(libc::SIGCONT);
    Ok(())
}

/// The kernel lets `spawn` return a moment before the child gives up this process's memory. A sample taken
/// just then would record the host's peak as the child's.
fn await_exec(pid: u32) {
    for _ in 0..5000 {
        if kernel::process(pid)
            .stat()
            .is_none_or(|stat| !kernel::is_forked_without_exec(&stat) || kernel::is_zombie(&stat))
        {
            return;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn explain(command: &Command, error: &io::Error) -> StartFailure {
    let directory = command.get_current_dir();
    if let Some(missing) = directory.filter(|directory| !directory.is_dir()) {
        let detail = Text::line(&missing.to_string_lossy()).cut(512);
        return StartFailure { problem: StartProblem::MissingDirectory, errno: error.raw_os_error(), detail };
    }
    let search_path = match command.get_envs().find(|(name, _)| *name == "PATH") {
        Some((_, value)) => value.map(ToOwned::to_owned),
        None => std::env::var_os("PATH"),
    };
    let file = start_failure::find_program(command.get_program(), search_path.as_deref())
        .map(|file| directory.unwrap_or(Path::new("")).join(file));
    // The C library says "permission denied" for a missing program if a directory on PATH cannot be searched.
    let not_found = io::Error::from_raw_os_error(libc::ENOENT);
    let is_missing = file.is_none() && error.raw_os_error() == Some(libc::EACCES);
    start_failure::explain(command.get_program(), file.as_deref(), if is_missing { &not_found } else { error })
}
