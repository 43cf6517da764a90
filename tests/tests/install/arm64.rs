//! The release for arm64, on an arm64 kernel with pages of 16 KiB. The suite `guest-arm64` has pages of 4 KiB.

use crate::release::EVERY_PLATFORM;
use crate::{VERSION, bash, in_guest, target_dir};
use serde_json::Value;
use std::sync::LazyLock;
use tempfile::TempDir;
use whykilled_tests::whykilled;

/// A folder with the tarball unpacked in it, and with what the guest wrote there.
static WRITTEN: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let tarball = EVERY_PLATFORM.join(format!("whykilled-{VERSION}-aarch64-linux.tar.gz"));
    bash(folder.path(), &format!("tar -xzf '{}' --strip-components 1", tarball.display()));
    std::fs::copy(target_dir().join("cross/lab/workload"), folder.path().join("hog")).unwrap();
    let script = r#"
        uname -m >machine && grep -m1 KernelPageSize /proc/self/smaps >>machine
        "$REPOSITORY/scripts/smoke-test" bin
        # limited NAME COMMAND...: runs it in a new cgroup of 96 MiB.
        limited() (
            cgroup=/sys/fs/cgroup/$1
            mkdir "$cgroup" && echo 96M >"$cgroup/memory.max" && echo 0 >"$cgroup/cgroup.procs" && exec "${@:2}"
        )
        limited killed bin/whykilled run --report killed.json -- ./hog grow 300 60 || true
        limited guarded bin/whykilled run --guard --report guarded.json -- ./hog hold 20 leak 100 10 || true
        for name in killed guarded; do
            cp "/sys/fs/cgroup/$name/memory.events" "$name.events"
            bin/whykilled explain "$name.json" >"$name.txt"
        done
        dmesg >kernel.log"#;
    in_guest("GUEST_KERNEL=linux-image-6.12-arm64-16k", "--arch arm64", folder.path(), script);
    folder
});

fn written(name: &str) -> String {
    std::fs::read_to_string(WRITTEN.path().join(name)).unwrap()
}

/// What the x86-64 build prints for a file of the guest's.
fn here(arguments: &str) -> String {
    bash(WRITTEN.path(), &format!("{} {arguments}", whykilled()))
}

#[test]
fn the_guest_is_arm64_and_its_pages_are_not_of_4_kib() {
    assert_eq!(written("machine").split_whitespace().collect::<Vec<_>>(), ["aarch64", "KernelPageSize:", "16", "kB"]);
}

#[test]
fn its_reports_of_a_real_kill_and_of_the_guard_read_the_same_on_x86_64() {
    for (name, cause, kills) in [("killed", "oom_kill", 1), ("guarded", "memory_guard", 0)] {
        assert!(written(&format!("{name}.events")).contains(&format!("\noom_kill {kills}\n")), "{name}");
        let report: Value = serde_json::from_str(&here(&format!("explain --json {name}.json"))).unwrap();
        assert_eq!(report, serde_json::from_str::<Value>(&written(&format!("{name}.json"))).unwrap());
        assert!(report["cause"] == cause && report["confidence"] == "confirmed", "{report}");
        assert!(report["victim"]["name"] == "hog" && report["memory"]["limit_bytes"] == 96 << 20, "{report}");
        // Pages counted at 4 KiB would come to a quarter of this.
        let peak = report["memory"]["largest_process_peak_bytes"].as_u64().unwrap();
        assert!((60..=100).contains(&(peak >> 20)), "{report}");
        assert_eq!(here(&format!("explain {name}.json")), written(&format!("{name}.txt")));
        assert!(here(&format!("size {name}.json")).contains("memory: "));
    }
}

#[test]
fn its_kernel_log_is_read_at_its_own_page_size_on_x86_64() {
    let said = here("explain kernel.log");
    let held = said.lines().find_map(|line| line.trim().strip_prefix("held by   hog ")).expect(&said);
    let mebibytes: f64 = held.split(" MiB").next().unwrap().parse().unwrap();
    assert!((60.0..=100.0).contains(&mebibytes), "{said}");
}

#[test]
fn the_wheel_and_the_image_hold_the_binary_that_ran() {
    let release = EVERY_PLATFORM.display();
    let script = format!(
        "for platform in manylinux2014_aarch64 musllinux_1_1_aarch64; do
             pip install -q --no-index -f '{release}' --platform $platform --only-binary :all: -t $platform whykilled
             cmp $platform/bin/whykilled bin/whykilled
         done
         tar -xOf '{release}/whykilled-{VERSION}-aarch64-linux-image.tar' layer.tar | tar -xO whykilled | cmp - bin/whykilled"
    );
    bash(WRITTEN.path(), &script);
}

#[test]
fn its_segments_can_be_loaded_with_pages_of_64_kib() {
    let alignments = "readelf -lW bin/whykilled bin/kubectl-whykilled | awk '$1 == \"LOAD\" { print $NF }' | sort -u";
    assert_eq!(bash(WRITTEN.path(), alignments), "0x10000\n");
}
