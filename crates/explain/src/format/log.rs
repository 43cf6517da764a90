//! Any other line, as part of a log.

use super::excerpt::Excerpt;
use super::{Format, Line, Outcome};
use crate::input::Input;
use crate::log_evidence::LogText;
use crate::prefix::after_stamp;
use crate::refusal::Refusal;
use whykilled_diagnosis::signs::{self, LogScanner};

/// Whether an input is a log at all shows within so many lines.
const SAMPLED_LINES: u64 = 500;
const LEVELS: &[&str] = &[
    "INFO",
    "WARN",
    "ERROR",
    "DEBUG",
    "level=",
    "error:",
    "Error:",
    "warning:",
    "kernel: ",
    "npm error",
    "##[",
    " HTTP/",
    "RequestId",
];

#[derive(Default)]
pub(super) struct Log {
    scanner: LogScanner,
    excerpt: Excerpt,
    lines: u64,
    /// The pod of the last sign of trouble, and of the last line.
    origins: [Option<String>; 2],
}

impl Format for Log {
    fn keywords(&self) -> Vec<&'static str> {
        signs::keywords().collect()
    }

    fn wants_more(&self) -> bool {
        self.scanner.wants_line_after(self.excerpt.last_line()) || self.excerpt.wants_next_line()
    }

    fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
        self.lines += 1;
        input.looks_like_log = input.looks_like_log || (self.lines < SAMPLED_LINES && is_log_line(line.whole));
        let trouble = self.scanner.read(self.excerpt.last_line(), line.body);
        self.excerpt.push(line.body, trouble);
        if trouble.is_some() {
            self.origins[0] = line.origin.map(str::to_owned).or_else(|| crate::entries::origin_in_text(line.body));
        }
        self.origins[1] = line.origin.map(str::to_owned);
        Ok(Outcome::Taken)
    }

    fn skip(&mut self, lines: u64) {
        self.scanner.pass_over(lines);
        self.excerpt.pass_over();
    }

    fn finish(&mut self, input: &mut Input<'_>) -> Result<(), Refusal> {
        let Log { scanner, excerpt, origins: [of_trouble, of_end], .. } = std::mem::take(self);
        let (around_sign, end) = excerpt.finish();
        input.log = Some(LogText { scanner, around_sign, end, origin: of_trouble.or(of_end) });
        Ok(())
    }
}

fn is_log_line(line: &str) -> bool {
    // A time of day, as in syslog and klog, or the seconds since boot, as in dmesg and /dev/kmsg.
    let is_time = |word: &str| after_stamp(word.trim_matches(['[', ']'])).is_some();
    let since_boot = line
        .trim_start()
        .strip_prefix('[')
        .and_then(|rest| rest.split_once(']'))
        .is_some_and(|(stamp, _)| stamp.contains('.') && stamp.trim().parse::<f64>().is_ok());
    since_boot
        || line.contains(",-;")
        || line.split_whitespace().take(4).any(is_time)
        || LEVELS.iter().any(|level| line.contains(level))
}
