//! `--go-metrics` and `--go-pprof`. Threads of their own talk to the program, and the sampling loop only looks for
//! their news, so no endpoint can hold it up.

mod client;
mod endpoint;
mod owner;
mod page;
mod problem;
mod profiler;
mod scraper;

pub use endpoint::Endpoint;
pub(crate) use profiler::{Occasion, Profile, Request};
pub(crate) use scraper::Scrape;

use crate::publisher::Publisher;
use crate::watched::Watched;
use crate::watcher::Options;
use problem::Problem;
use profiler::Outcome;
use std::mem::{Discriminant, discriminant};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use whykilled_diagnosis::{GO_FINDINGS, gap};

/// A program gets this long to open its port, or to answer again.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Flag {
    Metrics,
    Pprof,
}

enum News {
    Scrape(Scrape),
    Profile(Outcome),
    ScrapeFailed(Problem),
}

/// How it stands with one endpoint.
struct Link<Wish> {
    flag: Flag,
    url: String,
    wishes: SyncSender<Wish>,
    /// The container that last served it.
    label: Option<String>,
    failing_since: Option<Instant>,
    said: Vec<Discriminant<Problem>>,
}

pub(crate) struct GoEndpoints {
    news: Receiver<News>,
    metrics: Option<Link<()>>,
    pprof: Option<Link<Request>>,
}

impl GoEndpoints {
    pub fn start(options: &Options) -> Result<GoEndpoints, String> {
        let (sender, news) = mpsc::sync_channel(16);
        let failed = |error| format!("cannot start a thread: {error}");
        let mut endpoints = GoEndpoints { news, metrics: None, pprof: None };
        if let Some(endpoint) = &options.go_pprof {
            let state_dir = options.state_dir.clone().ok_or("--go-pprof needs --state-dir, to keep the profiles in")?;
            let requests = profiler::start(endpoint, state_dir, sender.clone()).map_err(failed)?;
            endpoints.pprof = Some(Link::new(Flag::Pprof, endpoint, requests));
        }
        if let Some(endpoint) = &options.go_metrics {
            endpoints.metrics =
                Some(Link::new(Flag::Metrics, endpoint, scraper::start(endpoint, sender).map_err(failed)?));
        }
        Ok(endpoints)
    }

    /// Gives what has come to the containers that it belongs to.
    pub fn deliver(&mut self, watched: &mut [Watched], publisher: &mut Publisher) {
        while let Ok(news) = self.news.try_recv() {
            if !matches!(news, News::Profile(_)) {
                watched.iter_mut().for_each(Watched::note_scraped);
            }
            match (news, &mut self.metrics, &mut self.pprof) {
                (News::Scrape(scrape), Some(link), _) => {
                    if let Some(home) = link.served_by(scrape.pid, watched, publisher) {
                        home.add_scrape(scrape);
                    }
                }
                (News::ScrapeFailed(problem), Some(link), _) => link.fail(&problem, watched, publisher),
                (News::Profile(Outcome { request, result }), _, Some(link)) => {
                    match &result {
                        Ok((pid, _)) => drop(link.served_by(*pid, watched, publisher)),
                        Err(problem) => link.fail(problem, watched, publisher),
                    }
                    if let Some(asker) = watched.iter_mut().find(|each| each.identity.pid == request.asker) {
                        asker.add_profile(
                            request.occasion,
                            result.ok().and_then(|(pid, profile)| Some((pid, profile?))),
                        );
                    }
                }
                _ => {}
            }
        }
    }

    /// Asks for fresh figures or a profile where memory has grown.
    pub fn ask(&self, watched: &mut [Watched]) {
        for each in watched.iter_mut().filter(|each| each.is_running() && !each.is_starting()) {
            if let Some(link) = self.metrics.as_ref().filter(|link| link.concerns(each) && each.has_outgrown_scrape()) {
                let _ = link.wishes.try_send(());
            }
            if let Some(link) = self.pprof.as_ref().filter(|link| link.concerns(each)) {
                each.ask_for_profile(|request| link.wishes.try_send(request).is_ok());
            }
        }
    }
}

impl<Wish> Link<Wish> {
    fn new(flag: Flag, endpoint: &Endpoint, wishes: SyncSender<Wish>) -> Link<Wish> {
        Link { flag, url: endpoint.to_string(), wishes, label: None, failing_since: None, said: Vec::new() }
    }

    fn words(&self) -> (&'static str, &'static str) {
        match self.flag {
            Flag::Metrics => ("--go-metrics", "Go's figures"),
            Flag::Pprof => ("--go-pprof", "heap profiles"),
        }
    }

    /// Until it has answered, it may be any container's.
    fn concerns(&self, each: &Watched) -> bool {
        self.label.as_ref().is_none_or(|label| *label == each.identity.label)
    }

    /// Takes note that it works, and returns the container of the process that serves it.
    fn served_by<'a>(
        &mut self,
        pid: u32,
        watched: &'a mut [Watched],
        publisher: &mut Publisher,
    ) -> Option<&'a mut Watched> {
        let Some(index) = watched.iter().position(|each| each.has_had(pid)) else {
            self.fail(&Problem::NoOwner, watched, publisher);
            return None;
        };
        watched.iter_mut().for_each(|each| each.set_go_gap(self.flag, None));
        let home = &mut watched[index];
        if self.label.as_ref() != Some(&home.identity.label) {
            publisher.note(format!("{} of {} come from {}", self.words().1, home.identity.title(), self.url));
            if self.flag == Flag::Metrics {
                publisher.expect_warnings(&home.identity.label, GO_FINDINGS);
            }
        }
        (self.label, self.failing_since) = (Some(home.identity.label.clone()), None);
        Some(home)
    }

    fn fail(&mut self, problem: &Problem, watched: &mut [Watched], publisher: &mut Publisher) {
        let has_lasted = self.failing_since.get_or_insert_with(Instant::now).elapsed() >= PATIENCE;
        let (flag, _) = self.words();
        let mut is_news = false;
        for each in watched.iter_mut().filter(|each| self.concerns(each) && each.is_running()) {
            let is_settled = !problem.may_pass() || (has_lasted && each.watched_for() >= PATIENCE);
            // A program that dies stops answering first, and its report lacks nothing for that.
            if is_settled || !each.has_heard(self.flag) {
                each.set_go_gap(self.flag, Some(gap(flag, &format!("{} {problem}", self.url))));
            }
            is_news |= is_settled;
        }
        if is_news && !self.said.contains(&discriminant(problem)) {
            self.said.push(discriminant(problem));
            publisher.trouble(format!("{flag}: {} {problem}. It will be tried again.", self.url));
        }
    }
}
