use super::*;
use crate::units::MIB;
use proptest::prelude::*;

fn fixture(path: &str) -> String {
    std::fs::read_to_string(format!("{}/../../fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn parse(log: &str) -> Vec<OomRecord> {
    let mut parser = OomLogParser::default();
    let mut records: Vec<_> = log.lines().filter_map(|line| parser.push(line)).collect();
    records.extend(parser.finish());
    records
}

fn only(log: &str) -> OomRecord {
    let mut records = parse(log);
    assert_eq!(records.len(), 1, "{records:#?}");
    records.remove(0)
}

#[test]
fn a_group_kill_is_one_record() {
    let record = only(&fixture("linux-6.12/group-kill/kmsg"));
    assert_eq!(record.victim, LoggedTask { pid: 162, name: "hog".into(), held_bytes: Some((65_188 + 648) * 1024) });
    assert_eq!(record.bystanders.iter().map(|task| task.name.as_str()).collect::<Vec<_>>(), ["wrap"]);
    assert_eq!((record.constraint, record.limit_bytes), (Constraint::Cgroup, Some(64 * MIB)));
    assert_eq!(record.shmem_bytes, Some(4096));
    assert_eq!((record.holders[0].name.as_str(), record.holders[0].bytes), ("hog", (16_297 + 162) * 4096));
    assert_eq!(record.logged_at.as_deref(), Some("12.3 s after boot"));
}

#[test]
fn the_record_says_whose_memory_ran_out() {
    let parent = only(&fixture("linux-6.12/parent-limit/kmsg"));
    assert_eq!((parent.limit_cgroup.as_deref(), parent.victim_cgroup.as_deref()), (Some("/par"), Some("/par/kid")));
    let host = only(&fixture("linux-6.12/host-oom/kmsg"));
    assert_eq!((host.constraint, host.limit_bytes, host.shmem_bytes), (Constraint::Host, None, None));
    assert_eq!(host.holders.iter().find(|holder| holder.name.as_str() == "cat").unwrap().count, 2);
}

#[test]
fn every_logger_gives_the_same_record() {
    let raw = fixture("linux-6.12/group-kill/kmsg").replace("hog", "C2 Compiler (1)");
    let expected = OomRecord { logged_at: None, ..only(&raw) };
    assert_eq!(
        (expected.invoked_by.as_deref(), expected.victim.name.as_str()),
        (Some("C2 Compiler (1)"), "C2 Compiler (1)")
    );
    let messages: Vec<&str> = raw.lines().map(|line| line.split_once(';').unwrap().1).collect();
    for (prefix, time) in [
        ("", None),
        ("[   12.329788] ", Some("12.3 s after boot")),
        ("<4>[   12.329788][  T162] ", Some("12.3 s after boot")),
        ("kern  :warn  : [  +0.000012] ", None),
        ("[ven. déc. 25 07:14:33 2026] ", Some("ven. déc. 25 07:14:33 2026")),
        ("[金 12月 25 07:14:33 2026] ", Some("金 12月 25 07:14:33 2026")),
        ("2026-12-25T07:14:33,329788+00:00 ", Some("2026-12-25T07:14:33,329788+00:00")),
        ("Dec 25 07:14:33 node-1 kernel: ", Some("Dec 25 07:14:33 node-1")),
        ("Dec 25 07:14:33 node-1 kernel: [   12.329788] ", Some("Dec 25 07:14:33 node-1")),
    ] {
        let log: String = messages.iter().map(|message| format!("{prefix}{message}\r\ncron[7]: 1 2 3\n")).collect();
        assert_eq!(only(&log), OomRecord { logged_at: time.map(Into::into), ..expected.clone() }, "{prefix}");
    }
    let statistics = messages.iter().position(|message| message.starts_with("anon ")).unwrap();
    let (before, after) = messages.split_at(statistics);
    assert_eq!(
        only(&format!("{}\n{}\n{}", before.join("\n"), after[..20].join("#012"), after[20..].join("\n"))),
        expected
    );
}

#[test]
fn an_old_kernel_may_kill_a_child_of_its_choice() {
    let record = only(
        "sshd invoked oom-killer: gfp_mask=0xd0, order=0, oom_score_adj=0
         Task in /docker/ab killed as a result of limit of /docker
         memory: usage 131072kB, limit 131072kB, failcnt 7
         memory+swap: usage 131072kB, limit 9007199254740991kB, failcnt 0
         Memory cgroup stats for /docker: cache:0KB rss:0KB shmem:4KB
         Memory cgroup stats for /docker/ab: cache:8KB rss:131064KB shmem:8KB
         [ pid ]   uid  tgid total_vm      rss nr_ptes swapents oom_score_adj name
         [  700]     0   700     2000     1500       9        0          -998 make
         [  701]     0   701     1000      500       9        0             0 cc1
         Memory cgroup out of memory: Kill process 700 (make) score 900 or sacrifice child
         Killed process 701 (cc1), UID 0, total-vm:64000kB, anon-rss:32000kB, file-rss:0kB",
    );
    assert_eq!((record.victim.pid, record.invoked_by.as_deref()), (701, Some("sshd")));
    assert_eq!((record.limit_cgroup.as_deref(), record.shmem_bytes), (Some("/docker"), Some(12 * 1024)));
    assert_eq!(record.holders[0].bytes, 1500 * 65_536, "this machine has pages of 64 KiB");
}

#[test]
fn without_the_victims_row_the_page_size_is_not_guessed() {
    let holders = |page_tables_bytes: u64| {
        let record = only(&format!(
            "make invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0
             [  pid  ]   uid  tgid total_vm      rss pgtables_bytes swapents oom_score_adj name
             [    700]     0   700     2000     1500 {page_tables_bytes}        0             0 make
             Memory cgroup out of memory: Killed process 701 (cc1) total-vm:64000kB, anon-rss:32000kB, file-rss:0kB"
        ));
        record.holders.iter().map(|holder| holder.bytes).collect::<Vec<_>>()
    };
    assert_eq!(holders(13 * 4096), [1500 * 4096]);
    assert_eq!(holders(6 * 65_536), [0; 0]);
}

#[test]
fn kills_without_a_description_stay_apart() {
    let whole = fixture("kubernetes-1.34/dmesg.txt");
    let without_summaries: Vec<&str> = whole.lines().filter(|line| !line.contains("oom-kill:")).collect();
    for log in [whole.clone(), without_summaries.join("\n"), without_summaries.join("\n").replace(']', "")] {
        let kills: Vec<_> = parse(&log).iter().map(|record| (record.victim.pid, record.bystanders.len())).collect();
        assert_eq!(kills, [(529, 1), (452, 0), (722, 0), (815, 0)]);
    }
}

#[test]
fn other_programs_kill_processes_too() {
    assert_eq!(parse("supervisor: Killed process 12 (worker) after 30 s"), []);
}

#[test]
fn escaped_bytes_in_a_name_are_restored() {
    let line = r"3,1,2,-;Out of memory: Killed process 5 (caf\xc3\xa9\x1b[2J) total-vm:4kB, anon-rss:4kB";
    assert_eq!(only(line).victim.name.as_str(), "café");
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_log_cut_anywhere_names_no_wrong_victim(end in 0..5306usize) {
        for record in parse(&fixture("linux-6.12/group-kill/kmsg")[..end]) {
            prop_assert_eq!((record.victim.pid, record.victim.name.as_str()), (162, "hog"));
            prop_assert_eq!(record.limit_bytes, Some(64 * MIB));
        }
    }

    #[test]
    fn damaged_lines_keep_records_bounded(edits in prop::collection::vec((0..105usize, 0..200usize, ".{0,6}|[0-9]{25}"), 0..300)) {
        let log = fixture("linux-6.12/group-kill/kmsg");
        let lines: Vec<&str> = log.lines().collect();
        let damaged: Vec<String> = edits.iter().map(|(line, at, insert)| {
            let (before, after) = lines[*line].split_at(lines[*line].len().min(*at));
            format!("{before}{insert}{after}")
        }).collect();
        for record in parse(&damaged.join("\n")) {
            prop_assert!(record.bystanders.len() <= MAX_BYSTANDERS && record.victim.name.len() <= 60);
        }
    }
}
