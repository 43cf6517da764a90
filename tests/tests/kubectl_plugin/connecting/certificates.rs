//! The client's certificates and the server's.

use super::stand_ins::StandIn;
use super::{Client, Setup, base64, certified, cluster, key, with};
use serde_json::{Value, json};

#[test]
fn client_certificates_of_every_usual_make_are_accepted() {
    for name in ["version-1", "rsa-pkcs1", "rsa-pkcs8", "ec-sec1", "ec-pkcs8", "p384", "ed25519", "chained"] {
        Setup::new(cluster(), certified(name)).both_are(name);
    }
    let (certificate, private) = (key("version-1.crt"), key("version-1.key"));
    let inline = json!({"client-certificate-data": base64(&certificate), "client-key-data": base64(&private)});
    Setup::new(cluster(), inline).both_are("version-1");
    let flags = ["--client-certificate", &certificate, "--client-key", &private];
    Setup::new(cluster(), certified("p384")).flags(&flags).both_are("version-1");
}

#[test]
fn a_client_key_that_does_not_fit_is_named() {
    let using = |file| Setup::new(cluster(), with(certified("version-1"), json!({"client-key": key(file)})));
    using("ec-pkcs8.key").both_fail("does not match", "the client key does not belong to the client certificate");
    using("version-1.crt").both_fail("rather than a key", "the client key is not an unencrypted key in PEM");
    using("gone.key").both_fail("no such file", "cannot read the client key");
}

/// Asks the server for the certificate that has this name, and trusts only `authority`.
fn trusting(authority: Option<&str>, name: &str) -> Setup {
    let fields = json!({"certificate-authority": authority.map(key), "tls-server-name": name});
    Setup::new(with(cluster(), fields), certified("p384"))
}

#[test]
fn a_servers_certificate_may_be_its_own_authority_and_is_still_checked() {
    trusting(Some("marked.crt"), "marked.test").both_are("p384");
    trusting(Some("server-alone.crt"), "cluster.test").both_are("p384");
    trusting(Some("marked.crt"), "alias.test").both_fail("not alias.test", "is not for the name alias.test");
    trusting(Some("expired.crt"), "expired.test").both_fail("has expired", "its certificate has expired");
    trusting(Some("authority.crt"), "marked.test").both_fail("unknown authority", "is not one that is trusted");
    for stranger in ["marked.crt", "namesake.crt"] {
        trusting(Some(stranger), "cluster.test").both_fail("unknown authority", "signed by an unknown authority");
    }
}

#[test]
fn flags_say_whom_to_trust() {
    let untrusted = || trusting(Some("marked.crt"), "cluster.test");
    untrusted().flags(&["--insecure-skip-tls-verify"]).both_are("p384");
    untrusted().flags(&["--tls-server-name", "marked.test"]).both_are("p384");
    untrusted().flags(&["--certificate-authority", &key("authority.crt")]).both_are("p384");
    let careless = with(cluster(), json!({"certificate-authority": null, "insecure-skip-tls-verify": true}));
    let careful = Setup::new(careless, certified("p384")).flags(&["--certificate-authority", &key("marked.crt")]);
    careful.both_fail("unknown authority", "signed by an unknown authority");
}

#[test]
fn the_systems_trust_store_is_needed_only_when_no_authority_is_given() {
    let store = |setup: Setup, file: &str| setup.variable("SSL_CERT_FILE", file).variable("SSL_CERT_DIR", &key("none"));
    store(trusting(None, "cluster.test"), &key("authority.crt")).both_are("p384");

    let without_store = |setup| store(setup, "/dev/null");
    without_store(trusting(Some("authority.crt"), "cluster.test")).both_are("p384");
    without_store(trusting(None, "cluster.test")).flags(&["--insecure-skip-tls-verify"]).both_are("p384");
    without_store(trusting(None, "cluster.test")).both_fail("unknown authority", "this system trusts none");
    let plain = StandIn::answering(|_| (403, json!({"message": "reached"})));
    let plain = json!({"server": format!("http://127.0.0.1:{}", plain.port)});
    without_store(Setup::new(plain, Value::Null)).says(Client::Ours, "reached");
}
