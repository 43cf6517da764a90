//! Runs `whykilled watch` beside a script, in a scratch directory.

use crate::{wait_for, whykilled, workload};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde_json::Value;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use tempfile::TempDir;

/// A scratch directory for scripts. In them `$W` is the workload and `$WK` is whykilled.
pub struct Scene(TempDir);

/// A script in a process group of its own, which is killed when this is dropped.
pub struct Script(Child);

/// A running `whykilled watch --log-format json`.
pub struct Sidecar<'a> {
    scene: &'a Scene,
    /// Its process.
    pub script: Script,
}

impl Default for Scene {
    fn default() -> Scene {
        Scene(tempfile::tempdir().expect("a scratch directory"))
    }
}

impl Scene {
    /// A path in the directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The content of a file there. Empty if there is none.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// Waits until a file holds `text`, and returns all of it.
    #[track_caller]
    pub fn wait_for(&self, name: &str, text: &str) -> String {
        wait_for(&format!("{text:?} in {name}"), || Some(self.read(name)).filter(|content| content.contains(text)))
    }

    /// Lets the workloads go on that `await NAME 1`.
    pub fn release(&self, name: &str) {
        fs::write(self.path(name), "\n").expect("a scratch file");
    }

    /// Starts a shell script.
    pub fn start(&self, script: &str) -> Script {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("ulimit -c 0; {script}")]).env("W", workload()).env("WK", whykilled());
        let said = File::options().create(true).append(true).open(self.path("scripts.log")).expect("a scratch file");
        shell.current_dir(&self.0).stdin(Stdio::null()).stderr(said).process_group(0);
        Script(shell.spawn().expect("sh starts"))
    }

    /// Starts the sidecar with `options`, and waits until it has looked around. Its streams are `out` and `err`.
    pub fn watch(&self, options: &str) -> Sidecar<'_> {
        self.watch_through("", options)
    }

    /// The same, through a program that ends by running it.
    pub fn watch_through(&self, launcher: &str, options: &str) -> Sidecar<'_> {
        let trace = crate::next_trace().map(|(name, path)| format!("export {name}={path}; ")).unwrap_or_default();
        let script =
            self.start(&format!("{trace}exec {launcher} \"$WK\" watch --log-format json {options} >out 2>err"));
        wait_for("the sidecar's first words", || {
            self.read("err").lines().find(|line| !line.contains("listening")).map(drop)
        });
        Sidecar { scene: self, script }
    }
}

impl Script {
    /// The shell's pid.
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Waits for it to end, without collecting it: on any kernel its status can then be read, and its group stays ours.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
        use std::os::unix::process::ExitStatusExt;
        let flags = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT | WaitPidFlag::WNOHANG;
        crate::waiting::wait_for_end("a script's end", || {
            match waitid(Id::Pid(Pid::from_raw(self.pid() as i32)), flags) {
                Ok(WaitStatus::Exited(_, code)) => Some(ExitStatus::from_raw(code << 8)),
                Ok(WaitStatus::Signaled(_, signal, _)) => Some(ExitStatus::from_raw(signal as i32)),
                _ => None,
            }
        })
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        let _ = (killpg(Pid::from_raw(self.pid() as i32), Signal::SIGKILL), self.0.wait());
    }
}

/// The reports among the lines of a log.
pub fn reports_in(log: &str) -> Vec<Value> {
    let objects = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    objects.filter(|object| object["schema_version"] == 1).collect()
}

/// What each report is about: its cause, or for a warning its finding.
pub fn topics(reports: &[Value]) -> Vec<&str> {
    let codes =
        reports.iter().map(|each| if each["cause"] == "ok" { &each["findings"][0]["code"] } else { &each["cause"] });
    codes.map(|code| code.as_str().expect("a code")).collect()
}

/// The value of one series in a page of metrics.
pub fn metric(page: &str, series: &str) -> Option<u64> {
    page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

impl Sidecar<'_> {
    /// Its reports so far.
    pub fn reports(&self) -> Vec<Value> {
        reports_in(&self.scene.read("out"))
    }

    /// Waits for a report with this cause, or a warning with this code.
    #[track_caller]
    pub fn wait_for(&self, topic: &str) -> Value {
        wait_for(&format!("a report of {topic}"), || {
            let mut reports = self.reports();
            let index = topics(&reports).iter().position(|each| *each == topic)?;
            Some(reports.swap_remove(index))
        })
    }

    /// Waits for it to exit 0 by itself, and returns its reports.
    #[track_caller]
    pub fn finish(&self) -> Vec<Value> {
        assert_eq!(self.script.wait().code(), Some(0));
        self.reports()
    }

    /// Sends it SIGTERM, and then does the same.
    #[track_caller]
    pub fn stop(&self) -> Vec<Value> {
        crate::signal(self.script.pid(), Signal::SIGTERM);
        self.finish()
    }

    /// Opens a connection to where it listens.
    pub fn connect(&self) -> TcpStream {
        let said = self.scene.wait_for("err", "listening on ");
        let address = said.split("listening on ").nth(1).and_then(|rest| rest.split('"').next()?.parse().ok());
        let address: SocketAddr = address.expect("an address");
        let stream = TcpStream::connect(address).expect("it listens");
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).expect("a timeout");
        stream
    }

    /// Sends bytes, and returns all that comes back before the connection ends.
    pub fn exchange(&self, request: &[u8]) -> String {
        let (mut stream, mut response) = (self.connect(), Vec::new());
        // A refusal may reset the connection before all is sent.
        let _ = (stream.write_all(request), stream.read_to_end(&mut response));
        String::from_utf8_lossy(&response).into_owned()
    }

    /// The body of a page that must be there.
    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        let response = self.exchange(format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").as_bytes());
        assert!(response.starts_with("HTTP/1.1 200 "), "{response}");
        response.split_once("\r\n\r\n").expect("a head").1.to_owned()
    }

    /// The value of one series now.
    pub fn metric(&self, series: &str) -> Option<u64> {
        metric(&self.get("/metrics"), series)
    }
}

impl Drop for Sidecar<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("--- stdout\n{:.20000}\n--- stderr\n{}", self.scene.read("out"), self.scene.read("err"));
        }
    }
}
