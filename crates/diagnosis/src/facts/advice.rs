//! Advice to set a variable, worked out so that a program which sets it blindly loses nothing that was there.

use super::Facts;
use crate::evidence::{Advice, Settings, assignment};
use crate::signs::{Meaning, Shown};
use crate::tools::{Runtime, assignments_in};
use crate::units::MIB;

/// What a variable that holds flags has in it, if that is known. One that is not set has nothing.
fn flags<'a>(settings: &'a Settings, variable: &str) -> Option<&'a str> {
    let mut known = settings.flag_variables.as_ref()?.iter();
    known.find(|(name, _)| name.as_str() == variable).map_or(Some(""), |(_, text)| text.as_deref())
}

fn with_flag(flags: &str, is_replaced: impl Fn(&str) -> bool, flag: &str) -> String {
    flags.split_whitespace().filter(|word| !is_replaced(word)).chain([flag]).collect::<Vec<&str>>().join(" ")
}

impl<'a> Facts<'a> {
    /// The settings of the command or the container, which is where a variable would be set.
    pub fn commands_settings(&self) -> Option<&'a Settings> {
        let of_container = || Some(&self.evidence.pod.as_ref()?.container.as_ref()?.settings);
        self.evidence.root().map(|root| &root.settings).or_else(of_container)
    }

    /// What every sign with this meaning advises.
    pub fn advice_with(&self, meaning: Meaning) -> Vec<Advice> {
        self.signs_of(meaning).flat_map(|shown| self.advice_of(shown)).collect()
    }

    /// What a sign advises, then those around it.
    pub fn advice_of(&self, shown: Shown<'_>) -> Vec<Advice> {
        let advise = |each: Shown<'_>| {
            let advice = self.advice_to_set_in(each.sign.advice, |template| each.worded(template, &self.name()));
            let raised = each.sign.raises.zip(each.more_bytes());
            raised.into_iter().fold(advice, |advice, (setting, bytes)| advice.raises_memory(setting, bytes))
        };
        shown.advisers().map(advise).collect()
    }

    /// A sentence of ours as advice. If it sets a known variable, a program is told of that.
    pub fn advice_to_set(&self, sentence: &str) -> Advice {
        self.advice_to_set_in(sentence, str::to_owned)
    }

    /// The same, where `worded` adds text from outside, which must not pass for a variable.
    pub fn advice_to_set_in(&self, sentence: &str, worded: impl Fn(&str) -> String) -> Advice {
        // Of several, the one whose reader is at work. CMake passes its own count to make and Ninja.
        let is_running = |name: &str| self.evidence.processes.iter().any(|process| process.name.as_str() == name);
        let readers = [("cmake", "CMAKE_BUILD_PARALLEL_LEVEL"), ("ninja", "MAX_JOBS"), ("make", "MAKEFLAGS")];
        let mut read = readers.into_iter().filter(|(program, _)| is_running(program));
        let best = read.find_map(|(_, variable)| assignments_in(sentence).find(|each| each.variable == variable));
        let coded = best.or_else(|| assignments_in(sentence).next()).and_then(|wanted| {
            let text = if wanted.is_list { self.with_jobs(wanted.variable, wanted.text)? } else { wanted.text.into() };
            let whole =
                sentence.replacen(&assignment(wanted.variable, wanted.text), &assignment(wanted.variable, &text), 1);
            Some(Advice::in_words(worded(&whole)).sets(wanted.variable, &text))
        });
        coded.unwrap_or_else(|| Advice::in_words(worded(sentence)))
    }

    /// The command's flags with a count such as `-j2` in place of the one that they had.
    fn with_jobs(&self, variable: &str, flag: &str) -> Option<String> {
        let name = |flag: &str| flag.trim_end_matches(|last: char| last.is_ascii_digit()).to_owned();
        Some(with_flag(flags(self.commands_settings()?, variable)?, |word| name(word) == name(flag), flag))
    }

    /// Advice to give a heap another size. `settings` are the runtime's own, and `worded` gets what to set.
    pub fn advice_on_heap(
        &self,
        runtime: Runtime,
        settings: &Settings,
        bytes: u64,
        worded: impl Fn(&str) -> String,
    ) -> Advice {
        match self.heap_variable(runtime, settings, bytes) {
            Some(text) => {
                Advice::in_words(worded(&assignment(runtime.variable(), &text))).sets(runtime.variable(), &text)
            }
            None => {
                let is_taken = settings.flag_variables.is_some() && flags(settings, runtime.variable()) != Some("");
                let is_flag = is_taken || settings.runtime() == Some(runtime);
                let mebibytes = bytes / MIB;
                let setting =
                    if is_flag { runtime.setting_with(mebibytes) } else { runtime.new_setting_with(mebibytes) };
                Advice::in_words(worded(&setting))
            }
        }
    }

    /// The whole new text of the runtime's variable. There is none where setting it would not work or might do harm.
    fn heap_variable(&self, runtime: Runtime, settings: &Settings, bytes: u64) -> Option<String> {
        let mebibytes = Some(bytes / MIB).filter(|mebibytes| *mebibytes > 0)?;
        if runtime == Runtime::Go {
            return Some(format!("{mebibytes}MiB"));
        }
        let before = flags(settings, runtime.variable())?;
        // Otherwise a script sets it, and would do so again.
        let is_inherited = flags(self.commands_settings()?, runtime.variable()) == Some(before);
        let in_variable = before.split(' ').rev().find_map(|word| runtime.heap_in(word));
        let runtimes = self.evidence.processes.iter().filter(|process| process.settings == *settings);
        let arguments: Vec<&str> = runtimes.flat_map(|process| process.command.words()).collect();
        // An argument outweighs the variable.
        let is_decisive = in_variable == settings.heap_bytes.filter(|_| settings.runtime() == Some(runtime))
            && arguments.iter().all(|word| runtime.heap_in(word).is_none());
        // A JVM whose first heap is above its largest does not start.
        let mut first_heaps = before.split(' ').chain(arguments).filter_map(|word| word.strip_prefix("-Xms"));
        let can_start = first_heaps.all(|size| runtime.heap_in(&format!("-Xmx{size}")) <= Some(mebibytes * MIB));
        (is_inherited && is_decisive && can_start)
            .then(|| with_flag(before, |word| runtime.heap_in(word).is_some(), &runtime.setting_with(mebibytes)))
    }
}
