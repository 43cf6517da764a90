//! Findings about runs that make no progress, and about what a run leaves behind.

use super::Verdict;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Activity, NamedProcess, Stall, Wait};
use crate::facts::Facts;
use crate::tools::is_build_daemon;
use crate::units::{duration, percent};
use std::net::SocketAddr;

/// Below this share of a core, a process is waiting rather than working.
const IDLE_CORES: f64 = 0.05;

/// Each wait with its words and its remedy, in the order in which they tell most.
#[rustfmt::skip]
const WAITS: &[(Wait, &str, Option<&str>)] = &[
    (Wait::Uninterruptible, "is blocked in the kernel", Some("Check the disk or network mount that it is using.")),
    (Wait::Stopped, "is stopped", Some("It needs SIGCONT. A background job is stopped when it reads the terminal.")),
    (Wait::Terminal, "is waiting for input from the terminal", Some(
        "It is probably showing a prompt. Turn prompts off: PIP_NO_INPUT=1, GIT_TERMINAL_PROMPT=0, -input=false.")),
    (Wait::FileLock, "is waiting for a file lock", Some("Another process holds the lock: `lslocks` shows which.")),
    (Wait::Socket, "is waiting on a socket", Some("Check that the other end answers: a proxy, a registry or an agent.")),
    (Wait::PipeWrite, "is waiting to write to a full pipe", Some("Whatever should read its output is not reading.")),
    (Wait::Sleep, "is sleeping on a timer", None),
    (Wait::PipeRead, "is waiting to read from a pipe", None),
    (Wait::Events, "is waiting for an event", None),
    (Wait::Thread, "is waiting on a lock or another thread", None),
    (Wait::Unknown, "is idle", None),
    (Wait::Child, "is waiting for a child", None),
];

const KEYRING: &str = "If the other end is D-Bus, it is probably a locked keyring: set \
    PYTHON_KEYRING_BACKEND=keyring.backends.null.Keyring.";

/// What to do about a process that stays in this wait.
pub(super) fn remedy_for(wait: Wait) -> Option<&'static str> {
    WAITS.iter().find(|(known, ..)| *known == wait)?.2
}

pub(super) fn advice_on_spinning(name: &str) -> String {
    format!(
        "If {name} is not meant to be computing, take its stack: `py-spy dump`, `jstack`, or SIGQUIT for a Go program, \
         which also ends it."
    )
}

/// The target of a TCP connection is its peer's address. A socket that could not be looked up has no target.
fn waits_on_local_socket(activity: &Activity) -> bool {
    activity.wait == Wait::Socket
        && activity.target.as_ref().is_some_and(|target| target.parse::<SocketAddr>().is_err())
}

fn quiet_for(stall: &Stall) -> String {
    stall.quiet_ms.map(|quiet| format!(", with no output for {}", duration(quiet))).unwrap_or_default()
}

/// A run that printed something lately is making progress, whatever it is doing this instant.
fn silent_stall<'a>(facts: &Facts<'a>) -> Option<&'a Stall> {
    facts.evidence.stall.as_ref().filter(|stall| stall.quiet_ms.is_none_or(|quiet| quiet >= stall.window_ms))
}

pub(super) fn busy_loop(facts: &Facts<'_>) -> Option<Verdict> {
    let stall = silent_stall(facts)?;
    // On a busy machine a spinning process gets only its share of a core, and is always ready to run.
    let spins = |activity: &&Activity| {
        activity.cores >= 0.8 || (activity.wait == Wait::Running && activity.cores >= IDLE_CORES)
    };
    let spinner = stall.activities.iter().find(spins)?;
    if super::resource_pressure::memory_pressure(facts).is_some()
        || (spinner.cores < 0.8 && super::resource_pressure::cpu_throttled(facts).is_some())
    {
        return None;
    }
    let summary = format!(
        "{} (pid {}) is spinning or computing: it uses {} of a core{}",
        spinner.name,
        spinner.pid,
        percent(spinner.cores),
        quiet_for(stall)
    );
    Some(Verdict::new(Cause::BUSY_LOOP, Confidence::Likely, summary).advise(advice_on_spinning(&spinner.name)))
}

pub(super) fn stalled(facts: &Facts<'_>) -> Option<Verdict> {
    let stall = silent_stall(facts)?;
    if stall.activities.iter().any(|activity| activity.cores >= IDLE_CORES)
        || super::resource_pressure::memory_pressure(facts).is_some()
    {
        return None;
    }
    let (activity, doing, advice) = WAITS.iter().find_map(|(wait, doing, advice)| {
        Some((stall.activities.iter().find(|activity| activity.wait == *wait)?, doing, advice))
    })?;
    let target = activity.target.as_ref().map(|target| format!(" ({target})")).unwrap_or_default();
    let summary = format!("{} (pid {}) {doing}{target}{}", activity.name, activity.pid, quiet_for(stall));
    let advice = advice.iter().copied().chain(waits_on_local_socket(activity).then_some(KEYRING));
    Some(Verdict::new(Cause::STALLED, Confidence::Confirmed, summary).advise_all(advice.map(str::to_owned)))
}

pub(super) fn leaked_processes(facts: &Facts<'_>) -> Option<Verdict> {
    let leftovers = &facts.evidence.leftovers;
    let is_meant_to_stay = |left: &&NamedProcess| {
        let command = facts.evidence.process(left.pid).map(|process| process.command.clone());
        // One that outlived our own stop of the whole tree is news, whatever it is.
        facts.evidence.stop.is_none() && is_build_daemon(&left.name, &command.unwrap_or_default())
    };
    let (daemons, leaked): (Vec<&NamedProcess>, Vec<_>) = leftovers.running.iter().partition(is_meant_to_stay);
    let count = Some((leftovers.running_count as usize).saturating_sub(daemons.len())).filter(|count| *count > 0)?;
    let names: Vec<String> = leaked.iter().map(|process| format!("{} (pid {})", process.name, process.pid)).collect();
    let more = if (1..count).contains(&names.len()) { " and others" } else { "" };
    let colon = if names.is_empty() { "" } else { ": " };
    let processes = if count == 1 { "process" } else { "processes" };
    let summary = format!("{} left {count} {processes} running{colon}{}{more}", facts.name(), names.join(", "));
    Some(Verdict::new(Cause::LEAKED_PROCESSES, Confidence::Confirmed, summary))
}

pub(super) fn zombies(facts: &Facts<'_>) -> Option<Verdict> {
    /// A shell or a build tool often collects a few children late.
    const TOO_MANY: u32 = 5;
    let leftovers = &facts.evidence.leftovers;
    let count = Some(leftovers.zombie_count).filter(|count| *count >= TOO_MANY)?;
    let parent = leftovers.zombie_parent.as_ref();
    let by = parent.map(|parent| format!(" by {} (pid {})", parent.name, parent.pid)).unwrap_or_default();
    let summary = format!("{count} zombies were not collected{by}, and each counts against the limit on tasks");
    let advice = match parent {
        Some(parent) if parent.pid == 1 => {
            "A container's first process must collect orphans: start it as `whykilled run -- COMMAND`, or under an init."
        }
        _ => {
            "Their parent has to wait for its children. That is a bug in it, and a higher limit only delays the failure."
        }
    };
    Some(Verdict::new(Cause::ZOMBIES, Confidence::Confirmed, summary).advise(advice))
}
