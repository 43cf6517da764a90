//! pip, uv and Poetry.

use crate::{LIMITED, rerun_under_the_advised_limit};
use whykilled_tests::Run;
use whykilled_tests::installers::{PIP_INSTALL, lab_file};

fn from_wheels() -> String {
    format!("--no-index --find-links {} --target site requests rich jinja2", lab_file("installers/wheels"))
}

#[test]
fn a_build_backend_that_allocates_is_the_victim() {
    let ran = Run::with(LIMITED).python_project("hold(600)").command(PIP_INSTALL);
    ran.cause("memory_guard")
        .says("under pip was stopped by whykilled while building a wheel")
        .says("_in_process.py build_wheel")
        .says("--prefer-binary");
}

#[test]
fn a_missing_requirements_file_is_pips_own_error() {
    let ran = Run::with(LIMITED).command("pip install --disable-pip-version-check -r requirements.txt");
    ran.exits(1).cause("program_error").says("pip failed with exit code 1: ERROR: Could not open requirements file");
    assert!(ran.says("no sign that a limit was hit").findings().is_empty());
}

#[test]
fn a_build_backend_that_is_killed_by_someone_else_is_not_memory() {
    let ran = Run::with("").python_project("hold(100); os.kill(os.getpid(), 9)").command(PIP_INSTALL);
    ran.exits(1).quiet_on("oom_kill").says("rules out the kernel's OOM killer").never_says("Raise");
}

#[test]
fn a_memory_error_names_the_address_space_limit() {
    let ran = Run::with("").python_project("hold(600)").after("ulimit -v 300000").command(PIP_INSTALL);
    ran.cause("allocation_failed").says("(ulimit -v) of 293 MiB").says("MemoryError");
}

#[test]
fn a_hidden_prompt_for_a_keyring_is_a_stall_on_a_socket() {
    let wait = "import signal, socket; signal.alarm(120); one, other = socket.socketpair(); one.recv(1)";
    let running = Run::with("--stall-after 2").python_project(wait).start(PIP_INSTALL);
    running.wait_for(".stderr", "is waiting on a socket");
    running.wait_for(".stderr", "PYTHON_KEYRING_BACKEND");
    // Not SIGINT: a test run that was started in the background ignores that, and so then does pip.
    whykilled_tests::signal(running.pid(), nix::sys::signal::Signal::SIGTERM);
    running.finish().cause("external_signal");
}

#[test]
fn pip_succeeds_under_the_limit_that_size_gave() {
    rerun_under_the_advised_limit(|run| {
        run.command(&format!("pip install --disable-pip-version-check {}", from_wheels()))
    });
}

#[test]
fn uv_runs_out_of_open_files() {
    let run = Run::with("").after("export UV_CACHE_DIR=cache UV_PYTHON=/usr/bin/python3");
    let ran = run.script(&format!("ulimit -n 16; exec uv pip install {}", from_wheels()));
    ran.cause("open_file_limit").says("uv reached its limit of 16 open files");
}

#[test]
fn uv_and_poetry_are_advised_in_their_own_terms() {
    let run = || Run::with(LIMITED).python_project("hold(600)");
    let ran = run().command("uv pip install --no-cache --offline --python /usr/bin/python3 --target site ./project");
    ran.cause("memory_guard").says("under uv was stopped by whykilled while building a wheel").says("--no-build");

    let application =
        "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\npython = '*'\nsample = {path = 'project'}\n";
    let settings = "export POETRY_VIRTUALENVS_IN_PROJECT=1 POETRY_CACHE_DIR=$PWD/cache POETRY_KEYRING_ENABLED=false";
    let ran = run().file("pyproject.toml", application).after(settings).command("poetry install");
    ran.cause("memory_guard")
        .says("under poetry was stopped by whykilled while installing packages")
        .says("POETRY_INSTALLER_MAX_WORKERS=1");
}

#[test]
fn tests_that_are_named_after_limits_are_the_programs_error() {
    let tests = r#"cat >test_limits.py <<'END'
import unittest
class Limits(unittest.TestCase):
    def test_ENOSPC(self):
        """OSError: No space left on device is explained"""
        self.assertEqual(len("[Errno 24] Too many open files"), 0)
    def test_EMFILE(self):
        """retries after EMFILE: too many open files"""
    def test_MemoryError(self):
        self.assertIn("MemoryError", "none")
END
true"#;
    Run::with("").after(tests).command("python3 -m unittest -v test_limits").cause("program_error");
}

#[test]
fn beside_a_passing_test_of_that_name_only_a_real_error_is_a_limit() {
    for (name, body, cause) in [
        ("ENOSPC", "os.write(os.open('/dev/full', os.O_WRONLY), b'a')", "disk_full"),
        (
            "EMFILE",
            "with ExitStack() as all: [all.enter_context(open('/dev/null')) for _ in range(300)]",
            "open_file_limit",
        ),
    ] {
        for (body, cause) in [("self.assertEqual(1, 2)", "program_error"), (body, cause)] {
            let tests = format!(
                "import os, unittest\nfrom contextlib import ExitStack\nclass Limits(unittest.TestCase):\n  \
                 def test_other(self):\n    {body}\n  def test_retries_after_{name}(self):\n    'retries after {name}'\n"
            );
            let run = Run::with("").file("test_limits.py", tests).after("ulimit -n 256");
            run.command("python3 -m unittest -v test_limits").cause(cause);
        }
    }
}
