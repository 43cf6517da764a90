//! What to wait for, as kubectl names it.

use crate::Error;
use crate::client::check_name;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    Pod,
}

/// Each kind with its name, its short name and its API group.
const KINDS: [(Kind, &str, &str, &str); 5] = [
    (Kind::Deployment, "deployment", "deploy", "apps"),
    (Kind::StatefulSet, "statefulset", "sts", "apps"),
    (Kind::DaemonSet, "daemonset", "ds", "apps"),
    (Kind::Job, "job", "job", "batch"),
    (Kind::Pod, "pod", "po", ""),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Target {
    pub(super) kind: Kind,
    pub(super) name: String,
    resource: &'static str,
    group: &'static str,
}

impl Target {
    /// Reads `deploy/web`, `Deployments/web` or `deployment.apps/web`.
    pub(super) fn parse(text: &str) -> Result<Target, Error> {
        let (typed, name) = text
            .split_once('/')
            .ok_or_else(|| Error::new(format!("\"{text}\" is not KIND/NAME: write deployment/{text}, for example")))?;
        let typed = typed.to_ascii_lowercase();
        let (word, typed_group) = typed.split_once('.').unwrap_or((&typed, ""));
        let typed_group = typed_group.trim_start_matches("v1").trim_start_matches('.');
        let known = KINDS.into_iter().find(|(_, resource, short, group)| {
            (word == *short || word.strip_suffix('s').unwrap_or(word) == *resource)
                && ["", group].contains(&typed_group)
        });
        let (kind, resource, _, group) = known.ok_or_else(|| {
            Error::new(format!(
                "cannot wait for a \"{typed}\": the kinds are deployment, statefulset, daemonset, job and pod"
            ))
        })?;
        check_name(name)?;
        Ok(Target { kind, name: name.to_owned(), resource, group })
    }

    /// The path of its collection.
    pub(super) fn path(&self, namespace: &str) -> String {
        crate::client::path(self.group, namespace, &format!("{}s", self.resource))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.resource, self.name)
    }
}
