//! Secrets in URLs: a user's password, and the paths of webhooks. A query's fields are settings like any other.

use super::scan::{is_name_byte, runs, span};
use super::value_shape::{is_digest, is_generated, is_number, is_resource_name};
use super::word_set::WordSet;
use std::ops::Range;

/// Hosts and path segments after which a generated segment is all that a caller needs.
static BEFORE_SECRET_PATH: WordSet = WordSet::new(
    "hook hooks webhook webhooks webhookb2 incomingwebhook webhook-trigger build_hooks hooks.slack.com hooks.zapier.com \
     maker.ifttt.com hc-ping.com nosnch.in events.pagerduty.com api.pushover.net mainnet.infura.io api.telegram.org dl.cloudsmith.io push",
);

pub(super) fn find_credentials(text: &str, found: &mut Vec<Range<usize>>) {
    let mut pieces = text.match_indices("://").map(|(at, _)| at).peekable();
    while let Some(at) = pieces.next() {
        let start = at + 3;
        let rest = &text[start..pieces.peek().copied().unwrap_or(text.len())];
        let url = &rest[..span(rest, |byte| !byte.is_ascii_whitespace() && byte != b'"')];
        let authority = &url[..span(url, |byte| byte != b'/')];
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

/// Works on a path with no host too, since HTTP clients often report the two apart.
pub(super) fn find_in_path(text: &str, piece: Range<usize>, found: &mut Vec<Range<usize>>) {
    const LEAST_BYTES: usize = 16;
    let offset = piece.start;
    let path = &text[offset..offset + span(&text[piece], |byte| byte != b'?')];
    if !path.contains('/') {
        return;
    }
    let (mut is_webhook, mut previous) = (false, "");
    for range in runs(path, |byte| byte != b'/' && byte != b'\\') {
        let (segment, start) = (&path[range.clone()], offset + range.start);
        let name = &segment[..span(segment, is_name_byte)];
        let is_bot = name.strip_prefix("bot").is_some_and(is_number) && segment[name.len()..].starts_with(':');
        if is_bot {
            let token = start + name.len() + 1;
            found.push(token..token + span(&segment[name.len() + 1..], is_name_byte));
        } else if is_webhook
            && name.len() >= LEAST_BYTES
            && is_generated(name)
            && !is_resource_name(name)
            && !(previous == "commit" && is_digest(name))
        {
            found.push(start..start + name.trim_end_matches('.').len());
        }
        let is_slack_team = previous == "services" && name.starts_with('T') && !name.contains(char::is_lowercase);
        let is_named_so = ["WEBHOOK", "ebhookUrl", "ebhook_url"].iter().any(|mark| name.contains(mark));
        is_webhook |=
            is_slack_team || is_named_so || segment.ends_with(".alchemy.com") || BEFORE_SECRET_PATH.has(segment);
        previous = segment;
    }
}
