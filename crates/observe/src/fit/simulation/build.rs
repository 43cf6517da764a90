//! A simulated build: `make` runs a graph of jobs on a few cores, and the scheduler looks on.

use crate::fit::{Process, Scheduler, View};
use crate::snapshot::RunState;
use whykilled_diagnosis::evidence::Wait;
use whykilled_diagnosis::units::MIB;

pub const LIMIT: u64 = 1024 * MIB;
const CEILING: u64 = LIMIT / 100 * 92;
const MAKE: u32 = 1;
/// While nothing grows, nothing needs a close look.
const SHORT_STEP_MS: u64 = 10;
const LONG_STEP_MS: u64 = 250;

#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// To this many mebibytes, in this much CPU time.
    Grow(u64, u64),
    Work(u64),
    Sleep(u64),
    /// Until all processes of the job have got this far, waiting as said. `Running` spins.
    Meet(Wait),
}

#[derive(Clone, Debug)]
pub struct Job {
    pub name: &'static str,
    /// The steps of each process.
    pub processes: Vec<Vec<Step>>,
    /// Whether the first process is the others' parent, as a plugin's host is.
    pub has_host: bool,
    /// An earlier job that must have ended.
    pub after: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Build {
    pub jobs: Vec<Job>,
    pub slots: usize,
    pub cores: u64,
    /// Whether the scheduler is told that it cannot keep up.
    pub is_outpaced: bool,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub elapsed_ms: u64,
    pub peak_bytes: u64,
    pub pauses: usize,
}

#[derive(Default)]
struct Task {
    pid: u32,
    parent: u32,
    job: usize,
    /// What is left to do, the next step last.
    steps: Vec<Step>,
    meetings: usize,
    held_bytes: u64,
    cpu_ms: f64,
    step_ms: f64,
    is_paused: bool,
}

impl Task {
    fn wait(&self) -> Wait {
        match self.steps.last() {
            Some(Step::Grow(..) | Step::Work(_)) => Wait::Running,
            Some(Step::Sleep(_)) => Wait::Sleep,
            Some(Step::Meet(wait)) => *wait,
            None => Wait::Child,
        }
    }

    fn is_runnable(&self) -> bool {
        !self.is_paused && self.wait() == Wait::Running
    }

    fn reached(&self) -> usize {
        self.meetings + usize::from(matches!(self.steps.last(), Some(Step::Meet(_))) && !self.is_paused)
    }

    fn advance(&mut self, passed_ms: f64, share: f64, all_reached: usize) {
        let gained_ms = if self.is_runnable() { passed_ms * share } else { passed_ms };
        self.cpu_ms += if self.is_runnable() { gained_ms } else { 0.0 };
        let is_done = match self.steps.last() {
            Some(Step::Grow(mebibytes, millis)) => {
                let part = (gained_ms / (*millis as f64 - self.step_ms)).min(1.0);
                self.held_bytes += ((mebibytes * MIB).saturating_sub(self.held_bytes) as f64 * part) as u64;
                part >= 1.0
            }
            Some(Step::Work(millis) | Step::Sleep(millis)) => self.step_ms + gained_ms >= *millis as f64,
            Some(Step::Meet(_)) => all_reached > self.meetings,
            None => false,
        };
        self.step_ms = if is_done { 0.0 } else { self.step_ms + gained_ms };
        if is_done && let Some(Step::Meet(_)) = self.steps.pop() {
            self.meetings += 1;
        }
    }
}

struct Machine<'a> {
    build: &'a Build,
    tasks: Vec<Task>,
    started: Vec<bool>,
    last_pid: u32,
    make_is_paused: bool,
    outcome: Outcome,
}

impl Build {
    /// Runs to the end, whatever memory that takes. `None` if it has not ended after four hours.
    pub fn run(&self, mut scheduler: Option<Scheduler>) -> Option<Outcome> {
        let (started, outcome) = (vec![false; self.jobs.len()], Outcome::default());
        let mut machine =
            Machine { build: self, tasks: Vec::new(), started, last_pid: MAKE, make_is_paused: false, outcome };
        while machine.started.contains(&false) || !machine.tasks.is_empty() {
            machine.start_jobs();
            machine.pass();
            scheduler.iter_mut().for_each(|scheduler| machine.consult(scheduler));
            assert!(machine.tasks.is_empty() || machine.tasks.iter().any(|task| !task.is_paused), "nothing runs");
            if machine.outcome.elapsed_ms > 4 * 3_600_000 {
                return None;
            }
        }
        Some(machine.outcome)
    }
}

impl Machine<'_> {
    fn start_jobs(&mut self) {
        for (index, job) in self.build.jobs.iter().enumerate().filter(|_| !self.make_is_paused) {
            let is_running = |index: usize| self.tasks.iter().any(|task| task.job == index);
            if self.started[index] || job.after.is_some_and(|after| !self.started[after] || is_running(after)) {
                continue;
            }
            if self.tasks.chunk_by(|one, other| one.job == other.job).count() >= self.build.slots {
                return;
            }
            self.started[index] = true;
            let first = self.last_pid + 1;
            for steps in &job.processes {
                self.last_pid += 1;
                let (pid, steps) = (self.last_pid, steps.iter().rev().copied().collect());
                let parent = if job.has_host && pid != first { first } else { MAKE };
                self.tasks.push(Task { pid, parent, job: index, steps, ..Task::default() });
            }
        }
    }

    fn pass(&mut self) {
        let share =
            (self.build.cores as f64 / self.tasks.iter().filter(|task| task.is_runnable()).count() as f64).min(1.0);
        let least_reached = |job: usize| self.tasks.iter().filter(|task| task.job == job).map(Task::reached).min();
        let reached: Vec<usize> = self.tasks.iter().map(|task| least_reached(task.job).unwrap_or(0)).collect();
        let left_ms = |(task, reached): (&Task, &usize)| match task.steps.last() {
            _ if task.is_paused => LONG_STEP_MS,
            Some(Step::Work(millis) | Step::Sleep(millis)) => {
                millis.saturating_sub(task.step_ms as u64).min(task.step_ms as u64)
            }
            Some(Step::Meet(_)) if *reached <= task.meetings => task.step_ms as u64,
            Some(_) => 0,
            None => LONG_STEP_MS,
        };
        let passed_ms =
            self.tasks.iter().zip(&reached).map(left_ms).min().unwrap_or(0).clamp(SHORT_STEP_MS, LONG_STEP_MS);
        for (task, reached) in self.tasks.iter_mut().zip(reached).filter(|(task, _)| !task.is_paused) {
            task.advance(passed_ms as f64, share, reached);
        }
        self.outcome.elapsed_ms += passed_ms;
        self.outcome.peak_bytes = self.outcome.peak_bytes.max(self.used_bytes());
        // The processes of a job stay until all have done their steps, so that none misses a meeting.
        let unfinished: Vec<usize> =
            self.tasks.iter().filter(|task| !task.steps.is_empty()).map(|task| task.job).collect();
        self.tasks.retain(|task| task.is_paused || unfinished.contains(&task.job));
    }

    fn used_bytes(&self) -> u64 {
        self.tasks.iter().map(|task| task.held_bytes).sum()
    }

    fn consult(&mut self, scheduler: &mut Scheduler) {
        let now_ms = self.outcome.elapsed_ms;
        let process = |task: &Task| {
            let (name, held_bytes) = (self.build.jobs[task.job].name, task.held_bytes);
            Process { pid: task.pid, parent: Some(task.parent), name, held_bytes }
        };
        let make = Process { pid: MAKE, parent: None, name: "make", held_bytes: 0 };
        let processes: Vec<Process<'_>> = self.tasks.iter().map(process).chain([make]).collect();
        let (used_bytes, cores) = (self.used_bytes(), self.build.cores);
        scheduler.look(&View {
            now_ms,
            ceiling_bytes: CEILING,
            used_bytes,
            cores,
            is_outpaced: self.build.is_outpaced,
            is_fresh: true,
            processes: &processes,
        });
        self.obey(scheduler);
        let state = |task: &Task| {
            let (is_runnable, is_stopped, cpu_ms) = (task.is_runnable(), task.is_paused, task.cpu_ms as u64);
            (task.pid, RunState { is_runnable, is_stopped, cpu_ms, ..RunState::default() })
        };
        let make = (MAKE, RunState { is_stopped: self.make_is_paused, ..RunState::default() });
        scheduler.absorb_states(&self.tasks.iter().map(state).chain([make]).collect::<Vec<_>>(), now_ms);
        if let Some(pids) = scheduler.suspects() {
            let wait = |pid: u32| self.tasks.iter().find(|task| task.pid == pid).map_or(Wait::Child, Task::wait);
            scheduler.absorb_waits(pids.into_iter().map(|pid| (pid, wait(pid))));
        }
        self.obey(scheduler);
    }

    fn obey(&mut self, scheduler: &mut Scheduler) {
        for (pid, order) in scheduler.take_orders() {
            let is_paused = order == crate::fit::Order::Pause;
            self.outcome.pauses += usize::from(is_paused);
            match self.tasks.iter_mut().find(|task| task.pid == pid) {
                Some(task) => task.is_paused = is_paused,
                None if pid == MAKE => self.make_is_paused = is_paused,
                None => {}
            }
        }
    }
}
