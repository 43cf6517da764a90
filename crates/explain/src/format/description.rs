//! The output of `kubectl describe pod`, whole or in part.

use super::{Format, Line, Outcome};
use crate::input::Input;
use crate::refusal::Refusal;
use std::collections::VecDeque;
use whykilled_k8s::Description;

const KEPT_LINES: usize = 1000;
const KEPT_LINE_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct Described {
    description: Option<Description>,
    /// Its last lines, in case it turns out to describe no pod.
    lines: VecDeque<String>,
    containers: usize,
}

impl Format for Described {
    fn keywords(&self) -> Vec<&'static str> {
        vec!["Last State:", "Restart Count:", "QoS Class:"]
    }

    fn is_document(&self) -> bool {
        true
    }

    fn wants_more(&self) -> bool {
        self.description.is_some()
    }

    fn read(&mut self, Line { body, .. }: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
        match self.description.as_mut().map(|description| description.push(body)) {
            Some(true) => {}
            Some(false) => self.finish(input)?,
            None => self.description = Description::begin(body),
        }
        if self.description.is_none() {
            return Ok(Outcome::Passed);
        }
        self.containers += usize::from(body.contains("State:") && !body.contains("Last State:"));
        self.lines.drain(..self.lines.len().saturating_sub(KEPT_LINES));
        self.lines.push_back(body[..body.floor_char_boundary(KEPT_LINE_BYTES)].to_owned());
        Ok(Outcome::Taken)
    }

    fn finish(&mut self, input: &mut Input<'_>) -> Result<(), Refusal> {
        let lines = Vec::from(std::mem::take(&mut self.lines));
        let reports = std::mem::take(&mut self.containers).max(1);
        let Some(description) = self.description.take().filter(|_| input.has_room_for_reports(reports)) else {
            return Ok(());
        };
        match input.parsed.saved.add_description(description) {
            Some(added) => {
                input.parsed.allowance.spend_on_reports(reports);
                return input.note_added(added, None);
            }
            None => input.hand_back(&lines.join("\n"), None),
        }
        Ok(())
    }
}
