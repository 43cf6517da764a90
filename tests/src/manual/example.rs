//! Runs one block of a page with bash, in a scratch folder that is also its home.

use super::markdown::{Block, Page};
use super::output::agrees;
use crate::installers::lab_file;
use crate::rollout::Namespace;
use crate::watch::{Scene, Script};
use crate::{is_guest, program, repository};
use regex::Regex;
use std::path::Path;

/// Without a server of its own, kubectl would try port 8080. Nothing can listen on port 0.
const NO_CLUSTER: &str = "{current-context: none, contexts: [{name: none, context: {cluster: none}}],
clusters: [{name: none, cluster: {server: 'https://127.0.0.1:0'}}]}";

/// Notes each command that fails, and goes on as a reader's shell would.
const BEFORE_THE_BLOCK: &str = r#"set +e -o pipefail; trap 'echo $? >>~/failures' ERR"#;

/// A block, and the folder that it will run in.
#[must_use]
pub struct Example {
    scene: Scene,
    place: String,
    commands: String,
    /// The output in a `console` block.
    shown: Option<String>,
    next_block: Option<Block>,
    set_up: String,
    launcher: &'static str,
    varying: Vec<&'static str>,
}

/// An example under way. Dropping it ends all that it started.
pub struct Started {
    shell: Script,
    example: Example,
}

/// The block of `page` whose commands have `words`. Give both as plain literals: `manual_text` looks for these calls.
pub fn example(page: &str, words: &str) -> Example {
    let page = Page::read(page);
    let block = page.block_with(words).unwrap();
    let (commands, output) = block.commands_and_output();
    let writes_cgroups = |line: &str| {
        Regex::new("--(cpus|pids|isolate)|--enforce[ =](cgroup|auto)").unwrap().is_match(line)
            || (line.contains("--memory") || line.contains("WHYKILLED_MEMORY")) && !line.contains("--enforce guard")
    };
    assert!(is_guest() || !commands.lines().any(writes_cgroups), "only the guest may run {commands}");
    let example = Example {
        scene: Scene::default(),
        place: format!("{}:{}", page.path, block.line),
        commands,
        shown: (block.language == "console").then_some(output),
        next_block: page.blocks.iter().find(|next| next.line > block.line).cloned(),
        set_up: String::new(),
        launcher: "exec",
        varying: Vec::new(),
    };
    example
        .file("kubeconfig", NO_CLUSTER)
        .link("fixtures", repository().join("fixtures"))
        .link("bin/whykilled", program("whykilled"))
        .link("bin/workload", program("workload"))
}

impl Example {
    /// Writes a file in the folder.
    pub fn file(self, name: &str, text: impl AsRef<[u8]>) -> Example {
        std::fs::create_dir_all(self.scene.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.scene.path(name), text).unwrap();
        self
    }

    /// Makes a symbolic link in the folder. `bin` is first on `PATH`.
    pub fn link(self, name: &str, target: impl AsRef<Path>) -> Example {
        std::fs::create_dir_all(self.scene.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(target, self.scene.path(name)).unwrap();
        self
    }

    /// Gives it the plugin, Helm 3, and an administrator's kubeconfig whose context has this namespace.
    pub fn in_cluster(self, namespace: &Namespace<'_>) -> Example {
        let kubeconfig = std::fs::read_to_string(namespace.server.kubeconfig()).unwrap();
        self.file(
            "kubeconfig",
            kubeconfig.replace("user: lab}", &format!("user: lab, namespace: {}}}", namespace.name)),
        )
        .link("bin/kubectl-whykilled", program("kubectl-whykilled"))
        .link("bin/helm", lab_file("helm3/bin/helm"))
    }

    /// Commands that the same shell runs first. They must succeed, and their output is not compared.
    pub fn after(mut self, set_up: &str) -> Example {
        self.set_up += &format!("{set_up}\n");
        self
    }

    /// Commands whose last one gets the shell as its arguments, such as `exec setpriv --reuid 1234`.
    pub fn through(mut self, launcher: &'static str) -> Example {
        self.launcher = launcher;
        self
    }

    /// Leaves what matches this pattern out of the comparison, on both sides.
    pub fn varying(mut self, pattern: &'static str) -> Example {
        self.varying.push(pattern);
        self
    }

    /// Takes the page's next block for the end of the output.
    pub fn ends_with_the_next_block(mut self) -> Example {
        self.shown = Some(format!("[earlier output]\n{}", self.next_block.as_ref().unwrap().text));
        self
    }

    /// Starts it, for a test that has something to do meanwhile or expects a failure.
    #[must_use]
    pub fn start(self) -> Started {
        let Example { set_up, commands, launcher, .. } = &self;
        let script = format!("set -e\n{set_up}exec >~/output 2>&1\n{BEFORE_THE_BLOCK}\n{commands}touch ~/finished\n");
        // The tests themselves may run in a pod, whose logs are not theirs to write.
        let shell = format!(
            "{launcher} env -i PATH=\"$PWD/bin:$PATH\" HOME=\"$PWD\" KUBECONFIG=\"$PWD/kubeconfig\" LANG=C.UTF-8 \
             WHYKILLED_TERMINATION_LOG=/dev/null WHYKILLED_CONTAINER_LOG=/dev/null bash block >&2"
        );
        let example = self.file("block", script);
        Started { shell: example.scene.start(&shell), example }
    }

    /// Runs it. Every command must succeed.
    #[track_caller]
    pub fn succeeds(self) -> Started {
        self.start().fails_with(&[])
    }
}

impl Started {
    /// Waits for the end. Checks the statuses of the commands that failed, and any output that the page shows.
    #[track_caller]
    pub fn fails_with(self, statuses: &[u8]) -> Started {
        self.shell.wait();
        let Example { scene, place, shown, varying, .. } = &self.example;
        assert!(scene.path("finished").exists(), "{place} did not run to its end");
        let failures: Vec<u8> = scene.read("failures").lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(failures, statuses, "the statuses of the commands of {place} that failed");
        if let Some(shown) = shown {
            assert!(agrees(shown, &scene.read("output"), varying), "{place} shows other output:\n{shown}");
        }
        self
    }

    /// Waits until a file of the folder has `text`. What the block prints is in `output`.
    #[track_caller]
    pub fn until(&self, name: &str, text: &str) {
        self.example.scene.wait_for(name, text);
    }

    /// Asserts that a file of the folder has `text`.
    #[track_caller]
    pub fn wrote(&self, name: &str, text: &str) -> &Started {
        assert!(self.example.scene.read(name).contains(text), "{}: no {text:?} in {name}", self.example.place);
        self
    }

    /// Asserts that the block printed `text`.
    #[track_caller]
    pub fn printed(&self, text: &str) -> &Started {
        self.wrote("output", text)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let Example { scene, place, .. } = &self.example;
        if std::thread::panicking() {
            println!(
                "--- the set-up of {place}\n{}--- its output\n{}",
                scene.read("scripts.log"),
                scene.read("output")
            );
        }
    }
}
