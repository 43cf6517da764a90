//! The rows of a table of Events, with or without its header.

use super::{Format, Line, Outcome};
use crate::input::Input;
use crate::refusal::Refusal;
use aho_corasick::AhoCorasick;
use std::sync::LazyLock;
use whykilled_k8s::{Added, EVENT_KEYWORDS};

static SEARCH: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| AhoCorasick::new(EVENT_KEYWORDS).ok());

pub(super) struct EventRows;

impl Format for EventRows {
    fn keywords(&self) -> Vec<&'static str> {
        EVENT_KEYWORDS.to_vec()
    }

    fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
        let pods = input.parsed.saved.pod_count();
        let may_be_row = SEARCH.as_ref().is_some_and(|search| search.is_match(line.body));
        if !(may_be_row && input.has_room_for_reports(1) && input.parsed.saved.add_listed_event(line.body)) {
            return Ok(Outcome::Passed);
        }
        input.parsed.allowance.spend_on_reports(input.parsed.saved.pod_count() - pods);
        input.note_added(Added::Whole, None).map(|()| Outcome::Taken)
    }
}
