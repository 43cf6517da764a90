//! Masks secrets by their shape or by the name in front of them.
//!
//! Hand-written because a regex engine would double the wrapper's memory.

use std::borrow::Cow;
use std::ops::Range;

/// What stands in for a secret.
pub const MASK: &str = "***";

/// Prefixes that issuers put on tokens, each with the least length of a real token.
const TOKEN_PREFIXES: &[(&str, usize)] = &[
    ("ghp_", 16),
    ("gho_", 16),
    ("ghu_", 16),
    ("ghs_", 16),
    ("ghr_", 16),
    ("github_pat_", 24),
    ("glpat-", 16),
    ("glrt-", 16),
    ("gldt-", 16),
    ("npm_", 30),
    ("pypi-", 30),
    ("hf_", 30),
    ("AKIA", 20),
    ("ASIA", 20),
    ("AIza", 30),
    ("ya29.", 20),
    ("GOCSPX-", 20),
    ("xoxb-", 16),
    ("xoxp-", 16),
    ("xoxa-", 16),
    ("xoxs-", 16),
    ("xapp-", 16),
    ("sk-", 24),
    ("sk_live_", 16),
    ("sk_test_", 16),
    ("rk_live_", 16),
    ("SG.", 40),
    ("hvs.", 20),
    ("hvb.", 20),
    ("pul-", 30),
    ("dckr_pat_", 20),
    ("dop_v1_", 20),
    ("eyJ", 30),
];

/// Endings of names whose value is a secret, in lower case and without separators.
const SECRET_ENDINGS: &[&str] = &[
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "licensekey",
    "encryptionkey",
    "signingkey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "signature",
    "connectionstring",
    "keydata",
    "keybase",
];

/// Endings that are too short to trust inside a longer word.
const SECRET_LAST_WORDS: &[&str] = &["pass", "pwd", "auth", "pat", "sig", "key", "dsn"];

/// Programs and subcommands for which `-p` is a password. For most it is a port or a path.
const TAKE_SHORT_PASSWORD: &[&str] = &["login", "upload", "publish", "sshpass", "mysql", "mysqldump", "mariadb"];

/// Whether a variable, flag or field of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.trim_start_matches('-');
    if matches!(name, "PWD" | "OLDPWD" | "PASS" | "key" | "Key") {
        return false;
    }
    let lower = name.to_ascii_lowercase();
    let joined = lower.replace(['-', '_', '.'], "");
    let joined = joined.trim_end_matches(|last: char| last.is_ascii_digit());
    let last_word = lower.rsplit(['-', '_', '.']).next().unwrap_or_default();
    SECRET_ENDINGS.iter().any(|ending| joined.ends_with(ending))
        || SECRET_LAST_WORDS.contains(&last_word)
        // These put the name of a host or a repository last.
        || ["tf_token_", "poetry_pypi_token_"].iter().any(|prefix| lower.starts_with(prefix))
}

/// Masks every secret that can be recognised in `text`.
pub(super) fn redact(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in secret_ranges(text) {
        if secret.start >= copied {
            masked.push_str(&text[copied..secret.start]);
            masked.push_str(MASK);
        }
        copied = copied.max(secret.end);
    }
    masked.push_str(&text[copied..]);
    masked
}

/// Where the secrets are, by their start. Ranges may overlap.
pub(super) fn secret_ranges(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    private_keys(text, &mut found);
    url_credentials(text, &mut found);
    short_password_flags(text, &mut found);
    let mut at = 0;
    while let Some(offset) = text[at..].find(is_word_character) {
        let start = at + offset;
        let end = start + span(&text[start..], is_word_character);
        let secret = issued_token(text, start..end)
            .or_else(|| value_of_named(text, start..end))
            .or_else(|| value_after(text, start..end));
        at = secret.as_ref().map_or(end, |secret| secret.end.max(end));
        found.extend(secret);
    }
    found.retain(|secret| !secret.is_empty());
    found.sort_by_key(|secret| secret.start);
    found
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.')
}

/// The length of the run of characters at the start of `text` that `wanted` accepts.
fn span(text: &str, wanted: impl Fn(char) -> bool) -> usize {
    text.find(|character| !wanted(character)).unwrap_or(text.len())
}

fn private_keys(text: &str, found: &mut Vec<Range<usize>>) {
    const MARK: &str = "PRIVATE KEY-----";
    let mut body_start: Option<usize> = None;
    let mut previous_end = 0;
    for (at, _) in text.match_indices(MARK) {
        let before = &text[previous_end..at];
        match (before.rfind("-----BEGIN"), before.rfind("-----END")) {
            (begin, Some(end)) if begin < Some(end) => {
                // With no opening line, the key began before this piece of output did.
                found.push(body_start.take().unwrap_or(previous_end)..previous_end + end);
            }
            (Some(_), _) => body_start = body_start.or(Some(at + MARK.len())),
            _ => {}
        }
        previous_end = at + MARK.len();
    }
    found.extend(body_start.map(|start| start..text.len()));
}

fn url_credentials(text: &str, found: &mut Vec<Range<usize>>) {
    let mut pieces = text.match_indices("://").map(|(at, _)| at).peekable();
    while let Some(at) = pieces.next() {
        let start = at + 3;
        let rest = &text[start..pieces.peek().copied().unwrap_or(text.len())];
        let url = &rest[..span(rest, |next| !next.is_whitespace() && next != '"')];
        let authority = &url[..span(url, |next| next != '/')];
        let user_end = authority.rfind('@').or_else(|| {
            // People leave a slash in a password unescaped. A port is all digits.
            let (_, after_colon) = authority.rsplit_once(':')?;
            let is_port = after_colon.starts_with(|first: char| first.is_ascii_digit())
                && !after_colon.contains(char::is_alphabetic);
            if is_port || authority.starts_with('[') { None } else { url.find('@') }
        });
        let Some(user_end) = user_end else { continue };
        match url[..user_end].split_once(':') {
            // A long user name is a token with a placeholder for a password.
            Some((user, password)) if user.len() < 20 && !password.is_empty() => {
                found.push(start + user.len() + 1..start + user_end)
            }
            None if &url[..user_end] == "git" => {}
            _ => found.push(start..start + user_end),
        }
    }
}

/// `-p` in a command that is quoted as text, as in a shell script or its trace.
fn short_password_flags(text: &str, found: &mut Vec<Range<usize>>) {
    let (mut start, mut is_password) = (0, false);
    for piece in text.split_inclusive([' ', '\n', ';', '|', '&']) {
        let word = piece.trim_matches(|edge| !is_word_character(edge));
        if is_password && piece.starts_with("-p") && !piece.ends_with("-p\n") {
            let value = quoted_or_bare(text, start + if piece == "-p " { 3 } else { 2 }, false);
            found.extend(Some(value).filter(|value| !text[value.clone()].starts_with('-')));
            is_password = false;
        }
        let ends_command = !piece.ends_with(' ');
        is_password = !ends_command && (is_password || TAKE_SHORT_PASSWORD.contains(&super::file_name(word)));
        start += piece.len();
    }
}

fn issued_token(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let token = text[word.clone()].trim_end_matches('.');
    let has_prefix = TOKEN_PREFIXES.iter().any(|(prefix, least)| token.len() >= *least && token.starts_with(prefix));
    // `npm_config_registry` and `pypi-simple-1.0.tar.gz` are names: a token has a long unbroken run.
    let is_name = ["npm_", "pypi-", "hf_", "sk-", "pul-"].iter().any(|prefix| token.starts_with(prefix))
        && token.split(['_', '-', '.']).all(|part| part.len() < 16);
    ((has_prefix && !is_name) || token.contains(".atlasv1.")).then(|| word.start..word.start + token.len())
}

/// The secret that follows `word`, as in `token=x`, `"password": "x"`, `--token x` or `Bearer x`.
fn value_after(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let name = &text[word.clone()];
    let rest = &text[word.end..];
    let after_name = rest.trim_start_matches(['"', '\'', '\\']);
    let after_spaces = after_name.trim_start_matches([' ', '\t']);
    let start_of = |value: &str| text.len() - value.len();

    if let Some(value) = after_spaces.strip_prefix(['=', ':']).filter(|value| !value.starts_with([':', '='])) {
        let in_query = text[..word.start].ends_with(['?', '&']);
        if !(is_secret_name(name) || (in_query && name == "key")) {
            return None;
        }
        let spaced = value.trim_start_matches('>').trim_start_matches([' ', '\t']);
        let lower = name.to_ascii_lowercase();
        if (lower.ends_with("authorization") || lower.ends_with("cookie")) && !spaced.starts_with(['"', '\'', '\\']) {
            let length = span(spaced, |next| !matches!(next, '\n' | '"' | '\''));
            return Some(start_of(spaced)..start_of(spaced) + length);
        }
        let value = quoted_or_bare(text, start_of(spaced), in_query);
        let after_colon = after_spaces.starts_with(": ") && value.start == start_of(spaced);
        return (!(after_colon && reads_as_prose(text, word, value.clone()))).then_some(value);
    }
    if !rest.starts_with(' ') {
        return None;
    }
    let value = || quoted_or_bare(text, start_of(rest.trim_start_matches(' ')), false);
    if name.starts_with('-') && takes_secret(name) {
        return Some(value()).filter(|value| !text[value.clone()].starts_with('-'));
    }
    if matches!(name, "-u" | "--user") {
        let value = value();
        return password_in_pair(&text[value.clone()]).map(|colon| value.start + colon..value.end);
    }
    let is_scheme = name.eq_ignore_ascii_case("bearer") || name == "Basic";
    let is_label = || is_secret_name(name) && !name.eq_ignore_ascii_case("signature");
    if is_scheme || is_label() {
        return Some(value()).filter(|value| looks_random(&text[value.clone()], if is_scheme { 8 } else { 16 }));
    }
    None
}

/// The value in a Kubernetes `env` entry, as YAML, JSON or Go print it: `name: DB_PASSWORD`, then `value: x`.
fn value_of_named(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let is_punctuation = |next: char| next.is_whitespace() || matches!(next, '"' | '\'' | '\\' | ':' | '=' | ',');
    text[word.clone()].eq_ignore_ascii_case("name").then_some(())?;
    let named = text[word.end..].trim_start_matches(is_punctuation);
    let (name, rest) = named.split_at(span(named, is_word_character));
    let (label, rest) = rest.trim_start_matches(is_punctuation).split_at_checked("value".len())?;
    let value = rest.trim_start_matches(['"', '\'', '\\']).strip_prefix([':', '='])?.trim_start_matches(' ');
    (label.eq_ignore_ascii_case("value") && is_secret_name(name)).then_some(())?;
    let start = text.len() - value.len();
    if value.starts_with(['"', '\'', '\\']) {
        return Some(quoted_or_bare(text, start, false));
    }
    // YAML's value runs to the end of its line, and on through the lines that are indented further.
    let indent = |line: &str| span(line, |next| next == ' ');
    let margin = indent(text[..start].rsplit('\n').next().unwrap_or_default());
    let mut lines = value.split('\n');
    let first = lines.next().unwrap_or_default();
    if let Some(end) = first.find(",ValueFrom") {
        return Some(start..start + end);
    }
    let further: usize = lines.take_while(|line| indent(line) > margin).map(|line| line.len() + 1).sum();
    Some(start..start + first.len() + further)
}

/// Whether `word: value` is part of a sentence, as in "failed to get token: connection refused".
fn reads_as_prose(text: &str, word: Range<usize>, value: Range<usize>) -> bool {
    let first = text[value.clone()].trim_end_matches([':', ',']);
    let goes_on =
        text[value.end..].strip_prefix(' ').is_some_and(|next| next.starts_with(|first: char| !first.is_whitespace()));
    let mid_sentence = text[..word.start].strip_suffix(' ').is_some_and(|before| before.ends_with(char::is_alphabetic));
    mid_sentence
        && goes_on
        && !text[word].to_ascii_lowercase().contains("pass")
        && first.len() < 14
        && first.chars().skip(1).all(|letter| letter.is_ascii_lowercase())
}

fn looks_random(value: &str, least_length: usize) -> bool {
    value.len() >= least_length
        && !value.starts_with(['/', '.', '('])
        && value.chars().skip(1).any(|character| character.is_ascii_digit() || character.is_ascii_uppercase())
}

fn quoted_or_bare(text: &str, start: usize, in_query: bool) -> Range<usize> {
    let value = &text[start..];
    for quote in ["\\\"", "\"", "'"] {
        let Some(inner) = value.strip_prefix(quote) else { continue };
        let closes = |at: usize| inner[at..].starts_with(quote) && !inner[..at].ends_with('\\');
        let length =
            inner.char_indices().find(|&(at, next)| next == '\n' || closes(at)).map_or(inner.len(), |(at, _)| at);
        return start + quote.len()..start + quote.len() + length;
    }
    start
        ..start + span(value, |next| !(next.is_whitespace() || matches!(next, '"' | '\'') || (in_query && next == '&')))
}

fn takes_secret(flag: &str) -> bool {
    (is_secret_name(flag) || flag == "--key" || flag == "--otp")
        && !flag.starts_with("--no-")
        && !flag.starts_with("--ask-")
}

/// Where the password starts in `user:password`. A `uid:gid` pair has none.
fn password_in_pair(pair: &str) -> Option<usize> {
    let (user, password) = pair.split_once(':')?;
    (user.parse::<u32>().is_err() && !password.starts_with("//")).then_some(user.len() + 1)
}

/// Masks arguments that are secret because of the arguments before them.
#[derive(Default)]
pub(super) struct SecretFlags {
    previous: String,
    short_p_is_password: bool,
}

impl SecretFlags {
    pub(super) fn mask<'a>(&mut self, word: &'a str) -> Cow<'a, str> {
        let masked = match self.secret_start(word) {
            Some(start) => Cow::Owned(format!("{}{MASK}", &word[..start])),
            None => Cow::Borrowed(word),
        };
        self.advance(word);
        masked
    }

    /// Where the secret starts in `word`. It runs to the word's end, spaces included.
    pub(super) fn secret_start(&self, word: &str) -> Option<usize> {
        let previous = self.previous.as_str();
        let is_name = |name: &str| name.chars().all(|next| is_word_character(next) || matches!(next, '/' | ':'));
        let after_flag = previous.starts_with('-') && is_name(previous) && takes_secret(previous);
        // As in `npm config set //host/:_authToken VALUE`.
        let after_setting = previous.contains(['_', '.'])
            && is_name(previous)
            && is_secret_name(previous)
            && !previous.ends_with(".key");
        if (after_flag || after_setting || (previous == "-p" && self.short_p_is_password)) && !word.starts_with("--") {
            return Some(0);
        }
        if matches!(previous, "-u" | "--user" | "--proxy-user") {
            return password_in_pair(word);
        }
        if self.short_p_is_password && word.len() > 2 && word.starts_with("-p") {
            return Some(2);
        }
        let mut name_start = 0;
        for (equals, _) in word.match_indices('=').take(2) {
            let name = &word[name_start..equals];
            if !is_name(name) {
                break;
            }
            if is_secret_name(name) {
                // A shell script that starts with an assignment goes on after it.
                return (previous != "-c").then_some(equals + 1);
            }
            name_start = equals + 1;
        }
        None
    }

    pub(super) fn advance(&mut self, word: &str) {
        let name = super::file_name(word);
        self.short_p_is_password |= TAKE_SHORT_PASSWORD.contains(&name);
        word.clone_into(&mut self.previous);
    }
}
