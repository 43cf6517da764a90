//! `--go-metrics` and `--go-pprof` against servers that stand in for a Go program. The lab has a real one.

use serde_json::Value;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use whykilled_tests::watch::{Scene, reports_in};
use whykilled_tests::{MIB, wait_for, wait_until, workload};

/// A server on a free port of loopback.
struct Server {
    listener: TcpListener,
    /// The path of each request so far.
    asked: Arc<Mutex<Vec<String>>>,
}

/// A process of 100 MiB that holds a server's socket, as the program that serves it would.
struct Program(Child);

impl Server {
    /// `answer` gets the connection, and how many requests came before.
    fn start(answer: impl Fn(&mut TcpStream, usize) -> std::io::Result<()> + Send + 'static) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let asked = Arc::new(Mutex::new(Vec::new()));
        let server = Server { listener: listener.try_clone().unwrap(), asked: asked.clone() };
        std::thread::spawn(move || {
            for (count, mut stream) in listener.incoming().flatten().enumerate() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                asked.lock().unwrap().extend(head.first().and_then(|line| line.split(' ').nth(1)).map(str::to_owned));
                let _ = answer(&mut stream, count);
            }
        });
        server
    }

    fn answering(response: &'static [u8]) -> Server {
        Server::start(|stream, _| stream.write_all(response))
    }

    fn url(&self) -> String {
        format!("http://{}", self.listener.local_addr().unwrap())
    }

    fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }

    /// Starts its program, under a name of its own.
    fn program(&self, scene: &Scene, name: &str) -> Program {
        let _ = (std::os::unix::fs::symlink(workload(), scene.path(name)), std::fs::remove_file(scene.path("holds")));
        let mut command = Command::new(scene.path(name));
        command.args(["hold", "100", "mark", "holds", "sleep", "600"]).current_dir(scene.path(""));
        let program = Program(command.stdin(OwnedFd::from(self.listener.try_clone().unwrap())).spawn().unwrap());
        scene.wait_for("holds", "\n");
        program
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// Go's figures for a steady live heap of 50 MiB, in chunks, behind `padding` times 64 KiB of other series.
fn send_page(stream: &mut TcpStream, collections: usize, padding: usize, more: &str) -> std::io::Result<()> {
    let other = "controller_runtime_reconcile_total{controller=\"abcdefghijkl\"} 1\n".repeat(1024);
    let figures = format!(
        "go_gc_duration_seconds_count {collections}\ngo_gc_heap_live_bytes 5.24288e+07\ngo_goroutines 80\n\
         go_memstats_heap_alloc_bytes 9e+07\ngo_memstats_heap_idle_bytes 1e+07\ngo_memstats_heap_released_bytes 0\n\
         go_memstats_next_gc_bytes 1.048576e+08\ngo_memstats_stack_inuse_bytes 1e+06\ngo_memstats_sys_bytes 1.05e+08\n{more}"
    );
    stream.write_all(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")?;
    let mut chunks = std::iter::repeat_n(other.as_str(), padding).chain([&figures[..40], &figures[40..], ""]);
    chunks.try_for_each(|chunk| stream.write_all(format!("{:x}\r\n{chunk}\r\n", chunk.len()).as_bytes()))
}

/// Waits for the stored report of a process to be as wanted.
#[track_caller]
fn stored(scene: &Scene, pid: u32, is_wanted: impl Fn(&Value) -> bool) -> Value {
    wait_for("a stored report", || {
        let files = std::fs::read_dir(scene.path("state")).ok()?.flatten();
        let texts = files.filter_map(|file| std::fs::read_to_string(file.path()).ok());
        texts.flat_map(|text| reports_in(&text)).find(|report| report["evidence"]["pid"] == pid && is_wanted(report))
    })
}

fn samples(report: &Value) -> &[Value] {
    report["evidence"]["go"]["samples"].as_array().map_or(&[], Vec::as_slice)
}

#[test]
fn a_long_page_is_read_into_the_stored_report_and_its_token_is_never_shown() {
    let (scene, server) = (Scene::default(), Server::start(|stream, count| send_page(stream, count + 1, 32, "")));
    let program = server.program(&scene, "provider");
    let launcher = format!("env WHYKILLED_GO_METRICS={}?key=hunter2", server.url());
    let sidecar = scene.watch_through(&launcher, &format!("--pid {} --state-dir state", program.0.id()));
    let verdict = "the live heap of provider is steady at 50 MiB, and Go lets garbage take it to 100 MiB";
    let report = stored(&scene, program.0.id(), |report| report.to_string().contains(verdict));
    assert!(samples(&report).iter().all(|sample| sample["held_bytes"].as_u64() >= Some(100 * MIB)), "{report}");
    sidecar.stop();
    assert_eq!(server.asked()[0], "/metrics?key=hunter2");
    assert!(scene.read("err").contains(&format!("Go's figures of provider come from {}/metrics", server.url())));
    assert!(![scene.read("out"), scene.read("err"), report.to_string()].concat().contains("hunter2"));
}

#[test]
fn figures_go_to_the_process_that_serves_them_and_start_over_with_its_successor() {
    let (scene, server) = (Scene::default(), Server::start(|stream, count| send_page(stream, count + 1, 0, "")));
    let name = format!("go{}", std::process::id());
    let (bystander, first) = (Server::answering(b"").program(&scene, &name), server.program(&scene, &name));
    let sidecar = scene.watch(&format!("--match {name} --state-dir state --go-metrics {}", server.url()));
    let earlier = stored(&scene, first.0.id(), |report| samples(report).len() >= 3);
    drop(first);
    let second = server.program(&scene, &name);
    let later = stored(&scene, second.0.id(), |report| !samples(report).is_empty());
    assert_eq!(later["evidence"]["go"]["pid"], second.0.id());
    assert!(samples(&later)[0]["collections"].as_u64() > samples(&earlier).last().unwrap()["collections"].as_u64());
    sidecar.stop();
    let report = stored(&scene, bystander.0.id(), |_| true);
    assert!(report["evidence"]["go"].is_null() && !report["gaps"].to_string().contains("--go"), "{report}");
}

/// Watches the program of `server`, and expects one warning and a gap with these words.
fn is_said_once(server: &Server, flag: &str, url: &str, words: &str) {
    let scene = Scene::default();
    let mut program = server.program(&scene, "provider");
    let sidecar = scene.watch(&format!("--pid {} --state-dir state {flag} {url}", program.0.id()));
    scene.wait_for("err", words);
    let tries = server.asked().len();
    wait_until("another try", || tries == 0 || server.asked().len() > tries);
    program.0.kill().unwrap();
    let report = sidecar.finish().pop().unwrap();
    let gap = report["gaps"].as_array().unwrap().iter().find(|gap| gap["source"] == flag);
    assert!(gap.is_some_and(|gap| gap["summary"].as_str().unwrap().contains(words)), "{report}");
    assert!(report["evidence"]["go"].is_null() && !scene.path("state/profiles").exists(), "{report}");
    assert_eq!(scene.read("err").matches(words).count(), 1, "{}", scene.read("err"));
}

#[test]
fn an_endpoint_that_is_of_no_use_is_said_once_and_is_a_gap() {
    let elsewhere = Server::answering(b"");
    let redirect = format!("HTTP/1.1 302 Found\r\nLocation: {}\r\n\r\n", elsewhere.url());
    const OF_ANOTHER: &str = "process_start_time_seconds 1\nprocess_virtual_memory_bytes 1\n";
    let cases = [
        (Server::answering(b"HTTP/1.0 400 Bad Request\r\n\r\n"), "--go-metrics", "probably wants TLS"),
        (Server::answering(b"\x15\x03\x01\x00\x02\x02\x46"), "--go-metrics", "does not answer in HTTP"),
        (Server::answering(b"HTTP/1.1 401 Unauthorized\r\n\r\n"), "--go-metrics", "wants a token"),
        (Server::answering(redirect.leak().as_bytes()), "--go-metrics", "redirects are not followed"),
        (Server::answering(b"HTTP/1.1 200 OK\r\n\r\njvm_threads 9\n"), "--go-metrics", "not the metrics page of a Go"),
        (
            Server::start(|stream, _| send_page(stream, 1, 0, OF_ANOTHER)),
            "--go-metrics",
            "not served by a process that",
        ),
        (Server::answering(b"HTTP/1.1 200 OK\r\n\r\n<html>"), "--go-pprof", "does not answer with a heap profile"),
        (
            Server::answering(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n\x1f\x8b"),
            "--go-pprof",
            "closed the connection",
        ),
    ];
    std::thread::scope(|scope| {
        for (server, flag, words) in &cases {
            scope.spawn(|| is_said_once(server, flag, &server.url(), words));
        }
        // Nothing listens on the port that a connection comes from.
        let reserved = TcpListener::bind("127.0.0.1:0").unwrap();
        let connection = TcpStream::connect(reserved.local_addr().unwrap()).unwrap();
        is_said_once(
            &Server::answering(b""),
            "--go-metrics",
            &connection.local_addr().unwrap().to_string(),
            "does not answer (connection refused)",
        );
    });
    assert!(elsewhere.asked().is_empty());
}

#[test]
fn an_endless_answer_is_cut_off_and_does_not_grow_the_sidecar() {
    let endless = |stream: &mut TcpStream, _| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n\x1f\x8b")?;
        std::iter::repeat([b'x'; 16384]).try_for_each(|piece| stream.write_all(&piece))
    };
    let (scene, metrics, pprof) = (Scene::default(), Server::start(endless), Server::start(endless));
    let program = pprof.program(&scene, "provider");
    let urls = format!("--go-metrics {} --go-pprof {}", metrics.url(), pprof.url());
    let sidecar = scene.watch(&format!("--pid {} --state-dir state {urls}", program.0.id()));
    scene.wait_for("err", "more than the 4 MiB");
    wait_until("the page to be given up", || {
        ["more than the 32 MiB", "did not finish"].iter().any(|words| scene.read("err").contains(words))
    });
    assert!(held_bytes(sidecar.script.pid()) < 12 * MIB);
    assert!(!scene.path("state/profiles").exists());
}

fn held_bytes(pid: u32) -> u64 {
    whykilled_observe::kernel::process(pid).status(["RssAnon"])[0].unwrap()
}

#[test]
fn a_death_is_reported_and_the_sidecar_ends_while_both_endpoints_hang() {
    let hang = |stream: &mut TcpStream, _| std::io::copy(stream, &mut std::io::sink()).map(drop);
    let (scene, metrics, pprof) = (Scene::default(), Server::start(hang), Server::start(hang));
    let mut program = pprof.program(&scene, "provider");
    let urls = format!("--go-metrics {} --go-pprof {}", metrics.url(), pprof.url());
    let sidecar = scene.watch(&format!("--pid {} --state-dir state {urls}", program.0.id()));
    wait_until("both requests", || !metrics.asked().is_empty() && !pprof.asked().is_empty());
    program.0.kill().unwrap();
    assert_eq!(sidecar.finish().pop().unwrap()["cause"], "external_signal");
    // Had it waited for the profile to run out of time, the report would have that as a gap.
    assert!(!scene.read("out").contains("--go-pprof"));
}

#[test]
fn a_profile_is_saved_where_it_does_not_disturb_explain_or_size() {
    let (scene, server) = (Scene::default(), Server::answering(b"HTTP/1.1 200 OK\r\n\r\n\x1f\x8bprofile"));
    let program = server.program(&scene, "provider");
    let launcher = format!("env WHYKILLED_GO_PPROF={}/debug/pprof/", server.url());
    let sidecar = scene.watch_through(&launcher, &format!("--pid {} --state-dir state", program.0.id()));
    // Which kind it is depends on how full the cgroup of the tests is.
    let path = |report: &Value| {
        let mut kinds = ["growing_profile", "near_limit_profile"].into_iter();
        kinds.find_map(|kind| report["evidence"]["go"][kind]["path"].as_str().map(str::to_owned))
    };
    let report = stored(&scene, program.0.id(), |report| path(report).is_some());
    sidecar.stop();
    assert_eq!(std::fs::read(path(&report).unwrap()).unwrap(), b"\x1f\x8bprofile");
    assert!(server.asked()[0].starts_with("/debug/pprof/heap"));
    assert!(scene.start("$WK explain state >said 2>warned && $WK size state >>said 2>>warned").wait().success());
    assert_eq!(scene.read("warned"), "");
}

#[test]
fn a_url_with_a_password_and_a_profile_with_no_place_are_refused_at_once() {
    let (scene, server) = (Scene::default(), Server::answering(b""));
    let address = server.listener.local_addr().unwrap();
    for (options, words) in [
        (format!("--go-metrics me:hunter2@{address}"), "--go-metrics: no credentials are sent"),
        (format!("--go-pprof http://hunter2@{address} --state-dir state"), "--go-pprof: no credentials are sent"),
        (format!("--go-pprof {address}"), "--go-pprof needs --state-dir"),
    ] {
        assert_eq!(scene.start(&format!("exec $WK watch --match none {options} 2>said")).wait().code(), Some(2));
        assert!(
            scene.read("said").contains(words) && !scene.read("said").contains("hunter2"),
            "{}",
            scene.read("said")
        );
    }
    assert!(server.asked().is_empty());
}
