//! The plugin against a scripted server, for answers that a real one gives only when it is in trouble.

mod pod_logs;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

const PENDING: &str = r#"{"metadata": {"name": "solo", "namespace": "default", "uid": "1", "resourceVersion": "7"}, "status": {"phase": "Pending"}}"#;
const DONE: &str = r#"{"metadata": {"name": "solo", "namespace": "default", "uid": "1", "resourceVersion": "9"}, "status": {"phase": "Succeeded"}}"#;
const GONE: &str =
    r#"{"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}"#;

fn ok(body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{body}\n")
}

fn list(version: u32, items: &str) -> String {
    ok(&format!(r#"{{"metadata": {{"resourceVersion": "{version}"}}, "items": [{items}]}}"#))
}

fn refusal(status: &str) -> String {
    format!("HTTP/1.1 {status}\r\nRetry-After: 1\r\nConnection: close\r\n\r\n")
}

/// Runs the plugin with no kubeconfig of this machine's. Returns its status and all that it printed.
/// An argument such as `GITHUB_ACTIONS=true` sets a variable.
fn plugin(kubeconfig: &str, arguments: &str) -> (i32, String) {
    let home = tempfile::tempdir().unwrap();
    let path = home.path().join("kubeconfig");
    std::fs::write(&path, kubeconfig).unwrap();
    let (variables, arguments): (Vec<&str>, Vec<&str>) =
        arguments.split(' ').partition(|word| word.starts_with("GITHUB_"));
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-whykilled"));
    let output = command
        .env_clear()
        .env("HOME", home.path())
        .env("KUBECONFIG", path)
        .envs(variables.iter().filter_map(|word| word.split_once('=')))
        .args(arguments)
        .output()
        .unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// Returns the result, and each request with its time.
fn against(answers: Vec<String>, arguments: &str) -> ((i32, String), Vec<(String, Instant)>) {
    let (kubeconfig, requests) = serve(answers);
    (plugin(&kubeconfig, arguments), requests.try_iter().collect())
}

/// Gives the answers in turn, and the last one ever after. Returns a kubeconfig, and the requests as they come.
fn serve(answers: Vec<String>) -> (String, mpsc::Receiver<(String, Instant)>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (requests, received) = mpsc::channel();
    std::thread::spawn(move || {
        let mut turn = 0;
        for mut client in listener.incoming().flatten() {
            let head: Vec<String> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(request) = head.first() else { continue };
            let answer = if request.contains("/events?") {
                &list(1, "")
            } else {
                let _ = requests.send((request.clone(), Instant::now()));
                turn += 1;
                &answers[(turn - 1).min(answers.len() - 1)]
            };
            let _ = client.write_all(answer.as_bytes());
        }
    });
    let kubeconfig = format!(
        "current-context: a\nclusters: [{{name: c, cluster: {{server: 'http://{address}'}}}}]\n\
         contexts: [{{name: a, context: {{cluster: c}}}}, {{name: b, context: {{cluster: c, namespace: shop}}}}]"
    );
    (kubeconfig, received)
}

#[test]
fn the_waiter_is_a_library_call_that_can_be_spawned() {
    let failed = include_str!("../../../../fixtures/pods/no-command.json").replace(r#""default""#, r#""shop""#);
    let modified = format!(r#"{{"type": "MODIFIED", "object": {}}}"#, failed.replace('\n', ""));
    let same_pod = failed.split_once(r#""status": {"#).unwrap().0.to_owned() + r#""status": {"phase": "Pending"}}"#;
    let (kubeconfig, requests) = serve(vec![list(7, &same_pod), ok(&modified), ok("")]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, kubeconfig).unwrap();
    let (steps, progress) = mpsc::channel();

    let outcome = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let cluster = whykilled_k8s::Cluster::from_kubeconfig(file.path()).await.unwrap().in_namespace("shop");
        let wait = cluster
            .wait(["pod/no-command"])
            .timeout(Duration::from_secs(60))
            .on_progress(move |step| steps.send(step.to_string()).unwrap());
        tokio::spawn(wait.run()).await.unwrap().unwrap()
    });
    assert!(!outcome.is_ready() && !outcome.timed_out(), "{outcome}");
    assert_eq!(outcome.reports().map(|report| report.cause().as_str()).collect::<Vec<_>>(), ["start_failed"]);
    assert_eq!(progress.recv().unwrap(), "pod/no-command: it is pending");
    assert!(requests.recv().unwrap().0.contains("/namespaces/shop/"));
}

#[test]
fn after_410_it_lists_again_and_notices_what_changed_meanwhile() {
    let answers = [list(7, PENDING), ok(GONE), list(9, DONE), ok("")].map(|answer| answer.replace("default", "shop"));
    let (result, requests) = against(answers.to_vec(), "wait pod/solo --context b");
    assert_eq!(result.0, 0, "{}", result.1);
    let watching: Vec<bool> =
        requests[..3].iter().map(|(request, _)| request.contains("watch=true&resourceVersion=7")).collect();
    assert_eq!(watching, [false, true, false]);
    assert!(requests[0].0.starts_with("GET /api/v1/namespaces/shop/pods?fieldSelector=metadata.name%3Dsolo&"));

    let ((code, said), _) = against(vec![list(7, PENDING), ok(GONE), list(9, ""), ok("")], "wait pod/solo");
    assert!(code == 1 && said.contains("was deleted"), "{said}");
}

#[test]
fn after_429_it_waits_as_long_as_it_is_told() {
    let modified = ok(&format!(r#"{{"type": "MODIFIED", "object": {DONE}}}"#));
    let busy = refusal("429 Too Many Requests");
    let ((code, said), requests) = against(vec![busy.clone(), list(7, PENDING), busy, modified], "wait pod/solo");
    assert_eq!(code, 0, "{said}");
    assert!([0, 2].iter().all(|turn| requests[turn + 1].1 - requests[*turn].1 >= Duration::from_secs(1)));
}

#[test]
fn a_server_that_closes_or_fails_at_once_is_not_hammered() {
    for answer in [
        "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".to_owned(),
        ok("not JSON"),
        ok(GONE),
        String::new(),
    ] {
        let ((code, said), requests) = against(vec![list(7, PENDING), answer], "wait pod/solo --timeout 1.5");
        assert!(code == 124 && requests.len() < 10, "{code} after {} requests: {said}", requests.len());
    }
}

#[test]
fn a_403_in_the_middle_ends_it() {
    let ((code, said), requests) = against(vec![list(7, PENDING), ok(""), refusal("403 Forbidden")], "wait pod/solo");
    // After the watch, it tries a list and a get, once each.
    assert!(code == 2 && said.contains("access denied") && requests.len() <= 5, "{said}");
}

#[test]
fn in_github_actions_a_failed_wait_becomes_an_annotation_and_a_summary() {
    let summary = tempfile::NamedTempFile::new().unwrap();
    let failed = DONE.replace(r#""Succeeded""#, r#""Failed", "reason": "Evicted", "message": "low on ##[group]disk""#);
    let wait = format!("wait pod/solo GITHUB_ACTIONS=true GITHUB_STEP_SUMMARY={}", summary.path().display());
    let ((code, said), _) = against(vec![list(7, &failed), ok("")], &wait);
    assert!(code == 1 && said.matches("\n::error title=whykilled%3A evicted::").count() == 1, "{said}");
    assert!(said.contains("## [group]") && !said.contains("##["), "{said}");
    assert!(std::fs::read_to_string(summary.path()).unwrap().contains("### whykilled: evicted"));

    let ((code, said), _) = against(vec![list(7, DONE), ok("")], &wait);
    assert!(code == 0 && !said.contains("::"), "{said}");
}

#[test]
fn unusable_arguments_are_named_before_anything_is_sent() {
    for (arguments, wanted) in [
        ("wait web", "write deployment/web"),
        ("wait -f absent.yaml", "cannot read absent.yaml: No such file"),
        ("wait -f https://example.test/app.yaml", "pipe the file in"),
        ("wait pod/web --stable-for 1h", "raise --timeout"),
        ("wait deploy/a,b", "is not a Kubernetes name"),
        ("pod web -n ../x", "is not a Kubernetes name"),
        ("pod web --context c", "has no context \"c\""),
        ("wait pod/web --timeout soon", "90s"),
    ] {
        let ((code, said), requests) = against(vec![ok("")], arguments);
        assert!(code == 2 && said.contains(wanted) && requests.is_empty(), "{arguments}: {said}");
    }
    let (code, said) = plugin("users: [{name: me, user: {token: [hunter2-hunter2", "pod web");
    assert!(code == 2 && said.contains("not a valid kubeconfig") && !said.contains("hunter2"), "{said}");
}

#[test]
fn it_writes_its_man_pages_and_completions() {
    let directory = tempfile::tempdir().unwrap();
    assert_eq!(plugin("", &format!("generate {}", directory.path().display())), (0, String::new()));
    for file in ["kubectl-whykilled-wait.1", "kubectl-whykilled.bash", "_kubectl-whykilled", "kubectl-whykilled.fish"] {
        assert!(std::fs::read_to_string(directory.path().join(file)).unwrap().contains("restarts"), "{file}");
    }
}
