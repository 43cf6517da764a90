//! A file that the command writes to directly, and whose end is read back.
//!
//! With a pipe between them, a full disk or `ulimit -f` would fail our write instead of the command's.

use super::{Inherited, tail};
use crate::mount_thread::OnMount;
use std::cell::RefCell;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::time::{Duration, SystemTime};

/// What a look at the file found.
#[derive(Clone, Default)]
pub(super) struct Look {
    /// How much it has grown during the run.
    pub written_bytes: u64,
    pub modified: Option<SystemTime>,
    pub text: String,
}

pub(super) struct OutputFile {
    /// Its size before the run.
    start: u64,
    may_hang: bool,
    /// Whether our own words go there too.
    pub is_stderr: bool,
    reader: RefCell<OnMount<File, Look>>,
    latest: RefCell<Look>,
}

impl OutputFile {
    /// `None` if this user may not read it.
    pub fn open(stream: Inherited, start: u64, may_hang: bool) -> Option<OutputFile> {
        let reader = File::open(format!("/proc/self/fd/{}", stream.as_raw_fd())).ok()?;
        Some(OutputFile {
            start,
            may_hang,
            is_stderr: false,
            reader: OnMount::new(reader, may_hang).into(),
            latest: RefCell::default(),
        })
    }

    /// Its size and its last `max_bytes`. If the mount does not answer within `patience`, an earlier look stands in.
    pub fn look(&self, max_bytes: usize, patience: Duration) -> Look {
        let (mut reader, start) = (self.reader.borrow_mut(), self.start);
        // An answer that comes late serves whoever asks next, who may want the text.
        let max_bytes = if self.may_hang { max_bytes.max(tail::QUICK_BYTES) } else { max_bytes };
        if reader.wait(patience) {
            reader.start(move |file| read_end(file, start, max_bytes));
            // A healthy mount answers within this, and one that does not is not asked again until it has.
            reader.wait(patience.max(Duration::from_millis(1)));
        }
        if let Some(look) = reader.take_result() {
            self.latest.replace(look);
        }
        self.latest.borrow().clone()
    }
}

fn read_end(file: &File, run_start: u64, max_bytes: usize) -> Look {
    let Ok(metadata) = file.metadata() else { return Look::default() };
    let end = metadata.len();
    let start = end.saturating_sub(max_bytes as u64).max(run_start.min(end));
    let mut bytes = vec![0; (end - start) as usize];
    let length = if bytes.is_empty() { 0 } else { file.read_at(&mut bytes, start).unwrap_or(0) };
    Look {
        written_bytes: end.saturating_sub(run_start),
        modified: metadata.modified().ok(),
        text: tail::whole_lines(&bytes[..length], start > run_start),
    }
}
