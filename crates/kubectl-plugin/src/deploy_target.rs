//! Finds out where helm or kubectl will deploy, so that `follow` looks there too.

use std::ffi::OsString;
use std::path::Path;
use whykilled_k8s::Connection;

/// Fills in what our own flags leave open.
pub(crate) fn fill_in(connection: &mut Connection, command: &[OsString]) {
    let program = command.first().and_then(|program| Path::new(program).file_stem()?.to_str());
    let is_helm = program.is_some_and(|program| program.starts_with("helm"));
    if !is_helm && !matches!(program, Some("kubectl" | "oc")) {
        return;
    }
    let words: Vec<&str> = command.iter().filter_map(|word| word.to_str()).take_while(|word| *word != "--").collect();
    let setting = |flags: &[&str], variable: &str| {
        let of_helm = || std::env::var(variable).ok().filter(|_| is_helm);
        last_value(&words, flags).map(str::to_owned).or_else(of_helm).filter(|value| !value.is_empty())
    };
    let Connection { namespace, context, kubeconfig, .. } = connection;
    *namespace = namespace.take().or_else(|| setting(&["--namespace", "-n"], "HELM_NAMESPACE"));
    *context = context.take().or_else(|| setting(&["--kube-context", "--context"], "HELM_KUBECONTEXT"));
    *kubeconfig = kubeconfig.take().or_else(|| last_value(&words, &["--kubeconfig"]).map(Into::into));
}

/// Reads `--flag value`, `--flag=value` and `-fvalue`.
fn last_value<'a>(words: &[&'a str], flags: &[&str]) -> Option<&'a str> {
    words.iter().enumerate().rev().find_map(|(place, word)| {
        flags.iter().find_map(|flag| match word.strip_prefix(flag)? {
            "" => words.get(place + 1).copied(),
            joined => joined.strip_prefix('=').or((!flag.starts_with("--")).then_some(joined)),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_namespace_and_the_context_are_read_as_helm_and_kubectl_take_them() {
        for (command, namespace, context) in [
            ("helm upgrade web . -n shop --kube-context=prod", Some("shop"), Some("prod")),
            ("/opt/helm3 install web . --namespace=a --create-namespace -nshop", Some("shop"), None),
            ("kubectl --context prod apply -n=shop -f . -- -n other", Some("shop"), Some("prod")),
            ("kubectl apply --namespaced --contexts x -n", None, None),
            ("make -n deploy", None, None),
        ] {
            let mut connection = Connection::default();
            fill_in(&mut connection, &command.split(' ').map(OsString::from).collect::<Vec<_>>());
            assert_eq!((connection.namespace.as_deref(), connection.context.as_deref()), (namespace, context));
        }
        let mut connection = Connection { namespace: Some("ours".to_owned()), ..Connection::default() };
        fill_in(&mut connection, &["helm", "-n", "shop"].map(OsString::from));
        assert_eq!(connection.namespace.as_deref(), Some("ours"));
    }
}
