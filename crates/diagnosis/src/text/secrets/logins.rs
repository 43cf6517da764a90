//! A user and a password in front of a host, with no URL scheme: Go's and Oracle's connection strings, and `.pgpass`.

use super::scan::Word;
use super::value_shape::{Hint, is_number};
use std::ops::Range;

/// The password in a piece of text that has no spaces or quotes.
pub(super) fn password(text: &str, piece: Range<usize>) -> Option<Range<usize>> {
    let login = &text[piece.clone()];
    if !login.contains([':', '@']) || login.contains("://") {
        return None;
    }
    let (password, hint) = before_host(login).or_else(|| in_pgpass(login))?;
    hint.admits(&login[password.clone()]).then(|| piece.start + password.start..piece.start + password.end)
}

/// The second string of a pair, as in Python's `auth=("user", "password")` and `HTTPBasicAuth("user", "password")`.
pub(super) fn in_pair(word: &Word<'_>) -> Option<Range<usize>> {
    const GLIMPSE_BYTES: usize = 300;
    let name = word.as_str();
    (name == "auth" || name.ends_with("BasicAuth") || name.ends_with("DigestAuth")).then_some(())?;
    let glimpse = &word.text[word.end..word.text.floor_char_boundary(word.end + GLIMPSE_BYTES)];
    let (user, second) = glimpse.trim_start_matches(['=', ' ']).strip_prefix('(')?.split_once(',')?;
    let second = (!user.contains([')', '\n'])).then(|| second.trim_start_matches(' '))?;
    let quote = second.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
    let start = word.end + glimpse.len() - second.len() + 1;
    Some(start..start + second[1..].find(quote)?)
}

fn before_host(login: &str) -> Option<(Range<usize>, Hint)> {
    let (account, host) = login.rsplit_once('@')?;
    let after = |separator: usize, hint| Some((separator + 1..account.len(), hint));
    if ["tcp(", "tcp4(", "tcp6(", "unix(", "cloudsql("].iter().any(|network| host.starts_with(network)) {
        return after(account.find(':')?, Hint::Sure);
    }
    if account.contains("jdbc:oracle:") {
        return after(account.find('/')?, Hint::Sure);
    }
    // An image's digest and a package's version follow an at sign too.
    let is_version = host.trim_start_matches(['v', '^', '~']).split('.').next().is_some_and(is_number)
        && host.matches('.').count() != 3;
    if host.is_empty() || host.starts_with("sha256:") || is_version {
        return None;
    }
    match account.rfind(':') {
        Some(colon) => after(colon, if host.contains([':', '/']) { Hint::Likely } else { Hint::Possible }),
        None if account.matches('/').count() == 1 => after(account.find('/')?, Hint::Possible),
        None => None,
    }
}

/// `host:port:database:user:password`
fn in_pgpass(line: &str) -> Option<(Range<usize>, Hint)> {
    let mut fields = line.splitn(5, ':');
    let (port, password) = (fields.nth(1)?, fields.nth(2)?);
    let is_port = port == "*" || (port.len() >= 4 && is_number(port));
    (is_port && !password.contains(':')).then(|| (line.len() - password.len()..line.len(), Hint::Likely))
}
