//! Reads heap limits and `TMPDIR` out of a process's arguments and environment.

use super::{Runtime, variables};
use crate::evidence::Settings;
use crate::text::{Text, file_name};
use crate::units::{MIB, parse_size};

/// A script may repeat a long variable without end.
const MOST_WORDS: usize = 4096;

/// Commands that are neither one of the runtimes nor a script that starts one.
const OTHER_PROGRAMS: &[&str] = &["python", "ruby", "php", "php-fpm", "dotnet", "nginx", "redis-server", "postgres"];

/// Whose setting it is, and the size that it gives.
pub(super) type Heap = (Runtime, u64);

/// The program that starts a runtime whose heap a flag caps. Wherever the flag is given twice, the later one counts.
struct Launcher {
    programs: &'static [&'static str],
    heap_flag: fn(&str) -> Option<Heap>,
    /// The variables that it reads itself, before its arguments and after them.
    read_before: &'static [&'static str],
    read_after: &'static [&'static str],
    /// Variables that it does not read, but that start scripts turn into its arguments.
    passed_by_scripts: &'static [&'static str],
    /// Its options whose value is the next argument.
    take_a_value: &'static [&'static str],
}

#[rustfmt::skip]
const LAUNCHERS: &[Launcher] = &[
    Launcher {
        programs: &["java"],
        heap_flag: java_heap,
        read_before: &["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"],
        read_after: &["_JAVA_OPTIONS"],
        passed_by_scripts: &[
            "JAVA_OPTS", "JAVA_OPTIONS", "JVM_OPTS", "JAVA_OPTS_APPEND", "CATALINA_OPTS", "KAFKA_HEAP_OPTS",
            "KAFKA_OPTS", "ES_JAVA_OPTS", "OPENSEARCH_JAVA_OPTS", "LS_JAVA_OPTS", "SOLR_JAVA_MEM",
            "JENKINS_JAVA_OPTS", "MAVEN_OPTS", "GRADLE_OPTS", "SBT_OPTS",
        ],
        take_a_value: &[
            "-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--add-modules",
            "--limit-modules", "--add-exports", "--add-opens", "--add-reads", "--patch-module", "--source",
            "--enable-native-access",
        ],
    },
    Launcher {
        programs: &["node", "nodejs"],
        heap_flag: node_heap,
        read_before: &["NODE_OPTIONS"],
        read_after: &[],
        passed_by_scripts: &[],
        take_a_value: &[
            "-r", "--require", "--import", "--loader", "--experimental-loader", "-e", "--eval", "-p", "--print", "-C",
            "--conditions", "--env-file", "--inspect-port", "--title",
        ],
    },
];

impl Launcher {
    fn named(program: &str) -> Option<&'static Launcher> {
        LAUNCHERS.iter().find(|launcher| launcher.programs.contains(&file_name(program)))
    }

    /// The arguments before the jar, the main class or the script. The others are the program's.
    fn own_options<'a, 'b>(&self, arguments: &'b [&'a str]) -> &'b [&'a str] {
        let is_option = |word: &str| word.starts_with(['-', '@']) && word != "--" && !word.starts_with("--module=");
        let mut end = 0;
        while let Some(option) = arguments.get(end).filter(|word| is_option(word)) {
            end += if self.take_a_value.contains(option) { 2 } else { 1 };
        }
        &arguments[..end.min(arguments.len())]
    }

    fn heap<'a>(&self, options: &[&str], variable: impl Fn(&str) -> Option<&'a str>) -> Option<Heap> {
        let last_of = |options: &[&str]| options.iter().rev().find_map(|option| (self.heap_flag)(option));
        let last_in = |names: &[&str]| last_of(&words_of(names, &variable));
        last_in(self.read_after).or_else(|| last_of(options)).or_else(|| last_in(self.read_before))
    }
}

fn is_other_program(path: &str) -> bool {
    OTHER_PROGRAMS.contains(&file_name(path).trim_end_matches(|last: char| last.is_ascii_digit() || last == '.'))
}

fn words_of<'a>(names: &[&str], variable: impl Fn(&str) -> Option<&'a str>) -> Vec<&'a str> {
    let words = names.iter().filter_map(|name| variable(name)).flat_map(str::split_whitespace);
    words.map(|word| word.trim_matches(['"', '\''])).collect()
}

impl Settings {
    /// Takes the settings of one process. `arguments` begin with its name, and `variable` looks up its environment.
    ///
    /// Every process inherits `NODE_OPTIONS` and the like, so they count only for a program that reads them.
    pub fn read<'a>(program: &str, arguments: &[&'a str], variable: impl Fn(&str) -> Option<&'a str>) -> Settings {
        let heap = match Launcher::named(program) {
            Some(launcher) => launcher.heap(launcher.own_options(arguments.get(1..).unwrap_or_default()), &variable),
            None => go_heap(&variable),
        };
        Settings { flag_variables: variables::of_process(&variable), ..Settings::new(heap, variable("TMPDIR")) }
    }

    /// Takes the settings of a container from its `command`, its `args` and its environment.
    pub fn of_container<'a>(command: &[&str], args: &[&str], variable: impl Fn(&str) -> Option<&'a str>) -> Settings {
        let words = shell_words(&[command, args].concat(), &variable);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let is_value = |at: usize| at > 0 && words[at - 1].starts_with("--") && words[at - 1] != "--";
        let launch =
            (0..words.len()).rev().filter(|at| !is_value(*at)).find_map(|at| Some((at, Launcher::named(words[at])?)));
        let before_launch = &words[..launch.map_or(words.len(), |(at, _)| at)];
        let variable = |name: &str| {
            let assigned = before_launch.iter().rev().find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
            assigned.or_else(|| variable(name))
        };
        // The program is usually the image's entrypoint, which the spec does not show. The setting gives it away.
        let behind_entrypoint = |launcher: &Launcher| {
            // With no jar or script after them, the entrypoint has named that already, and they come too late.
            let options =
                Some(launcher.own_options(&words)).filter(|own| command.is_empty() && own.len() < words.len());
            let passed = words_of(launcher.passed_by_scripts, variable);
            launcher.heap(&[&passed, options.unwrap_or_default()].concat(), variable)
        };
        let heap = match launch {
            Some((at, launcher)) => launcher.heap(launcher.own_options(&words[at + 1..]), variable),
            None if command.first().is_some_and(|program| is_other_program(program)) => None,
            None => LAUNCHERS.iter().find_map(behind_entrypoint).or_else(|| go_heap(variable)),
        };
        Settings { flag_variables: Some(variables::of_container(variable)), ..Settings::new(heap, variable("TMPDIR")) }
    }

    fn new(heap: Option<Heap>, tmpdir: Option<&str>) -> Settings {
        Settings {
            heap_setting: heap.map(|(runtime, _)| Text::line(runtime.setting())),
            heap_bytes: heap.map(|(_, bytes)| bytes),
            tmpdir: tmpdir.filter(|path| !path.is_empty()).map(|path| Text::line(path).cut(512)),
            flag_variables: None,
        }
    }

    /// The same setting with another size, as it would be typed.
    pub(crate) fn heap_with(&self, bytes: u64) -> Option<String> {
        Some(self.runtime()?.setting_with(bytes / MIB))
    }

    /// The runtime that its heap setting is for.
    pub(crate) fn runtime(&self) -> Option<Runtime> {
        Runtime::of_setting(self.heap_setting.as_deref()?)
    }
}

/// A container's words as its program gets them: the script of `sh -c` is split, and variables are filled in.
fn shell_words<'a>(words: &[&str], variable: impl Fn(&str) -> Option<&'a str>) -> Vec<String> {
    let is_shell = |word: &&str| ["sh", "bash", "ash", "dash", "zsh"].contains(&file_name(word));
    let takes_script = |word: &&str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let flag = words.iter().position(is_shell).and_then(|at| Some(at + words[at..].iter().position(takes_script)?));
    let (plain, script) = words.split_at(flag.map_or(words.len(), |at| at + 1));
    // `describe` prints a script line by line.
    let script = script.join("\n");
    let script = shlex::split(&script).unwrap_or_else(|| script.split_whitespace().map(str::to_owned).collect());

    // Kubernetes fills in $(NAME) as one word. Only a shell fills in $NAME, and splits it.
    let by_kubernetes = |word: &str| variable(word.strip_prefix("$(")?.strip_suffix(')')?);
    let by_shell = |word: &str| {
        let name = word.strip_prefix('$')?.trim_matches(['{', '}', '(', ')']);
        let (name, default) = name.split_once(":-").unwrap_or((name, ""));
        Some(variable(name).unwrap_or(default).split_whitespace().map(str::to_owned).collect::<Vec<_>>())
    };
    let plain = plain.iter().map(|word| by_kubernetes(word).unwrap_or(word).to_owned());
    let script = script.into_iter().flat_map(|word| by_shell(&word).unwrap_or_else(|| vec![word]));
    plain.chain(script).take(MOST_WORDS).collect()
}

/// Any program may be written in Go, so the rule calls this one only likely.
fn go_heap<'a>(variable: impl Fn(&str) -> Option<&'a str>) -> Option<Heap> {
    Some((Runtime::Go, parse_size(variable("GOMEMLIMIT")?).ok()?))
}

pub(super) fn node_heap(argument: &str) -> Option<Heap> {
    let (flag, mebibytes) = argument.split_once('=')?;
    (flag.replace('_', "-") == Runtime::Node.setting())
        .then_some((Runtime::Node, mebibytes.parse::<u64>().ok()?.checked_mul(MIB)?))
}

pub(super) fn java_heap(argument: &str) -> Option<Heap> {
    let size =
        argument.strip_prefix("-Xmx").or_else(|| argument.strip_prefix("-XX:MaxHeapSize="))?.to_ascii_lowercase();
    let digits = size.trim_end_matches(['k', 'm', 'g', 't']);
    let power = ["", "k", "m", "g", "t"].iter().position(|unit| *unit == &size[digits.len()..])?;
    Some((Runtime::Java, digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_has_only_the_heap_flag_that_its_runtime_reads() {
        for (command, variable, mebibytes) in [
            ("java -cp lib -Xmx1g -Xmx2g Main -Xmx3g", ("JAVA_TOOL_OPTIONS", "-Xmx4g"), Some(2048)),
            ("java -jar -XX:MaxHeapSize=1g app.jar", ("", ""), Some(1024)),
            ("java -jar app.jar -Xmx3g", ("JAVA_OPTS", "-Xmx4g"), None),
            ("java --module=app/Main -Xmx3g", ("", ""), None),
            ("java -Xmx1g Main", ("_JAVA_OPTIONS", "-Xmx64m"), Some(64)),
            ("node -r dotenv --max_old_space_size=90 app.js", ("NODE_OPTIONS", "--max-old-space-size=9"), Some(90)),
            ("node app.js --max-old-space-size=90", ("NODE_OPTIONS", "--max-old-space-size=9"), Some(9)),
            ("sh start.sh -Xmx1g", ("JAVA_TOOL_OPTIONS", "-Xmx4g"), None),
        ] {
            let words: Vec<&str> = command.split(' ').collect();
            let settings = Settings::read(words[0], &words, |name| (name == variable.0).then_some(variable.1));
            assert_eq!(settings.heap_bytes, mebibytes.map(|mebibytes| mebibytes * MIB), "{command}");
        }
    }
}
