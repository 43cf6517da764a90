//! Keeps calls to a network or FUSE mount off the engine's thread, since any of them may never return.

use std::io;
use std::os::fd::AsFd;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

/// The kinds of file system that wait for a server, as `statfs` numbers them on every architecture.
const SERVED: [u32; 14] = [
    0x6573_5546, // FUSE and virtiofs
    0x0000_6969, // NFS
    0x0000_517b, // SMB
    0xfe53_4d42, // SMB2
    0xff53_4d42, // CIFS
    0x0102_1997, // 9P
    0x00c3_6400, // Ceph
    0x5346_414f, // OpenAFS
    0x6b41_4653, // AFS
    0x0bd0_0bd0, // Lustre
    0x4750_4653, // GPFS
    0x1983_0326, // BeeGFS
    0x0116_1970, // GFS2
    0x7461_636f, // OCFS2
];

/// Whether `file` is on such a mount. The question goes to the server too, so ask it before the command runs.
pub fn may_hang(file: impl AsFd) -> bool {
    rustix::fs::fstatfs(file).is_ok_and(|mount| SERVED.contains(&(mount.f_type as u32)))
}

type Job<T, R> = Box<dyn FnOnce(&mut T) -> R + Send>;

/// Something on a mount, and the jobs that use it. They run in order: in place, or on a thread if the mount may hang.
pub struct OnMount<T, R> {
    place: Place<T, R>,
    result: Option<R>,
}

enum Place<T, R> {
    Here(T),
    Thread { jobs: Sender<Job<T, R>>, results: Receiver<R>, unanswered: usize },
}

impl<T: Send + 'static, R: Send + 'static> OnMount<T, R> {
    /// With no thread to be had, the jobs run in place.
    pub fn new(thing: T, may_hang: bool) -> OnMount<T, R> {
        OnMount { place: if may_hang { Place::on_thread(thing) } else { Place::Here(thing) }, result: None }
    }

    /// Never waits for the mount.
    pub fn start(&mut self, job: impl FnOnce(&mut T) -> R + Send + 'static) {
        match &mut self.place {
            Place::Here(thing) => self.result = Some(job(thing)),
            Place::Thread { jobs, unanswered, .. } => *unanswered += usize::from(jobs.send(Box::new(job)).is_ok()),
        }
    }

    /// Waits at most `patience` for the jobs, and says whether all are done.
    pub fn wait(&mut self, patience: Duration) -> bool {
        let Place::Thread { results, unanswered, .. } = &mut self.place else { return true };
        let started = Instant::now();
        while *unanswered > 0 {
            match results.recv_timeout(patience.saturating_sub(started.elapsed())) {
                Ok(result) => (self.result, *unanswered) = (Some(result), *unanswered - 1),
                Err(RecvTimeoutError::Timeout) => return false,
                Err(RecvTimeoutError::Disconnected) => *unanswered = 0,
            }
        }
        true
    }

    /// The result of the last job that is known to be done, once.
    pub fn take_result(&mut self) -> Option<R> {
        self.result.take()
    }
}

impl<T: Send + 'static> OnMount<T, io::Result<()>> {
    /// Waits at most `patience` for the writes, and returns the result of the last.
    pub fn finish(&mut self, patience: Duration) -> io::Result<()> {
        match self.wait(patience) {
            true => self.take_result().unwrap_or(Ok(())),
            false => Err(io::Error::other("its mount does not answer")),
        }
    }
}

impl<T: Send + 'static, R: Send + 'static> Place<T, R> {
    fn on_thread(thing: T) -> Place<T, R> {
        let (hand_over, handed) = channel();
        let (jobs, queue) = channel::<Job<T, R>>();
        let (answers, results) = channel();
        // It is sent after the spawn, which would drop it on failure.
        let _ = std::thread::Builder::new().name("whykilled-mount".to_owned()).spawn(move || {
            let Ok(mut thing) = handed.recv() else { return };
            queue.into_iter().for_each(|job| drop(answers.send(job(&mut thing))));
        });
        match hand_over.send(thing) {
            Ok(()) => Place::Thread { jobs, results, unanswered: 0 },
            Err(returned) => Place::Here(returned.0),
        }
    }
}
