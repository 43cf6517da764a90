//! Follows the workloads that change while someone else's command runs.

use super::baseline::Baseline;
use super::monitor::{FIRST_CONTACT, Monitor};
use super::outcome::{Ending, Outcome, Progress, Verdict};
use super::readiness::{Readiness, explanation};
use super::target::{Kind, Target};
use super::tracker::Tracker;
use super::view::Sight;
use super::watches::{Plan, Watches};
use crate::client::check_name;
use crate::client::mirror::{Mirrored, Selection};
use crate::client::resource::{DAEMON_SETS, DEPLOYMENTS, JOBS, PODS, Resource, STATEFUL_SETS};
use crate::collect;
use crate::{Cluster, Error};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;
use tokio::time::{Instant, timeout};
use whykilled_diagnosis::text::Text;

const FOLLOWED: [Resource; 4] = [DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, JOBS];
/// The command may have learnt of a failure a moment before we do. The watches get this long to bring what it has
/// deleted since, and the lists that follow get this long to bring all else.
const LAST_CHANGES: Duration = Duration::from_millis(500);
const LAST_LISTS: Duration = Duration::from_secs(10);
/// An outage that lasts this long is said.
const OUTAGE: Duration = Duration::from_secs(5);
/// A container in a crash loop is ready for a moment at each restart. It has recovered once it has run this long.
const RECOVERY: Duration = Duration::from_secs(60);

/// What has become of a rollout since it was last seen.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Deleted,
    RolledBack,
    Replaced,
}

/// Watches a namespace, or all of them, for rollouts that begin.
pub struct Follow {
    monitor: Monitor,
    baseline: Baseline,
    namespace: String,
    everywhere: bool,
    /// The trackers of the rollouts that are still there, by target.
    live: BTreeMap<String, usize>,
    /// The others, if they had not become ready.
    fates: BTreeMap<usize, Fate>,
    /// The owners for which one pod stands in, since they may not be read themselves.
    stood_in_for: BTreeSet<String>,
    recovered: BTreeSet<usize>,
    /// The tracker that was given up on, and why.
    hopeless: Option<(usize, String)>,
    outage_since: Option<Instant>,
    /// Whether any change from now on will be seen, or never will be.
    is_watching: bool,
    has_seen_cluster: bool,
}

/// What is wrong when the command has ended.
pub struct Aftermath {
    /// The rollouts that began, and did not become ready.
    pub unready: Outcome,
    /// Some workloads that were not ready before, and did not change. Each is given as kubectl takes it.
    pub earlier: Vec<String>,
    /// How many rollouts began. Nothing if the cluster could not be watched to the end.
    pub rollouts: Option<usize>,
    /// Where it looked, as in `in the namespace shop`.
    pub place: String,
}

impl Follow {
    /// Returns once any later change will be seen as one, or after some seconds if the server does not answer.
    ///
    /// # Errors
    ///
    /// If the namespace's name is not a name.
    pub async fn begin(
        cluster: &Cluster,
        everywhere: bool,
        on_progress: impl FnMut(&Progress) + Send + 'static,
    ) -> Result<Follow, Error> {
        check_name(&cluster.namespace)?;
        let mut follow = Follow {
            monitor: Monitor::new(&cluster.api, Plan::for_everything(everywhere), Box::new(on_progress)),
            baseline: Baseline::default(),
            namespace: cluster.namespace.clone(),
            everywhere,
            live: BTreeMap::new(),
            fates: BTreeMap::new(),
            stood_in_for: BTreeSet::new(),
            recovered: BTreeSet::new(),
            hopeless: None,
            outage_since: None,
            is_watching: false,
            has_seen_cluster: false,
        };
        let started = Instant::now();
        follow.look();
        while !follow.is_watching && started.elapsed() < FIRST_CONTACT {
            follow.step().await;
        }
        if !follow.is_watching {
            follow.monitor.warn("The API server is slow to answer, so early changes may be missed.".to_owned());
        }
        Ok(follow)
    }

    /// Says what is new as it comes. It never ends, and may be cancelled.
    pub async fn explain(&mut self) -> String {
        loop {
            self.step().await;
        }
    }

    /// The same, until a rollout cannot succeed. Returns which, and why.
    pub async fn explain_until_hopeless(&mut self, max_restarts: Option<u32>) -> String {
        loop {
            let trackers = &self.monitor.trackers;
            self.hopeless =
                self.live.values().find_map(|number| Some((*number, trackers[*number].hopeless(max_restarts)?)));
            if let Some((number, why)) = &self.hopeless {
                let line = format!("{} cannot succeed: {why}", trackers[*number].target);
                return Text::line(line.trim_end_matches([':', ' '])).to_string();
            }
            self.step().await;
        }
    }

    async fn step(&mut self) {
        self.monitor.next_look(&mut self.baseline).await;
        self.look();
    }

    fn look(&mut self) {
        for (_, number) in std::mem::take(&mut self.live) {
            self.look_at(number);
        }
        for target in self.changed() {
            if !self.live.contains_key(&target.in_full()) {
                let number = self.monitor.track(target);
                self.look_at(number);
            }
        }
        // An answer can come after its rollout is gone.
        (0..self.monitor.trackers.len()).for_each(|number| self.monitor.say_news_of(number));
        match self.monitor.watches.plan.trouble.take() {
            Some((failure, given_up)) => {
                if self.outage_since.get_or_insert_with(Instant::now).elapsed() >= OUTAGE || given_up {
                    self.monitor.warn(format!("Problems may be missed: {}", Error::from(failure)));
                }
            }
            None => self.outage_since = None,
        }
        self.monitor.end_look();
    }

    /// All that has changed since the baseline, and is still there.
    fn changed(&mut self) -> Vec<Target> {
        let Watches { plan, workloads, revisions, pods, .. } = &mut self.monitor.watches;
        let namespace = self.namespace.as_str();
        let (mut targets, mut denied, mut is_watching) = (Vec::new(), Vec::new(), true);
        for resource in &FOLLOWED {
            let mirror = plan.mirror(workloads, resource, namespace, Selection::All);
            is_watching &= mirror.has_begun || mirror.given_up;
            self.has_seen_cluster |= mirror.has_begun;
            let all = mirror.objects.iter().flat_map(|objects| objects.all()).map(|workload| &workload.metadata);
            targets.extend(all.map(|it| Target::new(resource, &it.namespace, &it.name, namespace)));
            let of_revisions = Kind::of(resource).revisions();
            if mirror.is_denied() {
                denied.extend([resource.kind.clone()].into_iter().chain(of_revisions.map(|revisions| revisions.kind)));
            } else if let Some(resource) = of_revisions {
                let mirror = plan.mirror(revisions, &resource, namespace, Selection::All);
                is_watching &= mirror.has_begun || mirror.given_up;
            }
        }
        let mirror = plan.mirror(pods, &PODS, namespace, Selection::All);
        self.is_watching = is_watching && (mirror.has_begun || mirror.given_up);
        for pod in mirror.objects.iter().flat_map(|objects| objects.all()) {
            let is_followed = pod.owner().is_none_or(|owner| {
                denied.iter().any(|kind| *kind == owner.kind)
                    && self.baseline.is_new(pod)
                    && collect::subjects(pod).iter().any(|subject| subject.is_troubled())
                    && self.stood_in_for.insert(owner.uid.clone())
            });
            let target = || Target::new(&PODS, &pod.metadata.namespace, &pod.metadata.name, namespace);
            targets.extend(is_followed.then(target));
        }
        targets
    }

    /// Keeps the tracker among the live ones, or notes its fate.
    fn look_at(&mut self, number: usize) {
        let Monitor { watches, trackers, lookups, .. } = &mut self.monitor;
        let tracker = &mut trackers[number];
        let last = tracker.view.as_ref().map(|view| (&view.uid, view.template));
        let fate = match (watches.look(&tracker.target), last) {
            (Sight::Present(view), Some((uid, _))) if view.uid != *uid => Some(Fate::Deleted),
            (Sight::Present(view), Some((uid, template))) if view.template != template => {
                let is_as_before = self.baseline.template_of(uid) == Some(view.template);
                Some(if is_as_before { Fate::RolledBack } else { Fate::Replaced })
            }
            (Sight::Present(view), _) => {
                tracker.see(view, lookups);
                None
            }
            // The baseline also leaves out a workload that is back at the broken template that it had before.
            (Sight::Absent, Some((uid, _))) if self.baseline.is_back(uid) => Some(Fate::RolledBack),
            (Sight::Absent, _) => Some(Fate::Deleted),
            (Sight::Nothing | Sight::Denied(_), _) => None,
        };
        let is_steady = is_steady(tracker);
        match fate {
            Some(_) if is_steady => {}
            Some(fate) => {
                tracker.is_gone = true;
                tracker.ask_again(lookups);
                self.fates.insert(number, fate);
            }
            None => _ = self.live.insert(tracker.target.in_full(), number),
        }
        if !is_steady {
            self.recovered.remove(&number);
        } else if tracker.has_spoken && self.recovered.insert(number) {
            let recovery = Progress::state(&tracker.target, "it has recovered, and is ready");
            self.monitor.say(&recovery);
        }
    }

    /// After the command has succeeded: the rollouts of which a problem was said, and that have not recovered.
    pub fn still_troubled(&self) -> Vec<String> {
        let unrecovered = self.live.values().filter(|number| !self.recovered.contains(number));
        let trackers = unrecovered.map(|number| &self.monitor.trackers[*number]);
        trackers.filter(|tracker| tracker.has_spoken).map(|tracker| tracker.target.in_full()).collect()
    }

    /// After the command has failed: takes a last look, for some seconds at most.
    pub async fn aftermath(mut self) -> Aftermath {
        let _ = timeout(LAST_CHANGES, self.explain()).await;
        self.monitor.watches.list_again();
        let listing = async {
            while self.monitor.watches.awaits_list() && self.outage_since.is_none() {
                self.step().await;
            }
        };
        let is_up_to_date = timeout(LAST_LISTS, listing).await.is_ok() && self.outage_since.is_none();
        let Monitor { trackers, lookups, .. } = &mut self.monitor;
        let unready: Vec<usize> = self.live.values().copied().filter(|number| !is_steady(&trackers[*number])).collect();
        unready.iter().for_each(|number| trackers[*number].ask_again(lookups));
        self.monitor.last_look().await;

        let mut endings: Vec<Ending> = self.fates.keys().chain(&unready).filter_map(|it| self.ending(*it)).collect();
        let is_telling = |ending: &Ending| ending.is_explained || ending.verdict == Verdict::Failed;
        if endings.iter().any(is_telling) {
            endings.retain(is_telling);
        }
        let followed: BTreeSet<String> = self.monitor.trackers.iter().map(|it| it.target.in_full()).collect();
        let earlier = self.baseline.in_trouble.iter().filter_map(|(kind, metadata)| {
            let resource = FOLLOWED.into_iter().find(|resource| Kind::of(resource) == *kind)?;
            Some(Target::new(&resource, &metadata.namespace, &metadata.name, "").in_full())
        });
        Aftermath {
            unready: Outcome::new(endings, None),
            place: if self.everywhere {
                "in any namespace".into()
            } else {
                format!("in the namespace {}", self.namespace)
            },
            earlier: earlier.filter(|it| !followed.contains(it)).collect(),
            rollouts: (is_up_to_date && self.has_seen_cluster).then_some(followed.len()),
        }
    }

    fn ending(&self, number: usize) -> Option<Ending> {
        let (tracker, fate) = (&self.monitor.trackers[number], self.fates.get(&number));
        let (verdict, state) = match tracker.readiness()? {
            Readiness::Failed(condition) => (Verdict::Failed, explanation(condition)),
            Readiness::Done(_) => (Verdict::Unsteady, tracker.steadiness.as_ref()?.warning.clone()?),
            Readiness::Waiting(state) => (Verdict::Unfinished, state.clone()),
        };
        let (verdict, state) = match &self.hopeless {
            Some((hopeless, why)) if *hopeless == number => (Verdict::Failed, why.clone()),
            _ => (verdict, state),
        };
        let since = match fate {
            None => "",
            Some(Fate::Deleted) => " (it has since been deleted)",
            Some(Fate::RolledBack) => " (it has since been rolled back)",
            Some(Fate::Replaced) => " (it has since been changed again)",
        };
        let verdict = if fate.is_some() && verdict != Verdict::Failed { Verdict::Abandoned } else { verdict };
        let ending = tracker.ending(verdict, format!("{state}{since}").trim_start(), &self.monitor.gaps());
        (ending.is_explained || fate != Some(&Fate::Replaced)).then_some(ending)
    }
}

fn is_steady(tracker: &Tracker) -> bool {
    tracker.steadiness.as_ref().is_some_and(|it| it.warning.is_none() || it.held_for >= RECOVERY)
}
