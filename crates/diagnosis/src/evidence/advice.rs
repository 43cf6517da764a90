//! A change to make: in words for people, and as a code, a setting and a value for programs.
//!
//! It is in this layer because a termination message brings advice back as evidence.

use crate::codes::AdviceCode;
use crate::text::Text;
use crate::units::{MIB, cores, quantity};
use serde::{Deserialize, Deserializer, Serialize};

/// A change to make.
///
/// A program acts on its [`code`](Advice::code), which says what the setting and the value mean.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema))]
#[cfg_attr(
    feature = "internal-schema",
    schemars(description = "A change to make. An older report has only the summary.", extend("required" = ["summary"]))
)]
pub struct Advice {
    /// A sentence or two for people.
    pub(crate) summary: Text,
    /// What kind of change it is.
    #[serde(default = "other")]
    code: AdviceCode,
    /// The limit, variable or option to change.
    #[serde(default)]
    setting: Option<Text>,
    /// What to change it to.
    #[serde(default, deserialize_with = "known_value")]
    value: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema), schemars(inline, description = ""))]
#[serde(untagged)]
enum Value {
    Number(#[cfg_attr(feature = "internal-schema", schemars(with = "f64"))] serde_json::Number),
    Text(Text),
}

fn other() -> AdviceCode {
    AdviceCode::OTHER
}

/// A later release's code may have a value of another shape, and the report must still open.
fn known_value<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Number(serde_json::Number),
        Text(Text),
        Unknown(serde::de::IgnoredAny),
    }

    Ok(match Stored::deserialize(deserializer)? {
        Stored::Number(number) => Some(Value::Number(number)),
        Stored::Text(text) => Some(Value::Text(text)),
        Stored::Unknown(_) => None,
    })
}

impl Advice {
    /// A sentence or two for people. The wording may change.
    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// What kind of change it is.
    pub fn code(&self) -> &AdviceCode {
        &self.code
    }

    /// The limit, variable or option to change.
    pub fn setting(&self) -> Option<&str> {
        self.setting.as_deref()
    }

    /// The new limit of [`AdviceCode::RAISE_MEMORY_LIMIT`].
    pub fn value_bytes(&self) -> Option<u64> {
        self.number_of(&AdviceCode::RAISE_MEMORY_LIMIT)?.as_u64()
    }

    /// The new limit of [`AdviceCode::RAISE_CPU_LIMIT`].
    pub fn value_cores(&self) -> Option<f64> {
        self.number_of(&AdviceCode::RAISE_CPU_LIMIT)?.as_f64()
    }

    /// The value if it is text, such as the whole new content of the variable of [`AdviceCode::SET_VARIABLE`].
    pub fn value_text(&self) -> Option<&str> {
        match &self.value {
            Some(Value::Text(text)) => Some(text),
            _ => None,
        }
    }

    fn number_of(&self, code: &AdviceCode) -> Option<&serde_json::Number> {
        match &self.value {
            Some(Value::Number(number)) if self.code == *code => Some(number),
            _ => None,
        }
    }

    /// Advice that only a person can follow. Each of the methods below gives it a code that a program can act on.
    pub(crate) fn in_words(summary: impl AsRef<str>) -> Advice {
        Advice { summary: Text::line(summary.as_ref()), code: AdviceCode::OTHER, setting: None, value: None }
    }

    pub(crate) fn raises_memory(self, setting: &str, bytes: u64) -> Advice {
        // The words give it in whole mebibytes.
        let bytes = bytes.div_ceil(MIB).saturating_mul(MIB);
        self.coded(AdviceCode::RAISE_MEMORY_LIMIT, setting, Some(Value::Number(bytes.into())))
    }

    pub(crate) fn raises_cpu(self, setting: &str, amount: f64) -> Advice {
        let amount = serde_json::Number::from_f64((amount * 1000.0).round() / 1000.0);
        self.coded(AdviceCode::RAISE_CPU_LIMIT, setting, amount.map(Value::Number))
    }

    pub(crate) fn sets(self, variable: &str, text: &str) -> Advice {
        let value = Text::line(text);
        // With a part masked, it is not the text to set.
        if value.as_str() != text {
            return self;
        }
        self.coded(AdviceCode::SET_VARIABLE, variable, Some(Value::Text(value)))
    }

    pub(crate) fn turns_on(self, code: AdviceCode, option: &str) -> Advice {
        self.coded(code, option, None)
    }

    /// A code is given only where the words say the same, so that a person and a program never do different things.
    fn coded(self, code: AdviceCode, setting: &str, value: Option<Value>) -> Advice {
        let coded = Advice { summary: self.summary.clone(), code, setting: Some(Text::line(setting)), value };
        if coded.agrees_with_its_words() { coded } else { self }
    }

    fn agrees_with_its_words(&self) -> bool {
        let says = |words: &str| self.summary.contains(words);
        let setting = self.setting().unwrap_or_default();
        match &self.code {
            code if *code == AdviceCode::RAISE_MEMORY_LIMIT => {
                self.value_bytes().is_some_and(|bytes| says(&quantity(bytes)) || says(&(bytes / MIB).to_string()))
            }
            code if *code == AdviceCode::RAISE_CPU_LIMIT => {
                self.value_cores().is_some_and(|amount| says(&cores(amount)))
            }
            code if *code == AdviceCode::SET_VARIABLE => {
                self.value_text().is_some_and(|text| says(&assignment(setting, text)))
            }
            code if [AdviceCode::USE_FIT, AdviceCode::USE_GUARD].contains(code) => says(setting),
            _ => true,
        }
    }

    /// The code, the setting and the value, set apart by spaces. Advice in words has none.
    pub(crate) fn to_words(&self) -> Option<String> {
        let setting = self.setting().filter(|setting| !setting.contains(' '))?;
        Some(match &self.value {
            None => format!("{} {setting}", self.code),
            Some(Value::Number(number)) => format!("{} {setting} {number}", self.code),
            Some(Value::Text(text)) => format!("{} {setting} ={text}", self.code),
        })
    }

    /// Takes back what [`Advice::to_words`] gave.
    pub(crate) fn with_words(self, words: &str) -> Advice {
        let mut words = words.splitn(3, ' ');
        let (Some(code), Some(setting)) = (words.next(), words.next()) else { return self };
        let value = words.next().and_then(|value| match value.strip_prefix('=') {
            Some(text) => Some(Value::Text(Text::line(text))),
            None => value.parse().ok().map(Value::Number),
        });
        self.coded(AdviceCode::from(code.to_owned()), setting, value)
    }

    /// The same in at most about `max_bytes` for each part. Half a setting or a value is worse than none.
    pub(crate) fn cut(&self, max_bytes: usize) -> Advice {
        let summary = self.summary.cut(max_bytes);
        let parts = [Some(self.code.as_str()), self.setting(), self.value_text()];
        if parts.into_iter().flatten().any(|part| part.len() > max_bytes) {
            return Advice::in_words(&*summary);
        }
        Advice { summary, ..self.clone() }
    }
}

/// A variable with its value, as a shell takes it.
pub(crate) fn assignment(variable: &str, text: &str) -> String {
    if text.contains(' ') { format!("{variable}='{text}'") } else { format!("{variable}={text}") }
}
