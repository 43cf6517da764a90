//! `whykilled explain` on logs of 1 GiB and on long lists of pods, beside grep on the same file.

use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use whykilled_tests::{MIB, repository, whykilled};

const LOG_BYTES: u64 = 1024 * MIB;
const PODS: usize = 5000;
/// What someone without whykilled would search for.
const GREP: [&str; 2] = ["-cE", "Killed|signal: killed|[Oo]ut of memory|No space left|OOM"];

/// A log's name, its nth line, its last line, and the cause that it must get.
type Log = (&'static str, fn(u64) -> String, &'static str, &'static str);

const LOGS: [Log; 3] = [
    (
        "CI log",
        |n| {
            format!(
                "2026-01-05T10:{:02}:{:02}.{:07}Z   Compiling module_{n} v0.{}.0 (/src/modules/{:x})",
                n / 60 % 60,
                n % 60,
                n % 9_999_991,
                n % 31,
                n * 7919
            )
        },
        "g++: fatal error: Killed signal terminated program cc1plus",
        "oom_kill",
    ),
    (
        "JSON lines",
        |n| {
            format!(
                r#"{{"level":"info","ts":1767607200.{n},"logger":"stack","msg":"Reconciling","namespace":"team-{}","id":"{:x}"}}"#,
                n % 97,
                n * 7919
            )
        },
        r#"{"level":"error","msg":"Failed","error":"write /tmp/a: no space left on device"}"#,
        "disk_full",
    ),
    (
        "journal",
        |n| {
            format!(
                "Jan 05 10:{:02}:{:02} node-1 kubelet[812]: I0105 {n} reconciler.go:245] \"Volume attached\" pod=\"shop/web-{:x}\"",
                n / 60 % 60,
                n % 60,
                n * 7919
            )
        },
        "Jan 05 11:00:00 node-1 kernel: Out of memory: Killed process 12 (node) total-vm:900kB, anon-rss:500kB",
        "oom_kill",
    ),
];

pub fn run() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("input");
    println!("| input | size | time | speed | peak memory | time against grep |\n|---|---|---|---|---|---|");
    for (name, line, last_line, cause) in LOGS {
        let block: String = (0..50_000).map(|number| line(number) + "\n").collect();
        let mut file = BufWriter::new(File::create(&path).unwrap());
        (0..LOG_BYTES.div_ceil(block.len() as u64)).for_each(|_| file.write_all(block.as_bytes()).unwrap());
        writeln!(file, "{last_line}").unwrap();
        file.into_inner().unwrap().sync_all().unwrap();
        measure(name, &path, cause, 1);
    }

    let fixture = |name: &str| std::fs::read_to_string(repository().join("fixtures/pods").join(name)).unwrap();
    let copies =
        |pod: &str| (0..PODS).map(|number| pod.replace("a9e22bad", &format!("{number:08}"))).collect::<Vec<_>>();
    let items = copies(&fixture("crash-loop.json")).join(",");
    std::fs::write(&path, format!(r#"{{"apiVersion": "v1", "items": [{items}], "kind": "List"}}"#)).unwrap();
    measure(&format!("{PODS} failed pods, JSON"), &path, "program_error", PODS);

    let list = fixture("list.yaml");
    let items = copies(&format!("- apiVersion{}\n", list.split("\n- apiVersion").nth(1).unwrap())).concat();
    std::fs::write(&path, format!("apiVersion: v1\nitems:\n{items}kind: List\n")).unwrap();
    measure(&format!("{PODS} failed pods, YAML"), &path, "program_error", PODS);
}

fn measure(name: &str, path: &Path, cause: &str, count: usize) {
    let (grep_seconds, ..) = best_of_three(&["grep", GREP[0], GREP[1]], path);
    let (seconds, kibibytes, stdout) = best_of_three(&[&whykilled(), "explain", "--json"], path);
    let causes: Vec<Value> =
        stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["cause"].take()).collect();
    assert!(causes == vec![json!(cause); count], "{name}: {stdout:.2000}");
    let bytes = path.metadata().unwrap().len();
    println!(
        "| {name} | {} MiB | {seconds:.2} s | {:.0} MB/s | {:.1} MiB | {:.1}x |",
        bytes / MIB,
        bytes as f64 / 1e6 / seconds,
        kibibytes / 1024.0,
        seconds / grep_seconds
    );
}

/// The seconds, the peak RSS in KiB and the output. GNU time starts it, so that our own memory is not counted.
fn best_of_three(words: &[&str], path: &Path) -> (f64, f64, String) {
    let once = |_| {
        let started = Instant::now();
        let output = Command::new("time").args(["-f", "%M"]).args(words).arg(path).env("LC_ALL", "C").output().unwrap();
        let kibibytes = String::from_utf8(output.stderr).unwrap().lines().last().unwrap().parse().unwrap();
        (started.elapsed().as_secs_f64(), kibibytes, String::from_utf8(output.stdout).unwrap())
    };
    (0..3).map(once).min_by(|first, second| first.0.total_cmp(&second.0)).unwrap()
}
