//! One report for each death, and none for a normal exit.

use crate::{exits, parent_of, serving};
use nix::sys::signal::Signal;
use serde_json::json;
use whykilled_tests::watch::{Scene, topics};
use whykilled_tests::{MIB, signal, wait_until};

#[test]
fn a_crash_of_the_watched_process_is_reported_and_ends_the_watch() {
    let scene = Scene::default();
    let victim = scene.start("exec $W hold 30 mark ready await go 1 segv");
    scene.wait_for("ready", "\n");
    let sidecar = scene.watch(&format!("--pid {}", victim.pid()));
    scene.release("go");
    let reports = sidecar.finish();
    assert_eq!(topics(&reports), ["crash"]);
    let report = &reports[0];
    assert_eq!((&report["confidence"], &report["exit"]), (&json!("confirmed"), &json!({"code": null, "signal": 11})));
    assert_eq!((&report["victim"]["pid"], &report["victim"]["name"]), (&json!(victim.pid()), &json!("workload")));
    assert!((30..40).contains(&(report["memory"]["peak_bytes"].as_u64().unwrap() / MIB)));
}

#[test]
fn a_failure_is_reported_in_text_too() {
    let scene = Scene::default();
    let victim = scene.start("exec $W mark ready await go 1 exit 3");
    scene.wait_for("ready", "\n");
    let sidecar = scene.watch(&format!("--pid {} --log-format text", victim.pid()));
    scene.release("go");
    sidecar.finish();
    assert!(scene.read("out").starts_with("whykilled: workload failed with exit code 3\n"));
    assert!(scene.read("err").starts_with(&format!("whykilled: watching workload (pid {})", victim.pid())));
}

#[test]
fn each_child_that_dies_by_a_signal_gets_a_report_while_its_parent_lives() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &["$W mark one sleep 600", "$W mark two await go 1 segv"]);
    let [one, two] = ["one", "two"].map(|name| scene.wait_for(name, "\n").trim().parse::<u32>().unwrap());
    let sidecar = serving(&scene, &parent);
    signal(one, Signal::SIGKILL);
    let killed = sidecar.wait_for("external_signal");
    scene.release("go");
    let crashed = sidecar.wait_for("crash");
    assert_eq!((&killed["victim"]["pid"], &crashed["victim"]["pid"]), (&json!(one), &json!(two)));
    assert!(crashed["basis"].to_string().contains(&format!("(pid {}), outlived it", parent.pid())));
    for cause in ["external_signal", "crash"] {
        assert_eq!(sidecar.metric(&exits("workload", cause)), Some(1));
    }
    assert_eq!(sidecar.stop().len(), 2);
}

#[test]
fn normal_exits_are_only_counted() {
    let scene = Scene::default();
    std::os::unix::fs::symlink(whykilled_tests::workload(), scene.path("terraform-provider-test")).unwrap();
    let children = ["$W await go 1", "$W await go 1 exit 2", "./terraform-provider-test mark plugin sleep 600"];
    let parent = parent_of(&scene, &children);
    let plugin = scene.wait_for("plugin", "\n").trim().parse().unwrap();
    let sidecar = serving(&scene, &parent);
    scene.release("go");
    signal(plugin, Signal::SIGKILL);
    for cause in ["ok", "program_error", "external_signal"] {
        wait_until(cause, || sidecar.metric(&exits("workload", cause)) == Some(1));
    }
    scene.release("end");
    wait_until("the parent's exit", || sidecar.metric(&exits("workload", "ok")) == Some(2));
    assert_eq!(sidecar.get("/reports").trim(), "[]");
    assert_eq!(sidecar.stop().len(), 0);
}

#[test]
fn a_crash_that_the_parent_passes_on_is_one_death() {
    let scene = Scene::default();
    let parent = scene.start("$W mark child await go 1 segv & exec $W mark ready await end 1 exit 139");
    let child: u32 = scene.wait_for("child", "\n").trim().parse().unwrap();
    scene.wait_for("ready", "\n");
    let sidecar = scene.watch(&format!("--pid {}", parent.pid()));
    scene.release("go");
    wait_until("the crash", || !whykilled_tests::is_running(child));
    // Init collects the child once its parent is gone, so the sidecar gets a moment to read its status.
    std::thread::sleep(std::time::Duration::from_millis(300));
    scene.release("end");
    let reports = sidecar.finish();
    assert_eq!(topics(&reports), ["crash"]);
    assert_eq!(reports[0]["victim"]["pid"], child);
}

#[test]
fn a_storm_of_crashes_is_counted_in_full_and_reported_in_part() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &["$W mark children await go 1 segv"; 40]);
    wait_until("the children", || scene.read("children").lines().count() == 40);
    let sidecar = serving(&scene, &parent);
    scene.release("go");
    wait_until("all to be counted", || sidecar.metric(&exits("workload", "crash")) == Some(40));
    let reports = sidecar.stop();
    assert!((8..25).contains(&topics(&reports).iter().filter(|topic| **topic == "crash").count()));
    assert_eq!(scene.read("err").matches("too often to report each").count(), 1);
}

#[test]
fn a_name_is_followed_across_restarts_under_one_label() {
    let scene = Scene::default();
    let name = format!("a-long-service-name-{}", std::process::id());
    std::os::unix::fs::symlink(whykilled_tests::workload(), scene.path(&name)).unwrap();
    let sidecar = scene.watch(&format!("--match {name} --listen 127.0.0.1:0"));
    scene.wait_for("err", "waiting for a process");
    // The second takes the name long after it started.
    for (run, delay) in [(1, 0), (2, 1)] {
        let service = scene.start(&format!("sleep {delay}; exec ./{name} await go{run} 1 segv"));
        scene.wait_for("err", &format!("watching {name} (pid {})", service.pid()));
        scene.release(&format!("go{run}"));
        wait_until("its report", || sidecar.reports().len() == run);
        assert_eq!(sidecar.metric(&exits(&name, "crash")), Some(run as u64));
    }
    assert_eq!(topics(&sidecar.stop()), ["crash", "crash"]);
}

#[test]
fn secrets_of_the_watched_process_are_in_no_output() {
    let scene = Scene::default();
    let child = "$W mark ready await go 1 segv $API_TOKEN --password hunter2hunter2";
    let parent = scene.start(&format!("export API_TOKEN=plain-looking-words; {child} & exec $W mark ready sleep 600"));
    wait_until("both", || scene.read("ready").lines().count() == 2);
    let sidecar = scene.watch(&format!("--pid {} --listen 127.0.0.1:0 --state-dir state", parent.pid()));
    scene.release("go");
    let report = sidecar.wait_for("crash");
    assert!(report["victim"]["command"].to_string().contains("--password"), "{report}");
    let served = sidecar.get("/reports");
    sidecar.stop();
    scene.start("cat state/* >stored").wait();
    for text in [served, scene.read("out"), scene.read("stored")] {
        assert!(text.contains("segv") && !text.contains("plain-looking") && !text.contains("hunter2"), "{text}");
    }
}
