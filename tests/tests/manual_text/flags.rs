//! Every `whykilled` and `kubectl whykilled` command in the manual exists, and has the flags that it is shown with.

use crate::{assert_no_faults, pages};
use regex::Regex;
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::LazyLock;
use whykilled_tests::manual::Page;
use whykilled_tests::program;

/// What `--help` lists for a program or for one of its commands.
struct Help {
    commands: BTreeMap<String, Help>,
    /// Each flag, and whether the next word is its value.
    flags: BTreeMap<String, bool>,
}

static WHYKILLED: LazyLock<Help> = LazyLock::new(|| Help::of("whykilled", &[]));
static PLUGIN: LazyLock<Help> = LazyLock::new(|| Help::of("kubectl-whykilled", &[]));

impl Help {
    fn of(name: &str, command: &[&str]) -> Help {
        let output = Command::new(program(name)).arg("help").args(command).env_clear().output().unwrap();
        assert!(output.status.success(), "{name} help {command:?}: {output:?}");
        let text = String::from_utf8(output.stdout).unwrap();
        let mut flags = BTreeMap::new();
        for found in Regex::new(r"(?m)^  (?:(-[a-zA-Z]), |    )(--[a-z0-9-]+)( <)?").unwrap().captures_iter(&text) {
            let names = [found.get(1), found.get(2)].into_iter().flatten();
            flags.extend(names.map(|name| (name.as_str().to_owned(), found.get(3).is_some())));
        }
        let listed = text.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = listed.map_while(|line| line.split_whitespace().next()).filter(|each| *each != "help");
        let commands = names.map(|each| (each.to_owned(), Help::of(name, &[command, &[each]].concat()))).collect();
        Help { commands, flags }
    }

    /// Checks the words that follow the program's name. They may be a synopsis, such as `[--json | --html FILE]`.
    fn fault_in(&self, words: &[&str]) -> Option<String> {
        // `whykilled --fit -- make` is short for `whykilled run --fit -- make`.
        let is_short = words.first().is_some_and(|first| first.starts_with("--") && !self.flags.contains_key(*first));
        let mut help = self.commands.get("run").filter(|_| is_short).unwrap_or(self);
        let mut words = words.iter().copied();
        let is_placeholder = |word: &str| !word.contains(|c: char| c.is_ascii_lowercase());
        while let Some(word) = words.next().filter(|word| *word != "--") {
            if word.starts_with('-') && word != "-" {
                let flag = word.split('=').next().unwrap();
                let Some(&takes_value) = help.flags.get(flag) else { return Some(format!("it has no flag {flag}")) };
                if takes_value && flag == word && words.clone().next().is_some_and(|next| !next.starts_with('-')) {
                    words.next();
                }
            } else if !help.commands.is_empty() {
                if word == "help" || is_placeholder(word) {
                    continue;
                }
                let Some(command) = help.commands.get(word) else { return Some(format!("{word} is not a command")) };
                help = command;
            }
        }
        None
    }
}

/// Each use of either program in `code`, with the words that follow its name.
fn uses(code: &str) -> Vec<(&'static Help, String)> {
    static USE: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"(?m)(?:^ *|[`(]|(?:[|;&$]|--|sudo|exec|run:|[A-Z]=[^ ]*) +)";
        let arguments = r"((?: +(?:\[[^\]\n]*\]|[^ \n|;&`#<>)]+))+)";
        Regex::new(&format!("{before}(kubectl[ -]|[a-z./]*/)?whykilled{arguments}")).unwrap()
    });
    let code = code.replace("\\\n", " ");
    let one = |found: regex::Captures<'_>| {
        let is_plugin = found.get(1).is_some_and(|start| start.as_str().starts_with("kubectl"));
        // `$(` starts another command.
        (if is_plugin { &*PLUGIN } else { &*WHYKILLED }, found[2].split("$(").next().unwrap().trim().to_owned())
    };
    USE.captures_iter(&code).map(one).collect()
}

fn faults_of(page: &Page) -> Vec<String> {
    let inline = page.inline_code.iter().map(|code| (code.line, code.text.clone()));
    let synopses =
        page.blocks.iter().filter(|block| block.language == "text").map(|block| (block.line, block.text.clone()));
    let commands = page.blocks.iter().map(|block| (block.line, block.commands()));
    let mut faults = Vec::new();
    for (line, code) in inline.chain(synopses).chain(commands) {
        for (help, arguments) in uses(&code) {
            let words: Vec<&str> = arguments
                .split([' ', '[', ']', '|'])
                .map(|word| word.trim_end_matches("..."))
                .filter(|word| !word.is_empty())
                .collect();
            faults.extend(help.fault_in(&words).map(|why| format!("{}:{line}: `{arguments}`: {why}", page.path)));
        }
    }
    faults
}

#[test]
fn every_command_and_flag_exists() {
    let faults: Vec<String> = pages().iter().flat_map(faults_of).collect();
    assert_no_faults(&faults, "Correct each by the program's --help. Put `--` before a command that whykilled runs.");
}

#[test]
fn a_wrong_command_or_flag_is_a_fault_wherever_it_stands() {
    let count = |source: &str| faults_of(&Page::parse("new.md", source)).len();
    for wrong in [
        "`whykilled explane`",
        "`whykilled explain --fit`",
        "`whykilled --fitt -- make`",
        "`sudo whykilled recent --since 1h --sinse=2h`",
        "`kubectl get pod -o json | whykilled explain -z`",
        "`kubectl whykilled run`",
        "`kubectl whykilled -n shop pod web --fail-fast`",
        "```text\nwhykilled size [--json | --yson] FILE...\n```",
        "```sh\nkubectl exec web -- /whykilled inspect 1 \\\n  --fit\n```",
        "```console\n$ whykilled doctor --fit\nsome output\n```",
    ] {
        assert_eq!(count(wrong), 1, "{wrong}");
    }
    for right in ["`whykilled -- make -j8`", "`whykilled --fit -- make -j8`", "`whykilled explain - | jq -r .`"] {
        assert_eq!(count(right), 0, "{right}");
    }
}
