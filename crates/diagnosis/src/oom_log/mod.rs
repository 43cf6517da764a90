//! Reads OOM kills out of a kernel log, one line at a time.
//!
//! Lines are recognised by their shape, wherever the shape starts, because each tool that saves a
//! kernel log puts something else in front. Other programs' lines may come in between.

mod lines;
mod task_table;

use crate::evidence::{Constraint, LoggedTask, OomRecord};
use lines::{Kill, between, kilobytes_after};
use task_table::TaskTable;

/// A group kill of more processes than this names only the first ones.
const MAX_BYSTANDERS: usize = 64;
/// The kills of one group follow each other far faster than this.
const GROUP_GAP_SECONDS: f64 = 2.0;
/// After so many lines that are no part of it, a record without a victim will not get one.
const MAX_FOREIGN_LINES: u32 = 2000;

/// A streaming parser of the kernel's OOM records, from Linux 3.10 on. Its memory is bounded.
#[derive(Default)]
pub struct OomLogParser {
    record: OomRecord,
    stage: Stage,
    table: TaskTable,
    /// Whether the lines are the statistics of the cgroup that was full.
    in_statistics: bool,
    foreign_lines: u32,
    last_kill_seconds: Option<f64>,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Stage {
    #[default]
    Idle,
    /// The kernel is describing the state of memory.
    Describing,
    /// It has named a victim.
    Chosen,
    /// It has killed the victim. Lines about the victim's group may still follow.
    Killed,
    /// It is killing the rest of the victim's cgroup.
    KillingGroup,
}

impl OomLogParser {
    /// A line with none of these matters only while [`Self::wants_every_line`] holds.
    pub const KEYWORDS: &[&str] = &[
        "invoked oom-killer",
        "oom-kill:",
        "Killed process ",
        "Kill process ",
        "memory.oom.group set",
        "as a result of limit of",
        "memory: usage ",
        "Memory cgroup stats for",
        "tgid total_vm",
    ];

    /// Whether a record is being described, in lines that have no keyword.
    pub fn wants_every_line(&self) -> bool {
        self.stage == Stage::Describing
    }

    /// Takes one line. A record is returned when the next one begins, since only that shows its end.
    pub fn push(&mut self, line: &str) -> Option<OomRecord> {
        // A message of several lines is one line to syslog and to /dev/kmsg.
        let pieces = line.trim_end().split("#012").flat_map(|piece| piece.split("\\x0a"));
        pieces.fold(None, |finished, piece| self.push_piece(piece).or(finished))
    }

    /// Ends the log, and returns its last record.
    pub fn finish(mut self) -> Option<OomRecord> {
        self.take()
    }

    fn take(&mut self) -> Option<OomRecord> {
        let OomLogParser { mut record, stage, table, .. } = std::mem::take(self);
        record.holders = table.into_holders();
        (stage >= Stage::Chosen).then_some(record)
    }

    /// Moves to `stage`. One that was passed already belongs to the next record.
    fn enter(&mut self, stage: Stage) -> Option<OomRecord> {
        let finished = if self.stage > stage { self.take() } else { None };
        self.stage = stage;
        self.foreign_lines = 0;
        finished
    }

    fn push_piece(&mut self, line: &str) -> Option<OomRecord> {
        if let Some((head, _)) = line.split_once(" invoked oom-killer") {
            let finished = self.take();
            self.stage = Stage::Describing;
            self.record.invoked_by = Some(lines::name_at_end(head));
            return finished;
        }
        if let Some((_, fields)) = line.split_once("oom-kill:constraint=") {
            return self.summary(line, fields);
        }
        if let Some(kill) = Kill::parse(line) {
            return self.kill(line, kill);
        }
        if let Some(group) = between(line, "Tasks in ", " are going to be killed due to memory.oom.group") {
            return self.group(group);
        }
        self.description(line)
    }

    fn description(&mut self, line: &str) -> Option<OomRecord> {
        let mut finished = None;
        if let Some((head, limit_cgroup)) = line.split_once(" killed as a result of limit of ") {
            finished = self.enter(Stage::Describing);
            self.record.constraint = Constraint::Cgroup;
            self.record.victim_cgroup = head.split_once("Task in ").map(|(_, path)| lines::path(path));
            self.record.limit_cgroup = Some(lines::path(limit_cgroup));
        } else if let Some(usage) = kilobytes_after(line, "memory: usage ") {
            finished = self.enter(Stage::Describing);
            self.record.constraint = Constraint::Cgroup;
            self.record.usage_bytes = Some(usage);
            // "No limit" is written as the largest counter. Memory plus swap was what ran out, then.
            self.record.limit_bytes = kilobytes_after(line, ", limit ").filter(|limit| *limit < 1 << 62);
        } else if let Some((_, rest)) = line.split_once("Memory cgroup stats for ") {
            finished = self.enter(Stage::Describing);
            self.in_statistics = true;
            let path = rest.split_once(": ").map_or(rest.trim_end_matches(':'), |(path, _)| path);
            self.record.limit_cgroup.get_or_insert_with(|| lines::path(path));
            // Version 1 before Linux 5.3 has a line like this for each cgroup below the full one.
            if let Some(shmem) = kilobytes_after(rest, " shmem:") {
                self.record.shmem_bytes = Some(self.record.shmem_bytes.unwrap_or(0).saturating_add(shmem));
            }
        } else if let Some(table) = TaskTable::from_header(line) {
            finished = self.enter(Stage::Describing);
            self.in_statistics = false;
            self.table = table;
        } else if self.stage == Stage::Describing {
            self.detail(line);
        }
        finished
    }

    fn detail(&mut self, line: &str) {
        if self.table.push_row(line) {
            self.foreign_lines = 0;
        } else if let Some(bytes) = lines::statistic(line, "shmem").filter(|_| self.in_statistics) {
            self.record.shmem_bytes = Some(bytes);
        } else {
            self.foreign_lines += 1;
            if self.foreign_lines > MAX_FOREIGN_LINES {
                *self = OomLogParser::default();
            }
        }
    }

    /// The one-line summary of Linux 4.19 and later.
    fn summary(&mut self, line: &str, fields: &str) -> Option<OomRecord> {
        let finished = self.enter(Stage::Describing);
        let record = &mut self.record;
        record.constraint = if fields.starts_with("CONSTRAINT_MEMCG") { Constraint::Cgroup } else { Constraint::Host };
        record.limit_cgroup = between(fields, ",oom_memcg=", ",task_memcg=").map(lines::path);
        record.victim_cgroup = between(fields, ",task_memcg=", ",task=").map(lines::path);
        let pid = between(fields, ",pid=", ",").and_then(|pid| pid.trim().parse().ok());
        if let Some((pid, name)) = pid.zip(between(fields, ",task=", ",pid=")) {
            record.victim = LoggedTask { pid, name: lines::name(name), held_bytes: None };
            record.logged_at = lines::time(line);
            self.stage = Stage::Chosen;
        }
        finished
    }

    fn kill(&mut self, line: &str, kill: Kill) -> Option<OomRecord> {
        let seconds = lines::seconds_since_boot(line);
        let is_late =
            seconds.zip(self.last_kill_seconds).is_some_and(|(now, then)| (now - then).abs() > GROUP_GAP_SECONDS);
        if self.stage >= Stage::Killed && kill.done && !is_late {
            // A group kill lists its first victim once more.
            if kill.task.pid == self.record.victim.pid {
                return None;
            }
            if self.stage == Stage::KillingGroup {
                if self.record.bystanders.len() < MAX_BYSTANDERS {
                    self.record.bystanders.push(kill.task);
                }
                self.last_kill_seconds = seconds;
                return None;
            }
        }
        let finished = self.enter(Stage::Chosen);
        if let Some(total_vm_bytes) = kill.total_vm_bytes {
            self.table.learn_page_size(kill.task.pid, total_vm_bytes);
        }
        if self.record.constraint == Constraint::Unknown {
            self.record.constraint = kill.constraint;
        }
        // Old kernels name one process and may then kill its child, so the later line stands.
        self.record.victim = kill.task;
        self.record.logged_at = lines::time(line);
        self.last_kill_seconds = seconds;
        self.stage = if kill.done { Stage::Killed } else { Stage::Chosen };
        finished
    }

    fn group(&mut self, path: &str) -> Option<OomRecord> {
        let mut finished = None;
        if self.stage == Stage::KillingGroup {
            // The kernel leaves descriptions out when kills come fast. So the last kill was no
            // bystander of that group, but the victim of this one.
            let victim = self.record.bystanders.pop()?;
            finished = self.take();
            self.record.victim = victim;
        } else if self.stage < Stage::Chosen {
            return None;
        }
        self.record.victim_cgroup.get_or_insert_with(|| lines::path(path));
        self.stage = Stage::KillingGroup;
        finished
    }
}

#[cfg(test)]
mod tests;
