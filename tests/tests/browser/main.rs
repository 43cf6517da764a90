//! The pages of real runs in headless Chromium.

use serde_json::Value;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::{Arc, LazyLock, mpsc};
use whykilled_tests::{Run, repository, whykilled};

const HOSTILE_NAME: &str = "<img src=name>";
const HOSTILE_OUTPUT: &str = "</pre></title></style><script>fetch('script')</script><img src=image onerror=alert(1)>\n\
                              \"'><link rel=stylesheet href=sheet> &lt; &amp; <!-- \u{65e5}\u{672c}";
const PAGES: [&str; 5] = ["killed", "unprotected", "short", "pods", "kernel"];
/// A name, a colour scheme and a width.
const VIEWS: [(&str, &str, u32); 3] = [("light", "light", 1000), ("dark", "dark", 1000), ("phone", "light", 360)];

struct Visit {
    /// What `probe.html` found, by page and view.
    seen: Value,
    /// Each request that was for no page.
    fetched: Vec<String>,
}

fn explained(fixture: &str) -> String {
    let directory = tempfile::tempdir().unwrap();
    let mut explain = Command::new(whykilled());
    explain.args(["explain", "--html", "page.html"]).arg(repository().join("fixtures").join(fixture));
    assert!(explain.current_dir(&directory).output().unwrap().status.success());
    std::fs::read_to_string(directory.path().join("page.html")).unwrap()
}

fn pages() -> BTreeMap<&'static str, String> {
    let killed = Run::with("--html page.html --enforce guard --memory 100Mi")
        .file("words", format!("{}\n{HOSTILE_OUTPUT}\n", "x".repeat(600)))
        .after(&format!("cp $W '{HOSTILE_NAME}'"))
        .script(&format!("cat words; $W hold 30 sleep 60 & './{HOSTILE_NAME}' print '' sleep 0.5 grow 500 100"));
    let killed = killed.cause("memory_guard").file("page.html");
    // The escaping must hold by itself, since a viewer of attachments may drop the policy.
    let unprotected = killed.replace("Content-Security-Policy", "None");
    assert_ne!(unprotected, killed);
    let short = Run::with("--html page.html").command("true").file("page.html");
    let pages = [killed, unprotected, short, explained("pods/list.yaml"), explained("docker/dmesg.txt")];
    PAGES.into_iter().zip(pages).collect()
}

/// Serves the pages on loopback. Returns the address, and the requests for anything else.
fn serve(pages: BTreeMap<&'static str, String>) -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let (others, received) = mpsc::channel();
    let pages = Arc::new(pages);
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (pages, others) = (Arc::clone(&pages), others.clone());
            // A browser opens connections that it never uses.
            std::thread::spawn(move || {
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(path) = head.first().and_then(|request| request.split(' ').nth(1)) else { return };
                let page = pages.get(&path[1..]).map_or("", String::as_str);
                if page.is_empty() {
                    let _ = others.send(path.to_owned());
                }
                let _ = write!(client, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n\r\n{page}");
            });
        }
    });
    (address, received)
}

fn dom_of(url: &str) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = Command::new("timeout");
    chromium.args(["120", "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--disable-sync"]);
    // Chromium does not start as root with its sandbox.
    chromium.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", profile.path().display())).args(["--dump-dom", url]);
    let output = chromium.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

static VISIT: LazyLock<Visit> = LazyLock::new(|| {
    let mut pages = pages();
    // This shows that a fetch would be noticed.
    pages.insert("control", "<img src=on-purpose>".to_owned());
    let frames = pages.keys().flat_map(|page| {
        VIEWS.map(|(view, scheme, width)| {
            format!("<iframe name={page}-{view} src={page} width={width} style=color-scheme:{scheme}></iframe>")
        })
    });
    let probe = include_str!("probe.html").replace("FRAMES", &frames.collect::<String>());
    pages.insert("probe", probe);
    let (address, others) = serve(pages);
    let dom = dom_of(&format!("{address}/probe"));
    let seen = dom.split_once("<output>").and_then(|(_, rest)| rest.split_once("</output>")).expect(&dom).0;
    Visit { seen: serde_json::from_str(seen).expect(&dom), fetched: others.try_iter().collect() }
});

fn seen(page: &str, view: &str) -> &'static Value {
    &VISIT.seen[format!("{page}-{view}")]
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

#[test]
fn nothing_is_fetched() {
    assert!(!VISIT.fetched.is_empty() && VISIT.fetched.iter().all(|path| path == "/on-purpose"), "{:?}", VISIT.fetched);
    for page in PAGES {
        let seen = seen(page, "light");
        let active = ["script", "img", "image", "link", "iframe", "object", "use"];
        assert!(!strings(&seen["tags"]).iter().any(|tag| active.contains(tag)), "{seen}");
        assert!(strings(&seen["handlers"]).is_empty(), "{seen}");
    }
}

#[test]
fn the_childs_text_stays_text() {
    for page in ["killed", "unprotected"] {
        let seen = seen(page, "light");
        assert!(seen["output"].as_str().unwrap().ends_with(HOSTILE_OUTPUT), "{seen}");
        assert!(seen["title"].as_str().unwrap().contains(HOSTILE_NAME), "{seen}");
        assert!(strings(&seen["legend"])[0].starts_with(HOSTILE_NAME), "{seen}");
    }
}

#[test]
fn a_kill_is_drawn_by_process_with_its_limit() {
    let seen = seen("killed", "light");
    let labels = strings(&seen["labels"]);
    assert!(labels.contains(&"limit 100 MiB"), "{seen}");
    assert!(labels.iter().any(|label| label.starts_with("stopped by the guard at")), "{seen}");
    assert!(strings(&seen["legend"])[1].starts_with("workload up to 3"), "{seen}");
    assert!(seen["areas"].as_u64().unwrap() >= 2, "{seen}");
}

#[test]
fn every_page_follows_the_colour_scheme_and_fits_a_phone() {
    for page in PAGES {
        let is_light = |view: &str, part: &str| seen(page, view)[part].as_u64().unwrap() > 128;
        assert!(is_light("light", "background") && !is_light("light", "ink"), "{}", seen(page, "light"));
        assert!(!is_light("dark", "background") && is_light("dark", "ink"), "{}", seen(page, "dark"));
        for (view, ..) in VIEWS {
            let seen = seen(page, view);
            assert!(seen["overflow"] == 0 && strings(&seen["cut_off"]).is_empty(), "{page} {view}: {seen}");
        }
    }
}
