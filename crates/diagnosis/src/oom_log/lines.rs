//! The parts of single kernel log lines.

use crate::evidence::{Constraint, LoggedTask};
use crate::text::Text;
use crate::units;

/// The kernel cuts a process's name to this many bytes.
const NAME_BYTES: usize = 15;
const MAX_PATH_BYTES: usize = 512;

/// A line that says which process is to be killed, or was.
pub(super) struct Kill {
    pub(super) task: LoggedTask,
    /// False for the "Kill process" line with which old kernels announce their choice.
    pub(super) done: bool,
    pub(super) constraint: Constraint,
    pub(super) total_vm_bytes: Option<u64>,
}

impl Kill {
    pub(super) fn parse(line: &str) -> Option<Kill> {
        let killed = line.split_once("Killed process ");
        let (head, rest) = killed.or_else(|| line.split_once("Kill process "))?;
        let constraint = match head {
            _ if head.ends_with("Memory cgroup out of memory: ") => Constraint::Cgroup,
            _ if head.contains("Out of memory") => Constraint::Host,
            _ => Constraint::Unknown,
        };
        let total_vm_bytes = kilobytes_after(rest, "total-vm:");
        if constraint == Constraint::Unknown && total_vm_bytes.is_none() {
            // Any program may say that it killed a process.
            return None;
        }
        let pid = leading_number(rest)?.0.try_into().ok()?;
        // A name may hold brackets itself, as "(sd-pam)" does.
        let named = rest.split_once("total-vm:").map_or(rest, |(named, _)| named);
        let (task_name, _) = named.split_once('(')?.1.rsplit_once(')')?;
        let shared = kilobytes_after(rest, "shmem-rss:").unwrap_or(0);
        let held_bytes = kilobytes_after(rest, "anon-rss:").map(|anonymous| anonymous.saturating_add(shared));
        let task = LoggedTask { pid, name: name(task_name), held_bytes };
        Some(Kill { task, done: killed.is_some(), constraint, total_vm_bytes })
    }
}

pub(super) fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

fn leading_number(text: &str) -> Option<(u64, &str)> {
    let (digits, rest) = text.split_at(text.find(|next: char| !next.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, rest))
}

/// In bytes, the figure in `label123kB`. Without its unit, it may have been cut short.
pub(super) fn kilobytes_after(text: &str, label: &str) -> Option<u64> {
    let (kilobytes, unit) = leading_number(text.split_once(label)?.1)?;
    (unit.starts_with("kB") || unit.starts_with("KB")).then(|| kilobytes.saturating_mul(1024))
}

/// The figure of a line that ends in `name 123`.
pub(super) fn statistic(line: &str, name: &str) -> Option<u64> {
    let (head, figure) = line.rsplit_once(' ')?;
    let before = head.strip_suffix(name)?;
    if before.is_empty() || before.ends_with([' ', '\t', ';']) { figure.parse().ok() } else { None }
}

pub(super) fn path(raw: &str) -> Text {
    Text::line(raw.trim()).cut(MAX_PATH_BYTES)
}

/// A process's name. `/dev/kmsg` writes each byte that is not printable ASCII as `\xNN`.
pub(super) fn name(raw: &str) -> Text {
    let mut pieces = raw.split("\\x");
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend(b"\\x".iter().copied().chain(piece.bytes())),
        }
    }
    Text::line(&String::from_utf8_lossy(&bytes)).cut(4 * NAME_BYTES)
}

/// The name with which `head` ends, after whatever the logger put in front.
pub(super) fn name_at_end(head: &str) -> Text {
    let head = raw_record(head).map_or(head, |(_, message)| message);
    let mut rest = ["kernel: ", "] "].iter().fold(head, |head, mark| head.rsplit(mark).next().unwrap_or(head)).trim();
    // After a prefix of some other kind, only the length shows where the name starts.
    while let Some((_, shorter)) = rest.split_once(' ').filter(|_| name(rest).len() > NAME_BYTES) {
        rest = shorter;
    }
    name(rest)
}

/// The microseconds and the message of a `/dev/kmsg` record.
fn raw_record(line: &str) -> Option<(u64, &str)> {
    let (fields, message) = line.trim_start().split_once(';')?;
    let mut numbers = fields.split(',').map(|field| field.parse().ok());
    let (_priority, _sequence) = (numbers.next()??, numbers.next()??);
    Some((numbers.next()??, message))
}

pub(super) fn seconds_since_boot(line: &str) -> Option<f64> {
    if let Some((microseconds, _)) = raw_record(line) {
        return Some(microseconds as f64 / 1e6);
    }
    // With a plus sign it is the time since the line before.
    let stamp = between(line, "[", "]")?.trim();
    stamp.parse().ok().filter(|_| stamp.contains('.') && stamp.starts_with(|first: char| first.is_ascii_digit()))
}

/// When the line was logged, in the logger's own words, since they may be in any language.
pub(super) fn time(line: &str) -> Option<Text> {
    let is_clock = |stamp: &&str| stamp.matches(':').count() >= 2 && stamp.len() <= 80;
    let before_kernel = line.split_once(" kernel: ").map(|(stamp, _)| stamp);
    let in_brackets = between(line, "[", "]");
    let first_word = line.split_whitespace().next().filter(|word| word.starts_with("20"));
    match [before_kernel, in_brackets, first_word].into_iter().flatten().find(is_clock) {
        Some(stamp) => Some(Text::line(stamp.trim())),
        None => seconds_since_boot(line)
            .map(|seconds| format!("{} after boot", units::duration((seconds * 1e3) as u64)).into()),
    }
}
