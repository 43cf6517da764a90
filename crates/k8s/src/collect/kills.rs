//! Which pod and container a kernel record belongs to. The cgroup's path says.

use whykilled_diagnosis::evidence::OomRecord;

/// The pod's UID and the container's id in a cgroup path, whichever driver named it.
#[derive(Debug, Default, PartialEq)]
pub struct Place {
    /// The pod's UID.
    pub pod_uid: Option<String>,
    /// The container's id.
    pub container_id: Option<String>,
}

/// Where the victim of a kill ran.
pub fn place_of_kill(record: &OomRecord) -> Place {
    let path = record.victim_cgroup.as_ref().or(record.limit_cgroup.as_ref());
    let mut place = Place::default();
    // As in /kubepods.slice/kubepods-pod1_2.slice/cri-containerd-ID.scope, or /kubepods/pod1-2/ID.
    for part in path.iter().flat_map(|path| path.split(['/', ':'])) {
        let part = part.trim_end_matches(".slice").trim_end_matches(".scope");
        let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit() || b"-_".contains(&byte));
        if let Some((_, uid)) = part.rsplit_once("pod").filter(|(_, uid)| matches!(uid.len(), 32 | 36) && is_hex(uid)) {
            // An id above the pod is that of a node which is itself a container.
            place = Place { pod_uid: Some(uid.replace('_', "-")), container_id: None };
        } else if let Some(id) = part.rsplit('-').next().filter(|id| id.len() == 64 && is_hex(id)) {
            place.container_id.get_or_insert_with(|| id.to_owned());
        }
    }
    place
}

/// `containerd://ab12` without its scheme.
pub(super) fn bare_id(id: &str) -> &str {
    id.rsplit('/').next().unwrap_or(id)
}

/// Whether the record is of the run with this id.
pub(crate) fn names_run(place: &Place, id: &str) -> bool {
    place.container_id.as_deref() == Some(bare_id(id))
}
