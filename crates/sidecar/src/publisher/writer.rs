//! Writes the log and the state dir. Either can block, so each has a thread of its own.

use super::queue::Queue;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use whykilled_diagnosis::Report;
use whykilled_store::StateDir;

/// How long a stop waits for each queue, and a line of the log for the state dir.
const PATIENCE: Duration = Duration::from_secs(1);

/// Something for the user.
pub enum Message {
    /// A death, or a warning about what is watched.
    Report(Box<Report>),
    /// What the sidecar is doing.
    Note(String),
    /// What it cannot do.
    Trouble(String),
}

/// One report's place in the state dir. A later report in the same slot replaces it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slot(u64);

impl Slot {
    pub fn new() -> Slot {
        static SLOTS: AtomicU64 = AtomicU64::new(0);
        Slot(SLOTS.fetch_add(1, Ordering::Relaxed))
    }
}

struct Line {
    message: Message,
    /// Disconnects when the report before it is stored, so that whoever sees the line finds the file. And a deadline.
    after: Option<(Receiver<()>, Instant)>,
}

struct Filing {
    slot: Slot,
    report: Box<Report>,
    is_last: bool,
    _until_stored: Sender<()>,
}

pub(super) struct Writer {
    log: Queue<Line>,
    state_dir: Option<Queue<Filing>>,
    last_stored: Option<(Receiver<()>, Instant)>,
}

impl Writer {
    pub fn start(
        state_dir: Option<PathBuf>,
        mut speak: impl FnMut(Message) + Send + 'static,
    ) -> std::io::Result<Writer> {
        let log = Queue::start("log", move |lines| {
            for Line { message, after } in lines {
                if let Some((stored, deadline)) = after {
                    let _ = stored.recv_timeout(deadline.saturating_duration_since(Instant::now()));
                }
                speak(message);
            }
        })?;
        let troubles = log.jobs.clone();
        let tell = move |message| drop(troubles.try_send(Line { message, after: None }));
        let keep = |directory: PathBuf| {
            Queue::start("state-dir", move |filings: Receiver<Filing>| {
                let mut store = Store { directory: &directory, open: BTreeMap::new(), is_failing: false };
                store.note(StateDir::open(&directory).map(drop)).into_iter().for_each(&tell);
                for filing in filings {
                    store.write(filing.slot, &filing.report, filing.is_last).into_iter().for_each(&tell);
                }
            })
        };
        Ok(Writer { state_dir: state_dir.map(keep).transpose()?, log, last_stored: None })
    }

    pub fn say(&mut self, message: Message) {
        self.log.send(Line { message, after: self.last_stored.take() });
    }

    pub fn has_state_dir(&self) -> bool {
        self.state_dir.is_some()
    }

    pub fn store(&mut self, slot: Slot, report: Report, is_last: bool) {
        let Some(state_dir) = &mut self.state_dir else { return };
        let (_until_stored, stored) = mpsc::channel();
        state_dir.send(Filing { slot, report: Box::new(report), is_last, _until_stored });
        self.last_stored = Some((stored, Instant::now() + PATIENCE));
    }

    /// Says how much was dropped, once there is room to.
    pub fn own_up_to_losses(&mut self) {
        let reports = self.state_dir.as_mut().map(|queue| (&mut queue.lost, "reports", "state dir"));
        for (lost, what, place) in [(&mut self.log.lost, "messages", "log")].into_iter().chain(reports) {
            let message =
                |lost| Message::Trouble(format!("{lost} {what} were dropped, because the {place} was blocked"));
            if *lost > 0 && self.log.jobs.try_send(Line { message: message(*lost), after: None }).is_ok() {
                *lost = 0;
            }
        }
    }

    pub fn close(self) {
        self.state_dir.into_iter().for_each(|queue| queue.close(Instant::now() + PATIENCE));
        self.log.close(Instant::now() + PATIENCE);
    }
}

struct Store<'a> {
    directory: &'a Path,
    open: BTreeMap<Slot, StateDir>,
    is_failing: bool,
}

impl Store<'_> {
    fn write(&mut self, slot: Slot, report: &Report, is_last: bool) -> Option<Message> {
        let file = match self.open.entry(slot) {
            Entry::Occupied(known) => Ok(known.into_mut()),
            Entry::Vacant(new) => StateDir::open(self.directory).map(|file| new.insert(file)),
        };
        let written = file.and_then(|file| file.write_report(report));
        if is_last {
            self.open.remove(&slot);
        }
        self.note(written)
    }

    /// A failure is told once, until a write succeeds again.
    fn note(&mut self, result: std::io::Result<()>) -> Option<Message> {
        let was_failing = std::mem::replace(&mut self.is_failing, result.is_err());
        let error = result.err().filter(|_| !was_failing)?;
        Some(Message::Trouble(format!("cannot write to the state dir {}: {error}", self.directory.display())))
    }
}
