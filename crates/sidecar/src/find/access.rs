//! Says what to change when a container cannot be seen, or its cgroup cannot be read.

use super::container::Container;
use whykilled_observe::kernel::{self, Credentials};

const WITHOUT_CGROUP: &str = "Until then its memory is sampled and its deaths are reported, but its limit is not \
    known, an OOM kill may not be certain, and --guard does nothing.";

/// For a sidecar that sees only its own container.
pub fn no_shared_pids(own: Option<&Container>) -> &'static str {
    match own {
        Some(_) => {
            "no other container can be seen, so nothing is watched. Add `shareProcessNamespace: true` to the pod's \
             spec, beside `containers:` (in a Deployment: spec.template.spec.shareProcessNamespace)."
        }
        None => {
            "no other container can be seen, so nothing is watched. Give --pid or --match, or share the other \
             container's PID namespace: `shareProcessNamespace: true` in a pod, `--pid container:NAME` for docker."
        }
    }
}

/// For a process whose cgroup could not be opened. `None` if it has ended, which is reason enough.
pub fn no_cgroup(pid: u32, title: &str, own: Option<&Container>) -> Option<String> {
    let process = kernel::process(pid);
    let is_closed = !process.is_open_to_us();
    let (theirs, ours) = (process.credentials()?, kernel::process(std::process::id()).credentials()?);
    process.resident()?;
    let why =
        if is_closed { remedy(theirs, ours, own) } else { "it is not mounted where it can be reached.".to_owned() };
    Some(format!("the cgroup of {title} cannot be read: {why} {WITHOUT_CGROUP}"))
}

fn remedy(theirs: Credentials, ours: Credentials, own: Option<&Container>) -> String {
    let place = own.map(|own| format!("the securityContext of container {}", own.name));
    if (theirs.uid, theirs.gid) != (ours.uid, ours.gid) {
        let lines = [("runAsUser", theirs.uid, ours.uid), ("runAsGroup", theirs.gid, ours.gid)];
        let mut lines: Vec<String> = lines
            .iter()
            .filter(|(_, wanted, set)| wanted != set)
            .map(|(key, id, _)| format!("`{key}: {id}`"))
            .collect();
        if theirs.uid == 0 && ours.uid != 0 {
            lines.push("`runAsNonRoot: false`".to_owned());
        }
        let change = match place {
            Some(place) => format!("Set {} in {place}.", lines.join(" and ")),
            None => "Run whykilled as the same user and group.".to_owned(),
        };
        return format!(
            "it runs as {}:{}, and whykilled as {}:{}. {change}",
            theirs.uid, theirs.gid, ours.uid, ours.gid
        );
    }
    let place = place.unwrap_or_else(|| "whykilled's container".to_owned());
    if theirs.capabilities & !ours.capabilities != 0 {
        return format!("it has capabilities that whykilled lacks. Give {place} the same `capabilities:`.");
    }
    format!(
        "it changed its user, made itself undumpable, or has another AppArmor or SELinux label. Match the label, or \
         set `runAsUser: 0` and `capabilities: {{add: [SYS_PTRACE]}}` in {place}."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_names_only_the_lines_that_differ() {
        let own = Container { pod_uid: String::new(), name: "watch".into() };
        let ours = Credentials { uid: 1000, gid: 1000, capabilities: 0 };
        for (theirs, words) in [
            (Credentials { uid: 7, ..ours }, "Set `runAsUser: 7` in the securityContext of container watch."),
            (Credentials { gid: 0, ..ours }, "Set `runAsGroup: 0` in the"),
            (Credentials { uid: 0, gid: 0, ..ours }, "`runAsUser: 0` and `runAsGroup: 0` and `runAsNonRoot: false`"),
            (Credentials { capabilities: 1 << 10, ..ours }, "the same `capabilities:`"),
            (ours, "SYS_PTRACE"),
        ] {
            let said = remedy(theirs, ours, Some(&own));
            assert!(said.contains(words), "{said}");
        }
    }
}
