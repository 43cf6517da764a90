//! Which outcomes are worth speaking of.

use crate::cli::run::Speak;
use whykilled_diagnosis::evidence::Ending;
use whykilled_diagnosis::{Cause, Confidence, Report, evidence_of};

/// Whether the command's own ending is, at this level.
pub(super) fn is_worth_telling(report: &Report, speak: Speak, pressed_ctrl_c: bool) -> bool {
    let signal = report.exit().and_then(|exit| exit.signal());
    // `command | head` ends this way, and no shell says a word about it.
    let reader_left = signal == Some(libc::SIGPIPE) && *report.cause() == Cause::EXTERNAL_SIGNAL;
    // Whoever pressed Ctrl-C knows why the command gave up, but not that something else killed it.
    let was_interrupted = pressed_ctrl_c
        && [Cause::EXTERNAL_SIGNAL, Cause::PROGRAM_ERROR].contains(report.cause())
        && signal.is_none_or(|signal| signal == libc::SIGINT);
    *report.cause() != Cause::OK && !reader_left && !was_interrupted && (speak != Speak::Kills || !is_ordinary(report))
}

/// Whether the command failed by itself, with no kill, limit or hang in sight.
fn is_ordinary(report: &Report) -> bool {
    let evidence = evidence_of(report);
    let victim = report.victim().and_then(|victim| evidence.process(victim.pid()?));
    let saw_signal = evidence.exit_signal.is_some() || victim.is_some_and(|victim| victim.signal.is_some());
    let no_limit = [Cause::PROGRAM_ERROR, Cause::CRASH, Cause::START_FAILED, Cause::EXTERNAL_SIGNAL, Cause::UNKNOWN];
    // Of a command that never started, nobody else can tell.
    no_limit.contains(report.cause()) && !saw_signal && evidence.ending != Ending::NotStarted
}

/// Whether a descendant was killed for memory, and that is not the cause.
pub(super) fn lost_a_descendant(report: &Report) -> bool {
    let mut sure = report.findings().iter().filter(|finding| finding.confidence() != Confidence::Unknown);
    sure.any(|finding| [Cause::OOM_KILL, Cause::MEMORY_GUARD].contains(finding.code()))
}
