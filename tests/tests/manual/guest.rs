//! Examples that write cgroups or the root folder, listen on a fixed port, or need a real OOM kill.

use whykilled_tests::host::rerun;
use whykilled_tests::installers::provider;
use whykilled_tests::manual::{MEASUREMENTS, example};
use whykilled_tests::watch::Scene;
use whykilled_tests::{is_guest, repository, wait_until};

const UNPRIVILEGED: &str = "chown 1234 .; exec setpriv --reuid 1234 --regid 1234 --clear-groups";

/// On the host it boots the guest, where it runs again. One test holds them all, so that one boot does.
#[test]
fn in_one_boot() {
    if !is_guest() {
        // The programs are copied to where any user can run them.
        let copy = r#"cp -r "$0" "$LAB_BIN" && exec "$@""#;
        let guest = repository().join("tests/lab/guest-run");
        print!(
            "{}",
            rerun(&format!(
                r#"{guest:?} -- env LAB_BIN=/run/bin LAB_TOOLS="$LAB_TOOLS" sh -c '{copy}' "$LAB_BIN" "$@""#
            ))
        );
        return;
    }
    let scene = Scene::default();
    // The journal must reach back further than an example asks, as it does on a machine that has been up a while.
    scene.ask("date --set '1 hour ago'").exits(0);
    let _journald = scene.start(
        "mkdir -p /run/systemd/system /run/log/journal; rm -rf /var/log/journal
         tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id; exec /lib/systemd/systemd-journald",
    );
    wait_until("journald", || scene.ask("journalctl --sync").code == Some(0));
    scene.ask("date --set '1 hour'").exits(0);
    recent_lists_a_kill_for_root_and_says_what_another_user_lacks(&scene);
    a_provider_gets_a_shim();
    the_sidecar_starts_in_a_pod();
    systemd_delegates_a_cgroup();
}

fn recent_lists_a_kill_for_root_and_says_what_another_user_lacks(scene: &Scene) {
    scene.ask(
        "cp $W etl; cd /sys/fs/cgroup; mkdir batch; echo 64M >batch/memory.max; echo 0 >batch/cgroup.procs
         exec $OLDPWD/etl hold 200",
    );
    wait_until("the kill's record", || scene.ask("journalctl --dmesg --priority err").has("Killed process"));
    // The page shows an age in seconds. Within the first second it is "just now".
    wait_until("the kill to be a second old", || scene.ask("$WK recent").has(" ago "));
    example("docs/recent.md", "sudo whykilled recent").after(r#"sudo() { "$@"; }"#).varying(MEASUREMENTS).succeeds();
    example("docs/recent.md", "whykilled recent").through(UNPRIVILEGED).start().fails_with(&[2]);
}

fn a_provider_gets_a_shim() {
    let plugin =
        format!("mkdir /plugins; ln -s '{}' $(grep -o '/plugins/terraform[^ ]*' block | tail -1)", provider("aws"));
    example("docs/terraform.md", "whykilled shim").after(&plugin).succeeds();
    assert!(std::path::Path::new("/shims/terraform-provider-aws").is_file());
}

fn the_sidecar_starts_in_a_pod() {
    let sidecar = example("docs/go-providers.md", "whykilled watch")
        .through("exec unshare --pid --fork --kill-child --mount-proc")
        .after("mkdir /sys/fs/cgroup/app; (echo 0 >/sys/fs/cgroup/app/cgroup.procs; exec workload mark up sleep 600) &")
        .after("workload await up 1")
        .start();
    sidecar.until("output", "watching");
}

/// A user's manager in a cgroup that is theirs, as after a login.
fn systemd_delegates_a_cgroup() {
    let login = "mkdir /sys/fs/cgroup/user /run/user; chown -R 1234 . /sys/fs/cgroup/user /run/user
                 echo 'reader:x:1234:1234::/:/bin/sh' >>/etc/passwd
                 echo 0 >/sys/fs/cgroup/user/cgroup.procs; exec setpriv --reuid 1234 --regid 1234 --clear-groups";
    example("docs/command-line.md", "systemd-run")
        .through(login)
        // Node would take most of the suite's time to start here. `tools.rs` has the real npm.
        .file("bin/npm", "#!/bin/sh\ncd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup) && cat memory.max cpu.max\n")
        .after("chmod +x bin/npm; export XDG_RUNTIME_DIR=/run/user")
        .after("SYSTEMD_GENERATOR_PATH=/nowhere SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/nowhere /lib/systemd/systemd --user --unit=dbus.service &")
        .after("until busctl --user status org.freedesktop.systemd1; do sleep 0.5; done")
        .succeeds()
        .printed("2147483648\n200000 100000\n");
}
