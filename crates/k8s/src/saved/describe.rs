//! `kubectl describe pod`, or any part of it, read back into a pod and its Events.

use super::outline;
use crate::model::{
    Amounts, Condition, Container, ContainerStatus, Event, Moment, Pod, Probe, Reference, Running, Scalar, State,
    Terminated, Variable, Waiting,
};

/// A termination message has at most 4 KiB, so more lines than this are something else.
const MAX_MESSAGE_BYTES: usize = 8192;
const MAX_LINES: usize = 20_000;
const CONTAINER_FIELDS: &[&str] = &["Container ID", "State", "Last State"];
const SECTIONS: &[&str] = &["Containers", "Init Containers", "Events"];

/// A streaming parser of one described pod.
#[derive(Default)]
pub struct Description {
    pod: Pod,
    events: Vec<Event>,
    /// The indentation of the pod's own fields. A part from the middle of a container has none.
    margin: Option<usize>,
    section: String,
    lines: usize,
    /// The indentation of the current container's fields, and the field whose lines are being read.
    field: (usize, String),
    /// Whether the lines are those of a message, which kubectl may not indent at all.
    in_message: bool,
    /// Whether it has lost its indentation, as text does in a comment with no code fence.
    is_flat: bool,
    /// Whether it names a node, as only a pod's description does.
    has_node: bool,
}

fn split(line: &str) -> (usize, &str, &str) {
    let text = line.trim_start();
    let (key, value) = text.split_once(':').unwrap_or(("", text));
    (line.len() - text.len(), key, value.trim())
}

fn is_title(key: &str) -> bool {
    key.starts_with(|first: char| first.is_ascii_uppercase())
        && key.bytes().all(|byte| byte.is_ascii_alphabetic() || b" -".contains(&byte))
}

/// Whether this can be the line that names a container.
pub(super) fn is_name(key: &str, value: &str) -> bool {
    value.is_empty() && key.starts_with(|first: char| first.is_ascii_lowercase() || first.is_ascii_digit())
}

impl Description {
    /// Starts one, if this can be the first line of a description or of a pasted part.
    pub fn begin(line: &str) -> Option<Description> {
        // Every line of a log comes here, and its first letters rule nearly all of them out.
        if !matches!(
            line.trim_ascii_start().as_bytes().first_chunk()?,
            b"Name" | b"Cont" | b"Init" | b"Even" | b"Stat" | b"Last"
        ) {
            return None;
        }
        let (indent, key, value) = split(line);
        let is_state = || ["Waiting", "Running", "Terminated"].contains(&value) || value.contains("://");
        let mut description = match key {
            "Name" if !value.is_empty() && !value.contains(' ') => {
                Description { margin: Some(indent), ..Description::default() }
            }
            _ if SECTIONS.contains(&key) && value.is_empty() => {
                Description { margin: Some(indent), ..Description::default() }
            }
            _ if CONTAINER_FIELDS.contains(&key) && is_state() => {
                let mut description = Description { section: "Containers".to_owned(), ..Description::default() };
                description.add_container("");
                description
            }
            _ => return None,
        };
        description.push(line);
        Some(description)
    }

    /// Takes the next line. False means that the description ended before it.
    pub fn push(&mut self, line: &str) -> bool {
        self.lines += 1;
        if self.lines > MAX_LINES {
            return false;
        }
        if self.continue_message(line) || line.trim().is_empty() {
            return true;
        }
        if !self.is_flat && self.shows_lost_indentation(line) {
            (self.is_flat, self.margin) = (true, self.margin.map(|_| 0));
            self.field.0 = outline::CONTAINER_FIELD;
        }
        if self.is_flat {
            let (_, key, value) = split(line);
            let Some(indent) = outline::indent(&self.section, &self.field.1, key, value) else { return false };
            return self.push_indented(&format!("{:indent$}{}", "", line.trim_start()));
        }
        self.push_indented(line)
    }

    /// Whether a line that belongs under the one before it stands level with it.
    fn shows_lost_indentation(&self, line: &str) -> bool {
        let (indent, key, value) = split(line);
        match self.section.as_str() {
            "Containers" | "Init Containers" if self.margin.is_none() => {
                indent <= self.field.0 && self.field.1.ends_with("State") && ["Reason", "Started"].contains(&key)
            }
            _ if self.margin != Some(indent) => false,
            "Containers" | "Init Containers" => self.pod.containers().next().is_none() && is_name(key, value),
            "Labels" | "Annotations" => !is_title(key),
            "IPs" => key == "IP",
            "Events" => value.starts_with("Type ") && value.ends_with(" Message"),
            _ => false,
        }
    }

    fn push_indented(&mut self, line: &str) -> bool {
        let (indent, key, value) = split(line);
        let is_title = is_title(key);
        let is_pod_field = match self.margin {
            Some(margin) => indent <= margin,
            None => SECTIONS.contains(&key) || key == "Conditions" || (indent == 0 && !is_title),
        };
        if is_pod_field {
            // Events come last, and a second name is the next object's.
            if !is_title || self.section == "Events" || (key == "Name" && self.lines > 1) {
                return false;
            }
            self.margin = Some(indent);
            self.pod_field(key, value);
            return true;
        }
        match self.section.as_str() {
            "Containers" | "Init Containers" => self.container_line(line),
            "Conditions" => self.condition(line),
            "Events" => self.events.extend(event_row(line, &self.pod)),
            "Message" => self.pod.status.message += &format!(" {}", line.trim()),
            _ => {}
        }
        true
    }

    /// The pod, unless this described something else; its Events; and whether it was cut short.
    pub(super) fn finish(mut self) -> (Option<Pod>, Vec<Event>, bool) {
        let has_state = self
            .pod
            .statuses()
            .any(|(status, _)| status.state != State::default() || status.last_state != State::default());
        let is_pod = has_state
            || self.has_node
            || (!self.pod.status.phase.is_empty() && self.pod.containers().next().is_some())
            || !self.pod.status.reason.is_empty();
        if !is_pod {
            // A Deployment's or a node's Events say nothing of a pod by that name.
            let events = if self.pod.metadata.name.is_empty() { self.events } else { Vec::new() };
            return (None, events, false);
        }
        // The UID is not printed, but the kubelet quotes it as name_namespace(uid).
        let quoted = format!("{}_{}(", self.pod.metadata.name, self.pod.metadata.namespace);
        let uid = self.events.iter().find_map(|event| event.message.split_once(&quoted)?.1.split_once(')'));
        self.pod.metadata.uid = uid.map(|(uid, _)| uid.to_owned()).unwrap_or_default();
        let is_cut = !self.pod.metadata.name.is_empty() && self.section != "Events";
        self.pod.is_partial = self.section != "Events";
        if is_cut && self.pod.status.conditions.is_empty() {
            super::doubt_health(&mut self.pod);
        }
        (Some(self.pod), self.events, is_cut)
    }

    fn pod_field(&mut self, key: &str, value: &str) {
        key.clone_into(&mut self.section);
        self.has_node |= key == "Node" && !self.pod.metadata.namespace.is_empty();
        let pod = &mut self.pod;
        match key {
            "Name" => pod.metadata.name = value.to_owned(),
            "Namespace" => pod.metadata.namespace = value.to_owned(),
            "Node" if value != "<none>" => pod.spec.node_name = value.split('/').next().unwrap_or_default().to_owned(),
            "Status" if value.starts_with("Terminating") => pod.metadata.deletion_timestamp = Some(String::new()),
            "Status" => pod.status.phase = value.to_owned(),
            "Reason" => pod.status.reason = value.to_owned(),
            "Message" => pod.status.message = value.to_owned(),
            "Termination Grace Period" => {
                pod.spec.termination_grace_period_seconds = value.trim_end_matches('s').parse().ok()
            }
            _ => {}
        }
    }

    fn condition(&mut self, line: &str) {
        if let [kind, status @ ("True" | "False")] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let condition =
                Condition { kind: kind.to_owned(), status: Scalar(status.to_owned()), ..Condition::default() };
            self.pod.status.conditions.push(condition);
        }
    }

    fn lists(&mut self) -> (&mut Vec<Container>, &mut Vec<ContainerStatus>) {
        let Pod { spec, status, .. } = &mut self.pod;
        match self.section.as_str() {
            "Init Containers" => (&mut spec.init_containers, &mut status.init_container_statuses),
            _ => (&mut spec.containers, &mut status.container_statuses),
        }
    }

    fn add_container(&mut self, name: &str) {
        let (containers, statuses) = self.lists();
        containers.push(Container { name: name.to_owned(), ..Container::default() });
        statuses.push(ContainerStatus { name: name.to_owned(), ..ContainerStatus::default() });
        self.field = (usize::MAX, String::new());
    }

    fn container_line(&mut self, line: &str) {
        let (indent, key, value) = split(line);
        if is_name(key, value) && indent < self.field.0 || self.lists().0.is_empty() {
            return self.add_container(key);
        }
        // The first line of a pasted part may have lost its indentation, so these count wherever they stand.
        let is_field = indent <= self.field.0 || ["State", "Last State", "Ready", "Restart Count"].contains(&key);
        if is_field {
            self.field = (indent, key.to_owned());
        }
        let field = self.field.1.clone();
        let (containers, statuses) = self.lists();
        let Some((container, status)) = containers.last_mut().zip(statuses.last_mut()) else { return };
        if is_field {
            return container_field(container, status, key, value);
        }
        let whole = || Scalar(line.trim().to_owned());
        match field.as_str() {
            "Command" => container.command.push(whole()),
            "Args" => container.args.push(whole()),
            "Limits" => amount(&mut container.resources.limits, key, value),
            "Requests" => amount(&mut container.resources.requests, key, value),
            "Environment" if !value.starts_with('<') => {
                container.env.push(Variable { name: key.to_owned(), value: Scalar(value.to_owned()) });
            }
            "State" => self.in_message = state_field(&mut status.state, key, value),
            "Last State" => self.in_message = state_field(&mut status.last_state, key, value),
            _ => {}
        }
    }

    /// Adds the line to the termination message, if that has not ended.
    fn continue_message(&mut self, line: &str) -> bool {
        if !self.in_message {
            return false;
        }
        let (is_last, is_flat) = (self.field.1 == "Last State", self.is_flat);
        // Only what the pasting added comes off, since the rest of the indentation is the message's own.
        let pasted_indent = self.field.0.saturating_sub(outline::CONTAINER_FIELD);
        let state =
            self.lists().1.last_mut().map(|status| if is_last { &mut status.last_state } else { &mut status.state });
        let message = state.and_then(|state| state.terminated.as_mut()).map(|terminated| &mut terminated.message);
        let (indent, key, value) = split(line);
        let has_ended = key == "Exit Code" && (indent > 0 || is_flat) && value.parse::<i32>().is_ok();
        match message.filter(|message| !has_ended && message.len() < MAX_MESSAGE_BYTES) {
            Some(message) => {
                *message += &format!("\n{}", line.get(indent.min(pasted_indent)..).unwrap_or(line).trim_end())
            }
            None => self.in_message = false,
        }
        self.in_message
    }
}

fn container_field(container: &mut Container, status: &mut ContainerStatus, key: &str, value: &str) {
    let state = || match value {
        "Waiting" => State { waiting: Some(Waiting::default()), ..State::default() },
        "Running" => State { running: Some(Running::default()), ..State::default() },
        "Terminated" => State { terminated: Some(Terminated::default()), ..State::default() },
        _ => State::default(),
    };
    match key {
        "Container ID" => status.container_id = value.to_owned(),
        "Image" => container.image = value.to_owned(),
        "State" => status.state = state(),
        "Last State" => status.last_state = state(),
        "Ready" => status.ready = Some(value == "True"),
        "Restart Count" => status.restart_count = value.parse().ok(),
        "Liveness" => container.liveness_probe = Some(probe(value)),
        "Startup" => container.startup_probe = Some(probe(value)),
        _ => {}
    }
}

/// Sets one field, and says whether it began a termination message.
fn state_field(state: &mut State, key: &str, value: &str) -> bool {
    match (state, key) {
        (State { waiting: Some(waiting), .. }, "Reason") => waiting.reason = value.to_owned(),
        (State { waiting: Some(waiting), .. }, "Message") => waiting.message = value.to_owned(),
        (State { running: Some(running), .. }, "Started") => running.started_at = Moment::parse(value),
        (State { terminated: Some(terminated), .. }, _) => {
            match key {
                "Reason" => terminated.reason = value.to_owned(),
                "Message" => terminated.message = value.to_owned(),
                "Exit Code" => terminated.exit_code = value.parse().ok(),
                "Signal" => terminated.signal = value.parse().ok(),
                "Started" => terminated.started_at = Moment::parse(value),
                "Finished" => terminated.finished_at = Moment::parse(value),
                _ => {}
            }
            return key == "Message";
        }
        _ => {}
    }
    false
}

fn amount(amounts: &mut Amounts, key: &str, value: &str) {
    match key {
        "cpu" => amounts.cpu = Scalar(value.to_owned()),
        "memory" => amounts.memory = Scalar(value.to_owned()),
        _ => {}
    }
}

/// Reads `http-get http://:80/ delay=5s timeout=1s period=10s #success=1 #failure=3`.
fn probe(text: &str) -> Probe {
    let figure =
        |name: &str| text.rsplit(' ').find_map(|word| word.strip_prefix(name)?.trim_end_matches('s').parse().ok());
    Probe {
        initial_delay_seconds: figure("delay=").unwrap_or(0),
        period_seconds: figure("period="),
        timeout_seconds: figure("timeout="),
        failure_threshold: figure("#failure="),
        termination_grace_period_seconds: None,
    }
}

fn next_word(text: &str) -> Option<(&str, &str)> {
    text.trim_start().split_once([' ', '\t'])
}

/// Reads `Warning  Unhealthy  2m (x3 over 5m)  kubelet  Liveness probe failed`.
fn event_row(line: &str, pod: &Pod) -> Option<Event> {
    let (kind, rest) = next_word(line).filter(|(kind, _)| ["Normal", "Warning"].contains(kind))?;
    let (reason, rest) = next_word(rest)?;
    let (_age, rest) = next_word(rest)?;
    let rest = if rest.trim_start().starts_with("(x") { rest.split_once(')')?.1 } else { rest };
    let (source, rest) = next_word(rest)?;
    // Old versions write the source as "kubelet, node-1".
    let rest = if source.ends_with(',') { next_word(rest)?.1 } else { rest };
    let object = Reference {
        name: pod.metadata.name.clone(),
        namespace: pod.metadata.namespace.clone(),
        ..Reference::default()
    };
    Some(event(object, kind, reason, rest))
}

/// Reads a row of `kubectl get events` or `kubectl events`: `2m  Warning  Unhealthy  pod/web  Liveness probe failed`.
pub(super) fn listed_event(line: &str) -> Option<Event> {
    let (head, rest) = line.split_once(" pod/").or_else(|| line.split_once(" Pod/"))?;
    let mut words = head.split_whitespace().rev();
    let (reason, kind) = (words.next()?, words.next().filter(|kind| ["Normal", "Warning"].contains(kind))?);
    let (name, message) = next_word(rest)?;
    Some(event(Reference { name: name.to_owned(), ..Reference::default() }, kind, reason, message))
}

fn event(mut object: Reference, kind: &str, reason: &str, message: &str) -> Event {
    let mut message = message.trim();
    // Newer versions put the container in front of the message.
    if let Some((path, rest)) = message.split_once("}: ").filter(|_| message.starts_with("spec.")) {
        object.field_path = format!("{path}}}");
        message = rest;
    }
    object.kind = "Pod".to_owned();
    Event {
        involved_object: object,
        kind: kind.to_owned(),
        reason: reason.to_owned(),
        message: message.to_owned(),
        ..Event::default()
    }
}
