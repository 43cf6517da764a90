//! Which proxy is used, and how.

use super::stand_ins::StandIn;
use super::{BOTH, Client, SERVER, Setup, certified, cluster, cluster_at, with};
use serde_json::json;

/// A name that only the stand-ins resolve. Its first label is too long for DNS, so no resolver is even asked.
const NAME: &str = "a-label-that-is-longer-than-the-sixty-three-bytes-that-dns-allows.cluster.test";
/// An address of this machine that does not count as loopback.
const OWN_IP: &str = "0.0.0.0";

fn at(host: &str) -> Setup {
    Setup::new(cluster_at(host, SERVER.port()), certified("p384"))
}

#[track_caller]
fn both_use(proxy: &StandIn, setup: &Setup, is_used: bool) {
    for client in BOTH {
        let said = setup.ask(client);
        let context = format!("{client:?} with {:?}: {said}", setup.variables);
        assert_eq!(!proxy.requests().is_empty(), is_used, "{context}");
        // Without the proxy, the name leads nowhere.
        assert!(said.contains("p384\" cannot get") || !is_used && said.contains(NAME), "{context}");
    }
}

#[test]
fn the_variables_are_read_as_go_reads_them() {
    let (proxy, other) = (StandIn::proxy(SERVER.port()), StandIn::proxy(SERVER.port()));
    let [bare, other] = [&proxy, &other].map(|proxy| format!("127.0.0.1:{}", proxy.port));
    let (url, named) = (format!("HTTP://{bare}/"), format!("localhost:{}", proxy.port));
    for (variables, is_used) in [
        (&[("HTTPS_PROXY", &*bare)][..], true),
        (&[("HTTPS_PROXY", &named)], true),
        (&[("https_proxy", &url)], true),
        (&[("HTTPS_PROXY", &url), ("https_proxy", &other)], true),
        (&[("HTTPS_PROXY", ""), ("https_proxy", &url)], true),
        (&[("HTTP_PROXY", &url), ("ALL_PROXY", &url)], false),
        (&[("HTTPS_PROXY", &url), ("no_proxy", "*")], false),
        (&[("HTTPS_PROXY", &url), ("NO_PROXY", "other.test"), ("no_proxy", "*")], true),
    ] {
        let setup = variables.iter().fold(at(OWN_IP), |setup, (name, value)| setup.variable(name, value));
        both_use(&proxy, &setup, is_used);
    }
}

#[test]
fn no_proxy_and_loopback_exempt_a_server() {
    let proxy = StandIn::proxy(SERVER.port());
    for (host, no_proxy, is_used) in [
        ("127.0.0.1", "", false),
        ("localhost", "", false),
        (NAME, "other.test,", true),
        (NAME, " other.test , CLUSTER.test ,", false),
        (NAME, "other.test cluster.test", true),
        (NAME, "other.test,*", false),
        (NAME, "luster.test", true),
        (NAME, ".cluster.test", false),
        (NAME, "*.cluster.test:PORT", false),
        (NAME, "cluster.test:1", true),
        (NAME, NAME, false),
        (NAME, &format!(".{NAME}"), true),
        (NAME, "0.0.0.0/0,::1,[,:,/,10.0.0.0/99,http://cluster.test", true),
        (OWN_IP, "0.0.0.0", false),
        (OWN_IP, "0.0.0.0:PORT", false),
        (OWN_IP, "0.0.0.0:1", true),
        (OWN_IP, "10.0.0.0/8,0.1.2.3/8", false),
        (OWN_IP, "10.0.0.0/8,0.0.0.1", true),
    ] {
        let setup = at(host).variable("HTTPS_PROXY", &format!("127.0.0.1:{}", proxy.port));
        both_use(&proxy, &setup.variable("NO_PROXY", &no_proxy.replace("PORT", &SERVER.port().to_string())), is_used);
    }
}

#[test]
fn the_kubeconfigs_proxy_comes_before_the_variables_even_for_loopback() {
    let (proxy, other) = (StandIn::proxy(SERVER.port()), StandIn::proxy(SERVER.port()));
    let cluster = with(cluster(), json!({"proxy-url": format!("http://127.0.0.1:{}", proxy.port)}));
    let setup = Setup::new(cluster, certified("p384")).variable("HTTPS_PROXY", &format!("127.0.0.1:{}", other.port));
    both_use(&proxy, &setup.variable("NO_PROXY", "*"), true);
}

#[test]
fn a_proxy_may_speak_tls_or_socks_and_gets_its_login() {
    let (proxy, socks) = (StandIn::proxy(SERVER.port()), StandIn::socks(SERVER.port()));
    let front = proxy.behind_tls();
    for client in BOTH {
        let through = |scheme, port| {
            let setup = at(NAME).variable("HTTPS_PROXY", &format!("{scheme}://me:hunter2%40%3A@127.0.0.1:{port}"));
            setup.says(client, "p384\" cannot get");
        };
        for (scheme, port) in [("http", proxy.port), ("https", front.port)] {
            through(scheme, port);
            let request = proxy.requests().remove(0);
            assert_eq!(request.line, format!("CONNECT {NAME}:{}", SERVER.port()));
            assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6aHVudGVyMkA6"));
        }
        through("socks5", socks.port);
        assert_eq!(socks.requests()[0].line, format!("me:hunter2@: {NAME}"));
    }
}

#[test]
fn a_plain_server_is_asked_through_http_proxy_without_a_tunnel() {
    let proxy = StandIn::answering(|_| (404, json!({})));
    let setup = Setup::new(json!({"server": format!("http://{NAME}:8080")}), json!({}));
    let setup = setup.variable("http_proxy", &format!("me:hunter2@127.0.0.1:{}", proxy.port));
    for client in BOTH {
        setup.ask(client);
        let request = proxy.requests().remove(0);
        assert!(request.line.starts_with(&format!("GET http://{NAME}:8080/api/v1/namespaces/default/")), "{request:?}");
        assert_eq!(request.header("proxy-authorization"), Some("Basic bWU6aHVudGVyMg=="));
    }
}

#[test]
fn trouble_with_a_proxy_is_named_without_its_password() {
    let port = StandIn::answering(|_| (407, json!({}))).port;
    let wanted = format!(
        "the proxy answers 407 Proxy Authentication Required (https://{OWN_IP}:{}, through the proxy http://127.0.0.1:{port})",
        SERVER.port()
    );
    for (url, wanted) in [
        (format!("http://me:hunter2@127.0.0.1:{port}"), &*wanted),
        (format!("me:1/hunter2#@hunter2@127.0.0.1:{port}"), &wanted),
        (format!("ftp://me:hunter2@127.0.0.1:{port}"), "https_proxy must start with one of http://, https://, socks5"),
        ("http://me:hunter2".to_owned(), "https_proxy has a port that is not a number"),
        ("http://me:hunter2@a b".to_owned(), "https_proxy is not a valid URL"),
    ] {
        at(OWN_IP).variable("https_proxy", &url).says(Client::Ours, wanted);
    }
    at("127.0.0.1").variable("HTTPS_PROXY", "http://a b").both_are("p384");
}
