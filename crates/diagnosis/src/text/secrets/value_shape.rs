//! Judges a value by how it looks.

use super::prose::is_plain_word;
use super::scan::{glimpse, is_name_byte, runs, span};
use super::word_set::WordSet;

/// How strongly its surroundings say that a value is secret. The weaker they are, the more the value must look it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hint {
    /// As after `key=`: only a generated value is secret.
    Possible,
    /// As after `maps_key=`: so is one that looks like a password.
    Likely,
    /// As after `password=`: anything is, but a path or a placeholder.
    Sure,
}

impl Hint {
    pub(super) fn admits(self, value: &str) -> bool {
        let value = glimpse(value);
        if is_placeholder(value) || is_location(value) {
            return false;
        }
        match self {
            Hint::Possible => is_generated(value) && !is_identifier(value) && !is_resource_name(value),
            Hint::Likely => is_generated(value) || is_like_password(value),
            Hint::Sure => true,
        }
    }
}

static NO_VALUE: WordSet = WordSet::new("true false yes no on off null nil none undefined unset empty redacted latest");

pub(super) static FILE_EXTENSIONS: WordSet = WordSet::new(
    "json yaml yml toml xml ini conf cfg properties txt log pem crt cer pub p12 pfx jks gpg asc zip tar gz sql htpasswd \
     go rs py js ts tsx rb java kt cs php c h cc cpp sh tf",
);

fn is_placeholder(value: &str) -> bool {
    let is_variable =
        |name: &str| name.starts_with(['{', '(']) || name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_address = value.starts_with("0x") && value.len() <= 14;
    let is_version =
        value.contains('.') && value.trim_start_matches('v').split('.').all(|part| part.len() <= 3 && is_number(part));
    NO_VALUE.has(value)
        || !value.chars().any(char::is_alphanumeric)
        || (value.len() <= 3 && is_number(value))
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.starts_with("{{")
        || is_address
        || is_version
        || (value.starts_with('<') && !is_generated(value))
}

/// A path, a file's name or a URL. Base64 may start with a slash too, but then goes on at random.
fn is_location(value: &str) -> bool {
    let is_directory = |rest: &str| {
        let first = &rest[..span(rest, |byte| byte != b'/')];
        !first.is_empty() && first.bytes().all(is_name_byte) && !is_generated(first) && !rest.contains(['+', '='])
    };
    let is_file = |(stem, end): (&str, &str)| (FILE_EXTENSIONS.has(end) || end == "key") && !is_generated(stem);
    value.strip_prefix('/').is_some_and(is_directory)
        || ["./", "../", "~/", "http://", "https://", "file:"].iter().any(|start| value.starts_with(start))
        || value.rsplit_once('.').is_some_and(is_file)
}

/// Whether it has a stretch that changes between digits, capitals and small letters more often than a name does.
pub(super) fn is_generated(value: &str) -> bool {
    let is_jumbled = |run: &[u8]| {
        let changes = |pair: &&[u8]| {
            pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        let least = if run.iter().any(u8::is_ascii_digit) { 3 } else { (run.len() / 4).max(4) };
        run.len() >= 8 && run.windows(2).filter(changes).count() >= least
    };
    value.len() >= 12
        && runs(value, |byte| byte.is_ascii_alphanumeric() || byte == b'+').any(|run| is_jumbled(value[run].as_bytes()))
}

/// Stricter than `is_generated`: long, in both cases, and so unlike a digest, a pod's name or a class's name.
pub(super) fn is_random(value: &str) -> bool {
    let is_random_run = |run: &str| {
        let capitals = run.bytes().filter(u8::is_ascii_uppercase).count();
        let has_digit = run.contains(|next: char| next.is_ascii_digit());
        // By chance a random string may have few capitals. It then has digits all through it, as no name does.
        let numbers = runs(run, |byte| byte.is_ascii_digit()).count();
        run.len() >= 16
            && (capitals * 7 >= run.len() || (capitals > 0 && numbers >= 3))
            && has_digit
            && run.contains(char::is_lowercase)
            && is_generated(run)
    };
    value.len() >= 16 && !value.starts_with("Test") && value.split(['_', '-', '.']).any(is_random_run)
}

/// A word and then a hash, as Kubernetes and build caches name things.
pub(super) fn is_resource_name(value: &str) -> bool {
    value
        .split_once('-')
        .is_some_and(|(first, rest)| is_plain_word(first) && !is_uuid(value) && !rest.contains(char::is_uppercase))
}

fn is_like_password(value: &str) -> bool {
    let is_mixed = |run: &str| run.len() >= 6 && !is_number(run) && run.contains(|next: char| next.is_ascii_digit());
    let has_symbol = value.len() >= 6 && value.contains(['!', '#', '$', '%', '^', '*']);
    !value.contains(' ')
        && (has_symbol || runs(value, |byte| byte.is_ascii_alphanumeric()).any(|run| is_mixed(&value[run])))
}

/// A UUID, a commit or a digest.
fn is_identifier(value: &str) -> bool {
    value.starts_with("sha256:") || is_digest(value) || is_uuid(value)
}

fn is_uuid(value: &str) -> bool {
    value.len() == 36 && value.matches('-').count() == 4
}

pub(super) fn is_digest(value: &str) -> bool {
    matches!(value.len(), 40 | 64) && value.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

pub(super) fn is_number(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}
