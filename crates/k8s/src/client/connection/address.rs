//! The address of a server or of a proxy, with its password kept apart so that it is never printed.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use std::fmt;

pub(super) struct Address {
    pub(super) scheme: String,
    /// The host and the port as they were written.
    pub(super) authority: String,
    /// An IPv6 address has its brackets.
    host: String,
    pub(super) port: u16,
    /// With the query, if there is one.
    pub(super) path: String,
    pub(super) login: Option<(String, String)>,
}

impl Address {
    /// An error is the rest of a sentence about the address, and does not quote it.
    pub(super) fn of_server(text: &str) -> Result<Address, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let login_end = rest.split('/').next().and_then(|authority| authority.rfind('@'));
        Address::new(scheme, rest, login_end, &["http", "https"])
    }

    /// A proxy has no path, so all before the last `@` is the login, however badly it is escaped.
    pub(super) fn of_proxy(text: &str) -> Result<Address, String> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        Address::new(scheme, rest, rest.rfind('@'), &["http", "https", "socks5", "socks5h"])
    }

    fn new(scheme: &str, rest: &str, login_end: Option<usize>, schemes: &[&str]) -> Result<Address, String> {
        let scheme = scheme.to_ascii_lowercase();
        if !schemes.contains(&scheme.as_str()) {
            return Err(format!("must start with one of {}://", schemes.join("://, ")));
        }
        let (login, rest) = login_end.map_or((None, rest), |end| (Some(&rest[..end]), &rest[end + 1..]));
        let uri: Uri = format!("{scheme}://{rest}").parse().map_err(|_| "is not a valid URL")?;
        let (authority, host) = uri.authority().zip(uri.host().filter(|host| !host.is_empty())).ok_or("has no host")?;
        let port = match (authority.as_str().strip_prefix(host), scheme.as_str()) {
            (Some("" | ":"), "http") => 80,
            (Some("" | ":"), "https") => 443,
            (Some("" | ":"), _) => 1080,
            _ => uri.port_u16().ok_or("has a port that is not a number up to 65535")?,
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = login.map(|login| login.split_once(':').unwrap_or((login, "")));
        Ok(Address {
            scheme,
            authority: authority.to_string(),
            host: host.to_owned(),
            port,
            path: uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            login: login.map(|(user, password)| (decode(user), decode(password))),
        })
    }

    pub(super) fn is_tls(&self) -> bool {
        self.scheme == "https"
    }

    /// A name, or an IP address without brackets.
    pub(super) fn host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub(super) fn host_and_port(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    /// The login, as the value of a header.
    pub(super) fn authorization(&self) -> Option<HeaderValue> {
        self.login.as_ref().and_then(|(user, password)| basic(user, password))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme, self.authority)
    }
}

/// The value of a header for HTTP's basic authentication.
pub(super) fn basic(user: &str, password: &str) -> Option<HeaderValue> {
    secret_header(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

/// There is none if the text has characters that a header cannot hold.
pub(super) fn secret_header(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
