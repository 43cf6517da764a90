//! Runs the credential plugin that a kubeconfig names under `exec`.

use super::{Credential, bearer};
use crate::client::connection::config::given;
use crate::client::connection::tls::Identity;
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

pub(super) struct Plugin {
    config: ExecConfig,
    command: String,
    /// The value of `KUBERNETES_EXEC_INFO`.
    info: Value,
    is_interactive: bool,
    timeout: Duration,
}

impl Plugin {
    pub(super) fn new(config: ExecConfig, cluster: &Cluster, timeout: Option<Duration>) -> Result<Plugin, String> {
        let command = given(&config.command).ok_or("the kubeconfig's credential plugin has no command")?.to_owned();
        let is_interactive = config.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
        if config.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
            return Err(format!(
                "the credential plugin {command} needs a terminal on stdin, since its interactiveMode is Always"
            ));
        }
        let spec = json!({"interactive": is_interactive});
        let mut info = json!({"kind": "ExecCredential", "apiVersion": config.api_version, "spec": spec});
        if config.provide_cluster_info {
            let described = ExecAuthCluster::try_from(cluster);
            info["spec"]["cluster"] = json!(described.map_err(|_| "cannot read the certificate authority")?);
            if cluster.disable_compression == Some(true) {
                info["spec"]["cluster"]["disable-compression"] = true.into();
            }
        }
        let timeout = Some(timeout.unwrap_or(DEFAULT_TIMEOUT)).filter(|timeout| !is_interactive && !timeout.is_zero());
        Ok(Plugin { config, command, info, is_interactive, timeout: timeout.unwrap_or(Duration::MAX) })
    }

    /// An error names only the command. Its arguments and its output may hold secrets.
    pub(super) async fn run(&self) -> Result<Credential, String> {
        let credential = async { read_credential(&self.output().await?) }.await;
        credential.map_err(|why| format!("the credential plugin {} {why}", self.command))
    }

    async fn output(&self) -> Result<Vec<u8>, String> {
        let mut child = self.start().map_err(|error| match (error.kind(), given(&self.config.install_hint)) {
            (io::ErrorKind::NotFound, Some(hint)) => {
                format!("is not installed. {}", hint.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            (io::ErrorKind::NotFound, None) => "is not installed".to_owned(),
            _ => format!("cannot be started: {error}"),
        })?;
        tokio::time::timeout(self.timeout, finish(&mut child)).await.map_err(|_| {
            format!("did not finish in {} s: log in first, or raise --login-timeout", self.timeout.as_secs_f64())
        })?
    }

    fn start(&self) -> io::Result<Child> {
        let variables = self.config.env.iter().flatten();
        let program = &self.command;
        // kubectl tries each ending in PATHEXT, and so finds `az.cmd`. std tries only `.exe`.
        #[cfg(windows)]
        let program = which::which(program).unwrap_or_else(|_| program.into());
        Command::new(program)
            .args(self.config.args.iter().flatten())
            .envs(variables.filter_map(|entry| Some((entry.get("name")?, entry.get("value").map_or("", |text| text)))))
            .env("KUBERNETES_EXEC_INFO", self.info.to_string())
            // What is piped to us is meant for us, or for the command that we follow.
            .stdin(if self.is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
    }
}

/// What the plugin prints, if it ends well.
async fn finish(child: &mut Child) -> Result<Vec<u8>, String> {
    let (mut output, lost) = (Vec::new(), |error| format!("cannot be read from: {error}"));
    if let Some(stdout) = child.stdout.take() {
        stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.map_err(lost)?;
    }
    if output.len() as u64 == MAX_OUTPUT_BYTES {
        return Err("prints far more than a credential".to_owned());
    }
    match child.wait().await.map_err(lost)?.code() {
        Some(0) => Ok(output),
        Some(code) => Err(format!("failed with exit code {code}")),
        None => Err("was ended by a signal".to_owned()),
    }
}

fn read_credential(output: &[u8]) -> Result<Credential, String> {
    // kubectl takes YAML too.
    let printed: Option<Value> = serde_json::from_slice(output).ok().or_else(|| serde_saphyr::from_slice(output).ok());
    let status = printed.as_ref().and_then(|printed| printed.get("status")).ok_or("did not print an ExecCredential")?;
    let field = |name| status.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
    let unusable = |why: &str| format!("gave a credential that cannot be used: {why}");
    let identity = match (field("clientCertificateData"), field("clientKeyData")) {
        (Some(certificate), Some(key)) => {
            Some(Identity::from_pem(certificate.as_bytes(), key.as_bytes()).map_err(|why| unusable(&why))?)
        }
        (None, None) if field("token").is_some() => None,
        _ => return Err("gave neither a token nor a certificate with its key".to_owned()),
    };
    let expires = field("expirationTimestamp").map(str::parse).transpose();
    Ok(Credential {
        authorization: field("token").map(bearer).transpose().map_err(unusable)?,
        identity,
        expires: expires.map_err(|_| unusable("its expirationTimestamp is not a time"))?,
    })
}
