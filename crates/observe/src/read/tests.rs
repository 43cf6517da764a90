//! The reader on machines that are only files in a folder.

use super::*;
use crate::clock::ThreadUsage;
use crate::track::{Action, Event, Input, Settings, Tracker};
use std::os::unix::fs::FileExt;
use whykilled_diagnosis::evidence::{Ending, Evidence, Source};
use whykilled_diagnosis::text::KnownSecrets;
use whykilled_diagnosis::units::MIB;
use whykilled_diagnosis::{Cause, diagnose};

struct Stopped;

impl Clock for Stopped {
    fn now_ms(&self) -> u64 {
        0
    }

    fn usage(&self) -> ThreadUsage {
        ThreadUsage::default()
    }

    fn unix_ms(&self) -> i64 {
        0
    }
}

type Container = (tempfile::TempDir, Reader, Tracker);

/// A guarded container with a limit of 100 MiB, and these files besides.
fn container(files: &[(&str, &str)], tmpdir: Option<PathBuf>) -> Container {
    container_for(Settings { source: Source::Run, guard: true, ..Settings::default() }, files, tmpdir)
}

fn container_for(settings: Settings, files: &[(&str, &str)], tmpdir: Option<PathBuf>) -> Container {
    let root = tempfile::tempdir().unwrap();
    let usual = [
        ("proc/self/cgroup", "0::/\n"),
        ("proc/self/mountinfo", "5 1 0:5 / /cgroup ro - cgroup2 cgroup2 rw\n"),
        ("cgroup/cgroup.events", ""),
        ("cgroup/memory.max", "104857600\n"),
        ("cgroup/memory.events", "max 0\noom 0\noom_kill 0\n"),
        ("cgroup/memory.stat", "active_anon 0\n"),
    ];
    for (name, content) in usual.iter().chain(files) {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let machine = Machine::at(root.path());
    let scope = Scope { cgroups: machine.own_cgroups(), tmpdir, ..Scope::default() };
    let (mut reader, baseline) = Reader::new(machine, Box::new(Stopped), scope);
    let mut tracker = Tracker::new(settings, baseline);
    requests_after(Event::Conclude, &mut reader, &mut tracker);
    (root, reader, tracker)
}

/// Tells the tracker of an event, and answers all that it then asks for.
fn requests_after(event: Event, reader: &mut Reader, tracker: &mut Tracker) -> Vec<Request> {
    let (mut actions, mut requests) = (tracker.step(Input::Event { at_ms: 0, event }), Vec::new());
    while let Some(Action::Read(request)) = actions.pop() {
        actions = tracker.step(Input::Snapshot(reader.read(&request)));
        requests.push(request);
    }
    requests
}

#[test]
fn after_a_kill_no_file_is_opened_until_the_victims_pages_are_uncharged() {
    let unguarded = Settings { source: Source::Run, ..Settings::default() };
    let (root, mut reader, mut tracker) = container_for(unguarded, &[("cgroup/memory.current", "0\n")], None);
    let current = std::fs::File::options().write(true).open(root.path().join("cgroup/memory.current")).unwrap();
    // Only a reader that has it open already can still read it.
    std::fs::remove_file(root.path().join("cgroup/memory.current")).unwrap();
    std::fs::write(root.path().join("cgroup/memory.events"), "max 9\noom 1\noom_kill 1\n").unwrap();
    let mut opens_files = |charged_mib: u64| {
        current.write_all_at(format!("{:09}\n", charged_mib * MIB).as_bytes(), 0).unwrap();
        let requests = requests_after(Event::Glance, &mut reader, &mut tracker);
        requests.iter().any(|request| !matches!(request, Request::Glance { .. }))
    };
    assert_eq!([100, 100, 1].map(&mut opens_files), [false, false, true]);
}

fn cause_of_sigkill(tracker: &Tracker) -> Cause {
    let evidence = tracker.evidence(Ending::Ended, &mut KnownSecrets::default());
    diagnose(&Evidence { exit_signal: Some(libc::SIGKILL), ..evidence }).cause().clone()
}

#[test]
fn under_gvisor_a_counter_at_zero_rules_nothing_out_and_the_guard_says_that_it_cannot_work() {
    let (_root, _, on_linux) = container(&[("proc/version", "Linux version 6.12.0 #1 SMP\n")], None);
    assert_eq!((cause_of_sigkill(&on_linux), on_linux.guard_obstacle()), (Cause::EXTERNAL_SIGNAL, None));
    let version = "Linux version 4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016\n";
    let (_root, _, sandboxed) = container(&[("proc/version", version)], None);
    assert_eq!(cause_of_sigkill(&sandboxed), Cause::UNKNOWN);
    assert!(sandboxed.guard_obstacle().unwrap().contains("gVisor"));
}

#[test]
fn free_swap_is_room_except_for_what_zswap_keeps_in_memory() {
    let room_mib = |anonymous: u64, zswap: u64| {
        let stat = format!("active_anon {}\nzswap {}\n", anonymous * MIB, zswap * MIB);
        let swap = ("proc/meminfo", "SwapTotal: 1048576 kB\nSwapFree: 51200 kB\n");
        container(&[("cgroup/memory.stat", &stat), swap], None).2.headroom().unwrap().room_bytes / MIB
    };
    assert_eq!([room_mib(90, 0), room_mib(5, 90)], [60, 10]);
}

#[test]
fn a_size_follows_the_short_file_and_asks_the_long_one_when_mapped_pages_move() {
    let pages = |mebibytes: u64| mebibytes * MIB / rustix::param::page_size() as u64;
    let status = "VmHWM: 61440 kB\nVmRSS: 61440 kB\nRssAnon: 20480 kB\nRssFile: 10240 kB\nRssShmem: 30720 kB\n";
    let (root, mut reader, _) = container(&[("proc/7/status", status)], None);
    let mut held_mib = |total: u64, mapped: u64| {
        std::fs::write(root.path().join("proc/7/statm"), format!("9 {} {} 1 0 1 0\n", pages(total), pages(mapped)))
            .unwrap();
        let request = Request::Sizes { pids: vec![7, 8], with_peak: Vec::new() };
        let Reading::Sizes(sizes) = reader.read(&request).reading else { panic!("another reading") };
        sizes.iter().map(|(_, resident)| resident.held_bytes() / MIB).collect::<Vec<u64>>()
    };
    assert_eq!([held_mib(11, 1), held_mib(60, 40), held_mib(75, 40), held_mib(0, 0)], [[10], [50], [65], [50]]);
}

#[test]
fn a_directory_on_a_network_mount_is_not_looked_at_even_behind_a_link() {
    let scratch = tempfile::tempdir().unwrap();
    let path = |name: &str| scratch.path().canonicalize().unwrap().join(name);
    for name in ["remote", "local"] {
        std::fs::create_dir_all(path(name).join("tmp")).unwrap();
        std::os::unix::fs::symlink(format!("local/../{name}"), path(&format!("to-{name}"))).unwrap();
    }
    let mounts = format!("1 0 0:1 / / rw - ext4 root rw\n2 1 0:2 / {} rw - nfs4 server rw\n", path("remote").display());
    for (tmpdir, is_looked_at) in [("to-local/tmp", true), ("remote/tmp", false), ("to-remote/tmp", false)] {
        let (_root, mut reader, _) = container(&[("proc/self/mountinfo", &mounts)], Some(path(tmpdir)));
        let request = Request::ResourcePressure { tmpdirs: Some(Vec::new()), writers: Vec::new() };
        let Reading::ResourcePressure(pressure) = reader.read(&request).reading else { panic!("another reading") };
        assert_eq!(pressure.disks.iter().any(|disk| disk.directory.ends_with(tmpdir)), is_looked_at, "{tmpdir}");
    }
}
