//! OpenTofu with the real AWS and random providers. Nothing here configures AWS or calls it.

use crate::{LIMITED, rerun_under_the_advised_limit};
use nix::sys::signal::Signal;
use std::path::Path;
use whykilled_tests::installers::provider;
use whykilled_tests::{Ran, Run, signal};

const RANDOM: &str = "resource \"random_id\" \"one\" { byte_length = 4 }\n";
/// Keeps an apply going, and its provider in use, until the file `go` exists.
const SLOW_APPLY: &str = r#"resource "random_id" "one" {
  byte_length = 4
  provisioner "local-exec" { command = "echo $$ >applying; until [ -e go ]; do sleep 0.05; done" }
}
"#;

fn project(run: Run, name: &str, body: &str) -> Run {
    let binary = provider(name);
    run.terraform_project(name, Path::new(&binary).parent().unwrap().to_str().unwrap(), body)
}

fn aws_schema(run: Run) -> Ran {
    let initialise = "unset TF_CLI_CONFIG_FILE; tofu init -plugin-dir \"$TF_PLUGINS\" >/dev/null";
    project(run, "aws", "").after(initialise).command("tofu providers schema -json >schema.json")
}

fn through_a_shim(run: Run, body: &str) -> Run {
    let shim = format!("$WK shim {} --out plugins/terraform-provider-random --state-dir state", provider("random"));
    run.terraform_project("random", "plugins", body).after(&shim)
}

fn explained(ran: &Ran) -> Vec<serde_json::Value> {
    let state = ran.directory.path().join("state");
    let lines = Run::with("").command(&format!("$WK explain --json {}", state.display())).stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_aws_provider_is_named_in_full() {
    let binary = provider("aws");
    let ran = aws_schema(Run::with(LIMITED));
    ran.cause("memory_guard").has("/victim/name", binary.rsplit('/').next().unwrap()).says("GOMEMLIMIT=");
}

#[test]
fn the_aws_provider_is_ok_and_silent_without_a_limit_and_under_the_one_that_size_gave() {
    rerun_under_the_advised_limit(|run| {
        let ran = aws_schema(run);
        assert!(ran.cause("ok").findings().is_empty() && ran.stderr.is_empty());
        assert!(ran.file("schema.json").contains("aws_s3_bucket"));
        ran
    });
}

#[test]
fn thirty_aliases_are_counted_and_parallelism_is_not_advised() {
    let alias = |n: u32| {
        format!(
            "provider \"random\" {{ alias = \"a{n}\" }}\nresource \"random_id\" \"r{n}\" {{\n provider = random.a{n}\n \
             byte_length = 4\n depends_on = [terraform_data.gate]\n}}\n"
        )
    };
    let gate = "resource \"terraform_data\" \"gate\" {\n provisioner \"local-exec\" { command = \"sleep 20\" }\n}\n";
    let body: String = (0..30).map(alias).chain([gate.to_owned()]).collect();
    let ran = project(Run::with("--enforce guard --memory 130Mi"), "random", &body).command("tofu apply -auto-approve");
    ran.cause("memory_guard").says(" x terraform-provider-random").says("-parallelism does not change that");
}

#[test]
fn a_long_tmpdir_leaves_no_room_for_the_socket() {
    let long = "export TMPDIR=$(printf '%s/%0110d' \"$PWD\" 0 | cut -c1-110); mkdir $TMPDIR";
    let ran = project(Run::with(""), "random", RANDOM).after(long).command("tofu plan -no-color");
    ran.exits(1).cause("start_failed").says("socket path is too long").says("TMPDIR has 110 characters");
}

#[test]
fn a_mistake_in_the_module_is_not_blamed_on_the_provider_that_tofu_then_ends() {
    let ran = project(Run::with(""), "random", "resource \"random_id\" \"one\" {}").command("tofu plan");
    assert!(ran.cause("program_error").says("Error: Missing required argument").findings().is_empty());
}

#[test]
fn term_is_passed_on_once_and_tofu_gets_the_time_to_unlock_its_state() {
    let running = project(Run::with(""), "random", SLOW_APPLY).start("tofu apply -auto-approve -no-color");
    running.pid_in("applying");
    signal(running.pid(), Signal::SIGTERM);
    let ran = running.finish();
    assert!(ran.stdout.contains("Gracefully shutting down") && !ran.stdout.contains("Two interrupts"));
    assert!(!ran.directory.path().join(".terraform.tfstate.lock.info").exists());
    ran.exits(1).cause("external_signal");
}

#[test]
fn tofu_plans_and_applies_through_a_shim_and_no_shutdown_is_a_failure() {
    let ran = through_a_shim(Run::with(""), RANDOM).script("tofu plan -out plan && tofu apply plan");
    assert!(ran.exits(0).file("terraform.tfstate").contains("b64_url") && ran.findings().is_empty());
    let reports = explained(&ran);
    assert!(!reports.is_empty() && reports.iter().all(|report| report["cause"] == "ok"), "{reports:?}");
}

#[test]
fn a_provider_killed_under_the_shim_is_explained_in_the_state_dir() {
    let second = "resource \"random_id\" \"two\" { byte_length = random_id.one.byte_length }";
    let running =
        through_a_shim(Run::with(""), &format!("{SLOW_APPLY}{second}")).start("tofu apply -auto-approve -no-color");
    running.pid_in("applying");
    let below = |pids: Vec<(u32, String)>, name: &str| -> Vec<(u32, String)> {
        let children = pids.into_iter().flat_map(|(pid, _)| whykilled_tests::children_of(pid));
        children.filter(|(_, found)| found.starts_with(name)).collect()
    };
    let shims = below(below(vec![(running.pid(), String::new())], "tofu"), "terraform-prov");
    signal(below(shims, "terraform-prov")[0].0, Signal::SIGKILL);
    std::fs::write(running.path("go"), "").unwrap();
    let ran = running.finish();
    ran.exits(1).cause("external_signal").says("terraform-provider-random");
    let failures: Vec<serde_json::Value> =
        explained(&ran).into_iter().filter(|report| report["cause"] != "ok").collect();
    assert_eq!(failures.len(), 1, "{failures:?}");
    assert_eq!((&failures[0]["cause"], &failures[0]["victim"]["signal"]), (&"external_signal".into(), &9.into()));
}

#[test]
fn a_provider_over_its_limit_under_the_shim_is_explained_in_the_state_dir() {
    let run = Run::with("").terraform_project("aws", "plugins", "provider \"aws\" {}");
    let shim = format!("$WK shim {} --out plugins/terraform-provider-aws --state-dir state", provider("aws"));
    let ran = run.after(&shim).command("env WHYKILLED_ENFORCE=guard WHYKILLED_MEMORY=100Mi tofu validate");
    assert_eq!(explained(ran.exits(1)).last().unwrap()["cause"], "memory_guard");
}

#[test]
fn a_plan_with_changes_exits_2_and_is_no_failure() {
    let run =
        Run::with("").terraform_project("random", ".", "").file("main.tf", "resource \"terraform_data\" \"a\" {}");
    let ran = run.command("tofu plan -detailed-exitcode");
    assert!(ran.exits(2).cause("ok").stderr.is_empty() && ran.stdout.contains("1 to add"));
    assert!(ran.report["summary"].as_str().unwrap().ends_with("there are changes"));
}
