//! Keeps `--guard`, and `--memory` where no cgroup does: when to stop something.

use super::guard_margins::{self, Climb, Delay, Urgency};
use super::read_queue::Chore;
use super::{Action, Headroom, Tracker};
use whykilled_diagnosis::evidence::{Stop, StopReason};
use whykilled_diagnosis::units::MIB;

/// How far the fastest allocator may get past `--memory`. With none, a run just below it would be read flat out.
const OVERSHOOT_BYTES: u64 = 8 * MIB;
/// A container's cgroup is read at least this often, so that a short spike is not missed.
const CONTAINER_GLANCE_MS: u64 = 100;
/// The cgroup's figures lag a little behind a death, and a second child must not be stopped for the first one's memory.
const LAG_MS: u64 = 50;

/// The least delay that is expected while many new processes compete with us for the cores.
const STAMPEDE_DELAY_MS: u64 = 12;

#[derive(Default)]
pub(super) struct Guarding {
    /// When the glance that is under way was to be made.
    pub planned_ms: Option<u64>,
    tree: Climb,
    delay: Delay,
    /// Set while the tree may be well over `--memory`, which only a sample can tell.
    pub is_in_doubt: bool,
    /// When many processes last joined at once.
    stampede_ms: Option<u64>,
    /// What the guard has found, while it finds out whom to stop.
    alert: Option<(Urgency, Headroom)>,
    /// Whether the glance before called for a stop too.
    is_alerted: bool,
    /// Set when the run may be stopped if the next glance still calls for it.
    has_turn: bool,
    /// When to look for something to stop again, after there was nothing.
    search_at_ms: u64,
    said_helpless: bool,
}

impl Tracker {
    /// Whether memory depends on our looking in time.
    pub fn is_vigilant(&self) -> bool {
        self.guarded_headroom().is_some() || self.settings.budget_bytes.is_some()
    }

    /// Why `--guard` can do nothing here, once the limits have been read.
    pub fn guard_obstacle(&self) -> Option<&'static str> {
        if !self.settings.guard {
            None
        } else if self.surroundings.is_gvisor {
            Some("this is a gVisor sandbox, whose memory limit is kept outside it")
        } else if self.memory.limit_bytes().is_none() {
            Some("no memory limit can be seen")
        } else {
            self.memory.headroom.is_none().then_some("the cgroup's memory.stat cannot be read")
        }
    }

    /// The least that is worth stopping for the present limit.
    pub fn least_worth_stopping(&self) -> u64 {
        self.memory.headroom.as_ref().map_or(0, guard_margins::least_worth_stopping)
    }

    pub(super) fn guarded_headroom(&self) -> Option<Headroom> {
        self.memory.headroom.filter(|_| self.settings.guard && !self.surroundings.is_gvisor)
    }

    /// The room and the rate under each limit that we keep.
    fn races(&self) -> impl Iterator<Item = (u64, &Climb)> {
        let in_budget = |budget: u64| budget.saturating_sub(self.tree.held_bytes()).saturating_add(OVERSHOOT_BYTES);
        let budget = self.settings.budget_bytes.filter(|_| !self.is_stopping_tree());
        let budget = budget.map(|budget| (in_budget(budget), &self.guarding.tree));
        self.guarded_headroom().map(|headroom| (headroom.room_bytes, &self.climb)).into_iter().chain(budget)
    }

    /// Whether the limit is so close that nothing slow may be done.
    pub fn is_racing(&self) -> bool {
        let (rate, delay_ms) = (self.climb.bytes_per_ms, self.guarding.delay.millis);
        self.guarded_headroom().is_some_and(|headroom| guard_margins::is_racing(headroom.room_bytes, rate, delay_ms))
    }

    fn is_stampede(&self) -> bool {
        let is_recent = |at_ms: u64| self.now_ms < at_ms + guard_margins::distraction_ms(STAMPEDE_DELAY_MS);
        self.guarding.stampede_ms.is_some_and(|at_ms| is_recent(at_ms) || self.is_crowded())
    }

    /// How late our looks have lately been.
    pub(super) fn delay_ms(&self) -> u64 {
        self.guarding.delay.millis
    }

    fn is_crowded(&self) -> bool {
        self.guarding.delay.millis >= STAMPEDE_DELAY_MS
    }

    fn has_many_unread(&self) -> bool {
        self.tree.undescribed() as u64 > 2 * self.surroundings.cores.max(2)
    }

    /// A stampede is over once a sample has read those who made it.
    pub(super) fn note_sampled(&mut self) {
        if !self.has_many_unread() {
            self.guarding.stampede_ms = None;
        }
    }

    pub(super) fn is_pressed(&self) -> bool {
        let (mut least_rate, mut delay_ms) = (0.0, self.guarding.delay.millis);
        if self.is_stampede() {
            least_rate = guard_margins::flat_out_bytes_per_ms(self.surroundings.cores) as f64;
            delay_ms = delay_ms.max(STAMPEDE_DELAY_MS);
        }
        // Once SIGKILL is on its way to the whole tree, what matters is to see how it ends.
        !self.is_killing_tree()
            && self
                .races()
                .any(|(room, climb)| guard_margins::is_pressed(room, climb.bytes_per_ms.max(least_rate), delay_ms))
    }

    /// More new processes than the cores can run may all be about to allocate, before any figure shows it.
    pub(super) fn note_joined(&mut self, count: usize) {
        if count > 0 {
            self.fit_newcomers();
        }
        if count > 0 && self.has_many_unread() {
            self.guarding.stampede_ms = Some(self.now_ms);
            if self.settings.budget_bytes.is_some() {
                // A fork's first size bounds what it shares, so that is read before it has grown.
                self.read_queue.add([Chore::Sizes]);
            }
        }
    }

    pub(super) fn plan_next_glance(&mut self) {
        let now_ms = self.now_ms;
        let (cores, delay_ms) = (self.surroundings.cores, self.guarding.delay.millis);
        // A large tree is dear to read, and is not read more than a third of the time.
        let rest_ms = self.read_queue.glance_cost_us * 2 / 1000;
        let crowded_ms = self.guarded_headroom().map(|room| self.climb.crowded_pause_ms(&room, cores, delay_ms));
        let rest_ms = if self.settings.budget_bytes.is_some() { rest_ms } else { crowded_ms.unwrap_or(0) };
        let parts = if self.is_stampede() { 2 } else { 1 };
        let guarded = self.races().map(|(room, climb)| climb.pause_ms(room / parts, cores).max(rest_ms)).min();
        let headroom = self.memory.headroom;
        if let Some(held_bytes) = self.memory.held_bytes() {
            self.pace.glanced(now_ms, held_bytes, headroom.map_or(u64::MAX, |headroom| headroom.room_bytes));
        }
        let unguarded = headroom.map(|headroom| self.pace.unguarded_pause_ms(now_ms, &headroom).max(rest_ms));
        let container = self.cgroup_held_bytes().filter(|_| self.is_sidecar()).map(|_| CONTAINER_GLANCE_MS);
        let fitting = self.fitting_pause_ms().map(|pause_ms| pause_ms.max(self.read_queue.glance_cost_us * 2 / 1000));
        let pause_ms = [guarded, unguarded, container, fitting].into_iter().flatten().min();
        self.pace.glance_at_ms = now_ms.saturating_add(pause_ms.unwrap_or(u64::MAX));
    }

    /// Acts on a glance, or on a peek, whose figure is not exact.
    pub(super) fn judge_headroom(&mut self, is_exact: bool) {
        let (now_ms, headroom) = (self.now_ms, self.guarded_headroom());
        if let Some((stopping, headroom)) = self.stopping.as_mut().zip(headroom) {
            stopping.room_bytes = stopping.room_bytes.max(headroom.room_bytes);
        }
        let guarding = &mut self.guarding;
        if let Some(planned_ms) = guarding.planned_ms.take() {
            guarding.delay.note(now_ms, now_ms.saturating_sub(planned_ms));
        }
        let Some(headroom) = headroom else { return };
        let (bytes_per_ms, delay_ms) = (self.climb.bytes_per_ms, guarding.delay.millis);
        let urgency = match guard_margins::judge(&headroom, &self.climb, delay_ms) {
            // The point of `--fit` is to finish, so a slow climb is given all the room that there is.
            Urgency::Terminate
                if self.settings.fit && headroom.room_bytes as f64 > guard_margins::least_margin(&headroom) =>
            {
                Urgency::None
            }
            Urgency::Terminate | Urgency::Kill if self.hold_instead_of_stopping(&headroom) => Urgency::None,
            urgency => urgency,
        };
        let guarding = &mut self.guarding;
        if urgency != Urgency::None
            && !is_exact
            && guard_margins::has_time_to_confirm(&headroom, bytes_per_ms, delay_ms)
        {
            return self.read_queue.add([Chore::Glance]);
        }
        let has_turn = is_exact && std::mem::take(&mut guarding.has_turn);
        if urgency == Urgency::None {
            guarding.is_alerted = false;
            if self.is_pressed() {
                self.learn_whom_to_stop(&headroom);
            } else if self.is_crowded() && self.read_queue.is_sampling() {
                // A sample is slow here, and a stampede may have begun since it looked for new processes.
                self.read_queue.add([Chore::Newcomers]);
            }
            return self.actions.extend(has_turn.then_some(Action::PassTurn));
        }
        if has_turn {
            return self.stop_tree_near(urgency, &headroom);
        }
        if urgency == Urgency::Kill && self.stopping.is_some() {
            self.escalate();
        }
        if self.may_stop_more(&headroom) && now_ms >= self.guarding.search_at_ms && !self.has_searched_in_vain() {
            tracing::debug!(target: "whykilled::track", ?urgency, ?headroom,
                bytes_per_ms = self.climb.bytes_per_ms, delay_ms = self.guarding.delay.millis, "the limit is near");
            self.guarding.alert = Some((urgency, headroom));
            // Reading every process could lose the race, so the first attempt goes by what is known.
            let is_first = !std::mem::replace(&mut self.guarding.is_alerted, true);
            if urgency == Urgency::Kill
                && self.is_pressed()
                && (is_first || self.stopping.is_some())
                && self.act_on_alert(None)
            {
                return;
            }
            self.guarding.alert = Some((urgency, headroom));
            self.read_queue.add([Chore::Newcomers, Chore::Sizes]);
        }
    }

    /// The sample is held up, so this reads the least that a stop needs: who is there, and that they hold enough.
    fn learn_whom_to_stop(&mut self, headroom: &Headroom) {
        if !guard_margins::is_last_stretch(headroom)
            || self.tree.held_bytes() < guard_margins::least_worth_stopping(headroom)
        {
            self.read_queue.add([Chore::Newcomers, Chore::StalestSizes]);
        }
    }

    /// Returns whether it found something to stop. `cost_us` is that of reading the sizes, if they are fresh.
    fn act_on_alert(&mut self, cost_us: Option<u64>) -> bool {
        let Some((urgency, headroom)) = self.guarding.alert else { return false };
        if self.spares_first_process() {
            self.guarding.alert = None;
            return self.stop_children(urgency, &headroom, cost_us);
        }
        self.guarding.search_at_ms = self.now_ms + cost_us.unwrap_or(0) * 5 / 1000;
        let is_worth_asking =
            cost_us.is_some() || self.tree.held_bytes() >= guard_margins::least_worth_stopping(&headroom);
        self.actions.extend(is_worth_asking.then_some(Action::AskToStop));
        is_worth_asking
    }

    fn spares_first_process(&self) -> bool {
        self.is_sidecar() || self.settings.spares_command
    }

    /// While a descendant that was stopped is ending, others are stopped only if memory goes on rising.
    fn may_stop_more(&self, headroom: &Headroom) -> bool {
        let Some(stopping) = &self.stopping else { return self.is_running() };
        let has_risen = stopping.stop.signal == libc::SIGKILL && headroom.room_bytes < stopping.room_bytes / 3 * 2;
        !self.is_stopping_tree() && self.is_running() && (has_risen || self.have_victims_freed_memory())
    }

    pub(super) fn have_victims_freed_memory(&self) -> bool {
        self.victims_gone_ms().is_some_and(|gone_ms| self.now_ms >= gone_ms + LAG_MS)
    }

    /// Acts on a fresh reading of every process's memory.
    pub(super) fn act_on_sizes(&mut self, cost_us: u64) {
        let now_ms = self.now_ms;
        if let Some(budget) = self.settings.budget_bytes {
            self.guarding.tree.note(now_ms, self.tree.held_bytes());
            let (least_bytes, most_bytes) = self.tree.bounds();
            self.keep_budget(least_bytes);
            self.guarding.is_in_doubt = false;
            if most_bytes > budget && !self.is_stopping_tree() {
                // Only a sample measures the pages that processes share.
                self.guarding.is_in_doubt = most_bytes - least_bytes > budget / 8;
                self.pace.hurry(now_ms, 0);
            }
            self.figures.hurry_if_moved(&self.tree, budget, &mut self.pace, now_ms);
            self.plan_next_glance();
        }
        self.act_on_alert(Some(cost_us));
    }

    /// Stops something if `held_bytes`, which the tree holds for certain, is over `--memory`.
    pub(super) fn keep_budget(&mut self, held_bytes: u64) {
        let Some(budget) = self.settings.budget_bytes.filter(|budget| held_bytes > *budget) else { return };
        if self.root_ending.is_some() {
            return;
        }
        let stop = Stop { reason: StopReason::MemoryBudget, limit_bytes: Some(budget), ..Stop::default() };
        let stop = Stop { signal: libc::SIGKILL, used_bytes: Some(held_bytes), ..stop };
        if !self.spares_first_process() || self.is_stopping_tree() {
            return self.stop_tree_for_memory(stop);
        }
        self.escalate();
        if held_bytes.saturating_sub(self.held_by_victims()) <= budget {
            return;
        }
        let victims = self.choose_victims_for_budget(budget);
        let room_bytes = self.guarded_headroom().map_or(0, |headroom| headroom.room_bytes);
        // The limit is kept even if it is the command itself that holds the memory.
        if victims.is_empty() { self.stop_tree_for_memory(stop) } else { self.stop_victims(stop, victims, room_bytes) }
    }

    pub(super) fn take_turn(&mut self, may_be_late: bool) {
        match self.guarding.alert.take() {
            Some((urgency, headroom)) if !may_be_late => self.stop_tree_near(urgency, &headroom),
            _ => {
                self.guarding.has_turn = true;
                self.read_queue.add([Chore::Glance]);
            }
        }
    }

    fn stop_tree_near(&mut self, urgency: Urgency, headroom: &Headroom) {
        self.stop_tree_for_memory(stop_near(urgency, headroom));
    }

    fn stop_tree_for_memory(&mut self, stop: Stop) {
        let (is_first, signal) = (!self.is_stopping_tree(), stop.signal);
        self.stop_tree(Stop { largest_pid: self.tree.largest().map(|member| member.pid), ..stop });
        if is_first {
            self.figures.note_stop(&self.tree, self.now_ms);
            self.actions.extend((signal == libc::SIGKILL).then_some(Action::Checkpoint));
        }
    }

    fn are_victims_ending(&self) -> bool {
        self.stopping.is_some() && self.victims_gone_ms().is_none()
    }

    /// Whoever holds the most comes first in `victims`.
    fn stop_victims(&mut self, stop: Stop, victims: Vec<u32>, room_bytes: u64) {
        if self.are_victims_ending() {
            return self.stop_also(victims, room_bytes);
        }
        self.stop_descendants(Stop { largest_pid: victims.first().copied(), ..stop }, victims, room_bytes);
        self.figures.note_stop(&self.tree, self.now_ms);
    }

    fn stop_children(&mut self, urgency: Urgency, headroom: &Headroom, cost_us: Option<u64>) -> bool {
        let is_freeing = self.are_victims_ending();
        let victims = self.choose_victims(headroom, is_freeing);
        let has_victims = !victims.is_empty();
        if has_victims {
            let urgency = if victims.len() > 1 && self.is_sidecar() { Urgency::Kill } else { urgency };
            self.stop_victims(stop_near(urgency, headroom), victims, headroom.room_bytes);
        } else if let Some(cost_us) = cost_us {
            self.guarding.search_at_ms = self.now_ms + (cost_us * 20 / 1000).max(5);
            if !is_freeing {
                self.note_vain_search();
                self.say_helpless("no child holds enough to be worth stopping. The first process is never stopped");
            }
        }
        has_victims
    }

    pub(super) fn note_refusal(&mut self, why: &str) {
        self.stopping = None;
        self.guarding.search_at_ms = self.now_ms + self.pace.cost_times(20).max(5);
        self.say_helpless(&format!("its largest child cannot be stopped: {why}"));
    }

    fn say_helpless(&mut self, why: &str) {
        if !std::mem::replace(&mut self.guarding.said_helpless, true) {
            let limit_bytes = self.memory.headroom.map_or(0, |headroom| headroom.limit_bytes);
            self.actions.push(Action::GuardIsHelpless(limit_bytes, why.to_owned()));
        }
    }
}

fn stop_near(urgency: Urgency, headroom: &Headroom) -> Stop {
    Stop {
        reason: StopReason::SurroundingLimit,
        signal: if urgency == Urgency::Kill { libc::SIGKILL } else { libc::SIGTERM },
        limit_bytes: Some(headroom.limit_bytes),
        used_bytes: Some(headroom.held_bytes),
        limit_is_ancestors: headroom.is_ancestors,
        ..Stop::default()
    }
}
