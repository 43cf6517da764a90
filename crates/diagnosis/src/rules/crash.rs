//! Deaths by a signal that no limit explains: crashes, seccomp, and signals from outside.

use super::verdict::{Verdict, confirmed_if};
use super::victim::Who;
use crate::codes::{Cause, Confidence};
use crate::evidence::{Process, ReceivedSignal, Source};
use crate::facts::Facts;
use crate::linux::{self, is_crash_signal};
use crate::signs::Meaning;
use crate::units::{asks_to_end, duration, signal_name};

pub(super) fn signal_to_root(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    if let Some(signal) = evidence.exit_signal {
        return Some(by_signal(facts, Who::or_command(evidence.root()), signal, true));
    }
    // A program that handles the signal exits with 128+n, or with any code soon after.
    let received = evidence.signals.iter().rfind(|received| asks_to_end(received.signal))?;
    let code = evidence.exit_code?;
    let later = evidence.elapsed_ms?.saturating_sub(received.at_ms);
    let passed_on = code == received.signal.saturating_add(128);
    if !passed_on && (later > 30_000 || received.signal == linux::SIGHUP) {
        return None;
    }
    let summary = format!(
        "{} was told to stop by {} {}, and exited with code {code}",
        facts.name(),
        signal_name(received.signal),
        sender(received)
    );
    Some(
        Verdict::new(Cause::EXTERNAL_SIGNAL, confirmed_if(passed_on), summary)
            .victim(facts, Who::Command)
            .because(format!("it ended {} after the signal", duration(later))),
    )
}

pub(super) fn signal_to_descendant(facts: &Facts<'_>) -> Option<Verdict> {
    // A plugin that panicked is killed afterwards by its host.
    let code = facts.evidence.exit_code.filter(|_| facts.said(Meaning::GoPanic).is_none())?;
    // A tool ends its own helpers, as Terraform does its plugins, so a death alone explains nothing.
    let explains = |process: &&Process| {
        let Some(signal) = process.signal else { return false };
        let complaints: &[Meaning] = match signal {
            linux::SIGKILL => &[Meaning::WorkerKilled, Meaning::Killed, Meaning::PluginLost],
            _ if is_crash_signal(signal) => &[Meaning::Crashed, Meaning::PluginLost],
            linux::SIGPIPE => &[],
            _ => &[Meaning::PluginLost],
        };
        code == signal.saturating_add(128) || complaints.iter().any(|sign| facts.said(*sign).is_some())
    };
    let process = facts.last_deaths().into_iter().find(explains)?;
    let signal = process.signal?;
    Some(by_signal(facts, Who::Process(process), signal, code == signal.saturating_add(128)))
}

pub(super) fn plugin_lost(facts: &Facts<'_>) -> Option<Verdict> {
    let line = facts.said(Meaning::PluginLost)?;
    let kill = facts.said(Meaning::Killed);
    let how =
        if kill.is_some() { "it got SIGKILL, and nothing here shows who sent it" } else { "how it ended was not seen" };
    let provider = Who::last_provider(facts);
    Some(
        Verdict::new(
            Cause::UNKNOWN,
            Confidence::Unknown,
            format!("{} went away while it was in use: {how}", provider.name(facts)),
        )
        .victim(facts, provider)
        .because_it_said(line)
        .because_it_said(kill)
        .because_of(super::oom::ruled_out(facts))
        .advise_all(facts.evidence.oom_kills.is_none().then(|| {
            "With no panic in the output, it was most often killed for memory: look for \"Killed process\" in `dmesg`."
                .to_owned()
        }))
        .advise("Put the provider behind `whykilled shim`, which sees its exit status and its stderr."),
    )
}

/// A crash that only the output or the exit code tells of.
pub(super) fn reported_crash(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    let in_plugin = facts.said(Meaning::PluginLost).is_some();
    // Go exits 2 after a panic, which `go run` prints. A test runner that recovers from one exits 1.
    let exited_2 =
        evidence.exit_code.is_none_or(|code| code == 2) || evidence.output.last_line() == Some("exit status 2");
    let ended_it =
        |line: &&str| in_plugin || exited_2 || (evidence.source == Source::Log && !line.contains("[recovered"));
    if let Some(line) = facts.said(Meaning::GoPanic).filter(ended_it) {
        let who = if in_plugin { Who::last_provider(facts) } else { Who::Command };
        let aside = if line.contains("invalid memory address") {
            " \"Invalid memory address\" means a nil pointer, not a lack of memory."
        } else {
            ""
        };
        return Some(
            Verdict::new(Cause::CRASH, Confidence::Likely, format!("{} crashed: {line}", who.name(facts)))
                .victim(facts, who)
                .advise(format!("This is a bug in a Go program: report it with the stack trace.{aside}")),
        );
    }
    if evidence.pod.is_some() && evidence.output.has_unhandled_exception() {
        return None;
    }
    // A message that names the signal says more than an exit code that passes it on.
    let crashes = facts.signs_of(Meaning::Crashed);
    if let Some(shown) =
        crashes.min_by_key(|shown| (shown.seen.figure("signal").is_none(), shown.seen.figure("victim").is_none()))
    {
        let mut verdict = by_signal(facts, Who::told_of_by(shown), shown.seen.signal()?, false);
        // A program that aborts has usually just said why.
        let reason = evidence.output.error_line.as_ref().filter(|line| !shown.seen.line.contains(line.as_str()));
        if let Some(reason) = reason.filter(|_| shown.seen.signal() == Some(linux::SIGABRT)) {
            verdict.summary += &format!(" after \"{}\"", reason.cut(200));
        }
        let verdict = verdict.because_it_said(shown.seen.line.as_str());
        return Some(verdict.advise_all(facts.advice_with(Meaning::Crashed)));
    }
    let signal =
        evidence.exit_code?.checked_sub(128).filter(|signal| is_crash_signal(*signal) || *signal == linux::SIGSYS)?;
    // Where the tree was watched and no such death was seen, the code alone is too little.
    let could_be = evidence.pid.is_none() || facts.last_deaths().iter().any(|process| process.exit_code.is_none());
    could_be.then(|| {
        let mut verdict = by_signal(facts, Who::SOME_PROCESS, signal, false);
        let reason = evidence.output.error_line.as_ref().filter(|_| signal == linux::SIGABRT && evidence.pod.is_some());
        verdict.summary.extend(reason.map(|reason| format!(" after \"{}\"", reason.cut(200))));
        verdict.because(format!("exit code {} is 128 + {signal}", 128 + signal))
    })
}

fn sender(received: &ReceivedSignal) -> String {
    match (received.from_terminal, received.sender_pid, &received.sender_name) {
        (true, ..) if received.signal == linux::SIGINT => "from the terminal (Ctrl-C)".to_owned(),
        (true, ..) => "from the terminal".to_owned(),
        (_, Some(pid), Some(name)) => format!("from {name} (pid {pid})"),
        (_, Some(pid), None) => format!("from pid {pid}"),
        _ => "from outside its container".to_owned(),
    }
}

pub(super) fn by_signal(facts: &Facts<'_>, who: Who<'_>, signal: i32, proven: bool) -> Verdict {
    meaning_of_signal(facts, &who.name(facts), signal, proven).victim(facts, who)
}

fn meaning_of_signal(facts: &Facts<'_>, name: &str, signal: i32, proven: bool) -> Verdict {
    let confidence = confirmed_if(proven);
    let signal_text = signal_name(signal);
    if let Some(received) = facts.evidence.signals.iter().rev().find(|received| received.signal == signal) {
        return Verdict::new(
            Cause::EXTERNAL_SIGNAL,
            confidence,
            format!("{name} was ended by {signal_text} {}", sender(received)),
        )
        .because(format!("the signal reached whykilled after {}", duration(received.at_ms)));
    }
    if let Some(outer) = facts.evidence.outer_wrapper.filter(|_| [linux::SIGKILL, linux::SIGTERM].contains(&signal)) {
        let summary = format!("{name} was ended by {signal_text}, from a sender that was not seen");
        return Verdict::new(Cause::EXTERNAL_SIGNAL, Confidence::Likely, summary)
            .because_of(super::oom::ruled_out(facts))
            .advise(format!(
                "It ran inside another whykilled (pid {outer}), whose guard may have stopped it for memory. If so, that \
                 one says so next. If not, look for a timeout in the caller."
            ));
    }
    let crashed =
        |how: &str| Verdict::new(Cause::CRASH, confidence, format!("{name} crashed with {signal_text}: {how}"));
    let by_unseen_sender = || {
        Verdict::new(
            Cause::EXTERNAL_SIGNAL,
            confidence,
            format!("{name} was ended by {signal_text}, from a sender that was not seen"),
        )
    };
    match signal {
        linux::SIGKILL => by_sigkill(facts, name, proven),
        linux::SIGSYS => Verdict::new(
            Cause::SECCOMP,
            confidence,
            format!("{name} was killed with SIGSYS: a seccomp filter forbids one of its system calls"),
        )
        .advise(facts.for_pod_or(
            "Loosen the pod's securityContext.seccompProfile, or have the container runtime of node {node} updated. \
             That node's audit log (type=1326) names the call.",
            "Find the call in the host's audit log (type=1326) or with `strace -f`. Allow it in the seccomp profile, \
             or update the container runtime.",
        )),
        linux::SIGILL => crashed("an illegal instruction").advise(
            "It may be built for a newer processor, with AVX for one. Use a build for this CPU; under emulation, a \
             native image.",
        ),
        linux::SIGSEGV => crashed("a bad memory access, not a lack of memory")
            .advise("This is a bug in the program or a native library, or a stack overflow."),
        linux::SIGBUS => crashed("a bus error")
            .advise("A mapped file was probably cut short or replaced while in use, or its file system is full."),
        linux::SIGFPE => crashed("an arithmetic error"),
        linux::SIGABRT | linux::SIGTRAP => crashed("it aborted"),
        linux::SIGPIPE => Verdict::new(
            Cause::EXTERNAL_SIGNAL,
            confidence,
            format!("{name} was ended by SIGPIPE: what it wrote to was closed"),
        ),
        linux::SIGHUP => by_unseen_sender().advise(
            "A terminal or an SSH session sends it when it closes. Run long work under tmux, setsid or systemd-run.",
        ),
        _ => {
            by_unseen_sender()
                .because("the kernel's OOM killer sends only SIGKILL")
                .advise_all((signal == linux::SIGTERM).then(|| {
                "Look for a deadline or a shutdown in whatever manages it. earlyoom also sends SIGTERM, and logs it."
                    .to_owned()
            }))
        }
    }
}

fn by_sigkill(facts: &Facts<'_>, name: &str, proven: bool) -> Verdict {
    let evidence = facts.evidence;
    let Some(fact) = super::oom::ruled_out(facts) else {
        let how_to_settle = match evidence.source {
            Source::Run | Source::Library => "`whykilled doctor` says how to make the OOM counter readable here.",
            Source::Watch => "With the same uid and gid as the process, `whykilled watch` reads the counter.",
            _ => "`whykilled run -- COMMAND` reads the counter that settles it.",
        };
        return Verdict::new(
            Cause::UNKNOWN,
            Confidence::Unknown,
            format!("{name} was ended by SIGKILL, and nothing here shows who sent it"),
        )
        .because("no OOM kill counter could be read, so memory is neither shown nor ruled out")
        .advise(facts.for_pod_or(
            "whykilled's sidecar reads the counter that settles it. {sidecar}",
            &format!("Look for \"Killed process\" in the host's kernel log (`dmesg`). {how_to_settle}"),
        ));
    };
    let undisputed = evidence.oom_kills.as_ref().is_some_and(|kills| kills.total == 0);
    let born_ms = evidence.root().map_or(0, |root| root.first_seen_ms);
    let age = evidence.elapsed_ms.map(|elapsed| duration(elapsed.saturating_sub(born_ms)));
    let age = age.map(|age| format!(" (it came after about {age})")).unwrap_or_default();
    let summary = format!("{name} was ended by SIGKILL from a process, not by the kernel's OOM killer");
    Verdict::new(Cause::EXTERNAL_SIGNAL, confirmed_if(proven && undisputed), summary).because(fact).advise(format!(
        "SIGKILL does not say who sent it. Look for a timeout in the caller or the CI job{age}, and for \
         systemd-oomd or earlyoom in the journal."
    ))
}
