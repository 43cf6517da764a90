//! The kernel's records of its OOM kills. The lines go on to be read as a log too.

use super::{Format, Line, Outcome};
use crate::input::Input;
use crate::refusal::Refusal;
use aho_corasick::AhoCorasick;
use std::sync::LazyLock;
use whykilled_diagnosis::evidence::OomRecord;
use whykilled_diagnosis::oom_log::OomLogParser;
use whykilled_diagnosis::signs::is_quoted_record;

/// How Cargo and pytest head the output of a failed test, which may be a sample of a kernel's log.
const TEST_OUTPUT: [&str; 2] = [" stdout ----", "- Captured "];
const LINES_OF_A_TEST: u8 = 20;

static SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| AhoCorasick::new(OomLogParser::KEYWORDS).ok());

#[derive(Default)]
pub(super) struct KernelLog {
    parser: OomLogParser,
    /// How many more lines count as what a test printed.
    lines_of_test: u8,
}

impl Format for KernelLog {
    fn keywords(&self) -> Vec<&'static str> {
        OomLogParser::KEYWORDS.to_vec()
    }

    fn wants_more(&self) -> bool {
        self.parser.wants_every_line()
    }

    fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
        let is_heading =
            line.body.trim_start().starts_with("---") && TEST_OUTPUT.iter().any(|words| line.body.contains(words));
        self.lines_of_test = if is_heading { LINES_OF_A_TEST } else { self.lines_of_test.saturating_sub(1) };
        let keyword = || SEARCH.as_ref().filter(|_| self.lines_of_test == 0)?.find(line.body);
        if self.wants_more() || keyword().is_some_and(|found| !is_quoted_record("", line.body, found.start())) {
            add(self.parser.push(line.whole), input);
        }
        Ok(Outcome::Passed)
    }

    fn skip(&mut self, _lines: u64) {
        self.lines_of_test = 0;
    }

    fn finish(&mut self, input: &mut Input<'_>) -> Result<(), Refusal> {
        input.is_cut |= self.wants_more();
        add(std::mem::take(&mut self.parser).finish(), input);
        Ok(())
    }
}

fn add(record: Option<OomRecord>, input: &mut Input<'_>) {
    if let Some(record) = record {
        input.has_object = true;
        input.has_record = true;
        input.parsed.add_kernel_kill(record);
    }
}
