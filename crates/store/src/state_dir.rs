//! Checkpoints and reports that outlive the container.
//!
//! Each file is a JSON report, written under a temporary name and renamed, so none is ever torn.
//! A run keeps its checkpoint locked; one that can be locked belongs to a run that was cut off.

use crate::platform;
use crate::replace::replace_through;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};
use whykilled_diagnosis::evidence::Ending;
use whykilled_diagnosis::text::Text;
use whykilled_diagnosis::{Cause, Confidence, Report, evidence_of, render};

const CHECKPOINT: &str = ".checkpoint.json";
const REPORT: &str = ".report.json";
const TEMPORARY: &str = ".tmp";
/// This many of each [`shelf`] are kept, so that a stream of routine endings cannot push a failure out.
const KEPT_REPORTS: usize = 25;
const MOST_FILE_BYTES: u64 = 4 << 20;

/// One run's files in a state dir.
pub struct StateDir {
    directory: PathBuf,
    /// The start of its file names: the time, a pid and a count. Names sort by age.
    run: String,
    /// Locked for as long as the run lasts.
    checkpoint: Option<File>,
    /// The latest report of a descendant's death: its victim and its file.
    last_loss: Option<(u32, PathBuf)>,
}

impl StateDir {
    /// Makes the directory if need be, private to this user.
    pub fn open(directory: &Path) -> io::Result<StateDir> {
        static RUNS: AtomicU64 = AtomicU64::new(0);
        platform::create_private_dir(directory)?;
        let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        let run = format!("{micros:017}-{}-{}", std::process::id(), RUNS.fetch_add(1, Ordering::Relaxed));
        Ok(StateDir { directory: directory.to_owned(), run, checkpoint: None, last_loss: None })
    }

    fn path(&self, ending: &str) -> PathBuf {
        self.directory.join(format!("{}{ending}", self.run))
    }

    fn write(&self, report: &Report, ending: &str) -> io::Result<File> {
        // The name has no random part, so that recovery knows it for one of ours.
        let mut naming = tempfile::Builder::new();
        replace_through(naming.prefix(&self.run).rand_bytes(0).suffix(TEMPORARY), &self.path(ending), 0o600, |file| {
            let _ = file.try_lock();
            file.write_all((render::json(report) + "\n").as_bytes())
        })
    }

    /// Replaces this run's checkpoint.
    pub fn write_checkpoint(&mut self, report: &Report) -> io::Result<()> {
        self.checkpoint = Some(self.write(report, CHECKPOINT)?);
        Ok(())
    }

    /// Stores the death of a descendant as a run of its own.
    pub fn write_loss(&mut self, report: &Report) -> io::Result<()> {
        let mut own = StateDir::open(&self.directory)?;
        self.last_loss = victim_of(report).map(|pid| (pid, own.path(REPORT)));
        own.write_report(report)
    }

    /// Writes or replaces this run's report, and removes its checkpoint and the oldest reports.
    pub fn write_report(&mut self, report: &Report) -> io::Result<()> {
        let written = self.write(report, REPORT);
        // The run did end, so its checkpoint must not be taken for a cut-off, even if the disk is full.
        if self.checkpoint.is_some() {
            let _ = fs::remove_file(self.path(CHECKPOINT));
            self.checkpoint = None;
        }
        // The command has failed of that death, which is to have one report.
        if let Some((_, path)) = self.last_loss.take_if(|(pid, _)| written.is_ok() && victim_of(report) == Some(*pid)) {
            let _ = fs::remove_file(path);
        }
        self.prune();
        written.map(drop)
    }

    /// Turns the checkpoints of runs that were cut off into reports, and returns those. Only one caller gets each.
    pub fn recover(&self) -> StoredReports {
        let mut found = StoredReports::default();
        let mut others = Vec::new();
        let files = files(&self.directory, &mut others);
        // A volume has its `lost+found`.
        let strangers = others.iter().filter(|path| !path.is_dir());
        found.warnings.extend(strangers.map(|path| skipped(path, "whykilled did not write it")));
        for (path, run, ending) in files {
            if ending == REPORT {
                found.warnings.extend(read_report(&path).err());
                continue;
            }
            let Some(_lock) = lock_abandoned(&path) else { continue };
            let report_path = self.directory.join(format!("{run}{REPORT}"));
            if ending == TEMPORARY {
                // A writer makes the file a moment before it locks it.
                let age =
                    fs::metadata(&path).and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
                if age.is_some_and(|age| age.as_secs() >= 2) {
                    let _ = fs::remove_file(&path);
                }
            } else {
                match read_report(&path) {
                    Ok(_) if report_path.exists() => drop(fs::remove_file(&path)),
                    Ok(report) => found.reports.extend(fs::rename(&path, report_path).ok().map(|()| report)),
                    Err(warning) => found.warnings.push(warning),
                }
            }
        }
        if !found.reports.is_empty() {
            self.prune();
        }
        found
    }

    /// Removes the oldest reports. A file that does not read as one is not ours to delete.
    fn prune(&self) {
        let reports: Vec<PathBuf> = files(&self.directory, &mut Vec::new())
            .into_iter()
            .filter(|(.., ending)| *ending == REPORT)
            .map(|(path, ..)| path)
            .collect();
        if reports.len() <= KEPT_REPORTS {
            return;
        }
        let mut counts = [0; 3];
        for path in reports.iter().rev() {
            let Ok(report) = read_report(path) else { continue };
            let count = &mut counts[shelf(&report)];
            *count += 1;
            if *count > KEPT_REPORTS {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn victim_of(report: &Report) -> Option<u32> {
    report.victim()?.pid()
}

/// Successes, runs that someone else ended, and failures are kept apart.
fn shelf(report: &Report) -> usize {
    let was_cut_off = *report.cause() == Cause::INTERRUPTED && report.confidence() == Confidence::Unknown;
    match report.cause() {
        cause if *cause == Cause::OK => 0,
        cause if *cause == Cause::EXTERNAL_SIGNAL || was_cut_off => 1,
        _ => 2,
    }
}

/// What a state dir holds.
#[derive(Default)]
pub struct StoredReports {
    /// Oldest first.
    pub reports: Vec<Report>,
    /// One line for each file that was skipped.
    pub warnings: Vec<String>,
    /// What else [`read_state_dir`] found there, by name.
    pub others: Vec<PathBuf>,
}

/// Reads every report and checkpoint, changing nothing. A run that is still going is reported as running.
pub fn read_state_dir(directory: &Path) -> StoredReports {
    let mut found = StoredReports::default();
    for (path, _, ending) in files(directory, &mut found.others).into_iter().filter(|(.., ending)| *ending != TEMPORARY)
    {
        match read_report(&path) {
            Ok(report) if ending == CHECKPOINT && lock_abandoned(&path).is_none() => {
                let mut evidence = evidence_of(&report).clone();
                evidence.ending = Ending::Running;
                evidence.output.tail = report.output_tail().map(Text::new);
                found.reports.push(whykilled_diagnosis::diagnose(&evidence));
            }
            Ok(report) => found.reports.push(report),
            Err(warning) => found.warnings.push(warning),
        }
    }
    found
}

/// Our files by age, each with its run and its ending. All else goes to `others`.
fn files(directory: &Path, others: &mut Vec<PathBuf>) -> Vec<(PathBuf, String, &'static str)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_run = |run: &&str| run.split('-').count() == 3 && run.split('-').all(|part| part.parse::<u64>().is_ok());
        let ours = [CHECKPOINT, REPORT, TEMPORARY]
            .into_iter()
            .find_map(|ending| Some((name.strip_suffix(ending).filter(is_run)?, ending)));
        match (ours, entry.file_type()) {
            (Some((run, ending)), Ok(kind)) if kind.is_file() => files.push((entry.path(), run.to_owned(), ending)),
            _ => others.push(entry.path()),
        }
    }
    files.sort();
    others.sort();
    files
}

fn skipped(path: &Path, reason: &str) -> String {
    Text::line(&format!("skipped {}: {reason}", path.display())).to_string()
}

fn read_report(path: &Path) -> Result<Report, String> {
    let mut json = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_FILE_BYTES).read_to_end(&mut json));
    read.map_err(|_| skipped(path, "it cannot be read"))?;
    Report::from_json(&json).map_err(|error| skipped(path, &error.to_string()))
}

/// Locks a file whose writer has gone.
fn lock_abandoned(path: &Path) -> Option<File> {
    let file = File::open(path).ok()?;
    file.try_lock_shared().ok()?;
    // A live writer unlocks each checkpoint after it has renamed the next one over it.
    platform::is_same_file(&file.metadata().ok()?, &fs::metadata(path).ok()?).then_some(file)
}
