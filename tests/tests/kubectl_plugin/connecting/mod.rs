//! The plugin connects wherever kubectl does. Both are run on the same kubeconfig, with the same variables.

mod certificates;
mod credential_plugins;
mod oidc;
mod proxies;
mod sharing;
mod stand_ins;
mod users;

use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::program;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/kubectl_plugin/connecting");
/// Every password and made-up token of these tests has this in it.
const SECRET: &str = "hunter2";

static KEYS: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap().keep();
    succeed(Command::new("bash").arg(format!("{HERE}/keys.sh")).current_dir(&directory));
    directory
});

/// It takes client certificates, and shows another certificate of its own for each name that it is asked for.
static SERVER: LazyLock<ApiServer> = LazyLock::new(|| {
    let shown = [("server", "cluster.test"), ("marked", "marked.test,alias.test"), ("expired", "expired.test")];
    let shown = shown.map(|(name, hosts)| format!("--tls-sni-cert-key={0}.crt,{0}.key:{hosts}", key(name)));
    ApiServer::start_with(&["--client-ca-file", &key("authority.crt"), &shown[0], &shown[1], &shown[2]])
});

/// The path of a file that keys.sh made.
fn key(name: &str) -> String {
    KEYS.join(name).display().to_string()
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn base64(file: &str) -> String {
    succeed(Command::new("openssl").args(["base64", "-A", "-in", file]))
}

/// A token of a new service account, which has no rights. It is a JWT.
fn account_token(name: &str) -> String {
    SERVER.kubectl(&["create", "serviceaccount", name]);
    SERVER.kubectl(&["create", "token", name]).trim().to_owned()
}

fn admin_token() -> String {
    read(SERVER.kubeconfig().with_file_name("token")).trim().to_owned()
}

/// A kubeconfig's user with the client certificate of this name.
fn certified(name: &str) -> Value {
    json!({"client-certificate": key(&format!("{name}.crt")), "client-key": key(&format!("{name}.key"))})
}

/// A kubeconfig's cluster, for reaching the server by this host and port.
fn cluster_at(host: &str, port: u16) -> Value {
    let server = format!("https://{host}:{port}");
    json!({"server": server, "certificate-authority": key("authority.crt"), "tls-server-name": "cluster.test"})
}

fn cluster() -> Value {
    cluster_at("127.0.0.1", SERVER.port())
}

/// The object with these fields too. A null takes one away.
fn with(mut object: Value, fields: Value) -> Value {
    let map = object.as_object_mut().unwrap();
    map.extend(fields.as_object().unwrap().clone());
    map.retain(|_, value| !value.is_null());
    object
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Client {
    Kubectl,
    Ours,
}

const BOTH: [Client; 2] = [Client::Kubectl, Client::Ours];

/// A kubeconfig in a directory of its own, with variables and flags.
struct Setup {
    directory: tempfile::TempDir,
    variables: Vec<(String, String)>,
    flags: Vec<String>,
}

impl Setup {
    fn new(cluster: Value, user: Value) -> Setup {
        let setup = Setup { directory: tempfile::tempdir().unwrap(), variables: Vec::new(), flags: Vec::new() };
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "it",
            "clusters": [{"name": "it", "cluster": cluster}],
            "users": [{"name": "it", "user": user}],
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        });
        setup.write("kubeconfig", &kubeconfig.to_string());
        setup
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn variable(mut self, name: &str, value: &str) -> Setup {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    fn flags(mut self, flags: &[&str]) -> Setup {
        self.flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    fn command(&self, program: impl AsRef<Path>, arguments: &str) -> Command {
        let mut command = SERVER.client(program, &self.path("kubeconfig"));
        command.env("HOME", self.directory.path()).envs(self.variables.clone());
        command.args(arguments.split(' ')).args(&self.flags);
        command
    }

    /// Asks for a pod that does not exist, and returns what was said about that.
    fn ask(&self, client: Client) -> String {
        self.ask_with(client, Stdio::null())
    }

    fn ask_with(&self, client: Client, stdin: Stdio) -> String {
        let mut command = match client {
            Client::Kubectl => self.command("kubectl", "get --raw /api/v1/namespaces/default/pods/absent"),
            Client::Ours => self.command(program("kubectl-whykilled"), "pod absent"),
        };
        let output = command.stdin(stdin).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        if client == Client::Ours {
            println!("{said}");
            assert_eq!(output.status.code(), Some(2), "{said}");
            assert!([SECRET, "eyJ", "{", "Some("].iter().all(|unwanted| !said.contains(unwanted)), "{said}");
        }
        said
    }

    #[track_caller]
    fn says(&self, client: Client, wanted: &str) {
        let said = self.ask(client);
        assert!(said.contains(wanted), "{client:?} with {:?} did not say {wanted:?}:\n{said}", self.variables);
    }

    /// The server's refusal names the user that it saw.
    #[track_caller]
    fn both_are(&self, user: &str) {
        for client in BOTH {
            self.says(client, &format!("{user}\" cannot get"));
        }
    }

    #[track_caller]
    fn both_fail(&self, kubectl_says: &str, we_say: &str) {
        self.says(Client::Kubectl, kubectl_says);
        self.says(Client::Ours, we_say);
    }
}
