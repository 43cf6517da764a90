//! The reader: it answers each [`Request`] with a [`Snapshot`].
//!
//! It keeps files open and remembers what it need not read again. It decides nothing about the run.

mod cpu_and_tasks;
mod discovery;
mod disks;
mod inspection;
mod kernel_log;
mod memfds;
mod memory;
mod neighbours;
mod other_cgroups;
mod processes;
mod ring_buffer;
mod sizes;
#[cfg(test)]
mod tests;
mod waiting;

pub use discovery::Discovery;
pub use inspection::inspect;
pub use ring_buffer::{Ring, RingRecord};

use crate::clock::Clock;
use crate::kernel::{CgroupPaths, Machine};
use crate::snapshot::{
    Baseline, Limits, Presence, ProcessLook, Reading, Request, ResourcePressure, Snapshot, Surroundings,
};
use cpu_and_tasks::CpuAndTasks;
use disks::Disks;
use kernel_log::KernelLogReader;
use memfds::Memfds;
use memory::MemoryCgroups;
use processes::Processes;
use sizes::Sizes;
use std::os::fd::BorrowedFd;
use std::path::PathBuf;

/// What a reader is to read, and with which means.
#[derive(Clone, Default)]
pub struct Scope {
    /// The cgroups of the run.
    pub cgroups: CgroupPaths,
    /// Whether the memory cgroup's use is of interest even if it has no limit.
    pub is_exclusive: bool,
    /// How many descriptors may go to processes.
    pub most_pidfds: usize,
    /// The run's temporary directory. With none, no disk is looked at.
    pub tmpdir: Option<PathBuf>,
}

/// The reader of one run or one container.
pub struct Reader {
    machine: Machine,
    clock: Box<dyn Clock>,
    memory: MemoryCgroups,
    cpu_and_tasks: CpuAndTasks,
    discovery: Discovery,
    processes: Processes,
    sizes: Sizes,
    memfds: Memfds,
    disks: Disks,
    kernel_log: Option<KernelLogReader>,
    gave_surroundings: bool,
}

impl Reader {
    /// Takes the baseline. That is on the path to every spawn, so it reads only what a quick death could change.
    pub fn new(machine: Machine, clock: Box<dyn Clock>, scope: Scope) -> (Reader, Baseline) {
        let (memory, mut baseline) = MemoryCgroups::open(&machine, scope.cgroups.memory.clone(), scope.is_exclusive);
        let cpu_and_tasks = CpuAndTasks::open(&scope.cgroups);
        let kernel_log = machine.open_kernel_log().ok().map(KernelLogReader::new);
        baseline.has_kernel_log = kernel_log.is_some();
        baseline.page_bytes = rustix::param::page_size() as u64;
        (baseline.limits.tasks, baseline.limits.unix_ms) = (cpu_and_tasks.tasks(false), clock.unix_ms());
        let reader = Reader {
            machine,
            clock,
            memory,
            cpu_and_tasks,
            discovery: Discovery::default(),
            processes: Processes::new(scope.most_pidfds),
            sizes: Sizes::new(scope.most_pidfds / 2),
            memfds: Memfds::default(),
            disks: Disks::new(scope.tmpdir),
            kernel_log,
            gave_surroundings: false,
        };
        (reader, baseline)
    }

    /// The time since the run began.
    pub fn now_ms(&self) -> u64 {
        self.clock.now_ms()
    }

    /// Starts on the run's first process. The exit of our own child needs no descriptor.
    pub fn begin(&mut self, root: u32, is_our_child: bool) {
        self.discovery = Discovery::after(root);
        self.processes.follow(root, !is_our_child, self.clock.now_ms());
        self.memory.elsewhere.begin(&self.machine);
    }

    /// Drops what is kept for a process that has been reaped.
    pub fn forget(&mut self, pid: u32) {
        self.processes.forget(pid);
        self.sizes.forget(pid);
    }

    /// Readable when a process has ended, so that its status can be read before it is reaped.
    pub fn exits(&self) -> Option<BorrowedFd<'_>> {
        self.processes.exits()
    }

    /// Reported by `poll` with `POLLPRI` when the cgroup's memory counters change, until the next glance.
    pub fn alarm(&self) -> Option<BorrowedFd<'_>> {
        self.memory.alarm()
    }

    /// Reads one thing.
    pub fn read(&mut self, request: &Request) -> Snapshot {
        let (started_ms, before) = (self.clock.now_ms(), self.clock.usage());
        let reading = self.reading(request, started_ms);
        let cost_us = self.clock.usage().cost_us_since(before);
        Snapshot { started_ms, ended_ms: self.clock.now_ms(), cost_us, reading }
    }

    fn reading(&mut self, request: &Request, now_ms: u64) -> Reading {
        let machine = &self.machine;
        match request {
            Request::Glance { with_peek } => Reading::Glance(self.memory.glance(machine, *with_peek)),
            Request::Peek => Reading::Peek(self.memory.peek(machine)),
            Request::Limits => Reading::Limits(Box::new(self.limits())),
            Request::Newcomers(is_thorough) => {
                if *is_thorough {
                    self.discovery.look_again();
                }
                Reading::Newcomers(self.discovery.new_processes(machine, now_ms))
            }
            Request::Processes(pids) => Reading::Processes(self.look_at(pids, now_ms)),
            Request::Exits => Reading::Exits(self.look_at(&self.processes.just_ended(), now_ms)),
            Request::Sizes { pids, with_peak } => Reading::Sizes(self.sizes.look(machine, pids, with_peak)),
            Request::OpenSizes(pids) => Reading::OpenSizes(self.sizes.look_at_open(pids)),
            Request::Memfds(pids) => Reading::Memfds(self.memfds.look(machine, pids)),
            Request::Shares(pids) => Reading::Shares(processes::shares(machine, pids)),
            Request::Neighbours { known, search_beyond } => {
                Reading::Neighbours(neighbours::look(machine, &self.memory, known, search_beyond.as_deref()))
            }
            Request::ResourcePressure { tmpdirs, writers } => {
                let written = writers.iter().filter_map(|pid| machine.process(*pid).written_bytes());
                Reading::ResourcePressure(ResourcePressure {
                    throttling: self.cpu_and_tasks.throttling(),
                    stall_ms: self.memory.own().and_then(|own| own.memory_stall_ms()),
                    disks: tmpdirs.as_ref().map(|tmpdirs| self.disks.look(machine, tmpdirs)).unwrap_or_default(),
                    written_bytes: written.fold(0, u64::wrapping_add),
                })
            }
            Request::DisksOf(line) => Reading::DisksOf(self.disks.named_in(machine, line)),
            Request::Waits(pids) => Reading::Waits(pids.iter().map(|pid| waiting::waiting(machine, *pid)).collect()),
            Request::States(pids) => {
                Reading::States(pids.iter().filter_map(|pid| waiting::state(machine, *pid)).collect())
            }
            Request::Blockers(pids) => {
                Reading::Blockers(pids.iter().map(|pid| (*pid, waiting::waiting(machine, *pid).1)).collect())
            }
            Request::KernelLog(expected) => {
                Reading::KernelLog(self.kernel_log.as_mut().map(|log| log.read(machine, *expected)).unwrap_or_default())
            }
        }
    }

    fn look_at(&mut self, pids: &[u32], now_ms: u64) -> Vec<ProcessLook> {
        let looks = self.processes.look(&self.machine, pids, &mut self.memory.elsewhere, now_ms);
        for look in &looks {
            match (look.presence, look.resident) {
                (Presence::Zombie | Presence::Gone, _) => self.sizes.forget(look.pid),
                (_, Some(resident)) => self.sizes.note(look.pid, resident),
                _ => {}
            }
        }
        looks
    }

    fn limits(&mut self) -> Limits {
        let machine = &self.machine;
        let surroundings = (!std::mem::replace(&mut self.gave_surroundings, true)).then(|| Surroundings {
            memory_bytes: machine.memory(["MemTotal"])[0],
            cores: rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count().into()),
            sees_root: self.memory.sees_root(),
            hides_task_levels: self.cpu_and_tasks.hides_task_levels(),
            is_pod: machine.is_pod(),
            is_gvisor: machine.is_gvisor(),
        });
        Limits {
            cpu_cores: self.cpu_and_tasks.cpu_cores(),
            tasks: self.cpu_and_tasks.tasks(true),
            unix_ms: self.clock.unix_ms(),
            surroundings,
            ..self.memory.limits(machine)
        }
    }
}
