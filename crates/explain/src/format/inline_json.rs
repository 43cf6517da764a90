//! A pod, an Event, a container or a report as JSON at the end of a log's line, as after `app-1 | `.

use super::{Format, Line, Outcome};
use crate::input::Input;
use crate::memory_budget;
use crate::refusal::Refusal;

const KEYWORDS: &[&str] = &[
    "ontainerStatuses\"",
    "\"lastState\"",
    "\"terminated\":",
    "\"waiting\":",
    "\"qosClass\"",
    "\"involvedObject\"",
    "\"regarding\"",
    "\"OOMKilled\":",
    "\"schema_version\"",
];

pub(super) fn names_an_object(text: &str) -> bool {
    KEYWORDS.iter().any(|keyword| text.contains(keyword))
}

pub(super) struct InlineJson;

impl Format for InlineJson {
    fn keywords(&self) -> Vec<&'static str> {
        KEYWORDS.to_vec()
    }

    fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
        let Some(brace) = line.body.find('{').filter(|_| input.may_unwrap() && names_an_object(line.body)) else {
            return Ok(Outcome::Passed);
        };
        let start = line.body[..brace].strip_suffix('[').map_or(brace, str::len);
        match memory_budget::json(&line.body[start..]) {
            Ok(Ok(value)) => input.add_value(value, false).map(|()| Outcome::Taken),
            _ => Ok(Outcome::Passed),
        }
    }
}
