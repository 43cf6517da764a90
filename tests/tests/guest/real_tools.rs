//! Real pip and OpenTofu under real cgroup limits.

use whykilled_tests::Run;
use whykilled_tests::cgroup::Cgroup;
use whykilled_tests::installers::{PIP_INSTALL, lab_file};

#[test]
fn pip_itself_is_killed() {
    // pip reads a requirements file whole.
    let cgroup = Cgroup::of_mib(96);
    let run = Run::with("").after("truncate -s 300M requirements.txt").inside(&cgroup);
    let ran = run.command("pip install --verbose --no-index -r requirements.txt");
    ran.dies_of(9).cause("oom_kill").has("/confidence", "confirmed").has("/memory/limit_bytes", 96 << 20);
    ran.says("pip was killed by the kernel").says("last said Using pip").says("MiB in ");
}

#[test]
fn pips_build_backend_is_killed_and_pip_exits_1() {
    let cgroup = Cgroup::of_mib(160);
    let ran = Run::with("").python_project("hold(600)").inside(&cgroup).command(PIP_INSTALL);
    ran.exits(1).cause("oom_kill").has("/confidence", "confirmed").has("/victim/signal", 9);
    ran.says("under pip was killed by the kernel while building a wheel").says("build_wheel").says("--prefer-binary");
}

#[test]
fn pip_fills_a_small_tmpdir() {
    let mount = "mount -t tmpfs -o size=1m none scratch";
    let run = Run::with("").after("mkdir scratch; export TMPDIR=$PWD/scratch").with_mounts(mount);
    let wheels = lab_file("installers/wheels");
    let ran = run.command(&format!("pip install --no-index --find-links {wheels} --no-deps --target site pygments"));
    ran.exits(1).cause("disk_full").says("/scratch, a tmpfs of 1 MiB").says("Point TMPDIR");
}

/// The wrapper around OpenTofu and the shim around its provider each tell it, from the one minute that this takes.
#[test]
fn a_provider_under_cpu_100m_misses_its_handshake() {
    // OpenTofu itself would take minutes to start under that limit in an emulator, so the provider lowers it.
    let cgroup = Cgroup::root().child().millicores(2000);
    let slow_starter = format!("#!/bin/sh\necho 10000 >{}\nexec $W spin 600\n", cgroup.file("cpu.max").display());
    let run =
        Run::with("").terraform_project("random", "plugins", "resource \"random_id\" \"one\" { byte_length = 4 }");
    let ran = run
        .file("terraform-provider-slow", slow_starter)
        .after("chmod +x terraform-provider-slow")
        .after("$WK shim terraform-provider-slow --out plugins/terraform-provider-random --state-dir state")
        .inside(&cgroup)
        .command("tofu validate -no-color");
    let told = "missed its 60 s handshake: under cpu: 100m it was throttled in";
    ran.exits(1).cause("start_failed").finding("cpu_throttled").says(told).says("of its time");
    let state = ran.directory.path().join("state");
    assert!(Run::with("").command(&format!("$WK explain {}", state.display())).stdout.contains(told));
}
