//! Each tool against its file in `fixtures/tools/`, whose README gives the format.

use super::{Tool, catalog};
use crate::evidence::*;
use crate::linux;
use crate::rules::diagnose;
use crate::text::{CommandLine, KnownSecrets};
use crate::units::MIB;

fn evidence(command: CommandLine, ending: &str, output: &str) -> Evidence {
    let exit_code = ending.strip_prefix("exit ").map(|code| code.parse().unwrap());
    let kills = u64::from(exit_code.is_none());
    let level = CgroupLevel { limit_bytes: Some(512 * MIB), ooms: Some(kills), ..CgroupLevel::default() };
    let compilers = Holder { name: "cc1plus".into(), count: 4, bytes: 500 * MIB };
    Evidence {
        source: Source::Run,
        command,
        pid: Some(10),
        ending: Ending::Ended,
        exit_code,
        exit_signal: exit_code.is_none().then_some(linux::SIGKILL),
        cgroup: Some(MemoryCgroup { version: 2, exclusive: true, levels: vec![level], ..MemoryCgroup::default() }),
        oom_kills: Some(OomKills { total: kills, ..OomKills::default() }),
        memory: MemoryUse { at_end: vec![compilers], ..MemoryUse::default() },
        output: Output::from_streams(&[output], ending != "exit 0", &KnownSecrets::default()),
        ..Evidence::default()
    }
}

#[test]
fn each_tool_is_recognised_and_advised_in_its_own_terms() {
    for tool in catalog::TOOLS {
        let path = format!("{}/../../fixtures/tools/{}.txt", env!("CARGO_MANIFEST_DIR"), tool.name);
        let fixture = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path}: {error}"));
        let mut lines = fixture.lines().peekable();
        let mut header = |mark: &str| lines.next_if(|line| line.starts_with(mark)).map(|line| &line[mark.len()..]);
        let (command, ending) = (CommandLine::new(header("$ ").unwrap().split(' ')), header("! ").unwrap());
        let expected: Vec<&str> = std::iter::from_fn(|| header("= ")).collect();
        let output = lines.collect::<Vec<&str>>().join("\n");

        assert_eq!(Tool::run_by(&command).map(|found| found.name), Some(tool.name));
        let said = diagnose(&evidence(command.clone(), ending, &output)).brief(usize::MAX);
        assert!(!expected.is_empty() && expected.iter().all(|text| said.contains(text)), "{}: {said}", tool.name);
        let clean = diagnose(&evidence(command, "exit 0", &output));
        assert!(clean.findings().is_empty() && clean.advice().is_empty(), "{} spoke on a clean run", tool.name);
    }
}

#[test]
fn a_tool_is_found_behind_its_interpreter_and_its_version() {
    for (command, name) in [
        ("python3.12 -m pip install x", Some("pip")),
        ("/usr/bin/pip3.11 install x", Some("pip")),
        ("node /usr/lib/node_modules/npm/bin/npm-cli.js ci", Some("npm")),
        ("node --max-old-space-size=99 build.js", Some("node")),
        ("python -c pip", None),
        ("pipeline", None),
    ] {
        assert_eq!(Tool::run_by(&CommandLine::new(command.split(' '))).map(|tool| tool.name), name, "{command}");
    }
}
