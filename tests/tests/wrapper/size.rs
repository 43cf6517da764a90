//! `whykilled size` on the reports of real runs.

use crate::sh;
use serde_json::Value;

fn sized(script: &str) -> Value {
    serde_json::from_str(&sh(script).0).unwrap()
}

fn mib(sizing: &Value, field: &str) -> f64 {
    sizing["memory"][field].as_f64().unwrap() / 1_048_576.0
}

#[test]
fn a_finished_run_gets_a_limit_within_half_again_of_its_peak() {
    for held in [23, 70, 130, 257] {
        let sizing = sized(&format!(
            "$WK --report a -- $W hold 10 sleep 0.1; $WK --report b -- $W hold {held} sleep 0.2; $WK size --json a b"
        ));
        let [peak, request, limit] = ["peak_bytes", "request_bytes", "limit_bytes"].map(|field| mib(&sizing, field));
        assert!(
            f64::from(held) <= peak
                && peak <= request
                && request <= limit
                && limit <= peak * 1.5
                && limit >= peak * 1.25,
            "{sizing}"
        );
        assert_eq!(sizing.get("subject"), Some(&Value::Null));
        assert_eq!((&sizing["memory"]["lower_bound"], &sizing["notes"]), (&false.into(), &serde_json::json!([])));
    }
}

#[test]
fn a_killed_run_gives_only_a_lower_bound() {
    let script = "$WK --quiet --state-dir state --enforce guard --memory 100Mi -- $W grow 300 500; $WK size state";
    let sizing = sized(&script.replace("size", "size --json"));
    assert!(sizing["memory"]["lower_bound"] == true && mib(&sizing, "limit_bytes") >= 150.0);
    let (yaml, _) = sh(script);
    assert!(
        yaml.contains("lower bound")
            && yaml.contains("\nresources:\n  requests:\n    memory: ")
            && yaml.contains("  limits:\n    memory: ")
    );
}

#[test]
fn growth_that_never_levels_off_is_called_out_and_a_plateau_is_not() {
    assert!(sh("$WK --report a -- $W grow 90 30; $WK size a").0.contains("never levelled off"));
    assert!(!sh("$WK --report a -- $W grow 90 300 sleep 3; $WK size a").0.contains("levelled"));
}

#[test]
fn a_file_that_is_no_report_is_named_and_a_newer_one_explained() {
    for (content, expected) in [
        ("hello", "not a whykilled report"),
        ("", "not a whykilled report"),
        ("{\"a\":1}", "not a whykilled report"),
        ("{\"schema_version\":2}", "schema version 2"),
    ] {
        let (status, stderr) = sh(&format!("printf '{content}' >odd.json; $WK size odd.json; echo $?"));
        assert!(status == "2\n" && stderr.contains("odd.json") && stderr.contains(expected), "{content}");
    }
}

#[test]
fn a_folder_is_read_like_its_files_and_each_command_gets_its_own_answer() {
    let runs = "mkdir -p runs/more; echo notes >runs/notes.txt; mkfifo runs/pipe
                $WK --report runs/a.json -- $W hold 90 print /tmp/tmp.a81Xq sleep 0.1 >/dev/null
                $WK --report runs/b.json -- $W hold 90 print /tmp/tmp.Zk20p sleep 0.1 >/dev/null
                $WK --report runs/more/c.json -- $W hold 30 sleep 0.1";
    let (stdout, stderr) =
        sh(&format!("{runs}; $WK size --json runs; $WK size --json runs/*.json runs/more/c.json; $WK size runs"));
    let [of_folder, of_files, text] = stdout.splitn(3, '\n').collect::<Vec<&str>>()[..] else { panic!("{stdout}") };
    assert!(of_folder == of_files && stderr.contains("skipped runs/notes.txt"));
    let sizing: Value = serde_json::from_str(of_folder).unwrap();
    let (small, large) = (&sizing["jobs"][0], &sizing["jobs"][1]);
    assert_eq!([&sizing["runs"], &small["runs"], &large["runs"]], [3, 1, 2]);
    assert!(mib(small, "limit_bytes") < 64.0 && mib(large, "limit_bytes") == mib(&sizing, "limit_bytes"));
    assert!(
        text.starts_with("# workload hold 30 sleep 0.1\n") && text.contains("# peaks of 2 runs: least 9"),
        "{text}"
    );
}

#[test]
fn a_damaged_report_in_a_folder_is_not_passed_over() {
    let (status, stderr) =
        sh("mkdir runs; $WK --report runs/a -- $W hold 9; head -c 200 runs/a >runs/b; $WK size runs; echo $?");
    assert!(status == "2\n" && stderr.contains("runs/b is cut short"));
}
