//! The sampling loop. It waits on signals, exits, `memory.events` and a timer, and never on a reader or a disk.

use crate::find::{Finder, Target};
use crate::go::{Endpoint, GoEndpoints};
use crate::publisher::{Message, Publisher};
use crate::watched::Watched;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::path::PathBuf;
use whykilled_observe::ShortSlice;

/// The least pause between two turns while nothing happens. An exit or a full cgroup still wakes us at once.
const QUIET_PAUSE_MS: u64 = 100;

/// What `watch` was asked to do.
pub struct Options {
    /// What to watch.
    pub target: Target,
    /// Where to serve HTTP.
    pub listen: Option<SocketAddr>,
    /// Where to keep reports.
    pub state_dir: Option<PathBuf>,
    /// Whether to stop a child before the kernel takes its container.
    pub guard: bool,
    /// The metrics of a Go program among those that are watched.
    pub go_metrics: Option<Endpoint>,
    /// Its heap profile. This needs a state dir.
    pub go_pprof: Option<Endpoint>,
}

/// Watches until SIGTERM or SIGINT, or until nothing is left to watch or to serve. `speak` runs on a thread of its own.
///
/// # Errors
///
/// If the target does not exist or the address cannot be used, with the reason in words.
pub fn watch(options: &Options, speak: impl FnMut(Message) + Send + 'static) -> Result<(), String> {
    // Blocked before any thread starts, so that they all inherit the mask. As PID 1 we would not get them otherwise.
    let stops: SigSet = [Signal::SIGTERM, Signal::SIGINT].into_iter().collect();
    let signals = stops
        .thread_block()
        .and_then(|()| SignalFd::with_flags(&stops, SfdFlags::SFD_CLOEXEC))
        .map_err(|error| format!("cannot wait for signals: {error}"))?;
    let mut finder = Finder::new(&options.target, options.guard)?;
    let mut go = GoEndpoints::start(options)?;
    let mut publisher = Publisher::open(options.listen, options.state_dir.clone(), speak)?;
    // After the other threads have started, so that they do not inherit it.
    let _slice = options.guard.then(ShortSlice::request);
    let mut watched = finder.start(&mut publisher);

    // With an endpoint it stays, so that the last death can still be scraped.
    while !(watched.is_empty() && matches!(options.target, Target::Pid(_)) && options.listen.is_none()) {
        let finder_ms = if watched.iter().any(Watched::is_racing) { u64::MAX } else { finder.due_in_ms() };
        let timeout_ms = watched.iter().map(Watched::due_in_ms).fold(finder_ms, u64::min);
        // A wake-up costs more than what is done in it, so while nothing happens all chores share one.
        let is_quiet = finder.is_quiet() && watched.iter().all(Watched::is_quiet);
        let least_ms = if is_quiet { QUIET_PAUSE_MS } else { 0 };
        if wait(&signals, &mut watched, timeout_ms.max(least_ms)) {
            break;
        }
        go.deliver(&mut watched, &mut publisher);
        watched.retain_mut(|each| !each.has_exits() || each.attend(&mut publisher));
        watched.retain_mut(|each| each.attend(&mut publisher));
        go.ask(&mut watched);
        // Looking around takes long on a crowded host, so it waits while a guard has no time to spare.
        if finder.due_in_ms() == 0 && !watched.iter().any(Watched::is_racing) {
            finder.look(&mut watched, &mut publisher);
            watched.retain_mut(|each| each.attend(&mut publisher));
        }
        publisher.tick();
    }
    go.deliver(&mut watched, &mut publisher);
    for each in &mut watched {
        each.leave(&mut publisher);
    }
    publisher.close();
    Ok(())
}

/// Waits, and passes on what woke us. Returns whether we were told to stop.
fn wait(signals: &SignalFd, watched: &mut [Watched], timeout_ms: u64) -> bool {
    let wanted: Vec<[Option<PollFd<'_>>; 2]> = watched.iter().map(Watched::interests).collect();
    let mut polled = vec![PollFd::new(signals.as_fd(), PollFlags::POLLIN)];
    polled.extend(wanted.iter().flatten().flatten().cloned());
    let _ = poll(&mut polled, PollTimeout::try_from(timeout_ms).unwrap_or(PollTimeout::MAX));
    let mut results = polled.iter().map(|each| each.any().unwrap_or(true));
    let must_stop = results.next() == Some(true);
    let woken: Vec<[bool; 2]> =
        wanted.iter().map(|pair| pair.each_ref().map(|each| each.is_some() && results.next() == Some(true))).collect();
    for (each, [exited, alarmed]) in watched.iter_mut().zip(woken) {
        each.wake(exited, alarmed);
    }
    must_stop
}
