//! Every relative link leads to a file, and every anchor to a heading.

use crate::{assert_no_faults, pages};
use std::path::Path;
use whykilled_tests::manual::Page;
use whykilled_tests::repository;

/// The anchors that GitHub gives to a page's headings. A repeated heading gets `-1`, `-2` and so on.
fn anchors(page: &Page) -> Vec<String> {
    let slug = |heading: &String| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    let slugs: Vec<String> = page.headings.iter().map(slug).collect();
    let numbered = |(index, slug): (usize, &String)| match slugs[..index].iter().filter(|each| *each == slug).count() {
        0 => slug.clone(),
        earlier => format!("{slug}-{earlier}"),
    };
    slugs.iter().enumerate().map(numbered).collect()
}

fn fault_of(page: &Page, link: &str) -> Option<String> {
    if link.contains("://") {
        return None;
    }
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = Path::new(&page.path);
    let target = if file.is_empty() { path.to_owned() } else { path.with_file_name(file) };
    if !repository().join(&target).exists() {
        return Some(format!("there is no {}", target.display()));
    }
    if anchor.is_empty() {
        return None;
    }
    let known = anchors(&Page::read(target.to_str().unwrap()));
    (!known.iter().any(|each| each == anchor)).then(|| format!("that page has only #{}", known.join(", #")))
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut faults = Vec::new();
    for page in pages() {
        for link in &page.links {
            let fault = fault_of(&page, &link.text);
            faults.extend(fault.map(|why| format!("{}:{}: {} is broken: {why}", page.path, link.line, link.text)));
        }
    }
    assert_no_faults(&faults, "Correct each link, or restore what it led to.");
}

#[test]
fn a_missing_file_or_heading_is_a_fault() {
    let page = Page::parse("docs/new.md", "[a](gone.md) ![b](gone.png)\n\n| c |\n|-|\n| [d](../README.md#gone) |\n");
    assert_eq!(page.links.iter().filter_map(|link| fault_of(&page, &link.text)).count(), 3);
    let page = Page::parse("new.md", "# What `--fit` can't do\n## Exit\n## Exit\n");
    assert_eq!(anchors(&page), ["what---fit-cant-do", "exit", "exit-1"]);
}
