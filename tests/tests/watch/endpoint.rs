//! `--listen`, on loopback.

use crate::{exits, parent_of, serving};
use serde_json::Value;
use std::io::{Read, Write};
use whykilled_tests::watch::Scene;
use whykilled_tests::{MIB, wait_until};

const PEAK: &str = "whykilled_memory_peak_bytes{container=\"workload\"}";

#[test]
fn the_three_routes_answer_and_outlive_the_process() {
    let scene = Scene::default();
    let service = scene.start("exec $W mark ready await go 1 segv");
    scene.wait_for("ready", "\n");
    let sidecar = serving(&scene, &service);
    assert_eq!((sidecar.get("/healthz").as_str(), sidecar.get("/reports?x=1").as_str()), ("ok\n", "[]\n"));
    assert_eq!(sidecar.metric(&exits("workload", "oom_kill")), Some(0));
    scene.release("go");
    let report = sidecar.wait_for("crash");
    assert_eq!(serde_json::from_str::<Vec<Value>>(&sidecar.get("/reports")).unwrap(), [report]);
    assert_eq!(sidecar.metric(&exits("workload", "crash")), Some(1));
    let head = sidecar.exchange(b"HEAD /reports HTTP/1.0\r\n\r\n");
    assert!(head.contains("content-type: application/json") && head.ends_with("\r\n\r\n"), "{head}");
    sidecar.stop();
}

#[test]
fn it_listens_only_when_asked_to() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &[]);
    let sidecar = scene.watch(&format!("--pid {}", parent.pid()));
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", sidecar.script.pid())).unwrap();
    let targets: Vec<String> =
        descriptors.filter_map(|entry| Some(entry.ok()?.path().read_link().ok()?.display().to_string())).collect();
    assert!(targets.len() > 3 && !targets.iter().any(|target| target.starts_with("socket:")), "{targets:?}");
}

#[test]
fn a_spike_that_is_over_before_the_next_scrape_shows_in_it() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &["$W await go 1 hold 200 free mark done sleep 600"]);
    let sidecar = serving(&scene, &parent);
    wait_until("a first figure", || sidecar.metric(PEAK).is_some());
    assert!(sidecar.metric(PEAK) < Some(20 * MIB));
    // Stopped, it takes no sample of the spike, and has only the kernel's high-water mark to go by.
    whykilled_tests::signal(sidecar.script.pid(), nix::sys::signal::SIGSTOP);
    scene.release("go");
    scene.wait_for("done", "\n");
    whykilled_tests::signal(sidecar.script.pid(), nix::sys::signal::SIGCONT);
    wait_until("the spike", || sidecar.metric(PEAK) > Some(195 * MIB));
    assert!(sidecar.metric(PEAK) < Some(210 * MIB));
}

#[test]
fn bad_requests_are_refused() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &[]);
    let sidecar = serving(&scene, &parent);
    let long = "x".repeat(20_000);
    for (request, status) in [
        ("GET /other HTTP/1.1\r\n\r\n".to_owned(), "404"),
        ("GET /../../etc/passwd HTTP/1.1\r\n\r\n".to_owned(), "404"),
        ("POST /metrics HTTP/1.1\r\n\r\n".to_owned(), "405"),
        ("GET /metrics HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n".to_owned(), "413"),
        ("GET /metrics HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".to_owned(), "413"),
        ("GET /metrics HTTP/1.1\r\nContent-Length: many\r\n\r\n".to_owned(), "400"),
        ("\x16\x03\x01\x02\0 not HTTP\r\n\r\n".to_owned(), "400"),
        (format!("GET /metrics HTTP/1.1\r\nCookie: {long}\r\n\r\n"), "431"),
        (format!("GET /{long} HTTP/1.1\r\n\r\n"), "431"),
        (format!("GET /metrics HTTP/1.1\r\n{}\r\n", "A: b\r\n".repeat(200)), "431"),
    ] {
        let response = sidecar.exchange(request.as_bytes());
        assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{request:.60}: {response}");
    }
    assert_eq!(sidecar.get("/healthz"), "ok\n");
}

#[test]
fn slow_clients_are_cut_off_and_hold_up_neither_a_report_nor_a_scrape_nor_a_stop() {
    let scene = Scene::default();
    let parent = parent_of(&scene, &["$W await go 1 segv"]);
    let sidecar = serving(&scene, &parent);
    let begin = |_| {
        let mut stream = sidecar.connect();
        stream.write_all(b"GET /metrics HTTP/1.1\r\nHost: sl").unwrap();
        stream
    };
    let slow: Vec<_> = (0..100).map(begin).collect();
    scene.release("go");
    sidecar.wait_for("crash");
    assert_eq!(sidecar.metric(&exits("workload", "crash")), Some(1));
    for mut stream in slow {
        let mut answer = String::new();
        let ended = stream.read_to_string(&mut answer).map_err(|error| error.kind());
        assert!(ended != Err(std::io::ErrorKind::WouldBlock) && !answer.contains(" 200 "), "{ended:?} {answer}");
    }
    let _open = begin(0);
    sidecar.stop();
}
