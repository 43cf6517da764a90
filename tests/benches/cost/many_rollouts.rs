//! What `wait -f` and `follow` cost with many objects, in a namespace that is crowded with others.

use crate::measure::{cpu_time, status_mib};
use crate::rollout_wait::release_build;
use serde_json::json;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use whykilled_tests::apiserver::ApiServer;
use whykilled_tests::crowd::{add_others, add_pending, make_available};
use whykilled_tests::relay::Relay;
use whykilled_tests::rollout::{Namespace, crashing, ready};

const OTHERS: u32 = 5000;
const CUTS: u32 = 6;
const BETWEEN_CUTS: Duration = Duration::from_secs(5);

struct Running {
    name: &'static str,
    child: Child,
    relay: Relay,
    started: Instant,
}

pub fn run() {
    let (plugin, server) = (release_build(), ApiServer::start());
    let namespace = Namespace::new(&server, "crowd");
    add_others(&namespace, 0..OTHERS);
    println!(
        "The crowd is {OTHERS} Deployments and {OTHERS} pending pods. Each object is a Deployment with one pending pod."
    );
    println!(
        "The connections are cut {CUTS} times, {BETWEEN_CUTS:?} apart. Then one pod crashes, and all become ready.\n"
    );
    println!(
        "| | objects | peak RSS | CPU while cut | CPU in all | connections before the cuts | saw the crash and the end |"
    );
    println!("|---|---|---|---|---|---|---|");

    for count in [10, 100] {
        let start = |name, words: &[&str]| {
            let relay = Relay::start(server.port(), None);
            let mut command = server.client(&plugin, &server.kubeconfig_via(relay.port()));
            command.args(["-n", namespace.name]).args(words);
            let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
            Running { name, child, relay, started: Instant::now() }
        };
        let mut follow = start("follow", &["follow", "--", "sh", "-c", "echo started; read -r line; exit 1"]);
        BufReader::new(follow.child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let command_delay = follow.started.elapsed();

        let names: Vec<String> = (0..count).map(|number| format!("web-{count}-{number}")).collect();
        names.iter().for_each(|name| add_pending(&namespace, name));
        let manifest = |name| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}});
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, names.iter().map(|name| format!("---\n{}\n", manifest(name))).collect::<String>())
            .unwrap();
        let both = [start("wait -f", &["wait", "-f", file.path().to_str().unwrap()]), follow];
        std::thread::sleep(BETWEEN_CUTS);

        let before = both.each_ref().map(|running| (cpu_time(running.child.id()), running.relay.connections()));
        for _ in 0..CUTS {
            both.iter().for_each(|running| running.relay.cut());
            std::thread::sleep(BETWEEN_CUTS);
        }
        let after = both.each_ref().map(|running| cpu_time(running.child.id()));
        namespace.set(&names[..1], &crashing(1, "out of cheese"));
        std::thread::sleep(BETWEEN_CUTS);
        let totals = both
            .each_ref()
            .map(|it| (status_mib(it.child.id(), "VmHWM"), cpu_time(it.child.id()), it.started.elapsed()));
        namespace.set(&names, &ready());
        names.iter().for_each(|name| make_available(&namespace, name));

        for (place, mut running) in both.into_iter().enumerate() {
            let mut said = String::new();
            drop(running.child.stdin.take());
            running.child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
            let saw_the_end = running.child.wait().unwrap().success() || said.contains("No rollout that began");
            let ((cpu_before, connections), (peak, cpu, lived)) = (before[place], totals[place]);
            println!(
                "| {} | {count} | {:.1} MiB | {:.2}% of a core | {:.2} s in {:.0} s | {connections} | {} |",
                running.name,
                peak,
                (after[place] - cpu_before).div_duration_f64(BETWEEN_CUTS * CUTS) * 100.0,
                cpu.as_secs_f64(),
                lived.as_secs_f64(),
                if saw_the_end && said.contains("out of cheese") { "yes" } else { "NO" },
            );
        }
        eprintln!("(follow started its command after {} ms)", command_delay.as_millis());
    }
}
