//! How well `size`'s limit serves real tools under a real cgroup, beside the least limit that works.
//!
//! The host prepares each job, and the guest runs them all.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use whykilled_tests::cgroup::Cgroup;
use whykilled_tests::installers::{provider, source_of};
use whykilled_tests::{MIB, is_guest, program, repository, whykilled};

/// The most that `size`'s limit may be, as a multiple of the least that works.
const MOST_ABOVE_LEAST: f64 = 1.6;

struct Job {
    name: &'static str,
    /// A script that the host runs once, in the job's folder.
    prepare: &'static str,
    /// It may write to `out`, which is empty for each run.
    command: &'static str,
}

const JOBS: &[Job] = &[
    // With an override, the provider's 1.3 GB are not hashed first, which takes the emulator minutes.
    // Its socket cannot be made on the shared folder.
    Job {
        name: "tofu",
        prepare: r#"printf 'terraform {\n required_providers {\n aws = { source = "%s" }\n }\n}\n' "$AWS_SOURCE" >main.tf
            echo 'resource "aws_s3_bucket" "one" { bucket = "one" }' >>main.tf
            printf 'provider_installation {\n dev_overrides {\n "%s" = "%s"\n }\n}\n' "$AWS_SOURCE" "${AWS%/*}" >tofurc"#,
        command: "env TMPDIR=/tmp TF_CLI_CONFIG_FILE=tofurc tofu validate",
    },
    Job {
        name: "pip",
        prepare: "",
        command: "pip install --disable-pip-version-check --no-index --find-links $LAB_INSTALLERS/wheels \
                  --target out requests",
    },
    Job {
        name: "npm",
        prepare: "",
        command: "npm install --offline --no-audit --no-fund --no-update-notifier --cache out/cache --prefix out \
                  $LAB_INSTALLERS/tarballs/typescript-*.tgz",
    },
    Job { name: "java-xmx", prepare: "javac -d . ../Cache.java", command: "java -Xmx192m Cache" },
    Job { name: "java", prepare: "javac -d . ../Cache.java", command: "java Cache" },
];

/// Keeps 96 MiB alive, and replaces all of it five times.
const JAVA_PROGRAM: &str = "class Cache { public static void main(String[] words) { \
    var held = new java.util.HashMap<Integer, byte[]>(); \
    for (int n = 0; n < 6 * 6144; n++) held.put(n % 6144, new byte[1 << 14]); \
    System.out.println(held.values().stream().mapToLong(each -> each.length).sum()); } }";

fn chosen() -> impl Iterator<Item = &'static Job> {
    JOBS.iter().filter(|job| crate::measure::is_chosen(job.name))
}

pub fn limits() {
    if !is_guest() {
        return prepare_and_boot();
    }
    let missed: Vec<&str> = chosen().filter(|job| !is_sized_well(job)).map(|job| job.name).collect();
    assert!(missed.is_empty(), "size's limit thrashes, fails or is too high for {missed:?}");
}

fn prepare_and_boot() {
    // What a guest writes anywhere else is tmpfs, and would count as memory.
    let share = tempfile::tempdir().expect("a scratch directory");
    std::fs::write(share.path().join("Cache.java"), JAVA_PROGRAM).expect("a scratch file");
    for job in chosen() {
        let folder = share.path().join(job.name);
        std::fs::create_dir(&folder).expect("a scratch directory");
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", job.prepare])
            .env("AWS_SOURCE", source_of("aws"))
            .env("AWS", provider("aws"))
            .current_dir(folder);
        assert!(shell.status().expect("sh starts").success(), "{} could not be prepared", job.name);
    }
    let script = r#"set -o pipefail; cp -r "$0" /run/bin; cp "$1" /run/bench
        LAB_BIN=/run/bin /run/bench size-limits | grep --line-buffered '^ '"#;
    let mut guest = Command::new(repository().join("tests/lab/guest-run"));
    guest.env("GUEST_TIMEOUT", "7200").current_dir(&share).args(["--mem", "3072", "--share"]).arg(share.path());
    guest.args(["--", "env", "CHECKPOINT_DISABLE=1"]);
    guest.args(["ONLY", "LAB_INSTALLERS"].map(|name| format!("{name}={}", std::env::var(name).unwrap_or_default())));
    guest.args(["bash", "-c", script]).arg(program("whykilled").with_file_name(""));
    assert!(guest.arg(std::env::current_exe().expect("our own path")).status().expect("guest-run starts").success());
}

/// One run from cold caches.
struct Trial {
    limit_mib: u64,
    finished: bool,
    /// File pages that were dropped for lack of room and then read again.
    reread_mib: u64,
    seconds: f64,
}

impl Trial {
    /// A program that is started twice may read its pages twice. One that reads more than it has room for goes in circles.
    fn works(&self) -> bool {
        self.finished && self.reread_mib <= self.limit_mib
    }
}

fn report_of(job: &Job) -> PathBuf {
    Path::new(job.name).join("report.json")
}

fn try_limit(job: &Job, limit_mib: u64, variables: &[(&str, &str)]) -> Trial {
    let cgroup = Cgroup::of_mib(limit_mib);
    let reread_mib = || {
        let stat = cgroup.read("memory.stat");
        let pages = stat.lines().find_map(|line| line.strip_prefix("workingset_refault_file ")?.parse::<u64>().ok());
        pages.expect("the counter") * 4096 / MIB
    };
    let script = format!(
        "rm -rf out; mkdir -p out/tmp; sync; echo 3 >/proc/sys/vm/drop_caches; {}
         TMPDIR=$PWD/out/tmp exec {} run --report report.json -- {}",
        cgroup.enter(),
        whykilled(),
        job.command,
    );
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).envs(variables.iter().copied()).current_dir(job.name);
    let mut child = shell.stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("sh starts");
    let started = Instant::now();
    // A run that thrashes can go on for hours.
    while child.try_wait().expect("it is our child").is_none() && reread_mib() <= limit_mib {
        std::thread::sleep(Duration::from_millis(200));
    }
    cgroup.write("cgroup.kill", "1");
    let finished = child.wait().expect("it is our child").success();
    let trial = Trial { limit_mib, finished, reread_mib: reread_mib(), seconds: started.elapsed().as_secs_f64() };
    let outcome = if finished { "finished" } else { "failed" };
    println!(
        "    {} in {limit_mib} MiB: {outcome} after {:.0} s, and read {} MiB again",
        job.name, trial.seconds, trial.reread_mib
    );
    trial
}

fn is_sized_well(job: &Job) -> bool {
    let roomy = try_limit(job, 2560, &[]);
    assert!(roomy.works(), "{} fails with room to spare", job.name);
    let answer = Command::new(whykilled()).args(["size", "--json"]).arg(report_of(job)).output().expect("it starts");
    let sizing: serde_json::Value = serde_json::from_slice(&answer.stdout).expect("an answer");
    let [peak, limit] = ["peak_bytes", "limit_bytes"].map(|key| sizing["memory"][key].as_u64().expect("a size") / MIB);
    println!("    {}", sizing["memory"]["reasoning"]);
    let advice = sizing["advice"].as_array().into_iter().flatten().filter(|advice| advice["code"] == "set_variable");
    let variables: Vec<(&str, &str)> =
        advice.filter_map(|advice| advice["setting"].as_str().zip(advice["value"].as_str())).collect();

    let advised = try_limit(job, limit, &variables);
    let (mut too_little, mut least) = (peak * 3 / 4, limit);
    // The first lower end is a guess, and only a run that fails shows that it is one.
    let mut has_failed = false;
    while !has_failed || least - too_little > least.div_ceil(16) {
        if !has_failed && least - too_little <= least / 8 {
            too_little /= 2;
        }
        let middle = (too_little + least) / 2;
        if try_limit(job, middle, &variables).works() {
            least = middle;
        } else {
            (too_little, has_failed) = (middle, true);
        }
    }
    let ratio = limit as f64 / least as f64;
    println!("  {}: peak {peak} MiB, size {limit} MiB {variables:?}, least {least} MiB, {ratio:.2}x", job.name);
    println!("  {}: {:.2}x the time that it takes with room to spare", job.name, advised.seconds / roomy.seconds);
    // A JVM that is given a heap only now had filled the one before with garbage, which cannot be seen from outside.
    advised.works() && (ratio <= MOST_ABOVE_LEAST || !variables.is_empty())
}
