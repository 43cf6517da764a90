//! The reports that our sidecar, a wrapper or a shim wrote into a pod's logs.

use super::logs::{self, LINES_OF_A_SEARCH, Log, Source};
use crate::client::api::Api;
use crate::client::concurrently;
use crate::collect::{self, Subject};
use crate::model::Pod;
use std::cmp::Reverse;
use whykilled_diagnosis::evidence::Note;
use whykilled_diagnosis::render::{self, logged};
use whykilled_diagnosis::text::KnownSecrets;
use whykilled_diagnosis::{Cause, Gap, Report};

/// More would bury what the status says.
const MOST_SHOWN: usize = 5;
/// A report that was logged this close to a run's end is of that end.
pub(super) const CLOSE_MS: u64 = 10_000;
/// As it starts, a wrapper repeats the checkpoint of a run that was cut off.
const START_MS: u64 = 60_000;

struct OwnReport {
    report: Report,
    at_ms: Option<i64>,
    /// The container that it is about.
    about: String,
}

impl OwnReport {
    /// The same for reports that differ only in their figures.
    fn likeness(&self) -> (String, String) {
        (
            self.about.clone(),
            render::headline(&self.report).replace(|letter: char| letter.is_ascii_digit() || letter == '.', ""),
        )
    }

    fn is_warning(&self) -> bool {
        *self.report.cause() == Cause::OK
    }

    fn is_within(&self, millis: u64, of: Option<jiff::Timestamp>) -> bool {
        self.at_ms.zip(of).is_some_and(|(at, of)| at.abs_diff(of.as_millisecond()) <= millis)
    }
}

#[derive(Default)]
pub(super) struct OwnReports {
    found: Vec<OwnReport>,
    /// Why some may be missing.
    pub(super) gap: Option<Gap>,
}

impl OwnReports {
    /// Searches the present log of each container, since nothing in a spec shows a shim. Those of `subjects` are
    /// read anyway.
    pub(super) async fn fetch(api: &Api, pod: &Pod, subjects: &[Subject<'_>]) -> OwnReports {
        let is_read = |name: &str| subjects.iter().any(|subject| subject.logged_run() == Some((name, false)));
        let have_run =
            pod.statuses().filter(|(status, _)| status.state.running.is_some() || status.state.terminated.is_some());
        let names: Vec<&str> = have_run.map(|(status, _)| status.name.as_str()).filter(|name| !is_read(name)).collect();
        let search = |name: &&str| {
            let source = Source::new(api, &pod.metadata, name);
            async move { source.read(false, LINES_OF_A_SEARCH).await }
        };
        let requests = names.iter().map(search).collect();
        let mut own = OwnReports::default();
        for (name, log) in names.iter().zip(concurrently(requests).await) {
            match log {
                Ok(mut log) => own.take_from(&mut log, pod, name),
                Err(failure) => {
                    own.gap = own.gap.or(Some(logs::gap(&format!("The log of container {name}"), &failure)))
                }
            }
        }
        own
    }

    /// Takes our reports out of the log of the container `writer`.
    pub(super) fn take_from(&mut self, log: &mut Log, pod: &Pod, writer: &str) {
        let mut secrets = KnownSecrets::default();
        collect::secrets_of(pod, &mut secrets);
        let restarted =
            pod.statuses().find(|(status, _)| status.name == writer && status.last_state.terminated.is_some());
        let restarted = restarted.and_then(|(status, _)| status.state.running.as_ref()?.started_at.0);
        let last = logged::take_reports(&mut log.lines, writer, &secrets);
        for (at_ms, report) in logged::take_reports(&mut log.earlier, writer, &secrets).into_iter().chain(last) {
            let about = watched_container(&report, pod).unwrap_or(writer);
            let found = OwnReport { at_ms, about: about.to_owned(), report };
            let is_routine = found.is_warning() && found.report.findings().is_empty();
            let is_echo = *found.report.cause() == Cause::INTERRUPTED && found.is_within(START_MS, restarted);
            if !is_routine && !is_echo {
                self.found.push(found);
            }
        }
    }

    /// Takes out the report on the end that the status tells of, and those on earlier ends like it.
    pub(super) fn take_note(&mut self, subject: &Subject<'_>, reach_ms: u64) -> Option<Note> {
        let (name, ended) = (&subject.status?.name, subject.last_run()?.finished_at.0?);
        let is_of_it = |found: &&OwnReport| found.about == *name && !found.is_warning();
        let close = self.found.iter().filter(is_of_it).filter(|found| found.is_within(reach_ms, Some(ended)));
        let found = close.min_by_key(|found| found.at_ms.map(|at| at.abs_diff(ended.as_millisecond())))?;
        let before_end_ms = u64::try_from(ended.as_millisecond() - found.at_ms?).unwrap_or(0);
        let (note, likeness, at_ms) =
            (logged::as_note(&found.report, name, before_end_ms), found.likeness(), found.at_ms);
        self.found.retain(|other| other.at_ms > at_ms || other.likeness() != likeness);
        Some(note)
    }

    /// Puts the latest report of each kind before those of the status: deaths before warnings, and the newest first.
    /// A warning about a run that has ended since is only history, and comes last.
    pub(super) fn around(mut self, of_status: Vec<Report>, pod: &Pod) -> Vec<Report> {
        let ended = |found: &OwnReport| Subject::named(pod, Some(&found.about)).last_run()?.finished_at.0;
        // Of an end that the status has, as in a pod that completed or was evicted, only a kill for memory is news.
        self.found.retain(|found| {
            [Cause::OK, Cause::OOM_KILL, Cause::MEMORY_GUARD].contains(found.report.cause())
                || !found.is_within(CLOSE_MS, ended(found))
        });
        self.found.reverse();
        self.found.sort_by_key(|found| (found.is_warning(), Reverse(found.at_ms)));
        let mut kinds: Vec<(_, OwnReport, usize)> = Vec::new();
        for found in self.found {
            let kind = found.likeness();
            match kinds.iter().position(|(known, ..)| *known == kind) {
                Some(place) => kinds[place].2 += 1,
                None if kinds.len() < MOST_SHOWN => kinds.push((kind, found, 1)),
                None => {}
            }
        }
        let (mut news, mut history) = (Vec::new(), Vec::new());
        for (_, mut found, count) in kinds {
            logged::set_count(&mut found.report, count);
            let is_past = found.at_ms.zip(ended(&found)).is_some_and(|(at, ended)| at / 1000 <= ended.as_second());
            if is_past && found.is_warning() { &mut history } else { &mut news }.push(found.report);
        }
        news.into_iter().chain(of_status).chain(history).collect()
    }
}

/// The sidecar names the container in each headline.
fn watched_container<'a>(report: &Report, pod: &'a Pod) -> Option<&'a str> {
    let words: Vec<&str> = report.summary().split(": ").next()?.split([' ', ',']).collect();
    let mut names = pod.statuses().map(|(status, _)| status.name.as_str());
    names.find(|name| words.windows(2).any(|pair| pair == ["container", name]))
}
