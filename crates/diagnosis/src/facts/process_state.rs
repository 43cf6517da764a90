//! What one process of an inspected tree is doing, and the words for it.

use crate::evidence::{Confines, Inspected, Inspection, NamedProcess, Quota, Wait};
use crate::units::{cores, percent, size};

/// From this share of a core on, a process works rather than waits.
const WORKING_CORES: f64 = 0.05;
const WHOLE_CORE: f64 = 0.8;
/// A process that has run for less than this may only not have reached its next sleep.
const LEAST_SPIN_CORES: f64 = 0.1;
/// Waiting this much for a core is worth saying.
const QUEUED_CORES: f64 = 0.2;
const THROTTLED_RATIO: f64 = 0.25;
/// A runtime's own threads wake each other and touch a few pages, even while the program gets nowhere.
const IDLE_BYTES: u64 = 1024;
const IDLE_FAULTS: u64 = 100;

/// The more telling come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProcessState {
    Stopped,
    Frozen,
    /// Its CPU limit keeps it from running.
    Throttled,
    /// It stayed in one call that only another party can end.
    Blocked,
    /// It never sleeps, and shows no sign of getting anywhere.
    Spinning,
    /// It is ready to run, and no limit that can be seen keeps it back.
    Queued,
    DiskWait,
    Working,
    Zombie,
    Idle,
}

impl Quota {
    pub(crate) fn throttles(&self) -> bool {
        self.throttled_ratio() >= THROTTLED_RATIO
    }
}

impl Inspected {
    /// `cat (pid 12)`.
    pub(crate) fn title(&self) -> String {
        format!("{} (pid {})", self.name, self.pid)
    }

    fn is_queued(&self) -> bool {
        self.queued_cores.is_some_and(|queued| queued >= QUEUED_CORES)
    }

    /// A runtime such as Go's passes a loop from thread to thread, so there the sum of their times counts too.
    fn is_always_ready(&self) -> bool {
        let wanted = self.cores + self.queued_cores.unwrap_or(0.0);
        (self.never_slept && self.cores >= LEAST_SPIN_CORES)
            || (self.threads > 1 && wanted >= 0.95 && self.cores >= 2.0 * LEAST_SPIN_CORES)
    }

    fn moves_data(&self) -> bool {
        self.moved_bytes > Some(IDLE_BYTES)
    }

    /// Whether it waits for one party to act, and not for a timer or for whatever comes.
    fn awaits_one(&self) -> bool {
        match self.wait {
            Wait::FileLock | Wait::PipeWrite => true,
            Wait::PipeRead | Wait::Socket | Wait::Terminal => self.serves.is_none(),
            Wait::Events => self.polls_one && self.connected_to.is_some() && self.serves.is_none(),
            _ => false,
        }
    }
}

impl Inspection {
    pub(crate) fn confines_of(&self, process: &Inspected) -> Option<&Confines> {
        self.confines.get(process.confines?)
    }

    pub(crate) fn doing(&self, process: &Inspected) -> ProcessState {
        let confines = self.confines_of(process);
        let is_throttled = confines.and_then(|confines| confines.cpu.as_ref()).is_some_and(Quota::throttles);
        // With its limit unread, a process that gets part of a core may be throttled.
        let takes_all_it_gets = process.is_always_ready() && confines.is_some_and(|confines| confines.is_readable);
        let gets_somewhere = process.moves_data() || process.faults > IDLE_FAULTS || process.is_new;
        match process.wait {
            _ if process.is_zombie => ProcessState::Zombie,
            _ if confines.is_some_and(|confines| confines.is_frozen) => ProcessState::Frozen,
            Wait::Stopped if process.is_unmoved || process.cores == 0.0 => ProcessState::Stopped,
            Wait::Uninterruptible if process.is_unmoved => ProcessState::Blocked,
            _ if is_throttled && process.is_queued() => ProcessState::Throttled,
            _ if (process.cores >= WHOLE_CORE || takes_all_it_gets) && !gets_somewhere => ProcessState::Spinning,
            _ if process.cores >= WHOLE_CORE => ProcessState::Working,
            _ if process.is_queued() => ProcessState::Queued,
            Wait::Uninterruptible => ProcessState::DiskWait,
            _ if process.cores >= WORKING_CORES || process.moves_data() => ProcessState::Working,
            Wait::Running if process.is_new => ProcessState::Working,
            _ if process.is_unmoved && process.awaits_one() => ProcessState::Blocked,
            _ => ProcessState::Idle,
        }
    }

    /// What it is doing, as the rest of a sentence about it.
    pub(crate) fn words_for(&self, process: &Inspected) -> String {
        let confines = self.confines_of(process);
        let share = share_of_cores(process.cores);
        match self.doing(process) {
            ProcessState::Zombie => "has ended, and its parent has not collected it".to_owned(),
            ProcessState::Frozen => "is frozen with its cgroup".to_owned(),
            ProcessState::Stopped => match process.awaited.first() {
                Some(tracer) => format!("is stopped, and traced by {}", title(tracer)),
                None => "is stopped by a signal".to_owned(),
            },
            ProcessState::Throttled => {
                let limit = confines.and_then(|confines| confines.cpu.as_ref()).map_or(0.0, |quota| quota.limit_cores);
                format!("is throttled by a CPU limit of {}: it gets {share} and wants more", cores(limit))
            }
            ProcessState::Spinning => {
                let shared = if process.cores < WHOLE_CORE { "all that it can get, " } else { "" };
                format!("is busy now, spinning or computing: it uses {shared}{share}")
            }
            ProcessState::Queued => {
                let why = match confines {
                    Some(Confines { is_readable: true, has_hidden_parents: false, .. }) => "no CPU limit holds it back",
                    Some(Confines { is_readable: true, .. }) => "no CPU limit that can be seen here holds it back",
                    _ => "its CPU limit could not be read, so that may be why",
                };
                format!("is waiting for a core, and gets {share}: {why}")
            }
            ProcessState::DiskWait => format!("is in disk wait for now{}", in_brackets(process.target.as_deref())),
            ProcessState::Working => {
                let moved = process.moved_bytes.filter(|_| process.moves_data());
                let moved = moved.map(|bytes| format!(", and has read or written {}", size(bytes))).unwrap_or_default();
                format!("is working: it uses {share}{moved}")
            }
            ProcessState::Blocked => blocked(process),
            ProcessState::Idle => idle(process),
        }
    }
}

/// `35% of a core`, `1.9 cores`.
pub fn share_of_cores(amount: f64) -> String {
    if amount < 1.05 { format!("{} of a core", percent(amount.min(1.0))) } else { format!("{amount:.1} cores") }
}

fn title(process: &NamedProcess) -> String {
    format!("{} (pid {})", process.name, process.pid)
}

fn in_brackets(target: Option<&str>) -> String {
    target.map(|target| format!(" ({target})")).unwrap_or_default()
}

/// Those that it waits on, after `lead`. Empty if none is known.
fn awaited(process: &Inspected, lead: &str) -> String {
    match process.awaited.as_slice() {
        [] => String::new(),
        [one] => format!("{lead}{}", title(one)),
        [one, other] => format!("{lead}{} and {}", title(one), title(other)),
        [one, ..] => format!("{lead}{} and others", title(one)),
    }
}

fn blocked(process: &Inspected) -> String {
    let target = in_brackets(process.target.as_deref());
    match (process.wait, &process.connected_to) {
        (Wait::Uninterruptible, _) => format!("is blocked in disk wait{target}"),
        (Wait::FileLock, _) => format!("is blocked on a file lock{target}{}", awaited(process, " held by ")),
        (Wait::PipeWrite, _) => format!("is blocked writing to a full pipe{target}{}", awaited(process, " read by ")),
        (Wait::PipeRead, _) if target.is_empty() => "is blocked on a pipe, or on opening a FIFO".to_owned(),
        (Wait::PipeRead, _) => format!("is blocked reading a pipe{target}{}", awaited(process, " from ")),
        (Wait::Terminal, _) => format!("is blocked on the terminal{target}"),
        (Wait::Events, Some(peer)) => format!("is blocked on one descriptor, probably its connection to {peer}"),
        _ => format!("is blocked on a socket{target}"),
    }
}

fn idle(process: &Inspected) -> String {
    let target = in_brackets(process.target.as_deref());
    match (process.wait, &process.serves, &process.connected_to) {
        (Wait::Child, ..) if process.awaited.is_empty() => "is waiting for a child".to_owned(),
        (Wait::Child, ..) => awaited(process, "is waiting for "),
        (_, Some(address), _) if process.is_unmoved => format!("is idle, and serves {address}"),
        (_, Some(address), _) => format!("is nearly idle, and serves {address}"),
        (Wait::Sleep, ..) => "is sleeping on a timer".to_owned(),
        (Wait::Events, _, Some(peer)) => format!("is waiting for events, with a connection to {peer}"),
        (Wait::Events, ..) => "is waiting for events".to_owned(),
        (Wait::Thread, ..) => "is waiting on a lock or another thread".to_owned(),
        (Wait::PipeRead, ..) => format!("is waiting for more from a pipe{target}{}", awaited(process, " from ")),
        (Wait::PipeWrite, ..) => format!("is waiting for room in a pipe{target}{}", awaited(process, " read by ")),
        (Wait::FileLock, ..) => format!("is waiting for a file lock{target}{}", awaited(process, " held by ")),
        (Wait::Socket, ..) => format!("is waiting on a socket{target}"),
        (Wait::Terminal, ..) => format!("is waiting for the terminal{target}"),
        (Wait::Unknown, ..) if process.is_unmoved => format!("is asleep, and on what was not seen{target}"),
        _ => "runs now and then".to_owned(),
    }
}
