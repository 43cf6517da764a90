//! Under an interactive shell on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use whykilled_tests::{wait_until, whykilled, workload};

struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<String>>,
    shell: Child,
    directory: tempfile::TempDir,
}

impl Terminal {
    fn open() -> Terminal {
        let pty = nix::pty::openpty(None, None).unwrap();
        let directory = tempfile::tempdir().unwrap();
        let slave = || pty.slave.try_clone().unwrap();
        let mut shell = Command::new("setsid");
        shell.args(["--ctty", "bash", "--norc", "--noediting", "-i"]).current_dir(&directory).env_clear();
        shell.envs([
            ("WK", whykilled()),
            ("W", workload()),
            ("TERM", "xterm".into()),
            ("PATH", "/usr/bin:/bin".into()),
        ]);
        let shell = shell.stdin(slave()).stdout(slave()).stderr(slave()).spawn().unwrap();
        let screen = Arc::new(Mutex::new(String::new()));
        let (mut display, shared) = (File::from(pty.master.try_clone().unwrap()), screen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut chunk) {
                shared.lock().unwrap().push_str(&String::from_utf8_lossy(&chunk[..length]));
            }
        });
        Terminal { keyboard: pty.master.into(), screen, shell, directory }
    }

    /// Types `keys`, waits for `expected`, and returns what was shown up to it.
    #[track_caller]
    fn send(&mut self, keys: &str, expected: &str) -> String {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        wait_until(expected, || self.screen.lock().unwrap().contains(expected));
        let mut screen = self.screen.lock().unwrap();
        let end = screen.find(expected).unwrap() + expected.len();
        screen.drain(..end).collect()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        println!("{}", self.screen.lock().unwrap());
        let _ = (self.shell.kill(), self.shell.wait());
    }
}

#[test]
fn the_command_has_the_terminal_and_can_prompt() {
    let mut terminal = Terminal::open();
    terminal.send(
        "$WK -- sh -c 'test -t 0 -a -t 1 -a -t 2 && printf \"name%s \" ?; read name; echo hello-$name'\n",
        "name? ",
    );
    terminal.send("you\n", "hello-you");
}

#[test]
fn ctrl_c_arrives_once() {
    let mut terminal = Terminal::open();
    terminal.send("$WK -- sh -c 'echo $PPID >wrapper; exec $W echo-signals'; echo status-$?\n", "listening");
    let wrapper = std::fs::read_to_string(terminal.directory.path().join("wrapper")).unwrap().trim().parse().unwrap();
    for _ in 0..5 {
        terminal.send("\x03", "got 2");
        whykilled_tests::signal(wrapper, nix::sys::signal::Signal::SIGTERM);
        assert!(!terminal.send("", "got 15").contains("got 2"));
    }
    whykilled_tests::signal(wrapper, nix::sys::signal::Signal::SIGUSR1);
    terminal.send("", "status-0");
}

#[test]
fn ctrl_z_stops_the_job_and_fg_resumes_it() {
    let mut terminal = Terminal::open();
    terminal.send("$WK -- sh -c 'echo up-$((1+1)); read word; echo heard-$word; exit 7'\n", "up-2");
    for _ in 0..2 {
        terminal.send("\x1a", "Stopped");
        terminal.send("echo back-$((2+2))\n", "back-4");
        terminal.send("fg\n", "exit 7'\r\n");
        // The shell prints the command before it hands the terminal over.
        wait_until("the job to run", || {
            let wrapper = whykilled_tests::children_of(terminal.shell.id())[0].0;
            let mut states = whykilled_tests::children_of(wrapper)
                .into_iter()
                .map(|(pid, _)| std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap());
            states.all(|stat| !stat.contains(") T "))
        });
    }
    terminal.send("this\n", "heard-this");
    terminal.send("echo status-$?\n", "status-7");
}

#[test]
fn colour_is_for_a_terminal_and_not_under_no_color() {
    let mut terminal = Terminal::open();
    assert!(terminal.send("$WK -- false; echo end-$?\n", "end-1").contains("\x1b[1;31mwhykilled:"));
    assert!(terminal.send("NO_COLOR=1 $WK -- false; echo end-$?\n", "end-1").contains("whykilled: false failed"));
}

#[test]
fn a_hidden_prompt_is_named_as_the_reason_for_a_stall() {
    let mut terminal = Terminal::open();
    terminal.send("$WK --stall-after 500ms -- sh -c 'read password'\n", "is waiting for input from the terminal");
    terminal.send("\necho end-$?\n", "end-0");
}
