//! `kubectl whykilled pod`.

use crate::Failure;
use crate::output::{json_lines, print, texts};
use whykilled_k8s::Cluster;

/// Diagnose a pod from its status, its Events and its last log lines
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 answered, whatever the verdict; 2 unusable arguments or no access.")]
pub(crate) struct Pod {
    /// The pod, as NAME or pod/NAME
    name: String,
    /// Print one JSON report a line
    #[arg(long)]
    json: bool,
}

impl Pod {
    pub(crate) async fn run(self, cluster: &Cluster) -> Result<u8, Failure> {
        let name = ["pod/", "pods/", "po/"].iter().find_map(|kind| self.name.strip_prefix(kind)).unwrap_or(&self.name);
        let reports = cluster.diagnose_pod(name).await?;
        print(&if self.json { json_lines(reports.iter()) } else { texts(reports.iter()) })?;
        Ok(0)
    }
}
