//! Keeps `--fit`: gives the scheduler its looks, often enough, and passes its orders on.

use super::guard_margins::{self, Climb};
use super::read_queue::Chore;
use super::{Action, Headroom, Tracker};
use crate::fit::{Order, Process, Scheduler, View};
use crate::snapshot::{Request, Resident, RunState};
use whykilled_diagnosis::evidence::{Fit, Wait};
use whykilled_diagnosis::text::KnownSecrets;
use whykilled_diagnosis::tools::Room;
use whykilled_diagnosis::units::MIB;

/// How often the workers' states are read, and what the others wait for.
const STATES_MS: u64 = 20;
const WAITS_MS: u64 = 50;
/// After a process has come or gone, a new one may allocate flat out within this time.
const STIRRED_MS: u64 = 15;
/// A cgroup's margin lasts this long at the fastest that the run has grown.
const MARGIN_MS: u64 = 60;
const MOST_WAITS: usize = 64;

#[derive(Default)]
pub(super) struct Fitting {
    scheduler: Scheduler,
    /// The processes of the reading that is under way.
    asked: Vec<u32>,
    asked_ms: u64,
    states_at_ms: u64,
    waits_at_ms: u64,
    stirred_ms: u64,
    /// How fast the tree grows.
    climb: Climb,
    fastest_bytes_per_ms: u64,
    /// The room that was left when the guard last had all workers paused.
    room_when_held_bytes: u64,
    paused_at_stop_bytes: u64,
}

/// One limit, and what the run should stay below. The margin between is for a pause that comes late, and keeps the
/// guard from stepping in.
#[derive(Clone, Copy)]
struct Ceiling {
    room: Room,
    ceiling_bytes: u64,
}

impl Tracker {
    /// For `--fit`: the limit with the least room, once the limits have been read.
    pub fn room(&self) -> Option<Room> {
        self.ceiling().map(|ceiling| ceiling.room)
    }

    fn ceiling(&self) -> Option<Ceiling> {
        let of_budget = self.settings.budget_bytes.map(|limit_bytes| Ceiling {
            room: Room { limit_bytes, used_bytes: self.tree.held_bytes(), is_cgroups: false },
            ceiling_bytes: limit_bytes - (limit_bytes / 20).max(8 * MIB).min(limit_bytes / 4),
        });
        let of_cgroup = self.guarded_headroom().map(|headroom| {
            let Headroom { limit_bytes, held_bytes, room_bytes, .. } = headroom;
            let margin_bytes = (limit_bytes / 25).max(8 * MIB) + self.fitting.fastest_bytes_per_ms * MARGIN_MS;
            let margin_bytes = margin_bytes.min(guard_margins::widest_margin(&headroom) as u64);
            // Swap counts as room, as it does for the guard.
            let ceiling_bytes = held_bytes.saturating_add(room_bytes).saturating_sub(margin_bytes);
            Ceiling { room: Room { limit_bytes, used_bytes: held_bytes, is_cgroups: true }, ceiling_bytes }
        });
        let left_bytes = |each: &Ceiling| i128::from(each.ceiling_bytes) - i128::from(each.room.used_bytes);
        of_budget.into_iter().chain(of_cgroup).min_by_key(left_bytes)
    }

    pub(super) fn is_fitting(&self) -> bool {
        self.settings.fit && !self.is_stopping_tree() && self.root_ending.is_none() && self.ceiling().is_some()
    }

    /// Whether `--fit` has paused this process.
    pub(super) fn is_paused(&self, pid: u32) -> bool {
        self.fitting.scheduler.is_paused(pid)
    }

    pub(super) fn note_stirring(&mut self) {
        self.fitting.stirred_ms = self.now_ms;
    }

    pub(super) fn request_for_fitting(&mut self, chore: &Chore) -> Option<Request> {
        let Fitting { scheduler, asked, asked_ms, states_at_ms, waits_at_ms, .. } = &mut self.fitting;
        let now_ms = self.now_ms;
        match chore {
            Chore::States if now_ms >= *states_at_ms => {
                *states_at_ms = now_ms + STATES_MS;
                Some(scheduler.watched()).filter(|pids| !pids.is_empty()).map(Request::States)
            }
            Chore::Blockers if now_ms >= *waits_at_ms => {
                let mut pids = scheduler.suspects()?;
                *waits_at_ms = now_ms + WAITS_MS;
                // The youngest are the likeliest to be at work.
                pids.drain(..pids.len().saturating_sub(MOST_WAITS));
                Some(Request::Blockers(pids))
            }
            Chore::Sizes => {
                *asked_ms = now_ms;
                // A paused process changes only if someone continues it, which the states show.
                let is_due = now_ms >= *states_at_ms;
                *asked =
                    self.tree.alive().map(|each| each.pid).filter(|pid| is_due || !scheduler.is_paused(*pid)).collect();
                Some(self.tree.sizes_of(asked.clone()))
            }
            _ => None,
        }
    }

    /// Plans on a fresh reading of sizes.
    pub(super) fn fit(&mut self, sizes: &[(u32, Resident)]) {
        let asked = std::mem::take(&mut self.fitting.asked);
        if asked.is_empty() || !self.is_fitting() {
            return;
        }
        let fitting = &mut self.fitting;
        fitting.climb.note(self.now_ms, self.tree.held_bytes());
        fitting.fastest_bytes_per_ms = fitting.fastest_bytes_per_ms.max(fitting.climb.bytes_per_ms as u64);
        let ended: Vec<u32> = asked.into_iter().filter(|pid| !sizes.iter().any(|(sized, _)| sized == pid)).collect();
        self.plan_workers(ended.is_empty());
        // Reading a name is slow, so that is done for one at a time.
        let unread: Vec<u32> = ended.into_iter().chain(self.fitting.scheduler.take_unnamed()).collect();
        self.read_queue.add((!unread.is_empty()).then_some(Chore::Processes(unread)));
        self.read_queue.add([Chore::States, Chore::Blockers]);
        self.plan_next_glance();
    }

    /// Processes have joined. If there is no time to read their sizes first, they are planned for at once.
    pub(super) fn fit_newcomers(&mut self) {
        self.note_stirring();
        if self.is_outpaced(self.fitting.fastest_bytes_per_ms) {
            self.plan_workers(false);
        }
    }

    /// Whether a sample could keep us from a pause that is about to be due.
    pub(super) fn is_busy_fitting(&self) -> bool {
        self.is_outpaced(0)
    }

    /// Whether too much may be taken while we are kept from looking, at the present rate or at this one.
    fn is_outpaced(&self, bytes_per_ms: u64) -> bool {
        let Some(ceiling) = self.ceiling().filter(|_| self.is_fitting()) else { return false };
        let bytes_per_ms = self.climb.bytes_per_ms.max(self.fitting.climb.bytes_per_ms).max(bytes_per_ms as f64);
        guard_margins::is_pressed(
            self.fitting.scheduler.slack_bytes() / 8 + ceiling.ceiling_bytes / 8,
            bytes_per_ms,
            self.delay_ms(),
        )
    }

    fn plan_workers(&mut self, is_fresh: bool) {
        let Some(Ceiling { room, ceiling_bytes }) = self.ceiling() else { return };
        let is_outpaced = self.is_outpaced(self.fitting.fastest_bytes_per_ms);
        let alive = self.tree.alive();
        let processes: Vec<Process<'_>> = alive
            .map(|each| Process {
                pid: each.pid,
                parent: each.parent,
                name: each.name(),
                held_bytes: each.held_bytes(),
            })
            .collect();
        let quota = self.other_limits.cpu_cores.map_or(u64::MAX, |cores| cores.ceil() as u64);
        let (now_ms, used_bytes, cores) = (self.now_ms, room.used_bytes, quota.min(self.surroundings.cores).max(1));
        self.fitting.scheduler.look(&View {
            now_ms,
            ceiling_bytes,
            used_bytes,
            cores,
            is_outpaced,
            is_fresh,
            processes: &processes,
        });
        self.pass_on_orders();
    }

    pub(super) fn absorb_states(&mut self, states: &[(u32, RunState)]) {
        if self.is_fitting() {
            self.fitting.scheduler.absorb_states(states, self.now_ms);
            self.pass_on_orders();
        }
    }

    pub(super) fn absorb_blockers(&mut self, waits: Vec<(u32, Wait)>) {
        self.fitting.scheduler.absorb_waits(waits.into_iter());
    }

    pub(super) fn absorb_pause_refusal(&mut self, pid: u32) {
        self.fitting.scheduler.absorb_refusal(pid);
    }

    /// The guard would stop the run. Pauses workers instead, if that can help, and returns whether to give it time.
    pub(super) fn hold_instead_of_stopping(&mut self, headroom: &Headroom) -> bool {
        if !self.is_fitting() {
            return false;
        }
        if self.fitting.scheduler.hold_all(self.now_ms) {
            self.fitting.room_when_held_bytes = headroom.room_bytes;
            self.pass_on_orders();
            return true;
        }
        // What was under way when they were paused still arrives.
        let least_bytes = (self.fitting.room_when_held_bytes / 2).max(guard_margins::least_margin(headroom) as u64);
        self.fitting.room_when_held_bytes > 0
            && self.fitting.scheduler.is_holding()
            && headroom.room_bytes > least_bytes
    }

    /// Resumes all that is paused, since the run has ended or is being stopped.
    pub(super) fn end_fitting(&mut self) {
        self.fitting.paused_at_stop_bytes =
            self.fitting.scheduler.paused_bytes().max(self.fitting.paused_at_stop_bytes);
        self.fitting.scheduler.release(self.now_ms);
        self.pass_on_orders();
    }

    fn pass_on_orders(&mut self) {
        let orders = self.fitting.scheduler.take_orders();
        let [pause, resume] = [Order::Pause, Order::Resume].map(|wanted| {
            orders.iter().filter(|(_, order)| **order == wanted).map(|(pid, _)| *pid).collect::<Vec<u32>>()
        });
        if pause.is_empty() && resume.is_empty() {
            return;
        }
        tracing::debug!(target: "whykilled::fit", at_ms = self.now_ms, ?pause, ?resume, used_bytes = self.room().map(|room| room.used_bytes));
        if !pause.is_empty() {
            // The guard must not go by the rate of those that no longer run.
            self.climb = Climb::default();
            self.note_climb();
            self.actions.push(Action::Pause(pause));
        }
        if !resume.is_empty() {
            self.note_stirring();
            self.actions.push(Action::Resume(resume));
        }
    }

    /// How long the scheduler can do without a look.
    pub(super) fn fitting_pause_ms(&self) -> Option<u64> {
        let ceiling = self.ceiling().filter(|_| self.is_fitting())?;
        let Fitting { scheduler, asked_ms, stirred_ms, climb, .. } = &self.fitting;
        let flat_out = guard_margins::flat_out_bytes_per_ms(self.surroundings.cores);
        let calm = (flat_out / 8).max((climb.bytes_per_ms * 2.0) as u64);
        let bytes_per_ms = if self.now_ms < stirred_ms + STIRRED_MS { flat_out } else { calm.min(flat_out) };
        let pause_ms = (scheduler.slack_bytes() + ceiling.ceiling_bytes / 32) / bytes_per_ms;
        let pause_ms = pause_ms.min(if scheduler.is_holding() { STATES_MS } else { 250 });
        // A sample is no look of the scheduler's, and must not put the next one off.
        Some((asked_ms + pause_ms).saturating_sub(self.now_ms).max(1))
    }

    pub(super) fn fit_evidence(&self, secrets: &KnownSecrets) -> Option<Fit> {
        self.settings.fit.then(|| Fit {
            limit_bytes: self.room().map(|room| room.limit_bytes),
            paused_at_stop_bytes: self.fitting.paused_at_stop_bytes * u64::from(self.is_stopping_tree()),
            ..self.fitting.scheduler.evidence(secrets)
        })
    }
}
