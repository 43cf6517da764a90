//! The command line. Help, the man pages and the completions all come from here.

use clap::{Args, CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use std::path::{Path, PathBuf};
use std::time::Duration;
use whykilled_diagnosis::units::parse_duration;
use whykilled_k8s::Connection;

const NAME: &str = "kubectl-whykilled";

/// Says why a pod died, and what holds up a rollout. It only reads.
#[derive(Parser)]
#[command(name = NAME, bin_name = "kubectl whykilled", version, arg_required_else_help = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) cluster: ClusterFlags,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Diagnose a pod from its status, its Events and its last log lines
    #[command(after_help = "Exit status: 0 answered, whatever the verdict; 2 unusable arguments or no access.")]
    Pod {
        /// The pod, as NAME or pod/NAME
        name: String,
        /// Print one JSON report a line
        #[arg(long)]
        json: bool,
    },
    /// Wait for rollouts, and say each problem as soon as it shows
    #[command(after_help = "Exit status: 0 ready; 1 failed; 124 timed out; 2 unusable arguments or no access.")]
    Wait {
        /// A deployment, statefulset, daemonset, job or pod, as in deploy/web
        #[arg(value_name = "KIND/NAME", required = true)]
        targets: Vec<String>,
        /// How long to wait; 0 looks once
        #[arg(long, value_name = "D", default_value = "10m", value_parser = parse_duration)]
        timeout: Duration,
        /// Fail once a container is down after this many restarts
        #[arg(long, value_name = "N", default_value_t = 3)]
        max_restarts: u32,
        /// Print the final reports on stdout, one JSON report a line
        #[arg(long)]
        json: bool,
    },
    /// Write the man pages and the shell completions into a directory
    #[command(hide = true)]
    Generate { directory: PathBuf },
}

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
            certificate_authority: flags.certificate_authority,
            client_certificate: flags.client_certificate,
            client_key: flags.client_key,
            tls_server_name: flags.tls_server_name,
            insecure_skip_tls_verify: flags.insecure_skip_tls_verify == Some(true),
            as_user: given(flags.as_user),
            as_groups: flags.as_group,
            request_timeout: flags.request_timeout.filter(|timeout| !timeout.is_zero()),
        }
    }
}

/// kubectl also takes `deployment web db` for `deployment/web deployment/db`.
pub(crate) fn with_kinds(words: Vec<String>) -> Vec<String> {
    match words.split_first() {
        Some((kind, names)) if !names.is_empty() && !words.iter().any(|word| word.contains('/')) => {
            names.iter().map(|name| format!("{kind}/{name}")).collect()
        }
        _ => words,
    }
}

pub(crate) fn generate(directory: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(directory)?;
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Arguments::command(), NAME, directory)?;
    }
    // clap_complete spells a name with a hyphen in two ways, and bash would then complete nothing after a command.
    let bash = directory.join(format!("{NAME}.bash"));
    std::fs::write(&bash, std::fs::read_to_string(&bash)?.replace("kubectl__subcmd__whykilled", "kubectl__whykilled"))?;
    clap_mangen::generate_to(Arguments::command(), directory)
}
