//! Keeps memory within a multiple of the input's size, however densely that packs its values.
//!
//! A parsed value can take a hundred times the room of its text, and a report more than that.

use crate::refusal::Refusal;
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use std::cell::Cell;
use std::fmt;

/// So much is granted to any input, so that no ordinary object comes near a limit.
const GRANTED_BYTES: usize = 4 << 20;
/// For each byte of input: what one document may take while it is read, and what may be kept of all.
const PARSED_BYTES_PER_BYTE: usize = 6;
const KEPT_BYTES_PER_BYTE: usize = 15;

// What each takes, with its allocator's and its container's spare room.
const VALUE_BYTES: usize = 64;
const FIELD_BYTES: usize = 112;
const MAP_BYTES: usize = 640;
const LIST_BYTES: usize = 128;
const KEPT_ITEM_BYTES: usize = 500;
const KEPT_OBJECT_BYTES: usize = 2 << 10;
pub(crate) const REPORT_BYTES: usize = 10 << 10;

/// The memory that is left for parsing one document.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn for_text(text: &str) -> Budget {
        Budget(Cell::new(GRANTED_BYTES + PARSED_BYTES_PER_BYTE * text.len()))
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }
}

/// The value at the start of the text. The inner error says that there is none.
pub(crate) fn json(text: &str) -> Result<serde_json::Result<Value>, Refusal> {
    let budget = Budget::for_text(text);
    let parsed = Metered(&budget).deserialize(&mut serde_json::Deserializer::from_str(text));
    if budget.is_spent() { Err(Refusal::TooDense) } else { Ok(parsed) }
}

/// Builds a value, and fails when the budget is spent.
#[derive(Clone, Copy)]
pub(crate) struct Metered<'a>(pub &'a Budget);

impl Metered<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.0.update(|left| left.saturating_sub(bytes));
        if self.0.is_spent() { Err(E::custom("too many values")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Metered<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Metered<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(number.into())
    }

    /// Cloud Logging stores every number as a float, and its exports and some converters write them so.
    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(if number.fract() == 0.0 && number.abs() < 9e15 { (number as i64).into() } else { number.into() })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.spend(text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        self.spend(LIST_BYTES)?;
        std::iter::from_fn(|| list.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        self.spend(MAP_BYTES)?;
        let mut fields = Map::new();
        while let Some(name) = map.next_key::<String>()? {
            // Half of a pod is this record of who wrote which field, in a great many small maps.
            if name == "managedFields" {
                map.next_value::<IgnoredAny>()?;
            } else {
                self.spend(FIELD_BYTES + name.len())?;
                fields.insert(name, map.next_value_seed(self)?);
            }
        }
        Ok(Value::Object(fields))
    }
}

/// The memory that may still be kept for pods, Events and their reports. It grows with the input that was read.
pub(crate) struct Allowance {
    earned: usize,
    spent: usize,
}

impl Default for Allowance {
    fn default() -> Allowance {
        Allowance { earned: GRANTED_BYTES, spent: 0 }
    }
}

impl Allowance {
    pub fn earn(&mut self, bytes_read: usize) {
        self.earned = self.earned.saturating_add(KEPT_BYTES_PER_BYTE * bytes_read);
    }

    pub fn spend_on_reports(&mut self, count: usize) {
        self.spend(count * REPORT_BYTES);
    }

    pub fn spend(&mut self, bytes: usize) {
        self.spent = self.spent.saturating_add(bytes);
    }

    pub fn covers(&self, bytes: usize) -> bool {
        self.spent.saturating_add(bytes) <= self.earned
    }
}

/// About what is kept of an object: a record for each item of its lists, and a report for each container.
pub(crate) fn kept_bytes(object: &Value) -> usize {
    fn of_lists(value: &Value, name: &str) -> usize {
        match value {
            Value::Object(fields) => fields.iter().map(|(name, field)| of_lists(field, name)).sum(),
            Value::Array(_) if name == "timeline" => 0,
            Value::Array(items) => {
                let each = if name.ends_with("ontainerStatuses") { REPORT_BYTES } else { KEPT_ITEM_BYTES };
                items.iter().map(|item| each + of_lists(item, "")).sum()
            }
            _ => 0,
        }
    }
    KEPT_OBJECT_BYTES + of_lists(object, "")
}
