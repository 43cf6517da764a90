//! The `auth-provider` named `oidc`. The stand-in issuer hands out tokens of service accounts, which the server takes.

use super::stand_ins::{StandIn, TlsFront};
use super::{BOTH, Client, Setup, account_token, cluster, key, read, succeed};
use serde_json::{Value, json};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::sync::LazyLock;

/// JWTs whose only claim is that they expire in 2001, and in 2286.
const EXPIRED: &str = "e30.eyJleHAiOjEwMDAwMDAwMDB9.c2ln";
const REVOKED: &str = "e30.eyJleHAiOjk5OTk5OTk5OTl9.c2ln";

static FRESH: LazyLock<String> = LazyLock::new(|| account_token("renewed"));

/// It takes the refresh token `hunter2-old`. The client `in-header` has to log in with a header, and `in-form` not.
fn issuer() -> (StandIn, TlsFront) {
    let issuer = StandIn::answering(|request| {
        if request.line == "GET /realm/.well-known/openid-configuration" {
            return (200, json!({"token_endpoint": format!("https://{}/token?a=b", request.header("host").unwrap())}));
        }
        let has = |field| request.body.split('&').any(|found| found == field);
        let is_known = match request.header("authorization") {
            Some(login) => login == "Basic aW4taGVhZGVyOmh1bnRlcjIlMkI=",
            None => has("client_id=in-form") && has("client_secret=hunter2%2B"),
        };
        if is_known && request.line == "POST /token?a=b" && has("refresh_token=hunter2-old") {
            return (200, json!({"access_token": "unused", "id_token": *FRESH, "refresh_token": "hunter2-new"}));
        }
        (400, json!({"error": "invalid_grant", "error_description": request.body}))
    });
    let front = issuer.behind_tls();
    (issuer, front)
}

/// The user is in the second of two files, which is a link to the file `users`.
fn logged_in(front: &TlsFront, client_id: &str, tokens: &str) -> Setup {
    let setup = Setup::new(cluster(), json!({})).flags(&["--user", "me"]);
    let users = format!(
        "# Keep this comment.
apiVersion: v1
kind: Config
users:
- name: other
  user: {{tokenFile: relative/token, as: '0123', extensions: [{{name: note, extension: {{keep: 'yes'}}}}]}}
- name: me
  user:
    auth-provider:
      name: oidc
      config:
        idp-issuer-url: https://127.0.0.1:{}/realm/
        idp-certificate-authority: {}
        client-id: {client_id}
        client-secret: hunter2+
        {}
",
        front.port,
        key("authority.crt"),
        tokens.replace(", ", "\n        ")
    );
    setup.write("users", &users);
    fs::set_permissions(setup.path("users"), Permissions::from_mode(0o660)).unwrap();
    symlink("users", setup.path("link")).unwrap();
    let files = std::env::join_paths([setup.path("kubeconfig"), setup.path("link")]).unwrap();
    setup.variable("KUBECONFIG", files.to_str().unwrap())
}

/// The users, as kubectl reads them.
fn users(setup: &Setup) -> Value {
    let viewed = succeed(&mut setup.command("kubectl", "config view --raw -o json"));
    serde_json::from_str::<Value>(&viewed).unwrap()["users"].take()
}

#[test]
fn renewed_tokens_are_saved_as_kubectl_saves_them() {
    let (issuer, front) = issuer();
    let both_tokens = format!("id-token: {EXPIRED}, refresh-token: hunter2-old");
    for (client_id, tokens) in [("in-header", &*both_tokens), ("in-form", "refresh-token: hunter2-old")] {
        let [theirs, ours] = BOTH.map(|client| {
            let setup = logged_in(&front, client_id, tokens);
            let first_file = read(setup.path("kubeconfig"));
            setup.says(client, ":renewed\" cannot get");
            assert_eq!(read(setup.path("kubeconfig")), first_file);
            issuer.requests();
            setup.both_are("renewed");
            assert_eq!(issuer.requests().len(), 0);
            users(&setup)
        });
        assert_eq!(ours, theirs);
        assert_eq!(ours[1]["user"]["auth-provider"]["config"]["refresh-token"], "hunter2-new");
    }
}

#[test]
fn the_file_is_replaced_in_one_step_and_only_the_tokens_change() {
    let (_issuer, front) = issuer();
    // The second is found out only by a 401.
    for id_token in [EXPIRED, REVOKED] {
        let setup =
            logged_in(&front, "in-header", &format!("id-token: {id_token}, refresh-token: 'hunter2-old' # mine"));
        let (before, old_file) = (read(setup.path("users")), fs::File::open(setup.path("users")).unwrap());
        setup.says(Client::Ours, ":renewed\" cannot get");
        assert_eq!(read(setup.path("users")), before.replace(id_token, &FRESH).replace("hunter2-old", "hunter2-new"));
        assert_eq!(std::io::read_to_string(old_file).unwrap(), before);
        assert_eq!(setup.path("users").metadata().unwrap().mode() & 0o777, 0o660);
        assert!(setup.path("link").is_symlink());
        assert_eq!(setup.directory.path().read_dir().unwrap().count(), 3);
    }
}

#[test]
fn tokens_that_another_program_saved_meanwhile_are_used() {
    let (issuer, front) = issuer();
    let mut setup = logged_in(&front, "in-header", &format!("id-token: {REVOKED}, refresh-token: hunter2-old"));
    let file = setup.path("users");
    let gateway = StandIn::answering(move |request| {
        fs::write(&file, read(&file).replace(REVOKED, &FRESH)).unwrap();
        let is_fresh = request.header("authorization").is_some_and(|header| header.ends_with(&*FRESH));
        if is_fresh { (403, json!({"message": "let in"})) } else { (401, json!({})) }
    });
    let gateway = gateway.behind_tls();
    setup = setup.flags(&["--server", &format!("https://127.0.0.1:{}", gateway.port)]);
    setup.says(Client::Ours, "let in");
    assert_eq!(issuer.requests().len(), 0);
}

#[test]
fn a_renewal_that_fails_or_cannot_be_saved_is_said() {
    let (_issuer, front) = issuer();
    let spent = logged_in(&front, "in-header", "refresh-token: hunter2-spent");
    let wanted = "cannot renew the OIDC token: the issuer answers 400 Bad Request (invalid_grant); log in again\n";
    spent.both_fail("invalid_grant", wanted);
    logged_in(&front, "in-header", &format!("id-token: {EXPIRED}")).both_fail("refresh-token", "has no refresh-token");

    let setup = logged_in(&front, "in-header", "refresh-token: hunter2-old");
    fs::set_permissions(setup.path("users"), Permissions::from_mode(0o400)).unwrap();
    let said = setup.ask(Client::Ours);
    assert!(said.contains("cannot save the renewed OIDC token") && said.contains(":renewed\" cannot get"), "{said}");
    assert!(read(setup.path("users")).contains("hunter2-old"));
}
