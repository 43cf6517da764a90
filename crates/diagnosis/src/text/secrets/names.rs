//! What the name of a variable, flag or field says about its value.

use super::scan::span;
use super::value_shape::{FILE_EXTENSIONS, Hint};
use super::word_set::WordSet;

/// These count at the end of a longer word too, as in `PGPASSWORD`.
static PASSWORD_ENDINGS: WordSet = WordSet::new(
    "password passwd passphrase passcode pswd pwd sshpass storepass keypass dbpass rootpass userpass adminpass \
     requirepass bindpw rootpw pgpw dbpw adminpw userpw",
);
static SECRET_ENDINGS: WordSet = WordSet::new(
    "secret token apikey accesskey secretkey privatekey privkey accountkey licensekey encryptionkey signingkey authkey \
     masterkey appkey credential credentials authorization cookie masterauth",
);
/// Abbreviations, which are sure only with another word in front.
static SHORT_PASSWORDS: WordSet = WordSet::new("pass pw psw");
static LIKELY_WORDS: WordSet = WordSet::new("auth pat sig psk creds cred jwt bearer otp totp tok tkn sas salt pepper");
static POSSIBLE_WORDS: WordSet = WordSet::new(
    "signature hmac tokens secrets passwords keys cookies session sessionid jsessionid phpsessid sid login assertion",
);

/// In a URL these grant access. Elsewhere they mostly describe a function or a commit.
static SIGNATURES: WordSet = WordSet::new("signature sig");

/// What makes a key a secret one.
static SECRET_KEYS: WordSet = WordSet::new(
    "api access secret private priv account license licence encryption signing auth master app application client \
     subscription shared session admin service deploy ssh hmac jwt unseal functions",
);
/// What makes a key a way to look something up.
static PLAIN_KEYS: WordSet = WordSet::new(
    "partition sort cache foreign public pub idempotency object s3 row hash range shard unique index lookup group map \
     label topology config dedup lock message record host project state issue file recv",
);
/// In front of a secret word, these make it a switch, a count or a reference.
static PLAIN_BEFORE: WordSet = WordSet::new(
    "no ask has is use skip require allow enable disable show max min num total page next continuation eos bos pad unk \
     sep existing pull invalid unexpected expected missing render first second",
);
/// After a secret word, these make it a fact about the secret.
static PLAIN_AFTER: WordSet = WordSet::new(
    "file files filename path dir directory name names ref url uri endpoint host port sock socket stdin fd env command cmd \
     helper provider store type kind mode method format algorithm alg length len size count limit min max rounds ttl \
     timeout seconds expiry expires expiration lifetime age at enabled disabled required policy prompt field user \
     username arn version scope issuer audience error exception id ids usage fingerprint",
);
/// After a secret word, these only say which one it is.
static NEUTRAL_AFTER: WordSet = WordSet::new(
    "prod production staging stage dev test qa uat live local ci old new current previous primary secondary admin root \
     value val data base b64 hex raw plain text string str confirm confirmation",
);

/// A name that speaks of a secret.
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub hint: Hint,
    /// People choose passwords, so one may be an ordinary word, or several.
    pub is_password: bool,
}

impl Name {
    pub(super) fn read(name: &str, in_query: bool) -> Option<Name> {
        let other = |hint| Some(Name { hint, is_password: false });
        match name.strip_prefix("u0026").unwrap_or(name) {
            "key" if in_query => return other(Hint::Likely),
            "code" | "ticket" | "appid" if in_query => return other(Hint::Possible),
            // The shell's directory or ODBC's password: the value tells.
            "PWD" | "OLDPWD" => return Some(Name { hint: Hint::Likely, is_password: true }),
            _ => {}
        }
        if in_query && SIGNATURES.has_ending_of(name) {
            return other(Hint::Sure);
        }
        // Bundler's credentials for a host, as in `BUNDLE_GEMS__EXAMPLE__COM`.
        if name.starts_with("BUNDLE_") && name.contains("__") {
            return other(Hint::Possible);
        }
        // These put the name of a host or a repository last.
        if ["TF_TOKEN_", "POETRY_PYPI_TOKEN_"].iter().any(|prefix| name.starts_with(prefix)) {
            return other(Hint::Sure);
        }
        let (mut found, mut previous): (Option<Name>, &str) = (None, "");
        for part in parts(name) {
            let is_numbered = part.as_bytes().last().is_some_and(u8::is_ascii_digit) && !NEUTRAL_AFTER.has(part);
            let part = if is_numbered { part.trim_end_matches(|last: char| last.is_ascii_digit()) } else { part };
            found = match (Name::of_part(part, previous), found) {
                (Some(own), Some(earlier)) if own.hint < earlier.hint => Some(Name { hint: Hint::Likely, ..earlier }),
                (Some(own), _) => Some(own),
                (None, earlier) => earlier.and_then(|earlier| earlier.followed_by(part, previous)),
            };
            previous = part;
        }
        found
    }

    fn of_part(part: &str, previous: &str) -> Option<Name> {
        let is_short_password = SHORT_PASSWORDS.has(part);
        let is_password = is_short_password || PASSWORD_ENDINGS.has_ending_of(part);
        let hint = if part.eq_ignore_ascii_case("key") {
            match previous {
                "" => Hint::Possible,
                _ if SECRET_KEYS.has(previous) => Hint::Sure,
                _ if PLAIN_KEYS.has(previous) => return None,
                _ => Hint::Likely,
            }
        } else if LIKELY_WORDS.has(part) || (is_short_password && previous.is_empty()) {
            Hint::Likely
        } else if is_password || SECRET_ENDINGS.has_ending_of(part) {
            Hint::Sure
        } else if POSSIBLE_WORDS.has(part) {
            Hint::Possible
        } else {
            return None;
        };
        Some(Name { hint: if PLAIN_BEFORE.has(previous) { Hint::Possible } else { hint }, is_password })
    }

    fn followed_by(self, part: &str, previous: &str) -> Option<Name> {
        // Vault's secret ID is the secret itself.
        if previous.eq_ignore_ascii_case("secret") && part.eq_ignore_ascii_case("id") {
            Some(Name { hint: Hint::Likely, ..self })
        } else if PLAIN_AFTER.has(part) || FILE_EXTENSIONS.has(part) {
            None
        } else if part.is_empty() || NEUTRAL_AFTER.has(part) {
            Some(self)
        } else {
            Some(Name { hint: if self.hint == Hint::Sure { Hint::Likely } else { Hint::Possible }, ..self })
        }
    }
}

/// The words of a name in snake, kebab, dotted or camel case.
fn parts(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = &rest[span(rest, |byte| !byte.is_ascii_alphanumeric())..];
        let capitals = span(rest, |byte| byte.is_ascii_uppercase());
        let starts_next = capitals > 1 && rest.as_bytes().get(capitals).is_some_and(u8::is_ascii_lowercase);
        let length = if starts_next {
            capitals - 1
        } else {
            capitals + span(&rest[capitals..], |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
        };
        let (part, after) = rest.split_at(length);
        rest = after;
        (length > 0).then_some(part)
    })
}

/// Whether a variable, flag or field of this name is taken to hold a secret.
pub fn is_secret_name(name: &str) -> bool {
    !matches!(name, "PWD" | "OLDPWD" | "PASS") && Name::read(name, false).is_some_and(|name| name.hint >= Hint::Likely)
}

/// Whether a word has anything of a secret's name in it, however it is joined or cut short.
pub(super) fn alludes_to_secret(word: &str) -> bool {
    static SHORT: WordSet = WordSet::new("sk pw pat psk pin key keys jwt");
    let lower = word.to_ascii_lowercase();
    parts(word).any(|part| SHORT.has(part) || part == "API")
        || ["pass", "pwd", "secr", "token", "auth", "cred", "apikey", "bearer"].iter().any(|stem| lower.contains(stem))
}

/// Whether `word` makes the name after it one that only describes, as in "cache key" and "unexpected token".
pub(super) fn is_plain_qualifier(word: &str) -> bool {
    PLAIN_KEYS.has(word) || PLAIN_BEFORE.has(word)
}

/// Whether an environment variable's whole value is a secret.
pub(in crate::text) fn holds_secret(name: &str, value: &str) -> bool {
    /// A value this long is no ordinary word, so masking it everywhere costs little.
    const LONG_BYTES: usize = 16;
    !matches!(name, "PWD" | "OLDPWD")
        && Name::read(name, false).is_some_and(|Name { hint, .. }| match hint {
            // The name of a key file is no secret, and errors about it should stay readable.
            Hint::Sure => !(value.starts_with('/') && std::path::Path::new(value).exists()),
            Hint::Likely => if value.len() >= LONG_BYTES { Hint::Sure } else { hint }.admits(value),
            // A desktop's session variables are the usual case.
            Hint::Possible => !value.contains(['/', ':']) && hint.admits(value),
        })
}
