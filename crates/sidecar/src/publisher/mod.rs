//! Where news goes: the log, the state dir, the metrics and `/reports`. None of it makes the sampler wait.

mod http;
mod metrics;
mod queue;
mod writer;

pub(crate) use metrics::Obstacle;
pub use writer::Message;
pub(crate) use writer::Slot;

use http::Pages;
use metrics::Metrics;
use std::collections::VecDeque;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use whykilled_diagnosis::{Cause, Report, evidence_of, render};
use writer::Writer;

/// How many reports `/reports` has.
const LATEST: usize = 32;

pub(crate) struct Publisher {
    writer: Writer,
    metrics: Metrics,
    /// What the endpoint serves, if there is one.
    pages: Option<Arc<Pages>>,
    latest: VecDeque<String>,
}

impl Publisher {
    pub fn open(
        listen: Option<SocketAddr>,
        state_dir: Option<PathBuf>,
        speak: impl FnMut(Message) + Send + 'static,
    ) -> Result<Publisher, String> {
        let (metrics, registry) = Metrics::new();
        let pages = listen.map(|_| Arc::new(Pages::new(registry)));
        let serve = |(address, pages)| {
            http::serve(address, pages).map_err(|error| format!("cannot listen on {address}: {error}"))
        };
        let address = listen.zip(pages.clone()).map(serve).transpose()?;
        let writer = Writer::start(state_dir, speak).map_err(|error| format!("cannot start a thread: {error}"))?;
        let mut publisher = Publisher { writer, metrics, pages, latest: VecDeque::new() };
        if let Some(address) = address {
            publisher.note(format!("listening on {address}"));
        }
        Ok(publisher)
    }

    pub fn note(&mut self, text: String) {
        self.writer.say(Message::Note(text));
    }

    pub fn trouble(&mut self, text: String) {
        self.writer.say(Message::Trouble(text));
    }

    pub fn count_exit(&mut self, label: &str, cause: &Cause) {
        self.metrics.count_exit(label, cause);
    }

    pub fn offer_peak(&mut self, label: &str, bytes: u64) {
        self.metrics.offer_peak(label, bytes);
    }

    pub fn set_limit(&mut self, label: &str, bytes: Option<u64>) {
        self.metrics.set_limit(label, bytes);
    }

    /// Returns whether this is a change.
    pub fn set_obstacle(&mut self, label: &str, obstacle: Obstacle, is_there: bool) -> bool {
        self.metrics.set_obstacle(label, obstacle, is_there)
    }

    /// Counts, stores and says it, in that order: whoever sees the log line finds the rest.
    pub fn report_death(&mut self, label: &str, slot: Slot, report: Report) {
        let memory = report.memory();
        let is_whole_cgroup = evidence_of(&report).cgroup.as_ref().is_some_and(|cgroup| cgroup.exclusive);
        // The kernel kills only at the limit, however little of the climb was sampled.
        if *report.cause() == Cause::OOM_KILL && memory.limit_scope() == Some("own") && is_whole_cgroup {
            self.metrics.offer_peak(label, memory.limit_bytes().unwrap_or(0));
        }
        self.metrics.count_exit(label, report.cause());
        self.store(slot, report.clone(), true);
        self.publish(report);
    }

    pub fn expect_warnings(&mut self, label: &str, codes: &[Cause]) {
        self.metrics.expect_warnings(label, codes);
    }

    pub fn count_warning(&mut self, label: &str, code: &Cause) {
        self.metrics.count_warning(label, code);
    }

    pub fn report_warning(&mut self, label: &str, code: &Cause, report: Report) {
        self.count_warning(label, code);
        self.publish(report);
    }

    fn publish(&mut self, report: Report) {
        if let Some(pages) = &self.pages {
            self.latest.push_back(render::log_line(&report));
            self.latest.drain(..self.latest.len().saturating_sub(LATEST));
            pages.set_reports(format!("[{}]\n", self.latest.make_contiguous().join(",\n")));
        }
        self.writer.say(Message::Report(Box::new(report)));
    }

    pub fn has_state_dir(&self) -> bool {
        self.writer.has_state_dir()
    }

    /// Replaces what the state dir has in `slot`.
    pub fn store(&mut self, slot: Slot, report: Report, is_last: bool) {
        self.writer.store(slot, report, is_last);
    }

    /// Called on each turn of the sampling loop.
    pub fn tick(&mut self) {
        self.metrics.expire_peaks();
        self.writer.own_up_to_losses();
        self.pages.iter().for_each(|pages| pages.note_alive());
    }

    /// Gives what is queued a moment to be written.
    pub fn close(self) {
        self.writer.close();
    }
}
