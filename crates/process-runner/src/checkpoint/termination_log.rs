//! Keeps one run's block in the termination log, beside the program's own text and other wrappers' blocks.
//!
//! The file is a mount and cannot be renamed over. It is never truncated first: one write of at most a page
//! replaces it, which SIGKILL cannot interrupt, and only then is the padding cut off.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;
use whykilled_diagnosis::render::termination::{self, LEAST_BLOCK_BYTES};
use whykilled_diagnosis::{Report, evidence_of};

/// The kubelet keeps only the last page, so anything longer would lose its headline.
const MOST_BYTES: usize = 4096;
/// One failure must leave room for the next run's checkpoint.
const MOST_BLOCK_BYTES: usize = 3072;

pub(super) struct TerminationLog {
    file: File,
    /// What we wrote last, whole, and the pid that marks our block in it.
    written: Vec<u8>,
    pid: Option<Option<u32>>,
}

impl TerminationLog {
    pub fn open(path: &Path) -> io::Result<TerminationLog> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .custom_flags(libc::O_NONBLOCK)
            .open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(TerminationLog { file, written: Vec::new(), pid: None })
    }

    pub fn may_hang(&self) -> bool {
        crate::mount_thread::may_hang(&self.file)
    }

    /// Replaces our block with one for `report`, or with none.
    pub fn write(&mut self, report: Option<&Report>) -> io::Result<()> {
        if report.is_none() && self.pid.is_none() {
            return Ok(());
        }
        // Another wrapper holds the lock for microseconds, unless it was stopped just then.
        for _ in 0..200 {
            if !matches!(self.file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let result = self.replace(report);
        let _ = self.file.unlock();
        result
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        let mut content = vec![0; 16 * MOST_BYTES.min(self.file.metadata()?.len() as usize + 1)];
        let length = self.file.read_at(&mut content, 0)?;
        content.truncate(length);
        Ok(content)
    }

    fn replace(&mut self, report: Option<&Report>) -> io::Result<()> {
        // The program takes no lock, so the file is read again just before the write.
        for _ in 0..3 {
            let old = self.read()?;
            if old.len() >= 16 * MOST_BYTES {
                // The program has filled it, and the kubelet would show nothing of ours.
                return Ok(());
            }
            let new = self.compose(&old, report);
            if self.read()? != old {
                continue;
            }
            let mut padded = new.clone();
            padded.resize(new.len().max(old.len()), b'\n');
            self.file.write_all_at(&padded, 0)?;
            if padded.len() > new.len() && self.file.metadata()?.len() == padded.len() as u64 {
                self.file.set_len(new.len() as u64)?;
            }
            self.written = new;
            self.pid = report.map(|report| evidence_of(report).pid);
            break;
        }
        Ok(())
    }

    /// Our block, then the other runs' blocks, then the program's own bytes.
    fn compose(&self, old: &[u8], report: Option<&Report>) -> Vec<u8> {
        let old = self.without_remnant(old);
        let mut blocks = Vec::new();
        let mut foreign: Vec<u8> = Vec::new();
        for chunk in old.utf8_chunks() {
            let (found, other) = termination::split(chunk.valid());
            blocks.extend(found.into_iter().filter(|block| Some(block.pid) != self.pid));
            foreign.extend(other.bytes().chain(chunk.invalid().iter().copied()));
        }
        if foreign.iter().all(|byte| *byte == b'\n') {
            foreign.clear();
        }
        let room = MOST_BYTES.saturating_sub(foreign.len());
        let for_others = blocks.iter().map(|block| block.text.len()).sum::<usize>().min(room / 2);
        let budget = (room - for_others).min(MOST_BLOCK_BYTES);
        let mut text = report
            .filter(|_| budget >= LEAST_BLOCK_BYTES)
            .map(|report| termination::block(report, budget))
            .unwrap_or_default();
        for (index, block) in blocks.iter().enumerate() {
            // Each later block is owed at least its headline.
            let owed: usize = blocks[index + 1..].iter().take(8).map(|later| later.shortened().len()).sum();
            if text.len() + block.text.len() + owed <= room {
                text.push_str(block.text);
            } else if text.len() + block.shortened().len() <= room {
                text.push_str(&block.shortened());
            }
        }
        [text.as_bytes(), &foreign].concat()
    }

    /// A program that writes from the start without truncating leaves the end of our text behind its own.
    fn without_remnant<'a>(&self, old: &'a [u8]) -> &'a [u8] {
        if old.len() != self.written.len() || old.starts_with(b"whykilled: ") || self.pid.is_none() {
            return old;
        }
        let same = old.iter().rev().zip(self.written.iter().rev()).take_while(|(one, other)| one == other).count();
        &old[..old.len() - same]
    }
}
