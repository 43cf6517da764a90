//! Advice that the user of a cluster can follow, refused pulls, and rollouts that failed.

use crate::evidence::{Container, ContainerRun, Ending, Evidence, Output, Pod, Reason, Rollout, Source};
use crate::text::KnownSecrets;
use crate::{Report, cannot_heal, diagnose};

fn reason(code: &str, message: &str) -> Reason {
    Reason { code: code.into(), message: message.into() }
}

fn of_container(name: &str, container: Container) -> Evidence {
    let pod = Pod {
        name: Some(name.into()),
        namespace: Some("shop".into()),
        node: Some("node-1".into()),
        phase: Some("Running".into()),
        owner: Some("deployment/web".into()),
        container: Some(Container { name: "app".into(), ..container }),
        ..Pod::default()
    };
    let mut evidence = Evidence { source: Source::Pod, pod: Some(Box::new(pod)), ..Evidence::default() };
    evidence.host.kubernetes = true;
    evidence
}

fn ended(name: &str, why: &str, exit_code: i32, log: Option<&str>) -> Report {
    let last_run = Some(ContainerRun { reason: reason(why, ""), ..ContainerRun::default() });
    diagnose(&Evidence {
        ending: Ending::Ended,
        exit_code: Some(exit_code),
        output: Output::from_container(log, "", &KnownSecrets::default()),
        ..of_container(name, Container { last_run, ..Container::default() })
    })
}

fn advice(report: &Report) -> String {
    report.advice().iter().map(|advice| advice.summary()).collect::<Vec<_>>().join(" ")
}

#[test]
fn whatever_a_container_ends_with_its_advice_needs_neither_the_node_nor_a_new_image() {
    let by_log = crate::signs::examples().map(|line| ended("web-0", "Error", 1, Some(line)));
    let by_code = (0..=160).map(|code| ended("web-0", "Error", code, None));
    let by_reason = ["OOMKilled", "StartError", "ContainerStatusUnknown"].map(|why| ended("web-0", why, 137, None));
    let mut with_sidecar = 0;
    for report in by_log.chain(by_code).chain(by_reason) {
        let said = advice(&report);
        let offers_sidecar = said.contains("`kubectl get deployment/web -n shop -o yaml | whykilled inject --image ");
        with_sidecar += usize::from(offers_sidecar);
        assert!(offers_sidecar || !(said.contains("dmesg") || said.contains("whykilled run")), "{report}");
        assert!(
            !["{pod}", "{-n}", "{-c}", "{node}", "{sidecar}", "`kubectl logs`"]
                .iter()
                .any(|blank| said.contains(blank)),
            "{report}"
        );
        assert!(!said.contains("pod NAME") && !said.contains("NODE`"), "{report}");
    }
    assert!(with_sidecar > 10, "{with_sidecar}");
}

#[test]
fn a_name_that_a_shell_would_act_on_stays_out_of_commands() {
    assert!(advice(&ended("web-0", "Error", 1, None)).contains("`kubectl logs web-0 -n shop -c app`"));
    assert!(advice(&ended("a;reboot", "Error", 1, None)).contains("`kubectl logs NAME -n shop -c app`"));
}

#[test]
fn only_an_image_that_the_registry_does_not_have_is_hopeless() {
    for (message, is_hopeless) in [
        (
            "pull access denied, repository does not exist or may require authorization: server message: insufficient_scope",
            false,
        ),
        ("pull access denied for app, repository does not exist or may require 'docker login'", false),
        (
            "rpc error: code = NotFound desc = failed to resolve: unexpected status from HEAD request: 401 Unauthorized",
            false,
        ),
        ("failed to resolve reference \"app:1\": unexpected status code [manifests 1]: 403 Forbidden", false),
        ("unexpected status code: 429 Too Many Requests - Server message: toomanyrequests", false),
        ("failed to resolve reference \"app:1\": registry.example.com/app:1: not found", true),
        ("reading manifest 1 in registry.example.com/app: name unknown: repository name not known to registry", true),
    ] {
        let waiting = Some(reason("ErrImagePull", message));
        assert_eq!(
            cannot_heal(&of_container("web-0", Container { waiting, ..Container::default() })),
            is_hopeless,
            "{message}"
        );
    }
}

#[test]
fn a_rollout_that_failed_is_told_in_its_own_words() {
    let failed = |subject: &str, code: &str, message: &str| {
        let rollout =
            Rollout { failure: Some(reason(code, message)), namespace: Some("shop".into()), ..Rollout::default() };
        diagnose(&Evidence { subject: Some(subject.into()), rollout: Some(rollout), ..Evidence::default() })
    };
    for code in ["PodFailurePolicy", "FailedIndexes", "MaxFailedIndexesExceeded"] {
        let report = failed("job/migrate", code, "Job has failed indexes");
        assert_eq!(report.summary(), "job/migrate failed: Job has failed indexes");
        assert!(advice(&report).contains("`kubectl whykilled pods -n shop -l job-name=migrate`"), "{report}");
    }
    for code in ["ReconcileError", "ProgressDeadlineExceeded", "FailedCreate"] {
        let report = failed("bucket/assets", code, "the name is taken");
        assert_eq!(report.summary(), "bucket/assets failed: the name is taken");
        assert!(
            advice(&report).contains("`kubectl describe bucket/assets -n shop`") && !report.to_string().contains("pod")
        );
    }
    assert!(advice(&failed("deployment/web", "FailedCreate", "exceeded quota: compute")).contains("quota -n shop`"));
}
