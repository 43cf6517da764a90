//! `kubectl whykilled pods`.

use crate::Failure;
use whykilled_k8s::Cluster;

/// List what is dying or stuck, one row for each workload and cause
#[derive(clap::Args)]
pub(crate) struct Pods {}

impl Pods {
    pub(crate) async fn run(self, _: &Cluster) -> Result<u8, Failure> {
        Err("pods is not built yet".into())
    }
}
