//! Reads the OOM kills of the last moments from `/dev/kmsg`, where that is allowed.

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use whykilled_diagnosis::evidence::KernelLog;
use whykilled_diagnosis::oom_log::OomLogParser;

/// The inode of the machine's first PID namespace, whose pids the kernel logs.
const INITIAL_PID_NAMESPACE: u64 = 0xEFFF_FFFC;

/// Opens the kernel log at its end, so that only what happens from now on is read.
pub fn open_kernel_log() -> std::io::Result<OwnedFd> {
    let log = rustix::fs::open("/dev/kmsg", OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    rustix::fs::seek(&log, rustix::fs::SeekFrom::End(0))?;
    Ok(log)
}

/// Whether our pids are the ones in the kernel log.
pub fn has_machine_pids() -> bool {
    std::fs::metadata("/proc/self/ns/pid").is_ok_and(|namespace| namespace.ino() == INITIAL_PID_NAMESPACE)
}

pub(super) struct KernelLogWatch {
    log: OwnedFd,
    found: KernelLog,
}

impl KernelLogWatch {
    pub fn new() -> Option<KernelLogWatch> {
        Some(KernelLogWatch { log: open_kernel_log().ok()?, found: KernelLog::default() })
    }

    /// The records so far. The counter rises before the record is written, so `expected` kills are waited for briefly.
    pub fn evidence(&mut self, expected: u64) -> KernelLog {
        self.found.same_pids = has_machine_pids();
        let mut parser = OomLogParser::default();
        let mut record = vec![0; 8192];
        let mut waits = if expected > 0 && self.found.kills.is_empty() { 10 } else { 0 };
        // The bound is for a kernel that logs faster than we read.
        for _ in 0..100_000 {
            match rustix::io::read(&self.log, &mut record[..]) {
                Ok(length @ 1..) => {
                    let text = String::from_utf8_lossy(&record[..length]);
                    waits = if text.contains("Killed process") { 0 } else { waits };
                    self.found.kills.extend(text.lines().next().and_then(|line| parser.push(line)));
                    self.found.kills.drain(..self.found.kills.len().saturating_sub(16));
                }
                // The log overwrote what we had not read yet.
                Err(Errno::PIPE) => {}
                _ if waits == 0 => break,
                _ => {
                    waits -= 1;
                    std::thread::sleep(Duration::from_millis(5));
                }
            }
        }
        self.found.kills.extend(parser.finish());
        self.found.clone()
    }
}
