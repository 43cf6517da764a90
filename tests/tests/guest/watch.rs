//! `whykilled watch --pid` on a host, where the kernel kills one process and its parent goes on.

use whykilled_tests::cgroup::Cgroup;
use whykilled_tests::watch::{Scene, topics};
use whykilled_tests::{MIB, wait_until};

const UNPRIVILEGED: &str = "setpriv --reuid 1234 --regid 1234 --clear-groups";

/// Watches a shell with a limit of 64 MiB whose two children outgrow it in turn. Returns the reports of deaths.
fn two_hogs(launcher: &str, options: &str, steps: &str) -> Vec<serde_json::Value> {
    let (scene, cgroup) = (Scene::default(), Cgroup::of_mib(64));
    let hogs = format!("for each in 1 2; do $W mark hogs {steps}; done");
    let service = scene.start(&format!("{}; $W mark ready await go 1; {hogs}; exec $W sleep 600", cgroup.enter()));
    scene.wait_for("ready", "\n");
    let sidecar = scene.watch_through(launcher, &format!("--pid {} {options}", service.pid()));
    let deaths = |reports: Vec<serde_json::Value>| reports.into_iter().filter(|each| each["cause"] != "ok").collect();
    scene.release("go");
    wait_until("both reports", || Vec::len(&deaths(sidecar.reports())) >= 2);
    let reports: Vec<serde_json::Value> = deaths(sidecar.stop());
    let victims: String = reports.iter().map(|report| format!("{}\n", report["victim"]["pid"])).collect();
    assert_eq!(victims, scene.read("hogs"));
    for report in &reports {
        assert_eq!(report["memory"]["limit_bytes"], 64 * MIB, "{report}");
    }
    reports
}

#[test]
fn each_child_that_is_killed_gets_one_report_with_or_without_the_kernel_log() {
    let reports = two_hogs("", "", "grow 200 100");
    assert_eq!(topics(&reports), ["oom_kill"; 2]);
    assert!(reports.iter().all(|report| report["confidence"] == "confirmed"));
    assert_eq!(topics(&two_hogs(UNPRIVILEGED, "", "grow 200 100")), ["oom_kill"; 2]);
}

#[test]
fn the_guard_stops_each_child_before_the_kernel_does() {
    assert_eq!(topics(&two_hogs("", "--guard", "grow 200 25")), ["memory_guard"; 2]);
}

#[test]
fn the_guard_stops_sixteen_children_that_allocate_flat_out() {
    assert!(whykilled_tests::race::sidecar_wins(16));
}

#[test]
fn on_a_plain_host_it_asks_what_to_watch() {
    let scene = Scene::default();
    assert_eq!(scene.start("exec $WK watch 2>said").wait().code(), Some(2));
    assert_eq!(scene.read("said"), "whykilled: this is not a pod, so say what to watch with --pid or --match\n");
}
