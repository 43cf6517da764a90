//! The evidence on one container or pod.

use super::{Subject, ended_because, message, spec, unscheduled, volume_claims};
use crate::model::{self, Condition, Event, Pod, Terminated, given};
use whykilled_diagnosis::evidence::{
    self, CgroupLevel, ContainerRun, EmptyDir, Ending, Evidence, MemoryCgroup, OomRecord, Output, Probe, ProbeKind,
    Reason, Settings, Source,
};
use whykilled_diagnosis::text::{CommandLine, KnownSecrets, Text};
use whykilled_diagnosis::units::parse_quantity;
use whykilled_diagnosis::{Gap, gap};
#[cfg(feature = "client")]
use whykilled_diagnosis::{Report, diagnose};

const MAX_MESSAGE_BYTES: usize = 8192;

/// What is known of a pod besides the object itself.
#[derive(Default)]
pub(crate) struct Surroundings<'a> {
    /// Its own, and those of its claims.
    pub(crate) events: Option<&'a [Event]>,
    pub(crate) log: Option<String>,
    /// A kernel record of this pod, and whether it is of this very run.
    pub(crate) kill: Option<(&'a OomRecord, bool)>,
    pub(crate) gaps: Vec<Gap>,
}

pub(crate) fn reason(code: &str, message: &str) -> Reason {
    Reason { code: Text::line(code).cut(100), message: Text::new(message).cut(MAX_MESSAGE_BYTES) }
}

/// Takes note of the secrets in a pod's spec, which its messages and logs may repeat.
pub(crate) fn secrets_of(pod: &Pod, secrets: &mut KnownSecrets) {
    for container in pod.containers() {
        container.env.iter().for_each(|variable| secrets.add_variable(&variable.name, &variable.value.0));
        secrets.add_arguments(container.command.iter().chain(&container.args).map(|word| &word.0));
    }
}

/// The evidence on a pod of which there are only Events.
pub(crate) fn from_events(name: &str, events: &[Event], gaps: Vec<Gap>) -> Evidence {
    let mut pod = Pod { is_partial: true, ..Pod::default() };
    name.clone_into(&mut pod.metadata.name);
    pod.metadata.namespace = events.first().map(|event| event.involved_object.namespace.clone()).unwrap_or_default();
    Subject::whole(&pod).evidence(Surroundings { events: Some(events), gaps, ..Surroundings::default() })
}

fn text(value: &str) -> Option<Text> {
    given(value).map(|value| Text::line(value).cut(512))
}

fn millis(seconds: u64) -> u64 {
    seconds.saturating_mul(1000)
}

impl Subject<'_> {
    /// The report from the pod's status and any Events, without a log.
    #[cfg(feature = "client")]
    pub(crate) fn report_without_log(&self, events: Option<&[Event]>, gaps: Vec<Gap>) -> Report {
        diagnose(&self.evidence(Surroundings { events, gaps, ..Surroundings::default() }))
    }

    pub(crate) fn evidence(&self, around: Surroundings<'_>) -> Evidence {
        let mut secrets = KnownSecrets::default();
        secrets_of(self.pod, &mut secrets);
        let mut evidence =
            Evidence { source: Source::Pod, subject: text(&self.title()), gaps: around.gaps, ..Evidence::default() };
        evidence.host.kubernetes = !self.pod.docker;
        let words = self
            .spec()
            .filter(|spec| !spec.command.is_empty())
            .into_iter()
            .flat_map(|spec| spec.command.iter().chain(&spec.args));
        evidence.command = CommandLine::new(words.map(|word| secrets.mask(&word.0)));

        let mut container = self.container(&secrets);
        let mut said = String::new();
        if let Some((container, run)) = container.as_mut().zip(self.last_run()) {
            let (note, rest) = message::split(&secrets.mask(&run.message), run.finished_at);
            let named_by_kernel = around.kill.is_some_and(|(_, is_this_run)| is_this_run);
            container.last_run = Some(ContainerRun {
                id: self.run_id().and_then(text),
                reason: reason(&run.reason, &rest),
                note,
                named_by_kernel,
                ago_ms: None,
            });
            set_ending(&mut evidence, run);
            // With these reasons the message is the runtime's, and not the program's.
            if !["StartError", "ContainerCannotRun", "ContainerStatusUnknown"].contains(&run.reason.as_str()) {
                said = rest;
            }
        } else if container.as_ref().is_some_and(|container| container.running) {
            evidence.ending = Ending::Running;
        }
        evidence.output = Output::from_container(around.log.as_deref(), &said, &secrets);

        let own = container.as_ref().and_then(|container| container.memory_limit.as_deref());
        let shared = &self.pod.spec.resources.limits;
        let limits = [own, shared.memory.given()]
            .map(|limit| limit.and_then(parse_quantity).filter(|bytes| *bytes >= 1.0).map(|bytes| bytes as u64));
        let depth = limits.iter().rposition(Option::is_some);
        evidence.cgroup = depth.map(|depth| {
            let level = |limit_bytes: &Option<u64>| CgroupLevel { limit_bytes: *limit_bytes, ..CgroupLevel::default() };
            MemoryCgroup { levels: limits[..=depth].iter().map(level).collect(), ..MemoryCgroup::default() }
        });
        evidence.cpu.limit_cores = self
            .limit(|limits| &limits.cpu)
            .or(shared.cpu.given())
            .and_then(parse_quantity)
            .filter(|cores| *cores > 0.0);
        if let Some((record, _)) = around.kill {
            evidence.add_kill(record.clone());
        }
        if self.last_run().is_some_and(|run| run.reason == "OOMKilled")
            && (self.spec().is_none() || self.pod.is_partial)
            && depth.is_none()
        {
            evidence.gaps.push(gap("spec", "The memory limit is in the pod's spec, which is not here."));
        }
        let events = around.events.map(|events| self.events(events, &secrets));
        let claims = volume_claims::unbound(self.pod, around.events.unwrap_or_default());
        evidence.pod = Some(Box::new(evidence::Pod { container, events, claims, ..self.pod_facts() }));
        evidence
    }

    fn title(&self) -> String {
        let metadata = &self.pod.metadata;
        let pod = given(&metadata.name).filter(|_| !self.pod.docker).map(|name| match metadata.namespace.as_str() {
            "" | "default" => format!("pod {name}"),
            namespace => format!("pod {namespace}/{name}"),
        });
        let kind = if self.is_init && !self.is_sidecar() { "init container" } else { "container" };
        let container = self
            .status
            .map(|status| given(&status.name).map_or_else(|| format!("the {kind}"), |name| format!("{kind} {name}")));
        match (container, pod) {
            (Some(container), Some(pod)) => format!("{container} of {pod}"),
            (container, pod) => container.or(pod).unwrap_or_else(|| "the pod".to_owned()),
        }
    }

    fn pod_facts(&self) -> evidence::Pod {
        let Pod { metadata, spec, status, .. } = self.pod;
        let ready =
            [true, false].into_iter().find(|holds| Condition::find(&status.conditions, "Ready", *holds).is_some());
        let is_gated = !spec.scheduling_gates.is_empty() || status.reason == "SchedulingGated";
        evidence::Pod {
            name: text(&metadata.name),
            namespace: text(&metadata.namespace),
            uid: text(&metadata.uid),
            node: text(&spec.node_name),
            phase: text(&status.phase),
            ready: self.status.and_then(|status| status.ready).or(ready),
            deleting: metadata.deletion_timestamp.is_some(),
            ended_because: ended_because(self.pod).map(|(code, message)| reason(code, message)),
            unscheduled_because: match unscheduled(self.pod) {
                Some(condition) if !is_gated || !condition.reason.is_empty() => {
                    Some(reason(&condition.reason, &condition.message))
                }
                _ => is_gated.then(|| reason("SchedulingGated", "")),
            },
            deadline_ms: spec.active_deadline_seconds.map(millis),
            memory_limit: text(&spec.resources.limits.memory.0),
            qos_class: text(&status.qos_class),
            empty_dirs: (!self.pod.is_partial).then(|| spec.volumes.iter().filter_map(empty_dir).collect()),
            scheduling_gates: spec.scheduling_gates.iter().filter_map(|gate| text(&gate.name)).collect(),
            grace_ms: spec.termination_grace_period_seconds.map(millis),
            owner: spec::owner(self.pod).as_deref().and_then(text),
            sidecar: spec::sidecar(self.pod).and_then(text),
            ..evidence::Pod::default()
        }
    }

    /// A limit from the status, which is the one in force, or else from the spec.
    fn limit(&self, pick: impl Fn(&model::Amounts) -> &model::Scalar) -> Option<&str> {
        let wanted = self.spec().and_then(|spec| pick(&spec.resources.limits).given());
        // The status would show a mistyped 128m as the runtime rounded it.
        let mistyped = wanted.filter(|wanted| parse_quantity(wanted).is_some_and(|amount| amount < 1.0));
        // A container with no limit of its own is shown with its pod's.
        let is_own = |_: &&str| wanted.is_some() || pick(&self.pod.spec.resources.limits).given().is_none();
        mistyped.or_else(|| pick(&self.status?.resources.limits).given().filter(is_own)).or(wanted)
    }

    fn container(&self, secrets: &KnownSecrets) -> Option<evidence::Container> {
        let status = self.status?;
        let spec = self.spec();
        Some(evidence::Container {
            name: Text::line(&status.name),
            image: spec.and_then(|spec| text(&spec.image)).or_else(|| text(&status.image)),
            restarts: status.restart_count,
            running: status.state.running.is_some(),
            always_restarts: self.always_restarts(),
            waiting: self.waiting().map(|waiting| reason(&waiting.reason, &secrets.mask(&waiting.message))),
            last_run: None,
            earlier_reason: self.earlier_run().and_then(|run| text(&run.reason)),
            memory_limit: self.limit(|limits| &limits.memory).and_then(text),
            memory_request: text(&status.resources.requests.memory.0)
                .or_else(|| text(&spec?.resources.requests.memory.0)),
            resources_seen: spec.is_some() && !self.pod.is_partial,
            probes: spec.map(|spec| self.probes(spec)).unwrap_or_default(),
            settings: spec.map(settings).unwrap_or_default(),
        })
    }

    fn probes(&self, spec: &model::Container) -> Vec<Probe> {
        let probes = [(ProbeKind::Startup, &spec.startup_probe), (ProbeKind::Liveness, &spec.liveness_probe)];
        let probes = probes.into_iter().filter_map(|(kind, probe)| Some((kind, probe.as_ref()?)));
        let with_defaults = |(kind, probe): (ProbeKind, &model::Probe)| Probe {
            kind,
            delay_ms: millis(probe.initial_delay_seconds),
            period_ms: millis(probe.period_seconds.unwrap_or(10)),
            timeout_ms: millis(probe.timeout_seconds.unwrap_or(1)),
            failures: probe.failure_threshold.unwrap_or(3),
            grace_ms: probe
                .termination_grace_period_seconds
                .or(self.pod.spec.termination_grace_period_seconds)
                .map(millis),
        };
        probes.map(with_defaults).collect()
    }
}

fn empty_dir(volume: &model::Volume) -> Option<EmptyDir> {
    Some(EmptyDir { name: text(&volume.name)?, in_memory: volume.empty_dir.as_ref()?.medium == "Memory" })
}

fn set_ending(evidence: &mut Evidence, run: &Terminated) {
    // For a container that it lost or never started, the kubelet makes an exit code up.
    let is_made_up =
        ["ContainerStatusUnknown", "Unknown", "StartError", "ContainerCannotRun"].contains(&run.reason.as_str());
    evidence.exit_signal = run.signal.filter(|signal| *signal > 0);
    evidence.exit_code = run.exit_code.filter(|_| !is_made_up && evidence.exit_signal.is_none());
    evidence.ending = if is_made_up { Ending::Failed } else { Ending::Ended };
    evidence.observed_at = run.finished_at.0.map(|time| format!("{time:.0}").into());
    let lived =
        run.finished_at.0.zip(run.started_at.0).map(|(finished, started)| finished.duration_since(started).as_millis());
    evidence.elapsed_ms = lived.and_then(|lived| lived.try_into().ok());
}

fn settings(spec: &model::Container) -> Settings {
    let [command, args] =
        [&spec.command, &spec.args].map(|words| words.iter().map(|word| word.0.as_str()).collect::<Vec<_>>());
    Settings::of_container(&command, &args, |name| {
        spec.env.iter().rev().find(|variable| variable.name == name).map(|variable| variable.value.0.as_str())
    })
}
