//! Reads a container's log, and makes sure by the times of its lines that it is of the run in question.

use super::missing;
use crate::client::api::{Api, Failure};
use crate::client::resource::PODS;
use crate::collect::Subject;
use crate::model::{Metadata, Moment};
use std::collections::VecDeque;
use std::time::Duration;
use whykilled_diagnosis::Gap;
use whykilled_diagnosis::render::logged::{Line, LineFilter};
use whykilled_diagnosis::signs::is_of_trace;

pub(super) const SOURCE: &str = "pods/log";
/// Enough to reach the error above all but the longest stack traces.
pub(super) const LINES_OF_AN_END: usize = 5000;
/// How far back our own reports are looked for. By default a kubelet serves at most 10 MiB, which is about as much.
pub(super) const LINES_OF_A_SEARCH: usize = 100_000;
/// The server keeps the start when it cuts a log, so this is far above what those lines take.
const MOST_BYTES: usize = 64 << 20;
/// What is held of the lines that are not ours.
const KEPT_BYTES: usize = 1 << 20;
/// Go may print the stacks of thousands of goroutines, which would push the error out.
const KEPT_OF_A_TRACE: usize = 1000;
const PATIENCE: Duration = Duration::from_secs(10);
/// A status gives its times to the second.
const SECOND_MS: i64 = 1000;
/// A line is stamped when the runtime reads it, which on a busy node is after the run has ended.
const LATE_MS: i64 = 2000;

/// The end of one run's log.
#[derive(Default)]
pub(super) struct Log {
    /// Its last lines.
    pub(super) lines: Vec<Line>,
    /// Of those before, the ones that may be part of our own reports.
    pub(super) earlier: Vec<Line>,
    /// When its first and its last line were written.
    span_ms: Option<(i64, i64)>,
}

impl Log {
    pub(super) fn text(&self) -> String {
        self.lines.iter().flat_map(|line| [line.text.as_str(), "\n"]).collect()
    }
}

pub(super) fn gap(what: &str, failure: &Failure) -> Gap {
    whykilled_diagnosis::gap(SOURCE, &missing(what, failure, "get on pods/log"))
}

/// Where one container's log is.
pub(super) struct Source {
    api: Api,
    path: String,
    container: String,
}

impl Source {
    pub(super) fn new(api: &Api, pod: &Metadata, container: &str) -> Source {
        let path = format!("{}/{}/log", PODS.path(Some(&pod.namespace)), pod.name);
        Source { api: api.clone(), path, container: container.to_owned() }
    }

    /// The last `lines`, or more if those are all one stack trace.
    pub(super) async fn read(&self, previous: bool, lines: usize) -> Result<Log, Failure> {
        let mut reader = self.tail(previous, lines).await?;
        // The first few may be the rest of a frame.
        if lines < LINES_OF_A_SEARCH && reader.all_lines >= lines && reader.outside_traces < 10 {
            reader = self.tail(previous, LINES_OF_A_SEARCH).await.unwrap_or(reader);
        }
        Ok(Log { lines: reader.last.into(), earlier: reader.earlier.into_lines(), span_ms: reader.span_ms })
    }

    /// Takes the lines as they come, so that memory does not grow with them.
    async fn tail(&self, previous: bool, lines: usize) -> Result<Reader, Failure> {
        let (previous, lines, most_bytes) = (previous.to_string(), lines.to_string(), MOST_BYTES.to_string());
        let query = [
            ("container", self.container.as_str()),
            ("previous", &previous),
            ("tailLines", &lines),
            ("limitBytes", &most_bytes),
            ("timestamps", "true"),
        ];
        let mut answer = self.api.open(&self.path, &query).await?;
        let mut reader = Reader::default();
        while let Some(line) = answer.line(PATIENCE).await? {
            reader.push(&line)?;
        }
        // The last line may lack its newline.
        match answer.bytes().await?.as_slice() {
            [] => {}
            rest => reader.push(rest)?,
        }
        Ok(reader)
    }
}

#[derive(Default)]
struct Reader {
    last: VecDeque<Line>,
    kept_bytes: usize,
    all_bytes: usize,
    all_lines: usize,
    outside_traces: usize,
    /// The lines so far of the trace that it is in.
    of_trace: usize,
    earlier: LineFilter,
    span_ms: Option<(i64, i64)>,
}

impl Reader {
    fn push(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        let whole = String::from_utf8_lossy(bytes);
        // The kubelet says this with status 200.
        if self.all_bytes == 0 && whole.starts_with("unable to retrieve container logs for ") {
            return Err(Failure::unreachable("the node no longer has it"));
        }
        self.all_bytes += bytes.len();
        if self.all_bytes >= MOST_BYTES {
            return Err(Failure::unreachable("its lines are too long to reach its end"));
        }
        let whole = whole.trim_end_matches(['\n', '\r']);
        let (stamp, text) = whole.split_once(' ').unwrap_or((whole, ""));
        let at_ms = stamp.parse::<jiff::Timestamp>().ok().map(jiff::Timestamp::as_millisecond);
        if let Some(at) = at_ms {
            self.span_ms = Some((self.span_ms.map_or(at, |(first, _)| first), at));
        }
        let line = Line { at_ms, text: if at_ms.is_some() { text } else { whole }.to_owned() };
        self.of_trace = if is_of_trace(&line.text, self.of_trace > 0) { self.of_trace + 1 } else { 0 };
        self.all_lines += 1;
        self.outside_traces += usize::from(self.of_trace == 0);
        if self.of_trace > KEPT_OF_A_TRACE {
            return Ok(());
        }
        self.kept_bytes += line.size();
        self.last.push_back(line);
        while self.kept_bytes > KEPT_BYTES && self.last.len() > 1 {
            let Some(old) = self.last.pop_front() else { break };
            self.kept_bytes -= old.size();
            self.earlier.push(old);
        }
        Ok(())
    }
}

/// What a status says of when a run was, in milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default)]
struct Run {
    started: Option<i64>,
    finished: Option<i64>,
    /// When the run before it finished.
    earlier_finished: Option<i64>,
    next: Next,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Next {
    #[default]
    Never,
    /// The kubelet may have started it since it wrote the status.
    AnyMoment,
    AfterBackOff,
    Started(i64),
}

/// Whether a log is that of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fit {
    Yes,
    /// It may as well be that of the next run.
    Perhaps,
    No,
}

impl Run {
    fn of(subject: &Subject<'_>) -> Run {
        let millis = |moment: Moment| moment.0.map(jiff::Timestamp::as_millisecond);
        let Some((status, run)) = subject.status.zip(subject.last_run()) else { return Run::default() };
        let next = match status.state.running.as_ref().and_then(|running| millis(running.started_at)) {
            Some(started) => Next::Started(started),
            None if status.state.terminated.is_none() => Next::AfterBackOff,
            None if subject.will_restart() => Next::AnyMoment,
            None => Next::Never,
        };
        let earlier_finished = subject.earlier_run().and_then(|run| millis(run.finished_at));
        Run { started: millis(run.started_at), finished: millis(run.finished_at), earlier_finished, next }
    }

    /// Whether a line is too old to be this run's. A runtime notes the start only once the process runs, so on a
    /// busy node a short run's lines are older than its start.
    fn is_after(&self, line: i64) -> bool {
        let slack = if self.next == Next::Never { 10 * LATE_MS } else { 2 * LATE_MS };
        Some(line) < self.started
            && self.earlier_finished.map_or(Some(line + slack) < self.started, |end| line < end + SECOND_MS)
    }

    fn fit(&self, log: &Log) -> Fit {
        let Some(((first, last), finished)) = log.span_ms.zip(self.finished) else {
            // A run that has just begun has said nothing yet.
            return if log.lines.is_empty() && self.next == Next::AnyMoment { Fit::Perhaps } else { Fit::Yes };
        };
        let over = finished + SECOND_MS;
        match self.next {
            _ if self.is_after(last) => Fit::No,
            _ if first < finished => Fit::Yes,
            // Only a new pod of the same name has a later run.
            Next::Never if first < over + 10 * LATE_MS => Fit::Yes,
            _ if first >= over + LATE_MS => Fit::No,
            Next::Started(started) if first >= started.max(over) => Fit::No,
            Next::AnyMoment => Fit::Perhaps,
            _ => Fit::Yes,
        }
    }

    /// Of the present and the previous log as the kubelet has them, the one that is this run's.
    fn choose(&self, asked: Result<Log, Failure>, other: Result<Log, Failure>) -> Result<Log, Failure> {
        let is_after_earlier_run = |log: &Log| {
            log.span_ms.is_some_and(|(_, last)| self.earlier_finished.is_none_or(|earlier| last >= earlier + SECOND_MS))
        };
        let is_silent = other.as_ref().is_ok_and(|log| log.lines.is_empty());
        if let Some(other) = other.ok().filter(|log| self.fit(log) != Fit::No && is_after_earlier_run(log)) {
            return Ok(other);
        }
        let asked = asked?;
        // A previous log with no lines may be this run's own, so then the times have to settle it.
        let is_late =
            asked.span_ms.zip(self.finished).is_some_and(|((first, _), finished)| first >= finished + SECOND_MS);
        match self.fit(&asked) {
            Fit::Perhaps if !(is_silent && is_late) => Ok(asked),
            _ => Err(Failure::unreachable("the node gave only the lines of another run")),
        }
    }
}

/// The end of the log of the run that the report is about. There is none if the container never ran.
pub(super) fn of_run(
    api: &Api,
    subject: &Subject<'_>,
    lines: usize,
) -> impl Future<Output = Option<Result<Log, Failure>>> + use<> {
    let run = Run::of(subject);
    let request =
        subject.logged_run().map(|(name, previous)| (Source::new(api, &subject.pod.metadata, name), previous));
    async move {
        let (source, previous) = request?;
        let asked = source.read(previous, lines).await;
        // Which run is the previous one changes with each restart, and the status may be a moment old.
        let is_settled = match &asked {
            Ok(log) => run.fit(log) == Fit::Yes,
            Err(failure) => run.next != Next::AnyMoment || failure.is_forbidden(),
        };
        Some(if is_settled { asked } else { run.choose(asked, source.read(!previous, lines).await) })
    }
}
