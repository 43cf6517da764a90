//! `kubectl whykilled` in a whole cluster: the scheduler, all controllers, a kubelet in the guest, and Helm.
//!
//! No test sets a status. One boot serves them all, and each has a namespace of its own. Every start of a container
//! costs seconds of emulation, so a test has as few as it can.

mod follow;
mod jobs;
mod manual;
mod obstacles;
mod process;
mod test_namespace;

use std::sync::LazyLock;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::kubelet::Node;

const KUBELET: &str = "\
featureGates: {ContainerRestartRules: true, KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 3s}";

struct Cluster {
    node: Node,
    server: ApiServer,
}

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let server = ApiServer::start_control_plane("ContainerRestartRules=true");
    let mut node = Node::join_with(&server, KUBELET);
    node.wait_until("a node that takes pods", || {
        let node = &server.get("/api/v1/nodes")["items"][0];
        // It has a taint until the controllers have seen that it is Ready.
        node.is_object() && node["spec"]["taints"].is_null()
    });
    Cluster { node, server }
});
