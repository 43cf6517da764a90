//! kubectl's flags for reaching a cluster.

use clap::Args;
use std::path::PathBuf;
use std::time::Duration;
use whykilled_diagnosis::units::parse_duration;
use whykilled_k8s::Connection;

#[derive(Args)]
#[command(next_help_heading = "Reaching the cluster, as with kubectl")]
pub(crate) struct ClusterFlags {
    /// The namespace
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's cluster to use
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,
    /// The kubeconfig's user to use
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A bearer token
    #[arg(long, global = true)]
    token: Option<String>,
    /// The certificate of the server's authority
    #[arg(long, global = true, value_name = "FILE")]
    certificate_authority: Option<String>,
    /// The client's certificate
    #[arg(long, global = true, value_name = "FILE", requires = "client_key")]
    client_certificate: Option<String>,
    /// The client's key
    #[arg(long, global = true, value_name = "FILE", requires = "client_certificate")]
    client_key: Option<String>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME")]
    tls_server_name: Option<String>,
    /// Do not check the server's certificate
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
    /// A user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; may be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
    /// How long the server may stay silent during a request; 10s unless given
    #[arg(long, global = true, value_name = "D", value_parser = parse_duration)]
    request_timeout: Option<Duration>,
    /// How long a credential plugin may run when it is not interactive; 1m unless given, 0 for no limit
    #[arg(long, global = true, value_name = "D", value_parser = parse_duration)]
    login_timeout: Option<Duration>,
}

impl From<ClusterFlags> for Connection {
    fn from(flags: ClusterFlags) -> Connection {
        // To kubectl, an empty value is no value. Scripts rely on that.
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        Connection {
            kubeconfig: flags.kubeconfig,
            context: given(flags.context),
            cluster: given(flags.cluster),
            user: given(flags.user),
            namespace: given(flags.namespace),
            server: given(flags.server),
            token: given(flags.token),
            certificate_authority: given(flags.certificate_authority),
            client_certificate: given(flags.client_certificate),
            client_key: given(flags.client_key),
            tls_server_name: given(flags.tls_server_name),
            insecure_skip_tls_verify: flags.insecure_skip_tls_verify == Some(true),
            as_user: given(flags.as_user),
            as_groups: flags.as_group,
            request_timeout: flags.request_timeout.filter(|timeout| !timeout.is_zero()),
            login_timeout: flags.login_timeout,
        }
    }
}
