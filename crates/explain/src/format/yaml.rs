//! YAML: an object, a list of them, or a pasted part of one.

use super::yaml_text::{self, YamlText};
use super::{Format, Line, Outcome};
use crate::input::Input;
use crate::lines::Then;
use crate::memory_budget::{Budget, Metered};
use crate::refusal::{MAX_DEPTH, MAX_OBJECT_BYTES, MAX_YAML_ALIASES, Refusal};
use serde::de::DeserializeSeed;
use serde_json::Value;

const TABS: &str = "it is indented with tabs, which YAML forbids; indent it with spaces";

#[derive(Default)]
pub(super) struct Yaml(Option<YamlText>);

impl Format for Yaml {
    fn keywords(&self) -> Vec<&'static str> {
        vec!["apiVersion: ", "containerStatuses:", "lastState:", "  exitCode: ", "involvedObject:"]
    }

    fn is_document(&self) -> bool {
        true
    }

    fn wants_more(&self) -> bool {
        self.0.is_some()
    }

    fn read(&mut self, line: Line<'_>, input: &mut Input<'_>) -> Result<Outcome, Refusal> {
        match &mut self.0 {
            Some(text) if !line.is_start || text.accepts(line.body) => {
                text.push(line.body, line.is_start)?.map_or(Ok(()), |batch| add(&batch, input))?;
            }
            Some(_) => return self.finish(input).map(|()| Outcome::Passed),
            None => self.0 = YamlText::begin(line.body),
        }
        Ok(if self.0.is_some() { Outcome::Taken } else { Outcome::Passed })
    }

    fn finish(&mut self, input: &mut Input<'_>) -> Result<(), Refusal> {
        let Some(text) = self.0.take() else { return Ok(()) };
        let text = text.finish(input.then == Then::End);
        // kubectl writes a List's kind after its items.
        input.is_cut |= text.starts_with("apiVersion: v1\nitems:\n") && !text.contains("\nkind: ");
        add(&text, input)
    }
}

fn add(text: &str, input: &mut Input<'_>) -> Result<(), Refusal> {
    if !yaml_text::is_marked(text) && !yaml_text::has_anchor(text) {
        input.hand_back(text, None);
        return Ok(());
    }
    let (value, has_fault) = parse_to_fault(text)?;
    // A fault in one object of a list must not hide those after it.
    let items = if has_fault { yaml_text::listed_objects(text) } else { Vec::new() };
    if items.len() > 1 && !yaml_text::has_anchor(text) {
        if text.contains("\n\t") {
            input.note_damage(TABS);
        } else {
            input.is_cut = true;
        }
        return items.iter().try_for_each(|item| add(item, input));
    }
    let (pods, before) = (input.parsed.saved.pod_count(), input.parsed.saved.mark());
    let (is_object, is_null) = (value.get("apiVersion").is_some(), value.is_null());
    let only_asks_for_states = !has_fault && is_spec_of_other_kind(&value);
    if has_fault && is_object && text.contains("\n\t") {
        input.note_damage(TABS);
    } else if !is_null {
        input.add_value(value, false)?;
    }
    if !only_asks_for_states {
        input.add_loose_status(text, before);
    }
    let is_object = is_object || input.parsed.saved.pod_count() > pods;
    input.is_cut |= has_fault && is_object;
    // It may only have begun like YAML, and then the lines after the fault may be the telling ones.
    if !is_object && (is_null || has_fault) {
        input.hand_back(text, None);
    }
    Ok(())
}

/// A policy's spec may spell out a container's state as a pattern. What really happened is in a status.
fn is_spec_of_other_kind(value: &Value) -> bool {
    value["kind"].as_str().is_some_and(|kind| kind != "Pod")
        && value["spec"].is_object()
        && !["\"terminated\"", "\"waiting\""].iter().any(|state| value["status"].to_string().contains(state))
}

/// The value, and whether it is only that of the lines before a fault.
fn parse_to_fault(mut text: &str) -> Result<(Value, bool), Refusal> {
    let whole = text.len();
    // A cut inside a quoted string is found at the string's start, or at the end. A few tries reach sound text.
    for _ in 0..8 {
        let budget = Budget::for_text(text);
        let parsed = serde_saphyr::with_deserializer_from_str_with_options(text, options(), |deserializer| {
            Metered(&budget).deserialize(deserializer)
        });
        let error = match parsed {
            Ok(value) => return Ok((value, text.len() < whole)),
            Err(error) => error,
        };
        if is_over_budget(&error) || (budget.is_spent() && yaml_text::has_anchor(text)) {
            return Err(Refusal::YamlTooComplex);
        } else if budget.is_spent() {
            return Err(Refusal::TooDense);
        }
        let line = error.location().map_or(usize::MAX, |location| location.line() as usize);
        let sound_lines = line.min(text.lines().count()).saturating_sub(1);
        text = &text[..text.split_inclusive('\n').take(sound_lines).map(str::len).sum()];
    }
    Ok((Value::Null, true))
}

fn is_over_budget(error: &serde_saphyr::Error) -> bool {
    // The crate wraps an error that it meets inside an alias, so its kind shows only in its words.
    let words = error.to_string();
    matches!(error, serde_saphyr::Error::Budget { .. })
        || ["budget", "limit exceeded", "depth exceeded", "recursion limit"].iter().any(|word| words.contains(word))
}

fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: 4_000_000,
            max_events: 8_000_000,
            max_total_scalar_bytes: 2 * MAX_OBJECT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_YAML_ALIASES },
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
        // A snippet would quote the input, secrets included.
        with_snippet: false,
    }
}
