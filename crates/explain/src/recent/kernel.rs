//! The kernel's OOM kills. The ring buffer and the journal mostly have the same ones.

use super::{Entry, Writer, date};
use std::collections::BTreeMap;
use whykilled_diagnosis::evidence::{Evidence, LoggedTask, OomRecord};
use whykilled_diagnosis::oom_log::OomLogParser;

pub(super) struct KernelKill {
    pub unix_us: i64,
    pub record: OomRecord,
    is_of_earlier_boot: bool,
}

impl KernelKill {
    pub fn into_evidence(self) -> Evidence {
        let time = Some(date(self.unix_us).into());
        let evidence = crate::parsed_inputs::from_kernel(OomRecord { logged_at: time.clone(), ..self.record });
        Evidence { observed_at: time, ..evidence }
    }

    fn has_ended(&self, task: &LoggedTask) -> bool {
        self.record.bystanders.iter().chain([&self.record.victim]).any(|own| own.pid == task.pid)
    }
}

pub(super) fn kills(entries: &[Entry]) -> Vec<KernelKill> {
    let (mut parser, mut kills) = (OomLogParser::default(), Vec::new());
    // The parser gives a record only once the next has begun, so the entry that named each victim is kept.
    let mut naming: BTreeMap<u32, &Entry> = BTreeMap::new();
    let mut add = |record: OomRecord, naming: &BTreeMap<u32, &Entry>| {
        if let Some(&&Entry { unix_us, is_of_earlier_boot, .. }) = naming.get(&record.victim.pid) {
            kills.push(KernelKill { unix_us, is_of_earlier_boot, record });
        }
    };
    for entry in entries.iter().filter(|entry| entry.writer == Writer::Kernel) {
        for line in entry.message.lines() {
            // In the form of `/dev/kmsg`, whose time tells the parser which kills are of one group.
            parser
                .push(&format!("6,0,{},-;{line}", entry.since_boot_us))
                .into_iter()
                .for_each(|record| add(record, &naming));
            naming.extend(named_pid(line).map(|pid| (pid, entry)));
        }
    }
    parser.finish().into_iter().for_each(|record| add(record, &naming));
    kills
}

fn named_pid(line: &str) -> Option<u32> {
    let (_, rest) = ["Killed process ", "Kill process ", ",pid="].iter().find_map(|mark| line.split_once(mark))?;
    rest.trim_start().split(|next: char| !next.is_ascii_digit()).next()?.parse().ok()
}

/// Each kill once. Within a boot they are matched by pid, since the two logs' times may differ widely.
pub(super) fn joined(mut of_ring: Vec<KernelKill>, of_journal: Vec<KernelKill>) -> Vec<KernelKill> {
    let mut only_in_journal = Vec::new();
    for kill in of_journal {
        let is_same = |own: &&mut KernelKill| !kill.is_of_earlier_boot && own.has_ended(&kill.record.victim);
        let Some(own) = of_ring.iter_mut().filter(is_same).min_by_key(|own| own.unix_us.abs_diff(kill.unix_us)) else {
            only_in_journal.push(kill);
            continue;
        };
        // Each errs only towards the present: the ring after a suspend, and the journal when it reads the ring late.
        own.unix_us = own.unix_us.min(kill.unix_us);
        // The ring's oldest record may have lost its start.
        if own.record.invoked_by.is_none() && kill.record.invoked_by.is_some() {
            own.record = kill.record;
        }
    }
    of_ring.extend(only_in_journal);
    of_ring
}
