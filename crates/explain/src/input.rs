//! What the formats have made of one input so far, and where they put each document that they parse.

use crate::entries;
use crate::lines::Then;
use crate::log_evidence::LogText;
use crate::memory_budget::{REPORT_BYTES, kept_bytes};
use crate::parsed_inputs::ParsedInputs;
use crate::refusal::{MAX_PODS, Refusal};
use serde_json::{Value, json};
use whykilled_diagnosis::text::{Text, strip_controls};
use whykilled_diagnosis::{Cause, Report, gap};
use whykilled_k8s::{Added, Mark};

/// An entry may hold a line that is an entry, as Docker's log of a JSON logger does.
const MAX_WRAPPING: u8 = 3;
const CUT_SHORT: &str = "It is cut short or damaged, so something may be missing here.";
const NO_ROOM: &str = "It has too many pods and Events for its size, so some were left out. Explain it in parts.";

/// Text from inside a document, to be read as lines of a log.
pub(crate) struct HandedBack {
    pub text: String,
    pub origin: Option<String>,
}

pub(crate) struct Input<'a> {
    /// What the user calls it.
    name: &'a str,
    pub parsed: &'a mut ParsedInputs,
    pub line_number: u64,
    /// How the last piece of text ended.
    pub then: Then,
    pub handed_back: Vec<HandedBack>,
    /// How many documents are around the line that is being read.
    pub wrapping: u8,
    pub has_text: bool,
    pub has_object: bool,
    /// Whether it holds a killer's own record or a report, which say more than a tool's guess.
    pub has_record: bool,
    pub looks_like_log: bool,
    pub is_cut: bool,
    pub log: Option<LogText>,
    has_list: bool,
    has_foreign: bool,
    lacks_room: bool,
    other_kind: Option<String>,
    /// Why an object with a `schema_version` is no report. That is said only if the input has nothing else.
    not_our_report: Option<whykilled_diagnosis::Error>,
    /// What is wrong with the first object that could not be read.
    damage: Option<String>,
}

impl<'a> Input<'a> {
    pub fn new(name: &'a str, parsed: &'a mut ParsedInputs) -> Input<'a> {
        Input {
            name,
            parsed,
            line_number: 0,
            then: Then::Newline,
            handed_back: Vec::new(),
            wrapping: 0,
            has_text: false,
            has_object: false,
            has_record: false,
            looks_like_log: false,
            is_cut: false,
            log: None,
            has_list: false,
            has_foreign: false,
            lacks_room: false,
            other_kind: None,
            not_our_report: None,
            damage: None,
        }
    }

    pub fn hand_back(&mut self, text: &str, origin: Option<String>) {
        self.handed_back.push(HandedBack { text: strip_controls(text), origin });
    }

    pub fn may_unwrap(&self) -> bool {
        self.wrapping < MAX_WRAPPING
    }

    /// Whether so many more pods or containers may be kept.
    pub fn has_room_for_reports(&mut self, count: usize) -> bool {
        self.has_room_for(count * REPORT_BYTES)
    }

    fn has_room_for(&mut self, bytes: usize) -> bool {
        let has_room = self.parsed.allowance.covers(bytes);
        self.lacks_room |= !has_room;
        has_room
    }

    pub fn note_damage(&mut self, what: &str) {
        self.damage.get_or_insert_with(|| what.to_owned());
    }

    /// Takes a parsed document. `is_cut` says that its end is known to be missing.
    pub fn add_value(&mut self, mut value: Value, is_cut: bool) -> Result<(), Refusal> {
        let items = match &mut value {
            Value::Array(items) => Some(items),
            other => other.get_mut("items").and_then(Value::as_array_mut),
        };
        if let Some(items) = items {
            self.has_list = true;
            let count = items.len();
            let mut items = std::mem::take(items).into_iter().zip(1..);
            return items.try_for_each(|(item, place)| self.add_value(item, is_cut && place == count));
        }
        let origin = entries::origin(&value);
        let value = entries::payload(value);
        let (bytes, pods) = (kept_bytes(&value), self.parsed.saved.pod_count());
        if !entries::is_entry(&value) && !self.parsed.keeps_every_report() && !self.has_room_for(bytes) {
            return Ok(());
        }
        // Other programs have a `schema_version` too.
        if value.get("schema_version").is_some() && value["cause"].is_string() {
            self.parsed.allowance.spend(bytes);
            return self.add_report(value, is_cut);
        }
        if value.get("schema_version").is_some() {
            self.is_cut |= is_cut;
            self.not_our_report = Report::from_json(value.to_string().as_bytes()).err().filter(|_| !is_cut);
        }
        let counts_reports = value["status"].get("containerStatuses").is_some();
        match self.parsed.saved.add(value, is_cut) {
            Ok(added) => {
                if matches!(added, Added::Whole | Added::Incomplete) {
                    self.parsed.allowance.spend(bytes);
                    self.parsed
                        .allowance
                        .spend_on_reports(usize::from(!counts_reports && self.parsed.saved.pod_count() > pods));
                }
                self.note_added(added, origin)
            }
            // The other objects are still worth reading.
            Err(error) => {
                self.note_damage(&error.to_string());
                Ok(())
            }
        }
    }

    /// Looks for containers' states in text that did not parse whole. `before` is from before any of it was added.
    pub fn add_loose_status(&mut self, text: &str, before: Mark) {
        let states = text.matches("exitCode").count() + text.matches("waiting").count();
        let pods = self.parsed.saved.pod_count();
        if self.parsed.allowance.covers(states * REPORT_BYTES) && self.parsed.saved.add_loose_status(text, before) {
            self.has_object = true;
            self.parsed.allowance.spend_on_reports(states * (self.parsed.saved.pod_count() - pods));
        }
    }

    fn add_report(&mut self, mut value: Value, is_cut: bool) -> Result<(), Refusal> {
        self.is_cut |= is_cut;
        if is_cut {
            let mut gaps = value["gaps"].as_array().cloned().unwrap_or_default();
            gaps.push(json!(gap(self.name, CUT_SHORT)));
            value["gaps"] = gaps.into();
        }
        match Report::from_json(value.to_string().as_bytes()) {
            Ok(report) => {
                self.has_record |= *report.cause() != Cause::OK;
                self.parsed.logged_reports.push(report);
                self.has_object = true;
                Ok(())
            }
            Err(_) if is_cut => Ok(()),
            Err(error) => Err(Refusal::BadReport(error.to_string())),
        }
    }

    pub fn note_added(&mut self, added: Added, origin: Option<String>) -> Result<(), Refusal> {
        match added {
            Added::Whole => self.has_object = true,
            Added::Incomplete => (self.has_object, self.is_cut) = (true, true),
            Added::NoStatus => self.is_cut = true,
            Added::OtherKind(kind) => self.other_kind = Some(Text::line(&kind).cut(60).to_string()),
            Added::Foreign(entry) => {
                self.has_foreign = true;
                self.looks_like_log |= entries::is_entry(&entry);
                self.hand_back(&entries::text(&entry), origin);
            }
        }
        if self.parsed.saved.pod_count() > MAX_PODS { Err(Refusal::TooManyPods) } else { Ok(()) }
    }

    /// Adds the log and the gaps to what was found, or says why the input is of no use. `subject` names its run.
    pub fn finish(self, subject: &str) -> Result<(), Refusal> {
        let is_only_log = !self.is_cut && self.other_kind.is_none() && self.damage.is_none();
        let is_of_use = |log: &LogText| {
            log.scanner.has_trouble() || (is_only_log && (self.looks_like_log || log.scanner.has_failure(&log.end)))
        };
        let log = self.log.filter(is_of_use);
        if log.is_none() && !self.has_object {
            return Err(match (self.damage, self.other_kind) {
                _ if !self.has_text => Refusal::Empty,
                _ if self.lacks_room => Refusal::TooDense,
                (Some(damage), _) => Refusal::Damaged(damage),
                _ if self.is_cut => Refusal::CutShort,
                (_, Some(kind)) => Refusal::OtherKind(kind),
                _ if self.has_list && !self.has_foreign => Refusal::EmptyList,
                _ => self.not_our_report.map_or(Refusal::Unrecognised, |error| Refusal::BadReport(error.to_string())),
            });
        }
        let damage = self.damage.map(|damage| format!("An object in it could not be read whole: {damage}."));
        self.parsed.damage.extend(damage.iter().map(|damage| format!("{}: {damage}", self.name)));
        let gaps = [damage.as_deref(), self.is_cut.then_some(CUT_SHORT), self.lacks_room.then_some(NO_ROOM)];
        gaps.into_iter().flatten().for_each(|gap| self.parsed.add_gap(self.name, gap));
        self.parsed.logs.extend(log.map(|text| crate::log_evidence::Log {
            text,
            subject: subject.to_owned(),
            has_record: self.has_record,
            has_object: self.has_object,
        }));
        Ok(())
    }
}
