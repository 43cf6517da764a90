//! npm, Yarn, pnpm and Node.

use crate::{LIMITED, rerun_under_the_advised_limit};
use whykilled_tests::Run;
use whykilled_tests::installers::lab_file;

#[test]
fn a_script_that_allocates_is_the_victim_under_each_package_manager() {
    for (command, tool) in
        [("npm install", "npm"), ("yarn install --offline", "yarn"), ("pnpm install --offline", "pnpm")]
    {
        let ran = Run::with(LIMITED).node_project("node hold.js 600").command(command);
        ran.cause("memory_guard").has("/victim/name", "node").has("/victim/command/1", "hold.js");
        ran.says(&format!("node under {tool} was stopped by whykilled while running")).quiet_on("heap_above_limit");
    }
}

#[test]
fn a_full_heap_is_raised_to_a_figure_that_fits_the_limit() {
    let ran = Run::with(LIMITED).node_project("node --max-old-space-size=16 leak.js").command("npm install");
    ran.cause("heap_limit").says("JavaScript heap of 16 MiB").says("Raise the heap: --max-old-space-size=225");
    ran.quiet_on("crash").quiet_on("oom_kill");
}

#[test]
fn a_heap_above_the_limit_is_to_be_lowered() {
    let run = Run::with(LIMITED).node_project("node leak.js").after("export NODE_OPTIONS=--max-old-space-size=4096");
    let ran = run.command("npm install");
    ran.cause("memory_guard").finding("heap_above_limit").says("Lower the heap setting to NODE_OPTIONS=");
    ran.has("/advice/0/code", "set_variable").has("/advice/0/value", "--max-old-space-size=225");
}

#[test]
fn an_abort_with_room_in_the_heap_is_a_crash() {
    Run::with("").node_project("true").command("node -e 'process.abort()'").cause("crash");
}

#[test]
fn a_failing_script_is_the_programs_error() {
    let ran = Run::with("").node_project("node -e 'throw new Error(\"no config\")'").command("npm install");
    ran.cause("program_error").says("npm failed with exit code 1: Error: no config");
}

#[test]
fn npm_runs_out_of_open_files() {
    let pack = r#"mkdir package; for n in $(seq 100); do
                  echo "{\"name\": \"p$n\", \"version\": \"1.0.0\"}" >package/package.json; tar -czf p$n.tgz package; done"#;
    let ran = Run::with("").node_project("true").after(pack).after("ulimit -n 40").command("npm install ./p*.tgz");
    ran.cause("open_file_limit").says("npm reached its limit of 40 open files");
}

#[test]
fn node_cannot_reserve_its_address_space() {
    let run = Run::with("").node_project("true").after("ulimit -v 300000");
    run.command("node hold.js 600").cause("allocation_failed").says("ulimit -v");
}

#[test]
fn npm_succeeds_under_the_limit_that_size_gave() {
    let install = format!("npm install {}/*.tgz", lab_file("installers/tarballs"));
    rerun_under_the_advised_limit(|run| run.node_project("true").command(&install));
}

#[test]
fn tests_that_are_named_after_limits_are_the_programs_error() {
    let tests = r#"cat >a.test.js <<'END'
const { test } = require('node:test');
for (const name of ['ENOSPC: no space left on device', 'EMFILE: too many open files', 'JavaScript heap out of memory'])
  for (const total of [1, 2]) test(`retries after ${name}`, () => require('node:assert').equal(total, 1));
END
true"#;
    for reporter in ["tap", "spec"] {
        let run = Run::with("").node_project("true").after(tests);
        run.command(&format!("node --test --test-reporter={reporter} a.test.js")).cause("program_error");
    }
}

#[test]
fn beside_a_passing_test_of_that_name_only_a_real_error_is_a_limit() {
    for (name, body, cause) in [
        ("ENOSPC", "fs.writeFileSync('/dev/full', 'a')", "disk_full"),
        (
            "EMFILE",
            "const all = []; try { for (;;) all.push(fs.openSync('/dev/null')) } finally { all.forEach(fd => fs.closeSync(fd)) }",
            "open_file_limit",
        ),
        ("JavaScript heap out of memory", "for (const all = [];;) all.push({})", "heap_limit"),
    ] {
        for (body, cause) in [("require('node:assert').equal(1, 2)", "program_error"), (body, cause)] {
            let tests = format!(
                "const {{ test }} = require('node:test'), fs = require('node:fs');\n\
                 test('retries after {name}', () => {{}});\ntest('other', () => {{ {body} }});\n"
            );
            for reporter in ["tap", "spec"] {
                let run = Run::with("").node_project("true").file("a.test.js", &tests);
                let run = run.after("ulimit -n 256; export NODE_OPTIONS=--max-old-space-size=32");
                run.command(&format!("node --test --test-reporter={reporter} a.test.js")).cause(cause);
            }
        }
    }
}
