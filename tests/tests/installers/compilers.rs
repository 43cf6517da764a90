//! Go, the JVM and g++.

use crate::LIMITED;
use whykilled_tests::Run;

const GO_PROGRAM: &str = r#"package main
import "os"
var held [][]byte
func main() {
    if os.Args[1] == "panic" { var missing *int; println(*missing) }
    for range 600 { held = append(held, make([]byte, 1<<22)) }
}"#;

const JAVA_PROGRAM: &str = "class Leak { public static void main(String[] words) throws Exception { \
    var held = new java.util.ArrayList<byte[]>(); while (held.size() < 3000) { held.add(new byte[1 << 18]); Thread.sleep(0, 1); } } }";

#[test]
fn a_go_panic_is_a_crash_and_a_refused_allocation_is_not() {
    let run = || Run::with("").file("main.go", GO_PROGRAM).after("CGO_ENABLED=0 go build -o program main.go");
    run().command("./program panic").exits(2).cause("crash").says("a nil pointer, not a lack of memory");
    run()
        .after("ulimit -v 1500000")
        .command("./program grow")
        .cause("allocation_failed")
        .says("ulimit -v")
        .quiet_on("crash");
}

#[test]
fn a_jvm_is_told_to_raise_or_to_lower_its_heap() {
    let run = || Run::with(LIMITED).file("Leak.java", JAVA_PROGRAM).after("javac Leak.java");
    run().command("java -Xmx32m Leak").exits(1).cause("heap_limit").says("Java heap of 32 MiB").says("-Xmx225m");
    run()
        .command("java -Xmx2g Leak")
        .cause("memory_guard")
        .finding("heap_above_limit")
        .says("Lower the heap setting to -Xmx225m");
}

#[test]
fn parallel_compilers_are_counted_and_the_jobs_setting_is_the_callers() {
    let source =
        "#include <regex>\n#include <future>\nbool f(std::string s) { return std::regex_match(s, std::regex(s)); }\n";
    let makefile = "all: 1.o 2.o 3.o 4.o\n%.o:\n\tg++ -O2 -c heavy.cc -o $@\n";
    let run = || Run::with(LIMITED).file("heavy.cc", source).file("Makefile", makefile);
    run().command("make -j4").cause("memory_guard").has("/victim/name", "cc1plus").says("4 x cc1plus").says("pass -j");
    let build = "subprocess.run(['make', '-j4', '-C', '..'])";
    run().python_project(build).command(whykilled_tests::installers::PIP_INSTALL).says("4 x cc1plus").says("MAX_JOBS=");
}
