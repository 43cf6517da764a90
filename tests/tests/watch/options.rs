//! The state dir, the variables, stopping, and what cannot be used.

use crate::{exits, parent_of};
use serde_json::Value;
use whykilled_tests::watch::{Scene, topics};
use whykilled_tests::{MIB, signal, wait_until};

fn size(scene: &Scene) -> Value {
    assert!(scene.start("$WK size --json state >size").wait().success(), "{}", scene.read("scripts.log"));
    serde_json::from_str(&scene.read("size")).unwrap()
}

fn stored(scene: &Scene) -> usize {
    let files = std::fs::read_dir(scene.path("state")).into_iter().flatten().flatten();
    files.filter(|file| file.file_name().to_string_lossy().ends_with(".report.json")).count()
}

#[test]
fn size_answers_from_the_report_of_a_healthy_process_and_a_death_replaces_that() {
    let scene = Scene::default();
    let service = scene.start("exec $W hold 90 mark ready await go 1 segv");
    scene.wait_for("ready", "\n");
    let sidecar = scene.watch(&format!("--pid {} --state-dir state", service.pid()));
    wait_until("a stored report", || stored(&scene) == 1);
    let memory = &size(&scene)["memory"];
    assert_eq!(memory["lower_bound"], false);
    assert!((110..=135).contains(&(memory["limit_bytes"].as_u64().unwrap() / MIB)), "{memory}");
    scene.release("go");
    sidecar.finish();
    assert_eq!((stored(&scene), &size(&scene)["memory"]["lower_bound"]), (1, &Value::Bool(true)));
}

#[test]
fn a_stop_stores_the_latest_peak_and_leaves_the_process_alone() {
    for stop in [nix::sys::signal::SIGTERM, nix::sys::signal::SIGINT] {
        let scene = Scene::default();
        let service = scene.start("exec $W await go 1 hold 70 mark ready sleep 600");
        let sidecar = scene.watch(&format!("--pid {} --state-dir state --guard", service.pid()));
        scene.release("go");
        scene.wait_for("ready", "\n");
        signal(sidecar.script.pid(), stop);
        assert_eq!(sidecar.finish().len(), 0);
        assert!(size(&scene)["memory"]["peak_bytes"].as_u64() >= Some(70 * MIB));
        assert!(whykilled_tests::is_running(service.pid()));
    }
}

#[test]
fn size_answers_for_each_container_apart() {
    let scene = Scene::default();
    for (name, mebibytes) in [("large", 90), ("small", 30)] {
        let service = scene.start(&format!("exec $W hold {mebibytes} mark {name} sleep 600"));
        scene.wait_for(name, "\n");
        std::fs::write(scene.path("err"), "").unwrap();
        scene.watch(&format!("--pid {} --state-dir state", service.pid())).stop();
        // Only in a pod does the sidecar name a container itself.
        let naming = format!(r#"sed -i 's/"subject":null/"subject":"container {name}"/' state/*"#);
        assert!(scene.start(&naming).wait().success());
    }
    scene.start("$WK size state >size").wait();
    let answer = scene.read("size");
    let (large, small) = answer.split_once("---\n").unwrap();
    assert!(large.starts_with("# container large\n# memory: peak 90 MiB"), "{answer}");
    assert!(small.starts_with("# container small\n# memory: peak 30 MiB"), "{answer}");
}

#[test]
fn every_option_has_its_variable() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &[]);
    let variables = "WHYKILLED_LISTEN=localhost:0 WHYKILLED_STATE_DIR=state WHYKILLED_GUARD=true WHYKILLED_MATCH=";
    let sidecar = scene.watch_through(&format!("env WHYKILLED_PID={} {variables}", parent.pid()), "");
    assert_eq!(sidecar.get("/healthz"), "ok\n");
    sidecar.stop();
    assert_eq!(stored(&scene), 1);
    let _waiting = scene.start("WHYKILLED_MATCH=no-such-name WHYKILLED_LOG_FORMAT=json exec $WK watch 2>said");
    scene.wait_for("said", r#""message":"waiting for a process whose name contains no-such-name""#);
}

#[test]
fn a_state_dir_that_cannot_be_used_is_said_once_and_the_watch_goes_on() {
    let scene = Scene::default();
    let service = scene.start("exec $W mark ready await go 1 segv");
    scene.wait_for("ready", "\n");
    let sidecar = scene.watch(&format!("--pid {} --state-dir ready/state", service.pid()));
    scene.wait_for("err", "watching");
    scene.release("go");
    assert_eq!(topics(&sidecar.finish()), ["crash"]);
    assert_eq!(scene.read("err").matches("cannot write to the state dir ready/state").count(), 1);
}

#[test]
fn a_log_that_nobody_reads_holds_up_neither_sampling_nor_a_stop() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &["$W await one 1 segv", "$W await two 1 segv"]);
    let _clog = scene.start("mkfifo out; exec 3<>out; : >made; exec cat /dev/zero >&3");
    wait_until("the pipe", || scene.path("made").exists());
    let sidecar = crate::serving(&scene, &parent);
    // Nothing may read it, the harness included.
    std::fs::remove_file(scene.path("out")).unwrap();
    for (count, name) in [(1, "one"), (2, "two")] {
        scene.release(name);
        wait_until("a crash", || sidecar.metric(&exits("workload", "crash")) == Some(count));
    }
    sidecar.stop();
}

#[test]
fn a_log_that_nobody_reads_keeps_no_death_from_the_state_dir() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &["$W await one 1 segv", "$W await two 1 segv", "$W await three 1 segv"]);
    let _clog = scene.start("mkfifo out; exec 3<>out; head -c 65536 /dev/zero >&3; : >made; exec cat /dev/zero >&3");
    wait_until("the pipe to be full", || scene.path("made").exists());
    let sidecar = scene.watch(&format!("--pid {} --state-dir state", parent.pid()));
    // Nothing may read it, the harness included.
    std::fs::remove_file(scene.path("out")).unwrap();
    let crashes = || {
        let files = std::fs::read_dir(scene.path("state")).into_iter().flatten().flatten();
        let reports = files.filter(|file| file.file_name().to_string_lossy().ends_with(".report.json"));
        let texts = reports.filter_map(|file| std::fs::read_to_string(file.path()).ok());
        texts.filter(|text| text.contains(r#""cause":"crash""#)).count()
    };
    for (count, name) in [(1, "one"), (2, "two"), (3, "three")] {
        scene.release(name);
        wait_until("a stored crash", || crashes() == count);
    }
    sidecar.stop();
}

#[test]
fn arguments_that_cannot_be_used_are_refused_with_the_reason() {
    let scene = Scene::default();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (sender, tid) = std::sync::mpsc::channel();
    std::thread::spawn(move || (sender.send(nix::unistd::gettid()), std::thread::sleep(std::time::Duration::MAX)));
    let (address, ours) = (taken.local_addr().unwrap(), std::process::id());
    for (arguments, reason) in [
        ("--pid 4194303".to_owned(), "there is no process 4194303".to_owned()),
        ("--pid 0".to_owned(), "--pid".to_owned()),
        ("--pid $$".to_owned(), "is whykilled itself".to_owned()),
        (format!("--pid {}", tid.recv().unwrap()), format!("is a thread: give its process, {ours}")),
        (format!("--pid {ours} --match x"), "cannot be used with".to_owned()),
        ("--match ''".to_owned(), "--match".to_owned()),
        (format!("--pid {ours} --listen 9464"), "such as 127.0.0.1:9464".to_owned()),
        (format!("--pid {ours} --listen {address}"), format!("cannot listen on {address}: Address")),
    ] {
        let status = scene.start(&format!("exec $WK watch {arguments} 2>said")).wait();
        assert!(
            status.code() == Some(2) && scene.read("said").contains(&reason),
            "{arguments}: {}",
            scene.read("said")
        );
    }
}
