//! Chooses the proxy for a server by the rules of Go's standard library, which kubectl follows.

use super::address::Address;
use std::net::IpAddr;

/// The kubeconfig's `proxy-url` is used whatever the variables say, and for loopback too.
pub(super) fn choose(server: &Address, proxy_url: Option<&str>) -> Result<Option<Address>, String> {
    let setting = match proxy_url {
        Some(url) => Some(("the kubeconfig's proxy-url".to_owned(), url.to_owned())),
        None if is_exempt(server, &variable("NO_PROXY").unwrap_or_default().1) => None,
        None => variable(if server.is_tls() { "HTTPS_PROXY" } else { "HTTP_PROXY" }),
    };
    let setting = setting.filter(|(_, url)| !url.trim().is_empty());
    setting.map(|(name, url)| Address::of_proxy(url.trim()).map_err(|why| format!("{name} {why}"))).transpose()
}

/// The name and the value of the variable in upper case, or else in lower case.
fn variable(name: &str) -> Option<(String, String)> {
    [name.to_owned(), name.to_lowercase()].into_iter().find_map(|name| {
        let value = std::env::var_os(&name).filter(|value| !value.is_empty())?;
        Some((name, value.to_string_lossy().into_owned()))
    })
}

fn is_exempt(server: &Address, no_proxy: &str) -> bool {
    let host = server.host().to_lowercase();
    host == "localhost"
        || ip(&host).is_some_and(|ip| ip.is_loopback())
        || no_proxy.to_lowercase().split(',').any(|entry| covers(entry.trim(), &host, server.port))
}

fn ip(text: &str) -> Option<IpAddr> {
    text.parse::<IpAddr>().ok().map(|ip| ip.to_canonical())
}

/// Whether one entry of NO_PROXY covers the server. An entry that makes no sense covers nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<ipnet::IpNet>() {
        return ip(host).is_some_and(|ip| network.contains(&ip));
    }
    let (name, only_port) = match entry.rsplit_once(':') {
        Some((name, port)) if ip(entry).is_none() => (name.trim_matches(['[', ']']), port),
        _ => (entry, ""),
    };
    let is_named = match (ip(host), name.strip_prefix("*.").or(name.strip_prefix('.'))) {
        (Some(address), _) => ip(name) == Some(address),
        (None, Some(domain)) => host.ends_with(&format!(".{domain}")),
        (None, None) => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    };
    is_named && (only_port.is_empty() || only_port == port.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tests that compare with kubectl cannot use these addresses, since it would dial them.
    #[test]
    fn ipv6_addresses_and_default_ports_are_matched() {
        for (server, no_proxy, wanted) in [
            ("https://[::1]:6443", "", true),
            ("https://[::ffff:127.0.0.9]", "", true),
            ("https://[2001:db8::7]:6443", "", false),
            ("https://[2001:db8::7]:6443", "2001:DB8:0::7", true),
            ("https://[2001:db8::7]:6443", "[2001:db8::7]:6443", true),
            ("https://[2001:db8::7]:6443", "[2001:db8::7]:443", false),
            ("https://[2001:db8::7]:6443", "2001:db8::/32", true),
            ("https://[2001:db8::7]:6443", "2001:db9::/32,0.0.0.0/0", false),
            ("https://cluster.test", "cluster.test:443", true),
            ("http://cluster.test", "cluster.test:443", false),
            ("https://cluster.test.", ",:443,", false),
        ] {
            assert_eq!(is_exempt(&Address::of_server(server).unwrap(), no_proxy), wanted, "{server} {no_proxy}");
        }
    }
}
