//! Commands for the user to copy.

use crate::platform;
use whykilled_diagnosis::text::CommandLine;
use whykilled_k8s::Connection;

/// The flags that chose the cluster, with no credential. A command that is copied without them would ask another one.
pub(crate) fn flags_of(connection: &Connection) -> Vec<String> {
    let Connection { kubeconfig, context, cluster, user, server, as_user, as_groups, .. } = connection;
    let kubeconfig = kubeconfig.as_ref().map(|path| path.display().to_string());
    let single = [
        ("kubeconfig", &kubeconfig),
        ("context", context),
        ("cluster", cluster),
        ("user", user),
        ("server", server),
        ("as", as_user),
    ];
    let given = single.into_iter().filter_map(|(flag, value)| Some((flag, value.as_ref()?)));
    let all = given.chain(as_groups.iter().map(|group| ("as-group", group)));
    all.flat_map(|(flag, value)| [format!("--{flag}"), value.clone()]).collect()
}

pub(crate) fn kubectl(words: &[&str], flags: &[String]) -> String {
    platform::quoted(&CommandLine::new(
        ["kubectl"].iter().chain(words).copied().chain(flags.iter().map(String::as_str)),
    ))
}
