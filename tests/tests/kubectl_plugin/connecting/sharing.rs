//! All watches share one connection.

use super::{SERVER, Setup, admin_token, cluster_at};
use crate::{Plugin, start_via};
use serde_json::json;
use whykilled_tests::relay::Relay;
use whykilled_tests::rollout::{Namespace, pod, ready};

/// `wait` for several pods, which it has seen to be pending.
pub(super) struct Waiting {
    namespace: Namespace<'static>,
    pods: Vec<String>,
    plugin: Plugin,
}

impl Waiting {
    pub(super) fn start(setup: &Setup, namespace: &'static str, count: usize) -> Waiting {
        let namespace = Namespace::new(&SERVER, namespace);
        let pods: Vec<String> = (0..count).map(|number| format!("p{number}")).collect();
        SERVER.create(&namespace.path("pods"), &pods.iter().map(|name| pod(name, name)).collect::<Vec<_>>());
        let arguments = format!("wait pod/{} --request-timeout 2m", pods.join(" pod/"));
        let mut plugin = start_via(&namespace, &setup.path("kubeconfig"), &arguments);
        for name in &pods {
            plugin.until(&format!("pod/{name}: it is pending"));
        }
        Waiting { namespace, pods, plugin }
    }

    pub(super) fn finish(self) {
        self.namespace.set(&self.pods, &ready());
        self.plugin.ends(0, "ready");
    }
}

#[test]
fn watches_that_start_at_once_share_one_connection() {
    let relay = Relay::start(SERVER.port(), None);
    let setup = Setup::new(cluster_at("127.0.0.1", relay.port()), json!({"token": admin_token()}));
    let waiting = Waiting::start(&setup, "sharing", 8);
    let connections = relay.connections();
    waiting.finish();
    assert_eq!(connections, 1);
}
