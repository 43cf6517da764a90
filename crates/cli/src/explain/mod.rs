//! `whykilled explain`: a diagnosis from whatever was saved.

mod folder;
mod page;

use crate::console;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use whykilled_diagnosis::{Cause, Report, evidence_of, render};
use whykilled_explain::{self as explain, Explanation, Owners, ParsedInputs, Refusal};
use whykilled_store::expand_wildcards;

const ACCEPTED: &str = "\
It reads, from files or from - for stdin:
  pods and Events as JSON or YAML, whole or in part    kubectl get pod NAME -o json
  described pods                                       kubectl describe pod NAME
  Docker containers                                    docker inspect NAME
  kernel logs and journals                             dmesg, journalctl -k
  CI and operator logs, as text or JSON                kubectl logs NAME --previous
  whykilled's own reports and state dirs               whykilled run --report FILE";

/// Explain a failure that has already happened, from pods, logs or reports
#[derive(clap::Args)]
#[command(after_help = ACCEPTED)]
pub struct Arguments {
    /// Print one JSON report a line
    #[arg(long)]
    json: bool,
    /// Also write a self-contained page to FILE
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Files, folders of reports or state dirs; - is stdin. What belongs together is joined
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

/// An input that cannot be used is an error, after the others have been explained.
pub fn main(arguments: &Arguments) -> Result<(), String> {
    let paths = expand_wildcards(&arguments.paths)?;
    arguments.html.iter().try_for_each(|path| page::check(path, &paths))?;
    let mut found = ParsedInputs::default();
    let refusals: Vec<(String, Refusal)> =
        paths.iter().filter_map(|path| Some((name_of(path), read(path, &mut found).err()?))).collect();

    // Every report is at hand here, for any form of output.
    let Explanation { reports, warnings, owners } = found.explain();
    let page_failure = arguments.html.as_ref().and_then(|path| page::write(path, &reports).err());
    if arguments.json {
        reports.iter().try_for_each(|report| console::print(&(render::json(report) + "\n")))?;
    } else {
        print_text(&reports, &owners)?;
    }
    warnings.iter().for_each(|warning| console::warn(warning));

    let mut lines: Vec<String> = refusals.iter().map(|(name, refusal)| format!("{name} {refusal}")).collect();
    lines.extend(page_failure);
    if refusals.iter().any(|(_, refusal)| refusal.needs_list_of_inputs()) {
        lines.push(format!("\n{ACCEPTED}"));
    }
    if lines.is_empty() { Ok(()) } else { Err(lines.join("\n")) }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() }
}

/// Every report of whykilled's own in these files and folders.
pub fn own_reports(paths: &[PathBuf]) -> Result<Vec<Report>, String> {
    let of_one = |path: &PathBuf| {
        if !path.is_dir() {
            return Ok(explain::own_reports(&name_of(path), |found| read(path, found))?);
        }
        let folder = folder::read(path);
        // The run that is missing may have been the largest.
        if !folder.unreadable.is_empty() {
            return Err(folder.unreadable.join("\n"));
        }
        Ok(explain::own_reports(&name_of(path), |found| found.add_stored(folder.reports))?)
    };
    Ok(paths.iter().map(of_one).collect::<Result<Vec<Vec<Report>>, String>>()?.into_iter().flatten().collect())
}

fn read(path: &Path, found: &mut ParsedInputs) -> Result<(), Refusal> {
    let name = name_of(path);
    if path == Path::new("-") {
        if io::stdin().is_terminal() {
            let keys = if cfg!(windows) { "Ctrl-Z and Enter on a new line" } else { "Ctrl-D" };
            console::warn(&format!("paste it, then press {keys}"));
        }
        explain::read(io::stdin().lock(), &name, "the logged run", found)
    } else if path.is_dir() {
        let folder = folder::read(path);
        folder.unreadable.iter().for_each(|warning| console::warn(warning));
        found.add_stored(folder.reports)
    } else {
        let subject = format!("the run in {}", path.file_name().unwrap_or_default().display());
        explain::read(File::open(path)?, &name, &subject, found)
    }
}

fn print_text(reports: &[Report], owners: &Owners) -> Result<(), String> {
    let style = console::style_of(&io::stdout());
    // Among many pods, the healthy ones would bury the others.
    let is_plain = |report: &&Report| {
        *report.cause() == Cause::OK && report.findings().is_empty() && evidence_of(report).pod.is_some()
    };
    let (mut healthy, mut shown): (Vec<&Report>, Vec<&Report>) = reports.iter().partition(is_plain);
    if healthy.len() == 1 {
        shown.append(&mut healthy);
    }
    let other = if shown.is_empty() { "" } else { " other" };
    let count = (!healthy.is_empty())
        .then(|| format!("whykilled: {}{other} pods are healthy or have completed\n", healthy.len()));
    let texts = owners.group(shown).into_iter().map(|alike| {
        let reach = alike.reach.map(|reach| format!("\n{}", render::wrapped(&reach, "  ")));
        render::text(alike.report, style) + &render::github::without_commands(&reach.unwrap_or_default())
    });
    let texts = texts.chain(count);
    texts.enumerate().try_for_each(|(place, text)| console::print(&if place == 0 { text } else { format!("\n{text}") }))
}
