//! Reads the OOM kills of the last moments from `/dev/kmsg`, where that is allowed.

use crate::kernel::Machine;
use rustix::io::Errno;
use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::time::Duration;
use whykilled_diagnosis::evidence::KernelLog;
use whykilled_diagnosis::oom_log::OomLogParser;

const MOST_LINES: usize = 2048;
const MOST_KILLS: usize = 16;

pub(super) struct KernelLogReader {
    log: OwnedFd,
    /// A record may be read while the kernel is still writing it, so the lines are kept and parsed anew.
    lines: VecDeque<String>,
    /// How many kills have been logged, or waited for in vain.
    settled_kills: u64,
    found: KernelLog,
}

impl KernelLogReader {
    pub fn new(log: OwnedFd) -> KernelLogReader {
        KernelLogReader { log, lines: VecDeque::new(), settled_kills: 0, found: KernelLog::default() }
    }

    /// The counter rises before the record is written, so a kill that is `expected` is waited for briefly.
    pub fn read(&mut self, machine: &Machine, expected: u64) -> KernelLog {
        let mut record = vec![0; 8192];
        let mut waits = if std::mem::replace(&mut self.settled_kills, expected) < expected { 10 } else { 0 };
        let mut has_news = false;
        // The bound is for a kernel that logs faster than we read.
        for _ in 0..100_000 {
            match rustix::io::read(&self.log, &mut record[..]) {
                Ok(length @ 1..) => {
                    let text = String::from_utf8_lossy(&record[..length]);
                    waits = if text.contains("Killed process") { 0 } else { waits };
                    self.lines.extend(text.lines().next().map(str::to_owned));
                    self.lines.drain(..self.lines.len().saturating_sub(MOST_LINES));
                    has_news = true;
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
        if has_news {
            let mut parser = OomLogParser::default();
            self.found.kills = self.lines.iter().filter_map(|line| parser.push(line)).collect();
            self.found.kills.extend(parser.finish());
            self.found.kills.drain(..self.found.kills.len().saturating_sub(MOST_KILLS));
        }
        KernelLog { same_pids: machine.has_machine_pids(), ..self.found.clone() }
    }
}
