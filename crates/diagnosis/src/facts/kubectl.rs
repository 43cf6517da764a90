//! Advice for the user of a cluster, with the next command in full.

use super::Facts;
use crate::evidence::Pod;

/// The name, if it is one that Kubernetes could have given: it goes into a command that the user will paste.
pub(crate) fn safe_name(name: &str) -> Option<&str> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-./".contains(&byte);
    (name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.bytes().all(is_allowed)).then_some(name)
}

/// A flag with a space before it, or nothing if its value is not known.
pub(crate) fn flag(flag: &str, value: Option<&str>) -> String {
    value.and_then(safe_name).map(|value| format!(" {flag} {value}")).unwrap_or_default()
}

/// Its node, which the scheduler's Event also names.
fn node_of(pod: &Pod) -> Option<&str> {
    let mut placements = pod.events.iter().flatten().filter(|event| event.reason.code.as_str() == "Scheduled");
    pod.node.as_deref().or_else(|| Some(placements.next_back()?.reason.message.rsplit_once(" to ")?.1))
}

/// How to get the sidecar's reports on this pod.
fn way_to_sidecar(pod: &Pod) -> String {
    const INJECT: &str = "whykilled inject --image WHYKILLED_IMAGE";
    if let Some(sidecar) = pod.sidecar.as_deref().and_then(safe_name) {
        return format!("This pod has it: see `kubectl logs {{pod}} -c {sidecar}`.");
    }
    // A pod or a Job that exists cannot gain a container.
    let can_change =
        |owner: &&str| ["deployment/", "statefulset/", "daemonset/"].iter().any(|kind| owner.starts_with(kind));
    let command = match pod.owner.as_deref().and_then(safe_name).filter(can_change) {
        Some(owner) => format!("kubectl get {owner}{{-n}} -o yaml | {INJECT} | kubectl apply -f -"),
        None => format!("{INJECT} MANIFEST | kubectl apply{{-n}} -f -"),
    };
    format!("Add it, with no change to the image: `{command}`.")
}

impl<'a> Facts<'a> {
    fn kubernetes_pod(&self) -> Option<&'a Pod> {
        self.evidence.pod.as_deref().filter(|_| self.evidence.host.kubernetes)
    }

    /// The first for a pod of Kubernetes, whose user has neither its node's shell nor, often, its image. Else the second.
    pub fn for_pod_or<'b>(&self, template: &'b str, otherwise: &'b str) -> &'b str {
        if self.kubernetes_pod().is_some() { template } else { otherwise }
    }

    /// Advice on a pod with its names filled in. One that is not known stays in capitals.
    ///
    /// `{pod}` is its name and its namespace, `{-n}` and `{-c}` are those flags, `{node}` is its node, and
    /// `{sidecar}` is a sentence on how to get the sidecar's reports.
    pub fn with_names(&self, template: &str) -> String {
        let Some(pod) = self.evidence.pod.as_deref() else { return template.to_owned() };
        let name = pod.name.as_deref().and_then(safe_name).unwrap_or("NAME");
        template
            .replace("{sidecar}", &way_to_sidecar(pod))
            .replace("{pod}", &format!("{name}{{-n}}"))
            .replace("{-n}", &flag("-n", pod.namespace.as_deref()))
            .replace("{-c}", &flag("-c", pod.container.as_ref().map(|container| container.name.as_str())))
            .replace("{node}", node_of(pod).and_then(safe_name).unwrap_or("NODE"))
    }
}
