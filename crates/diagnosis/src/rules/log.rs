//! Saved logs: kills that a program other than the kernel tells of, and the limits of text as evidence.

use super::case::Case;
use super::verdict::Verdict;
use crate::evidence::{Ending, Killer, Source};
use crate::report::{Cause, Confidence, Victim};
use crate::text::CommandLine;

pub(super) fn cause(case: &Case<'_>) -> Option<Verdict> {
    let evidence = case.evidence;
    let Some(kill) = &evidence.reported_kill else {
        let summary = format!("nothing shows that {} was killed or hit a limit", case.name());
        return (evidence.source == Source::Log && evidence.ending == Ending::Unknown).then(|| {
            Verdict::new(Cause::UNKNOWN, Confidence::Unknown, summary).advise(
                "A killed process cannot log its own death. Add the pod's status or the host's `dmesg`, or run it as \
                 `whykilled run -- COMMAND`.",
            )
        });
    };
    let name = kill.victim.as_deref().map_or_else(|| case.name(), str::to_owned);
    let by_daemon = |daemon: &str| {
        let summary = format!("{name} was killed by {daemon}, not by the kernel: memory was short");
        Verdict::new(Cause::USERSPACE_OOM_KILL, Confidence::Confirmed, summary)
    };
    let verdict = match kill.killer {
        Killer::SystemdOomd => by_daemon("systemd-oomd").advise(
            "It kills a whole cgroup, for memory pressure or swap use, even under its limit. Use less memory or add \
             some; `oomctl` shows the thresholds, and ManagedOOMPreference=avoid spares a unit.",
        ),
        Killer::Earlyoom => by_daemon("earlyoom").advise(
            "It kills the largest process when the machine's free memory is low, whatever the cgroup limits. Use less \
             memory or add some; its -m sets the threshold, and --avoid spares a name.",
        ),
        Killer::Kernel | Killer::Unknown => {
            Verdict::new(Cause::OOM_KILL, Confidence::Likely, format!("{name} is said to have been killed for memory"))
                .advise("For the victim and the limit, add the kernel's log (`journalctl -k`) or the pod's status.")
        }
    };
    let victim = kill.victim.clone().map(|name| Victim {
        pid: kill.pid,
        signal: kill.signal,
        name: Some(name),
        command: CommandLine::default(),
    });
    Some(verdict.victim(victim).because_of(kill.lines.iter().map(|line| format!("logged: {line}"))))
}

/// Only a killer's own record confirms anything. Any other line may be a quotation, or of another run.
pub(super) fn no_surer_than_text(case: &Case<'_>, mut verdict: Verdict) -> Verdict {
    let evidence = case.evidence;
    let is_text_alone =
        evidence.source == Source::Log && evidence.kernel_log.is_none() && evidence.reported_kill.is_none();
    if is_text_alone && verdict.confidence == Confidence::Confirmed {
        verdict.confidence = Confidence::Likely;
    }
    verdict
}
