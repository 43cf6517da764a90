//! Picks the line that a person would quote from the end of a failed run's output.

use super::pattern::Pattern;
use super::stack_traces::{is_frame, is_indented};
use super::without_margin;

/// Further up, a line is more likely to be about something that was survived.
const MOST_LINES: usize = 400;
/// The same with the lines of stack traces, which do not count otherwise.
const MOST_LINES_WITH_TRACES: usize = 5000;

/// How .NET begins its last words.
pub(super) const UNHANDLED: &str = "Unhandled exception. ";

/// What a CI service, a container tool or a package manager puts before the line of the program that it runs.
static PREFIX: Pattern = Pattern::new(concat!(
    r"^(?:(?:\[Container\] )?[\d/-]{8,10}[ T][\d:.,]{8,}Z? |#\d+ [\d.]+ |\d+\.\d{1,3} |[a-zA-Z][\w.-]* +\| |remote: |npm (?:error|ERR!)(?: |$)",
    r"|\w{3} [ \d]\d [\d:]{8} \S+ [^\s:]+: |(?:app|heroku)\[[\w.]+\]: )?(.*)",
));

/// What tools print around the real error, and the frames of a stack.
static BOILERPLATE: Pattern = Pattern::new(concat!(
    r"^(?:at \S|\.\.\. \d+ (?:more|common frames)|File .*, line \d|from \S+:\d+:in |\[notice\]|note: |hint: |help: |warning: |[Ww]arn |WARN",
    r"|npm (?:notice|warn)|Node\.js v|(?:path|command|code|errno|syscall|workspace|location|cwd) \S|Traceback |Require stack|throw |stack backtrace",
    r"|info Visit |\[end of output\]|gyp ERR! (?:System|command|cwd|node|not ok)|For more information|Some errors have|See '|Run '|Usage:|Try ')",
    r"|A complete log of this run|See above for output|Encountered error while generating|subprocess-exited-with-error",
    r"|failed-wheel-build-for-install|metadata-generation-failed|Running pip as the 'root' user|This is (?:related to|probably not a problem with) npm",
    r"|\[Help 1\] http|Re-run Maven|To see the full stack trace|For more information about the errors|^\[ERROR\]\s*(?:-> \[Help|$)",
    // The properties that Node prints after an error's stack, and the rules in Python's exception groups.
    r"|^\w+: (?:true|false|null|undefined),?$|^[a-z_]\w*(?:Error|Exception): [\[{']|^\+-[+-]",
    r"|^\S+\.go:\d+(?: \+0x\w+)?$|^[a-z][\w./@-]*\.[\w.()*]+$",
    r"|^>? ?\d* *\| |was sent SIGTERM!|^\(Use `node |^# [a-z]|terminating connection due to administrator command",
    r"|[$#%] echo \$\?$|^\S+@\S+[$#] ?$|After correcting the problems|mvn <args>|Cleaning up (?:project|file)|^> (?:Run with|Get more help)",
));

/// Lines that say only that something else failed.
static ONLY_PASSES_ON: Pattern = Pattern::new(concat!(
    r"(?i:exit(?:ed)?(?: with)?(?: (?:a )?non-zero)?(?: exit)? (?:code|status|value):? -?\d+\W*$|non-zero (?:exit )?(?:code|status))",
    r"|^g?make(?:\[\d+\])?: \*\*\* .*Error \d+|could not compile `|aborting due to|test failed, to rerun|^test result: FAILED",
    r"|ninja: build stopped|^(?:FAIL|FAILED|BUILD FAIL|FAILURE: Build failed|Build FAILED|failures:)(?:$|ED|URE|[\s.:(])",
    r"|Failed (?:to build|building wheel)|Could not build wheels|did not run successfully|Lifecycle script|ELIFECYCLE",
    r"|^(?:Tests?|Test Suites):|\d+ (?:failed|failing|errors?)\b|ld returned \d|compilation terminated|COMPILATION ERROR",
    r"|^Error:?$|Failed with result|There (?:are|were) test failures|rake aborted|did not complete successfully|Job failed",
    r"|^error: (?:update|preview) failed$|Failed with errors|terminated by SIG\w+$|sending SIGTERM to all|^Exiting\W*$",
    r"|^Failed at the \S+ \S+ script|^\S+@\S+ \S+: `.*`$|^Phase complete: ",
));

/// Which of several lines of a kind is the one.
#[derive(Clone, Copy, PartialEq)]
enum Pick {
    /// A compiler's later errors often follow from its first.
    First,
    Last,
    /// The message is on the line after it.
    Next,
}

/// Kinds of line that state an error. The first kind that is there is quoted.
#[rustfmt::skip]
static KINDS: [(Pick, Pattern); 12] = [
    // Compilers, linkers and type checkers.
    (Pick::First, Pattern::new(concat!(
        r"^(?:\[ERROR\] |e: )?\S+\.\w+(?::\d+(?::\d+)?|\(\d+,\d+\)):? (?:- )?(?:fatal )?error\b|^error\[E\d+\]|^\S+\.go:\d+:\d+: ",
        r"|^\[ERROR\] \S+\.(?:java|kt|scala):\[\d|^e: \S+\.kts?:|undefined reference to |ld: cannot find |^error TS\d+",
    ))),
    (Pick::First, Pattern::new(r"^FAILED \S+::.* - .*[^.]$")),
    (Pick::Next, Pattern::new(r"^thread '.*' (?:\(\d+\) )?panicked at \S+:$|^CMake Error.*:$")),
    // Test runners.
    (Pick::First, Pattern::new(r"^E +[\w.]+(?:Error|Exception)\b|^E +assert |^\w+_test\.go:\d+: \S|^● .+ › |^Failure/Error: ")),
    (Pick::Last, Pattern::new(r"^Caused by: [\w.$]+(?:Error|Exception)\b|^\[cause\]: \w*Error\b|^---> [\w.]+Exception\b")),
    // Exceptions, and tools that start the line with the word.
    (Pick::Last, Pattern::new(concat!(
        r#"^(?:Exception in thread ".*" |Unhandled exception\. |Uncaught |PHP Fatal error: +|\[\w+\] )?(?:[\w$]+(?:\.|::))*\w*(?:Error|Exception)(?: \[\w+\]| \(\w+\))?(?::\s|$)"#,
        r"|^(?:[a-z_]\w*\.)+[A-Z]\w+: \S|^\S+:\d+:in .*\([A-Z][\w:]+\)$|^panic: |^thread '.*' panicked at |^(?:fatal|FATAL|Fatal error):? ",
        r"|^Process terminated\. |^what\(\): |Assertion .* failed\.?$|^Error from server|^Error response from daemon|^Error in .* :|^\*\* \(\w",
    ))),
    (Pick::Next, Pattern::new(r"^\* What went wrong:$|^Description:$|^error: \d+ errors? occurred:$")),
    (Pick::First, Pattern::new(concat!(
        r"^(?:ERROR|error|E)(?::| [A-Za-z]) ?\S|^\[ERROR\] Failed to execute goal|^curl: \(\d+\)|^ERR_PNPM_\w+|^ERROR \d+ \(",
        r"|^(?:404 +Not Found|notarget No |ERESOLVE |enoent |Missing script|network request)|^[\w./-]+: (?:fatal )?(?:error|ERROR): ",
        r"|^configure: error: |YN00(?:01|09|28|35): |^Jest: .* coverage threshold .* not met",
        r"|^g?make(?:\[\d+\])?: \*\*\* |^##\[error\]\S|^(?:not ok \d+|--- FAIL:|FAIL:|✖|✕|●) \S",
    ))),
    // A shell's or a system call's words.
    (Pick::Last, Pattern::new(
        r"(?i:: (?:command )?not found$|: (?:no such file or directory|permission denied|connection refused|read-only file system)|syntax error)",
    )),
    // A logger's last level.
    (Pick::Last, Pattern::new(r"\b(?:FATAL|FTL)\b|level=fatal|\[emerg\]|^F\d{4} \d")),
    // From here on a line is no proof of a failure.
    (Pick::Last, Pattern::new(r"\b(?:ERROR|FATAL|CRITICAL|SEVERE|PANIC)\b|level=(?:error|fatal)|\[(?:error|emerg|crit)\]|^[EF]\d{4} ")),
    (Pick::Last, Pattern::new(r"(?i)\b(?:error|fatal|exception|failed|panic|cannot|could not|unable to|denied|not found|invalid)\b")),
];
const INNER_EXCEPTION: usize = 4;
const EXCEPTION: usize = 5;
const PROVING_KINDS: usize = 10;
/// An earlier error is of another command, or was survived, if this many lines of routine follow it.
const ROUTINE_LINES: usize = 3;
static ROUTINE: Pattern = Pattern::new(r"\b(?:INFO|DEBUG)\b|\bLOG: |level=(?:info|debug)|^I\d{4} |^##\[group\]Run ");

static FAILED_ASSERTION: Pattern = Pattern::new(concat!(
    r"\bAssertion(?:Failed)?Error\b|^E +assert |^FAILED \S+ - assert |^assertion (?:`.*` )?failed|^expect\(received\)|^Failure/Error: ",
    r"|^\w+_test\.go:\d+: .*\b(?:want|expected)\b|^\d+ examples?, [1-9]\d* failures?",
));

/// The lines that say anything, each with how far it is from the end.
fn telling(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut counted = 0;
    let lines = text.lines().rev().take(MOST_LINES_WITH_TRACES).enumerate().filter(|(_, line)| !is_frame(line));
    let lines = lines.take_while(move |(_, line)| {
        counted += usize::from(!is_indented(line) && !line.is_empty());
        counted <= MOST_LINES
    });
    let lines = lines.map(|(distance, line)| (distance, bare(line)));
    lines.filter(|(_, line)| line.contains(char::is_alphanumeric) && !BOILERPLATE.is_in(line))
}

/// A line without what stands before it. In an exception group, Python puts a bar before each exception.
fn bare(line: &str) -> &str {
    let line = without_margin(PREFIX.group(line.trim_start()).unwrap_or(line)).trim_end();
    line.strip_prefix("| ").filter(|rest| KINDS[EXCEPTION].1.is_in(rest)).unwrap_or(line)
}

fn kind_of(line: &str) -> Option<usize> {
    // pytest's summary starts as the lines do that say no more than "failed".
    let says_why = !ONLY_PASSES_ON.is_in(line) || KINDS[1].1.is_in(line) || line.ends_with("occurred:");
    KINDS.iter().position(|(_, pattern)| pattern.is_in(line)).filter(|_| says_why)
}

/// The line that best says why the program failed, and how well: lower is better.
pub(super) fn best(text: &str) -> Option<(usize, String)> {
    let mut lines: Vec<(&str, Option<usize>)> = Vec::new();
    let mut routine = None;
    let mut is_above_last_exception = false;
    for (_, line) in telling(text) {
        // Above the exception that ended the program, the causes are those of others.
        let kind = kind_of(line).filter(|kind| *kind != INNER_EXCEPTION || !is_above_last_exception);
        is_above_last_exception |= line.starts_with("Exception in thread \"main\"") || line.starts_with(UNHANDLED);
        if kind.is_some_and(|kind| kind < PROVING_KINDS) {
            routine = Some(0);
        } else if let Some(count) = routine.as_mut().filter(|_| ROUTINE.is_in(line) && !line.starts_with("[INFO]")) {
            *count += if line.starts_with("##[") { ROUTINE_LINES } else { 1 };
            if *count >= ROUTINE_LINES {
                break;
            }
        }
        // A word such as "failed" counts only at the very end.
        lines.push((line, kind.filter(|kind| *kind + 1 < KINDS.len() || lines.len() < 8)));
    }
    let Some(kind) = lines.iter().filter_map(|(_, kind)| *kind).min() else {
        let last = lines.iter().find(|(line, _)| !ONLY_PASSES_ON.is_in(line)).or(lines.first())?;
        return Some((KINDS.len(), last.0.to_owned()));
    };
    let mut places = (0..lines.len()).filter(|place| lines[*place].1 == Some(kind));
    let after = |place: usize| Some(lines[place.checked_sub(1)?].0);
    let line = match KINDS[kind].0 {
        Pick::Last => lines[places.next()?].0.to_owned(),
        Pick::First => lines[places.next_back()?].0.to_owned(),
        Pick::Next => {
            let place = places.next_back()?;
            // Gradle gives the task, and then the reason after "> ".
            let reason = after(place.saturating_sub(1)).and_then(|line| line.strip_prefix("> "));
            let parts = [after(place).or(Some(lines[place].0)), reason];
            parts.into_iter().flatten().collect::<Vec<&str>>().join(" ")
        }
    };
    let said = ["E  ", "[cause]: ", "---> "].iter().find_map(|mark| line.strip_prefix(mark));
    Some((kind, said.unwrap_or(&line).trim_start().to_owned()))
}

/// Where a log last states an error, by line number.
#[derive(Default)]
pub(super) struct Errors {
    /// One that says what went wrong.
    pub specific: Option<u64>,
    /// A test's failed assertion.
    pub assertion: Option<u64>,
    /// Any, if the log does not go on with its routine afterwards.
    pub at_the_end: Option<u64>,
}

/// `text` ends with line number `lines`. Lines that are signs are not counted as specific.
pub(super) fn last_errors(text: &str, lines: u64, is_sign: impl Fn(u64) -> bool) -> Errors {
    let mut errors = Errors::default();
    let assertion = telling(text).find(|(_, line)| FAILED_ASSERTION.is_in(line));
    errors.assertion = assertion.map(|(distance, _)| lines.saturating_sub(distance as u64));
    let mut routine = 0;
    for (told, (distance, line)) in telling(text).enumerate() {
        let at = lines.saturating_sub(distance as u64);
        let kind = kind_of(line);
        let is_specific = kind.is_some_and(|kind| kind < PROVING_KINDS);
        if routine < ROUTINE_LINES && (is_specific || (kind == Some(PROVING_KINDS) && told < 2)) {
            errors.at_the_end.get_or_insert(at);
        }
        if is_specific && !is_sign(at) {
            errors.specific = Some(at);
            break;
        }
        routine += usize::from(ROUTINE.is_in(line));
    }
    errors
}
