//! The release workflow and the Action. No runner is at hand, so the Action's one step is started as a runner would.

use crate::release::RELEASE;
use crate::{VERSION, bash};
use serde_json::{Value, json};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Output};
use tempfile::TempDir;
use whykilled_tests::manual::Page;
use whykilled_tests::{repository, workload};

/// Names that a workflow may set, and that a script would like for itself.
const WORKFLOW_VARIABLES: [&str; 8] = ["version", "script", "command", "options", "name", "file", "release", "program"];

/// One job's folders. The Action's repository is `tools/why`, and its releases are files in `server`.
struct Job(TempDir);

impl Job {
    fn new() -> Job {
        let job = Job(tempfile::tempdir().unwrap());
        let release = job.release().display().to_string();
        bash(job.0.path(), &format!("mkdir -p temp work/sub {release} && cp '{}'/* {release}", RELEASE.display()));
        job
    }

    fn release(&self) -> PathBuf {
        self.0.path().join(format!("server/tools/why/releases/download/v{VERSION}"))
    }

    fn step(&self, system: &str, inputs: &Value) -> Output {
        let action: Value =
            serde_saphyr::from_str(&fs::read_to_string(repository().join("action.yml")).unwrap()).unwrap();
        assert!(inputs.as_object().unwrap().keys().all(|name| action["inputs"][name].is_object()), "{inputs}");
        let evaluate = |value: &Value| match value.as_str().unwrap().trim_matches(['$', '{', '}', ' ']) {
            "github.action_repository || github.repository" => "tools/why".to_owned(),
            input => {
                let name = input.strip_prefix("inputs.").unwrap();
                inputs[name].as_str().or(action["inputs"][name]["default"].as_str()).unwrap_or_default().to_owned()
            }
        };
        let (step, path) = (&action["runs"]["steps"][0], |name: &str| self.0.path().join(name));
        let mut shell = Command::new("bash");
        shell.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"].as_str().unwrap()]).env_clear();
        shell.envs(step["env"].as_object().unwrap().iter().map(|(name, value)| (name, evaluate(value))));
        shell.env("PATH", format!("{}:/usr/bin:/bin", path("bin").display())).env("W", workload());
        shell.envs(WORKFLOW_VARIABLES.map(|name| (name, "kept")));
        shell.env("GITHUB_ACTIONS", "true").env("GITHUB_ACTION_PATH", repository()).env("RUNNER_OS", system);
        shell.env("GITHUB_SERVER_URL", format!("file://{}", path("server").display())).env("RUNNER_TEMP", path("temp"));
        shell.env("GITHUB_STEP_SUMMARY", path("summary.md")).env("WHYKILLED_TERMINATION_LOG", "/dev/null");
        let output = shell.current_dir(path("work").join(evaluate(&step["working-directory"]))).output().unwrap();
        println!("{output:?}");
        output
    }

    /// The exit code, stdout and stderr of a step on Linux.
    fn run(&self, inputs: Value) -> (Option<i32>, String, String) {
        let output = self.step("Linux", &inputs);
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }
}

#[test]
fn actionlint_accepts_the_workflow_and_its_use_of_the_action() {
    assert!(bash(repository(), "actionlint -verbose .github/workflows/*.yml 2>&1").contains("Found total 0 errors"));
}

#[test]
fn a_step_keeps_its_output_its_folder_and_its_exit_code() {
    let job = Job::new();
    let script = "echo \"'$(basename \"$PWD\")'\" ${WHYKILLED_STEP_SCRIPT-}\nwhykilled --version";
    let clean = job.run(json!({"run": script, "working-directory": "sub"}));
    assert_eq!(clean, (Some(0), format!("'sub'\nwhykilled {VERSION}\n"), String::new()));
    // The second step needs no download.
    fs::remove_dir_all(job.release()).unwrap();
    let (code, stdout, _) = job.run(json!({"run": "(exit 7) | cat\necho not reached"}));
    assert_eq!((code, stdout.as_str()), (Some(7), ""));
}

#[test]
fn a_step_keeps_the_workflows_variables_and_gets_no_new_ones() {
    let script = format!("printenv {}\nenv | grep -ci '^_wk_\\|^whykilled_step' || true", WORKFLOW_VARIABLES.join(" "));
    assert_eq!(Job::new().run(json!({"run": script})).1, "kept\n".repeat(WORKFLOW_VARIABLES.len()) + "0\n");
}

#[test]
fn a_step_that_outgrows_its_memory_gets_an_annotation_and_a_summary() {
    let job = Job::new();
    let options = "--enforce guard\n--memory 40Mi --report \"$RUNNER_TEMP/a report.json\" # a comment";
    let output = job.step("Linux", &json!({"run": "$W grow 400 200", "options": options}));
    assert_eq!(output.status.signal(), Some(9));
    assert!(String::from_utf8_lossy(&output.stderr).contains("::error title=whykilled%3A memory_guard::"));
    assert!(bash(job.0.path(), "cat summary.md").contains("40 MiB"));
    assert_eq!(bash(job.0.path(), "jq -r .victim.name 'temp/a report.json'"), "workload\n");
}

#[test]
fn the_manuals_example_leaves_the_page_that_it_uploads() {
    let steps: Value = serde_saphyr::from_str(&Page::read("docs/github-actions.md").blocks[0].text).unwrap();
    let job = Job::new();
    // npm fails, since the folder has no lock file.
    bash(job.0.path(), "mkdir bin && ln -s \"$(command -v npm)\" \"$(command -v node)\" bin");
    assert_eq!(job.run(steps[0]["with"].clone()).0, Some(1));
    let page = steps[1]["with"]["path"].as_str().unwrap().replace("${{ runner.temp }}", "temp");
    assert!(fs::read_to_string(job.0.path().join(page)).unwrap().contains("npm"));
}

#[test]
fn a_bad_download_or_input_is_named_and_the_script_does_not_run() {
    let job = Job::new();
    let refusal = |inputs: Value, words: &str| {
        let (code, stdout, stderr) = job.run(inputs);
        assert!(code == Some(125) && stdout.is_empty() && stderr.contains(words), "{stderr}");
    };
    refusal(json!({}), "the input 'run' is empty");
    refusal(json!({"run": "echo ran", "options": "--html 'open"}), "the input 'options' cannot be read");
    bash(&job.release(), "echo more >>whykilled-*.tar.gz");
    refusal(json!({"run": "echo ran"}), "does not match the release's SHA256SUMS");
    bash(&job.release(), "sed -i /tar.gz/d SHA256SUMS");
    refusal(json!({"run": "echo ran"}), "does not match the release's SHA256SUMS");
    fs::remove_dir_all(job.release()).unwrap();
    refusal(json!({"run": "echo ran"}), "cannot download file://");

    bash(job.0.path(), &format!("mkdir bin && ln -s '{}' bin", whykilled_tests::whykilled()));
    assert_eq!(job.run(json!({"run": "echo ran"})).1, "ran\n");
}

#[test]
fn on_another_system_the_script_runs_alone() {
    let output = Job::new().step("macOS", &json!({"run": "echo ran; exit 3", "options": "--fit"}));
    assert_eq!((output.status.code(), output.stdout.as_slice()), (Some(3), b"ran\n".as_slice()));
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("::notice title=whykilled::whykilled needs Linux"));
}
