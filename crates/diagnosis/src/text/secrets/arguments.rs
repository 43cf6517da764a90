//! Follows a command word by word, and says which words the earlier ones make secret.

use super::names::Name;
use super::programs::{ANY_PROGRAM, Form, HAVE_OWN_FLAGS, USAGES, Usage};
use super::scan::{is_name_byte, span};
use super::value_shape::{Hint, is_generated, is_number, is_random};
use super::word_set::WordSet;
use super::{MASK, prose};
use crate::text::file_name;
use std::ops::Range;

/// After these come a name and then its value, as in `npm config set NAME VALUE`.
static SETTERS: WordSet = WordSet::new("set setx setenv env config --global");
/// These may stand between a name and its value in a sentence.
static LINKS: WordSet = WordSet::new("is was to is:");

/// A part of a word that may be a secret.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub start: usize,
    /// Where it ends, if that is before the word does.
    pub end: Option<usize>,
    hint: Hint,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// A word of its own, which may be the next flag or a part of a sentence instead.
    Apart,
    Attached,
    /// After `name=`. Only a value with spaces is claimed, since the scanner for settings ends others better.
    Assigned,
    /// After `-p` or `-P` of any program. That is mostly a port or a path, so only a random value is claimed.
    Guessed,
}

impl Claim {
    fn new(start: usize, hint: Hint, place: Place) -> Claim {
        Claim { start, end: None, hint, place }
    }

    pub(super) fn holds(&self, value: &str) -> bool {
        let is_ports = value.contains(':') && value.split([':', '.']).all(is_number);
        let fits = match self.place {
            Place::Apart => {
                let is_flag = value.starts_with("--") || (value.starts_with('-') && !is_generated(value));
                let is_text = !value.contains(' ') && (prose::starts_message(value) || prose::is_metavariable(value));
                // As in `docker build --secret id=npm`.
                !(is_flag || is_text || is_ports || value.starts_with("id="))
            }
            Place::Attached => !is_ports,
            Place::Guessed => !value.contains('/') && is_random(value),
            Place::Assigned => value.contains([' ', '"', '\'']) && !value.trim_end_matches('=').contains('='),
        };
        // A mask keeps its place, or a weaker claim would take more on the next pass.
        value == MASK || (fits && self.hint.admits(value))
    }
}

/// What has been seen of one command.
#[derive(Default)]
pub(in crate::text) struct Arguments {
    /// A bit for each of `USAGES` whose program was named.
    named: u64,
    /// The same, once its subcommand was too.
    active: u64,
    previous: String,
    /// What the previous word says of this one, if it was a name.
    announced: Option<Hint>,
    /// How many words ago netrc's `login` was.
    since_login: Option<usize>,
}

const _: () = assert!(USAGES.len() <= u64::BITS as usize);

impl Arguments {
    /// Takes the next argument of a real command, and finds the secret in it.
    pub(in crate::text) fn secret_in(&mut self, word: &str) -> Option<Range<usize>> {
        let range = |claim: &Claim| claim.start..claim.end.unwrap_or(word.len());
        let secret =
            self.claims(word).map(|claim| (range(&claim), claim)).find(|(at, claim)| claim.holds(&word[at.clone()]));
        self.advance(if secret.is_some() { "" } else { word });
        secret.map(|(range, _)| range)
    }

    pub(super) fn claims<'a>(&'a self, word: &'a str) -> impl Iterator<Item = Claim> + 'a {
        let listed = USAGES.iter().enumerate().take_while(|(index, _)| self.active >> index != 0);
        let usages = listed.filter(|(index, _)| self.active >> index & 1 == 1).map(|(_, usage)| usage);
        // In `token user=ann`, the second word is a setting of its own.
        let announced = self.announced.filter(|hint| *hint == Hint::Sure || !is_assignment(word));
        (usages.chain([&ANY_PROGRAM]).filter_map(|usage| self.claim_by(usage, word)))
            .chain(announced.map(|hint| Claim::new(0, hint, Place::Apart)))
            .chain(self.assignment(word))
            .chain(matches!(self.previous.as_str(), "-p" | "-P").then(|| Claim::new(0, Hint::Possible, Place::Guessed)))
    }

    /// Moves past `word`. A secret is passed as an empty word, so that it names no program.
    pub(super) fn advance(&mut self, word: &str) {
        let is_link = LINKS.has(word) && !self.previous.starts_with('-') && !LINKS.has(&self.previous);
        if !is_link {
            self.announced = self.announcement(word);
        }
        self.since_login = if word == "login" { Some(0) } else { self.since_login.map(|words| words + 1) };
        if !word.starts_with('-') {
            self.note_program(word);
        }
        word.clone_into(&mut self.previous);
    }

    fn note_program(&mut self, word: &str) {
        // Logs put a label in front, as in `cmd=mysql` and `Args:[mysql`.
        let program = file_name(word).rsplit(['=', '[', '(']).next().unwrap_or_default();
        let program = program.strip_suffix(".exe").unwrap_or(program);
        if HAVE_OWN_FLAGS.has(program) && !self.previous.starts_with("--") {
            (self.named, self.active) = (0, 0);
        }
        for (index, usage) in USAGES.iter().enumerate() {
            let bit = 1 << index;
            if usage.programs.has(program) {
                self.named |= bit;
            }
            if self.named & bit != 0 && (usage.subcommands.is_empty() || usage.subcommands.has(word)) {
                self.active |= bit;
            }
        }
    }

    fn announcement(&self, word: &str) -> Option<Hint> {
        // As in npm's `//host/:_authToken`.
        let name = word.rsplit_once("/:").map_or(word, |(_, name)| name);
        if span(name, is_name_byte) < name.len() || name.ends_with('.') {
            return None;
        }
        if name.eq_ignore_ascii_case("bearer") || name == "Basic" {
            return Some(Hint::Likely);
        }
        let Name { hint, is_password } = Name::read(name, false)?;
        let is_netrc = name == "password" && self.since_login == Some(1);
        let is_setting = SETTERS.has(&self.previous) && name.contains(['_', '.', '-']);
        match hint {
            _ if matches!(name, "--key" | "--otp") => Some(Hint::Likely),
            _ if name.starts_with('-') || is_netrc || is_setting => Some(hint),
            Hint::Sure if is_password || name.contains('_') => Some(Hint::Likely),
            Hint::Sure => Some(Hint::Possible),
            _ if name == "AUTH" || name.contains('_') || self.previous.eq_ignore_ascii_case("api") => {
                Some(Hint::Possible)
            }
            _ => None,
        }
    }

    fn claim_by(&self, usage: &Usage, word: &str) -> Option<Claim> {
        let (start, place) = if usage.flags.is_empty() {
            let is_operand = !word.starts_with('-') && (usage.form != Form::Operand || !is_assignment(word));
            is_operand.then_some((0, Place::Apart))?
        } else {
            usage.flags.split(' ').find_map(|flag| self.value_of(flag, usage.form, word))?
        };
        let Form::Pair(separator) = usage.form else { return Some(Claim::new(start, usage.hint, place)) };
        let (user, password) = word[start..].split_once(separator)?;
        let password_start = word.len() - password.len();
        if password.is_empty() && is_generated(user) {
            // An API key as the user's name.
            return Some(Claim { end: Some(password_start - 1), ..Claim::new(start, usage.hint, Place::Attached) });
        }
        let is_reference = matches!(user, "env" | "file" | "fd") || password.starts_with("//");
        let is_oracle = separator == '/';
        if is_reference
            || (is_oracle
                && (user.is_empty() || user.contains(['@', '.']) || password.contains('/') && !password.contains('@')))
        {
            return None;
        }
        let end = password.find('@').filter(|_| is_oracle).map(|at| password_start + at);
        Some(Claim { end, ..Claim::new(password_start, usage.hint, Place::Attached) })
    }

    /// Where the value of `flag` starts in `word`.
    fn value_of(&self, flag: &str, form: Form, word: &str) -> Option<(usize, Place)> {
        let previous = self.previous.strip_suffix('=').unwrap_or(&self.previous);
        let is_short = flag.len() == 2 && flag.starts_with('-');
        // As in `curl -sSu`. Where the value may be attached, `-pup` would be read as one too.
        let ends_cluster = is_short
            && (3..=6).contains(&previous.len())
            && !previous.starts_with(flag)
            && previous.ends_with(&flag[1..])
            && previous.strip_prefix('-').is_some_and(|letters| letters.bytes().all(|byte| byte.is_ascii_alphabetic()));
        if form != Form::Attached && (previous == flag || ends_cluster) {
            return Some((0, Place::Apart));
        }
        let rest = word.strip_prefix(flag)?;
        if rest.starts_with('=') {
            return Some((flag.len() + 1, Place::Attached));
        }
        // Some programs have long flags with one dash, such as `openssl -keyout`.
        let may_attach = (is_short && !matches!(flag, "-k" | "-K")) || form == Form::Attached || flag.ends_with(':');
        (may_attach && !word[1..].starts_with("pass")).then_some((flag.len(), Place::Attached))
    }

    /// `--password=a b` or `-var token=a b`, where quotes hold the argument together.
    fn assignment(&self, word: &str) -> Option<Claim> {
        // A shell script that starts with an assignment goes on after it.
        let is_script =
            self.previous.starts_with('-') && !self.previous.starts_with("--") && self.previous.ends_with('c');
        let mut start = 0;
        for name in word.split_inclusive('=').take(2) {
            start += name.len();
            let name = name.strip_suffix('=').filter(|name| !is_script && name.bytes().all(is_name_byte))?;
            if let Some(Name { hint: Hint::Sure, .. }) = Name::read(name, false) {
                return Some(Claim::new(start, Hint::Sure, Place::Assigned));
            }
        }
        None
    }

    /// Whether a quoted `name=a b` here is an argument, and not a sentence that starts with a setting.
    pub(super) fn may_claim_in_text(&self, word: &str, claim: &Claim) -> bool {
        claim.place != Place::Assigned || word.starts_with('-') || self.previous.starts_with('-')
    }
}

/// Base64 has equals signs only at its end.
fn is_assignment(word: &str) -> bool {
    word.trim_end_matches('=').contains('=')
}
