//! Finds the cluster and the credentials as kubectl does.

use crate::Error;
use kube::config::{Config, KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use std::path::PathBuf;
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
}

/// The name of entries that exist only because of flags.
const FROM_FLAGS: &str = "(flags)";

impl Connection {
    pub(super) async fn config(&self) -> Result<Config, Error> {
        let mut config = match self.read_kubeconfig()? {
            Some(file) => self.config_from(file).await?,
            None if self.server.is_some() || self.context.is_some() => self.config_from(Kubeconfig::default()).await?,
            None => Config::incluster().map_err(|_| {
                Error::new("found no kubeconfig, and this is not a pod with a service account: set KUBECONFIG or pass --kubeconfig")
            })?,
        };
        let user = &mut config.auth_info;
        if let Some(token) = &self.token {
            (user.token, user.token_file, user.exec, user.auth_provider) =
                (Some(token.clone().into()), None, None, None);
        }
        if self.client_certificate.is_some() {
            (user.client_certificate, user.client_certificate_data) = (self.client_certificate.clone(), None);
            (user.client_key, user.client_key_data) = (self.client_key.clone(), None);
        }
        if self.as_user.is_some() {
            (user.impersonate, user.impersonate_groups) = (self.as_user.clone(), Some(self.as_groups.clone()));
        }
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        config.tls_server_name = self.tls_server_name.clone().or(config.tls_server_name);
        config.accept_invalid_certs |= self.insecure_skip_tls_verify;
        // Retries are ours, so that they can be seen and stay within a deadline.
        config.default_retry = false;
        Ok(config)
    }

    /// The files that kubectl would read, merged. One that is named by the flag must exist.
    fn read_kubeconfig(&self) -> Result<Option<Kubeconfig>, Error> {
        let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let mut paths: Vec<PathBuf> = match listed {
            Some(paths) => std::env::split_paths(&paths).collect(),
            None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        paths.retain(|path| path.exists());
        let paths = self.kubeconfig.clone().map_or(paths, |path| vec![path]);
        paths.iter().try_fold(None, |merged: Option<Kubeconfig>, path| {
            let failed = |why: &str| Error::new(format!("cannot use the kubeconfig {}: {why}", path.display()));
            let file = Kubeconfig::read_from(path).map_err(|error| match error {
                kube::config::KubeconfigError::ReadConfig(error, _) => failed(&error.to_string()),
                // The parser's message quotes the file, credentials and all.
                _ => failed("it is not a valid kubeconfig"),
            })?;
            merged.unwrap_or_default().merge(file).map(Some).map_err(|error| failed(&error.to_string()))
        })
    }

    async fn config_from(&self, mut file: Kubeconfig) -> Result<Config, Error> {
        let context_name =
            self.context.clone().or_else(|| file.current_context.clone()).filter(|name| !name.is_empty());
        let mut context = match &context_name {
            Some(name) => {
                let named = file.contexts.iter().find(|context| context.name == *name);
                named
                    .and_then(|named| named.context.clone())
                    .ok_or_else(|| Error::new(format!("the kubeconfig has no context \"{name}\"")))?
            }
            None if self.server.is_some() || self.cluster.is_some() => kube::config::Context::default(),
            None => return Err(Error::new("the kubeconfig has no current context: pass --context")),
        };
        let cluster_name = self.cluster.as_ref().unwrap_or(&context.cluster);
        let mut cluster = match file.clusters.iter().find(|cluster| cluster.name == *cluster_name) {
            Some(named) => named.cluster.clone().unwrap_or_default(),
            None if self.server.is_some() => kube::config::Cluster::default(),
            None => return Err(Error::new(format!("the kubeconfig has no cluster \"{cluster_name}\""))),
        };
        cluster.server = self.server.clone().or(cluster.server);
        if self.certificate_authority.is_some() {
            (cluster.certificate_authority, cluster.certificate_authority_data) =
                (self.certificate_authority.clone(), None);
        }
        if let Some(user) = self.user.as_ref().filter(|user| !file.auth_infos.iter().any(|named| named.name == **user))
        {
            return Err(Error::new(format!("the kubeconfig has no user \"{user}\"")));
        }
        let name = || FROM_FLAGS.to_owned();
        context.user = self.user.clone().or(context.user).or_else(|| Some(name()));
        context.cluster = name();
        file.auth_infos.push(NamedAuthInfo { name: name(), auth_info: Some(Default::default()), ..Default::default() });
        file.clusters.push(NamedCluster { name: name(), cluster: Some(cluster), ..Default::default() });
        file.contexts.push(NamedContext { name: name(), context: Some(context), ..Default::default() });
        let options = KubeConfigOptions { context: Some(name()), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(file, &options).await;
        config.map_err(|error| Error::new(format!("cannot use the kubeconfig: {error}")))
    }
}
