//! What `whykilled run` costs with default options, beside tini, `cat` and no wrapper at all.

use crate::measure::{command, compare, cpu_seconds_side_by_side, cpu_time, proc_mib, race, seconds, status_mib};
use nix::sys::signal::{Signal, killpg};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use whykilled_tests::installers::lab_file;
use whykilled_tests::{children_of, wait_until, whykilled, workload};

fn tini() -> String {
    format!("{} -s --", lab_file("debian/usr/bin/tini"))
}

fn ours() -> String {
    format!("{} run --", whykilled())
}

pub fn start_up() {
    const ROUNDS: usize = 3000;
    let wrappers = [tini(), ours(), String::new()];
    for (place, stream) in [("/dev/null", Stdio::null as fn() -> Stdio), ("two pipes", Stdio::piped)] {
        println!("/bin/true, {ROUNDS} rounds, output to {place}:");
        race(ROUNDS, ["tini -s", "whykilled", "bare"], |index| {
            seconds(command(&format!("{} /bin/true", wrappers[index])).stdout(stream()).stderr(stream()))
        });
    }
}

pub fn idle() {
    const SECONDS: u64 = 20;
    for count in [10, 1000] {
        println!("{count} idle processes, for {SECONDS} s after they have settled:");
        let wrappers = [("tini -s", tini()), ("whykilled", ours())].map(|(name, wrapper)| {
            let mut idlers = command(&format!("{wrapper} {} fork {} sleep 600", workload(), count - 1));
            let child =
                idlers.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("it starts");
            let descendants = || children_of(child.id()).iter().map(|(pid, _)| children_of(*pid).len()).sum::<usize>();
            wait_until("the processes", || descendants() == count - 1);
            (name, child)
        });
        std::thread::sleep(Duration::from_secs(5));
        let (started, before) = (Instant::now(), wrappers.each_ref().map(|(_, child)| cpu_time(child.id())));
        std::thread::sleep(Duration::from_secs(SECONDS));
        let (elapsed, after) = (started.elapsed(), wrappers.each_ref().map(|(_, child)| cpu_time(child.id())));
        for (index, (name, mut child)) in wrappers.into_iter().enumerate() {
            let share = (after[index] - before[index]).as_secs_f64() / elapsed.as_secs_f64() * 100.0;
            print!("  {name:<10} {share:.3}% of a core, peak RSS {:.2} MiB", status_mib(child.id(), "VmHWM"));
            for (pid, name) in children_of(child.id()) {
                if name == "workload" {
                    // tini gives its child a process group of its own.
                    let _ = killpg(nix::unistd::Pid::from_raw(pid as i32), Signal::SIGKILL);
                } else {
                    print!(", and {:.2} MiB private to {name}", proc_mib(pid, "smaps_rollup", "Private_Dirty"));
                }
            }
            println!();
            let _ = (killpg(nix::unistd::Pid::from_raw(child.id() as i32), Signal::SIGKILL), child.wait());
        }
    }
}

pub fn output() {
    const ROUNDS: usize = 21;
    for (writes, producer) in [("128 KiB", "bs=128K count=8192"), ("4 KiB", "bs=4K count=262144")] {
        println!("1 GiB into a pipe, in writes of {writes}, {ROUNDS} rounds:");
        let producer = format!("dd if=/dev/zero status=none {producer}");
        let scripts = [format!("{producer} | cat"), format!("{} run --capture always -- {producer}", whykilled())];
        race(ROUNDS, ["cat", "whykilled"], |index| {
            seconds(Command::new("sh").args(["-c", &format!("{} | cat >/dev/null", scripts[index])]))
        });
    }
}

pub fn installs() {
    const ROUNDS: usize = 20;
    const CPU_ROUNDS: usize = 30;
    let names = ["bare", "whykilled"];
    // In memory, so that the disk adds no noise, and no slack for a wrapper to hide in.
    let projects = names.map(|_| tempfile::tempdir_in("/dev/shm").expect("a scratch directory"));
    let in_project = |index: usize, words: &str| {
        let (mut install, project) = (command(words), projects[index].path());
        install.current_dir(project).env("TMPDIR", project).env("npm_config_cache", "cache");
        install.stdout(Stdio::piped()).stderr(Stdio::piped());
        install
    };
    let offline = "--offline --no-audit --no-fund --no-update-notifier";
    for (index, project) in projects.iter().enumerate() {
        std::fs::write(project.path().join("package.json"), "{}").expect("a scratch file");
        for tarball in std::fs::read_dir(lab_file("installers/tarballs")).expect("the lab's packages").flatten() {
            seconds(&mut in_project(index, &format!("npm install {offline} {}", tarball.path().display())));
        }
    }
    let wheels = lab_file("installers/wheels");
    let pip = format!("pip install --no-index --find-links {wheels} --target site requests rich jinja2");
    let wrappers = [String::new(), ours()];
    for (name, install, result) in
        [("pip install", pip, "site"), ("npm ci", format!("npm ci {offline}"), "node_modules")]
    {
        let afresh = |index: usize| {
            let _ = std::fs::remove_dir_all(projects[index].path().join(result));
            in_project(index, &format!("{} {install}", wrappers[index]))
        };
        println!("{name} from local files, elapsed time in turns, {ROUNDS} rounds:");
        race(ROUNDS, names, |index| seconds(&mut afresh(index)));
        println!("{name} from local files, CPU time side by side on one core, {CPU_ROUNDS} rounds:");
        compare(CPU_ROUNDS, names, |_| cpu_seconds_side_by_side([0, 1].map(afresh)));
    }
}
