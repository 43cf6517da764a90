//! Whether the kubelet starts a container again: its own rules, then its own policy, then the pod's.

use super::Subject;
use crate::model::{RestartRule, given};

impl RestartRule {
    fn matches(&self, exit_code: i32) -> bool {
        let is_listed = self.exit_codes.values.contains(&exit_code);
        match self.exit_codes.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            _ => false,
        }
    }
}

impl Subject<'_> {
    /// Whether the kubelet starts this container again after its last run. False if it has not ended.
    #[cfg(any(feature = "client", test))]
    pub(crate) fn will_restart(&self) -> bool {
        self.last_run().is_some_and(|run| self.restarts_after(run.exit_code.unwrap_or(1)))
    }

    /// Whether it is restarted even after exit 0.
    pub(super) fn always_restarts(&self) -> bool {
        self.restarts_after(0)
    }

    fn restarts_after(&self, exit_code: i32) -> bool {
        let is_over = self.pod.metadata.deletion_timestamp.is_some()
            || ["Succeeded", "Failed"].contains(&self.pod.status.phase.as_str());
        let has_done_its_part = self.is_init && !self.is_sidecar() && exit_code == 0;
        if is_over || self.pod.docker || has_done_its_part {
            return false;
        }
        let rules = self.spec().map_or(&[][..], |spec| &spec.restart_policy_rules);
        // The actions are Restart and RestartAllContainers.
        if rules.iter().find(|rule| rule.matches(exit_code)).is_some_and(|rule| rule.action.starts_with("Restart")) {
            return true;
        }
        match self.spec().and_then(|spec| given(&spec.restart_policy)).unwrap_or(&self.pod.spec.restart_policy) {
            "Always" => true,
            "OnFailure" => exit_code != 0,
            // Without the spec, a restart that has happened shows it.
            "" => self
                .status
                .is_some_and(|status| status.state.terminated.is_none() && status.last_state.terminated.is_some()),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::collect::Subject;
    use crate::model::{self, Pod};
    use serde_json::{Value, json};

    /// Whether a container with this spec is restarted, and in trouble, after this exit code.
    fn judge(pod_policy: &str, mut container: Value, exit_code: i32) -> (bool, bool) {
        container["name"] = "app".into();
        let pod: Pod = model::read(json!({
            "spec": {"restartPolicy": pod_policy, "containers": [container]},
            "status": {"phase": "Running",
                "containerStatuses": [{"name": "app", "state": {"terminated": {"exitCode": exit_code}}}]},
        }))
        .unwrap();
        let subject = Subject { pod: &pod, status: pod.status.container_statuses.first(), is_init: false };
        (subject.will_restart(), subject.is_troubled())
    }

    #[test]
    fn a_containers_own_policy_overrides_the_pods() {
        assert_eq!(judge("Always", json!({}), 0), (true, true));
        assert_eq!(judge("OnFailure", json!({}), 0), (false, false));
        assert_eq!(judge("Never", json!({}), 1), (false, true));
        assert_eq!(judge("Always", json!({"restartPolicy": "Never"}), 0), (false, false));
        assert_eq!(judge("Always", json!({"restartPolicy": "Never"}), 1), (false, true));
        assert_eq!(judge("Never", json!({"restartPolicy": "OnFailure"}), 1), (true, true));
        assert_eq!(judge("Never", json!({"restartPolicy": "Always"}), 0), (true, true));
    }

    #[test]
    fn a_rule_overrides_both_policies() {
        let rule = |operator: &str| {
            json!({"restartPolicy": "Never",
                "restartPolicyRules": [{"action": "Restart", "exitCodes": {"operator": operator, "values": [0, 42]}}]})
        };
        assert_eq!(judge("Never", rule("In"), 42), (true, true));
        assert_eq!(judge("Always", rule("In"), 1), (false, true));
        assert_eq!(judge("Never", rule("NotIn"), 1), (true, true));
        assert_eq!(judge("Always", rule("NotIn"), 0), (false, false));
    }
}
