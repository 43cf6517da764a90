//! An operator that throws its children's output away runs real pip in a container that is too small, under a real
//! kubelet. An init container brings whykilled.

use serde_json::{Value, json};
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use whykilled_tests::installers::lab_file;
use whykilled_tests::kubelet::{Pods, run_pods};

/// It ends only once a report is stored, and says how long after pip's end that was.
const OPERATOR: &str = r#"
    now() { busybox cut -d' ' -f1 /proc/uptime; }
    pip install --no-index --no-cache-dir --target /scratch/site /wheels/*.whl >/dev/null 2>&1
    echo "operator: pip exited $? at $(now)"
    until busybox ls /scratch/state/*.report.json >/dev/null 2>&1; do busybox sleep 0.1; done
    echo "operator: still here at $(now)"
    busybox ls /scratch/site/generated.py 2>/dev/null
    busybox sleep 1"#;

/// Like a cloud's SDK, it has a generated module that takes far more memory to compile than to unpack.
fn write_wheel(folder: &Path) {
    let script = r#"import zipfile
with zipfile.ZipFile("generated-1-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
    wheel.writestr("generated.py", "".join(f"field{n} = dict(name=str({n}), kinds=[1, 2, 3])\n" for n in range(40000)))
    wheel.writestr("generated-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: generated\nVersion: 1\n")
    wheel.writestr("generated-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    wheel.writestr("generated-1.dist-info/RECORD", "")"#;
    assert!(Command::new("python3").args(["-c", script]).current_dir(folder).status().unwrap().success());
}

fn pod(name: &str, wheels: &Path, preparation: &str, wrapper: &str, shares_pids: bool) -> String {
    let python = lab_file("installers/python");
    let from_host = [
        ("/usr", "/usr"),
        ("/usr/lib", "/lib"),
        ("/usr/lib64", "/lib64"),
        (&python, &python),
        (wheels.to_str().unwrap(), "/wheels"),
    ];
    let own = |name: &str| json!({"name": name, "mountPath": format!("/{name}")});
    let (mut mounts, mut volumes) = (vec![own("tools"), own("scratch")], Vec::new());
    volumes.extend(["tools", "scratch"].map(|name| json!({"name": name, "emptyDir": {}})));
    for (index, (source, target)) in from_host.into_iter().enumerate() {
        mounts.push(json!({"name": format!("host{index}"), "mountPath": target, "readOnly": true}));
        volumes.push(json!({"name": format!("host{index}"), "hostPath": {"path": source}}));
    }
    let locked =
        json!({"readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let variables = [("PATH", format!("/tools:{python}/bin:/bin")), ("TMPDIR", "/scratch".to_owned())];
    let spec = json!({
        "hostNetwork": true, "restartPolicy": "OnFailure", "shareProcessNamespace": shares_pids, "volumes": volumes,
        "securityContext": {"runAsUser": 65532, "runAsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        "initContainers": [{
            "name": "whykilled", "image": "localhost/whykilled:1", "securityContext": locked,
            "args": preparation.split(' ').collect::<Vec<&str>>(), "volumeMounts": [own("tools")],
        }],
        "containers": [{
            "name": "operator", "image": "localhost/lab:1", "securityContext": locked, "volumeMounts": mounts,
            "command": wrapper.split_whitespace().chain(["/bin/sh", "-c", OPERATOR]).collect::<Vec<&str>>(),
            "env": variables.map(|(name, value)| json!({"name": name, "value": value})),
            "resources": {"limits": {"memory": "96Mi"}},
        }],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}).to_string()
}

static PODS: LazyLock<Pods> = LazyLock::new(|| {
    // The guest has a /tmp of its own.
    let wheels = Path::new(env!("CARGO_TARGET_TMPDIR")).join("stand-in-wheels");
    std::fs::create_dir_all(&wheels).unwrap();
    write_wheel(&wheels);
    let shim = |options: &str| format!("shim pip --out /tools/ --state-dir /scratch/state {options}");
    let wrapper = "/tools/whykilled run --guard-stops descendant --state-dir /scratch/state --";
    run_pods(&[
        pod("wrapped", &wheels, "copy-self /tools", wrapper, false),
        pod("shimmed", &wheels, &shim("--guard --kill-exit-code 99"), "", true),
        pod("fitted", &wheels, &shim("--fit --summary"), "", false),
    ])
});

/// The log of an operator that was never restarted.
fn log_of(pod: &str) -> String {
    let (status, log) = (&PODS.status(pod)["containerStatuses"][0], PODS.logs(pod, "operator"));
    println!("{status}\n{log}");
    assert_eq!(
        (&status["restartCount"], &status["state"]["terminated"]["reason"]),
        (&Value::from(0), &"Completed".into())
    );
    log.split_whitespace().collect::<Vec<&str>>().join(" ")
}

#[track_caller]
fn assert_names_pip_the_limit_and_the_fix(log: &str) {
    for part in [
        "whykilled: pip was stopped by whykilled",
        "the 96 MiB limit",
        "Raise resources.limits.memory to at least",
        "PIP_COMPILE=0",
    ] {
        assert_eq!(log.matches(part).count(), 1, "{part:?}");
    }
}

#[test]
fn a_wrapped_operator_loses_only_pip_and_its_log_says_so() {
    let log = log_of("wrapped");
    assert_names_pip_the_limit_and_the_fix(&log);
    assert!(log.contains("which goes on"));
}

#[test]
fn a_shims_verdict_reaches_the_log_of_a_container_whose_first_process_is_not_pid_1() {
    let log = log_of("shimmed");
    assert_names_pip_the_limit_and_the_fix(&log);
    assert!(log.contains("while installing packages") && log.contains("operator: pip exited 99"));
}

#[test]
fn with_fit_in_the_shim_the_install_succeeds() {
    let log = log_of("fitted");
    assert!(
        ["operator: pip exited 0", "--fit set PIP_COMPILE=0", "/scratch/site/generated.py"]
            .iter()
            .all(|part| log.contains(part))
    );
}
