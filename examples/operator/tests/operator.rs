//! The operator on a real API server, with real pip and no more access than its manifests give it.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::process::Child;
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::installers::lab_file;
use whykilled_tests::{Run, is_running, signal, wait_for, wait_until};

const ENVIRONMENTS: &str = "/apis/example.com/v1/namespaces/default/pythonenvironments";

/// Ends the operator, and so its runs, however the test ends.
struct Operator(Child);

impl Drop for Operator {
    fn drop(&mut self) {
        signal(self.0.id(), Signal::SIGTERM);
        let _ = self.0.wait();
    }
}

/// The reason and the message of this generation's condition, once an Event says the same.
fn verdict(server: &ApiServer, name: &str, generation: u64) -> (String, String) {
    let ready = server.get_until(&format!("{ENVIRONMENTS}/{name}"), |environment| {
        Some(environment["status"]["conditions"][0].clone()).filter(|ready| ready["observedGeneration"] == generation)
    });
    let installed = ready["reason"] == "Installed";
    assert_eq!(ready["status"], if installed { "True" } else { "False" });
    let events = server.get("/apis/events.k8s.io/v1/namespaces/default/events");
    let says_the_same = |event: &Value| {
        event["regarding"]["name"] == name
            && (&event["reason"], &event["note"]) == (&ready["reason"], &ready["message"])
            && event["type"] == if installed { "Normal" } else { "Warning" }
    };
    assert!(events["items"].as_array().unwrap().iter().any(says_the_same), "{ready:#} {events:#}");
    let [reason, message] = ["reason", "message"].map(|field| ready[field].as_str().unwrap().to_owned());
    println!("{name}: {reason}: {message}");
    (reason, message)
}

#[test]
fn the_diagnosis_reaches_the_condition_and_an_event() {
    let server = ApiServer::start();
    server.kubectl(&["apply", "-f", concat!(env!("CARGO_MANIFEST_DIR"), "/manifests.yaml")]);
    server.kubectl(&["wait", "--for", "condition=Established", "crd/pythonenvironments.example.com"]);
    let project = |while_building: &str| Run::with("").python_project(while_building).command("true").directory;
    let hungry = project("held = hold(300); time.sleep(1)");
    let (root, pid_file) = (hungry.path().join("environments"), hungry.path().join("pid"));
    let stuck = project(&format!("open({pid_file:?}, 'w').write(str(os.getpid())); time.sleep(600)"));

    let kubeconfig = hungry.path().join("kubeconfig");
    std::fs::copy(server.kubeconfig(), &kubeconfig).unwrap();
    let token = server.kubectl(&["create", "token", "pip-operator"]);
    server.kubectl(&["--kubeconfig", kubeconfig.to_str().unwrap(), "config", "set", "users.lab.token", token.trim()]);
    let log = hungry.path().join("log");
    let mut command = server.client(env!("CARGO_BIN_EXE_pip-operator"), &kubeconfig);
    command.arg(&root).stdout(std::fs::File::create(&log).unwrap()).env("TMPDIR", hungry.path());
    command.env("PIP_FIND_LINKS", lab_file("installers/wheels")).env("PIP_ROOT_USER_ACTION", "ignore");
    command.envs(["PIP_NO_INDEX", "PIP_NO_CACHE_DIR", "PIP_DISABLE_PIP_VERSION_CHECK"].map(|name| (name, "1")));
    let operator = Operator(command.spawn().unwrap());

    let create = |name: &str, spec: Value| {
        let (version, kind) = ("example.com/v1", "PythonEnvironment");
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
        server.create(ENVIRONMENTS, &[object]);
    };
    create("web", json!({"requirements": ["jinja2"]}));
    create("typo", json!({"requirements": ["jinja22"]}));
    create("hungry", json!({"requirements": [hungry.path().join("project")], "memoryMiB": 256}));
    create("stuck", json!({"requirements": [stuck.path().join("project")]}));

    assert_eq!(verdict(&server, "web", 1).0, "Installed");
    assert!(root.join("web/jinja2/__init__.py").exists());
    let (reason, message) = verdict(&server, "typo", 1);
    assert!(reason == "ProgramError" && message.contains("No matching distribution found for jinja22"));
    let (reason, message) = verdict(&server, "hungry", 1);
    assert!(reason == "MemoryGuard" && message.contains("under pip") && message.contains("building a wheel"));
    assert!(message.contains("to at least "));
    server.patch(&format!("{ENVIRONMENTS}/hungry"), &json!({"spec": {"memoryMiB": 384}}));
    assert_eq!(verdict(&server, "hungry", 2).0, "Installed");

    let backend: u32 = wait_for("the stuck build", || std::fs::read_to_string(&pid_file).ok()?.parse().ok());
    assert!(is_running(backend));
    drop(operator);
    wait_until("the build to end with the operator", || !is_running(backend));
    let logged = std::fs::read_to_string(log).unwrap();
    println!("{logged}{}", server.kubectl(&["get", "pyenv", "-o", "wide"]));
    assert!(logged.lines().any(|line| line.contains("run{program=\"pip\"") && line.contains("Successfully installed")));
}
