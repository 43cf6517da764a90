//! Text from outside, made safe to store and to print.
//!
//! Every string in a report is a [`Text`], and the only ways to make one remove terminal control
//! sequences and secrets. A new field therefore cannot leak by oversight.

mod clean;
mod known_secrets;
mod secrets;

pub use clean::strip_controls;
pub use known_secrets::KnownSecrets;
pub use secrets::{MASK, is_secret_name};

use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::Deref;

/// A string with no control characters except newlines and tabs, and no known kind of secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema), schemars(inline, description = ""))]
#[serde(from = "String")]
pub struct Text(String);

impl Text {
    /// Cleans text that may have several lines.
    pub fn new(raw: &str) -> Text {
        // Controls go first, so that a colour code inside a token cannot hide it.
        Text(secrets::redact(strip_controls(raw)))
    }

    /// Cleans text that must stay on one line.
    pub fn line(raw: &str) -> Text {
        let text = Text::new(&raw.replace("\r\n", "\n").replace('\r', " "));
        // Joining lines can put a value next to a secret's name.
        if text.contains(['\n', '\t']) { Text(secrets::redact(text.replace(['\n', '\t'], " "))) } else { text }
    }

    /// The start of it, in at most `max_bytes`.
    #[must_use]
    pub fn cut(&self, max_bytes: usize) -> Text {
        Text(cut(&self.0, max_bytes))
    }

    /// The last lines of it that fit in `max_bytes`.
    #[must_use]
    pub fn last_lines(&self, max_bytes: usize) -> Text {
        let text = self.0.trim_end();
        if text.len() <= max_bytes {
            return Text(text.to_owned());
        }
        let end = &text[text.ceil_char_boundary(text.len() - max_bytes)..];
        Text(end.split_once('\n').map_or(end, |(_, whole_lines)| whole_lines).to_owned())
    }

    /// The text itself.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// The start of `text` in at most `max_bytes`, ending in dots if anything was dropped.
pub fn cut(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    let dots = if max_bytes > 3 { "..." } else { "" };
    format!("{}{dots}", &text[..text.floor_char_boundary(max_bytes - dots.len())])
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<String> for Text {
    fn from(raw: String) -> Text {
        Text::new(&raw)
    }
}

impl From<&str> for Text {
    fn from(raw: &str) -> Text {
        Text::new(raw)
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// A program and its arguments, bounded in size and without secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "internal-schema", derive(schemars::JsonSchema), schemars(inline, description = ""))]
#[serde(from = "Vec<String>")]
pub struct CommandLine(Vec<Text>);

impl CommandLine {
    const MAX_WORD_BYTES: usize = 512;
    const MAX_BYTES: usize = 2048;

    /// Cleans arguments. The word after a flag such as `--password` is masked too.
    pub fn new<S: AsRef<str>>(raw: impl IntoIterator<Item = S>) -> CommandLine {
        const MOST_PASSES: usize = 8;
        let (mut command, mut changed) = CommandLine::clean(raw);
        // A mask changes how its neighbours read, and a stored command must open as it was written.
        for _ in 1..MOST_PASSES {
            if changed {
                (command, changed) = CommandLine::clean(command.words());
            }
        }
        command
    }

    /// One pass, and whether it changed a word.
    fn clean<S: AsRef<str>>(raw: impl IntoIterator<Item = S>) -> (CommandLine, bool) {
        let mut changed = false;
        let mut words: Vec<Text> = Vec::new();
        let mut arguments = secrets::Arguments::default();
        let mut bytes = 0;
        for word in raw {
            if bytes > Self::MAX_BYTES {
                words.push(Text("...".to_owned()));
                break;
            }
            let word = word.as_ref();
            let masked = match arguments.secret_in(word) {
                Some(secret) => Text::line(&[&word[..secret.start], MASK, &word[secret.end..]].concat()),
                None => Text::line(word),
            };
            let cleaned = masked.cut(Self::MAX_WORD_BYTES);
            changed |= cleaned.as_str() != word;
            bytes += cleaned.len() + 1;
            words.push(cleaned);
        }
        (CommandLine(words), changed)
    }

    /// The program, then each argument.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Text::as_str)
    }

    /// Whether nothing is known of it.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The program's file name.
    pub fn program(&self) -> Option<&str> {
        self.words().next().map(file_name)
    }
}

impl From<Vec<String>> for CommandLine {
    fn from(raw: Vec<String>) -> CommandLine {
        CommandLine::new(raw)
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, word) in self.words().enumerate() {
            let separator = if index == 0 { "" } else { " " };
            // Quotes only show where a word ends. A process that rewrote its title has one first word with spaces in it.
            let has_unclear_end = index > 0 && (word.is_empty() || word.contains([' ', '\'', '"']));
            let quoted = shlex::try_quote(word).ok().filter(|_| has_unclear_end);
            write!(formatter, "{separator}{}", quoted.as_deref().unwrap_or(word))?;
        }
        Ok(())
    }
}

/// What follows the last slash.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests;
