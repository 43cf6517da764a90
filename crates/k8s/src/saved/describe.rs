//! `kubectl describe pod`, or any part of it, read back into a pod and its Events.
//!
//! A line is placed by its key. Indentation only tells a list's entries from what follows the list.

use super::described_fields::{amount, container_field, controller, label, state_field};
use super::event_rows::listed_event;
use super::outline::{self, CONTAINER_FIELDS, POD_FIELDS, SECTIONS, STATE_FIELDS, STATES, is_name, is_title, split};
use crate::model::{
    Condition, Container, ContainerStatus, EmptyDir, Event, Moment, Owner, Pod, Scalar, State, Terminated, Variable,
    Volume, is_eviction, owner_of_reason,
};

/// A termination message has at most 4 KiB, so more lines than this are something else.
const MAX_MESSAGE_BYTES: usize = 8192;
const MAX_LINES: usize = 20_000;
/// How far kubectl indents a container's fields.
const FIELD_INDENT: usize = 4;
/// Fields whose entries are the user's own words, which may look like any other field.
const FREE_LISTS: &[&str] = &["Labels", "Annotations", "Command", "Args", "Environment"];

/// A streaming parser of one described pod.
#[derive(Default)]
pub struct Description {
    pod: Pod,
    events: Vec<Event>,
    lines: usize,
    /// The least indentation so far.
    margin: Option<usize>,
    /// The field of the pod whose lines are being read.
    section: &'static str,
    /// The latest field, of the pod or of a container, and its indentation.
    field: (&'static str, usize),
    /// The fields of the present container, and of its present state. One that comes again begins the next.
    container_fields: Vec<&'static str>,
    state_fields: Vec<&'static str>,
    /// While the lines are those of a termination message, which kubectl may not indent at all: its own indentation.
    message_indent: Option<usize>,
    /// Whether it names a node or a state, as only a pod's description does.
    is_pod: bool,
    /// Whether it has every part that could hold a limit or a volume.
    is_whole: bool,
    has_ellipsis: bool,
    /// Whether its first line had a frame, a bullet or a number. Otherwise these are a line's own.
    is_decorated: bool,
}

fn known(fields: &[&'static str], key: &str) -> Option<&'static str> {
    fields.iter().copied().find(|field| *field == key)
}

impl Description {
    /// Starts one, if this can be the first line of a description or of a pasted part.
    pub fn begin(line: &str) -> Option<Description> {
        let bare = outline::undecorated(line);
        outline::can_begin(bare).then(|| {
            let mut description = Description { is_decorated: bare.len() < line.len(), ..Description::default() };
            description.push(line);
            description
        })
    }

    /// Takes the next line. False means that the description ended before it.
    pub fn push(&mut self, line: &str) -> bool {
        let line = if self.is_decorated { outline::undecorated(line) } else { line };
        self.lines += 1;
        self.lines <= MAX_LINES
            && (self.continue_message(line)
                || outline::unfold(line).into_iter().all(|line| self.continue_message(line) || self.place(line)))
    }

    fn place(&mut self, line: &str) -> bool {
        let (indent, key, value) = split(line);
        if outline::is_ellipsis(line) {
            self.has_ellipsis |= !line.trim().is_empty() && self.section != "Events";
            return true;
        }
        let margin = *self.margin.insert(self.margin.map_or(indent, |margin| margin.min(indent)));
        let is_state = ["State", "Last State"].contains(&key) && STATES.contains(&value);
        if self.section == "Labels" {
            label(&mut self.pod.metadata, line);
        }
        if FREE_LISTS.contains(&self.field.0) && indent > self.field.1 && !is_state {
            return self.list_entry(line) || !self.in_container() || self.container_line(line, true);
        }
        if self.event_line(line) {
            return true;
        }
        let section = self.section;
        match section {
            // Events come last. What is indented under them is the rest of a message.
            "Events" => indent > margin && !is_state && self.continue_event(line),
            _ if key == "Name" && self.lines > 1 && (self.section != "Volumes" || indent < self.field.1) => {
                self.section == "Volumes" || (indent > margin && self.pod.containers().next().is_none())
            }
            _ if SECTIONS.contains(&key) => self.pod_field(line),
            "Volumes" if !is_state => self.volume_line(line),
            "Resources" if self.pod_resources(key, value) => true,
            _ if self.in_container() => self.container_line(line, indent > margin),
            _ if self.begins_container(key, value) => {
                self.section = "Containers";
                self.container_line(line, false)
            }
            _ if POD_FIELDS.contains(&key) && !SECTIONS.contains(&self.section) => self.pod_field(line),
            _ => self.other_line(line, indent > margin),
        }
    }

    fn in_container(&self) -> bool {
        self.section.ends_with("Containers")
    }

    /// Whether a line among the pod's own fields shows that the lines before a container's were left out.
    fn begins_container(&self, key: &str, value: &str) -> bool {
        match key {
            "Reason" => owner_of_reason(value).is_some_and(|owner| owner != Owner::Pod),
            "State" | "Last State" => STATES.contains(&value),
            _ => key == "Exit Code" || CONTAINER_FIELDS.contains(&key),
        }
    }

    fn continue_event(&mut self, line: &str) -> bool {
        if let Some(event) = self.events.last_mut().filter(|event| event.message.len() < MAX_MESSAGE_BYTES) {
            event.message += &format!(" {}", line.trim());
        }
        true
    }

    fn event_line(&mut self, line: &str) -> bool {
        // The pod's own message may be wrapped so that a line of it reads as an Event's.
        let event = listed_event(line).filter(|event| !event.kind.is_empty() || self.section == "Events");
        let event = event.filter(|event| event.involved_object.name.is_empty());
        let is_event = event.is_some() || outline::is_event_heading(line);
        if is_event {
            (self.section, self.field) = ("Events", ("Events", 0));
            self.events.extend(event);
        }
        is_event
    }

    fn pod_field(&mut self, line: &str) -> bool {
        let (indent, key, value) = split(line);
        let Some(key) = known(SECTIONS, key).or(known(POD_FIELDS, key)) else { return false };
        (self.section, self.field) = (key, (key, indent));
        self.container_fields.clear();
        let Pod { metadata, spec, status, .. } = &mut self.pod;
        match key {
            "Name" => metadata.name = value.to_owned(),
            "Namespace" => metadata.namespace = value.to_owned(),
            "Node" => {
                self.is_pod |= !metadata.namespace.is_empty();
                spec.node_name =
                    value.split('/').next().filter(|name| *name != "<none>").unwrap_or_default().to_owned();
            }
            "Labels" => label(metadata, value),
            "Controlled By" => metadata.owner_references.extend(controller(value)),
            "Start Time" => status.start_time = Moment::parse(value),
            "Status" if value.starts_with("Terminating") => metadata.deletion_timestamp = Some(String::new()),
            "Status" => status.phase = value.to_owned(),
            "Reason" => status.reason = value.to_owned(),
            "Message" => status.message = value.to_owned(),
            "Termination Grace Period" => {
                spec.termination_grace_period_seconds = value.trim_end_matches('s').parse().ok()
            }
            "QoS Class" => {
                status.qos_class = value.to_owned();
                self.is_whole = !metadata.name.is_empty() && !self.has_ellipsis;
            }
            _ => {}
        }
        true
    }

    fn pod_resources(&mut self, key: &str, value: &str) -> bool {
        let resources = &mut self.pod.spec.resources;
        match (known(&["Limits", "Requests"], key), self.field.0) {
            (Some(field), _) => self.field.0 = field,
            _ if is_title(key) || key.is_empty() => return false,
            (None, "Limits") => amount(&mut resources.limits, key, value),
            (None, _) => amount(&mut resources.requests, key, value),
        }
        true
    }

    fn volume_line(&mut self, line: &str) -> bool {
        let (indent, key, value) = split(line);
        let volumes = &mut self.pod.spec.volumes;
        match (key, volumes.last_mut()) {
            _ if is_name(key, value) => volumes.push(Volume { name: key.to_owned(), ..Volume::default() }),
            ("Type", Some(volume)) if value.starts_with("EmptyDir") => volume.empty_dir = Some(EmptyDir::default()),
            ("Medium", Some(Volume { empty_dir: Some(empty_dir), .. })) => empty_dir.medium = value.to_owned(),
            _ => return is_title(key) || indent > self.field.1,
        }
        true
    }

    /// A line outside the containers that is no field of a pod.
    fn other_line(&mut self, line: &str, is_indented: bool) -> bool {
        let (_, key, _) = split(line);
        match (self.section, &line.split_whitespace().take(3).collect::<Vec<_>>()[..]) {
            ("Conditions" | "Readiness Gates", ["Type", "Status"]) => {}
            ("Conditions" | "Readiness Gates", [kind, status @ ("True" | "False" | "<none>")]) => {
                let (kind, status) = ((*kind).to_owned(), Scalar((*status).to_owned()));
                self.pod.status.conditions.push(Condition { kind, status, ..Condition::default() });
            }
            ("Message", _) if is_indented || line.contains(" was using ") => {
                self.pod.status.message += &format!(" {}", line.trim());
            }
            ("Labels" | "Annotations", _) => {}
            ("Node-Selectors" | "Tolerations", [first, ..]) if first.contains(['=', ':']) => {}
            // Other kinds have other fields, and their Events are worth reading.
            _ => return is_indented || (is_title(key) && !self.pod.metadata.name.is_empty()),
        }
        true
    }

    fn lists(&mut self) -> (&mut Vec<Container>, &mut Vec<ContainerStatus>) {
        let Pod { spec, status, .. } = &mut self.pod;
        match self.section {
            "Init Containers" => (&mut spec.init_containers, &mut status.init_container_statuses),
            _ => (&mut spec.containers, &mut status.container_statuses),
        }
    }

    fn container(&mut self) -> Option<(&mut Container, &mut ContainerStatus)> {
        let (containers, statuses) = self.lists();
        containers.last_mut().zip(statuses.last_mut())
    }

    fn state(&mut self) -> Option<&mut State> {
        let is_last = self.field.0 == "Last State";
        self.container().map(|(_, status)| if is_last { &mut status.last_state } else { &mut status.state })
    }

    fn add_container(&mut self, name: &str) {
        let (containers, statuses) = self.lists();
        containers.push(Container { name: name.to_owned(), ..Container::default() });
        statuses.push(ContainerStatus { name: name.to_owned(), ..ContainerStatus::default() });
        (self.field, self.container_fields) = (("", 0), vec![""]);
    }

    fn container_line(&mut self, line: &str, is_indented: bool) -> bool {
        let (indent, key, value) = split(line);
        if self.section == "Ephemeral Containers" {
            // A debugging session's end is no failure of the pod.
            return is_indented || is_title(key) || is_name(key, value);
        }
        if let Some(field) = known(CONTAINER_FIELDS, key) {
            self.is_pod |= key.ends_with("State") && STATES.contains(&value);
            self.begin_field(field, indent, value);
        } else if let Some(field) = known(STATE_FIELDS, key) {
            return self.state_line(field, indent, value) || is_indented;
        } else if is_name(key, value) && (indent < self.field.1 || !FREE_LISTS.contains(&self.field.0)) {
            self.add_container(key);
        } else {
            return self.list_entry(line) || is_indented;
        }
        true
    }

    fn begin_field(&mut self, field: &'static str, indent: usize, value: &str) {
        if self.container_fields.is_empty() || self.container_fields.contains(&field) {
            self.add_container("");
        }
        self.container_fields.push(field);
        self.state_fields.clear();
        self.field = (field, indent);
        self.container().into_iter().for_each(|(container, status)| container_field(container, status, field, value));
    }

    /// Takes a field of a state. Where the `State` line is missing, the field shows which state it was.
    fn state_line(&mut self, field: &'static str, indent: usize, value: &str) -> bool {
        let owner = match field {
            "Reason" => owner_of_reason(value),
            "Exit Code" => value.parse::<i32>().is_ok().then_some(Owner::Terminated),
            _ => None,
        };
        let in_state = self.field.0.ends_with("State") && !self.state_fields.contains(&field);
        let has_ended = in_state && self.state().is_some_and(|state| state.terminated.is_some());
        match owner {
            Some(Owner::Waiting) if !in_state => self.begin_field("State", indent, "Waiting"),
            Some(Owner::Terminated) if !has_ended => {
                let has_state = self.container_fields.contains(&"State");
                self.begin_field(if has_state { "Last State" } else { "State" }, indent, "Terminated");
            }
            // Other platforms print an exit code and a reason too.
            None if field == "Reason" && !self.is_pod => return false,
            _ if !in_state => return false,
            _ => {}
        }
        self.state_fields.push(field);
        let begins_message = self.state().is_some_and(|state| state_field(state, field, value));
        self.message_indent = begins_message.then_some(indent);
        true
    }

    /// Takes a line under one of a container's lists, if it can be an entry of that.
    fn list_entry(&mut self, line: &str) -> bool {
        let ((field, field_indent), (indent, key, value)) = (self.field, split(line));
        // The first line of a paste often loses its indentation, and the next field then seems to be under it.
        let is_field = CONTAINER_FIELDS.contains(&key) && field_indent == 0 && indent == FIELD_INDENT;
        let Some((container, _)) = self.in_container().then(|| self.container()).flatten().filter(|_| !is_field) else {
            return false;
        };
        let is_pair = !key.is_empty() && !key.contains(' ');
        match field {
            "Command" => container.command.push(Scalar(line.trim().to_owned())),
            "Args" => container.args.push(Scalar(line.trim().to_owned())),
            "Limits" if is_pair => amount(&mut container.resources.limits, key, value),
            "Requests" if is_pair => amount(&mut container.resources.requests, key, value),
            "Environment" if is_pair && value.starts_with('<') => {}
            "Environment"
                if is_pair && (indent > field_indent || !key.contains(char::is_lowercase) || key.contains('.')) =>
            {
                container.env.push(Variable { name: key.to_owned(), value: Scalar(value.to_owned()) });
            }
            "Environment" if indent > field_indent => {
                container.env.last_mut().into_iter().for_each(|last| last.value.0 += &format!("\n{}", line.trim()));
            }
            "Environment Variables from" => return key.ends_with("Optional"),
            "Mounts" => return line.trim_start().starts_with('/'),
            _ => return false,
        }
        true
    }

    /// Adds the line to the termination message, if that has not ended.
    fn continue_message(&mut self, line: &str) -> bool {
        let Some(own_indent) = self.message_indent.take() else { return false };
        // Only what the pasting added comes off, since the rest of the indentation is the message's own.
        let pasted_indent = self.field.1.saturating_sub(FIELD_INDENT);
        let (indent, key, value) = split(line);
        let Some(Terminated { message, exit_code, .. }) = self.state().and_then(|state| state.terminated.as_mut())
        else {
            return false;
        };
        let has_ended = key == "Exit Code" && (indent > 0 || own_indent == 0) && value.parse::<i32>().is_ok();
        if has_ended || exit_code.is_some() || message.len() >= MAX_MESSAGE_BYTES {
            return false;
        }
        *message += &format!("\n{}", line.get(indent.min(pasted_indent)..).unwrap_or(line).trim_end());
        self.message_indent = Some(own_indent);
        true
    }

    /// Whether what was read can only be of a pod. A lone `Reason: Error` or `Exit Code: 1` may be anyone's.
    fn shows_pod(&self) -> bool {
        let Pod { metadata, status, .. } = &self.pod;
        let has_phase = !status.phase.is_empty() || metadata.deletion_timestamp.is_some();
        let is_telling = |state: &State| {
            let ended = |run: &Terminated| match run.reason.as_str() {
                "" => run.finished_at.0.is_some(),
                reason => run.exit_code.is_some() || (reason == "OOMKilled" && self.container_fields.len() > 2),
            };
            state.waiting.is_some() || state.terminated.as_ref().is_some_and(ended)
        };
        let is_removed = match status.reason.as_str() {
            "" => false,
            "DeadlineExceeded" | "Terminated" | "Shutdown" => status.message.contains("node"),
            reason => owner_of_reason(reason) == Some(Owner::Pod) && (has_phase || !status.message.is_empty()),
        };
        self.is_pod
            || is_removed
            || (has_phase && self.pod.containers().next().is_some())
            || status.conditions.iter().any(|condition| condition.kind == "PodScheduled")
            || self.pod.statuses().any(|(status, _)| is_telling(&status.state) || is_telling(&status.last_state))
    }

    /// The pod, unless this described something else; the Events; and whether it was cut short.
    pub(super) fn finish(mut self) -> (Option<Pod>, Vec<Event>, bool) {
        if self.pod.status.reason.is_empty() && is_eviction(&self.pod.status.message) {
            "Evicted".clone_into(&mut self.pod.status.reason);
        }
        let is_pod = self.shows_pod();
        for about in self.events.iter_mut().map(|event| &mut event.involved_object) {
            about.name.clone_from(&self.pod.metadata.name);
            about.namespace.clone_from(&self.pod.metadata.namespace);
            if is_pod && about.kind.is_empty() {
                "Pod".clone_into(&mut about.kind);
            }
        }
        if !is_pod {
            return (None, self.events, false);
        }
        // The UID is not printed, but the kubelet quotes it as name_namespace(uid).
        let quoted = format!("{}_{}(", self.pod.metadata.name, self.pod.metadata.namespace);
        let uid = self.events.iter().find_map(|event| event.message.split_once(&quoted)?.1.split_once(')'));
        self.pod.metadata.uid = uid.map(|(uid, _)| uid.to_owned()).unwrap_or_default();
        self.pod.is_partial = !self.is_whole;
        let is_cut = !self.pod.metadata.name.is_empty() && self.section != "Events";
        (Some(self.pod), self.events, is_cut)
    }
}
