//! Memory limits that a program runs into by itself, with no kill: a runtime's heap, or address space.

use super::memory_advice::{limit_setting, raising};
use super::verdict::{Verdict, confirmed_if};
use super::victim::Who;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Process, Settings};
use crate::facts::Facts;
use crate::linux;
use crate::signs::Meaning;
use crate::tools::Runtime;
use crate::units::{MIB, next_limit, quantity, round_up, size};

/// A runtime needs about a quarter of its memory for things other than the heap.
fn heap_that_fits(limit: u64) -> u64 {
    limit / 4 * 3
}

pub(super) fn heap_limit(facts: &Facts<'_>) -> Option<Verdict> {
    let runtimes = [(Meaning::NodeHeap, Runtime::Node), (Meaning::JavaHeap, Runtime::Java)];
    let (meaning, runtime) = runtimes.into_iter().find(|(meaning, _)| facts.sign(*meaning).is_some())?;
    let aborted = facts.ended_by(linux::SIGABRT);
    let is_runtime = |process: &&Process| runtime.is_process(&process.name);
    let largest = || {
        facts
            .evidence
            .processes
            .iter()
            .filter(is_runtime)
            .max_by_key(|process| (process.settings.heap_bytes.is_some(), process.peak_rss_bytes))
    };
    let process = aborted.flatten().filter(is_runtime).or_else(largest);
    let heap = process.and_then(|process| process.settings.heap_bytes);

    let who = Who::or_command(process);
    let of_size = heap.map(|bytes| format!(" of {}", size(bytes))).unwrap_or_default();
    let summary = format!(
        "{} filled its {} heap{of_size}: that is its own limit, not the kernel's",
        who.name(facts),
        runtime.language()
    );
    let verdict = Verdict::new(Cause::HEAP_LIMIT, confirmed_if(aborted.is_some() && process.is_some()), summary)
        .victim(facts, who)
        .because_it_said(facts.said(meaning))
        .advise_all(facts.advice_with(meaning));

    let unseen = Settings::default();
    let settings = process.map(|process| &process.settings).or(facts.commands_settings()).unwrap_or(&unseen);
    let set = |bytes: u64, before: &str, after: &str| {
        facts.advice_on_heap(runtime, settings, bytes, |setting| format!("{before}{setting}{after}"))
    };
    let Some(filled) = heap.or_else(|| process?.peak_rss_bytes) else {
        let raise = "Raise the heap to about three quarters of the memory limit: ";
        return Some(match facts.limit_bytes() {
            Some(limit) => verdict.advise(set(heap_that_fits(limit), raise, ".")),
            None => verdict.advise(format!("{raise}{}, with N in MiB.", runtime.new_setting_with("N"))),
        });
    };
    let wanted = round_up(filled.saturating_mul(2).max(256 * MIB));
    let room = facts.limit_bytes().or(facts.evidence.host.memory_bytes).map_or(u64::MAX, heap_that_fits);
    let too_tight = room < filled.saturating_add(filled / 4);
    Some(match facts.limit {
        Some(limit) if too_tight => {
            let (setting, bytes) = (limit_setting(facts, limit.scope), round_up((wanted / 3).saturating_mul(4)));
            let words =
                format!("A larger heap does not fit in the memory limit. Raise {setting} to {}.", quantity(bytes));
            verdict.advise(raising(facts, limit, bytes, words)).advise(set(wanted, "With that limit, set ", "."))
        }
        None if too_tight => verdict.advise("A larger heap does not fit in this machine's memory."),
        _ => verdict.advise(set(wanted.min(room), "Raise the heap: ", ". It was cut short, so it may need more.")),
    })
}

pub(super) fn heap_above_limit(facts: &Facts<'_>) -> Option<Verdict> {
    let limit = facts.limit?;
    let limit_bytes = limit.bytes?;
    // Every process inherits GOMEMLIMIT, so it is pinned only on one that holds a good part of the memory.
    let matters = |process: &&Process| {
        process.settings.runtime() != Some(Runtime::Go)
            || process.peak_rss_bytes.is_none_or(|peak| peak >= limit_bytes / 4)
    };
    let oversized = facts
        .evidence
        .processes
        .iter()
        .filter(|process| process.settings.heap_bytes.is_some_and(|heap| heap >= limit_bytes));
    let process = oversized.filter(matters).max_by_key(|process| process.peak_rss_bytes);
    let in_spec = || Some((facts.name(), &facts.evidence.pod.as_ref()?.container.as_ref()?.settings));
    let (name, settings) = process.map(|process| (process.name.to_string(), &process.settings)).or_else(in_spec)?;
    let heap = settings.heap_bytes.filter(|heap| *heap >= limit_bytes)?;
    let (current, runtime) = (settings.heap_with(heap)?, settings.runtime()?);
    let summary = format!(
        "{name} runs with {current}, which is not below the {} limit, so its garbage collector sees no need to hold back",
        size(limit_bytes)
    );
    let advice = facts.advice_on_heap(runtime, settings, heap_that_fits(limit_bytes), |lower| {
        format!(
            "Lower the heap setting to {lower}. To keep it as it is, {} would have to be {}.",
            limit_setting(facts, limit.scope),
            quantity(round_up((heap / 3).saturating_mul(4)).max(next_limit(limit_bytes)))
        )
    });
    // A Go program's own figures tell whether a lower setting would help.
    let advice = Some(advice).filter(|_| runtime != Runtime::Go || !super::go::has_figures(facts));
    Some(
        Verdict::new(
            Cause::HEAP_ABOVE_LIMIT,
            confirmed_if(process.is_some() && settings.runtime() != Some(Runtime::Go)),
            summary,
        )
        .advise_all(advice),
    )
}

pub(super) fn allocation_failed(facts: &Facts<'_>) -> Option<Verdict> {
    let address_space =
        facts.rlimit(|limits| limits.address_space_bytes).map(|bytes| (bytes, "an address-space", "ulimit -v"));
    let data = facts.rlimit(|limits| limits.data_bytes).map(|bytes| (bytes, "a data", "ulimit -d"));
    let ceiling = address_space.or(data);
    // A thread's stack is address space too.
    let no_thread =
        || facts.said(Meaning::CannotFork).filter(|_| ceiling.is_some() && super::limits::pids(facts).is_none());
    let line = facts.said(Meaning::AllocationFailed).or_else(no_thread)?;
    let asked = facts.signs().find_map(|shown| shown.seen.bytes("asked"));
    let asked = asked.map(|bytes| format!(" (it tried to allocate {})", size(bytes))).unwrap_or_default();
    let refused = format!("{} asked for memory and was refused{asked}", facts.name());
    let likely = |summary: String| Verdict::new(Cause::ALLOCATION_FAILED, Confidence::Likely, summary);
    let verdict = match ceiling {
        Some((bytes, kind, command)) => likely(format!("{refused}, under {kind} limit ({command}) of {}", size(bytes))).advise(format!(
            "Lift it with `{command} unlimited`. It counts memory that is reserved and never used, of which Node, Go \
             and the JVM reserve gigabytes. To cap real use, use a cgroup or `whykilled run --memory`."
        )),
        None if facts.evidence.pid.is_none() => likely(refused).advise(facts.for_pod_or(
            "Use less memory at once. A container's limit kills, and does not refuse, so look for one very large \
             request, or for a limit that the program sets on itself.",
            "Use less memory at once, or a machine with more. Check `ulimit -v` and vm.overcommit_memory there too: a \
             cgroup limit kills, and does not refuse.",
        )),
        None => likely(refused).because("no address-space limit was seen").advise(
            "A cgroup limit kills; it does not refuse. Look for one request larger than the machine's memory, \
             for vm.overcommit_memory=2, or for a limit that the program sets on itself.",
        ),
    };
    let verdict = verdict.advise_all(facts.advice_with(Meaning::AllocationFailed));
    Some(verdict.victim(facts, Who::Command).because_it_said(line).unless_cause_is(&[Cause::HEAP_LIMIT]))
}
