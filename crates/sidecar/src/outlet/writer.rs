//! The thread that writes the log and the state dir, either of which can block.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;
use whykilled_diagnosis::Report;
use whykilled_store::StateDir;

/// What is queued beyond this is dropped, so that a log which nobody reads cannot fill our memory.
const MOST_QUEUED: usize = 96;
/// How long a stop waits for the queue.
const CLOSING: Duration = Duration::from_secs(1);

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

pub(super) enum Job {
    Say(Message),
    Store { slot: Slot, report: Box<Report>, is_last: bool },
}

pub(super) struct Writer {
    jobs: SyncSender<Job>,
    /// Disconnects when the thread ends.
    done: Receiver<()>,
    lost: u64,
}

impl Writer {
    pub fn start(
        state_dir: Option<PathBuf>,
        mut speak: impl FnMut(Message) + Send + 'static,
    ) -> std::io::Result<Writer> {
        let (jobs, queue) = mpsc::sync_channel(MOST_QUEUED);
        let (working, done) = mpsc::channel();
        std::thread::Builder::new().name("writer".into()).spawn(move || {
            let _working = working;
            let mut store =
                state_dir.as_deref().map(|directory| Store { directory, open: BTreeMap::new(), is_failing: false });
            store
                .iter_mut()
                .filter_map(|store| store.note(StateDir::open(store.directory).map(drop)))
                .for_each(&mut speak);
            for job in queue {
                match (job, &mut store) {
                    (Job::Say(message), _) => speak(message),
                    (Job::Store { slot, report, is_last }, Some(store)) => {
                        store.write(slot, &report, is_last).into_iter().for_each(&mut speak);
                    }
                    (Job::Store { .. }, None) => {}
                }
            }
        })?;
        Ok(Writer { jobs, done, lost: 0 })
    }

    pub fn send(&mut self, job: Job) {
        self.lost += u64::from(self.jobs.try_send(job).is_err());
    }

    /// Says how much was dropped, once there is room to.
    pub fn own_up_to_losses(&mut self) {
        let text =
            |lost| format!("{lost} messages or reports were dropped, because the log or the state dir was blocked");
        if self.lost > 0 && self.jobs.try_send(Job::Say(Message::Trouble(text(self.lost)))).is_ok() {
            self.lost = 0;
        }
    }

    pub fn close(self) {
        drop(self.jobs);
        let _ = self.done.recv_timeout(CLOSING);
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
