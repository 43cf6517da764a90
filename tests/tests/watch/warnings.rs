//! Warnings before death, each said once. Those that need a limit are tested in the lab.

use crate::{parent_of, serving};
use whykilled_tests::watch::{Scene, topics};

#[test]
fn a_leak_a_loop_and_zombies_are_each_said_once_while_they_last() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &["$W grow 600 4", "$W mark spinner spin 120", "$W zombies 7 sleep 600"]);
    let sidecar = serving(&scene, &parent);
    let summary = |code| sidecar.wait_for(code)["findings"][0]["summary"].as_str().unwrap().to_owned();
    assert!(summary("zombies").starts_with("7 zombies were not collected by workload"));
    assert!(summary("memory_growth").contains("has not levelled off"));
    assert!(summary("busy_loop").contains(&format!("(pid {})", scene.read("spinner").trim())));
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(sidecar.metric("whykilled_warnings_total{container=\"workload\",code=\"zombies\"}"), Some(1));
    let reports = sidecar.stop();
    for code in ["zombies", "memory_growth", "busy_loop"] {
        assert_eq!(topics(&reports).iter().filter(|topic| **topic == code).count(), 1, "{code}");
    }
    for report in &reports {
        assert!(report["cause"] == "ok" && report["exit"].is_null() && report["findings"][1].is_null(), "{report}");
    }
}

#[test]
fn a_process_that_starts_with_a_burst_and_then_rests_gets_no_warning() {
    let scene = Scene::default();
    let service = scene.start("exec $W await go 1 grow 60 60 spin 1 zombies 2 sleep 9");
    let sidecar = scene.watch(&format!("--pid {}", service.pid()));
    scene.release("go");
    let reports = sidecar.finish();
    // These are about the cgroup that the tests run in.
    let is_ours = |topic: &&str| !["cpu_throttled", "memory_pressure", "near_limit"].contains(topic);
    assert_eq!(topics(&reports).into_iter().find(is_ours), None);
}
