//! Finds the cluster and the credentials as kubectl does.

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{AuthInfo, Cluster, Context, Kubeconfig, KubeconfigError};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// kubectl's flags for reaching a cluster. Each field is the flag of that name.
#[derive(Default)]
#[allow(missing_docs)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub namespace: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
    /// This one is ours: how long a credential plugin may run when it is not interactive. Zero is no limit.
    pub login_timeout: Option<Duration>,
}

/// What the flags and the kubeconfig say together.
///
/// kube's `Config` is not made from them, because making one fails on proxy variables that kubectl accepts.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) cluster: Cluster,
    pub(super) user: AuthInfo,
    /// Where the user is written down.
    pub(super) user_entry: Option<UserEntry>,
    pub(super) namespace: Option<String>,
}

/// One user of one kubeconfig file.
#[derive(Clone)]
pub(super) struct UserEntry {
    pub(super) file: PathBuf,
    pub(super) name: String,
}

impl Connection {
    pub(super) fn settings(&self) -> Result<Settings, String> {
        let files = self.read_kubeconfigs()?;
        let is_empty = files.iter().all(|(_, file)| file.clusters.is_empty() && file.contexts.is_empty());
        let mut settings =
            if is_empty && self.server.is_none() && self.context.is_none() { in_pod()? } else { self.choose(&files)? };
        let Settings { cluster, user, namespace, .. } = &mut settings;
        *namespace = self.namespace.clone().or(namespace.take());
        cluster.server = self.server.clone().or(cluster.server.take());
        cluster.tls_server_name = self.tls_server_name.clone().or(cluster.tls_server_name.take());
        if self.certificate_authority.is_some() || self.insecure_skip_tls_verify {
            cluster.certificate_authority = self.certificate_authority.clone();
            cluster.certificate_authority_data = None;
            cluster.insecure_skip_tls_verify = Some(self.insecure_skip_tls_verify);
        }
        if let Some(token) = &self.token {
            (user.token, user.token_file) = (Some(token.clone().into()), None);
        }
        if self.client_certificate.is_some() {
            (user.client_certificate, user.client_certificate_data) = (self.client_certificate.clone(), None);
            (user.client_key, user.client_key_data) = (self.client_key.clone(), None);
        }
        if self.as_user.is_some() {
            (user.impersonate, user.impersonate_groups) = (self.as_user.clone(), Some(self.as_groups.clone()));
        }
        Ok(settings)
    }

    /// The files that kubectl would read. One that is named by the flag must exist.
    fn read_kubeconfigs(&self) -> Result<Vec<(PathBuf, Kubeconfig)>, String> {
        let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let mut paths: Vec<PathBuf> = match listed {
            Some(paths) => std::env::split_paths(&paths).collect(),
            None => default_kubeconfig().into_iter().collect(),
        };
        paths.retain(|path| path.exists());
        let paths = self.kubeconfig.clone().map_or(paths, |path| vec![path]);
        paths.into_iter().map(|path| read_kubeconfig(&path).map(|file| (path, file))).collect()
    }

    /// Of entries with the same name, the first file's counts.
    fn choose(&self, files: &[(PathBuf, Kubeconfig)]) -> Result<Settings, String> {
        let contents = || files.iter().map(|(_, file)| file);
        let context = match given(&self.context).or_else(|| contents().find_map(|file| given(&file.current_context))) {
            Some(name) => {
                let named = contents().flat_map(|file| &file.contexts).find(|context| context.name == name);
                named
                    .and_then(|named| named.context.clone())
                    .ok_or(format!("the kubeconfig has no context \"{name}\""))?
            }
            None if self.server.is_some() || self.cluster.is_some() => Context::default(),
            None => return Err("the kubeconfig has no current context: pass --context".to_owned()),
        };
        let cluster_name = self.cluster.as_ref().unwrap_or(&context.cluster);
        let cluster = match contents().flat_map(|file| &file.clusters).find(|cluster| cluster.name == *cluster_name) {
            Some(named) => named.cluster.clone().unwrap_or_default(),
            None if self.server.is_some() => Cluster::default(),
            None => return Err(format!("the kubeconfig has no cluster \"{cluster_name}\"")),
        };
        let name = self.user.clone().or(context.user).unwrap_or_default();
        let found = files.iter().find_map(|(path, file)| {
            let named = file.auth_infos.iter().find(|named| named.name == name)?;
            Some((named.auth_info.clone().unwrap_or_default(), UserEntry { file: path.clone(), name: name.clone() }))
        });
        if found.is_none() && self.user.is_some() {
            return Err(format!("the kubeconfig has no user \"{name}\""));
        }
        let (user, user_entry) = found.unzip();
        Ok(Settings { cluster, user: user.unwrap_or_default(), user_entry, namespace: context.namespace })
    }
}

fn default_kubeconfig() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let mut homes = Vec::new();
    // On Windows, kubectl tries these before USERPROFILE. Git Bash sets the first, and a company's network the second.
    if cfg!(windows) {
        let on_drive = variable("HOMEDRIVE").zip(variable("HOMEPATH")).map(|(drive, path)| [drive, path]);
        homes.extend(variable("HOME").into_iter().chain(on_drive.map(OsString::from_iter)).map(PathBuf::from));
    }
    homes.extend(std::env::home_dir());
    homes.iter().map(|home| home.join(".kube").join("config")).find(|path| path.exists())
}

pub(super) fn read_kubeconfig(path: &Path) -> Result<Kubeconfig, String> {
    Kubeconfig::read_from(path).map_err(|error| {
        let why = match error {
            KubeconfigError::ReadConfig(error, _) => error.to_string(),
            // The parser's message quotes the file, credentials and all.
            _ => "it is not a valid kubeconfig".to_owned(),
        };
        format!("cannot use the kubeconfig {}: {why}", path.display())
    })
}

/// The service account of the pod that this runs in.
fn in_pod() -> Result<Settings, String> {
    let config = kube::Config::incluster().map_err(
        |_| "found no kubeconfig, and this is not a pod with a service account: set KUBECONFIG or pass --kubeconfig",
    )?;
    let cluster = Cluster {
        server: Some(config.cluster_url.to_string()),
        certificate_authority: config.root_cert_file.map(|path| path.display().to_string()),
        ..Cluster::default()
    };
    Ok(Settings { cluster, user: config.auth_info, user_entry: None, namespace: Some(config.default_namespace) })
}

/// To kubectl, an empty value is no value.
pub(super) fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

/// Reads `what`, which a kubeconfig holds either in base64 or as the name of a file.
pub(super) fn data_or_file(what: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>, String> {
    match (data.filter(|data| !data.is_empty()), file) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.replace(['\r', '\n'], ""))
            .map(Some)
            .map_err(|_| format!("the kubeconfig's {what} is not valid base64")),
        (None, Some(file)) => {
            std::fs::read(file).map(Some).map_err(|error| format!("cannot read the {what} {file}: {error}"))
        }
        (None, None) => Ok(None),
    }
}
