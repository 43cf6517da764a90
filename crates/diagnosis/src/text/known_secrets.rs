//! Secrets whose exact value is known, because the command was given them.

use super::secrets::{Arguments, MASK, holds_secret, secret_ranges};

/// Values to mask wherever they turn up, even with nothing around them to give them away.
#[derive(Clone, Default)]
pub struct KnownSecrets(Vec<String>);

impl KnownSecrets {
    /// Shorter values, such as `true`, would mask ordinary words.
    const LEAST_BYTES: usize = 6;
    /// Scanning every variable would slow each start, so only values with one of these are.
    const CONNECTION_STRING_MARKS: [&str; 6] = ["://", "@", "assword=", "Pwd=", "PWD=", "Key="];

    /// Takes note of an environment variable.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        if holds_secret(name, value) {
            value.lines().for_each(|line| self.add(line));
        } else if value.bytes().any(|byte| matches!(byte, b':' | b'@' | b'='))
            && Self::CONNECTION_STRING_MARKS.iter().any(|mark| value.contains(mark))
        {
            self.add_recognised(value);
        }
    }

    /// Takes note of the secrets in a command's arguments.
    pub fn add_arguments<S: AsRef<str>>(&mut self, words: impl IntoIterator<Item = S>) {
        let mut arguments = Arguments::default();
        for word in words {
            let word = word.as_ref();
            match arguments.secret_in(word) {
                Some(secret) => self.add(&word[secret]),
                None => self.add_recognised(word),
            }
        }
    }

    /// Takes note of the values that `output` tells GitHub Actions to mask. Returns it without those commands,
    /// which GitHub does not show either.
    pub(crate) fn take_declared(&mut self, output: String) -> String {
        if !output.contains("add-mask") {
            return output;
        }
        let is_ordinary = |line: &&str| {
            let declared =
                ["::add-mask::", "##[add-mask]"].iter().find_map(|mark| line.trim_start().strip_prefix(mark));
            let Some(escaped) = declared else { return true };
            escaped.split("%0A").for_each(|part| self.add(&part.replace("%0D", "").replace("%25", "%")));
            false
        };
        output.split_inclusive('\n').filter(is_ordinary).collect()
    }

    /// Replaces every known value in `text`.
    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            if text.contains(secret.as_str()) { text.replace(secret.as_str(), MASK) } else { text }
        })
    }

    fn add_recognised(&mut self, text: &str) {
        for range in secret_ranges(text) {
            self.add(&text[range]);
        }
    }

    fn add(&mut self, value: &str) {
        let value = value.trim();
        if value.len() >= Self::LEAST_BYTES && !self.0.iter().any(|known| known == value) {
            // Longest first, so that a secret which contains another is masked whole.
            let place = self.0.partition_point(|known| known.len() > value.len());
            self.0.insert(place, value.to_owned());
        }
    }
}
