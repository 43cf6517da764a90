//! Tokens, passwords, impersonation, and servers behind a gateway.

use super::stand_ins::StandIn;
use super::{BOTH, Client, SERVER, Setup, account_token, admin_token, certified, cluster, cluster_at, with};
use serde_json::json;

#[test]
fn a_token_file_may_end_in_a_newline_and_comes_before_a_token() {
    let token = account_token("filed");
    for user in [json!({"tokenFile": "token"}), json!({"tokenFile": "token", "token": "hunter2"})] {
        let setup = Setup::new(cluster(), user);
        setup.write("token", &format!("{token}\n"));
        setup.both_are("filed");
    }
    Setup::new(cluster(), json!({"tokenFile": "gone"})).both_fail("no such file", "cannot read the token file");
    let broken = Setup::new(cluster(), json!({"token": "hunter2\n2"}));
    broken.both_fail("invalid header", "the token has characters that cannot be sent");
}

#[test]
fn a_token_file_that_was_replaced_is_read_again() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "old").unwrap();
    let path = file.path().to_owned();
    let gateway = StandIn::answering(move |request| {
        std::fs::write(&path, "new").unwrap();
        if request.header("authorization") == Some("Bearer new") {
            (403, json!({"message": "let in"}))
        } else {
            (401, json!({}))
        }
    });
    let front = gateway.behind_tls();
    Setup::new(cluster_at("127.0.0.1", front.port), json!({"tokenFile": file.path()})).says(Client::Ours, "let in");
}

#[test]
fn another_user_can_be_impersonated() {
    Setup::new(cluster(), json!({"token": admin_token(), "as": "carol"})).both_are("carol");
    let setup = Setup::new(cluster(), json!({"token": admin_token()})).flags(&["--as", "dave"]);
    setup.both_are("dave");
    setup.flags(&["--as-group", "system:masters"]).both_fail("not found", "not found");
}

#[test]
fn a_gateway_without_http2_gets_the_headers_that_kubectl_sends() {
    let gateway = StandIn::answering(|_| (403, json!({})));
    let front = gateway.behind_tls();
    let user = json!({
        "username": "me", "password": "hunter2",
        "as": "carol", "as-uid": "7", "as-groups": ["ops"], "as-user-extra": {"a/b": ["c"]},
    });
    let headers = |cluster| {
        let setup = Setup::new(cluster, user.clone());
        let [theirs, ours] = BOTH.map(|client| {
            setup.ask(client);
            let request = gateway.requests().remove(0);
            let impersonation = ["user", "uid", "group", "extra-a%2fb"].map(|name| format!("impersonate-{name}"));
            let names = ["authorization", "host"].into_iter().chain(impersonation.iter().map(String::as_str));
            names.map(|name| request.header(name).unwrap_or("none").to_owned()).collect::<Vec<_>>()
        });
        assert_eq!(ours, theirs);
        assert_eq!(ours[2..], ["carol", "7", "ops", "c"]);
        ours
    };
    assert_eq!(headers(cluster_at("127.0.0.1", front.port))[0], "Basic bWU6aHVudGVyMg==");
    // No credential of the user's is sent in the clear. A server without a scheme is a plain one.
    assert_eq!(headers(json!({"server": format!("127.0.0.1:{}", gateway.port)}))[0], "none");
    assert_eq!(
        headers(json!({"server": format!("http://you:hunter2@127.0.0.1:{}", gateway.port)}))[0],
        "Basic eW91Omh1bnRlcjI="
    );
}

#[test]
fn the_servers_address_may_have_a_path() {
    let server = format!("https://127.0.0.1:{}/k8s/clusters/c-1/", SERVER.port());
    let setup = Setup::new(with(cluster(), json!({"server": server})), certified("p384"));
    // With --raw, kubectl would leave that path out.
    let theirs = String::from_utf8(setup.command("kubectl", "version -v6").output().unwrap().stderr).unwrap();
    assert!(theirs.contains("/k8s/clusters/c-1/version"), "{theirs}");
    setup.says(Client::Ours, "cannot get path \"/k8s/clusters/c-1/api/v1/namespaces/default/pods/absent\"");
}

#[test]
fn an_unknown_auth_provider_is_named() {
    let setup = Setup::new(cluster(), json!({"auth-provider": {"name": "other"}}));
    setup.both_fail("no Auth Provider", "the auth-provider \"other\" gives no token");
}
