//! What `whykilled watch` costs while nothing happens and while much does, and whether it sees a short spike.

use crate::measure::{cpu_time, status_mib};
use std::time::{Duration, Instant};
use whykilled_tests::watch::{Scene, Sidecar};
use whykilled_tests::{MIB, children_of, installers::lab_file, wait_until};

const IDLE_PROCESSES: usize = 50;
const IDLE_SECONDS: u64 = 30;
const BATCHES: usize = 100;
const BATCH: usize = 100;
const SPIKES: usize = 10;
const PEAK: &str = "whykilled_memory_peak_bytes{container=\"sh\"}";

pub fn run() {
    idle();
    churn();
    spikes();
}

fn watching(scene: &Scene, pid: u32) -> Sidecar<'_> {
    scene.watch(&format!("--pid {pid} --listen 127.0.0.1:0 --state-dir state"))
}

fn idle() {
    let scene = Scene::default();
    let parent = scene.start(&format!("{} wait", "sleep 600 & ".repeat(IDLE_PROCESSES - 1)));
    wait_until("the processes", || children_of(parent.pid()).len() == IDLE_PROCESSES - 1);
    let sidecar = watching(&scene, parent.pid());
    let top = scene.start(&format!("exec {} top -b -d 1 >/dev/null", lab_file("debian/bin/busybox")));
    let peers = [("whykilled watch", sidecar.script.pid()), ("busybox top -d 1", top.pid())];
    std::thread::sleep(Duration::from_secs(5));
    let (started, before) = (Instant::now(), peers.map(|(_, pid)| cpu_time(pid)));
    for _ in 0..IDLE_SECONDS / 10 {
        std::thread::sleep(Duration::from_secs(10));
        sidecar.get("/metrics");
    }
    println!("{IDLE_PROCESSES} idle processes for {IDLE_SECONDS} s, with a state dir and a scrape every 10 s:");
    for ((name, pid), before) in peers.into_iter().zip(before) {
        let share = (cpu_time(pid) - before).as_secs_f64() / started.elapsed().as_secs_f64() * 100.0;
        println!("  {name:<18} {share:.2}% of a core, peak RSS {:.1} MiB", status_mib(pid, "VmHWM"));
    }
}

fn churn() {
    let scene = Scene::default();
    // Each lives long enough to be found, since one that is never seen costs nothing.
    let batch = format!("{} wait", "sleep 0.25 & ".repeat(BATCH));
    let script = format!("$W await go 1; for each in $(seq {BATCHES}); do {batch}; echo >>batches; done; sleep 600");
    let parent = scene.start(&script);
    let sidecar = watching(&scene, parent.pid());
    let pid = sidecar.script.pid();
    scene.release("go");
    println!("{} short-lived processes, {BATCH} at a time:", BATCHES * BATCH);
    for batches in [BATCHES / 10, BATCHES / 4, BATCHES / 2, BATCHES] {
        wait_until("more batches", || scene.read("batches").len() >= batches);
        let page = sidecar.get("/metrics");
        let exits = page.lines().filter(|line| line.starts_with("whykilled_exits_total"));
        let seen: u64 = exits.filter_map(|line| line.rsplit(' ').next()?.parse::<u64>().ok()).sum();
        let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).expect("a running process").count();
        println!(
            "  after {:>6}: {seen:>6} exits counted, RSS {:.2} MiB ({:.2} anonymous), {descriptors} descriptors",
            batches * BATCH,
            status_mib(pid, "VmRSS"),
            status_mib(pid, "RssAnon")
        );
    }
}

fn spikes() {
    println!("A spike of 200 MiB between two scrapes, {SPIKES} times each:");
    let kinds = [
        ("in a running process", "$W await go 1 hold 200 free mark over sleep 600"),
        ("in a new process that exits at once", "$W await go 1; $W hold 200; $W mark over sleep 600"),
    ];
    for (kind, script) in kinds {
        let shown = |_| {
            let scene = Scene::default();
            let parent = scene.start(&format!("{script}; true"));
            let sidecar = watching(&scene, parent.pid());
            std::thread::sleep(Duration::from_secs(1));
            assert!(sidecar.metric(PEAK) < Some(10 * MIB));
            scene.release("go");
            scene.wait_for("over", "\n");
            std::thread::sleep(Duration::from_secs(1));
            sidecar.metric(PEAK).unwrap_or(0) / MIB
        };
        let mut peaks: Vec<u64> = (0..SPIKES).map(shown).collect();
        peaks.sort_unstable();
        let [least, median, most] = [0, SPIKES / 2, SPIKES - 1].map(|index| peaks[index]);
        println!("  {kind}: the next scrape showed {least} to {most} MiB, median {median}");
    }
}
