//! `whykilled size`: requests and limits from reports.

use crate::{console, explain};
use std::collections::BTreeMap;
use std::path::PathBuf;
use whykilled_diagnosis::evidence::Source;
use whykilled_diagnosis::sizing::{self, Sizing};
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Report, evidence_of};

/// Give memory and CPU requests and limits from reports
#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object instead of a `resources:` block
    #[arg(long)]
    json: bool,
    /// Reports of `run --report`, lists or logs of them, state dirs, or - for stdin
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<(), String> {
    // A sidecar keeps the reports of all the pod's containers in one state dir, and each has a size of its own.
    let mut by_subject: BTreeMap<Option<Text>, Vec<Report>> = BTreeMap::new();
    for report in explain::own_reports(&arguments.reports)? {
        let evidence = evidence_of(&report);
        let subject = evidence.subject.as_deref().filter(|_| evidence.source == Source::Watch).map(Text::line);
        by_subject.entry(subject).or_default().push(report);
    }
    let answer = |(subject, reports): (Option<Text>, Vec<Report>)| {
        let sizing = Sizing { subject, ..sizing::recommend(&reports)? };
        Some(if arguments.json { serde_json::to_string(&sizing).unwrap_or_default() + "\n" } else { sizing.to_yaml() })
    };
    let answers: Vec<String> = by_subject.into_iter().filter_map(answer).collect();
    if answers.is_empty() {
        return Err("no report has a memory figure: the command never started, or ended before it was measured".into());
    }
    console::print(&answers.join(if arguments.json { "" } else { "---\n" }))
}
