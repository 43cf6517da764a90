//! A kubeconfig's `exec`, with a script in the place of a real plugin.

use super::sharing::Waiting;
use super::{BOTH, Client, SERVER, Setup, account_token, admin_token, certified, cluster, cluster_at, key, read, with};
use serde_json::{Value, json};
use std::fs::File;
use std::process::Stdio;
use whykilled_tests::relay::Relay;
use whykilled_tests::{is_running, wait_until};

const VERSION: &str = "client.authentication.k8s.io/v1";

/// A user whose plugin runs `script` in the setup's directory. `$first` says whether it has not run before.
fn scripted(script: &str, fields: Value) -> Value {
    let script = format!(
        r#"cd "${{KUBECONFIG%/*}}"; first=true; [ -s runs ] && first=false; printf '%s\n' "$KUBERNETES_EXEC_INFO" >>runs; {script}"#
    );
    let exec =
        json!({"apiVersion": VERSION, "interactiveMode": "IfAvailable", "command": "sh", "args": ["-c", script]});
    json!({"exec": with(exec, fields)})
}

/// A command that prints a credential.
fn giving(status: Value) -> String {
    format!("printf %s '{}'", json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}))
}

fn running(script: &str) -> Setup {
    Setup::new(cluster(), scripted(script, json!({})))
}

/// What the plugin was told each time that it ran, since this was last called.
fn runs(setup: &Setup) -> Vec<Value> {
    let runs = std::fs::read_to_string(setup.path("runs")).unwrap_or_default();
    setup.write("runs", "");
    serde_json::Deserializer::from_str(&runs).into_iter().map(Result::unwrap).collect()
}

fn terminal() -> (Stdio, impl Sized) {
    let terminal = nix::pty::openpty(None, None).unwrap();
    (terminal.slave.into(), terminal.master)
}

#[test]
fn a_plugin_runs_once_with_its_variables_and_is_told_what_kubectl_tells_it() {
    let script = format!("echo \"$GREETING\" >&2; {}", giving(json!({"token": account_token("plugged")})));
    let extension = json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}});
    let cluster = with(cluster(), json!({"extensions": [extension], "disable-compression": true}));
    for provides in [false, true] {
        let fields =
            json!({"env": [{"name": "GREETING", "value": "open your browser"}], "provideClusterInfo": provides});
        let setup = Setup::new(cluster.clone(), scripted(&script, fields));
        let [theirs, ours] = BOTH.map(|client| {
            let said = setup.ask(client);
            assert!(said.starts_with("open your browser\n") && said.contains(":plugged\" cannot get"), "{said}");
            runs(&setup)
        });
        assert_eq!((ours.len(), &ours), (1, &theirs));
        assert_eq!(ours[0]["spec"]["cluster"]["config"]["audience"] == "lab", provides);
    }
}

#[test]
fn a_plugin_gets_stdin_only_if_that_is_a_terminal_and_its_mode_allows() {
    let script = "if [ -t 0 ]; then echo terminal; else cat; fi >stdin; exit 1";
    for (mode, on_terminal, wanted) in [
        ("IfAvailable", true, Some(true)),
        ("IfAvailable", false, Some(false)),
        ("Never", true, Some(false)),
        ("Always", true, Some(true)),
        ("Always", false, None),
    ] {
        let setup = Setup::new(cluster(), scripted(script, json!({"interactiveMode": mode})));
        for client in BOTH {
            let (terminal, _other_end) = terminal();
            let stdin = if on_terminal { terminal } else { File::open(setup.path("kubeconfig")).unwrap().into() };
            let said = setup.ask_with(client, stdin);
            let told = runs(&setup).first().map(|info| info["spec"]["interactive"].as_bool().unwrap());
            assert_eq!(told, wanted, "{client:?} {mode} {on_terminal}");
            match wanted {
                Some(wanted) => assert_eq!(read(setup.path("stdin")), if wanted { "terminal\n" } else { "" }),
                None => assert!(said.contains("terminal"), "{said}"),
            }
        }
    }
}

#[test]
fn a_plugin_may_give_a_certificate_and_is_not_run_when_a_credential_is_written_down() {
    let [certificate, private] = ["version-1.crt", "version-1.key"].map(|file| read(key(file)));
    let user = scripted(&giving(json!({"clientCertificateData": certificate, "clientKeyData": private})), json!({}));
    let setup = Setup::new(cluster(), user.clone());
    setup.both_are("version-1");
    assert_eq!(runs(&setup).len(), BOTH.len());

    for (setup, name) in [
        (setup.flags(&["--token", &account_token("flagged")]), "flagged"),
        (Setup::new(cluster(), with(user, certified("p384"))), "p384"),
    ] {
        setup.both_are(name);
        assert_eq!(runs(&setup).len(), 0);
    }
}

#[test]
fn a_plugins_failure_is_a_sentence_without_its_output() {
    let token = giving(json!({"token": "hunter2"}));
    for (script, kubectl_says, we_say) in [
        (&*format!("{token}; exit 3"), "exit code 3", "the credential plugin sh failed with exit code 3\n"),
        ("echo 'hunter2: ['", "decoding stdout", "the credential plugin sh did not print an ExecCredential\n"),
        (&giving(json!({})), "didn't return a token", "gave neither a token nor a certificate with its key\n"),
        (&giving(json!({"token": "hunter2\n2"})), "invalid header", "has characters that cannot be sent\n"),
        (&giving(json!({"token": "a", "expirationTimestamp": "hunter2"})), "parsing time", "is not a time\n"),
    ] {
        running(script).both_fail(kubectl_says, we_say);
    }
    running("yes hunter2").says(Client::Ours, "prints far more than a credential\n");

    let missing = json!({"command": "no-such-login-helper", "installHint": "Ask your platform team\nfor it."});
    let wanted = "the credential plugin no-such-login-helper is not installed. Ask your platform team for it.\n";
    Setup::new(cluster(), scripted("", missing)).both_fail("Ask your platform team", wanted);
}

#[test]
fn only_a_plugin_that_is_not_interactive_has_a_timeout() {
    let setup = running("echo $$ >pid; exec sleep 600").flags(&["--login-timeout", "0.5"]);
    setup.says(Client::Ours, "did not finish in 0.5 s: log in first, or raise --login-timeout");
    // On a crowded machine it may be ended before it has noted its process.
    if let Some(pid) = std::fs::read_to_string(setup.path("pid")).ok().and_then(|pid| pid.trim().parse().ok()) {
        wait_until("the plugin is ended", || !is_running(pid));
    }

    let slow = running(&format!("sleep 0.3; {}", giving(json!({"token": account_token("slow")}))));
    let (terminal, _other_end) = terminal();
    let said = slow.flags(&["--login-timeout", "0.01"]).ask_with(Client::Ours, terminal);
    assert!(said.contains(":slow\" cannot get"), "{said}");
}

#[test]
fn a_credential_that_is_refused_is_renewed_once() {
    let stale = giving(json!({"token": "hunter2"}));
    let setup = running(&stale);
    for client in BOTH {
        setup.says(client, if client == Client::Ours { "does not accept the credentials" } else { "logged in" });
        assert_eq!(runs(&setup).len(), 2, "{client:?}");
    }

    // The certificate needs a new connection.
    let [certificate, private] = ["p384.crt", "p384.key"].map(|file| read(key(file)));
    let fresh = giving(json!({"clientCertificateData": certificate, "clientKeyData": private}));
    running(&format!("if $first; then {stale}; else {fresh}; fi")).says(Client::Ours, "p384\" cannot get");
    let wanted = "does not accept the credentials: the credential plugin sh failed with exit code 1";
    running(&format!("$first && {stale}")).says(Client::Ours, wanted);
}

/// Waits for several pods through a relay. The plugin gives `first`, and then a credential that lasts.
fn waiting_with(namespace: &'static str, first: Value) -> (Setup, Relay, Waiting) {
    let relay = Relay::start(SERVER.port(), None);
    let lasting = json!({"token": admin_token(), "expirationTimestamp": "2999-01-01T00:00:00Z"});
    let script = format!("if $first; then {}; else {}; fi", giving(first), giving(lasting));
    let setup = Setup::new(cluster_at("127.0.0.1", relay.port()), scripted(&script, json!({})));
    let waiting = Waiting::start(&setup, namespace, 5);
    (setup, relay, waiting)
}

#[test]
fn requests_at_once_share_a_renewal_and_a_new_connection_needs_none() {
    let (setup, relay, waiting) = waiting_with("renewed", json!({"token": "hunter2"}));
    let before = relay.connections();
    relay.cut();
    wait_until("it has connected again", || relay.connections() > before);
    waiting.finish();
    assert_eq!(runs(&setup).len(), 2);
}

#[test]
fn a_credential_that_expires_is_renewed() {
    let expired = json!({"token": admin_token(), "expirationTimestamp": "2001-01-01T00:00:00Z"});
    let (setup, relay, waiting) = waiting_with("expiring", expired);
    wait_until("the plugin has run again", || {
        // Only a new request needs a credential.
        relay.cut();
        read(setup.path("runs")).lines().count() > 1
    });
    waiting.finish();
    assert_eq!(runs(&setup).len(), 2);
}
