//! `kubectl whykilled pod`.

use crate::gap_warnings::{self, missing_right};
use crate::output::{json_lines, print, texts};
use crate::pods::row_format::{self, counted};
use crate::{Failure, kind_and_names};
use jiff::Timestamp;
use whykilled_diagnosis::render::{self, github};
use whykilled_diagnosis::{Gap, Report, amend};
use whykilled_k8s::Cluster;
use whykilled_k8s::survey::{self, Row, State, Target, WorkloadSurvey};

/// Diagnose a pod, or the pods of a workload, from their status, their Events and their last log lines
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 answered, whatever the verdict; 2 unusable arguments or no access.")]
pub(crate) struct Pod {
    /// A pod, or a deployment, statefulset, daemonset, replicaset, job or cronjob, as in deploy/web
    #[arg(value_name = "NAME|KIND/NAME", required = true)]
    names: Vec<String>,
    /// Print one JSON report a line
    #[arg(long)]
    json: bool,
}

impl Pod {
    /// A name that cannot be used is an error, after the others have been answered.
    pub(crate) async fn run(self, cluster: &Cluster) -> Result<i32, Failure> {
        let names = kind_and_names::expand(&self.names, Target::is_kind);
        let (mut gaps, mut errors, mut separator) = (Vec::new(), Vec::new(), "");
        for name in &names {
            let answer = match Target::of(name) {
                Target::Pod(name) => cluster
                    .diagnose_pod(name)
                    .await
                    .map(|reports| if self.json { json_lines(reports.iter()) } else { texts(reports.iter()) }),
                Target::Workload(typed) => survey::workload(cluster, typed).await.map(|found| {
                    gaps.extend(gaps_to_tell(&found).cloned());
                    if self.json { json_of(&found) } else { text_of(&found) }
                }),
            };
            match answer {
                Ok(answer) => print(&format!("{separator}{answer}"))?,
                Err(error) => {
                    errors.push(error.to_string());
                    continue;
                }
            }
            separator = if self.json { "" } else { "\n" };
        }
        gap_warnings::warn(gaps.iter());
        if errors.is_empty() { Ok(0) } else { Err(errors.join("\n").into()) }
    }
}

/// A missing right is said once, and not in each report.
fn gaps_to_tell(found: &WorkloadSurvey) -> impl Iterator<Item = &Gap> {
    let of_reports = found.pods.rows.iter().flat_map(|row| row.report.gaps());
    found.pods.gaps.iter().chain(of_reports.filter(|gap| missing_right(gap).is_some()))
}

fn json_of(found: &WorkloadSurvey) -> String {
    json_lines(found.own.iter()) + &found.pods.rows.iter().map(row_format::json_line).collect::<String>()
}

fn text_of(found: &WorkloadSurvey) -> String {
    let text = |report: &Report| texts([report].into_iter());
    let problems = found.pods.rows.iter().map(|row| {
        let report = amend::without_gaps(row.report.clone(), |gap| missing_right(gap).is_some());
        github::without_commands(&render::wrapped(&reach(row, found.pods.now), "")) + &text(&report)
    });
    found.own.iter().map(text).chain(problems).collect::<Vec<_>>().join("\n")
}

/// Whom the report that follows concerns.
fn reach(row: &Row, now: Timestamp) -> String {
    let pods = row
        .workload_pods
        .map_or_else(|| counted(row.pods, "pod"), |all| format!("{} of {}", row.pods, counted(all, "pod")));
    let verb = match row.state {
        State::Failing if row.pods == 1 => "has",
        State::Failing => "have",
        _ => "had",
    };
    let is_shared = row.pods == 1 || row.known == row.pods;
    let remarks = [
        row_format::attempt(row).map(str::to_owned),
        row_format::when(row, now),
        (row.state == State::RunningAgain).then(|| "running again".to_owned()),
        (row.state == State::SucceededSince).then(|| "a later attempt succeeded".to_owned()),
    ];
    let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let remarks = if remarks.is_empty() { remarks } else { format!(" ({remarks})") };
    if is_shared {
        return format!("{}: {pods} {verb} this problem{remarks}:", row.workload);
    }
    let unread = row.pods - row.known;
    format!(
        "{}: {pods} {verb} this status{remarks}. The reason of {unread} was not read, and may differ:",
        row.workload
    )
}
