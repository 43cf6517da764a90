//! A program that misbehaves on request. Its arguments are steps, done in order:
//!
//! ```text
//! workload hold 100 print ready sleep 2 exit 3
//! ```
//!
//! It uses only `std`, so the lab can link it statically with one call to `rustc`.

mod sys;

use std::fs::File;
use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

const MIB: usize = 1 << 20;

fn touched(mebibytes: usize) -> Vec<u8> {
    let mut block = vec![0; mebibytes * MIB];
    block.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
    black_box(block)
}

fn main() {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut held: Vec<Vec<u8>> = Vec::new();
    let mut waits_for_children = false;
    while let Some(step) = words.next() {
        let mut word = || words.next().unwrap_or_else(|| panic!("{step} needs a value"));
        let number = |word: String| word.parse::<f64>().expect("a number");
        match step.as_str() {
            // MIB, as fast as it can.
            "hold" => held.push(touched(number(word()) as usize)),
            // MIB at RATE mebibytes a second.
            "grow" => {
                let (total, rate, started) = (number(word()) as usize, number(word()), Instant::now());
                for done in 1..=total {
                    held.push(touched(1));
                    std::thread::sleep(Duration::from_secs_f64(done as f64 / rate).saturating_sub(started.elapsed()));
                }
            }
            // Like `grow`, but it never makes up for lost time, which after a stall of the emulator would be a burst.
            "leak" => {
                let (total, rate) = (number(word()) as usize, number(word()));
                for _ in 0..total {
                    held.push(touched(1));
                    std::thread::sleep(Duration::from_secs_f64(1.0 / rate));
                }
            }
            // MIB, as fast as it can, with a byte appended to FILE for each mebibyte.
            "tally" => {
                let total = number(word()) as usize;
                let mut file = File::options().create(true).append(true).open(word()).expect("the tally");
                for _ in 0..total {
                    held.push(touched(1));
                    file.write_all(b".").expect("the tally");
                }
            }
            "free" => held.clear(),
            // Writes MIB to a memfd, which is kept open and never mapped.
            "memfd" => {
                let (mut file, block) = (sys::memfd(), vec![7; MIB]);
                (0..number(word()) as usize).for_each(|_| file.write_all(&block).expect("room in memory"));
                std::mem::forget(file);
            }
            // The main thread ends, and another holds MIB for SECONDS.
            "hold-in-thread" => {
                let (total, seconds) = (number(word()) as usize, number(word()));
                std::thread::spawn(move || {
                    std::thread::sleep(Duration::from_millis(100));
                    let _held = touched(total);
                    std::thread::sleep(Duration::from_secs_f64(seconds));
                    std::process::exit(0)
                });
                sys::end_main_thread();
            }
            // Its children are collected by the kernel, so that no status of theirs can be read.
            "ignore-children" => sys::ignore_children(),
            // Starts SCRIPT with sh, and waits for it.
            "sh" => _ = std::process::Command::new("sh").args(["-c", &word()]).status(),
            // Writes to all that is held, so that pages shared by a fork are copied.
            "dirty" => {
                held.iter_mut().for_each(|block| black_box(block).iter_mut().step_by(4096).for_each(|byte| *byte = 2))
            }
            "sleep" => std::thread::sleep(Duration::from_secs_f64(number(word()))),
            "spin" => {
                let (seconds, started) = (number(word()), Instant::now());
                while started.elapsed().as_secs_f64() < seconds {
                    (0..100_000).for_each(|count| _ = black_box(count));
                }
            }
            // Until it has used SECONDS of CPU time.
            "burn" => {
                let wanted_ns = number(word()) * 1e9;
                let times = || std::fs::read_to_string("/proc/self/schedstat").expect("the scheduler's figures");
                while number(times().split(' ').next().unwrap_or_default().to_owned()) < wanted_ns {
                    (0..100_000).for_each(|count| _ = black_box(count));
                }
            }
            // MILLIONS of rounds, so that unlike `spin` it gets nowhere without a core.
            "work" => (0..number(word()) as u64 * 1_000_000).for_each(|count| _ = black_box(count)),
            "print" => println!("{}", word()),
            "eprint" => eprintln!("{}", word()),
            "exit" => std::process::exit(number(word()) as i32),
            // Appends this process's pid to FILE.
            "mark" => {
                let mut file = File::options().create(true).append(true).open(word()).expect("the mark");
                file.write_all(format!("{}\n", std::process::id()).as_bytes()).expect("the mark");
            }
            // Waits until FILE has at least COUNT lines.
            "await" => {
                let (path, count) = (word(), number(word()) as usize);
                while std::fs::read_to_string(&path).map_or(true, |text| text.lines().count() < count) {
                    std::thread::sleep(Duration::from_millis(10));
                }
            }
            // COUNT children go on with the remaining steps, and so does the parent.
            "fork" => waits_for_children = !(0..number(word()) as usize).any(|_| sys::fork_is_child()),
            // COUNT children exit at once, and are never collected.
            "zombies" => {
                if (0..number(word()) as usize).any(|_| sys::fork_is_child()) {
                    std::process::exit(0);
                }
            }
            // MIB of page cache, by reading FILE if it exists and by writing it if not.
            "cache" => cache(&word(), number(word()) as usize),
            // Maps MIB of FILE and touches it, for SECONDS or at least once.
            "map" => sys::touch_mapped(&word(), number(word()) as usize * MIB, Duration::from_secs_f64(number(word()))),
            "read-socket" => {
                let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a loopback port");
                let mut stream =
                    std::net::TcpStream::connect(listener.local_addr().expect("its address")).expect("a connection");
                let _ = stream.read(&mut [0]);
            }
            // Prints the number of each SIGINT, SIGTERM, SIGHUP or real-time signal, and goes on after SIGUSR1.
            "echo-signals" => sys::echo_signals(),
            // Makes the process PID run before any ordinary one.
            "real-time" => sys::make_real_time(number(word()) as i32),
            "segv" => sys::write_to_null(),
            "illegal" => sys::illegal_instruction(),
            "seccomp" => sys::forbid_system_calls(),
            // Becomes the command that the other words make up, which is killed if it locks memory.
            "without-locks" => {
                sys::forbid_memory_locks();
                let error = std::process::Command::new(word()).args(words).exec();
                panic!("{error}");
            }
            // Forks until that fails, and prints how many children it got.
            "fork-all" => println!("{}", sys::fork_until_refused()),
            // Sends SIGINT to its own process group the moment it can take one, and prints how many arrive.
            "interrupt-group" => println!("{}", sys::count_own_interrupt()),
            _ => panic!("no such step: {step}"),
        }
    }
    while waits_for_children && sys::wait_for_child() {}
}

fn cache(path: &str, mebibytes: usize) {
    let mut block = vec![7; MIB];
    if let Ok(mut file) = File::open(path) {
        return (0..mebibytes).for_each(|_| file.read_exact(&mut block).expect("a large enough file"));
    }
    let mut file = File::create(path).expect("a new file");
    for done in 0..mebibytes {
        file.write_all(&block).expect("room on the disk");
        if done % 4 == 3 {
            file.sync_data().expect("a working disk");
        }
    }
}
