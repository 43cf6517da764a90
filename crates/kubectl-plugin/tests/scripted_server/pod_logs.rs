//! What `pod` reads from a log.

use crate::{against, list, ok, plugin, refusal};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use whykilled_diagnosis::Report;
use whykilled_diagnosis::render::{self, Style};

fn time(second: &str) -> String {
    format!("2026-01-05T10:{second}Z")
}

/// A run from 00:00 to 00:02.
fn ended(code: i32, message: &str) -> Value {
    let reason = if code == 137 { "OOMKilled" } else { "Error" };
    let run = json!({"exitCode": code, "reason": reason, "message": message, "startedAt": time("00:00"), "finishedAt": time("00:02")});
    json!({"terminated": run})
}

fn backing_off() -> Value {
    json!({"waiting": {"reason": "CrashLoopBackOff"}})
}

fn running() -> Value {
    json!({"running": {"startedAt": time("00:04")}})
}

fn pod(state: Value, last_state: Value) -> Value {
    let container = json!({
        "name": "app", "env": [{"name": "DB_PASSWORD", "value": "correct-horse"}], "resources": {"limits": {"memory": "64Mi"}},
    });
    let restarts = if last_state.is_null() { 0 } else { 334 };
    let ready = state.get("running").is_some();
    json!({
        "metadata": {"name": "web", "namespace": "shop", "uid": "1"},
        "spec": {"restartPolicy": "Always", "containers": [container]},
        "status": {"phase": "Running", "containerStatuses": [
            {"name": "app", "ready": ready, "restartCount": restarts, "state": state, "lastState": last_state},
        ]},
    })
}

/// Lines as the kubelet gives them, all written at one time.
fn stamped(second: &str, text: &str) -> String {
    text.lines().map(|line| format!("{} {line}\n", time(second))).collect()
}

fn log(second: &str, text: &str) -> String {
    ok(stamped(second, text).trim_end_matches('\n'))
}

/// What `pod` prints, and the `previous` of each request for a log.
fn diagnose(pod: &Value, logs: &[String], options: &str) -> (String, Vec<bool>) {
    let answers = [ok(&pod.to_string())].into_iter().chain(logs.iter().cloned()).collect();
    let ((code, said), requests) = against(answers, &format!("pod web -n shop{options}"));
    assert!(code == 0 && !said.contains("correct-horse") && !said.contains('\x1b'), "{said}");
    (said, requests[1..].iter().map(|(request, _)| request.contains("previous=true")).collect())
}

/// Answers each request by what it asks for, since some come at once. Returns a kubeconfig.
fn serve_by(answer: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let request: String = head.collect();
            let _ = client.write_all(answer(&request).as_bytes());
        }
    });
    format!(
        "current-context: a\nclusters: [{{name: c, cluster: {{server: 'http://{address}'}}}}]\ncontexts: [{{name: a, context: {{cluster: c}}}}]"
    )
}

fn fixture(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../../fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn the_previous_runs_log_is_shown_without_its_secrets() {
    let pod = include_str!("../../../../fixtures/pods/crash-loop.json");
    let ((code, said), requests) =
        against(vec![ok(pod), ok("connecting with not-a-real-password\x1b[2J")], "pod crash-loop");
    assert!(code == 0 && said.contains("connecting with ***\n") && said.contains("check DB_HOST"), "{said}");
    assert!(requests[1].0.contains("/pods/crash-loop/log?container=main&previous=true&tailLines="));
}

#[test]
fn the_error_above_a_long_stack_trace_is_the_headline_and_is_shown() {
    for (file, code, error) in [
        ("java", 1, "Caused by: java.net.ConnectException: Connection refused"),
        ("spring-boot", 1, "Caused by: java.net.UnknownHostException: db.shop.svc"),
        ("node-npm", 1, "Error: connect ECONNREFUSED 10.0.0.7:5432"),
        ("node-cause", 1, "Error: connect ECONNREFUSED 127.0.0.1:43635"),
        ("python", 1, "RuntimeError: DATABASE_URL is not set"),
        ("python-group", 1, "ConnectionRefusedError: [Errno 111] Connect call failed"),
        ("go", 2, "panic: assignment to entry in nil map"),
        ("dotnet", 139, "System.Net.Sockets.SocketException (111): Connection refused"),
        ("ruby", 1, "/app/config/initializers/keys.rb:3:in `fetch': key not found: \"REGION\" (KeyError)"),
        ("json-zap", 1, "cannot open the database: dial tcp 10.0.0.7:5432: connect: connection refused attempts=3"),
        ("json-pino", 1, "Error: listen EADDRINUSE :::8080"),
        ("json-logstash", 1, "Caused by: java.net.UnknownHostException: db.shop.svc"),
    ] {
        let crash = fixture(&format!("crash-logs/{file}.txt"));
        let survived =
            "Caused by: java.io.IOException: long ago\nToo many open files\n".to_owned() + &"GET /items\n".repeat(80);
        // This is the message under FallbackToLogsOnError.
        for message in ["", &crash[crash.len().saturating_sub(2048)..]] {
            let logs = [log("00:01", &format!("{survived}{crash}"))];
            let (said, _) = diagnose(&pod(backing_off(), ended(code, message)), &logs, " --json");
            let report = Report::from_json(said.as_bytes()).unwrap();
            let shown = report.output_tail().unwrap();
            assert!(report.summary().ends_with(&format!(": {error}")), "{file}: {report}");
            assert!(shown.contains(error) && shown.lines().count() <= 12, "{file}: {report}");
            assert!(said.contains("`kubectl logs web -n shop -c app --previous`"), "{file}: {report}");
        }
    }
}

#[test]
fn wait_reads_further_back_when_the_end_of_a_log_is_all_goroutines() {
    let stacks = |count| {
        "\ngoroutine 7 [select]:\nnet/http.(*conn).serve(0xc0, {0x1, 0x2})\n\t/go/server.go:3 +0x6b\n".repeat(count)
    };
    let end = log("00:01", &stacks(1250));
    let whole = log("00:01", &format!("fatal error: concurrent map writes\n{}", stacks(15_000)));
    let mut failed = pod(ended(2, ""), Value::Null);
    (failed["status"]["phase"], failed["metadata"]["resourceVersion"]) = (json!("Failed"), json!("7"));
    let kubeconfig = serve_by(move |request| match request {
        _ if request.contains("tailLines=5000&") => end.clone(),
        _ if request.contains("/log?") => whole.clone(),
        _ if request.contains("watch=true") => ok(""),
        _ if request.contains("/events?") => list(1, ""),
        _ if request.contains("/pods/web?") => ok(&failed.to_string()),
        _ => list(7, &failed.to_string()),
    });
    let (code, said) = plugin(&kubeconfig, "wait pod/web -n shop");
    assert!(code == 1 && said.contains("crashed: fatal error: concurrent map writes"), "{said}");
    assert!(said.contains("[over 500 lines left out]"), "{said}");
}

#[test]
fn another_runs_lines_are_never_shown_as_this_runs() {
    let (this, next) = (log("00:01.5", "this run"), log("00:09", "wrong run"));
    let earlier = ok("2026-01-05T09:59:50Z wrong run");
    let (none, silent) = (refusal("400 Bad Request"), "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n".to_owned());
    let just_ended = pod(ended(1, ""), Value::Null);
    let looping = pod(backing_off(), ended(1, ""));
    for (pod, logs, asked, is_found) in [
        (&just_ended, vec![this.clone()], &[false][..], true),
        // The runtime noted the start late.
        (&just_ended, vec![ok("2026-01-05T09:59:58.5Z this run")], &[false], true),
        (&just_ended, vec![next.clone(), this.clone()], &[false, true], true),
        // The next run began within the second in which this one ended, or has said nothing yet.
        (&just_ended, vec![log("00:02.9", "wrong run"), log("00:02.1", "this run")], &[false, true], true),
        (&just_ended, vec![silent.clone(), this.clone()], &[false, true], true),
        (&just_ended, vec![none.clone(), this.clone()], &[false, true], true),
        (&just_ended, vec![log("00:02.1", "this run"), none], &[false, true], true),
        (&just_ended, vec![log("00:02.1", "this run"), earlier.clone()], &[false, true], true),
        (&just_ended, vec![log("00:03.5", "wrong run"), silent], &[false, true], false),
        (&looping, vec![log("00:03.2", "this run")], &[true], true),
        (&looping, vec![earlier, this], &[true, false], true),
        (&looping, vec![next.clone(), next], &[true, false], false),
    ] {
        let (said, previous) = diagnose(pod, &logs, "");
        let wanted = if is_found { "exit code 1: this run" } else { "the node gave only the lines of another run" };
        assert!(said.contains(wanted) && !said.contains("wrong run"), "{logs:?}: {said}");
        assert_eq!(previous, asked, "{logs:?}");
    }
}

fn stored(name: &str) -> Report {
    Report::from_json(fixture(&format!("schema-1/reports/{name}.json")).as_bytes()).unwrap()
}

#[test]
fn a_wrappers_reports_far_back_in_a_running_containers_log_come_first() {
    let kill = stored("memory-guard");
    let chatter = stamped("05:00", &format!("GET /items/{}\n", "7".repeat(100)).repeat(20_000));
    for form in [render::log_line(&kill), render::text(&kill, Style::Plain), render::text(&kill, Style::Colour)] {
        let form = form.replace("was stopped by", "with correct-horse was stopped by");
        let whole = ok(&[stamped("01:00", &form), stamped("02:00", &form), chatter.clone()].concat());
        let (said, previous) = diagnose(&pod(running(), Value::Null), &[whole], "");
        let headlines: Vec<&str> = said.lines().filter(|line| line.starts_with("whykilled: ")).collect();
        assert!(headlines.len() == 2 && headlines[0].contains("with *** was stopped by whykilled"), "{said}");
        assert_eq!((headlines[1], previous), ("whykilled: pod shop/web is running", vec![false]));
        assert!(
            said.contains("at 2026-01-05T10:02:00Z by whykilled in container app, as the latest of 2 like it"),
            "{said}"
        );
    }
}

#[test]
fn the_sidecars_report_on_the_death_in_the_status_is_joined_with_it() {
    let mut pod = pod(backing_off(), ended(137, ""));
    pod["spec"]["initContainers"] = json!([{"name": "whykilled", "args": ["watch"], "restartPolicy": "Always"}]);
    pod["status"]["initContainerStatuses"] = json!([{"name": "whykilled", "state": running()}]);
    let death = "whykilled: java in container app was killed by the kernel: its container reached its memory limit \
                 of 64 MiB (confirmed)\n\n  victim    java -jar shop.jar (pid 32), SIGKILL after 2 s\n  held by   java 61 MiB\n";
    let warning = "whykilled: container app is running, but memory rose by 18 MiB in 6.0 s and has not levelled off \
                   (likely)\n\n  command   java -jar shop.jar (pid 32), ran 8.2 s\n";
    let earlier = stamped("00:00", death).replace("T10:", "T09:");
    let of_sidecar = ok(&[earlier, stamped("00:01", warning), stamped("00:02.3", death)].concat());
    let kubeconfig = serve_by(move |request| match request {
        _ if request.contains("container=whykilled&previous=false") => of_sidecar.clone(),
        _ if request.contains("container=app&previous=true") => log("00:01", "loading"),
        _ if request.contains("/events?") => list(1, ""),
        _ => ok(&pod.to_string()),
    });
    let (_, said) = plugin(&kubeconfig, "pod web -n shop --json");
    let reports: Vec<Value> = said.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [last, logged] = &reports[..] else { panic!("{said}") };
    assert_eq!(
        (&logged["findings"][0]["code"], &logged["evidence"]["logged"]["container"]),
        (&json!("memory_growth"), &json!("whykilled"))
    );
    assert_eq!((&last["cause"], &last["confidence"]), (&json!("oom_kill"), &json!("confirmed")));
    assert!(
        last["summary"].as_str().unwrap().starts_with("in container app of pod shop/web, java was killed"),
        "{said}"
    );
    assert!(last["basis"].to_string().contains("whykilled noted held by: java 61 MiB"), "{said}");
}

#[test]
fn a_pod_that_is_ready_again_after_an_oom_kill_is_not_called_healthy() {
    let (said, _) = diagnose(&pod(running(), ended(137, "")), &[log("00:01", "loading")], "");
    assert!(
        said.starts_with("whykilled: container app of pod shop/web was killed by the kernel: it ran out of memory"),
        "{said}"
    );
    assert!(said.contains("it was restarted 334 times, and is running now"), "{said}");
    assert!(said.contains(" days after that run ended\n"), "{said}");
}
