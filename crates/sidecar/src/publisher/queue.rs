//! A thread for writes that can block, and the bounded queue before it.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Instant;

/// What is queued beyond this is dropped, so that a log which nobody reads cannot fill our memory.
const MOST_QUEUED: usize = 96;

pub(super) struct Queue<T> {
    pub jobs: SyncSender<T>,
    /// Disconnects when the thread ends.
    done: Receiver<()>,
    /// How many jobs there was no room for.
    pub lost: u64,
}

impl<T: Send + 'static> Queue<T> {
    pub fn start(name: &str, work: impl FnOnce(Receiver<T>) + Send + 'static) -> std::io::Result<Queue<T>> {
        let (jobs, queue) = mpsc::sync_channel(MOST_QUEUED);
        let (working, done) = mpsc::channel();
        std::thread::Builder::new().name(name.into()).spawn(move || {
            let _working = working;
            work(queue);
        })?;
        Ok(Queue { jobs, done, lost: 0 })
    }

    pub fn send(&mut self, job: T) {
        self.lost += u64::from(self.jobs.try_send(job).is_err());
    }

    /// Waits for what is queued, until `deadline` at most.
    pub fn close(self, deadline: Instant) {
        drop(self.jobs);
        let _ = self.done.recv_timeout(deadline.saturating_duration_since(Instant::now()));
    }
}
