//! Finds where a YAML document ends. A long list is handed out a few items at a time.

use crate::refusal::{MAX_OBJECT_BYTES, Refusal};

/// Fields with which an object, or a pasted part of one, may begin.
const FIRST_FIELDS: &[&str] = &[
    "apiVersion",
    "kind",
    "metadata",
    "items",
    "spec",
    "status",
    "conditions",
    "containerStatuses",
    "initContainerStatuses",
    "allocatedResources",
    "containerID",
    "exitCode",
    "finishedAt",
    "lastProbeTime",
    "lastTransitionTime",
    "message",
    "phase",
    "reason",
    "image",
    "name",
    "lastState",
    "state",
    "terminated",
    "waiting",
    "action",
    "count",
    "involvedObject",
    "insertId",
    "jsonPayload",
];
/// Text with none of these is not worth parsing: it is lines of a log that look like YAML.
const MARKS: &[&str] = &["kind:", "exitCode:", "reason:", "tatuses:", "startedAt:", "Payload:"];
/// A list is parsed whenever this much of it has come.
const BATCH_BYTES: usize = 32 << 10;

pub(super) struct YamlText {
    margin: usize,
    text: String,
    /// The indentation of the dashes of the main list, and where that list starts in the text.
    list: Option<(usize, usize)>,
    /// Whether it is the inside of a pair of braces, as `kubectl -o kyaml` writes them on lines of their own.
    is_in_braces: bool,
}

/// The name in `name: value` or `- name: value`.
fn field(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix("- ").unwrap_or(text);
    let length = text.bytes().position(|byte| !byte.is_ascii_alphanumeric() && byte != b'_' && byte != b'-')?;
    let value = text[length..].strip_prefix(':').filter(|value| value.is_empty() || value.starts_with([' ', '\t']))?;
    text.starts_with(|first: char| first.is_ascii_lowercase()).then(|| (&text[..length], value))
}

impl YamlText {
    /// Starts one, if this can be its first line.
    pub(super) fn begin(line: &str) -> Option<YamlText> {
        let text = line.trim_ascii_start();
        let (name, value) = field(text)?;
        (FIRST_FIELDS.contains(&name) || value.starts_with(" &")).then(|| YamlText {
            margin: line.len() - text.len(),
            text: format!("{text}\n"),
            list: text.starts_with("- ").then_some((0, 0)),
            is_in_braces: name == "apiVersion" && value.trim_ascii_end().ends_with("\","),
        })
    }

    /// Whether the line is part of the document.
    pub(super) fn accepts(&self, line: &str) -> bool {
        let text = line.trim_ascii_start();
        let indent = line.len() - text.len();
        if self.text.len() > BATCH_BYTES && self.text.len() < 2 * BATCH_BYTES && !is_marked(&self.text) {
            return false;
        }
        if text.is_empty() || indent > self.margin || (self.is_in_braces && indent == self.margin) {
            return true;
        }
        let is_list = self.list == Some((0, 0));
        indent == self.margin
            && (text.starts_with("- ") || text.starts_with("# ") || (!is_list && field(text).is_some()))
    }

    /// Adds a line that it accepts, and returns the items before it if they are enough for a batch.
    pub(super) fn push(&mut self, line: &str, starts_line: bool) -> Result<Option<String>, Refusal> {
        if !starts_line {
            self.text.pop();
        }
        let line = line.get(if starts_line { self.margin } else { 0 }..).unwrap_or_default();
        let text = line.trim_ascii_start();
        let indent = line.len() - text.len();
        let mut batch = None;
        match self.list {
            None if text.starts_with("- ") && (self.text == "items:\n" || self.text.ends_with("\nitems:\n")) => {
                self.list = Some((indent, self.text.len()));
            }
            // An anchor may be used by any later item, so a list that has one stays whole.
            Some((dashes, start)) if indent == dashes && text.starts_with("- ") && self.text.len() > BATCH_BYTES => {
                if has_anchor(&self.text) {
                    self.list = None;
                } else {
                    batch = Some(self.text.split_off(start));
                }
            }
            Some((_, start)) if indent == 0 && start > 0 && field(text).is_some() && !text.starts_with('-') => {
                self.list = None
            }
            _ => {}
        }
        self.text.push_str(line);
        self.text.push('\n');
        if self.text.len() > MAX_OBJECT_BYTES { Err(Refusal::ObjectTooLarge) } else { Ok(batch) }
    }

    /// What has not been handed out. `mid_line` says that the input ended without a newline.
    pub(super) fn finish(mut self, mid_line: bool) -> String {
        if self.is_in_braces {
            return format!("{{\n{}}}\n", self.text);
        }
        // `phase` comes after the containers. Without it, `exitCode: 13` may be what is left of 137.
        let last_pod = self.text.rsplit_once("kind: Pod\n").map(|(_, last_pod)| last_pod);
        if mid_line && last_pod.is_some_and(|pod| !pod.contains(" phase: ")) {
            self.text.truncate(self.text.trim_end().rfind('\n').unwrap_or(0));
        }
        self.text
    }
}

/// The objects of a list as kubectl writes one, each as a document of its own.
pub(super) fn listed_objects(text: &str) -> Vec<String> {
    let mut objects: Vec<String> = Vec::new();
    for line in text.split_inclusive('\n') {
        match (line.strip_prefix("- "), objects.last_mut()) {
            (Some(first), _) if first.starts_with("apiVersion: ") => objects.push(first.to_owned()),
            // Some other list, or one whose objects begin with another field.
            (Some(_), _) => return Vec::new(),
            (None, Some(object)) if line.starts_with(char::is_whitespace) => {
                *object += line.strip_prefix("  ").unwrap_or(line);
            }
            _ => {}
        }
    }
    objects
}

pub(super) fn has_anchor(text: &str) -> bool {
    text.match_indices(": &")
        .chain(text.match_indices("- &"))
        .any(|(at, _)| text[at + 3..].starts_with(char::is_alphanumeric))
}

pub(super) fn is_marked(text: &str) -> bool {
    MARKS.iter().any(|mark| text.contains(mark))
}
