//! Container statuses in YAML or JSON that no longer parses, since its indentation or some lines are gone.
//!
//! A field is placed by its name and by the fields before it.

use crate::model::{self, ContainerStatus, State, owner_of_reason};
use serde_json::{Value, json};

const MOST_CONTAINERS: usize = 64;
const MAX_MESSAGE_BYTES: usize = 8192;

/// The statuses that show a run's end or a wait. None if the text has several pods, since they would mix.
pub(super) fn statuses(text: &str) -> Vec<ContainerStatus> {
    if text.matches("containerStatuses").nth(1).is_some() {
        return Vec::new();
    }
    let mut reader = Reader::default();
    text.lines().for_each(|line| reader.push(line));
    let is_telling = |state: &State| {
        let ended = state.terminated.as_ref().map(|run| &run.reason);
        let reason = ended.or(state.waiting.as_ref().map(|waiting| &waiting.reason));
        reason.is_some_and(|reason| owner_of_reason(reason).is_some())
    };
    let statuses = reader.containers.into_iter().filter_map(|status| model::read::<ContainerStatus>(status).ok());
    statuses.filter(|status| is_telling(&status.state) || is_telling(&status.last_state)).collect()
}

#[derive(Default)]
struct Reader<'a> {
    containers: Vec<Value>,
    /// `state` or `lastState`, until its kind is named.
    slot: Option<&'a str>,
    /// The slot and the kind of the state whose fields are being read.
    state: Option<(&'a str, &'a str)>,
    in_message: bool,
}

impl<'a> Reader<'a> {
    fn push(&mut self, line: &'a str) {
        let text = line.trim().trim_start_matches("- ");
        let (key, value) = text.split_once(':').unwrap_or(("", text));
        let (key, value) = (key.trim_matches('"'), unquoted(value));
        let was_in_message = std::mem::take(&mut self.in_message);
        match key {
            "state" | "lastState" => self.begin_slot(key),
            "terminated" | "waiting" | "running" if ["", "{"].contains(&value.as_str()) => {
                if self.slot.is_none() {
                    self.begin_slot("state");
                }
                self.state = self.slot.take().map(|slot| (slot, key));
                self.fields().into_iter().for_each(|fields| *fields = json!({}));
            }
            "exitCode" | "signal" => self.set(key, json!(value.parse::<i32>().ok())),
            "reason" | "startedAt" | "finishedAt" | "containerID" => self.set(key, json!(value)),
            "message" => {
                self.set(key, json!(value.trim_start_matches(['|', '>'])));
                self.in_message = true;
            }
            "name" | "restartCount" => {
                self.state = None;
                // In kubectl's order they follow `lastState`. Any other name may be a volume's or a variable's.
                let follows = |status: &&mut Value| status.get("state").is_none() && status.get(key).is_none();
                if let Some(status) = self.containers.last_mut().filter(follows) {
                    status[key] = if key == "name" { json!(value) } else { json!(value.parse::<u32>().ok()) };
                }
            }
            _ if was_in_message => self.continue_message(text),
            "" => {}
            _ => self.state = None,
        }
    }

    fn begin_slot(&mut self, slot: &'a str) {
        (self.slot, self.state) = (None, None);
        if self.containers.last().is_none_or(|status| status.get(slot).is_some()) {
            if self.containers.len() >= MOST_CONTAINERS {
                return;
            }
            self.containers.push(json!({}));
        }
        self.containers.last_mut().into_iter().for_each(|status| status[slot] = json!({}));
        self.slot = Some(slot);
    }

    fn fields(&mut self) -> Option<&mut Value> {
        let (slot, kind) = self.state?;
        Some(&mut self.containers.last_mut()?[slot][kind])
    }

    /// A field that comes again is of something else.
    fn set(&mut self, key: &str, value: Value) {
        match self.fields() {
            Some(fields) if fields.get(key).is_none() => fields[key] = value,
            _ => self.state = None,
        }
    }

    fn continue_message(&mut self, text: &str) {
        if let Some(Value::String(message)) = self.fields().and_then(|fields| fields.get_mut("message"))
            && message.len() < MAX_MESSAGE_BYTES
        {
            *message = format!("{message} {text}").trim().to_owned();
            self.in_message = true;
        }
    }
}

fn unquoted(value: &str) -> String {
    let value = value.trim().trim_end_matches(',');
    serde_json::from_str(value).unwrap_or_else(|_| value.trim_matches('\'').to_owned())
}
