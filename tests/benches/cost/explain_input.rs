//! `whykilled explain` on logs of 1 GiB and on long lists of pods, beside ripgrep searching for the same keywords.
//! Then its memory on inputs that pack as many values as they can.

use serde_json::{Value, json};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use whykilled_tests::{MIB, repository, whykilled};

const LOG_BYTES: u64 = 1024 * MIB;
const PODS: usize = 5000;
const DENSE_BYTES: usize = 8 * MIB as usize;

/// A log's name, its nth line, its last line, and the cause that it must get.
type Log = (&'static str, fn(u64) -> String, &'static str, &'static str);

const LOGS: [Log; 4] = [
    (
        "log with a keyword in every 20th line",
        |n| match n % 100 {
            0 => format!("2026-01-05T10:00:00Z WARN upstream {n} timed out, retrying"),
            20 => format!("2026-01-05T10:00:00Z INFO hook {n} finished, exit code 0"),
            40 => format!("2026-01-05T10:00:00Z INFO forwarding signal to worker {n}"),
            60 => format!("2026-01-05T10:00:00Z INFO killed {n} idle connections"),
            80 => format!("2026-01-05T10:00:00Z INFO cache evicted {n} entries"),
            _ => format!(
                "2026-01-05T10:00:00Z INFO GET /items/{:x} status=200 bytes={n} agent=shop/2.{}",
                n * 7919,
                n % 31
            ),
        },
        "run.sh: line 4: 41 Segmentation fault (core dumped) ./serve",
        "crash",
    ),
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
    println!("| input | size | time | speed | peak memory | time against ripgrep |\n|---|---|---|---|---|---|");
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
    dense_inputs(&path);
}

fn dense_inputs(path: &Path) {
    let state = r#"{"state":{"terminated":{"exitCode":1}}}"#;
    let pod = r#"{"kind":"Pod","metadata":{"name":"a"},"status":{"phase":"Failed","reason":"Evicted"},"extra":["#;
    // What comes first, what is repeated with a number for `#`, and what comes last.
    let inputs: [(&str, &str, &str, &str); 10] = [
        ("a field of small objects", pod, r#"{"a":0},"#, "0]}"),
        ("a field of numbers", pod, "0,", "0]}"),
        ("the same in YAML", "kind: Pod\nextra:\n", "- a: 0\n", ""),
        ("the same, in YAML on one line", "kind: Pod\nextra: [", "0,", "0]\n"),
        ("containers of one pod", r#"{"containerStatuses":["#, &format!("{state},{:300}", ""), "{}]}"),
        ("a list of states", "[", &format!("{state},"), "{}]"),
        ("described containers", "Name: a\nContainers:\n", "  c#:\n    State: Terminated\n      Exit Code: 1\n", ""),
        ("Events of many pods", "", "1m Warning FailedScheduling pod/p# 0/1 nodes are available\n", ""),
        ("rows of pods", "", "p# 0/1 OOMKilled 1 1m\n", ""),
        ("an entry with a long list", r#"{"msg":"signal: killed","list":["#, &format!("{:12}0,", ""), "0]}"),
    ];
    println!("\n| input of 8 MiB | peak memory against its size |\n|---|---|");
    for (name, first, repeated, last) in inputs {
        let middle = (0..DENSE_BYTES / repeated.len()).map(|number| repeated.replace('#', &number.to_string()));
        let text = format!("{first}{}{last}", middle.collect::<String>());
        std::fs::write(path, &text).unwrap();
        let (_, kibibytes, _) = best_of_three(&[&whykilled(), "explain", "--json"], path);
        println!("| {name} | {:.1}x |", kibibytes * 1024.0 / text.len() as f64);
    }
}

fn measure(name: &str, path: &Path, cause: &str, count: usize) {
    let keywords = whykilled_explain::keywords();
    let search = ["rg", "--count", "--ignore-case", "--fixed-strings"].into_iter();
    let search: Vec<&str> = search.chain(keywords.iter().flat_map(|keyword| ["-e", keyword])).collect();
    let (grep_seconds, ..) = best_of_three(&search, path);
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
