//! Programs and Terraform plugins that never got going.

use super::Verdict;
use super::victim::Who;
use crate::codes::{Cause, Confidence};
use crate::evidence::StartProblem;
use crate::facts::Facts;
use crate::signs::Meaning;
use crate::units::{cores, duration, percent};

/// go-plugin gives a plugin this long to print its handshake.
const HANDSHAKE_MS: u64 = 60_000;
/// A socket's path has room for 107 bytes, and go-plugin adds `/plugin` and up to ten digits to TMPDIR.
const LONGEST_SAFE_TMPDIR: usize = 90;

pub(super) fn not_started(facts: &Facts<'_>) -> Option<Verdict> {
    let failure = facts.evidence.start_failure.as_ref()?;
    let detail = &failure.detail;
    let (reason, advice) = match failure.problem {
        StartProblem::NotFound if detail.contains('/') => (format!("{detail} does not exist"), "Check the path."),
        StartProblem::NotFound => {
            ("it was not found on PATH".to_owned(), "Install it, give its full path, or add its directory to PATH.")
        }
        StartProblem::NotExecutable => (
            format!("this user has no permission to execute {detail}"),
            "Make it executable with `chmod +x`, and check the directories above it.",
        ),
        StartProblem::NoexecMount => (
            format!("{detail} is on a noexec mount"),
            "Move it to another file system, or mount this one without noexec.",
        ),
        StartProblem::Directory => (format!("{detail} is a directory"), "Name the program inside it."),
        StartProblem::WrongArchitecture => (
            format!("it is built for another architecture ({detail})"),
            "Install the build for this machine, or build the image for this platform.",
        ),
        StartProblem::NotAProgram => (
            format!("{detail} is not a Linux program"),
            "Check that the download is whole, unpacked and meant for Linux.",
        ),
        StartProblem::MissingLoader => (
            format!("the file exists, but its dynamic loader {detail} does not"),
            "It was built for another C library, such as glibc on Alpine. Use a static build, or an image with that loader.",
        ),
        StartProblem::MissingInterpreter => (
            format!("the file exists, but its interpreter {detail} does not"),
            "Install that interpreter, or correct the #! line. A virtualenv that was moved does this.",
        ),
        StartProblem::CrlfShebang => (
            format!("its #! line ends in CRLF, so \"{detail}\" is looked for with a carriage return after it"),
            "Convert the file to Unix line endings with dos2unix, and set `eol=lf` in .gitattributes.",
        ),
        StartProblem::MissingDirectory => {
            (format!("its working directory {detail} does not exist"), "Create the directory, or choose another.")
        }
        StartProblem::Unknown => (detail.to_string(), ""),
    };
    let verdict = Verdict::new(
        Cause::START_FAILED,
        Confidence::Confirmed,
        format!("{} could not be started: {reason}", facts.name()),
    );
    Some(if advice.is_empty() { verdict } else { verdict.advise(advice) })
}

pub(super) fn plugin_not_started(facts: &Facts<'_>) -> Option<Verdict> {
    let evidence = facts.evidence;
    let provider = Who::last_provider(facts);
    let name = provider.name(facts);
    let shim_saw_none = evidence.plugin.as_ref().is_some_and(|plugin| !plugin.handshake_seen)
        && evidence.exit_code.is_some()
        && facts.failed();
    let timed_out = facts.said(Meaning::PluginStartTimeout);
    let line = timed_out.or(facts.said(Meaning::PluginNoHandshake));
    if line.is_none() && !shim_saw_none {
        return None;
    }
    let tmpdirs = evidence.processes.iter().filter_map(|process| process.settings.tmpdir.as_ref());
    let too_long =
        tmpdirs.map(|tmpdir| tmpdir.trim_end_matches('/').len()).max().filter(|length| *length > LONGEST_SAFE_TMPDIR);
    let verdict = match too_long {
        _ if timed_out.is_some() => missed_handshake(facts, &name),
        Some(length) => Verdict::new(
            Cause::START_FAILED,
            Confidence::Likely,
            format!("{name} could not start: its socket path is too long"),
        )
        .because(format!("TMPDIR has {length} characters, and the whole path of a socket in it may have 107"))
        .advise(format!("Set TMPDIR to a path of at most {LONGEST_SAFE_TMPDIR} characters, such as /tmp.")),
        None if shim_saw_none => {
            let said = evidence.output.error_line.as_deref().map(|line| format!(": {line}")).unwrap_or_default();
            Verdict::new(
                Cause::START_FAILED,
                Confidence::Confirmed,
                format!("{name} exited before its handshake{said}"),
            )
        }
        None => Verdict::new(
            Cause::START_FAILED,
            Confidence::Likely,
            format!("{name} ended, or printed something else, before its handshake"),
        )
        .advise(
            "Terraform hides a plugin's stderr. See it with TF_LOG=debug, or put the provider behind `whykilled shim`.",
        ),
    };
    Some(verdict.because_it_said(line).victim(facts, provider).unless_cause_is(&[Cause::OOM_KILL, Cause::MEMORY_GUARD]))
}

/// A shim that was killed around the deadline, with no handshake yet, was killed for that.
pub(super) fn shim_missed_handshake(facts: &Facts<'_>) -> Option<Verdict> {
    facts.evidence.plugin.as_ref().filter(|plugin| !plugin.handshake_seen)?;
    let waited = facts.evidence.elapsed_ms.filter(|elapsed| *elapsed >= HANDSHAKE_MS / 4 * 3)?;
    let fact = format!("no handshake after {}, and then the shim was killed", duration(waited));
    Some(missed_handshake(facts, &facts.name()).victim(facts, Who::Command).because(fact))
}

fn missed_handshake(facts: &Facts<'_>, name: &str) -> Verdict {
    let missed = format!("{name} missed its {} s handshake", HANDSHAKE_MS / 1000);
    match facts.evidence.cpu.limit_cores.zip(facts.throttled_ratio().filter(|ratio| *ratio >= 0.5)) {
        Some((limit, ratio)) => {
            let summary =
                format!("{missed}: under cpu: {} it was throttled in {} of CPU periods", cores(limit), percent(ratio));
            Verdict::new(Cause::START_FAILED, Confidence::Likely, summary)
        }
        None => Verdict::new(Cause::START_FAILED, Confidence::Likely, missed)
            .advise("Run it again under `whykilled run --stall-after 20s` to see what the plugin is waiting for.")
            .advise_all(facts.said(Meaning::Killed).map(|_| {
                "The host sends SIGKILL at that deadline. One that came sooner is from elsewhere, most often for memory."
                    .to_owned()
            })),
    }
}
